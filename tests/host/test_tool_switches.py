# SPDX-License-Identifier: GPL-2.0
"""Which task perfbuf show names, on traces of a made-up kernel whose every branch is known."""

import struct
from collections import Counter

import pytest

import image
from dumpfile import TAKEN, TEXT, Dump, kernel_trace, psb_at, tip
from image import ENDED, PAGE, SECOND, objects
from test_tool_decoder import fup, tsc
from test_tool_dump_trace import mtc, ring_of

TIDS = range(1, 6)
OUT, SWITCH_TO, IN = "__perf_event_task_sched_out", "__switch_to", "__perf_event_task_sched_in"
# Each is one indirect jump. Only the task of that number runs a task_N.
PLACES = {name: TEXT + 0x100 + 0x10 * number for number, name in enumerate(
    [OUT, SWITCH_TO, IN, *(f"task_{tid}_{half}" for tid in TIDS for half in "ab")])}
NO_CODE = TEXT + (1 << 24)
OVF, CBR, SWITCH_OUT = b"\x02\xf3", b"\x02\x03\x14\x00", 1 << 13
STEP = 10  # nanoseconds from a branch to the next
MTC_SHIFT, MTC_PERIOD = 6, 128  # at two cycles for a tick of the crystal
PSB_PERIOD = 100 * STEP


class Run:
    """What a CPU does: the target of each branch, and the records of its switches."""

    def __init__(self, turns):
        self.targets, self.records = [], []
        self.tid = 1
        for tid, length in turns:
            if tid != self.tid:
                self.switch(tid)
            self.work(length)

    def work(self, length):
        for _ in range(length):
            self.targets.append(f"task_{self.tid}_{'ab'[len(self.targets) % 2]}")

    def record(self, other, misc):
        self.work(2)
        self.records.append((struct.pack("<ii", other, other), SECOND + len(self.targets) * STEP,
                             self.tid, misc))
        self.work(2)

    def switch(self, tid):
        self.targets.append(OUT)
        self.record(tid, SWITCH_OUT)
        self.targets.append(SWITCH_TO)
        before, self.tid = self.tid, tid
        self.work(2)
        self.targets.append(IN)
        self.record(before, 0)


def cyc(cycles):
    return bytes([cycles << 3 | 3])


def synced(time, place, timing):
    tma = struct.pack("<BBHxH", 2, 0x73, time // 2 % 65536, 0) * (timing != "psb")
    return psb_at(time, PLACES[place]).replace(tsc(time), tsc(time) + tma + CBR)


def packets(run, timing, start, holes, loss):
    """From the target numbered start on. A hole is a range of those that the trace lacks."""
    yield synced(SECOND + (start + 1) * STEP, run.targets[start], timing)
    for number, target in list(enumerate(run.targets))[start + 1:]:
        time = SECOND + (number + 1) * STEP
        hole = next((each for each in holes if number in each), None)
        if hole and loss == "overflow":
            yield OVF + fup(PLACES[target]) + CBR if number == hole[-1] else b""
            continue
        since_mtc = min(time % MTC_PERIOD, STEP)
        yield cyc(STEP - since_mtc) * (timing == "cyc" and since_mtc < STEP)
        yield mtc(time // MTC_PERIOD % 256) * (timing != "psb" and since_mtc < STEP)
        yield cyc(since_mtc) * (timing == "cyc")
        yield tip(PLACES[target]) if not hole else tip(NO_CODE) if number == hole[0] else TAKEN
        if not hole and time % PSB_PERIOD == 0:
            yield synced(time, target, timing)


def names(tmp_path, run, timing="mtc", start=0, holes=(), loss="overflow"):
    """For each branch that is shown, whether its task is right, wrong or unknown"""
    stream = b"".join(packets(run, timing, start, holes, loss))
    buffer = kernel_trace(ring_of(stream, 32 * PAGE), aux_head=len(stream), state=ENDED,
                          size=16 * PAGE)
    if timing != "psb":
        buffer.events[0].config |= 1 << 9 | MTC_SHIFT << 14 | (timing == "cyc") << 1
    for body, time, tid, misc in run.records:
        buffer.write(buffer.events[1].sideband(image.RECORD_SWITCH_CPU_WIDE, body, time, pid=tid,
                                               misc=misc))
    dump = Dump({name: place - TEXT for name, place in PLACES.items()})
    for place in PLACES.values():
        dump.poke(place, b"\xff\xe0")
    items = objects("show", dump.add("pt/cpu0", buffer).save(tmp_path / "vmcore"), "-n", 100000)
    return ["unknown" if item["tid"] == -1 else
            "right" if item["from_symbol"].startswith(f"task_{item['tid']}_") else "wrong"
            for item in items
            if item["type"] == "branch" and item.get("from_symbol", "").startswith("task_")]


def test_a_gap_with_no_switch_near_it_keeps_the_task(tmp_path):
    run = Run([(1, 50), (2, 200), (3, 50)])
    assert set(names(tmp_path, run, holes=[range(100, 150)])) == {"right"}


def test_after_a_gap_with_a_switch_the_task_is_unknown_until_the_time_is_known(tmp_path):
    shown = names(tmp_path, Run([(1, 50), (2, 200), (3, 50)]), holes=[range(40, 70)])
    assert set(shown) == {"right", "unknown"} and shown.count("unknown") <= MTC_PERIOD / STEP + 1


def test_a_gap_that_no_timing_packet_follows(tmp_path):
    shown = names(tmp_path, Run([(1, 50), (2, 20)]), "psb", holes=[range(40, 70)])
    assert shown == ["right"] * 39 + ["unknown"] * 13


@pytest.mark.parametrize("start", range(50, 64))
def test_a_trace_that_begins_in_a_switch(tmp_path, start):
    shown = names(tmp_path, Run([(1, 50), (2, 3), (3, 20)]), "psb", start)
    assert "wrong" not in shown and shown[-20:] == ["right"] * 20


@pytest.mark.parametrize("loss", ["overflow", "no-code"])
@pytest.mark.parametrize("timing", ["mtc", "cyc", "psb"])
def test_no_hole_in_a_trace_gives_a_branch_to_another_task(tmp_path, budget, timing, loss):
    generator = budget.random
    for _ in budget.rounds(2):
        run = Run([(generator.choice(TIDS), generator.choice([1, 5, 20, 80])) for _ in range(200)])
        holes = [range(at, at + generator.randrange(2, 60))
                 for at in range(50, len(run.targets) - 300, 233)]
        counts = Counter(names(tmp_path, run, timing, holes=holes, loss=loss))
        assert not counts["wrong"]
        assert counts["right"] > counts["unknown"] * (1 if timing == "psb" else 10)
