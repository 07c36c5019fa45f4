# SPDX-License-Identifier: GPL-2.0
"""perfbuf.mem= is enough by itself, and a region that is too small loses the least it can."""

import re

import pytest

import crash
import mcelog
import surviving
from crash import START, Machine
from mcelog import expected, registers
from rig.vm import machine as qemu, mce

pytestmark = pytest.mark.surviving_ram


def region(size):
    return f"perfbuf.mem={size}@{START:#x} mce=nobootlog"


def objects(machine, arguments, kind):
    return crash.parse(machine.run(f"perfbuf {arguments} --json", check=False).stdout, kind)


def buffers(machine, log):
    return {each["buffer"]: each for each in objects(machine, f"list {log}", "buffer")}


def lost(machine, log):
    return {each["buffer"]: (each["count"], each["cause"])
            for each in objects(machine, f"show {log}", "lost")}


@pytest.mark.parametrize("firmware", [(), qemu.OVMF], ids=["bios", "efi"])
def test_the_kernel_is_never_put_on_top_of_the_region(firmware):
    """It covers three in four of the places that KASLR could choose, and leaves KASAN enough."""
    with Machine(append="perfbuf.mem=1500MiB@96MB mce=nobootlog", cpu=mcelog.AMD, smp=1, mem=2048,
                 qemu_args=firmware) as machine:
        assert machine.run("ls /sys/firmware").stdout.count("efi") == bool(firmware)
        for _ in range(2):
            machine.log_errors([(mce.AMD_CORRECTED, 0)])
            machine.reset()
            assert machine.messages() == [f"12 buffers of the last boot at {96 << 20:#018x}"]
            assert registers(objects(machine, "show last-boot/mce", None)) == [
                expected(mce.AMD_CORRECTED)]


def test_lesser_rings_shrink_so_that_every_cpu_keeps_all():
    with Machine(append=f"{region('1144K')} perfbuf.pt=1M perfbuf.faults=off", smp=4) as machine:
        assert [line for line in machine.messages() if "a CPU" in line] == [
            "perfbuf.mem= is too small: the addresses of machine checks get 4K a CPU, and not 8K",
            "perfbuf.mem= is too small: corrected machine checks get 4K a CPU, and not 256K",
            "perfbuf.mem= is too small: the traces of Intel PT get 32K a CPU, and not 1024K"]
        assert all(each["survives"] for log in ("mce", "pt", "ras")
                   for each in buffers(machine, log).values())
        assert buffers(machine, "mce")["cpu3.critical"]["data_size"] == 16 << 10
        assert "not survive" not in machine.run("perfbuf list").stdout

        # Anyone can hold the files so, and the new log needs their room.
        machine.run(f"hold_paths {crash.ROOT}/pt/*", uid=1000)
        assert "room for 32K a CPU only" in machine.run("perfbuf start pt --size 64K").stderr
        assert all(each["survives"] for each in buffers(machine, "pt").values())

        assert machine.run("perfbuf start pt --size 64K --no-survive").stderr == ""
        assert buffers(machine, "pt")["cpu3"]["aux_size"] == 64 << 10
        machine.run("perfbuf start pt --size 32K")

        errors = [(mce.INTEL_CORRECTED, 3), (mce.INTEL_CONSUMED, 3)]
        machine.log_errors(errors)
        machine.reset()
        assert machine.messages()[0] == f"30 buffers of the last boot at {START:#018x}"
        assert registers(objects(machine, "show last-boot/mce", None)) == [
            expected(*each) for each in errors]


def test_32k_a_cpu_keep_the_gravest_errors_of_all_that_could_be_plugged_in():
    """As 16M does for 512. QEMU has 255 at most."""
    with Machine(append=f"{region(f'{255 * 32}K')} perfbuf.pt=1M", mem=1024,
                 qemu_args=["-smp", "2,maxcpus=255"]) as machine:
        placed = surviving.placed(machine.region())
        assert {cpu for cpu, size in placed if size == 16 << 10 and cpu >= 0} == {*range(255)}

        assert "Error" not in machine.monitor(
            "device_add Skylake-Server-x86_64-cpu,id=last,socket-id=0,core-id=254,thread-id=0")
        mcelog.wait_until(machine, "echo 1 >/sys/devices/system/cpu/cpu254/online")
        mcelog.wait_until(machine, f"perfbuf list >/dev/null; [ -e {crash.ROOT}/pt/cpu254 ]")
        assert buffers(machine, "mce")["cpu254.critical"]["survives"]


