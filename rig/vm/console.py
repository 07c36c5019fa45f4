# SPDX-License-Identifier: GPL-2.0
"""Find the kernel's complaints in a console log."""

import re
from collections.abc import Sequence

PANIC = "Kernel panic"
TROUBLE = re.compile("|".join([
    # What the kernel says of a mitigation has a prefix, as in "RETBleed: WARNING:".
    r"(?<!: )\bWARNING:", r"\bBUG\b", r"\bOops\b", PANIC, "general protection fault", r"\bKASAN:",
    r"\bUBSAN:", "INFO: trying to register non-static key",
    r"rcu.*detected (expedited )?stall", "blocked for more than", "NMI received for unknown reason",
    "unchecked MSR access", "new suspected memory leak", r"irq \d+: nobody cared",
    "on deprecated workqueue",
]))


def trouble(log: str, allow: Sequence[str] = ()) -> list[str]:
    """The lines that report trouble and match none of the expressions in allow."""
    return [line for line in log.splitlines()
            if TROUBLE.search(line) and not any(re.search(each, line) for each in allow)]
