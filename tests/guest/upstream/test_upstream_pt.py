# SPDX-License-Identifier: GPL-2.0
"""perf's own test_intel_pt.sh gives the same results on our kernel as on an unpatched one."""

import re

import pytest

from rig.base import base
from rig.vm.guest import Guest

SCRIPT = "tools/perf/tests/shell/test_intel_pt.sh"
# What Skylake lacks, and so the emulated CPU. Every other case has to pass.
ABSENT = {
    "power events": "SKIP: power_event_trace is not supported",
    "with TNT packets disabled": "SKIP: tnt_disable is not supported",
    "with event_trace": "SKIP: event_trace is not supported",
}
# The script gives perf five seconds to start. With this clock, the host's load does not count.
# The jitdump case needs an MTC between loading its code and calling it, as a real crystal gives.
OWN_TIME = ["-icount", "shift=0", "-machine", "tsc-per-ctc=128"]

pytestmark = pytest.mark.stress


def results(flavor, append=""):
    """The last line of each case."""
    script = base.pristine() / SCRIPT
    with Guest(flavor=flavor, append=append, mem=1024, qemu_args=OWN_TIME, timeout=1900) as guest:
        # It needs the GNU tools, which busybox's shell would replace with its own.
        done = guest.run(f"PATH=/usr/bin:/usr/sbin /usr/bin/dash /host{script} 2>&1",
                         check=False, timeout=1800)
    print(done.stdout)
    cases = dict(re.findall(r"^--- Test (.*?) +---\n(.*?)\n(?=--- )", done.stdout, re.M | re.S))
    assert len(cases) == len(re.findall(r"^test_.*count_result", script.read_text(), re.M))
    # Some cases look for the absence of packets, and would pass if perf had recorded nothing.
    for name, output in cases.items():
        assert name in ABSENT or re.search("Captured and wrote|Checking [1-9]", output), name
    return done.status, {name: output.splitlines()[-1] for name, output in cases.items()}


@pytest.fixture(scope="module")
def unpatched():
    return results("stock")


def test_every_case_that_the_cpu_allows_passes_unpatched(unpatched):
    status, cases = unpatched
    assert {name: result for name, result in cases.items() if result != "OK"} == ABSENT
    assert status == 0


@pytest.mark.parametrize("append", ["", "perfbuf.pt=1M"], ids=["recorder-off", "recorder-on"])
def test_the_patched_kernel_gives_the_same_results(unpatched, append):
    assert results(None, append) == unpatched
