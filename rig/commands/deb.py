# SPDX-License-Identifier: GPL-2.0
"""'make deb': Debian packages of the patched kernel and of the tools."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig.base import base, step
from rig.base.common import (BUILD, CHECKOUT, File, Files, RigError, default_base, exit_status, say,
                             write_file)
from rig.build import farm, kconfig
from rig.build.userspace import Userspace
from rig.commands import matrix
from rig.series import git, series

OUTPUT = BUILD / "deb"
OURS = {f"CONFIG_{name}": "y" for name in matrix.EVERY.split()}
# A distribution's config names keys that only its own builders have. The defaults follow.
KEYS = {"CONFIG_MODULE_SIG_KEY": '"certs/signing_key.pem"', "CONFIG_SYSTEM_TRUSTED_KEYS": '""',
        "CONFIG_SYSTEM_REVOCATION_KEYS": '""'}


def _options(config: Path, pristine: Path) -> kconfig.Options:
    options = kconfig.parse(config.read_text(errors="replace"))
    if options.get("CONFIG_X86_64") != "y":
        raise RigError(f"{config}: not the configuration of an x86-64 kernel")
    for name, default in KEYS.items():
        key = options.get(name, default)
        if key != default and "pkcs11:" not in key and not (pristine / key.strip('"')).exists():
            say(f"{name}={key} is not here; using {default}")
            options[name] = default
    return options | OURS


def _kernel(pristine: Path, files: Files, config: Path, revision: str) -> list[Path]:
    options = _options(config, pristine)
    with farm.workplace(pristine, "deb", files) as work:
        kconfig.write(work / "obj/.config", options)
        make = ["make", "-C", f"{work}/source", f"O={work}/obj", "LOCALVERSION=-perfbuf"]
        step.run("configure the kernel", [*make, "olddefconfig"])
        actual = kconfig.parse((work / "obj/.config").read_text())
        if off := [name for name in OURS if actual.get(name) != "y"]:
            raise RigError(f"{config}: lacks something that these depend on: {' '.join(off)}")
        release = step.run("name the kernel", [*make, "-s", "kernelrelease"]).split()[-1]
        step.run("build the kernel's packages",
                 [*make, step.JOBS, f"KDEB_PKGVERSION={release}-{revision}", "bindeb-pkg"])
        return [Path(shutil.move(package, OUTPUT / package.name))
                for package in work.glob(f"*_{release}-{revision}_*.deb")]


def _depends(work: Path, programs: list[Path]) -> str:
    write_file(work / "debian/control", File(b"Source: perfbuf\n"))
    found = subprocess.run(["dpkg-shlibdeps", "-O", *programs], cwd=work, text=True,
                           capture_output=True)
    if found.returncode:
        raise RigError(found.stderr)
    return found.stdout.strip().removeprefix("shlibs:Depends=")


def _tools(pristine: Path, files: Files, revision: str) -> Path:
    perf = Userspace(pristine, files).perf() / "bin/perf-patched"
    version = f"{default_base()}+{revision}"
    with tempfile.TemporaryDirectory() as name:
        root = Path(name, "root")
        with farm.workplace(pristine, "userspace", files) as work:
            step.run("build perfbuf", ["make", step.JOBS, "-C", work / "source/tools/perfbuf",
                                       f"O={name}/obj", "PREFIX=/usr", f"DESTDIR={root}",
                                       "install"])
        programs = [root / "usr/bin/perfbuf", root / "usr/lib/perfbuf/perf"]
        write_file(programs[1], File(perf.read_bytes(), executable=True))
        step.run("strip the programs", ["strip", *programs])
        step.run("compress the manual pages", ["gzip", "-9n", *root.glob("usr/share/man/*/*")])
        write_file(root / "usr/share/doc/perfbuf/copyright",
                   File(b"GPL-2.0; see /usr/share/common-licenses/GPL-2.\n"))

        control = (CHECKOUT / "packaging/control").read_text()
        size = sum(path.stat().st_size for path in root.rglob("*")) // 1024
        for word, value in {"VERSION": version, "MAINTAINER": git.author(), "SIZE": str(size),
                            "DEPENDS": _depends(Path(name), programs)}.items():
            control = control.replace(f"@{word}@", value)
        write_file(root / "DEBIAN/control", File(control.encode()))
        for script in "postinst", "prerm":
            write_file(root / "DEBIAN" / script,
                       File((CHECKOUT / f"packaging/{script}.sh").read_bytes(), executable=True))
        package = OUTPUT / f"perfbuf_{version}_amd64.deb"
        step.run("pack them", ["dpkg-deb", "--root-owner-group", "--build", root, package])
    return package


def build(config: Path) -> list[Path]:
    """Replace the packages in build/deb/."""
    os.umask(0o022)
    pristine = base.pristine()
    files = series.on_base(CHECKOUT, pristine).files()
    revision = time.strftime("%Y%m%d.%H%M%S", time.gmtime())
    OUTPUT.mkdir(parents=True, exist_ok=True)
    old = list(OUTPUT.glob("*.deb"))
    new = [*_kernel(pristine, files, config, revision), _tools(pristine, files, revision)]
    for package in old:
        package.unlink()
    return new


def _main() -> None:
    if not (config := os.environ.get("CONFIG")):
        raise RigError("name the kernel's configuration, as in: make deb CONFIG=/boot/config-"
                       + os.uname().release)
    for package in build(Path(config).expanduser()):
        say(str(package.relative_to(CHECKOUT)))


if __name__ == "__main__":
    sys.exit(exit_status(_main))
