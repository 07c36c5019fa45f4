# SPDX-License-Identifier: GPL-2.0
"""Synthetic perf buffer images, laid out as <linux/perf_buffer.h> says, and their reader."""

import fcntl
import functools
import json
import os
import struct
import subprocess
import uuid
import zlib
from dataclasses import dataclass, field

from rig.base.common import CHECKOUT
from rig.vm.guest import COUNTING

PAGE = 4096
MAGIC = 0x4655424652455089
BOOT_ID = "11111111-2222-3333-4444-555555555555"
SECOND = 10**9
EPOCH = 1_700_000_000 * SECOND  # the wall clock when the records' clock was 0

# Offsets in the control page
DATA_HEAD, DATA_OFFSET, DATA_SIZE, AUX_HEAD, AUX_OFFSET, AUX_SIZE = (
    1024, 1040, 1048, 1056, 1072, 1080)
CONTROL = 2048
VERSION, DESC_OFFSET, DESC_SIZE, DATA_RESERVE, DATA_RECORDS = (
    CONTROL + 8, CONTROL + 24, CONTROL + 32, CONTROL + 64, CONTROL + 72)

STOPPED, OFFLINE, LENT, SNAPSHOT, FULL, ENDED, CRASHED, BLOCKED = (1 << bit for bit in range(8))
IP, TID, TIME, CALLCHAIN, CPU, PERIOD, RAW, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 5, 7, 8, 10, 16))
EXCLUDE_KERNEL, MMAP, COMM, TASK, SAMPLE_ID_ALL, CONTEXT_SWITCH, BACKWARD = (
    1 << bit for bit in (5, 8, 9, 13, 18, 26, 27))
FROZEN, FREEZE_OFFSET = 1 << 9, 2560
RECORD_COMM, RECORD_SAMPLE, RECORD_SWITCH_CPU_WIDE = 3, 9, 15
MCE_BOOT, MCE_FATAL, MCE_REPEAT, MCE_IP_APART, MCE_AT_PANIC = 1, 2, 4, 8, 16
CORRECTED = 0x8c00004200800090
PT_TYPE = 8
SHARED = 2  # for Event.sealed

COMMON_FIELDS = """\
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;
"""

MCE_FORMAT = f"""name: mce_record
ID: 65535
format:
{COMMON_FIELDS}
\tfield:u64 status;\toffset:36;\tsize:8;\tsigned:0;
\tfield:u64 ip;\toffset:68;\tsize:8;\tsigned:0;

print fmt: "status=%llx ip=%llx", REC->status, REC->ip
"""

TICK_FORMAT = f"""name: tick
ID: 77
format:
{COMMON_FIELDS}
\tfield:long number;\toffset:8;\tsize:8;\tsigned:1;
\tfield:__data_loc char[] label;\toffset:16;\tsize:4;\tsigned:0;

print fmt: "number=%ld label=%s", REC->number, __get_str(label)
"""


def pad(data, unit=8):
    return data + bytes(-len(data) % unit)


def record(kind, body, misc=0):
    body = pad(body)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


@dataclass
class Event:
    id: int = 1
    type: int = 1
    config: int = 0
    sample_type: int = IDENTIFIER | TID | TIME | CPU
    bits: int = SAMPLE_ID_ALL
    pmu: bytes = b"software"
    name: bytes = b""
    format: str = ""
    read_format: int = 0
    sealed: bool = False

    def describe(self):
        attr = struct.pack("<IIQQQQQ", self.type, 136, self.config, 1, self.sample_type,
                           self.read_format, self.bits | BACKWARD).ljust(136, b"\0")
        offsets, tail = [24], attr
        for text in self.pmu, self.name, self.format.encode():
            offsets.append(24 + len(tail) if text else 0)
            tail += text + b"\0"
        return record(0x4003, struct.pack("<Q4H", self.id, *offsets) + tail, misc=self.sealed)

    def _fields(self, *pairs):
        return b"".join(data for bit, data in pairs if self.sample_type & bit)

    def sample(self, time, cpu=0, pid=4_000_000, ip=0, chain=(), raw=b""):
        raw = pad(bytes(4) + raw)[4:]
        return record(RECORD_SAMPLE, self._fields(
            (IDENTIFIER, struct.pack("<Q", self.id)), (IP, struct.pack("<Q", ip)),
            (TID, struct.pack("<ii", pid, pid)), (TIME, struct.pack("<Q", time)),
            (CPU, struct.pack("<Q", cpu)), (PERIOD, struct.pack("<Q", 1)),
            (CALLCHAIN, struct.pack(f"<{len(chain) + 1}Q", len(chain), *chain)),
            (RAW, struct.pack("<I", len(raw)) + raw)), misc=2)

    def sideband(self, kind, body, time, cpu=0, pid=4_000_000, misc=0):
        sample_id = self._fields(
            (TID, struct.pack("<ii", pid, pid)), (TIME, struct.pack("<Q", time)),
            (CPU, struct.pack("<Q", cpu)), (IDENTIFIER, struct.pack("<Q", self.id)))
        return record(kind, pad(body) + (sample_id if self.bits & SAMPLE_ID_ALL else b""), misc)

    def comm(self, name, time, pid=4_000_000):
        return self.sideband(RECORD_COMM, struct.pack("<ii", pid, pid) + name + b"\0", time, 0, pid)


