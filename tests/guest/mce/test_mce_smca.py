# SPDX-License-Identifier: GPL-2.0
"""AMD's posted errors, read by the kernel from banks that have IPID and SYND."""

from contextlib import contextmanager

import crash
import mcelog
from crash import Machine
from readings import DEFERRED_DRAM, DRAM, L3, POISON
from rig.vm import mce

POLLED = (DRAM, DEFERRED_DRAM, L3)


def error_of(posted):
    return mce.Error(posted.name, posted.bank, posted.status, posted.addr, posted.misc)


def describe_bank(guest, posted):
    guest.set("smca-bank", f"{error_of(posted).bank}:{posted.ipid:x}:{posted.synd:x}")


@contextmanager
def boot():
    with Machine("", cpu=f"{mcelog.AMD},-hypervisor", silicon=["smca"], paused=True) as guest:
        guest.allow += ["Hardware Error", "Memory failure"]
        for posted in (*POLLED, POISON):
            describe_bank(guest, posted)
        guest.resume()
        assert " smca" in guest.run("grep -m1 ^flags /proc/cpuinfo").stdout
        yield guest


def registers(item):
    return int(item["ipid"], 16), int(item.get("synd", "0"), 16)


def test_errors_that_are_polled():
    with boot() as guest:
        for posted in POLLED:
            cursor = mcelog.Cursor(guest)
            describe_bank(guest, posted)
            guest.until_console(f"IPID: 0x{posted.ipid:016x}",
                                lambda: mcelog.poll(guest, error_of(posted)))
            item, = mcelog.errors(cursor.news())
            assert registers(item) == (posted.ipid, posted.synd)
            assert posted.read_from(item) == posted.reading


def test_poison_that_the_kernel_consumes():
    with boot() as guest:
        guest.until_console(crash.PANIC_IS_OVER, lambda: guest.raise_fatal(error_of(POISON)))
        item, = crash.objects("show", guest.dump(), "--log", "mce", kind="mce")
    assert registers(item) == (POISON.ipid, POISON.synd)
    assert POISON.read_from(item) == {**POISON.reading, "severity": "fatal"}
