# SPDX-License-Identifier: GPL-2.0
"""Cores and live processes of an unprivileged user, read by perfbuf and the distribution's perf."""

import contextlib
import functools
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import corefile
import ptperf
from corefile import USER, Core, crash, markers, perfbuf, show
from image import parse
from rig.vm.guest import Guest
from singlestep import functions, singlestep

# The same addresses and environment in each run, so that libc takes the same branches.
BOOT = "norandmaps"
CLEAN = "env -i PATH=$PATH"
MODES = {"pageable": "", "pinned": "--pinned"}
AREA, STEPS, PAGE = 0x10000000, 300, 4096  # as in core_crash.c
SYS_CLOSE, SYS_TGKILL = 3, 234
BTS = "-e intel_bts//u"

# NT_PRSTATUS, NT_PRPSINFO, NT_SIGINFO, NT_AUXV, NT_FILE, NT_PRFPREG, NT_X86_XSTATE and its layout
STOCK_NOTES = [("CORE", 1), ("CORE", 3), ("CORE", 0x53494749), ("CORE", 6), ("CORE", 0x46494c45),
               ("CORE", 2), ("LINUX", 0x202), ("LINUX", 0x205)]

CRASHES = {
    "null": ("core_bare", "null", signal.SIGSEGV),
    "smash": ("core_bare", "smash", signal.SIGSEGV),
    "abort": ("core_crash", "abort", signal.SIGABRT),
    "early": ("core_bare", "early", signal.SIGILL),
    "null32": ("core_bare32", "null", signal.SIGSEGV),
    "long": ("core_bare", "null more", signal.SIGSEGV),
}
both_modes = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


@pytest.fixture(scope="module")
def guest():
    with Guest(append=BOOT, timeout=600) as guest:
        corefile.prepare(guest)
        guest.run("chmod -R a+rX /sys/kernel/tracing/events/syscalls/sys_enter_close "
                  "/sys/kernel/tracing/events/raw_syscalls; "
                  "chmod a+rx /sys/kernel/tracing /sys/kernel/tracing/events "
                  "/sys/kernel/tracing/events/syscalls")
        yield guest


@pytest.fixture
def less_paranoid(guest):
    guest.run("echo 1 >/proc/sys/kernel/perf_event_paranoid")
    yield
    guest.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")


@functools.cache
def stepped(guest, name):
    program, arguments, number = CRASHES[name]
    return singlestep(guest, program, arguments, signal=number, prefix=f"taskset -c 0 {CLEAN}")


def crashed(guest, name, options="", through=""):
    program, arguments, _ = CRASHES[name]
    return crash(guest, f"{CLEAN} perfbuf run {options} -- {through} {program} {arguments}")


