# SPDX-License-Identifier: GPL-2.0
"""Assemble the series: apply it to just the files that it touches."""

import itertools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rig.base.common import BASES, File, Files, RigError, read_file, write_file
from rig.series import git, patch

COVER_LETTER, POSTINGS = "patches/cover-letter.txt", "patches/postings.txt"
KERNEL_DIRECTORIES = ("Documentation arch block certs crypto drivers fs include init io_uring ipc "
                      "kernel lib mm net rust samples scripts security sound tools usr virt")


@dataclass(frozen=True)
class Series:
    patches: list[patch.Patch]
    originals: Files      # the upstream files that patches edit, before the first
    changes: list[Files]  # for each patch, the files that it touches, after it

    def files(self, count: int | None = None) -> Files:
        """All that differs from the base after the first count patches, or after all."""
        files: Files = {}
        for change in self.changes[:count]:
            files |= change
        return dict(sorted(files.items()))

    def added(self) -> list[str]:
        return [path for each in self.patches for path in each.adds]

    def commits(self) -> list[tuple[str, Files]]:
        return [(each.message, change) for each, change in zip(self.patches, self.changes)]


def _shrink(series: Series, absent: list[patch.Patch]) -> None:
    """The checkout has a file as all patches leave it. Take back what the absent and later grow."""
    final = series.files()
    steps = [*zip(series.patches, series.changes),
             *((each, {path: final[path] for path, _ in each.grows}) for each in absent)]
    earlier: Files = {}
    for each, change in reversed(steps):
        change |= {path: earlier[path] for path in change if path in earlier}
        for path in {path for path, _ in each.grows}:
            earlier[path] = patch.shrunk(each, path, change[path] or File(b""))


def assemble(checkout: Path, upstream: Callable[[str], File | None]) -> Series:
    """upstream() gives a file of the base by its path."""
    base = patch.base_of(upstream("Makefile"))
    series = Series(patch.load(checkout, base), {}, [])
    added: set[str] = set()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        git.init(work)
        for each in series.patches:
            for path in set(each.edits) - set(series.originals):
                series.originals[path] = upstream(path)
                if series.originals[path] is None:
                    raise RigError(f"{each.path}: edits {path}, which is not an upstream file")
                write_file(work / path, series.originals[path])
            if each.diff:
                try:
                    git.git(work, "apply", "--whitespace=nowarn", stdin=each.diff)
                except RigError as error:
                    raise RigError(f"{each.path} does not apply: {error}") from None
            change = {path: read_file(work / path) for path in each.edits}
            for path in each.adds:
                if path in added or upstream(path):
                    raise RigError(f"{each.path}: adds {path}, which exists by then")
                change[path] = read_file(checkout / path)
                if change[path] is None:
                    raise RigError(f"{each.path}: adds {path}, which is not in the checkout")
                added.add(path)
            for path in {path for path, _ in each.grows}:
                if path not in added - set(each.adds):
                    raise RigError(f"{each.path}: grows {path}, which no earlier patch adds")
                change[path] = read_file(checkout / path)
            series.changes.append(change)
    _shrink(series, patch.of_other_bases(checkout, base))
    return series


def on_base(checkout: Path, base: Path) -> Series:
    return assemble(checkout, lambda path: read_file(base / path))


def strays(checkout: Path) -> list[str]:
    """Kernel files and patches that stand in the checkout and are no part of the series."""
    places = [*KERNEL_DIRECTORIES.split(), "patches"]
    if (checkout / ".git").exists():
        found = git.text(checkout, "ls-files", "-coz", "--exclude-standard", *places).split("\0")
    else:
        found = [str(path.relative_to(checkout))
                 for place in places for path in (checkout / place).rglob("*")]
    names = filter(None, map(patch.name_on, patch.series_lines(checkout)))
    known = {patch.SERIES, COVER_LETTER, POSTINGS,
             *(path for base in BASES for each in patch.load(checkout, base) for path in each.adds),
             *(f"{directory}/{name}" for name in names
               for directory in ("patches", *(f"patches/{base}" for base in BASES[1:])))}
    return sorted(path for path in set(found) - known if (checkout / path).is_file())


def refuse_strays(checkout: Path) -> None:
    if paths := strays(checkout):
        raise RigError(f"not named by an 'Adds:' line or by {patch.SERIES}:\n  "
                       + "\n  ".join(paths))


def cover_letter(checkout: Path, series: Series, base: str) -> str:
    """A subject line and a body, with the groups and their patches' numbers filled in."""
    text = (checkout / COVER_LETTER).read_text()
    if not text.startswith("Subject: ") or "@GROUPS@" not in text:
        raise RigError(f"{COVER_LETTER}: needs 'Subject: ...' as its first line, and @GROUPS@")
    lines = []
    for group, members in itertools.groupby(enumerate(series.patches, 1), lambda n: n[1].group):
        numbers = [number for number, _ in members]
        span = "-".join(map(str, sorted({numbers[0], numbers[-1]})))
        lines.append(f"  {span:9} {group}")
    return text.replace("@GROUPS@", "\n".join(lines)).replace("@BASE@", base)


def emit(series: Series, output: Path, cover: str = "") -> list[Path]:
    """Replace the patches in output with git format-patch's rendering of the series.

    The cover letter is not named *.patch, since git am would stop at it.
    """
    output.mkdir(parents=True, exist_ok=True)
    for old in *output.glob("*.patch"), *output.glob("0000-*"):
        old.unlink()
    with tempfile.TemporaryDirectory() as name:
        repo = Path(name)
        git.init(repo)
        # As in the kernel's .gitattributes: hunk headers then name functions, not labels.
        write_file(repo / ".git/info/attributes", File(b"*.[ch] diff=cpp\n"))
        base = git.commit(repo, None, [("base", series.originals)])
        tip = git.commit(repo, base, series.commits())
        git.git(repo, *git.as_author(), "format-patch", "--quiet", "--zero-commit",
                "--no-signature", "--no-renames", *["--cover-letter"] * bool(cover),
                "-o", output.resolve(), f"{base}..{tip}")
    if cover:
        blank = output / "0000-cover-letter.patch"
        subject, _, body = cover.removeprefix("Subject: ").partition("\n")
        blank.with_suffix(".txt").write_text(
            blank.read_text().replace("*** SUBJECT HERE ***", subject)
            .replace("*** BLURB HERE ***", body.strip("\n")))
        blank.unlink()
    return sorted(output.glob("*.patch"))
