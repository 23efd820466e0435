"""Boosted trees, one set per fold, that start from a given fit and stop when held-out rows stop gaining."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from effectlens._fitting.tree_kernels import LEAVES, NODES, add_leaves, grow
from effectlens._types import Floats, Ints

# Rows x columns.
Codes: TypeAlias = NDArray[np.uint8]
# From margins to the mean and the variance function.
InverseLink: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]

# Just under four rows, or rounding would decide about a leaf of four.
_LEAF_ROWS, _RIDGE_ROWS = 3.99, 8
_LARGEST_STEP = 3.0
# No tree sees more.
_TREE_ROWS = 8000
_CACHED_ROWS = 1024


@dataclass(frozen=True)
class Trees:
    # Folds x trees x nodes x 3, and folds x trees x leaves.
    splits: NDArray[np.int32]
    values: Floats

    def on(self, columns: Sequence[int]) -> "Trees":
        """Those that split on one of these columns, and as few others as fill each fold."""
        used = (self.splits[..., 0, None] == np.asarray(columns)).any(axis=(2, 3))
        kept = np.arange(len(used))[:, None], np.argsort(~used, axis=1)[:, : used.sum(axis=1).max()]
        return Trees(self.splits[kept], self.values[kept])

    def times(self, factor: float) -> "Trees":
        kept = slice(None if factor else 0)
        return Trees(self.splits[:, kept], factor * self.values[:, kept])

    def predict(self, codes: Codes, folds: Ints) -> Floats:
        """Each row through its fold's trees."""
        totals = np.zeros(len(codes))
        for fold in range(len(self.values) if self.values.size else 0):
            rows = np.flatnonzero(folds == fold)
            totals[rows] = self.of_fold(codes.take(rows, axis=0), fold)
        return totals

    def of_fold(self, codes: Codes, fold: int) -> Floats:
        return self.of_columns(codes.T.copy(), fold)

    def of_columns(self, columns: Codes, fold: int) -> Floats:
        totals = np.zeros(columns.shape[1])
        if self.values.size:
            _add(columns, self.splits[fold], self.values[fold], totals)
        return totals


@dataclass(frozen=True)
class Booster:
    rounds: int
    rate: float
    # Rounds without a held-out gain after which to stop.
    patience: int
    # What a split must gain, in multiples of the noise variance.
    least_gain: float = 0.0
    # The share of its training rows that each tree sees.
    row_share: float = 1.0
    # Whether a node tries one random cut of each column, which averages to smoother shapes than the best cut.
    cuts_at_random: bool = False

    def fit(
        self,
        codes: Codes,
        target: Floats,
        weights: Floats,
        folds: Ints,
        margins: Floats,
        inverse_link: InverseLink,
        loss: Callable[[Floats], float],
    ) -> Trees:
        """`margins` is folds x rows: each fold's starting fit. `loss` scores held-out margins."""
        n_folds, every = len(margins), np.arange(len(target))
        margins, columns, rng = margins.copy(), codes.T.copy(), np.random.default_rng(0)
        splits = np.empty((n_folds, self.rounds, NODES, 3), np.int32)
        values = np.empty((n_folds, self.rounds, LEAVES))
        if not codes.shape[1]:
            return Trees(splits[:, :0], values[:, :0])
        sizes, every_cut, *scratch = _room(codes)
        training = folds != np.arange(n_folds)[:, None]
        losses, places = [loss(margins[folds, every])], folds * len(target) + every
        share = min(self.row_share, _TREE_ROWS / len(target))
        # A tree must earn its place, or the held-out rows that choose the round would reward luck.
        price, kept = max(0.25 / len(target), 2e-4), 0
        for tree in range(self.rounds):
            drawn = rng.random(len(target)) < share
            cuts = rng.random((n_folds, NODES, 1, len(sizes))) * (sizes - 1) if self.cuts_at_random else None
            ranges = [every_cut] * n_folds if cuts is None else cuts.astype(np.intp) + np.arange(2)[:, None]
            means, variances = inverse_link(margins)
            gradients = weights * (target - means)
            # On a line, they never change.
            if not tree or means is not margins:
                curvatures = weights * variances
                by_row = curvatures.mean(axis=1).tolist()
            for fold, per_row in enumerate(by_row):
                rows, gradient = np.flatnonzero(training[fold] & drawn), gradients[fold]
                least_gain = self.least_gain and self.least_gain * (gradient @ gradient) / (
                    per_row * len(target)
                )
                limits = (_RIDGE_ROWS * per_row, _LEAF_ROWS * per_row, least_gain)
                sample, grown = (rows, gradient, curvatures[fold]), (splits[fold, tree], values[fold, tree])
                grow(codes, sizes, ranges[fold], *sample, *limits, *scratch, *grown)
            values[:, tree] = self.rate * values[:, tree].clip(-_LARGEST_STEP, _LARGEST_STEP)
            for fold, margin in enumerate(margins):
                _add(columns, splits[fold, tree, None], values[fold, tree, None], margin)
            losses.append(loss(margins.take(places)))
            if math.log(max(losses[-1], 1e-12) / max(losses[kept], 1e-12)) < -price * (tree + 1 - kept):
                kept = tree + 1
            if tree + 1 - kept >= self.patience:
                break
        return Trees(splits[:, :kept].copy(), values[:, :kept].copy())


def plain_trees(
    codes: Codes, target: Floats, weights: Floats, rounds: int, rate: float, leaf_rows: int
) -> Iterator[Trees]:
    """Least squares on all the rows: so many further trees each time, as one fold."""
    (sizes, tried, *scratch), every, fitted = _room(codes), np.arange(len(target)), np.zeros(len(target))
    limits, columns = (1e-3 * weights.mean(), (leaf_rows - 0.5) * weights.mean(), 0.0), codes.T.copy()
    while True:
        splits, values = np.empty((rounds, NODES, 3), np.int32), np.empty((rounds, LEAVES))
        for tree in range(rounds):
            grown = splits[tree], values[tree]
            grow(codes, sizes, tried, every, weights * (target - fitted), weights, *limits, *scratch, *grown)
            values[tree] *= rate
            _add(columns, grown[0][None], grown[1][None], fitted)
        yield Trees(splits[None], values[None])


def _add(columns: Codes, splits: NDArray[np.int32], values: Floats, totals: Floats) -> None:
    add_leaves(columns, splits, values, np.empty(_CACHED_ROWS, np.uint8), totals)


def _room(codes: Codes) -> tuple[Any, ...]:
    """Each column's number of codes, all of them to be tried, and the scratch space of `grow`."""
    sizes = codes.max(axis=0).astype(np.intp) + 1
    tried = np.tile([0 * sizes, sizes], (NODES, 1, 1))
    return sizes, tried, np.empty((NODES, len(sizes), sizes.max(), 2)), np.empty((2, len(codes)), np.uint32)
