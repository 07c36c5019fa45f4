# SPDX-License-Identifier: GPL-2.0
"""What tracing each thread adds, over the same threads untraced on the same kernel."""

from bench.machine import Machine
from bench.table import grid

KINDS = {"stock": "stock", "pinned": "guest", "pageable": "guest"}
COUNTS = (20, 200, 2000)
# For the two threads that take turns, and the one that measures them.
ROOM_FOR_ALL = "sysctl.kernel.perf_event_pinned_per_cpu=3"


def table(machine: Machine) -> str:
    def added(kind: str, mode: str, name: str) -> str:
        plain = "switch" if mode == "repin" else mode
        append = ROOM_FOR_ALL if (kind, mode) == ("pageable", "switch") else ""
        traced = machine.run(KINDS[kind], f"threads {kind} {mode}", append)[name]
        return f"{traced - machine.run(KINDS[kind], f'threads none {plain}')[name]:,.0f}"

    def line(work: str, unit: str, mode: str, name: str) -> list[str]:
        return [work, unit, *(added(kind, mode, name) if mode != "repin" or kind == "pageable"
                              else "" for kind in KINDS)]

    body = [
        *(line(f"Unswappable memory, {count:,} threads", "KiB", "create", f"fixed-{count}")
          for count in COUNTS),
        line(f"Swappable memory, {COUNTS[-1]:,} threads", "KiB", "create",
             f"swappable-{COUNTS[-1]}"),
        line("A thread's creation, until it runs traced", machine.unit, "create", "create-200"),
        line("A context switch, buffers stay pinned", machine.unit, "switch", "switch"),
        line("A switch that repins, ring nearly empty", machine.unit, "repin", "switch"),
        line("A switch that repins, ring full", machine.unit, "repin", "switch-full"),
    ]
    return grid(["Added by tracing each thread", "Unit", *map(str.capitalize, KINDS)], body,
                numeric={2, 3, 4})
