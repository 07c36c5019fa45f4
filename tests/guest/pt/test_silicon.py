# SPDX-License-Identifier: GPL-2.0
"""The recorder and the decoder under each behaviour of real silicon; see docs/emulator.md."""

import itertools
import re
from collections import Counter

import pytest

import crash
import oracle
import ptperf
import report
import timeline
from crash import CHAIN, Machine
from image import parse
from recorder import MODULE, Recorder, boot, kib
from rig.vm import machine, silicon
from rig.vm.guest import Guest

LOOP = "repeat=200 calls=psg end stop"
# Thousands of MTCs. The loop alone has 450, of which none is dropped in one trace of 17.
SPIN = "repeat=20000 calls=wwwwwwww end"
TSC_PER_CTC, TSC_HZ = 2048, 10**9  # under -icount


@pytest.fixture(scope="module")
def booted():
    with boot(qemu_args=["-device", "vmcoreinfo"], mem=320) as recorder:
        recorder.guest.run("modprobe test_intel_pt")
        yield recorder


@pytest.fixture
def pt(booted):
    yield booted
    behave(booted)


def behave(pt, *changes):
    pt.guest.set("silicon", silicon.behaviours(changes))


def dump(pt):
    """The host decodes much faster than the guest."""
    path = pt.guest.share / "vmcore"
    path.unlink(missing_ok=True)
    assert not pt.guest.monitor(f'dump-guest-memory "{path}"')
    return path


def shown(source, log="pt", last=100000):
    return crash.objects("show", source, "--log", log, "-n", str(last))


@pytest.mark.parametrize("name, pattern", [
    ("pad", r" TIP 0x.*\n.* PAD\n|( 00){3} +TIP"), ("tsx", r" PSB\n(.* PAD\n)?.* MODE.TSX"),
    ("bdm70", r"FUP .*\n(.*\n){2,9}.* PSBEND\n(.* PAD\n)?.* TIP.PGE"),
    ("long-tnt", r" TNT [TN]{47} "), ("mtc-drops", None)])
def test_a_shape_of_packets_has_its_own_switch_and_changes_no_branch(pt, name, pattern):
    found = {}
    for on in True, False:
        behave(pt, "none", "mtc-clock", *[name] * on)
        # Many PSBs, as one that falls due in user mode lacks what is looked for.
        pt.start(kib(512), "--cpus 1 --psb 0")
        [pid] = pt.steps(f"cpu=1 {SPIN * (name == 'mtc-drops')} {LOOP}")
        trace = pt.save()
        assert trace.calls(pid) == "psg" * 200
        mtcs = [int(operand, 16) if kind == "MTC" else None
                for _, kind, operand in trace.packets if kind in ("MTC", "TSC")]
        # The bytes of an address, and the end of a trace, can look like padding.
        by_chance = 20 * (name == "pad")
        found[on] = len(re.findall(pattern, trace.dump)) > by_chance if pattern else any(
            (after - before) % 256 == 2 for before, after in itertools.pairwise(mtcs)
            if None not in (before, after))
    assert found == {True: True, False: False}


@pytest.mark.parametrize("options, period", [("", 3), ("--mtc 6", 6)])
def test_a_cpu_in_user_mode_fills_its_ring_by_the_clock(pt, options, period):
    """Ticks are traced too, so the ring holds less than the MTCs alone would allow."""
    pt.start(32, f"--cpus 1 {options}")
    pt.steps("cpu=1 repeat=200000 calls=wwwwwwww end stop")
    seconds = (32 << 10) / 2 * (TSC_PER_CTC << period) / TSC_HZ
    held, = (item["held_ns"] / 1e9 for item in shown(dump(pt), last=1) if item["type"] == "trace")
    mtcs = pt.save().packet_counts["MTC"]
    assert held < seconds and mtcs == pytest.approx(held / seconds * (16 << 10), rel=0.1)


def test_an_overflow_is_a_gap_that_no_call_is_carried_across(pt, tmp_path):
    behave(pt, "overflow")
    # One trace in some hundreds has no overflow among the branches that are shown.
    for _ in range(5):
        pt.start(kib(256), "--cpus 1")
        pt.steps("cpu=1 repeat=3000 calls=psg end stop")
        items = shown(source := dump(pt))
        if gaps := [at for at, item in enumerate(items) if item["type"] == "decode-error"]:
            break
    ending, = (item for item in items if item["type"] == "trace")
    assert gaps and all(items[at]["gap"] and items[at + 1]["kind"] == "tr strt" for at in gaps)
    assert ending["gaps"] >= len(gaps) and ending["errors"] == 0
    assert re.search(r"part has \d+ gaps?, where",
                     crash.perfbuf("show", source, "--log", "pt", "-n", "100000").stdout)

    crash.perfbuf("save", source, "--log", "pt", "--format", "timeline", "-o", tmp_path / "json")
    calls = timeline.read(tmp_path / "json")[0]["calls", "cpu 1"]
    depths = [len(each.path) for each in calls if "dropped" in each.path[-1]]
    assert len(depths) >= len(gaps) and set(depths) == {2}


def test_a_switch_in_an_overflow_gives_no_call_to_another_task(pt):
    behave(pt, "overflow")
    counts = Counter()
    for _ in range(4):
        pt.start(kib(256), "--cpus 1")
        pids = pt.steps("cpu=1 partner=s partner=g repeat=300 calls=p turn=s turn=g end stop")
        callers = {f"__x64_sys_get{name}+0x0": pid
                   for name, pid in zip(["ppid", "sid", "pgid"], pids)}
        for item in shown(dump(pt)):
            counts["gaps"] += item.get("gap", False)
            if caller := callers.get(item.get("to_symbol")):
                counts[{caller: "right", -1: "unknown"}.get(item["tid"], "wrong")] += 1
    assert counts["gaps"] and not counts["wrong"] and counts["right"] > counts["unknown"]


