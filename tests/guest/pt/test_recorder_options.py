# SPDX-License-Identifier: GPL-2.0
"""How the Intel PT recorder is set up: by perfbuf.pt= at boot, and by perfbuf start."""

import itertools
import re
import statistics

import pytest

import ptperf
from recorder import PARAMETER, TRACE_EN, boot, kib, messages
from rig.vm.guest import bundle
from singlestep import functions

MTC_EN = 1 << 9
LOOP = "cpu=1 repeat=200 calls=pwsg end stop"


def looped(pt):
    """The trace of LOOP, and its calls."""
    [pid] = pt.steps(LOOP)
    trace = pt.save()
    return trace, trace.calls(pid)


def assert_ends_with_rounds(calls, letters):
    assert len(calls) > 10 * len(letters) and (letters * 200).endswith(calls)


def psb_distance(trace):
    offsets = [offset for offset, name, _ in trace.packets if name == "PSB"]
    return statistics.median(after - before for before, after in itertools.pairwise(offsets))


def assert_psb_period(trace, period):
    assert psb_distance(trace) == pytest.approx(2048 << period, abs=128)


def assert_mtc_period(trace, period):
    """An MTC is bits period+7:period of the clock, whose low 16 bits a TMA has just given."""
    matches = {candidate: 0 for candidate in (0, 3, 6, 9)}
    clock = None
    for name, operand in re.findall(r" (TMA CTC|MTC) (0x\w+)", trace.dump):
        if name != "MTC":
            clock = int(operand, 16)
        elif clock is not None:
            for candidate in matches:
                bits = min(8, 16 - candidate)
                matches[candidate] += 0 < (int(operand, 16) - (clock >> candidate)) % 2**bits < 8
            clock = None
    assert matches[period] and max(matches, key=matches.get) == period, matches


def symbols(guest):
    listing = guest.run("grep ' [tT] __x64_sys_get' /proc/kallsyms").stdout
    return {name: int(address, 16) for address, _, name in map(str.split, listing.splitlines())}


