"""Totals and remarks under a table."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

from effectlens._io.notes import note
from effectlens._io.tables.header import is_value
from effectlens._io.tables.labels import means_missing, narrow, tidy
from effectlens._io.tables.numbers import parse_number
from effectlens._io.tables.options import float_or_none
from effectlens._io.tables.rows import Row

# How many of the last rows show what the data looks like.
ROWS_SEEN = 1000
_MOST_FOOTER_ROWS = 10
_TOTAL = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|(?P<mean>average|mean|平均)|合 ?計|総 ?計|計)( ?\(.*\))?:?",
    re.IGNORECASE,
)


def footer_start(rows: list[Row]) -> int:
    """The position from which the rows look like totals or remarks."""
    end = len(rows)
    while end > max(2, len(rows) - _MOST_FOOTER_ROWS) and _is_footer(rows[end - 1][1], rows[: end - 1]):
        end -= 1
    return end


def data_in_footer(
    footer: list[Row], above: Callable[[int], list[str]], unit: str, notes: list[str]
) -> list[Row]:
    """The rows of a footer that are data after all. `above` gives a column's cells over the footer."""
    kept = []
    for number, cells in footer:
        label = next(cell for cell in cells if cell.strip())
        is_data = _is_level(cells, above)
        notes.append(
            note("no_total" if is_data else "remark", unit=note(unit), number=number, label=label[:40])
        )
        if is_data:
            kept.append((number, cells))
    return kept


def _filled(cells: list[str]) -> list[tuple[int, str]]:
    return [(column, tidy(cell)) for column, cell in enumerate(cells) if cell.strip()]


def _is_footer(cells: list[str], above: list[Row]) -> bool:
    filled = _filled(cells)
    column, label = filled[0]
    earlier = [tidy(row[column]) for _, row in above if column < len(row)]
    if label in earlier or parse_number(label):
        return False
    if _TOTAL.fullmatch(narrow(label)):
        return all(parse_number(cell) or not any(map(str.isalpha, cell)) for _, cell in filled[1:])
    widths = sorted(sum(map(bool, row)) for _, row in above)
    is_sentence = len(label.split()) > 2 or any(mark in label for mark in ":：※*#")
    return len(filled) == 1 and is_sentence and widths[len(widths) // 2] > 1 and not label[:1].isdigit()


def _is_level(cells: list[str], above: Callable[[int], list[str]]) -> bool:
    """Whether a word such as Average stands among words, beside numbers that do not sum up their columns."""
    (column, label), *others = _filled(cells)
    total = _TOTAL.fullmatch(narrow(label))
    numbers = [(at, cell) for at, cell in others if parse_number(cell)]
    if total is None or not numbers:
        return False
    words = [tidy(cell) for cell in above(column)[-ROWS_SEEN:]]
    if all(is_value(word) or means_missing(word) for word in words):
        return False
    matches = [_summaries(cell, above(at)) for at, cell in numbers]
    # A rate beside a total is often neither, whereas one cell may well equal a mean by chance.
    has_sum = not total["mean"] and any("sum" in match for match in matches)
    return not (has_sum or all(matches))


def _summaries(cell: str, column: list[str]) -> set[str]:
    """Which of the column's sum and mean the cell shows, to the digits that are written."""
    found = set()
    for decimal in ".,":
        if (shown := _literal(cell, decimal)) is None or not math.isfinite(value := float(shown)):
            continue
        literals = filter(None, (_literal(each, decimal) for each in column))
        if not (values := [number for number in map(float, literals) if math.isfinite(number)]):
            continue
        total = sum(values)
        rounding = float(f"0.5e{Decimal(shown).as_tuple().exponent}") + 1e-9 * abs(value)
        # The rows may have been rounded too, after they were added up.
        slack = min(rounding * math.sqrt(len(values)), 0.01 * abs(value))
        if total and abs(value - total) <= rounding + slack:
            found.add("sum")
        if abs(value - total / len(values)) <= rounding + min(rounding, slack):
            found.add("mean")
    return found


def _literal(cell: str, decimal: str) -> str | None:
    if decimal == "." and float_or_none(cell) is not None:
        return cell
    number = parse_number(tidy(cell))
    return number and number.literal(decimal)
