# SPDX-License-Identifier: GPL-2.0
"""The fuzzers' first inputs: the stored fixtures and the other tests' images, made small."""

import itertools
import random
import re
import struct
import subprocess
import zlib
from pathlib import Path

import corefile
import dumpfile
import image
from dumpfile import BASE, words
from image import PAGE

FIXTURES = Path(__file__).parent.parent / "fixtures"
COPY, LIVE, DUMPED, DUMPED_WITH_HOLE = range(4)
DESC_EVENT = 0x4003
ZLIB = 1  # among the flags of a page in makedumpfile's format


def pack(data):
    """See input.c."""
    return re.sub(rb"\0{24,65535}", lambda run: b"\xfe\xca" + struct.pack("<H", len(run[0])),
                  bytes(data).replace(b"\xfe\xca", b"\xfe\xcb"))


def records(data):
    while len(data) >= 8 and 0 < (size := struct.unpack_from("<H", data, 6)[0]) <= len(data):
        yield bytearray(data[:size])
        data = data[size:]


def rotate(data, by):
    return data[by % len(data):] + data[:by % len(data)]


def without_format(record):
    """The library passes a tracepoint's format on unread."""
    if struct.unpack_from("<I", record)[0] != DESC_EVENT or record[22:24] == b"\0\0":
        return record
    return image.record(DESC_EVENT, record[8:struct.unpack_from("<H", record, 22)[0] + 4] + b"\0")


def shrink(data, size=256):
    """The image with only the newest bytes of each ring, and checksums of 0. See use.c."""
    page = bytearray(data[:PAGE])
    head, _, offset, old, aux_head, _, aux_offset, aux_size = struct.unpack_from(
        "<8Q", page, image.DATA_HEAD)
    start, length = struct.unpack_from("<QQ", page, image.DESC_OFFSET)
    descriptor = b"".join(map(without_format, records(data[start:start + length])))
    newest = list(records(rotate(data[offset:offset + old], head)[:size]))
    if b"mce:mce_" in descriptor:
        for record in newest:
            record[44:48] = bytes(4)
    ring = rotate(b"".join(newest).ljust(size, b"\0"), -head)
    aux = data[aux_offset:aux_offset + aux_size]
    aux = aux and rotate(rotate(aux, aux_head)[-size:], -aux_head)
    page[:image.DATA_HEAD] = bytes(image.DATA_HEAD)
    struct.pack_into("<Q", page, image.DATA_SIZE, size)
    struct.pack_into("<QQ", page, image.AUX_OFFSET, PAGE + size if aux else 0, len(aux))
    struct.pack_into("<QQ", page, image.DESC_OFFSET, PAGE + size + len(aux), len(descriptor))
    return page + ring + aux + descriptor


def unpack(name, directory):
    subprocess.run(["tar", "-xf", FIXTURES / name, "-C", directory], check=True, timeout=60)
    return directory


def ticks():
    event = image.tick_event(sample_type=image.tick_event().sample_type | image.CALLCHAIN)
    buffer = image.Image([event, image.dummy_event()], gaps=[(1, 2, image.STOPPED), (5, 0, 1)])
    return buffer.write(buffer.events[1].comm(b"name", 1)).write(image.tick(event, 1))


def trace(**options):
    buffer = dumpfile.kernel_trace(dumpfile.psb_at(5, dumpfile.TEXT).ljust(PAGE, b"\0"),
                                   modules=[(b"module", 1, 2)], aux_head=32, **options)
    buffer.extra += image.record(0x4006, words(20) + b"filter 0x1/0x1\0")
    return buffer


