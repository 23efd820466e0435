"""Whether some rows trained the trees. Their splits then divide them more exactly as in training than they
would a new sample, also where each tree saw only some of them, or some are new."""

import numpy as np
from scipy.special import chdtr

from effectlens._data.block import Block
from effectlens._engines.tree.engine import TreeEngine
from effectlens._models.libraries import Unsupported
from effectlens._models.trees.ensemble import LEAF, LEFT, RIGHT, SOURCE, Ensemble
from effectlens._types import Ranks

_TREES, _ENOUGH_SPLITS, _LEAST_VARIANCE = 10, 150, 3
_CHANCE = 5e-4


def was_trained_on(engine: TreeEngine, rows: Block) -> bool:
    ensemble = engine.model.ensemble
    try:
        ranks = engine.parts_of(rows.table)
    except Unsupported:
        return False
    last, squares, largest = len(ensemble.roots) - 1, dict[tuple[int, float], float](), 1
    chosen = np.append(np.arange(_TREES).clip(max=last), np.linspace(0, last, _TREES).astype(np.intp))
    for root in ensemble.roots[np.unique(chosen)] if last >= 0 else ():
        found = _squares(ensemble, int(root), ranks)
        squares |= found
        largest = max(largest, len(found))
        # The splits of one tree are independent, and those of several partly so. Each exact match counts.
        freedom = max(np.sqrt(largest * len(squares)), sum(gap == 0 for _, gap in squares))
        if squares and chdtr(freedom, freedom * np.mean(list(squares.values()))) < _CHANCE:
            return True
        if len(squares) >= _ENOUGH_SPLITS:
            break
    return False


def _squares(ensemble: Ensemble, root: int, ranks: Ranks) -> dict[tuple[int, float], float]:
    """For a tree's upper splits, the gap between the rows that go left and the share that did in training:
    its square in standard errors, no smaller than whole numbers allow. Like splits have the same key."""
    totals, squares = _training_rows(ensemble, root), dict[tuple[int, float], float]()
    # XGBoost keeps sums of curvatures, which are in proportion to the rows at best.
    are_counts = all(total.is_integer() for total in totals.values())
    waiting = [(root, np.arange(ranks.shape[1]))]
    while waiting and len(squares) < _ENOUGH_SPLITS:
        node, rows = waiting.pop(0)
        source, left, right, first, stop = ensemble.nodes[node].tolist()
        if source == LEAF or first == stop or not totals[node] or len(rows) < 4 * _LEAST_VARIANCE:
            continue
        cuts, share = ensemble.split_cuts[first:stop], totals[left] / totals[node]
        place = ensemble.cut_bounds.searchsorted(cuts[0], "right") - 1
        goes_left = np.logical_xor.reduce(ranks[place][rows] <= cuts[:, None] - ensemble.cut_bounds[place])
        variance, gap = len(rows) * share * (1 - share), np.count_nonzero(goes_left) - len(rows) * share
        if variance >= _LEAST_VARIANCE:
            variance *= 1 + are_counts * len(rows) / totals[node]
            squares[int(goes_left.sum()), round(gap, 3)] = (gap**2 + 1 / 12) / variance
        waiting += [(left, rows[goes_left]), (right, rows[~goes_left])]
    return squares


def _training_rows(ensemble: Ensemble, root: int) -> dict[int, float]:
    """By node of one tree."""
    nodes, totals = [root], dict[int, float]()
    for node in nodes:
        nodes += ensemble.nodes[node, LEFT : RIGHT + 1].tolist() * bool(ensemble.nodes[node, SOURCE] != LEAF)
    for node in reversed(nodes):
        source, left, right = ensemble.nodes[node, : RIGHT + 1].tolist()
        totals[node] = float(ensemble.leaf_rows[node]) if source == LEAF else totals[left] + totals[right]
    return totals
