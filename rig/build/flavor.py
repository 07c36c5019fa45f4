# SPDX-License-Identifier: GPL-2.0
"""The kinds of kernel that the rig builds and boots."""

from dataclasses import dataclass

from rig.base.common import Files, choice


@dataclass(frozen=True)
class Flavor:
    fragments: tuple[str, ...]  # in rig/config/, each merged over the one before
    slowdown: int = 1           # of the time limits
    instrument: str = ""        # a Kbuild variable that is set for our files, and for no others
    built_with: str = ""        # a flavour that differs in few objects, and shares them


FLAVORS = {
    "guest": Flavor(("guest", "perfbuf")),
    "debug": Flavor(("guest", "perfbuf", "debug"), slowdown=15, instrument="GCOV_PROFILE"),
    "kcsan": Flavor(("guest", "perfbuf", "kcsan"), slowdown=5, instrument="KCSAN_SANITIZE"),
    "vmalloc": Flavor(("guest", "perfbuf", "vmalloc"), built_with="guest"),
    "stock": Flavor(("guest",)),
}


def default_flavor() -> str:
    return choice("FLAVOR", tuple(FLAVORS))


def is_product(path: str) -> bool:
    """For a file that the series adds: is it kernel code, and no test or sample?"""
    return path.endswith(".c") and path.startswith(("arch/", "kernel/")) and "/tests/" not in path


def variables(flavor: Flavor, added: Files) -> list[str]:
    """For make, which works the variable out anew for each object."""
    if not flavor.instrument:
        return []
    objects = " ".join(path.removesuffix(".c") + ".o" for path in added if is_product(path))
    return [f"{flavor.instrument}=$(if $(filter {objects},$@),y,n)"]
