# SPDX-License-Identifier: GPL-2.0
"""The selftest that comes with the fixes fails without them."""

import re
import shutil

import pytest

from rig.base.common import default_base
from rig.vm.guest import Guest, bundle

pytestmark = pytest.mark.stress
NOT_AFFECTED = {"6.12": ["mapping_again_is_not_charged"]}


def test_each_reproducer_fails_on_the_stock_kernel():
    with Guest(flavor="stock") as stock:
        shutil.copy(bundle() / "selftests/regressions", stock.share)
        said = stock.run("/share/regressions 2>&1", check=False).stdout
    results = re.findall(r"^(ok|not ok) \d+ global\.(\w+)", said, re.M)
    assert len(results) == 6
    assert [name for result, name in results if result == "ok"] == NOT_AFFECTED.get(
        default_base(), []), said
