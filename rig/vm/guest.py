# SPDX-License-Identifier: GPL-2.0
"""A running guest, for tests and the demo. docs/rig.md has examples."""

import functools
import math
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar

from rig.base.common import BUILD, RigError, bundle_link, default_base, tail
from rig.build import arm64, build
from rig.build.flavor import FLAVORS, default_flavor
from rig.vm import console, counts, machine
from rig.vm.agent import FAILURES, Agent, Result

BOOT_SECONDS = 90
# Without the early console, a panic before the serial driver is up would look like a hang.
VERBOSE = "loglevel=7 earlyprintk=ttyS0"
# How long after a command's time limit the guest may take to report it, before it counts as hung.
GRACE_SECONDS = 15
CONSOLE_LIMIT = 64 << 20
# With $COVERAGE, a guest leaves gcov's counts in a directory under COUNTS: those of the kernel,
# and those of the library, from the command in COUNTING_TOOL.
COUNTING = bool(os.environ.get("COVERAGE"))
COUNTS, COUNTING_TOOL = BUILD / "coverage/guests", BUILD / "coverage/tool"


class GuestError(RigError):
    """The guest, or a command in it, did not do as expected."""


@functools.cache
def bundle(flavor: str | None = None, base: str | None = None) -> Path:
    """The directory that is /rig in the guest. A later build does not change it for us."""
    if flavor is None or base is None:
        return bundle(flavor or default_flavor(), base or default_base())
    if (flavor, base) == (default_flavor(), default_base()) and bundle_link(flavor, base).exists():
        return bundle_link(flavor, base).resolve()
    return build.build(flavor, version=base)


arm64_bundle = functools.cache(arm64.build)


def tool() -> Path:
    """The perfbuf command."""
    return COUNTING_TOOL / "perfbuf" if COUNTING else bundle() / "bin/perfbuf"


