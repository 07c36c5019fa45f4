# SPDX-License-Identifier: GPL-2.0
"""Play the firmware: an ACPI HEST table whose error sources each hold a memory error at boot."""

import struct
import uuid

RECOVERABLE, CORRECTED = 0, 2  # UEFI's severities
MEGABYTES, BASE, BLOCK_SIZE = 512, 0x10000000, 1024
RESERVE = f"memmap=4K${BASE:#x}"
PLATFORM_MEMORY = uuid.UUID("a5bc1114-6f64-4ede-b863-3e83ed7c83b1").bytes_le


def _source(number, register):
    """A generic hardware error source that is polled every minute."""
    return b"".join([
        struct.pack("<HHHBBIII", 9, number, 0xffff, 0, 1, 1, 1, BLOCK_SIZE),
        struct.pack("<BBBBQ", 0, 64, 0, 4, register),
        struct.pack("<BBHI20x", 0, 28, 0, 60000),
        struct.pack("<I", BLOCK_SIZE)])


def _status_block(severity, address):
    physical_address_valid = 2
    section = struct.pack("<QQQ56x", physical_address_valid, 0, address)
    entry = PLATFORM_MEMORY + struct.pack("<IHBBI36x", severity, 0x201, 0, 0, len(section))
    status = 1 << 4 | (2 if severity == CORRECTED else 1)
    return struct.pack("<5I", status, 0, 0, len(entry + section), severity) + entry + section


def qemu_args(directory, errors):
    """For up to four (severity, address). The guest must have MEGABYTES, and boot with RESERVE."""
    table, memory = struct.pack("<I", len(errors)), b""
    for number, error in enumerate(errors):
        register = BASE + len(memory)
        table += _source(number, register)
        memory += (struct.pack("<Q", register + 8) + _status_block(*error)).ljust(BLOCK_SIZE, b"\0")
    (directory / "hest").write_bytes(table)
    with open(directory / "ram", "wb") as ram:
        ram.truncate(MEGABYTES << 20)
        ram.seek(BASE)
        ram.write(memory)
    return ["-acpitable", f"sig=HEST,data={directory}/hest",
            "-machine", "memory-backend=ram", "-object",
            f"memory-backend-file,id=ram,size={MEGABYTES}M,mem-path={directory}/ram,share=off"]
