# SPDX-License-Identifier: GPL-2.0
"""Crash a command in a guest and fetch its core; read its notes, apart from perfbuf; decode it."""

import collections
import itertools
import mmap
import re
import struct
import subprocess
from dataclasses import dataclass

import image
import ptperf
from rig.vm.guest import bundle, tool

USER = 1000
BUFFER, MISSING = 0x50425546, 0x504d4953
LIMIT, NOT_RUN, CORE_SIZE, PRIVILEGED, UNREADABLE = range(1, 6)
PAGEABLE, PINNED = 1, 2
UNPINNED = 1 << 8
NT_PRSTATUS, NT_FILE = 1, 0x46494c45
PT_LOAD, PT_NOTE = 1, 4
PATTERN = "/tmp/core.%p"
_numbers = itertools.count()


@dataclass
class Note:
    name: str
    type: int
    start: int  # of its header, in the file
    offset: int  # of its contents
    contents: memoryview


def parse_notes(data, start=0, end=None):
    data, end, notes = memoryview(data), len(data) if end is None else end, []
    while start < end:
        name_size, size, kind = struct.unpack_from("<III", data, start)
        offset = start + 12 + name_size + -name_size % 4
        assert offset + size <= end
        notes.append(Note(bytes(data[start + 12:start + 11 + name_size]).decode(), kind, start,
                          offset, data[offset:offset + size]))
        start = offset + size + -size % 4
    return notes


class Image:
    """A thread's buffer. aux is the ring as it lies, and gaps has (begin, end, state)."""

    def __init__(self, data):
        self.aux_head, _, aux_offset, aux_size = struct.unpack_from("<4Q", data, image.AUX_HEAD)
        self.aux = data[aux_offset:aux_offset + aux_size]
        magic, _, _, self.state, _, at, size = struct.unpack_from("<Q4IQQ", data, image.CONTROL)
        assert magic == image.MAGIC
        self.records, self.dropped = struct.unpack_from("<QQ", data, image.DATA_RECORDS)
        self.offsets, end = {}, at + size  # of the descriptor's records, by type
        while at < end:
            kind, _, length = struct.unpack_from("<IHH", data, at)
            assert length
            self.offsets[kind] = at
            at += length
        self.pid, self.tid = struct.unpack_from("<ii", data, self.offsets[0x4000] + 20)
        self.flags, self.untraced, self.unpinned, comm = struct.unpack_from(
            "<I4xQQ16s", data, self.offsets[0x4008] + 8)
        self.comm = comm.rstrip(b"\0").decode()
        count, *slots = struct.unpack_from("<Q" + "QQI4x" * 16, data, self.offsets[0x4002] + 8)
        self.gaps = [tuple(slots[3 * slot:3 * slot + 3]) for slot in range(min(count, 16))]


def images(notes):
    return [Image(note.contents) for note in notes if (note.name, note.type) == ("PERF", BUFFER)]


def missing(notes):
    """(tid, reason) of each buffer that is not there."""
    return [struct.unpack_from("<iI", note.contents)
            for note in notes if (note.name, note.type) == ("PERF", MISSING)]


Segment = collections.namedtuple("Segment", "type offset address file_size size")


class Core:
    """threads has each tid's instruction pointer, the dumping thread's first."""

    def __init__(self, path):
        self.path = path
        with open(path, "rb") as file:
            self.data = data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        self.wide = data[4] == 2
        table, size, count = struct.unpack_from("<32xQ14xHH" if self.wide else "<28xI10xHH", data)
        self.segments = [Segment(*struct.unpack_from("<I4xQQ8xQQ" if self.wide else "<III4xII",
                                                     data, table + size * index))
                         for index in range(count)]
        notes, = (each for each in self.segments if each.type == PT_NOTE)
        self.notes = parse_notes(data, notes.offset, notes.offset + notes.file_size)
        self.threads = dict(
            struct.unpack_from("<32xi204xQ" if self.wide else "<24xi92xI", note.contents)
            for note in self.notes if (note.name, note.type) == ("CORE", NT_PRSTATUS))
        self.tid, self.ip = next(iter(self.threads.items()))
        self.images, self.missing = images(self.notes), missing(self.notes)

    def is_whole(self):
        return all(each.offset + each.file_size <= len(self.data)
                   for each in self.segments if each.file_size)


def prepare(guest):
    guest.run(f"echo {PATTERN} >/proc/sys/kernel/core_pattern; chmod 777 /share")


def fetch(guest, path):
    """Move a file of the guest to the host, and return its path there."""
    name = f"core-{next(_numbers)}"
    guest.run(f"sparse_copy {path} /share/{name} && rm {path}", timeout=300)
    return guest.share / name


def crash(guest, command, uid=USER, before="ulimit -c unlimited", timeout=60):
    """Run a command that dumps core, after prepare(). A user has 8 MiB of locked memory."""
    done = guest.run(f"ulimit -l 8192; sh -c 'echo $$; {before}; exec \"$@\"' - {command}; "
                     "echo $?", uid=uid, timeout=timeout)
    pid, *_, status = done.stdout.split()
    assert int(status) > 128, f"{command} did not crash: {done.stdout}{done.stderr}"
    return Core(fetch(guest, PATTERN.replace("%p", pid)))


def perfbuf(*arguments, status=0, timeout=300):
    """Run the command on the host."""
    done = subprocess.run([tool(), *map(str, arguments)], capture_output=True,
                          text=True, timeout=timeout, env=image.ENVIRONMENT)
    assert done.returncode == status, done.stderr
    return done


def symfs():
    """The options with which the host finds the test programs."""
    return "--symfs", bundle() / "bin"


def show(source, *options, kind=None, status=0):
    done = perfbuf("show", source, "--json", *symfs(), *options, status=status)
    return image.parse(done.stdout, kind)


def save(source, *options):
    """Make a perf.data of a core, without a word of warning."""
    output = source.with_name(f"{source.name}.data")
    assert not perfbuf("save", source, "-o", output, *symfs(), *options).stderr
    return output


def branches(recording, ends=(), options=()):
    """The ptperf.Branch list of each tid. The decoder may fail only at the addresses in ends."""
    result = collections.defaultdict(list)
    fields = "hw:tid,flags,ip,addr,sym"
    for line in ptperf.script(recording, "--itrace=be", "-F", fields, *options).splitlines():
        if "trace error" in line:
            assert int(re.search(r" ip (\w+) ", line)[1], 16) in ends, line
        elif match := re.fullmatch(r" *(\d+) +(.*?) +([0-9a-f]+) (\S+) => +([0-9a-f]+) (\S+)",
                                   line):
            tid, kind, source, source_name, target, target_name = match.groups()
            result[int(tid)].append(ptperf.Branch(" ".join(kind.split()), int(source, 16),
                                                  source_name, int(target, 16), target_name))
    return result


def decode(core, *options):
    """The branches of each thread, by perfbuf save and the distribution's perf."""
    return branches(save(core.path, *options), ends=[core.ip])


def markers(decoded):
    """The markers of core_threads that a thread has called."""
    return {each.target_name for each in decoded if each.target_name.startswith("marker_")}