def images(directory):
    unpack("logs-v1.tar.xz", directory)
    for path in sorted(directory.glob("*/cpu0*")):
        yield bytes([COPY]) + pack(shrink(path.read_bytes()))
    for place in COPY, LIVE, DUMPED, DUMPED_WITH_HOLE + 4:
        for buffer in ticks(), trace(aux_seq=1):
            yield bytes([place]) + pack(shrink(buffer.bytes()))
    runs = [image.Image([event], cpu=cpu) for cpu, event in enumerate(
        [image.tick_event(), image.tick_event(), image.Event(sample_type=image.TIME | image.IP)])]
    for number in range(12):
        buffer = runs[number // 2 % 3]
        buffer.write(buffer.events[0].sample(number + 1, raw=b"raw"))
    for place, chosen in (COPY, runs[:2]), (LIVE, runs[1:]), (LIVE, runs[2:]):
        yield bytes([place]) + b"NEXT".join(pack(shrink(each.bytes())) for each in chosen)
    errors = image.mce_image(state=image.CRASHED).write(image.mce(0, flags=image.MCE_IP_APART))
    errors.write(image.mce(1, tsc=image.SECOND, flags=image.MCE_REPEAT), publish=False)
    addresses = image.mce_image(addresses=True).write(image.mce_ip(0, dumpfile.TEXT))
    yield bytes([DUMPED]) + b"NEXT".join(pack(shrink(each.bytes(), size))
                                         for each, size in ((errors, 512), (addresses, 64)))


def seams(directory):
    data = (unpack("logs-v1.tar.xz", directory) / "pt/cpu0").read_bytes()
    for match in re.finditer(rb"(\x02\x82){8}", data):
        yield b"\x03" + data[match.start() - 128:match.start() + 128]
    generator, stream = random.Random(1), b""
    for time in range(0, 20, 4):
        stream += image.psb(time)[:-2] + image.tma(time) + b"\x02\x23"
        for step in 1, 2, 3:
            stream += b"\x06\x4d" + generator.randbytes(4) + bytes([0x59, time + step])
    for options in b"\x00", b"\x20", b"\x30":
        yield options + stream[256:] + stream[len(stream) - 256:256]


def note(name, kind, contents):
    name = name.encode() + b"\0"
    return (struct.pack("<III", len(name), len(contents), kind) + image.pad(name, 4)
            + image.pad(bytes(contents), 4))


def small_core(core, notes):
    """A core's header and first segments, which all hold the same few bytes."""
    header = bytearray(core.data[:64 if core.wide else 52])
    segments = core.segments[:5]
    struct.pack_into("<H", header, len(header) - 8, len(segments))
    start = len(header) + len(segments) * (56 if core.wide else 32)
    for each in segments:
        size = len(notes) if each.type == corefile.PT_NOTE else 16
        values = (start, each.address, 0, size, each.size)
        header += (struct.pack("<II6Q", each.type, 5, *values, PAGE) if core.wide else
                   struct.pack("<8I", each.type, *values, 5, PAGE))
    return header + notes


def cores(directory):
    for name in "pt", "bts32":
        core = corefile.Core(unpack("core-v1.tar.xz", directory) / name)
        theirs = b"".join(note(each.name, each.type, each.contents) for each in core.notes
                          if each.name == "CORE" and each.type != 2)
        yield pack(small_core(core, theirs))
        for each in core.notes:
            if each.name == "PERF":
                ours = note("PERF", each.type, shrink(bytes(each.contents), 128)
                            if each.type == corefile.BUFFER else each.contents)
                yield pack(ours)
                yield pack(small_core(core, theirs + ours))


def dumps():
    for name, buffer in ("log/cpu0", ticks()), ("pt/cpu0", trace(aux_seq=1)), ("", ticks()):
        dump = dumpfile.Dump()
        dump.add_task(7, b"task")
        if not name:
            dump.add_module(b"module", b"function", b"\xc3".ljust(PAGE, b"\0"))
        yield dump.add(name, buffer)


def tables(directory):
    for dump in dumps():
        dump.poke(dumpfile.TOP, bytes(3 * PAGE))
        dump.poke(BASE, words(*(int(dump.info[f"SYMBOL({name})"], 16) for name in (
            "perf_buffer_table", "kallsyms_names", "kallsyms_num_syms", "kallsyms_relative_base",
            "kallsyms_offsets", "kallsyms_token_table", "kallsyms_token_index"))))
        yield pack(dump.memory)


def as_kdump(dump, flags=0, qemu=False, part=None, time=0):
    """The dump in makedumpfile's format. Of the compressions in flags, only zlib is real.

    part is the (first, end) of the pages in one file of a split dump.
    """
    info = "".join(f"{key}={value}\n" for key, value in dump.info.items()).encode()
    notes = note("VMCOREINFO", 0, info)
    memory = image.pad(bytes(dump.memory), PAGE)
    count = len(memory) // PAGE
    first, end = part or (0, count)
    names = [b""] * 4 if qemu else [b"Linux", b"host", b"6.12.0", b"#1"]
    header = struct.pack("<8sI65s65s65s65s65s65s6xI12x5I", b"KDUMP   ", 6, *names, b"x86_64", b"",
                         time, 0, PAGE, 1, 2, count)
    sub = words(0, bool(part) << 32, first, end, PAGE + 128, len(info), PAGE + 104, len(notes),
                0, 0, first, end, count)
    bitmap = ((1 << count) - 1).to_bytes(PAGE, "little")
    pages = [memory[n * PAGE:(n + 1) * PAGE] for n in range(first, end)]
    pages = list(map(zlib.compress, pages)) if flags == ZLIB else pages
    start = 4 * PAGE + len(image.pad(bytes(24 * len(pages)), PAGE))
    places = itertools.accumulate(map(len, pages), initial=start)
    table = b"".join(struct.pack("<QII8x", at, len(page), flags) for at, page in zip(places, pages))
    return b"".join([*(image.pad(each, PAGE) for each in (header, sub + notes, bitmap, bitmap,
                                                          table)), *pages])


def flat_record(offset, data):
    return struct.pack(">qq", offset, len(data)) + data


def flatten(data, size=3000, order=list):
    """As 'makedumpfile -F' writes it, in records of that size."""
    records = [flat_record(at, data[at:at + size]) for at in range(0, len(data), size)]
    return b"".join([struct.pack(">16sqq", b"makedumpfile", 1, 1).ljust(PAGE, b"\0"),
                     *order(records), struct.pack(">qq", -1, -1)])


def vmcores(directory):
    for dump in dumps():
        dump.poke(dumpfile.TOP + 2 * PAGE + 8, bytes(PAGE - 8))
        yield pack(dump.save(directory / "vmcore").read_bytes())
        yield pack(as_kdump(dump))
        yield pack(flatten(as_kdump(dump), 8 * PAGE))
        yield pack(flatten((directory / "vmcore").read_bytes(), 8 * PAGE))


# By fuzzer: a function of a scratch directory that yields the inputs
SEEDS = {"image": images, "seam": seams, "core": cores, "table": tables, "vmcore": vmcores}
