# SPDX-License-Identifier: GPL-2.0
"""perfbuf.mce=, and that the older ways to get machine checks are the same with and without it."""

import re
import struct

import pytest

from mcelog import INTEL, RECORD_SIZE, addresses, lost, parse, poll, show, wait_until
from rig.vm import mce
from rig.vm.guest import Guest

# The kernel decodes only on bare metal, and from family 17h on only banks that QEMU lacks.
DECODED_MODEL = "EPYC,family=21,-hypervisor"
BAD = ["banana", "12Q", "-1", "2G", "1T", "1Mi", "", "99999999999999999999"]


def test_a_size_is_rounded_up_and_bad_ones_are_named_and_ignored():
    append = " ".join(f"perfbuf.mce={value}" for value in ["off", "1MB", "40KiB", *BAD])
    with Guest(cpu=INTEL, smp=1, append=f"{append} perfbuf.mce") as guest:
        assert re.findall(r"perfbuf.mce=(\S*) is not a size", guest.console()) == [*BAD, ""]
        assert guest.run("cat /sys/module/perfbuf/parameters/mce").stdout == "65536\n"
        listed = parse(guest.run("perfbuf list mce --json").stdout)
        assert {each["buffer"]: each["data_size"] for each in listed if each["type"] == "buffer"} \
            == {"cpu0": 65536, "cpu0.critical": 16384, "cpu0.ip": 8192}

        guest.run("mce_storm 0 1000")
        items, kept = show(guest), 65536 // RECORD_SIZE
        assert addresses(items) == list(range(1000 - kept, 1000))
        assert lost(items) == 1000 - kept


@pytest.mark.parametrize("log", ["on", "off", pytest.param("stock", marks=pytest.mark.stress)])
def test_mcelog_the_tracepoint_and_edac_behave_as_before(log):
    error = mce.AMD_CORRECTED
    with Guest(cpu=DECODED_MODEL, smp=1, append="perfbuf.mce=0" if log == "off" else "",
               flavor="stock" if log == "stock" else None) as guest:
        guest.run("echo 1 >/sys/kernel/tracing/events/mce/mce_record/enable")
        poll(guest, error)

        guest.wait_console(r"cache level: L3/GEN, tx: GEN, mem-tx: RD")
        assert f"MC7_STATUS[Over|CE|MiscV|AddrV|-|CECC|-|-]: {error.status:#x}" in guest.console()
        assert f"Error Addr: {error.addr:#018x}" in guest.console()

        wait_until(guest, "grep -q mce_record /sys/kernel/tracing/trace")
        line, = guest.run("grep mce_record /sys/kernel/tracing/trace").stdout.splitlines()
        assert (f"MC7: {error.status:016x}, IPID: {0:016x}, ADDR: {error.addr:016x}, "
                f"MISC: {error.misc:016x}") in line

        legacy = guest.run("dd if=/dev/mcelog bs=4096 count=1").stdout_bytes
        assert struct.unpack("<3Q41xB62x", legacy) == (error.status, error.misc, error.addr, 7)

        if log == "on":
            assert addresses(show(guest)) == [error.addr]
        if log == "off":
            result = guest.run("perfbuf show mce", check=False)
            assert (result.status, result.stdout) == (1, "") and "mce" in result.stderr
            assert guest.run("ls /sys/fs/perf").stdout == "faults\nras\n"
