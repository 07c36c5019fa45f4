# SPDX-License-Identifier: GPL-2.0
"""The rules of a run: nothing is skipped silently, and every case is counted."""

import itertools
import os
import random
import time
from collections import Counter

import pytest

from rig.base.common import CHECKOUT
from rig.build.flavor import default_flavor
from rig.vm import tap
from rig.vm.guest import Guest

SHARED = CHECKOUT.parent / "shared"
totals = Counter()
tried, to_repeat = [], []
RUN_SEED, SECONDS_EACH = pytest.StashKey(), pytest.StashKey()


def number_in(name):
    text = os.environ.get(name, "")
    if text and not (text.isascii() and text.isdigit() and 0 < int(text) < 1 << 31):
        raise pytest.UsageError(f"{name}={text}: not a number from 1 to {(1 << 31) - 1}")
    return int(text) if text else None


def pytest_configure(config):
    number_in("DURATION")
    config.stash[RUN_SEED] = number_in("SEED") or random.randrange(1, 1 << 31)


class Budget:
    """What a seeded test may do. With seconds None, it runs to its own counts."""

    def __init__(self, item):
        self._item = item
        self.stress = bool(item.get_closest_marker("stress"))
        # 'make test' does the same each time, unless it is given a seed.
        self.seed = item.config.stash[RUN_SEED] if self.stress else number_in("SEED") or 1
        self.seconds = item.config.stash[SECONDS_EACH] if self.stress else None
        self.random = random.Random(self.seed)

    def rounds(self, count):
        """The numbers below count; or as many as there is time for, and at least one."""
        if not self.seconds:
            return range(count)
        end = time.monotonic() + self.seconds
        return itertools.takewhile(lambda n: not n or time.monotonic() < end, itertools.count())

    def report(self, text):
        """Say what was tried. A stress test's words are printed at the end of the run."""
        print(text)
        if self.stress:
            self._item.user_properties.append(("tried", f"seed {self.seed}: {text}"))

    def command(self):
        words = ["make", "stress" if self.stress else "test", f"T='{self._item.name}'",
                 f"SEED={self.seed}", f"FLAVOR={default_flavor()}"]
        return " ".join(words + [f"DURATION={self.seconds}"] * bool(self.seconds))


@pytest.fixture
def budget(request):
    budget = Budget(request.node)
    request.node.user_properties.append(("repeat", budget.command()))
    return budget


@pytest.fixture
def check_tap(request):
    """A function that checks TAP output. Its cases are counted in place of the test."""
    def check(text):
        print(text)
        report = tap.parse(text)
        request.node.user_properties.append(("cases", (len(report.passed), len(report.failed))))
        assert not report.failed, "failed or skipped:\n" + "\n".join(report.failed)

    return check


def may_skip(item):
    return item.get_closest_marker("shared") and not SHARED.is_dir()


def share_the_time(config, items):
    """A stress test that takes no budget could not keep to the time, and is left out."""
    config.stash[SECONDS_EACH] = None
    if not (duration := number_in("DURATION")):
        return
    stress = [item for item in items if item.get_closest_marker("stress")]
    unbounded = [item for item in stress if "budget" not in item.fixturenames]
    config.hook.pytest_deselected(items=unbounded)
    items[:] = [item for item in items if item not in unbounded]
    config.stash[SECONDS_EACH] = max(duration // max(len(stress) - len(unbounded), 1), 1)


def leave_out_the_impossible(config, items):
    """The vmalloc flavour has no surviving RAM. All others run every test."""
    if default_flavor() == "vmalloc":
        config.hook.pytest_deselected(
            items=[item for item in items if item.get_closest_marker("surviving_ram")])
        items[:] = [item for item in items if not item.get_closest_marker("surviving_ram")]


# After -k and -m have chosen.
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    leave_out_the_impossible(config, items)
    share_the_time(config, items)
    for item in filter(may_skip, items):
        item.add_marker(pytest.mark.skip(reason=f"needs {SHARED}"))


def fail(report, reason):
    report.outcome, report.longrepr = "failed", reason
    vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    report = (yield).get_result()
    if isinstance(collector, pytest.Module) and not report.failed and not report.result:
        fail(report, f"{collector.nodeid} has no test to run")


def pytest_collectreport(report):
    totals["failed"] += report.failed


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and not may_skip(item):
        fail(report, f"a test may not skip, nor expect to fail: {report.longrepr}")
    if report.failed:
        for guest in Guest.running:
            report.sections.append(("guest", f"The guest's logs are in {guest.keep_logs()}"))


# Unlike the hooks above, these also run in the process that gathers the workers' reports.
def pytest_runtest_logreport(report):
    if report.when != "call" and report.passed:
        return
    for name, value in report.user_properties:
        if name == "tried" and report.when == "call":
            tried.append(f"{report.nodeid}, {value}")
        elif name == "repeat" and report.failed:
            to_repeat.append(value)
    cases = [value for name, value in report.user_properties
             if name == "cases" and report.when == "call"]
    passed, failed = sum(each[0] for each in cases), sum(each[1] for each in cases)
    totals.update(passed=max(passed, report.passed), failed=max(failed, report.failed),
                  skipped=report.skipped)


def pytest_terminal_summary(terminalreporter):
    for title, lines in ("what was tried", tried), ("to repeat a failure", to_repeat):
        if lines:
            terminalreporter.section(title)
            terminalreporter.line("\n".join(lines))


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