def test_losses_of_a_region_with_room_for_the_gravest_errors_only():
    with Machine(append=f"{region('64K')} perfbuf.pt=32K perfbuf.ras=off") as machine:
        assert [name for name, each in buffers(machine, "mce").items() if each["survives"]] == [
            "cpu0.critical", "cpu1.critical"]
        listed = machine.run("perfbuf list").stdout
        assert re.search(r"^mce .*\(4 of 6 buffers will not survive a reset\)", listed, re.M)
        assert re.search(r"^pt .*\(6 of 6 buffers will not survive a reset\)", listed, re.M)

        machine.log_errors([(mce.INTEL_CORRECTED, 1)] * 3 + [(mce.INTEL_CONSUMED, 1)])
        machine.reset()
        assert registers(objects(machine, "show last-boot/mce", None)) == [
            expected(mce.INTEL_CONSUMED, 1)]
        assert lost(machine, "last-boot/mce") == {"cpu1": (3, "no room to survive")}
        assert machine.run("perfbuf show last-boot/mce --summary").stdout.startswith(
            "1 error, 1 not corrected; 3 more lost, 0 damaged; 3 missing in all, none of them")
        assert "3 records were lost" in machine.run("perfbuf save last-boot/mce -o mce").stderr

        assert lost(machine, "last-boot/pt") == {
            name: (0, "no room to survive") for name in ("cpu0", "cpu1")}
        machine.run("perfbuf show last-boot")
        assert "saving only mce" in machine.run("perfbuf save last-boot -o either").stderr
        assert "none of its buffers survived" in machine.run(
            "perfbuf save last-boot/pt -o pt", check=False).stderr
        assert {each["name"]: (each["lost"], each["did_not_survive"])
                for each in objects(machine, "list last-boot", "log")} == {
                    "mce": (3, 1), "pt": (0, 6)}


@pytest.mark.stress
def test_64_cpus_on_two_nodes():
    nodes = [word for node in (0, 1) for word in (
        "-object", f"memory-backend-ram,id=node{node},size=1G",
        "-numa", f"node,nodeid={node},memdev=node{node},cpus={32 * node}-{32 * node + 31}")]
    # Two host cores cannot keep so many CPUs to the kernel's deadlines.
    patient = "nowatchdog rcupdate.rcu_cpu_stall_suppress=1 mce=nobootlog"
    with crash.Guest(smp=64, mem=2048, timeout=3600, paused=True, allow=crash.EXPECTED,
                     append=f"{crash.REGION} {patient} perfbuf.pt=1M panic=-1",
                     qemu_args=["-smp", "64,sockets=2", *nodes]) as guest:
        guest.resume()
        guest.wait_ready(1200)
        assert guest.run("cat /sys/devices/system/node/node1/cpulist").stdout == "32-63\n"
        assert "not survive" not in guest.run("perfbuf list", timeout=600).stdout

        # A user's service, with the default limits.
        guest.run(f"install -d -o 1000 {crash.ROOT}/user")
        pid = guest.run("many_threads 24 & echo $!", uid=1000).stdout.strip()
        mcelog.wait_until(guest, f"grep -q '^State:.T' /proc/{pid}/status")
        guest.run(f"perf-patched record --detach user/service -p {pid} -e page-faults:u",
                  uid=1000, timeout=600)

        error = mce.INTEL_CONSUMED
        guest.run(f"taskset -c 63 sh -c '{mce.injector_command(error, 63)}'", timeout=600)
        guest.start("taskset -c 63 sh -c 'echo c >/proc/sysrq-trigger'")
        guest.wait_ready(1200)
        shown = crash.parse(guest.run("perfbuf show last-boot/mce --json", timeout=600).stdout)
        assert registers(shown) == [expected(error, 63)] and not mcelog.lost(shown)
        assert "sysrq_handle_crash" in guest.run("perfbuf show last-boot/pt --cpu 63",
                                                 timeout=1200).stdout
