"""The compiled loops before and after the walk. They check no index: `Pass` answers for that."""

import math
from typing import Any

from numba import float64, int32, int64

from effectlens._engines.tree.compiling import POSITIVE, inlined, kernel, reads, writes
from effectlens._engines.tree.rowsets import clear, differ

_RANK_CHUNK = 256
# Up to this many cuts, comparing every row with each beats sorting the rows in, whose branches mispredict.
FEW_CUTS = 6


@inlined
def _bucket(value: float, low: float, scale: float, last: float) -> int:
    """Never falls as the value grows. NaN is in the last."""
    place = (value - low) * scale
    return int32(max(0.0, place) if place < last else last)


@kernel(reads(float64), reads(float64), writes(int32), writes(int32))
def rank(values: Any, cuts: Any, starts: Any, ranks: Any) -> None:
    """How many cuts each value exceeds; NaN exceeds all. `starts` is scratch space, at least 2 long.

    Equal buckets narrow a value down to a few cuts, and a binary search of many values in step does the rest.
    """
    n_finite = len(cuts) - (len(cuts) > 0 and cuts[-1] == math.inf)
    low, last = cuts[0] if n_finite else 0.0, len(starts) - 2.0
    scale = (last - 1) / (cuts[n_finite - 1] - low) if n_finite > 1 else 1.0
    scale = scale if 0 < scale < math.inf else 1.0
    for bucket in range(len(starts)):
        starts[bucket] = 0
    for cut in cuts:
        starts[_bucket(cut, low, scale, last) + 1] += 1
    fullest = 0
    for bucket in range(1, len(starts)):
        fullest = max(fullest, starts[bucket])
        starts[bucket] += starts[bucket - 1]
    for start in range(0, len(values), _RANK_CHUNK):
        chunk, found = values[start : start + _RANK_CHUNK], ranks[start : start + _RANK_CHUNK]
        for row in range(len(chunk)):
            found[row] = _bucket(chunk[row], low, scale, last)
        for row in range(len(chunk)):
            found[row] = min(starts[found[row] & POSITIVE], len(cuts) - fullest)
        remaining = fullest + 1
        while remaining > 1:
            half = remaining // 2
            pivots = cuts[half - 1 :]
            for row in range(len(chunk)):
                found[row] += half * (not chunk[row] <= pivots[found[row] & POSITIVE])
            remaining -= half


@inlined
def _mark_rows_up_to(cut: int, ranks: Any, words: Any) -> None:
    for word in range((len(ranks) + 63) >> 6):
        in_word, bits = ranks[word << 6 : (word + 1) << 6], 0
        for row in range(len(in_word)):
            bits |= int64(in_word[row] <= cut) << row
        words[word] = bits


# Every pass over the trees starts with this kernel.
@kernel(
    *(reads(int32, 2), int64, int64, reads(int64), writes(int32), writes(int64, 2)),
    notice="the tree kernels. This takes a few seconds, once",
)
def index_rows(ranks: Any, start: int, stop: int, cut_bounds: Any, set_of: Any, sets: Any) -> None:
    """Make `sets[set_of[cut]]` the rows of start:stop that are at or below each cut.

    Of many cuts, those with no row between them share a set: a column takes at most one per row of a tile.
    """
    clear(sets, 0)
    used = 0
    for column in range(len(ranks)):
        column_ranks, places = ranks[column, start:stop], set_of[cut_bounds[column] : cut_bounds[column + 1]]
        if len(places) <= FEW_CUTS:
            for cut in range(len(places)):
                used = places[cut] = used + 1
                clear(sets, used)
                _mark_rows_up_to(cut, column_ranks, sets[used])
            continue
        for cut in range(len(places)):
            places[cut] = 0
        for row in range(len(column_ranks)):
            if column_ranks[row] < len(places):
                places[column_ranks[row]] = 1
        first, latest = used + 1, 0
        for cut in range(len(places)):
            if places[cut]:
                used = latest = used + 1
                clear(sets, used)
            places[cut] = latest
        for row in range(len(column_ranks)):
            if column_ranks[row] < len(places):
                sets[places[column_ranks[row]], row >> 6] |= 1 << (row & 63)
        for place in range(first, used):
            differ(sets, place, place + 1, place + 1)


@kernel(reads(int32), reads(int32), int64, int64, writes(int64, 2), writes(int64))
def index_points(points: Any, set_of: Any, first: int, stop: int, sets: Any, left_out: Any) -> None:
    """Put each row in `sets[set_of[point]]` and the later ones of first:stop, or at -1 in `left_out`."""
    for place in range(first, stop):
        clear(sets, place)
    for row in range(len(points)):
        if points[row] < 0:
            left_out[row >> 6] |= 1 << (row & 63)
        else:
            sets[set_of[points[row]] & POSITIVE, row >> 6] |= 1 << (row & 63)
    for place in range(first, stop - 1):
        differ(sets, place, place + 1, place + 1)


@inlined
def _add_to(target: Any, terms: Any) -> None:
    for index in range(len(target)):
        target[index] += terms[index]


@kernel(writes(float64, 3), int64, int64)
def accumulate(changes: Any, first: int, n_points: int) -> None:
    """Turn some cells of `walk`'s result (cells x shared points x the rest) from changes into values.

    Cell 0 must come first; after it, the cells of one probe.
    """
    for cell in range(first, first + n_points):
        for point in range(1, changes.shape[1]):
            _add_to(changes[cell, point], changes[cell, point - 1])
        for point in range(changes.shape[1] if cell else 0):
            _add_to(changes[cell, point], changes[0 if cell == first else cell - 1, point])
