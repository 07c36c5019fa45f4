# SPDX-License-Identifier: GPL-2.0
"""Drive the Intel PT recorder in a guest, and decode what it saves on the host."""

import itertools
import json
import re
import shlex
import time
from collections import Counter
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import ptperf
from rig.build.flavor import default_flavor
from rig.vm.guest import Guest

PARAMETER = "/sys/module/perfbuf/parameters/pt"
MODULE = "/sys/module/test_intel_pt/parameters"
RTIT_OUTPUT_BASE, RTIT_CTL, TRACE_EN = 0x560, 0x570, 1

# The letters of recorder_steps, and of the test module's two functions.
LETTERS = {"getppid": "p", "getsid": "s", "getpgid": "g", "getuid": "u", "user_work": "w",
           "test_pt_key_is_on": "N", "test_pt_key_is_off": "F",
           "trace_event_raw_event_task_rename": "R"}
PLACE = r"([0-9a-f]+) ([^ +]+)(\S*)"
LINE = re.compile(rf" *(.*?) +(-?\d+) \[(\d+)\] +([\d.]+): +(\S.*?) +{PLACE} => +{PLACE}")
_numbers = itertools.count()


def kib(size):
    """A ring that holds as much as one of this size does with no sanitizer in the trace."""
    return size * (2 if default_flavor() == "debug" else 1)


class Branch(NamedTuple):
    comm: str
    tid: int
    cpu: int
    time: float
    kind: str
    source: int
    source_name: str
    target: int
    target_name: str
    letter: str  # Of the function that it enters, if that has one.


class Trace:
    def __init__(self, path, warnings=""):
        self.path = path
        self.warnings = warnings

    @cached_property
    def branches(self):
        """All of them, of every CPU, in the order of time. A decoder error is a failure."""
        text = ptperf.script(self.path, "--itrace=be", "--ns",
                             "-F", "comm,tid,cpu,time,flags,ip,addr,sym,symoff")
        errors = re.findall(r".*trace error.*", text) if "trace error" in text else []
        assert not errors, f"{self.path}: {len(errors)} errors:\n" + "\n".join(errors[:5])
        result, interrupted = [], set()
        for line in text.splitlines():
            match = LINE.fullmatch(line)
            assert match, line
            (comm, tid, cpu, when, kind, source, source_name, _,
             target, target_name, offset) = match.groups()
            letter = "" if offset != "+0x0" else LETTERS.get(target_name.split("_sys_")[-1], "")
            # The return from an interrupt at a function's first instruction is no second call.
            if (tid, target) in interrupted:
                interrupted.remove((tid, target))
                letter = ""
            if kind == "tr end" or "hw int" in kind or "async" in kind:
                interrupted.add((tid, source))
            result.append(Branch(comm, int(tid), int(cpu), float(when), kind, int(source, 16),
                                 source_name, int(target, 16), target_name, letter))
        return result

    @cached_property
    def marks(self):
        """The branches that have a letter, but not those of the shell that starts a program."""
        return [each for each in self.branches if each.letter and each.comm != "sh"]

    def calls(self, *tids):
        """The letters of these tasks."""
        return "".join(each.letter for each in self.marks if each.tid in tids)

    @cached_property
    def dump(self):
        return ptperf.script(self.path, "-D")

    @cached_property
    def packets(self):
        """(offset, name, first operand) of each packet."""
        return [(int(offset, 16), name, operand) for offset, name, operand in re.findall(
            r"^\.  ([0-9a-f]{8}): (?: [0-9a-f]{2})+ +([A-Z][\w.]+) ?(\S*)", self.dump, re.M)]

    @cached_property
    def packet_counts(self):
        return Counter(name for _, name, _ in self.packets)


class Recorder:
    def __init__(self, guest):
        self.guest = guest

    def start(self, size, options=""):
        """A new log, of so many KiB. Returns the warnings."""
        return self.guest.run(f"perfbuf start pt --size {size}K {options}").stderr

    def settings(self):
        return self.guest.run(f"cat {PARAMETER}").stdout.strip()

    def steps(self, steps):
        """Run recorder_steps. Returns its pid, and those of its partners."""
        return [int(word) for word in self.guest.run(f"recorder_steps {steps}").stdout.split()]

    def calls(self, letters, cpu=1, stop=False):
        """Make these calls on a CPU, and leave it so as not to exit there. Returns the pid."""
        return self.steps(f"cpu={cpu} calls={letters} {'stop' if stop else 'cpu=0'}")[0]

    def save(self):
        name = f"pt-{next(_numbers)}"
        return Trace(self.guest.share / name,
                     self.guest.run(f"perfbuf save pt -o /share/{name}", timeout=180).stderr)

    def failed_save(self):
        """What save says when it has nothing to save."""
        done = self.guest.run("perfbuf save pt -o /share/nothing", check=False)
        assert done.status == 1
        assert not list(self.guest.share.glob("*nothing*"))
        return done.stderr

    def listing(self):
        return objects(self.guest.run("perfbuf list pt --json").stdout)

    def buffers(self):
        return {each["buffer"]: each for each in self.listing() if each["type"] == "buffer"}

    def states(self):
        return states(self.listing())

    def gaps(self, cpu):
        return [each for each in self.listing()
                if each["type"] == "gap" and each["buffer"] == f"cpu{cpu}"]

    def wait_states(self, expected):
        """For what the kernel does by itself, a little later."""
        deadline = time.monotonic() + 60
        while (found := self.states()) != expected:
            assert time.monotonic() < deadline, found
            time.sleep(0.1)

    def msr(self, cpu, number):
        done = self.guest.run(f"dd if=/dev/cpu/{cpu}/msr bs=8 count=1 iflag=skip_bytes "
                              f"skip={number}")
        return int.from_bytes(done.stdout_bytes, "little")

    def rtit_ctl(self, cpu):
        return self.msr(cpu, RTIT_CTL)

    def set_online(self, cpu, online):
        self.guest.run(f"echo {int(online)} >/sys/devices/system/cpu/cpu{cpu}/online")

    def perf_record(self, options, command, uid=0):
        """Run a shell command under perf record. Returns the result and the file."""
        name = f"perf-{next(_numbers)}.data"
        done = self.guest.run(f"perf record -B -N --no-bpf-event -o {name} {options} "
                              f"sh -c {shlex.quote(command)} && cp {name} /share",
                              uid=uid, check=False)
        return done, self.guest.share / name


@contextmanager
def boot(append="", parallel=False, qemu_args=(), **options):
    """A guest in which CPU 1 runs only what a test sends there, so that its ring turns slowly.

    Unless they are to run in parallel, the CPUs take turns and time is counted in instructions.
    Otherwise a CPU fills its ring with spinning whenever the host preempts the other one.
    """
    icount = ptperf.icount_shift(default_flavor())
    with Guest(append=f"irqaffinity=0 workqueue.unbound_cpus=0 {append}", timeout=900,
               qemu_args=[*qemu_args, *([] if parallel else ["-icount", icount])],
               **options) as guest:
        guest.run("taskset -p 1 1")
        yield Recorder(guest)


def objects(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def states(listing):
    """The state of the trace of each CPU that has one."""
    return {each["cpu"]: each["state"] for each in listing if each.get("kind") == "aux"}


def messages(guest):
    """What the recorder has printed."""
    return re.findall(r"\] perfbuf: (.*(?:perfbuf\.pt|Intel PT).*)", guest.run("dmesg").stdout)
