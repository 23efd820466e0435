"""A repeated value far from a column's others, which is most likely a code for missing."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from effectlens._data.grids import distinct, sorted_finite
from effectlens._data.undeclared.sample import Sample
from effectlens._types import Floats, Label

_FEWEST_ROWS = 3
# The gap to the nearest value, in spans of the others: for any value, and for one that looks like a code.
_FAR, _FAR_FOR_CODE = 3.0, 1.0
_FEWEST_OTHERS = 8
_CODE = re.compile(r"-9+|9{2,}|-?9{2,}[78]|-1")


def find_codes(sample: Sample, names: Sequence[Label], declared: Sequence[float]) -> dict[Label, float]:
    """A table that writes a code in one column writes it in the others, where it need not lie so far out."""
    found = {name: code for name in names if (code := _find_spike(sample, name)) is not None}
    known = [*declared, *found.values()]
    for name in names if known else ():
        if name not in found and (code := _held_code(sample.whole(name), known)) is not None:
            found[name] = code
    return found


def find_target_code(y: pd.Series, known: Sequence[float]) -> float | None:
    """A far amount that repeats may be real, so it must be a code of the columns, or look like one."""
    if y.dtype.kind not in "iuf":
        return None
    sample = Sample({"y": y}, frozenset(), has_names=True)
    if (code := _find_spike(sample, "y")) is not None and _CODE.fullmatch(str(code)):
        return code
    return _held_code(sample.whole("y"), known) if known else None


def _held_code(values: Floats, codes: Sequence[float]) -> float | None:
    """The first that stands out from the values next to it: by the gap to them, or by its number of rows."""
    # Any column may hold a real 0.
    for code in (code for code in dict.fromkeys(codes) if code and (values == code).any()):
        others, rows = np.unique(values[(values != code) & ~np.isnan(values)], return_counts=True)
        if len(others) < 2:
            continue
        nearest, count = np.argsort(np.abs(others - code))[:_FEWEST_OTHERS], (values == code).sum()
        gap, usual = abs(others[nearest[0]] - code), np.diff(np.sort(others[nearest])).max()
        is_outside = not others[0] < code < others[-1]
        is_apart = is_outside and gap > _FAR * usual and (count >= _FEWEST_ROWS or code < 0 <= others[0])
        if is_apart or (len(nearest) == _FEWEST_OTHERS and count > rows[nearest].sum()):
            return code
    return None


def _find_spike(sample: Sample, name: Label) -> float | None:
    values, few = sample.many(name), sample.few[name]
    if np.isnan(few).all():
        return None
    for sign, end in ((1, np.nanmin(values)), (-1, np.nanmax(values))):
        if (at_end := values == end).sum() < _FEWEST_ROWS:
            continue
        # The few rows are enough to see that there is no gap.
        seen = sign * few[(few != end) & ~np.isnan(few)]
        if end >= 0 and len(seen) and seen.min() - sign * end < _FAR_FOR_CODE * np.ptp(seen):
            continue
        if _is_apart(float(end), sign, distinct(sorted_finite(sign * values[~at_end]))):
            return int(end) if end.is_integer() else float(end)
    return None


def _is_apart(end: float, sign: int, others: Floats) -> bool:
    """`others` are distinct and, times `sign`, ascend away from `end`."""
    if len(others) < 2:
        return False
    gap, span = others[0] - sign * end, others[-1] - others[0]
    if not (end.is_integer() and _CODE.fullmatch(str(int(end)))):
        return len(others) >= _FEWEST_OTHERS and gap > _FAR * span
    if end < 0 <= others[0] and sign > 0 and len(others) >= _FEWEST_OTHERS:
        # The only negative value of an amount or a count. After -1, 0 may be just the next.
        return end < -1 or gap > _FAR * np.diff(others[:_FEWEST_OTHERS]).max()
    return gap > _FAR_FOR_CODE * span
