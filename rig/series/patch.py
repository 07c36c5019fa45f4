# SPDX-License-Identifier: GPL-2.0
"""The format of the files in patches/."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from rig.base.common import BASES, File, RigError, linux_version

SERIES = "patches/series"


@dataclass(frozen=True)
class Patch:
    name: str
    subject: str
    body: str
    adds: tuple[str, ...]
    diff: bytes
    directory: str = "patches"  # where the diff is from
    group: str = ""
    # Runs of lines that it inserts into files that earlier patches add: (path, lines)
    grows: tuple[tuple[str, str], ...] = ()

    @property
    def path(self) -> str:
        return f"{self.directory}/{self.name}"

    @property
    def message(self) -> str:
        return f"{self.subject}\n\n{self.body}".strip() + "\n"

    @property
    def edits(self) -> list[str]:
        return [path.decode() for path in re.findall(rb"^diff --git a/(\S+) ", self.diff, re.M)]

    def render(self) -> bytes:
        adds = "".join(f"Adds: {path}\n" for path in self.adds)
        grows = "".join(f"Grows: {path}\n" + "".join(f"+{line}" for line in lines.splitlines(True))
                        for path, lines in self.grows)
        head = f"Subject: {self.message}---\n{adds}{grows}".encode()
        return head + b"\n" + self.diff if self.diff else head


def parse(name: str, content: bytes) -> Patch:
    form = re.fullmatch(rb"Subject: ([^\n]+)\n(\n.*?)??(?<=\n)---\n"
                        rb"((?:Adds: \S+\n)*)((?:Grows: \S+\n(?:\+[^\n]*\n)+)*)"
                        rb"\n*(diff --git .*)?", content, re.S)
    if not form:
        raise RigError(f"patches/{name}: expected 'Subject: ...', a blank line, the message, "
                       "'---', any 'Adds: PATH' lines, any 'Grows: PATH' with their '+' lines, "
                       "and then a diff or nothing")
    try:
        subject, body, adds, grows = ((part or b"").decode() for part in form.groups()[:4])
    except UnicodeDecodeError:
        raise RigError(f"patches/{name}: the message is not UTF-8") from None
    patch = Patch(name, subject.strip(), body.strip("\n"), tuple(adds.split()[1::2]),
                  form[5] or b"", grows=tuple(
                      (path, re.sub(r"(?m)^\+", "", lines))
                      for path, lines in re.findall(r"Grows: (\S+)\n((?:\+.*\n)+)", grows)))
    if re.search(r"^(---(\s|$)|diff -|Index: )", patch.body, re.M):
        raise RigError(f"{patch.path}: git am would cut the message at its '---' or 'diff' line")
    if not (patch.adds or patch.grows or patch.diff):
        raise RigError(f"{patch.path}: changes nothing")
    for path in [*patch.adds, *patch.edits]:
        if {"", ".", "..", ".git"} & set(path.split("/")):
            raise RigError(f"{patch.path}: {path} is not a plain path in the kernel tree")
    return patch


def shrunk(patch: Patch, path: str, file: File) -> File:
    """A file as it was before the patch grew it."""
    text = "\n" + file.data.decode()
    for lines in (lines for grown, lines in patch.grows if grown == path):
        if (count := text.count("\n" + lines)) != 1:
            raise RigError(f"{patch.path}: grows {path} by lines that it has {count} times; "
                           f"they have to be there once:\n{lines}")
        text = text.replace("\n" + lines, "\n")
    return File(text[1:].encode(), file.executable)


def name_for(subject: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", subject.lower()).strip("-") + ".patch"


def series_lines(checkout: Path) -> list[str]:
    series = checkout / SERIES
    return series.read_text().splitlines() if series.exists() else []


def base_of(makefile: File | None) -> str:
    """Whose patches a source tree takes."""
    version = linux_version(makefile)
    return version if version and version in BASES else BASES[0]


def name_on(line: str, base: str | None = None) -> str:
    """The patch that a line of the series names; '' for a comment, or for another base's."""
    name, _, only = line.partition("#")[0].strip().removesuffix("]").partition("[")
    if only and only not in BASES:
        raise RigError(f"{SERIES}: [{only}] is not one of {', '.join(BASES)}")
    return "" if base and only not in ("", base) else name.strip()


def _read(checkout: Path, name: str) -> Patch:
    path = checkout / "patches" / name
    if not path.is_file():
        raise RigError(f"{SERIES}: lists {name}, which does not exist")
    return parse(name, path.read_bytes())


def _ported(checkout: Path, shared: Patch, base: str) -> Patch:
    """patches/BASE/NAME replaces the diff, and the message too if it has one."""
    path = checkout / "patches" / base / shared.name
    if not path.is_file():
        return shared
    content = path.read_bytes()
    if content.startswith(b"diff --git "):
        content = replace(shared, diff=content).render()
    return replace(parse(f"{base}/{shared.name}", content), name=shared.name,
                   directory=f"patches/{base}")


def port_file(checkout: Path, ported: Patch) -> File | None:
    """What _ported() turns the shared patch into this one with. None if it needs nothing."""
    shared = _read(checkout, ported.name)
    if (ported.message, set(ported.adds)) != (shared.message, set(shared.adds)):
        return File(ported.render())
    return None if same_diff(ported.diff, shared.diff) else File(ported.diff)


def same_diff(one: bytes, other: bytes) -> bool:
    """Equal, but for where in a file the hunks fall."""
    return len({re.sub(rb"(?m)^@@ .*", b"@@", diff) for diff in (one, other)}) == 1


def load(checkout: Path, base: str = BASES[0]) -> list[Patch]:
    """The checkout's patches for a base, in order. A comment line starts a group."""
    patches: list[Patch] = []
    group = ""
    for line in series_lines(checkout):
        if line.startswith("#"):
            group = line.lstrip("# ")
        elif name := name_on(line, base):
            patches.append(replace(_ported(checkout, _read(checkout, name), base), group=group))
    check_distinct(patches)
    return patches


def of_other_bases(checkout: Path, base: str) -> list[Patch]:
    return [_read(checkout, name_on(line)) for line in series_lines(checkout)
            if name_on(line) and not name_on(line, base)]


def check_distinct(patches: list[Patch]) -> None:
    for index, patch in enumerate(patches):
        if any(patch.name == old.name or patch.subject == old.subject for old in patches[:index]):
            raise RigError(f"{patch.path}: '{patch.subject}' is in the series twice")
