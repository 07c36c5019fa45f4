# SPDX-License-Identifier: GPL-2.0
"""The verdict of perfbuf show, and the story that follows it."""

import os
import pty
import random
import re
import struct
import subprocess

import pytest

import faultimage as faults
import image
import rasimage as ras
from faultimage import (BYSTANDER, FATAL, FROZE, GOING_DOWN, HARD_LOCKUP, HUNG_TASK, OOM_KILL, OOPS,
                        PANIC, RCU_STALL, RESTART, SHUTDOWN, SOFT_LOCKUP, WARNING, boot, note)
from image import ENDED, MCE_FATAL, objects, perfbuf
from rig.base.common import CHECKOUT

WEEK = 7 * 24 * 3600


def panic(seconds, text, **options):
    return note(PANIC, seconds, "panic", "die", text=text, flags=FATAL, number=9, **options)


@pytest.mark.parametrize("notes, verdict, end, function", [
    ([], "reset", "reset", None),
    ([note(OOPS, 50, "f"), note(GOING_DOWN, 60), note(SHUTDOWN, 61)], "shutdown", "shutdown", None),
    ([note(GOING_DOWN, 99)], "unfinished-shutdown", "unfinished-shutdown", None),
    ([note(GOING_DOWN, 90), note(HUNG_TASK, 99, "f")], "hung-task", "unfinished-shutdown", "f"),
    ([note(RESTART, 99)], "restart", "restart", None),
    ([note(WARNING, 99, "f"), note(OOM_KILL, 99.5, "g")], "reset", "reset", None),
    ([note(SOFT_LOCKUP, 50, "f"), note(RCU_STALL, 80, "g")], "soft-lockup", "reset", "f"),
    ([note(SOFT_LOCKUP, 50, "f"), note(WARNING, WEEK, "g")], "reset", "reset", None),
    ([note(OOPS, 50, "f"), note(HARD_LOCKUP, WEEK, "g")], "hard-lockup", "reset", "g"),
    ([note(WARNING, 98, "f"), panic(99, b"no more")], "panic", "panic", "die"),
    ([note(WARNING, 98, "f"), panic(99, b"kernel: panic_on_warn set ...")],
     "warning", "panic", "f"),
    ([note(OOPS, 98, "f"), panic(99, b"Fatal exception")], "oops", "panic", "f"),
    ([note(OOPS, 98, "f", tid=7), panic(99, b"Attempted to kill init!")], "panic", "panic", "die"),
    ([note(SOFT_LOCKUP, 98, "f"), panic(99, b"NMI: Not continuing")], "soft-lockup", "panic", "f"),
    ([note(HUNG_TASK, 98, "f"), panic(99, b"sysrq triggered crash")], "hung-task", "panic", "f"),
    ([note(OOPS, 9, "f"), panic(WEEK, b"sysrq triggered crash")], "panic", "panic", "die"),
    ([note(OOPS, 99, "f", flags=FATAL)], "oops", "panic", "f"),
    ([note(SOFT_LOCKUP, 50, "old"), note(SOFT_LOCKUP, WEEK, "f"),
      panic(WEEK + 1, b"softlockup: hung tasks")], "soft-lockup", "panic", "f")])
def test_what_is_to_blame(tmp_path, notes, verdict, end, function):
    first = objects("show", boot(tmp_path, *notes))[0]
    assert (first["type"], first["verdict"], first["end"]) == ("verdict", verdict, end)
    assert first.get("cause", {}).get("function") == function


TICK = ["irq_exit_rcu", "asm_sysvec_apic_timer_interrupt", "spin", "kthread"]


@pytest.mark.parametrize("kind, above, function", [
    (RCU_STALL, ["sched_balance_update_blocked_averages", "handle_softirqs"], "spin"),
    (SOFT_LOCKUP, ["ktime_get", "tick_nohz_handler", "__hrtimer_run_queues"], "spin"),
    (RCU_STALL, [], "spin"),
    (RCU_STALL, ["poll", "__hrtimer_run_queues.constprop.0"], "poll"),
    (SOFT_LOCKUP, ["poll", "net_rx_action", "handle_softirqs"], "poll"),
    (RCU_STALL, ["native_queued_spin_lock_slowpath", "tick_nohz_handler", "__hrtimer_run_queues"],
     "native_queued_spin_lock_slowpath"),
    (HARD_LOCKUP, ["ktime_get", "tick_nohz_handler", "__hrtimer_run_queues"], "ktime_get")])
def test_a_tick_that_a_spinning_cpu_takes_is_not_to_blame(tmp_path, kind, above, function):
    first = objects("show", boot(tmp_path, note(kind, 99, *above, *TICK)))[0]
    assert first["cause"]["function"] == function


def test_a_reset_with_no_warning_has_the_last_sign_of_life(tmp_path):
    faults.switches(boot(tmp_path), 3, (101, b"java", 812), (160, b"backup", 77))
    text = perfbuf("show", tmp_path).stdout
    assert re.match(r"verdict: a reset with no warning\n  2023-11-14 22:16:00.*: the last sign",
                    text)
    assert "cpu 3: last switched to backup/77" in text


def test_of_an_incident_the_gravest_fault_since_the_freeze_is_named(tmp_path):
    faults.ring(note(OOPS, 5, "old"), note(WARNING, 50, "f", number=2, flags=FROZE),
                note(HUNG_TASK, 51, "g", number=3), note(OOPS, 52, "h", number=4),
                state=0).save(tmp_path / "faults/notes.grave")
    frozen = image.ticks(1, state=image.FROZEN).bytes()
    struct.pack_into("<QII", frozen, image.FREEZE_OFFSET, 50 * image.SECOND, WARNING, 2)
    (tmp_path / "events").mkdir()
    (tmp_path / "events/cpu0").write_bytes(frozen)
    first = objects("show", tmp_path)[0]
    assert (first["cause"]["function"], first["freeze"]["function"]) == ("h", "f")


