# SPDX-License-Identifier: GPL-2.0
"""A bundle: one unchanging directory with all that a guest needs. The guest sees it as /rig."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from rig.base import cache
from rig.base.common import CHECKOUT

CONTENT = ("bzImage", "Image", "vmlinux", ".config", "bin", "lib/modules", "selftests",
           "selftests.list", "gcov")
BUSYBOX = Path("/bin/busybox")


def _share(source: str | Path, target: str | Path) -> None:
    """A hard link outlives the pruning of its source. Files from outside the cache are copied."""
    if Path(source).is_relative_to(cache.root()):
        os.link(source, target)
    else:
        shutil.copy(source, target)


def archive(root: Path, output: Path) -> None:
    """An initramfs of a directory."""
    names = "\n".join([".", *sorted(str(path.relative_to(root)) for path in root.rglob("*"))])
    with output.open("wb") as cpio:
        subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"], cwd=root, check=True,
                       input=names.encode(), stdout=cpio)


def _initramfs(output: Path, scripts: dict[str, bytes], agent: Path, busybox: Path,
               bundle: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        (root / "bin").mkdir()
        shutil.copy(busybox, root / "bin")
        shutil.copy(agent, root / "bin/rig-agent")
        for applet in subprocess.check_output([BUSYBOX, "--list"], text=True).split():
            if applet != "busybox":
                (root / "bin" / applet).symlink_to("busybox")
        for path, script in scripts.items():
            (root / path).write_bytes(script)
            (root / path).chmod(0o755)
        # The same path as on the host, so that a perf.data names files that exist on both.
        (root / "rig").symlink_to(bundle)
        archive(root, output)


def make(parts: list[Path], agent: Path, qemu: Path, busybox: Path = BUSYBOX) -> Path:
    """Merge the results of builds, and add an initramfs and a link to QEMU."""
    scripts = {"init": (CHECKOUT / "rig/initramfs/init.sh").read_bytes(),
               "bin/rig-mounts": (CHECKOUT / "rig/initramfs/mounts.sh").read_bytes()}

    def fill(bundle: Path) -> None:
        for part in parts:
            for name in CONTENT:
                if (part / name).is_dir():
                    shutil.copytree(part / name, bundle / name, copy_function=_share,
                                    dirs_exist_ok=True)
                elif (part / name).exists():
                    _share(part / name, bundle / name)
        (bundle / qemu.name).symlink_to(qemu)
        _initramfs(bundle / "initrd", scripts, agent, busybox, cache.final_name(bundle))

    kernels = [(part / "bzImage").stat().st_mtime for part in parts if (part / "bzImage").exists()]
    return cache.result("bundle", (parts, kernels, agent, qemu, scripts), fill)
