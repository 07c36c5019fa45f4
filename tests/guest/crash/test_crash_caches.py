# SPDX-License-Identifier: GPL-2.0
"""A reset that does not write the caches back loses little, and leaves nothing stale."""

import time

import pytest

import cached
import crash
import surviving
from crash import LAST_BOOT, Machine
from image import parse
from rig.build.flavor import default_flavor

pytestmark = pytest.mark.surviving_ram
BOOT = f"{crash.BOOT} perfbuf.events=32K,syscalls:sys_enter_lseek"
MARK = 12345  # the descriptor in the calls of numbered


@pytest.fixture(scope="module")
def machine():
    """With time counted in instructions, a ring is as busy as on a real CPU."""
    shift = int(default_flavor() == "guest")
    with Machine(BOOT, silicon=["caches"], qemu_args=["-icount", f"shift={shift}"]) as machine:
        yield machine


def numbered(machine):
    """The numbers of that program's calls, and the items after the last."""
    items = parse(machine.run("perfbuf show last-boot/events/cpu1 --json").stdout)
    at = [index for index, item in enumerate(items)
          if item["type"] == "sample" and int(str(item["fields"]["fd"]), 0) == MARK]
    return [int(str(items[index]["fields"]["offset"]), 0) for index in at], items[at[-1] + 1:]


def stop_when(machine, condition):
    for _ in range(200):
        time.sleep(0.1)
        machine.monitor("stop")
        if condition():
            return
        machine.resume()
    pytest.fail("the machine was never caught in that state")


def test_the_names_of_tasks_and_the_newest_records_survive(machine):
    machine.run("taskset -p 1 1 && perfbuf list && taskset -c 1 numbered 5")
    machine.start("recorder_steps cpu=1 name=last-to-run repeat=2000000000 calls=p end")
    machine.run("until pidof last-to-run; do usleep 10000; done")
    stop_when(machine, lambda: "CPL=3" in machine.monitor("info registers 1"))
    machine.reset()
    machine.resume()
    assert numbered(machine)[0] == list(range(5))
    shown = parse(machine.run("perfbuf show last-boot/pt --cpu 1 --json -n 200").stdout, "branch")
    assert "last-to-run" in {item["task"] for item in shown}


def test_a_busy_ring_has_no_stale_record_and_counts_those_that_it_lacks(machine):
    """It stops in a batch, whose lines hold the lap before in memory."""
    machine.run("taskset -c 1 numbered 1000")
    machine.start("while :; do taskset -c 1 numbered 20000 calls; done")
    stop_when(machine, lambda: cached.unflushed(machine, "events/cpu1") > 200)
    assert cached.unflushed(machine, "events/cpu1") <= 1024 + 200
    slot = surviving.slots(machine.region())["events/cpu1"]
    rings = {bytes(each[slot.data:slot.data + slot.data_size])
             for each in (machine.region(), cached.in_memory(machine))}
    assert len(rings) == 2

    machine.reset()
    machine.resume()
    numbers, rest = numbered(machine)
    assert len(numbers) > 250
    assert all(after in (0, before + 1) for before, after in zip(numbers, numbers[1:]))
    assert [item["count"] >= 1 for item in rest if item["type"] == "damaged"] == [True]


def test_a_panic_leaves_it_all_before_a_crash_kernel_starts():
    with Machine(f"{BOOT} crashkernel={crash.CRASH_MEGABYTES}M", mem=crash.KDUMP_MEGABYTES,
                 silicon=["caches", "cached-trace"]) as machine:
        machine.load_crash_kernel()
        machine.run("modprobe test_crash")
        machine.start(f"taskset -c 1 sh -c 'numbered 3000; echo panic >{crash.MODULE}/crash'")
        machine.wait_ready()
        machine.reset()
        numbers, rest = numbered(machine)
        assert numbers[-1] == 2999 and "damaged" not in {item["type"] for item in rest}
        assert "damaged" not in machine.run(f"perfbuf list {LAST_BOOT}").stdout
        machine.trace().after(1, [*crash.CHAIN, "test_crash_panic"])
