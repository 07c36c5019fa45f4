# SPDX-License-Identifier: GPL-2.0
"""What the stress tests share: a guest whose memory and charges are watched."""

import math
import re
import time
from collections import Counter

import crash
import ptperf
from rig.vm.guest import Guest

USERS = (61231, 61232)  # as in programs/stress.h
HOURS = 3600
# A cache with red zones counts its objects exactly, and poison shows a write after free.
CACHES = "perf_event,kmalloc-*,shmem_inode_cache,filp,task_struct"
EXACT = ("perf_event", "shmem_inode_cache", "Shmem")
# The rest of the kernel comes and goes too.
SLACK_OBJECTS, SLACK_PAGES = 64, 256
# All that /proc/meminfo can explain, in kB.
KNOWN = "MemFree Slab Cached AnonPages PageTables VmallocUsed Percpu".split()


def lifetime(budget):
    """Seconds after which a test's guest counts as hung."""
    return 600 + 2 * budget.seconds if budget.seconds else 3 * HOURS if budget.stress else 300


def table(text):
    """Lines of words and then numbers, as (words, numbers)."""
    lines = [line.split() for line in text.splitlines()]
    return [(" ".join(word for word in line if not word.isdigit()),
             [int(word) for word in line if word.isdigit()]) for line in lines]


class Watched(Guest):
    """Has perffs and surviving RAM. With traced, it knows who allocated each object."""

    def __init__(self, budget, append="", traced=False, **options):
        self._traced = traced
        # Each 9p mount, and so each suspend, leaks the name of a cache that has been merged.
        super().__init__(timeout=lifetime(budget), **options, append=(
            f"{crash.REGION} printk.devkmsg=on slab_nomerge slub_debug=ZP{'U' * traced},{CACHES} "
            f"{ptperf.WITH_BTS} {append}"))

    def __enter__(self):
        super().__enter__()
        # A suspend leaves no process its host's files, and an injected failure should not hit 9p.
        self.run(f"mount -t perffs none {crash.ROOT} && "
                 "echo -1 >/proc/sys/kernel/perf_event_paranoid && "
                 "cp $(find /rig/lib/modules -name test_perf_buffer.ko) /rig/bin/stress_races /tmp")
        # A user with no process is forgotten, and with it a charge that was left.
        for uid in USERS:
            self.run("sleep 1000000 &", uid=uid)
        return self

    def _allocated_by_perf(self):
        text = self.run("cat /sys/kernel/debug/slab/kmalloc-*/alloc_traces", timeout=300).stdout
        found = Counter()
        for count, frames in re.findall(r"^ *(\d+) \S.*\n((?: {8}\S.*\n)+)", text, re.M):
            names = re.findall(r"(\S+)\+0x", frames)
            # The per-CPU allocator keeps its chunks, whoever made it grow.
            if "pcpu_alloc" not in frames and re.search(r" _*(perf|rb_alloc)", frames):
                found[" < ".join(names[:6])] += int(count)
        return found

    def _usage(self):
        # Shrinking a cache takes its freed objects out of KASAN's quarantine.
        text = self.run("stress_balance && echo 3 >/proc/sys/vm/drop_caches && cd /sys/kernel/slab "
                        f"&& for each in {CACHES.replace(',', ' ')}; do echo 1 >$each/shrink; done "
                        "&& cd /proc && cat sys/vm/stat_refresh meminfo zoneinfo slabinfo").stdout
        memory = {name: int(kb) // 4 for name, kb in re.findall(r"^(\w+): +(\d+) kB", text, re.M)}
        caches = {name: int(count) for name, count in re.findall(
            r"^(\S+) +(\d+) .*slabdata", text, re.M)
            if re.fullmatch(CACHES.replace(",", "|").replace("*", ".*"), name)}
        pages = (memory["MemTotal"] - sum(memory[name] for name in KNOWN)
                 - sum(map(int, re.findall(r"^ +count: +(\d+)", text, re.M))))
        return text.splitlines()[0], {**caches, "Shmem": memory["Shmem"], "pages": pages}

    def start_watching(self):
        charges, self._before = self._usage()
        assert charges == "0 even even"
        self._stacks = self._allocated_by_perf() if self._traced else None

    def _excess(self):
        charges, usage = self._usage()
        # KASAN keeps its backtraces for good.
        slack = {"pages": math.inf if self.flavor == "debug" else SLACK_PAGES,
                 **dict.fromkeys(EXACT, 0)}
        self.growth = {name: count - self._before[name] for name, count in usage.items()}
        excess = {name: more for name, more in self.growth.items()
                  if more > slack.get(name, SLACK_OBJECTS)}
        if charges != "0 even even":
            excess["held pages and the users' charges"] = charges
        return excess

    def assert_nothing_is_left(self):
        """Much is freed after a grace period, or by a worker."""
        for attempt in range(20):
            if not (excess := self._excess()):
                break
            time.sleep(0.1 * attempt)
        assert not excess, excess
        if self._traced:
            leaked = self._allocated_by_perf() - self._stacks
            assert self._stacks and not leaked, (len(self._stacks), dict(leaked))
