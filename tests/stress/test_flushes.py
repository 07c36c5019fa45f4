# SPDX-License-Identifier: GPL-2.0
"""Every flush in the kernel is needed: with its call taken out, a reset could lose something."""

import re
import subprocess
import time
from contextlib import contextmanager

import pytest

import cached
import crash
import surviving
from crash import Machine
from debugger import Debugger
from rig.vm import mce
from rig.vm.guest import bundle
from rig.vm.machine import PT_CPU
from singlestep import functions

pytestmark = [pytest.mark.stress, pytest.mark.surviving_ram]
FLUSHES = ("arch_perf_mem_flush", "flush_region", "perf_flush_all", "flush_logs")
BOOT = f"{crash.BOOT} nokaslr perfbuf.events=32K,syscalls:sys_enter_getppid perfbuf.freeze=user"
TIMER = "flush_timer_fn"
NOP, RETURN = bytes.fromhex("0f1f440000"), bytes.fromhex("c3cccccccc")
BURST = "recorder_steps cpu=1 repeat=20003 calls=p end"


def calls_of_flushes():
    """(function, address, what takes its place)"""
    listing = subprocess.check_output(
        ["sh", "-c", f"objdump -d --no-show-raw-insn $0 | grep -E '>:$|<({'|'.join(FLUSHES)})>$'",
         bundle("guest") / "vmlinux"], text=True, timeout=600)
    calls, function = [], None
    for line in listing.splitlines():
        if match := re.fullmatch(r"\w+ <([^.>]+).*>:", line):
            function = match[1]
        elif match := re.match(r"(\w+):\t(call|jmp) ", line):
            calls.append((function, int(match[1], 16), NOP if match[2] == "call" else RETURN))
    return calls


class Scenes:
    """Each does something, and returns what a reset would then lose."""

    def __init__(self, machine, debugger):
        self.machine, self.debugger = machine, debugger
        self.functions = functions(machine.bundle / "vmlinux")

    def run_to(self, function, action=lambda: None):
        self.debugger.run_to(self.functions[function].start, action)

    def after(self, command):
        """Twice, as once could be between a store and its flush."""
        self.machine.resume()
        self.machine.run(command)
        found = []
        for _ in range(2):
            self.machine.resume()
            time.sleep(0.1)
            self.machine.monitor("stop")
            found.append(cached.at_risk(self.machine))
        return found[0] & found[1]

    def rescue(self):
        self.run_to("generate_random_uuid")
        return any(cached.in_memory(self.machine)[:8])

    def early(self):
        """A CPU that starts writes all caches back, at least in this kernel."""
        self.run_to("perf_faults_request_room")
        return cached.at_risk(self.machine)

    def boot(self):
        return self.after(f"perfbuf list && {mce.injector_command(mce.INTEL_CORRECTED)}")

    def burst(self):
        return self.after(BURST) or cached.unflushed(self.machine, "events/cpu1") > 1024 + 200

    def second(self):
        self.after(f"{BURST}; sleep 2")
        return cached.unflushed(self.machine, "events/cpu1")

    def stop(self):
        return self.after("perfbuf stop pt")

    def forget(self):
        return self.after("mkdir -p /var/lib && perfbuf archive")

    def remove(self):
        return self.after("perfbuf start pt --size off && sleep 2")

    def create(self):
        return self.after("perfbuf start events --size 64K")

    def task(self):
        """Its trace ends and begins with a context switch, and with no word in the descriptor."""
        self.after("perfbuf stop pt; sh -c 'while :; do :; done' >/dev/null 2>&1 & echo $! >pid; "
                   "perf-patched record --detach own --survive -e intel_pt//u -m 8,8 "
                   "--per-thread -p $!")
        return self.after("kill -STOP $(cat pid)") | self.after("kill -CONT $(cat pid)")

    def suspend(self):
        """That empties the ring, which is too large to be full again by the end."""
        self.after(f"perfbuf start pt --size 4M --cpus 1 && {BURST} && {BURST}")
        self.machine.resume()
        self.machine.suspend()
        return self.after("true")

    def fault(self):
        return self.after("echo >/sys/module/perfbuf/parameters/fault")

    def machine_check(self):
        self.after("true")
        self.run_to("panic", lambda: self.machine.raise_fatal(mce.INTEL_CORRUPT))
        return cached.at_risk(self.machine)

    def _end(self, command, function):
        self.machine.set("silicon", "caches+cached-trace")
        self.after(f"(sleep 2; {command}) >/dev/null 2>&1 &")
        self.run_to(function)
        slots = surviving.slots(self.machine.region())
        ring = slots["pt/cpu0"]
        return len([line for line in cached.at_risk(self.machine)
                    if 0 <= line - ring.aux < ring.aux_size]) > 20

    def panic(self):
        return self._end("taskset 1 sh -c 'echo c >/proc/sysrq-trigger'", "__crash_kexec")

    def reboot(self):
        return self._end("reboot -f", "machine_restart")


