# SPDX-License-Identifier: GPL-2.0
"""Errors come back bit for bit, by each way in which the kernel learns of one."""

import csv
import re
from dataclasses import astuple, replace
from datetime import datetime, timezone

import pytest

import cper
import hest
from mcelog import AMD, INTEL, Cursor, expected, follower, identity, poll, registers, seconds, show
from rig.base.common import CHECKOUT
from rig.vm import mce
from rig.vm.guest import Guest

FIRMWARE_BANK = 255
FIRMWARE = [(cper.CORRECTED, 0x2efa4c7cc40), (cper.RECOVERABLE, 0x9158f58400)]
RTC = datetime(2024, 5, 1, 12, tzinfo=timezone.utc)
CORRECTED = {INTEL: mce.INTEL_CORRECTED, AMD: mce.AMD_CORRECTED}


def for_boot(model, error):
    """At boot, Linux takes such a MISC for a threshold counter, which QEMU's EPYC lacks."""
    return replace(error, misc=0) if model == AMD and error.misc >> 63 else error


@pytest.fixture(scope="module", params=[INTEL, AMD])
def guest(request, tmp_path_factory):
    """Boots with an error in a bank of each CPU, and two that the firmware holds."""
    model = request.param
    arguments = hest.qemu_args(tmp_path_factory.mktemp("firmware"), FIRMWARE)
    with Guest(cpu=model, mem=hest.MEGABYTES, paused=True, append=hest.RESERVE,
               qemu_args=[*arguments, "-rtc", f"base={RTC:%Y-%m-%dT%H:%M:%S},clock=vm"]) as guest:
        guest.model = model
        guest.in_banks = [for_boot(model, each) for each in CORRECTED.values()]
        for cpu, error in enumerate(guest.in_banks):
            mce.set_bank(guest, error, cpu)
        guest.resume()
        guest.after_boot = show(guest)
        guest.booted = float(guest.run("/usr/bin/date +%s.%N").stdout)
        yield guest


@pytest.mark.shared
def test_the_records_are_those_of_the_bug_reports():
    with open(CHECKOUT.parent / "shared/data/mce-records.tsv") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert [astuple(each) for each in mce.REAL] == [
        (row["source"], int(row["bank"]),
         *(int(row[key], 16) for key in ("status", "addr", "misc")))
        for row in rows]


def from_banks(items):
    return sorted((item for item in items if item["bank"] != FIRMWARE_BANK), key=identity)


def test_errors_valid_at_boot_are_found_on_each_cpu(guest):
    found = from_banks(guest.after_boot)
    assert registers(found) == [expected(error, cpu) for cpu, error in enumerate(guest.in_banks)]
    assert [(item["boot"], item["severity"], item["log_cpu"], item["seq"]) for item in found] == [
        (True, "corrected", 0, 0), (True, "corrected", 1, 0)]


def test_errors_from_early_boot_have_the_wall_clock_time(guest):
    times = [seconds(item) for item in guest.after_boot]
    assert len(times) == 4
    assert RTC.timestamp() <= min(times) and max(times) < guest.booted < RTC.timestamp() + 600


def test_errors_from_early_boot_are_in_order(guest):
    assert guest.after_boot == sorted(guest.after_boot, key=seconds)


def test_firmware_first_reports(guest):
    found = [item for item in guest.after_boot if item["bank"] == FIRMWARE_BANK]
    assert [(item["status"], item["addr"], item["misc"], item["severity"]) for item in found] == [
        ("0x9c0000000000009f", hex(FIRMWARE[0][1]), "0x8c", "corrected"),
        ("0xbc0000000000009f", hex(FIRMWARE[1][1]), "0x8c", "uncorrected")]


@pytest.mark.parametrize("cpu", [0, 1])
def test_a_polled_error(guest, cpu):
    cursor = Cursor(guest)
    poll(guest, CORRECTED[guest.model], cpu)
    item, = cursor.news()
    assert registers([item]) == [expected(CORRECTED[guest.model], cpu)]
    assert (item["severity"], item["boot"], item["fatal"]) == ("corrected", False, False)
    assert (item["log_cpu"], item["apicid"]) == (cpu, cpu)
    assert (item["cpuvendor"], item["cpuid"]) == {INTEL: (0, "0x50654"),
                                                  AMD: (2, "0x800f12")}[guest.model]


