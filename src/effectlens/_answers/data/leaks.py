"""Columns that were computed from the target of these very rows, such as its mean within each level."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtr

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.grids import distinct
from effectlens._fitting.fit import fit_additive
from effectlens._fitting.planning import plan_design
from effectlens._messages import Message
from effectlens._moments import ratio
from effectlens._types import Floats, Ints
from effectlens._yardsticks import ROWS_FOR_MEAN

_MOST_MERGED = 100
# The means scatter less than this share of what their noise must give, at this chance.
_SCATTER, _CHANCE = 0.5, 1e-6


def computed_from_target(rows: Block, columns: Sequence[Column]) -> tuple[Column, ...]:
    """Among rows that tie in an honest column, the mean of y misses it by the noise of those rows."""
    assert rows.y is not None
    numbers = [column for column in columns if column.kind == "number"]
    return tuple(column for column in numbers if any(_is_mean_of(y, column, rows, columns) for y in rows.y.T))


def _is_mean_of(y: Floats, column: Column, rows: Block, columns: Sequence[Column]) -> bool:
    known = np.isfinite(rows.points(column)) & ~np.isnan(y)
    values, target = rows.points(column)[known], y[known]
    if not known.any() or not abs(values.mean() - target.mean()) < target.std() / 4:
        return False
    if len(distinct(np.sort(values))) > 0.9 * len(values):
        return False
    ties, levels = pd.factorize(values)
    sizes, weights = np.bincount(ties), np.ones(len(ties)) if rows.weights is None else rows.weights[known]
    if (sizes > 1).sum() < ROWS_FOR_MEAN:
        return False
    totals, centre = np.bincount(ties, weights), np.average(target, weights=weights)
    means = np.bincount(ties, weights * (target - centre)) / totals
    offsets = levels - centre
    expected = _unshrunk(offsets, means, totals, sizes, np.bincount(ties, target))

    def is_too_close(residuals: Floats) -> bool:
        noise = np.bincount(ties, (weights * residuals) ** 2)
        tested = (sizes > 1) & (noise > 1e-6 * target.var() * np.bincount(ties, weights**2))
        squares, count = ratio((totals * (means - expected)) ** 2, noise)[tested].sum(), tested.sum()
        return bool(count >= ROWS_FOR_MEAN and squares < _SCATTER * count and chdtr(count, squares) < _CHANCE)

    is_on_its_scale = totals @ (expected * offsets) > _SCATTER * totals @ offsets**2
    if not is_on_its_scale or not is_too_close(target - centre - expected[ties]):
        return False
    # In a balanced design the other columns' effects cancel in every mean, and are no noise.
    design = plan_design(columns, rows)
    return isinstance(design, Message) or is_too_close(fit_additive(design, y, "identity").residuals[known])


def _unshrunk(offsets: Floats, means: Floats, totals: Any, sizes: Ints, sums: Any) -> Floats:
    """The means that the values stand for. An encoder shrinks a small or noisy level toward all the rows."""
    # With a 0/1 target, levels of one size and sum get one value: so many may be behind each.
    merged = np.arange(1, _MOST_MERGED + 1)
    is_possible = ((sizes[:, None] % merged == 0) & (sums[:, None] % merged == 0)) | (merged == 1)
    shares = sums / sizes if np.array_equal(sums, np.rint(sums)) else np.zeros(len(sums))
    pulls = (offsets / sizes)[:, None] * np.column_stack([np.ones(len(sums)), shares * (1 - shares)])
    steady, chosen = np.column_stack([np.ones(len(sums)), offsets]), np.ones(len(sums))
    # At first from the values that one level alone can be behind.
    root = np.sqrt(totals) * np.where(is_possible.sum(axis=1) == 1, 1, 1e-3)
    for _ in range(3):
        lines = np.hstack([steady, pulls * chosen[:, None]])
        factors = np.linalg.lstsq(lines * root[:, None], means * root, rcond=None)[0]
        options = (steady @ factors[:2])[:, None] + np.outer(pulls @ factors[2:], merged)
        best = np.where(is_possible, np.abs(options - means[:, None]), np.inf).argmin(axis=1)
        chosen, root = merged[best], np.sqrt(totals)
    return options[np.arange(len(best)), best]
