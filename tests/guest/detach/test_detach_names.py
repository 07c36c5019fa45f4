# SPDX-License-Identifier: GPL-2.0
"""A log that is read late: a sample has the names of its own task, or none."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import detached
import ptperf
from detached import ROOT
from rig.vm.guest import Guest

SOURCE = Path(__file__).with_suffix(".c")
CALLS = "-e syscalls:sys_enter_lseek --filter 'fd == 12345'"
logs = detached.logs


def build(guest, name, inner):
    subprocess.run(["gcc", "-O0", "-g", "-Wall", "-Werror", f"-DINNER={inner}", SOURCE, "-o",
                    guest.share / name], check=True, timeout=120)


@pytest.fixture(scope="module")
def guest():
    with Guest(timeout=600) as guest:
        guest.run(f"mount -t perffs none {ROOT}")
        build(guest, "old", "inner")
        build(guest, "new", "upgraded")
        yield guest


@pytest.fixture
def server(logs):
    logs.run("cp /share/old /tmp/server")
    pid = logs.start_stopped("", program="/tmp/server")
    yield pid
    logs.run(f"kill -9 {pid}; rm /tmp/server", check=False)


def let_exit(logs, pid):
    logs.run(f"kill -CONT {pid}; while grep -qs '^State:.[^Z]' /proc/{pid}/status; do :; done")


def script(guest, path, build_name, tmp_path, *options):
    """By the distribution's perf, to which that build is /tmp/server."""
    (tmp_path / "tmp").mkdir(exist_ok=True)
    shutil.copy(guest.share / build_name, tmp_path / "tmp/server")
    if not (tmp_path / "usr").exists():
        (tmp_path / "usr").symlink_to("/usr")
    return ptperf.script(path, "--symfs", tmp_path, "-F", "comm,ip,sym", *options)


@pytest.mark.parametrize("target", ["-a", "-p {}"])
def test_a_process_older_than_the_log_keeps_its_names_when_it_exits(logs, server, tmp_path, target):
    logs.record(f"late {target.format(server)} -g {CALLS}")
    logs.go_on(server)
    let_exit(logs, server)

    sample, = logs.objects("show late", "sample")
    assert sample["task"] == "server" and {"outer", "main"} <= set(sample["callers"])
    assert re.search(r" \(server\) .* outer <- main", logs.run("perfbuf show late").stdout)
    names = script(logs.guest, logs.save("late"), "old", tmp_path).split()
    assert {"server", "outer"} <= set(names)


@pytest.mark.parametrize("state", ["running", "exited", "started later"])
def test_an_upgrade_does_not_lend_its_symbols(logs, server, tmp_path, state):
    logs.record("late -a -e page-faults:u -c 1 -d")
    pid = logs.start_stopped("", program="/tmp/server") if state == "started later" else server
    logs.go_on(pid)
    if state != "running":
        let_exit(logs, pid)

    def functions():
        return {each.get("symbol", "").split("+")[0] for each in logs.objects("show late", "sample")
                if each["pid"] == pid}

    assert "inner" in functions()
    saved = logs.save("late")
    assert "inner" in script(logs.guest, saved, "old", tmp_path).split()
    assert "upgraded" not in script(logs.guest, saved, "new", tmp_path).split()
    logs.run("rm /tmp/server; cp /share/new /tmp/server")
    assert "upgraded" not in functions()


def test_dwarf_call_chains_of_a_running_process(logs, server, tmp_path):
    logs.record(f"late -p {server} --call-graph dwarf {CALLS}")
    logs.go_on(server)
    names = script(logs.guest, logs.save("late"), "old", tmp_path, "--no-inline").split()
    assert [name for name in names if name in ("inner", "outer", "main")] == [
        "inner", "outer", "main"]


@pytest.mark.parametrize("commands", [0, 150])
def test_a_sample_never_has_the_name_of_the_shell(logs, commands):
    """The shell starts on one CPU. The records of the other are overwritten."""
    logs.record(f"late -a -m 8 {CALLS}")
    logs.run("taskset -c 0 sh -c 'taskset -pc 1 $$; (exec /share/old once); exec /share/old once'; "
             f"taskset -c 1 sh -c 'for _ in $(seq {commands}); do /bin/true; /bin/true; done'")
    assert bool(logs.objects("list late", "log")[0]["sideband_lost"]) == bool(commands)
    assert [each.get("task") for each in logs.objects("show late", "sample")] == [
        None if commands else "old"] * 2
    names = ptperf.script(logs.save("late"), "-F", "comm").split()
    assert len(names) == 2 and all(re.fullmatch(r":\d+" if commands else "old", name)
                                   for name in names)


def test_follow_names_the_tasks_that_come_later(logs):
    logs.record(f"late -a {CALLS}")
    text = logs.run("/share/old once; perfbuf show -f late >followed & "
                    "until grep -q lseek followed; do sleep 0.05; done; /share/new once; "
                    "until [ $(grep -c lseek followed) = 2 ]; do sleep 0.05; done; kill $!; "
                    "cat followed").stdout
    assert re.findall(r"tid \d+ \((\w+)\)", text) == ["old", "new"]
