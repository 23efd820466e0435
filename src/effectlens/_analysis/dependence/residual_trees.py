"""Small boosted trees that look for what an additive fit left behind."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from effectlens._sampling import row_keys
from effectlens._types import Bools, Floats

_FEWEST_ROWS = 100
# How many standard errors a held-out correlation must reach to count as real.
_SIGNIFICANT = 3.5


def explained_share(target: Floats, held_out: Floats, weights: Floats) -> float:
    """The squared correlation of a held-out prediction with its target, or 0 if chance could give it."""
    target, held_out = (values - np.average(values, weights=weights) for values in (target, held_out))
    products = weights * target * held_out
    if products.sum() <= _SIGNIFICANT * np.sqrt(((products - products.mean()) ** 2).sum()):
        return 0.0
    return float(products.sum() ** 2 / (weights @ target**2) / (weights @ held_out**2))


@dataclass(frozen=True)
class ResidualTrees:
    """Trees fitted to one half of the rows and judged on the other."""

    columns: Floats
    residuals: Floats
    weights: Floats
    training: Bools
    model: Any
    held_out: Floats
    # Of the residuals' variance.
    share: float

    def cross_fitted(self) -> Floats:
        """A held-out prediction for every row."""
        fitted = np.empty(len(self.residuals))
        fitted[~self.training] = self.held_out
        other = _fit(self.columns, self.residuals, self.weights, ~self.training)
        fitted[self.training] = other.predict(self.columns[self.training])
        return fitted

    def losses(self) -> Floats:
        """For each column, how much of `share` goes when its values are shuffled."""
        residuals, weights = self.residuals[~self.training], self.weights[~self.training]
        return self.share - np.array([explained_share(residuals, own, weights) for own in self._shuffled()])

    def columns_behind(self, errors: Floats, least: float) -> list[int]:
        """The columns through which the trees also predict `errors`, for a variance of over `least`."""
        errors, weights = errors[~self.training], self.weights[~self.training]

        def explained(prediction: Floats) -> float:
            return explained_share(errors, prediction, weights) * float(np.cov(errors, aweights=weights))

        if explained(self.held_out) <= least:
            return []
        # Half of such a difference is the column's own part, and half is the shuffled values'.
        return [i for i, own in enumerate(self._shuffled()) if 2 * explained(self.held_out - own) > least]

    def _shuffled(self) -> Iterator[Floats]:
        """For each column, the held-out predictions with its values shuffled."""
        for index in range(self.columns.shape[1]):
            shuffled = self.columns[~self.training]
            shuffled[:, index] = shuffled[np.argsort(row_keys(np.arange(len(shuffled)), index)), index]
            yield self.model.predict(shuffled)


def search_residuals(columns: Floats, residuals: Floats, weights: Floats, seed: int) -> ResidualTrees | None:
    """None when the trees find nothing that holds on unseen rows. `columns` has no NaN."""
    if len(residuals) < _FEWEST_ROWS or not columns.shape[1]:
        return None
    training = row_keys(np.arange(len(residuals)), seed) < 0.5
    model = _fit(columns, residuals, weights, training)
    held_out = model.predict(columns[~training])
    share = explained_share(residuals[~training], held_out, weights[~training])
    return ResidualTrees(columns, residuals, weights, training, model, held_out, share) if share else None


def _fit(columns: Floats, residuals: Floats, weights: Floats, rows: Bools) -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor

    model = HistGradientBoostingRegressor(
        max_iter=25,
        learning_rate=0.3,
        max_leaf_nodes=12,
        min_samples_leaf=10,
        early_stopping=False,
        random_state=0,
    )
    uneven = np.ptp(weights) > 0
    return model.fit(
        columns[rows], residuals[rows], sample_weight=weights[rows] / weights.mean() if uneven else None
    )
