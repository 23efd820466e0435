"""How well the other columns predict a feature, which of them do, and where PD leaves the data.

Every prediction is held out: leave-one-out for the additive stage, cross-fitted for the trees after it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtri

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import distinct, sorted_finite
from effectlens._data.neighbours import nearby_rows
from effectlens._data.plan import FeaturePlan
from effectlens._data.units import is_constant_within, sets_described
from effectlens._dependence.feature_study import BY_DISTANCE, FeatureStudy, rank_shares
from effectlens._dependence.pair_terms import as_factors, pair_terms, telling_pairs
from effectlens._dependence.people import unnamed_people
from effectlens._dependence.residual_trees import as_codes, explained_share, search_residuals
from effectlens._dependence.smoother import Bases, Smoother
from effectlens._fitting.penalised import penalised_inverse
from effectlens._fitting.terms import Term, make_term
from effectlens._moments import standardised
from effectlens._sampling import row_keys, sample_rows
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import BEYOND_DOUBT, FEW_VALUES, ROWS_FOR_FIT, SEARCHED_COLUMNS

# To measure a dependence on, and to trade values between.
ROWS, TRADED_ROWS = 6000, 3000
# Up to so many times the columns of one fit, all fits take their sums from one pass.
_SHARED_GRAM = 6
_PARTIAL_RIDGE = 1e-3
# On few rows a real partner's correlation can be within chance, so only one this slight rules it out.
_SLIGHT = 0.06
_MOST_PREDICTORS, _MOST_PIECES = 20, 8
# The levels are those of all categories together.
_FINE_PIECES, _FINE_LEVELS = 20, 600
# Rows are alike within this share of a feature's own scatter. Otherwise a row's copies would be its donors.
_BLUR = 0.1
# A numeric column with so few values has no bell of residuals; each value is predicted like a level.
_FEW_VALUES = 6
_TREE_BINS = 32
# Supposed rows pass through the fits with a weight too small to move them.
_SUPPOSED_WEIGHT = 1e-9


@dataclass(frozen=True)
class Dependence:
    # The held-out share of the feature's variance that the other columns explain.
    strength: float
    # Strongest first.
    partners: tuple[Column, ...]
    # For each point of PD's grid, the share of rows that it takes off the data.
    off_data: Floats
    # Supposed rows x points: whether that value takes the row off the data.
    supposed_off_data: Bools | None = None


def has_few_values(points: Floats) -> bool:
    return len(distinct(sorted_finite(points))) <= _FEW_VALUES


def tree_columns(columns: Sequence[Column], block: Block) -> Floats:
    """Coarse codes, on which trees are quick to fit. Missing is a code of its own."""
    return _coarse_codes(columns, [block.points(column) for column in columns], block.n_rows, block.n_rows)


def _coarse_codes(columns: Sequence[Column], values: Sequence[Floats], n_rows: int, n_real: int) -> Floats:
    codes = np.empty((n_rows, len(columns)))
    for index, (column, points) in enumerate(zip(columns, values, strict=True)):
        coarse = np.floor(rank_shares(points, sorted_finite(points[:n_real])) * _TREE_BINS)
        codes[:, index] = (
            points if isinstance(column, CategoryColumn) else np.where(np.isnan(points), -1, coarse)
        )
    return codes


class DependenceSearch:
    """Prepares the columns of a sample once, for all features.

    `supposed` adds rows that are judged but are no evidence: their points in every column, by position.
    A `fine` search takes longer, for tests that would mistake whatever it misses for an effect.
    """

    def __init__(
        self,
        block: Block,
        columns: Sequence[Column],
        seed: int,
        supposed: Mapping[int, Floats] | None = None,
        size: int = ROWS,
        fine: bool = False,
    ) -> None:
        self.rows = block = block.take(sample_rows(block.ids, size, seed))
        self._seed, self._fine = seed, fine
        self._pairs: dict[Column, list[tuple[int, int]]] = {}
        # By column: what `donors` needs of the fit that `measure` has made.
        self._predicted: dict[Column, tuple[Floats, Floats, Floats]] = {}
        self._supposed = supposed or {}
        n_supposed = max(map(len, self._supposed.values()), default=0)
        weights = np.ones(block.n_rows) if block.weights is None else block.weights / block.weights.mean()
        self._weights = np.append(weights, np.full(n_supposed, _SUPPOSED_WEIGHT))
        self._real = np.arange(len(self._weights)) < block.n_rows
        self._most = int(np.clip(block.n_rows // 10, 1, SEARCHED_COLUMNS if fine else _MOST_PREDICTORS))
        self._people = None if fine else unnamed_people(block, columns)
        n_categories = sum(isinstance(column, CategoryColumn) for column in columns)
        levels = max(FEW_VALUES, fine * min(block.n_rows // 4, _FINE_LEVELS) // max(n_categories, 1))
        terms = [
            make_term(column, block.points(column), self._pieces(column, len(columns)), levels)
            for column in columns
        ]
        self._terms = [term for term in terms if term.size]
        used = [term.column for term in self._terms]
        points = list(map(self._points, used))
        codes = _coarse_codes(used, points, len(self._real), block.n_rows)
        screened = len(self._terms) > self._most + 1
        self._codes, self._bases = (
            as_codes(codes),
            Bases(self._terms, points, self._weights, shared=len(points) < _SHARED_GRAM * self._most),
        )
        real = codes[: block.n_rows]
        self._association = np.maximum(association(real), _partial_association(real)) if screened else None

    def _pieces(self, column: Column, n_columns: int) -> int:
        """Of its curve. A trait has as many independent values as there are people."""
        count, people = self.rows.n_rows, self._people
        if people is not None and is_constant_within(self.rows.points(column), people):
            count = int(people.max()) + 1
        pieces = count // ((4 if self._fine else 10) * min(n_columns, self._most))
        return int(np.clip(pieces, 2, _FINE_PIECES if self._fine else _MOST_PIECES))

    def _points(self, column: Column) -> Floats:
        points = self.rows.points(column)
        return np.append(points, self._supposed[column.position]) if self._supposed else points

    def measure(self, plan: FeaturePlan, *, with_grid: bool = True) -> Dependence | None:
        """None when too few rows have a value. Without the grid, `off_data` has no points."""
        points = self.rows.points(plan.column)
        rows = np.isfinite(points)
        if rows.sum() < ROWS_FOR_FIT:
            return None
        others, n_smoothed = self._predictors(plan.column)
        if not others or np.ptp(points[rows]) == 0:
            return Dependence(0.0, (), np.zeros(len(plan.grid) * with_grid))
        # A supposed row's own value plays no part, and may be missing.
        points = np.append(points, np.full((~self._real).sum(), points[rows][0]))
        rows = np.isfinite(points)
        real = self._real[rows]
        terms = [self._terms[index] for index in others]
        smoother = Smoother(self._bases, others[:n_smoothed], rows)
        if rows.all() and not self._supposed and not self._fine and len(rows) <= TRADED_ROWS:
            self._predicted[plan.column] = self._fitted(self._apart([plan.column])[0][0], smoother)
        as_levels = plan.is_category or has_few_values(points)
        if not as_levels and sets_described(plan.column, self.rows) is not None:
            sets: Ints | None = np.unique(points[rows], return_inverse=True)[1]
        elif self._people is not None:
            # A supposed row is a person of its own.
            sets = np.append(self._people, np.flatnonzero(~self._real))[rows]
        else:
            sets = None
        study = FeatureStudy(smoother, self._codes.take(others, axis=1)[rows], self._seed, real, sets)
        strength, scores, off = (study.levels if as_levels else study.values)(points[rows], plan, with_grid)
        order = np.argsort(-scores, kind="stable")
        return Dependence(
            strength,
            tuple(terms[index].column for index in order if scores[index] > 0),
            np.minimum(smoother.weights @ off / smoother.weights.sum(), 1),
            off[~real] if self._supposed else None,
        )

    def donors(self, members: Sequence[Column], count: int = 1) -> Ints:
        """`count` x rows: other rows, in which the columns outside `members` predict the same of them."""
        inside, others = self._apart(members)
        places, blur = [np.empty((self.rows.n_rows, 0))], np.random.default_rng(self._seed)
        smoother = cache(lambda: Smoother(self._bases, others, self._real))
        for term in inside if others else ():
            is_known = len(inside) == 1 and term.column in self._predicted
            targets, fitted, held_out = (
                self._predicted.pop(term.column) if is_known else self._fitted(term, smoother())
            )
            if self._fine:
                main = int(targets.var(axis=0).argmax())
                residuals = targets[:, main] - held_out[:, main]
                found = telling_pairs(self._factors[:, others], residuals, BEYOND_DOUBT)
                self._pairs[term.column] = [(others[one], others[other]) for one, other in found]
                terms = pair_terms(self._factors, self._pairs[term.column])
                beyond = self._beyond_curves(
                    others, self._real, residuals, terms - smoother().held_out(terms)
                )
                fitted[:, main], held_out[:, main] = fitted[:, main] + beyond, held_out[:, main] + beyond
            shares = np.array(
                [explained_share(*pair, self._weights) for pair in zip(targets.T, held_out.T, strict=True)]
            )
            if not isinstance(term.column, CategoryColumn) and shares[2] < shares[0] + BY_DISTANCE:
                shares[2] = 0
            fitted, left = fitted[:, shares > 0], (targets - fitted)[:, shares > 0]
            places.append(fitted + _BLUR * left.std(axis=0) * blur.standard_normal(fitted.shape))
        return nearby_rows(np.hstack(places), row_keys(self.rows.ids, self._seed + 2), count)

    def _fitted(self, term: Term, smoother: Smoother) -> tuple[Floats, Floats, Floats]:
        """Its scores, their fit, and their held-out fit. That would pair rows by leaning away from them."""
        targets = _as_targets(term, term.points(self.rows))
        residuals = smoother.residuals(targets)
        return targets, targets - residuals, targets - residuals / (1 - smoother.leverage)

    def unexplained(self, members: Sequence[Column], rows: Ints, targets: Floats, guesses: Floats) -> Floats:
        """What the columns outside `members` leave of some rows' targets, with a guess at each to help.

        It is free of every shape that `donors` has found in the members.
        """
        others, among, weights = self._apart(members)[1], np.zeros_like(self._real), self._weights[rows]
        pairs = (pair for column in members for pair in self._pairs.get(column, ()))
        terms = pair_terms(self._factors, [pair for pair in dict.fromkeys(pairs) if set(pair) <= set(others)])
        left, among[rows] = np.hstack([targets, guesses, terms[rows]]), True
        left -= (
            Smoother(self._bases, others, among).held_out(left) if others else weights @ left / weights.sum()
        )
        targets, guesses, terms = np.hsplit(left, [targets.shape[1], 2 * targets.shape[1]])
        return targets - np.column_stack(
            [
                self._beyond_curves(others, among, target, np.column_stack([guess, terms]))
                for target, guess in zip(targets.T, guesses.T, strict=True)
            ]
        )

    @cached_property
    def _factors(self) -> Floats:
        return as_factors(
            np.column_stack([term.points(self.rows) for term in self._terms] or [self._weights])
        )

    def _apart(self, members: Sequence[Column]) -> tuple[list[Term], list[int]]:
        """Their terms, and the places of the others that may predict them."""
        inside = [term for term in self._terms if term.column in members]
        chosen = (self._predictors(term.column) for term in inside if self.rows.n_rows >= ROWS_FOR_FIT)
        found = dict.fromkeys(at for each, count in chosen for at in each[: None if self._fine else count])
        return inside, [at for at in found if self._terms[at].column not in members]

    def _beyond_curves(self, others: Sequence[int], rows: Bools, residuals: Floats, terms: Floats) -> Floats:
        """A prediction of what an additive fit has left: from some more terms, and then from trees."""
        weights = self._weights[rows]
        roots = np.sqrt(weights)
        fitted = terms @ np.linalg.lstsq(terms * roots[:, None], residuals * roots, rcond=1e-8)[0]
        trees = search_residuals(
            self._codes.take(others, axis=1)[rows], residuals - fitted, weights, self._seed
        )
        return fitted if trees is None else fitted + trees.cross_fitted()

    def predicted(self, column: Column, targets: Floats) -> Floats:
        """Functions of a column, by row, as the other columns predict them."""
        others, count = self._predictors(column)
        if not count or not targets.size:
            return np.tile(targets.mean(axis=0), (len(targets), 1))
        return Smoother(self._bases, others[:count], np.ones(len(targets), dtype=bool)).held_out(targets)

    def _predictors(self, column: Column) -> tuple[list[int], int]:
        """The terms for the trees, and how many of the first are worth a curve in the additive stage."""
        positions = [term.column.position for term in self._terms]
        if column.position not in positions:
            return [], 0
        place = positions.index(column.position)
        if self._association is None:
            return [index for index in range(len(positions)) if index != place], len(positions) - 1
        order = [int(index) for index in np.argsort(-self._association[place]) if index != place][
            : self._most
        ]
        # Screening many columns always finds some; if none is beyond chance, there is nothing to fit.
        chance = np.tanh(BEYOND_DOUBT / np.sqrt(self.rows.n_rows))
        if self._association[place, order[0]] <= chance:
            return [], 0
        # The order of a category's codes means little, so its correlations rule nothing out.
        is_category = np.array([isinstance(term.column, CategoryColumn) for term in self._terms])
        smoothed = (self._association[place] > min(chance, _SLIGHT)) | is_category | is_category[place]
        return sorted(order, key=lambda index: not smoothed[index]), int(smoothed[order].sum())


def _as_targets(term: Term, points: Floats) -> Floats:
    """Rows x scores: a flag for each level; or a number's normal score, a flag for missing, and its size."""
    if isinstance(term.column, CategoryColumn):
        return term.basis(points).toarray()
    is_missing = np.isnan(points)
    scores = ndtri(rank_shares(points, sorted_finite(points))) * ~is_missing
    return np.column_stack([scores, 2 * is_missing, np.abs(scores)])


def association(codes: Floats) -> Floats:
    """Columns x columns: the largest correlation between ranks or their distances from the middle."""
    both = standardised(np.hstack([codes, np.abs(codes - np.median(codes, axis=0))]))
    size = codes.shape[1]
    return np.abs(both.T @ both / len(codes)).reshape(2, size, 2, size).max(axis=(0, 2))


def _partial_association(codes: Floats) -> Floats:
    """Columns x columns: correlations with the rest held fixed, shrunk so that chance gives the usual size.

    They show a column that only helps beside another, as tax does when net pay is gross pay less tax.
    """
    n_rows, size = codes.shape
    if size >= n_rows:
        return np.zeros((size, size))
    scaled = standardised(codes)
    precision = penalised_inverse(scaled.T @ scaled / n_rows, np.full(size, _PARTIAL_RIDGE))
    spreads = np.sqrt(precision.diagonal())
    return np.abs(precision) / np.outer(spreads, spreads) * np.sqrt(1 - size / n_rows)
