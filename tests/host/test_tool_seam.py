# SPDX-License-Identifier: GPL-2.0
"""Where a trace ends that a reset has cut off: in a real recording, and in one made like it."""

import bisect
import functools
import itertools
import random
import re
import struct
from dataclasses import dataclass

import pytest

import image
import ptperf
from image import ENDED, objects
from rig.base.common import CHECKOUT
from test_tool_dump_trace import ring_of

RECORDING = CHECKOUT.parent / "shared/data/perf.data.intel_pt-4.14"
PSB = b"\x02\x82" * 8
RATIO, PERIOD = 50, 3  # of the TSC to the crystal, and of MTCs
WORD = 1 << 56


@dataclass
class Stream:
    data: bytearray
    packets: list  # of (offset, name)
    ring: int

    def at(self, *names):
        return [offset for offset, name in self.packets if name in names]

    def move_tscs(self, start, end, by):
        for at in self.at("TSC"):
            if start <= at < end:
                tsc = int.from_bytes(self.data[at + 1:at + 8], "little")
                self.data[at + 1:at + 8] = ((tsc + by) % WORD).to_bytes(7, "little")

    def give_to_guest(self, start, end, offset):
        """From one PIP to another"""
        self.move_tscs(start, end, offset)
        for at in self.at("PIP"):
            self.data[at + 2] |= start <= at < end


@functools.cache
def recorded():
    text = ptperf.script(RECORDING, "-D").rpartition("Intel Processor Trace data")[2]
    return ptperf.raw_trace(RECORDING)[12_240:], [
        (int(offset, 16), name) for offset, name in re.findall(
            r"^\.  ([0-9a-f]{8}): (?: [0-9a-f]{2})+ +([A-Z][\w.]+)", text, re.M)]


@functools.cache
def generated():
    generator, data, packets, synced = random.Random(1), bytearray(), [], -4096

    def add(name, packet):
        packets.append((len(data), name))
        data.extend(packet)

    for mtc in range(5000, 6200):
        if generator.randrange(100):
            add("MTC", bytes([0x59, mtc % 256]))
        if len(data) >= synced + 4096:
            synced, ctc = len(data), mtc << PERIOD
            add("PSB", PSB)
            add("PIP", b"\x02\x43" + bytes(6))
            add("TSC", b"\x19" + (ctc * RATIO).to_bytes(7, "little"))
            add("TMA", image.tma(ctc % 65536))
            add("PSBEND", b"\x02\x23")
        if not generator.randrange(10):
            add("PIP", b"\x02\x43" + bytes(6))
        for _ in range(generator.randrange(20)):
            add("TNT", bytes([generator.randrange(4, 256, 2)]))
            add("TIP", b"\x4d" + generator.randbytes(4))
    return data, packets


@pytest.fixture(params=["generated", pytest.param("real", marks=pytest.mark.shared)])
def stream(request):
    data, packets = generated() if request.param == "generated" else recorded()
    return Stream(bytearray(data), packets, 16 << 10 if request.param == "generated" else 64 << 10)


def cuts_of(stream, generator, count):
    """Not so soon after a PSB that it is torn, which would leave open where the trace starts"""
    psbs = stream.at("PSB")
    places = (generator.randrange(stream.ring + 1, len(stream.data)) for _ in itertools.count())
    return list(itertools.islice(
        (cut for cut in places if not any(0 <= cut - at < 100 for at in psbs)), count))


def ends_of(stream, cuts, directory, psbs=None):
    """Where in the stream each is found to end, or None if the tool says that it cannot tell."""
    psbs = psbs or stream.at("PSB")
    for cpu, cut in enumerate(cuts):
        buffer = image.pt_image(ring_of(stream.data[:cut], stream.ring), aux_seq=1, state=ENDED,
                                cpu=cpu)
        buffer.events[0].config |= 0x200 | PERIOD << 14
        buffer.extra = buffer.extra.replace(struct.pack("<2Q", 2, 1), struct.pack("<2Q", RATIO, 1))
        buffer.save(directory / f"cpu{cpu}")
    done = image.perfbuf("show", directory, "--json", "-n", 1)
    unsure = set(map(int, re.findall(r"cpu(\d+): .*its order and its end are not known",
                                     done.stderr)))
    sizes = {item["cpu"]: item["size"] for item in image.parse(done.stdout, "trace")}
    return [None if cpu in unsure else
            psbs[bisect.bisect_left(psbs, cut - stream.ring)] + sizes[cpu]
            for cpu, cut in enumerate(cuts)]


