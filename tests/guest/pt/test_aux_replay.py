# SPDX-License-Identifier: GPL-2.0
"""Known bytes go through a detached buffer of the test PMU, on a CPU without Intel PT."""

import json
import random

import pytest

from ptperf import raw_trace
from rig.base.common import CHECKOUT
from rig.vm.guest import Guest

RECORDING = CHECKOUT.parent / "shared/data/perf.data.intel_pt-4.14"
LOG = "/sys/fs/perf/replay"
KEEP_OLDEST = 1
KIB = 1024


@pytest.fixture(scope="module")
def guest():
    with Guest(cpu="Skylake-Server") as guest:
        guest.run("mount -t perffs none /sys/fs/perf && modprobe test_perf_buffer")
        yield guest
        guest.run("rmmod test_perf_buffer")


class Replay:
    def __init__(self, guest):
        self.guest = guest

    def detach(self, size, flags=0, cpu=1):
        self.guest.run(f"aux_detach {LOG}/cpu{cpu} "
                       f"$(cat /sys/bus/event_source/devices/test_perf_buffer/type) "
                       f"{cpu} {size} {flags}")

    def feed(self, data, cpu=1, check=True):
        (self.guest.share / "in").write_bytes(data)
        return self.guest.run(f"taskset -c {cpu} dd if=/share/in bs=5000 "
                              "of=/sys/kernel/debug/test_perf_buffer/aux", check=check)

    def saved(self, source="replay"):
        return self.guest.run(f"perfbuf save {source} --aux -o /tmp/aux >&2 && "
                              "cat /tmp/aux").stdout_bytes

    def expect(self, data):
        """The log gives these bytes while it runs, and a copy does when it is gone."""
        assert self.saved() == data
        self.guest.run(f"cp -r {LOG} /tmp/copy && rm {LOG}/*")
        assert self.saved("/tmp/copy") == data


@pytest.fixture
def replay(guest):
    guest.run(f"mkdir {LOG}")
    yield Replay(guest)
    guest.run(f"rm -rf {LOG} /tmp/copy")


@pytest.fixture(params=["generated", pytest.param("real", marks=pytest.mark.shared)])
def trace(request):
    if request.param == "generated":
        return random.Random(1).randbytes(150_001)
    data = raw_trace(RECORDING)
    assert len(data) == 12_240 + 137_728
    return data


def test_a_trace_that_fits_comes_out_identical(replay, trace):
    replay.detach(256 * KIB)
    replay.feed(trace)
    replay.expect(trace)


def test_a_wrapped_ring_gives_the_exact_suffix(replay, trace):
    replay.detach(32 * KIB)
    replay.feed(trace[:50_000])
    assert replay.saved() == trace[:50_000][-32 * KIB:]
    replay.feed(trace[50_000:])
    replay.expect(trace[-32 * KIB:])


def test_a_ring_that_keeps_the_oldest_gives_the_exact_prefix(replay, trace):
    replay.detach(32 * KIB, KEEP_OLDEST)
    assert "error writing" in replay.feed(trace, check=False).stderr
    assert "full" in replay.guest.run("perfbuf list replay").stdout
    # The core keeps a byte free between the head and the tail.
    replay.expect(trace[:32 * KIB - 1])


@pytest.mark.parametrize("size", [4 * KIB, 8 * KIB + 1])
def test_zeros_are_data_too(replay, size):
    data = bytes(size - 1) + b"\x01"
    replay.detach(4 * KIB)
    replay.feed(data)
    replay.expect(data[-4 * KIB:])


def test_recording_goes_on_after_suspend_and_shows_the_gap(replay):
    data = random.Random(2).randbytes(6000)
    for cpu in 0, 1:
        replay.detach(8 * KIB, cpu=cpu)
        replay.feed(data[:1000], cpu)
    replay.guest.suspend()

    for cpu in 0, 1:
        replay.feed(data[1000:], cpu)
        shown = replay.guest.run(f"perfbuf show --json {LOG}/cpu{cpu}").stdout
        gaps = [each for each in map(json.loads, shown.splitlines()) if each["type"] == "gap"]
        assert len([gap for gap in gaps if "offline" in gap["state"]]) == 1
        assert replay.saved(f"{LOG}/cpu{cpu}") == data
