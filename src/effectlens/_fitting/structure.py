"""How an additive fit's residuals show that rows are not independent, and the terms that allow for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column, NumberColumn
from effectlens._data.grids import distinct
from effectlens._data.row_roles import names_clusters
from effectlens._data.units import Units, is_constant_within, tie_names
from effectlens._fitting.planning import LEVELS, SHARED_LEVELS
from effectlens._fitting.terms import Term
from effectlens._fitting.within_sets import WithinSets
from effectlens._moments import ratio, standardised
from effectlens._types import Floats, Ints
from effectlens._yardsticks import BEYOND_PICKING, FEWEST_SETS, ROWS_FOR_VALUE

# Residuals are alike from this correlation.
ALIKE = 0.1
# A table whose target changes this seldom, or this nearly always one way, was sorted by it.
_FEW_CHANGES, _ONE_WAY = 10, 0.9
# Below this correlation of neighbours, they are no series.
_ROUGH = 0.6
# In sorted rows, the courses of the fit and of the residuals have at least this correlation.
_ONE_COURSE = 0.5
_MOST_TIED = 3
# Between two series, the square of a step in the target is at least this many times that within one.
_JUMP = 3.0
# Sets that several columns mark out get heights of their own from this many rows each.
_LARGE_SET = 20
# A series wanders if its errors forget their past fewer times than this. Its term then has a knot so often.
_WANDERS, _ROWS_PER_KNOT, _MOST_KNOTS = 60, 3, 400
# What the terms that belong to no column are of.
_TIES = CategoryColumn(None, -1, object, (), ordered=False)
_CLOCK = NumberColumn(None, -1, float, np.dtype(float))


@dataclass(frozen=True)
class Structure:
    """What was found. Neighbours are those in time, or without one in the table."""

    # The correlation of neighbours' residuals, and how many independent rows they are worth.
    run: float = 0.0
    worth: float = np.inf
    # Rows that tie in these columns have alike residuals, by this correlation.
    ties: tuple[Column, ...] = ()
    likeness: float = 0.0
    # Whether a category gives those sets their heights already.
    have_heights: bool = False
    # Whether the order may come from the target itself. Holding it fixed would then hide every effect.
    may_be_sorted: bool = False
    # The order in which they run.
    clock: Callable[[Block], Floats] = field(default=Units(0).places, compare=False)

    @property
    def wanders(self) -> bool:
        return self.worth < _WANDERS and not self.may_be_sorted

    def applied_to(self, units: Units, rows: Block) -> Units:
        """What the user declared stands."""
        # Beside a walk of its own, little is left to run.
        units = replace(units, worth=np.inf if self.wanders and rows.cluster is None else self.worth)
        if rows.cluster is not None or rows.time is not None:
            return units
        return units.tied_in(self.ties, rows) if self.ties else replace(units, in_order=bool(self.run))

    def terms(self, rows: Block) -> list[Term]:
        """A height for each set of tied rows, or a random walk. Neither ever moves."""
        if self.ties and not self.have_heights:
            names = np.unique(tie_names(rows, self.ties))
            if len(names) > min(SHARED_LEVELS, rows.n_rows / (2 if len(self.ties) == 1 else _LARGE_SET)):
                return []
            heights, read = np.eye(len(names) + 1, len(names)), partial(tie_names, columns=self.ties)
            return [Term(_TIES, names, heights, len(names), role="ties", read=read)]
        if not self.wanders or rows.cluster is not None:
            return []
        times = np.sort(self.clock(rows))
        places = np.linspace(0, len(times) - 1, min(len(times) // _ROWS_PER_KNOT, _MOST_KNOTS))
        knots = distinct(times[places.astype(np.intp)])
        rises = np.tri(len(knots), len(knots) - 1, -1) * np.sqrt(np.diff(knots) / np.diff(knots).mean())
        rises = np.pad(rises - rises.mean(axis=0), ((0, 1), (0, 0)))
        return [Term(_CLOCK, knots, rises, len(knots) - 1, role="clock", read=self.clock)]

    def varies(self, term: Term, rows: Block) -> bool:
        """Within the sets of tied rows. Otherwise each set's own error would pass for a step in it."""
        return not self.ties or not is_constant_within(term.points(rows), tie_names(rows, self.ties))

    def shared(self, rows: Block) -> Callable[[Ints], Floats] | None:
        """From some rows to the correlation of the part of their errors that they share."""
        if rows.cluster is not None or self.ties:
            names = tie_names(rows, self.ties) if rows.cluster is None else rows.cluster
            return lambda some: (names[some, None] == names[some]) * 1.0
        if not self.run:
            return None
        ranks = pd.Series(self.clock(rows)).rank(pct=True).to_numpy() * 2 * self.worth
        return lambda some: np.exp(-np.abs(ranks[some, None] - ranks[some]))


def find_structure(
    rows: Block, columns: Sequence[Column], units: Units, y: Floats, margins: Floats, residuals: Floats
) -> Structure:
    """Of a fit. `residuals` are weighted, and 0 for rows that were not fitted."""
    if rows.counts is not None or not residuals.any():
        return Structure()
    # Clipped, so that a few wild residuals neither make nor hide anything.
    limit = np.quantile(np.abs(residuals), 0.99)
    residuals = residuals.clip(-limit, limit)
    residuals = ratio(residuals - residuals.mean(), residuals.std())
    for column in columns if rows.cluster is not None else ():
        # The order of a cluster's number means nothing.
        if column.kind == "number" and names_clusters(column, rows):
            return Structure(ties=(column,))
    by_ties = _ties(rows, columns, residuals)
    is_sorted = rows.time is None and _is_sorted(tie_names(rows, columns), y)
    by_order = Structure() if is_sorted else _runs(units.places, rows, residuals)
    if by_order.run and rows.time is None:
        by_order = _unless_sorted(by_order, margins, residuals)
    # A table that is sorted by shop has runs too.
    if by_ties.ties and by_ties.likeness > by_order.run - ALIKE:
        return by_ties if rows.time is None else replace(by_ties, worth=by_order.worth)
    is_undeclared = rows.time is None and rows.cluster is None
    return _as_panel(rows, columns, y, by_order) if by_order.run and is_undeclared else by_order


