# SPDX-License-Identifier: GPL-2.0
"""perf record --detach, and the sample program, as an operator uses them."""

import re
import subprocess

import pytest

import detached
import ptperf
from detached import FAULTS, LSEEKS, PAGE, ROOT, Logs
from ptperf import assert_same
from rig.base.common import default_base
from rig.vm.guest import Guest

USER, OTHER_USER = 1000, 1001
SCHED = "-a -e sched:sched_switch"
ON_CPU_1 = "taskset -c 1"


@pytest.fixture(scope="module")
def guest():
    with Guest(timeout=600) as guest:
        guest.run(f"mount -t perffs none {ROOT}")
        yield guest


logs = detached.logs


@pytest.fixture
def user(logs):
    """One with a directory in perffs, and the default perf_event_paranoid of 2."""
    logs.run(f"install -d -o {USER} -g {USER} {ROOT}/user")
    return Logs(logs.guest, USER)


@pytest.fixture(scope="module")
def workload(guest):
    return ptperf.Workload(guest)


def free_blocks(logs):
    return int(logs.run(f"stat -f -c %f {ROOT}").stdout)


def test_record_leave_and_come_back(logs):
    free = free_blocks(logs)
    logs.run(f"umount {ROOT}")
    assert f"{ROOT}/sched" in logs.record(f"sched {SCHED}")
    assert not [name for name in logs.processes() if name.startswith("perf")]
    assert logs.run(f"ls -A {ROOT}/sched").stdout.split() == [
        "cpu0", "cpu0.tasks", "cpu1", "cpu1.tasks"]
    assert free_blocks(logs) < free

    pid = logs.start_stopped(1)
    logs.run(f"kill -KILL {pid}")
    log, = [each for each in logs.objects("list", "log") if each["name"] == "sched"]
    assert (log["owner"], log["state"], log["lost"]) == ("root", "recording", 0)
    assert log["events"] == ["sched:sched_switch"]
    assert log["records"] > 0
    assert log["size"] == 2 * (512 + 128) << 10
    switch = f"prev_comm=numbered prev_pid={pid} prev_prio=120 prev_state=T"
    assert switch in logs.run("perfbuf show sched").stdout

    report = logs.run("perfbuf save sched -o perf.data && perf report --stdio -s comm").stdout
    assert "sched:sched_switch" in report
    assert re.search(r"%\s+numbered", report)

    logs.run(f"rm -r {ROOT}/sched")
    assert [each["name"] for each in logs.objects("list", "log")] == ["faults", "mce", "ras"]
    logs.run(f"until [ $(stat -f -c %f {ROOT}) = {free} ]; do sleep 0.05; done")


def test_every_event_of_a_command_and_its_children(logs):
    """Two events share the buffers, and the children are on different CPUs."""
    logs.record(f"all {LSEEKS} {FAULTS} sh -c 'taskset 1 numbered 300; taskset 2 numbered 200'")
    logs.wait_ended("all")
    path = logs.save("all")
    expected = [*range(300), *range(200)]
    assert detached.lseeks(path) == (expected, 0)
    assert detached.faults(path) == expected
    shown = [each["fields"]["offset"] for each in logs.objects("show all", "sample")
             if each["event"] == "syscalls:sys_enter_lseek"]
    assert shown == expected
    assert {each["state"] for each in logs.buffers("all").values()} == {"ended"}


@pytest.mark.parametrize("option", ["", "--keep-oldest"])
def test_a_full_buffer_counts_what_it_has_lost(logs, option):
    said = logs.record(f"full {option} --per-thread -m 2 {LSEEKS} numbered 1000")
    name = "tid" + re.search(r"as pid (\d+)", said)[1]
    logs.wait_ended("full")
    numbers, lost = detached.lseeks(logs.save("full"))
    # A record has its header, six words and 44 bytes of raw data with their size.
    assert len(numbers) == 2 * PAGE // 104
    assert lost == 1000 - len(numbers)
    assert numbers == list(range(len(numbers)) if option else range(lost, 1000))

    buffers = logs.buffers("full")
    assert set(buffers) == {name, f"{name}.tasks"}
    assert (buffers[name]["records"], buffers[name]["lost"]) == (len(numbers), lost)
    assert ("full" in buffers[name]["state"]) == bool(option)


