"""Which of the first rows names the columns, and what they are called."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from effectlens._errors import InputError, listing
from effectlens._io.notes import note, quoted
from effectlens._io.tables.dates import parse_date
from effectlens._io.tables.labels import means_missing, tidy
from effectlens._io.tables.numbers import parse_number
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.rows import Row, Rows

_HEAD_ROWS = 100
_MOST_TITLE_ROWS = 30
_PLAINLY_A_UNIT = re.compile(r"[(\[（].*[)\]）]|[$€£¥%℃]|°[CF]?")


@dataclass(frozen=True)
class _Body:
    """What the rows further down show of the columns."""

    filled: set[int]
    numeric: set[int]


@dataclass(frozen=True)
class Heading:
    header: list[str]  # As written.
    names: list[str]  # One for each cell of a row.
    head: list[Row]  # The first rows of data.
    rest: Iterator[Row]


def read_heading(source: Rows, options: ReadOptions, notes: list[str]) -> Heading:
    unit, skipped = source.unit, set(options.skip_rows)
    rows = (row for row in source.rows if any(map(str.strip, row[1])) and row[0] not in skipped)
    header, head = _header_and_head(rows, options.header_row, unit, notes)
    if _starts_with_units(head):
        number, cells = head.pop(0)
        units = quoted([cell for cell in cells if cell], 4)
        notes.append(note("units_row", unit=note(unit), number=number, cells=units))
    return Heading(header, ["", *header] if _has_row_names(header, head) else header, head, rows)


def column_names(header: list[str], is_filled: Sequence[bool], notes: list[str]) -> dict[str, int]:
    """With their positions. Blank and repeated names are filled in as pandas does, to match its models."""
    given = [re.sub(r"\s*\n\s*", " ", tidy(name)) for name in header]
    kept = [(name, at) for at, name in enumerate(given) if name or is_filled[at]]
    named: dict[str, int] = {}
    taken, copies = set(given), Counter[str]()
    for position, (name, at) in enumerate(kept):
        unique = base = name or f"Unnamed: {position}"
        while unique in named or (unique != name and unique in taken):
            copies[base] += 1
            unique = f"{base}.{copies[base]}"
        if name and unique != name:
            notes.append(note("repeated_name", name=name, unique=unique))
        named[unique] = at
    return named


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
    position = _find_header(head, unit, notes)
    return head[position][1], head[position + 1 :]


def _has_row_names(header: list[str], head: list[Row]) -> bool:
    """R's write.table gives every row a name, and the header no cell for it."""
    return (
        len(head) > 2
        and all(len(cells) == len(header) + 1 for _, cells in head)
        and any(cells[-1].strip() for _, cells in head)
        and [cells[0] for _, cells in head] == [str(number) for number in range(1, len(head) + 1)]
    )


def _find_header(head: Sequence[Row], unit: str, notes: list[str]) -> int:
    """The position of the header among the first rows that are not blank."""
    rows = [[tidy(cell) for cell in cells] for _, cells in head]
    body = _survey(rows)
    first = next((position for position, row in enumerate(rows) if _spans(row, body)), 0)
    if _filled(rows[first]) and first and _holds_values(rows[first], body):
        # The data starts here, so the header is the row above, though it leaves columns unnamed.
        first -= len(_filled(rows[first - 1])) > 1
    chosen, is_named = first, _is_names(rows[first], body)
    for position in range(first + 1, min(first + _MOST_TITLE_ROWS, len(rows) - 1)):
        after_gap = head[position][0] > head[position - 1][0] + 1 and position <= len(rows) // 2
        if (after_gap or not is_named) and _replaces_header(rows, position, body):
            chosen = position
            break
    number, cells = head[chosen]
    if _holds_values(rows[chosen], body) and not _is_series(rows[chosen], body):
        raise InputError(
            f"Expected column names in {unit} {number}, but it holds values: {listing(cells, 4)}. Give the "
            f"{unit} of the names with --header-row N, or --header-row 0 if there are none."
        )
    if chosen or _holds_values(rows[chosen], body):
        notes.append(
            note("header_below" if chosen else "header", unit=note(unit), number=number, above=chosen)
        )
    return chosen


