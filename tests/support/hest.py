# SPDX-License-Identifier: GPL-2.0
"""Play the firmware: ACPI's HEST and BERT, and the errors in the memory that they point to."""

import struct
import time

import cper
from crash import REGION, Machine

MEGABYTES, BASE, BLOCK_SIZE = 512, 0x10000000, 1024
RESERVE = f"memmap=4K${BASE:#x}"
POLLED, NMI = 0, 4


def _source(number, register, size=BLOCK_SIZE, notify=POLLED, milliseconds=60000):
    """A generic hardware error source"""
    return b"".join([
        struct.pack("<HHHBBIII", 9, number, 0xffff, 0, 1, 1, 1, size),
        struct.pack("<BBBBQ", 0, 64, 0, 4, register),
        struct.pack("<BBHI20x", notify, 28, 0, milliseconds),
        struct.pack("<I", size)])


def qemu_args(directory, errors):
    """For up to four (severity, address). The guest must have MEGABYTES, and boot with RESERVE."""
    table, memory = struct.pack("<I", len(errors)), b""
    for number, (severity, address) in enumerate(errors):
        register = BASE + len(memory)
        table += _source(number, register)
        block = cper.block(severity, cper.memory(severity, address, version=2))
        memory += (struct.pack("<Q", register + 8) + block).ljust(BLOCK_SIZE, b"\0")
    (directory / "hest").write_bytes(table)
    with open(directory / "ram", "wb") as ram:
        ram.truncate(MEGABYTES << 20)
        ram.seek(BASE)
        ram.write(memory)
    return ["-acpitable", f"sig=HEST,data={directory}/hest",
            "-machine", "memory-backend=ram", "-object",
            f"memory-backend-file,id=ram,size={MEGABYTES}M,mem-path={directory}/ram,share=off"]


class Server(Machine):
    """A guest with surviving RAM, whose firmware reports errors on request."""

    SIZE = 64 << 10
    AT = {POLLED: 0x11000000, NMI: 0x11000000 + SIZE, "bert": 0x11000000 + 2 * SIZE}
    DIMM_HANDLE, DIMM = 0x1100, "P0 SLOT 0"

    def __init__(self, directory, append="", qemu_args=(), **options):
        (directory / "hest").write_bytes(struct.pack("<I", 2) + b"".join(
            _source(way, self.AT[way], self.SIZE - 8, way, 1000) for way in (POLLED, NMI)))
        (directory / "bert").write_bytes(struct.pack("<IQ", self.SIZE, self.AT["bert"]))
        super().__init__(
            append=f"{REGION} memmap={3 * self.SIZE}${self.AT[POLLED]:#x} {append}",
            qemu_args=["-acpitable", f"sig=HEST,data={directory}/hest",
                       "-acpitable", f"sig=BERT,data={directory}/bert",
                       "-smbios", "type=17,bank=P0,loc_pfx=SLOT", *qemu_args], **options)
        self.allow += [r"Hardware Error", r"GHES: Fatal hardware error"]
        for way in POLLED, NMI:
            struct.pack_into("<Q", self.ram, self.AT[way], self.AT[way] + 8)

    def _put(self, at, block):
        """The status word comes last, as the kernel may be looking."""
        self.ram[at + 4:at + len(block)] = block[4:]
        self.ram[at:at + 4] = block[:4]

    def report(self, block, way=NMI):
        """Returns when the kernel has taken it."""
        at, deadline = self.AT[way] + 8, time.monotonic() + 120
        self.run("true")
        self._put(at, block)
        if way == NMI:
            self.monitor("nmi")
        while any(self.ram[at:at + 4]):
            assert time.monotonic() < deadline, "the kernel does not take the error"
            time.sleep(0.02)

    def leave_for_next_boot(self, block):
        self._put(self.AT["bert"], block)
