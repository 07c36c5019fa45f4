# SPDX-License-Identifier: GPL-2.0
"""'make each': build the series patch by patch, and boot it at the end of each group."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from rig.base import base, cache, step
from rig.base.common import CHECKOUT, Files, RigError, default_base, say
from rig.build import build, bundle, farm, kconfig, kernel
from rig.build.userspace import SELFTESTS, Userspace
from rig.series import series
from rig.vm import console, machine, mce

# Upstream's, but for one that needs a PMU that counts.
STOCK_TESTS = ("mmap", "sigtrap_threads", "watermark_signal")
# What a boot must find once a file is built in.
EXPECTED = {"kernel/events/perfbuf/fs/perffs.o": "perffs",
            "arch/x86/kernel/cpu/mce/perfbuf.o": "/sys/fs/perf/mce/cpu0",
            "arch/x86/events/intel/pt_param.o": "/sys/fs/perf/pt/cpu0"}
# Kbuild makes no single object there. One patch edits it, and the guest kernel builds the result.
DECOMPRESSOR = "arch/x86/boot/"
# It has no option, as it writes the records that the stock kernel does, only faster.
ALWAYS_BUILT = {"kernel/events/plain.o"}
TOOL = "tools/perfbuf"
ERROR = mce.INTEL_CORRECTED
BOOT_SECONDS = 900
# The selftests have time limits, which must not run out because the host is busy.
OWN_TIME = ("-icount", "shift=0,sleep=off")


def _kernel(pristine: Path, files: Files, options: kconfig.Options) -> Path:
    """A directory with bzImage, and in 'objects' the list of what it is made of."""
    def fill(result: Path) -> None:
        with farm.workplace(pristine, "small", files) as work:
            kconfig.configure(work, options, files, tiny=True)
            step.make_cleanly("build the kernel", work / "obj", "bzImage", "modules")
            shutil.copy(work / "obj/arch/x86/boot/bzImage", result)
            objects = subprocess.check_output(["ar", "t", "vmlinux.a"], cwd=work / "obj")
            for module in (work / "obj/modules.order").read_text().split():
                objects += (work / "obj" / module).with_suffix(".mod").read_bytes()
            (result / "objects").write_bytes(objects)

    return cache.result("each", (pristine, options, files), fill)


def _not_linked(files: Files, built: Path) -> list[str]:
    objects = (built / "objects").read_text().split()
    return [path for path in kernel.sources(files) if path[:-1] + "o" not in objects]


def _compile_alone(pristine: Path, files: Files, sources: list[str]) -> None:
    """For upstream's files that would make the small kernel large."""
    options = kconfig.fragments(["guest", "perfbuf", "alone"], default_base())

    def fill(result: Path) -> None:
        with farm.workplace(pristine, "alone", files) as work:
            kconfig.configure(work, options, files)
            step.make_cleanly(f"compile {' '.join(sources)}", work / "obj",
                              *(path[:-1] + "o" for path in sources))

    cache.result("each-alone", (pristine, options, files, sources), fill)


def _make_tool(pristine: Path, files: Files, directory: str, variable: str) -> Path:
    """A directory with the programs that it makes."""
    inputs = {path: file for path, file in files.items()
              if path.startswith((f"{directory}/", "include/uapi/"))}

    def fill(result: Path) -> None:
        include = Userspace(pristine, files).headers() / "include"
        with farm.workplace(pristine, f"each-{variable}", inputs) as work:
            obj = work / "obj"
            obj.mkdir(exist_ok=True)
            # Most patches add a line to the Makefile, and none changes an object's flags.
            step.make_cleanly(f"build {directory}", work / "source" / directory,
                              "--old-file=Makefile", f"{variable}={obj}",
                              f"KHDR_INCLUDES=-isystem {include}")
            if (obj / "perfbuf").exists():
                shutil.copy(obj / "perfbuf", result)

    return cache.result("each-tool", (pristine, directory, inputs), fill)


def _tools(pristine: Path, files: Files, change: Files) -> None:
    """Those that the patch touches."""
    if any(path.startswith("tools/perf/") for path in change):
        Userspace(pristine, files).perf()
    for directory, variable in (TOOL, "O"), (SELFTESTS, "OUTPUT"):
        if any(path.startswith(f"{directory}/") for path in change):
            _make_tool(pristine, files, directory, variable)


