"""A repeated value far from a column's others, which is most likely a code for missing."""

import re

import numpy as np

from effectlens._data.grids import distinct, sorted_finite
from effectlens._data.undeclared.sample import Sample
from effectlens._types import Floats, Label

_FEWEST_ROWS = 3
# The gap to the nearest value, in spans of the others: for any value, and for one that looks like a code.
_FAR, _FAR_FOR_CODE = 3.0, 1.0
_FEWEST_OTHERS = 8
_CODE = re.compile(r"-9+|9{2,}|-?9{2,}[78]|-1")


def find_spike(sample: Sample, name: Label) -> float | None:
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
