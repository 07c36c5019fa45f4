# SPDX-License-Identifier: GPL-2.0
"""The commands behind the Makefile's targets."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from rig.base import base, cache
from rig.base.common import (BUILD, CHECKOUT, RigError, bundle_link, default_base, digest,
                             exit_status, link, say)
from rig.build import build
from rig.build.flavor import default_flavor
from rig.commands import coverage, each, lint, matrix
from rig.series import postings, series, tree, writeback
from rig.vm import machine

SHELL_SECONDS = 8 * 3600


def _chosen_tree() -> Path | None:
    name = os.environ.get("TREE")
    return Path(name).expanduser().resolve() if name else None


def make_series() -> None:
    applied = series.on_base(CHECKOUT, base.pristine())
    series.refuse_strays(CHECKOUT)
    cover = series.cover_letter(CHECKOUT, applied, default_base())
    count = len(series.emit(applied, BUILD / "series", cover))
    say(f"A cover letter and {count} patches for Linux {default_base()} are in build/series")
    count = postings.emit(CHECKOUT, applied, default_base(), BUILD / "postings")
    say(f"The same as {count} postings are in build/postings")


def make_tree() -> None:
    pristine = base.pristine()
    own = cache.root() / "trees" / digest(CHECKOUT, pristine)
    directory = _chosen_tree() or own
    with cache.locked(own):
        tree.update(CHECKOUT, pristine, directory)
    if directory == own:
        link(BUILD / "tree", own)
    say(f"The series is applied in {'build/tree' if directory == own else directory}")


def make_writeback() -> None:
    directory = _chosen_tree() or (BUILD / "tree").resolve()
    if not directory.is_dir():
        raise RigError(f"{directory}: no such tree; 'make tree' creates it")
    written = writeback.write_back(CHECKOUT, directory)
    for path, file in written.items():
        say(f"  {'wrote' if file else 'removed'} {path}")
    for path in written:
        for port in CHECKOUT.glob(f"patches/*/{path.removeprefix('patches/')}"):
            say(f"  {port.relative_to(CHECKOUT)} may need the same change")
    if not written:
        say("Nothing to write back")


def make_shell() -> None:
    share = BUILD / "share"
    share.mkdir(exist_ok=True)
    say("/share is build/share. Leave with 'exit', or Ctrl-A X; Ctrl-A C gives QEMU's monitor.")
    bundle = bundle_link(default_flavor(), default_base()).resolve()
    command = machine.command(bundle, share, machine.PT_CPU, 2, 512,
                              f"quiet rig_shell=1 {os.environ.get('APPEND', '')}", SHELL_SECONDS)
    qemu = subprocess.run([*command, "-serial", "mon:stdio"], stderr=subprocess.PIPE, text=True)
    if qemu.returncode:
        raise RigError(f"the guest failed, or ran out of time:\n{qemu.stderr[-500:]}")


COMMANDS: dict[str, Callable[[], None]] = {
    "build": lambda: build.publish(build.build(default_flavor())),
    "build-demo": lambda: build.publish(build.build(default_flavor(), with_perf=False)),
    "build-each": each.main,
    "build-matrix": matrix.link_all,
    "build-counting-tool": coverage.build_tool,
    "kernel-coverage": coverage.of_kernel,
    "library-coverage": coverage.of_library,
    "lint": lint.main,
    "series": make_series,
    "shell": make_shell,
    "tree": make_tree,
    "writeback": make_writeback,
}


def main() -> int:
    if len(sys.argv) != 2 or sys.argv[1] not in COMMANDS:
        print(f"usage: python3 -m rig {'|'.join(COMMANDS)}", file=sys.stderr)
        return 2
    return exit_status(COMMANDS[sys.argv[1]])


if __name__ == "__main__":
    sys.exit(main())
