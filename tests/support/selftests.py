# SPDX-License-Identifier: GPL-2.0
"""Which programs the perf_events selftests have."""

import re

from rig.base import base
from rig.base.common import CHECKOUT
from rig.build.userspace import SELFTESTS
from rig.vm.guest import bundle

EXCLUDED = {"remove_on_exec": "needs a PMU that counts instructions, which QEMU does not emulate"}


def installed():
    return set((bundle() / "selftests.list").read_text().split())


def written():
    """The tests by their sources, which include one that the Makefile has forgotten."""
    return {source.stem for root in (base.pristine(), CHECKOUT)
            for source in (root / SELFTESTS).glob("*.c")
            if re.search(r"TEST_HARNESS_MAIN|test_harness_run|ksft_set_plan", source.read_text())}
