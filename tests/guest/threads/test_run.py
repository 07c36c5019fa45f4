# SPDX-License-Identifier: GPL-2.0
"""perfbuf run: what the command inherits, how events are spelled, and what a failure says."""

import collections
import contextlib
import shlex
import struct
import subprocess

import pytest

import corefile
import ptperf
from corefile import PAGEABLE, USER
from image import CPU, DATA_SIZE, IDENTIFIER, IP, PAGE, PERIOD, RAW, TID, TIME, parse, perfbuf
from rig.vm.guest import Guest

RUN = "ulimit -c unlimited; perfbuf run"
PMUS = "/sys/bus/event_source/devices"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
ADDR, COMMON = 1 << 3, IDENTIFIER | TID | TIME | CPU
EXCLUDE_USER, EXCLUDE_KERNEL, FREQ = 1 << 4, 1 << 5, 1 << 10
PT, TSC, MTC, BRANCH = 1 << 0, 1 << 10, 1 << 9, 1 << 13
HARDWARE, SOFTWARE, TRACEPOINT = 0, 1, 2

Buffer = collections.namedtuple("Buffer", "type config period sample_type bits data_size image")

# Stands for a kernel that fails PERF_EVENT_IOC_DETACH with ERROR, if it has one of FLAGS.
OLDER_KERNEL = """
#include <errno.h>
#include <stdlib.h>
long syscall(long, ...);
int ioctl(int fd, unsigned long request, unsigned int *argument)
{
    if (request != ('$' << 8 | 0x40) || !(argument[1] & atoi(getenv("FLAGS"))))
        return syscall(16, fd, request, argument);
    errno = atoi(getenv("ERROR"));
    return -1;
}
"""


@pytest.fixture(scope="module")
def guest():
    with Guest(timeout=300) as guest:
        corefile.prepare(guest)
        guest.run("mount -o remount,mode=755 /sys/kernel/tracing && cd /sys/kernel/tracing && "
                  "chmod a+rx events events/*syscalls events/sched events/sched/sched_switch "
                  "events/raw_syscalls/*/ events/syscalls/sys_*_read && chmod a+r "
                  "events/raw_syscalls/*/id events/syscalls/sys_*_read/id events/sched/*switch/id")
        subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", guest.share / "older.so"],
                       input=OLDER_KERNEL, text=True, check=True, timeout=60)
        yield guest


@contextlib.contextmanager
def setting(guest, path, value):
    before = guest.run(f"cat {path}; echo '{value}' >{path}").stdout.strip()
    try:
        yield
    finally:
        guest.run(f"echo '{before}' >{path}")


@contextlib.contextmanager
def covered(guest, path, prepare):
    """Hide a path behind $cover, which the command prepare makes."""
    guest.run(f"cover=$(mktemp -u); {prepare} && mount --bind $cover {path}")
    try:
        yield
    finally:
        guest.run(f"umount {path}")


def buffers(guest, options, uid=USER, run=RUN, warning=None):
    """What the command finds that it has."""
    done = guest.run(f"{run} {options} -- cat /proc/thread-self/perf_buffers", uid=uid)
    assert warning in done.stderr if warning else not done.stderr, done.stderr
    result = []
    for note in corefile.parse_notes(done.stdout_bytes):
        assert note.type == corefile.BUFFER
        image = corefile.Image(note.contents)
        event = image.offsets[0x4003]
        attr = event + struct.unpack_from("<H", note.contents, event + 16)[0]
        result.append(Buffer(*struct.unpack_from("<I4xQQQ8xQ", note.contents, attr),
                             *struct.unpack_from("<Q", note.contents, DATA_SIZE), image))
    return result


def refusal(guest, options, uid=USER, run=RUN, status=1):
    done = guest.run(f"{run} {options} -- echo started", uid=uid, check=False)
    assert (done.status, done.stdout) == (status, ""), done
    return done.stderr


def number(guest, path):
    return int(guest.run(f"cat {path}").stdout)


