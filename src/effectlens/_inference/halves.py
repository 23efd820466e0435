"""Searching half of the rows for something, and confirming it on the rest.

It is done for several random halves, and twice the median of their p-values is a p-value too (Meinshausen,
Meier and Bühlmann 2009).
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from effectlens._sampling import row_keys
from effectlens._types import Floats, Ints

_REPEATS = 9


class Halves:
    """Rows that share a number in `units` are not independent, and stay on one side."""

    def __init__(self, units: Ints, seed: int) -> None:
        self._units = np.unique(units, return_inverse=True)[1]
        every = np.arange(self._units.max() + 1)
        ranks = (np.argsort(np.argsort(row_keys(every, seed + repeat))) for repeat in range(_REPEATS))
        self._is_searched = np.array([rank % 2 == 0 for rank in ranks])
        # Repeats x rows.
        self.searched = self._is_searched[:, self._units]

    def p_value(self, scores: Sequence[Floats]) -> float:
        """Of a positive mean. Each repeat has a score for every row that it did not search."""
        chances = []
        for score, is_searched, rows in zip(scores, self._is_searched, self.searched, strict=True):
            sums = np.bincount(self._units[~rows], score, len(is_searched))[~is_searched]
            error = sums.std() * len(sums) / np.sqrt(len(sums) - 1) if len(sums) > 1 else 0.0
            chances.append(stdtr(len(sums) - 1, -sums.sum() / error) if error > 0 else 1.0)
        return float(min(2 * np.median(chances), 1))
