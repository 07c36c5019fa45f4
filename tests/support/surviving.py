# SPDX-License-Identifier: GPL-2.0
"""The layout of RAM that survives a reset, as in kernel/events/perfbuf/mem_layout.h."""

import struct
import zlib
from typing import NamedTuple

PAGE = 4096
SLOT_MAGIC = b"\x89PERFSLT"
CRC, VERSION, START, SIZE, HEADER_END = 8, 12, 16, 24, 64
COOKIE = 36  # in the header and in a slot
SLOT_NR_DATA, SLOT_DESC, SLOT_PATH, SLOT_END, MARKS = 20, 64, 1088, 2112, 3072
DATA_HEAD, DATA_RECORDS = 1024, 2048 + 72  # in a control page


class Slot(NamedTuple):
    """Offsets into the region, and sizes, in bytes."""
    at: int
    control: int
    data: int
    data_size: int
    aux: int
    aux_size: int
    desc: int


def every_slot(region):
    """With a name or not"""
    cookie = region[COOKIE:COOKIE + 8]
    for at in range(PAGE, len(region), PAGE):
        if region[at + COOKIE:at + COOKIE + 8] == cookie:
            pages = struct.unpack_from("<5I32xI", region, at + 12)
            yield Slot(at, *(each * PAGE for each in pages))


def slots(region):
    return {region[slot.at + SLOT_PATH + 1:slot.at + SLOT_END].rstrip(b"\0").decode(): slot
            for slot in every_slot(region) if region[slot.at:slot.at + 8] == SLOT_MAGIC}


def marks(region, slot):
    """How far a writer may have stored, and how far the records are flushed"""
    return struct.unpack_from("<QQ", region, slot.at + MARKS)


def placed(region):
    """The CPU and the size of the data ring of each buffer there, with a name or not."""
    return [(*struct.unpack_from("<i", region, slot.desc + 16), slot.data_size)
            for slot in every_slot(region)]


def seal(region, at=0):
    """Correct the checksum of the header, or of the slot at this offset."""
    end = at + (SLOT_END if at else HEADER_END)
    struct.pack_into("<I", region, at + CRC, zlib.crc32(region[at + CRC + 4:end]))
