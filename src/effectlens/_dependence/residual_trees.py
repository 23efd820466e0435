"""Small boosted trees that look for what an additive fit left behind."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from effectlens._fitting.trees import Codes, Trees, fit_plain
from effectlens._sampling import row_keys
from effectlens._types import Bools, Floats
from effectlens._yardsticks import BEYOND_PICKING, ROWS_FOR_MEAN

_FEWEST_ROWS = 100
_ROUNDS, _RATE = 40, 0.25
# Trees that find this share of the residuals are on to something, such as a map, that takes many more.
_MUCH, _MORE_ROUNDS = 0.05, 120


def as_codes(columns: Floats) -> Codes:
    """Whole numbers as bytes, in the same order. A column with too many has neighbours merged."""
    return ((columns - columns.min(axis=0)) * (255 / np.maximum(np.ptp(columns, axis=0), 255))).astype(
        np.uint8
    )


def explained_share(target: Floats, held_out: Floats, weights: Floats) -> float:
    """The squared correlation of a held-out prediction with its target, or 0 if chance could give it."""
    target, held_out = (values - weights @ values / weights.sum() for values in (target, held_out))
    products = weights * target * held_out
    if products.sum() <= BEYOND_PICKING * np.sqrt(((products - products.mean()) ** 2).sum()):
        return 0.0
    return float(products.sum() ** 2 / (weights @ target**2) / (weights @ held_out**2))


@dataclass(frozen=True)
class ResidualTrees:
    """Trees fitted to one half of the rows and judged on the other."""

    columns: Codes
    residuals: Floats
    weights: Floats
    training: Bools
    model: Trees
    held_out: Floats
    # Of the residuals' variance.
    share: float

    def cross_fitted(self) -> Floats:
        """A held-out prediction for every row."""
        fitted = np.empty(len(self.residuals))
        fitted[~self.training] = self.held_out
        other = _fit(self.columns, self.residuals, self.weights, ~self.training, self.model.values.shape[1])
        fitted[self.training] = other.of_fold(self.columns[self.training], 0)
        return fitted

    def losses(self) -> Floats:
        """For each column, how much of `share` goes when its values are shuffled."""
        residuals, weights = self.residuals[~self.training], self.weights[~self.training]
        return self.share - np.array(
            [explained_share(residuals, fitted, weights) for fitted in self._shuffled()]
        )

    def _shuffled(self) -> Iterator[Floats]:
        """For each column, the held-out predictions with its values shuffled."""
        rows = self.columns[~self.training]
        for index in range(rows.shape[1]):
            shuffled = rows.copy()
            shuffled[:, index] = rows[np.argsort(row_keys(np.arange(len(rows)), index)), index]
            yield self.model.of_fold(shuffled, 0)


def search_residuals(columns: Codes, residuals: Floats, weights: Floats, seed: int) -> ResidualTrees | None:
    """None when the trees find nothing that holds on unseen rows."""
    if len(residuals) < _FEWEST_ROWS or not columns.shape[1]:
        return None
    training = row_keys(np.arange(len(residuals)), seed) < 0.5
    model = _fit(columns, residuals, weights, training)
    held_out = model.of_fold(columns[~training], 0)
    share = explained_share(residuals[~training], held_out, weights[~training])
    if share > _MUCH:
        model = _fit(columns, residuals, weights, training, _MORE_ROUNDS)
        held_out = model.of_fold(columns[~training], 0)
        share = explained_share(residuals[~training], held_out, weights[~training])
    return ResidualTrees(columns, residuals, weights, training, model, held_out, share) if share else None


def _fit(columns: Codes, residuals: Floats, weights: Floats, rows: Bools, rounds: int = _ROUNDS) -> Trees:
    return fit_plain(columns[rows], residuals[rows], weights[rows], rounds, _RATE, ROWS_FOR_MEAN)
