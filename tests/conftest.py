# SPDX-License-Identifier: GPL-2.0
"""The rules of a run: nothing is skipped silently, and every case is counted."""

from collections import Counter

import pytest

from rig import tap
from rig.common import CHECKOUT
from rig.guest import Guest

SHARED = CHECKOUT.parent / "shared"
totals = Counter()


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


def pytest_collection_modifyitems(items):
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
    cases = [value for name, value in report.user_properties
             if name == "cases" and report.when == "call"]
    passed, failed = sum(each[0] for each in cases), sum(each[1] for each in cases)
    totals.update(passed=max(passed, report.passed), failed=max(failed, report.failed),
                  skipped=report.skipped)


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
