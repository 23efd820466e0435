"""Small boosted trees that look for what an additive fit left behind."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from effectlens._fitting.trees import Codes, Trees, plain_trees
from effectlens._moments import ratio
from effectlens._sampling import row_keys
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import BEYOND_PICKING, ROWS_FOR_MEAN

_FEWEST_ROWS = 100
# Trees come so many at a time, for as long as the held-out rows gain this share of the residuals.
_ROUNDS, _RATE, _GAIN = 12, 0.4, 0.002


def as_codes(columns: Floats) -> Codes:
    """Whole numbers as bytes, in the same order. A column with too many has neighbours merged."""
    return ((columns - columns.min(axis=0)) * (255 / np.maximum(np.ptp(columns, axis=0), 255))).astype(
        np.uint8
    )


def explained_share(target: Floats, held_out: Floats, weights: Floats) -> float:
    """The squared correlation of a held-out prediction with its target, or 0 if chance could give it."""
    target, held_out = (values - weights @ values / weights.sum() for values in (target, held_out))
    product, squares = weights @ (target * held_out), weights * held_out**2
    # Each row's part in the error of the slope, from a line that the other rows set.
    slopes = ratio(product - weights * target * held_out, squares.sum() - squares)
    if product <= BEYOND_PICKING * np.linalg.norm(weights * held_out * (target - slopes * held_out)):
        return 0.0
    return float(product**2 / (weights @ target**2) / squares.sum())


@dataclass(frozen=True)
class ResidualTrees:
    """Trees fitted to one half of the rows and judged on the other."""

    columns: Codes
    residuals: Floats
    weights: Floats
    training: Bools
    stages: list[Trees]
    held_out: Floats
    # Of the residuals' variance.
    share: float

    def cross_fitted(self) -> Floats:
        """A held-out prediction for every row."""
        fitted = np.empty(len(self.residuals))
        fitted[~self.training] = self.held_out
        other = _stages(self.columns, self.residuals, self.weights, ~self.training)
        fitted[self.training] = _predicted(islice(other, len(self.stages)), self.columns[self.training])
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
            yield _predicted(self.stages, shuffled)


def search_residuals(
    columns: Codes, residuals: Floats, weights: Floats, seed: int, sets: Ints | None = None
) -> ResidualTrees | None:
    """None when the trees find nothing that holds on unseen rows, or unseen `sets` of them."""
    if len(residuals) < _FEWEST_ROWS or not columns.shape[1]:
        return None
    training = row_keys(np.arange(len(residuals)) if sets is None else sets, seed) < 0.5
    if training.all() or not training.any():
        return None
    unseen, stages, held_out, share = columns[~training], list[Trees](), np.zeros((~training).sum()), 0.0
    for stage in _stages(columns, residuals, weights, training):
        further = held_out + stage.of_fold(unseen, 0)
        if (reached := explained_share(residuals[~training], further, weights[~training])) < share + _GAIN:
            break
        stages, held_out, share = [*stages, stage], further, reached
    return ResidualTrees(columns, residuals, weights, training, stages, held_out, share) if share else None


def _stages(columns: Codes, residuals: Floats, weights: Floats, rows: Bools) -> Iterator[Trees]:
    return plain_trees(columns[rows], residuals[rows], weights[rows], _ROUNDS, _RATE, ROWS_FOR_MEAN)


def _predicted(stages: Iterable[Trees], columns: Codes) -> Floats:
    return np.sum([stage.of_fold(columns, 0) for stage in stages], axis=0)
