# SPDX-License-Identifier: GPL-2.0
"""Rows of figures, and their Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """target is the most that ours / theirs may be, and limit the most that ours may be."""

    work: str
    ours: float
    unit: str
    beside: str = ""
    theirs: float | None = None
    target: float | None = None
    limit: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.theirs else None

    @property
    def missed(self) -> bool:
        if self.limit is not None and self.ours > self.limit:
            return True
        return self.target is not None and (self.ratio is None or self.ratio > self.target)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _cells(row: Row) -> list[str]:
    bounds = [*([f"{row.target:g}x"] if row.target is not None else []),
              *([f"{row.limit:g} {row.unit}"] if row.limit is not None else [])]
    ratio = row.ratio
    digits = 4 if row.target is not None and 1 < row.target < 1.01 else 3
    return [row.work, _number(row.ours), row.unit, row.beside, _number(row.theirs),
            "" if ratio is None else f"{ratio:.{digits}f}",
            f"{', '.join(bounds)}: {'MISSED' if row.missed else 'met'}" if bounds else ""]


def render(rows: Sequence[Row]) -> str:
    head = ["Work", "Ours", "Unit", "Beside", "Theirs", "Ratio", "At most"]
    return grid(head, [_cells(row) for row in rows], numeric={1, 4, 5})


def grid(head: list[str], body: list[list[str]], numeric: set[int]) -> str:
    widths = [max(map(len, column)) for column in zip(head, *body)]

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(cell.rjust(width) if index in numeric else cell.ljust(width)
                                 for index, (cell, width) in enumerate(zip(cells, widths))) + " |"

    rule = ["-" * (width - 1) + (":" if index in numeric else "-")
            for index, width in enumerate(widths)]
    return "\n".join(map(line, [head, rule, *body]))