def count_short(stream, cuts, ends):
    """No end is in the older lap. Returns how many lack more than a dropped MTC explains."""
    assert not [(cut, end) for cut, end in zip(cuts, ends) if end > cut]
    mtcs, tscs = stream.at("MTC"), stream.at("TSC")
    in_sequence = [after + 2 for before, after in itertools.pairwise(mtcs)
                   if (stream.data[after + 1] - stream.data[before + 1]) % 256 == 1]
    proofs = sorted(in_sequence + tscs)
    return sum(end < proofs[bisect.bisect_right(proofs, cut - 24) - 1]
               for cut, end in zip(cuts, ends))


def test_the_end_is_never_in_the_older_lap(stream, tmp_path, budget):
    cuts = cuts_of(stream, budget.random, 1000 if stream.ring > 16 << 10 else 300)
    short = count_short(stream, cuts, ends_of(stream, cuts, tmp_path))
    budget.report(f"{short} of {len(cuts)} end early, as the older lap's MTCs might fit by chance")
    assert short < len(cuts) * 0.04


def test_a_dropped_mtc_costs_only_the_packets_up_to_the_next(stream, tmp_path):
    mtcs = stream.at("MTC")
    after_drop = [index for index in range(1, len(mtcs) - 2) if mtcs[index] > stream.ring and
                  (stream.data[mtcs[index] + 1] - stream.data[mtcs[index - 1] + 1]) % 256 == 2]
    cuts = [mtcs[index + 1] + 2 for index in after_drop]
    assert len(cuts) > 4
    assert sum(end != cut for cut, end in zip(cuts, ends_of(stream, cuts, tmp_path))) <= 1


@pytest.mark.parametrize("offset", [123_456_789, -1_234_567_890_123], ids=["ahead", "behind"])
def test_the_tsc_of_a_guest_does_not_move_the_end(stream, tmp_path, budget, offset):
    psbs, pips = stream.at("PSB"), stream.at("PIP")
    outside = [at for at in pips if not any(0 < at - psb < 100 for psb in psbs)]
    for psb in psbs[1::2]:
        index = bisect.bisect(outside, psb)
        if 0 < index < len(outside) - 1:
            stream.give_to_guest(outside[index - 1], outside[index + 1], offset)
    of_host = [at for at in psbs if not stream.data[pips[bisect.bisect(pips, at)] + 2] & 1]
    assert 2 < len(of_host) < len(psbs) - 2

    cuts = cuts_of(stream, budget.random, 100)
    assert count_short(stream, cuts, ends_of(stream, cuts, tmp_path, of_host)) < 10


def test_a_tsc_whose_56_bits_wrap(stream, tmp_path, budget):
    cuts = cuts_of(stream, budget.random, 50)
    before = ends_of(stream, cuts, tmp_path)
    middle = stream.at("TSC")[len(stream.at("TSC")) // 2]
    stream.move_tscs(0, len(stream.data),
                     -int.from_bytes(stream.data[middle + 1:middle + 8], "little"))
    assert ends_of(stream, cuts, tmp_path) == before


@pytest.mark.parametrize("jump", [987_654_321, -987_654_321, -300_007],
                         ids=["forward", "back", "back-a-little"])
def test_a_tsc_that_jumps(stream, tmp_path, budget, jump):
    psbs = stream.at("PSB")
    stream.move_tscs(psbs[len(psbs) // 2], len(stream.data), jump)
    cuts = cuts_of(stream, budget.random, 100)
    found = [pair for pair in zip(cuts, ends_of(stream, cuts, tmp_path)) if pair[1]]
    assert len(found) > 90 and count_short(stream, *zip(*found)) < 10


def test_a_mtc_of_the_older_lap_before_the_clocks_were_off_proves_nothing(tmp_path):
    def stamp(time, ctc):
        return b"\x19" + time.to_bytes(7, "little") + image.tma(ctc)

    newer = PSB + stamp(2000, 0) + b"\x02\x23"
    ring = (newer + b"\x06\x59\x01" + b"\x06\x59\x02\x06" + stamp(1000, 77)).ljust(2048, b"\x06")
    ring += image.psb(1001).ljust(2048, b"\x06")
    path = image.pt_image(ring, aux_seq=1, state=ENDED).save(tmp_path / "cpu0")
    assert [item["size"] for item in objects("show", path) if item["type"] == "trace"] == [
        2048 + len(newer)]
