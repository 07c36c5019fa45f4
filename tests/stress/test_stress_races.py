# SPDX-License-Identifier: GPL-2.0
"""All that can be done to held buffers, at once, on four CPUs. See docs/stress.md."""

import re

import pytest

import stress
from rig.vm.guest import GuestError

# Linux cannot freeze an exec that waits for a thread which is frozen already, and gives up.
EXEC_IN_THE_WAY = re.compile(r"\((\d+) tasks refusing to freeze(.*?)Restarting tasks", re.S)


def suspend(guest):
    while True:
        start = len(guest.console())
        try:
            return guest.suspend()
        except GuestError:
            said = EXEC_IN_THE_WAY.search(guest.console(), start)
            waiting = said and re.findall(r" schedule\+\S+\s+\[.*\] +(?:begin_new_exec|de_thread)",
                                          said[2])
            if not said or len(waiting) != int(said[1]):
                raise


def race(guest, budget, operations, seconds=0):
    """The numbers of operations of each kind that succeeded, and that were refused."""
    start = len(guest.console())
    guest.start(f"/tmp/stress_races {budget.seed} {operations} {seconds} /tmp/test_perf_buffer.ko "
                ">/tmp/counts 2>/dev/console; echo stress_races: status $? >/dev/kmsg")
    while True:
        said = guest.wait_console(r"stress_races: (suspend|status (\d+))\s",
                                  timeout=stress.lifetime(budget), start=start)
        if said[2]:
            assert said[2] == "0", re.findall("stress_races: .*", guest.console())
            # With the file that a suspend leaves.
            counts = guest.run("cat /tmp/counts && rm -f /tmp/counts /tmp/.pmbase").stdout
            return dict(stress.table(counts))
        start = said.end()
        suspend(guest)


@pytest.mark.parametrize("operations", [3000, pytest.param(1_000_000, marks=pytest.mark.stress)])
def test_races(budget, operations):
    with stress.Watched(budget, smp=4, append="perfbuf.pt=16K,user perfbuf.mce=16K") as guest:
        # The kernel keeps some of what the first suspend or module takes.
        if budget.stress:
            race(guest, budget, 3000)
        guest.start_watching()
        counts = race(guest, budget, 0 if budget.seconds else operations, budget.seconds or 0)
        budget.report(f"{sum(map(sum, counts.values())):,} operations (done + refused): "
                      + ", ".join(f"{kind} {done:,} + {refused:,}"
                                  for kind, (done, refused) in counts.items()))
        guest.assert_nothing_is_left()
        budget.report(f"growth: { {name: n for name, n in guest.growth.items() if n > 0} }")
