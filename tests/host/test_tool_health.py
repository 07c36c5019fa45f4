# SPDX-License-Identifier: GPL-2.0
"""perfbuf health names the part to replace, and says why."""

import subprocess
import time
from dataclasses import replace

import pytest

import cper
import image
import rasimage as ras
import unpacked
from image import MCE_BOOT, MCE_FATAL, SECOND, objects, perfbuf
from readings import DEFERRED_DRAM, L2, L3, READ, SCRUBBED

HOUR = 3600 * SECOND
DAY = 24 * HOUR
HEALTHY, WARNING, FAILING, UNKNOWN = range(4)
UNCORRECTED = replace(READ, status=0xbc00000000010091)


def ago(age):
    return {"epoch": time.time_ns() - 400 * DAY, "time": 400 * DAY - age}


def machine(directory, checks=(), others=()):
    """Each of the checks is (error, age, options)."""
    buffer = image.mce_image(size=1 << 16)
    for seq, (error, age, *options) in enumerate(sorted(checks, key=lambda each: -each[1])):
        buffer.write(ras.posted(error, seq, **ago(age), **dict(*options)))
    buffer.save(directory / "mce/cpu0")
    ras.ring(*others, size=1 << 18).save(directory / "ras/errors")
    return directory


def on_dimm(label, ages, **options):
    return [ras.edac(label, 0x1000 * (1 + n % 3), **ago(age), **options)
            for n, age in enumerate(sorted(ages, reverse=True))]


def named(directory, status, *options):
    verdict, *parts = objects("health", directory, *options, status=status)
    parts = [part for part in parts if part["status"] != "healthy"]
    assert verdict["named"] == len(parts)
    return parts


def test_a_healthy_machine_gets_one_line(tmp_path):
    assert perfbuf("health", machine(tmp_path)).stdout == (
        "healthy: no hardware errors in the last 30 days\n")
    machine(tmp_path, [(READ, DAY), (UNCORRECTED, 40 * DAY)])
    assert perfbuf("health", tmp_path).stdout == (
        "healthy: 1 corrected error in the last 30 days, too few to name a part; "
        "1 before that, 1 of them uncorrected\n")


def test_ten_corrected_errors_within_a_day_name_a_dimm(tmp_path):
    machine(tmp_path, others=[*on_dimm(b"A1", range(0, 10 * HOUR, HOUR)),
                              *on_dimm(b"B1", range(0, 12 * DAY, 3 * HOUR)),
                              *on_dimm(b"C1", range(0, 9 * HOUR, HOUR))])
    part, = named(tmp_path, WARNING)
    assert (part["dimm"], part["total"]["corrected"], part["pages"]) == ("A1", 10, 3)
    lines = perfbuf("health", tmp_path, status=WARNING).stdout.splitlines()
    assert lines[0] == "warning: DIMM A1"
    assert lines[2] == "DIMM A1: warning, because it had 10 corrected errors within a day"


@pytest.mark.parametrize("check, status, name", [
    ((UNCORRECTED, DAY), FAILING, "memory of socket 1, controller 0, channel 1"),
    ((DEFERRED_DRAM, DAY), FAILING, "memory of socket 0, channel 0, chip select 0"),
    ((L3, DAY), WARNING, "processor of socket 0 (L3 cache)"),
    ((L2, DAY), WARNING, "processor of socket 0 (L2 cache)"),
    ((READ, DAY, {"status": 0xbe00000000800400, "flags": MCE_FATAL}), FAILING, "unknown part"),
    ((READ, DAY, {"status": 0xee0000000040110a, "flags": MCE_BOOT}), WARNING,
     "processor of socket 1 (L2 cache)")])
def test_one_error_can_be_enough(tmp_path, check, status, name):
    assert [part["name"] for part in named(machine(tmp_path, [check]), status)] == [name]


@pytest.mark.parametrize("count, status", [(99, HEALTHY), (100, WARNING)])
def test_a_slow_failure_names_a_dimm_too(tmp_path, count, status):
    machine(tmp_path, others=on_dimm(b"A1", range(0, count * 6 * HOUR, 6 * HOUR)))
    assert len(named(tmp_path, status)) == status


@pytest.mark.parametrize("error, offset, name", [
    (UNCORRECTED, 0, "DIMM A1"), (UNCORRECTED, 0x800, "DIMM A1"),
    (replace(READ, status=0xbd80000000100134), 0, "DIMM A1"),
    (replace(READ, status=0xbd80000000100134), 0x800, "memory, place unknown"),
    (replace(UNCORRECTED, status=UNCORRECTED.status - 1), 0x800,
     "memory of socket 1, controller 0, channel 0")])
def test_an_error_with_no_label_gets_that_of_its_line_or_of_its_page_and_channel(tmp_path, error,
                                                                                 offset, name):
    machine(tmp_path, [(READ, DAY, {"addr": 0x1040}), (error, HOUR, {"addr": 0x1040 + offset})],
            [ras.edac(b"A1", 0x1040, **ago(DAY))])
    assert [part["name"] for part in named(tmp_path, FAILING)] == [name]


def test_the_error_behind_a_verdict_is_shown_beside_the_latest(tmp_path):
    machine(tmp_path, [(UNCORRECTED, DAY), (READ, HOUR)])
    *_, gravest, latest = perfbuf("health", tmp_path, status=FAILING).stdout.splitlines()
    assert gravest.startswith("  gravest ") and " uncorrected " in gravest
    assert latest.startswith("  latest ") and " corrected " in latest


