# SPDX-License-Identifier: GPL-2.0
"""The firmware's error records, as UEFI and ACPI lay them out."""

import struct
import uuid

RECOVERABLE, FATAL, CORRECTED = 0, 1, 2
MEMORY = "a5bc1114-6f64-4ede-b863-3e83ed7c83b1"
PCIE = "d995e954-bbc1-430f-ad91-b44dcb3c6f35"
X86 = "dc3ea0b0-a144-4797-b95b-53fa242b6e1d"
CXL_DRAM = "601dcbb3-9c06-4eab-b8af-4e9bfb5c9624"
VENDORS_OWN = "01234567-89ab-cdef-0123-456789abcdef"


def section(kind, severity, body, fru=b"", version=3):
    return (uuid.UUID(kind).bytes_le
            + struct.pack("<IHBBI16x20s", severity, version << 8, 2 * bool(fru), 0, len(body), fru)
            + bytes(8 * (version >= 3)) + body)


def memory(severity, address=None, handle=None, row=None, **options):
    valid = (address is not None) << 1 | (row is not None) << 8 | (handle is not None) << 17
    body = struct.pack("<Q8xQ18xH28xB5xH", valid | 1 << 14, address or 0, row or 0,
                       2 if severity == CORRECTED else 3, handle or 0)
    return section(MEMORY, severity, body, **options)


def pcie(severity, bus, device, status):
    aer = struct.pack("<4xI8xI", *((0, status) if severity == CORRECTED else (status, 0)))
    body = struct.pack("<Q23xBBHB", 1 << 3 | 1 << 7, 0, device, 0, bus).ljust(112, b"\0")
    return section(PCIE, severity, body + aer.ljust(96, b"\0"))


def amd_bank(severity, posted):
    context = struct.pack("<HHI8x6Q", 1, 48, 0xc0002001 + 16 * posted.bank, posted.status,
                          posted.addr, posted.misc, 0, posted.ipid, posted.synd)
    return section(X86, severity, struct.pack("<Q56x", 1 | 1 << 8) + context)


def cxl_dram(severity, bus, address):
    event = struct.pack("<BB30xQ", 128, 1, address).ljust(112, b"\0")
    return section(CXL_DRAM, severity, struct.pack("<IQ6xB13x", 144, 5, bus) + event)


def block(severity, *sections, raw=b""):
    data = b"".join(sections)
    status = len(sections) << 4 | (2 if severity == CORRECTED else 1)
    return struct.pack("<5I", status, 20 + len(data) if raw else 0, len(raw), len(data),
                       severity) + data + raw
