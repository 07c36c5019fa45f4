# SPDX-License-Identifier: GPL-2.0
"""Our QEMU's Intel PT and BTS, checked against single-stepping and with independent decoders."""

import itertools
import re
import struct

import pytest

import libipt
import ptperf
from ptperf import assert_same
from rig.vm.guest import Guest

PAGE = 4096
# Bits of the event's config
CYC, MTC, TSC, NORETCOMP = 1 << 1, 1 << 9, 1 << 10, 1 << 11
RTIT_OUTPUT_BASE, RTIT_CTL, RTIT_STATUS, RTIT_CR3_MATCH = 0x560, 0x570, 0x571, 0x572
RTIT_ADDR0_A, DS_AREA = 0x580, 0x600
KERNEL = 1 << 63
TRACE_EN, TOPA = 1 << 0, 1 << 8
TRIGGER_EN, STATUS_ERROR = 1 << 2, 1 << 4
PSB = b"\x02\x82" * 8
INJECTED = [r"NMI received for unknown reason", r"Dazed and confused", r"Hardware Error",
            r"Memory failure"]


@pytest.fixture(scope="module", params=ptperf.FLAVORS)
def guest(request):
    with Guest(flavor=request.param, append=ptperf.COUNTING, timeout=600, allow=INJECTED) as guest:
        yield guest


@pytest.fixture(scope="module")
def workload(guest):
    return ptperf.Workload(guest)


def trace_rounds(guest, rounds, config=0, pages=64, watermark=64 * PAGE, cpu=0):
    return guest.run(f"taskset -c {cpu} pt_record {config} {pages} {watermark} "
                     f"pt_branches {rounds}").stdout_bytes


