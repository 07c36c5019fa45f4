# SPDX-License-Identifier: GPL-2.0
"""Every KUnit module in the checkout. NAME_kunit*.c must build the module NAME_kunit."""

import re

import pytest

from rig.base.common import CHECKOUT, RigError
from rig.series.series import KERNEL_DIRECTORIES
from rig.vm import tap
from rig.vm.guest import Guest

MODULES = sorted({re.sub("(?<=_kunit)_.*", "", source.stem)
                  for directory in KERNEL_DIRECTORIES.split()
                  for source in (CHECKOUT / directory).rglob("*.c")
                  if "_kunit" in source.stem
                  or re.search(r"^kunit_test_suites?\(", source.read_text(), re.M)})
# Arguments of Guest() for the modules that need any, such as append= or allow=.
GUESTS = {"perf_buffer_kunit": {"append": "lockdown=confidentiality"}}

KTAP = """\
KTAP version 1
1..1
    KTAP version 1
    # Subtest: suite
    1..2
    ok 1 plain
        KTAP version 1
        ok 1 small
        ok 2 large
    ok 2 sizes
ok 1 suite
"""

if MODULES:
    @pytest.mark.parametrize("module", MODULES)
    def test_module(module, check_tap):
        with Guest(timeout=240, **GUESTS.get(module, {})) as guest:
            guest.run(f"modprobe {module}", timeout=180)
            suites = guest.run("ls /sys/kernel/debug/kunit").stdout.split()
            assert suites
            for suite in suites:
                check_tap(guest.run(f"cat /sys/kernel/debug/kunit/{suite}/results").stdout)
            guest.run(f"rmmod {module}")


@pytest.mark.parametrize("old, new, failed", [
    ("", "", []),
    ("ok 2 large", "not ok 2 large", ["large"]),
    ("ok 1 plain", "ok 1 plain # SKIP why", ["plain # SKIP why"]),
    ("ok 1 suite", "not ok 1 suite", ["suite"]),
])
def test_the_innermost_cases_are_counted(old, new, failed):
    report = tap.parse(KTAP.replace(old, new))
    assert report.failed == failed
    assert report.passed == [name for name in ("plain", "small", "large") if name not in old]


@pytest.mark.parametrize("text", [
    "", "1..0 # SKIP\n", "ok 1 unplanned\n", "1..1\nok 1 a\nBail out!\n",
    KTAP.replace("1..2", "1..3"), KTAP.replace("ok 1 suite\n", ""),
], ids=["empty", "none", "unplanned", "bailed", "short", "cut"])
def test_a_missing_case_is_an_error(text):
    with pytest.raises(RigError):
        tap.parse(text)
