# SPDX-License-Identifier: GPL-2.0
"""What surviving RAM has in memory, beside what the CPUs see of it."""

import struct

import image
import surviving
from surviving import PAGE

LINE = 64
REF_CYCLES, CRASHED = 168 + 32, 1 << 6  # in a descriptor, and in a control page's state
STATE, AUX_SEQ = image.CONTROL + 16, image.CONTROL + 40


def in_memory(machine):
    """The machine is stopped."""
    path = machine.share / "memory"
    machine.set("cache-save", str(path))
    return bytearray(path.read_bytes())


def _blank_what_may_lag(region, seen, slot):
    """The next boot does without these, or has the marks tell it not to believe them."""
    def blank(at, size):
        region[at:at + size] = bytes(size)

    if seen[slot.at:slot.at + 8] != surviving.SLOT_MAGIC:
        return blank(slot.control, PAGE)
    limit, flushed = surviving.marks(seen, slot)
    blank(slot.control, image.DATA_HEAD + 8)
    blank(slot.control + image.DATA_RESERVE, 24)
    blank(slot.desc + REF_CYCLES, 8)
    region[slot.control + STATE] &= ~CRASHED
    if seen[slot.control + AUX_SEQ] % 2:
        blank(slot.control + image.AUX_HEAD, 8)
    for position in range(flushed + 8, limit + 8, 8):
        blank(slot.data + -position % slot.data_size, 8)


def at_risk(machine):
    """The offsets of the lines that a reset could lose, and that the next boot would miss."""
    seen, memory = machine.region(), in_memory(machine)
    visible = bytearray(seen)
    for slot in surviving.every_slot(seen):
        for region in visible, memory:
            _blank_what_may_lag(region, seen, slot)
    return {line for page in range(0, len(seen), PAGE)
            if visible[page:page + PAGE] != memory[page:page + PAGE]
            for line in range(page, page + PAGE, LINE)
            if visible[line:line + LINE] != memory[line:line + LINE]}


def unflushed(machine, path):
    """How many bytes of a buffer's newest records the next boot would not believe."""
    seen = machine.region()
    slot = surviving.slots(seen)[path]
    head, = struct.unpack_from("<q", seen, slot.control + image.DATA_HEAD)
    return -head - surviving.marks(in_memory(machine), slot)[1]
