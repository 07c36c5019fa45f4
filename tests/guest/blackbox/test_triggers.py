# SPDX-License-Identifier: GPL-2.0
"""A fault freezes the logs, and the verdict names its culprit: live, dumped or after a reset."""

import re

import pytest

import crash
import timeline
from faults import AMD, FAULTS, INTEL, Machine, verdict_of
from rig.vm import mce

pytestmark = pytest.mark.surviving_ram
# Between them, these have each trigger. 'make stress' has the others.
QUICK = {INTEL: ["warning-text", "hard-lockup", "oops"],
         AMD: ["warning", "soft-lockup", "hung-task", "rcu-stall", "oom-kill", "user"]}


def cases(cpu):
    return [pytest.param(name, marks=[] if name in QUICK[cpu] else [pytest.mark.stress])
            for name in FAULTS]


def blame(verdict):
    cause = verdict["cause"]
    return verdict["verdict"], cause.get("function"), cause["task"], verdict["cpu"]


def check_trace(text, fault):
    """It ends at the fault, with nothing of the code that reported it."""
    trace = text[text.index("cpu 1: the trace ends"):text.index("the other CPUs")]
    assert not re.search(r"perf_fault|perf_freeze|pt_event|printk\+0x[1-9a-f]", trace), trace
    if fault.function:
        assert f"the trace ends in {fault.function}+" in trace, trace


def check_timeline(vmcore, fault):
    """The calls, the task and the mark of the fault meet at one time."""
    path = vmcore.with_suffix(".json")
    crash.perfbuf("save", vmcore, "--format", "timeline", "--cpu", "1", "-o", path)
    slices, _ = timeline.read(path)
    (mark,) = slices["faults", "faults"]
    (call,) = (each for each in slices["calls", "cpu 1"] if each.path[-1] == fault.function)
    task = slices["tasks", "cpu 1"][-1]
    assert call.path[0].split("/")[1] == task.path[0].split("/")[1]
    assert task.begin < call.begin < mark.begin < call.end + 1e6
    assert call.path[0].startswith("planted/") and ("calls", "cpu 0") not in slices
    assert [each.path[-1] for each in slices["calls", "cpu 1"] if "FAULT" in each.path] == ["FAULT"]


class Triggers:
    @pytest.fixture(scope="class")
    def machine(self):
        with Machine(self.cpu, timeout=2400) as machine:
            yield machine

    def survive(self, machine, name):
        fault = FAULTS[name]
        expected = fault.verdict, fault.function, fault.task, 1
        machine.load()
        machine.plant(fault)

        states = machine.states()
        assert "frozen" in states["events"] and ("frozen" in states.get("pt", "")) == (
            machine.has_trace)
        assert {states[log] for log in ("mce", "ras", "faults")} == {"recording"}
        live = machine.verdict("incident")
        assert (blame(live), live["end"]) == (expected, "running")

        remains = machine.collect()
        dumped, reset = verdict_of(remains.vmcore), verdict_of(remains.last_boot)
        assert (blame(dumped), dumped["end"]) == (expected, "dump")
        assert (reset["freeze"].get("function"), reset["freeze"]["task"]) == expected[1:3]
        if fault.verdict in ("warning", "oom-kill", "user"):
            assert (reset["verdict"], reset["freeze"]["kind"]) == ("reset", fault.verdict)
            assert re.match("verdict: a reset with no warning, some time after .*planted/",
                            crash.perfbuf("show", remains.last_boot, "-n", "0").stdout)
        else:
            assert (blame(reset), reset["end"]) == (expected, "reset")

        text = crash.perfbuf("show", remains.vmcore).stdout
        if machine.has_trace and name == "oops":
            check_timeline(remains.vmcore, fault)
        remains.vmcore.unlink()
        assert text.startswith("verdict: ") and "planted/" in text.splitlines()[0]
        assert (fault.function or "") in text.splitlines()[0]
        assert re.search(r"^the other CPUs:\n  cpu 0: \S", text, re.M)
        if "test_faults" in fault.command:
            assert re.search(rf"test_faults_step: {fault.command.split()[1]}$", text, re.M)
        if machine.has_trace and name not in ("hung-task", "oom-kill"):
            check_trace(text, fault)

    def die(self, machine, action):
        machine.load()
        machine.until_console(crash.PANIC_IS_OVER, action)
        remains = machine.collect()
        verdicts = [verdict_of(remains.vmcore), verdict_of(remains.last_boot)]
        remains.vmcore.unlink()
        assert {(each["end"], each["freeze"]["number"]) for each in verdicts} == {("panic", 1)}
        return verdicts

    def test_a_panic(self, machine):
        for verdict in self.die(machine, lambda: machine.start_crash("panic", 1)):
            assert blame(verdict) == ("panic", "test_crash_panic", "sh", 1)
            assert verdict["cause"]["text"] == "test_crash"

    def test_a_fatal_machine_check(self):
        """QEMU keeps the bank across a reset, and an EPYC then cannot start its second CPU."""
        with Machine(self.cpu) as machine:
            verdicts = self.die(machine, lambda: machine.raise_fatal(mce.AMD_FATAL))
        for verdict in verdicts:
            assert (verdict["verdict"], verdict["cpu"]) == ("hardware-error", 0)
            assert verdict["error"]["severity"] == "fatal" and verdict["part"]
            assert verdict["freeze"]["kind"] == "hardware-error"


class TestIntel(Triggers):
    cpu = INTEL

    @pytest.mark.parametrize("name", cases(INTEL))
    def test_a_fault_that_is_survived(self, machine, name):
        self.survive(machine, name)


class TestAmd(Triggers):
    cpu = AMD

    @pytest.mark.parametrize("name", cases(AMD))
    def test_a_fault_that_is_survived(self, machine, name):
        self.survive(machine, name)
