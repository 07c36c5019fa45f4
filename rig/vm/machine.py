# SPDX-License-Identifier: GPL-2.0
"""QEMU's command line, and its monitor."""

import functools
import json
import re
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rig.base.common import RigError
from rig.vm import silicon

PT_CPU = "Skylake-Server,+intel-pt"
BROADWELL = "Broadwell-noTSX,+intel-pt"
ARM64_CPU = "cortex-a72"
OVMF = ("-bios", "/usr/share/ovmf/OVMF.fd")  # EFI in place of the BIOS
# With a panic timeout of 0, a fatal machine check would reboot after 30 seconds.
# A busy host must not make the guest distrust its TSC, or traces lose their times,
# nor make one CPU take another for locked up.
BOOT = "console=ttyS0 no_console_suspend panic=86400 tsc=reliable no_timer_check nmi_watchdog=0"


@functools.cache
def host_tsc_khz() -> int:
    found = re.search(r"^bogomips\s*: ([\d.]+)$", Path("/proc/cpuinfo").read_text(), re.M)
    if not found:
        raise RigError("/proc/cpuinfo has no bogomips; the rig needs an x86 host")
    return round(float(found[1]) * 500)


def tell_tsc(qemu_args: Sequence[str] = ()) -> str:
    """A boot parameter. On a busy host a guest can measure its TSC many times too slow, and
    then its time races. The TSC is the host's, unless it counts instructions."""
    return f"tsc_early_khz={1000000 if '-icount' in qemu_args else host_tsc_khz()}"


def quote(path: Path) -> str:
    return str(path).replace(",", ",,")


def bare(qemu: Path, cpu: str, smp: int, mem: int, seconds: int) -> list[str]:
    """A machine with no network, which ends after its time even if the rig has been killed."""
    board = "virt" if cpu == ARM64_CPU else "q35"
    return ["timeout", "--foreground", "--kill-after=5", str(seconds), str(qemu),
            "-M", board, "-accel", "tcg", "-nodefaults", "-nic", "none", "-display", "none",
            "-cpu", cpu, "-smp", str(smp), "-m", str(mem)]


def command(bundle: Path, share: Path, cpu: str, smp: int, mem: int, append: str,
            seconds: int, qemu_args: Sequence[str] = (), changes: Sequence[str] = (),
            seed: int | None = None) -> list[str]:
    """One that sees the host's files, and boots a bundle unless qemu_args has -boot."""
    qemu, = bundle.glob("qemu-system-*")
    line = bare(qemu.resolve(), cpu, smp, mem, seconds)
    if cpu == ARM64_CPU:
        image, boot = "Image", "console=ttyAMA0 panic=86400"
    else:
        image, boot = "bzImage", f"{BOOT} {tell_tsc(qemu_args)}"
        if re.search(r"(^| )tsc=", append):
            boot = boot.replace("tsc=reliable ", "")
        line += silicon.arguments(append, changes, seed)
    if "-boot" not in qemu_args:
        line += ["-kernel", f"{bundle}/{image}", "-initrd", f"{bundle}/initrd",
                 "-append", f"{boot} {append}"]
    for tag, path, options in (("host", Path("/"), ",readonly=on,multidevs=remap"),
                               ("rig", bundle, ",readonly=on"), ("share", share, "")):
        line += ["-fsdev", f"local,id={tag},path={quote(path)},security_model=none{options}",
                 "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"]
    return [*line, *qemu_args]


class Monitor:
    """A QMP client."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")
        self.call("qmp_capabilities")

    def call(self, name: str, arguments: dict[str, Any] | None = None) -> Any:
        self._connection.sendall(json.dumps({"execute": name,
                                             "arguments": arguments or {}}).encode())
        for line in self._lines:
            message = json.loads(line)
            if "error" in message:
                raise RigError(f"QEMU refused {name}: {message['error']['desc']}")
            if "return" in message:
                return message["return"]
        raise ConnectionError("QEMU closed its monitor")
