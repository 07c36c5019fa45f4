# SPDX-License-Identifier: GPL-2.0
"""make demo: boot a guest, and show what its kernel has recorded with no daemon running.

A scene is a function in SCENES. Each command that it shows must print what the scene expects.
"""

import re
import resource
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Sequence

from rig.base.common import RigError, exit_status, say
from rig.vm import mce
from rig.vm.guest import Guest

SURVIVING_RAM = "perfbuf.mem=16M@0x10000000"
BOOT_PARAMETERS = f"perfbuf.pt=1M {SURVIVING_RAM}"
TEST_RAS = "/sys/module/test_ras/parameters"
PANIC = "Kernel panic - not syncing: Fatal machine check"
BLACK_BOX = "perfbuf.events=256K,default,test_faults:* perfbuf.freeze=lockup"
LOCKUP = "hard LOCKUP"
HOST_SECONDS, HOST_OUTPUT_LIMIT = 120, 64 << 20
WIDTH = 110
# Emulated and traced, reading the kernel's symbols and running perf are slow on a busy host.
COMMAND_SECONDS, GUEST_SECONDS = 300, 900


def show(command: str, output: str, expect: Sequence[str]) -> None:
    """Print the output. The regular expressions must match in it, one after the other."""
    for line in textwrap.dedent(output).splitlines():
        say(textwrap.fill(line, WIDTH, subsequent_indent="    "))
    at = 0
    for pattern in expect:
        if not (match := re.compile(pattern, re.M).search(output, at)):
            raise RigError(f"`{command}` did not print /{pattern}/")
        at = match.end()


