# SPDX-License-Identifier: GPL-2.0
"""The cause of a crash, and the callers, against gdb and against the path that is known."""

import functools
import http.server
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

import corefile
import image
import ptperf
from causes import Told, assert_has_all_that_gdb_has, function
from corefile import USER, Core, crash
from image import parse
from rig.vm.guest import Guest

SOURCE = Path(__file__).with_suffix(".c")
PATH = ["culprit", "folded", "request"]
PT = "intel_pt/config=0x2401/"
RUN = "perfbuf run --size 64K"


def build(compiler, source, output, *flags):
    subprocess.run([compiler, "-O2", "-g", "-Wall", "-Werror", "-fno-stack-protector", source,
                    "-o", output, *flags], check=True, timeout=300)


@pytest.fixture(scope="module")
def guest():
    with Guest(timeout=900, allow=[r"traps: c\[\d+\] general protection"]) as guest:
        corefile.prepare(guest)
        build("gcc", SOURCE, guest.share / "c", "-pthread")
        build("g++", SOURCE.with_suffix(".cpp"), guest.share / "cxx")
        for name in "first_plugin", "other_plugin":
            build("gcc", SOURCE, guest.share / f"{name}.so", "-shared", "-fPIC", f"-DPLUGIN={name}")
        yield guest


@functools.cache
def crashed(guest, command, run=RUN, uid=USER):
    return crash(guest, f"{run} -- {command}", uid=uid, timeout=120)


def tell(guest, command, *options, **how):
    core = crashed(guest, command, **how)
    return core, Told(core, "--symfs", guest.share, *options)


@pytest.mark.parametrize("case, outer", [
    ("null", ["main"]), ("busy", ["main"]), ("harmless", ["main"]),
    ("longjmp", ["jump_and_go_on", "main"]), ("coroutines", ["worker"])])
def test_the_callers_are_true(guest, case, outer):
    core, told = tell(guest, f"/share/c {case}")
    assert told.callers()[:3 + len(outer)] == PATH + outer
    assert "signal" not in told.cause and told.way()[-1] == "culprit"
    assert set(told.calls()) <= set(told.callers())
    assert_has_all_that_gdb_has(told, guest.share / "c", core, until=outer[-1])
    assert re.search(r"cause: culprit\+0x\w+ went to 0x0\n(.*\n){2}"
                     r"  > +1  culprit\+0x\w+  test_causes.c:\d+\n +2  folded \(inlined\)",
                     told.text())


@pytest.mark.parametrize("case", ["handler-aborts", "handler-raises", "handler-returns",
                                  "handler-faults", "handler-faults-at-once",
                                  "harmless-then-handler"])
def test_the_fault_outlasts_its_handler(guest, case):
    core, told = tell(guest, f"/share/c {case}")
    assert told.cause.items() >= {"function": "culprit", "signal_name": "SIGSEGV",
                                  "addr": "0x0"}.items()
    assert told.callers()[:4] == PATH + ["main"]
    assert told.way()[-4:] == ["request", "nothing", "request", "culprit"]
    assert_has_all_that_gdb_has(told, guest.share / "c", core)
    assert re.search(r"call +culprit\+0x\w+ => 0x0", told.first_screen())

    whole = Told(core, "--symfs", guest.share, "--all", "-n", 100000)
    assert len(whole.of_type("trace")) == 2


@pytest.mark.parametrize("case, outer", [
    ("smash 65", ["main"]), ("smash 0", ["main"]), ("handler-smash 65", ["main"]),
    ("longjmp-smash 65", ["jump_and_go_on", "main"])])
def test_the_trace_supplies_the_callers_of_a_smashed_stack(guest, case, outer):
    _, told = tell(guest, f"/share/c {case}")
    assert told.callers()[:2 + len(outer)] == ["overrun", "smash", *outer]
    assert re.search(r"smash\+0x\w+  test_causes.c:\d+  \(from the trace\)", told.first_screen())


