"""The players on each path of an ensemble, and what a leaf's value is shared by."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import beta

from effectlens._models.libraries import Unsupported
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP, Ensemble, bounds_of
from effectlens._types import Bools, Floats, Ints

# The fields of a row of `Paths.fields`. A path's players get slots in the order in which it meets them: a
# node has N_SLOTS above it, and its split is by the PLAYER of SLOT. Nodes of one TWIN split alike.
PARENT, N_SLOTS, SLOT, PLAYER, TWIN, COLUMN = range(6)
# A pattern is one word.
MOST_SLOTS = 62
# The longest path that can be counted: a word holds a bit for each split, and a bundle's number.
CODE_BITS = 48


@dataclass(frozen=True)
class Paths:
    ensemble: Ensemble
    n_players: int
    fields: NDArray[np.int32]
    # `split_cuts`, counted within each one's COLUMN of the ranks.
    cuts: NDArray[np.int32]
    # From left to right, tree after tree; how deep each is; and how many splits no earlier one has above it.
    leaves: NDArray[np.int32]
    depths: Ints
    new_splits: Ints
    # The leaf of each of the ensemble's entries.
    owners: Ints

    def values(self, output: int, leaves: slice = slice(None)) -> Floats:
        """By node, for at least these of the `leaves`."""
        ensemble, bounds = self.ensemble, self.ensemble.nodes[self.leaves[leaves], FIRST:]
        entries = slice(bounds.min(), bounds.max())
        chosen, values = ensemble.outputs[entries] == output, np.zeros(len(ensemble.nodes))
        np.add.at(values, self.owners[entries][chosen], ensemble.values[entries][chosen])
        return values


def paths_of(ensemble: Ensemble, player_of: Ints) -> Paths:
    """`player_of` has the player of each of the user's columns."""
    nodes, fields = ensemble.nodes, np.full((len(ensemble.nodes), 6), -1, np.int32)
    level, players = ensemble.roots, np.empty((len(ensemble.roots), 0), np.int32)
    fields[level, N_SLOTS], twins, levels = 0, level, []
    depths = np.zeros(len(nodes), np.intp)
    while (inner := nodes[level, SOURCE] != LEAF).any():
        splits, players, twins = level[inner], players[inner], twins[inner]
        player, count = player_of[nodes[splits, SOURCE]], fields[splits, N_SLOTS]
        if count.max() == players.shape[1]:
            players = np.pad(players, ((0, 0), (0, 1)), constant_values=-1)
        is_met = players == player[:, None]
        slot = np.where(is_met.any(axis=1), is_met.argmax(axis=1), count)
        if slot.max() >= MOST_SLOTS:
            raise Unsupported(f"a path splits on more than {MOST_SLOTS} features")
        players[np.arange(len(splits)), slot] = player
        fields[splits, SLOT], fields[splits, PLAYER] = slot, player
        fields[splits, TWIN] = twins if ensemble.symmetric else splits
        level = np.concatenate([nodes[splits, LEFT], nodes[splits, RIGHT]])
        fields[level, PARENT], fields[level, N_SLOTS] = np.tile([splits, np.maximum(count, slot + 1)], 2)
        players, twins = np.tile(players, (2, 1)), np.tile(nodes[twins, LEFT], 2)
        levels.append(splits)
        depths[level] = len(levels)

    # Each node's place when every node comes before those on its left, and they before those on its right.
    sizes, places = np.ones(len(nodes), np.intp), np.full(len(nodes), -1)
    for splits in reversed(levels):
        sizes[splits] += sizes[nodes[splits, LEFT]] + sizes[nodes[splits, RIGHT]]
    places[ensemble.roots] = bounds_of(sizes[ensemble.roots])[:-1]
    for splits in levels:
        left = nodes[splits, LEFT]
        places[left], places[nodes[splits, RIGHT]] = places[splits] + 1, places[splits] + 1 + sizes[left]
    leaves = np.flatnonzero(nodes[:, SOURCE] == LEAF)
    owners = np.repeat(leaves, nodes[leaves, STOP] - nodes[leaves, FIRST])
    leaves = leaves[places[leaves] >= 0]
    leaves = leaves[places[leaves].argsort()]
    new_splits = np.diff(places[leaves], prepend=-1) - 1
    if ensemble.symmetric:
        new_splits *= new_splits == depths[leaves]

    columns = ensemble.cut_bounds.searchsorted(ensemble.split_cuts, "right") - 1
    cut = (fields[:, SLOT] >= 0) & (nodes[:, FIRST] < nodes[:, STOP])
    fields[:, COLUMN] = 0
    fields[cut, COLUMN] = columns[nodes[cut, FIRST]]
    cuts = (ensemble.split_cuts - ensemble.cut_bounds[columns]).astype(np.int32)
    n_players = int(player_of.max()) + 1
    return Paths(
        ensemble, n_players, fields, cuts, leaves.astype(np.int32), depths[leaves], new_splits, owners
    )


@cache
def gains() -> Floats:
    """By the size of a row's pattern and of a background row's: the share of each player of the second.

    Each player of the first loses the share that the sizes have in the other order.
    """
    sizes = np.arange(MOST_SLOTS + 1)
    return np.where(sizes > 0, beta(sizes[:, None] + 1, np.maximum(sizes, 1)), 0.0)


def coalition_factors(taken: Bools) -> Floats:
    """Coalitions x players, as `taken`: how much of a coalition's worth is in a player's value."""
    size, rest = taken.sum(axis=1, keepdims=True), (~taken).sum(axis=1, keepdims=True)
    return np.where(taken, gains()[rest, size], -gains()[size, rest])
