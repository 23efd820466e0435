"""Numbers as people write them. Python's float does every conversion, so values round-trip exactly."""

import re
from typing import NamedTuple

from effectlens._io.tables.labels import narrow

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
