# SPDX-License-Identifier: GPL-2.0
"""Pageable buffers: many threads in a small limit, in swap, and while the system churns."""

import collections
import contextlib
import itertools
import re

import pytest

import corefile
import libipt
import ptperf
from corefile import PAGEABLE, PINNED, UNPINNED, USER
from image import PAGE
from ptperf import assert_same
from rig.build.flavor import default_flavor
from rig.vm.guest import Guest
from singlestep import singlestep

CPUS, MIB = 2, 1 << 20
LONG = 900  # seconds, for a step that moves all buffers
RING = 128 << 10
BUFFER_PAGES = RING // PAGE + 3
# Reclaim passes over a thread that has run since it last looked.
RECLAIM = "echo 2 >/proc/sys/vm/drop_caches; echo 2 >/proc/sys/vm/drop_caches"
LIMITS = "ulimit -l 8192; ulimit -c unlimited"
CGROUP = "/sys/fs/cgroup/traced"
HELD = "$(($(stat -f -c '%b - %f' /sys/fs/perf)))"
TO_HOST = "dd bs=512K iflag=fullblock of=/share/"
PSB = b"\x02\x82" * 8

# Of tests/programs/idle_threads.c. A jump to a marker and back takes 14 bytes of trace.
MARKERS, MARKER_SIZE = 0x5a5aa5a50000, 16
SIGNATURE = (MARKERS >> 16).to_bytes(4, "little")
FILL = RING // 14 + 500

MANY = pytest.param(2000, marks=pytest.mark.stress)
_numbers = itertools.count()


@contextlib.contextmanager
def guest_with_swap(directory, mem, timeout, append=""):
    disk = directory / "swap"
    with open(disk, "wb") as file:
        file.truncate(mem * MIB)
    drive = f"file={disk},format=raw,if=virtio,cache=unsafe"
    # Or, under emulation, 2,000 threads that exit at once starve the thread of RCU.
    with Guest(smp=CPUS, mem=mem, timeout=timeout, append=f"rcutree.kthread_prio=1 {append}",
               qemu_args=["-drive", drive]) as guest:
        corefile.prepare(guest)
        guest.run("mount -t perffs none /sys/fs/perf && mount -t cgroup2 none /sys/fs/cgroup && "
                  "echo +memory >/sys/fs/cgroup/cgroup.subtree_control && mkswap /dev/vda "
                  "&& echo 4 >/proc/sys/vm/drop_caches")
        yield guest
    disk.unlink()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with guest_with_swap(tmp_path_factory.mktemp("swap"), 512, 1800) as guest:
        yield guest


@pytest.fixture
def guest(request, tmp_path):
    """With swap on and an empty cgroup. Whatever a test does, all memory must come back."""
    append = getattr(request, "param", "")
    with contextlib.ExitStack() as stack:
        if request.node.get_closest_marker("stress"):
            mem = 2048 if default_flavor() == "debug" else 1024
            guest = stack.enter_context(guest_with_swap(tmp_path, mem, 3600, append))
        elif append:
            guest = stack.enter_context(guest_with_swap(tmp_path, 512, 1800, append))
        else:
            guest = request.getfixturevalue("shared")
        guest.run(f"swapon /dev/vda && mkdir {CGROUP}")
        guest.unused = held_pages(guest)
        yield guest
        guest.run(f"echo 1 >{CGROUP}/cgroup.kill")
        wait_for(guest, f"grep -q 'populated 0' {CGROUP}/cgroup.events")
        wait_for(guest, f"grep -qx 'shmem 0' {CGROUP}/memory.stat")
        wait_for(guest, f"[ {HELD} = {guest.unused} ]")
        guest.run(f"rmdir {CGROUP} && swapoff /dev/vda")


def held_pages(guest):
    return int(guest.run(f"echo {HELD}").stdout)


def wait_for(guest, condition, timeout=120):
    guest.run(f"until {condition}; do sleep 0.05; done", timeout=timeout)


def counters(guest):
    """Those of the cgroup's memory.stat and memory.events; and its swap, in bytes."""
    text = guest.run(f"cd {CGROUP}; cat memory.stat memory.events; "
                     "echo swap $(cat memory.swap.current)").stdout
    return {name: int(value) for name, value in map(str.split, text.splitlines())}


