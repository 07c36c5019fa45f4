# SPDX-License-Identifier: GPL-2.0
"""Each group of the series as a posting of its own, with its cover letter."""

import itertools
import re
import shutil
import textwrap
from pathlib import Path

from rig.base.common import RigError
from rig.series import patch, series

EMULATED = "It has run under emulation only, and never on real hardware."


def _letters(checkout: Path, groups: list[str]) -> list[str]:
    _, *parts = re.split(r"(?m)^# (.*)\n", (checkout / series.POSTINGS).read_text())
    letters = dict(zip(parts[::2], parts[1::2]))
    for group in groups:
        if not letters.get(group, "").startswith("Subject: "):
            raise RigError(f"{series.POSTINGS}: needs the line '# {group}', and then a subject")
    return [letters[group].rstrip("\n") for group in groups]


def emit(checkout: Path, whole: series.Series, base: str, output: Path) -> int:
    """Replace output with a directory for each posting. Returns how many there are."""
    sizes = [(group, len(list(members)))
             for group, members in itertools.groupby(each.group for each in whole.patches)]
    letters = _letters(checkout, [group for group, _ in sizes])
    shutil.rmtree(output, ignore_errors=True)
    first = 0
    for number, ((group, size), letter) in enumerate(zip(sizes, letters), 1):
        span = slice(first, first + size)
        part = series.Series(whole.patches[span], whole.originals | whole.files(first),
                             whole.changes[span])
        place = (f"This is part {number} of {len(sizes)}, and goes on top of those before it."
                 if first else "This stands alone.")
        series.emit(part, output / f"{number:02}-{Path(patch.name_for(group)).stem}",
                    f"{letter}\n\n" + textwrap.fill(f"{place} It is for Linux {base}. {EMULATED}",
                                                    74))
        first += size
    return len(sizes)
