# SPDX-License-Identifier: GPL-2.0
"""Git plumbing, shielded from the user's settings so that its output is the same for all."""

import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from rig.base.common import CHECKOUT, File, Files, RigError


def git(repo: Path, *args: str | Path, stdin: bytes = b"") -> bytes:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(repo.resolve().parent)}
    done = subprocess.run(["git", "-C", repo, *args], input=stdin, env=env, capture_output=True)
    if done.returncode:
        raise RigError(f"git {args[0]} in {repo}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def text(repo: Path, *args: str | Path) -> str:
    return git(repo, *args).decode().strip()


def init(repo: Path) -> None:
    git(repo, "init", "--quiet", "--template=", "--initial-branch=series")
    git(repo, "config", "core.compression", "0")
    git(repo, "config", "gc.auto", "0")


def author() -> str:
    """The user, or for one whom git does not know, the author of the checkout's last commit."""
    for args in (["var", "GIT_AUTHOR_IDENT"], ["log", "-1", "--format=%an <%ae>"]):
        done = subprocess.run(["git", "-C", CHECKOUT, *args], capture_output=True, text=True)
        if done.returncode == 0:
            return done.stdout.rpartition(">")[0] + ">"
    return "perfbuf <perfbuf@localhost>"


def as_author() -> list[str]:
    """Options for a command that wants to know the user."""
    name, _, address = author().rstrip(">").partition(" <")
    return ["-c", f"user.name={name}", "-c", f"user.email={address}"]


def read(repo: Path, revision: str, path: str) -> File | None:
    entry = text(repo, "ls-tree", revision, "--", path).split()
    if not entry:
        return None
    if not entry[0].startswith("100"):
        raise RigError(f"{path}: only regular files can be part of a patch")
    return File(git(repo, "cat-file", "blob", entry[2]), entry[0] == "100755")


def commit(repo: Path, parent: str | None, commits: Sequence[tuple[str, Files]]) -> str:
    """Store a chain of (message, changes), leaving the work tree alone. Return its tip."""
    def data(content: bytes) -> bytes:
        return b"data %d\n%s\n" % (len(content), content)

    ref = "refs/perfbuf/import"
    header = f"commit {ref}\ncommitter {author()} {int(time.time())} +0000\n".encode()
    stream = [f"reset {ref}\n".encode(), f"from {parent}\n".encode() if parent else b""]
    for message, changes in commits:
        stream += [header, data(message.encode())]
        for path, file in changes.items():
            if file is None:
                stream.append(f"D {path}\n".encode())
            else:
                mode = "100755" if file.executable else "100644"
                stream += [f"M {mode} inline {path}\n".encode(), data(file.data)]
    git(repo, "fast-import", "--quiet", "--force", stdin=b"".join(stream))
    return text(repo, "rev-parse", ref)
