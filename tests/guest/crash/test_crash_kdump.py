# SPDX-License-Identifier: GPL-2.0
"""A crash kernel's /proc/vmcore, and what is made of it."""

from types import SimpleNamespace

import pytest

import crash
from crash import CHAIN, Machine, Trace
from mcelog import expected, registers
from recorder import states
from rig.vm import mce

LOGS = ["faults", "marks", "mce", "pt", "ras"]
ERRORS = [expected(mce.INTEL_CORRECTED, 1)]
STRESS = pytest.mark.stress


@pytest.fixture(scope="module")
def kdump(tmp_path_factory):
    """A NULL dereference on CPU 1, and what the crash kernel and the boot after it have seen."""
    with Machine(append=crash.KDUMP, mem=crash.KDUMP_MEGABYTES) as machine:
        machine.load_crash_kernel()
        machine.log_errors([(mce.INTEL_CORRECTED, 1)])
        machine.run(f"perf-patched record --detach marks {crash.MARKS}")
        machine.mark("mark-in-dump")
        boot_id = machine.boot_id()
        machine.start_crash("null", 1)
        machine.wait_ready()

        in_place = {name: machine.run(f"perfbuf {command}").stdout for name, command in {
            "list": "list /proc/vmcore --json",
            "mce": "show /proc/vmcore --log mce --json",
            "save": "save /proc/vmcore --log pt -o /share/pt.data"}.items()}
        machine.run("sparse_copy /proc/vmcore /share/vmcore", timeout=200)
        machine.start("reboot -f")
        machine.wait_ready()
        yield SimpleNamespace(share=machine.share, vmcore=machine.share / "vmcore", boot_id=boot_id,
                              in_place=in_place, machine=machine)


def assert_ends_at_the_fault(trace):
    crash.assert_stopped_before_printing(trace.after(1, [*CHAIN, "test_crash_null"]))
    trace.assert_stopped_by_another(0)


def assert_whole(dump, kdump):
    logs = crash.objects("list", dump, kind="log")
    assert {each["name"]: each["boot_id"] for each in logs} == dict.fromkeys(LOGS, kdump.boot_id)
    assert registers(crash.objects("show", dump, "--log", "mce")) == ERRORS
    assert crash.marks(dump, "--log", "marks") == ["mark-in-dump"]
    trace = Trace.of(dump, "--log", "pt")
    assert not trace.errors
    assert_ends_at_the_fault(trace)


def test_the_crash_kernel_reads_proc_vmcore(kdump):
    assert sorted(each["name"] for each in crash.parse(kdump.in_place["list"], "log")) == LOGS
    assert registers(crash.parse(kdump.in_place["mce"])) == ERRORS
    assert_ends_at_the_fault(Trace.decode(kdump.share / "pt.data"))


def test_a_copy(kdump):
    assert_whole(kdump.vmcore, kdump)
    found = states(crash.objects("list", kdump.vmcore, "--log", "pt"))
    assert ["crashed" in found[cpu] for cpu in (0, 1)] == [True, True]


@pytest.mark.surviving_ram
def test_the_crash_kernel_leaves_the_surviving_ram_to_the_next_boot(kdump):
    assert registers(crash.objects("show", kdump.machine.copy() / "mce")) == ERRORS
    assert_ends_at_the_fault(kdump.machine.trace())


@pytest.mark.parametrize("form", ["-l", "-E", pytest.param("-c", marks=STRESS)])
def test_the_output_of_makedumpfile(kdump, form):
    dump = kdump.share / f"filtered{form}"
    crash.run("makedumpfile", form, "-d", "31", kdump.vmcore, dump)
    assert dump.stat().st_size < kdump.vmcore.stat().st_size / 2
    assert_whole(dump, kdump)


@pytest.mark.parametrize("form, filters", [
    ("-c", "cat"),
    pytest.param("-E", "cat", marks=STRESS), pytest.param("-l", "zstd", marks=STRESS)])
def test_a_flattened_dump(kdump, form, filters):
    flat = kdump.share / f"flat{form}"
    crash.run("sh", "-c", f'makedumpfile -F {form} -d 31 "$1" | {filters} >"$2"', "sh",
              kdump.vmcore, flat)
    assert_whole(flat, kdump)


def test_a_split_dump(kdump):
    parts = [kdump.share / f"part{number}" for number in range(3)]
    crash.run("makedumpfile", "--split", "--splitblock-size", "1024", "-l", "-d", "31",
              kdump.vmcore, *parts)
    assert_whole(parts[1], kdump)
