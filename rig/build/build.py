# SPDX-License-Identifier: GPL-2.0
"""Build everything for a flavour, and link build/ to the results."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig.base import base, cache
from rig.base.common import BUILD, CHECKOUT, RigError, bundle_link, default_base, link, say
from rig.build import bundle, kernel
from rig.build.userspace import Userspace
from rig.series import series


def emulator() -> Path:
    cache.root().mkdir(parents=True, exist_ok=True)
    env = {name: value for name, value in os.environ.items()
           if name not in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS")}
    done = subprocess.run([CHECKOUT / "rig/qemu/build.sh", cache.root()], env=env, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if done.returncode:
        raise RigError("QEMU could not be built")
    return Path(done.stdout.strip())


def _tools(user: Userspace, with_perf: bool) -> dict[str, Path]:
    tools = {"selftests": user.selftests()}
    if user.touches("tools/perfbuf/"):
        tools["perfbuf"] = user.perfbuf()
    if with_perf and user.touches("tools/perf/"):
        tools["perf"] = user.perf()
    return tools


def build(flavor: str, with_perf: bool = True, version: str | None = None) -> Path:
    """Return the flavour's bundle, which is also build/FLAVOR, or build/FLAVOR-VERSION."""
    version = version or default_base()
    name = bundle_link(flavor, version)
    # Read the checkout after the wait, or old inputs would undo the build that we waited for.
    with cache.locked(cache.root() / "work" / name.name):
        result = _build(flavor, with_perf, version)
        link(name, result)
    return result


def _build(flavor: str, with_perf: bool, version: str) -> Path:
    cache.prune()
    with ThreadPoolExecutor() as pool:
        qemu = pool.submit(emulator)
        pristine = base.pristine(version)
        applied = series.on_base(CHECKOUT, pristine)
        if strays := series.strays(CHECKOUT):
            say(f"Not in the series, so not built: {' '.join(strays[:5])}"
                + (f" and {len(strays) - 5} more" if strays[5:] else ""))
        linux = pool.submit(kernel.build, pristine, flavor, applied.files())
        user = Userspace(pristine, applied.files())
        try:
            parts = [*_tools(user, with_perf).values(),
                     *map(user.program, sorted(CHECKOUT.glob("tests/programs/*.c")))]
            agent = user.program(CHECKOUT / "rig/initramfs/agent.c") / "bin/agent"
            parts.append(linux.result())
        except RigError as error:
            if not (linux.done() and qemu.done()):
                say(f"{error}\nLetting the other builds finish.")
            raise
        return bundle.make(parts, agent, qemu.result())


def publish(result: Path) -> None:
    """Give a bundle's main files their short names in build/."""
    for name, path in {"bzImage": "bzImage", "vmlinux": "vmlinux", "perfbuf": "bin/perfbuf",
                       "perf": "bin/perf-patched",
                       "qemu-system-x86_64": "qemu-system-x86_64"}.items():
        if (result / path).exists():
            link(BUILD / name, result / path)
        else:
            (BUILD / name).unlink(missing_ok=True)
