# SPDX-License-Identifier: GPL-2.0
"""The checks of 'make lint'. Each returns its findings as text, which is empty if it passes."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig.base import base, cache, step
from rig.base.common import BASES, CHECKOUT, RigError, default_base, say
from rig.build import farm, kconfig, kernel
from rig.build.userspace import Userspace
from rig.commands import layers
from rig.series import git, series

BENCH_MODULE = "bench/module"
TOOL = "tools/perfbuf"
MOST_LINES = 600
SPARSE_SUITE = "forky"

# Part of a patch's name, and the checkpatch check that it cannot meet.
EXCEPTIONS = [
    ("test-module-that-crashes", "AVOID_BUG"),  # Calling BUG() is its job.
    ("tools-perfbuf-", "CAMELCASE"),            # The names of ELF's types.
    ("serr-and-iochk", "CAMELCASE"),            # A parameter that hpwdt has already.
    ("declare-logs", "MACRO_ARG_REUSE"),        # The arguments are a type and its member.
    # The argument is a loop's variable.
    ("options-of-a-log-of-events", "MACRO_ARG_REUSE,MACRO_ARG_PRECEDENCE"),
    ("fault-by-nmi", "ARCH_INCLUDE_LINUX"),     # <linux/nmi.h> does not always include it.
    ("plants-warnings", "SPACING"),             # TRACE_INCLUDE_PATH is no division.
    ("module-for-intel-pt", "SPACING"),         # Nor is an asm's %l a remainder.
    ("tries-real-hardware", "AVOID_EXTERNS"),   # They are in the file's own assembly.
    # These files are shared with 6.12, which has no kzalloc_obj() and no const sysctl tables.
    ("add-perf_buffer_alloc", "ALLOC_WITH_SIZEOF"),
    ("file-operations-of-a-held-buffer", "ALLOC_WITH_SIZEOF"),
    ("buffers-as-elf-notes", "ALLOC_WITH_SIZEOF"),
    ("account-the-memory-of-held-buffers", "CONST_STRUCT"),
    ("pin-only-the-buffers", "CONST_STRUCT"),
]


def _findings(command: Sequence[str | Path], files: Sequence[str | Path],
              cwd: Path = CHECKOUT) -> str:
    if not files:
        return ""
    done = subprocess.run([*command, *files], cwd=cwd, env=step.environment(), text=True,
                          errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return (done.stdout or f"exit status {done.returncode}") if done.returncode else ""


def _sparse() -> str:
    """Mainline refuses Debian 12's sparse, so a later one is built for it."""
    def fill(directory: Path) -> None:
        step.run("download sparse", [CHECKOUT / "rig/debian.sh", "source", SPARSE_SUITE, "sparse"],
                 cwd=directory, env=os.environ)
        step.run("unpack it", ["tar", "--strip-components=1", "-xf", *directory.glob("*.orig.*z")],
                 cwd=directory)
        step.run("build it", ["make", step.JOBS, "sparse"], cwd=directory)

    if default_base() == BASES[0]:
        return "sparse"
    return str(cache.once(cache.root() / "debian/sparse", fill) / "sparse")


