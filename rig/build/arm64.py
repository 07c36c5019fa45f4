# SPDX-License-Identifier: GPL-2.0
"""Cross-build a bundle for an arm64 guest: the kernel, its modules and the selftests."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from rig.base import base, cache, step
from rig.base.common import CHECKOUT, Files, default_base
from rig.build import bundle, farm, kconfig, kernel
from rig.build.userspace import SELFTESTS
from rig.series import series

COMPILER = "aarch64-linux-gnu-"
VARIABLES = ("ARCH=arm64", f"CROSS_COMPILE={COMPILER}")


def _kernel(pristine: Path, files: Files) -> Path:
    """Image, lib/modules/, and the UAPI headers in include/."""
    options = kconfig.fragments(["arm64"], default_base())

    def fill(result: Path) -> None:
        with farm.workplace(pristine, "arm64", files) as work:
            obj = work / "obj"
            kconfig.configure(work, options, files, VARIABLES, tiny=True)
            kconfig.check(obj / ".config", options)
            step.make_cleanly("build the arm64 kernel", obj, *VARIABLES, "Image", "modules")
            step.run("install its modules and headers",
                     ["make", *VARIABLES, f"INSTALL_MOD_PATH={result}",
                      f"INSTALL_HDR_PATH={result}", "modules_install", "headers_install"], cwd=obj)
            shutil.copy(obj / "arch/arm64/boot/Image", result)
        for to_build_directory in result.glob("lib/modules/*/build"):
            to_build_directory.unlink()

    return cache.result("kernel-arm64", (pristine, options, files), fill)


def _selftests(pristine: Path, files: Files, include: Path) -> Path:
    def fill(result: Path) -> None:
        with farm.workplace(pristine, "userspace", files) as work, \
                tempfile.TemporaryDirectory(dir=work) as obj:
            step.run("build the selftests for arm64",
                     ["make", "-s", step.JOBS, "-C", work / "source" / SELFTESTS, *VARIABLES,
                      f"OUTPUT={obj}", f"KHDR_INCLUDES=-isystem {include}", "USERLDFLAGS=-static",
                      f"INSTALL_PATH={result}/selftests", "install"])

    used = {path: file for path, file in files.items()
            if "/uapi/" in path or path.startswith(SELFTESTS)}
    return cache.result("selftests-arm64", (pristine, used), fill)


def _initramfs_programs() -> Path:
    source = CHECKOUT / "rig/initramfs/agent.c"

    def fill(result: Path) -> None:
        step.run("fetch busybox for arm64",
                 [CHECKOUT / "rig/debian.sh", "download", "bookworm", "busybox-static:arm64"],
                 cwd=result)
        subprocess.run(["dpkg-deb", "-x", *result.glob("*.deb"), result], check=True)
        step.run("build the agent for arm64",
                 [f"{COMPILER}gcc", "-static", "-O2", source, "-o", result / "bin/agent"])

    return cache.result("initramfs-arm64", source.read_bytes(), fill)


def build() -> Path:
    pristine = base.pristine()
    files = series.on_base(CHECKOUT, pristine).files()
    linux, programs = _kernel(pristine, kernel.inputs(files)), _initramfs_programs()
    return bundle.make([linux, _selftests(pristine, files, linux / "include")],
                       programs / "bin/agent", Path("/usr/bin/qemu-system-aarch64"),
                       programs / "bin/busybox")
