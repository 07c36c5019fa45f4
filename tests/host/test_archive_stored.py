# SPDX-License-Identifier: GPL-2.0
"""An archive that an earlier build has stored opens whole. fixtures/make_archive.py made it."""

import subprocess

import pytest

from image import objects
from rig.base.common import CHECKOUT


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    subprocess.run(["tar", "-xf", CHECKOUT / "tests/fixtures/archive-v1.tar.xz", "-C", directory],
                   check=True, timeout=60)
    return directory / "archive"


def test_each_error_is_there_once_with_its_part(archive):
    assert [(item.get("kind", item["type"]), item.get("dimm", item.get("device")),
             item.get("also"), item["boot_id"][:8])
            for item in objects("show", archive) if item["type"] != "begin"] == [
        ("mce", "DIMM_B2", ["edac"], "2c927e4d"), ("cxl", "0000:0d:00.0", None, "2c927e4d"),
        ("kill", None, None, "2c927e4d"), ("page", None, None, "2c927e4d"),
        ("cper", "Card 1", ["mce"], "2c927e4d"), ("aer", "0000:00:10.0", None, "2c927e4d"),
        ("cper", "B7", None, "2c927e4d"), ("mce", None, None, "c1134246")]


def test_the_dimm_that_the_machine_died_of_is_named(archive):
    _, worst, *_ = objects("health", archive, "--since", "2020-01-01", status=2)
    assert (worst["dimm"], worst["total"]["fatal"]) == ("B7", 1)
