# SPDX-License-Identifier: GPL-2.0
"""Record Intel PT with the distribution's perf in a guest, and decode it on the host."""

import itertools
import re
import resource
import struct
import subprocess
import tempfile
from dataclasses import dataclass

import pytest

from rig.build.flavor import default_flavor
from singlestep import functions, singlestep

# For a fixture: the kernel under test, and in 'make stress' the unpatched one too.
FLAVORS = [pytest.param(None, id="tested"), pytest.param("stock", marks=pytest.mark.stress)]
# Linux has no BTS driver while page-table isolation is on.
WITH_BTS = "mitigations=off"
# For tests that count the PMU's interrupts, to which the hard-lockup detector would add its own.
COUNTING = "nmi_watchdog=0"
OUTPUT_LIMIT = (2048 if default_flavor() == "debug" else 256) << 20
PERF_RECORD_AUX, PERF_RECORD_AUXTRACE = 11, 71
_numbers = itertools.count()


@dataclass
class Branch:
    kind: str
    source: int
    source_name: str
    target: int
    target_name: str


def icount_shift(flavor):
    """The debug kernel takes several times the instructions for the same work."""
    return "shift=1" if flavor == "debug" else "shift=4"


def record(guest, arguments, cpu=None):
    """Run perf record, on one CPU if it is given, and return the host's path of the result."""
    name = f"perf-{next(_numbers)}.data"
    pin = "" if cpu is None else f"taskset -c {cpu}"
    guest.run(f"{pin} perf record -B -N --no-bpf-event -o {name} {arguments} && mv {name} /share")
    return guest.share / name


def script(path, *options):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (OUTPUT_LIMIT, OUTPUT_LIMIT))

    with tempfile.TemporaryFile("w+") as output:
        subprocess.run(["/usr/bin/perf", "script", "--force", "-i", path, *options], check=True,
                       stdin=subprocess.DEVNULL, stdout=output, timeout=120, preexec_fn=limit)
        output.seek(0)
        return output.read()


def branches(path):
    """Every branch in a recording. A decoder error, or lost data, is a failure."""
    result = []
    for line in script(path, "--itrace=be", "-F", "flags,ip,addr,sym").splitlines():
        assert "trace error" not in line, line
        if match := re.fullmatch(r" *(\S.*?) +([0-9a-f]+) (\S+) => +([0-9a-f]+) (\S+)", line):
            kind, source, source_name, target, target_name = match.groups()
            result.append(Branch(kind, int(source, 16), source_name, int(target, 16), target_name))
    return result


def in_user_code(decoded):
    """(from, to) of the branches that neither enter nor leave the kernel, nor the trace."""
    return [(each.source, each.target) for each in decoded
            if 0 < each.source < 1 << 63 and 0 < each.target < 1 << 63]


def _records(path):
    """(type, body, the packets that follow it) for each record of a perf.data."""
    data = (path / "data" if path.is_dir() else path).read_bytes()
    offset, size = struct.unpack_from("<QQ", data, 40)
    end = offset + size
    while offset < end:
        kind, _, length = struct.unpack_from("<IHH", data, offset)
        assert length
        body = data[offset + 8:offset + length]
        extra = struct.unpack_from("<Q", body)[0] if kind == PERF_RECORD_AUXTRACE else 0
        yield kind, body, data[offset + length:offset + length + extra]
        offset += length + extra


def raw_trace(path):
    """The packets in a recording of one thread or one CPU, with perf's padding."""
    return b"".join(packets for _, _, packets in _records(path))


def trace_size(path):
    """How many bytes of trace the kernel has announced."""
    return sum(struct.unpack_from("<QQ", body)[1] for kind, body, _ in _records(path)
               if kind == PERF_RECORD_AUX)


def interrupts(guest):
    """The number of performance monitoring interrupts on each CPU."""
    return [int(word) for word in guest.run("grep PMI: /proc/interrupts").stdout.split()
            if word.isdigit()]


def assert_same(actual, expected):
    """Compare long lists, and show only where they part."""
    if actual != expected:
        at = next(index for index, (left, right)
                  in enumerate(itertools.zip_longest(actual, expected)) if left != right)
        pytest.fail(f"{len(actual)} items for {len(expected)} expected, the same up to {at}:\n"
                    f"got      {actual[at:at + 4]}\nexpected {expected[at:at + 4]}")


class Workload:
    """pt_branches. Its rounds are all alike, so stepping through one describes a run of many."""

    def __init__(self, guest):
        self.path = guest.bundle / "bin/pt_branches"
        self.functions = functions(self.path)
        self.steps = singlestep(guest, "pt_branches", "1")
        first = self.steps.instructions.index(self.functions["one_round"].start)
        last = next(index for index in itertools.count(first)
                    if self.steps.instructions[index] in self.functions["run"])
        self.round_instructions = self.steps.instructions[first:last]
        self.round_branches = self.branches_in_rounds(self.steps.branches)

    def branches_in_rounds(self, pairs):
        """Leave out the branches of the code around the rounds."""
        inside = set(self.round_instructions)
        return [pair for pair in pairs if pair[0] in inside]

    def instructions_in_rounds(self, addresses):
        """The same for instructions. A round and the final exit share system_call()."""
        inside = set(self.round_instructions)
        result = [address for address in addresses if address in inside]
        while result and result[-1] in self.functions["system_call"]:
            result.pop()
        return result
