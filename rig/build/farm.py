# SPDX-License-Identifier: GPL-2.0
"""A patched source tree made of hard links to the base, for building in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.base import cache, step
from rig.base.common import File, Files, read_file, write_file


def _sync(work: Path, base: Path, files: Files) -> None:
    """Touch only the files whose content is wrong, so that make rebuilds little."""
    source = work / "source"
    if not source.is_dir():
        cache.create(source, lambda new: step.run("link the source",
                                                  ["cp", "-al", f"{base}/.", new]))
    # Noted first: after an interruption the list may be too long, but never too short.
    noted = read_file(work / "touched")
    touched = sorted({*files, *(noted.data.decode().splitlines() if noted else [])})
    write_file(work / "touched", File("\n".join(touched).encode()))
    for path in touched:
        write_file(source / path, files[path] if path in files else read_file(base / path))


def _drop_unfinished(work: Path) -> None:
    """Kbuild writes .NAME.cmd after NAME, so a NAME that is the newer may be cut short."""
    since = (work / "busy").stat().st_mtime_ns
    for command in work.glob("obj*/**/.*.cmd"):
        target = command.with_name(command.name[1:-len(".cmd")])
        if target.is_file() and target.stat().st_mtime_ns > max(since, command.stat().st_mtime_ns):
            target.unlink()


@contextmanager
def workplace(base: Path, name: str, files: Files) -> Iterator[Path]:
    """Lock a directory whose source/ is the base with these files. Objects go in its obj*/."""
    work = cache.root() / "work" / f"{base.name}-{name}"
    with cache.locked(work):
        work.mkdir(exist_ok=True)
        if (work / "busy").exists():
            _drop_unfinished(work)
        (work / "busy").touch()
        _sync(work, base, files)
        yield work
        (work / "busy").unlink()
