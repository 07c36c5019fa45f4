# SPDX-License-Identifier: GPL-2.0
"""The format of the files in patches/."""

import re
from dataclasses import dataclass
from pathlib import Path

from rig.common import RigError

SERIES = "patches/series"


@dataclass(frozen=True)
class Patch:
    name: str
    subject: str
    body: str
    adds: tuple[str, ...]
    diff: bytes

    @property
    def path(self) -> str:
        return f"patches/{self.name}"

    @property
    def message(self) -> str:
        return f"{self.subject}\n\n{self.body}".strip() + "\n"

    @property
    def edits(self) -> list[str]:
        return [path.decode() for path in re.findall(rb"^diff --git a/(\S+) ", self.diff, re.M)]

    def render(self) -> bytes:
        adds = "".join(f"Adds: {path}\n" for path in self.adds)
        head = f"Subject: {self.message}---\n{adds}".encode()
        return head + b"\n" + self.diff if self.diff else head


def parse(name: str, content: bytes) -> Patch:
    form = re.fullmatch(rb"Subject: ([^\n]+)\n(\n.*?)??(?<=\n)---\n"
                        rb"((?:Adds: \S+\n)*)\n*(diff --git .*)?", content, re.S)
    if not form:
        raise RigError(f"patches/{name}: expected 'Subject: ...', a blank line, the message, "
                       "'---', any 'Adds: PATH' lines, and then a diff or nothing")
    try:
        subject, body, adds = ((part or b"").decode() for part in form.groups()[:3])
    except UnicodeDecodeError:
        raise RigError(f"patches/{name}: the message is not UTF-8") from None
    patch = Patch(name, subject.strip(), body.strip("\n"), tuple(adds.split()[1::2]),
                  form[4] or b"")
    if re.search(r"^(---(\s|$)|diff -|Index: )", patch.body, re.M):
        raise RigError(f"{patch.path}: git am would cut the message at its '---' or 'diff' line")
    if not patch.adds and not patch.diff:
        raise RigError(f"{patch.path}: changes nothing")
    for path in [*patch.adds, *patch.edits]:
        if {"", ".", "..", ".git"} & set(path.split("/")):
            raise RigError(f"{patch.path}: {path} is not a plain path in the kernel tree")
    return patch


def name_for(subject: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", subject.lower()).strip("-") + ".patch"


def series_lines(checkout: Path) -> list[str]:
    series = checkout / SERIES
    return series.read_text().splitlines() if series.exists() else []


def name_on(line: str) -> str:
    """The patch that a line of the series names, or '' for a comment."""
    return line.partition("#")[0].strip()


def load(checkout: Path) -> list[Patch]:
    """The checkout's patches, in order."""
    patches: list[Patch] = []
    for name in filter(None, map(name_on, series_lines(checkout))):
        path = checkout / "patches" / name
        if not path.is_file():
            raise RigError(f"{SERIES}: lists {name}, which does not exist")
        patches.append(parse(name, path.read_bytes()))
    check_distinct(patches)
    return patches


def check_distinct(patches: list[Patch]) -> None:
    for index, patch in enumerate(patches):
        if any(patch.name == old.name or patch.subject == old.subject for old in patches[:index]):
            raise RigError(f"{patch.path}: '{patch.subject}' is in the series twice")
