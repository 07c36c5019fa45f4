# SPDX-License-Identifier: GPL-2.0
"""Crash a guest, collect what it leaves behind, and read that on the host."""

import itertools
import mmap
import os
import re
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import ptperf
from image import parse
from recorder import kib
from rig.build.flavor import default_flavor
from rig.vm import machine, mce
from rig.vm.guest import Guest, bundle, tool

ROOT, LAST_BOOT = "/sys/fs/perf", "/sys/fs/perf/last-boot"
MODULE = "/sys/module/test_crash/parameters"
START, SIZE, PAGE = 0x10000000, 16 << 20, 4096
REGION = f"perfbuf.mem=16M@{START:#x}"
# QEMU keeps the banks across a reset, and the next boot would log them again.
BOOT = f"{REGION} mce=nobootlog perfbuf.pt={kib(32)}K"
MEGABYTES = 320
MCG_EIPV = 1 << 1
# A crash kernel with KASAN does not get past init in the smaller size. Wherever KASLR puts the
# first kernel, the crash kernel has to fit on one side of it.
KDUMP_MEGABYTES, CRASH_MEGABYTES = (1280, 400) if default_flavor() == "debug" else (512, 160)
KDUMP = f"{BOOT} crashkernel={CRASH_MEGABYTES}M"
EXPECTED = [r"BUG: kernel NULL pointer dereference", r"kernel BUG at \S+/test_crash\.c",
            r"Oops: (0002|invalid opcode)",
            # With KASAN, the check of the NULL pointer is what faults.
            r"Oops: general protection fault.* 0xdffffc0000000000:",
            r"KASAN: null-ptr-deref in range \[0x0{16}-",
            # The frame-pointer unwinder's, if a fault's NMI finds a CPU between two tasks.
            r"WARNING: kernel stack regs at .* has bad 'bp' value",
            r"not syncing: (test_crash|sysrq|Fatal exception|Fatal (local )?machine check)"]
PANIC_IS_OVER = "Kernel Offset: "  # The other CPUs have been stopped by then.
CHAIN = ["test_crash_first", "test_crash_second", "test_crash_third"]
# A detached log that holds the renames of tasks to names that start with "mark".
MARKS = """-a -m 8 -e task:task_rename --filter 'newcomm ~ "mark*"'"""
BRANCH = re.compile(r"^ *\[(\d+)\] +(\S.*?) +[0-9a-f]+ ([^ +]+)\S* => +[0-9a-f]+ ([^ +\n]+)(\S*)$",
                    re.M)
# Thunks, and the sanitizers that a debug kernel calls from every function.
INSERTED = re.compile(r"__x86_indirect_\w*thunk_\w+|\w+_return_thunk|its_thunks"
                      r"|_*(k?asan|ubsan|tsan|kcsan)_.*")
_numbers = itertools.count()


class Machine(Guest):
    """A guest whose RAM the host can read and write, as self.ram. It starts with region in it."""

    def __init__(self, append=BOOT, cpu=machine.PT_CPU, mem=MEGABYTES, region=b"", timeout=600,
                 qemu_args=(), **options):
        self._intel = cpu.startswith((machine.PT_CPU, machine.BROADWELL))
        self._file = os.memfd_create("ram")
        os.ftruncate(self._file, mem << 20)
        self.ram = mmap.mmap(self._file, 0)
        self.ram[START:START + len(region)] = region
        backend = (f"memory-backend-file,id=ram,size={mem}M,share=on,"
                   f"mem-path=/proc/{os.getpid()}/fd/{self._file}")
        super().__init__(cpu=cpu, mem=mem, append=append, timeout=timeout, allow=EXPECTED,
                         qemu_args=["-object", backend, "-machine", "memory-backend=ram",
                                    "-device", "vmcoreinfo", *qemu_args], **options)

    def __exit__(self, *details):
        self.ram.close()
        os.close(self._file)
        super().__exit__(*details)

    def region(self):
        return bytearray(self.ram[START:START + SIZE])

    def boot_with(self, region):
        """Reset, and have the next boot find these bytes in the surviving RAM."""
        self.monitor("stop")
        self.ram[START:START + SIZE] = bytes(region).ljust(SIZE, b"\0")
        self.set("cache-write-back", True)
        self.reset()
        self.resume()

    def boot_id(self):
        return self.run("cat /proc/sys/kernel/random/boot_id").stdout.strip()

    def messages(self):
        """What this boot has said about perfbuf."""
        return re.findall(r"\] (?:perfbuf: |mce: (?=perfbuf))(.*)", self.run("dmesg").stdout)

    def mount(self):
        self.run(f"[ -d {ROOT}/mce ] || mount -t perffs none {ROOT}")

    def load_crash_kernel(self):
        self.run("kexec -s -p /rig/bzImage --initrd=/rig/initrd --append='console=ttyS0 nr_cpus=1 "
                 "reset_devices irqpoll no_timer_check "
                 f"{machine.tell_tsc()} perfbuf.mem=16M@{START:#x} mce=nobootlog'")

    def mark(self, name):
        self.run(f"echo -n {name} >/proc/self/comm")

    def log_errors(self, errors):
        """Each is (error, CPU). With mce=nobootlog, a poll that is asked for logs nothing."""
        self.run(" && ".join(f"taskset -c {cpu} sh -c '{mce.injector_command(error, cpu)}'"
                             for error, cpu in errors))

    def raise_fatal(self, error):
        """A #MC at an instruction of CPU 0. On Intel, the kernel expects it to be broadcast."""
        self.allow += mce.WHILE_WAITING_FOR_PANIC
        mce.set_bank(self, error, 0, mce.MCG_RIPV | MCG_EIPV | mce.MCG_MCIP, self._intel)

    def until_console(self, pattern, action):
        start = len(self.console())
        action()
        self.wait_console(pattern, start=start)

    def wait_halted(self, cpus):
        """Until these CPUs have halted with interrupts off."""
        def halted(cpu):
            flags = re.search(r"RFL=(\w+) .* HLT=1", self.monitor(f"info registers {cpu}"))
            return flags and not int(flags[1], 16) & 0x200

        deadline = time.monotonic() + 120
        while not all(map(halted, cpus)):
            assert time.monotonic() < deadline, f"CPUs {cpus} do not halt"
            time.sleep(0.05)

    def start_crash(self, way, cpu, fatal=True):
        self.run(f"modprobe test_crash && echo {int(fatal)} >/proc/sys/kernel/panic_on_oops")
        self.start(f"taskset -c {cpu} sh -c 'echo {way} >{MODULE}/crash'")

    def crash(self, way, cpu):
        """Returns when the machine is dead."""
        if way == "hang":
            self.start_crash(way, cpu)
            self.wait_halted((0, 1))
        else:
            self.until_console(PANIC_IS_OVER, lambda: self.start_crash(way, cpu))

    def dump(self, options=""):
        path = self.share / f"dump-{next(_numbers)}"
        complaint = self.monitor(f'dump-guest-memory {options} "{path}"')
        assert not complaint, complaint
        path.chmod(0o600)  # QEMU leaves it read-only, and tests damage it.
        return path

    def copy(self, directory=LAST_BOOT):
        name = f"copy-{next(_numbers)}"
        self.mount()
        self.run(f"cp -r {directory} /share/{name}")
        return self.share / name

    def trace(self, log="last-boot/pt"):
        """Saved in the guest, whose kernel has patched its text as the last one did."""
        name = f"trace-{next(_numbers)}"
        self.run(f"perfbuf save {log} -o /share/{name}", timeout=180)
        return Trace.decode(self.share / name)

    def collect(self):
        """Dump a dead machine, reset it, and copy what the next boot has found."""
        self.monitor("stop")
        dump = self.dump()
        self.reset()
        self.resume()
        return Remains(self, dump, self.copy())


