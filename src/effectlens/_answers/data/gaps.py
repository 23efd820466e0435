"""A partner cannot be held fixed in a row that lacks it: there the feature takes the credit for it."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.plan import FeaturePlan
from effectlens._types import Bools
from effectlens._yardsticks import ROWS_FOR_FIT

# The columns that a row must have to count in an estimate.
Needed: TypeAlias = tuple[Column, ...]

# Fewer gaps than this share of the rows cannot move an estimate.
_FEW_GAPS = 0.01


def rows_with(needed: Iterable[Column], rows: Block) -> Bools:
    known = np.ones(rows.n_rows, dtype=bool)
    for column in needed:
        points = rows.points(column)
        if isinstance(column, CategoryColumn):
            known &= (points != len(column.levels) - 1) | (not column.has_missing_level)
        known &= ~np.isnan(points)
    return known


def needed_partners(plan: FeaturePlan, partners: Iterable[Column], rows: Block) -> Needed:
    """Not one whose gaps the feature decides, as a pool's area does for its quality: those hide nothing."""
    needed: list[Column] = []
    for partner in partners:
        lacking, left = ~rows_with([partner], rows), rows_with([*needed, partner], rows)
        if lacking.mean() < _FEW_GAPS or left.sum() < ROWS_FOR_FIT:
            continue
        bins = plan.bins(rows) + 1
        if plan.tied_minimum:
            bins[rows.points(plan.column) == plan.edges[0]] = plan.n_bins + 1
        beside_known = np.bincount(bins, ~lacking)[bins] > _FEW_GAPS * np.bincount(bins)[bins]
        if beside_known[lacking].mean() > 0.5:
            needed.append(partner)
    return tuple(sorted(needed, key=lambda column: column.position))
