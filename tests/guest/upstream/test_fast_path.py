# SPDX-License-Identifier: GPL-2.0
"""The short cut for plain tracepoint samples changes nothing. See programs/fast_path.c."""

import pytest

from rig.vm.guest import Guest

AS_BEFORE = ["layouts-forward", "layouts-backward", "crossing-forward", "crossing-backward",
             "filter", "bpf", "limit", "periods", "frequency", "throttling", "lost", "wakeups",
             "signals", "inherit"]
NEW = ["layouts-detached", "crossing-detached", "short-cut"]
# Enabling an event in turns would upset its limit, its period or its frequency.
ALONE = [f"{case} alone" for case in AS_BEFORE + NEW
         if case.startswith(("layouts", "crossing", "short-cut", "filter", "lost", "wakeups",
                             "inherit"))]


def counting_guest(flavor=None):
    """Its time is a count of instructions. That makes copying by bytes slow, so no ERMS."""
    return Guest(cpu="Skylake-Server,-erms", smp=1, flavor=flavor, timeout=240,
                 qemu_args=["-icount", "shift=0"])


def command(case):
    rate = 1000 if case == "throttling" else 100000
    return f"echo {rate} >/proc/sys/kernel/perf_event_max_sample_rate && fast_path {case}"


@pytest.fixture(scope="module")
def guest():
    with counting_guest() as guest:
        guest.run("mount -t perffs none /sys/fs/perf")
        yield guest


@pytest.mark.parametrize("case", AS_BEFORE + NEW + ALONE)
def test_both_paths_agree(guest, case):
    guest.run(f"mkdir '/sys/fs/perf/{case}' && cd '/sys/fs/perf/{case}' && {command(case)}")


@pytest.mark.stress
def test_the_stock_kernel_does_the_same_but_has_no_short_cut():
    with counting_guest("stock") as stock:
        for case in AS_BEFORE:
            stock.run(command(case))
        assert "prepared(FAST)" in stock.run(command("short-cut"), check=False).stderr
