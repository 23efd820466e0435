"""Plain predictions of large trees. Few rows reach each deep node, so they go down singly, not as bitsets.

The kernel checks no index: `flatten` does.
"""

from typing import Any

import numpy as np
from numba import float64, from_dtype, int32, int64, uint16, uint32, uint64

from effectlens._engines.tree.compiling import inlined, kernel, reads, writes
from effectlens._engines.tree.passes import tree_batches
from effectlens._engines.tree.rowsets import new_array
from effectlens._models.trees.ensemble import (
    FIRST,
    LEAF,
    LEFT,
    MOST_WHOLE_NODES,
    RIGHT,
    SOURCE,
    STOP,
    Ensemble,
    bounds_of,
)
from effectlens._types import Floats, Ranks

# A stretch of a column's ranks, and the next test outside and inside of it. A leaf's stretch is empty and
# leads to the leaf itself; in place of the inside it has the first of its entries.
_TEST = np.dtype([("next", "u4", 2), ("column", "u2"), ("low", "u2"), ("width", "u2"), ("entries", "u2")])
_PER_CACHE_LINE = 64 // _TEST.itemsize
# So many rows go down side by side, or each step would wait for the last.
_ABREAST = 16
# The ranks of a tile stay in the processor's second cache.
_TILE_CELLS = 200_000


@inlined
def _next(test: Any, ranks: Any) -> Any:
    return test.next[uint64(uint16(ranks[test.column] - test.low) < test.width)]


@kernel(
    *(reads(int32), reads(from_dtype(_TEST)), int64, reads(int32), reads(float64), reads(uint16, 2)),
    *(writes(uint32), writes(float64, 2)),
)
def _add_leaves(
    starts: Any, tests: Any, tree_size: int, outputs: Any, values: Any, ranks: Any, places: Any, sums: Any
) -> None:
    for start in starts:
        # Read through in order, a tree is in the cache far sooner than if the rows fetch it.
        seen = 0
        for place in range(start, min(start + tree_size, len(tests)), _PER_CACHE_LINE):
            seen |= tests[uint64(place)].entries
        places[len(ranks)] = seen
        for first in range(0, len(ranks), _ABREAST):
            abreast, moving = places[first : first + _ABREAST], 1
            for lane in range(_ABREAST):
                abreast[lane] = start
            while moving:
                moving = 0
                for lane in range(_ABREAST):
                    abreast[lane] = _next(tests[abreast[lane]], ranks[uint64(first + lane)])
                for lane in range(_ABREAST):
                    following = _next(tests[abreast[lane]], ranks[uint64(first + lane)])
                    moving, abreast[lane] = moving | (following ^ abreast[lane]), following
        for row in range(len(ranks)):
            leaf = tests[places[row]]
            for entry in range(uint64(leaf.next[1]), uint64(leaf.next[1] + leaf.entries)):
                sums[row, uint32(outputs[entry]) if sums.shape[1] > 1 else uint32(0)] += values[entry]


class Descent:
    """Each split as a chain of tests, one for each stretch of ranks that goes left."""

    @staticmethod
    def serves(ensemble: Ensemble) -> bool:
        largest = max(*np.diff(ensemble.cut_bounds), len(ensemble.columns), ensemble.n_outputs)
        return bool(ensemble.most_nodes > MOST_WHOLE_NODES and largest < 2**16 - 1)

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, nodes = ensemble, ensemble.nodes
        counts = np.where(nodes[:, SOURCE] == LEAF, 0, nodes[:, STOP] - nodes[:, FIRST])
        owners = np.repeat(np.arange(len(nodes)), counts)
        cuts = np.append(np.sort(owners << 32 | ensemble.split_cuts) & 0xFFFFFFFF, 0)
        columns = np.repeat(np.arange(len(ensemble.columns) + 1), [*np.diff(ensemble.cut_bounds), 1])[cuts]
        above = cuts - ensemble.cut_bounds[columns] + 1

        lengths = np.maximum((counts + 1) // 2, 1)
        bounds, node = bounds_of(lengths), np.repeat(np.arange(len(nodes)), lengths)
        self._starts, places = bounds.astype(np.int32), np.arange(len(node))
        source, left, right, first, stop = nodes.T[[SOURCE, LEFT, RIGHT, FIRST, STOP]].take(node, axis=1)
        # From the highest cut down, every other stretch goes left.
        top, is_leaf = np.where(source == LEAF, -1, stop - 1 - 2 * (places - bounds[node])), source == LEAF
        high, low = (np.where(cut >= first, above.take(cut, mode="clip"), 0) for cut in (top, top - 1))
        outside = np.where(places + 1 < bounds[node + 1], places + 1, bounds[right])
        self._tests = tests = np.empty(len(node), _TEST)
        tests["next"] = np.where(is_leaf, [places, first], [outside, bounds[left]]).T
        tests["column"], tests["low"], tests["width"] = columns[top], low, high - low
        tests["entries"] = (stop - first) * is_leaf

    def sums(self, ranks: Ranks) -> Floats:
        """Rows x outputs."""
        ensemble, (width, n_rows) = self._ensemble, ranks.shape
        by_row = np.zeros((n_rows + -n_rows % _ABREAST, width), np.uint16)
        by_row[:n_rows] = ranks.T
        sums, places = np.zeros((len(by_row), ensemble.n_outputs)), new_array(len(by_row) + 1, np.uint32)
        trees = self._tests, len(self._tests) // len(ensemble.roots), ensemble.outputs, ensemble.values
        size = _ABREAST * max(_TILE_CELLS // (_ABREAST * width), 4)
        for rows in (slice(first, first + size) for first in range(0, n_rows, size)):
            for roots in tree_batches(ensemble):
                _add_leaves(self._starts[roots], *trees, by_row[rows], places, sums[rows])
        return sums[:n_rows]
