# SPDX-License-Identifier: GPL-2.0
"""Build the series' user-space programs, and the tests' own, against the patched headers."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from rig.base import cache, step
from rig.base.common import CHECKOUT, Files
from rig.build import farm

SELFTESTS = "tools/testing/selftests/perf_events"
PERF_WITHOUT = ("LIBPERL LIBPYTHON SLANG GTK2 LIBUNWIND LIBBPF BPF_SKEL LIBCRYPTO LIBNUMA LIBAUDIT "
                "JVMTI LIBBABELTRACE LIBPFM4 CAPSTONE LIBLLVM LIBDEBUGINFOD LIBCAP JEVENTS SDT "
                "DEMANGLE SHELLCHECK PERF_READ_VDSO32 PERF_READ_VDSOX32 RUST")


class Userspace:
    """Each method returns a directory of the cache, with the programs in its bin/."""

    def __init__(self, base: Path, files: Files) -> None:
        self.base = base
        self.files = files

    def touches(self, prefix: str) -> bool:
        return any(path.startswith(prefix) for path in self.files)

    def _result(self, name: str, inputs: str, fill: Callable[[Path, Path], None]) -> Path:
        """Run fill(work, result) if the series' files that match inputs are new to the cache."""
        def locked_fill(result: Path) -> None:
            (result / "bin").mkdir()
            with farm.workplace(self.base, "userspace", self.files) as work:
                fill(work, result)

        used = {path: file for path, file in self.files.items() if re.search(inputs, path)}
        return cache.result(name, (self.base, used), locked_fill)

    def headers(self) -> Path:
        """The UAPI headers, in include/."""
        def fill(work: Path, result: Path) -> None:
            step.run("install the headers", ["make", step.JOBS, f"O={work}/obj", "headers"],
                     cwd=work / "source")
            shutil.copytree(work / "obj/usr/include", result / "include",
                            ignore=shutil.ignore_patterns(".*"))

        return self._result("headers", "/uapi/", fill)

    def selftests(self) -> Path:
        """The selftests, installed in selftests/, and the names of the tests in selftests.list."""
        include = self.headers() / "include"

        def fill(work: Path, result: Path) -> None:
            with tempfile.TemporaryDirectory(dir=work) as obj:
                make = ["make", "-s", "-C", f"{work}/source/{SELFTESTS}", f"OUTPUT={obj}",
                        f"KHDR_INCLUDES=-isystem {include}"]
                step.run("build the selftests",
                         [*make, step.JOBS, f"INSTALL_PATH={result}/selftests", "install"])
                listed = step.run("list the selftests", [*make, "emit_tests"])
            names = re.findall(r"^:(\S+)$", listed, re.M)
            (result / "selftests.list").write_text("\n".join(names))

        return self._result("selftests", "/uapi/|^tools/(?!perf/|perfbuf/)", fill)

    def perfbuf(self) -> Path:
        """The command, and in lib/ and include/ the library with its headers."""
        def fill(work: Path, result: Path) -> None:
            source = work / "source/tools/perfbuf"
            with tempfile.TemporaryDirectory(dir=work) as obj:
                step.run("build perfbuf", ["make", step.JOBS, "-C", source, f"O={obj}"])
                for program in "perfbuf", "perfbuf-known":
                    shutil.copy(f"{obj}/{program}", result / "bin")
                (result / "lib").mkdir()
                shutil.copy(f"{obj}/libperfbuf.a", result / "lib")
            shutil.copytree(source / "include", result / "include")

        return self._result("perfbuf", "/uapi/|^tools/(?!perf/|testing/)", fill)

    def perf(self) -> Path:
        def fill(work: Path, result: Path) -> None:
            obj = work / "obj-perf"
            obj.mkdir(exist_ok=True)
            step.run("build perf", ["make", step.JOBS, "-C", work / "source/tools/perf", f"O={obj}",
                                    "WERROR=0", "DEBUG=0",
                                    *(f"NO_{name}=1" for name in PERF_WITHOUT.split())])
            shutil.copy(obj / "perf", result / "bin/perf-patched")

        return self._result("perf", "/uapi/|^tools/(?!perfbuf/|testing/)", fill)

    def program(self, source: Path) -> Path:
        """A static program from one C file, with the flags of its '// build:' comments."""
        text = source.read_text()
        flags = shlex.split(" ".join(re.findall(r"^// build: (.*)", text, re.M)))
        flags += ["-isystem", f"{self.headers()}/include"]
        if "-lperfbuf" in flags:
            flags += [f"-I{self.perfbuf()}/include", f"-L{self.perfbuf()}/lib"]
        headers = [path.read_bytes() for path in sorted(source.parent.glob("*.h"))]

        def fill(result: Path) -> None:
            (result / "bin").mkdir()
            step.run(f"build {source.stem}",
                     ["gcc", "-static", "-O2", "-Wall", "-Werror", source.relative_to(CHECKOUT),
                      "-o", result / "bin" / source.stem, *flags], cwd=CHECKOUT)

        return cache.result(f"program-{source.stem}", (text, headers, flags), fill)
