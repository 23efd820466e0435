"""A column's cells before it has a type: text, or numbers as programs write them."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._io.tables.labels import narrow

EXACT_INTEGERS = 2**53
_NOT_PLAIN = str.maketrans("", "", "0123456789.eE+-\0")
_LEADING_ZERO = re.compile(r"\x000[0-9]")
# A point that cannot be a thousands separator.
_DECIMAL_POINT = re.compile(r"\.(?![0-9]{3}(?:\0|$))|\0[-+]?(?:0?|[0-9]{4,})\.")
# Numbers with more different values than this are no codes.
MOST_CODES = 200


@dataclass(frozen=True)
class Text:
    # Joined by NUL, which takes a fraction of the memory of separate strings.
    joined: str
    # Per row, the position of its piece. None where there is a piece for each row.
    positions: NDArray[np.int32] | None = None

    def pieces(self) -> list[str]:
        return self.joined.split("\0")

    def per_row(self, per_piece: NDArray[Any]) -> NDArray[Any]:
        return per_piece if self.positions is None else per_piece[self.positions]


@dataclass(frozen=True)
class Plain:
    """What `parse_plain` would give for the column, had its text been kept."""

    values: NDArray[Any]
    has_point: bool
    gap: str  # How its missing values were spelt.
    as_text: Callable[[], Text]


Cells: TypeAlias = Text | Plain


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
    if not (np.abs(values) >= EXACT_INTEGERS).any():
        return whole_if_all(values)
    if not all(literal.lstrip("+-").isdigit() or literal == "nan" for literal in literals):
        return values
    try:
        whole = np.array([int(literal) for literal in literals], np.int64)
    except (OverflowError, ValueError):
        return None
    # Models and curves compute in floats.
    return whole if len(np.unique(whole)) == len(np.unique(values)) else None


def whole_if_all(values: NDArray[Any]) -> NDArray[Any]:
    is_whole = all((some == np.round(some)).all() for some in (values[:100], values))
    return values.astype(np.int64) if is_whole else values


def merged_spellings(labels: Sequence[str], values: NDArray[Any]) -> list[str]:
    """Labels such as 1.1 and 1.10, which are one number but may be two codes. 1 and 1.0 are not."""
    if any(len(pd.unique(some)) > MOST_CODES for some in (values[: 10 * MOST_CODES], values)):
        return []
    if len(pd.unique(values)) == len(set(labels)):
        return []
    by_value: dict[float, dict[str, str]] = defaultdict(dict)
    for label, value in dict(zip(labels, values.tolist(), strict=True)).items():
        if label:
            digits = re.sub(r"[.,]0{1,2}(?!\d)|\D", "", narrow(label))
            by_value[value].setdefault(digits.lstrip("0"), label)
    return next((list(own.values()) for own in by_value.values() if len(own) > 1), [])