@contextlib.contextmanager
def sysctl(guest, name, value):
    path = f"/proc/sys/kernel/perf_event_{name}"
    before = guest.run(f"cat {path}; echo {value} >{path}").stdout.strip()
    try:
        yield
    finally:
        guest.run(f"echo {before} >{path}")


def start(guest, command, directory):
    """The pid of a command of the user, in the cgroup. It waits there until it has been moved."""
    guest.run(f"mkdir {directory} && cd {directory} && mkfifo moved in out", uid=USER)
    pid = int(guest.run(f"cd {directory}; {LIMITS}; (read _ <moved; exec {command}) "
                        ">/dev/null 2>&1 & echo $!", uid=USER).stdout)
    guest.run(f"echo {pid} >{CGROUP}/cgroup.procs && echo >{directory}/moved")
    return pid


def dump(guest, pid):
    with core_in_share(guest) as path:
        guest.run(f"kill -ABRT {pid}")
    return corefile.Core(path)


@contextlib.contextmanager
def core_in_share(guest):
    """Through a pipe, since a file in the guest's memory would be charged to the cgroup."""
    name = f"pageable-{next(_numbers)}"
    guest.run(f"printf '#!/bin/sh\\n{TO_HOST}core && mv /share/core /share/{name}' "
              ">handler && chmod +x handler && echo '|/tmp/handler' >/proc/sys/kernel/core_pattern")
    yield guest.share / name
    wait_for(guest, f"[ -e /share/{name} ]", timeout=LONG)


class Threads:
    """idle_threads, under perfbuf run."""

    def __init__(self, guest, count, calls=1, program="idle_threads"):
        self.guest, self.timeout = guest, 60 + count // 2
        self.directory = f"/tmp/threads-{next(_numbers)}"
        self.pid = start(guest, f"perfbuf run -- {program} {count} {calls}", self.directory)
        self.wait()
        self.settle()

    def wait(self):
        self.guest.run(f"cat {self.directory}/out", timeout=self.timeout)

    def tell(self, letter):
        self.guest.run(f"echo {letter} >{self.directory}/in")
        self.wait()
        if letter != "c":
            self.settle()

    def settle(self):
        """A thread says that it is done just before it goes to sleep."""
        wait_for(self.guest, f"! {self.read_all('stat')} | grep -qv ') S '", timeout=self.timeout)

    def read_all(self, name):
        return f"ls /proc/{self.pid}/task | sed 's,.*,/proc/{self.pid}/task/&/{name},' | xargs cat"

    def kill(self):
        self.guest.run(f"kill -KILL {self.pid}")
        wait_for(self.guest, f"grep -q 'populated 0' {CGROUP}/cgroup.events", self.timeout)

    def live(self):
        name = f"live-{next(_numbers)}"
        self.guest.run(f"{self.read_all('perf_buffers')} | {TO_HOST}{name}", uid=USER,
                       timeout=self.timeout)
        notes = corefile.parse_notes((self.guest.share / name).read_bytes())
        assert not corefile.missing(notes)
        return corefile.images(notes)

    def unpin_all(self):
        while any(each.flags & PINNED for each in self.live()):
            self.guest.run(RECLAIM, timeout=self.timeout)


def trace(image):
    """The packets from the first PSB on."""
    data = bytes(image.aux[image.aux_head:]) + bytes(image.aux[:image.aux_head])
    return data[data.index(PSB):]


def marker(image):
    return MARKERS + int(image.comm[1:]) * MARKER_SIZE


def marked(images):
    return [each for each in images if re.fullmatch(r"m\d+", each.comm)]


def check_markers(images, count):
    """Each trace has its own marker and no other, and no gap. Returns the traces, by name."""
    assert len(images) == count + 1
    assert all(each.flags & PAGEABLE and not (each.gaps or each.untraced) for each in images)
    assert sorted(int(each.comm[1:]) for each in marked(images)) == list(range(count))
    traces = {}
    for each in marked(images):
        traces[each.comm] = packets = trace(each)
        own = packets.count(marker(each).to_bytes(6, "little"))
        assert own == packets.count(SIGNATURE) > 0, each.comm
    return traces


