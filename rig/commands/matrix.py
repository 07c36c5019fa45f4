# SPDX-License-Identifier: GPL-2.0
"""Link small kernels in the configurations that the guests do not have."""

from pathlib import Path

from rig.base import base, step
from rig.base.common import CHECKOUT, Files, say
from rig.build import farm, kconfig, kernel
from rig.series import series

ARCHITECTURES = {"x86_64": ["ARCH=x86_64"], "i386": ["ARCH=i386"],
                 "arm64": ["ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"]}

# What our options depend on, or have hooks in.
GENERIC = "PERF_EVENTS SYSFS PROC_FS SHMEM BINFMT_ELF COREDUMP ELF_CORE MULTIUSER"
X86 = f"{GENERIC} X86_MCE CPU_SUP_INTEL"

BUFFER = "PERF_BUFFER"
FS = f"{BUFFER} PERF_FS"
THREADS = f"{FS} PERF_THREADS"
PORTABLE = f"{THREADS} PERF_THREADS_PAGEABLE"
ON_X86 = f"{PORTABLE} X86_MCE_PERFBUF PERF_EVENTS_INTEL_PT_RECORDER"
EVERY = f"{ON_X86} PERF_BUFFER_MEM"

# Name, architecture, options. Neighbours differ little, as they share a build directory.
CONFIGURATIONS = [
    ("options off", "x86_64", f"64BIT {X86}"),
    ("buffers alone", "x86_64", f"64BIT {X86} {BUFFER}"),
    ("perffs alone", "x86_64", f"64BIT {X86} {FS}"),
    ("machine checks alone", "x86_64", f"64BIT {X86} {FS} X86_MCE_PERFBUF"),
    ("the recorder alone", "x86_64", f"64BIT {X86} {FS} PERF_EVENTS_INTEL_PT_RECORDER"),
    ("surviving RAM alone", "x86_64", f"64BIT {X86} {FS} PERF_BUFFER_MEM"),
    ("threads alone", "x86_64", f"64BIT {X86} {THREADS}"),
    ("pageable threads alone", "x86_64", f"64BIT {X86} {PORTABLE}"),
    ("all, without SMP", "x86_64", f"64BIT {X86} {EVERY}"),
    ("i386", "i386", f"SMP M686 HIGHMEM4G {X86} {ON_X86}"),
    ("arm64", "arm64", f"{GENERIC} {PORTABLE}"),
]


def _link(pristine: Path, files: Files, name: str, architecture: str, wanted: str) -> None:
    options = {f"CONFIG_{option}": "n" for option in EVERY.split()}
    options |= {f"CONFIG_{option}": "y" for option in wanted.split()}
    variables = ARCHITECTURES[architecture]
    with farm.workplace(pristine, f"tiny-{architecture}", files) as work:
        kconfig.configure(work, options, files, variables, tiny=True)
        kconfig.check(work / "obj/.config", options)
        step.make_cleanly(f"link with {name}", work / "obj", *variables, "vmlinux")


def link_all() -> None:
    pristine = base.pristine()
    files = kernel.inputs(series.on_base(CHECKOUT, pristine).files())
    for count, (name, architecture, wanted) in enumerate(CONFIGURATIONS, 1):
        say(f"[{count}/{len(CONFIGURATIONS)}] {name}")
        _link(pristine, files, name, architecture, wanted)
