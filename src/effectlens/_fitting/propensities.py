"""What the other columns predict of a feature, in shapes that the smooth design lacks.

A rule or a table of cells that decides both the feature and the target would pass for the feature's effect.
The correction holds these predictions fixed too, so that it errs only where the fit and they both do.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import TypeAlias

import numpy as np

from effectlens._data.columns import Column
from effectlens._fitting.design import Design
from effectlens._fitting.fit import deviance, inverse_link
from effectlens._fitting.products import score_table
from effectlens._fitting.trees import Booster, Codes, Trees
from effectlens._fitting.within_sets import WithinSets
from effectlens._moments import ratio
from effectlens._types import Floats, Ints
from effectlens._yardsticks import BEYOND_DOUBT

_BOOSTER = Booster(rounds=20, rate=0.7, patience=2, least_gain=12.0)
_FOLDS = 3
# Cells are sought among so many categories. One with more levels has too many to predict.
_PAIRED_COLUMNS, _MOST_LEVELS = 12, 4


@dataclass(frozen=True)
class ByTrees:
    trees: Trees

    is_exact = False

    def __call__(self, codes: Codes, folds: Ints) -> Floats:
        return self.trees.predict(codes, folds % _FOLDS)

    @classmethod
    def of(cls, score: Floats, place: int, codes: Codes, weights: Floats, folds: Ints) -> "ByTrees | None":
        """`score` is a function of the column at this place among the codes."""
        others = codes.copy()
        others[:, place] = 0
        start, link = np.zeros((_FOLDS, len(score))), partial(inverse_link, "identity")
        loss = partial(deviance, "identity", score, weights=weights)
        trees = _BOOSTER.fit(others, score, weights, folds % _FOLDS, start, link, loss)
        return cls(trees) if trees.values.size else None


@dataclass(frozen=True)
class ByCells:
    """The rows' own means, since holding those fixed is comparing within the cells (Mundlak 1978)."""

    pair: tuple[int, int]
    means: Floats

    @property
    def is_exact(self) -> bool:
        """The cells of one column are ranges of a number."""
        return self.pair[0] != self.pair[1]

    def __call__(self, codes: Codes, folds: Ints) -> Floats:
        return self.means[_cells(codes, self.pair)]

    @classmethod
    def of(cls, score: Floats, pair: tuple[int, int], codes: Codes, weights: Floats) -> "ByCells":
        sums, totals = (np.bincount(_cells(codes, pair), part, 2**16) for part in (weights * score, weights))
        return cls(pair, ratio(sums, totals).astype(np.float32))


Propensity: TypeAlias = ByTrees | ByCells


class Propensities:
    """Of the features that were `asked` about, for all outputs. `codes` are of the design's first terms."""

    def __init__(self, design: Design, codes: Codes, asked: Collection[Column]) -> None:
        self._design, self._codes, self._by_trees = design, codes, dict[int, list[ByTrees]]()
        terms, block = design.terms[: codes.shape[1]], design.block
        self._weights = np.ones(block.n_rows) if block.weights is None else block.weights
        self._categories = [at for at, term in enumerate(terms) if term.column.kind == "category"]
        self._places = [
            at
            for at, term in enumerate(terms)
            if term.column in asked and (term.n_slopes or len(term.knots) <= _MOST_LEVELS)
        ]

    def needed(self, folds: Ints, residuals: Floats, *, is_rough: bool) -> tuple[tuple[int, Propensity], ...]:
        """With each feature's position. Trees take time, so a number gets them only if the target `is_rough`.

        A flag always does: a rule can decide most of it, and yet hardly show in the target beside it.
        """
        design, codes, weights = self._design, self._codes, self._weights
        pair, found = _telling_cells(residuals, codes, self._categories[:_PAIRED_COLUMNS]), []
        for place in self._places:
            term = design.terms[place]
            if not (has_trees := is_rough or len(term.knots) <= _MOST_LEVELS) and pair is None:
                continue
            table = score_table(term, design.block)
            scores = (design.term_basis(place) @ table[:, : 1 if term.n_slopes else None]).T
            if has_trees and place not in self._by_trees:
                grown = (ByTrees.of(score, place, codes, weights, folds) for score in scores)
                self._by_trees[place] = list(filter(None, grown))
            kinds: list[Propensity] = [*self._by_trees[place]] if has_trees else []
            if pair is not None and place not in pair:
                kinds += [ByCells.of(score, pair, codes, weights) for score in scores]
            found += [(term.column.position, each) for each in kinds]
        return tuple(found)


def predicted(propensities: Sequence[tuple[int, Propensity]], codes: Codes, folds: Ints) -> Floats:
    """Rows x propensities."""
    found = [predict(codes, folds) for _, predict in propensities]
    return np.array(found, float).reshape(len(found), len(codes)).T


def _cells(codes: Codes, pair: tuple[int, int]) -> Ints:
    return codes[:, pair[0]].astype(np.intp) << 8 | codes[:, pair[1]]


def _telling_cells(residuals: Floats, codes: Codes, places: list[int]) -> tuple[int, int] | None:
    """Two of these columns, or any one twice, in whose cells the residuals are most clearly alike."""
    found, within = {}, WithinSets(residuals)
    for pair in [*combinations(places, 2), *((at, at) for at in range(codes.shape[1]))]:
        _, found[pair] = within.products(_cells(codes, pair))
    best = max(found, key=found.__getitem__, default=None)
    return best if best is not None and found[best] > BEYOND_DOUBT else None
