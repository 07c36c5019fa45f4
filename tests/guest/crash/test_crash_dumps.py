# SPDX-License-Identifier: GPL-2.0
"""Dumps that are cut short, foreign or large."""

import os
import random
import re
import struct

import pytest

import crash
import surviving
from crash import Machine
from mcelog import expected, registers
from rig.vm import mce
from rig.vm.guest import bundle

STRESS = pytest.mark.stress
ERRORS = [(mce.INTEL_CORRECTED, 0), (mce.AMD_CORRECTED, 1)]
PT_LOAD, PT_NOTE = 1, 4


def segments(path, kind):
    """(offset, physical address, size) of an ELF file's segments."""
    with path.open("rb") as file:
        start = file.read(65536)
    table, count = struct.unpack_from("<32xQ16xH", start)
    headers = [struct.unpack_from("<I4xQ8xQQ", start, table + 56 * each) for each in range(count)]
    return [header[1:] for header in headers if header[0] == kind]


def file_offset(path, address):
    return next(offset + address - start for offset, start, size in segments(path, PT_LOAD)
                if start <= address < start + size)


@pytest.fixture(scope="module")
def machine():
    """KASLR is off and the surviving RAM is at the top, so a cut can take part of a log alone."""
    top = crash.MEGABYTES << 20
    with Machine(append=f"{crash.BOOT} nokaslr memmap={top - crash.START - crash.SIZE}"
                        f"${crash.START + crash.SIZE:#x}") as machine:
        machine.log_errors(ERRORS)
        machine.monitor("stop")
        yield machine


@pytest.mark.surviving_ram
def test_a_truncated_dump_gives_what_is_whole_and_names_the_rest(machine):
    dump = machine.dump()
    assert registers(crash.objects("show", dump, "--log", "mce")) == [
        expected(*each) for each in ERRORS]

    # This buffer is the last of its log.
    last = surviving.slots(machine.region())["mce/cpu1"].at
    os.truncate(dump, file_offset(dump, crash.START + last))
    done = crash.perfbuf("show", dump, "--log", "mce", "--json", status=1)
    assert registers(crash.parse(done.stdout)) == [expected(*ERRORS[0])]
    assert re.search(r"cpu1: .*(truncated|not in the dump|missing)", done.stderr), done.stderr
    assert "cpu0" not in done.stderr

    for size in (8 << 20, 4096, 100):
        os.truncate(dump, size)
        done = crash.perfbuf("list", dump, status=1)
        assert re.search(f"{dump}: .*truncated", done.stderr), done.stderr


def test_a_dump_without_the_table_is_told_from_a_damaged_one(machine):
    """A kernel without perfbuf differs in this line of VMCOREINFO. 'make stress' boots one."""
    dump = machine.dump()
    (offset, _, size), = segments(dump, PT_NOTE)
    with dump.open("r+b") as file:
        file.seek(offset + os.pread(file.fileno(), size, offset).index(b"(perf_buffer_table)"))
        file.write(b"(some_other_symbol)")
    assert_has_no_perfbuf(dump)
    dump.unlink()


def assert_has_no_perfbuf(dump):
    for command in ("list", "show"):
        done = crash.perfbuf(command, dump, status=1)
        assert re.search(f"{dump}: .*kernel .*(without|no) perfbuf", done.stderr), done.stderr
        assert not done.stdout


@STRESS
def test_a_dump_of_the_unpatched_kernel():
    with Machine(append="crashkernel=160M", mem=512, flavor="stock") as machine:
        machine.load_crash_kernel()
        machine.start("echo c >/proc/sysrq-trigger")
        machine.wait_ready()
        machine.run("sparse_copy /proc/vmcore /share/vmcore", timeout=200)
        assert_has_no_perfbuf(machine.share / "vmcore")


def test_the_compressed_dump_of_qemu_as_it_is_and_converted(machine):
    plain, flat = machine.dump(), machine.dump("-z")
    crash.run("sh", "-c", 'makedumpfile -R "$1.converted" <"$1"', "sh", flat)
    shown = crash.objects("show", plain, "--last", "3")
    assert registers([item for item in shown if item["type"] == "mce"]) == [
        expected(*each) for each in ERRORS]
    for dump in flat, f"{flat}.converted":
        assert crash.objects("show", dump, "--last", "3") == shown
    plain.unlink()


@pytest.mark.parametrize("content", ["empty", "noise", "vmlinux"])
def test_a_file_that_is_no_dump(tmp_path, content):
    path = bundle() / content if content == "vmlinux" else tmp_path / content
    if content != "vmlinux":
        path.write_bytes(random.Random(5).randbytes(1 << 20) if content == "noise" else b"")
    done = crash.perfbuf("list", path, status=1)
    assert re.search(f"{path}: .*(not|no|neither) .*dump", done.stderr), done.stderr


def cost(*arguments):
    """Bytes that perfbuf takes from a file, by read() or through page faults, and its own."""
    text = crash.run("sh", "-c", '"$@" >/dev/null && cat /proc/$$/io /proc/$$/stat', "sh",
                     bundle() / "bin/perfbuf", *arguments).stdout
    minor, _, major = map(int, text.rpartition(")")[2].split()[8:11])
    return int(re.search(r"rchar: (\d+)", text)[1]) + (minor + major) * crash.PAGE


@STRESS
def test_the_cost_follows_the_logs_and_not_the_dump(tmp_path):
    costs = []
    for megabytes in (crash.MEGABYTES, 10 * crash.MEGABYTES):
        with Machine(mem=megabytes) as machine:
            machine.log_errors(ERRORS)
            machine.crash("panic", 1)
            dump = machine.dump()
            assert dump.stat().st_size > megabytes << 20
            assert len(registers(crash.objects("show", dump, "--log", "mce"))) == len(ERRORS)
            costs.append([cost("list", dump), cost("show", dump, "--log", "mce"),
                          cost("save", dump, "--log", "pt", "-o", tmp_path / f"{megabytes}")])
    print("bytes:", costs)
    for small, large in zip(*costs):
        assert large < small * 1.25
        assert large < (crash.MEGABYTES << 20) / 2
