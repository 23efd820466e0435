"""From rows of cells to named columns, without titles, blanks, units and totals."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from effectlens._errors import InputError, listing
from effectlens._io.notes import note, quoted
from effectlens._io.tables.header import find_header, starts_with_units
from effectlens._io.tables.labels import narrow, tidy
from effectlens._io.tables.numbers import parse_number
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.rows import Row, Rows

_HEAD_ROWS = 100
_TAIL_ROWS = 10
_BLOCK_ROWS = 500
_TOTAL = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|average|mean|合 ?計|総 ?計|計|平均)( ?\(.*\))?:?", re.IGNORECASE
)


@dataclass(frozen=True)
class Layout:
    # Each column's cells joined by NUL, which takes a fraction of the memory of separate strings.
    joined: dict[str, str]
    row_numbers: list[int]
    unit: str

    def cells(self, name: str) -> list[str]:
        return self.joined[name].split("\0")


def lay_out(source: Rows, options: ReadOptions, notes: list[str]) -> Layout:
    unit, skipped = source.unit, set(options.skip_rows)
    rows: Iterator[Row] = (row for row in source.rows if "".join(row[1]).strip() and row[0] not in skipped)
    header, head = _header_and_head(rows, options.header_row, unit, notes)
    if starts_with_units(head):
        number, cells = head.pop(0)
        units = quoted([cell for cell in cells if cell], 4)
        notes.append(note("units_row", unit=note(unit), number=number, cells=units))
    names = ["", *header] if _has_row_names(header, head) else header
    blocks: list[list[str]] = [[] for _ in names]
    row_numbers: list[int] = []
    short: list[int] = []
    repeats: list[int] = []

    def store(block: list[Row]) -> None:
        for number, cells in block:
            if len(cells) != len(names):
                if len(cells) < len(names) and any(names[len(cells) :]):
                    short.append(number)
                _fit_width(number, cells, len(names), source.separator)
            row_numbers.append(number)
        for column, texts in zip(blocks, zip(*(cells for _, cells in block), strict=True), strict=False):
            column.append("\0".join(texts))

    pending: list[Row] = []
    for row in chain(head, rows):
        if row[1] == header and options.header_row != 0 and not "".join(header).isdigit():
            repeats.append(row[0])
            continue
        pending.append(row)
        if len(pending) == 2 * _BLOCK_ROWS:
            store(pending[:_BLOCK_ROWS])
            del pending[:_BLOCK_ROWS]
    store(_without_footer(pending, unit, notes))
    if not row_numbers:
        raise InputError(f"The table has a header ({listing(header, 4)}) but no rows of data.")
    if repeats:
        notes.append(note("repeated_header", unit=note(unit), numbers=quoted(repeats, 3)))
    if short:
        notes.append(note("short_rows", unit=note(unit), numbers=quoted(short, 3)))
    return Layout(_named(names, ["\0".join(column) for column in blocks], notes), row_numbers, unit)


def _header_and_head(
    rows: Iterator[Row], header_row: int | None, unit: str, notes: list[str]
) -> tuple[list[str], list[Row]]:
    if header_row:
        header = next((row for row in rows if row[0] >= header_row), None)
        if header is None or header[0] != header_row:
            raise InputError(f"--header-row {header_row} names a {unit} that is blank or past the end.")
        return header[1], list(islice(rows, _HEAD_ROWS))
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        raise InputError("The table is empty.")
    if header_row == 0:
        return [f"column_{position}" for position in range(1, max(len(row[1]) for row in head) + 1)], head
    position = find_header(head, unit, notes)
    return head[position][1], head[position + 1 :]


def _has_row_names(header: list[str], head: list[Row]) -> bool:
    """R's write.table gives every row a name, and the header no cell for it."""
    return (
        len(head) > 2
        and all(len(cells) == len(header) + 1 for _, cells in head)
        and any(cells[-1].strip() for _, cells in head)
        and [cells[0] for _, cells in head] == [str(number) for number in range(1, len(head) + 1)]
    )


def _fit_width(number: int, cells: list[str], width: int, separator: str | None) -> None:
    if "".join(cells[width:]).strip():
        raise InputError(
            f"Line {number} has {len(cells)} cells where the header has {width}: {listing(cells, 12)}. "
            f"Put quotes around values that contain {separator!r}, or use --skip-row {number}; "
            "if the separator or the header was misjudged, use --sep or --header-row."
        )
    cells[:] = (cells + [""] * width)[:width]


def _without_footer(rows: list[Row], unit: str, notes: list[str]) -> list[Row]:
    """The rows without the totals and remarks at their end."""
    end = len(rows)
    while end > max(2, len(rows) - _TAIL_ROWS) and _is_footer(rows[end - 1][1], rows[: end - 1]):
        end -= 1
    for number, cells in rows[end:]:
        label = next(cell for cell in cells if cell.strip())
        notes.append(note("remark", unit=note(unit), number=number, label=label[:40]))
    return rows[:end]


def _is_footer(cells: list[str], above: list[Row]) -> bool:
    filled = [(column, tidy(cell)) for column, cell in enumerate(cells) if cell.strip()]
    column, label = filled[0]
    earlier = [tidy(row[column]) for _, row in above if column < len(row)]
    if label in earlier or parse_number(label):
        return False
    if _TOTAL.fullmatch(narrow(label)):
        return all(parse_number(cell) or not any(map(str.isalpha, cell)) for _, cell in filled[1:])
    widths = sorted(sum(map(bool, row)) for _, row in above)
    is_sentence = len(label.split()) > 2 or any(mark in label for mark in ":：※*#")
    return len(filled) == 1 and is_sentence and widths[len(widths) // 2] > 1 and not label[:1].isdigit()


def _named(header: list[str], columns: list[str], notes: list[str]) -> dict[str, str]:
    """Blank and repeated names are filled in as pandas does, so they match a model trained through it."""
    given = [re.sub(r"\s*\n\s*", " ", tidy(name)) for name in header]
    kept = [(name, cells) for name, cells in zip(given, columns, strict=True) if name or cells.strip("\0 \t")]
    named: dict[str, str] = {}
    taken, copies = set(given), Counter[str]()
    for position, (name, cells) in enumerate(kept):
        unique = base = name or f"Unnamed: {position}"
        while unique in named or (unique != name and unique in taken):
            copies[base] += 1
            unique = f"{base}.{copies[base]}"
        if name and unique != name:
            notes.append(note("repeated_name", name=name, unique=unique))
        named[unique] = cells
    return named
