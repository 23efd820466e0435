"""Which of the first rows names the columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from effectlens._errors import InputError, listing
from effectlens._io.notes import note
from effectlens._io.tables.dates import parse_date
from effectlens._io.tables.labels import means_missing, tidy
from effectlens._io.tables.numbers import parse_number
from effectlens._io.tables.rows import Row

_MOST_TITLE_ROWS = 30
_PLAINLY_A_UNIT = re.compile(r"[(\[（].*[)\]）]|[$€£¥%℃]|°[CF]?")


@dataclass(frozen=True)
class _Body:
    """What the rows further down show of the columns."""

    filled: set[int]
    numeric: set[int]


def find_header(head: Sequence[Row], unit: str, notes: list[str]) -> int:
    """The position of the header among the first rows that are not blank."""
    rows = [[tidy(cell) for cell in cells] for _, cells in head]
    body = _survey(rows)
    first = next((position for position, row in enumerate(rows) if _spans(row, body)), 0)
    if _filled(rows[first]) and first and _holds_values(rows[first], body):
        # The data starts here, so the header is the row above, though it leaves columns unnamed.
        first -= len(_filled(rows[first - 1])) > 1
    chosen = first
    for position in range(first + 1, min(first + _MOST_TITLE_ROWS, len(rows) - 1)):
        after_gap = head[position][0] > head[position - 1][0] + 1 and position <= len(rows) // 2
        if (after_gap or not _is_names(rows[first], body)) and _replaces_header(rows, position, body):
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


def starts_with_units(data: Sequence[Row]) -> bool:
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
    return is_clear and not any(map(_is_value, words.values())) and not _recurs(rows, 0)


def _filled(row: list[str]) -> set[int]:
    return {column for column, cell in enumerate(row) if cell}


def _is_value(cell: str) -> bool:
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
        if sum(map(_is_value, cells)) > 0.7 * len(cells):
            numeric.add(column)
    return _Body(filled, numeric)


def _spans(row: list[str], body: _Body) -> bool:
    """Whether a row is as wide as the table. An index column often has no name."""
    filled = _filled(row)
    unnamed_index = len(row) > 1 and filled == body.filled - {0}
    return unnamed_index or len(filled) >= max(min(2, len(body.filled)), 0.6 * len(body.filled))


def _holds_values(row: list[str], body: _Body) -> bool:
    cells = [row[column] for column in body.numeric if column < len(row) and row[column]]
    return any(map(_is_value, cells)) and all(_is_value(cell) or means_missing(cell) for cell in cells)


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
        and not any(_is_value(name) or name.endswith((":", "：")) for name in names)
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