@dataclass
class Remains:
    machine: Machine
    vmcore: Path
    last_boot: Path

    def log(self, place, name):
        """The arguments that name a log, in the "vmcore" or in "last-boot"."""
        return [self.vmcore, "--log", name] if place == "vmcore" else [self.last_boot / name]

    def trace(self, place):
        return Trace.of(*self.log(place, "pt")) if place == "vmcore" else self.machine.trace()


PLACES = ["vmcore", "last-boot"]


def code():
    """The options that give the code of a boot that has left no dump."""
    return ["--vmlinux", bundle() / "vmlinux", "--modules", bundle() / "lib/modules"]


def run(*command, status=0):
    """Run on the host. The result has stdout and stderr as text."""
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                              env={"PATH": "/usr/bin:/bin"}, timeout=120, preexec_fn=limit)
        out.seek(0)
        err.seek(0)
        done.stdout, done.stderr = out.read(), err.read()
    assert done.returncode == status, f"{command}: {done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done


def perfbuf(*arguments, status=0):
    return run(tool(), *arguments, status=status)


def objects(*arguments, kind=None, status=0):
    return parse(perfbuf(*arguments, "--json", status=status).stdout, kind)


def marks(*source):
    return [item["fields"]["newcomm"] for item in objects("show", *source, kind="sample")]


@dataclass
class Trace:
    """The distribution's perf on a saved trace: what each CPU entered, as in the source."""
    entered: dict
    errors: list

    @classmethod
    def of(cls, *source):
        with tempfile.TemporaryDirectory() as directory:
            perfbuf("save", *source, "-o", f"{directory}/trace")
            return cls.decode(f"{directory}/trace")

    @classmethod
    def decode(cls, path):
        text = ptperf.script(path, "--itrace=be", "-F", "cpu,flags,ip,addr,sym,symoff")
        trace = cls({}, re.findall(r"^.*trace error.*", text, re.M))
        for cpu, kind, source, target, offset in BRANCH.findall(text):
            # A retpoline enters its function by a return.
            back = kind.startswith(("iret", "tr end")) or kind == "return" and offset != "+0x0"
            if source != target and not back and not INSERTED.fullmatch(target):
                trace.entered.setdefault(int(cpu), []).append(target.split(".")[0])
        return trace

    def after(self, cpu, calls):
        """What the CPU entered after the last run of these calls, which has to be there."""
        names = self.entered[cpu]
        for at in reversed(range(len(names))):
            if names[at:at + len(calls)] == calls:
                return names[at + len(calls):]
        raise AssertionError(f"CPU {cpu} did not call {calls}; it ended with {names[-40:]}")

    def assert_stopped_by_another(self, cpu):
        """perf goes no further than a context switch whose record the frozen log has refused."""
        names = self.entered[cpu]
        if "__switch_to" in names[-3:]:
            assert "perf_buffer_output_fail" in names[-200:], names[-40:]
        else:
            assert_stopped_before_printing(self.after(cpu, ["perf_fault_nmi"]))


def assert_stopped_before_printing(names):
    """These are the last functions in a trace."""
    assert not list(filter(re.compile("printk|console|serial|^show_|dump_stack").search, names))
    assert "arch_perf_stop_trace" in names[-40:], names[-40:]
