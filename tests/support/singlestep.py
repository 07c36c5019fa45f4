# SPDX-License-Identifier: GPL-2.0
"""What a static program executes, found by ptrace: the reference for any recording of it."""

import itertools
import re
import subprocess
from dataclasses import dataclass

ALWAYS_TAKEN = r"(\w+ )?l?(call|jmp|ret)"
NEAR_BRANCH = r"(\w+ )?(call|j|loop|ret)"


def _binutil(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout


def functions(path):
    """The range of addresses of each function that has a size."""
    found = re.findall(r"^(\w+) (\w+) [tT] (\S+)$", _binutil("nm", "-S", path), re.M)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16))
            for start, size, name in found}


@dataclass
class Steps:
    instructions: list  # Addresses, in order. A REP string instruction counts once.
    branches: list      # (from, to) of each branch taken. A system call is none.
    near_branches: set  # Where the program's near branches are, taken or not.


def singlestep(guest, program, arguments="", signal=None, prefix=""):
    """Step through a program of tests/programs/. Keep it to some thousand instructions.

    With a signal, it must end by that, and the last instruction is the one that it had got to.
    """
    done = guest.run(f"{prefix} singlestep {program} {arguments}", check=not signal, timeout=180)
    assert not signal or f"got a signal: status {signal << 8 | 0x7f:#x}" in done.stderr, done.stderr
    stops = [int(line, 16) for line in done.stdout.split()]
    listing = _binutil("objdump", "-d", "--no-show-raw-insn", guest.bundle / "bin" / program)
    code = {int(address, 16): text
            for address, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M)}
    instructions = [address for previous, address in itertools.pairwise([None, *stops])
                    if address != previous or not code[address].startswith("rep")]
    following = dict(itertools.pairwise(code))
    return Steps(instructions, [
        (source, target) for source, target in itertools.pairwise(instructions)
        if target != following.get(source) or re.match(ALWAYS_TAKEN, code[source])],
        {address for address, text in code.items() if re.match(NEAR_BRANCH, text)})
