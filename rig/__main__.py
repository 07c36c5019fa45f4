# SPDX-License-Identifier: GPL-2.0
"""The commands behind the Makefile's targets."""

import os
import sys
from pathlib import Path

from rig import base, cache, series, tree, writeback
from rig.common import BUILD, CHECKOUT, RigError, digest, link, say


def _chosen_tree() -> Path | None:
    name = os.environ.get("TREE")
    return Path(name).expanduser().resolve() if name else None


def make_series() -> None:
    applied = series.on_base(CHECKOUT, base.pristine())
    series.refuse_strays(CHECKOUT, applied)
    say(f"{len(series.emit(applied, BUILD / 'series'))} patches in build/series")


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
    if not written:
        say("Nothing to write back")


COMMANDS = {"series": make_series, "tree": make_tree, "writeback": make_writeback}


def main() -> int:
    if len(sys.argv) != 2 or sys.argv[1] not in COMMANDS:
        print(f"usage: python3 -m rig {'|'.join(COMMANDS)}", file=sys.stderr)
        return 2
    try:
        COMMANDS[sys.argv[1]]()
    except (RigError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
