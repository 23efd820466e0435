"""Held-out loss without a column, or with a group of columns merged into one.

The table keeps its columns and types, so any Pipeline or `fit` still accepts it: a dropped column is held
constant, and merged columns all follow their first principal component.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from effectlens._analysis.losses import Loss, named_loss
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.table import Fill
from effectlens._models.predictor import Predictor
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._types import Floats, Ints

# Column positions, ascending: one to drop, or several to merge.
Variant = tuple[int, ...]


@dataclass(frozen=True)
class LossMeter:
    study: Study

    @property
    def metric(self) -> str | None:
        """None where the outputs cannot be held against y."""
        if not self.study.is_judged:
            return None
        metrics = {"probability": "log_loss", "log-odds": "log_loss", "margin": None}
        return metrics.get(self.study.predictor.footing, "squared_error")

    def fills(self, variant: Variant | None, rows: Ints) -> dict[int, Fill]:
        columns = [self.study.columns.at(position) for position in variant or ()]
        if len(columns) < 2:
            return held_constant(self.study.rows, columns, rows)
        merged = _first_component(np.array([self.study.rows.points(column) for column in columns]))
        return {
            column.position: Fill(column.decode(column.snap(values[rows])), np.arange(len(rows)))
            for column, values in zip(columns, merged, strict=True)
            if not isinstance(column, CategoryColumn)
        }

    def loss(self, refit: Study, variant: Variant | None, rows: Ints) -> float:
        block, loss = self.study.rows, named_loss(str(self.metric), refit.predictor)
        losses = row_losses(loss, refit.predictor, block, rows, self.fills(variant, rows))
        return float(np.average(losses, weights=None if block.weights is None else block.weights[rows]))


def held_constant(block: Block, columns: Sequence[Column], rows: Ints) -> dict[int, Fill]:
    return {
        column.position: Fill(column.decode(_typical(column, block.points(column))), np.zeros_like(rows))
        for column in columns
    }


def row_losses(
    loss: Loss, predictor: Predictor, block: Block, rows: Ints, fills: Mapping[int, Fill]
) -> Floats:
    assert block.y is not None
    return loss(block.y[rows], predictor.as_mean(predictor(block.table.build(rows, fills), len(rows))))


def _typical(column: Column, points: Floats) -> Floats:
    if isinstance(column, CategoryColumn):
        return np.array([np.bincount(points.astype(np.intp)).argmax()], dtype=float)
    return np.quantile(points[np.isfinite(points)], [0.5], method="nearest")


def _first_component(points: Floats) -> Floats:
    """Columns x rows, each rebuilt from one shared score and kept within its own range."""
    points = np.where(np.isfinite(points), points, np.nan)
    # A few wild values should not steer the component.
    low, high = np.nanquantile(points, [0.001, 0.999], axis=1, keepdims=True)
    points = np.clip(points, low, high)
    mean, deviation = np.nanmean(points, axis=1, keepdims=True), np.nanstd(points, axis=1, keepdims=True)
    standard = np.nan_to_num(ratio(points - mean, deviation))
    loadings = np.linalg.eigh(standard @ standard.T)[1][:, -1:]
    return np.clip(mean + deviation * (loadings @ (loadings.T @ standard)), low, high)
