# SPDX-License-Identifier: GPL-2.0
"""'make docs': build our pages, and no others, with the kernel's Sphinx set-up."""

import re
import shutil
import sys
from pathlib import Path

from rig.base import base, step
from rig.base.common import (BUILD, CHECKOUT, File, RigError, default_base, exit_status, say,
                             write_file)
from rig.build import farm
from rig.series import series

OUTPUT = BUILD / "html"


def _check_listed(source: Path, page: Path) -> None:
    """Or the whole manual would warn of a page that nothing leads to."""
    name = f"{page.parent.name}/index" if page.stem == "index" else page.stem
    index = source / "Documentation" / (page.parent.parent if page.stem == "index" else page.parent)
    if not re.search(rf"^ +({name}|\*)$", (index / "index.rst").read_text(), re.M):
        raise RigError(f"Documentation/{page} is in no toctree")


def _abi(source: Path, scratch: Path, paths: list[str]) -> str:
    """The entries as a page, by the kernel's own parser."""
    for path in paths:
        write_file(scratch / "ABI/testing" / Path(path).name, File((source / path).read_bytes()))
    script, = (*source.glob("scripts/get_abi.pl"), *source.glob("tools/docs/get_abi.py"))
    text = step.run("parse the ABI entries", [script, "--dir", "ABI", "rest"], cwd=scratch)
    absent = [path for path in paths if Path(path).name not in text]
    if absent or re.search(r"^\W*warning", text, re.M | re.I):
        raise RigError(f"the ABI entries do not all parse:\n{text}")
    return f"ABI\n===\n\n{text}"


def build() -> None:
    pristine = base.pristine()
    applied = series.on_base(CHECKOUT, pristine)
    pages = [Path(path).relative_to("Documentation") for path in applied.added()
             if path.startswith("Documentation/") and path.endswith(".rst")]
    with farm.workplace(pristine, "userspace", applied.files()) as work:
        source, ours = work / "source", work / "pages/Documentation"
        shutil.rmtree(ours.parent, ignore_errors=True)
        # An extension wants to read it.
        write_file(ours.parent / "MAINTAINERS", File(b""))
        for page in pages:
            _check_listed(source, page)
            write_file(ours / page, File((source / "Documentation" / page).read_bytes()))
        write_file(ours / "abi.rst", File(_abi(source, ours, [
            path for path in applied.added() if path.startswith("Documentation/ABI/")]).encode()))
        tops = [page.with_suffix("") for page in pages
                if page.stem == "index" or page.with_name("index.rst") not in pages]
        write_file(ours / "index.rst", File("".join(
            ["perfbuf\n=======\n\n.. toctree::\n\n", *(f"   {top}\n" for top in [*tops, "abi"])]
        ).encode()))
        output = step.run(
            "run Sphinx", [sys.executable, "-B", "-m", "sphinx", "-q", "-E", "-b", "html", "-c",
                           source / "Documentation", "-D", f"kerneldoc_srctree={source}",
                           *["-D", "kerneldoc_bin=scripts/kernel-doc"] * (default_base() == "6.12"),
                           ours, OUTPUT],
            cwd=source, env=step.environment() | {"srctree": str(source)})
    # We have no figures, and so no need of the programs that draw them.
    found = [line for line in output.splitlines()
             if re.search(r"\b(warning|error|critical)\b", line, re.I)
             and not re.search(r"\(1\) not found|Neither inkscape", line)]
    if found:
        raise RigError("\n".join(["Sphinx has warnings", *found]).replace(f"{ours}/", ""))
    say(f"{len(pages)} pages and the ABI entries are in build/html")


if __name__ == "__main__":
    sys.exit(exit_status(build))
