"""Numbers as people write them. Python's float does every conversion, so values round-trip exactly."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from effectlens._io.tables.labels import narrow

_EXACT_INTEGERS = 2**53
_NOT_PLAIN = str.maketrans("", "", "0123456789.eE+-\0")
_LEADING_ZERO = re.compile(r"\x000[0-9]")
# A point that cannot be a thousands separator.
_DECIMAL_POINT = re.compile(r"\.(?![0-9]{3}(?:\0|$))|\0[-+]?(?:0?|[0-9]{4,})\.")
_SIGNS = str.maketrans(dict.fromkeys("−–‐▲△", "-") | {"\u2009": " ", "’": "'"})
# cp932 stores the yen sign as a backslash.
_CURRENCY = r"[$€£¥₩₹\\]"
_PARTS = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY}?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,400}[0-9])?\.?)(?:[eE](?P<exponent>[-+]?[0-9]{1,4}))?"
    r"(?P<last_sign>-?) ?(?P<unit>(?:[%€$£°℃㎡]|[^\W\d_])[^\d\s]{0,11})?"
)
_DIGITS = {
    decimal: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([{group}' ])[0-9]{{3}}(?:\1[0-9]{{3}})*"
        rf"|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}(?<!\.[0-9]{{3}}))"  # Indian: 12,34,567
        rf"(?:[{decimal}][0-9]*)?"
    )
    for decimal, group in ((".", ","), (",", r"\."))
}


class Number(NamedTuple):
    """A label as Python would write it under each decimal mark; None where that mark does not fit."""

    with_point: str | None
    with_comma: str | None
    unit: str = ""

    @property
    def is_ambiguous(self) -> bool:
        return bool(self.with_point and self.with_comma) and self.with_point != self.with_comma

    def literal(self, decimal: str) -> str | None:
        return self.with_point if decimal == "." else self.with_comma


def parse_number(label: str) -> Number | None:
    text = label if label.isascii() else narrow(label).translate(_SIGNS)
    if text.lstrip("+-").lower() in ("inf", "infinity", "∞"):
        return Number(*["-inf" if text[0] == "-" else "inf"] * 2)
    in_brackets = text.startswith("(") and text.endswith(")")
    parts = _PARTS.fullmatch(text[1:-1] if in_brackets else text)
    if parts is None:
        return None
    sign = parts["sign"] + parts["inner_sign"] + parts["last_sign"] + "-" * in_brackets
    if len(sign) > 1:
        return None
    unit = parts["currency"] + (parts["unit"] or "")
    exponent = int(parts["exponent"] or 0) - 2 * (unit == "%")
    literals = []
    for decimal, pattern in _DIGITS.items():
        whole, mark, fraction = parts["digits"].partition(decimal)
        digits = (whole if whole.isdigit() else re.sub(r"\D", "", whole)) + "." * len(mark) + fraction
        fits = pattern.fullmatch(parts["digits"])
        literals.append(f"{sign}{digits}{f'e{exponent}' if exponent else ''}" if fits else None)
    return Number(literals[0], literals[1], unit) if any(literals) else None


def parse_plain(labels: Sequence[str]) -> tuple[NDArray[Any], bool] | None:
    """The quick way for program-written numbers: their values, and whether they show a decimal point.

    None for anything that needs a closer look, such as 007 or a column in which all are like 1.234.
    """
    if "".join(labels[:20]).translate(_NOT_PLAIN):
        return None
    joined = "\0" + "\0".join(labels)
    has_point = "." in joined
    if joined.translate(_NOT_PLAIN) or (has_point and not _DECIMAL_POINT.search(joined)):
        return None
    if not has_point and _LEADING_ZERO.search(joined):
        return None
    try:
        values = to_array([label or "nan" for label in labels])
    except ValueError:
        return None
    return None if values is None else (values, has_point)


def to_array(literals: Sequence[str]) -> NDArray[Any] | None:
    """Integers if all are whole, else floats. None for whole numbers too long to tell apart as floats."""
    values = np.fromiter(map(float, literals), np.float64, len(literals))
    if not (np.abs(values) >= _EXACT_INTEGERS).any():
        return values.astype(np.int64) if (values == np.round(values)).all() else values
    if not all(literal.lstrip("+-").isdigit() or literal == "nan" for literal in literals):
        return values
    try:
        whole = np.array([int(literal) for literal in literals], np.int64)
    except (OverflowError, ValueError):
        return None
    # Models and curves compute in floats.
    return whole if len(np.unique(whole)) == len(np.unique(values)) else None


def infer_decimal(mark: str, shown: set[str], separator: str | None) -> str | None:
    """The decimal mark for a column of numbers like 1.234, or like 1,234, given what other columns show."""
    if mark == ".":
        if shown == {"."} or (not shown and separator != ";"):
            return "."
        # Between commas or in a workbook, one odd column must not multiply another by 1,000.
        return "," if shown == {","} and separator not in (",", None) else None
    if shown == {","}:
        return ","
    # A workbook's stored numbers say nothing of how its author types.
    return "." if (shown == {"."} and separator is not None) or (not shown and separator == ",") else None
