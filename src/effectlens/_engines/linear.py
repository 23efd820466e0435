"""Sweeps of a linear model, for one pass over the rows and none per grid point."""

import math
from dataclasses import replace

import numpy as np

from effectlens._data.block import Block
from effectlens._engines.engine import Move, Sweep, Swept
from effectlens._engines.predict import PredictEngine, group_sums
from effectlens._errors import ModelError
from effectlens._meter import current_meter
from effectlens._models import links
from effectlens._models.adapt import adapt
from effectlens._models.links import Link
from effectlens._models.predictor import Predictor, chosen_outputs
from effectlens._types import Floats, Ints

_REASON = "the model is linear, so one pass over the rows gives a whole curve"
_LINKS = (Link(), Link(links.logistic), Link(links.softmax), Link(links.exponential))
_CHECK_ROWS = 200
_BATCH_CELLS = 1_000_000
_FEWEST_BLOCK_ROWS = 250


class LinearEngine(PredictEngine):
    """On the link scale every row's curve has the same shape, so one row's curve and each row's level
    give them all. Both come from the model itself, which therefore refuses what it always would."""

    def __init__(self, predictor: Predictor, margin: Predictor, link: Link) -> None:
        super().__init__(predictor, _REASON)
        self._margin = PredictEngine(margin, _REASON)
        self._link = link

    def sweep_cost(self, n_rows: int, n_points: int) -> int:
        # Each block of rows has its own curve.
        return n_rows + n_points * -(-n_rows // _FEWEST_BLOCK_ROWS)

    def _sweep(self, block: Block, axes: Sweep, keep: Ints) -> Swept:
        if all(map(len, axes)):
            try:
                swept = self._shifted_curves(block, axes, keep)
            except ModelError:
                pass
            else:
                if np.isfinite(swept.sums).all():
                    return swept
        # This also words the error, with the value at fault.
        return super()._sweep(block, axes, keep)

    def _shifted_curves(self, block: Block, axes: Sweep, keep: Ints) -> Swept:
        sizes = tuple(map(len, axes))
        n_points, n_outputs = math.prod(sizes), len(self.predictor.outputs)
        places = np.unravel_index(np.arange(n_points), sizes)
        # The row of the smallest margin loses the fewest digits, and the middle point likewise.
        middle = [Move(axis, np.full(block.n_rows, len(axis) // 2)) for axis in axes]
        levels = self._margin.predict(block, middle)
        typical = int(np.abs(levels).max(axis=1).argmin())
        moves = [Move(axis, place) for axis, place in zip(axes, places, strict=True)]
        shape = self._margin.predict_rows(block, np.full(n_points, typical), moves) - levels[typical]
        if self._link.function is None:
            weights = block.group_weights()[:, None, None]
            mean = group_sums(block, levels)[:, None] / np.where(weights > 0, weights, 1)
            return Swept(weights * self._outputs(mean + shape), self._outputs(levels[keep, None] + shape))
        sums, kept = (
            np.empty((block.n_groups, n_points, n_outputs)),
            np.empty((len(keep), n_points, n_outputs)),
        )
        width = max(1, _BATCH_CELLS // levels.size)
        for first in range(0, n_points, width):
            points = slice(first, first + width)
            values = self._outputs(levels[:, None] + shape[points])
            sums[:, points], kept[:, points] = group_sums(block, values), values[keep]
        return Swept(sums, kept)

    def _outputs(self, margins: Floats) -> Floats:
        return chosen_outputs(self.predictor, self._link(margins))


def linear_engine(predictor: Predictor, block: Block) -> LinearEngine | None:
    """None unless the model's predictions are a known link of a margin in double precision."""
    rows = block.spread_out(_CHECK_ROWS)
    adapter = adapt(predictor.model, "link")
    try:
        with current_meter().predicting(rows.n_rows):
            margins = np.asarray(adapter.call(rows.table.build(np.arange(rows.n_rows), {})))
        predicted = PredictEngine(predictor, "").predict(rows)
    except Exception:
        # The predict engine will meet the same error, and word it.
        return None
    if margins.dtype != np.float64 or adapter.clipped:
        return None
    margins = margins.reshape(rows.n_rows, -1)
    outputs = tuple(range(margins.shape[1]))
    margin = Predictor(
        predictor.model, "link", replace(adapter, classes=None), len(outputs), outputs, outputs
    )
    if len(outputs) != predictor.n_raw_outputs and (len(outputs), predictor.n_raw_outputs) != (1, 2):
        return None
    # At 0 and 1 all links to a probability look alike.
    if predictor.adapter.quantity == "probability" and not (np.abs(predicted - 0.5) < 0.4999).any():
        return None
    for link in _LINKS:
        if np.allclose(chosen_outputs(predictor, link(margins)), predicted, rtol=1e-12, atol=1e-14):
            return LinearEngine(predictor, margin, link)
    return None
