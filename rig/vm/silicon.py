# SPDX-License-Identifier: GPL-2.0
"""Which behaviours of real silicon a guest has. docs/emulator.md describes them."""

import os
import re
from collections.abc import Sequence

from rig.base.common import RigError

USUAL = ("mtc-clock", "mtc-drops", "pad", "tsx", "bdm70", "long-tnt", "high-tsc", "guests",
         "caches")
# With these a trace has gaps, a wrong time or no end, by right.
LOSSY = ("deferred-tip", "overflow", "tsc-jumps", "held-packets", "cached-trace")
ALL = (*USUAL, *LOSSY, "smca")
SETS = {"all": ALL, "none": ALL}


def behaviours(changes: Sequence[str] = ()) -> str:
    """The value of QEMU's property. Each change, in $SILICON too, is NAME, -NAME, all or none."""
    chosen = set(USUAL)
    for word in (*re.findall(r"[^ ,]+", os.environ.get("SILICON", "").lower()), *changes):
        name = word.removeprefix("-")
        if name not in (*ALL, *SETS):
            raise RigError(f"SILICON: '{name}' is not one of {', '.join((*ALL, *SETS))}")
        named = set(SETS.get(name, (name,)))
        chosen = chosen - named if word.startswith("-") or word == "none" else chosen | named
    return "+".join(name for name in ALL if name in chosen)


def arguments(append: str, changes: Sequence[str] = (), seed: int | None = None) -> list[str]:
    """For QEMU. The cache is in front of the RAM that the boot parameters set aside."""
    words = [f"silicon={behaviours(changes)}",
             f"silicon-seed={seed or os.environ.get('SEED') or 1}"]
    if regions := re.findall(r"perfbuf\.mem=(\d+[KM])@(0x[0-9a-f]+)(?: |$)", append):
        size, start = regions[-1]
        words += [f"cache-start={start}",
                  f"cache-size={int(size[:-1]) << (10 if size[-1] == 'K' else 20)}"]
    return ["-machine", ",".join(words)]
