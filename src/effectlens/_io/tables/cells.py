"""Numbers as programs write them, for a whole column at once."""

import io
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._io.tables.labels import narrow

_EXACT_INTEGERS = 2**53
_PLAIN = b"0123456789.eE+-\0"
_LEADING_ZERO = re.compile(r"\x000[0-9]")
# A point that cannot be a thousands separator.
_DECIMAL_POINT = re.compile(r"\.(?![0-9]{3}(?:\0|$))|\0[-+]?(?:0?|[0-9]{4,})\.")
# Numbers with more different values than this are no codes.
_MOST_CODES = 200
# pandas converts a long column several times as fast as `float`, but until 3.1 can be off in the last digit.
_IS_PANDAS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_LONG_COLUMN = 50_000


def parse_plain(cells: str) -> NDArray[Any] | None:
    """The values of cells that are joined by NUL.

    None for anything that needs a closer look, such as 007 or a column in which all are like 1.234.
    """
    if any(some.encode().translate(None, _PLAIN) for some in (cells[:200], cells)):
        return None
    marked = f"\0{cells}\0"
    if not _DECIMAL_POINT.search(marked) if "." in cells else _LEADING_ZERO.search(marked):
        return None
    with suppress(ValueError):
        if _IS_PANDAS_EXACT and len(cells) > _LONG_COLUMN:
            lines = io.BytesIO(f"x{marked}".encode().replace(b"\0", b"\n"))
            frame = pd.read_csv(lines, dtype=float, skip_blank_lines=False)
            if not (np.abs(values := frame["x"].to_numpy(copy=True)) >= _EXACT_INTEGERS).any():
                return _whole_if_all(values)
        return to_array([cell or "nan" for cell in cells.split("\0")])
    return None


def to_array(literals: Sequence[str]) -> NDArray[Any] | None:
    """Integers if all are whole, else floats. None for whole numbers too long to tell apart as floats."""
    values = np.fromiter(map(float, literals), np.float64, len(literals))
    if not (np.abs(values) >= _EXACT_INTEGERS).any():
        return _whole_if_all(values)
    if not all(literal.lstrip("+-").isdigit() or literal == "nan" for literal in literals):
        return values
    try:
        whole = np.array([int(literal) for literal in literals], np.int64)
    except (OverflowError, ValueError):
        return None
    # Models and curves compute in floats.
    return whole if len(np.unique(whole)) == len(np.unique(values)) else None


def _whole_if_all(values: NDArray[Any]) -> NDArray[Any]:
    is_whole = all((some == np.round(some)).all() for some in (values[:100], values))
    return values.astype(np.int64) if is_whole else values


def merged_spellings(cells: str, values: NDArray[Any]) -> list[str]:
    """Labels such as 1.1 and 1.10, which are one number but may be two codes. 1 and 1.0 are not."""
    if any(len(pd.unique(some)) > _MOST_CODES for some in (values[: 10 * _MOST_CODES], values)):
        return []
    labels = cells.split("\0")
    if len(pd.unique(values)) == len(set(labels)):
        return []
    by_value: dict[float, dict[str, str]] = defaultdict(dict)
    for label, value in dict(zip(labels, values.tolist(), strict=True)).items():
        if label:
            digits = re.sub(r"[.,]0{1,2}(?!\d)|\D", "", narrow(label))
            by_value[value].setdefault(digits.lstrip("0"), label)
    return next((list(spellings.values()) for spellings in by_value.values() if len(spellings) > 1), [])
