"""Sorting a long column by dealing its values to buckets.

On some processors NumPy's vector sort is quicker than this, and on others so slow that it is half of a call.
Both give the same values, so each process tries them once.
"""

from collections.abc import Callable
from functools import cache, partial
from timeit import repeat
from typing import Any

import numpy as np
from numba import float64, int64, uint32, uint64

from effectlens._data import grids
from effectlens._engines.tree.compiling import inlined, kernel, reads, writes
from effectlens._types import Floats

# Beyond this the tables fall out of the cache.
_MOST = 4_000_000
_TRIAL_VALUES = 20_000
_COARSE_BITS = 12
_MOVES_PER_VALUE = 8


@inlined
def _key(bits: int) -> Any:
    """A whole number that orders floats as their values do."""
    return uint64(bits ^ (bits >> 63 | -(2**63)))


@kernel(reads(float64), reads(int64), writes(uint64), writes(uint32), writes(uint32), writes(float64))
def _deal_and_insert(values: Any, bits: Any, coarse: Any, buckets: Any, starts: Any, ordered: Any) -> int:
    """Fill `ordered` with the finite values and count them, or return -1 if they bunch too closely.

    The leading bits of the keys are counted, and each such range gets as many equal buckets as it has
    values. Few values then share a bucket, so an insertion sort has little to do. The counts start at 0.
    """
    size, low, high = uint64(0), ~uint64(0), uint64(0)
    for place in range(len(values)):
        is_finite, key = abs(values[place]) < np.inf, _key(bits[place])
        size += uint64(is_finite)
        low, high = min(low, key if is_finite else low), max(high, key if is_finite else high)
    # Shifted, the keys fill all the bits. What is not finite goes to a last bucket.
    shift, to_coarse, half = uint64(0), uint64(64 - _COARSE_BITS), uint64(32)
    while shift < 63 and not (high - low) << shift >> uint64(63):
        shift += uint64(1)
    for place in range(len(values)):
        coarse[(_key(bits[place]) - low) << shift >> to_coarse] += uint64(abs(values[place]) < np.inf)
    total = uint64(0)
    for place in range(len(coarse)):
        coarse[place], total = total << half | coarse[place], total + coarse[place]
    for place in range(len(values)):
        key = (_key(bits[place]) - low) << shift
        entry = coarse[key >> to_coarse]
        bucket = (entry >> half) + ((key << uint64(_COARSE_BITS) >> half) * uint32(entry) >> half)
        buckets[place] = bucket = bucket if abs(values[place]) < np.inf else size
        starts[bucket] += 1
    total = uint64(0)
    for place in range(len(starts)):
        starts[place], total = total, total + starts[place]
    for place in range(len(values)):
        ordered[starts[buckets[place]]] = values[place]
        starts[buckets[place]] += 1
    # Passes without a branch put most buckets in order first.
    for _ in range(2):
        largest = ordered[0]
        for place in range(1, int64(size)):
            ordered[place - 1], largest = min(largest, ordered[place]), max(largest, ordered[place])
        ordered[max(int64(size) - 1, 0)] = largest
    moves = _MOVES_PER_VALUE * len(values)
    for place in range(1, int64(size)):
        value, hole = ordered[place], place
        while hole and value < ordered[uint64(hole - 1)]:
            ordered[uint64(hole)], hole = ordered[uint64(hole - 1)], hole - 1
        ordered[uint64(hole)], moves = value, moves - (place - hole)
        if moves < 0:
            return -1
    return int64(size)


def by_buckets(values: Floats) -> Floats:
    if not 0 < len(values) <= _MOST:
        return grids.sorted_finite(values)
    values, ordered = np.ascontiguousarray(values, float), np.empty(len(values))
    tables = np.empty(len(values), np.uint32), np.zeros(len(values) + 1, np.uint32)
    size = _deal_and_insert(
        values, values.view(np.int64), np.zeros(2**_COARSE_BITS, np.uint64), *tables, ordered
    )
    return grids.sorted_finite(values) if size < 0 else ordered[:size]


@cache
def quickest_sort() -> Callable[[Floats], Floats]:
    """A function like `grids.sorted_finite`."""
    values = np.random.default_rng(0).standard_normal(_TRIAL_VALUES)
    return min(grids.sorted_finite, by_buckets, key=lambda sort: min(repeat(partial(sort, values), number=1)))
