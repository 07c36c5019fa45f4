# SPDX-License-Identifier: GPL-2.0
"""Build a benchmark program and the module into an initramfs."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from rig.base import base, cache, step
from rig.base.common import CHECKOUT, Files
from rig.build import build, farm, kconfig, kernel
from rig.build.userspace import Userspace
from rig.series import series

MODULE = CHECKOUT / "bench/module"


@functools.cache
def _patched() -> Files:
    return series.on_base(CHECKOUT, base.pristine()).files()


@functools.cache
def bundle(flavor: str) -> Path:
    return build.build(flavor)


@functools.cache
def _module(flavor: str) -> Path:
    files = {} if flavor == "stock" else kernel.inputs(_patched())
    options = kconfig.wanted(flavor)

    def fill(result: Path) -> None:
        with farm.workplace(base.pristine(), flavor, files) as work, \
                tempfile.TemporaryDirectory() as directory:
            kconfig.configure(work, options, files)
            step.run("prepare for modules", ["make", step.JOBS, "modules_prepare"],
                     cwd=work / "obj")
            shutil.copytree(MODULE, directory, dirs_exist_ok=True)
            # A directory that has made no kernel does not know the exports. Loading checks them.
            step.run("build the benchmark module",
                     ["make", f"M={directory}", "KBUILD_MODPOST_WARN=1"], cwd=work / "obj")
            shutil.copy(f"{directory}/bench.ko", result)

    sources = [path.read_bytes() for path in sorted(MODULE.iterdir())]
    headers = {path: file for path, file in files.items() if "include/" in path}
    return cache.result(f"bench-module-{flavor}", (base.pristine(), options, headers, sources),
                        fill) / "bench.ko"


@functools.cache
def initramfs(flavor: str, program: str) -> Path:
    """The program is /init. The archive's bytes depend on nothing but its two files'."""
    built = Userspace(base.pristine(), _patched()).program(CHECKOUT / f"bench/guest/{program}.c")
    content = {"init": built / "bin" / program, "bench.ko": _module(flavor)}

    def fill(result: Path) -> None:
        with tempfile.TemporaryDirectory() as root, (result / "initrd").open("wb") as archive:
            for name, source in content.items():
                os.utime(shutil.copy(source, f"{root}/{name}"), (0, 0))
            subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "--reproducible"],
                           cwd=root, check=True, input="\n".join(content).encode(), stdout=archive)

    return cache.result(f"bench-{program}", content, fill) / "initrd"