@pytest.mark.parametrize("target", ["-p {pid}", "-t {pid}", f"-u {USER}", "-C 1"])
def test_a_target_is_recorded_and_nothing_else(logs, target):
    # Later versions of perf pick out a user's tasks with a BPF filter.
    if target.startswith("-u") and default_base() != "6.12":
        assert "BPF" in logs.refused(f"target {LSEEKS} {target}")
        return
    pid = Logs(logs.guest, USER).start_stopped(50, ON_CPU_1)
    logs.record(f"target {LSEEKS} {target.format(pid=pid)}")
    logs.run("taskset -c 0 numbered 7")
    logs.go_on(pid)
    logs.run(f"kill -KILL {pid}")
    assert detached.lseeks(logs.save("target")) == (list(range(50)), 0)


def test_frequency_clock_and_switch_events(logs):
    logs.record("clock -e cpu-clock -F 200 -k monotonic --switch-events -a")
    logs.run("until perfbuf show clock | grep -q cpu-clock; do sleep 0.05; done")
    assert {each["period"] for each in logs.objects("show clock", "sample")} == {5_000_000}
    path = logs.save("clock")
    assert "clockid = 1," in ptperf.script(path, "--header-only") + ","
    assert "SWITCH_CPU_WIDE" in ptperf.script(path, "--show-switch-events", "-F", "tid")
    tasks = logs.save(f"{ROOT}/clock/cpu0.tasks")
    assert "SWITCH" not in ptperf.script(tasks, "--show-switch-events", "-F", "tid")


def test_call_chains_resolve_after_the_task_records_are_overwritten(logs):
    logs.record(f"chains -a -g -m 16 {LSEEKS}")
    # Its earlier name, taskset, stays on record on CPU 0. Its last exec does not.
    pid = logs.start_stopped(100, f"taskset -c 0 {ON_CPU_1}")
    logs.go_on(pid)
    # Each renames the shell, in a record of 56 bytes.
    logs.run(f"{ON_CPU_1} sh -c 'for i in $(seq 1000); do echo -n x >/proc/$$/comm; done'")
    assert logs.buffers("chains")["cpu1.tasks"]["sideband_lost"] > 0
    assert logs.run(f"grep -c bin/numbered {ROOT}/chains/cpu1.tasks", check=False).stdout == "0\n"

    path = logs.save("chains")
    logs.run(f"kill -KILL {pid}")
    report = subprocess.run(
        ["/usr/bin/perf", "report", "--force", "-i", path, "--stdio", "--no-children",
         "-s", "comm,dso,sym", "-g", "folded,0,caller,count"],
        check=True, capture_output=True, text=True, timeout=60).stdout
    assert re.search(r"100.00% +numbered +numbered +\[\.\] inner", report), report
    assert re.search(r"^100 .*main;outer;inner$", report, re.M), report


def test_a_copy_reads_as_the_original(logs):
    logs.record(f"original -m 2 {LSEEKS} numbered 500", ON_CPU_1)
    logs.wait_ended("original")
    logs.run(f"cp -r {ROOT}/original copy")
    numbers, lost = detached.lseeks(logs.save("original"))
    assert lost and numbers == list(range(lost, 500))
    shown = [each["fields"] for each in logs.objects("show original", "sample")]
    logs.run(f"rm -r {ROOT}/original")
    assert detached.lseeks(logs.save("./copy")) == (numbers, lost)
    assert [each["fields"] for each in logs.objects("show ./copy", "sample")] == shown