def test_a_deep_stack_has_both_ends(guest):
    _, told = tell(guest, "/share/c recursion")
    assert told.thread["stack_complete"] and told.stack[-1]["frame"] > 100000
    assert "main" in told.callers()
    assert re.search(r"the stack has overflowed\n(.*\n){4} +and \d+ more frames in the same place"
                     r"\n.* main\+", told.text())


def test_a_tail_call_is_among_the_callers(guest):
    _, told = tell(guest, "/share/c tail")
    assert told.callers()[:5] == PATH + ["pass_on", "main"]
    assert tell(guest, "/share/c tail-null")[1].callers()[:2] == ["jump_to_hook", "main"]


def test_the_call_of_abort_outlasts_a_handler_that_returns(guest):
    _, told = tell(guest, "/share/c abort-handler")
    assert told.cause["called"] == "abort" and told.way()[-2:] == ["request", "culprit"]


def test_an_exception_that_is_thrown_again_is_shown_up_to_its_throw(guest):
    _, told = tell(guest, "/share/cxx again")
    assert told.cause["called"] == "__cxa_rethrow" and told.calls()[-1].startswith("shop::parse")


def test_a_core_with_no_traces_has_its_stack(guest):
    core = crashed(guest, "/share/c null", run="env")
    assert Told(core, "--symfs", guest.share, status=1).callers()[:4] == PATH + ["main"]


@pytest.mark.parametrize("case, called, callers", [
    ("uncaught", "std::__throw_invalid_argument", ["shop::parse", "shop::order", "main"]),
    ("assert", "__assert_fail", ["shop::check", "main"]),
    ("free", "free", ["shop::release", "main"]),
    ("caught", None, ["shop::store", "shop::survive", "main"])])
def test_cxx(guest, case, called, callers):
    core, told = tell(guest, f"/share/cxx {case}")
    names = [name.removesuffix(".cold") for name in told.callers() if name]
    assert [name for name in names if name.startswith(("shop::", "main"))] == callers
    assert told.cause.get("called", "").removeprefix("c") == (called or "")
    assert told.way()[-1] == told.cause["function"] == told.calls()[-1] or not called
    assert set(told.calls()) <= set(told.callers())
    assert_has_all_that_gdb_has(told, guest.share / "cxx", core)


def test_a_long_name_is_whole_in_json_and_short_in_text(guest):
    _, told = tell(guest, "/share/cxx template")
    name = told.callers()[1]
    assert len(name) > 300 and re.fullmatch(r"shop::Cache<std::map<.*>::evict", name)
    assert " shop::Cache<..>::evict+0x" in told.text()


@pytest.mark.parametrize("how, run", [("", "perfbuf run"), ("thread", "perfbuf run"),
                                      ("", "perfbuf run -e intel_pt/tsc=0/u")])
def test_code_that_was_replaced_is_not_named_as_the_new_code(guest, how, run):
    core, told = tell(guest, f"/share/c reload {how}", "-n", 100000, run=run)
    entry = next(each for each in told.stack if each.get("function") == "other_plugin")
    start = hex(int(entry["ip"], 16) - int(entry["symbol"].rpartition("+")[2], 16))
    entered = [each.get("to_symbol") for each in told.of_type("branch") if each["to"] == start]
    assert entered == [None, None if "tsc=0" in run else "other_plugin+0x0"]
    assert "has been unloaded" in told.of_type("decode-error")[0]["error"]

    saved = core.path.with_suffix(".data")
    corefile.perfbuf("save", core.path, "-o", saved, "--symfs", guest.share)
    names = ptperf.script(saved, "--itrace=b", "-F", "addr,sym,symoff").split()
    assert names.count("other_plugin+0x0") == ("tsc=0" not in run)


def test_generated_code_has_the_names_of_its_map(guest):
    _, told = tell(guest, "/share/c jit")
    assert told.callers()[:6] == PATH + ["JS:*hot app.js:12", "generate", "main"]


