# SPDX-License-Identifier: GPL-2.0
"""Build a kernel and its modules."""

import os
import shutil
from pathlib import Path

from rig.base import cache, step
from rig.base.common import Files, RigError, linux_version, read_file, say, write_file
from rig.build import farm, kconfig, flavor as flavors

NOT_INPUTS = ("tools/", "Documentation/", "MAINTAINERS")


def inputs(files: Files) -> Files:
    return {path: file for path, file in files.items()
            if not path.startswith(NOT_INPUTS) or path.startswith("tools/objtool/")}


def sources(files: Files) -> list[str]:
    """The C files of an x86 kernel proper. A sample program includes libc's headers."""
    return [path for path, file in inputs(files).items()
            if path.endswith(".c") and not path.startswith("arch/arm64/")
            and file and b"#include <stdio.h>" not in file.data]


def _collect(obj: Path, result: Path) -> None:
    for name in ("arch/x86/boot/bzImage", "vmlinux", ".config"):
        shutil.copy(obj / name, result)
    step.run("install the modules", ["make", f"INSTALL_MOD_PATH={result}", "modules_install"],
             cwd=obj)
    for to_build_directory in result.glob("lib/modules/*/build"):
        to_build_directory.unlink()


def build(base: Path, flavor: str, files: Files) -> Path:
    """A directory with bzImage, vmlinux, .config, lib/modules/, and sample programs in bin/.

    If there are notes for gcov, they are in gcov/.
    """
    if flavor == "stock" and (ready := os.environ.get("PERFBUF_STOCK_DIR")):
        for name in ("bzImage", "vmlinux"):
            if not Path(ready, name).is_file():
                raise RigError(f"PERFBUF_STOCK_DIR={ready}: has no {name}")
        return Path(ready).resolve()
    files = {} if flavor == "stock" else inputs(files)
    options = kconfig.wanted(flavor, linux_version(read_file(base / "Makefile")))
    added = {path: file for path, file in files.items() if not (base / path).exists()}
    variables = flavors.variables(flavors.FLAVORS[flavor], added)

    def fill(result: Path) -> None:
        with farm.workplace(base, flavors.FLAVORS[flavor].built_with or flavor, files) as work:
            obj = work / "obj"
            kconfig.configure(work, options, files)
            kconfig.check(obj / ".config", options)
            output = step.run(f"build the {flavor} kernel",
                              ["make", step.JOBS, *variables, "bzImage", "modules"], cwd=obj)
            for line in output.splitlines():
                if "warning:" in line.lower():
                    say(line.removeprefix(f"{work}/source/"))
            _collect(obj, result)
            for notes in (Path(path).with_suffix(".gcno") for path in added):
                write_file(result / "gcov" / notes, read_file(obj / notes))
            (result / "bin").mkdir()
            for program in (obj / path.removesuffix(".c") for path in files):
                if program.is_relative_to(obj / "samples") and program.is_file() \
                        and os.access(program, os.X_OK):
                    shutil.copy(program, result / "bin")

    return cache.result(f"kernel-{flavor}", (base, options, files, variables), fill)