@pytest.mark.parametrize("option", ["", "--per-thread"])
def test_a_trace_outlives_its_creator_and_its_target(logs, workload, option):
    logs.record(f"trace {option} -e intel_pt//u -m 16,16 pt_branches 1")
    logs.wait_ended("trace")
    assert not {"perf-patched", "perf-exec"} & set(logs.processes())
    decoded = ptperf.in_user_code(ptperf.branches(logs.save("trace")))
    assert_same(decoded, workload.steps.branches)


@pytest.mark.parametrize("option", ["", "--keep-oldest"])
def test_a_full_trace_and_its_copy(logs, workload, option):
    logs.record(f"trace {option} -e intel_pt/psb_period=0/u -m 16,4 pt_branches 300", ON_CPU_1)
    logs.wait_ended("trace")
    original = logs.save("trace")
    logs.run(f"rm -rf copy; cp -r {ROOT}/trace copy; rm -r {ROOT}/trace")
    copy = logs.save("./copy")
    assert ptperf.raw_trace(copy) == ptperf.raw_trace(original)

    # A trace that stopped says so at its end.
    text = ptperf.script(copy, "--itrace=be", "-F", "ip,addr")
    errors = re.findall(r"trace error.*: (.*)", text)
    assert errors == (["Lost trace data"] if option else [])
    assert "=>" not in text.partition("trace error")[2]
    pairs = re.findall(r"(\w+) => +(\w+)", text)
    branches = workload.branches_in_rounds(
        (int(source, 16), int(target, 16)) for source, target in pairs if target != "0")
    everything = workload.round_branches * 300
    assert len(workload.round_branches) < len(branches) < len(everything)
    assert_same(branches, everything[:len(branches)] if option else everything[-len(branches):])


def test_an_address_filter(logs, workload):
    logs.record(f"trace -e intel_pt//u --filter 'filter collatz @ {workload.path}' -m 16,16 "
                "pt_branches 2")
    logs.wait_ended("trace")
    inside = workload.functions["collatz"]
    expected = [pair for pair in workload.round_branches * 2 if pair[0] in inside]
    assert any(target not in inside for _, target in expected)
    assert_same(ptperf.in_user_code(ptperf.branches(logs.save("trace"))), expected)


def test_a_trace_of_the_whole_system(logs):
    size = 1024 if logs.guest.flavor == "debug" else 64
    logs.record(f"system -a -e intel_pt// -m {size}K,{size}K")
    assert set(logs.buffers("system")) == {
        f"cpu{cpu}{suffix}" for cpu in (0, 1) for suffix in ("", ".tasks", ".text")}
    assert "perfbuf list" in logs.refused("second -a -e intel_pt//")

    pid = int(logs.run(f"{ON_CPU_1} detach_calls {ROOT}/system/cpu1 & echo $!; wait $!").stdout)
    logs.run("perfbuf stop system")
    text = ptperf.script(logs.save("system"), "--itrace=be", "-C", "1",
                         "-F", "comm,flags,ip,addr,sym")
    # The programs that ran before it need not be on the host.
    assert not re.search(rf"trace error.* pid {pid} ", text[text.index("detach_calls"):])
    calls = re.findall(r"^ *detach_calls +(?:call|jmp) +\w+ (\S+) => +\w+ (\S+)$", text, re.M)
    entered = [target.split("_sys_")[-1] for source, target in calls
               if source != target and "_sys_" in target]
    assert [name for name in entered if name in ("getppid", "getsid", "getpgid")] == [
        "getppid", "getsid", "getsid", "getpgid", "getppid"]
    assert ("main", "make_calls") in calls

    # Save has to undo the changes to the kernel's text, also those after the stop.
    buffers = logs.buffers("system")
    assert (buffers["cpu0"]["state"], buffers["cpu0.text"]["state"]) == ("stopped", "recording")