@pytest.fixture
def stripped(guest, tmp_path):
    """A directory with the program as a distribution ships it, its debug file and build id."""
    notes = subprocess.check_output(["readelf", "-n", guest.share / "c"], text=True)
    (tmp_path / "symfs").mkdir()
    subprocess.run(["strip", guest.share / "c", "-o", tmp_path / "symfs/c"], check=True)
    subprocess.run(["objcopy", "--only-keep-debug", guest.share / "c", tmp_path / "debug"],
                   check=True)
    return tmp_path / "symfs", tmp_path / "debug", re.search(r"Build ID: (\w+)", notes)[1]


def test_without_symbols_a_place_has_its_file_and_offset(guest, stripped):
    core, named = tell(guest, "/share/c null")
    told = Told(core, "--symfs", stripped[0])
    line = subprocess.check_output(["addr2line", "-f", "-e", guest.share / "c",
                                    told.cause["in_file"].removeprefix("/share/c+")], text=True)
    assert line.startswith("culprit\n") and "cause: c+0x" in told.text()
    assert [each["ip"] for each in told.stack] == [each["ip"] for each in named.stack
                                                   if not each.keys() & {"inlined", "tail_call"}]


@pytest.mark.parametrize("under", ["usr/lib/debug/.build-id", ".build-id"])
def test_a_debug_file_under_symfs(guest, stripped, under):
    symfs, debug, build_id = stripped
    (symfs / under / build_id[:2]).mkdir(parents=True)
    shutil.copy(debug, symfs / under / build_id[:2] / f"{build_id[2:]}.debug")
    assert Told(crashed(guest, "/share/c null"), "--symfs", symfs).callers()[:3] == PATH


