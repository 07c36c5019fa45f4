# SPDX-License-Identifier: GPL-2.0
"""A year's archive of a machine with failing DIMMs, made up on the host."""

import random
import struct
import time
import uuid
import zlib
from pathlib import Path

from bench.host_logs import MAGIC, PAGE, SECOND, record

BOOTS, WEEK = 52, 7 * 24 * 3600 * SECOND
CPUS, PART_SIZE = 4, 256 << 10
SEALED_SAMPLE_TYPE, SEALED, SHARED, PART = 0x10484, 1, 2, 16
MCE, RAS, EDAC = 0xffff, 0xfffd, 2


def _sealed(kind: int, seq: int, when: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 8)
    data = bytearray(record(9, struct.pack("<QQ8xIH10xQ", 1, when, 20 + len(body), kind, seq)
                            + body))
    struct.pack_into("<I", data, 44, zlib.crc32(data))
    return bytes(data)


def _machine_check(seq: int, when: int, realtime: int, cpu: int, address: int) -> bytes:
    registers = struct.pack("<3Q36xIxB2xII", 0x8c00004000010090, 0x86, address, 0x50654, 7, cpu,
                            cpu // 2)
    return _sealed(MCE, seq, when,
                   struct.pack("<Q4xI", realtime, 128) + registers.ljust(136, b"\0"))


def _edac_event(seq: int, when: int, realtime: int, cpu: int, address: int) -> bytes:
    fields = struct.pack("<Q8xI12x", address, 1)
    text = (b"CPU_SrcID#%d_MC#0_Chan#0_DIMM#%d\0memory read error\0err_code:0x0101:0x0090 "
            b"ProcessorSocketId:0x0 MemoryControllerId:0x0\0" % divmod(cpu, 2))
    return _sealed(RAS, seq, when, struct.pack("<QBB2x3I8x", realtime, EDAC, 1, 32 << 16 | 52,
                                               len(text) << 16 | 84, 52) + fields + text)


def _descriptor(boot: uuid.UUID, cpu: int) -> bytes:
    """Of the mce log's ring of a CPU; or with -1, of the ras log's."""
    attr = struct.pack("<IIQQQ104x", 2, 136, RAS if cpu < 0 else MCE, 1, SEALED_SAMPLE_TYPE)
    return (record(0x4000, struct.pack("<IIiii28x16s96x", PAGE, 8, cpu, -1, -1, boot.bytes))
            + record(0x4003, struct.pack("<Q4H", cpu + 2, 24, 160, 0, 0) + attr
                     + (b"ras\0" if cpu < 0 else b"mce\0"), SHARED if cpu < 0 else SEALED))


def _write_parts(directory: Path, name: str, descriptor: bytes, records: list[bytes]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    each, head = PART_SIZE // len(records[0]), 0
    for number, first in enumerate(range(0, len(records), each)):
        data = b"".join(reversed(records[first:first + each]))
        oldest, head, size = head, head + len(data), max(PAGE, 1 << (len(data) - 1).bit_length())
        ring, page = data.ljust(size, b"\0"), bytearray(PAGE)
        struct.pack_into("<q8xQQ", page, 1024, -head, PAGE, size)
        struct.pack_into("<QIII4xQQ16xQQQ", page, 2048, MAGIC, 2, PART, 32, PAGE + size,
                         len(descriptor), oldest, head, min(first + each, len(records)))
        (directory / f"{number}.{name}").write_bytes(
            page + ring[head % size:] + ring[:head % size] + descriptor)


def write_archive(path: Path, errors: int) -> Path:
    """Each error is a machine check, and also an event of EDAC. The machine boots each week."""
    rng = random.Random(1)
    for number in range(BOOTS):
        began, boot = time.time_ns() - (BOOTS - number) * WEEK, uuid.UUID(int=number + 1)
        checks: list[list[bytes]] = [[] for _ in range(CPUS)]
        events: list[bytes] = []
        for when in sorted(rng.randrange(WEEK) for _ in range(number, errors, BOOTS)):
            cpu, address = rng.randrange(CPUS), rng.randrange(1, 500) << 12
            checks[cpu].append(_machine_check(len(checks[cpu]), when, began + when, cpu, address))
            events.append(_edac_event(len(events), when + 1000, began + when, cpu, address))
        directory = path / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(began // SECOND))}_{boot}"
        for cpu in range(CPUS):
            _write_parts(directory / "mce", f"cpu{cpu}", _descriptor(boot, cpu), checks[cpu])
        _write_parts(directory / "ras", "errors", _descriptor(boot, -1), events)
    return path
