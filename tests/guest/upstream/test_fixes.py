# SPDX-License-Identifier: GPL-2.0
"""The selftest that comes with the fixes fails without them."""

import re
import shutil

import pytest

from rig.base.common import default_base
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
