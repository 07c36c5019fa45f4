# SPDX-License-Identifier: GPL-2.0
"""The levels of the kernel's folder and of the tool. No object may use one of a higher level."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

# Lowest first. A name is that of an object, or of a folder if it ends with a slash.
Levels = Sequence[str]
KERNEL_FOLDER = "kernel/events/perfbuf"
KERNEL: Levels = ("object account access desc clock flush roster table",
                  "write aux_ring read",
                  "attach counter freeze state snapshot",
                  "fs/",
                  "format log log_size seal shared crash/",
                  "detach exit events/ faults/ ras/ thread/",
                  "tests/")
TOOL: Levels = ("lib/", "util/", "source/", "code/ errors/", "story/ trace/", "export/ view/",
                "cmd/ main")
# The highest level of the tool is the only one that may end the program.
EXITS = ("exit", "_exit")


def _level(levels: Levels, name: str) -> int | None:
    for level, members in enumerate(levels):
        if any(name == member or member.endswith("/") and name.startswith(member)
               for member in members.split()):
            return level
    return None


def _symbols(path: Path, *options: str) -> list[str]:
    return subprocess.check_output(["nm", "-j", *options, path], text=True).split()


def findings(levels: Levels, root: Path, names: Sequence[str], top_only: Sequence[str] = ()) -> str:
    """The names are those of the objects under root, without their suffix."""
    level = {name: found for name in names if (found := _level(levels, name)) is not None}
    home = {symbol: name for name in level
            for symbol in _symbols(root / f"{name}.o", "--extern-only", "--defined-only")}
    lines = [f"{name}.c is in no level of rig/commands/layers.py"
             for name in names if name not in level]
    for name in level:
        for symbol in _symbols(root / f"{name}.o", "--undefined-only"):
            if symbol in home and level[home[symbol]] > level[name]:
                lines.append(f"{name}.c uses {symbol} of {home[symbol]}.c, which is above it")
            elif symbol in top_only and level[name] < len(levels) - 1:
                lines.append(f"{name}.c calls {symbol}, which only the highest level may")
    return "".join(f"{line}\n" for line in lines)