class Guest:
    """Boots on entry. On exit, fails if the console shows trouble that allow does not match."""

    running: ClassVar[set["Guest"]] = set()

    def __init__(self, cpu: str = machine.PT_CPU, smp: int = 2, mem: int = 512, append: str = "",
                 paused: bool = False, timeout: float = 120, allow: Sequence[str] = (),
                 flavor: str | None = None, qemu_args: Sequence[str] = (),
                 base: str | None = None, silicon: Sequence[str] = (),
                 seed: int | None = None) -> None:
        self.flavor = flavor or default_flavor()
        self.bundle = arm64_bundle() if cpu == machine.ARM64_CPU else bundle(self.flavor, base)
        self.allow = list(allow)
        self._scale = FLAVORS[self.flavor].slowdown
        self._lifetime = math.ceil(timeout * self._scale)
        self._paused = paused
        self._ready = False   # The agent has announced this boot.
        self._boot_offset = 0  # Where this boot's console output starts, or later.
        self._failed = False
        self._counted_at: int | None = None  # Where in RAM this boot's kernel is, if it counts.
        (BUILD / "guests").mkdir(parents=True, exist_ok=True)
        self.directory = Path(tempfile.mkdtemp(dir=BUILD / "guests", prefix=f"{self.flavor}-"))
        self.share = self.directory / "share"
        self._log = self.directory / "console.log"
        self._command = [
            *machine.command(self.bundle, self.share, cpu, smp, mem, f"{VERBOSE} {append}",
                             self._lifetime, qemu_args, silicon, seed),
            "-serial", f"file:{self._log}", *(["-S"] if paused else [])]

    def __enter__(self) -> "Guest":
        self.share.mkdir()
        self.share.chmod(0o777)
        self._log.touch()
        if COUNTING:
            shutil.copy(tool(), self.share / ".perfbuf")
        (port, their_port), (qmp, their_qmp) = socket.socketpair(), socket.socketpair()
        self._sockets = port, qmp
        self._deadline = time.monotonic() + self._lifetime
        with their_port, their_qmp, (self.directory / "qemu.log").open("w") as log:
            self._qemu = subprocess.Popen(
                [*self._command, "-chardev", f"socket,id=qmp,fd={their_qmp.fileno()}",
                 "-mon", "qmp,mode=control", "-chardev", f"socket,id=port,fd={their_port.fileno()}",
                 "-device", "virtio-serial-pci,max_ports=2",
                 "-device", "virtserialport,chardev=port"],
                pass_fds=(their_port.fileno(), their_qmp.fileno()),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._agent = Agent(port)
        self.running.add(self)
        try:
            with self._talking("starting"):
                self._monitor = machine.Monitor(qmp)
            if not self._paused:
                self.wait_ready()
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        ended_early = self._qemu.poll()
        try:
            if COUNTING and not error:
                with suppress(RigError):
                    self._leave_kernel_counts()
                    self._leave_tool_counts()
        finally:
            self._stop()
        lines = console.trouble(self.console(), self.allow)
        if error:
            error.add_note("\n".join([*lines[:10], f"The guest's logs are in {self.directory}"]))
        elif lines:
            raise self._error("the kernel reported trouble:\n" + "\n".join(lines[:10]))
        elif ended_early and not self._failed:
            raise self._ended("the test ran")
        elif not self._failed:
            shutil.rmtree(self.directory)

    def _leave_kernel_counts(self) -> None:
        """Once another kernel has started, it may have overwritten them."""
        if self._counted_at and "Linux version" not in self.console()[self._boot_offset:]:
            counts.save(self.monitor, self.bundle / "vmlinux", self._counted_at,
                        COUNTS / f"{self.directory.name}-{self._boot_offset}")
        self._counted_at = None

    def _leave_tool_counts(self) -> None:
        """Those of a boot that has crashed are lost."""
        if (self._ready and console.PANIC not in self.console()[self._boot_offset:]
                and "running" in self.monitor("info status")):
            self.run("tar cf /share/.gcov.tar /gcov", timeout=5)
            shutil.unpack_archive(self.share / ".gcov.tar", COUNTS / self.directory.name)

    def _stop(self) -> None:
        self.running.discard(self)
        self._qemu.terminate()
        self._qemu.wait()
        for connection in self._sockets:
            connection.close()

    def keep_logs(self) -> Path:
        """Do not remove the console log and the share on exit. Return where they are."""
        self._failed = True
        return self.directory

    def _error(self, what: str) -> GuestError:
        self.keep_logs()
        return GuestError(f"{what}\n--- console ---\n{tail(self._log)}")

    def _ended(self, doing: str) -> GuestError:
        if time.monotonic() >= self._deadline:
            return self._error(f"the guest's {self._lifetime} s ran out while {doing}")
        said = (self.directory / "qemu.log").read_text().splitlines()
        return self._error("\n".join([f"QEMU ended while {doing}", *said[-5:]]))

    @contextmanager
    def _talking(self, doing: str) -> Iterator[None]:
        try:
            yield
        except ConnectionError:
            raise self._ended(doing) from None

    def _watch(self, doing: str, seconds: float, panic_ends: bool = True) -> Callable[[], None]:
        """A function that raises an error once there is no point in waiting."""
        deadline = time.monotonic() + seconds * self._scale

        def watch() -> None:
            if self._qemu.poll() is not None:
                raise self._ended(doing)
            if self._log.stat().st_size > CONSOLE_LIMIT:
                self._qemu.terminate()
                raise self._error(f"the console was flooded while {doing}")
            new = self.console()[self._boot_offset:]
            # An expected panic may be followed by another boot.
            expected = self.allow if not panic_ends else ()
            if any(console.PANIC in line for line in console.trouble(new, expected)):
                time.sleep(0.5)  # For the backtrace.
                raise self._error(f"the kernel panicked while {doing}")
            if time.monotonic() > deadline:
                places = re.findall(r"[RE]IP=\w+|HLT=1", self.monitor("info registers -a"))
                raise self._error(f"ran out of time while {doing}\n"
                                  f"{self.monitor('info status').strip()}; {' '.join(places)}")

        return watch

    def console(self) -> str:
        """The serial log so far, of every boot."""
        return self._log.read_text(errors="replace")

    def wait_console(self, pattern: str, timeout: float = 60, start: int = 0) -> re.Match[str]:
        """Wait until the console, from offset start, matches."""
        watch = self._watch(f"waiting for /{pattern}/", timeout, panic_ends=False)
        while not (match := re.compile(pattern, re.M).search(self.console(), start)):
            watch()
            time.sleep(0.1)
        return match

    def wait_ready(self, timeout: float = BOOT_SECONDS) -> None:
        """Wait for the next boot to take commands: after reset(), a reboot, a panic or a kexec."""
        with self._talking("booting"):
            self._agent.wait_boot(self._watch("booting", timeout, panic_ends=False))
        self._ready = True
        self._boot_offset = len(self.console())
        if COUNTING and (self.bundle / "gcov").exists():
            self._counted_at = int(self.run(counts.WHERE).stdout, 16)

    def start(self, command: str, uid: int = 0) -> None:
        """Start a command and do not wait for it, nor for the guest to survive it."""
        self._send(f"({command}\n) &", uid, BOOT_SECONDS)

    def _send(self, command: str, uid: int, timeout: float) -> None:
        if not self._ready:
            self.wait_ready()
        if COUNTING and uid:  # gcov complains on stderr of directories that are root's.
            command = f"export GCOV_PREFIX=/gcov/{uid}; {command}"
        with self._talking(f"sending `{command}`"):
            self._agent.send(command, uid, math.ceil(timeout * self._scale))

    def _finish(self, command: str, check: bool, timeout: float) -> Result:
        doing = f"running `{command}`"
        with self._talking(doing):
            result = self._agent.result(self._watch(doing, timeout + GRACE_SECONDS))
        if result is None:
            raise self._error(f"the guest rebooted while {doing}")
        if result.status in FAILURES or (check and result.status):
            raise self._error(f"`{command}` {FAILURES.get(result.status, 'failed')}: {result}")
        return result

    def run(self, command: str, check: bool = True, timeout: float = 60, uid: int = 0) -> Result:
        """Run a shell command in /tmp. What it starts with & goes on running."""
        self._send(command, uid, timeout)
        return self._finish(command, check, timeout)

    def monitor(self, command: str) -> str:
        """Run a command of QEMU's human monitor, and return what it prints."""
        with self._talking(f"the monitor ran `{command}`"):
            return str(self._monitor.call("human-monitor-command", {"command-line": command}))

    def set(self, name: str, value: object) -> None:
        """Set a property of the machine, such as one of those in docs/emulator.md."""
        with self._talking(f"setting {name}"):
            self._monitor.call("qom-set", {"path": "/machine", "property": name, "value": value})

    def resume(self) -> None:
        """Let a paused guest go on. The next command waits for it to boot."""
        self.monitor("cont")

    def reset(self) -> None:
        """Press the reset button, which keeps the RAM. The next command waits for the boot."""
        self._leave_kernel_counts()
        self.monitor("system_reset")
        self._ready = False

    def suspend(self, timeout: float = 60, asleep: float = 0) -> None:
        """Suspend to RAM for some seconds. No process may be using the host's files meanwhile."""
        command = "rig-mounts suspend"
        self.run("true")  # Collects the replies to start(), so that the next one is ours.
        self._send(command, 0, timeout)
        watch = self._watch("suspending", timeout)
        while "suspended" not in self.monitor("info status") and not self._agent.has_input():
            watch()
            time.sleep(0.05)
        time.sleep(asleep)
        refused = self.monitor("system_wakeup")
        self._finish(command, True, timeout)
        if "Error" in refused:
            raise self._error(f"the guest did not enter S3: {refused}")
