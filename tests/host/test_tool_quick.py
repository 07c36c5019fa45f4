# SPDX-License-Identifier: GPL-2.0
"""The quick ways of show and save give what the general ways do."""

import random
import struct

import pytest

import image
from image import CPU, IDENTIFIER, IP, PERIOD, RAW, SECOND, TID, TIME, Image, objects, perfbuf

FIELDS = [("u8", "b", 1), ("s8", "sb", 1), ("u16", "h", 2), ("unsigned int", "u", 4),
          ("int", "i", 4), ("u64", "q", 8), ("long", "l", 8), ("void *", "p", 8),
          ("char", "name[8]", 8), ("__data_loc char[]", "label", 4)]
PIECES = [
    *((f"%{conversion}", f"REC->{field}") for field in ("b", "h", "u", "i", "q", "l")
      for conversion in "d u x 03d 08x ld lu llx 016lld 5d #x hd".split()),
    ("%s", "REC->name"), ("%4s", "REC->name"), ("%s", "__get_str(label)"),
    ("%pS", "REC->p"), ("%s", 'REC->b & 1 ? "a,b" : "c)"'), ("%d", "REC->b + REC->h"),
    ("%s", '__print_flags(REC->u, "|", { 1, "A" }, { 2, "B" })'), ("%d", "REC->name[1]"),
    ("%s", '__print_symbolic(REC->h, { 0, "none" }, { 1, "one" })'), ("%u", "(u8)REC->q"),
    ("%s", "__print_hex(REC->name, REC->b & 7)")]


def texts(path, lead, pieces, raws):
    lines, offset = [], 8
    for kind, name, size in FIELDS:
        lines.append(f"\tfield:{kind} {name};\toffset:{offset};\tsize:{size};"
                     f"\tsigned:{int(kind in ('s8', 'int', 'long'))};\n")
        offset += size
    event = image.tick_event(format=(
        f'name: tick\nID: 77\nformat:\n{image.COMMON_FIELDS}\n{"".join(lines)}\nprint fmt: '
        f'"{lead}{" x=".join(each[0] for each in pieces)}.", '
        f'{", ".join(each[1] for each in pieces)}\n'))
    buffer = Image([event], size=1 << 16)
    for raw in raws:
        buffer.write(event.sample(SECOND, raw=raw))
    return [item["text"] for item in objects("show", buffer.save(path))]


@pytest.mark.parametrize("half", [0, 1])
def test_a_format_that_is_cut_up_prints_as_the_whole_does(tmp_path, half):
    """One with a percent sign is left to libtraceevent."""
    generator = random.Random(half)
    raws = [struct.pack("<H6x", 77) + b"".join(
        generator.choice([generator.randbytes(size), b"\xff" * size, bytes(size - 1) + b"\x80",
                          bytes([generator.randrange(3)]).ljust(size, b"\0")])
        for _, _, size in FIELDS[:-1]) + struct.pack("<HH", 56, generator.randrange(6))
        + b"text\0" for _ in range(300)]
    cut = texts(tmp_path / "cut", "", PIECES[half::2], raws)
    assert len(set(cut)) == 300 and "FAILED" not in cut[0]
    assert ["%" + text for text in cut] == texts(tmp_path / "whole", "%%", PIECES[half::2], raws)


@pytest.mark.parametrize("piece, expected", [
    (("%s", 'REC->b == 2 ? "two" : REC->b == 1 ? "one" : "other"'), ["other", "one", "two"]),
    (("%s", '(REC->b ? (REC->b == 1 ? "a?" : ":b") : "c")'), ["c", "a?", ":b"]),
    (("%s", '__get_str(label)[0] ? "full" : "empty"'), ["empty", "full", "full"]),
    (("%s", "mc_event_error_type(REC->b)"), ["Corrected", "Uncorrected", "Deferred"]),
    (("%s", "__print_array(REC->name, 2, 4)"), ["{0x0,0x0}", "{0x1010101,0x1010101}",
                                                "{0x2020202,0x2020202}"]),
    (("%s", "__print_array(REC->name, (1 + 1), 4)"), ["{0x0,0x0}", "{0x1010101,0x1010101}",
                                                      "{0x2020202,0x2020202}"]),
    (("%s", "__print_dynamic_array(label, sizeof(u8))"), ["{0x0,0x0}", "{0x1,0x0}", "{0x2,0x0}"]),
    (("%3d", "REC->sb"), ["  0", " -1", " -2"]), (("%x", "REC->sb"), ["0", "ffffffff", "fffffffe"]),
    (("%p", "REC->p"), ["00" * 8, "01" * 8, "02" * 8])])
def test_what_libtraceevent_gets_wrong_prints_as_in_the_kernel(tmp_path, piece, expected):
    raws = [struct.pack("<H6xBb", 77, n, -n) + bytes([n]) * 42 + struct.pack("<HHBx", 56, 2, n)
            for n in range(3)]
    assert texts(tmp_path / "b", "", [piece], raws) == [f"{text}." for text in expected]


def saved_records(path):
    data = path.read_bytes()
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, size = struct.unpack_from("<I2xH", data, at)
        yield kind, data[at:at + size]
        at += size


@pytest.mark.parametrize("seed", range(3))
def test_runs_of_samples_are_merged_as_single_ones_are(tmp_path, seed):
    """With ties, other layouts and events, sideband and damage among them."""
    generator = random.Random(seed)
    usual = IDENTIFIER | TID | TIME | CPU | RAW
    wanted, damaged = [], 0
    for cpu in range(5):
        kind = usual | IP | PERIOD if cpu == seed else usual
        events = [image.Event(id=2 * cpu + 1 + each, sample_type=kind) for each in range(2)]
        buffer, event, time = Image(events, cpu=cpu, size=1 << 19), events[0], SECOND
        for number in range(4000):
            time += generator.randrange(3)
            luck = generator.randrange(300)
            event = generator.choice(events) if luck < 5 else event
            record = event.sample(time, cpu, raw=generator.randbytes(4 + 8 * (luck % 9 == 0)))
            if luck == 5:
                record = event.sideband(image.RECORD_COMM, bytes(16), time, cpu)
            if luck == 6:
                buffer.write(record[:-8] + struct.pack("<II", 5, 0))
                damaged += 1
            buffer.write(record)
            wanted.append((time, cpu, number, record))
        buffer.save(tmp_path / f"log/cpu{cpu}")

    warnings = perfbuf("save", tmp_path / "log", "-o", tmp_path / "out").stderr
    assert f"{damaged} damaged records" in warnings
    assert [record for kind, record in saved_records(tmp_path / "out")
            if kind in (image.RECORD_SAMPLE, image.RECORD_COMM)] == [
        each[-1] for each in sorted(wanted)]
