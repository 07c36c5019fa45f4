# SPDX-License-Identifier: GPL-2.0
"""What tracing each thread adds, over the same threads untraced on the same kernel."""

from bench.machine import Machine
from bench.table import grid

KINDS = {"stock": "stock", "pinned": "guest", "pageable": "guest"}


def table(machine: Machine) -> str:
    def added(kind: str, mode: str, name: str) -> str:
        traced = machine.run(KINDS[kind], f"threads {kind} {mode}")[name]
        return f"{traced - machine.run(KINDS[kind], f'threads none {mode}')[name]:,.0f}"

    def line(work: str, unit: str, mode: str, name: str) -> list[str]:
        return [work, unit, *(added(kind, mode, name) if name != "wake" or kind == "pageable"
                              else "" for kind in KINDS)]

    body = [
        line("Memory", "KiB", "create", "memory"),
        line("Unswappable memory, after reclaim", "KiB", "create", "fixed"),
        line("Swappable memory, after reclaim", "KiB", "create", "swappable"),
        line("A thread's creation, until it runs traced", machine.unit, "create", "create"),
        line("A context switch", machine.unit, "switch", "switch"),
        line("The first wake-up after reclaim, ring full", machine.unit, "switch", "wake"),
        line("A SIGSEGV that the program handles", machine.unit, "signal", "signal"),
    ]
    return grid(["Added by tracing 2,000 threads", "Unit", *map(str.capitalize, KINDS)], body,
                numeric={2, 3, 4})
