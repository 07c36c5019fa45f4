# SPDX-License-Identifier: GPL-2.0
"""Replay the file that perfbuf-check-hardware leaves. Its program is read, and never run."""

import re
import struct
import tarfile

import image
from singlestep import functions

PID, RECORD_MMAP = 4_000_000, 1


def unpack(path):
    with tarfile.open(path) as archive:
        return {each.name.rpartition("/")[2]: archive.extractfile(each).read()
                for each in archive if each.isfile()}


def signature(report):
    family, model, stepping = map(int, re.search(rb"^model (\d+) (\d+) (\d+)$", report,
                                                 re.M).groups())
    return (max(family - 15, 0) << 20 | model >> 4 << 16 | min(family, 15) << 8
            | model % 16 << 4 | stepping)


def replay(files, directory):
    """The branches that single-stepping found, and those that today's decoder finds."""
    program = directory / "program"
    program.write_bytes(files["program"])
    trace = files["intel_pt"]
    buffer = image.pt_image(trace.ljust(1 << 17, b"\0"), aux_head=len(trace), cpu=-1,
                            state=image.ENDED)
    buffer.extra = buffer.extra.replace(struct.pack("<Q", 0x50654),
                                        struct.pack("<Q", signature(files["report"])))
    buffer.write(buffer.events[1].sideband(
        RECORD_MMAP, struct.pack("<iiQQQ", PID, PID, 0x400000, len(files["program"]), 0)
        + bytes(program) + b"\0", 1, misc=2))

    known = functions(program)["known_code"]
    shown = image.objects("show", buffer.save(directory / "log/thread"), "-n", 100000,
                          status=(0, 1))
    pairs = [(int(item["from"], 16), int(item["to"], 16))
             for item in shown if item["type"] == "branch" for _ in range(item["count"])]
    return ([tuple(int(word, 16) for word in line.split()) for line in files["steps"].splitlines()],
            [pair for pair in pairs if pair[0] in known and pair[1] in known])
