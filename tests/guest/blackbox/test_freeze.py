# SPDX-License-Identifier: GPL-2.0
"""What freezes and what does not, who wins, how a log is rearmed, and how a boot ends."""

import re

import pytest

import crash
import ptperf
import raslog
from faults import FAULTS, INTEL, PARAMETERS, PLANT, Machine, verdict_of
from image import parse
from mcelog import wait_until
from recorder import Trace
from rig.build.flavor import default_flavor

pytestmark = pytest.mark.surviving_ram
WARN = f"echo warn >{PLANT}"


@pytest.fixture(scope="module")
def booted():
    with Machine(timeout=1200) as machine:
        yield machine


@pytest.fixture
def machine(booted):
    booted.load()
    booted.run(f"echo user >{PARAMETERS}/freeze; perfbuf start events")
    return booted


def report(machine, text):
    machine.run(f"echo '{text}' >{PARAMETERS}/fault")


def test_by_default_nothing_harmless_freezes_but_all_is_noted(booted):
    assert booted.run(f"cat {PARAMETERS}/freeze").stdout == "user\n"
    booted.load()
    for name in "warning", "oom-kill", "soft-lockup":
        booted.plant(FAULTS[name], "user")
    assert set(booted.states().values()) == {"recording"}
    notes = {(each["kind"], each["froze"]) for each in booted.shown("faults", "fault")}
    assert notes == {("warning", False), ("oom-kill", False), ("soft-lockup", False)}


@pytest.mark.parametrize("value, shown", [
    ("Soft_Lockup,hung-task,OOM\\r", "softlockup,hungtask,oom"), ("off", "none"),
    ("lockup, warn", "warning,softlockup,hardlockup"), ("warning,nonsense", "user"),
    ("all,-oom", "user")])
def test_triggers_as_they_are_typed(machine, value, shown):
    done = machine.run(f"printf '{value}\\n' >{PARAMETERS}/freeze", check=False)
    assert bool(done.status) == (shown == "user")
    assert machine.run(f"cat {PARAMETERS}/freeze").stdout == f"{shown}\n"


def test_the_first_freeze_wins_until_the_log_is_rearmed(machine):
    def frozen_by():
        return [each["text"] for each in machine.shown("events", "freeze")]

    report(machine, "first")
    held = machine.shown("events", "sample")
    report(machine, "second")
    assert frozen_by() == ["first"] and machine.shown("events", "sample") == held

    machine.run("perfbuf start events")
    assert (frozen_by(), machine.states()["events"]) == ([], "recording")
    shown = machine.shown("events")
    assert {each["state"] for each in shown if each["type"] == "gap"} == {"frozen"}
    assert "dropped" not in {each.get("cause") for each in shown}
    report(machine, "third")
    assert frozen_by() == ["third"]


def test_a_detached_log_freezes_if_it_asked_or_if_the_kernel_dies(machine):
    for name, option in ("asked", "--freeze"), ("plain", ""):
        machine.run(f"perf-patched record --detach {name} --survive {option} {crash.MARKS}")
    report(machine, "survived")
    machine.mark("mark-later")
    assert (machine.states()["asked"], machine.states()["plain"]) == ("frozen", "recording")

    machine.crash("panic", 0)
    remains = machine.collect()
    remains.vmcore.unlink()
    assert (crash.marks(remains.last_boot / "asked"), crash.marks(remains.last_boot / "plain")) == (
        [], ["mark-later"])
    assert [crash.objects("show", remains.last_boot / name, kind="freeze")[0]["kind"]
            for name in ("asked", "plain")] == ["user", "panic"]
    verdict = verdict_of(remains.last_boot)
    assert (verdict["verdict"], verdict["freeze"]["text"]) == ("panic", "survived")


def test_a_user_s_log_is_not_told_whose_fault_it_was(machine):
    machine.run("mkdir -m 777 /sys/fs/perf/users && echo 2 >/proc/sys/kernel/perf_event_paranoid")
    machine.run("sleep 600 & perf-patched record --detach users/own --freeze -m 1 -e page-faults:u "
                "-p $!", uid=1000)
    report(machine, "secret")
    freeze, = parse(machine.run("perfbuf show users/own --json", uid=1000).stdout, "freeze")
    assert (freeze["kind"], freeze["text"], freeze["tid"]) == ("user", "", -1)
    assert machine.run("perfbuf show faults", uid=1000, check=False).status
    machine.run("rm -r /sys/fs/perf/users")


