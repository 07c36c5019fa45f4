# SPDX-License-Identifier: GPL-2.0
"""Every program of the perf_events selftests, upstream's and ours, each in a guest with PT."""

import pytest

from rig.build.userspace import SELFTESTS
from rig.vm.guest import Guest
from selftests import EXCLUDED, installed, written

# Arguments of Guest() for the programs that need any, such as append= or allow=.
GUESTS = {}
# With KASAN under emulation, these two of upstream's outlast their harness's 30 seconds.
TOO_SLOW = {("sigtrap_threads", "debug"): "-T signal_stress -T signal_stress_with_disable"}


def pytest_generate_tests(metafunc):
    metafunc.parametrize("program", sorted((written() | installed()) - set(EXCLUDED)))


def test_selftest(program, check_tap):
    if program not in installed():
        pytest.fail(f"{program} is not among the tests of {SELFTESTS}/Makefile in the series")
    with Guest(timeout=240, **GUESTS.get(program, {})) as guest:
        options = TOO_SLOW.get((program, guest.flavor), "")
        result = guest.run(f"cd /rig/selftests && ./{program} {options} 2>&1", check=False,
                           timeout=180)
        check_tap(result.stdout)
        assert result.status == 0
