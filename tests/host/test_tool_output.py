# SPDX-License-Identifier: GPL-2.0
"""What perfbuf leaves behind when a save goes wrong, and what it makes of hostile names."""

import codecs
import collections
import os
import re
import shutil
import signal
import struct
import subprocess

import pytest

import corefile
import dumpfile
import image
from dumpfile import TAKEN, Dump, address, psb_at, tip
from image import PAGE, SECOND, objects, perfbuf
from rig.base.common import CHECKOUT

FIXTURE = CHECKOUT / "tests/fixtures/core-v1.tar.xz"
# What changes a file, and can find the disk full
WRITING = "pwrite64,ftruncate,mkdir,mkdirat,rename,renameat,renameat2"
NASTY = b'"\\\n\x1b[2J\xff\xc2\x9b\xc3\xa9'


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    subprocess.run(["tar", "-xf", FIXTURE, "-C", directory], check=True, timeout=60)
    return directory


def traced(dump, pid=77, text=None):
    """A trace of one task, in which inner calls leaf and then the code at text."""
    stream = (psb_at(SECOND, address("inner")) + tip(address("leaf")) + TAKEN
              + tip(text or address("stuck")))
    buffer = dumpfile.kernel_trace(stream.ljust(PAGE, b"\0"), aux_head=len(stream))
    buffer.write(buffer.events[0].sideband(12, struct.pack("<ii", pid, pid), 1, pid=pid))
    return dump.add("pt/cpu0", buffer)


def contents(directory):
    return {str(path.relative_to(directory)): path.read_bytes()
            for path in directory.rglob("*") if path.is_file()}


class Save:
    """A save over an earlier one, in a directory of its own."""

    def __init__(self, kind, stored, tmp_path):
        self.directory, self.trace = tmp_path / "saved", tmp_path / "strace"
        self.directory.mkdir()
        if kind == "file":
            source = [image.mce_image().write(image.mce(0)).save(tmp_path / "log")]
        elif kind == "directory":
            source = [traced(Dump()).save(tmp_path / "vmcore")]
        else:
            source = [stored / "pt", "--symfs", stored]
        self.arguments = ["save", *source, "-o", self.directory / "out"]
        perfbuf(*self.arguments, umask=0)
        self.modes = {path.stat().st_mode for path in self.directory.rglob("*")}
        self.new = contents(self.directory)
        self.old = {name: b"precious " + name.encode() for name in self.new}

    def restore(self):
        shutil.rmtree(self.directory)
        for name, data in self.old.items():
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / name).write_bytes(data)

    def run(self, calls, *options):
        self.restore()
        return subprocess.run(["strace", "-o", self.trace, f"--trace={calls}", *options,
                               *image.command(*self.arguments)], env=image.ENVIRONMENT,
                              capture_output=True, text=True, timeout=60)

    def moments(self, calls):
        """(call, its number) for each of these that the save makes, from its first write on."""
        assert self.run(calls).returncode == 0 and contents(self.directory) == self.new
        counts, started = collections.Counter(), False
        for call, rest in re.findall(r"^(\w+)(\(.*)", self.trace.read_text(), re.M):
            counts[call] += 1
            started |= ".perfbuf-" in rest or call in WRITING.split(",")
            if started:
                yield call, counts[call]


@pytest.fixture(params=["file", "directory", "file and code"])
def save(request, stored, tmp_path):
    return Save(request.param, stored, tmp_path)


def test_only_the_owner_may_read_a_save_whatever_the_umask(save):
    assert save.modes - {0o40700} == {0o100600}


def test_a_full_disk_leaves_the_earlier_save(save):
    for call, number in list(save.moments(WRITING)):
        done = save.run(call, f"--inject={call}:error=ENOSPC:when={number}")
        left = contents(save.directory)
        where = f"{call} {number}: {done.stderr}"
        if call == "renameat2":  # It does without.
            assert (done.returncode, left) == (0, save.new), where
        else:
            assert (done.returncode, left) == (1, save.old), where
            assert re.search(r"/out(\.code)?: No space left on device\n", done.stderr), where