def test_the_default_is_pageable_user_mode_pt_with_timestamps(guest):
    only, = buffers(guest, "")
    assert (only.type, only.config) == (number(guest, f"{PMUS}/intel_pt/type"),
                                        PT | BRANCH | TSC)
    assert only.bits & (EXCLUDE_USER | EXCLUDE_KERNEL) == EXCLUDE_KERNEL
    assert (len(only.image.aux), only.data_size) == (128 << 10, PAGE)
    assert only.image.flags & PAGEABLE and only.image.comm == "cat"
    assert bytes(only.image.aux).startswith(b"\x02\x82" * 8)


def test_the_process_is_the_commands_own(guest):
    report = ("echo $$ $PPID; grep -e ^Sig[BIP] -e ^Cap -e ^Umask /proc/$$/status; "
              "cat /proc/$$/limits; ls /proc/$$/fd; env | sort; exit 42")
    script = ("trap '' USR1; ulimit -c unlimited; ulimit -Sn 99; exec 7</dev/null 0<&-; "
              f'echo $$ $PPID; exec "$@" sh -c {shlex.quote(report)}')
    for uid in USER, 0:
        plain, traced = (guest.run(f"sh -c {shlex.quote(script)} - {prefix}", uid=uid, check=False)
                         for prefix in ("env", "perfbuf run"))
        before, after, *rest = traced.stdout.splitlines()
        assert before == after and rest == plain.stdout.splitlines()[2:] and len(rest) > 20
        assert (traced.status, traced.stderr) == (42, "")
    assert guest.run(f"{RUN} sh -c 'kill -TERM $$'; echo $?").stdout == "143\n"


def test_options_end_at_the_command(guest):
    assert guest.run(f"{RUN} --pinned echo --size -x -- y").stdout == "--size -x -- y\n"


@pytest.mark.parametrize("command, status, words", [
    ("no-such-program", 127, "no-such-program: No such file"),
    ("/etc/passwd", 126, "/etc/passwd: Permission denied")])
def test_a_command_that_cannot_run(guest, command, status, words):
    done = guest.run(f"{RUN} -- {command}", check=False)
    assert done.status == status and words in done.stderr


def test_software_and_hardware_events(guest):
    found = buffers(guest, "--size 5K -e page-faults,major-faults:u -e cpu-clock "
                    "-e task-clock/freq=10/,software/config=2,period=0x10/u -e branches")
    assert [(each.type, each.config, each.period, each.sample_type & ~COMMON,
             bool(each.bits & FREQ), bool(each.image.flags & PAGEABLE)) for each in found] == [
        (SOFTWARE, 2, 1, IP | ADDR, False, True), (SOFTWARE, 6, 1, IP | ADDR, False, False),
        (SOFTWARE, 0, 10**6, IP, False, True), (SOFTWARE, 1, 10**8, IP | PERIOD, False, True),
        (SOFTWARE, 2, 16, IP | ADDR, False, True), (HARDWARE, 4, 1000003, IP, False, True)]
    assert {(each.data_size, len(each.image.aux), each.bits & EXCLUDE_KERNEL)
            for each in found} == {(2 * PAGE, 0, EXCLUDE_KERNEL)}
    assert found[0].image.records > found[4].image.records > 0 == found[0].image.dropped


def test_terms_and_named_events_of_a_pmu(guest):
    trace, counter = buffers(guest, "--pinned --size 4K -e intel_pt/tsc,mtc,mtc_period=9,branch=0/ "
                             "-e cpu/branch-instructions,period=50000/")
    assert trace.config == PT | TSC | MTC | 9 << 14 and len(trace.image.aux) == PAGE
    assert (counter.config, counter.period) == (0xc4, 50000)
    assert not (trace.image.flags | counter.image.flags) & PAGEABLE


def test_system_calls_are_recorded_and_enter_a_core(guest):
    names = "syscalls:sys_enter_read", "syscalls:sys_exit_read", "raw_syscalls:sys_enter"
    options = f"--size 16K -e {','.join(names)}"
    with setting(guest, PARANOID, 1):
        found = buffers(guest, options)
        core = corefile.crash(guest, f"perfbuf run {options} -- sh -c "
                              "'read line </etc/passwd; kill -ABRT $$'")
    assert [(each.type, each.config, each.period, each.sample_type) for each in found] == [
        (TRACEPOINT, number(guest, f"/sys/kernel/tracing/events/{name.replace(':', '/')}/id"), 1,
         COMMON | RAW) for name in names]
    assert [bool(each.image.flags & PAGEABLE) for each in found] == [True, False, False]
    assert [each.records > 0 for each in core.images] == [True] * 3


