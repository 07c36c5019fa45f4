# SPDX-License-Identifier: GPL-2.0
"""The log of events: from boot, with modules, replaced at run time, and on new CPUs."""

import re

import pytest

import crash
import ptperf
from faults import PARAMETERS, PLANT, Machine
from image import parse

pytestmark = pytest.mark.surviving_ram
AT_BOOT = "512K,default,test_faults:*,irq:softirq_raise"


@pytest.fixture(scope="module")
def machine():
    with Machine(events=AT_BOOT, append="maxcpus=1", timeout=900) as machine:
        machine.run("perfbuf stop events && cp -r /sys/fs/perf/events /share/boot && "
                    "perfbuf start events")
        yield machine


def samples(machine, event):
    text = machine.run(f"perfbuf show events --json | grep '\"{event}' || true").stdout
    return parse(text, "sample")


def steps(machine):
    return [each["text"] for each in samples(machine, "test_faults:")]


def test_it_records_from_before_the_other_cpus_start(machine):
    found = crash.objects("show", machine.share / "boot", *crash.code(), kind="sample")
    texts = {name: [each["text"] for each in found if each["event"] == name]
             for name in ("printk:console", "initcall:initcall_start", "irq:softirq_raise")}
    assert any("Bringing up secondary CPUs" in text for text in texts["printk:console"])
    assert any(text.startswith("func=perffs_init") for text in texts["initcall:initcall_start"])
    # The names of enums in a format are replaced only late in a boot.
    assert any("[action=TIMER]" in text or "[action=RCU]" in text
               for text in texts["irq:softirq_raise"])


def test_a_module_s_tracepoints_come_and_go_with_it(machine):
    def size():
        return machine.run("stat -c %s /sys/fs/perf/events/cpu0").stdout

    machine.run("perfbuf show events --follow >/dev/null & echo $! >follower")
    machine.run("modprobe test_faults && rmmod test_faults")
    assert steps(machine) == ["init", "exit"]
    before = size()
    machine.run("for n in $(seq 12); do modprobe test_faults && rmmod test_faults || exit; done; "
                "kill $(cat follower)", timeout=180)
    assert size() == before and steps(machine)[-2:] == ["init", "exit"]


def test_a_cpu_that_comes_later_gets_all_events(machine):
    machine.run("modprobe test_faults")
    for _ in range(2):
        machine.run("echo 0 >/sys/devices/system/cpu/cpu1/online; "
                    "echo 1 >/sys/devices/system/cpu/cpu1/online; "
                    "until [ -e /sys/fs/perf/events/cpu1 ]; do :; done; "
                    f"taskset -c 1 sh -c 'echo warn >{PLANT}'")
    assert [each["cpu"] for each in samples(machine, "test_faults:") if each["text"] == "warn"] == [
        1, 1]
    machine.run("rmmod test_faults")


@pytest.mark.parametrize("value, error", [
    ("", "Invalid argument"), ("sched:*", "Invalid argument"), ("2G", "Invalid argument"),
    ("64K,a:b:c", "Invalid argument"), ("64K,sched:", "Invalid argument"),
    ("64K,cpu-clock=0", "Invalid argument"), ("64K,$(seq -s, 400)", "too long"),
    ("64K,*:*", "too long")])
def test_a_bad_value_leaves_the_log_as_it_is(machine, value, error):
    inode = "stat -c %i /sys/fs/perf/events/cpu0"
    before = machine.run(f"{inode}; cat {PARAMETERS}/events").stdout
    assert error in machine.run(f'echo "{value}" >{PARAMETERS}/events', check=False).stderr
    assert machine.run(f"{inode}; cat {PARAMETERS}/events").stdout == before


def test_the_command_starts_it_with_any_spelling(machine):
    done = machine.run("perfbuf start events --size '64 KiB' -e SCHED/sched_process_e* "
                       "-e task_rename,sched:no_such")
    assert done.stderr.count("no tracepoint matches") == 1 and "sched:no_such" in done.stderr
    machine.mark("renamed")
    assert {each["event"] for each in samples(machine, "")} == {
        "sched:sched_process_exec", "sched:sched_process_exit", "task:task_rename"}
    assert machine.run("ls /sys/fs/perf/events").stdout.split() == ["cpu0", "cpu1"]

    machine.run("perfbuf start events --size off && ! ls /sys/fs/perf/events")
    machine.run("perfbuf start events && echo hello, black box >/dev/kmsg")
    assert machine.run(f"cat {PARAMETERS}/events").stdout == "256K\n"
    assert samples(machine, "printk:console")[-1]["text"] == "hello, black box"


def test_debian_s_perf_reads_it(machine):
    machine.run("perfbuf start events --size 64K -e default,cpu-clock=100 && "
                "echo for perf >/dev/kmsg && head -c 3000000 /dev/urandom >/dev/null && "
                "perfbuf save events -o /share/events.data")
    text = ptperf.script(machine.share / "events.data")
    for words in "printk:console: for perf", "sched:sched_switch: ", " cpu-clock":
        assert words in text


def test_timer_samples_name_their_callers_in_any_source(machine):
    machine.run("perfbuf start events --size 256K -e cpu-clock=100 && "
                "head -c 3000000 /dev/urandom >/dev/null && perfbuf stop events")
    chain = re.compile(r"cpu-clock: ip \w+ in .*get_random_bytes_user <- .*vfs_read")
    assert chain.search(machine.run("perfbuf show events").stdout)
    remains = machine.collect()
    assert chain.search(crash.perfbuf("show", remains.vmcore, "--log", "events").stdout)
    assert chain.search(machine.run("perfbuf show last-boot/events").stdout)
    remains.vmcore.unlink()

    # The host runs another kernel.
    machine.run("perfbuf archive /share/archive")
    archived, = machine.share.glob("archive/*/events")
    assert chain.search(crash.perfbuf("show", archived).stdout)
