# SPDX-License-Identifier: GPL-2.0
"""The machine-check log on a server: storms, followers, CPU hotplug, clocks and restarts."""

import random
import re
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from mcelog import (INTEL, RECORD_SIZE, Cursor, Reader, addresses, errors, expected, follower,
                    identity, lost, parse, poll, registers, seconds, set_online, show, wait_until)
from rig.base.common import CHECKOUT
from rig.vm import mce
from rig.vm.guest import Guest

KEPT = (256 << 10) // RECORD_SIZE
LATE_CPU = 2
ERROR = mce.INTEL_CORRECTED


@pytest.fixture(scope="module")
def guest():
    """Linux 7.3 prints a line of level 6 for each error, which is most of a storm's time.

    The collector of corrected errors would keep some from /dev/mcelog.
    """
    with Guest(cpu=INTEL, smp=3, append="maxcpus=2 loglevel=6 ras=cec_disable", timeout=600,
               qemu_args=["-rtc", "base=2024-05-01T12:00:00"]) as guest:
        yield guest


def now(guest):
    return float(guest.run("/usr/bin/date +%s.%N").stdout)


def test_a_follower_prints_a_single_error_at_once(guest):
    with follower(guest) as reader:
        for count, cpu in enumerate((0, 1, 0), 1):
            poll(guest, ERROR, cpu)
            assert registers(reader.errors(count))[count - 1:] == [expected(ERROR, cpu)]


def assert_sleeps(guest, reader):
    """It waits with no time limit, and does not run meanwhile."""
    reader.wait_idle()
    look = f"grep ctxt_switches /proc/{reader.pid}/status"
    before, after = guest.run(f"{look}; echo; usleep 500000; {look}").stdout.split("\n\n")
    assert before.split() == after.split()
    number, _, _, timeout, *_ = guest.run(f"cat /proc/{reader.pid}/syscall").stdout.split()
    assert (number, timeout[-8:]) == ("7", "ffffffff")  # poll(..., -1)


def test_an_idle_follower_makes_no_wakeups(guest):
    with follower(guest) as reader:
        poll(guest, ERROR)
        reader.errors(1)
        assert_sleeps(guest, reader)


def test_a_follower_outlasts_an_offline_cpu_and_gets_what_its_bank_held(guest):
    with follower(guest) as reader:
        set_online(guest, 1, False)
        try:
            poll(guest, ERROR)
            reader.errors(1)
            assert_sleeps(guest, reader)
            mce.set_bank(guest, mce.AMD_CORRECTED, cpu=1)
        finally:
            set_online(guest, 1)
        items = reader.errors(2)
        assert registers(items) == [expected(ERROR), expected(mce.AMD_CORRECTED, 1)]
        assert not items[1]["boot"] and reader.stderr() == ""


def test_a_follower_picks_up_a_cpu_that_first_comes_online_later(guest):
    with follower(guest) as reader:
        assert f"cpu{LATE_CPU}" not in guest.run("ls /sys/fs/perf/mce").stdout
        mce.set_bank(guest, mce.AMD_CORRECTED, LATE_CPU)
        set_online(guest, LATE_CPU)
        assert reader.errors(1)[0]["boot"]
        poll(guest, ERROR, LATE_CPU)
        assert registers(reader.errors(2)) == [expected(mce.AMD_CORRECTED, LATE_CPU),
                                               expected(ERROR, LATE_CPU)]


def test_every_consumer_gets_the_same_errors(guest):
    tracing = "/sys/kernel/tracing"
    wanted = [expected(each) for each in mce.REAL]
    guest.run(f"echo 1 >{tracing}/events/mce/mce_record/enable")
    with follower(guest) as one, follower(guest) as two, Reader(guest, "mcelog_read") as legacy:
        guest.run(" && ".join(mce.injector_command(each) for each in mce.REAL))
        assert registers(one.errors(5)) == wanted
        assert two.errors(5) == one.errors(5)
        assert legacy.text(5).splitlines() == [" ".join(map(str, each)) for each in wanted]
    trace = guest.run(f"echo 0 >{tracing}/events/mce/mce_record/enable; cat {tracing}/trace").stdout
    assert [(int(cpu), int(bank), *(hex(int(value, 16)) for value in values))
            for cpu, bank, *values
            in re.findall(r"CPU: (\d+),.* MC(\d+): (\w+),.* ADDR: (\w+), MISC: (\w+)", trace)] \
        == wanted


