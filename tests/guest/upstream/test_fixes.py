# SPDX-License-Identifier: GPL-2.0
"""The reproducers of the faults that the first posting fixes."""

import re
import shutil

import pytest

from rig.base.common import default_base
from rig.vm import mce
from rig.vm.guest import Guest, bundle

pytestmark = pytest.mark.stress
NOT_AFFECTED = {"6.12": ["mapping_again_is_not_charged"]}
RACE = "a_thread_that_starts_as_an_event_is_enabled_counts"


def test_each_reproducer_fails_on_the_stock_kernel():
    with Guest(flavor="stock", timeout=900) as stock:
        shutil.copy(bundle() / "selftests/regressions", stock.share)
        # On a busy host, the race strikes in about one run of three.
        for _ in range(20):
            said = stock.run("/share/regressions 2>&1", check=False).stdout
            passed = re.findall(r"^ok \d+ global\.(\w+)", said, re.M)
            if RACE not in passed:
                break
    assert len(re.findall("^not ok ", said, re.M)) == 6 - len(passed)
    assert passed == NOT_AFFECTED.get(default_base(), []), said


def names_a_high_bank(flavor):
    """The bank claims to have a threshold counter."""
    with Guest(cpu="EPYC", flavor=flavor, paused=True, allow=[".*"]) as guest:
        mce.set_bank(guest, mce.AMD_CORRECTED)
        guest.resume()
        guest.wait_console("Run /init|Kernel panic")
        return "Kernel panic" not in guest.console() and not guest.run(
            f"ls /sys/devices/system/machinecheck/machinecheck0/th_bank_{mce.AMD_CORRECTED.bank}",
            check=False).status


def traces_after_suspend(flavor):
    with Guest(flavor=flavor, allow=[".*"]) as guest:
        shutil.copy(bundle() / "bin/pt_later", guest.share)
        guest.run("cp /share/pt_later . && mkfifo go said status")
        guest.start("./pt_later <>go >said; echo $? >status")
        guest.run("read line <said")
        guest.suspend()
        return guest.run("echo >go; cat status").stdout == "0\n"


@pytest.mark.parametrize("works", [names_a_high_bank, traces_after_suspend])
def test_what_takes_hardware_fails_only_on_the_stock_kernel(works):
    assert [works("stock"), works(None)] == [False, True]
