# SPDX-License-Identifier: GPL-2.0
"""The machine check that killed the machine, in a dump and after the reset."""

import time

import pytest

import crash
import mcelog
import surviving
from crash import PANIC_IS_OVER, PLACES, Machine
from mcelog import AMD, expected, registers
from rig.vm import mce
from rig.vm.machine import PT_CPU as INTEL

pytestmark = pytest.mark.surviving_ram
STRESS = pytest.mark.stress
# mcelog#70 has its EN bit clear, so no kernel names it. It is among those that come before.
BEFORE = [(mce.INTEL_CORRECTED, 1), (mce.AMD_CORRECTED, 0), (mce.INTEL_CORRUPT, 0)]
DEATHS = [pytest.param((INTEL, mce.INTEL_CONSUMED), id="intel"),
          pytest.param((AMD, mce.AMD_FATAL), id="amd")]


def real(items):
    """Without the filler that QEMU puts in the other CPUs when it broadcasts."""
    return [item for item in mcelog.errors(items) if item["addr"] != "0x0"]


def assert_whole(items, fatal):
    assert registers(real(items)) == [*(expected(*each) for each in BEFORE), expected(fatal)]
    assert [item["fatal"] for item in real(items)] == [False, False, False, True]
    assert not [item for item in items if item["type"] in ("lost", "damaged")]


def test_a_panic_over_no_error_is_not_blamed_on_the_one_before():
    with Machine(append=f"{crash.REGION} mce=nobootlog") as machine:
        machine.allow += mce.WHILE_WAITING_FOR_PANIC
        machine.log_errors(BEFORE[:1])
        machine.until_console(PANIC_IS_OVER,
                              lambda: mce.set_bank(machine, mce.INTEL_CORRUPT, 1, 7, True))
        assert "from unknown source" in machine.console()
        machine.reset()
        fatal, = machine.run("perfbuf show last-boot/mce | grep ': fatal '").stdout.splitlines()
        assert " bank 254: fatal machine check that no bank explains: " in fatal


class Death:
    def __init__(self, machine, model, error):
        self.machine, self.model, self.error = machine, model, error
        self.boot_id = machine.boot_id()
        machine.log_errors(BEFORE)
        self.live = mcelog.errors(mcelog.show(machine))
        machine.until_console(PANIC_IS_OVER, lambda: machine.raise_fatal(error))
        self.time = time.time()
        self.remains = machine.collect()


@pytest.fixture(scope="module", params=DEATHS)
def death(request):
    with Machine(cpu=request.param[0]) as machine:
        yield Death(machine, *request.param)


@pytest.mark.parametrize("place", PLACES)
def test_the_fatal_error_comes_back_once_after_those_before_it(death, place):
    items = crash.objects("show", *death.remains.log(place, "mce"))
    assert_whole(items, death.error)
    assert real(items)[:-1] == death.live

    fatal = real(items)[-1]
    assert fatal["boot_id"] == death.boot_id
    assert int(fatal["ip"], 16) >> 32 == 0xffffffff
    assert mcelog.seconds(death.live[-1]) < mcelog.seconds(fatal) < death.time + 5


def test_the_next_boot_shows_the_old_log_and_starts_a_new_one(death):
    machine = death.machine
    assert mcelog.errors(mcelog.show(machine)) == []
    assert_whole(crash.parse(machine.run("perfbuf show last-boot/mce --json").stdout), death.error)
    assert machine.run("perfbuf show last-boot/mce").stdout.count(f"{death.error.status:#x}") == 1


@pytest.mark.parametrize("place", PLACES)
def test_a_trace_if_there_is_one_ends_in_the_machine_check(death, place):
    if death.model != INTEL:
        assert [each["name"] for each in crash.objects(
            "list", death.remains.log(place, "")[0], kind="log")] == ["faults", "mce", "ras"]
        return

    trace = death.remains.trace(place)
    crash.assert_stopped_before_printing(trace.after(0, ["do_machine_check"]))
    # It may have waited for CPU 0 for longer than its ring lasts.
    crash.assert_stopped_before_printing(trace.entered[1][-20:])


def test_a_fatal_error_that_interrupts_a_write_to_the_same_ring(death):
    machine, model = death.machine, death.model
    machine.run(f"rm -r {crash.LAST_BOOT}")
    # On AMD, CPU 1 does not start with the MISC that the last error has left in its bank.
    before = [each for each in BEFORE if each[1] == 0]
    machine.log_errors(before)
    control = surviving.slots(machine.region())["mce/cpu0.critical"].control
    machine.run(f"modprobe test_crash && echo {crash.START + control + surviving.DATA_RECORDS} "
                f">{crash.MODULE}/stall")
    machine.start(f"taskset -c 0 sh -c '{mce.injector_command(mce.SCRUBBED)}'")
    machine.wait_halted([0])
    # The other vendor's error, so that each has been fatal on both.
    error = mce.AMD_FATAL if model == INTEL else mce.INTEL_CONSUMED
    machine.until_console(PANIC_IS_OVER, lambda: machine.raise_fatal(error))
    remains = machine.collect()

    for place in PLACES:
        items = crash.objects("show", *remains.log(place, "mce"))
        assert registers(real(items)) == [*(expected(*each) for each in before), expected(error)]
        assert real(items)[-1]["fatal"] and real(items)[-1]["salvaged"]
        # The write that never ended.
        assert sum(item["count"] for item in items if item["type"] in ("lost", "damaged")) == 1


@STRESS
@pytest.mark.parametrize("model, error", [pytest.param(*each.values[0], id=each.id)
                                          for each in DEATHS])
def test_a_crash_kernel_shows_the_fatal_error(model, error):
    with Machine(cpu=model, append=crash.KDUMP, mem=crash.KDUMP_MEGABYTES) as machine:
        machine.load_crash_kernel()
        machine.log_errors(BEFORE)
        machine.raise_fatal(error)
        machine.wait_ready()
        shown = machine.run("perfbuf show /proc/vmcore --log mce --json").stdout
        assert_whole(crash.parse(shown), error)
