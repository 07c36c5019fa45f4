# SPDX-License-Identifier: GPL-2.0
"""The rules of conftest.py, the cache's recovery, and the check of the configuration."""

import os
import shutil
import subprocess
import sys

import pytest

from rig.base import cache, step
from rig.base.common import CHECKOUT, File, RigError
from rig.build import farm, kconfig, kernel

SAMPLE = """
import pytest
def test_pass(): pass
def test_skip(): pytest.skip("no")
@pytest.mark.xfail
def test_xfail(): assert False
def test_tap(check_tap): check_tap("1..3\\nok 1 a\\nok 2 b\\nok 3 c # SKIP\\n")
@pytest.mark.shared
def test_shared(): assert False
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PERFBUF_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("source, last", [(SAMPLE, "3 passed, 3 failed, 1 skipped"),
                                          ("", "0 passed, 1 failed, 0 skipped")],
                         ids=["skips", "empty"])
def test_a_skip_or_a_missing_test_fails_the_run(tmp_path, source, last):
    clone = tmp_path / "clone"
    shutil.copytree(CHECKOUT / "rig", clone / "rig")
    (clone / "tests").mkdir()
    for name in ("setup.cfg", "tests/conftest.py"):
        shutil.copy(CHECKOUT / name, clone / name)
    (clone / "tests/test_sample.py").write_text(source)
    run = subprocess.run([sys.executable, "-m", "pytest"], cwd=clone, text=True,
                         capture_output=True, timeout=60)
    assert run.returncode != 0
    assert run.stdout.splitlines()[-1] == last


def test_a_failed_build_shows_its_log_and_leaves_no_result():
    def fail(result):
        (result / "half").touch()
        step.run("try", ["sh", "-c", "echo the cause; false"])

    with pytest.raises(RigError, match=r"\nthe cause\nFull log: /.*\.log"):
        cache.result("thing", 1, fail)
    result = cache.result("thing", 1, lambda result: (result / "whole").touch())
    assert os.listdir(result) == ["whole"]
    assert cache.result("thing", 1, fail) == result


def test_only_unused_results_are_pruned():
    old, new = (cache.result("thing", number, lambda result: None) for number in (1, 2))
    os.utime(old, (0, 0))
    cache.prune()
    assert (old.exists(), new.exists()) == (False, True)


def test_an_object_cut_short_is_dropped(tmp_path):
    (tmp_path / "base").mkdir()
    with pytest.raises(KeyboardInterrupt), farm.workplace(tmp_path / "base", "test", {}) as work:
        (work / "obj").mkdir()
        for time, name in enumerate([".cut.o.cmd", "cut.o", "whole.o", ".whole.o.cmd"], 1 << 32):
            (work / "obj" / name).touch()
            os.utime(work / "obj" / name, (time, time))
        raise KeyboardInterrupt
    with farm.workplace(tmp_path / "base", "test", {}):
        assert [path.name for path in work.glob("obj/*.o")] == ["whole.o"]


def test_tools_and_documentation_are_no_input_of_the_kernel():
    paths = ["kernel/a.c", "tools/perfbuf/a.c", "Documentation/a.rst", "tools/objtool/a.c"]
    assert list(kernel.inputs(dict.fromkeys(paths, File(b"")))) == [paths[0], paths[3]]


def test_an_option_without_effect_is_an_error(tmp_path):
    (tmp_path / "config").write_text("CONFIG_A=y\nCONFIG_B=y\n")
    options = kconfig.parse("CONFIG_A=y\n# CONFIG_B is not set\nCONFIG_C=m\n# CONFIG_D is not set")
    with pytest.raises(RigError, match=":\n  CONFIG_B is y, not n\n  CONFIG_C is n, not m$"):
        kconfig.check(tmp_path / "config", options)
