# SPDX-License-Identifier: GPL-2.0
"""Debian's programs, unpacked and not installed: their packages would start daemons here."""

import subprocess

from rig.base import cache, step
from rig.base.common import CHECKOUT


def debian(*packages):
    """A directory with their files."""
    def fill(root):
        step.run(f"fetch {packages[0]}",
                 [CHECKOUT / "rig/debian.sh", "download", "bookworm", *packages], cwd=root)
        for package in root.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
            package.unlink()

    return cache.result(f"debian-{packages[0]}", packages, fill)
