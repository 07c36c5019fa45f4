# SPDX-License-Identifier: GPL-2.0
"""make bench [ROWS='GROUP...']"""

import os
import sys
from collections.abc import Callable

from bench import host, kernel, machine, table, threads, traces
from bench.table import Row
from rig.base.common import exit_status, say

IN_GUEST: dict[str, Callable[[machine.Machine], list[Row]]] = {
    "write": kernel.write, "read": kernel.read, "mce": kernel.mce, "readers": kernel.readers,
    "idle": kernel.idle, "paths": kernel.paths, "boot": kernel.boot, "growth": kernel.growth,
    "memory": kernel.memory, "events": kernel.events,
}
GROUPS = [*IN_GUEST, "host", "traces", "threads", "hardware"]


def _hardware() -> str:
    kvm = machine.kvm()
    if isinstance(kvm, str):
        return f"Not run: cycles under KVM, and the recorder's slowdown; {kvm}."
    slowdown = kernel.recorder(kvm)
    rows = [*kernel.write(kvm), *kernel.read(kvm), *kernel.mce(kvm), *kernel.paths(kvm), *slowdown]
    return f"Under KVM:\n\n{table.render(rows)}" + (
        "" if slowdown else "\n\nNot run: the recorder's slowdown; the guest has no Intel PT.")


def _report(groups: list[str]) -> str:
    rows = [row for name, measure in IN_GUEST.items() if name in groups
            for row in measure(machine.EMULATOR)]
    if "host" in groups:
        rows += host.rows()
    if "traces" in groups:
        rows += traces.rows()
    parts = [table.render(rows)] if rows else []
    if "threads" in groups:
        parts.append(threads.table(machine.EMULATOR))
    if "hardware" in groups:
        parts.append(_hardware())
    return "\n\n".join(parts)


def main() -> int:
    groups = os.environ.get("ROWS", "").replace(",", " ").split() or GROUPS
    if unknown := [name for name in groups if name not in GROUPS]:
        print(f"error: ROWS={unknown[0]}: must be among {' '.join(GROUPS)}", file=sys.stderr)
        return 2
    return exit_status(lambda: say(f"\n{_report(groups)}"))


if __name__ == "__main__":
    sys.exit(main())