class TestAtStart:
    """On a boot without the parameter."""

    @pytest.fixture(scope="class")
    def unused(self):
        with boot() as pt:
            yield pt, pt.settings(), pt.rtit_ctl(0), pt.guest.run("perfbuf start pt", check=False)

    @pytest.fixture
    def pt(self, unused):
        return unused[0]

    def test_it_is_off_and_start_needs_a_size(self, unused):
        _, settings, rtit_ctl, without_size = unused
        assert settings == "0" and not rtit_ctl & TRACE_EN
        assert without_size.status == 1 and "--size" in without_size.stderr

    def test_defaults(self, pt):
        assert pt.start(kib(128), "--cpus 1") == ""
        assert pt.states() == {1: "recording"}
        assert not pt.rtit_ctl(0) & TRACE_EN
        trace, calls = looped(pt)
        assert_ends_with_rounds(calls, "psg")
        assert {each.cpu for each in trace.branches} == {1}
        assert_mtc_period(trace, 3)
        assert_psb_period(trace, 2 if kib(128) == 128 else 3)
        assert not trace.packet_counts["CYC"]

    def test_user(self, pt):
        pt.start(64, "--cpus 1 --user")
        trace, calls = looped(pt)
        assert calls == "w" * 200
        assert not any(each.source >> 63 or each.target >> 63 for each in trace.branches)

    def test_kernel_and_user_with_other_periods(self, pt):
        pt.start(kib(64), "--cpus 1 --kernel --user --mtc 6 --psb 0")
        trace, calls = looped(pt)
        assert_ends_with_rounds(calls, "pwsg")
        assert_mtc_period(trace, 6)
        assert_psb_period(trace, 0)

    def test_cycles_and_no_mtc(self, pt):
        pt.start(kib(64), "--cpus 1 --cyc --no-mtc")
        trace, calls = looped(pt)
        assert_ends_with_rounds(calls, "psg")
        assert trace.packet_counts["CYC"] > 100 and not trace.packet_counts["MTC"]

    def test_filters_by_name_and_by_address(self, pt):
        start = symbols(pt.guest)["__x64_sys_getpgid"]
        size = len(functions(bundle() / "vmlinux")["__x64_sys_getpgid"])
        pt.start(256, f"--cpus 1 --filter __x64_sys_getppid --filter {start:#x}-{start + size:#x}")
        trace, calls = looped(pt)
        assert calls == "pg" * 200 and pt.rtit_ctl(1) >> 14 & 15 == 3
        assert all(re.search("getppid|getpgid", each.source_name)
                   for each in trace.branches if each.source)

    @pytest.mark.parametrize("size, expected", [
        ("64K", 64 << 10), ("32k", 32 << 10), ("1M", 1 << 20), ("2m", 2 << 20), ("8192", 8192),
        ("100K", 128 << 10), ("1", 4096), ("'0.5 MiB'", 512 << 10)])
    def test_sizes_and_what_they_cost(self, pt, size, expected):
        pt.guest.run(f"perfbuf start pt --size {size} --cpus 0")
        assert {name: (each["aux_size"], each["data_size"]) for name, each in pt.buffers().items()
                } == {"cpu0": (expected, max(expected // 2, 32 << 10))} | {
                    f"cpu{cpu}.{ring}": (0, max(expected // 8, 32 << 10))
                    for cpu in (0, 1) for ring in ("tasks", "text")}

    @pytest.mark.parametrize("others, option, reason", [
        ("", "cpus=7", "no such CPU"),
        ("", "mtc=1", "this CPU does not support it"),
        ("", "mtc=fast", "not understood"),
        ("", "psb=16", "this CPU does not support it"),
        ("", "filter=no_such_function", "no such function"),
        ("", "filter=0x2000-0x1000", "not understood"),
        ("", "filter=0x1000-0x2000", "not understood"),
        ("user", "filter=schedule", "filters need the kernel to be traced"),
        ("filter=schedule filter=vfs_read", "filter=vfs_write", "this CPU has no filter left")])
    def test_a_bad_value_is_named_and_ignored(self, pt, others, option, reason):
        warnings = pt.start(64, " ".join(f"--{each}" for each in [*others.split(), option]))
        assert re.findall(r"ignored (\S+);", warnings) == [option]
        assert messages(pt.guest)[-1] == f"perfbuf.pt option '{option}' ignored: {reason}"
        assert pt.settings() == ",".join(["64K", *others.split()])
        assert pt.rtit_ctl(0) & pt.rtit_ctl(1) & TRACE_EN

    @pytest.mark.parametrize("size", ["big", "64Q", "2G", "-1", "64K1"])
    def test_a_bad_size_leaves_the_log_alone(self, pt, size):
        pt.start(32)
        done = pt.guest.run(f"perfbuf start pt --size={size}", check=False)
        assert done.status and size in done.stderr
        assert "Invalid argument" in pt.guest.run(f"echo {size} >{PARAMETER}", check=False).stderr
        assert pt.settings() == "32K" and pt.states() == {0: "recording", 1: "recording"}

    @pytest.mark.parametrize("text, size, cpus", [
        ("1MB,cpus=0,1,no-mtc", 1 << 20, {0, 1}), ("64KiB,No-MTC,CPUS=1,1", 64 << 10, {1}),
        ("1mib,mtc=off,cpus=0-0,1,kernel", 1 << 20, {0, 1})])
    def test_the_kernel_takes_the_usual_spellings(self, pt, text, size, cpus):
        pt.guest.run(f"echo {text} >{PARAMETER}")
        assert pt.settings() == text
        assert pt.states() == dict.fromkeys(cpus, "recording")
        assert pt.buffers()["cpu1"]["aux_size"] == size and not pt.rtit_ctl(1) & MTC_EN

    def test_a_start_that_fails_keeps_the_old_log(self, pt):
        pt.start(kib(128), "--cpus 1")
        [pid] = pt.steps(LOOP)
        done = pt.guest.run("perfbuf start pt --size 1G", check=False)
        assert done.status == 1 and "allocate memory; the old log is kept" in done.stderr

        other = pt.guest.run("perf record -q -e intel_pt//u -o /dev/null sleep 600 & "
                             "echo $!").stdout
        pt.guest.run("until pidof sleep; do usleep 50000; done")
        done = pt.guest.run("perfbuf start pt --size 64K", check=False)
        assert done.status == 1 and "another user has Intel PT; the old log is kept" in done.stderr
        pt.guest.run(f"killall sleep; while [ -e /proc/{int(other)} ]; do usleep 50000; done")

        assert pt.settings() == f"{kib(128)}K,cpus=1"
        assert_ends_with_rounds(pt.save().calls(pid), "psg")

        pt.guest.run("perfbuf start pt; ! perfbuf start pt --size 1G")
        assert pt.states() == {1: "recording"} and pt.rtit_ctl(1) & TRACE_EN

    @pytest.mark.parametrize("command", [f"echo off >{PARAMETER}", f"echo 0 >{PARAMETER}",
                                         "perfbuf start pt --size off"])
    def test_size_0_removes_the_log(self, pt, command):
        pt.start(32)
        pt.guest.run(f"{command} && ! ls /sys/fs/perf/pt/cpu*")
        assert not (pt.rtit_ctl(0) | pt.rtit_ctl(1)) & TRACE_EN


class TestAtBoot:
    def test_modes_periods_and_cpus_among_bad_options(self):
        good = [f"{kib(64)}k", "cpus=1", "user", "kernel", "mtc=6", "psb=0", "cyc"]
        bad = ["cpus=1-", "mtc=1", "psb=", "filter=no_such_function", "fast", ""]
        value = ",".join(itertools.chain(*zip(good, bad), good[-1:]))
        with boot(f"perfbuf.pt={value}") as pt:
            assert [re.search("'(.*)' ignored", line)[1] for line in messages(pt.guest)] == bad
            assert pt.settings() == ",".join(good)
            assert pt.states() == {1: "recording"}
            trace, calls = looped(pt)
            assert_ends_with_rounds(calls, "pwsg")
            assert_mtc_period(trace, 6)
            assert_psb_period(trace, 0)
            assert trace.packet_counts["CYC"] > 100

    def test_tracing_starts_before_the_subsystems_and_drivers(self):
        """Filtered to the loop that calls them, the trace has each initcall after its own."""
        call = functions(bundle() / "vmlinux")["__x64_sys_getsid"]
        # The size is for the context switches of the whole boot. With a retpoline, each call
        # would leave the filter for the thunk, and its target would not be in the trace.
        with boot(f"perfbuf.pt={kib(2048)}K,nomtc,filter=do_one_initcall,filter={call.start:#x}-"
                  f"{call.stop:#x} nokaslr initcall_debug log_buf_len=1M maxcpus=1 "
                  "spectre_v2=off indirect_target_selection=off", parallel=True) as pt:
            called = re.findall(r"calling  (\w+)\+0x0/\w+ @ 1\n", pt.guest.run("dmesg").stdout)
            assert pt.states() == {0: "recording"}
            pt.set_online(1, True)
            pt.wait_states({0: "recording", 1: "recording"})
            trace, calls = looped(pt)
            assert calls == "s" * 200
            assert not trace.packet_counts["MTC"]

            # The text of initcalls is freed, so perf has no names for them.
            names = {int(address, 16): name for address, name in re.findall(
                r"^(\w+) t (\w+)$", (trace.path / "kcore_dir/kallsyms").read_text(), re.M | re.I)
                if name in set(called)}
            traced = [each for each in trace.branches if each.target in names]
            expected = called[called.index("pt_recorder_init") + 1:]
            assert {"pci_subsys_init", "acpi_init", "serial8250_init"} < set(expected)
            ptperf.assert_same([names[each.target] for each in traced], expected)

    @pytest.mark.parametrize("cpu, value, line", [
        ("Skylake-Server", "1M,cyc,fast", "perfbuf.pt= ignored: Intel PT is not available"),
        ("Skylake-Server,+intel-pt", "big,user",
         "perfbuf.pt=big,user does not start with a size up to 1G, ignored"),
        pytest.param("Skylake-Server,+intel-pt", "1M" + ",user" * 60,
                     "perfbuf.pt= is too long, ignored", marks=pytest.mark.stress)],
        ids=["no-pt", "bad-size", "too-long"])
    def test_one_line_and_a_normal_boot(self, cpu, value, line):
        with boot(f"perfbuf.pt={value}", parallel=True, cpu=cpu, smp=1) as pt:
            assert messages(pt.guest) == [line]
            assert not re.search("^pt ", pt.guest.run("perfbuf list").stdout, re.M)
            done = pt.guest.run("perfbuf start pt --size 64K", check=False)
            if "intel-pt" in cpu:
                assert pt.states() == {0: "recording"}
            else:
                assert done.status == 1 and "this CPU has no Intel PT" in done.stderr

    @pytest.mark.stress
    def test_a_size_beyond_the_memory_does_not_fail_the_boot(self):
        with boot("perfbuf.pt=1G", parallel=True, smp=1, mem=256) as pt:
            assert messages(pt.guest)[-1] == "perfbuf.pt=1G failed: error -12"
            assert pt.settings() == "0"
            pt.start(1024)
            done = pt.guest.run("perfbuf start pt --size 1G", check=False)
            assert done.status == 1 and "Cannot allocate memory" in done.stderr
            assert "oom-killer" not in pt.guest.console()
