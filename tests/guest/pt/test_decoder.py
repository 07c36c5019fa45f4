# SPDX-License-Identifier: GPL-2.0
"""perfbuf show finds the branches, tasks and times that perf does, in a kernel that changes."""

import math

import pytest

import crash
import oracle
from image import parse
from recorder import MODULE, Recorder, boot, kib

TRACING = "/sys/kernel/tracing"
CALLS = f"cpu=1 calls=psgw turn=u {MODULE}/call=1 cpu=0"
# What is set up, what turns it on and off, and a function that only runs while it is on
SCENES = {
    "static-key": ("", f"{TRACING}/events/syscalls/sys_enter_getsid/enable", "syscall_enter"),
    "kprobe": (f"echo 'p:probe __x64_sys_getsid+9' >{TRACING}/kprobe_events",
               f"{TRACING}/events/kprobes/probe/enable", "kprobe_trace_func"),
    "ftrace": (f"echo __x64_sys_getsid >{TRACING}/set_ftrace_filter",
               f"{TRACING}/current_tracer", "function_trace_call"),
    "module": ("", f"{MODULE}/key", "test_pt_key_is_on"),
}


@pytest.fixture(scope="module")
def pt():
    with boot(qemu_args=["-device", "vmcoreinfo"], mem=320) as recorder:
        recorder.guest.run("modprobe test_intel_pt")
        yield recorder


def run_and_dump(pt: Recorder, command, options="--kernel --user --mtc 0"):
    pt.start(kib(512), f"--cpus 1 {options}")
    pt.guest.run(command)
    path = pt.guest.share / "vmcore"
    path.unlink(missing_ok=True)
    assert not pt.guest.monitor(f'dump-guest-memory "{path}"')
    return path


def compare(dump, tmp_path):
    """Returns the objects of show, and the pairs of branches."""
    shown = crash.objects("show", dump, "--log", "pt", "-n", "100000")
    crash.perfbuf("save", dump, "--log", "pt", "-o", tmp_path / "data")
    ours = oracle.of_show(shown)
    pairs = oracle.assert_same_end(ours, oracle.up_to_stop(oracle.of_perf(tmp_path / "data"), ours))
    assert len(pairs) > 3000
    return shown, pairs


def entered(shown):
    return [item.get("to_symbol", "") for item in shown if item["type"] == "branch"]


@pytest.mark.parametrize("name", SCENES)
def test_while_the_text_changes(pt, tmp_path, name):
    setup, switch, function = SCENES[name]
    on, off = ("function", "nop") if name == "ftrace" else (1, 0)
    pt.guest.run(setup or "true")
    rest = f"{CALLS} {switch}={off} {CALLS} stop"
    if pt.guest.flavor == "debug":  # There, one round of calls has more branches than show prints.
        last = f"{MODULE}/call=1" if name == "module" else "calls=psg"
        rest = f"cpu=1 turn=u {last} cpu=0 stop && recorder_steps {switch}={off}"
    shown, pairs = compare(run_and_dump(
        pt, f"recorder_steps cpu=1 partner=u {CALLS} cpu=0 {switch}={on} {rest}", "--kernel"),
        tmp_path)
    assert [symbol for symbol in entered(shown) if function in symbol]
    assert {"partner-u", "recorder_steps", "swapper"} <= {ours.task for ours, _ in pairs}

    # Ours are on the wall clock, whose rate may differ by 0.1%. perf gives the time of a PSB
    # to the direct branches just before it, which moves a step now and then.
    steps = [(ours.time - our_last.time, theirs.time - their_last.time)
             for (our_last, their_last), (ours, theirs) in zip(pairs, pairs[1:])
             if ours.time != our_last.time or theirs.time != their_last.time]
    moved = [step for step in steps if not math.isclose(*step, rel_tol=0.002, abs_tol=5)]
    assert len(steps) > 100 and len(moved) < len(steps) / 20, moved


def test_programs_and_the_kernel_together(pt, tmp_path):
    shown, pairs = compare(run_and_dump(
        pt, "recorder_steps cpu=1 partner=u name=first calls=w turn=u name=second calls=wp stop"),
        tmp_path)
    assert "user_work+0x0" in entered(shown)
    assert {"syscall", "sysret"} <= {ours.kind for ours, _ in pairs}


@pytest.mark.parametrize("kind, name", [("classic", "generated_code"), ("extended", "_probe+")])
def test_through_a_bpf_program(pt, tmp_path, kind, name):
    """The program is still there at the dump, as its process is."""
    dump = run_and_dump(pt, f"with_bpf {kind} sh -c 'sleep 600 >/dev/null 2>&1 & "
                            "recorder_steps cpu=1 repeat=50 calls=psg end stop'", "--kernel")
    live = pt.guest.run("perfbuf show pt --json -n 300", timeout=180).stdout
    pt.guest.run("killall sleep")
    shown, _ = compare(dump, tmp_path)
    assert [symbol for symbol in entered(shown) if name in symbol]
    assert oracle.assert_same_end(oracle.of_show(parse(live)), oracle.of_show(shown), fields=4)


def test_no_thunk_hides_a_call_or_a_return(pt, tmp_path):
    assert "Retpolines" in pt.guest.run("cat /sys/devices/system/cpu/vulnerabilities/*").stdout
    dump = run_and_dump(pt, f"recorder_steps cpu=1 {MODULE}/call=1 stop", "--kernel")
    shown = crash.objects("show", dump, "--log", "pt", "-n", "100000")
    calls = [(item["from_symbol"].split("+")[0], item["to_symbol"]) for item in shown
             if item["type"] == "branch" and item["kind"] == "call"]
    assert ("param_attr_store", "test_pt_call+0x0") in calls
    assert not [call for call in calls if oracle.THUNK.match(call[1])]
