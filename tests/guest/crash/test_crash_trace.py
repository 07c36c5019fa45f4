# SPDX-License-Identifier: GPL-2.0
"""The trace ends at the crash, in a hypervisor's dump and after the reset alike."""

import re

import pytest

import crash
from crash import CHAIN, LAST_BOOT, PLACES, Machine, Trace
from recorder import Recorder, kib, states

pytestmark = pytest.mark.surviving_ram
STRESS = pytest.mark.stress
# A NULL dereference on CPU 1 is also the crash of test_crash_kdump.py. A hang is on both CPUs.
DEATHS = [("null", 0), ("panic", 0), ("panic", 1), ("hang", 1),
          pytest.param(("null", 1), marks=STRESS), pytest.param(("bug", 1), marks=STRESS)]


@pytest.fixture(scope="module")
def machine():
    with Machine() as machine:
        yield machine


@pytest.fixture(scope="module", params=DEATHS, ids="{0[0]}-cpu{0[1]}".format)
def death(request, machine):
    machine.crash(*request.param)
    remains = machine.collect()
    yield *request.param, remains
    remains.vmcore.unlink()


@pytest.mark.parametrize("place", PLACES)
def test_the_trace_ends_with_the_chain(death, place):
    way, cpu, remains = death
    trace = remains.trace(place)
    chain = [*CHAIN, f"test_crash_{way}"]
    if place == "vmcore":
        assert not trace.errors

    if way == "hang":
        assert trace.after(0, chain) == trace.after(1, chain) == []
    else:
        crash.assert_stopped_before_printing(trace.after(cpu, chain))
        trace.assert_stopped_by_another(1 - cpu)


@pytest.mark.parametrize("place", PLACES)
def test_the_state_tells_whether_the_kernel_saw_it_coming(death, place):
    way, _, remains = death
    found = states(crash.objects("list", *remains.log(place, "pt")))
    assert {cpu: "crashed" in state for cpu, state in found.items()} == {
        0: way != "hang", 1: way != "hang"}


def test_one_command_shows_the_calls_that_did_not_return(death):
    way, cpu, remains = death
    text = crash.perfbuf("show", remains.vmcore, "--cpu", str(cpu)).stdout
    assert re.search(".*".join([*CHAIN, f"test_crash_{way}"]), text, re.S), text[-3000:]


def test_a_vmlinux_serves_to_decode_the_last_boot(death):
    """Holes remain, and one can cost the end of a trace with no clean stop."""
    way, cpu, remains = death
    trace = Trace.of(remains.last_boot / "pt", *crash.code())
    if way != "hang":
        trace.after(cpu, [*CHAIN, f"test_crash_{way}"])
    found, exact = (sum(map(len, each.entered.values()))
                    for each in (trace, remains.trace("vmcore")))
    assert found > 0.8 * exact


def test_a_recorder_that_was_started_late_decodes_in_the_next_boot(machine):
    """Its log lacks what every boot patches. The tracepoint is patched in the next boot alone."""
    machine.run(f"perfbuf start pt --size {kib(32)}K")
    machine.crash("panic", 0)
    remains = machine.collect()
    machine.run("echo 1 >/sys/kernel/tracing/events/kmem/kfree/enable")
    trace, exact = machine.trace(), remains.trace("vmcore")
    machine.run("echo 0 >/sys/kernel/tracing/events/kmem/kfree/enable")
    remains.vmcore.unlink()
    assert (trace.errors, trace.entered) == ([], exact.entered)


@STRESS
def test_a_triple_fault_leaves_the_chain(machine):
    machine.start_crash("triple", 1)
    machine.wait_ready()
    assert machine.trace().after(1, [*CHAIN, "test_crash_triple"]) == []


def test_an_oops_that_is_survived_freezes_the_trace_until_it_is_started(machine):
    recorder = Recorder(machine)
    machine.until_console(r"end trace", lambda: machine.start_crash("bug", 1, fatal=False))
    recorder.wait_states({0: "crashed,frozen", 1: "crashed,frozen"})

    recorder.calls("psg")
    trace = machine.trace("pt")
    crash.assert_stopped_before_printing(trace.after(1, [*CHAIN, "test_crash_bug"]))

    machine.run("perfbuf start pt")
    assert recorder.states() == {0: "recording", 1: "recording"}
    later = recorder.calls("gsp", stop=True)
    assert recorder.save().calls(later) == "gsp"

    # The module's parameters stay locked by the task that died.
    before = machine.boot_id()
    machine.start("reboot -f")
    machine.wait_ready()
    logs = crash.parse(machine.run(f"perfbuf list {LAST_BOOT}/pt --json").stdout, "log")
    assert [each["boot_id"] for each in logs] == [before]
