# SPDX-License-Identifier: GPL-2.0
"""kmemleak finds nothing after the selftests, the KUnit suites and some races."""

import pytest

import stress
from selftests import EXCLUDED, installed
from test_stress_races import race

pytestmark = pytest.mark.stress

KMEMLEAK = "/sys/kernel/debug/kmemleak"


def leaks(guest):
    """An object is reported when it is 5 seconds old, and two scans have found it unchanged."""
    return guest.run(f"sleep 5; for n in 1 2 3; do echo scan >{KMEMLEAK}; done; cat {KMEMLEAK}",
                     timeout=300).stdout


def test_kmemleak(budget):
    with stress.Watched(budget, flavor="debug", smp=4, mem=1024,
                        append="kmemleak=on perfbuf.pt=16K,user perfbuf.mce=16K") as guest:
        counts = race(guest, budget, 2000)
        guest.run("echo 0 >/sys/module/perfbuf/parameters/pt && modprobe perf_buffer_kunit",
                  timeout=600)
        programs = sorted(name for name in installed() - set(EXCLUDED) if name.startswith("buffer"))
        # Whether they pass is for test_kselftests.py.
        ran = [guest.run(f"cd /rig/selftests && ./{programs[n % len(programs)]}", check=False,
                         timeout=600) for n in budget.rounds(len(programs))]
        assert all("\nok " in each.stdout for each in ran)
        assert leaks(guest) == ""
        budget.report(f"{sum(map(sum, counts.values())):,} operations and {len(ran)} selftests")