def test_the_archive_saves_each_incident_and_rearms_up_to_a_rate(machine):
    def rearmed():
        wait_until(machine, "perfbuf list events | grep -q recording")

    machine.run(f"{raslog.VAR}; echo warning,user >{PARAMETERS}/freeze; "
                f"{raslog.as_unit('perfbuf-archive')} perfbuf archive --follow 2>said & "
                "echo $! >service")
    machine.run(WARN)
    rearmed()
    assert machine.verdict("incident")["cause"]["function"] == "test_faults_warn"
    first, = machine.share.glob("var/lib/perfbuf/*/incident-*")
    text = crash.perfbuf("show", first).stdout
    assert "test_faults_warn" in text.splitlines()[0] and "test_faults_step: warn" in text

    # Eight more, as far as the limit can tell.
    machine.run("cd /var/lib/perfbuf/*/incident-*/.. && "
                "for n in $(seq 8); do mkdir incident-10$n; done")
    for text in "tenth", "eleventh":
        report(machine, text)
        rearmed()
    machine.plant(FAULTS["soft-lockup"])
    rearmed()
    said = machine.run("kill $(cat service); cat said").stdout
    assert said.count("there was a") == 3 and said.count("is not saved") == 1
    assert len(list(first.parent.glob("incident-*"))) == 11


def test_a_frozen_log_is_not_replaced_and_not_hidden_from_a_user(machine):
    report(machine, "keep this")
    refused = machine.run("perfbuf start events -e default", check=False)
    assert refused.status == 1 and "frozen" in refused.stderr
    assert machine.verdict("incident")["cause"]["text"] == "keep this"
    assert "Permission denied" in machine.run("perfbuf show incident", uid=1000, check=False).stderr


def test_an_oops_is_an_incident_with_no_log_to_freeze():
    with Machine(events="0") as machine:
        machine.load()
        machine.plant(FAULTS["oops"])
        assert machine.verdict("incident")["cause"]["function"] == "test_crash_null"
        machine.run("perfbuf archive /share/kept && perfbuf archive /share/kept")
        saved, = machine.share.glob("kept/*/incident-*")
        assert verdict_of(saved)["cause"]["function"] == "test_crash_null"


@pytest.mark.parametrize("command, end", [("reboot -f", "shutdown"),
                                          ("echo b >/proc/sysrq-trigger", "restart")])
def test_how_a_boot_has_ended(machine, command, end):
    machine.run(WARN)
    machine.start(command)
    machine.wait_ready()
    verdict = machine.verdict("last-boot")
    assert (verdict["verdict"], verdict["end"]) == (end, end)


def test_a_reset_with_no_warning_has_a_last_sign_of_life():
    """With no log that records, it is the kernel's heartbeat."""
    with Machine(events="off") as machine:
        alive = machine.run("sleep 1; date -u +%FT%T; sleep 12", timeout=90).stdout.strip()
        machine.reset()
        verdict = machine.verdict("last-boot")
        assert verdict["verdict"] == "reset" and verdict["last_sign_of_life"] > alive
        assert machine.run("perfbuf show last-boot").stdout.startswith(
            "verdict: a reset with no warning\n")


def test_a_panic_over_a_lockup_is_blamed_on_the_lockup(machine):
    machine.allow.append("not syncing: softlockup")
    machine.run("cd /proc/sys/kernel; echo 1 >softlockup_panic; echo 2 >watchdog_thresh")
    machine.until_console(crash.PANIC_IS_OVER,
                          lambda: machine.start(f"taskset -c 1 sh -c 'echo spin >{PLANT}'"))
    machine.reset()
    verdict = machine.verdict("last-boot")
    assert (verdict["verdict"], verdict["end"]) == ("soft-lockup", "panic")
    text = machine.run("perfbuf show last-boot").stdout
    # The module has debug information.
    assert re.search(r"test_faults_spin\+\w+ \[test_faults\]  \S+/test_faults\.[ch]:\d+", text)


def test_a_cpu_that_spins_with_interrupts_off_stops_with_the_one_at_fault(tmp_path):
    icount = ptperf.icount_shift(default_flavor())
    with Machine(INTEL, qemu_args=["-icount", icount]) as machine:
        machine.load()
        machine.until_console(r"end trace", lambda: machine.start(
            f"taskset -c 0 sh -c 'exec 3>{crash.MODULE}/crash; "
            f"taskset -c 1 echo spin-irqoff >{PLANT} & sleep 1; echo null >&3'"))
        machine.monitor("stop")
        dump = machine.dump()
        text = crash.perfbuf("show", dump).stdout
        crash.perfbuf("save", dump, "--log", "pt", "-o", tmp_path / "trace")
    assert "cpu 1: echo/" in text and " in test_faults_spin_irqoff <- " in text

    branches = Trace(tmp_path / "trace").branches
    stopped = max(each.time for each in branches if each.cpu == 0)
    other = [each for each in branches if each.cpu == 1]
    late = sum(each.time >= stopped for each in other)
    print(f"{late} branches after the CPU at fault had stopped")
    assert "arch_perf_stop_trace" in [each.target_name for each in other[-100:]]
    assert late <= 2000
