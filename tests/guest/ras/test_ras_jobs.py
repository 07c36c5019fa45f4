# SPDX-License-Identifier: GPL-2.0
"""perfbuf archive and perfbuf journal lose nothing and repeat nothing."""

import itertools
import random
from dataclasses import replace

import pytest

import crash
import mcelog
import raslog
from crash import PANIC_IS_OVER, Machine
from image import parse
from raslog import MODULE
from readings import DEFERRED_DRAM, L2, READ
from rig.vm import mce

pytestmark = pytest.mark.surviving_ram
LOAD = ("modprobe test_ras controller=1 && "
        "echo 0 >/sys/module/edac_core/parameters/edac_mc_log_ce && dmesg -n 1")
_numbers = itertools.count()


@pytest.fixture(scope="module")
def machine():
    """Its last boot died of a machine check, after a corrected error of a DIMM."""
    with Machine(append=f"{crash.BOOT} ras=cec_disable", timeout=1200) as machine:
        machine.allow += raslog.NOISE
        machine.run(f"modprobe test_ras controller=1 && {READ.command()}")
        raslog.wait_for(machine, "DIMM_B2")
        machine.until_console(PANIC_IS_OVER, lambda: machine.raise_fatal(mce.AMD_FATAL))
        machine.reset()
        machine.run(LOAD)
        machine.mount()
        yield machine


def records(items):
    """What does not depend on which file they are in."""
    return sorted(({key: value for key, value in item.items() if key != "buffer"}
                   for item in items if item["type"] in ("mce", "ras")),
                  key=lambda item: (item["time"], item["seq"]))


def in_kernel(machine):
    return records(raslog.shown(machine, "/sys/fs/perf --severity corrected"))


def in_archive(machine, directory):
    return raslog.shown(machine, f"{directory} --severity corrected")


@pytest.fixture
def directory():
    return f"/tmp/archive{next(_numbers)}"


@pytest.fixture
def untraced(machine):
    """Saving the last boot's trace, and emulating this one's, would be most of each run."""
    machine.run(f"rm -rf {crash.LAST_BOOT}/pt && perfbuf stop pt")
    return machine


def test_the_last_boot_s_trace_is_kept_with_the_kernel_s_text(machine):
    machine.run(f"{raslog.as_unit('perfbuf-archive')} perfbuf archive /tmp/kept && "
                "cp -a /tmp/kept /share", timeout=300)
    assert records(in_archive(machine, "/share/kept")) == in_kernel(machine)
    assert machine.run("find /share/kept -perm +077").stdout == ""

    # The host runs another kernel, and has no vmlinux to give.
    trace, = machine.share.glob("kept/*/pt")
    done = crash.run(crash.tool(), "show", trace, "--cpu", "0")
    assert "=> asm_exc_machine_check+0x0" in done.stdout and "not to be had" not in done.stderr
    assert "do_machine_check" in crash.run("/usr/bin/perf", "script", "-i", f"{trace}.data",
                                           "--itrace=c", "-F", "sym,ip,addr").stdout

    before = machine.run("find /share/kept -type f -exec stat -c '%n %y' {} +").stdout
    machine.run("perfbuf archive /share/kept")
    assert machine.run("find /share/kept -type f -exec stat -c '%n %y' {} +").stdout == before


def test_a_kill_at_any_write_loses_and_repeats_nothing(untraced, directory):
    machine, rng = untraced, random.Random(17)
    for round_ in range(8):
        machine.run(f"{replace(READ, addr=round_ + 1 << 12).command(round_ % 2, 3)} && "
                    f"{replace(DEFERRED_DRAM, addr=round_ + 1 << 12).command()}")
        call = ["mkdir", "pwrite64", "fsync", "rename"][round_ % 4]
        done = machine.run(f"strace -o /dev/null -e inject={call}:signal=KILL:"
                           f"when={rng.randrange(1, 3)} perfbuf archive {directory}", check=False)
        assert done.status == 137
    raslog.wait_for(machine, "DIMM_B1", 24)
    machine.run(f"perfbuf archive {directory}")
    items = in_archive(machine, directory)
    assert records(items) == in_kernel(machine)
    assert not [item for item in items if item["type"] in ("lost", "damaged")]


def test_health_counts_once_what_the_archive_and_the_kernel_both_have(untraced):
    def health():
        return parse(untraced.run("perfbuf health --json; [ $? = 2 ]").stdout)[1:]

    untraced.run("rm -rf /var/lib/perfbuf")
    before = health()
    untraced.run("perfbuf archive")
    assert health() == before and "DIMM_B2" in [part.get("dimm") for part in before]
    assert len(raslog.errors(untraced, "archive --log mce")) == len(
        [item for item in in_kernel(untraced) if item["type"] == "mce"])