def test_an_error_from_a_clock_that_was_ahead_keeps_its_date(tmp_path):
    part, = named(machine(tmp_path, [(UNCORRECTED, -400 * DAY)]), FAILING)
    assert int(part["last"][:4]) > time.gmtime().tm_year
    assert "has not come" in perfbuf("health", tmp_path, "--since", "2199-01-01",
                                     status=UNKNOWN).stderr


def test_an_error_from_before_the_clock_was_set_is_dated_by_what_it_showed_later(tmp_path):
    machine(tmp_path, others=[ras.edac(b"A1", 0x1000, ras.UNCORRECTED, epoch=0)])
    (part,) = named(tmp_path, FAILING, "--since", "2023-01-01")
    assert part["last"].startswith("2023-11-14T22:13:21")


def test_a_record_that_the_firmware_hands_to_each_boot_counts_once(tmp_path):
    section = cper.memory(cper.FATAL, 0x8040, fru=b"B7")
    for number in range(3):
        ras.ring(ras.cper(section, ras.FATAL, boot=True, **ago((3 - number) * HOUR)),
                 boot_id=f"{number + 1:032x}").save(tmp_path / f"ras/{number + 2}.errors")
    (part,) = named(tmp_path, FAILING)
    assert part["total"]["fatal"] == 1


def test_copies_count_once_and_two_machines_are_not_added_up(tmp_path):
    boot = f"20240501T130000Z_{'0' * 36}"
    for name in f"a/{boot}", f"a/{boot}.copy", f"b/{boot}":
        machine(tmp_path / name, [(READ, HOUR * n) for n in range(9)])
    (tmp_path / f"a/{boot}/mce/.DS_Store").touch()
    assert perfbuf("health", tmp_path / "a").stdout.startswith("healthy: 9 corrected errors")
    assert "several archives" in perfbuf("health", tmp_path, status=UNKNOWN).stderr
    assert perfbuf("show", tmp_path / "b", "--severity", "fatal").stdout == ""


def test_two_banks_that_report_for_one_channel_add_up(tmp_path):
    machine(tmp_path, [(error, n * HOUR) for n in range(5) for error in (READ, SCRUBBED)])
    assert [part["recent"]["corrected"] for part in named(tmp_path, WARNING)] == [10]


def test_consumed_poison_is_the_fault_of_the_dimm_and_not_of_the_processor(tmp_path):
    machine(tmp_path, [(READ, HOUR, {"status": 0xbd80000000100134, "bank": 1, "addr": 0x1040})],
            on_dimm(b"A1", [2 * HOUR], severity=ras.UNCORRECTED))
    assert [(part["name"], part["total"]["uncorrected"]) for part in named(tmp_path, FAILING)] == [
        ("DIMM A1", 2)]


@pytest.mark.parametrize("records, status", [
    ([(1, ras.CORRECTED, False)] * 99, HEALTHY), ([(1, ras.CORRECTED, False)] * 100, WARNING),
    ([(1 << 20, ras.UNCORRECTED, False)], WARNING), ([(1 << 5, ras.UNCORRECTED, True)], FAILING)])
def test_a_pci_device_is_judged_more_mildly(tmp_path, records, status):
    machine(tmp_path, others=[ras.aer(b"0000:03:00.0", *each, **ago(HOUR)) for each in records])
    assert [part["device"] for part in named(tmp_path, status)] == ["0000:03:00.0"] * bool(status)


@pytest.mark.parametrize("this_week, week_before, trend", [
    (12, 0, "new"), (30, 12, "rising"), (12, 12, "steady"), (5, 12, "falling"), (0, 12, "quiet")])
def test_the_trend_compares_two_weeks(tmp_path, this_week, week_before, trend):
    machine(tmp_path, others=on_dimm(b"A1", [DAY] * this_week + [10 * DAY] * week_before))
    assert [part["trend"] for part in named(tmp_path, WARNING)] == [trend]


def test_since_forgets_a_part_that_was_replaced(tmp_path):
    machine(tmp_path, [(UNCORRECTED, 3 * DAY)])
    assert named(tmp_path, FAILING) and not named(tmp_path, HEALTHY, "--since", "2d ago")


def test_lost_errors_are_no_sign_of_health(tmp_path):
    buffer = ras.ring()
    buffer.dropped = 1
    buffer.save(machine(tmp_path) / "ras/errors.critical")
    assert "1 record lost, 1 of them unc" in perfbuf("health", tmp_path, status=WARNING).stdout


def test_what_cannot_be_read_is_never_called_healthy(tmp_path):
    for arguments in [tmp_path / "absent"], [tmp_path], ["--bad"], ["--since", "bad"]:
        done = perfbuf("health", *arguments, status=UNKNOWN)
        assert done.stderr and "healthy" not in done.stdout
    (machine(tmp_path) / "mce/cpu1").write_bytes(bytes(8192))
    assert "cpu1: not a perf buffer" in perfbuf("health", tmp_path, status=UNKNOWN).stderr


def test_promtool_takes_the_metrics_whatever_the_label(tmp_path):
    def check(text):
        return subprocess.run([unpacked.debian("prometheus") / "usr/bin/promtool", "check",
                               "metrics"], input=text, text=True, capture_output=True).returncode

    machine(tmp_path, [(UNCORRECTED, DAY)], on_dimm(b'A"1\\\n\xff', range(12)))
    metrics = perfbuf("health", tmp_path, "--prometheus").stdout
    assert check(metrics) == 0 and check(metrics.replace('\\"', '"')) != 0
    assert "\nperfbuf_health_status 2\n" in metrics
    assert '",component="memory",severity="corrected"} 12\n' in metrics
    assert check(perfbuf("health", machine(tmp_path / "good"), "--prometheus").stdout) == 0