@dataclass
class Image:
    events: list
    cpu: int = 0
    size: int = PAGE
    state: int = 0
    keep_oldest: bool = False
    boot_id: str = BOOT_ID
    gaps: list = field(default_factory=list)  # of (begin, end, state)
    aux: bytes = b""
    aux_head: int = 0
    aux_seq: int = 0
    extra: bytes = b""  # more descriptor records
    head: int = 0
    reserve: int = 0
    records: int = 0
    dropped: int = 0
    oldest: int | None = None  # makes it a part of an archive

    def __post_init__(self):
        self.ring = bytearray(self.size)

    def claim(self, size):
        self.reserve += size
        self.records += 1

    def write(self, data, publish=True):
        if self.keep_oldest and self.reserve + len(data) > self.size:
            self.dropped += 1
            return self
        self.claim(len(data))
        start = -self.reserve % self.size
        first, rest = data[:self.size - start], data[self.size - start:]
        self.ring[start:start + len(first)] = first
        self.ring[:len(rest)] = rest
        if publish:
            self.head = self.reserve
        return self

    def descriptor(self):
        task = -1 if self.cpu >= 0 or self.events[0].sealed == SHARED else 4_000_000
        slots = [bytes(24)] * 16
        for number, gap in enumerate(self.gaps):
            slots[number % 16] = struct.pack("<QQII", *gap, 0)
        return b"".join([
            record(0x4000, struct.pack("<IIiiiI24s16s72s24s", PAGE, 8, self.cpu, task, task, 20,
                                       bytes(range(20)), uuid.UUID(self.boot_id).bytes,
                                       b"6.12.0", b"x86_64")),
            # One cycle is a nanosecond.
            record(0x4001, struct.pack("<iIQQQQII", -1, 1, 100 * SECOND, EPOCH + 100 * SECOND,
                                       100 * SECOND, 0, 1, 0)),
            record(0x4002, struct.pack("<Q", len(self.gaps)) + b"".join(slots)),
            *(event.describe() for event in self.events), self.extra])

    def bytes(self):
        descriptor, page = self.descriptor(), bytearray(PAGE)
        aux_offset, part = PAGE + self.size, self.oldest is not None
        struct.pack_into("<8Q", page, DATA_HEAD, -self.head % 2**64, 0, PAGE, self.size,
                         self.aux_head, 0, aux_offset if self.aux else 0, len(self.aux))
        struct.pack_into("<QIIIIQQQ8xQQQQ", page, CONTROL, MAGIC, 1 + part,
                         self.keep_oldest | part << 4, self.state, 2, aux_offset + len(self.aux),
                         len(descriptor), self.aux_seq, self.oldest or 0,
                         self.reserve, self.records, self.dropped)
        return page + self.ring + self.aux + pad(descriptor, PAGE)

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.bytes())
        return path


def dummy_event(bits=COMM | MMAP | TASK, **options):
    return Event(**{"id": 900, "config": 9, "bits": SAMPLE_ID_ALL | bits, **options})


def tick_event(**options):
    return Event(**{"type": 2, "config": 77, "pmu": b"tracepoint", "name": b"test:tick",
                    "format": TICK_FORMAT, "sample_type": IDENTIFIER | TID | TIME | CPU | RAW,
                    **options})


def tick(event, number, label=b"x", cpu=0, location=None):
    """A sample of tick_event(), at a time that follows its number."""
    location = location or (len(label) + 1) << 16 | 20
    raw = struct.pack("<HBBiqI", 77, 0, 0, 1, number, location) + label + b"\0"
    return event.sample(SECOND + number * 1000, cpu, raw=raw)


def mce_image(cpu=0, addresses=False, ring=0, **options):
    event = Event(id=10 + addresses + 100 * ring, type=2, config=0xffff - addresses, pmu=b"mce",
                  sample_type=IDENTIFIER | TIME | CPU | RAW, format=MCE_FORMAT,
                  name=b"mce:mce_ip" if addresses else b"mce:mce_record")
    return Image([event], cpu=cpu, **options)