def test_a_debug_file_from_debuginfod(guest, stripped, tmp_path, monkeypatch):
    symfs, debug, build_id = stripped
    (tmp_path / "buildid" / build_id).mkdir(parents=True)
    shutil.copy(debug, tmp_path / "buildid" / build_id / "debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setitem(image.ENVIRONMENT, "DEBUGINFOD_URLS",
                            f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setitem(image.ENVIRONMENT, "DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        try:
            assert Told(crashed(guest, "/share/c null"), "--symfs", symfs).callers()[:3] == PATH
        finally:
            server.shutdown()


def test_a_program_stops_its_own_trace_and_starts_it_again(guest):
    _, told = tell(guest, "/share/c stop")
    assert told.of_type("trace")[0]["end"] == "stopped" and "prctl" in told.way()[-1]
    assert told.cause.items() >= {"function": "report_before_abort.cold", "called": "abort"}.items()

    _, told = tell(guest, "/share/c stop again", "-n", 1000)
    assert [each["state"] for each in told.of_type("gap")] == ["stopped"]
    assert told.way()[-1] == "culprit" and "long_work" not in told.way()


def test_a_daemon_that_drops_its_privileges_has_its_trace(guest):
    _, told = tell(guest, "/share/c drop", run=f"{RUN} -e intel_pt//u,page-faults", uid=0)
    assert told.way()[-1] == "culprit"
    assert [each["reason"] for each in told.of_type("missing")] == ["owner"]


def test_python_with_faulthandler(guest):
    core, told = tell(guest, "/usr/bin/python3 -X faulthandler -c "
                      "'import ctypes; ctypes.CFUNCTYPE(None)(16)()'")
    assert told.cause.items() >= {"signal_name": "SIGSEGV", "addr": "0x10"}.items()
    assert "ffi_call" in told.callers()[:4] and "Py_BytesMain" in told.callers()
    assert told.of_type("branch")[-1]["to"] in ("0x10", "0x0")
    assert_has_all_that_gdb_has(told, "/usr/bin/python3", core)


def test_perl_after_exceptions(guest):
    core, told = tell(guest, """/usr/bin/perl -e 'eval { die "x" } for 1..3; """
                      """print unpack "p", pack "Q", 8'""")
    assert "Perl_pp_unpack" in told.callers() and "Perl_die_unwind" not in told.calls()
    assert set(told.calls()) <= set(told.callers())
    assert_has_all_that_gdb_has(told, "/usr/bin/perl", core)


@pytest.fixture
def service(guest):
    """The pid of an untraced process with two threads."""
    pid = guest.run("rm -f ready one two; mkfifo one two; ulimit -c unlimited; "
                    "/share/c serve one two >ready & until test -s ready; do usleep 10000; done; "
                    "echo $!", uid=USER).stdout.strip()
    yield pid
    guest.run(f"kill -9 {pid}; rm ready one two", check=False)


def traced(guest, uid=USER):
    return [(str(each["pid"]), each["traced_threads"], each["events"]) for each in
            parse(guest.run("perfbuf list --json", uid=uid, check=False).stdout, "traced")]


@pytest.mark.parametrize("uid", [USER, 0])
def test_a_running_service_and_its_later_threads(guest, service, uid):
    assert not traced(guest, uid)
    assert not guest.run(f"perfbuf run -p {service}", uid=uid).stderr
    assert "traced already" in guest.run(f"perfbuf run -p {service}", uid=uid, check=False).stderr
    guest.run(f"echo >one; until [ $(ls /proc/{service}/task | wc -l) = 3 ]; do :; done")
    assert traced(guest, uid) == [(service, 3, [PT])]
    assert re.search(rf"^{service} +c +3 +{PT}$", guest.run("perfbuf list").stdout, re.M)

    guest.run(f"echo >two; while grep -qs '^State:.[^Z]' /proc/{service}/status; do :; done")
    core = Core(corefile.fetch(guest, f"/tmp/core.{service}"))
    told = Told(core, "--symfs", guest.share)
    assert len(core.images) == 3 and told.way()[-1] == "culprit"
    assert told.callers()[:4] == PATH + ["await_order"]


def test_stop_frees_the_process(guest, service):
    guest.run(f"perfbuf run -p {service} -e intel_pt//u,page-faults")
    for uid, words in (USER, "another user traces it"), (USER + 1, "right to ptrace"):
        assert words in guest.run(f"perfbuf stop {service}", uid=uid, check=False).stderr
    assert traced(guest, 0) == [(service, 2, [PT, "page-faults"])]

    guest.run(f"perfbuf stop {service}; echo >one")
    assert not traced(guest, 0)
    assert "is not traced" in guest.run(f"perfbuf stop {service}", check=False).stderr
    # The recorder needs Intel PT to itself.
    guest.run("perfbuf start pt --size 64K && perfbuf stop pt")


def test_a_failure_leaves_no_thread_traced(guest, service):
    done = guest.run(f"ulimit -l 200; perfbuf run --pinned -p {service}", uid=USER, check=False)
    assert done.status == 1 and "RLIMIT_MEMLOCK" in done.stderr and not traced(guest)


@pytest.mark.parametrize("options, status, words", [
    ("-p 999999", 1, "no such process"), ("-p 1", 1, "right to ptrace"), ("-p x", 2, "not 'x'"),
    ("-p 1 true", 2, "exclude each other")])
def test_processes_that_cannot_be_traced(guest, options, status, words):
    done = guest.run(f"perfbuf run {options}", uid=USER, check=False)
    assert done.status == status and words in done.stderr


def test_the_core_of_gcore_has_its_true_reason(guest, service):
    guest.run(f"perfbuf run -p {service} && /usr/bin/gdb -nx -batch -p {service} "
              "-ex 'gcore /tmp/by-gdb'", timeout=300)
    errors = guest.run("perfbuf show /tmp/by-gdb; rm /tmp/by-gdb").stderr
    assert "a debugger such as gcore wrote it" in errors and f"perfbuf show {service}" in errors


def test_samples_in_a_core_have_their_functions(guest):
    _, told = tell(guest, "/share/c harmless", run="perfbuf run -e page-faults")
    assert told.callers()[:3] == PATH
    assert function(told.of_type("sample")[-2]["symbol"]) == "probe"
