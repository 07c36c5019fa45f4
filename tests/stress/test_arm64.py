# SPDX-License-Identifier: GPL-2.0
"""An arm64 kernel with 64K pages passes our tests, and the x86 tool reads what it leaves."""

import re

import pytest

import crash
from faults import NOISE, PLANT, verdict_of
from rig.vm import machine
from rig.vm.guest import Guest
from selftests import written

pytestmark = pytest.mark.stress
PAGE = 64 << 10
BOOT = "perfbuf.mem=32M@0x60000000 perfbuf.events=128K,default,test_faults:*"
# They are about Intel PT and machine checks.
ONLY_ON_X86 = {"buffer_access": "-V own_kernel_pt -F mce"}


def boot(append="", **options):
    return Guest(cpu=machine.ARM64_CPU, mem=1024, append=append, timeout=900, **options)


def test_kunit(check_tap):
    with boot("lockdown=confidentiality") as guest:
        guest.run("modprobe perf_buffer_kunit", timeout=600)
        suites = guest.run("ls /sys/kernel/debug/kunit").stdout.split()
        assert suites
        for suite in suites:
            check_tap(guest.run(f"cat /sys/kernel/debug/kunit/{suite}/results").stdout)


@pytest.mark.parametrize("program", sorted(name for name in written() if "buffer_" in name))
def test_selftest(program, check_tap):
    with boot() as guest:
        result = guest.run(f"cd /rig/selftests && ./{program} {ONLY_ON_X86.get(program, '')} 2>&1",
                           check=False, timeout=600)
        check_tap(result.stdout)
        assert result.status == 0


@pytest.fixture(scope="module")
def remains():
    """Of a bad page and a warning, and then a panic: a copy, a dump and last-boot"""
    with boot(BOOT, allow=[*NOISE, *crash.EXPECTED, "Memory failure"],
              qemu_args=["-device", "vmcoreinfo"]) as guest:
        guest.run("modprobe test_faults && modprobe hwpoison-inject && "
                  f"mount -t perffs none {crash.ROOT}")
        guest.run("echo 0x7000 >/sys/kernel/debug/hwpoison/corrupt-pfn; "
                  f"taskset -c 1 sh -c 'echo -n planted >/proc/$$/comm; echo warn >{PLANT}'")
        guest.run(f"cp -r {crash.ROOT} /share/copy")
        guest.start("taskset -c 1 sh -c 'echo -n killer >/proc/$$/comm; "
                    "echo c >/proc/sysrq-trigger'")
        guest.wait_console(crash.PANIC_IS_OVER)
        assert not guest.monitor(f'dump-guest-memory "{guest.share}/dump"')
        guest.reset()
        guest.run(f"mount -t perffs none {crash.ROOT} && cp -r {crash.LAST_BOOT} /share")
        assert re.search(r"perfbuf: \d+ buffers of the last boot at \w+$",
                         guest.run("dmesg").stdout, re.M)
        yield guest.share


def log(remains, place, name):
    return [remains / place, "--log", name] if place == "dump" else [remains / place / name]


@pytest.mark.parametrize("place", ["copy", "dump", "last-boot"])
def test_the_logs_are_read(remains, place):
    buffers = crash.objects("list", *log(remains, place, "faults"), kind="buffer")
    assert {item["data_size"] for item in buffers} == {PAGE}
    events = crash.perfbuf("show", *log(remains, place, "events")).stdout
    assert "test_faults_step: warn" in events and "sched_switch" in events
    page, = crash.objects("show", *log(remains, place, "ras"), kind="ras")
    assert int(page["page"], 16) == 0x7000 * PAGE


@pytest.mark.parametrize("place", ["dump", "last-boot"])
def test_the_verdict(remains, place):
    verdict = verdict_of(remains / place)
    assert (verdict["verdict"], verdict["cause"]["task"], verdict["cpu"]) == ("panic", "killer", 1)
    assert verdict["cause"]["function"] == "sysrq_handle_crash"
    assert "test_faults_warn" in crash.perfbuf("show", *log(remains, place, "faults")).stdout
