# SPDX-License-Identifier: GPL-2.0
"""Boot a kernel with one benchmark program, and collect its figures."""

import functools
import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import build
from rig.base.common import BUILD, RigError, say, tail
from rig.vm import console
from rig.vm.machine import PT_CPU, Monitor

SECONDS = 600
# rdinit= keeps the words before it from becoming the program's arguments.
BOOT = ("console=ttyS0 loglevel=5 panic=-1 nokaslr norandmaps tsc=reliable no_timer_check "
        "rdinit=/init")

# Without ERMS, copies move words: the emulator counts a string instruction once for each turn.
COUNTING = ("-accel", "tcg", "-cpu", f"{PT_CPU},-erms", "-icount", "shift=0,sleep=off",
            "-rtc", "base=2024-01-01,clock=vm", "-seed", "1")

Figures = dict[str, float]


@dataclass(frozen=True)
class Machine:
    """unit is what its TSC counts. With no qemu, it is the rig's."""

    unit: str
    options: tuple[str, ...]
    qemu: str | None = None

    @contextmanager
    def _running(self, flavor: str, program: str, append: str, options: Sequence[str],
                 fds: Sequence[int] = ()) -> Iterator[Figures]:
        """The figures are there once the block has ended, and the guest with it."""
        bundle, initramfs = build.bundle(flavor), build.initramfs(flavor, program)
        say(f"  {flavor}: {program} {append}".rstrip(" -"))
        (BUILD / "guests").mkdir(parents=True, exist_ok=True)
        directory = Path(tempfile.mkdtemp(dir=BUILD / "guests", prefix="bench-"))
        log = directory / "console.log"
        figures: Figures = {}
        with log.open("w") as output, subprocess.Popen(
                ["timeout", "--foreground", "--kill-after=5", str(SECONDS),
                 "prlimit", f"--fsize={16 << 20}",
                 self.qemu or str((bundle / "qemu-system-x86_64").resolve()), "-M", "q35",
                 "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-smp", "1",
                 "-m", "768", "-serial", "stdio", "-kernel", f"{bundle}/bzImage",
                 "-initrd", str(initramfs), "-append", f"{BOOT} {append}", *self.options, *options],
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, pass_fds=fds) as qemu:
            try:
                yield figures
                qemu.wait()
            finally:
                qemu.terminate()
        text = log.read_text(errors="replace")
        figures.update((name, float(value))
                       for name, value in re.findall(r"^bench: (\S+) (\S+)$", text, re.M))
        if not figures.pop("done", 0) or console.trouble(text):
            raise RigError(f"{program} failed on the {flavor} kernel:\n{tail(log)}")
        shutil.rmtree(directory)

    @functools.cache
    def run(self, flavor: str, command: str, append: str = "") -> Figures:
        """Each command has a boot to itself, so its figures do not depend on what else is run."""
        program, _, arguments = command.partition(" ")
        with self._running(flavor, program, f"{append} -- {arguments}".lstrip(), []) as figures:
            pass
        return figures

    def boot(self, flavor: str, append: str = "") -> Figures:
        """Those of the memory program, and as "boot" the kernel's instructions before it."""
        symbols = subprocess.check_output(["nm", build.bundle(flavor) / "vmlinux"], text=True)
        addresses = {line.split()[-1]: line.split()[0] for line in symbols.splitlines()}
        (gdb, their_gdb), (qmp, their_qmp) = socket.socketpair(), socket.socketpair()
        fds = their_gdb.fileno(), their_qmp.fileno()
        options = ["-S", "-chardev", f"socket,id=gdb,fd={fds[0]}", "-gdb", "chardev:gdb",
                   "-chardev", f"socket,id=qmp,fd={fds[1]}", "-mon", "qmp,mode=control"]
        counts = []
        with gdb, qmp, self._running(flavor, "memory", append, options, fds) as figures:
            their_gdb.close()
            their_qmp.close()
            monitor = Monitor(qmp)
            for name in "start_kernel", "rcu_end_inkernel_boot":
                for packet in f"Z1,{addresses[name]},1", "c", f"z1,{addresses[name]},1":
                    _ask_debugger(gdb, packet)
                counts.append(monitor.call("query-replay")["icount"])
            _ask_debugger(gdb, "D")
        return figures | {"boot": counts[1] - counts[0]}


def _ask_debugger(gdb: socket.socket, packet: str) -> None:
    """Send a packet of GDB's remote protocol, and wait for an OK or a stop at a breakpoint."""
    gdb.sendall(f"+${packet}#{sum(packet.encode()) % 256:02x}".encode())
    reply = b""
    while not re.search(rb"#..$", reply) and (more := gdb.recv(4096)):
        reply += more
    if not re.search(rb"\$(OK|T05)", reply):
        raise RigError(f"QEMU's debugger answered {packet} with {reply!r}")


EMULATOR = Machine("instructions", COUNTING)


def kvm() -> Machine | str:
    """A machine that counts cycles, or why there is none. The rig's QEMU only emulates."""
    qemu = shutil.which("qemu-system-x86_64")
    if not qemu:
        return "there is no qemu-system-x86_64 on the PATH"
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "/dev/kvm is not accessible"
    return Machine("TSC cycles", ("-accel", "kvm", "-cpu", "host"), qemu)
