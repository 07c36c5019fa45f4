# SPDX-License-Identifier: GPL-2.0
"""What every part of the rig shares: places, files as values, and the error type."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / "build"
# The versions of Linux that the series is for. The first is the default.
BASES = ("6.12", "7.3")


class RigError(Exception):
    """A failure whose message is all that the user needs."""


@dataclass(frozen=True)
class File:
    data: bytes
    executable: bool = False


# Files by relative path. None stands for a file that is absent or deleted.
Files = dict[str, File | None]


def choice(variable: str, choices: tuple[str, ...]) -> str:
    """The value of a variable of make. The first choice is the default."""
    value = os.environ.get(variable) or choices[0]
    if value not in choices:
        raise RigError(f"{variable}={value}: must be one of {', '.join(choices)}")
    return value


def default_base() -> str:
    return choice("BASE", BASES)


def bundle_link(flavor: str, base: str) -> Path:
    return BUILD / (flavor if base == BASES[0] else f"{flavor}-{base}")


def linux_version(makefile: File | None) -> str | None:
    """Such as '6.12', from the top Makefile of a source tree."""
    found = makefile and re.search(rb"^VERSION = (\d+)\nPATCHLEVEL = (\d+)$", makefile.data, re.M)
    return b".".join(found.groups()).decode() if found else None


def say(message: str) -> None:
    print(f"{message}\n", end="", flush=True)


def exit_status(command: Callable[[], object]) -> int:
    """Run a command. An error that the user can act on is a message, and no traceback."""
    try:
        command()
    except (RigError, OSError) as error:
        print(f"error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def digest(*parts: object) -> str:
    """A short name for values that have a stable repr()."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def tail(log: Path, lines: int = 30) -> str:
    """The end of a log, and where to find the rest."""
    last = log.read_text(errors="replace").splitlines()[-lines:]
    return "\n".join([*last, f"Full log: {log}"])


def read_file(path: Path) -> File | None:
    if not path.is_file():
        return None
    return File(path.read_bytes(), bool(path.stat().st_mode & 0o100))


def write_file(path: Path, file: File | None) -> None:
    """Make path hold file. It is replaced, never written through, and only if it differs."""
    if read_file(path) == file:
        return
    if file is None:
        path.unlink()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".new-", delete=False) as new:
        new.write(file.data)
    os.chmod(new.name, 0o755 if file.executable else 0o644)
    os.replace(new.name, path)


def link(path: Path, target: Path) -> None:
    """Point a symbolic link at target, atomically."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".{path.name}.{os.getpid()}")
    new.unlink(missing_ok=True)
    new.symlink_to(target)
    new.replace(path)
