# SPDX-License-Identifier: GPL-2.0
"""Fail each allocation in turn. See docs/stress.md."""

from collections import Counter

import pytest

import stress

OUTCOMES = ("absorbed", "refused", "counted", "fatal")
QUICK = "create-pt join map snapshot stream threads fork-pt unpin-pin read-thread core-dump"


def sweep(guest, budget, seed, step=1, paths=""):
    """The outcomes, by "PATH slab" and "PATH pages"."""
    # The kernel kills a task if it cannot write to its rseq area, as after a failed page copy.
    text = guest.run("GLIBC_TUNABLES=glibc.pthread.rseq=0 "
                     f"/tmp/stress_faults {seed} {step} {paths}",
                     timeout=stress.lifetime(budget)).stdout
    return {name: Counter(dict(zip(OUTCOMES, counts))) for name, counts in stress.table(text)}


def watched(budget, **options):
    return stress.Watched(budget, smp=1, **options)


def prepare(guest):
    guest.run("cp /rig/bin/stress_faults /tmp")
    guest.start_watching()


def test_some_faults(budget):
    with watched(budget) as guest:
        prepare(guest)
        total = sum(sweep(guest, budget, budget.seed, 3, QUICK).values(), Counter())
        assert total["refused"] and total["counted"]
        # To spare them a guest: a few of test_stress_mutations.py's ioctls.
        guest.run(f"stress_ioctls {budget.seed} 100 0")
        guest.assert_nothing_is_left()


@pytest.mark.stress
def test_every_fault(budget):
    totals = {}
    with watched(budget, traced=True) as guest:
        prepare(guest)
        for number in budget.rounds(1):
            for name, outcomes in sweep(guest, budget, budget.seed + number).items():
                totals.setdefault(name.split()[0], Counter()).update(outcomes)
        budget.report(f"{sum(each.total() for each in totals.values()):,} failed allocations "
                      f"({'/'.join(OUTCOMES)}): " + ", ".join(
                          f"{path} {'/'.join(str(each[name]) for name in OUTCOMES)}"
                          for path, each in totals.items()))
        assert all(each.total() for each in totals.values())
        guest.assert_nothing_is_left()
