# SPDX-License-Identifier: GPL-2.0
"""The reader library, on the host: rings, losses, and images that lie."""

import os
import random
import struct
import subprocess
import zlib

import pytest

import image
from image import Event, Image, objects, perfbuf, tick, tick_event, ticks
from rig.base.common import CHECKOUT


def numbers(shown):
    return [each["fields"]["number"] for each in shown if each["type"] == "sample"]


def count(shown, kind):
    return sum(each["count"] for each in shown if each["type"] == kind)


@pytest.mark.parametrize("seed", range(12))
def test_exactly_the_records_that_fit_and_the_count_of_the_rest(tmp_path, seed):
    rng = random.Random(seed)
    event = tick_event()
    buffer = Image([event], size=rng.choice([4096, 1 << 16, 1 << 18]))
    longest = rng.choice([1, 200, min(buffer.size - 100, 60000)])
    sizes = []
    while sum(sizes) < buffer.size * rng.choice([0.5, 1, 3.3]) or not sizes:
        data = tick(event, len(sizes), b"x" * rng.randint(1, longest))
        buffer.write(data)
        sizes.append(len(data))
    first = next(n for n in range(len(sizes)) if sum(sizes[n:]) <= buffer.size)

    shown = objects("show", buffer.save(tmp_path / "b"))
    assert numbers(shown) == list(range(first, len(sizes)))
    assert [each["count"] for each in shown if each["type"] != "sample"] == [first][:first]
    assert shown[0]["type"] == ("lost" if first else "sample")


@pytest.mark.parametrize("seed", range(4))
def test_buffers_are_merged_by_time(tmp_path, seed):
    rng = random.Random(seed)
    buffers = [Image([tick_event(id=cpu + 1)], cpu=cpu, size=1 << 16) for cpu in range(7)]
    for number in range(800):
        buffer = rng.choice(buffers[:-1])
        buffer.write(tick(buffer.events[0], number, cpu=buffer.cpu))
    for buffer in buffers:
        buffer.save(tmp_path / f"any-{buffer.cpu}")
    assert numbers(objects("show", tmp_path)) == list(range(800))


def test_a_full_ring_tells_its_loss_after_its_records(tmp_path):
    shown = objects("show", ticks(100, keep_oldest=True).save(tmp_path / "b"))
    assert numbers(shown) == list(range(56))
    assert (shown[-1]["type"], shown[-1]["cause"], shown[-1]["count"]) == ("lost", "dropped", 44)


def test_bytes_claimed_by_an_unfinished_write_are_not_delivered(tmp_path):
    buffer = ticks(100)
    buffer.write(tick(buffer.events[0], 100, b"y" * 300), publish=False)
    shown = objects("show", buffer.save(tmp_path / "b"))
    assert numbers(shown) == list(range(49, 100))
    assert count(shown, "lost") == 50


@pytest.mark.parametrize("size", [0, 12, 0xfff8])
def test_a_record_whose_size_lies_costs_the_older_ones_and_is_told(tmp_path, size):
    buffer = ticks(20)
    struct.pack_into("<H", buffer.ring, -72 * 8 + 6, size)
    shown = objects("show", buffer.save(tmp_path / "b"))
    assert (numbers(shown), count(shown, "damaged")) == (list(range(8, 20)), 8)


def test_records_that_were_overwritten_before_the_damage_are_not_blamed_on_it(tmp_path):
    buffer = ticks(1000)
    struct.pack_into("<H", buffer.ring, (-72 * 980 + 6) % 4096, 0)
    shown = objects("show", buffer.save(tmp_path / "b"))
    assert (numbers(shown), count(shown, "damaged"), count(shown, "lost")) == (
        list(range(980, 1000)), 36, 1000 - 56)


@pytest.mark.parametrize("offset", [6, 56], ids=["size", "content"])
def test_in_any_sealed_log_damage_costs_one_record(tmp_path, offset):
    text = image.TICK_FORMAT.replace("offset:8", "offset:20").replace("offset:16", "offset:4")
    event = tick_event(sealed=True, format=text,
                       sample_type=image.IDENTIFIER | image.TIME | image.CPU | image.RAW)
    buffer = Image([event])
    for number in range(20):
        raw = struct.pack("<H6xIQq", 77, 0, number, number)
        data = bytearray(event.sample(number + 1, raw=raw))
        struct.pack_into("<I", data, 44, zlib.crc32(data))
        data[offset] ^= 4 * (number == 7)
        buffer.write(data)
    shown = objects("show", buffer.save(tmp_path / "b"))
    assert (numbers(shown), count(shown, "damaged")) == ([*range(7), *range(8, 20)], 1)