def errors(count, **options):
    buffer = mce_image(**options)
    for seq in range(count):
        buffer.write(mce(seq, buffer.cpu))
    return buffer


def ticks(count, **options):
    event = tick_event()
    buffer = Image([event], **options)
    for number in range(count):
        buffer.write(tick(event, number))
    return buffer


def _sealed(addresses, cpu, seq, time, body):
    body = pad(body)
    data = bytearray(record(RECORD_SAMPLE, struct.pack(
        "<QQIIIH6xIQ", 10 + addresses, time, cpu, 0, 20 + len(body), 0xffff - addresses, 0, seq)
        + body))
    struct.pack_into("<I", data, 44, zlib.crc32(data))
    return bytes(data)


def mce(seq, cpu=0, time=None, status=CORRECTED, addr=0x1234040, misc=0x86, bank=4, extcpu=None,
        flags=0, vendor=0, tsc=None, size=128, cpuid=0x50654, socket=1, synd=0, ipid=0, severity=0,
        uncorrected=None, epoch=EPOCH):
    time = (seq + 1) * SECOND if time is None else time
    regs = struct.pack("<7Q4BI4B3I4QI4xQ", status, misc, addr, 0, 0, time if tsc is None else tsc,
                       0, vendor, 0, severity, 0, cpuid, 0, bank, 0, 1,
                       cpu if extcpu is None else extcpu, socket, 2, 0, synd, ipid, 0xabc,
                       0x2006e05, 0)
    head = struct.pack("<QII", epoch + time, flags, size)
    tail = b"" if uncorrected is None else struct.pack("<Q", uncorrected)
    return _sealed(False, cpu, seq, time, head + regs.ljust(size, b"\xee")[:size] + tail)


def mce_ip(seq, ip, cpu=0):
    return _sealed(True, cpu, seq, (seq + 1) * SECOND, struct.pack("<Q", ip))


def pt_image(aux, **options):
    """A buffer of the PT recorder, for user mode."""
    trace = Event(id=20, type=PT_TYPE, config=0x2401, pmu=b"intel_pt",
                  bits=SAMPLE_ID_ALL | EXCLUDE_KERNEL)
    info = record(0x4004, struct.pack("<II6Q", PT_TYPE, 1, 0x50654, 2, 1, 20, 0, 0))
    return Image([trace, dummy_event(CONTEXT_SWITCH)], aux=aux, extra=info, **options)


def psb(time):
    """PSB, TSC and PSBEND"""
    return b"\x02\x82" * 8 + b"\x19" + time.to_bytes(7, "little") + b"\x02\x23"


def tma(ctc):
    """At a tick of the crystal"""
    return struct.pack("<BBHxH", 2, 0x73, ctc, 0)


SANITIZE = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all",
            *["--coverage"] * COUNTING]
# The command leaves its memory to exit(). A finding must not look like its own status 1.
ENVIRONMENT = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0:exitcode=99",
               "UBSAN_OPTIONS": "exitcode=99", "TZ": "UTC", "PERF_CONFIG": "/dev/null"}


@functools.cache
def tool_directory():
    """The library and the command, built from the checkout with sanitizers."""
    directory = CHECKOUT / ("build/coverage/sanitized" if COUNTING else "build/tool-tests")
    directory.mkdir(parents=True, exist_ok=True)
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["make", "-s", "-j2", "-C", CHECKOUT / "tools/perfbuf",
                        f"O=../../{directory.relative_to(CHECKOUT)}",
                        f"CFLAGS={' '.join(SANITIZE)} -Werror"], check=True, timeout=600,
                       env={**os.environ, "MAKEFLAGS": ""})
    return directory


def command(*arguments):
    return [tool_directory() / "perfbuf", *map(str, arguments)]


def perfbuf(*arguments, status=0, env=(), **options):
    """Run the command. Its output must be UTF-8, and its status one of those given."""
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run(command(*arguments), stderr=subprocess.PIPE, encoding="utf-8",
                          timeout=60, env={**ENVIRONMENT, **dict(env)}, **options)
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), done.stderr
    return done


def parse(text, kind=None):
    """Lines of JSON. Only a newline ends one."""
    items = map(json.loads, filter(None, text.split("\n")))
    return [item for item in items if kind in (None, item["type"])]


def objects(*arguments, **options):
    return parse(perfbuf(*arguments, "--json", **options).stdout)


def perf(*arguments):
    done = subprocess.run(["/usr/bin/perf", *map(str, arguments)], capture_output=True, text=True,
                          timeout=60, env=ENVIRONMENT)
    assert done.returncode == 0, done.stderr
    return done.stdout
