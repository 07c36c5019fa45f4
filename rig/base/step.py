# SPDX-License-Identifier: GPL-2.0
"""Run a build command with its output in a log, showing progress."""

import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from rig.base import cache
from rig.base.common import CHECKOUT, RigError, digest, say, tail

CPUS = len(os.sched_getaffinity(0))
JOBS = f"-j{CPUS}"
PROGRESS_SECONDS = 20


def environment() -> dict[str, str]:
    """Results are shared, so no ARCH, CFLAGS or MAKEFLAGS of the caller's may shape them."""
    kept = {name: os.environ[name] for name in ("HOME", "TMPDIR") if name in os.environ}
    return kept | {"PATH": f"/usr/bin:/usr/sbin:{os.environ['PATH']}", "LC_ALL": "C",
                   "KBUILD_BUILD_USER": "perfbuf", "KBUILD_BUILD_HOST": "rig"}


def run(title: str, command: Sequence[str | Path], cwd: Path | None = None,
        env: Mapping[str, str] | None = None) -> str:
    """Return the command's output, or raise an error that ends with it."""
    logs = cache.root() / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    prefix = f"{re.sub('[ /]', '-', title)}-{digest(CHECKOUT)[:6]}-"
    with tempfile.NamedTemporaryFile(dir=logs, prefix=prefix, suffix=".log", delete=False) as out:
        log = Path(out.name)
        say(f"  {title}")
        started = time.monotonic()
        with subprocess.Popen(command, cwd=cwd, env=env or environment(), close_fds=False,
                              stdin=subprocess.DEVNULL, stdout=out, stderr=out) as process:
            while process.returncode is None:
                try:
                    process.wait(PROGRESS_SECONDS)
                except subprocess.TimeoutExpired:
                    last = log.read_text(errors="replace").strip().rpartition("\n")[2]
                    say(f"  {title}, {time.monotonic() - started:.0f} s: {last.strip()[:70]}")
    output = log.read_text(errors="replace")
    if process.returncode:
        # A parallel make goes on for a while, so the cause may be far from the end.
        causes = [line for line in output.splitlines()[:-30] if "error:" in line][:10]
        raise RigError("\n".join([f"{title} failed: {shlex.join(map(str, command))}",
                                  *causes, tail(log)]))
    log.unlink()
    return output


def make_cleanly(title: str, directory: Path, *arguments: str) -> None:
    """Run make. A warning is an error."""
    output = run(title, ["make", JOBS, *arguments], cwd=directory)
    if warnings := re.findall(r"^.*\bwarning:.*$", output, re.M | re.I):
        raise RigError("\n".join([f"{title}: there are warnings", *warnings]))