def test_perf_names_the_idle_task_after_an_overflow(pt):
    """From then on it does not look for the switches in the trace, and goes by the time."""
    behave(pt, "overflow", "-mtc-drops")
    pt.start(kib(1024), "--cpus 1")
    pt.guest.run("for i in 1 2 3; do taskset -c 1 sh -c 'ls / | wc -l'; done; perfbuf stop pt")
    text = ptperf.script(pt.save().path, "--itrace=ce", "--ns", "-F", "comm,time,ip,sym")
    # An overflow drops timing packets too. Until the next one, the time is that from before it.
    stale = set(re.findall(r" time ([\d.]+) .* Overflow packet", text))
    calls = re.findall(r"^ *(\S+) +([\d.]+): +\w+ do_idle$",
                       text.partition("Overflow packet")[2], re.M)
    tasks = [task for task, time in calls if time not in stale]
    assert len(tasks) > 100 and set(tasks) == {"swapper"}


def test_deferred_tips(tmp_path):
    with Guest(silicon=["deferred-tip"]) as guest:
        path = ptperf.record(guest, "-e intel_pt//u --per-thread pt_branches 1")
        assert len(re.findall(r" TNT [TN]{6} .*\n(?:.* PAD\n)?.* TIP ",
                              ptperf.script(path, "-D"))) > 10
        assert ptperf.in_user_code(ptperf.branches(path)) == ptperf.Workload(guest).steps.branches

        guest.run("cd /share && perfbuf-known steps >steps && perfbuf run -e intel_pt//u -- "
                  "perfbuf-known run 'perfbuf save $PPID --aux -o intel_pt'")
        files = {name: (guest.share / name).read_bytes() for name in ("steps", "intel_pt")}
        files["program"] = (guest.bundle / "bin/perfbuf-known").read_bytes()
    ptperf.assert_same(*report.replay({**files, "report": b"model 6 85 4"}, tmp_path))


class TestGuests:
    STEPS = f"cpu=1 calls=psg {MODULE}/guest=20 calls=gsp"

    @staticmethod
    def entries(items):
        return [item["kind"] for item in items if item["type"] == "branch"
                and item.get("from_symbol", "").startswith("test_pt_enter_guest")]

    def test_the_recorder_keeps_them_out(self, pt):
        pt.start(kib(512), "--cpus 1")
        [pid] = pt.steps(f"{self.STEPS} stop")
        trace = pt.save()
        assert trace.calls(pid) == "psggsp" and "guests" not in trace.warnings
        assert "NR=1" not in trace.dump and not self.entries(shown(dump(pt)))

    def test_those_in_a_log_are_neither_decoded_nor_saved(self, pt):
        pt.guest.run("perfbuf stop pt; perf-patched record --detach all -C 1 -m 64,256 "
                     "-e intel_pt//kGH")
        try:
            [pid] = pt.steps(f"{self.STEPS} cpu=0")
            pt.guest.run("perfbuf stop all")
            raw = pt.guest.run("perfbuf save all/cpu1 --aux -o raw >&2 && cat raw").stdout_bytes
            items = shown(dump(pt), "all")
            said = pt.guest.run("perfbuf save all -o /share/all", timeout=180).stderr
        finally:
            pt.guest.run("rm -r /sys/fs/perf/all")
        assert len(re.findall(b"\x02\xc8", raw)) > 5 and "left out 20 stretches of guests" in said
        # With KASAN, more branches follow them than are shown.
        assert self.entries(items).count("tr end vmentry") == 20 or pt.guest.flavor == "debug"
        assert oracle.of_show(items)
        assert [item["guests"] for item in items if item["type"] == "trace"] == [20]
        assert "NR=1" not in ptperf.script(pt.guest.share / "all", "-D")
        calls = re.findall(r"=> +\w+ __x64_sys_get(\w+)\+0x0$", ptperf.script(
            pt.guest.share / "all", "--itrace=be", f"--tid={pid}", "-F", "ip,addr,sym,symoff"),
            re.M)
        assert calls == ["ppid", "sid", "pgid", "pgid", "sid", "ppid"]


@pytest.mark.surviving_ram
def test_the_trace_of_a_broadwell_survives_a_reset():
    with Machine(cpu=machine.BROADWELL) as guest:
        assert guest.run("cat /sys/bus/event_source/devices/intel_pt/caps/"
                         "topa_multiple_entries").stdout == "0\n"
        assert not Recorder(guest).save().packet_counts["MTC"]
        refused = guest.run("perfbuf start pt --size 8M", check=False)
        assert refused.status == 1 and "4M at most; the old log is kept" in refused.stderr
        guest.run(f"perfbuf start pt --size {kib(64)}K")
        guest.crash("hang", 1)
        guest.reset()
        trace = guest.trace()
        assert [trace.after(cpu, [*CHAIN, "test_crash_hang"]) for cpu in (0, 1)] == [[], []]
        assert not [line for line in guest.messages() if "survive" in line]


@pytest.mark.surviving_ram
def test_a_tsc_that_the_kernel_has_given_up_no_longer_dates_the_trace():
    with Machine(f"{crash.BOOT} tsc=", smp=1, qemu_args=["-icount", "shift=2"]) as guest:
        def times():
            items = parse(guest.run("perfbuf show pt --json").stdout, "branch")
            assert items
            return {bool(item["time"]) for item in items}

        guest.run("until grep -q tsc /sys/devices/system/clocksource/*/current_clocksource; do "
                  "usleep 100000; done")
        assert times() == {True}
        guest.until_console("Switched to clocksource", lambda: guest.set("tsc-offset", 10**8))
        assert times() == {False}
