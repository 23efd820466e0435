"""The rows that samples are drawn from, and all that is known of them without the model."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._engines.engine import Engine
from effectlens._moments import ratio
from effectlens._sampling import row_keys
from effectlens._types import Floats, Ints

# Any covariates leave the estimates unbiased, so these only bound time and memory.
MOST_COVARIATES = 120
_COVARIATE_CELLS, _LEVELS, _OUTPUTS = 20_000_000, 8, 10


class Population:
    """`share` is below 1 where `block` is itself a sample, of a Dask frame."""

    def __init__(self, block: Block, columns: Sequence[Column], seed: int, share: float = 1.0) -> None:
        self.block, self._columns, self.share = block, columns, share
        self.weights = np.ones(block.n_rows) if block.weights is None else block.weights
        # Priority sampling (Duffield, Lund and Thorup): a row's chance goes with its weight. By rank,
        # since the rows that `max_rows` left all have small keys.
        ranks = row_keys(block.ids, seed).argsort().argsort()
        self.priority: Floats = (ranks + 1) / (block.n_rows + 1) / self.weights
        self.order: Ints = self.priority.argsort()
        # The rows whose own predictions are known, and those.
        self.predicted, self._predictions = self.order[:0], np.empty((0, 0))

    def predict_first(self, count: int, engine: Engine) -> None:
        self.predicted = np.sort(self.order[:count])
        self._predictions = engine.predict(self.block.take(self.predicted))

    @property
    def is_predicted(self) -> bool:
        return len(self.predicted) == self.block.n_rows

    @cached_property
    def unit(self) -> Floats:
        """By output, the SD of the predictions."""
        return self._predictions.std(axis=0) + 1e-12 * np.abs(self._predictions).max(axis=0)

    @cached_property
    def covariates(self) -> Floats:
        """Rows x covariates, centred and of about unit size."""
        found: list[Floats] = []
        for predicted in self._predictions.T[: _OUTPUTS * self.is_predicted]:
            # A probability moves most where it is near one half.
            found += [_standardised(predicted), _standardised(_standardised(predicted) ** 2)]
        most = min(MOST_COVARIATES, _COVARIATE_CELLS // self.block.n_rows)
        for column in self._columns:
            if len(found) < most:
                found += _terms(column, column.encode(self.block.table.series(column.position)))
        return np.array(found[:most]).reshape(-1, self.block.n_rows).T


def _terms(column: Column, points: Floats) -> list[Floats]:
    known = np.isfinite(points)
    if column.kind == "category":
        counts = np.bincount(points[known].astype(np.intp))
        flags = [points == level for level in np.argsort(-counts, kind="stable")[:_LEVELS]]
        return [2 * (flag - flag.mean()) for flag in flags]
    values = np.zeros(len(points))
    if known.any():
        values[known] = _standardised(points[known])
    return [values] if known.all() else [values, 2 * (known - known.mean())]


def _standardised(values: Floats) -> Floats:
    """Clipped, or a far row outside the sample would carry the regression with it."""
    values = values.clip(*np.quantile(values, [0.002, 0.998]))
    values = ratio(values - values.mean(), np.ptp(values))
    return ratio(values, values.std())
