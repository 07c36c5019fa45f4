# SPDX-License-Identifier: GPL-2.0
"""The cache that checkouts share: locks, and directories that appear whole or not at all."""

import fcntl
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.base.common import digest, say

KEEP_SECONDS = 2 * 24 * 3600


def root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("PERFBUF_CACHE") or Path(home) / "perfbuf").resolve()


def final_name(partial: Path) -> Path:
    """What the directory that fill() is given will be called when it is complete."""
    return partial.with_suffix("")


def _beside(directory: Path, suffix: str) -> Path:
    return directory.with_name(directory.name + suffix)


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Have a directory to ourselves."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with _beside(directory, ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another user of {directory}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        # If we are killed, a compiler that outlives us keeps the lock.
        os.set_inheritable(lock.fileno(), True)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)


def create(directory: Path, fill: Callable[[Path], object]) -> None:
    """Create a directory with fill(), so that an interruption leaves no half of it."""
    partial = _beside(directory, ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    fill(partial)
    partial.rename(directory)


def once(directory: Path, fill: Callable[[Path], object]) -> Path:
    """Create a directory with fill(), unless somebody has."""
    if not directory.is_dir():
        with locked(directory):
            if not directory.is_dir():
                create(directory, fill)
    return directory


def result(name: str, inputs: object, fill: Callable[[Path], object]) -> Path:
    """The directory that fill() makes from inputs. It never changes once it exists.

    The module that defines fill() is an input too.
    """
    recipe = Path(fill.__code__.co_filename).read_bytes()
    directory = once(root() / "results" / f"{name}-{digest(inputs, recipe)}", fill)
    os.utime(directory)
    return directory


def prune() -> None:
    """Remove the results that no build has asked for lately."""
    with locked(root() / "results"):
        for path in (root() / "results").glob("*"):
            try:
                if time.time() - path.stat().st_mtime < KEEP_SECONDS:
                    continue
            except FileNotFoundError:  # A build has just renamed it.
                continue
            if path.is_dir():
                shutil.rmtree(path.rename(root() / "results" / f"pruned-{digest(path)}"))
            else:
                path.unlink()
