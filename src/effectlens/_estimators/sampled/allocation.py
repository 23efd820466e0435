"""Spending a number of rows where the error is."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from effectlens._engines.predict import PredictEngine
from effectlens._estimators.sampled.strata import Strata
from effectlens._progress import Advance
from effectlens._types import Floats

# This share is spread evenly first. It shows where the error is, and guards against what it misses.
_EVEN_SHARE = 1 / 3
# Rows that the memo knows are free, so a round may leave much for another.
_MOST_ROUNDS, _LEFT_OVER = 8, 0.05


class Task(Protocol):
    """One curve or contrast, estimated from one or more samples."""

    strata: Sequence[Strata]

    def predict(self, engine: PredictEngine) -> None:
        """Get the predictions for the samples as they are now."""

    def variances(self) -> Sequence[float]:
        """What each sample adds to the result's variance, as a share of that of the predictions."""


def least_rows(tasks: Sequence[Task]) -> int:
    """Of tasks that have not been run."""
    return sum(int(own.taken @ own.cost) for task in tasks for own in task.strata)


def spend(tasks: Sequence[Task], engine: PredictEngine, rows: int, advance: Advance) -> None:
    """Grow the samples while the model gets at most `rows`, and leave the tasks with their predictions."""
    memo, every = engine.memo, [own for task in tasks for own in task.strata]
    assert memo is not None
    limit = memo.missed + rows

    def predict() -> None:
        for task in tasks:
            before = memo.missed
            task.predict(engine)
            advance(memo.missed - before)

    costs = np.array([max(own.emphasis @ own.cost, 1.0) for own in every])
    _grow(every, 1 / costs, _EVEN_SHARE * rows - least_rows(tasks))
    predict()
    variances = np.nan_to_num([variance for task in tasks for variance in task.variances()])
    between_rows = variances / np.maximum([own.unsampled for own in every], 1e-300)
    # Neyman's allocation. What no error calls for still goes to the rest, in case the first rows missed one.
    rates = np.sqrt((between_rows + 1e-12) / costs)
    for _ in range(_MOST_ROUNDS):
        if limit - memo.missed < _LEFT_OVER * rows or not _grow(every, rates, limit - memo.missed):
            break
        predict()


def _grow(every: Sequence[Strata], rates: Floats, rows: float) -> bool:
    """Make the samples as large as `rows` more allow, in proportion to `rates`. Whether any grew."""
    if not every:
        return False
    taken, count, cost = (np.concatenate([getattr(own, name) for own in every]) for name in _FIELDS)
    wanted = np.concatenate([own.emphasis * rate for own, rate in zip(every, rates, strict=True)])
    low, high, best = -100.0, 100.0, taken
    for _ in range(40):
        middle = (low + high) / 2
        sizes = np.floor(wanted * np.exp(middle)).clip(taken, count).astype(np.intp)
        if (sizes - taken) @ cost <= rows:
            low, best = middle, sizes
        else:
            high = middle
    for own, sizes in zip(every, np.split(best, np.cumsum([len(own.count) for own in every])), strict=False):
        own.taken = sizes
    return bool((best > taken).any())


_FIELDS = ("taken", "count", "cost")
