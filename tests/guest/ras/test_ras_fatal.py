# SPDX-License-Identifier: GPL-2.0
"""Every way in which a hardware error ends in a panic leaves it in last-boot, until it is seen."""

import re
from dataclasses import replace

import pytest

import cper
import mcelog
import raslog
from crash import LAST_BOOT, PANIC_IS_OVER
from hest import NMI, POLLED, Server
from mcelog import AMD
from raslog import MODULE
from rig.vm import mce
from rig.vm.machine import PT_CPU as INTEL

pytestmark = pytest.mark.surviving_ram
# The CPU sees the error as the memory controller does, and in an earlier bank.
CONTROLLER = mce.Error("made up", 8, 0x9c00004000010090, 0x1234040, 0x86)
FATAL = mce.Error("made up", 1, 0xbe00000000100134, 0x1234040, 0x86)
AS_THE_UNIT = raslog.as_unit("perfbuf-archive")


def server_in(directory, shared=False, **options):
    server = Server(directory, **options)
    server.shared = shared
    server.allow += [*raslog.NOISE, *mce.WHILE_WAITING_FOR_PANIC,
                     r"not syncing: (Timeout|UE|Memory)"]
    return server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with server_in(tmp_path_factory.mktemp("firmware"), shared=True, timeout=1200) as server:
        # Under KASAN, the wait for a CPU that misses a broadcast outlasts RCU's patience.
        server.allow += ["rcu_preempt detected stalls"]
        yield server


def die(server, action):
    """Returns the id of the boot that died."""
    server.mount()
    server.run(f"rm -rf {LAST_BOOT}/*")
    boot = server.boot_id()
    server.until_console(PANIC_IS_OVER, action)
    server.reset()
    return boot


def errors(server, source="last-boot"):
    """On the shared server, a boot starts by finding what an earlier test has died of."""
    return [item for item in raslog.errors(server, source)
            if not (server.shared and item["boot"] and source.startswith("last-boot"))]


def deaths(server, source="last-boot"):
    return [item for item in errors(server, source) if item["severity"] == "fatal"]


def banks(server):
    """Without the filler that QEMU puts in the other CPUs when it broadcasts."""
    return [(item["bank"], item["severity"]) for item in errors(server, "last-boot/mce")
            if item["addr"] != "0x0"]


def test_a_fatal_record_by_nmi_is_one_error_with_its_echo_in_the_bert(server):
    block = cper.block(cper.FATAL, cper.memory(cper.FATAL, 0x7654040, fru=b"B2"),
                       cper.memory(cper.CORRECTED, 0x8000))
    server.run("true")
    server.leave_for_next_boot(block)
    boot = die(server, lambda: server.report(block, NMI))
    assert [(item["severity"], item.get("dimm"), item["boot_id"])
            for item in errors(server)] == [
        ("fatal", "B2", boot), ("corrected", None, boot)]
    assert [(item["dimm"], item["boot"]) for item in deaths(server, "ras")] == [("B2", True)]
    assert [item["boot_id"] for item in deaths(server, "/sys/fs/perf")] == [boot]


@pytest.mark.parametrize("sections", [[cper.memory(cper.FATAL)], []], ids=["no-address", "empty"])
def test_a_fatal_record_that_says_little(server, sections):
    boot = die(server, lambda: server.report(cper.block(cper.FATAL, *sections), POLLED))
    assert [(item["boot_id"], "page" in item) for item in deaths(server)] == [(boot, False)]


def test_a_panic_that_edac_was_asked_for_names_the_dimm(server):
    server.run("modprobe test_ras controller=1 && "
               "echo 1 >/sys/module/edac_core/parameters/edac_mc_panic_on_ue")
    die(server, lambda: server.start(f"echo 1 0 1 5000 >{MODULE}/edac"))
    assert [(item["severity"], item["dimm"]) for item in errors(server)] == [
        ("fatal", "DIMM_B1")]


def test_a_panic_over_a_bad_page_names_the_page(server):
    server.run("echo 0 >/proc/sys/vm/memory_failure_recovery")
    die(server, lambda: server.start("poison now >/dev/kmsg"))
    assert [item["page"] for item in deaths(server)] == re.findall(
        r"\] \d+ (0x\w+)$", server.console(), re.M)