def test_a_record_that_does_not_parse_costs_only_itself(tmp_path):
    event, other = tick_event(), tick_event(id=2)
    long_raw = bytearray(tick(event, 2))
    struct.pack_into("<I", long_raw, 40, 4000)
    buffer = Image([event, other])
    for data in (tick(event, 0), tick(tick_event(id=3), 1), long_raw, image.record(9, b""),
                 event.sideband(71, bytes(40), 1), tick(other, 3)):
        buffer.write(data)
    shown = objects("show", buffer.save(tmp_path / "b"))
    assert (numbers(shown), count(shown, "damaged")) == ([0, 3], 4)


def test_a_field_beyond_its_record_is_not_followed(tmp_path):
    event = tick_event()
    buffer = Image([event]).write(tick(event, 0, location=0xfff0fff0))
    [shown] = objects("show", buffer.save(tmp_path / "b"))
    assert "fields" not in shown and shown["raw"].startswith("4d00")


DESC = 2 * image.PAGE
EVENT = DESC + len(Image([]).descriptor())


@pytest.mark.parametrize("offset, form, value, message", [
    (image.CONTROL, "<Q", 1, "not a perf buffer"),
    (image.CONTROL, ">Q", image.MAGIC, "other byte order"),
    (image.VERSION, "<I", 3, "version 3"),
    (image.DATA_SIZE, "<Q", 0, "power of two"),
    (image.DATA_SIZE, "<Q", 4000, "power of two"),
    (image.DATA_SIZE, "<Q", 1 << 63, "out of bounds"),
    (image.DATA_OFFSET, "<Q", 2**64 - 4096, "out of bounds"),
    (image.DATA_OFFSET, "<Q", 0, "out of bounds"),
    (image.AUX_SIZE, "<Q", 1 << 40, "out of bounds"),
    (image.DESC_OFFSET, "<Q", 2**64 - 8, "truncated"),
    (image.DESC_SIZE, "<Q", 1 << 40, "bad size"),
    (image.DESC_SIZE, "<Q", 1 << 20, "truncated"),
    (image.DATA_HEAD, "<q", -4, "contradict"),
    (image.DATA_RESERVE, "<Q", 0, "contradict"),
    (image.DATA_RECORDS, "<Q", 1 << 60, "contradict"),
    (DESC, "<I", 0x4001, "does not start"),
    (DESC + 6, "<H", 0, "bad size"),
    (DESC + 6, "<H", 16, "too short"),
    (DESC + 16, "<i", 1 << 30, "CPU number"),
    (DESC + 28, "<I", 25, "build id"),
    (EVENT + 16, "<H", 0xfff0, "out of bounds"),
    (EVENT + 22, "<H", 0xfff0, "out of bounds"),
    (EVENT + 28, "<I", 1 << 20, "out of bounds"),
])
def test_an_image_that_lies_is_refused_by_name(tmp_path, offset, form, value, message):
    data = ticks(3).bytes()
    struct.pack_into(form, data, offset, value)
    (tmp_path / "liar").write_bytes(data)
    done = perfbuf("show", tmp_path / "liar", status=1)
    assert done.stdout == "" and message in done.stderr and "liar" in done.stderr


@pytest.mark.parametrize("size", [0, 100, 3000, 6000, 8200])
def test_a_truncated_buffer_does_not_cost_the_others(tmp_path, size):
    ticks(3).save(tmp_path / "good")
    (tmp_path / "short").write_bytes(ticks(3).bytes()[:size])
    assert numbers(objects("show", tmp_path, status=1)) == [0, 1, 2]
    assert "/short: " in perfbuf("list", tmp_path, status=1).stderr


def test_a_fifo_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert "not a regular file" in perfbuf("show", tmp_path, status=1).stderr


