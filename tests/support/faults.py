# SPDX-License-Identifier: GPL-2.0
"""Plant faults in a guest, and read what the logs make of them."""

from typing import NamedTuple

import crash
from image import parse
from recorder import kib
from rig.vm import machine

PARAMETERS = "/sys/module/perfbuf/parameters"
PLANT = "/sys/kernel/debug/test_faults"
INTEL, AMD = machine.PT_CPU, "EPYC"
NOISE = [r"WARNING: .*test_faults", r"soft lockup", r"hard LOCKUP", r"blocked for more than",
         r"detected stalls? on CPU", r"rcu: ", r"Call Trace", r"cut here",
         r"(?i)out of memory", r"oom-kill", r"NMI handler .* took too long"]


class Fault(NamedTuple):
    verdict: str
    function: str | None    # The culprit, unless it is the task that is to blame.
    task: str
    command: str            # It is run on CPU 1, by a shell named "planted".
    trigger: str
    prepare: str = "true"


def _sysctl(**values):
    return "; ".join(f"echo {value} >/proc/sys/kernel/{name}" for name, value in values.items())


FAULTS = {
    "warning": Fault("warning", "test_faults_warn", "planted", f"echo warn >{PLANT}", "warning"),
    "warning-text": Fault("warning", "test_faults_warn_text", "planted",
                          f"echo warn-text >{PLANT}", "warn"),
    "soft-lockup": Fault("soft-lockup", "test_faults_spin", "planted", f"echo spin >{PLANT}",
                         "softlockup", _sysctl(watchdog_thresh=2)),
    "hard-lockup": Fault("hard-lockup", "test_faults_spin_irqoff", "planted",
                         f"echo spin-irqoff >{PLANT}", "hardlockup",
                         _sysctl(watchdog_thresh=3, soft_watchdog=0, nmi_watchdog=1)),
    "hung-task": Fault("hung-task", "test_faults_sleep", "planted", f"echo sleep >{PLANT}",
                       "hungtask", _sysctl(hung_task_timeout_secs=2)),
    "rcu-stall": Fault("rcu-stall", "test_faults_spin_rcu", "planted", f"echo spin-rcu >{PLANT}",
                       "rcustall", "echo 3 >/sys/module/rcupdate/parameters/rcu_cpu_stall_timeout"),
    "oom-kill": Fault("oom-kill", None, "planted",
                      "echo $$ >/tmp/cg/small/cgroup.procs; a=x; while :; do a=$a$a; done", "oom",
                      "mkdir /tmp/cg && mount -t cgroup2 none /tmp/cg && mkdir /tmp/cg/small && "
                      "echo +memory >/tmp/cg/cgroup.subtree_control && "
                      "echo 1M >/tmp/cg/small/memory.max"),
    "user": Fault("user", None, "planted", f"echo slow request >{PARAMETERS}/fault", "user"),
    "oops": Fault("oops", "test_crash_null", "planted", f"echo null >{crash.MODULE}/crash", "none"),
    "bug": Fault("oops", "test_crash_bug", "planted", f"echo bug >{crash.MODULE}/crash", "none"),
}
QUIET = _sysctl(watchdog_thresh=10, nmi_watchdog=0, hung_task_timeout_secs=0)


class Machine(crash.Machine):
    def __init__(self, cpu=AMD, events="64K,default,test_faults:*", append="", **options):
        trace = f"perfbuf.pt={kib(64)}K" * (cpu == INTEL)
        super().__init__(f"{crash.REGION} mce=nobootlog {trace} perfbuf.events={events} {append}",
                         cpu, **options)
        self.allow += NOISE
        self.has_trace = bool(trace)

    def load(self):
        self.run("modprobe test_faults && modprobe test_crash && perfbuf list >/dev/null")

    def plant(self, fault, trigger=None):
        """Returns once the kernel has reported it."""
        self.run(f"echo {trigger or fault.trigger} >{PARAMETERS}/freeze; {fault.prepare}")
        self.run(f"taskset -c 1 sh -c 'echo -n planted >/proc/$$/comm; {fault.command}'; {QUIET}",
                 check=False, timeout=150)

    def shown(self, arguments, kind=None):
        return parse(self.run(f"perfbuf show {arguments} --json", timeout=180).stdout, kind)

    def verdict(self, source):
        line = self.run(f"perfbuf show {source} --json -n 0 | sed -n 1p", timeout=180).stdout
        return parse(line, "verdict")[0]

    def states(self):
        return {log["name"]: log["state"]
                for log in parse(self.run("perfbuf list --json").stdout, "log")}


def verdict_of(*source):
    return crash.objects("show", *source, "-n", "0")[0]