def test_a_cpu_that_misses_the_broadcast_does_not_cost_the_fatal_bank(server):
    def raise_on_one_cpu():
        mce.set_bank(server, CONTROLLER)
        mce.raise_exception(server, FATAL, broadcast=False)

    die(server, raise_on_one_cpu)
    assert "Not all CPUs entered broadcast exception handler" in server.console()
    assert banks(server) == [(FATAL.bank, "fatal"), (CONTROLLER.bank, "corrected")]
    assert len(deaths(server)) == 1


def test_nor_one_that_could_have_been_survived(server):
    die(server, lambda: mce.raise_exception(server, mce.SCRUBBED, broadcast=False))
    assert banks(server) == [(mce.SCRUBBED.bank, "uncorrected")]
    assert [item["error"] for item in deaths(server)] == ["machine check that no bank explains"]


def test_a_corrected_error_in_an_earlier_bank_does_not_get_the_blame(server):
    """With no restart address, the kernel grades every bank alike, and names the first."""
    def raise_both():
        mce.set_bank(server, replace(CONTROLLER, reported_bank=0))
        mce.set_bank(server, FATAL, 0, mce.MCG_MCIP, broadcast=True)

    die(server, raise_both)
    assert banks(server) == [(0, "corrected"), (FATAL.bank, "fatal")]


@pytest.mark.parametrize("model", [INTEL, AMD], ids=["intel", "amd"])
def test_a_crash_loop_keeps_its_cause_and_the_other_banks_until_they_are_archived(tmp_path, model):
    with server_in(tmp_path, cpu=model, timeout=1200) as server:
        def fail():
            mce.set_bank(server, replace(CONTROLLER, misc=0))
            server.raise_fatal(replace(FATAL, misc=0))

        boot = die(server, fail)
        first, = deaths(server)
        assert (first["boot_id"], int(first["ip"], 16) >> 32) == (boot, 0xffffffff)

        # One of the boots dies before it has any file.
        server.until_console("smp: Brought up", server.reset)
        for _ in range(2):
            server.reset()
            server.wait_ready()
        assert deaths(server, "last-boot/mce") == [first]
        assert banks(server) == [(FATAL.bank, "fatal"), (CONTROLLER.bank, "corrected")]
        assert not [line for line in server.messages() if "damaged" in line]

        server.run(f"{raslog.VAR} && perfbuf archive")
        assert deaths(server) == [] and deaths(server, "archive") == [first]
        server.reset()
        assert deaths(server) == []


@pytest.mark.parametrize("command, stays", [(f"{AS_THE_UNIT} perfbuf archive", True),
                                            (f"rm {LAST_BOOT}/ras/fatal.critical", False)])
def test_what_was_archived_or_removed_is_gone_after_the_next_reset(server, command, stays):
    die(server, lambda: server.report(cper.block(cper.FATAL)))
    server.mount()
    server.run(command)
    assert len(deaths(server)) == stays
    server.reset()
    assert deaths(server) == []
    assert not [line for line in server.messages() if "damaged" in line]


def test_a_copy_of_the_archive_takes_nothing_from_the_machine(server):
    die(server, lambda: server.report(cper.block(cper.FATAL)))
    server.run("perfbuf archive /tmp/ticket")
    server.reset()
    assert len(deaths(server)) == 1


def test_when_room_is_short_the_oldest_cause_is_kept(tmp_path):
    with server_in(tmp_path, append="perfbuf.mem=160K@0x10000000 perfbuf.mce=off") as server:
        boots = []
        for number in range(3):
            boots.append(server.boot_id())
            server.until_console(PANIC_IS_OVER, lambda: server.report(
                cper.block(cper.FATAL, cper.memory(cper.FATAL, 0x1000 << number))))
            server.reset()
        assert [item["boot_id"] for item in deaths(server)] == [boots[0], boots[2]]
        assert any(line.startswith("no room to keep 1 buffers") for line in server.messages())
        assert mcelog.seconds(deaths(server)[0]) < mcelog.seconds(deaths(server)[1])