def test_unknown_descriptor_records_are_skipped(tmp_path):
    buffer = ticks(2, extra=image.record(0x4fff, b"from the future"))
    assert numbers(objects("show", buffer.save(tmp_path / "b"))) == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_mutated_images_never_crash(tmp_path, seed):
    rng = random.Random(seed)
    errors = image.mce_image(state=image.CRASHED, gaps=[(1, 2, 1)])
    for seq in range(30):
        errors.write(image.mce(seq))
    trace = image.pt_image(image.psb(5).ljust(4096, b"\0"), aux_head=64)
    trace.write(trace.events[1].sideband(image.RECORD_SWITCH_CPU_WIDE, bytes(8), 9))
    buffer = [ticks(70), errors, trace][seed]
    whole = buffer.bytes()
    desc = len(whole) - image.PAGE
    places = [*range(1024, 1088), *range(2048, 2136), *range(8192 - 150, 8192),
              *range(desc, desc + 260), *range(desc + 600, desc + 800)]
    statuses = set()
    for _ in range(20):
        data = bytearray(whole)
        for place in rng.sample(places, 3):
            data[place] = rng.choice([0, 1, 8, 0x7f, 0x80, 0xff, rng.randrange(256)])
        (tmp_path / "b").write_bytes(data)
        objects("show", tmp_path / "b", status=(0, 1))
        statuses.add(perfbuf("save", tmp_path / "b", "-o", tmp_path / "out",
                             status=(0, 1)).returncode)
    assert statuses == {0, 1}


def test_memory_does_not_follow_the_size_of_the_ring(tmp_path):
    def peak(size):
        event = Event(sample_type=image.TIME | image.CPU | image.PERIOD)
        buffer = Image([event], size=size, head=size, reserve=size, records=size // 32)
        buffer.ring = event.sample(1) * (size // 32)
        path = buffer.save(tmp_path / "b")
        with subprocess.Popen(image.command("show", path), stdout=subprocess.PIPE,
                              env=image.ENVIRONMENT) as process:
            lines = 0
            while lines < size // 32 - 10000:
                lines += process.stdout.read1().count(b"\n")
                assert process.poll() is None
            with open(f"/proc/{process.pid}/status") as status:
                [kilobytes] = [int(line.split()[1]) for line in status if "VmHWM" in line]
            assert lines + process.stdout.read().count(b"\n") == size // 32
        return kilobytes

    assert peak(32 << 20) - peak(1 << 20) < 4096


def test_a_lapped_reader_sees_no_torn_record_and_counts_the_rest(tmp_path):
    built = image.tool_directory()
    subprocess.run(["gcc", *image.SANITIZE, "-D_GNU_SOURCE", "-pthread", f"-I{built}/uapi",
                    f"-I{CHECKOUT}/tools/perfbuf/include", CHECKOUT / "tests/host/test_tool_race.c",
                    built / "libperfbuf.a", "-lz", "-o", tmp_path / "race"], check=True)
    # A reader copies the first whole, and takes the second a window at a time.
    for size, total in (4096, 3_000_000), (64 << 20, 3_000_000):
        path = Image([Event(sample_type=image.TIME)], size=size).save(tmp_path / "b")
        done = subprocess.run([tmp_path / "race", path, str(total)], capture_output=True,
                              text=True, timeout=120, env=image.ENVIRONMENT)
        assert done.returncode == 0, done.stderr
        delivered, lost, batched = map(int, done.stdout.split())
        assert delivered + lost == total and batched
        assert lost or size > 4096


@pytest.mark.parametrize("read_format, values, sound", [
    (0, [5], True), (0b10111, [5, 1, 1, 9, 0], True), (0b01101, [2, 1, 5, 9, 6, 10], True),
    (0b01000, [1 << 61, 5], False), (0b01100, [4, 5, 9], False)])
def test_the_counts_in_a_sample_are_passed_over(tmp_path, read_format, values, sound):
    """PERF_SAMPLE_READ, in front of the raw data: one counter, a group, and groups that lie."""
    event = tick_event(read_format=read_format)
    plain, fixed = tick(event, 7), 40
    event.sample_type |= 1 << 4
    counts = b"".join(value.to_bytes(8, "little") for value in values)
    sample = image.record(image.RECORD_SAMPLE, plain[8:fixed] + counts + plain[fixed:])
    path = Image([event]).write(sample).save(tmp_path / "b")
    shown = objects("show", path, status=(0, 1))
    assert [list(each["fields"].values())[0] for each in shown if each["type"] == "sample"] == [
        7] * sound
    assert [each["count"] for each in shown if each["type"] == "damaged"] == [1] * (not sound)
