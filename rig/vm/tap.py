# SPDX-License-Identifier: GPL-2.0
"""Read the TAP of a kselftest, or the nested KTAP of KUnit."""

import re
from dataclasses import dataclass, field

from rig.base.common import RigError

LINE = re.compile(r"^( *)(?:1\.\.(\d+)|(ok|not ok) \d+\b ?(.*)|(Bail out!.*))", re.M)


@dataclass
class Report:
    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)  # A skipped case is one of these.


def parse(text: str) -> Report:
    """The innermost cases. It is an error if they are not all that the plans promise."""
    report = Report()
    plans: dict[int, int] = {}          # by indentation
    results: dict[int, list[bool]] = {}

    def close(indent: int) -> list[bool]:
        plan, ran = plans.pop(indent, None), results.pop(indent, [])
        # The parameters of a KUnit case, two levels down, come with no plan.
        if not ran or (plan != len(ran) and (plan is not None or indent < 8)):
            raise RigError(f"{plan or 'no'} tests were planned, and {len(ran)} ran")
        return ran

    for spaces, plan, verdict, name, bail_out in LINE.findall(text):
        indent = len(spaces)
        if bail_out:
            raise RigError(bail_out)
        if plan:
            plans[indent] = int(plan)
            continue
        children = [good for deeper in {*plans, *results} if deeper > indent
                    for good in close(deeper)]
        good = verdict == "ok" and not re.search(r"# *(SKIP|TODO|XFAIL)", name, re.I)
        if not children or (all(children) and not good):
            (report.passed if good else report.failed).append(name)
        results.setdefault(indent, []).append(good)
    for indent in {0, *plans, *results}:
        close(indent)
    return report
