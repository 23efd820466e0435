"""Whether a column holds numbers, and with which decimal mark."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from effectlens._errors import InputError
from effectlens._io.notes import note
from effectlens._io.tables.cells import to_array
from effectlens._io.tables.column import Column
from effectlens._io.tables.numbers import Number, infer_decimal, parse_number

# With this few values, "36 months" and "60 months" serve as well as labels.
_FEWEST_VALUES_WITH_UNIT = 10
# A bare 12 among 5% or 5k is on another scale, or may be.
_SCALING_UNIT = re.compile(r"[%kKMB]|bn|mn|MM|[百千万億兆].*")
_ODD_SIGN = re.compile(r"[▲△]|[\d.][-−–‐－](?!\d)")
# Amounts in these are not written with three decimals after a comma, as a price in euros can be.
_POINT_CURRENCIES = ("$", "£", "¥", "\\", "円")


@dataclass(frozen=True)
class NumberColumn:
    column: Column
    numbers: list[Number]
    unit: str
    decimal: str | None  # The mark that the column itself proves.

    def settle_decimal(self, given: str | None, shown: set[str], separator: str | None) -> str:
        # A workbook's stored numbers are written out with the given mark, so typed ones cannot overrule it.
        if self.decimal and (separator is not None or self.decimal == (given or ".")):
            return self.decimal
        position = next((at for at, number in enumerate(self.numbers) if number.is_ambiguous), None)
        if position is None:
            return self.decimal or "."
        if self.decimal:
            raise InputError(
                f"Column {self.column.name!r} has {self.column.example(position)} among numbers typed with "
                f"the decimal mark {self.decimal!r}. Confirm that mark with --decimal {self.decimal}"
            )
        number = self.numbers[position]
        mark = "." if "." in str(number.with_point) else ","
        decimal = given or infer_decimal(mark, shown, separator)
        if decimal is None and mark == "," and self.unit in _POINT_CURRENCIES:
            return "."
        if decimal is None:
            raise InputError(
                f"Column {self.column.name!r} has {self.column.example(position)}, which is "
                f"{number.with_point} with --decimal . and {number.with_comma} with --decimal , "
                "and the file does not show which is meant. Give one of the two."
            )
        return decimal

    def uses(self, mark: str) -> bool:
        return any(mark in label for label in self.column.labels)

    def values(self, decimal: str) -> np.ndarray | None:
        """One for each label."""
        return to_array([str(number.literal(decimal)) for number in self.numbers])

    def odd_negative(self) -> int | None:
        """The position of a label such as 2- or △2, which is negative in accounts and a grade elsewhere."""
        return next((at for at, label in enumerate(self.column.labels) if _ODD_SIGN.search(label)), None)


def as_numbers(column: Column, notes: list[str]) -> NumberColumn | None:
    """None for a column of something else; an error for numbers with strays among them."""
    if not any(map(parse_number, column.sample())):
        return None
    found = [parse_number(label) for label in column.labels]
    counts = column.counts()
    units = Counter[str]()
    for number, count in zip(found, counts.tolist(), strict=True):
        if number:
            units[number.unit] += count
    unit = max((unit for unit in units if unit), key=units.__getitem__, default="")
    if any(map(str.isalpha, unit)):
        if units[unit] < units[""] or len(found) < _FEWEST_VALUES_WITH_UNIT:
            unit = ""
    elif unit == "%" and units[unit] < units[""]:
        unit = ""
    allowed = {unit} if _SCALING_UNIT.fullmatch(unit) else {unit, ""}
    numbers = [number if number and number.unit in allowed else Number(None, None) for number in found]
    with_point = np.array([number.with_point is not None for number in numbers])
    with_comma = np.array([number.with_comma is not None for number in numbers])
    parsed = with_point | with_comma
    if not parsed.all():
        if column.is_mostly(parsed):
            raise column.stray_error("numbers", ~parsed)
        if counts[parsed].sum() >= 0.2 * counts.sum():
            word = column.example(int(np.argmin(parsed)))
            notes.append(note("mixed", name=column.name, example=word))
        return None
    if with_point.all() or with_comma.all():
        decimal = None if with_point.all() and with_comma.all() else "." if with_point.all() else ","
        return NumberColumn(column, numbers, unit, decimal)
    if counts[with_point].sum() >= counts[with_comma].sum():
        raise column.stray_error("numbers with a decimal point", ~with_point)
    raise column.stray_error("numbers with a decimal comma", ~with_comma)