def test_an_error_that_the_timer_finds(guest):
    guest.run(f"echo 1 >{mce.CHECK_INTERVAL}")
    with follower(guest) as reader:
        mce.set_bank(guest, CORRECTED[guest.model], cpu=1)
        assert registers(reader.errors(1)) == [expected(CORRECTED[guest.model], 1)]
    guest.run(f"echo 300 >{mce.CHECK_INTERVAL}")


def test_two_errors_in_a_bank_are_one_record_that_says_so(guest):
    cursor = Cursor(guest)
    mce.set_bank(guest, mce.INTEL_CORRECTED)
    poll(guest, mce.INTEL_CORRECTED)
    item, = cursor.news()
    assert "OVER" in item["bits"]


def test_injected_errors_name_their_cpu_and_the_one_that_logged_them(guest):
    cursor = Cursor(guest)
    commands = " && ".join(mce.injector_command(each, cpu=1) for each in mce.REAL)
    guest.run(f"taskset -c 0 sh -c '{commands}'")
    items = cursor.news()
    assert registers(items) == [expected(each, 1) for each in mce.REAL]
    assert [item["severity"] for item in items] == [
        "corrected", "uncorrected", "uncorrected", "corrected", "uncorrected"]
    assert [identity(item)[1:] for item in items] == [(0, items[0]["seq"] + n) for n in range(5)]


def test_an_uncorrected_error_that_the_kernel_survives(guest):
    """Intel raises a #MC. QEMU's EPYC cannot recover from one, but it can defer an error."""
    cursor = Cursor(guest)
    if guest.model == INTEL:
        error, severity = mce.SCRUBBED, "uncorrected"
        mce.raise_exception(guest, error, broadcast=True)
        guest.wait_console(f"Memory failure: {error.addr >> 12:#x}")
    else:
        error, severity = replace(mce.SCRUBBED, status=0x9c00100000000135), "deferred"
        poll(guest, error)
    item, = cursor.news()
    poll(guest, mce.INTEL_CORRECTED)  # also clears the dummy that a broadcast leaves on CPU 1
    assert registers([item]) == [expected(error)]
    assert (item["severity"], item["fatal"]) == (severity, False)
    assert (item["mcgstatus"], item["ip"] != "0x0") == {INTEL: ("0x5", True),
                                                        AMD: ("0x0", False)}[guest.model]


def test_text_explains_the_status(guest):
    cursor = Cursor(guest)
    guest.run(mce.injector_command(mce.INTEL_CORRUPT))
    line, = guest.run(f"perfbuf show mce {cursor.option}").stdout.splitlines()
    what = "internal error" if guest.model == INTEL else "error of an unknown unit"
    assert f"cpu 0 bank 4: uncorrected {what}" in line
    assert ("status 0xa600000000020408 (valid, uncorrected, address valid, "
            "processor context corrupt) addr 0xfef4c9e0 misc 0x0") in line


def test_the_distributions_perf_prints_the_saved_log(guest):
    guest.run(" && ".join(mce.injector_command(each) for each in mce.REAL))
    items = show(guest)
    text = guest.run("perfbuf save mce -o mce.data && perf script -i mce.data").stdout
    printed = [dict(re.findall(r"(\w+)=(\w+)", line))
               for line in text.splitlines() if "mce:mce_record" in line]
    keys = ("cpu", "bank", "status", "addr", "misc", "mcgstatus", "ip", "cpuid", "tsc", "seq")
    assert [[each[key] for key in keys] for each in printed] == [
        [str(item[key]) for key in keys] for item in items]
    assert [int(each["realtime"]) // 10**9 for each in printed] == [
        int(seconds(item)) for item in items]


def test_a_copy_reads_like_the_log(guest):
    copy = guest.run("cp -r /sys/fs/perf copy && perfbuf show copy/mce --json").stdout
    assert copy and copy == guest.run("perfbuf show mce --json").stdout


def test_uncorrected_errors_left_by_a_reset_are_found_at_boot(guest):
    left = [for_boot(guest.model, each)
            for each in (mce.INTEL_CONSUMED, mce.INTEL_CORRUPT, mce.AMD_FATAL)]
    cpus = (0, 0, 1)
    guest.monitor("stop")  # so that the kernel never sees the #MC
    for cpu, error in zip(cpus, left):
        mce.set_bank(guest, error, cpu)
    guest.reset()
    guest.resume()
    found = from_banks(show(guest))
    assert registers(found) == [expected(error, cpu) for cpu, error in zip(cpus, left)]
    assert all(item["boot"] and not item["fatal"] for item in found)
    assert "corrected" not in [item["severity"] for item in found]