class Stage:
    """Shows commands as they are typed, with their output."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest

    def tell(self, text: str) -> None:
        say("\n" + textwrap.fill(text, WIDTH, initial_indent="# ", subsequent_indent="# "))

    def inject(self, error: mce.Error, cpu: int) -> None:
        say(f"(qemu) {mce.bank_command(error, cpu)}")
        mce.set_bank(self.guest, error, cpu)

    def in_guest(self, command: str, expect: Sequence[str] = ()) -> None:
        say(f"guest$ {command}")
        done = self.guest.run(f"cd /share && ({command}) 2>&1", timeout=COMMAND_SECONDS)
        show(command, done.stdout, expect)

    def on_host(self, command: str, expect: Sequence[str] = ()) -> None:
        """Run in the directory that the guest works in."""
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (HOST_OUTPUT_LIMIT, HOST_OUTPUT_LIMIT))

        say(f"host$ {command}")
        with tempfile.TemporaryFile("w+") as output:
            status = subprocess.run(["timeout", str(HOST_SECONDS), "sh", "-c", command],
                                    cwd=self.guest.share, env={"PATH": "/usr/bin:/bin"},
                                    stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                    preexec_fn=limit).returncode
            output.seek(0)
            show(command, output.read(), expect)
        if status:
            raise RigError(f"`{command}` failed with status {status}")


def line_of(error: mce.Error, cpu: int, words: str) -> str:
    """The line of perfbuf show for an error."""
    return (f"cpu {cpu} bank {error.bank}: {words}.* status {error.status:#x} .* "
            f"addr {error.addr:#x} misc {error.misc:#x} ")


def machine_checks(stage: Stage) -> None:
    stage.tell("These errors were posted in public bug reports. The emulated CPU has 10 banks, "
               f"so banks are taken modulo 10. The first ({mce.INTEL_CORRECTED.source}) is in a "
               f"bank of CPU 1 before the kernel boots, with {BOOT_PARAMETERS}.")
    stage.inject(mce.INTEL_CORRECTED, cpu=1)
    stage.guest.resume()
    stage.guest.wait_ready()

    stage.tell(f"No reader runs. An uncorrected error ({mce.INTEL_CONSUMED.source}) comes through "
               "the kernel's injector.")
    error = mce.INTEL_CONSUMED
    stage.in_guest(f"cd {mce.INJECTOR}; echo {error.status:#x} >status; "
                   f"echo {error.addr:#x} >addr; echo {error.misc:#x} >misc; "
                   f"taskset -c 1 echo {error.bank} >bank")

    stage.tell(f"CPU 0 finds a third ({mce.AMD_CORRECTED.source}) when a new interval makes it "
               "poll. Then we stop the Intel PT flight recorder from the other CPU, to keep that "
               "moment.")
    # Reading the command from the host for the first time would fill the rings of both CPUs.
    stage.guest.run("perfbuf list", timeout=COMMAND_SECONDS)
    stage.inject(mce.AMD_CORRECTED, cpu=0)
    stage.in_guest(f"echo 60 >{mce.CHECK_INTERVAL}; taskset -c 1 perfbuf stop pt")

    stage.tell("The kernel has kept all three.")
    stage.in_guest("perfbuf show mce", [
        line_of(mce.INTEL_CORRECTED, 1, "corrected.*found at boot"),
        line_of(mce.INTEL_CONSUMED, 0, "uncorrected"),
        line_of(mce.AMD_CORRECTED, 0, "corrected")])
    stage.in_guest("perfbuf list", [r"^mce .* recording .* 3 ", r"^pt .* stopped "])


def processor_trace(stage: Stage) -> None:
    stage.tell("The kernel has traced itself since boot. Intel PT is emulated here, by our QEMU.")
    stage.in_guest("perfbuf save pt -o pt.data")
    stage.tell("The distribution's unmodified perf decodes the trace, except for boot code that "
               "has been freed. These are the calls by which CPU 0 logged that third error.")
    stage.on_host("perf --version", ["^perf version"])
    stage.on_host("perf script -i pt.data --cpu 0 --itrace=c -F callindent | "
                  "sed -n /mce_gen_pool_add/,/arch_perf_mem_flush/p",
                  [r" mce_gen_pool_add\b", r" mce_perfbuf_log\b", r" arch_perf_mem_flush\b"])


def null_call(stage: Stage) -> None:
    stage.tell("With the recorder stopped, a program can have Intel PT. This one calls through a "
               "null pointer, and its ordinary core file says how it got there.")
    # Files in /share belong to the host's user, and Linux writes no core that another would own.
    stage.in_guest("cd /tmp; ulimit -c unlimited; perfbuf run -- core_bare null; "
                   "perfbuf show core --last 2",
                   [r"killed by SIGSEGV", r"cause: call_null\+", r"^ +\d+  choose\+",
                    r"call +call_null\+0x\w+ => 0x0$"])


def crash(stage: Stage) -> None:
    guest, error = stage.guest, mce.AMD_FATAL
    stage.tell(f"Now a fatal error ({error.source}) hits CPU 0 while it is busy. There is no crash "
               "kernel.")
    stage.in_guest("perfbuf start pt; taskset -c 0 cat /dev/urandom >/dev/null &")
    guest.run("until grep -q cat /proc/[0-9]*/comm; do :; done")
    say(f"(qemu) {mce.bank_command(error, 0, mce.MCG_RIPV | mce.MCG_MCIP, broadcast=True)}")
    mce.raise_exception(guest, error, broadcast=True)
    say(guest.wait_console(f"^.*{PANIC}")[0])
    say("(qemu) system_reset")
    guest.reset()

    stage.tell("The logs were in RAM that the reset left alone. Here are the verdict, and the "
               "innermost of the calls that led to the error.")
    stage.in_guest("perfbuf show last-boot >story; head -n 4 story",
                   ["^verdict: a hardware error in "])
    # The error hits at any depth, also inside an interrupt.
    stage.in_guest("sed -n '/trace ends/,$p' story | grep -m 1 -B 4 asm_exc_machine_check",
                   [r"\basm_exc_machine_check\b"])


def failing_dimm(stage: Stage) -> None:
    """This one has a guest of its own, whose /var outlasts a reset."""
    guest, status = stage.guest, 0x8c00004000010091
    error = f"0 0 7 0 50654 {status:x} 1db6d7${{page}}e40 86 0 0"

    def boot() -> None:
        guest.run("mkdir -p /share/var && ln -s /share/var /var && modprobe test_ras controller=1")

    stage.tell("On another machine a DIMM begins to fail. A test module plays its memory "
               "controller and that controller's EDAC driver.")
    boot()
    stage.in_guest("perfbuf health", ["^healthy: no hardware errors"])
    for _ in range(2):
        stage.in_guest(f"for page in 1 2 3 4 5 6; do echo {error} >{TEST_RAS}/mce; done")
        guest.run("until [ $(perfbuf show ras | wc -l) = 6 ]; do :; done")
        say("(qemu) system_reset")
        guest.reset()
        boot()
        stage.in_guest("perfbuf archive")
    stage.tell("Nothing ran while those errors came. A service runs that command at each boot.")
    stage.in_guest("perfbuf health; echo status $?",
                   ["^warning: DIMM_B2$", "12 corrected errors within a day", "^status 1"])


def lockup(stage: Stage) -> None:
    guest = stage.guest
    stage.tell(f"This machine is an EPYC, with no Intel PT. It has booted with {BLACK_BOX}. A "
               "driver spins with interrupts off, and a watchdog resets the machine.")
    guest.run("modprobe test_faults stubborn=1 && cd /proc/sys/kernel && "
              "echo 2 >watchdog_thresh && echo 0 >soft_watchdog && echo 1 >nmi_watchdog")
    command = "taskset -c 1 sh -c 'echo spin-irqoff >/sys/kernel/debug/test_faults'"
    say(f"guest$ {command}")
    guest.start(command)
    guest.wait_console(LOCKUP)
    say("(qemu) system_reset")
    guest.reset()
    stage.in_guest("perfbuf show last-boot | sed -n '1,8p; /other CPUs/,+1p; /_step: spin/p'",
                   ["^verdict: a hard lockup on cpu 1 in test_faults_spin_irqoff", "then a reset",
                    "test_faults_step: spin-irqoff"])


SCENES: Sequence[Callable[[Stage], None]] = (machine_checks, processor_trace, null_call, crash)


def _play() -> None:
    with Guest(append=BOOT_PARAMETERS, paused=True, timeout=GUEST_SECONDS, allow=[PANIC]) as guest:
        for scene in SCENES:
            scene(Stage(guest))
    with Guest(append=f"{SURVIVING_RAM} ras=cec_disable", timeout=GUEST_SECONDS) as guest:
        failing_dimm(Stage(guest))
    with Guest("EPYC", append=f"{SURVIVING_RAM} {BLACK_BOX}", timeout=GUEST_SECONDS,
               allow=[LOCKUP]) as guest:
        lockup(Stage(guest))


def main() -> int:
    return exit_status(_play)


if __name__ == "__main__":
    sys.exit(main())
