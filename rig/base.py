# SPDX-License-Identifier: GPL-2.0
"""The pristine kernel source: a private copy in the cache, which nothing writes to."""

import os
import re
from pathlib import Path

from rig import cache, step
from rig.common import RigError, digest

DEBIAN_TARBALL = "/usr/src/linux-source-6.12.tar.xz"


def _check_version(tree: Path, origin: Path) -> None:
    makefile = tree / "Makefile"
    text = makefile.read_text(errors="replace") if makefile.is_file() else ""
    version = re.search(r"^VERSION = (\d+)\nPATCHLEVEL = (\d+)$", text, re.M)
    if not version:
        raise RigError(f"{origin}: not a Linux source tree")
    if version.groups() != ("6", "12"):
        raise RigError(f"{origin}: is Linux {version[1]}.{version[2]}, and 6.12.y is needed")


def _fingerprint(origin: Path) -> str:
    """Changes when the tarball does, or any file of the tree."""
    def stamp(path: str) -> tuple[str, int, int]:
        status = os.lstat(path)
        return path, status.st_size, status.st_mtime_ns

    if origin.is_file():
        return digest(stamp(str(origin)))
    stamps = []
    for directory, subdirectories, names in os.walk(origin):
        subdirectories[:] = [name for name in subdirectories if name != ".git"]
        stamps += [stamp(f"{directory}/{name}") for name in names]
    return digest(sorted(stamps))


def pristine() -> Path:
    """The source that $KERNEL names, or else Debian's."""
    origin = Path(os.environ.get("KERNEL") or DEBIAN_TARBALL).expanduser().resolve()
    if not origin.exists():
        raise RigError(f"{origin}: not found; set KERNEL to a 6.12.y tree or tarball")
    if origin.is_dir():
        _check_version(origin, origin)

    def fill(copy: Path) -> None:
        if origin.is_dir():
            step.run("copy the kernel source",
                     ["rsync", "-a", "--chmod=u+w", "--exclude=/.git", f"{origin}/", copy])
            if (copy / ".config").exists() or (copy / "include/config").exists():
                step.run("clean the copy", ["make", "mrproper"], cwd=copy)
        else:
            step.run("unpack the kernel source",
                     ["tar", "-xf", origin, "-C", copy, "--strip-components=1", "--no-same-owner",
                      "--checkpoint=5000"], env=step.environment() | {"XZ_OPT": "-T0"})
            _check_version(copy, origin)

    return cache.once(cache.root() / "base" / _fingerprint(origin), fill)
