# SPDX-License-Identifier: GPL-2.0
"""The pristine kernel source: a private copy in the cache, which nothing writes to."""

import os
from pathlib import Path

from rig.base import cache, step
from rig.base.common import (BASES, CHECKOUT, RigError, default_base, digest, linux_version,
                             read_file)

# Debian 12 installs the source of the default base. The others' come from these suites.
SUITES = {"7.3": "trixie-backports"}


def _debian_tarball(version: str) -> Path:
    name = f"usr/src/linux-source-{version}.tar.xz"
    if version not in SUITES:
        return Path("/", name)

    def fill(directory: Path) -> None:
        step.run(f"download Linux {version}", [CHECKOUT / "rig/debian.sh", "download",
                                               SUITES[version], f"linux-source-{version}"],
                 cwd=directory, env=os.environ)
        package, = directory.glob("*.deb")
        step.run("unpack the package", ["dpkg-deb", "--extract", package, directory])
        package.unlink()

    return cache.once(cache.root() / "debian" / f"linux-{version}", fill) / name


def _check_version(tree: Path, origin: Path, wanted: str) -> None:
    version = linux_version(read_file(tree / "Makefile"))
    if not version:
        raise RigError(f"{origin}: not a Linux source tree")
    if version != wanted:
        raise RigError(f"{origin}: is Linux {version}, and {wanted}.y is needed"
                       + (f"; or set BASE={version}" if version in BASES else ""))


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


def pristine(version: str | None = None) -> Path:
    """The source of a version, by default $BASE. $KERNEL can name that one's in place of Debian."""
    wanted = version or default_base()
    named = wanted == default_base() and os.environ.get("KERNEL")
    origin = Path(named or _debian_tarball(wanted)).expanduser().resolve()
    if not origin.exists():
        raise RigError(f"{origin}: not found; set KERNEL to a {wanted}.y tree or tarball")
    if origin.is_dir():
        _check_version(origin, origin, wanted)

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
            _check_version(copy, origin, wanted)

    copy = cache.once(cache.root() / "base" / _fingerprint(origin), fill)
    _check_version(copy, origin, wanted)
    return copy
