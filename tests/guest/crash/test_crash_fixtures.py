# SPDX-License-Identifier: GPL-2.0
"""What an earlier build has stored opens whole. tests/fixtures/make.py made the files."""

import lzma

import pytest

import crash
import mcelog
import ptperf
from crash import Machine
from mcelog import expected, registers
from rig.base.common import CHECKOUT
from rig.vm import mce

FIXTURES = CHECKOUT / "tests/fixtures"
ERRORS = [expected(mce.INTEL_CORRECTED, 1), expected(mce.AMD_CORRECTED),
          expected(mce.INTEL_CONSUMED)]
BUFFERS = {"marks": 4, "mce": 6, "pt": 6}
BOOT_ID = "f353f8d6-73ee-4fd9-873b-e3b518a93d06"
FATAL_TIME = "2026-12-25T13:05:33.744174476Z"
TIP_PACKETS = 2706


def unpack(name, directory):
    crash.run("tar", "-xf", FIXTURES / name, "-C", directory)
    return directory


def assert_whole(source):
    """source(name) gives the arguments that name a log."""
    for name, count in BUFFERS.items():
        log, = crash.objects("list", *source(name), kind="log")
        assert (log["buffers"], log["lost"], log["boot_id"]) == (count, 0, BOOT_ID)

    items = [item for item in mcelog.errors(crash.objects("show", *source("mce")))
             if item["addr"] != "0x0"]
    assert registers(items) == ERRORS
    assert (items[-1]["fatal"], items[-1]["time"]) == (True, FATAL_TIME)
    assert crash.marks(*source("marks")) == ["mark-fixture"]


def assert_has_packets(log, directory):
    """The kernel's code is not kept, so the trace is checked as packets."""
    crash.perfbuf("save", log, "-o", directory / "pt.data")
    text = ptperf.script(directory / "pt.data", "-D", "--itrace=e")
    assert "Bad packet" not in text
    assert (text.count("PERF_RECORD_AUXTRACE "), text.count(" TIP ")) == (2, TIP_PACKETS)


def test_copied_logs_of_version_1(tmp_path):
    unpack("logs-v1.tar.xz", tmp_path)
    assert_whole(lambda name: [tmp_path / name])
    assert_has_packets(tmp_path / "pt", tmp_path)


def test_a_dump_with_table_version_1(tmp_path):
    unpack("vmcore-v1.tar.xz", tmp_path)
    assert_whole(lambda name: [tmp_path / "vmcore", "--log", name])


@pytest.mark.surviving_ram
def test_surviving_ram_of_version_1(tmp_path):
    """The kernel that finds it is another build, with one CPU, no PT and larger logs.

    It still has the memmap= that the one before needed.
    """
    region = lzma.decompress((FIXTURES / "ram-v1.xz").read_bytes())
    with Machine(append=f"memmap=16M${crash.START:#x} {crash.REGION}", cpu=mcelog.AMD, smp=1,
                 region=region) as machine:
        assert machine.messages() == [
            "remove the memmap= for perfbuf.mem=: it is not needed, and can break kdump",
            f"{sum(BUFFERS.values())} buffers of the last boot at {crash.START:#018x}"]
        copy = machine.copy()
        assert_whole(lambda name: [copy / name])
        assert_has_packets(copy / "pt", tmp_path)
