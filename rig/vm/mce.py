# SPDX-License-Identifier: GPL-2.0
"""Machine checks of real machines, and the ways to give them to a guest."""

from dataclasses import dataclass

from rig.base.common import RigError
from rig.vm.guest import Guest

BANKS = 10  # of the emulated CPU
MCG_RIPV, MCG_MCIP = 1 << 0, 1 << 2
# Upstream's wait_for_panic() takes interrupts inside a broadcast #MC, whatever locks it has hit.
WHILE_WAITING_FOR_PANIC = ["WARNING: inconsistent lock state", "BUG: spinlock recursion"]
# Any change of it makes all CPUs poll their banks at once. It is 300 at boot.
CHECK_INTERVAL = "/sys/devices/system/machinecheck/machinecheck0/check_interval"
INJECTOR = "/sys/kernel/debug/mce-inject"


@dataclass(frozen=True)
class Error:
    source: str
    reported_bank: int
    status: int
    addr: int
    misc: int

    @property
    def bank(self) -> int:
        """The emulated CPU has fewer banks than a server, so the number is taken modulo 10."""
        return self.reported_bank % BANKS


# Register values as they were posted in these projects' public bug reports.
INTEL_CORRECTED = Error("mcelog#116", 13, 0x8c00004200800090, 0x1efa4c7cc40, 0xd03451de4819486)
INTEL_CORRUPT = Error("mcelog#70", 4, 0xa600000000020408, 0xfef4c9e0, 0)
INTEL_CONSUMED = Error("rasdaemon#207", 1, 0xbd80000000100134, 0x8158f58400, 0x86)
AMD_CORRECTED = Error("rasdaemon#95", 17, 0xdc2040000000011b, 0xa8eb3fc80, 0xd01202dd01000000)
AMD_FATAL = Error("ROCm#2935", 5, 0xbea0000000000108, 0x1ffffc0754f4a, 0xd012000100000000)
REAL = (INTEL_CORRECTED, INTEL_CORRUPT, INTEL_CONSUMED, AMD_CORRECTED, AMD_FATAL)

# Made up: an uncorrected error that the kernel survives. The guest has no RAM at this address.
SCRUBBED = Error("made up", 7, 0xbd000000000000c0, 0x4001234000, 0x8c)


def bank_command(error: Error, cpu: int, mcgstatus: int = 0, broadcast: bool = False) -> str:
    """The command of QEMU's monitor that sets a bank. An uncorrected error also raises a #MC."""
    return (f"mce {'-b ' * broadcast}{cpu} {error.bank} {error.status:#x} {mcgstatus} "
            f"{error.addr:#x} {error.misc:#x}")


def set_bank(guest: Guest, error: Error, cpu: int = 0, mcgstatus: int = 0,
             broadcast: bool = False) -> None:
    if refusal := guest.monitor(bank_command(error, cpu, mcgstatus, broadcast)):
        raise RigError(f"QEMU did not take the error of {error.source}: {refusal.strip()}")


def raise_exception(guest: Guest, error: Error, broadcast: bool) -> None:
    """A #MC on CPU 0. On Intel, the kernel expects it to be broadcast to the online CPUs."""
    set_bank(guest, error, 0, MCG_RIPV | MCG_MCIP, broadcast)


def injector_command(error: Error, cpu: int = 0) -> str:
    """The shell command that has the kernel's injector log an error, whatever its value."""
    files = {"flags": "sw", "cpu": cpu, "status": hex(error.status), "addr": hex(error.addr),
             "misc": hex(error.misc), "bank": error.bank}
    return " && ".join(f"echo {value} >{INJECTOR}/{name}" for name, value in files.items())
