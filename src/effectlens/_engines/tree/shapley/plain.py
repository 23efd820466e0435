"""The values in NumPy, a leaf at a time, for work too small to be worth loading or compiling the kernels."""

from typing import Any

import numpy as np

from effectlens._engines.tree.shapley.paths import COLUMN, PLAYER, SLOT, Paths, gains
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP
from effectlens._types import Floats, Ints, Ranks


def plain_values(paths: Paths, rows: Ranks, background: Ranks, shares: Floats) -> Floats:
    """Outputs x players x rows. The background's `shares` add up to 1."""
    ensemble, n_rows, ranks = paths.ensemble, rows.shape[1], np.hstack([rows, background])
    values = np.zeros((ensemble.n_outputs, paths.n_players, n_rows))
    waiting = [(root, np.zeros(ranks.shape[1], np.intp), list[int]()) for root in ensemble.roots.tolist()]
    while waiting:
        node, patterns, players = waiting.pop()
        split, fields = ensemble.nodes[node].tolist(), paths.fields[node].tolist()
        entries = slice(split[FIRST], split[STOP])
        if split[SOURCE] != LEAF:
            bit = 1 << fields[SLOT]
            left = np.logical_xor.reduce(ranks[fields[COLUMN]] <= paths.cuts[entries, None]) * bit
            players = players + [fields[PLAYER]] * (fields[SLOT] == len(players))
            waiting += [
                (split[LEFT], patterns | left ^ bit, players),
                (split[RIGHT], patterns | left, players),
            ]
        elif players and entries.start < entries.stop:
            of_leaf = _shares_of_leaf(patterns[:n_rows], patterns[n_rows:], shares, len(players))
            for output, value in zip(ensemble.outputs[entries], ensemble.values[entries], strict=True):
                values[output, players] += value * of_leaf
    return values


def _shares_of_leaf(rows: Ints, background: Ints, shares: Floats, n_slots: int) -> Floats:
    """Slots x rows."""
    (asked, places), (known, classes) = _distinct(rows, n_slots), _distinct(background, n_slots)
    in_asked, in_known = (patterns >> np.arange(n_slots)[:, None] & 1 for patterns in (asked, known))
    weights = (known[:, None] & asked == 0) * np.bincount(classes, shares)[:, None]
    sizes = in_asked.sum(axis=0), in_known.sum(axis=0)[:, None]
    losses = (weights * gains()[sizes[::-1]]).sum(axis=0)
    return (in_known @ (weights * gains()[sizes]) - in_asked * losses).take(places, axis=1)


def _distinct(patterns: Ints, n_slots: int) -> tuple[Any, Any]:
    """As `np.unique` with its inverse, which short patterns need no sort for."""
    if n_slots > 12:
        return np.unique(patterns, return_inverse=True)
    occurs = np.bincount(patterns) > 0
    return occurs.nonzero()[0], (occurs.cumsum() - 1)[patterns]
