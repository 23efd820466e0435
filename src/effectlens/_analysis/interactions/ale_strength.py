"""A pair's strength on the data alone."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan
from effectlens._engines.engine import Engine
from effectlens._estimators.pair_ale import PairSums, pair_sums, surface
from effectlens._estimators.pair_cells import PairPlan
from effectlens._types import Floats, Ints


def ale_strength(pair: PairPlan, rows: Block, blocks: Sequence[Block], engine: Engine) -> Floats:
    """For each output: the standard deviation of the second-order ALE over `rows`, which `blocks` hold."""
    heights = surface(pair, reduce(PairSums.merge, (pair_sums(pair, block, engine) for block in blocks)), 0)
    kept = (pair.first.bins(rows) >= 0) & (pair.second.bins(rows) >= 0)
    if not kept.any():
        return np.full(heights.shape[2], np.nan)
    first, second = (_between_edges(plan, rows, kept) for plan in pair.sides)
    values = sum(heights[i, j] * (u * v)[:, None] for i, u in first for j, v in second)
    weights = None if rows.weights is None else rows.weights[kept]
    return np.sqrt(np.average((values - np.average(values, 0, weights)) ** 2, 0, weights))


def _between_edges(plan: FeaturePlan, rows: Block, kept: np.ndarray) -> list[tuple[Ints, Floats]]:
    """The edges around each row, with their weights in a linear interpolation."""
    bins = plan.bins(rows)[kept]
    if plan.is_category or len(plan.edges) < 2:
        return [(bins, np.ones(len(bins)))]
    along = (rows.points(plan.column)[kept] - plan.edges[bins]) / np.diff(plan.edges)[bins]
    return [(bins, 1 - along), (bins + 1, along)]
