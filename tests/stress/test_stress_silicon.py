# SPDX-License-Identifier: GPL-2.0
"""Crashes and resets with every behaviour of real silicon at once, under many seeds."""

import re
from collections import Counter

import pytest

import crash
import stress
from crash import CHAIN, Machine
from image import parse
from recorder import MODULE, kib
from rig.vm import mce

pytestmark = [pytest.mark.stress, pytest.mark.surviving_ram]
BOOT = f"{crash.REGION} mce=nobootlog perfbuf.pt={kib(64)}K perfbuf.events=32K"
ROUND = ["getppid", "getsid", "getpgid", "getuid"]
WORK = f"recorder_steps cpu=1 name=worker repeat=2000000000 calls=psgu {MODULE}/guest=1 end"


def branches(items):
    return [item for item in items if item["type"] in ("branch", "decode-error")]


def check_work(items, counts):
    """Between two gaps, no call is missing and none is out of place."""
    assert not [item for item in items if item["type"] == "decode-error" and not item["gap"]]
    last = None
    for item in branches(items):
        call = re.fullmatch(r"__x64_sys_(get\w+)\+0x0", item.get("to_symbol", ""))
        if item["type"] == "decode-error":
            counts["gaps"] += 1
            last = None
        elif call and call[1] in ROUND and item["kind"] != "iret":
            assert last in (None, ROUND[ROUND.index(call[1]) - 1]), item
            last = call[1]
            counts["calls"] += 1


def shown(machine, source):
    return parse(machine.run(f"perfbuf show {source} --cpu 1 --json -n 20000", timeout=180).stdout)


def reset_with_no_warning(machine, counts):
    """The trace is that of a dump just before, less what the CPU held."""
    machine.monitor("stop")
    dump = machine.dump()
    machine.reset()
    machine.resume()
    before = crash.objects("show", dump, "--log", "pt", "--cpu", "1", "-n", "20000")
    dump.unlink()
    machine.run("modprobe test_intel_pt")
    check_work(before, counts)
    sizes = [next(item["size"] + item["doubtful"] for item in items if item["type"] == "trace")
             for items in (before, shown(machine, "last-boot/pt"))]
    assert min(sizes) > kib(48) << 10


def die(machine, way, counts):
    machine.run("killall worker")
    machine.crash(way, 1)
    remains = machine.collect()
    dumped = crash.objects("show", remains.vmcore, "--log", "pt", "--cpu", "1", "-n", "200")
    verdicts = [crash.objects("show", source, "-n", "0")[0]
                for source in (remains.vmcore, remains.last_boot)]
    remains.vmcore.unlink()
    assert {each["cause"]["function"] for each in verdicts} == {f"test_crash_{way}"}
    for items in dumped, shown(machine, "last-boot/pt"):
        called = " ".join(item["to_symbol"] for item in items if item["type"] == "call"
                          if "to_symbol" in item)
        gap = any(item["gap"] for item in items if item["type"] == "decode-error")
        assert gap or re.search(".*".join(CHAIN), called), called
        counts["crashes with their calls"] += bool(re.search(".*".join(CHAIN), called))


def test_every_behaviour_at_once(budget):
    counts = Counter()
    with Machine(BOOT, silicon=["all", "-cached-trace"], seed=budget.seed,
                 timeout=stress.lifetime(budget)) as machine:
        for number in budget.rounds(20):
            machine.set("silicon-seed", budget.seed + number)
            machine.log_errors([(mce.INTEL_CORRECTED, 1)])
            machine.run("modprobe test_intel_pt && perfbuf list")
            machine.start(WORK)
            machine.run("until pidof worker; do usleep 10000; done; sleep 1")
            check_work(shown(machine, "pt"), counts)

            if number % 2:
                die(machine, budget.random.choice(["null", "bug", "panic"]), counts)
            else:
                reset_with_no_warning(machine, counts)
            items = parse(machine.run("perfbuf show last-boot/mce --json").stdout)
            assert [item["type"] for item in items if item["type"] != "state"] == ["mce"]
            assert parse(machine.run("perfbuf show last-boot/events --json").stdout, "sample")
            counts["seeds"] += 1
    assert counts["calls"] > 20 * counts["seeds"]
    budget.report(", ".join(f"{count:,} {name}" for name, count in counts.items()))