def tool(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    return done.stdout, done.stderr


def taken(decoded):
    """(from, to) of the program's own branches, a call through a null pointer among them."""
    return [(each.source, each.target) for each in decoded if not each.kind.startswith("tr ")]


def executed(recording):
    text = ptperf.script(recording, "--itrace=i1i", "-F", "ip")
    return [int(word, 16) for word in text.split()]


def assert_shown_as_stepped(core, steps):
    """perfbuf show's own decoder"""
    shown = show(core.path, "-n", 100000, "--all")
    shown = shown[max(i for i, each in enumerate(shown) if each["type"] == "trace"):]
    assert not [each for each in shown if each["type"] == "decode-error"]
    branches = [(int(each["from"], 16), int(each["to"], 16))
                for each in shown if each["type"] == "branch" and not each["kind"].startswith("tr ")
                for _ in range(each["count"])]
    assert len(branches) >= min(len(steps), 100)
    ptperf.assert_same(branches, steps[len(steps) - len(branches):])


def assert_ends_as_stepped(guest, name, core):
    """Returns whether the trace is all of the run. The last instruction has not completed."""
    steps, recording = stepped(guest, name), corefile.save(core.path)
    *completed, last = steps.instructions
    assert last == core.ip

    instructions = executed(recording)
    ptperf.assert_same(instructions, completed[-len(instructions):])
    branches = taken(corefile.branches(recording, ends=[core.ip])[core.tid])
    ptperf.assert_same(branches, steps.branches[-len(branches):])
    assert_shown_as_stepped(core, steps.branches)
    return len(instructions) == len(completed)


@both_modes
@pytest.mark.parametrize("name", ["null", "smash", "abort", "null32"])
def test_the_trace_is_what_single_stepping_finds(guest, name, mode):
    core = crashed(guest, name, mode)
    assert core.wide == (name != "null32")
    assert assert_ends_as_stepped(guest, name, core)
    image, = core.images
    assert (image.tid, bool(image.flags & corefile.PAGEABLE)) == (core.tid, not mode)


@both_modes
def test_a_crash_right_after_exec_has_nothing_of_the_program_before(guest, mode):
    core = crashed(guest, "early", mode, through="core_crash exec")
    assert assert_ends_as_stepped(guest, "early", core)
    assert len(stepped(guest, "early").instructions) < 20


def test_a_ring_that_has_wrapped_is_a_suffix(guest):
    core = crashed(guest, "long", "--size 4K -e intel_pt/noretcomp/u")
    assert not assert_ends_as_stepped(guest, "long", core)


@pytest.mark.parametrize("name, calls, last", [
    ("null", ["run", "choose", "call_null", None], ("call", "call_null")),
    ("null32", ["run", "choose", "call_null", None], ("call", "call_null")),
    ("smash", ["run", "choose"], ("return", "smash_stack"))])
def test_show_tells_what_a_backtrace_cannot(guest, name, calls, last):
    core = crashed(guest, name)
    process, thread, _, trace, *rest = show(core.path)
    assert process.items() >= {"type": "process", "pid": core.tid, "name": CRASHES[name][0],
                               "signal_name": "SIGSEGV", "addr": hex(core.ip)}.items()
    assert thread.items() >= {"tid": core.tid, "crashed": True, "ip": hex(core.ip)}.items()
    assert trace.items() >= {"end": "crashed", "ip": hex(core.ip), "errors": 0}.items()
    assert [each.get("to_symbol", "").split("+")[0] or None
            for each in rest if each["type"] == "call"] == calls
    branch = [each for each in rest if not each["kind"].startswith("tr ")][-1]
    assert (branch["kind"], branch["from_symbol"].split("+")[0]) == last
    assert branch["to"] == hex(core.ip)

    text = perfbuf("show", core.path, *corefile.symfs()).stdout
    assert f"killed by SIGSEGV, address not mapped: {core.ip:#x}\n" in text
    assert f"got SIGSEGV at {core.ip:#x}, where there is no code\n" in text
    assert re.search(rf" {last[1]}\+0x\w+ => {core.ip:#x}\n", text)


def test_calls_are_followed_through_system_calls_and_signals(guest):
    shown = show(crash(guest, "perfbuf run -- core_crash signals").path)
    calls = [each for each in shown if each["type"] == "call"]
    names = [each["to_symbol"].split("+")[0] for each in calls]
    assert [name for name in names if name in (
        "main", "take_signals", "returning_handler", "aborting_handler", "abort")] == [
        "main", "take_signals", "aborting_handler", "abort"]
    assert [name for name, each in zip(names, calls) if each["kind"] == "signal"] == [
        "aborting_handler"]


@both_modes
def test_a_thread_that_takes_turns_with_new_ones_keeps_a_point_to_decode_from(guest, mode):
    """The CPU counts the bytes up to its next PSB, and each new thread starts that afresh."""
    core = crash(guest, f"taskset -c 0 perfbuf run --size 8K {mode} -- core_crash spawn")
    assert b"\x02\x82" * 8 in bytes(core.images[0].aux) * 2
    decoded = corefile.decode(core)[core.tid]
    assert "spawn_threads" in {each.source_name for each in decoded}
    assert decoded[-1].source + 2 == core.ip


def assert_own_markers(decoded, names, count):
    """names has the name of each tid."""
    assert sorted(names.values()) == sorted(["core_threads", *(f"m{i}" for i in range(count))])
    for tid, name in names.items():
        assert markers(decoded[tid]) == (set() if name == "core_threads"
                                         else {f"marker_{name[1:]}"}), name


@both_modes
def test_each_of_64_threads_has_its_own_marker_alone(guest, mode):
    core = crash(guest, f"perfbuf run --size 32K {mode} -- core_threads 64")
    assert [image.tid for image in core.images][0] == core.tid
    assert_own_markers(corefile.decode(core), {each.tid: each.comm for each in core.images}, 64)

    shown = show(core.path, "--last", "1")
    threads = [each for each in shown if each["type"] == "thread"]
    assert [(each["tid"], int(each["ip"], 16)) for each in threads] == list(core.threads.items())
    assert [each["crashed"] for each in threads] == [True] + [False] * 64
    traces = {each["tid"]: each for each in shown if each["type"] == "trace"}
    assert list(traces) == list(core.threads)
    for tid, ip in core.threads.items():
        # One that sleeps is just past its system call.
        assert ip - int(traces[tid]["ip"], 16) in (0, 2) and not traces[tid]["errors"]

    chosen = core.images[40]
    assert {each["tid"] for each in show(core.path, "--tid", chosen.tid)[1:]} == {chosen.tid}
    decoded = corefile.decode(core, "--tid", chosen.tid)
    assert (list(decoded), markers(decoded[chosen.tid])) == (
        [chosen.tid], {f"marker_{chosen.comm[1:]}"})


@pytest.mark.stress
def test_show_covers_2000_threads():
    with Guest(append=BOOT, mem=2048, timeout=900) as large:
        corefile.prepare(large)
        core = crash(large, "perfbuf run -- core_threads 2000", timeout=600)
        shown = show(core.path, "--last", "200")
    called = {(each["tid"], each["to_symbol"].split("+")[0]) for each in shown
              if each.get("to_symbol", "").startswith("marker_")}
    assert called == {(each.tid, f"marker_{each.comm[1:]}") for each in core.images[1:]}
    assert len(called) == 2000


def build_plugin(path, *flags):
    tool("gcc", "-O1", "-Wall", "-Werror", Path(__file__).with_name("test_core_plugin.c"),
         "-o", path, *flags)


@pytest.fixture(scope="module")
def plugin_core(guest):
    build_plugin(guest.share / "loader")
    build_plugin(guest.share / "plugin.so", "-shared", "-fPIC", "-DLIBRARY=1")
    return crash(guest, "perfbuf run -- /share/loader /share/plugin.so")


def names_in(recording):
    return set(ptperf.script(recording, "--itrace=b", "-F", "ip,sym").split())


def test_code_in_a_dlopened_library_decodes(guest, plugin_core):
    decoded = corefile.decode(plugin_core, "--symfs", guest.share)[plugin_core.tid]
    calls = [each.target_name for each in decoded if each.kind == "call"]
    assert calls[calls.index("plugin_entry") + 1] == "plugin_inner"
    assert decoded[-1].source + 2 == plugin_core.ip


@pytest.mark.parametrize("problem", ["differs", "missing"])
def test_a_binary_that_is_not_the_one_that_ran_is_not_decoded(guest, plugin_core, tmp_path,
                                                              problem):
    """The other build has its branches in the same places, so perf would not notice."""
    (tmp_path / "share").mkdir()
    shutil.copy(guest.share / "loader", tmp_path / "share")
    if problem == "differs":
        build_plugin(tmp_path / "share/plugin.so", "-shared", "-fPIC", "-DLIBRARY=2")
    build_id, = re.findall(r"Build ID: (\w+)", tool("readelf", "-n", guest.share / "plugin.so")[0])

    done = perfbuf("show", plugin_core.path, "--json", "--symfs", tmp_path, "-n", 5000, status=1)
    told, = parse(done.stdout, "binary")
    assert told.items() >= {"path": "/share/plugin.so", "problem": problem,
                            "build_id": build_id}.items()
    assert build_id in done.stderr and "--symfs" in done.stderr
    assert parse(done.stdout, "decode-error") and "plugin_inner" not in done.stdout

    output = tmp_path / "perf.data"
    assert build_id in perfbuf("save", plugin_core.path, "-o", output, "--symfs", tmp_path,
                               status=1).stderr
    assert "Failed to get instruction" in ptperf.script(output, "--itrace=e")
    names = names_in(output)
    assert "main" in names and "plugin_inner" not in names


def test_the_vdso_and_generated_code_come_from_the_core(guest):
    core = crash(guest, "perfbuf run -- core_crash fileless")
    recording = corefile.save(core.path)
    decoded = corefile.branches(recording)[core.tid]
    assert any("clock_gettime" in each.target_name and each.target >> 40 for each in decoded)
    assert (AREA, AREA + 3) in taken(decoded)

    code = recording.with_name(f"{recording.name}.code")
    assert code.stat().st_mode & 0o777 == 0o600 and core.data.find(code.read_bytes()[:PAGE]) > 0
    code.unlink()
    assert "Failed to get instruction" in ptperf.script(recording, "--itrace=e")


def kinds(core):
    return [(note.name, note.type) for note in core.notes]


@pytest.mark.parametrize("name", ["abort", "null32"])
def test_other_readers_see_the_core_as_before(guest, name):
    program, arguments, _ = CRASHES[name]
    traced, plain = crashed(guest, name), crash(guest, f"{CLEAN} {program} {arguments}")
    assert kinds(traced) == kinds(plain) + [("PERF", corefile.BUFFER)]

    def debug(core):
        text, errors = tool("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex",
                            "bt", "-ex", "p $pc", "-ex", "p $sp", "-ex", "x/gx $sp", "-ex",
                            "info proc mappings", guest.bundle / "bin" / program, core.path)
        return re.sub(rf"\b{core.tid}\b", "PID", text + errors)

    assert debug(traced) == debug(plain) and f"{traced.ip:#x}" in debug(traced)
    for reader in "readelf", "eu-readelf":
        text, errors = tool(reader, "-l", "-n", "-W", traced.path)
        assert not errors
        assert re.findall(r"^  (CORE|LINUX|PERF) ", text, re.M) == [
            note.name for note in traced.notes]


def test_a_process_that_did_not_opt_in_has_the_usual_notes_and_no_traces(guest, tmp_path):
    core = crash(guest, "core_bare null")
    assert kinds(core) == STOCK_NOTES
    for command in ["list"], ["show"], ["save", "-o", tmp_path / "perf.data"]:
        errors = perfbuf(*command, core.path, status=1).stderr
        assert "the core has no traces" in errors and "truncated" not in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.stress
@pytest.mark.parametrize("command", ["core_bare null", "core_bare32 null", "core_threads 3"])
def test_the_stock_kernel_dumps_the_same_notes(guest, command):
    def layout(machine):
        core = crash(machine, f"{CLEAN} {command}")
        return ([(note.name, note.type, len(note.contents)) for note in core.notes
                 if note.type != corefile.NT_FILE], kinds(core), len(core.segments))

    with Guest(append=BOOT, flavor="stock") as stock:
        corefile.prepare(stock)
        assert layout(stock) == layout(guest)


def test_a_piped_core(guest):
    guest.run("echo '|/bin/sh -c $@ - dd of=/tmp/piped' >/proc/sys/kernel/core_pattern; "
              "echo 1 >/proc/sys/kernel/core_pipe_limit")
    try:
        guest.run(f"{CLEAN} perfbuf run -- core_bare null; test $? = 139", uid=USER)
    finally:
        corefile.prepare(guest)
    core = Core(corefile.fetch(guest, "/tmp/piped"))
    assert core.is_whole() and assert_ends_as_stepped(guest, "null", core)


def test_traces_give_way_to_memory_under_rlimit_core(guest):
    """Each image has 44 KiB. The limit counts blocks of 512 bytes."""
    tight = []
    for kib in range(100, 2000, 100):
        core = crash(guest, "perfbuf run --size 32K -- core_threads 8",
                     before=f"ulimit -c {2 * kib}")
        assert core.is_whole() or not (core.images or core.missing)
        if len(core.images) == 9:
            break
        tight += [core] if core.images else []

    core = tight[0]
    assert core.images[0].tid == core.tid
    assert [reason for _, reason in core.missing] == [corefile.CORE_SIZE] * (9 - len(core.images))
    told = show(core.path, "--last", "0", kind="missing")
    assert sorted(each["tid"] for each in told) == sorted(tid for tid, _ in core.missing)
    assert all(each["reason"] == "core-size" and "ulimit -c" in each["text"] for each in told)
    assert f"{len(told)} buffers are missing: it did not fit the core" in perfbuf(
        "save", core.path, "-o", core.path.with_suffix(".data"), *corefile.symfs()).stderr


def test_threads_over_the_limit_are_counted_and_shown(guest):
    core = crash(guest, "perfbuf run --pinned --size 32K -- core_threads 8",
                 before="ulimit -c unlimited; ulimit -l 180")
    assert core.images and core.missing
    assert {reason for _, reason in core.missing} == {corefile.LIMIT}
    for command in ["list"], ["show", "--last", "0"]:
        shown = parse(perfbuf(*command, core.path, "--json").stdout)
        assert [each["count"] for each in shown if each["type"] == "untraced"] == [
            len(core.missing)]
        assert sorted(each["tid"] for each in shown if each.get("reason") == "limit") == sorted(
            tid for tid, _ in core.missing)
        text = perfbuf(*command, core.path).stdout
        assert f"{len(core.missing)} threads ran untraced" in text and "RLIMIT_MEMLOCK" in text


@both_modes
def test_page_faults_and_system_calls_in_one_core(guest, mode):
    core = crash(guest, f"perfbuf run {mode} -e page-faults -e syscalls:sys_enter_close "
                        "-- core_crash steps")
    steps = [each["fields"]["fd"] if "fields" in each else int(each["addr"], 16)
             for each in show(core.path, kind="sample")]
    assert [step for step in steps if step < PAGE or 0 <= step - AREA < STEPS * PAGE] == [
        step for i in range(STEPS) for step in (AREA + i * PAGE, 1000 + i)]

    text = ptperf.script(corefile.save(core.path))
    assert text.count("syscalls:sys_enter_close: fd: ") == STEPS
    assert text.count(" take_steps+") >= STEPS


def test_the_last_system_calls_with_the_older_ones_counted(guest, less_paranoid):
    core = crash(guest, "perfbuf run --size 4K -e raw_syscalls:sys_enter -e context-switches:k "
                        "-- core_crash steps")
    shown = show(core.path)
    calls = [each["fields"] for each in shown if each["type"] == "sample"]
    closed = [each["args"][0] for each in calls if each["id"] == SYS_CLOSE]
    assert 10 < len(closed) < STEPS and closed == list(range(1000, 1000 + STEPS))[-len(closed):]
    assert calls[-1]["id"] == SYS_TGKILL
    lost, = (each["count"] for each in shown if each["type"] == "lost")
    assert lost + len(calls) == core.images[0].records
    assert [each["reason"] for each in shown if each["type"] == "missing"] == ["privileged"]


@contextlib.contextmanager
def running(guest, command, uid=USER):
    """The pid of a command of the user's, once it is ready."""
    pid = guest.run(f"rm -f ready; ulimit -c unlimited; {command} >ready 2>&1 & "
                    "until test -s ready; do usleep 10000; done; echo $!", uid=uid).stdout.strip()
    try:
        assert guest.run("cat ready").stdout == "ready\n"
        yield int(pid)
    finally:
        guest.run(f"kill -9 {pid}")


@both_modes
def test_a_live_process_is_listed_and_saved_and_never_stops(guest, mode):
    with running(guest, f"perfbuf run --size 32K {mode} -- core_threads 4 wait") as pid:
        def switches():
            return guest.run(f"until test $(grep -l '^State:.S' /proc/{pid}/task/*/status | wc -l) "
                             f"= 5; do :; done; grep ctxt /proc/{pid}/task/*/status").stdout

        before = switches()
        listed = parse(guest.run(f"perfbuf list {pid} --json", uid=USER).stdout, "buffer")
        assert {each["pageable"] for each in listed} == {not mode}
        tid = listed[-1]["tid"]
        guest.run(f"perfbuf save /proc/{pid} -o live && "
                  f"perfbuf save /proc/{pid}/task/{tid} --aux -o aux && "
                  f"cp -f /proc/{pid}/task/{tid}/perf_buffers copy && "
                  "perfbuf save copy --aux -o aux2 && cmp aux aux2", uid=USER)
        assert switches() == before

        done = guest.run(f"perfbuf list {pid}", uid=USER + 1, check=False)
        assert done.status == 1 and "right to ptrace" in done.stderr
        one, = parse(guest.run("perfbuf list copy --json").stdout, "buffer")
        assert (one["tid"], one["task"]) == (tid, listed[-1]["task"])

    # The file names the program by its path in the guest.
    program = Path(guest.run("realpath $(which core_threads)").stdout.strip())
    root = guest.share / f"root{pid}"
    (root / program.parent.relative_to("/")).mkdir(parents=True)
    shutil.copy(guest.bundle / "bin/core_threads", root / program.relative_to("/"))
    decoded = corefile.branches(corefile.fetch(guest, "live"), options=["--symfs", root])
    assert_own_markers(decoded, {each["tid"]: each["task"] for each in listed}, 4)


def test_show_decodes_a_live_process_whose_binary_is_gone(guest):
    guest.run("cp $(which core_threads) gone", uid=USER)
    with running(guest, "perfbuf run --size 32K -- ./gone 1 wait") as pid:
        done = guest.run(f"rm gone; perfbuf show {pid} --json -n 200", uid=USER)
    assert "its code is taken from memory" in done.stderr
    assert [(each["end"], each["errors"]) for each in parse(done.stdout, "trace")] == [
        ("recording", 0)] * 2
    marker = functions(guest.bundle / "bin/core_threads")["marker_0"].start
    assert hex(marker) in [each["to"] for each in parse(done.stdout, "branch")]


def test_show_decodes_a_live_process_whose_binary_is_in_a_private_mount(guest):
    guest.run("mkdir -p /tmp/private")
    inside = ("mount -t tmpfs none /tmp/private; cp $(which core_threads) /tmp/private; "
              "exec perfbuf run --size 32K -- /tmp/private/core_threads 1 wait")
    with running(guest, f"unshare -m sh -c '{inside}'", uid=0) as pid:
        done = guest.run(f"rm ready; ls /tmp/private; perfbuf show {pid} --json -n 200")
    assert not done.stderr and not parse(done.stdout, "decode-error")
    assert "marker_0+0x0" in [each.get("to_symbol") for each in parse(done.stdout, "branch")]


@pytest.mark.parametrize("source, words", [
    ("1", "the process has no traces"), ("999999", "no such process"),
    ("/proc/1 --tid 999999", "no thread 999999")])
def test_a_process_with_nothing_to_read(guest, source, words):
    done = guest.run(f"perfbuf show {source}", check=False)
    assert done.status == 1 and words in done.stderr


def bts_branches(decoded):
    """A return from the kernel is none. perf takes a branch to 0 for the end of the trace."""
    return [(each.source, each.target) for each in decoded if 0 < each.source < 1 << 63]


class TestBts:
    @pytest.fixture(scope="class")
    def guest(self):
        with Guest(append=f"{BOOT} {ptperf.WITH_BTS}", timeout=600) as guest:
            corefile.prepare(guest)
            guest.run("echo 1 >/proc/sys/kernel/perf_event_paranoid")
            yield guest

    @both_modes
    @pytest.mark.parametrize("name, size, whole", [("smash", "16K", True), ("long", "8K", False)])
    def test_a_bts_trace_is_what_single_stepping_finds(self, guest, name, size, whole, mode):
        core = crashed(guest, name, f"{BTS} --size {size} {mode}")
        decoded, steps = corefile.decode(core)[core.tid], stepped(guest, name).branches
        branches = bts_branches(decoded)
        ptperf.assert_same(branches, steps[-len(branches):])
        assert branches[-1][1] == core.ip
        assert len(branches) == len(steps) if whole else len(decoded) == 8192 // 24
        assert max(each.source for each in decoded) < 1 << 63

        assert_shown_as_stepped(core, steps)
        shown = show(core.path)
        trace, = (each for each in shown if each["type"] == "trace")
        assert (trace["ip"], trace["errors"]) == (hex(core.ip), 0)
        assert "choose+0x0" in [each.get("to_symbol") for each in shown if each["type"] == "call"]

    def test_a_detached_bts_event_with_a_name(self, guest):
        guest.run("cp $(which core_bare) /share/named; perf-patched record --detach bts "
                  f"--per-thread {BTS} -m 4,4 -- /share/named smash; "
                  "until perfbuf list | grep -q '^bts .* ended'; do :; done; "
                  "perfbuf save bts -o /share/bts.data")
        root = guest.share / "named-root"
        (root / "share").mkdir(parents=True)
        shutil.copy(guest.share / "named", root / "share")
        decoded, = corefile.branches(guest.share / "bts.data", ends=range(1 << 63, 1 << 64),
                                     options=["--symfs", root]).values()
        steps = stepped(guest, "smash").branches
        ptperf.assert_same(bts_branches(decoded)[-len(steps):], steps)
        assert (decoded[-1].kind, decoded[-1].source_name) == ("return", "smash_stack")

        text = guest.run("perfbuf show bts").stdout
        assert re.search(r" return +smash_stack\+0x\w+ => 0x41414141\n", text)