def test_the_journal_gets_each_error_once_at_its_level_with_no_room_in_var(untraced):
    machine = untraced
    assert "without journald" in machine.run("perfbuf journal", check=False).stderr
    machine.run("mkdir -p /var && mount -t tmpfs -o size=4k none /var && "
                "! cat /dev/zero >/var/full")
    raslog.start_journald(machine)
    machine.run("strace -o /dev/null -e inject=sendmsg:signal=KILL:when=2 perfbuf journal; "
                "[ $? = 137 ]")
    assert len(raslog.journal(machine)) == 1

    with mcelog.Reader(machine,
                       f"{raslog.as_unit('perfbuf-mce')} perfbuf journal --follow") as reader:
        machine.run(f"{replace(READ, addr=0xabc000).command()}; echo 1 1 0 def000 >{MODULE}/edac")
        mcelog.wait_until(machine, "journalctl -q -t perfbuf | grep -q 0xdef000")
        reader.wait_idle()
        entries = raslog.journal(machine)
    machine.run("perfbuf journal")
    assert raslog.journal(machine) == entries

    lines = machine.run("perfbuf show /sys/fs/perf --severity corrected | grep ' id '").stdout
    assert sorted(entry["MESSAGE"] for entry in entries) == sorted(lines.splitlines())
    assert {(entry["PERFBUF_SEVERITY"], entry["PRIORITY"]) for entry in entries} >= {
        ("corrected", "4"), ("uncorrected", "3"), ("fatal", "2")}
    assert raslog.journal(machine, "-p err") == [
        entry for entry in entries if entry["PERFBUF_SEVERITY"] != "corrected"]
    assert [entry["PERFBUF_DIMM"] for entry in entries if "0xabc000" in entry["MESSAGE"]] == [
        "DIMM_B1"]
    machine.run("umount /var")


def test_a_part_that_cannot_be_read_is_not_written_over(untraced, directory):
    untraced.run(f"{L2.command()} && perfbuf archive {directory}")
    part = untraced.run(f"ls {directory}/*/mce/0.cpu0 | tail -1").stdout.strip()
    untraced.run(f"echo damaged >{part} && perfbuf archive {directory} && grep -q damaged {part}")
    untraced.run(f"rm {part}")
    assert records(in_archive(untraced, directory)) == in_kernel(untraced)


def test_a_record_that_the_disk_has_spoiled_is_taken_from_the_kernel(untraced):
    untraced.run(f"rm -rf /var/lib/perfbuf; echo 1 1 0 777000 >{MODULE}/edac; perfbuf archive; "
                 "sed -i s/DIMM_A2/DIMM_A9/ /var/lib/perfbuf/*/ras/0.errors.critical")
    assert [item for item in in_archive(untraced, "archive") if item["type"] == "damaged"]
    part, = [item for item in parse(untraced.run("perfbuf health --json", check=False).stdout)
             if item.get("dimm") == "DIMM_A2"]
    assert part["status"] == "failing"
    untraced.run("perfbuf archive")
    assert records(in_archive(untraced, "archive")) == in_kernel(untraced)


def test_an_old_boot_goes_whole_before_a_newer_one_loses_an_uncorrected_error(untraced, directory):
    old = f"{directory}/20200101T000000Z_{'0' * 36}"
    untraced.run(f"for page in $(seq 100 140); do echo 1 0 0 ${{page}}000 >{MODULE}/edac; done; "
                 f"perfbuf archive {directory} && mkdir -p {old}/.x {directory}/notes && "
                 f"dd if=/dev/zero of={old}/.x/ballast bs=1k count=1000 && "
                 f"perfbuf archive {directory} --max-size 1M && [ ! -e {old} ] && "
                 f"rmdir {directory}/notes")
    assert records(in_archive(untraced, directory)) == in_kernel(untraced)


def test_a_full_disk_is_reported_and_the_next_run_makes_up_for_it(untraced, directory):
    untraced.run(f"mkdir {directory} && mount -t tmpfs -o size=20k none {directory}")
    done = untraced.run(f"perfbuf archive {directory}", check=False)
    assert done.status == 1 and f"{directory}/" in done.stderr and "No space" in done.stderr
    untraced.run(f"mount -o remount,size=8m {directory} && perfbuf archive {directory}")
    assert records(in_archive(untraced, directory)) == in_kernel(untraced)


def test_following_archives_each_error_as_it_comes_though_the_journal_is_gone(untraced, directory):
    untraced.run(f"(sh -c 'echo $$ >/tmp/pid; exec perfbuf archive --follow {directory}' | true) "
                 ">/dev/null 2>&1 &")
    for page in 0x111000, 0x222000, 0x333000:
        untraced.run(f"{replace(L2, addr=page).command(1)}; "
                     f"echo 0 0 0 {page + 1:x} >{MODULE}/edac")
        raslog.wait_for(untraced, f"page {page:#x}", 2, directory)
    untraced.run("kill $(cat /tmp/pid)")


def test_the_archive_outgrows_the_ring_and_counts_what_it_missed_or_pruned(untraced, directory):
    def tally():
        shown = untraced.run(f"perfbuf show {directory} --log mce --summary --json").stdout
        total = parse(shown)[0]
        assert total["damaged"] == 0
        return total["count"], total["lost"], total["uncorrected"]

    untraced.run(f"perfbuf archive {directory}")
    known, _, uncorrected = tally()
    for times in 1000, 1000, 1500, 1000, 1000:
        untraced.run(f"{L2.command(1, times)} && perfbuf archive {directory}", timeout=120)
    missed = 1500 - (256 << 10) // mcelog.RECORD_SIZE
    assert tally() == (known + 5500 - missed, missed, uncorrected)

    assert "removed" in untraced.run(f"perfbuf archive {directory} --max-size 1M").stderr
    assert 700 < int(untraced.run(f"du -sk {directory}").stdout.split()[0]) <= 1024
    count, lost, still = tally()
    assert (count + lost, still) == (known + 5500, uncorrected) and lost > missed
    untraced.run(f"perfbuf archive {directory}")
    assert tally() == (count, lost, still)