class Checks:
    def __init__(self) -> None:
        self.base = base.pristine()
        self.series = series.on_base(CHECKOUT, self.base)
        listed = git.text(CHECKOUT, "ls-files", "-coz", "--exclude-standard").split("\0")
        self.files = sorted(path for path in set(listed) if (CHECKOUT / path).is_file())

    def _named(self, pattern: str) -> list[str]:
        return [path for path in self.files if re.fullmatch(pattern, path)]

    def strays(self) -> str:
        series.refuse_strays(CHECKOUT)
        return ""

    def patch_sizes(self) -> str:
        """Lines of kernel code that each patch adds."""
        findings = ""
        for each in self.series.patches:
            parts = re.findall(rb"^diff --git a/(\S+)(.*?)(?=^diff --git |\Z)", each.diff,
                               re.M | re.S)
            lines = {path.decode(): diff.count(b"\n+") - 1 for path, diff in parts}
            lines |= {path: (CHECKOUT / path).read_bytes().count(b"\n") for path in each.adds}
            size = sum(count for path, count in lines.items()
                       if not path.startswith(kernel.NOT_INPUTS))
            if size > MOST_LINES:
                findings += f"{each.path}: {size} lines of kernel code; split it\n"
        return findings

    def uapi_headers(self) -> str:
        """As headers_install leaves them: each compiles alone, as C90."""
        include = Userspace(self.base, self.series.files()).headers() / "include"
        headers = [include / path.removeprefix("include/uapi/") for path in self.series.added()
                   if path.startswith("include/uapi/")]
        return (_findings(["gcc", "-std=c90", "-Wall", "-Wextra", "-Werror", "-fsyntax-only",
                           "-isystem", include, "-xc"], headers)
                + _findings(["perl", self.base / "usr/include/headers_check.pl", include,
                             *["x86"] * (default_base() == BASES[0])], headers))

    def checkpatch(self) -> str:
        command = [f"{self.base}/scripts/checkpatch.pl", "--strict", "--quiet", "--show-types",
                   f"--root={self.base}", "--no-signoff", "--ignore=FILE_PATH_CHANGES"]
        # Checkpatch leaves a list of words in its directory, and takes any .git for the kernel's.
        elsewhere = cache.root() / "checkpatch"
        elsewhere.mkdir(exist_ok=True)

        def check(path: Path) -> str:
            kind = "--patch" if path.suffix == ".patch" else "--file"
            extra = [f"--ignore={check}" for name, check in EXCEPTIONS
                     if name in path.name.lower()]
            findings = _findings([*command, *extra, "--showfile", kind], [path], elsewhere)
            return findings and f"== {path.name}\n{findings}"

        programs = self._named(r"(bench|rig/initramfs|tests)/.*\.[ch]")
        with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(step.CPUS) as pool:
            return "".join(pool.map(check, [*series.emit(self.series, Path(directory)),
                                            *(CHECKOUT / path for path in programs)]))

    def kernel_doc(self) -> str:
        return _findings([f"{self.base}/scripts/kernel-doc", "-none", "-Wall", "-Werror"],
                         [path for path in self.series.added() if path.endswith((".c", ".h"))])

    def sparse_and_w1(self) -> str:
        sources = [path for path in kernel.sources(self.series.files())
                   if path in self.series.added()]
        if not sources:
            return ""
        objects = [path.removesuffix(".c") + ".o" for path in sources]
        with farm.workplace(self.base, "lint", self.series.files()) as work:
            kconfig.configure(work, kconfig.wanted("guest"), self.series.files())
            make = ["make", step.JOBS, "--output-sync", "W=1", f"CHECK={_sparse()}"]
            step.run("prepare for sparse", [*make, "prepare"], cwd=work / "obj")
            with tempfile.TemporaryDirectory() as copy:
                shutil.copytree(CHECKOUT / BENCH_MODULE, copy, dirs_exist_ok=True)
                module = step.run("check the benchmark module",
                                  [*make, "C=1", f"M={copy}", "bench.o"],
                                  cwd=work / "obj").replace(copy, BENCH_MODULE)
            for name in objects:
                (work / "obj" / name).unlink(missing_ok=True)
            output = step.run("compile with sparse and W=1", [*make, "C=1", *objects],
                              cwd=work / "obj").replace(f"{work}/source/", "")
        # Mainline names a module's files from the module's directory.
        output += re.sub(r"(?m)(^|CHECK +)(\./)?(?=bench\w*\.[ch])", rf"\1{BENCH_MODULE}/", module)
        unchecked = [f"{path}: sparse did not run" for path in [*sources, f"{BENCH_MODULE}/bench.c"]
                     if not re.search(rf"CHECK +{re.escape(path)}$", output, re.M)]
        # Sparse has complaints about upstream's headers too; the compiler's all count.
        ours = (*self.series.added(), BENCH_MODULE)
        return "\n".join(unchecked + [
            line for line in output.splitlines()
            if re.search("warning:|error:", line) and (line.startswith(ours) or "[-W" in line)])

    def _objects_in(self, folder: str) -> list[str]:
        return [path.removeprefix(f"{folder}/").removesuffix(".c") for path in self.series.added()
                if path.startswith(f"{folder}/") and path.endswith(".c")]

    def layers(self) -> str:
        """By the symbols of the objects. The kernel's are those that sparse_and_w1 has left."""
        with farm.workplace(self.base, "lint", self.series.files()) as work:
            found = layers.findings(layers.KERNEL, work / "obj" / layers.KERNEL_FOLDER,
                                    self._objects_in(layers.KERNEL_FOLDER))
        with tempfile.TemporaryDirectory() as obj:
            step.run("compile the tool", ["make", step.JOBS, "-C", CHECKOUT / TOOL, f"O={obj}",
                                          "CFLAGS=-O0 -Werror"])
            # check/ has programs of their own.
            objects = [name for name in self._objects_in(TOOL) if not name.startswith("check/")]
            return found + layers.findings(layers.TOOL, Path(obj), objects,
                                           layers.EXITS)

    def shellcheck(self) -> str:
        return _findings(["shellcheck"], self._named(r".*\.sh|\.ci/run|.*/bash-completion/.*"))

    def flake8(self) -> str:
        return _findings([sys.executable, "-m", "flake8"], self._named(r".*\.py"))

    def mypy(self) -> str:
        return _findings([sys.executable, "-m", "mypy", "--strict"],
                         self._named(r"(rig|bench)/.*\.py"))


def main() -> None:
    checks = Checks()
    every: list[Callable[[], str]] = [checks.strays, checks.shellcheck, checks.flake8, checks.mypy,
                                      checks.patch_sizes, checks.kernel_doc, checks.uapi_headers,
                                      checks.checkpatch, checks.sparse_and_w1, checks.layers]
    failed = []
    for check in every:
        try:
            findings = check()
        except RigError as error:
            findings = str(error)
        say(f"{check.__name__}: FAILED\n{findings}" if findings else f"{check.__name__}: ok")
        if findings:
            failed.append(check.__name__)
    if failed:
        raise RigError(f"lint failed: {', '.join(failed)}")
