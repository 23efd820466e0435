"""Counting a background's codes once, and looking rows up: lays out the memory of the kernels that do so."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from effectlens._engines.cancelling import stop_if_cancelled
from effectlens._engines.tree.shapley import counting
from effectlens._engines.tree.shapley.counting import DIRECT_BITS
from effectlens._engines.tree.shapley.lanes import LANES
from effectlens._engines.tree.shapley.paths import CODE_BITS, MOST_SLOTS, Paths, gains
from effectlens._models.libraries import Unsupported
from effectlens._models.trees.ensemble import bounds_of
from effectlens._types import Floats, Ints, Ranks

# Of one batch: the most codes that its counts can have, 128 MB, and the most bundles that a key can number.
_BATCH_CODES, _BATCH_BUNDLES = 8_000_000, 2 ** (63 - CODE_BITS) - 1
# A longer code spares work on each row, and makes more for each leaf.
_ROWS_PER_CODE, _MOST_BITS = 2, 14


@dataclass(frozen=True)
class Counts:
    # In the order of their bundles.
    keys: Ints
    weights: Floats

    def merge(self, other: "Counts") -> "Counts":
        keys, places = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        return Counts(keys, np.bincount(places, np.concatenate([self.weights, other.weights])).astype(float))

    def as_shares(self) -> "Counts":
        """Every row has one code in each bundle."""
        return Counts(self.keys, self.weights / self.weights[: self.keys.searchsorted(1 << CODE_BITS)].sum())


@dataclass(frozen=True)
class Batch:
    """Some bundles: where their leaves start and end in `paths.leaves`, and the bits of each one's codes."""

    paths: Paths
    bounds: Ints
    bits: Ints

    def count(self, ranks: Ranks, weights: Floats) -> Counts:
        stop_if_cancelled()
        size = int(np.minimum(1 << self.bits, len(weights)).sum())
        keys, totals = np.empty(size, np.int64), np.empty(size)
        count = counting.count_codes(*self._arguments(ranks, len(weights)), weights, keys, totals)
        return Counts(keys[:count], totals[:count])

    def values(self, ranks: Ranks, counts: Counts) -> Floats:
        """Outputs x players x rows, for counts whose weights add up to 1 in each bundle."""
        paths, n_rows = self.paths, ranks.shape[1]
        code_bounds = counts.keys.searchsorted(np.arange(len(self.bounds)) << CODE_BITS)
        size = max(n_rows, int(np.diff(code_bounds).max()))
        arguments, out = (
            self._arguments(ranks, size),
            np.zeros((paths.ensemble.n_outputs, paths.n_players, n_rows)),
        )
        space: tuple[Any, ...] = (np.empty((size // 64 + 1, MOST_SLOTS + 1), np.int64), np.empty(size))
        space += (np.empty((n_rows, LANES)), np.empty((CODE_BITS, n_rows)))
        for output, target in enumerate(out):
            stop_if_cancelled()
            values = paths.values(output, slice(self.bounds[0], self.bounds[-1]))
            known = (values, code_bounds, counts.keys, counts.weights, gains())
            counting.add_values(*arguments, *known, *space, target)
        return out

    def _arguments(self, ranks: Ranks, size: int) -> tuple[Any, ...]:
        paths = self.paths
        return (
            *(paths.ensemble.nodes, paths.fields, paths.cuts, paths.leaves, self.bounds, ranks),
            np.full(1 << max(DIRECT_BITS, size.bit_length()) + 1, -1, np.int32),
            np.zeros(len(paths.fields), np.int32),
            *(np.empty((3, 64), np.int64), np.empty((4, size), np.int64), np.empty((2, size), np.int32)),
        )


def batches(paths: Paths, n_background: int, n_rows: int) -> list[Batch]:
    if paths.depths.max() > CODE_BITS:
        raise Unsupported(f"a path has more than {CODE_BITS} splits")
    n_rows = max(n_background, n_rows)
    most = min((n_rows // _ROWS_PER_CODE).bit_length(), _MOST_BITS)
    starts, bits = map(np.array, zip(*_bundles(paths, most), strict=True))
    bounds = np.append(starts, len(paths.leaves))
    codes = np.maximum(np.minimum(1 << bits, n_rows), 2 * _BATCH_CODES // _BATCH_BUNDLES)
    firsts = np.unique(bounds_of(codes)[:-1] // _BATCH_CODES, return_index=True)[1]
    return [Batch(paths, bounds[a : b + 1], bits[a:b]) for a, b in pairwise([*firsts, len(bits)])]


def _bundles(paths: Paths, most_bits: int) -> Iterator[tuple[int, int]]:
    """Each one's first leaf and bits. Only a path that is longer alone has more than the most."""
    start = bits = 0
    for leaf, (depth, new) in enumerate(zip(paths.depths.tolist(), paths.new_splits.tolist(), strict=True)):
        if leaf and new and bits + new > max(most_bits, depth):
            yield start, bits
            start, bits = leaf, depth
        else:
            bits += new
    yield start, bits
