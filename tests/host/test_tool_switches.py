# SPDX-License-Identifier: GPL-2.0
"""Which task perfbuf show names, on traces of a made-up kernel whose every branch is known."""

import itertools
import struct
from collections import Counter

import pytest

import image
from dumpfile import TAKEN, TEXT, Dump, kernel_trace, psb_at, tip, words
from image import ENDED, FREEZE_OFFSET, FROZEN, PAGE, SECOND, objects
from test_tool_decoder import fup, tsc
from test_tool_dump_trace import ending, mtc, ring_of

TIDS = range(1, 6)
OUT, SWITCH_TO, IN = "__perf_event_task_sched_out", "__switch_to", "__perf_event_task_sched_in"
# Each is one indirect jump. Only the task of that number runs a task_N.
PLACES = {name: TEXT + 0x100 + 0x10 * number for number, name in enumerate(
    [OUT, SWITCH_TO, IN, *(f"task_{tid}_{half}" for tid in TIDS for half in "ab")])}
NO_CODE, NO_USER_CODE = TEXT + (1 << 24), 0x400000
OVF, TIP_PGD, CBR, SWITCH_OUT = b"\x02\xf3", b"\x01", b"\x02\x03\x14\x00", 1 << 13
STEP = 10  # nanoseconds from a branch to the next
MTC_SHIFT, MTC_PERIOD = 6, 128  # at two cycles for a tick of the crystal
PSB_PERIOD = 100 * STEP
GAP_DELAY = 150 * STEP  # from a freeze to the end of tracing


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
    tma = image.tma(time // 2 % 65536) * (timing != "psb")
    return psb_at(time, PLACES[place]).replace(tsc(time), tsc(time) + tma + CBR)


def hole_packets(loss, number, hole, target):
    """What stands for a branch in a hole, and whether the timing packets go on"""
    resumes, middle = OVF + fup(PLACES[target]) + CBR, hole[len(hole) // 3]
    if loss == "no-code":
        return tip(NO_CODE) if number == hole[0] else TAKEN, True
    if loss == "overflow-in-no-code" and number < middle:
        return tip(NO_USER_CODE) if number == hole[0] else TAKEN, True
    if loss == "no-code-after-overflow" and number >= middle:
        return (OVF + fup(NO_CODE) + CBR, False) if number == middle else (TAKEN, True)
    return resumes * (number == hole[-1]), False


def packets(run, timing, start, holes, loss):
    """From the target numbered start on. A hole is a range of those that the trace lacks."""
    holes = {number: hole for hole in holes for number in hole}
    yield synced(SECOND + (start + 1) * STEP, run.targets[start], timing)
    for number, target in list(enumerate(run.targets))[start + 1:]:
        time, hole = SECOND + (number + 1) * STEP, holes.get(number)
        branch, timed = hole_packets(loss, number, hole, target) if hole else (
            tip(PLACES[target]), True)
        since_mtc = min(time % MTC_PERIOD, STEP)
        if timed and timing != "psb":
            yield cyc(STEP - since_mtc) * (timing == "cyc" and since_mtc < STEP)
            yield mtc(time // MTC_PERIOD % 256) * (since_mtc < STEP)
            yield cyc(since_mtc) * (timing == "cyc")
        yield branch
        if not hole and time % PSB_PERIOD == 0:
            yield synced(time, target, timing)


def show(tmp_path, run, timing, stream, frozen_at=None, rearmed_at=None, last=100000):
    size = 1 << max(len(stream), 16 * PAGE).bit_length()
    buffer = kernel_trace(ring_of(stream, size), aux_head=len(stream), size=size,
                          state=ENDED | FROZEN * bool(frozen_at and not rearmed_at),
                          gaps=[(frozen_at + GAP_DELAY, rearmed_at, FROZEN)] if rearmed_at else [])
    if timing != "psb":
        buffer.events[0].config |= 1 << 9 | MTC_SHIFT << 14 | (timing == "cyc") << 1
    for body, time, tid, misc in run.records:
        if not frozen_at or not frozen_at <= time < (rearmed_at or 2 * SECOND):
            buffer.write(buffer.events[1].sideband(image.RECORD_SWITCH_CPU_WIDE, body, time,
                                                   pid=tid, misc=misc))
    dump = Dump({name: place - TEXT for name, place in PLACES.items()})
    for place in PLACES.values():
        dump.poke(place, b"\xff\xe0")
    dump.add("pt/cpu0", buffer)
    dump.poke(dump.pages["pt/cpu0"][0] + FREEZE_OFFSET, words(frozen_at or 0))
    return objects("show", dump.save(tmp_path / "vmcore"), "--log", "pt", "-n", last)


def judge(items):
    """For each branch, whether its task is right, wrong or unknown"""
    return ["unknown" if item["tid"] == -1 else
            "right" if item["from_symbol"].startswith(f"task_{item['tid']}_") else "wrong"
            for item in items
            if item["type"] == "branch" and item.get("from_symbol", "").startswith("task_")]


def names(tmp_path, run, timing="mtc", start=0, holes=(), loss="overflow", **options):
    stream = b"".join(packets(run, timing, start, holes, loss))
    return judge(show(tmp_path, run, timing, stream, **options))


def test_a_gap_with_no_switch_near_it_keeps_the_task(tmp_path):
    run = Run([(1, 50), (2, 200), (3, 50)])
    assert set(names(tmp_path, run, holes=[range(100, 150)])) == {"right"}


def test_after_a_gap_with_a_switch_the_task_is_unknown_until_the_time_is_known(tmp_path):
    shown = names(tmp_path, Run([(1, 50), (2, 200), (3, 50)]), holes=[range(40, 70)])
    assert set(shown) == {"right", "unknown"} and shown.count("unknown") <= MTC_PERIOD / STEP + 1


def test_a_gap_that_no_timing_packet_follows(tmp_path):
    shown = names(tmp_path, Run([(1, 50), (2, 20)]), "psb", holes=[range(40, 70)])
    assert shown == ["right"] * 39 + ["unknown"] * 13


def test_an_overflow_is_counted_where_the_code_is_missing(tmp_path):
    run = Run([(1, 200)])
    stream = b"".join(packets(run, "mtc", 0, [range(40, 70)], "overflow-in-no-code"))
    trace = ending(show(tmp_path, run, "mtc", stream))
    assert (trace["errors"], trace["gaps"]) == (1, 1)


def test_user_code_of_an_unknown_task_is_not_said_to_be_missing(tmp_path):
    run = Run([(1, 50), (2, 20)])
    stream = b"".join(packets(run, "psb", 0, [range(40, 70)], "overflow")) + tip(NO_USER_CODE)
    assert [item["error"] for item in show(tmp_path, run, "psb", stream + TAKEN)
            if item["type"] == "decode-error"][1:] == [
        "the task is not known, and so neither is its code"]


def test_a_gap_in_which_the_count_of_mtcs_wraps(tmp_path):
    lap = 256 * MTC_PERIOD // STEP
    shown = names(tmp_path, Run([(1, 3000), (2, 1000)]), holes=[range(100, 140 + lap)])
    assert set(shown) == {"right", "unknown"} and shown.count("unknown") <= PSB_PERIOD / STEP


@pytest.mark.parametrize("laps", [0, 1])
@pytest.mark.parametrize("end", ["sleep", "freeze"])
def test_such_a_gap_with_no_psb_after_it(tmp_path, laps, end):
    """Without the lap, the same ending leaves the task known."""
    resumed = 140 + laps * 256 * MTC_PERIOD // STEP
    run = Run([(1, 50), (2, resumed - 90), (3, 32)] if laps else [(1, 50), (3, 105)])
    if end == "sleep":
        run.switch(4)
    stream = b"".join(packets(run, "mtc", 0, [range(100, resumed)], "overflow"))
    assert stream.rindex(b"\x02\x82") < stream.index(OVF)
    wakeup = tsc(SECOND + 10**6) + tip(PLACES["task_4_a"]) if end == "sleep" else b""
    frozen_at = SECOND + len(run.targets) * STEP if end == "freeze" else None
    shown = judge(show(tmp_path, run, "mtc", stream + wakeup, frozen_at))
    assert "wrong" not in shown and shown[-10] == ("unknown" if laps else "right")


def test_gaps_beyond_the_part_of_a_trace_that_is_in_memory_at_first(tmp_path):
    run = Run([(1 + number % 2, 1000) for number in range(90)])
    holes = [range(at - 10, at + 20) for at in range(1000, 90000, 10130)]
    counts = Counter(names(tmp_path, run, holes=holes))
    assert not counts["wrong"] and 0 < counts["unknown"] <= len(holes) * (MTC_PERIOD / STEP + 1)


def test_cycles_that_overshoot_bring_no_switch_forward(tmp_path):
    run = Run([(1, 190), (2, 50)])
    stream = list(packets(run, "cyc", 0, (), None))
    stream.insert(len(stream) // 2, cyc(31) * 40)
    assert set(judge(show(tmp_path, run, "cyc", b"".join(stream)))) == {"right"}


@pytest.mark.parametrize("options, right", [
    ({}, 264), ({"holes": [range(400, 420)]}, 264), ({"last": 5}, 0), ({"start": 299}, 0),
    ({"holes": [range(255, 285)]}, 251), ({"holes": [range(255, 285)], "loss": "no-code"}, 252)])
def test_after_a_freeze_a_switch_has_no_record(tmp_path, options, right):
    run = Run([(1, 50), (2, 200), (3, 4000)])
    shown = names(tmp_path, run, frozen_at=SECOND + 150 * STEP, **options)
    assert shown[:right] == ["right"] * right and set(shown[right:]) == {"unknown"}


@pytest.mark.parametrize("holes", [(), [range(210, 235)], [range(250, 255)]])
@pytest.mark.parametrize("tid", [1, 4])
def test_the_tasks_before_and_after_a_rearm(tmp_path, holes, tid):
    turns = [(5, 40), (1, 160), (2, 1000), (tid, 300), (3, 200)]
    run, before = Run(turns), Run(turns)
    del before.targets[300:]
    stream = b"".join([*packets(before, "mtc", 0, holes, "overflow"),
                       fup(PLACES[before.targets[-1]]), TIP_PGD,
                       *packets(run, "mtc", 1300, (), None)])
    shown = judge(show(tmp_path, run, "mtc", stream, SECOND + 150 * STEP, SECOND + 1300 * STEP))
    assert [name for name, _ in itertools.groupby(shown[50:])] == ["right", "unknown", "right"]
    assert shown[-450:] == ["right"] * 450


def test_the_task_is_known_again_after_damage_that_hides_the_end_of_a_gap(tmp_path):
    run = Run([(1, 150), (2, 500)])
    stream = list(packets(run, "mtc", 0, [range(125, 130)], "overflow"))
    stream.insert([each[:2] for each in stream].index(OVF) + 1, b"\x02\xff")
    assert judge(show(tmp_path, run, "mtc", b"".join(stream)))[-400:] == ["right"] * 400


def test_a_switch_before_the_first_timing_packet(tmp_path):
    run = Run([(1, 50), (2, 500)])
    stream = b"".join(packets(run, "psb", 0, (), None)).replace(tsc(SECOND + STEP), b"")
    assert judge(show(tmp_path, run, "psb", stream))[-400:] == ["right"] * 400


def test_with_no_switch_after_a_freeze_the_task_stays(tmp_path):
    run = Run([(1, 50), (2, 4000)])
    assert names(tmp_path, run, frozen_at=SECOND + 150 * STEP, last=5) == ["right"] * 5


@pytest.mark.parametrize("start", range(50, 64))
def test_a_trace_that_begins_in_a_switch(tmp_path, start):
    shown = names(tmp_path, Run([(1, 50), (2, 3), (3, 20)]), "psb", start)
    assert "wrong" not in shown and shown[-20:] == ["right"] * 20


@pytest.mark.parametrize("loss", ["overflow", "no-code", "overflow-in-no-code",
                                  "no-code-after-overflow"])
@pytest.mark.parametrize("timing", ["mtc", "cyc", "psb"])
def test_no_hole_in_a_trace_gives_a_branch_to_another_task(tmp_path, budget, timing, loss):
    generator = budget.random
    for _ in budget.rounds(2):
        run = Run([(generator.choice(TIDS), generator.choice([1, 5, 20, 80])) for _ in range(200)])
        holes = [range(at, at + generator.randrange(3, 60))
                 for at in range(50, len(run.targets) - 300, 233)]
        counts = Counter(names(tmp_path, run, timing, holes=holes, loss=loss))
        assert not counts["wrong"]
        assert counts["right"] > counts["unknown"] * (1 if timing == "psb" else 10)


@pytest.mark.parametrize("timing", ["mtc", "cyc", "psb"])
def test_stray_packets_leave_the_task_unknown_only_near_them(tmp_path, budget, timing):
    generator = budget.random
    run = Run([(1 + number % 5, 200) for number in range(20)])
    strays = [OVF, b"\x02\xff", b"\x02\x82", tip(NO_CODE), cyc(31), CBR, fup(TEXT)]
    for _ in budget.rounds(3):
        stream = list(packets(run, timing, 0, (), None))
        for _ in range(50):
            stream.insert(generator.randrange(1, len(stream) // 2), generator.choice(strays))
        assert judge(show(tmp_path, run, timing, b"".join(stream)))[-1000:] == ["right"] * 1000