def _initramfs(pristine: Path, tool: Path | None, output: Path) -> None:
    tests = Userspace(pristine, {}).selftests() / "selftests"
    programs = {**{f"selftests/{name}": tests / name for name in STOCK_TESTS},
                **({"bin/perfbuf": tool} if tool else {})}
    loaded = subprocess.check_output(["ldd", *programs.values()], text=True)
    content = {"init": CHECKOUT / "rig/initramfs/each.sh",
               "bin/busybox": Path("/bin/busybox"), "bin/sh": Path("/bin/busybox"), **programs,
               **{path[1:]: Path(path) for path in re.findall(r"(/\S+) \(0x", loaded)}}
    with tempfile.TemporaryDirectory() as root:
        for name, source in content.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, Path(root, name))
        Path(root, "inject").write_text(mce.injector_command(ERROR))
        bundle.archive(Path(root), output)


def _boot(pristine: Path, built: Path, files: Files) -> None:
    """Once these files have a show, it must show an error that is injected."""
    objects = (built / "objects").read_text().split()
    expected = {*(f"{name} 0" for name in STOCK_TESTS),
                *(line for name, line in EXPECTED.items() if name in objects)}
    tool = None
    if f"{TOOL}/cmd/show.c" in files:
        tool = _make_tool(pristine, files, TOOL, "O") / "perfbuf"
        expected |= {"listed mce", f"shown status {ERROR.status:#x}"}
    with tempfile.TemporaryDirectory() as directory:
        _initramfs(pristine, tool, Path(directory, "initrd"))
        log = step.run("boot it", [
            *machine.bare(build.emulator(), machine.PT_CPU, 2, 256, BOOT_SECONDS), "-no-reboot",
            *OWN_TIME, "-serial", "stdio", "-kernel", built / "bzImage",
            "-initrd", f"{directory}/initrd", "-append",
            f"{machine.BOOT} {machine.tell_tsc(OWN_TIME)} panic=-1 perfbuf.pt=64K,user"])
    said = set(re.findall(r"^each: (.*?)\r?$", log, re.M))
    if said != expected or console.trouble(log):
        raise RigError("\n".join([*log.splitlines()[-60:], *console.trouble(log),
                                  f"the boot gave {sorted(said)}, not {sorted(expected)}"]))


def _check_compiled(applied: series.Series, built: Path) -> None:
    """Or a patch could pass because the configuration leaves its file out."""
    if missed := [path for path in _not_linked(applied.files(), built) if path in applied.added()]:
        raise RigError(f"rig/config/small.config does not build {' '.join(missed)}")


def _try_options_off(pristine: Path, applied: series.Series) -> None:
    say("The whole series, with its options off")
    off = kconfig.fragments(["small"], default_base())
    built = _kernel(pristine, kernel.inputs(applied.files()), off)
    ours = {path[:-1] + "o" for path in applied.added() if path.endswith(".c")} - ALWAYS_BUILT
    if linked := ours & set((built / "objects").read_text().split()):
        raise RigError(f"built with the options off: {' '.join(sorted(linked))}")
    _boot(pristine, built, {})


def main() -> None:
    pristine = base.pristine()
    applied = series.on_base(CHECKOUT, pristine)
    options = kconfig.fragments(["small", "perfbuf"], default_base())
    for count, (patch, change) in enumerate(zip(applied.patches, applied.changes), 1):
        say(f"[{count}/{len(applied.patches)}] {patch.subject}")
        files = applied.files(count)
        built = _kernel(pristine, kernel.inputs(files), options)
        if rest := [path for path in _not_linked(change, built)
                    if (pristine / path).exists() and not path.startswith(DECOMPRESSOR)]:
            _compile_alone(pristine, kernel.inputs(files), rest)
        _tools(pristine, files, change)
        if all(later.group != patch.group for later in applied.patches[count:]):
            _boot(pristine, built, files)
    _check_compiled(applied, built)
    _try_options_off(pristine, applied)
