"""From rows of cells to named columns, without titles, blanks, units and totals."""

from dataclasses import dataclass
from itertools import chain

from effectlens._errors import InputError, listing
from effectlens._io.notes import note, quoted
from effectlens._io.tables.footer import ROWS_SEEN, data_in_footer, footer_start
from effectlens._io.tables.header import column_names, read_heading
from effectlens._io.tables.limits import ABSENT_CELLS
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.rows import Row, Rows

_BLOCK_ROWS = 250


@dataclass(frozen=True)
class Layout:
    # A column's cells are joined by NUL, which takes a fraction of the memory of separate strings.
    columns: dict[str, str]
    row_numbers: list[int]
    unit: str


def lay_out(source: Rows, options: ReadOptions, notes: list[str]) -> Layout:
    heading = read_heading(source, options, notes)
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
    # Popped, so that no column is held twice for long.
    columns = ["\0".join(stored.columns.pop(0)) for _ in heading.names]
    named = column_names(heading.names, [bool(cells.strip("\0 \t")) for cells in columns], notes)
    return Layout({name: columns[at] for name, at in named.items()}, stored.row_numbers, unit)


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