class TestBts:
    @pytest.fixture(scope="class")
    def guest(self):
        with Guest(append=ptperf.WITH_BTS, timeout=300) as guest:
            corefile.prepare(guest)
            yield guest

    def test_it_records(self, guest):
        with setting(guest, PARANOID, 1):
            only, = buffers(guest, "-e intel_bts// --size 16K")
        assert only.type == number(guest, f"{PMUS}/intel_bts/type")
        assert len(only.image.aux) == 16 << 10 and any(only.image.aux)

    def test_a_thread_cannot_have_pt_too(self, guest):
        assert "one trace" in refusal(guest, "-e intel_pt//,intel_bts//", status=2)

    def test_paranoid_and_its_advice(self, guest):
        assert_paranoid_advice(guest, 2, "intel_bts//", 1)

    def test_the_recorder_excludes_it(self, guest):
        guest.run("perfbuf start pt --size 64K")
        try:
            assert "excludes BTS" in refusal(guest, "-e intel_bts//", uid=0)
        finally:
            guest.run("perfbuf start pt --size off")


@pytest.mark.parametrize("options, words", [
    ("--size 0", "not a size"), ("--size 2G", "up to 1G"), ("-e ''", "is not an event"),
    ("-e faults,", "is not an event"), ("-e intel_pt/tsc", "is not an event"),
    ("-e intel_pt", "written as intel_pt//"), ("-e faults:p", "modifiers are u and k"),
    ("-e faults:u/period=1/", "after the last slash"), ("-e faults/tsc/", "neither period"),
    ("-e faults/period=0/", "cannot be 0"), ("-e faults/period=-1/", "not a number"),
    ("-e 'syscalls:*'", "name each tracepoint"), ("-e faults --", "COMMAND is missing")])
def test_wrong_usage(options, words):
    command = [] if "missing" in words else ["echo", "started"]
    done = perfbuf("run", *shlex.split(options), *command, status=2)
    assert words in done.stderr and not done.stdout


@pytest.mark.parametrize("options, status, words", [
    ("-e intel_pt/nope/", 2, "no term 'nope'"), ("-e intel_pt/tsc=2/", 2, "too large"),
    ("-e intel_bts//", 1, "page-table isolation, which is on"), ("-e nope//", 1, "no PMU 'nope'"),
    ("-e sched:nope", 1, "no such tracepoint"),
    ("-e sched:sched_wakeup", 1, "Permission denied; to let a group read it"),
    ("-e intel_pt/mtc,mtc_period=1/", 1, "cannot record that")])
def test_events_that_this_machine_lacks(guest, options, status, words):
    assert words in refusal(guest, options, status=status)


def assert_paranoid_advice(guest, level, event, needed):
    with setting(guest, PARANOID, level):
        assert (f"perf_event_paranoid is {level}; this takes 'sysctl kernel.perf_event_paranoid="
                f"{needed}'") in refusal(guest, f"-e {event}")
    with setting(guest, PARANOID, needed):
        guest.run(f"{RUN} -e {event} true", uid=USER)


@pytest.mark.parametrize("level, event, needed", [
    (2, "raw_syscalls:sys_enter", 1), (2, "intel_pt//k", 1), (1, "sched:sched_switch", -1)])
def test_paranoid_and_its_advice(guest, level, event, needed):
    assert_paranoid_advice(guest, level, event, needed)


@pytest.mark.parametrize("pinned", ["", pytest.param("--pinned", marks=pytest.mark.stress)])
def test_limits(guest, pinned):
    said = refusal(guest, pinned, run="ulimit -l 64; perfbuf run")
    assert "140 KiB" in said and "RLIMIT_MEMLOCK, 64 KiB" in said and "ulimit -l" in said
    assert buffers(guest, f"{pinned} --size 16K", run=f"ulimit -l 128; {RUN}")
    assert "no memory for a buffer" in refusal(guest, f"{pinned} --size 1G", uid=0)
    with setting(guest, "/proc/sys/kernel/perf_event_max_buffers", 0):
        assert "raise kernel.perf_event_max_buffers" in refusal(guest, pinned)


