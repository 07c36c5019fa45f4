# SPDX-License-Identifier: GPL-2.0
"""make demo shows what it promises, and fails when that is not there."""

import pytest

from rig.base.common import RigError
from rig.commands import demo
from rig.vm import mce


def test_the_demo(capfd, monkeypatch):
    monkeypatch.setenv("FLAVOR", "guest")  # A debug kernel's own calls would fill the excerpt.
    assert demo.main() == 0
    output = capfd.readouterr().out
    for text in ("guest$ perfbuf show mce", f"{mce.INTEL_CORRECTED.status:#x} (valid",
                 "modulo 10", "PT is emulated", "host$ perf script", " mce_perfbuf_log",
                 "(qemu) system_reset", "verdict: a hardware error", "asm_exc_machine_check",
                 "no Intel PT", "verdict: a hard lockup on cpu 1 in test_faults_spin_irqoff",
                 "perfbuf run -- core_bare null", "got SIGSEGV at 0x0", "warning: DIMM_B2"):
        assert text in output
    assert len(output.splitlines()) <= 150


@pytest.mark.parametrize("expect", [["three"], ["two", "one"]])
def test_output_that_is_missing_or_out_of_order_fails(expect):
    demo.show("count", "one\ntwo\n", ["one", "two"])
    with pytest.raises(RigError, match=f"`count` did not print /{expect[-1]}/"):
        demo.show("count", "one\ntwo\n", expect)
