# SPDX-License-Identifier: GPL-2.0
"""Copies of full logs, made up on the host: what 'cp -r' takes from perffs."""

import operator
import random
import struct
from array import array
from dataclasses import dataclass
from pathlib import Path

PAGE, SECOND, BLOCK = 4096, 10**9, 1 << 16
MAGIC = 0x4655424652455089
# IDENTIFIER, PERIOD, RAW, CPU, TIME, TID and IP, which 'perf record --detach -a' asks for
SAMPLE_TYPE = 0x10587
EXCLUDE_KERNEL, SAMPLE_ID_ALL, WRITE_BACKWARD = 1 << 5, 1 << 18, 1 << 27
STEP = 10_000  # nanoseconds between the records of a CPU, on average
PT_TYPE, TRACEPOINT, RECORD_SIZE, TIME_WORD = 8, 263, 128, 4

_FIELDS = [("unsigned short common_type", 2), ("unsigned char common_flags", 1),
           ("unsigned char common_preempt_count", 1), ("int common_pid", 4),
           ("char prev_comm[16]", 16), ("pid_t prev_pid", 4), ("int prev_prio", 4),
           ("long prev_state", 8), ("char next_comm[16]", 16), ("pid_t next_pid", 4),
           ("int next_prio", 4)]
_PRINT = ('"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s%s ==> next_comm=%s next_pid=%d '
          'next_prio=%d", REC->prev_comm, REC->prev_pid, REC->prev_prio, (REC->prev_state & 255) ? '
          '__print_flags(REC->prev_state & 255, "|", '
          + ", ".join(f'{{ {1 << bit}, "{name}" }}' for bit, name in enumerate("SDTtXZPI"))
          + ') : "R", REC->prev_state & 256 ? "+" : "", REC->next_comm, REC->next_pid, '
          'REC->next_prio')


def _format() -> bytes:
    lines, offset = [f"name: sched_switch\nID: {TRACEPOINT}\nformat:"], 0
    for field, size in _FIELDS:
        signed = int("unsigned" not in field and "char" not in field)
        lines.append(f"\tfield:{field};\toffset:{offset};\tsize:{size};\tsigned:{signed};"
                     + "\n" * field.endswith("common_pid"))
        offset += size
    return "\n".join([*lines, "", f"print fmt: {_PRINT}", ""]).encode()


def record(kind: int, body: bytes, misc: int = 0) -> bytes:
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def _descriptor(cpu: int, kind: int, config: int, *names: bytes) -> bytes:
    """Of a buffer with one event. The names are its PMU's, its own and its format."""
    attr = struct.pack("<IIQQQQQ88x", kind, 136, config, 1, SAMPLE_TYPE, 0,
                       SAMPLE_ID_ALL | WRITE_BACKWARD | EXCLUDE_KERNEL * (kind == PT_TYPE))
    offsets, tail = [24], attr
    for text in names:
        offsets.append(24 + len(tail) if text else 0)
        tail += text + b"\0"
    return b"".join([
        record(0x4000, struct.pack("<IIiiiI24x16s72s24s", PAGE, 8, cpu, -1, -1, 0, b"bench",
                                   b"6.12.0", b"x86_64")),
        record(0x4001, struct.pack("<iIQQQQII24x", -1, 1, SECOND, 1_700_000_000 * SECOND, SECOND,
                                   0, 1, 0)),
        record(0x4003, struct.pack("<Q4H", cpu + 1, *offsets) + tail)])


def _control(descriptor: bytes, ring: int, records: int = 0, aux: int = 0) -> bytearray:
    page, used = bytearray(PAGE), records * RECORD_SIZE
    struct.pack_into("<q8xQQQ8xQQ", page, 1024, -used, PAGE, ring, aux, aux and PAGE + ring, aux)
    struct.pack_into("<QI12xQQ24xQQ", page, 2048, MAGIC, 1, PAGE + ring + aux, len(descriptor),
                     used, records)
    return page


def write_traces(directory: Path, cpus: int, size: int) -> Path:
    """Intel PT of user mode: in each page a PSB, a TSC, a PSBEND, and conditional branches."""
    page = (b"\x02\x82" * 8 + b"\x19" + SECOND.to_bytes(7, "little") + b"\x02\x23").ljust(
        PAGE, b"\xaa")
    directory.mkdir(parents=True)
    for cpu in range(cpus):
        descriptor = _descriptor(cpu, PT_TYPE, 0x2401, b"intel_pt", b"", b"") + record(
            0x4004, struct.pack("<II48x", PT_TYPE, 1))
        with (directory / f"cpu{cpu}").open("wb") as file:
            file.write(_control(descriptor, PAGE, aux=size) + bytes(PAGE))
            file.writelines([page * 256] * (size // PAGE // 256))
            file.write(descriptor + bytes(-len(descriptor) % PAGE))
    return directory


def _switch(cpu: int, number: int) -> bytes:
    """Among 251 tasks, of which most go to sleep."""
    old, new = (1000 + (number * 37 + cpu + step) % 251 for step in (0, 37))
    raw = struct.pack("<HBBi16siiq16sii4x", TRACEPOINT, 1, 2, old, b"worker/%d" % old, old, 120,
                      (1, 1, 0, 128, 256, 2, 1)[number % 7], b"worker/%d" % new, new, 120)
    return record(9, struct.pack("<QQiiQQQI", cpu + 1, 0xffffffff81a01234, old, old, 0, cpu, 1,
                                 len(raw)) + raw, misc=1)


@dataclass(frozen=True)
class Log:
    """Context switches, so many on each CPU. The CPUs take their turns at random."""

    cpus: int
    each: int

    @property
    def records(self) -> int:
        return self.cpus * self.each

    def write(self, directory: Path) -> Path:
        directory.mkdir(parents=True)
        for cpu in range(self.cpus):
            self._write_buffer(directory / f"cpu{cpu}", cpu)
        return directory

    def _write_buffer(self, path: Path, cpu: int) -> None:
        used = self.each * RECORD_SIZE
        ring = max(PAGE, 1 << (used - 1).bit_length())
        descriptor = _descriptor(cpu, 2, TRACEPOINT, b"tracepoint", b"sched:sched_switch",
                                 _format())
        pattern = b"".join(_switch(cpu, number) for number in range(min(self.each, 1024)))
        delays = random.Random(cpu).choices(range(STEP), k=min(self.each, BLOCK))
        with path.open("wb") as file:
            file.write(_control(descriptor, ring, self.each))
            file.seek(PAGE + ring - used)
            # The newest comes first.
            for newest in range(self.each, 0, -BLOCK):
                count = min(newest, BLOCK)
                block = bytearray(pattern * -(-count // 1024))[:count * RECORD_SIZE]
                time = SECOND + newest * STEP
                memoryview(block).cast("Q")[TIME_WORD::RECORD_SIZE // 8] = array("Q", map(
                    operator.add, range(time, time - count * STEP, -STEP), delays))
                file.write(block)
            file.write(descriptor + bytes(-len(descriptor) % PAGE))
