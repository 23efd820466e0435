"""What the other columns predict of a feature, in shapes that the smooth design lacks.

A rule or a table of cells that decides both the feature and the target would pass for the feature's effect.
The correction holds these predictions fixed too, so that it errs only where the fit and they both do.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import combinations
from typing import TypeAlias

import numpy as np
import pandas as pd

from effectlens._data.columns import Column
from effectlens._data.units import fellow_traits, is_constant_within
from effectlens._fitting.design import Design
from effectlens._fitting.fit import deviance, inverse_link
from effectlens._fitting.products import score_table
from effectlens._fitting.trees import Booster, Codes, Trees
from effectlens._fitting.within_sets import WithinSets
from effectlens._moments import ratio
from effectlens._types import Floats, Ints
from effectlens._yardsticks import BEYOND_DOUBT, FEW_VALUES, FEWEST_SETS

_BOOSTER = Booster(rounds=20, rate=0.7, patience=2, least_gain=12.0)
_FOLDS = 3
# Cells are sought among so many categories, so many at once. One with more levels has too many to predict.
_CROSSED_COLUMNS, _MOST_CROSSED, _MOST_LEVELS = 12, 7, 4
# The share of a cell's pairs of rows that must lie in one unit for its error to count in the interval.
_IN_ONE_UNIT = 2 / 3


@dataclass(frozen=True)
class ByTrees:
    trees: Trees

    is_exact = False

    def __call__(self, codes: Codes, folds: Ints) -> Floats:
        return self.trees.predict(codes, folds % _FOLDS)

    @classmethod
    def of(cls, score: Floats, own: set[int], codes: Codes, weights: Floats, folds: Ints) -> "ByTrees | None":
        """`score` is a function of a column, which the codes at its `own` places would give away."""
        others = codes.copy()
        others[:, list(own)] = 0
        start, link = np.zeros((_FOLDS, len(score))), partial(inverse_link, "identity")
        loss = partial(deviance, "identity", score, weights=weights)
        trees = _BOOSTER.fit(others, score, weights, folds % _FOLDS, start, link, loss)
        return cls(trees) if trees.values.size else None


@dataclass(frozen=True)
class ByCells:
    """The rows' own means, since holding those fixed is comparing within the cells (Mundlak 1978)."""

    places: tuple[int, ...]
    means: pd.Series

    @property
    def is_exact(self) -> bool:
        """The cells of one column are ranges of a number."""
        return len(self.places) > 1

    def __call__(self, codes: Codes, folds: Ints) -> Floats:
        return self.means.reindex(_cells(codes, self.places), fill_value=0).to_numpy()

    @classmethod
    def of(cls, score: Floats, places: tuple[int, ...], codes: Codes, weights: Floats) -> "ByCells":
        cells, names = pd.factorize(_cells(codes, places))
        means = ratio(np.bincount(cells, weights * score), np.bincount(cells, weights))
        return cls(places, pd.Series(means, names))


Propensity: TypeAlias = ByTrees | ByCells