def assert_part_of_rounds(workload, trace, at_least):
    """The trace decodes into consecutive rounds, of which the first and last may be partial."""
    decoded = workload.instructions_in_rounds(libipt.instructions(trace, workload.path))
    one = workload.round_instructions
    assert len(decoded) >= at_least * len(one)
    endless = one * (len(decoded) // len(one) + 2)
    start = len(one) - decoded.index(one[0])
    assert_same(decoded, endless[start:start + len(decoded)])


def test_perf_and_libipt_agree_with_single_stepping(guest, workload):
    path = ptperf.record(guest, "-e intel_pt//u --per-thread pt_branches 1")
    assert len(workload.steps.branches) > 500
    assert_same(ptperf.in_user_code(ptperf.branches(path)), workload.steps.branches)
    assert_same(libipt.instructions(ptperf.raw_trace(path), workload.path),
                workload.steps.instructions)


@pytest.mark.parametrize("config", [0, NORETCOMP, TSC, TSC | MTC, TSC | MTC | CYC,
                                    TSC | MTC | 9 << 14], ids=hex)
def test_every_mode_gives_the_same_instructions(guest, workload, config):
    trace = trace_rounds(guest, 20, config)
    assert trace.count(PSB) > 1
    assert_same(workload.instructions_in_rounds(libipt.instructions(trace, workload.path)),
                workload.round_instructions * 20)


def test_returns_are_compressed(guest):
    assert len(trace_rounds(guest, 20)) < len(trace_rounds(guest, 20, NORETCOMP)) / 2


@pytest.mark.parametrize("period", [0, 3])
def test_psb_period(guest, period):
    starts = [match.start() for match in re.finditer(PSB, trace_rounds(guest, 200, period << 24))]
    gaps = [after - before - (2048 << period) for before, after in itertools.pairwise(starts)]
    assert starts[0] == 0 and len(gaps) > 2
    assert all(0 <= gap < 32 for gap in gaps), gaps


def test_time_follows_the_kernels_clock(guest, workload):
    """Each system call's tracepoint fires between leaving user code and coming back to it."""
    path = ptperf.record(guest, "-e intel_pt/mtc_period=0/u -e raw_syscalls:sys_enter "
                         "pt_branches 20", cpu=1)
    text = ptperf.script(path, "--itrace=be", "--ns", "-F", "event,time,ip,sym")
    order = "".join("T" if "sys_enter" in line else "r" for line in text.splitlines()
                    if "sys_enter" in line or line.endswith(" rare_branches"))
    assert re.sub("r+", "r", order) == "rT" * 20 + "T"


@pytest.mark.parametrize("cpu", [0, 1])
def test_one_interrupt_for_each_watermark(guest, workload, cpu):
    expected = ptperf.interrupts(guest)
    trace = trace_rounds(guest, 100, watermark=PAGE, cpu=cpu)
    expected[cpu] += len(trace) // PAGE
    assert len(trace) > 5 * PAGE
    assert ptperf.interrupts(guest) == expected
    assert_same(workload.instructions_in_rounds(libipt.instructions(trace, workload.path)),
                workload.round_instructions * 100)


def test_a_full_buffer_stops_the_trace(guest, workload):
    trace = trace_rounds(guest, 200, pages=4, watermark=PAGE)
    assert 3 * PAGE <= len(trace) <= 4 * PAGE
    assert libipt.instructions(trace, workload.path)[0] == workload.steps.instructions[0]
    assert_part_of_rounds(workload, trace, at_least=20)


def test_output_goes_on_in_the_next_table(guest, workload):
    """A table is one page of 8-byte entries, of which the driver keeps a few for itself."""
    trace = trace_rounds(guest, 3000, NORETCOMP, pages=1024, watermark=PAGE)
    assert len(trace) > 514 * PAGE
    assert_part_of_rounds(workload, trace[500 * PAGE:514 * PAGE], at_least=30)


@pytest.mark.parametrize("pages", [1, 4], ids=["single-range", "topa"])
def test_overwriting_keeps_the_end(guest, workload, pages):
    trace = trace_rounds(guest, 200, pages=pages, watermark=0)
    assert libipt.instructions(trace, workload.path)[-1] == workload.steps.instructions[-1]
    assert_part_of_rounds(workload, trace, at_least=3 * pages)


def test_address_filter(guest, workload):
    inside = workload.functions["filtered"]
    path = ptperf.record(guest, f"-e intel_pt//u --filter 'filter filtered @ {workload.path}' "
                         "--per-thread pt_branches 1")
    # The decoder does not learn where a branch into the range came from.
    expected = [pair for pair in workload.steps.branches if pair[0] in inside]
    assert any(target not in inside for _, target in expected)
    assert_same(ptperf.in_user_code(ptperf.branches(path)), expected)


def test_trace_stop(guest, workload):
    path = ptperf.record(guest, f"-e intel_pt//u --filter 'tracestop recurse @ {workload.path}' "
                         "--per-thread pt_branches 1")
    last = [target for _, target in workload.steps.branches].index(
        workload.functions["recurse"].start)
    # The driver starts the trace again if the task is switched out and in.
    assert_same(ptperf.in_user_code(ptperf.branches(path))[:last + 1],
                workload.steps.branches[:last + 1])
    assert re.search(r"TIP.PGD 0x\w+\n.* TraceSTOP", ptperf.script(path, "-D"))


def test_kernel_trace_while_the_kernel_patches_itself(guest):
    """Between '1' and '0' a tracepoint's branch is patched in, and each call goes through it."""
    path = ptperf.record(guest, "--kcore -e intel_pt//k pt_syscalls psgyyp1sg0gp "
                         "/sys/kernel/tracing/events/raw_syscalls/sys_enter/enable", cpu=1)
    letters = {"__x64_sys_getppid": "p", "__x64_sys_getsid": "s", "__x64_sys_getpgid": "g",
               "__x64_sys_sched_yield": "y", "__x64_sys_write": "w",
               "trace_event_raw_event_sys_enter": "T"}
    seen = "".join(letters.get(each.target_name, "") for each in ptperf.branches(path)
                   if each.kind in ("call", "jmp") and each.source_name != each.target_name)
    assert seen == "psgyyp" + "w" + "TsTgTw" + "gp"


def test_interrupts_nmi_and_machine_check_on_an_idle_cpu(guest):
    guest.run("mkfifo started finish")
    guest.run("(taskset -c 1 perf record -B -N --no-bpf-event --kcore -e intel_pt//k -C 0 -m,2048 "
              "-o idle sh -c 'echo >started; cat finish'; mv idle /share; echo >started) "
              ">/dev/null 2>&1 & cat started")
    start = len(guest.console())
    guest.monitor("nmi")
    guest.wait_console(r"NMI received for unknown reason \w+ on CPU 0", start=start)
    guest.monitor("mce -b 0 7 0xbd000000000000c0 5 0x1234000 0x8c")
    guest.wait_console(r"Memory failure: 0x1234", start=start)
    guest.run("taskset -c 0 usleep 1000; echo >finish; cat started")

    decoded = ptperf.branches(guest.share / "idle")
    entries = [each for each in decoded if each.kind in ("hw int", "async")]
    assert [each.target_name for each in entries
            if each.target_name in ("asm_exc_nmi", "asm_exc_machine_check")] == [
                "asm_exc_nmi", "asm_exc_machine_check"]
    assert any(re.search("idle|halt", each.source_name) and "sysvec" in each.target_name
               for each in entries)
    assert any(each.target_name == "do_machine_check" for each in decoded)


def test_branch_counter_counts_and_interrupts(guest, workload):
    def count(rounds):
        report = guest.run(f"perf stat -x, -e branches:u pt_branches {rounds}").stderr
        return int(report.split(",")[0])

    # The loop around the rounds adds a call and a conditional branch to each.
    each = sum(address in workload.steps.near_branches for address in workload.round_instructions)
    assert count(30) - count(20) == 10 * (each + 2)

    before = ptperf.interrupts(guest)
    path = ptperf.record(guest, "-e branches:u -c 20000 pt_branches 100", cpu=1)
    samples = [int(word, 16) for word in ptperf.script(path, "-F", "ip").split()]
    assert len(samples) == count(100) // 20000 > 0
    assert ptperf.interrupts(guest) == [before[0], before[1] + len(samples)]


def test_instruction_counting_mode(guest, workload):
    shift = ptperf.icount_shift(guest.flavor)
    with Guest(flavor=guest.flavor, smp=1, append=ptperf.COUNTING,
               qemu_args=["-icount", f"{shift},sleep=off"]) as counting:
        trace = trace_rounds(counting, 30, TSC | MTC | CYC, watermark=PAGE)
        assert ptperf.interrupts(counting) == [len(trace) // PAGE] != [0]
    assert_same(workload.instructions_in_rounds(libipt.instructions(trace, workload.path)),
                workload.round_instructions * 30)


class TestBts:
    @pytest.fixture(scope="class")
    def own(self, guest):
        with Guest(flavor=guest.flavor, append=f"{ptperf.WITH_BTS} {ptperf.COUNTING}",
                   timeout=600) as own:
            yield own

    @staticmethod
    def record(guest, arguments):
        return ptperf.record(guest, f"--per-thread {arguments}")

    @staticmethod
    def records(path):
        """(from, to) as the CPU stored them, without the driver's padding."""
        raw = ptperf.raw_trace(path)
        return [record[:2] for record in struct.iter_unpack("<3Q", raw) if any(record)]

    @staticmethod
    def interrupts(guest):
        """The kernel counts them as PMIs only if a bit of the PMU's status is set."""
        return sum(map(int, re.findall(r"\d+", guest.run("grep NMI: /proc/interrupts").stdout)))

    def test_the_cpu_has_it_and_no_pebs(self, own):
        flags = set(own.run("grep -m1 ^flags /proc/cpuinfo").stdout.split())
        assert {"dts", "dtes64", "ds_cpl", "bts"} <= flags and "pebs" not in flags

    def test_perf_agrees_with_single_stepping(self, own, workload):
        path = self.record(own, "-e intel_bts//u pt_branches 1")
        # perf reports an error for each branch from the kernel, whose code it does not have.
        text = ptperf.script(path, "--itrace=b", "-F", "ip,addr")
        decoded = [(int(source, 16), int(target, 16))
                   for source, target in re.findall(r"(\w+) => +(\w+)", text)]
        records = self.records(path)
        assert_same([pair for pair in records if pair[0] < KERNEL], workload.steps.branches)
        # It also leaves out the last record of a trace.
        assert_same(decoded, records[:-1])

        assert all(target < KERNEL for _, target in records)
        returns = [target for source, target in records if source >= KERNEL]
        assert returns[0] == workload.steps.instructions[0]
        assert any(target in workload.functions["system_call"] for target in returns)

    def test_the_threshold_interrupts_and_nothing_is_lost(self, own, workload):
        before = self.interrupts(own)
        path = self.record(own, "-e intel_bts//u -m,128 pt_branches 20")
        assert 64 * PAGE < ptperf.trace_size(path) < 120 * PAGE
        assert self.interrupts(own) > before
        assert_same(workload.branches_in_rounds(self.records(path)), workload.round_branches * 20)

    def test_a_circular_buffer_keeps_the_end(self, own, workload):
        before = self.interrupts(own)
        path = self.record(own, "-e intel_bts//u -Se -m,2 pt_branches 1")
        kept = [pair for pair in self.records(path) if pair[0] < KERNEL]
        assert 200 < len(kept) <= 2 * PAGE // 24 < len(workload.steps.branches)
        assert_same(kept, workload.steps.branches[-len(kept):])
        assert self.interrupts(own) == before

    def test_kernel_mode_has_the_ways_in_and_no_user_branch(self, own, workload):
        symbols = own.run("grep -w -e entry_SYSCALL_64 -e asm_exc_page_fault /proc/kallsyms")
        entry = {name: int(address, 16)
                 for address, _, name in map(str.split, symbols.stdout.splitlines())}
        path = self.record(own, "-e intel_bts//k -m,1024 pt_branches 1")
        records = self.records(path)
        assert records and all(target >= KERNEL for _, target in records)
        # There the exec alone fills a region, and the way into the NMI handler can take more
        # records than the driver has left room for. It then stops before the program starts.
        if own.flavor == "debug":
            return
        assert ptperf.trace_size(path) < 1024 * PAGE
        assert (workload.steps.instructions[0], entry["asm_exc_page_fault"]) in records
        assert (workload.steps.instructions[-1], entry["entry_SYSCALL_64"]) in records


class TestMsrs:
    """In a guest of their own, because the driver remembers what it has written."""

    @pytest.fixture(scope="class")
    def own(self, guest):
        with Guest(flavor=guest.flavor, append="msr.allow_writes=on") as own:
            yield own

    @staticmethod
    def read(guest, msr):
        data = guest.run(f"dd if=/dev/cpu/1/msr bs=8 count=1 iflag=skip_bytes skip={msr}")
        return int.from_bytes(data.stdout_bytes, "little")

    @staticmethod
    def write(guest, msr, value):
        """False if the write faults."""
        escaped = "".join(f"\\{byte:03o}" for byte in value.to_bytes(8, "little"))
        done = guest.run(f"printf '{escaped}' | dd of=/dev/cpu/1/msr bs=8 conv=notrunc "
                         f"oflag=seek_bytes seek={msr}", check=False)
        assert not done.status or "Input/output error" in done.stderr
        return not done.status

    @pytest.mark.parametrize("msr, value", [
        (RTIT_CTL, 1 << 7), (RTIT_CTL, 1 << 14), (RTIT_CTL, 6 << 24), (RTIT_CTL, 3 << 32),
        (RTIT_CTL, 1 << 40), (RTIT_STATUS, 1 << 3), (RTIT_OUTPUT_BASE, 1), (RTIT_CR3_MATCH, 0),
        (RTIT_ADDR0_A, 1 << 62), (RTIT_ADDR0_A + 4, 0), (DS_AREA, 1 << 62)], ids=hex)
    def test_reserved_values_fault(self, own, msr, value):
        assert not self.write(own, msr, value)

    def test_bad_table_is_an_error_and_trace_en_locks_the_msrs(self, own):
        assert self.write(own, RTIT_OUTPUT_BASE, 0x80)  # A table must be aligned to a page.
        assert self.write(own, RTIT_CTL, TRACE_EN | TOPA)
        assert self.read(own, RTIT_STATUS) & (STATUS_ERROR | TRIGGER_EN) == STATUS_ERROR
        assert not self.write(own, RTIT_STATUS, 0)
        assert not self.write(own, RTIT_CTL, TRACE_EN)
        assert self.write(own, RTIT_CTL, TRACE_EN | TOPA)
        assert self.write(own, RTIT_CTL, 0)
        assert self.write(own, RTIT_STATUS, 0)

    def test_init_keeps_them_and_suspend_clears_them(self, own):
        assert self.write(own, RTIT_OUTPUT_BASE, 0x12000)
        assert self.write(own, RTIT_ADDR0_A, 0x1234)
        own.run("cd /sys/devices/system/cpu/cpu1 && echo 0 >online && echo 1 >online")
        assert self.read(own, RTIT_OUTPUT_BASE) == 0x12000
        # Our driver clears the address filters, so that what it remembers of them is true.
        assert self.read(own, RTIT_ADDR0_A) == (0x1234 if own.flavor == "stock" else 0)
        own.suspend()
        assert self.read(own, RTIT_OUTPUT_BASE) == 0