@pytest.mark.parametrize("calls", [
    pytest.param(WRITING, id="writes"),
    pytest.param("%file,%desc,%signal", id="all", marks=pytest.mark.stress)])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_signal_at_any_call_leaves_whole_files(save, calls, number):
    for call, nth in list(save.moments(calls)):
        done = save.run(call, f"--inject={call}:signal={int(number)}:when={nth}")
        left, where = contents(save.directory), f"{call} {nth}: {done.stderr}"
        assert done.returncode == -number, where
        if number == signal.SIGKILL:
            left = {name: data for name, data in left.items() if not name.startswith(".perfbuf-")}
            # Two files cannot be renamed at once.
            if "out.code" in left and call.startswith("rename"):
                assert all(left[name] in (save.old[name], save.new[name]) for name in save.old)
                continue
        else:
            assert not list(save.directory.glob(".*")), where
        assert left in (save.old, save.new), where


def test_a_closed_pipe_leaves_the_earlier_save(stored, tmp_path):
    """Without its program, the core gets a warning in mid-save."""
    save = Save("file and code", stored, tmp_path)
    save.restore()
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as closed:
        done = subprocess.run(image.command("save", stored / "bts32", "-o", save.directory / "out"),
                              stdout=closed, stderr=closed, env=image.ENVIRONMENT, timeout=60)
    assert done.returncode == -signal.SIGPIPE and contents(save.directory) == save.old


def test_all_is_synced_before_it_gets_its_name_and_the_name_afterwards(save):
    assert save.run(f"{WRITING},fsync", "--decode-fds=path").returncode == 0
    calls = re.findall(r"^(\w+)\((?:\d+<(.*?)>)?.* = \d+$", save.trace.read_text(), re.M)
    renames = [at for at, (call, _) in enumerate(calls) if call.startswith("rename")]
    last_call = {path: call for call, path in calls[:renames[0]] if path}
    assert set(last_call.values()) == {"fsync"}
    assert len(last_call) == len(list(save.directory.rglob("*")))
    assert calls[renames[-1] + 1:] == [("fsync", str(save.directory))]


def test_a_sync_that_fails_is_a_failure(save):
    *before, last = [nth for call, nth in save.moments("pwrite64,fsync") if call == "fsync"]
    for number in *before, last:
        done = save.run("fsync", f"--inject=fsync:error=EIO:when={number}")
        assert done.returncode == 1 and "Input/output error" in done.stderr
        assert contents(save.directory) == (save.new if number == last else save.old)


def assert_refused(directory, *arguments, **options):
    before = contents(directory)
    done = perfbuf("save", *arguments, status=1, cwd=directory, **options)
    assert re.search(r": it is (the same file as|part of) the input ", done.stderr), done.stderr
    assert contents(directory) == before


@pytest.mark.parametrize("source, output", [
    ("in", "in"), ("in", "sub/../in"), ("in", "hard"), ("in", "soft"), ("soft", "in"),
    ("here/in", "in"), ("in", "in/")])
@pytest.mark.parametrize("kind", ["image", "aux", "vmcore", "core"])
def test_a_save_does_not_replace_its_source(stored, tmp_path, kind, source, output):
    if kind == "core":
        shutil.copy(stored / "pt", tmp_path / "in")
    elif kind == "vmcore":
        traced(Dump()).save(tmp_path / "in")
    else:
        image.pt_image(image.psb(5).ljust(PAGE, b"\0"), aux_head=32).save(tmp_path / "in")
    (tmp_path / "sub").mkdir()
    (tmp_path / "hard").hardlink_to(tmp_path / "in")
    (tmp_path / "soft").symlink_to("in")
    (tmp_path / "here").symlink_to(".")
    assert_refused(tmp_path, f"./{source}", "-o", output, *["--aux"] * (kind == "aux"))


@pytest.mark.parametrize("arguments", [
    "./boot/a -o boot/a", "./boot/a -o boot/a/cpu0", "./boot/a -o boot/a/notes",
    "./boot/a -o elsewhere", "./boot --log a -o boot/b/cpu0"])
def test_a_save_replaces_nothing_in_a_source_directory(tmp_path, arguments):
    for name in "boot/a/cpu0", "boot/b/cpu0":
        image.errors(1).save(tmp_path / name)
    (tmp_path / "boot/a/cpu1").symlink_to(image.errors(1, cpu=1).save(tmp_path / "elsewhere"))
    (tmp_path / "boot/a/notes").write_text("precious")
    assert_refused(tmp_path, *arguments.split())


