"""Rises in loss, summed over batches of rows that are independent of each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from effectlens._analysis.losses import Loss
from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.units import Units
from effectlens._inference.estimates import Estimates
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._types import Floats, Ints

# Gives the results of some work for each model in turn: the study under it, and the rows that it is to score.
Models: TypeAlias = Callable[[Callable[[Study, Ints], Any]], list[Any]]

# Of the loss itself.
_ROUNDING = 1e-12


def weights_of(rows: Block) -> Floats:
    return np.ones(rows.n_rows) if rows.weights is None else rows.weights


@dataclass(frozen=True)
class Rises:
    """Weighted sums by batch. With clusters and time, each row is in one batch of either kind."""

    weights: Floats
    losses: Floats
    # Entries x batches: the rows' rises, and the excess over the usual rise where they are donors.
    rises: Floats
    lent: Floats
    n_rows: float

    def merge(self, other: "Rises") -> "Rises":
        return Rises(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    @property
    def baseline(self) -> float:
        return float(self.losses.sum() / self.weights.sum())

    def estimates(self, units: Units, widening: float = 1.0) -> Estimates:
        """`widening` multiplies the variance."""
        total = self.weights.sum() / len(units.sizes)
        values = self.rises.sum(axis=1) / self.weights.sum()
        errors = (self.rises - np.outer(values, self.weights) + self.lent) / total
        # Bell and McCaffrey's allowance for a batch's pull on the mean.
        errors = errors * np.sqrt(ratio(widening / units.crowding, 1 - self.weights / total))
        is_real, none = np.abs(values) > _ROUNDING * abs(self.baseline), np.zeros((len(values),) * 2)
        count = int(min(map(np.count_nonzero, np.split(self.weights, np.cumsum(units.sizes)[:-1]))))
        return Estimates(
            values * is_real, errors.T * is_real, none[:0], none, none, none, count - 1, self.n_rows
        )


@dataclass(frozen=True)
class Scoring:
    """What all the methods share."""

    entries: Sequence[tuple[Column, ...]]
    loss: Loss
    units: Units

    def batches(self, rows: Block) -> Ints:
        """Kinds x rows."""
        return np.array(self.units.batches(rows)) + np.cumsum([0, *self.units.sizes[:-1]])[:, None]

    def summed(self, batches: Ints, values: Floats) -> Floats:
        return np.bincount(batches.ravel(), np.tile(values, len(batches)), sum(self.units.sizes)).astype(
            float
        )

    def rises(
        self, rows: Block, losses: Floats, rises: Sequence[Floats], lent: Floats | None = None
    ) -> Rises:
        """From each row's loss, and its rise for each entry."""
        batches, weights = self.batches(rows), weights_of(rows)
        terms = [weights, *(weights * values for values in [losses, *rises])]
        sums = np.array([self.summed(batches, values) for values in terms])
        return Rises(sums[0], sums[1], sums[2:], 0 * sums[2:] if lent is None else lent, rows.multiples.sum())
