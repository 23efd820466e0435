"""Rows of text cells: what delimited files and workbooks have in common."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

# The line or sheet row, counted from 1, and its cells.
Row: TypeAlias = tuple[int, list[str]]


@dataclass(frozen=True)
class Rows:
    rows: Iterable[Row]
    separator: str | None  # None for a workbook.
    # The lines, of those read so far, on which quoted text starts to run over several.
    spanning: list[int] = field(default_factory=list)

    @property
    def unit(self) -> str:
        """What the user's own program calls a row."""
        return "row" if self.separator is None else "line"