def test_a_hardware_error_is_named_by_its_part(tmp_path):
    boot(tmp_path, panic(99, b"Fatal hardware error!"))
    ras.ring(ras.edac(b"DIMM_C4", 0x5000, ras.FATAL), state=ENDED).save(tmp_path / "ras/fatal")
    assert perfbuf("show", tmp_path).stdout.startswith("verdict: a hardware error in DIMM_C4\n")


def test_the_fatal_error_of_an_older_boot_is_not_blamed_for_this_one(tmp_path):
    boot(tmp_path, panic(99, b"no more"))
    image.mce_image(boot_id="9" * 32, state=ENDED).write(
        image.mce(0, status=0xbe00000000010091, flags=MCE_FATAL)
    ).save(tmp_path / "mce/2.cpu0.critical")
    assert objects("show", tmp_path)[0]["verdict"] == "panic"


def test_a_damaged_note_is_not_taken_for_a_reset_with_no_warning(tmp_path):
    buffer = faults.ring(panic(99, b"no more"))
    buffer.ring[-40] ^= 1
    buffer.save(tmp_path / "faults/notes.grave")
    text = perfbuf("show", tmp_path, status=(0, 1)).stdout
    assert text.startswith("verdict: how the boot ended is not known")
    assert "1 records were dropped or damaged" in text


def test_64_cpus_fit_two_screens_even_if_each_is_elsewhere(tmp_path):
    boot(tmp_path, note(SOFT_LOCKUP, 99, *(f"f{n}" for n in range(24)), flags=FROZE))
    faults.ring(*(note(BYSTANDER, 99.1, f"place{cpu}", "a", "b", "c", cpu=cpu, tid=cpu + 100)
                  for cpu in range(64) if cpu != 1)).save(tmp_path / "faults/cpus")
    for cpu in range(64):
        faults.switches(tmp_path, cpu, *((n / 2, b"worker", n) for n in range(190)))
    lines = perfbuf("show", tmp_path).stdout.splitlines()
    assert len(lines) <= 100
    assert sum(bool(re.match(r"  cpu (\d+): victim/\d+ in place\1 ", line)) for line in lines) == 63
    assert "    and further callers; --json has more of them" in lines
    assert perfbuf("show", tmp_path, "--all").stdout.count("sched_switch") == 64 * 190


def test_cpus_in_the_same_place_share_a_line(tmp_path):
    boot(tmp_path, note(OOPS, 99, "f"))
    faults.ring(*(note(BYSTANDER, 99.1, "spin" if cpu == 5 else "intel_idle", cpu=cpu,
                       tid=9 * (cpu == 5)) for cpu in (0, 2, 3, 4, 5, 6))
                ).save(tmp_path / "faults/cpus")
    assert "the other CPUs:\n  cpu 0,2-4,6: idle\n  cpu 5: victim/9 in spin\n" in (
        perfbuf("show", tmp_path).stdout)
    assert "cpu 5: the stack of victim/9\n    spin+0x10\n" in (
        perfbuf("show", tmp_path, "--cpu", "5").stdout)


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False),
                                           ({"TERM": "dumb"}, False)])
def test_only_a_terminal_gets_colour_and_only_ours(tmp_path, env, coloured):
    boot(tmp_path, panic(99, b"\x1b[2J", task=b"\x1b[2J"))
    assert "\x1b" not in perfbuf("show", tmp_path).stdout
    ours, theirs = pty.openpty()
    perfbuf("show", tmp_path, stdout=theirs, env={"TERM": "xterm", "NO_COLOR": "", **env})
    text = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (text.startswith(b"\x1b["), b"\x1b[2J" in text) == (coloured, False)


def test_no_note_with_a_right_checksum_is_fatal_to_the_reader(tmp_path):
    generator = random.Random(18)

    def any_note():
        return note(generator.choice([*range(12), *range(63, 69), 2**32 - 1]),
                    generator.randrange(200), "f", "[g", "<- +",
                    text=generator.randbytes(160), task=generator.randbytes(16),
                    cpu=generator.choice([-5, -1, 0, 70000, 2**31 - 1]),
                    number=generator.randrange(3), flags=generator.randrange(8),
                    places=generator.choice([None, [generator.randrange(400) << 16 |
                                                    generator.randrange(400) for _ in range(2)]]))

    for _ in range(12):
        boot(tmp_path, *(any_note() for _ in range(6)))
        assert perfbuf("show", tmp_path).stdout.startswith("verdict: ")
        assert len([each for each in objects("show", tmp_path) if each["type"] == "fault"]) == 6


def test_a_stored_incident_and_a_stored_last_boot_open(tmp_path):
    """fixtures/make_incident.py made them."""
    subprocess.run(["tar", "-xf", CHECKOUT / "tests/fixtures/incident-v1.tar.xz", "-C", tmp_path],
                   check=True, timeout=60)
    (incident,) = tmp_path.glob("archive/*/incident-1")
    assert [line.split(": ")[1][:9] for line in perfbuf("show", tmp_path / "archive").stdout
            .splitlines()[2:]] == ["a panic o", "a warning"]
    for source, verdict, function, message in [
            (incident, "warning", "test_faults_warn", "before the warning"),
            (incident.parent, "panic", "test_crash_panic", "before the panic")]:
        first = objects("show", source)[0]
        assert (first["verdict"], first["cause"]["function"]) == (verdict, function)
        text = perfbuf("show", source).stdout
        assert message in text and "sched:sched_switch" in text
