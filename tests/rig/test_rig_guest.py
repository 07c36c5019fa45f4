# SPDX-License-Identifier: GPL-2.0
"""A guest does what tests rely on, and fails when it should."""

import random
import shutil

import pytest

from rig.vm import console, machine
from rig.vm.guest import Guest, GuestError


@pytest.fixture(scope="module")
def guest():
    with Guest(timeout=240) as running:
        yield running


def test_status_and_both_streams(guest):
    result = guest.run("echo out; echo err >&2; exit 3", check=False)
    assert (result.status, result.stdout, result.stderr) == (3, "out\n", "err\n")


def test_bytes_pass_unchanged(guest):
    data = random.Random(1).randbytes(1 << 20)
    (guest.share / "in").write_bytes(data)
    assert guest.run("tee /share/out </share/in").stdout_bytes == data
    assert (guest.share / "out").read_bytes() == data


def test_a_background_process_goes_on(guest):
    guest.run("mkfifo gate; (read word <gate; echo $word; echo $word >gate) &")
    assert guest.run("echo alive >gate; cat gate").stdout == "alive\n"


def test_an_unprivileged_user(guest):
    assert guest.run("id -u; id -G; ls /rig/initrd", uid=1000).stdout == "1000\n1000\n/rig/initrd\n"


def test_the_host_is_there_read_only(guest):
    assert guest.run("perf --version").stdout.startswith("perf version")
    mounts = [line.split() for line in guest.run("cat /proc/mounts").stdout.splitlines()]
    assert [mount[1] for mount in mounts if mount[2] == "9p" and mount[3][:2] != "ro"] == ["/share"]
    assert guest.run("find /sys/class/net/*/ -name device").stdout == ""  # No network card.


def test_one_cpu_reaches_a_device_while_the_other_moves_the_map(guest):
    """The first is a 9p device that is idle meanwhile, and the second the chipset's AHCI."""
    devices = "/sys/bus/pci/devices/0000:00"
    guest.run("cp /rig/bin/remap /tmp")
    value, wrong = guest.run(
        f"./remap {devices}:03.0/config {devices}:1f.2/resource5 100").stdout.split()
    assert value not in ("0", "0xffffffff") and wrong == "0"


def test_the_guest_is_told_the_rate_of_its_tsc(guest):
    assert guest.run("dmesg | grep -o 'tsc: Detected .* MHz' | tail -n1").stdout.split()[2] == (
        f"{machine.host_tsc_khz() / 1000:.3f}")


def test_suspend_and_reset(guest):
    guest.suspend()
    assert guest.run("cat /sys/power/suspend_stats/success; /usr/bin/nproc").stdout == "1\n2\n"
    boot = "cat /proc/sys/kernel/random/boot_id"
    before = guest.run(boot).stdout
    guest.reset()
    assert guest.run(boot).stdout != before


def test_failures_of_commands_and_of_the_kernel():
    with pytest.raises(GuestError, match="reported trouble:\n.*WARNING: unexpected\n---"):
        with Guest(smp=1, allow=["WARNING: expected", "Kernel panic"]) as guest:
            with pytest.raises(GuestError, match="failed: status 1"):
                guest.run("false")
            with pytest.raises(GuestError, match="`sleep 100` ran out of time"):
                guest.run("sleep 100", timeout=0.2)
            guest.run("for w in unexpected expected; do echo WARNING: $w >/dev/kmsg; done")
            with pytest.raises(GuestError, match="the kernel panicked"):
                guest.run("echo c >/proc/sysrq-trigger")
            guest.wait_console("end Kernel panic|Rebooting in")
            guest.monitor(f'pmemsave 0 4096 "{guest.share}/page"')
            assert (guest.share / "page").stat().st_size == 4096
    shutil.rmtree(guest.directory)


def test_a_panic_before_the_serial_driver_is_seen():
    guest = Guest(smp=1, append="mem=1M", timeout=20)
    with pytest.raises(GuestError, match="panicked while booting"), guest:
        pass
    shutil.rmtree(guest.directory)


def test_a_guest_that_never_answers_runs_out_of_time():
    guest = Guest(paused=True, timeout=1)
    with pytest.raises(GuestError, match="s ran out"), guest:
        guest.run("true")
    shutil.rmtree(guest.directory)


@pytest.mark.parametrize("line", [
    "WARNING: CPU: 0 PID: 1 at kernel/events/core.c:1 f+0x1/0x2",
    "WARNING: possible circular locking dependency detected",
    "BUG: KASAN: slab-use-after-free in f+0x1/0x2",
    "kernel BUG at mm/slub.c:1!",
    "Oops: int3: 0000 [#1] SMP",
    "UBSAN: shift-out-of-bounds in f.c:1:2",
    "rcu: INFO: rcu_sched self-detected stall on CPU",
    "rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:",
    "Uhhuh. NMI received for unknown reason 20 on CPU 0.",
    "workqueue: work func f enqueued on deprecated workqueue. Use system_{percpu|dfl}_wq instead.",
])
def test_the_console_scan_finds(line):
    assert console.trouble(f"DEBUG is fine\n{line}\n") == [line]


def test_a_warning_about_the_cpu_model_is_no_warn():
    assert not console.trouble("[    0.1] RETBleed: WARNING: Spectre v2 mitigation leaves CPU "
                               "vulnerable to RETBleed attacks, data leaks possible!")
    assert not console.trouble("[    0.1] Speculative Return Stack Overflow: WARNING: See")
