# SPDX-License-Identifier: GPL-2.0
"""Which lines of our kernel files have run, from what guests have left in build/coverage/."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

from rig import guest
from rig.common import BUILD, CHECKOUT, RigError, say
from rig.guest import COUNTS

WANTED_PERCENT = 90


def _lines(notes: dict[str, Path], run: Path) -> list[tuple[str, int, int]]:
    """(source, line, count) in one guest. gcov wants the notes beside the counts."""
    counts = []
    for data in run.rglob("*.gcda"):
        for source, note in notes.items():
            if data.with_suffix(".c").match(source):
                data.with_suffix(".gcno").unlink(missing_ok=True)
                data.with_suffix(".gcno").symlink_to(note)
                counts.append(data)
    if not counts:
        return []
    done = subprocess.run(["gcov", "--json-format", "--stdout", *counts], capture_output=True)
    if done.returncode or b"mismatch" in done.stderr:
        raise RigError(f"{run}: gcov failed; is it from another build?\n{done.stderr.decode()}")
    return [(source, line["line_number"], line["count"])
            for report in done.stdout.splitlines() for file in json.loads(report)["files"]
            for source in notes if Path(file["file"]).match(source) for line in file["lines"]]


def report() -> None:
    root = guest.bundle("debug") / "gcov"
    notes = {str(note.relative_to(root).with_suffix(".c")): note for note in root.rglob("*.gcno")}
    runs = sorted(COUNTS.glob("*"))
    ran: dict[str, dict[int, bool]] = {source: defaultdict(bool) for source in sorted(notes)}
    for run in runs:
        for source, line, count in _lines(notes, run):
            ran[source][line] |= count > 0
    if absent := [source for source, lines in ran.items() if not lines]:
        raise RigError(f"{COUNTS} has no counts for {' '.join(absent)}; run 'make coverage'")

    with (BUILD / "coverage/kernel.txt").open("w") as left:
        for source, lines in ran.items():
            say(f"{sum(lines.values()):5} of {len(lines):4}  {source}")
            text = (CHECKOUT / source).read_text().splitlines()
            left.writelines(f"{source}:{line}:{text[line - 1]}\n"
                            for line in sorted(lines) if not lines[line])
    every = [hit for lines in ran.values() for hit in lines.values()]
    say(f"{sum(every)} of {len(every)} lines, {sum(every) / len(every):.1%}, in {len(runs)} "
        "guests. The rest are in build/coverage/kernel.txt")
    if 100 * sum(every) < WANTED_PERCENT * len(every):
        raise RigError(f"that is below {WANTED_PERCENT}%")
