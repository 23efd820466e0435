"""Which members of a tile go left at a split, from an index of the members at or below each cut."""

from typing import Any, NamedTuple

import numpy as np

from effectlens._engines.tree import kernels, rowsets
from effectlens._engines.tree.compiling import inlined
from effectlens._engines.tree.vectors import WORD, load, store
from effectlens._models.trees.ensemble import FIRST, STOP, bounds_of
from effectlens._types import Ints, Ranks

# The row sets of one tile, 128 MB.
_MOST_SETS = 250_000


class CutIndex:
    """For each cut of some columns, the set of the rows at or below it."""

    def __init__(self, cut_counts: Ints, n_rows: int) -> None:
        self.bounds = bounds_of(cut_counts)
        self.set_of = np.empty(self.bounds[-1], np.int32)
        count = 1 + int(np.minimum(cut_counts, max(n_rows, kernels.FEW_CUTS)).sum())
        self.sets = rowsets.new_sets(count, n_rows)

    def fill(self, ranks: Ranks, rows: slice) -> None:
        kernels.index_rows(ranks, rows.start, rows.stop, self.bounds, self.set_of, self.sets)


def tile_size(n_rows: int, most: int, cut_counts: Ints) -> int:
    """The rows of equal tiles of whole words: up to `most`, or fewer if the index would be too large."""
    while most > WORD and np.minimum(cut_counts, most).sum() * max(1, most / rowsets.TILE) > _MOST_SETS:
        most //= 2
    n_words = -(-n_rows // WORD)
    n_tiles = -(-n_words // max(1, most // WORD))
    return -(-n_words // n_tiles) * WORD


class Cuts(NamedTuple):
    """An ensemble's splits and a `CutIndex`, inside a kernel."""

    nodes: Any
    split_cuts: Any
    set_of: Any
    sets: Any


@inlined
def mark_going_left(cuts: Cuts, node: int, shift: int, sets: Any, target: int) -> None:
    """`shift` leads from the ensemble's number of a cut to that of the index."""
    first, stop = cuts.nodes[node, FIRST], cuts.nodes[node, STOP]
    # Nearly every split has one cut or two, and set 0 is empty.
    one = cuts.set_of[shift + cuts.split_cuts[first]] if first < stop else 0
    other = cuts.set_of[shift + cuts.split_cuts[stop - 1]] * (first + 1 < stop) if first < stop else 0
    for word in rowsets.chunks(sets):
        store(sets, target, word, load(cuts.sets, one, word) ^ load(cuts.sets, other, word))
    for cut in range(first + 1, stop - 1):
        below = cuts.set_of[shift + cuts.split_cuts[cut]]
        for word in rowsets.chunks(sets):
            store(sets, target, word, load(cuts.sets, below, word) ^ load(sets, target, word))