class Propensities:
    """Of the features that were `asked` about, for all outputs. `codes` are of the design's first terms."""

    def __init__(self, design: Design, codes: Codes, asked: Collection[Column]) -> None:
        self._design, self._codes, self._by_trees = design, codes, dict[int, list[ByTrees]]()
        terms, block = design.terms[: codes.shape[1]], design.block
        self._weights = np.ones(block.n_rows) if block.weights is None else block.weights
        # Shops and products are often numbered.
        self._categories = [
            at
            for at, term in enumerate(terms)
            if term.column.kind == "category" or codes[:, at].max() < FEW_VALUES
        ]
        columns = [term.column for term in terms]
        # A shop's size would be learnt by heart from its age.
        self._places = {
            at: {at, *map(columns.index, fellow_traits(term.column, columns, block))}
            for at, term in enumerate(terms)
            if term.column in asked and (term.n_slopes or len(term.knots) <= _MOST_LEVELS)
        }

    def needed(
        self, folds: Ints, residuals: Floats, people: Ints | None, *, is_rough: bool
    ) -> tuple[tuple[int, Propensity], ...]:
        """With each feature's position. Trees take time, so a number gets them only if the target `is_rough`.

        A flag always does: a rule can decide most of it, and yet hardly show in the target beside it.
        The rows of `people` are alike in any case, so they say nothing for a cell.
        """
        design, codes, weights = self._design, self._codes, self._weights
        telling, found = _telling_cells(residuals, people, codes, self._categories[:_CROSSED_COLUMNS]), []
        for place, own in self._places.items():
            term, others = design.terms[place], tuple(sorted(telling - own))
            has_cells = len(others) > bool(telling & own)
            # Cells of categories may have effects of their own. A number's many values only tell sets apart.
            if has_cells and any(
                design.terms[at].n_slopes and codes[:, at].max() >= FEWEST_SETS for at in others
            ):
                has_cells = not _is_between(term.points(design.block), _cells(codes, others), folds)
            if not (has_trees := is_rough or len(term.knots) <= _MOST_LEVELS) and not has_cells:
                continue
            table = score_table(term, design.block)
            scores = (design.term_basis(place) @ table[:, : 1 if term.n_slopes else None]).T
            if has_trees and place not in self._by_trees:
                grown = (ByTrees.of(score, own, codes, weights, folds) for score in scores)
                self._by_trees[place] = list(filter(None, grown))
            kinds: list[Propensity] = [*self._by_trees[place]] if has_trees else []
            if has_cells:
                kinds += [ByCells.of(score, others, codes, weights) for score in scores]
            found += [(term.column.position, each) for each in kinds]
        return tuple(found)


def predicted(propensities: Sequence[tuple[int, Propensity]], codes: Codes, folds: Ints) -> Floats:
    """Rows x propensities."""
    found = [predict(codes, folds) for _, predict in propensities]
    return np.array(found, float).reshape(len(found), len(codes)).T


def _cells(codes: Codes, places: Iterable[int]) -> Ints:
    return reduce(lambda cells, at: cells * 257 + codes[:, at], places, np.zeros(len(codes), np.intp))


def _is_between(values: Floats, cells: Ints, folds: Ints) -> bool:
    """Whether it is a trait of many cells, as of towns, whose errors the units of the interval allow for."""
    if not is_constant_within(values, cells):
        return False
    counts = pd.crosstab(cells, folds).to_numpy()
    sizes = counts.sum(axis=1)
    together = ratio((counts * (counts - 1)).sum(axis=1), sizes - 1).sum() / sizes[sizes > 1].sum()
    return len(sizes) >= FEWEST_SETS and together > _IN_ONE_UNIT


def _telling_cells(residuals: Floats, people: Ints | None, codes: Codes, places: list[int]) -> set[int]:
    """Some of these columns, or any one, in whose cells the residuals are most clearly alike."""
    within = WithinSets(residuals)

    @cache
    def clearness(crossed: frozenset[int]) -> float:
        if not crossed:
            return -np.inf
        cells = pd.factorize(_cells(codes, crossed))[0]
        if people is None:
            return within.products(cells)[1]
        return float(ratio(*within.parted(cells, pd.factorize(cells * len(cells) + people)[0])))

    def best_of(crossings: Iterable[Iterable[int]]) -> frozenset[int]:
        return max(map(frozenset, crossings), key=clearness, default=frozenset())

    # The fit may hold all that a part of the columns shows, so the search goes on where it finds nothing.
    grown = [best_of(combinations(places, 2))]
    for _ in places[2:_MOST_CROSSED]:
        grown.append(best_of(grown[-1] | {at} for at in places if at not in grown[-1]))
    best = best_of([*grown, *({at} for at in range(codes.shape[1]))])
    while (better := best_of([best, *(best ^ {at} for at in places)])) != best:
        best = better
    return set(best) if clearness(best) > BEYOND_DOUBT else set()