def test_a_command_outlives_perf_in_a_session_of_its_own(logs):
    logs.run("mkfifo gate; echo input >input")
    said = logs.run("perf-patched record --detach command -e dummy sh -c 'cat - gate' "
                    "<input >output").stderr
    pid = re.search(r"as pid (\d+)", said)[1]
    assert logs.run(f"cut -d' ' -f6 /proc/{pid}/stat").stdout == f"{pid}\n"
    assert not re.search("perf|socket", logs.run(f"ls -l /proc/{pid}/fd").stdout)
    logs.run("echo gate >gate")
    logs.wait_ended("command")
    assert logs.run("cat output").stdout == "input\ngate\n"


def test_an_unprivileged_user(user):
    """The default size shrinks to fit the limit."""
    user.record(f"user/faults {FAULTS} numbered 100", "ulimit -l 1024;")
    user.wait_ended(f"{ROOT}/user/faults")
    assert detached.faults(user.save(f"{ROOT}/user/faults")) == list(range(100))

    user.run(f"chmod a+r {ROOT}/user/faults/*")
    denied = Logs(user.guest, OTHER_USER).run(f"perfbuf show {ROOT}/user/faults", check=False)
    assert (denied.status, denied.stdout) == (1, "")
    assert "Permission denied" in denied.stderr
    user.run(f"rm -r {ROOT}/user/faults")


def test_an_unprivileged_trace(user, workload):
    user.record(f"{ROOT}/user/trace -e intel_pt//u pt_branches 1")
    user.wait_ended(f"{ROOT}/user/trace")
    decoded = ptperf.in_user_code(ptperf.branches(user.save(f"{ROOT}/user/trace")))
    assert_same(decoded, workload.steps.branches)


def test_an_unprivileged_user_is_told_the_limits(logs, user):
    assert "that root has given you" in user.refused(f"top {FAULTS} true")
    assert "perf_event_paranoid" in user.refused(f"user/all {FAULTS} -a")

    # Both strike after the first buffer, and the command must not run.
    said = user.refused(f"user/big {FAULTS} -m 128 touch ran", "ulimit -l 1024;")
    assert "cpu1" in said and "RLIMIT_MEMLOCK" in said
    limit = "/proc/sys/kernel/perf_event_max_buffers"
    usual = logs.run(f"cat {limit}; echo 3 >{limit}").stdout.strip()
    try:
        assert limit in user.refused(f"user/many {FAULTS} touch ran")
    finally:
        logs.run(f"echo {usual} >{limit}")
    logs.run("[ ! -e ran ]")


@pytest.mark.parametrize("arguments, message", [
    ("mce -e dummy", "mce: File exists"),
    ("mce/log -e dummy", "a log of the kernel's"),
    (".log -e dummy", "does not start with a dot"),
    ("no/log -e dummy", "No such file or directory"),
    ("/tmp/log -e dummy", "/tmp/ is not in perffs"),
    ("log -e cs -m 2G", "1G at most"),
    ("log -e cs -m 128M", "half of the memory"),
    ("log -e cs -m 1,1", "has no AUX area"),
    ("log -e cs/no-overwrite/", "no-overwrite term"),
    (f"log {SCHED} --filter 'nonsense == 1'", "failed to set filter"),
    ("log -e cs no-such-command", "Cannot run no-such-command: No such file or directory"),
])
def test_a_failure_leaves_nothing(logs, arguments, message):
    assert message in logs.refused(arguments)


def test_a_signal_leaves_nothing(logs):
    """It is pending from the start, so perf meets it with all the buffers made."""
    signalled = "/usr/bin/env --block-signal=TERM sh -c 'kill -TERM $$; exec \"$@\"' sh"
    assert "Interrupted by signal 15" in logs.refused("log -e cs touch ran", signalled)
    logs.run("[ ! -e ran ]")


def test_the_draft_of_a_killed_perf_is_removed_and_a_live_one_is_not(logs):
    logs.run(f"cd {ROOT}; for name in .detach-1 .detach-2; do "
             "mkdir $name; detach_sample start $name/cpu0 $$; done")
    logs.record("log -e cs", f"/usr/bin/flock {ROOT}/.detach-2")
    assert logs.run(f"ls -A {ROOT}").stdout.split() == [".detach-2", "faults", "log", "mce", "ras"]