def assert_same_traces(actual, expected):
    """A thread that is woken only to die adds a PSB, if its buffer is pinned."""
    assert not [name for name in expected if expected[name][PAGE:] not in actual[name]]


def decoded_markers(guest, image):
    addresses = libipt.instructions(trace(image), guest.bundle / "bin/idle_threads")
    return collections.Counter(each for each in addresses if each >= MARKERS)


@pytest.mark.parametrize("count", [64, MANY])
def test_all_threads_are_traced_within_the_limit(guest, count):
    assert count * BUFFER_PAGES * PAGE > 8 * MIB
    threads = Threads(guest, count)
    threads.tell("w")
    assert all(each.flags & PINNED and not each.unpinned for each in threads.live())
    resident = counters(guest)["kernel"]
    assert resident > count * RING
    # None of the user's limit is taken.
    guest.run(f"{LIMITS}; perfbuf run --pinned --size 4M -e page-faults true", uid=USER)

    threads.unpin_all()
    # The cgroup's counters lag.
    wait_for(guest, f"[ $(sed -n 's/^kernel //p' {CGROUP}/memory.stat) -le "
             f"{resident - count * RING * 9 // 10} ]")
    wait_for(guest, f"[ $(sed -n 's/^shmem //p' {CGROUP}/memory.stat) -ge {count * PAGE // 2} ]")
    # Pages that were never written take nothing.
    assert counters(guest)["shmem"] <= (count + 1) * 4 * PAGE

    core = dump(guest, threads.pid)
    print(f"a core of {len(core.data) >> 20} MiB")
    assert core.is_whole() and not core.missing
    check_markers(core.images, count)
    assert {len(each.aux) for each in core.images} == {RING}

    decoded = corefile.decode(core)
    for each in marked(core.images):
        assert [branch.target for branch in decoded[each.tid]
                if branch.source and branch.target >= MARKERS] == [marker(each)] * 2


