# SPDX-License-Identifier: GPL-2.0
"""'make coverage': which lines of our kernel files, and of the library, the tests have run."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from rig.base import step
from rig.base.common import BUILD, CHECKOUT, RigError, say
from rig.vm import guest
from rig.vm.guest import COUNTING_TOOL, COUNTS

WANTED_PERCENT = 90
TOOL = "tools/perfbuf"

# For each source file, whether each of its lines has run.
Lines = dict[str, dict[int, bool]]


def _add(ran: Lines, counts: list[Path]) -> None:
    """From .gcda files that have their .gcno beside them."""
    if not counts:
        return
    done = subprocess.run(["gcov", "--json-format", "--stdout", *counts], capture_output=True)
    if done.returncode or b"mismatch" in done.stderr:
        raise RigError(f"{counts[0]}: gcov failed; is it of another build?\n{done.stderr.decode()}")
    for report in done.stdout.splitlines():
        for file in json.loads(report)["files"]:
            for source in ran:
                if Path(TOOL, file["file"]).match(source):
                    for line in file["lines"]:
                        ran[source][line["line_number"]] |= line["count"] > 0


def _add_guests(ran: Lines, notes: Iterable[Path], root: Path) -> None:
    names = [note.relative_to(root) for note in notes]
    for run in COUNTS.glob("*"):
        counts = []
        # A command that was killed as it exited leaves an empty file.
        for data in (path for path in run.rglob("*.gcda") if path.stat().st_size):
            for name in names:
                if data.with_suffix(".gcno").match(str(name)):
                    data.with_suffix(".gcno").unlink(missing_ok=True)
                    data.with_suffix(".gcno").symlink_to(root / name)
                    counts.append(data)
        _add(ran, counts)


def _judge(name: str, ran: Lines) -> None:
    if absent := [source for source, lines in ran.items() if not lines]:
        raise RigError(f"there are no counts for {' '.join(absent)}; run 'make coverage'")
    with (BUILD / f"coverage/{name}.txt").open("w") as left:
        for source, lines in sorted(ran.items()):
            say(f"{sum(lines.values()):5} of {len(lines):4}  {source}")
            text = (CHECKOUT / source).read_text().splitlines()
            left.writelines(f"{source}:{line}:{text[line - 1]}\n"
                            for line in sorted(lines) if not lines[line])
    every = [hit for lines in ran.values() for hit in lines.values()]
    say(f"{sum(every)} of {len(every)} lines of the {name}, {sum(every) / len(every):.1%}. "
        f"The rest are in build/coverage/{name}.txt")
    if 100 * sum(every) < WANTED_PERCENT * len(every):
        raise RigError(f"that is below {WANTED_PERCENT}%")


def of_kernel() -> None:
    root = guest.bundle("debug") / "gcov"
    notes = list(root.rglob("*.gcno"))
    ran: Lines = {str(note.relative_to(root).with_suffix(".c")): defaultdict(bool)
                  for note in notes}
    _add_guests(ran, notes, root)
    _judge("kernel", ran)


def build_tool() -> None:
    objects = f"../../{COUNTING_TOOL.relative_to(CHECKOUT)}"
    step.run("build perfbuf with counters",
             ["make", step.JOBS, f"O={objects}", "LDFLAGS=--coverage",
              f"--eval={objects}/lib/%.o: CC += --coverage"], cwd=CHECKOUT / TOOL)


def of_library() -> None:
    ran: Lines = {str(source.relative_to(CHECKOUT)): defaultdict(bool)
                  for source in (CHECKOUT / TOOL).glob("lib/**/*.c")}
    _add_guests(ran, COUNTING_TOOL.glob("lib/**/*.gcno"), COUNTING_TOOL)
    for on_host in (BUILD / "coverage").glob("*/lib"):
        _add(ran, list(on_host.rglob("*.gcda")))
    _judge("library", ran)
