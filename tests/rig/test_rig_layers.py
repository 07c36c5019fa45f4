# SPDX-License-Identifier: GPL-2.0
"""make lint finds a dependency that points upward."""

import subprocess

import pytest

from rig.commands import layers

LEVELS = ("low peer", "high/")


@pytest.mark.parametrize("caller, called, found", [
    ("high/one", "low", ""), ("low", "peer", ""), ("high/one", "exit", ""),
    ("low", "one", "low.c uses one of high/one.c, which is above it\n"),
    ("low", "exit", "low.c calls exit, which only the highest level may\n"),
    ("stray", "low", "stray.c is in no level of rig/commands/layers.py\n"),
])
def test_a_call_between_objects(tmp_path, caller, called, found):
    (tmp_path / "high").mkdir()
    names = sorted({"low", "peer", "high/one", caller})
    for name in names:
        own = name.split("/")[-1]
        subprocess.run(["as", "-o", tmp_path / f"{name}.o"], check=True, text=True,
                       input=f".globl {own}\n{own}: " + f"call {called}\n" * (name == caller))
    assert layers.findings(LEVELS, tmp_path, names, layers.EXITS) == found