def start_in_swap(guest, count):
    """Threads with full rings, under a limit that has little room beside their kernel memory."""
    trial = Threads(guest, count)
    trial.unpin_all()
    unfilled = counters(guest)
    trial.kill()
    wait_for(guest, f"grep -qx 'shmem 0' {CGROUP}/memory.stat")
    limit = min(unfilled["kernel"], count * RING // 2) + MIB + count * RING // 16
    guest.run(f"echo {limit} >{CGROUP}/memory.max")

    threads = Threads(guest, count, FILL)
    # Swap has more than all that the process itself could have put there.
    threads.in_swap = lambda: counters(guest)["swap"] - unfilled["anon"]
    now = counters(guest)
    print(f"{count} threads: limit {limit >> 10} KiB, rings {count * RING >> 10} KiB, swap "
          f"{now['swap'] >> 10} KiB, shmem in memory {now['shmem'] >> 10} KiB, anonymous memory "
          f"{unfilled['anon'] >> 10} KiB")
    assert threads.in_swap() > count * RING // 2 > now["shmem"]
    return threads


@pytest.mark.parametrize("count", [32, MANY])
def test_buffers_in_swap(guest, count):
    threads = start_in_swap(guest, count)
    threads.tell("w")
    assert threads.in_swap() > count * RING // 2

    live = check_markers(threads.live(), count)
    assert min(each.count(SIGNATURE) for each in live.values()) > FILL * 3 // 4
    name = f"live-{next(_numbers)}.data"
    first = min(map(int, guest.run(f"ls /proc/{threads.pid}/task").stdout.split()),
                key=lambda tid: (tid == threads.pid, tid))
    guest.run(f"perfbuf save {threads.pid} --tid {first} -o /share/{name}", uid=USER)
    assert {branch.target for branch in corefile.branches(guest.share / name)[first]
            if branch.target >= MARKERS} == {MARKERS}

    with core_in_share(guest) as path:
        threads.tell("f")
    child, = corefile.Core(path).images
    assert set(decoded_markers(guest, child)) == {MARKERS + count * MARKER_SIZE}

    assert threads.in_swap() > count * RING // 2
    core = dump(guest, threads.pid)
    assert core.is_whole() and not core.missing
    assert_same_traces(check_markers(core.images, count), live)
    for each in marked(core.images)[::count // 4]:
        (address, jumps), = decoded_markers(guest, each).items()
        assert address == marker(each) and jumps > FILL * 3 // 4
    assert not counters(guest)["oom_kill"]


@pytest.mark.stress
@pytest.mark.parametrize("count", [32, 2000])
def test_swapoff_and_exec(guest, count):
    threads = start_in_swap(guest, count)
    before = check_markers(threads.live(), count)
    guest.run(f"echo max >{CGROUP}/memory.max && swapoff /dev/vda", timeout=LONG)
    now = counters(guest)
    assert not now["swap"] and now["shmem"] > count * RING // 2
    assert_same_traces(check_markers(threads.live(), count), before)

    guest.run(f"swapon /dev/vda; echo {count * RING * 9 // 10} >{CGROUP}/memory.reclaim || true",
              timeout=LONG)
    assert threads.in_swap() > count * RING // 2
    threads.tell("e")
    images = threads.live()
    check_markers(images, 1)
    assert decoded_markers(guest, *marked(images)) == {MARKERS: 1}
    main, = (each for each in images if each.tid == threads.pid)
    entry = ptperf.functions(guest.bundle / "bin/idle_threads")["_start"].start
    assert libipt.instructions(trace(main), guest.bundle / "bin/idle_threads")[0] == entry
    # Each CPU frees swap slots in batches of 64.
    wait_for(guest, f"[ $(cat {CGROUP}/memory.swap.current) -le {RING + CPUS * 64 * PAGE} ]")


@pytest.mark.parametrize("rounds", [40, pytest.param(1000, marks=pytest.mark.stress)])
@pytest.mark.parametrize("event, guest", [("intel_pt", ""), ("intel_bts", ptperf.WITH_BTS)],
                         indirect=["guest"], ids=["pt", "bts"])
def test_unpinned_in_every_round_is_the_same_as_single_stepping(guest, event, rounds):
    guest.run(f"head -c {rounds} /dev/zero >answers")
    steps = singlestep(guest, "ping_steps", "3>/dev/null 4<answers", prefix="taskset -c 0")

    directory = f"/tmp/ping-{next(_numbers)}"
    with sysctl(guest, "paranoid", 1):
        pid = start(guest, f"perfbuf run -e {event}// --size 256K ping_steps 3<>in 4<>out",
                    directory)
        guest.run(f"cd {directory}; for _ in $(seq {rounds}); do read _; "
                  f"until grep -q '^State:.S' /proc/{pid}/status; do :; done; {RECLAIM}; echo; "
                  "done <in >out; read _ <in", timeout=60 + rounds)
        wait_for(guest, f"grep -q '^State:.S' /proc/{pid}/status")
        core = dump(guest, pid)

    only, = core.images
    print(f"{event}: unpinned {only.unpinned} times")
    assert only.unpinned >= rounds and not only.gaps
    # It is asleep in the last read, from which it would have returned to exit.
    end = len(steps.instructions) - steps.instructions[::-1].index(core.ip) - 1
    assert len(steps.instructions) - end < 12
    assert_same(ptperf.in_user_code(corefile.decode(core)[pid]), steps.branches[:-1])
    if event == "intel_pt":
        assert_same(libipt.instructions(trace(only), guest.bundle / "bin/ping_steps"),
                    steps.instructions[:end])


def test_pressure_in_one_cgroup_leaves_another_alone(guest):
    threads = Threads(guest, 20)
    other = guest.run("perfbuf run -- sleep 1000 >/dev/null 2>&1 & "
                      "until grep -q sleep /proc/$!/comm; do :; done; echo $!", uid=USER).stdout
    while any(each.flags & PINNED for each in threads.live()):
        guest.run(f"echo 64M >{CGROUP}/memory.reclaim || true")
    bystander, = corefile.images(notes_of(guest, int(other)))
    guest.run(f"kill {other}")
    assert bystander.flags & PINNED and not bystander.unpinned

    threads.tell("w")
    images = threads.live()
    check_markers(images, 20)
    assert all(decoded_markers(guest, each) == {marker(each): 2} for each in marked(images))


def test_a_thread_that_only_wakes_is_not_throttled(guest):
    # So that the pages of the program are not the cgroup's
    guest.run("cp $(which idle_threads) /tmp/waking")
    threads = Threads(guest, 4, FILL, program="/tmp/waking")
    threads.tell("c")
    guest.run(f"echo 0 >{CGROUP}/memory.swap.max; echo 4K >{CGROUP}/memory.high")
    before = counters(guest)["high"]
    while min(each.unpinned for each in marked(threads.live())) < 5:
        guest.run(RECLAIM)
    assert counters(guest)["high"] == before
    guest.run(f"echo max >{CGROUP}/memory.high")


def notes_of(guest, pid):
    return corefile.parse_notes(guest.run(f"cat /proc/{pid}/task/{pid}/perf_buffers").stdout_bytes)


def test_a_running_thread_is_spared_only_within_the_limit(guest):
    spin = "sh -c ': >spins; while :; do :; done'"
    pid = start(guest, f"taskset -c 1 perfbuf run --size 4M -- {spin}", "/tmp/spinner")
    wait_for(guest, "[ -e /tmp/spinner/spins ]")

    def after_reclaim():
        guest.run(f"taskset -c 0 sh -c '{RECLAIM}' && cp /proc/{pid}/task/{pid}/perf_buffers "
                  "/share/spinner && chmod u+w /share/spinner")
        only, = corefile.images(corefile.parse_notes((guest.share / "spinner").read_bytes()))
        return only

    assert not after_reclaim().gaps
    take = f"{LIMITS}; perfbuf run --pinned --size 4M -e page-faults"
    other = guest.run(f"until {take} true 2>/dev/null; do :; done; {take} sleep 1000 >/dev/null "
                      "2>&1 & until grep -q sleep /proc/$!/comm; do :; done; echo $!",
                      uid=USER).stdout
    while not after_reclaim().gaps:
        pass
    guest.run(f"kill {other}")
    while (image := after_reclaim()).state:
        pass
    assert all(begin < end and state == UNPINNED for begin, end, state in image.gaps)


@pytest.mark.parametrize("rounds", [1, pytest.param(20, marks=pytest.mark.stress)])
def test_freezer_compaction_and_swap_in_mid_churn(guest, rounds):
    threads = Threads(guest, 12, FILL // 4)
    threads.tell("c")
    for _ in range(rounds):
        guest.run(f"echo 1 >{CGROUP}/cgroup.freeze")
        wait_for(guest, f"grep -q 'frozen 1' {CGROUP}/cgroup.events")
        guest.run(f"{RECLAIM}; echo 2M >{CGROUP}/memory.reclaim || true")
        check_markers(threads.live(), 12)
        guest.run(f"echo 0 >{CGROUP}/cgroup.freeze; echo 1 >/proc/sys/vm/compact_memory && "
                  "swapoff /dev/vda && swapon /dev/vda")
        check_markers(threads.live(), 12)
    threads.tell("w")
    images = threads.live()
    check_markers(images, 12)
    assert all(each.unpinned for each in marked(images))
    assert set(decoded_markers(guest, images[1])) == {marker(images[1])}


@pytest.mark.stress
def test_sigkill_in_mid_churn(guest):
    for _ in range(20):
        threads = Threads(guest, 12, FILL // 4)
        threads.tell("c")
        threads.kill()


@pytest.mark.stress
def test_the_oom_killer_in_mid_churn(guest):
    rounds, start_of_log = 10, len(guest.console())
    guest.run(f"echo 0 >{CGROUP}/memory.swap.max")
    for _ in range(rounds):
        Threads(guest, 12, FILL).tell("c")
        guest.run(f"echo 1M >{CGROUP}/memory.max")
        wait_for(guest, f"grep -q 'populated 0' {CGROUP}/cgroup.events")
        guest.run(f"echo max >{CGROUP}/memory.max")
    assert counters(guest)["oom_kill"] >= rounds
    guest.wait_console("Memory cgroup out of memory: Killed process", start=start_of_log)


@pytest.mark.stress
def test_suspend_in_mid_churn(guest):
    guest.run("cp /rig/bin/idle_threads /tmp")
    threads = Threads(guest, 12, program="/tmp/idle_threads")
    threads.tell("c")
    guest.suspend()
    threads.tell("w")
    threads.tell("w")
    for each in marked(threads.live()):
        assert not each.state and set(decoded_markers(guest, each)) == {marker(each)}
