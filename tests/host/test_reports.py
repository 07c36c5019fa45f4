# SPDX-License-Identifier: GPL-2.0
"""Each report of perfbuf-check-hardware in tests/fixtures/reports/ still decodes as it ran."""

import pytest

import ptperf
import report
from rig.base.common import CHECKOUT


@pytest.mark.parametrize("path", sorted(CHECKOUT.glob("tests/fixtures/reports/*")),
                         ids=lambda path: path.name)
def test_the_trace_has_the_branches_of_single_stepping(path, tmp_path):
    stepped, traced = report.replay(report.unpack(path), tmp_path)
    assert len(stepped) > 500
    ptperf.assert_same(traced, stepped)
