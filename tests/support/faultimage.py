# SPDX-License-Identifier: GPL-2.0
"""Synthetic images of the log of faults, laid out as <linux/perf_buffer_fault.h> says."""

import struct

import image
from image import CPU, ENDED, IDENTIFIER, RAW, SECOND, SHARED, TID, TIME
from rasimage import seal

(OOPS, PANIC, HARDWARE, WARNING, SOFT_LOCKUP, HARD_LOCKUP, HUNG_TASK, RCU_STALL, OOM_KILL,
 USER) = range(1, 11)
BYSTANDER, GOING_DOWN, SHUTDOWN, RESTART = range(64, 68)
FROZE, FATAL = 1, 2
RECORD_SIZE, RAW_AT = 272, 36

SWITCH_FORMAT = f"""name: sched_switch
ID: 78
format:
{image.COMMON_FIELDS}
\tfield:char next_comm[16];\toffset:8;\tsize:16;\tsigned:0;
\tfield:pid_t next_pid;\toffset:24;\tsize:4;\tsigned:1;

print fmt: "next_comm=%s next_pid=%d", REC->next_comm, REC->next_pid
"""
SWITCH = image.Event(type=2, config=78, pmu=b"tracepoint", name=b"sched:sched_switch",
                     format=SWITCH_FORMAT, sample_type=IDENTIFIER | TID | TIME | CPU | RAW)


def note(kind, seconds, *stack, text=b"", cpu=1, task=b"victim", tid=40, number=1, flags=0,
         places=None):
    frames = b"".join(struct.pack("<Q", 0xffffffff81000000 + n) for n in range(len(stack)))
    names = b" <- ".join(name.encode() + b"+0x10/0x20" for name in stack) + b"\0"
    at = RECORD_SIZE - RAW_AT
    places = places or (len(frames) << 16 | at, len(names) << 16 | at + len(frames))
    body = image.pad(struct.pack("<IIiii4x16s160sIII4x", kind, number, cpu, tid, tid, task, text,
                                 flags, *places) + frames + names)
    return image.record(image.RECORD_SAMPLE, struct.pack(
        "<QQIIIH6xIQ", 60, int(seconds * SECOND), 0, 0, 20 + len(body), 0xfffc, 0, 0) + body)


def ring(*records, **options):
    event = image.Event(id=60, type=2, config=0xfffc, pmu=b"faults", name=b"perfbuf:fault",
                        sample_type=IDENTIFIER | TIME | CPU | RAW, sealed=SHARED)
    buffer = image.Image([event], **{"cpu": -1, "size": 1 << 16, "state": ENDED, **options})
    for seq, data in enumerate(records):
        buffer.write(seal(data, seq))
    return buffer


def boot(directory, *notes):
    """A copy of last-boot. Its clock was last written 100 seconds after the boot."""
    ring(*notes).save(directory / "faults/notes.grave")
    return directory


def switches(directory, cpu, *tasks):
    """Each of the tasks is (seconds, name, tid)."""
    buffer = image.Image([SWITCH], cpu=cpu, size=1 << 16, state=ENDED)
    for seconds, name, tid in tasks:
        buffer.write(SWITCH.sample(int(seconds * SECOND), cpu,
                                   raw=struct.pack("<HBBi16si", 78, 0, 0, 1, name, tid)))
    buffer.save(directory / f"events/cpu{cpu}")
