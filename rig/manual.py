# SPDX-License-Identifier: GPL-2.0
"""'make docs': build our pages, and no others, with the kernel's Sphinx set-up."""

import re
import shutil
import sys
from pathlib import Path

from rig import base, farm, series, step
from rig.common import BUILD, CHECKOUT, File, RigError, exit_status, say, write_file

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
    script = next(path for name in ("scripts/get_abi.pl", "tools/docs/get_abi.py")
                  if (path := source / name).exists())
    text = step.run("parse the ABI entries", [script, "--dir", scratch / "ABI", "rest"]
                    if script.suffix == ".pl" else [script, "-D", scratch / "ABI", "rest"])
    if re.search(r"^warning", text, re.M | re.I):
        raise RigError(text)
    return f"ABI\n===\n\n{text}"


def build() -> None:
    pristine = base.pristine()
    applied = series.on_base(CHECKOUT, pristine)
    pages = [Path(path).relative_to("Documentation") for path in applied.added()
             if path.startswith("Documentation/") and path.endswith(".rst")]
    with farm.workplace(pristine, "userspace", applied.files()) as work:
        source, ours = work / "source", work / "pages"
        shutil.rmtree(ours, ignore_errors=True)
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
                           "-D", f"kerneldoc_bin={source}/scripts/kernel-doc", ours, OUTPUT],
            cwd=source, env=step.environment() | {"srctree": str(source)})
    if found := re.findall(r"^.*\b(?:warning|error|critical)\b.*$", output, re.M | re.I):
        raise RigError("\n".join(["Sphinx has warnings", *found]).replace(f"{ours}/", ""))
    say(f"{len(pages)} pages and the ABI entries are in build/html")


if __name__ == "__main__":
    sys.exit(exit_status(build))
