# SPDX-License-Identifier: GPL-2.0
"""Synthetic images of the ras log, laid out as <linux/perf_buffer_ras.h> says."""

import struct
import zlib

import image
from image import CPU, EPOCH, IDENTIFIER, RAW, SECOND, SHARED, TIME

CPER, EDAC, AER, CXL_EVENT, CXL_LINK, PAGE, KILL, MESSAGE = range(1, 9)
INFO, CORRECTED, DEFERRED, UNCORRECTED, FATAL = range(5)
HEAD_SIZE, RAW_AT = 88, 36


def ring(*records, number=0, size=1 << 16, **options):
    """The records get their numbers here."""
    event = image.Event(id=50 + number, type=2, config=0xfffd, pmu=b"ras", name=b"ras:ras_record",
                        sample_type=IDENTIFIER | TIME | CPU | RAW, sealed=SHARED)
    buffer = image.Image([event], cpu=-1, size=size, **options)
    for seq, data in enumerate(records):
        buffer.write(seal(data, seq))
    return buffer


def seal(data, seq):
    data = bytearray(data)
    struct.pack_into("<IQ", data, 44, 0, seq)
    struct.pack_into("<I", data, 44, zlib.crc32(data))
    return bytes(data)


def record(kind, severity, fields, *strings, data=b"", time=SECOND, boot=False, epoch=EPOCH):
    text = b"".join(string + b"\0" for string in strings)
    places, at = [], HEAD_SIZE - RAW_AT
    for part in fields, text, data:
        places.append(len(part) << 16 | at)
        at += len(part)
    body = image.pad(struct.pack("<QBBH3I8x", epoch + time, kind, severity, boot, *places)
                     + fields + text + data)
    return image.record(image.RECORD_SAMPLE, struct.pack(
        "<QQIIIH6xIQ", 50, time, 0, 0, 20 + len(body), 0xfffd, 0, 0) + body)


def edac(label, address, severity=CORRECTED, layers=(0, 0, -1), count=1, **options):
    return record(EDAC, severity, struct.pack("<QQIB3bB7x", address, 0, count, 0, *layers, 6),
                  label, b"memory read error", b"detail", **options)


def aer(device, status, severity=CORRECTED, link_lost=False, **options):
    return record(AER, severity, struct.pack("<II16xHH4x", status, link_lost, 0x8086, 0x1234),
                  device, **options)


def cper(section, severity=CORRECTED, sections=1, names=(b"", b""), **options):
    return record(CPER, severity, struct.pack("<4I", 0, sections << 4, 0, 0), *names, data=section,
                  **options)


def posted(error, seq=0, **options):
    """A record of the mce log, for a readings.Posted."""
    return image.mce(seq, **{key: getattr(error, key) for key in (
        "vendor", "cpuid", "socket", "bank", "status", "addr", "misc", "synd", "ipid")} | options)
