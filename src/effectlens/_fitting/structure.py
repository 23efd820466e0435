"""How an additive fit's residuals show that rows are not independent, and the terms that allow for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column, NumberColumn
from effectlens._data.grids import distinct
from effectlens._data.row_roles import names_clusters
from effectlens._data.units import FOLDS, Units, is_constant_within, tie_names
from effectlens._fitting.absorbing import Levels, within
from effectlens._fitting.planning import LEVELS, SHARED_LEVELS
from effectlens._fitting.terms import Term
from effectlens._fitting.within_sets import WithinSets
from effectlens._moments import ratio, standardised
from effectlens._types import Floats, Ints
from effectlens._yardsticks import BEYOND_PICKING, FEWEST_SETS, ROWS_FOR_FIT, ROWS_FOR_VALUE

# Residuals are alike from this correlation.
ALIKE = 0.1
# A table whose target changes this seldom, or this nearly always one way, may have been sorted by it.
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

Clock: TypeAlias = Callable[[Block], Floats]


@dataclass(frozen=True)
class Structure:
    """What was found. Neighbours are those in time, or without one in the table."""

    # The correlation of near rows' residuals, and how many independent rows they are worth.
    run: float = 0.0
    worth: float = np.inf
    # Rows that tie in these columns have alike residuals, by this correlation.
    ties: tuple[Column, ...] = ()
    likeness: float = 0.0
    # So have those that tie in these, beside that.
    crossed: tuple[Column, ...] = ()
    # Whether a category gives those sets their heights already.
    have_heights: bool = False
    # Whether the order may come from the target itself. Holding it fixed would then hide every effect.
    may_be_sorted: bool = False
    # The order in which they run.
    clock: Clock = field(default=Units(0).places, compare=False)

    @property
    def wanders(self) -> bool:
        return self.worth < _WANDERS and not self.may_be_sorted

    def applied_to(self, units: Units, rows: Block) -> Units:
        """What the user declared stands."""
        # Beside a walk of its own, little is left to run.
        units = replace(units, worth=np.inf if self.wanders and rows.cluster is None else self.worth)
        if rows.cluster is not None or rows.time is not None:
            return units
        units = units.tied_in(self.ties, rows) if self.ties else replace(units, in_order=bool(self.run))
        return replace(units, crowding=1.0) if units.are_found else units

    def terms(self, rows: Block) -> list[Term]:
        """A height for each set of tied rows, or a random walk. Neither ever moves."""
        if self.ties and not self.have_heights:
            return [term for ties in (self.ties, self.crossed) if ties and (term := _heights(rows, ties))]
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
        names = (tie_names(rows, ties) for ties in (self.ties, self.crossed) if ties)
        return not any(is_constant_within(term.points(rows), each) for each in names)

    def shared(self, rows: Block) -> Callable[[Ints], Floats] | None:
        """From some rows to the correlation of the part of their errors that they share."""
        if rows.cluster is not None or self.ties:
            names = tie_names(rows, self.ties) if rows.cluster is None else rows.cluster
            return lambda some: (names[some, None] == names[some]) * 1.0
        if not self.run:
            return None
        ranks = pd.Series(self.clock(rows)).rank(pct=True).to_numpy() * 2 * self.worth
        return lambda some: np.exp(-np.abs(ranks[some, None] - ranks[some]))


def _heights(rows: Block, ties: tuple[Column, ...]) -> Term | None:
    names = np.unique(tie_names(rows, ties))
    if len(names) > min(SHARED_LEVELS, rows.n_rows / (2 if len(ties) == 1 else _LARGE_SET)):
        return None
    heights, read = np.eye(len(names) + 1, len(names)), partial(tie_names, columns=ties)
    return Term(_TIES, names, heights, len(names), role="ties", read=read)


def find_structure(
    rows: Block, columns: Sequence[Column], units: Units, y: Floats, margins: Floats, residuals: Floats
) -> Structure:
    """Of a fit. `residuals` are weighted, and 0 for rows that were not fitted."""
    if not residuals.any():
        return Structure()
    if rows.counts is not None and _target_repeats(tie_names(rows, columns), y):
        # Those copies are alike because they were counted out, and the user vouches for each.
        first = np.unique(rows.positions, return_index=True)[1]
        rows, y, margins, residuals = rows.take(first), y[first], margins[first], residuals[first]
    # Clipped, so that a few wild residuals neither make nor hide anything.
    limit = np.quantile(np.abs(residuals), 0.99)
    residuals = residuals.clip(-limit, limit)
    residuals = ratio(residuals - residuals.mean(), residuals.std())
    for column in columns if rows.cluster is not None else ():
        # The order of a cluster's number means nothing.
        if column.kind == "number" and names_clusters(column, rows):
            return Structure(ties=(column,))
    by_ties = _ties(rows, columns, residuals)
    # At a gap the fit jumps, and the residual jumps back.
    is_whole = rows.having(columns)
    whole = np.flatnonzero(is_whole | (is_whole.mean() < 0.5))
    parts = y[whole], margins[whole], standardised(residuals[whole])
    by_order = _in_order(units.places, rows if len(whole) == len(y) else rows.take(whole), columns, *parts)
    # A table that is sorted by shop has runs too.
    if (
        by_ties.ties
        and by_ties.likeness > by_order.run - ALIKE
        and not (by_order.run and rows.counts is not None)
    ):
        by_ties = replace(by_ties, crossed=_crossed(rows, columns, by_ties.ties, residuals))
        return by_ties if rows.time is None else replace(by_ties, worth=by_order.worth)
    is_undeclared = rows.time is None and rows.cluster is None
    return _as_panel(rows, columns, y, by_order) if by_order.run and is_undeclared else by_order


def _target_repeats(names: Floats, y: Floats) -> bool:
    """Whether most rows have the same target as all the others with their features."""
    return bool((pd.Series(y).groupby(names).transform("nunique") <= 1).mean() > 0.5)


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


def _in_order(
    clock: Clock, rows: Block, columns: Sequence[Column], y: Floats, margins: Floats, residuals: Floats
) -> Structure:
    """A table that was counted out has equal rows side by side. They are then taken as one."""
    if rows.time is not None:
        return _runs(clock, rows, residuals)
    names = tie_names(rows, columns)
    equal, cells = pd.factorize(names + 1j * np.nan_to_num(y))[0], pd.factorize(names)[0]
    if rows.counts is not None or ((np.diff(equal) >= 0).all() and 2 * equal.max() < len(y)):
        sizes = np.bincount(cells)
        if (np.diff(cells) < 0).any() or len(sizes) < ROWS_FOR_FIT:
            return Structure()
        y, margins, residuals = (np.bincount(cells, each) / sizes for each in (y, margins, residuals))
        rows, residuals = rows.take(sizes.cumsum() - 1), standardised(residuals * np.sqrt(sizes))
    runs = _runs(clock, rows, residuals)
    return _unless_sorted(runs, y, margins, residuals) if runs.run else runs


def _unless_sorted(runs: Structure, y: Floats, margins: Floats, residuals: Floats) -> Structure:
    """In an order that follows the target, a neighbour with a higher fit has a lower residual.

    So it has beside a feature that wanders, but less than sorting would bring about.
    """
    steps = np.diff(both := standardised(np.column_stack([margins, residuals])), axis=0)
    # Of the fit and the residuals: the variance that neighbours do not share.
    own = steps.var(axis=0).clip(1e-9, 2) / 2
    ups, downs = (np.count_nonzero(sign * np.diff(y) > 0) for sign in (1, -1))
    # Sorting by the target leaves those shares adding up to 1, unless a second key orders its ties.
    is_smooth, changes = own.sum() < _ONE_COURSE, ups + downs
    if max(ups, downs) >= _ONE_WAY * changes:
        return runs if is_smooth and 2 * changes > len(y) else Structure()
    if changes <= _FEW_CHANGES:
        return replace(runs, may_be_sorted=True) if is_smooth and changes > 2 else Structure()
    opposed = -standardised(steps).prod(axis=1).mean()
    # The fit's own error shows in the steps too. Sorting would give both one course along the rows.
    by_luck, by_sorting = np.sqrt([(1 + own[0] / own[1]) / len(both), (1 / own - 1).prod()])
    if opposed < max(BEYOND_PICKING * by_luck, ALIKE / 2, _ONE_COURSE * by_sorting):
        # Rows that were stacked from a few sources are alike too, but only loosely.
        return replace(runs, may_be_sorted=1 - own[1] < _ROUGH)
    return Structure() if 1 - own[0] < _ROUGH or opposed > 3 * ALIKE else replace(runs, may_be_sorted=True)


def _runs(clock: Clock, rows: Block, residuals: Floats) -> Structure:
    ordered, n_rows = residuals[np.argsort(clock(rows), kind="stable")], len(residuals)
    lags = np.fft.irfft(np.abs(np.fft.rfft(ordered, 2 * n_rows)) ** 2)[:n_rows] / n_rows
    # Up to the first pair of lags that adds nothing (Geyer).
    pairs = lags[1:-1:2] + lags[2::2]
    by_luck = BEYOND_PICKING / np.sqrt(n_rows)
    # Weak likeness over many rows adds up as well. Where several series take turns, only some lags show it.
    near = lags[1 : 1 + max(n_rows // 100, 1)]
    memory = 1 + 2 * max(pairs[: np.argmax(np.append(pairs, 0) <= 0)].sum(), near[near > by_luck].sum())
    is_clear = max(near.max(), near.sum() / np.sqrt(len(near))) > by_luck
    if is_clear and memory > 1 + 2 * ALIKE:
        return Structure(float(near.max()), n_rows / memory, clock=clock)
    return Structure()


def _ties(rows: Block, columns: Sequence[Column], residuals: Floats) -> Structure:
    """Greedily. A second column must tie along with the first far more often than chance would have it."""
    n_rows, best, found = len(residuals), BEYOND_PICKING + 1, Structure()
    codes = {column: pd.factorize(rows.points(column), use_na_sentinel=False)[0] for column in columns}
    agreeing = {column: _pairs(sets) / (n_rows * (n_rows - 1) / 2) for column, sets in codes.items()}
    chosen, sets = tuple[Column, ...](), np.zeros(n_rows, np.intp)
    # In a table of counts, a set may stand for so many rows that any likeness matters.
    in_sets, least = WithinSets(residuals), ALIKE / 2 * (rows.counts is None)
    for _ in range(_MOST_TIED):
        tried = []
        for column in (column for column in columns if column not in chosen and agreeing[column]):
            finer = pd.factorize(sets * n_rows + codes[column])[0] if chosen else codes[column]
            if (pairs := _pairs(finer)) and (not chosen or pairs > 1.5 * agreeing[column] * _pairs(sets)):
                # By rows, not by pairs: the fit has taken up the errors of the largest sets.
                sizes = np.bincount(finer)
                products, score = in_sets.products(finer, 1 / sizes)
                tried.append(
                    (
                        score,
                        2 * products / (n_rows - len(sizes)),
                        n_rows**2 / (2 * pairs + n_rows),
                        column,
                        finer,
                    )
                )
        if not tried:
            break
        # Without a clear one, a coarse column may still be half of a key.
        score, likeness, count, column, sets = max(tried, key=lambda trial: trial[0])
        chosen = (*chosen, column)
        # `count` is how many sets of equal size they are worth.
        are_many = count >= FOLDS and np.count_nonzero(np.bincount(sets) > 1) >= FEWEST_SETS
        if score > best * (1.2 if found.ties else 1) and likeness > least and are_many:
            best, found = score, Structure(ties=chosen, likeness=likeness)
    return found


def _crossed(
    rows: Block, columns: Sequence[Column], ties: tuple[Column, ...], residuals: Floats
) -> tuple[Column, ...]:
    """Other sets that cut across these, as shops do across dates."""
    names = tie_names(rows, ties)
    left = within(Levels(names, np.ones(rows.n_rows)), residuals)
    others = [column for column in columns if not is_constant_within(rows.points(column), names)]
    return _ties(rows, others, standardised(left)).ties


def _pairs(sets: Ints) -> float:
    sizes = np.bincount(sets)
    return float(sizes @ (sizes - 1) / 2)