def _as_panel(rows: Block, columns: Sequence[Column], y: Floats, runs: Structure) -> Structure:
    """Many short series, one after another, each a level of a category."""
    steps = np.nan_to_num(np.diff(y)) ** 2
    for column in (column for column in columns if column.kind == "category"):
        ends = np.diff(rows.points(column)) != 0
        count, most = 1 + ends.sum(), min(LEVELS, rows.n_rows / ROWS_FOR_VALUE)
        is_stacked = FEWEST_SETS <= count <= most and count == len(np.unique(rows.points(column)))
        if is_stacked and steps[ends].mean() > _JUMP * steps[~ends].mean():
            return Structure(ties=(column,), likeness=runs.run, have_heights=True)
    return runs


def _is_sorted(names: Floats, y: Floats) -> bool:
    """By the target, or with equal rows side by side. That makes neighbours alike, and harms nothing."""
    ups, downs = (np.count_nonzero(sign * np.diff(y) > 0) for sign in (1, -1))
    equal = pd.factorize(names + 1j * np.nan_to_num(y))[0]
    is_counted_out = (np.diff(equal) >= 0).all() and 2 * equal.max() < len(y)
    return bool(is_counted_out or ups + downs <= _FEW_CHANGES or max(ups, downs) >= _ONE_WAY * (ups + downs))


def _unless_sorted(runs: Structure, margins: Floats, residuals: Floats) -> Structure:
    """In an order that follows the target, a neighbour with a higher fit has a lower residual.

    So it has beside a feature that wanders, but less than sorting would bring about.
    """
    steps = np.diff(both := standardised(np.column_stack([margins, residuals])), axis=0)
    # Of the fit and the residuals: the variance that neighbours do not share.
    own = steps.var(axis=0).clip(1e-9, 2) / 2
    opposed = -standardised(steps).prod(axis=1).mean()
    # The fit's own error shows in the steps too. Sorting would give both one course along the rows.
    by_luck, by_sorting = np.sqrt([(1 + own[0] / own[1]) / len(both), (1 / own - 1).prod()])
    if opposed < max(BEYOND_PICKING * by_luck, ALIKE / 2, _ONE_COURSE * by_sorting):
        # Rows that were stacked from a few sources are alike too, but only loosely.
        return replace(runs, may_be_sorted=runs.run < _ROUGH)
    return Structure() if 1 - own[0] < _ROUGH or opposed > 3 * ALIKE else replace(runs, may_be_sorted=True)


def _runs(clock: Callable[[Block], Floats], rows: Block, residuals: Floats) -> Structure:
    ordered, n_rows = residuals[np.argsort(clock(rows), kind="stable")], len(residuals)
    lags = np.fft.irfft(np.abs(np.fft.rfft(ordered, 2 * n_rows)) ** 2)[:n_rows] / n_rows
    # Up to the first pair of lags that adds nothing (Geyer).
    pairs = lags[1:-1:2] + lags[2::2]
    memory = 1 + 2 * pairs[: np.argmax(np.append(pairs, 0) <= 0)].sum()
    # Weak likeness over many rows adds up as well.
    near = lags[1 : 1 + max(n_rows // 100, 1)]
    is_clear = max(lags[1], near.sum() / np.sqrt(len(near))) > BEYOND_PICKING / np.sqrt(n_rows)
    if is_clear and memory > 1 + 2 * ALIKE:
        return Structure(float(lags[1]), n_rows / memory, clock=clock)
    return Structure()


def _ties(rows: Block, columns: Sequence[Column], residuals: Floats) -> Structure:
    """Greedily. A second column must tie along with the first far more often than chance would have it."""
    n_rows, best, found = len(residuals), BEYOND_PICKING + 1, Structure()
    codes = {column: pd.factorize(rows.points(column), use_na_sentinel=False)[0] for column in columns}
    agreeing = {column: _pairs(sets) / (n_rows * (n_rows - 1) / 2) for column, sets in codes.items()}
    chosen, sets = tuple[Column, ...](), np.zeros(n_rows, np.intp)
    within = WithinSets(residuals)
    for _ in range(_MOST_TIED):
        tried = []
        for column in (column for column in columns if column not in chosen and agreeing[column]):
            finer = pd.factorize(sets * n_rows + codes[column])[0] if chosen else codes[column]
            if (pairs := _pairs(finer)) and (not chosen or pairs > 1.5 * agreeing[column] * _pairs(sets)):
                products, score = within.products(finer)
                tried.append((score, products / pairs, n_rows**2 / (2 * pairs + n_rows), column, finer))
        if not tried:
            break
        # Without a clear one, a coarse column may still be half of a key.
        score, likeness, count, column, sets = max(tried, key=lambda trial: trial[0])
        chosen = (*chosen, column)
        if score > best * (1.2 if found.ties else 1) and likeness > ALIKE / 2 and count >= FEWEST_SETS:
            best, found = score, Structure(ties=chosen, likeness=likeness)
    return found


def _pairs(sets: Ints) -> float:
    sizes = np.bincount(sets)
    return float(sizes @ (sizes - 1) / 2)