# What shows the need of the flushes in each function
SCENES = {
    "perf_last_boot_rescue": ["rescue"], "perf_flush_init": ["early"],
    "flush_region": ["early"], "seal_slot": ["boot"], "mem_set_name": ["create", "remove"],
    "seal_entry": ["boot"], "perf_roster_count": ["boot"], "desc_unlock": ["boot", "stop"],
    "perf_desc_append": ["boot"], "perf_last_boot_keep": ["early"], "flush_records": ["boot"],
    "settle": ["boot"], "perf_flush_claim": ["burst"], TIMER: ["second"],
    "perf_buffer_aux_begin": ["task", "suspend"], "perf_buffer_aux_end": ["stop", "task"],
    "perffs_ioctl": ["forget"], "mem_free": ["remove"], "perf_roster_remove": ["remove"],
    "perf_flush_all": ["fault", "panic"], "flush_logs": ["fault"], "explain": ["fault"],
    "perf_buffer_keep": ["machine_check"], "perf_fault_hardware": ["machine_check"],
    "flush_at_shutdown": ["reboot"],
}


@pytest.fixture(scope="module")
def calls():
    return calls_of_flushes()


@pytest.fixture(scope="module")
def region():
    """With a fatal error, which the next boot keeps"""
    with Machine(BOOT, flavor="guest") as machine:
        machine.until_console(crash.PANIC_IS_OVER, lambda: machine.raise_fatal(mce.INTEL_CORRUPT))
        return bytes(machine.region())


@contextmanager
def boot_without(removed, region, directory, qemu_args):
    debugger = Debugger(directory)
    # With self-snoop, as real CPUs have, Linux sets the MTRRs with no WBINVD.
    with Machine(BOOT, f"{PT_CPU},+ss", region=region, paused=True, flavor="guest",
                 qemu_args=[*debugger.arguments, *qemu_args]) as machine, debugger:
        scenes = Scenes(machine, debugger)
        scenes.run_to("start_kernel")
        for _, address, code in removed:
            debugger.write(address, code)
        yield scenes


def loses(scene, removed, calls, region, directory):
    """The timer would hide the lack of most others, unless the reset came within a second."""
    timer = [call for call in calls if call[0] == TIMER and scene != "second"]
    counted = ["-icount", "shift=1"] if scene in ("burst", "second") else []
    with boot_without([*removed, *timer], region, directory, counted) as scenes:
        return getattr(scenes, scene)()


def test_every_flush_has_a_scene(calls):
    assert {function for function, *_ in calls} == set(SCENES)


@pytest.mark.parametrize("scene", sorted({scene for each in SCENES.values() for scene in each}))
def test_with_all_of_them_nothing_is_lost(scene, calls, region, tmp_path):
    assert not loses(scene, [], calls, region, tmp_path)


@pytest.mark.parametrize("function", SCENES)
def test_without_one_something_is_lost(function, calls, region, tmp_path):
    for call in calls:
        assert call[0] != function or any(loses(scene, [call], calls, region, tmp_path)
                                          for scene in SCENES[function]), f"{call[1]:#x}"
