# SPDX-License-Identifier: GPL-2.0
"""A record has the time that the wall clock showed then, whatever the clock did later."""

import calendar
import struct
import time

import pytest

import crash
import image
from crash import CHAIN, Machine
from detached import LSEEKS
from image import EPOCH, SECOND

MILLISECOND = SECOND // 1000
DAY = 24 * 3600
CLOCKS = {"perf": "", "monotonic": "-k monotonic", "raw": "-k monotonic_raw"}


def nanoseconds(text):
    seconds, fraction = text.rstrip("Z").split(".")
    return calendar.timegm(time.strptime(seconds, "%Y-%m-%dT%H:%M:%S")) * SECOND + int(fraction)


def misses(samples, marks):
    """How far the time of each is from the two readings of the clock around it."""
    shown = {int(str(each["fields"]["offset"]), 0): nanoseconds(each["time"]) for each in samples}
    assert set(shown) == {before for before, _ in marks}
    return [max(before - shown[before], shown[before] - after, 0) for before, after in marks]


def run_steps(machine, steps):
    lines = machine.run(f"wall_clock {steps}").stdout.splitlines()
    return [tuple(map(int, line.split())) for line in lines]


@pytest.fixture(scope="module")
def machine():
    with Machine(append=f"{crash.REGION} mce=nobootlog") as machine:
        yield machine


def samples(machine, log):
    return crash.parse(machine.run(f"perfbuf show {log} --json").stdout, "sample")


@pytest.mark.surviving_ram
def test_steps_steering_and_suspend_with_no_reader(machine):
    for name, option in CLOCKS.items():
        machine.run(f"perf-patched record --detach {name} --survive -a -m 8 {option} {LSEEKS}")
    marks = run_steps(machine, f"mark step={400 * DAY} mark step=-3600 mark step=2 mark step=2 "
                               "mark pace=5 sleep=400 mark sleep=400 mark "
                               "pace=-5 sleep=400 mark pace=0 sleep=400 mark")
    machine.suspend(asleep=3)
    marks += run_steps(machine, "mark step=60 mark sleep=100")
    assert marks[-2][0] - marks[-3][1] > SECOND

    machine.reset()
    for name in CLOCKS:
        assert max(misses(samples(machine, f"last-boot/{name}"), marks)) < MILLISECOND, name


def test_more_changes_than_the_history_has_spans(machine):
    """Merging costs old records a little of the steering, and none of the steps."""
    machine.run(f"perf-patched record --detach steered -a -m 8 {LSEEKS}")
    steering = "pace=1 sleep=150 mark pace=-1 sleep=150 mark " * 4
    marks = run_steps(machine, f"{steering} step={DAY} mark " * 6 + "pace=0 sleep=300 mark")
    found = misses(samples(machine, "steered"), marks)
    assert max(found) < 10 * MILLISECOND and found[-1] < MILLISECOND

    descriptor = machine.run(f"cat {crash.ROOT}/steered/cpu0").stdout_bytes
    at = descriptor.index(struct.pack("<IHH", 0x4009, 0, 16 + 32 * 24))
    assert struct.unpack_from("<Q", descriptor, at + 8) == (32,)
    assert any(error for *_, error in struct.iter_unpack("<QQiI", descriptor[at + 16:at + 784]))


def wall_clock(*spans):
    body = b"".join(struct.pack("<QQiI", *span) for span in spans)
    return image.record(0x4009, struct.pack("<Q", len(spans)) + body.ljust(32 * 24, b"\0"))


def test_the_reader_follows_the_spans(tmp_path):
    year, event = 365 * DAY * SECOND, image.Event()
    buffer = image.Image([event], extra=wall_clock(
        (10 * SECOND, EPOCH, 0, 0), (20 * SECOND, EPOCH + 5, -(1 << 20), 2500),
        (2 * year, EPOCH + year, 0, 11_000_000), (3 * year, 2 * EPOCH, 1 << 12, 900)))
    expected = {SECOND: EPOCH - 9 * SECOND, 20 * SECOND - 1: EPOCH + 10 * SECOND - 1,
                20 * SECOND + year: EPOCH + 5 + year + (-year >> 12), 2 * year + 1: None,
                4 * year: 2 * EPOCH + year + (year >> 20)}
    for when in expected:
        buffer.write(event.sample(when))
    shown = image.objects("show", buffer.save(tmp_path / "cpu0"))
    assert [each["time"] and nanoseconds(each["time"]) for each in shown] == [*expected.values()]
    assert [each.get("time_error_ms") for each in shown] == [None, None, 3, None, None]
    assert image.perfbuf("show", tmp_path / "cpu0").stdout.count(" (within 3 ms) ") == 1


def test_too_many_spans_are_refused(tmp_path):
    spans = bytearray(wall_clock())
    spans[8] = 33
    path = image.Image([image.Event()], extra=bytes(spans)).save(tmp_path / "cpu0")
    assert "over 32 spans" in image.perfbuf("show", path, status=1).stderr


@pytest.mark.surviving_ram
def test_a_trace_after_2_to_the_55_cycles_with_no_reader():
    """One CPU, as two would see the jump apart."""
    quiet = "nowatchdog rcupdate.rcu_cpu_stall_suppress=1 sysctl.kernel.hung_task_timeout_secs=0"
    with Machine(append=f"{crash.BOOT} {quiet}", smp=1) as machine:
        began = int(machine.run("date +%s").stdout)
        for part in range(1, 7):
            assert not machine.monitor(f"qom-set /machine tsc-offset {part << 53}")
            machine.run("sleep 0.1")
        now = int(machine.run("date +%s").stdout)
        assert now - began > 100 * DAY

        machine.crash("panic", 0)
        remains = machine.collect()
        remains.trace("vmcore").after(0, [*CHAIN, "test_crash_panic"])
        ending, = crash.objects("show", remains.vmcore, "--log", "pt", kind="trace")
        assert abs(nanoseconds(ending["time"]) / SECOND - now) < 600
