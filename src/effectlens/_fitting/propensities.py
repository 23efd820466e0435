"""What the other columns predict of a feature, in shapes that the smooth design lacks.

A rule or a table of cells that decides both the feature and the target would pass for the feature's effect.
The correction holds these predictions fixed too, so that it errs only where the fit and they both do.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from effectlens._fitting.fit import inverse_link
from effectlens._fitting.trees import Booster, Codes, Trees
from effectlens._moments import ratio
from effectlens._types import Floats, Ints
from effectlens._yardsticks import BEYOND_DOUBT

_BOOSTER = Booster(rounds=30, rate=0.4, patience=3, least_gain=6.0)
_FOLDS = 3


@dataclass(frozen=True)
class ByTrees:
    trees: Trees

    def __call__(self, codes: Codes, folds: Ints) -> Floats:
        return self.trees.predict(codes, folds % _FOLDS)

    @classmethod
    def of(cls, score: Floats, place: int, codes: Codes, weights: Floats, folds: Ints) -> "ByTrees | None":
        """`score` is a function of the column at this place among the codes."""
        others = codes.copy()
        others[:, place] = 0
        start, link = np.zeros((_FOLDS, len(score))), partial(inverse_link, "identity")
        trees = _BOOSTER.fit(
            others, score, weights, folds % _FOLDS, start, link, lambda found: weights @ (score - found) ** 2
        )
        return cls(trees) if trees.values.size else None


@dataclass(frozen=True)
class ByCells:
    """The rows' own means, since holding those fixed is comparing within the cells (Mundlak 1978)."""

    pair: tuple[int, int]
    means: Floats

    def __call__(self, codes: Codes, folds: Ints) -> Floats:
        return self.means[_cells(codes, self.pair)]

    @classmethod
    def of(cls, score: Floats, pair: tuple[int, int], codes: Codes, weights: Floats) -> "ByCells":
        sums, totals = (np.bincount(_cells(codes, pair), part, 2**16) for part in (weights * score, weights))
        return cls(pair, ratio(sums, totals).astype(np.float32))


def _cells(codes: Codes, pair: tuple[int, int]) -> Ints:
    return codes[:, pair[0]].astype(np.intp) << 8 | codes[:, pair[1]]


def telling_cells(residuals: Floats, codes: Codes, places: Ints) -> tuple[int, int] | None:
    """The two of these columns in whose cells the residuals are most clearly alike, if any."""
    found = {}
    for pair in combinations(places.tolist(), 2):
        cells = _cells(codes, pair)
        sums, squares, fourths = (
            np.bincount(cells, part) for part in (residuals, residuals**2, residuals**4)
        )
        # Products of two rows of a cell, over their standard error.
        found[pair] = ratio((sums**2 - squares).sum(), np.sqrt(2 * (squares**2 - fourths).sum().clip(0)))
    best = max(found, key=found.__getitem__, default=None)
    return best if best is not None and found[best] > BEYOND_DOUBT else None