@pytest.mark.parametrize("name", ["data", "kcore_dir/kcore"])
def test_a_directory_that_holds_the_source_is_not_taken_for_an_earlier_save(tmp_path, name):
    (tmp_path / "out/kcore_dir").mkdir(parents=True)
    assert_refused(tmp_path, traced(Dump()).save(tmp_path / "out" / name), "-o", "out")


def test_a_save_does_not_replace_a_core_with_its_code_nor_the_core_s_program(stored, tmp_path):
    shutil.copy(stored / "pt", tmp_path / "out.code")
    shutil.copy(stored / "core_bare", tmp_path)
    for output in "out", "core_bare":
        assert_refused(tmp_path, "./out.code", "--symfs", ".", "-o", output)
    for _ in range(2):
        perfbuf("save", "./out.code", "--symfs", ".", "-o", "other", cwd=tmp_path)


def run_as_text(*arguments, status=0):
    """Check the terminal's form, and return the objects of the other."""
    done = perfbuf(*arguments, status=status)
    assert (done.stdout + done.stderr).replace("\n", "").isprintable()
    assert "\\x0a\\x1b[2J\\xff" in done.stdout + done.stderr
    return objects(*arguments, status=status)


def values(items, kind, key):
    return {codecs.escape_decode(item[key].encode())[0] for item in items if item["type"] == kind}


def test_names_of_a_process_its_threads_and_its_files(stored, tmp_path):
    core = corefile.Core(stored / "pt")
    path = b"/" + NASTY + b"/.."
    data = bytes(core.data).replace(b"/share/core_bare", path)
    data = data.replace(b"core_bare".ljust(16, b"\0"), NASTY.ljust(16, b"\0"))
    assert len(data) == len(core.data)
    (tmp_path / "core").write_bytes(data)
    assert values(run_as_text("list", tmp_path / "core"), "buffer", "task") == {NASTY}
    shown = run_as_text("show", tmp_path / "core", status=1)
    assert values(shown, "process", "name") == values(shown, "thread", "name") == {NASTY}
    assert values(shown, "binary", "path") == {path}
    done = perfbuf("save", tmp_path / "core", "-o", tmp_path / "out", status=1)
    assert done.stderr.replace("\n", "").isprintable()
    assert sorted(os.listdir(tmp_path)) == ["core", "out", "out.code"]


@pytest.mark.parametrize("name", [NASTY, b"\n\x1b[2J\xff 1 => 2\n"], ids=["quotes", "arrow"])
def test_a_task_s_name_does_not_upset_the_decoding(tmp_path, name):
    dump = Dump()
    dump.add_task(77, name)
    shown = run_as_text("show", traced(dump).save(tmp_path / "vmcore"))
    assert values(shown, "branch", "task") == {name}
    assert {item["tid"] for item in shown if item["type"] == "branch"} == {77}
    assert values(shown, "branch", "to_symbol") >= {b"leaf+0x0", b"stuck+0x0"}


def test_names_of_logs_and_modules_make_no_paths(tmp_path):
    dump, log = Dump(), "../a\n\x1b[2J"
    text = dump.add_module(b"../../" + NASTY, NASTY, b"\xf4\xeb\xfd")
    traced(dump, text=text).add(f"{log}/cpu0", image.mce_image().write(image.mce(0)))
    (tmp_path / "a/b").mkdir(parents=True)
    path = dump.save(tmp_path / "vmcore")
    assert values(objects("list", path), "log", "name") == {b"pt", log.encode()}
    for arguments in ["show"], ["save", "-o", "trace"], ["save", "--log", log, "-o", "errors"]:
        done = perfbuf(*arguments, path, cwd=tmp_path / "a/b")
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()
    assert sorted(contents(tmp_path)) == [
        "a/b/errors", "a/b/trace/data", "a/b/trace/kcore_dir/kallsyms",
        "a/b/trace/kcore_dir/kcore", "a/b/trace/kcore_dir/modules", "vmcore"]
    for name in "kallsyms", "modules":
        lines = (tmp_path / "a/b/trace/kcore_dir" / name).read_bytes().splitlines()
        assert all(re.match(rb"[0-9a-f]+ \w \S|\S+ \d+ ", line) for line in lines), name
