# SPDX-License-Identifier: GPL-2.0
"""Crashes of the runtimes that are too large for make test, and systemd-coredump."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import corefile
import raslog
from causes import Told, assert_has_all_that_gdb_has
from corefile import crash
from rig.base.common import CHECKOUT
from rig.vm.guest import Guest

pytestmark = pytest.mark.stress
LONG = 1200

JAVA = """
public class Crash {
    static int length(String text) {
        try { return text.length(); } catch (NullPointerException e) { return 0; }
    }
    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 100; i++) length(null);
        var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        ((sun.misc.Unsafe)field.get(null)).putAddress(8, 1);
    }
}
"""
GO = """
package main

type session struct { id int; name string }

//go:noinline
func First[T any](p *T) T { return *p }

//go:noinline
func handle(s *session) int { return First(s).id }

//go:noinline
func survive() { defer func() { recover() }(); handle(nil) }

func main() {
    for i := 0; i < 100; i++ { survive() }
    println(handle(nil))
}
"""
RUST = """
mod shop {
    #[inline(never)]
    pub fn price(text: &str) -> u32 { text.parse::<u32>().unwrap() + 1 }
}
fn main() { println!("{}", shop::price(&std::env::args().next().unwrap())); }
"""


@pytest.fixture(scope="module")
def guest():
    with Guest(mem=2048, timeout=4 * LONG) as guest:
        corefile.prepare(guest)
        yield guest


def compile_source(guest, name, text, *command):
    (guest.share / name).write_text(text)
    subprocess.run([*command, name], cwd=guest.share, check=True, timeout=LONG)


def tell(guest, command):
    core = crash(guest, f"perfbuf run -- {command}", timeout=LONG)
    return core, Told(core, "--symfs", guest.share)


def test_java(guest):
    compile_source(guest, "Crash.java", JAVA, "javac", "-nowarn")
    java = Path(shutil.which("java")).resolve()
    core, told = tell(guest, f"{java} -Xmx32m -Xshare:off -XX:+UseSerialGC -cp /share Crash")
    assert told.cause.items() >= {"signal_name": "SIGSEGV", "addr": "0x8"}.items()
    culprit, = (each for each in told.stack if each.get("culprit"))
    assert culprit["file"].endswith("/libjvm.so")
    assert told.of_type("branch")[-1]["from"] == culprit["ip"]
    assert any(each["kind"] == "call" for each in told.of_type("branch"))
    assert_has_all_that_gdb_has(told, java, core, until=culprit["ip"])


def test_node(guest):
    node = Path(shutil.which("node")).resolve()
    core, told = tell(guest, f"{node} -e 'process.abort()'")
    assert told.cause["called"] == "node::Abort" and "node::Start" in told.callers()
    assert_has_all_that_gdb_has(told, node, core, until=told.cause["ip"])


def test_go(guest):
    compile_source(guest, "crash.go", GO, "go", "build", "-o", "crash-go")
    _, told = tell(guest, "env GOTRACEBACK=crash /share/crash-go")
    first, *others = told.callers()
    assert first.startswith("main.First[") and told.cause["signal_name"] == "SIGSEGV"
    assert others[:3] == ["main.handle", "main.main", "runtime.main"]
    assert told.way()[-2:] == ["main.handle", first]


def test_rust(guest):
    compile_source(guest, "crash.rs", RUST, "rustc", "-O", "-g", "-Cpanic=abort", "-o", "crash-rs")
    core, told = tell(guest, "/share/crash-rs")
    assert told.cause.items() >= {"function": "crash::shop::price",
                                  "called": "core::result::unwrap_failed"}.items()
    assert told.way()[-1] == "crash::shop::price"
    assert_has_all_that_gdb_has(told, guest.share / "crash-rs", core)


def test_the_manual_s_example_of_systemd_coredump(tmp_path):
    """Its package is only unpacked, since it would take over the host's cores."""
    manual = (CHECKOUT / "Documentation/admin-guide/perfbuf/threads.rst").read_text()
    example, = re.findall(r"\$ (coredumpctl .*)", manual)
    subprocess.run([CHECKOUT / "rig/debian.sh", "download", "bookworm", "systemd-coredump"],
                   cwd=tmp_path, check=True, timeout=LONG)
    with Guest(timeout=LONG) as guest:
        subprocess.run(["dpkg", "-x", *tmp_path.glob("*.deb"), guest.share / "root"], check=True)
        pattern, = re.findall(r"core_pattern=\|(.*)", (
            guest.share / "root/usr/lib/sysctl.d/50-coredump.conf").read_text())
        raslog.start_journald(guest)
        guest.run("mkdir -p /var/lib/systemd/coredump; cp $(which core_bare) /tmp/server; "
                  f"echo '|/share/root{pattern}' >/proc/sys/kernel/core_pattern; "
                  "systemd-socket-activate --seqpacket --accept -l /run/systemd/coredump "
                  f"/share/root{pattern.split()[0]} >/tmp/activate.log 2>&1 &")
        guest.run("until [ -S /run/systemd/coredump ]; do sleep 0.1; done")
        guest.run("ulimit -c unlimited; perfbuf run -- /tmp/server null; true", uid=corefile.USER)

        path = "PATH=$PATH:/share/root/usr/bin"
        guest.run(f"{path}; until coredumpctl list server; do sleep 0.5; done", timeout=300)
        for command in example, "perfbuf show /var/lib/systemd/coredump/core.server.*.zst":
            text = guest.run(f"{path}; {command}", timeout=300).stdout
            assert re.search(r"cause: call_null\+0x\w+ went to 0x0", text)
