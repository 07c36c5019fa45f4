# SPDX-License-Identifier: GPL-2.0
"""A flavour's kernel configuration: fragments merged over the options' defaults."""

import re
from collections.abc import Sequence
from pathlib import Path

from rig.base import step
from rig.base.common import (CHECKOUT, File, Files, RigError, default_base, digest, read_file,
                             write_file)
from rig.build.flavor import FLAVORS

Options = dict[str, str]


def parse(text: str) -> Options:
    lines = re.findall(r"^(?:(CONFIG_\w+)=(.*)|# (CONFIG_\w+) is not set)$", text, re.M)
    return {name or unset: value or "n" for name, value, unset in lines}


def write(config: Path, options: Options) -> None:
    text = "".join(f"{name}={value}\n" for name, value in options.items())
    write_file(config, File(text.encode()))


def _merge(under: Options, over: Options) -> Options:
    """The overriding options go last, because the last member of a choice wins."""
    return {name: value for name, value in under.items() if name not in over} | over


def fragments(names: Sequence[str], version: str) -> Options:
    """NAME-VERSION.config, if there is one, goes over NAME.config."""
    options: Options = {}
    for name in names:
        for path in f"{name}.config", f"{name}-{version}.config":
            if fragment := read_file(CHECKOUT / "rig/config" / path):
                options = _merge(options, parse(fragment.data.decode()))
    return options


def wanted(flavor: str, version: str | None = None) -> Options:
    return fragments(FLAVORS[flavor].fragments, version or default_base())


def check(config: Path, options: Options) -> None:
    actual = parse(config.read_text())
    wrong = [f"{name} is {actual.get(name, 'n')}, not {value}"
             for name, value in options.items() if actual.get(name, "n") != value]
    if wrong:
        raise RigError(f"lines of rig/config/ did not take effect in {config}:\n  "
                       + "\n  ".join(wrong))


def configure(work: Path, options: Options, files: Files, variables: Sequence[str] = (),
              tiny: bool = False) -> None:
    """Write work/obj/.config, unless it was made from the same options and Kconfig files.

    An option that is not named gets its default, or with tiny what tinyconfig gives it.
    """
    kconfigs = [item for item in files.items() if "Kconfig" in item[0]]
    stamp = File(digest(options, kconfigs, tiny).encode())
    if read_file(work / "configured") == stamp:
        return
    write_file(work / "configured", None)
    make = ["make", "-C", str(work / "source"), f"O={work}/obj", *variables]
    config = work / "obj/.config"
    if tiny:
        step.run("tinyconfig", [*make, "tinyconfig"])
        options = _merge(parse(config.read_text()), options)
    write(config, options)
    step.run("configure the kernel", [*make, "olddefconfig"])
    write_file(work / "configured", stamp)