def test_all_of_a_burst_of_1000_are_kept(guest):
    cursor = Cursor(guest)
    guest.run("taskset -c 0 mce_storm 0 1000")
    items = cursor.news()
    assert addresses(items) == list(range(1000)) and len(items) == 1000


def test_of_100000_the_newest_are_kept_the_rest_counted_and_an_uncorrected_one_stays(guest):
    cursor = Cursor(guest)
    guest.run(f"taskset -c 1 sh -c '{mce.injector_command(mce.INTEL_CONSUMED)} && "
              "mce_storm 0 100000'", timeout=300)
    first, loss, *rest = cursor.news()
    assert registers([first]) == [expected(mce.INTEL_CONSUMED)]
    assert (loss["type"], loss["cause"], loss["count"]) == ("lost", "overwritten", 100000 - KEPT)
    assert addresses(rest) == list(range(100000 - KEPT, 100000)) and len(rest) == KEPT
    assert rest[-1]["seq"] - first["seq"] == 100000


def test_a_follower_that_is_lapped_counts_what_it_missed(guest):
    with follower(guest) as reader:
        guest.run(f"kill -STOP {reader.pid}; taskset -c 0 mce_storm 0 2000; "
                  f"kill -CONT {reader.pid}; taskset -c 0 mce_storm 2000 2000")
        wait_until(guest, f"""tail -n 1 {reader.path} | grep -q '"addr":"{3999:#x}"'""")
        reader.wait_idle()
        items = parse(reader.text())
    assert lost(items) >= 2000 - KEPT
    assert len(errors(items)) + lost(items) == 4000
    assert addresses(items) == sorted(set(addresses(items)))


def test_a_killed_reader_misses_nothing_and_its_repeats_have_one_identity(guest):
    """The first one dies with half of its output stuck in a pipe, the others at any moment."""
    command = f"perfbuf show mce --follow --json {Cursor(guest).option}"
    guest.run("taskset -c 0 mce_storm 0 300 && mkdir killed && mkfifo pipe")
    guest.run(f"{command} >pipe & exec 3<pipe; "
              "until grep -q pipe_write /proc/$!/wchan; do usleep 10000; done; "
              "kill -9 $!; wait; cat <&3 >killed/0")
    guest.run("(taskset -c 0 mce_storm 300 300 2000; touch killed.done) >/dev/null &")
    delays = random.Random(1).choices(range(300_000), k=8)
    for number, delay in enumerate(delays, 1):
        guest.run(f"{command} >killed/{number} & usleep {delay}; kill -9 $!; wait")
    wait_until(guest, "[ -e killed.done ]")
    guest.run(f"{command.replace('--follow', '')} >killed/9")

    outputs = [guest.run(f"cat killed/{number}").stdout for number in range(10)]
    runs = [parse(text[:text.rfind("\n") + 1]) for text in outputs]
    items = [item for run in runs for item in run]
    distinct = {identity(item): item for item in items}
    assert addresses(distinct.values()) == list(range(600))
    assert all(item == distinct[identity(item)] for item in items)
    assert 0 < len(runs[0]) < 300 and Counter(map(identity, items))[identity(items[0])] > 1


def test_systemd_accepts_the_units_and_the_mount_works(guest, tmp_path):
    for template in (CHECKOUT / "tools/perfbuf").glob("*.in"):
        if template.stem.endswith((".service", ".mount")):
            (tmp_path / template.stem).write_text(
                template.read_text().replace("@bindir@", str(guest.bundle / "bin")))
    units = sorted(tmp_path.iterdir())
    verdict = subprocess.run(["systemd-analyze", "verify", "--man=no", *units], timeout=60,
                             capture_output=True, text=True)
    assert len(units) == 3
    assert verdict.returncode == 0 and str(tmp_path) not in verdict.stderr, verdict.stderr

    settings = dict(re.findall(r"^(\w+)=(.*)", (tmp_path / "sys-fs-perf.mount").read_text(), re.M))
    guest.run("umount /sys/fs/perf && "
              + "mount -t {Type} -o {Options} {What} {Where}".format_map(settings))
    guest.run("perfbuf show mce --summary")


def timed_poll(guest):
    before = now(guest)
    poll(guest, ERROR)
    return before, now(guest)


