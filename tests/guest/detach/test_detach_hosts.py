# SPDX-License-Identifier: GPL-2.0
"""perf record --detach among many threads and CPUs, CPUs that are offline, and containers."""

import re

import pytest

import detached
import ptperf
from detached import LSEEKS, ROOT, Logs
from ptperf import assert_same
from rig.vm.guest import Guest

USER = 1000
ONLINE = "/sys/devices/system/cpu/cpu{}/online"
CONTAINER = "unshare --pid --fork --mount-proc"


@pytest.fixture(scope="module")
def guest():
    """Two of its 32 CPUs are plugged in. Each of the 32 gets events and buffers."""
    with Guest(timeout=900, mem=1024, qemu_args=["-smp", "2,maxcpus=32"]) as guest:
        guest.run(f"mount -t perffs none {ROOT}")
        yield guest


logs = detached.logs


@pytest.mark.parametrize("size", ["", "-m 1"])
def test_a_user_s_41_threads_on_32_cpus(logs, size):
    logs.run(f"install -d -o {USER} -g {USER} {ROOT}/user")
    user = Logs(logs.guest, USER)
    assert user.run("ulimit -l; ulimit -Hn").stdout.split() == ["8192", "4096"]
    pid = user.start_stopped(41, program="many_threads")
    user.record(f"user/service -p {pid} {size} -e page-faults:u")
    assert len(user.buffers("user/service")) == 2 * 32

    # The limit is the one that perf itself would meet, but for all of the user's logs.
    assert "RLIMIT_NOFILE" in user.refused(f"user/again -p {pid} -m 1 -e page-faults:u")
    user.run(f"kill -KILL {pid}")


def test_1500_threads_and_a_tracepoint(logs):
    pid = logs.start_stopped(1500, program="many_threads")
    logs.record(f"service -C 0,1 -p {pid} {LSEEKS}", "ulimit -n 20000;", timeout=300)
    assert int(logs.run(f"stat -c %s {ROOT}/service/cpu0").stdout) == (512 + 8) << 10
    logs.run("perfbuf stop service && perfbuf start service")
    logs.go_on(pid)
    logs.run(f"kill -KILL {pid}")
    numbers, lost = detached.lseeks(logs.save("service"))
    assert (sorted(numbers), lost) == ([*range(1500)], 0)


@pytest.mark.parametrize("target", ["-a", "-p {pid}"])
def test_a_cpu_that_was_offline_is_recorded_when_it_comes(logs, target):
    pid = logs.start_stopped(30)
    logs.run(f"echo 0 >{ONLINE.format(1)}")
    logs.record(f"late {target.format(pid=pid)} {LSEEKS}")
    assert logs.run("perfbuf show late").stdout == ""
    assert "CPU 1 is offline" in logs.refused(f"some -C 0,1 {LSEEKS}")
    logs.run(f"echo 1 >{ONLINE.format(1)} && taskset -p 2 {pid}")
    logs.go_on(pid)
    assert {each["cpu"] for each in logs.objects("show late", "sample")} == {1}
    assert detached.lseeks(logs.save("late")) == ([*range(30)], 0)
    logs.run(f"kill -KILL {pid}")


def test_a_trace_made_in_a_container_decodes(logs):
    workload = ptperf.Workload(logs.guest)
    logs.run(f"{CONTAINER} sh -c 'perf-patched record --detach trace --per-thread -e intel_pt//u "
             "-m 16,16 pt_branches 1 && perfbuf show --follow trace >/dev/null'")
    (name, buffer), _ = sorted(logs.buffers("trace").items())
    assert name == f"tid{buffer['tid']}"
    assert_same(ptperf.in_user_code(ptperf.branches(logs.save("trace"))), workload.steps.branches)


def test_a_container_s_tasks_get_their_own_names_on_the_host(logs):
    """Its pid 1 is older than the log, which has its name only once it has exited."""
    logs.run("cp /bin/busybox /tmp/ash && mkfifo /tmp/go")
    logs.run(f"{CONTAINER} /tmp/ash -c 'while read line; do :; done <>/tmp/go' &")
    logs.run("until pidof ash; do sleep 0.05; done")
    pid = int(logs.run("pidof ash").stdout)
    logs.record("inside -p 1 -e syscalls:sys_enter_read", f"nsenter -t {pid} -p -m")
    logs.run("echo >/tmp/go; until perfbuf show inside | grep -q .; do sleep 0.05; done")

    def names():
        return set(re.findall(r"(\S+) +1\b", ptperf.script(logs.save("inside"), "-F", "comm,pid")))

    assert names() == {"ash"}
    logs.run(f"kill -KILL {pid}; while [ -e /proc/{pid} ]; do sleep 0.05; done")
    assert names() == {"ash"}


def test_a_container_s_thread_is_saved_under_its_id_on_the_host(logs):
    logs.run("cp /bin/busybox /tmp/sleep && "
             f"{CONTAINER} perfbuf run -e page-faults -- /tmp/sleep 600 &")
    logs.run("until ps -o args | grep -q '^/tmp/sleep'; do usleep 50000; done")
    pid = int(logs.run("ps -o pid,args | awk '$2 == \"/tmp/sleep\" { print $1 }'").stdout)
    logs.run(f"until grep -q '^State:.S' /proc/{pid}/status; do usleep 50000; done; "
             f"perfbuf save {pid} -o /share/inside.data; kill -KILL {pid}")
    lines = ptperf.script(logs.guest.share / "inside.data", "-F", "comm,tid").splitlines()
    assert {tuple(line.split()) for line in lines} == {("sleep", str(pid))}


def test_a_cpu_that_is_plugged_in_later_is_recorded(logs):
    logs.record(f"later -a {LSEEKS}")
    assert logs.buffers("later")["cpu2"]["data_size"] == (512 << 10) // 8
    assert "Error" not in logs.guest.monitor(
        "device_add Skylake-Server-x86_64-cpu,id=new,socket-id=0,core-id=2,thread-id=0")
    logs.run(f"until echo 1 >{ONLINE.format(2)}; do sleep 0.05; done; taskset -c 2 numbered 9")
    assert detached.lseeks(logs.save("later")) == ([*range(9)], 0)