def test_options_that_make_no_sense_are_refused_by_name(logs):
    options = ["-o file", "-r 1", "-D 5", "-S", "-s", "--kcore", "--aio", "--threads", "--synth=no",
               "--affinity=cpu", "--aux-sample", "--buildid-all", "--max-size=1M", "--no-overwrite",
               "--mmap-flush=1", "--no-buffering", "--exclude-perf", "--switch-output",
               "--control=fd:0", "--tail-synthesize", "--timestamp-filename"]
    said = logs.refused(f"log {SCHED} {' '.join(options)}").splitlines()
    assert len(said) == len(options), said
    for option, line in zip(options, said):
        assert re.split("[ =]", option)[0] in line.split(" cannot be used with --detach: ")[0]

    assert "--overwrite cannot" in logs.refused("log --keep-oldest --overwrite")
    alone = logs.run("perf-patched record --keep-oldest true", check=False)
    assert alone.status and "--keep-oldest needs --detach" in alone.stderr


def test_perf_records_a_file_as_before(logs):
    logs.run(f"perf-patched record -B -N --no-bpf-event -o plain.data {LSEEKS} numbered 20")
    text = logs.run("perf-patched script -i plain.data -F trace").stdout
    assert [int(number, 16) for number in re.findall(r"offset: (\w+)", text)] == list(range(20))


def test_the_sample_program(user):
    pid = user.start_stopped(2000)
    user.run(f"detach_sample start {ROOT}/user/faults {pid}")
    assert user.run(f"detach_sample read {ROOT}/user/faults").stdout == ""
    user.go_on(pid)
    user.run(f"kill -KILL {pid}")

    lost, *lines = user.run(f"detach_sample read {ROOT}/user/faults").stdout.splitlines()
    numbers = detached.fault_numbers(line.split()[2] for line in lines)
    assert len(lines) == 4 * PAGE // 24
    assert numbers == list(range(2000 - len(lines), 2000))
    assert int(lost.removeprefix("lost ")) >= 2000 - len(lines)


def test_recording_goes_on_after_suspend(logs):
    logs.record(f"nights -a {LSEEKS}")
    each_cpu = "taskset -c 0 numbered 10; taskset -c 1 numbered 20"
    logs.run(each_cpu)
    logs.guest.suspend()
    logs.run(each_cpu)
    assert detached.lseeks(logs.save("nights")) == ([*range(10), *range(20)] * 2, 0)

    samples, gaps = logs.objects("show nights", "sample"), logs.objects("show nights", "gap")
    gaps = [gap for gap in gaps if "." not in gap["buffer"]]
    assert sorted((gap["cpu"], gap["state"]) for gap in gaps) == [(0, "offline"), (1, "offline")]
    for gap in gaps:
        assert samples[29]["time"] < gap["time"] <= gap["end"] < samples[30]["time"]
    assert "offline" in logs.run("perfbuf show nights").stdout


@pytest.mark.stress
def test_a_stock_kernel_lacks_the_feature():
    with Guest(flavor="stock") as guest:
        done = guest.run(f"perf-patched record --detach sched {SCHED}", check=False)
    assert done.status
    assert done.stderr == "This kernel lacks detached events: --detach needs CONFIG_PERF_FS.\n"


@pytest.mark.stress
def test_an_image_of_over_2_gib_can_be_read():
    with Guest(smp=1, mem=9216, timeout=600) as large:
        large.run(f"mount -t perffs none {ROOT}")
        Logs(large).record("large -a -e intel_pt//u -m 1G,1G")
        assert int(large.run(f"stat -c %s {ROOT}/large/cpu0").stdout) > 1 << 31
        assert len(large.run(f"head -c 4096 {ROOT}/large/cpu0", timeout=300).stdout_bytes) == 4096