def assert_times(items, windows):
    assert len(items) == len(windows)
    for item, (before, after) in zip(items, windows):
        assert before <= seconds(item) <= after


def test_times_are_right_across_a_stepped_clock(guest):
    cursor, windows = Cursor(guest), [timed_poll(guest)]
    for step in (86400, -2 * 86400, 86400):
        guest.run(f"date -s @{int(now(guest)) + step}")
        windows.append(timed_poll(guest))
    assert_times(cursor.news(), windows)


def test_times_are_right_across_suspend(guest, monkeypatch):
    """The guest sleeps for a year, and an error is in a bank when it wakes."""
    monitor = guest.monitor

    def wake_late(command):
        if command == "system_wakeup":
            monitor("o /b 0x70 9")  # the year of the RTC
            monitor("o /b 0x71 0x25")
            monitor(mce.bank_command(ERROR, 0))
        return monitor(command)

    cursor, asleep = Cursor(guest), timed_poll(guest)
    monkeypatch.setattr(guest, "monitor", wake_late)
    guest.suspend()
    awake = timed_poll(guest)
    almost_a_year = timedelta(days=364).total_seconds()
    assert_times(errors(cursor.news()), [asleep, (asleep[1] + almost_a_year, awake[0]), awake])


def test_text_is_in_local_time(guest):
    cursor = Cursor(guest)
    window = timed_poll(guest)
    line = guest.run(f"TZ=XXX-5:30 perfbuf show mce {cursor.option}").stdout
    shown = datetime.fromisoformat(line[:19]).replace(tzinfo=timezone(timedelta(hours=5.5)))
    assert int(window[0]) <= shown.timestamp() <= window[1]


def test_since_and_cpu_select(guest):
    cursor = Cursor(guest)
    sent = [(replace(ERROR, addr=number << 12), number % 2) for number in range(4)]
    for error, cpu in sent:
        poll(guest, error, cpu)
    items = cursor.news()
    assert registers(items) == [expected(*each) for each in sent]
    # Earlier tests have stepped the clock, so that older records may have later times.
    since = f"--since {items[2]['time']}"
    for options, wanted in ((since, items[2:]), (f"{since} --cpu 1", items[3:]),
                            (f"--since {items[0]['time']} --cpu 0", items[::2])):
        selected = errors(show(guest, options))
        assert [item for item in selected if item in items] == wanted
        assert min(map(seconds, selected)) == seconds(wanted[0])


def test_the_summary_points_at_the_failing_part(guest):
    cursor, other = Cursor(guest), Cursor(guest)
    for offset in (0, 0x40, 0x80):
        poll(guest, replace(ERROR, addr=ERROR.addr + offset), cpu=1)
    guest.run(mce.injector_command(mce.INTEL_CONSUMED))
    times = [item["time"] for item in other.news()]
    failing, once = (3, 0, times[0], times[2]), (1, 1, times[3], times[3])
    assert [(each["by"], each.get(each["by"]),
             *(each[key] for key in ("count", "uncorrected", "first", "last")))
            for each in cursor.news("--summary")] == [
        ("total", None, 4, 1, times[0], times[3]), ("socket", 0, 4, 1, times[0], times[3]),
        ("cpu", 1, *failing), ("cpu", 0, *once),
        ("bank", 3, *failing), ("bank", 1, *once),
        ("severity", "corrected", *failing), ("severity", "uncorrected", *once),
        ("page", "0x1efa4c7c000", *failing), ("page", "0x8158f58000", *once)]


def test_a_cursor_knows_a_new_boot(guest):
    command = "perfbuf show mce --json --cursor /share/cursor"
    guest.run("perfbuf show mce --summary --cursor /share/cursor")
    poll(guest, ERROR)
    old, = parse(guest.run(command).stdout)

    guest.reset()
    guest.run("taskset -c 0 mce_storm 0 3")
    result = guest.run(command)
    assert "from another boot" in result.stderr
    items = parse(result.stdout)
    assert addresses(items) == [0, 1, 2] and len(items) == 3
    assert items[0]["boot_id"] == guest.run("cat /proc/sys/kernel/random/boot_id").stdout.strip()
    assert items[0]["boot_id"] != old["boot_id"]
    result = guest.run(command)
    assert (result.stdout, result.stderr) == ("", "")