def test_the_recorder_keeps_pt_even_from_root(guest):
    advice = "the kernel's recorder holds Intel PT; free it with 'perfbuf stop pt'"
    guest.run("perfbuf start pt --size 64K")
    try:
        assert advice in refusal(guest, "") and advice in refusal(guest, "", uid=0)
        # Where the kernel knows this level, root cannot ask as an ordinary user would.
        with setting(guest, PARANOID, 3):
            assert advice in refusal(guest, "", uid=0)
        log, = parse(guest.run("perfbuf list pt --json").stdout, "log")
        assert (log["state"], log["gaps"]) == ("recording", 0)
        assert buffers(guest, "-e page-faults --size 4K")

        guest.run("perfbuf stop pt")
        assert buffers(guest, "--size 4K")
        with setting(guest, PARANOID, 3):
            assert buffers(guest, "--size 4K", uid=0)
    finally:
        guest.run("echo 0 >/sys/module/perfbuf/parameters/pt")


def test_already_under_perfbuf_run(guest):
    assert "already under 'perfbuf run'" in refusal(guest, "perfbuf run")
    assert len(buffers(guest, "--size 4K perfbuf run --size 4K -e page-faults")) == 2


def test_another_user_of_the_hardware(guest):
    said = refusal(guest, "-e page-faults -e intel_pt//", uid=0,
                   run="perf stat -o /dev/null -a -e intel_pt// perfbuf run")
    assert "the hardware is in use" in said


def test_warnings(guest):
    assert buffers(guest, "--size 4K -e faults:uk", uid=0, warning="will not be in a core")
    assert buffers(guest, "--size 4K -e cs:u", warning="fires only in kernel mode")
    no_core = "ulimit -c 0; perfbuf run"
    assert buffers(guest, "--size 4K", run=no_core, warning="RLIMIT_CORE is 0")
    with setting(guest, "/proc/sys/kernel/core_pattern", "|/bin/true"):
        assert buffers(guest, "--size 4K", run=no_core)


def test_page_table_isolation_is_named_only_when_it_is_the_cause(guest):
    def advice(edit):
        with covered(guest, "/proc/cpuinfo", f"sed '/^flags/{{{edit}}}' /proc/cpuinfo >$cover"):
            return refusal(guest, "-e intel_bts//u")

    guest.run(f"mkdir -p pmus/intel_pt && cp {PMUS}/intel_pt/type pmus/intel_pt")
    with covered(guest, PMUS, "mv pmus $cover"):
        assert "page-table isolation, which is on; use -e intel_pt//u" in advice("")
        assert "this CPU has no Intel BTS" in advice("s/ bts / /")
        assert "this kernel has no driver for Intel BTS" in advice("s/ pti / not_pti /")
        guest.run(f"rm -r {PMUS}/intel_pt")
        with covered(guest, "/proc/cpuinfo", "sed 's/ intel_pt / /' /proc/cpuinfo >$cover"):
            assert "this CPU has no Intel PT; use -e page-faults" in refusal(guest, "")


@pytest.mark.stress
def test_a_cpu_without_pt():
    with Guest(cpu="EPYC", smp=1) as guest:
        assert "this CPU has no Intel PT; use -e page-faults" in refusal(guest, "")
        only, = buffers(guest, "-e page-faults")
        assert only.image.records and only.data_size == 128 << 10


def test_an_older_kernel(guest):
    def older(flag, error):
        return f"ulimit -c unlimited; FLAGS={flag} ERROR={error} LD_PRELOAD=/share/older.so " \
            "perfbuf run"

    only, = buffers(guest, "--size 4K", run=older(1 << 18, 22))
    assert not only.image.flags & PAGEABLE
    assert "it needs CONFIG_PERF_THREADS" in refusal(guest, "", run=older(1 << 17, 25))


@pytest.mark.stress
def test_the_stock_kernel(guest):
    with Guest(flavor="stock") as stock:
        (stock.share / "perfbuf").write_bytes((guest.bundle / "bin/perfbuf").read_bytes())
        stock.run("install /share/perfbuf /tmp")
        assert "it needs CONFIG_PERF_THREADS" in refusal(stock, "", run="/tmp/perfbuf run")
