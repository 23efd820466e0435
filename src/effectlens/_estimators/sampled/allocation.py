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
    return sum(int(strata.taken @ strata.cost) for task in tasks for strata in task.strata)


def spend(tasks: Sequence[Task], engine: PredictEngine, rows: int, advance: Advance) -> None:
    """Grow the samples while the model gets at most `rows`, and leave the tasks with their predictions."""
    memo, every = engine.memo, [strata for task in tasks for strata in task.strata]
    assert memo is not None
    limit = memo.missed + rows

    def predict() -> None:
        for task in tasks:
            before = memo.missed
            task.predict(engine)
            advance(memo.missed - before)

    costs = np.array([max(strata.emphasis @ strata.cost, 1.0) for strata in every])
    _grow(every, 1 / costs, _EVEN_SHARE * rows - least_rows(tasks))
    predict()
    variances = np.nan_to_num([variance for task in tasks for variance in task.variances()])
    between_rows = variances / np.maximum([strata.unsampled for strata in every], 1e-300)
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
    taken, count, cost = (np.concatenate([getattr(strata, name) for strata in every]) for name in _FIELDS)
    wanted = np.concatenate([strata.emphasis * rate for strata, rate in zip(every, rates, strict=True)])
    low, high, best = -100.0, 100.0, taken
    for _ in range(40):
        middle = (low + high) / 2
        sizes = np.floor(wanted * np.exp(middle)).clip(taken, count).astype(np.intp)
        if (sizes - taken) @ cost <= rows:
            low, best = middle, sizes
        else:
            high = middle
    for strata, sizes in zip(
        every, np.split(best, np.cumsum([len(strata.count) for strata in every])), strict=False
    ):
        strata.taken = sizes
    return bool((best > taken).any())


_FIELDS = ("taken", "count", "cost")
