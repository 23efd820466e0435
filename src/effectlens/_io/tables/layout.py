"""From rows of cells to named columns, without titles, blanks, units and totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from effectlens._errors import InputError, listing
from effectlens._io.notes import note, quoted
from effectlens._io.tables.cells import Cells, Plain, Text
from effectlens._io.tables.footer import ROWS_SEEN, data_in_footer, footer_start
from effectlens._io.tables.header import Heading, column_names, read_heading
from effectlens._io.tables.limits import ABSENT_CELLS
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.regular import split_regular
from effectlens._io.tables.rows import Row, Rows

_BLOCK_ROWS = 500
# Under this many, row by row is as quick.
_FEWEST_ROWS_FOR_PANDAS = 50


@dataclass(frozen=True)
class Layout:
    columns: dict[str, Cells]
    row_numbers: Sequence[int]
    unit: str

    def text(self, name: str) -> Text:
        cells = self.columns[name]
        return cells.as_text() if isinstance(cells, Plain) else cells


def lay_out(source: Rows, options: ReadOptions, notes: list[str]) -> Layout:
    heading = read_heading(source, options, notes)
    columns, row_numbers = _at_once(source, heading, options) or _row_by_row(source, heading, options, notes)
    is_filled = [isinstance(cells, Plain) or bool(cells.joined.strip("\0 \t")) for cells in columns]
    named = column_names(heading.names, is_filled, notes)
    return Layout({name: columns[at] for name, at in named.items()}, row_numbers, source.unit)


def _at_once(
    source: Rows, heading: Heading, options: ReadOptions
) -> tuple[list[Cells], Sequence[int]] | None:
    if source.separator is None or source.spanning or len(heading.head) < _FEWEST_ROWS_FOR_PANDAS:
        return None
    first = heading.head[0][0]
    if options.missing or any(number >= first for number in options.skip_rows):
        return None
    split = split_regular(source.text, source.separator, heading)
    return split and (split[0], range(first, first + split[1]))


def _row_by_row(
    source: Rows, heading: Heading, options: ReadOptions, notes: list[str]
) -> tuple[list[Cells], Sequence[int]]:
    header, unit = heading.header, source.unit
    stored = _Stored(heading.names, source.separator)
    repeats: list[int] = []
    pending: list[Row] = []
    for row in chain(heading.head, heading.rest):
        if row[1] == header and options.header_row != 0 and not "".join(header).isdigit():
            repeats.append(row[0])
            continue
        pending.append(row)
        if len(pending) == ROWS_SEEN + _BLOCK_ROWS:
            stored.add(pending[:_BLOCK_ROWS])
            del pending[:_BLOCK_ROWS]
    if source.spanning:
        notes.append(note("spanning", rows=len(source.spanning), line=source.spanning[0]))
    last = pending[-ROWS_SEEN:]
    footer = last[footer_start(last) :]
    stored.add(pending[: len(pending) - len(footer)])
    stored.add(data_in_footer(footer, stored.cells, unit, notes))
    if not stored.row_numbers:
        raise InputError(f"The table has a header ({listing(header, 4)}) but no rows of data.")
    if repeats:
        notes.append(note("repeated_header", unit=note(unit), numbers=quoted(repeats, 3)))
    if stored.short:
        notes.append(note("short_rows", unit=note(unit), numbers=quoted(stored.short, 3)))
    return [Text("\0".join(blocks)) for blocks in stored.columns], stored.row_numbers


class _Stored:
    """Rows, kept column by column."""

    def __init__(self, names: list[str], separator: str | None) -> None:
        self.columns: list[list[str]] = [[] for _ in names]
        self.row_numbers: list[int] = []
        self.short: list[int] = []
        self._separator, self._absent = separator, 0
        self._named = max((at + 1 for at, name in enumerate(names) if name), default=0)

    def add(self, block: list[Row]) -> None:
        for number, cells in block:
            if len(cells) != len(self.columns):
                self._fit_width(number, cells)
            self.row_numbers.append(number)
        for column, texts in zip(
            self.columns, zip(*(cells for _, cells in block), strict=True), strict=False
        ):
            column.append("\0".join(texts))

    def cells(self, at: int) -> list[str]:
        return "\0".join(self.columns[at]).split("\0") if at < len(self.columns) else []

    def _fit_width(self, number: int, cells: list[str]) -> None:
        width = len(self.columns)
        if "".join(cells[width:]).strip():
            raise InputError(
                f"Line {number} has {len(cells)} cells where the header has {width}: {listing(cells, 12)}. "
                f"Put quotes around values that contain {self._separator!r}, or use --skip-row {number}; "
                "if the separator or the header was misjudged, use --sep or --header-row."
            )
        if len(cells) < self._named:
            self.short.append(number)
        self._absent += max(width - len(cells), 0)
        if self._absent > ABSENT_CELLS:
            raise InputError(
                f"By line {number}, the lines lack over {ABSENT_CELLS:,} of the cells that the header's "
                f"{width:,} columns call for, which is the limit. Check --sep and --header-row, or save the "
                "table with every separator."
            )
        cells[:] = (cells + [""] * width)[:width]
