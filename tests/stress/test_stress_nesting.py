# SPDX-License-Identifier: GPL-2.0
"""Writers in four contexts on one page, and eight readers. See docs/stress.md."""

import time

import pytest

import crash
import stress
from rig.build.flavor import default_flavor
from rig.vm import mce
from rig.vm.guest import Guest

pytestmark = pytest.mark.stress

CONTEXTS = ("task", "interrupt", "NMI", "#MC")
HANDLED = "memory outside kernel control"
DONE = "stress_nesting: status"


@pytest.fixture
def guest(budget):
    # mce=0: a #MC does not wait for the other CPU, which does not get it.
    with Guest(append="mce=0", timeout=stress.lifetime(budget)) as guest:
        guest.run(f"mount -t perffs none {crash.ROOT} && modprobe test_perf_nesting "
                  f"seed={budget.seed} period_us={5000 if default_flavor() == 'debug' else 500}")
        yield guest


def raise_machine_checks(guest, budget):
    """One at a time until the program ends: a second one inside the handler resets the CPU."""
    deadline, raised = time.monotonic() + stress.lifetime(budget), 0
    while DONE not in (console := guest.console()):
        assert time.monotonic() < deadline, console[-2000:]
        if console.count(HANDLED) == raised:
            mce.set_bank(guest, mce.SCRUBBED, 1, mce.MCG_RIPV | mce.MCG_MCIP)
            raised += 1
        time.sleep(budget.random.uniform(0.005, 0.03))
    return raised


def test_nested_writers(guest, budget):
    guest.start(f"stress_nesting {0 if budget.seconds else 10_000_000} {budget.seconds or 0} "
                f">/tmp/counts 2>&1; echo {DONE} $? >/dev/kmsg")
    raised = raise_machine_checks(guest, budget)
    output = guest.run("cat /tmp/counts").stdout
    assert f"{DONE} 0" in guest.console(), output

    rows = stress.table(output)
    writers, readers = dict(zip(CONTEXTS, (row for _, row in rows))), rows[len(CONTEXTS):]
    total = sum(written + refused for written, refused, *_ in writers.values())
    budget.report(f"{total:,} records and {raised} machine checks; written + refused (inside 1, 2 "
                  "and 3 unfinished writes): " + ", ".join(
                      f"{name} {written:,} + {refused:,} {tuple(depths)}"
                      for name, (written, refused, _, *depths) in writers.items()))
    budget.report("delivered (of them nested): " + ", ".join(
        f"{kind} {delivered:,} ({nested:,})" for kind, (delivered, _, nested) in readers))

    assert all(sum(writers[name][3:]) for name in CONTEXTS[1:])
    assert [delivered + lost for _, (delivered, lost, _) in readers] == [total] * 8
    assert all(delivered for _, (delivered, _, _) in readers)
    guest.run("rmmod test_perf_nesting")


def test_a_reader_that_ignores_the_reserve_gets_a_torn_record(guest, budget):
    done = guest.run("stress_nesting 10000000 0 careless", check=False,
                     timeout=stress.lifetime(budget))
    assert done.status == 1 and "a torn record" in done.stderr, done
    budget.report(done.stderr.splitlines()[0])