def _starts_with_units(data: Sequence[Row]) -> bool:
    """Whether the first row under the header gives units, such as kg and (mm), and no data."""
    rows = [[tidy(cell) for cell in cells] for _, cells in data]
    if len(rows) < 3:
        return False
    # Dashes alone mean "no unit", or underline the names.
    if len(rows[0]) > 1 and not "".join(rows[0]).strip("-–—"):
        return True
    words = {column: cell for column, cell in enumerate(rows[0]) if not means_missing(cell)}
    over_numbers = [words[column] for column in _survey(rows).numeric if column in words]
    # One word over one column of numbers may be a stray value, which must be reported.
    is_clear = len(over_numbers) > 1 or any(map(_PLAINLY_A_UNIT.fullmatch, over_numbers))
    return is_clear and not any(map(is_value, words.values())) and not _recurs(rows, 0)


def _filled(row: list[str]) -> set[int]:
    return {column for column, cell in enumerate(row) if cell}


def is_value(cell: str) -> bool:
    number = parse_number(cell)
    if number is not None:
        return not any(map(str.isalpha, number.unit))
    return any(parse_date(cell, order) for order in ("dmy", "mdy"))


def _survey(rows: list[list[str]]) -> _Body:
    sample = rows[len(rows) // 2 :][:20]
    filled = set().union(*map(_filled, sample))
    numeric = set()
    for column in filled:
        cells = [row[column] for row in sample if column < len(row) and not means_missing(row[column])]
        if sum(map(is_value, cells)) > 0.7 * len(cells):
            numeric.add(column)
    return _Body(filled, numeric)


def _spans(row: list[str], body: _Body) -> bool:
    """Whether a row is as wide as the table. An index column often has no name."""
    filled = _filled(row)
    unnamed_index = len(row) > 1 and filled == body.filled - {0}
    return unnamed_index or len(filled) >= max(min(2, len(body.filled)), 0.6 * len(body.filled))


def _holds_values(row: list[str], body: _Body) -> bool:
    cells = [row[column] for column in body.numeric if column < len(row) and row[column]]
    return any(map(is_value, cells)) and all(is_value(cell) or means_missing(cell) for cell in cells)


def _is_series(row: list[str], body: _Body) -> bool:
    """Whether numbers in a header step evenly, as years, wavelengths and 0, 1, 2 do."""
    try:
        values = [float(row[column]) for column in sorted(body.numeric) if column < len(row) and row[column]]
    except ValueError:
        return False
    steps = {round(after - before, 6) for before, after in pairwise(values)}
    return len(steps) == 1 and (steps == {1} or (len(values) > 3 and steps != {0}))


def _is_names(row: list[str], body: _Body) -> bool:
    names = [cell for cell in row if cell]
    return (
        _filled(row) >= body.filled - {0}
        and len(set(names)) == len(names)
        and not any(is_value(name) or name.endswith((":", "：")) for name in names)
    )


def _replaces_header(rows: list[list[str]], position: int, body: _Body) -> bool:
    row = rows[position]
    return (
        any(column < len(row) and not means_missing(row[column]) for column in body.numeric)
        and _is_names(row, body)
        and not any(map(_PLAINLY_A_UNIT.fullmatch, row))
        and row not in rows[:position]
        and not _recurs(rows, position)
        # Rows of data above make this a stray row or a second table, which must be reported.
        and sum(_holds_values(above, body) and _spans(above, body) for above in rows[:position]) < 3
    )


def _recurs(rows: list[list[str]], position: int) -> bool:
    """Whether a word of this row turns up again below it, as data does."""
    row = rows[position]
    return any(
        cell == other and not means_missing(cell)
        for below in rows[position + 1 :]
        if below != row
        for cell, other in zip(row, below, strict=False)
    )
