# SPDX-License-Identifier: GPL-2.0
"""perfbuf save --format timeline"""

import random

import pytest

import faultimage as faults
import image
import timeline
from dumpfile import TAKEN, kernel_trace, psb_at, tip
from image import ENDED, EPOCH, PAGE, SECOND, perfbuf
from test_tool_decoder import fup, tsc
from test_tool_dump_trace import MOVED, ring_of, vmlinux

CODE = f""".globl _text, _etext
_text: call outer; jmp *%rax
.org 0x20; outer: call inner; jmp tail
.org 0x40; inner: nop; ret
.org 0x60; tail: ret
.org 0x80; handler: iretq
.org {PAGE}; _etext:
"""


@pytest.fixture
def logs(tmp_path):
    directory = faults.boot(tmp_path / "boot", faults.note(faults.WARNING, 2, "f"),
                            faults.note(faults.OOPS, 4, "g", text=b'"\\\xff', flags=faults.FROZE))
    faults.switches(directory, 0, (1, b'a"b', 7), (3, b"swapper", 0))
    faults.switches(directory, 1, (2.5, b"c", 8))
    image.mce_image(state=ENDED).write(image.mce(2)).save(directory / "mce/cpu0")
    return directory


def saved(source, *options):
    perfbuf("save", source, "--format", "Timeline", "-o", source.parent / "out.json", *options)
    return timeline.read(source.parent / "out.json")


def in_seconds(slices):
    return [(each.path[-1], round(each.begin / 1e6, 3), round(each.end / 1e6, 3))
            for each in slices]


def test_tasks_events_errors_and_faults_are_on_one_clock(logs):
    slices, instants = saved(logs)
    assert in_seconds(slices["tasks", "cpu 0"]) == [('a"b/7', 1, 3), ("idle", 3, 4)]
    assert in_seconds(slices["tasks", "cpu 1"]) == [("c/8", 2.5, 4)]
    assert in_seconds(slices["faults", "faults"]) == [
        ("FAULT: warning", 2, 2), ("FAULT: oops", 4, 4)]
    ((error, begin, _),) = in_seconds(slices["faults", "hardware errors"])
    assert (error.split()[0], begin) == ("corrected", 3)
    assert [(each["name"], each["s"]) for each in instants["faults", "faults"]] == [
        ("FAULT: oops", "g")]
    assert [each["args"]["text"][-10:] for each in instants["events", "cpu 0"]] == [
        "next_pid=7", "next_pid=0"]


def test_since_and_cpu_choose_a_part(logs):
    slices, instants = saved(logs, "--cpu", "0", "--since", f"@{EPOCH // SECOND + 2}.2")
    assert [track for track in instants if track[0] == "events"] == [("events", "cpu 0")]
    assert len(instants["events", "cpu 0"]) == 1
    assert in_seconds(slices["tasks", "cpu 0"]) == [('a"b/7', 2.2, 3), ("idle", 3, 4)]
    assert in_seconds(slices["faults", "faults"]) == [("FAULT: oops", 4, 4)]


def test_a_cpu_that_is_not_there_is_told_of(logs, tmp_path):
    for verb in ["show"], ["save", "--format", "timeline", "-o", tmp_path / "json"]:
        said = [perfbuf(*verb, logs, "--cpu", cpus).stderr for cpus in ("1,77", "77")]
        assert ["no buffer of such a CPU" in each for each in said] == [False, True]


def test_calls_nest_through_an_interrupt_and_a_tail_call(logs):
    stream = (psb_at(SECOND, MOVED) + fup(MOVED + 0x41) + tip(MOVED + 0x80) + tip(MOVED + 0x41) +
              tsc(SECOND + 5000) + TAKEN + TAKEN)
    kernel_trace(ring_of(stream), MOVED, aux_head=len(stream), state=ENDED).save(logs / "pt/cpu0")
    slices, _ = saved(logs, "--vmlinux", vmlinux(logs.parent / "vmlinux", source=CODE))
    calls = slices["calls", "cpu 0"]
    assert [each.path[1:] for each in calls] == [
        ("_text", "outer", "inner", "handler"), ("_text", "outer", "inner"), ("_text", "outer"),
        ("_text", "tail"), ("_text",), ()]
    assert 1e6 <= calls[-1].begin < calls[-1].end < 1e6 + 10


def test_no_call_is_lost_in_a_long_trace_with_long_silences(logs, budget):
    """It is read a part at a time, and what has not been read looks like padding."""
    choose = random.Random(budget.seed).choice
    stream, calls = b"", 0
    while len(stream) < 7 << 20:
        calls += (count := choose([1, 15, 16, 17, 300]))
        stream += (psb_at(SECOND + calls * 1000, MOVED) + TAKEN * count +
                   bytes(choose([0, 0, 100, 4000, 100_000, 600_000])))
    kernel_trace(ring_of(stream, 8 << 20), MOVED, aux_head=len(stream),
                 state=ENDED).save(logs / "pt/cpu0")
    code = f".globl _text, _etext\n_text: call leaf; jmp _text; leaf: ret\n.org {PAGE}\n_etext:\n"
    slices, _ = saved(logs, "--vmlinux", vmlinux(logs.parent / "vmlinux", source=code))
    assert [each.path[-1] for each in slices["calls", "cpu 0"]].count("leaf") == calls


@pytest.mark.parametrize("options, words", [
    (["--format", "svg"], "'svg' is not perf or timeline"), (["--cpu", "0"], "are for --format"),
    (["--format", "timeline", "--aux"], "exclude each other")])
def test_options_that_make_no_sense_write_nothing(logs, options, words):
    assert words in perfbuf("save", logs, "-o", logs.parent / "out", *options, status=2).stderr
    assert not (logs.parent / "out").exists()
