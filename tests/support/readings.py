# SPDX-License-Identifier: GPL-2.0
"""Machine checks of real machines, with what their reports and the manuals say that they mean."""

from dataclasses import dataclass

INTEL, AMD = 0, 2
ABSENT = None


@dataclass(frozen=True)
class Posted:
    name: str
    vendor: int
    cpuid: int
    socket: int
    bank: int
    status: int
    addr: int
    misc: int
    synd: int
    ipid: int
    reading: dict

    def command(self, cpu=0, times=1):
        """For a guest in which test_ras is loaded."""
        values = " ".join(f"{value:x}" for value in (self.cpuid, self.status, self.addr, self.misc,
                                                     self.synd, self.ipid))
        return (f"taskset -c {cpu} sh -c 'for i in $(seq {times}); do echo {cpu} {self.socket} "
                f"{self.bank} {self.vendor} {values} >/sys/module/test_ras/parameters/mce; done'")

    def read_from(self, item):
        return {key: item.get(key) for key in self.reading}


def _reading(severity, component, page=ABSENT, **more):
    return {"severity": severity, "component": component, "page": page, **more}


DRAM = Posted("amd-dram", AMD, 0x800f11, 0, 15, 0xdc2040000000011b, 0x65aa27c0, 0, 0x40200a401000,
              0x9600050f00, _reading("corrected", "memory", error="DRAM ECC error", channel=0,
                                     chip_select=0))
DEFERRED_DRAM = Posted("amd-deferred-dram", AMD, 0x800f11, 0, 15, 0xdc2030000000011b, 0x3aeb64240,
                       0, 0x60600b404000, 0x9600050f00,
                       _reading("deferred", "memory", error="DRAM ECC error"))
POISON = Posted("amd-poison", AMD, 0x800f11, 0, 0, 0xbc002800000c0135, 0x79d6c8440, 0, 0,
                0xb000000000, _reading("uncorrected", "memory", "0x79d6c8000",
                                       unit="load-store unit", error="use of poisoned data"))
L3 = Posted("amd-l3", AMD, 0xa50f00, 0, 11, 0x8724ba0800000000, 0xac672100000020, 0, 0x42,
            0x700b040000000, _reading("deferred", "cache", unit="L3 cache"))
NORTHBRIDGE = Posted("amd-northbridge", AMD, 0x600f12, 0, 4, 0xdc10410040080a13, 0, 0, 0, 0,
                     _reading("corrected", "memory", unit="northbridge", error="DRAM ECC error"))
L2 = Posted("intel-l2", INTEL, 0x406e3, 0, 6, 0xcc59dec000041152, 0x1422ff800, 0x13020004086, 0, 0,
            _reading("corrected", "cache", "0x1422ff000", unit="L2 cache", count=26491,
                     threshold="yellow"))
SCRUBBED = Posted("intel-scrubbed", INTEL, 0x206d7, 1, 9, 0x8c00004e000800c1, 0x1fb6d78000,
                  0x1229410001001c8c, 0, 0,
                  _reading("corrected", "memory", "0x1fb6d78000", error="memory scrubbing error",
                           socket=1, controller=0, channel=1, count=1, threshold=ABSENT))
READ = Posted("intel-read", INTEL, 0x206d7, 1, 5, 0x8c00004000010091, 0x1db6d78e40, 0x4402a2a86, 0,
              0, _reading("corrected", "memory", "0x1db6d78000", error="memory read error",
                          socket=1, controller=0, channel=1))
PATROL = Posted("skylake-patrol", INTEL, 0x50654, 0, 13, 0x8c000040001000c0, 0x12345000, 0x8c, 0, 0,
                _reading("uncorrected", "memory", "0x12345000", count=ABSENT))
NEAR = Posted("intel-near", INTEL, 0x50654, 0, 13, 0x8c00004000010291, 0x22345000, 0x86, 0, 0,
              _reading("corrected", "memory", "0x22345000", error="near-memory read error",
                       channel=1))
ALL = (DRAM, DEFERRED_DRAM, POISON, L3, NORTHBRIDGE, L2, SCRUBBED, READ, PATROL, NEAR)
