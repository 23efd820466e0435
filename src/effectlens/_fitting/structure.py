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
from effectlens._fitting.design import Design
from effectlens._fitting.planning import ROWS_PER_LEVEL, SHARED_LEVELS
from effectlens._fitting.runs import Clock, find_runs, run_of_sets
from effectlens._fitting.terms import Term
from effectlens._fitting.ties import find_crossing, find_name, find_ties
from effectlens._fitting.trends import is_calendar
from effectlens._moments import ratio, standardised
from effectlens._types import Floats, Ints
from effectlens._yardsticks import ALIKE, FEWEST_SETS

# Between two series, the square of a step in the target is at least this many times that within one.
_JUMP = 3.0
# The share of neighbouring people who may tie in a trait.
_BY_CHANCE = 0.05
# A series wanders if its errors forget their past fewer times than this. Its term then has a knot so often.
_WANDERS, _ROWS_PER_KNOT, _MOST_KNOTS = 60, 3, 400
# Of a walk that does not show, only the slowest waves can matter.
_UNSEEN_KNOTS = 30
# What the terms that belong to no column are of.
_TIES = CategoryColumn(None, -1, object, (), ordered=False)
_CLOCK = NumberColumn(None, -1, float, np.dtype(float))
# The rows of a large set; and about the most sets whose errors a kernel's centres could take up.
_LARGE_SET, _TAKEN_UP = 20, 240


@dataclass(frozen=True)
class Structure:
    """What was found. Neighbours are those in time, or without one in the table."""

    # The correlation of near rows' residuals, or with ties of near sets'; and how many rows they are worth.
    run: float = 0.0
    worth: float = np.inf
    # How many times the errors that they share forget their past.
    spans: float = np.inf
    # Rows that tie in these columns have alike residuals, by this correlation.
    ties: tuple[Column, ...] = ()
    likeness: float = 0.0
    # So have those that tie in these, beside that.
    crossed: tuple[Column, ...] = ()
    # Whether the sets of `ties` have their heights already: from a category, or by being absorbed.
    have_heights: bool = False
    # Whether the target is the same in all the rows of a set. Heights would then leave nothing to explain.
    decide_target: bool = False
    # Whether the order may come from the target itself. Holding it fixed would then hide every effect.
    may_be_sorted: bool = False
    # The columns by which the rows are sorted, and at whose values a drift may start over.
    restarts: tuple[Column, ...] = ()
    # The order in which they run.
    clock: Clock = field(default=Units(0).places, compare=False)

    @property
    def wanders(self) -> bool:
        return bool(self.run) if self.ties else self.spans < _WANDERS and not self.may_be_sorted

    def applied_to(self, units: Units, rows: Block) -> Units:
        """What the user declared stands."""
        # Beside a walk of its own, little is left to run.
        units = replace(units, worth=np.inf if self.wanders and rows.cluster is None else self.worth)
        if rows.cluster is not None or rows.time is not None:
            return units
        units = units.tied_in(self.ties, rows) if self.ties else replace(units, in_order=bool(self.run))
        return replace(units, crowding=1.0) if units.are_found else units

    def terms(self, design: Design) -> list[Term]:
        """A height for each set of tied rows, and a random walk with a drift. Neither ever moves."""
        rows = design.block
        # Only one set can be absorbed, so the other may have more heights.
        sets = [] if self.have_heights else [(self.ties, SHARED_LEVELS)]
        sets = [] if self.decide_target else [*sets, (self.crossed, 2 * SHARED_LEVELS)]
        heights = [term for ties, most in sets if ties and (term := _heights(rows, ties, most))]
        return (
            [*heights, self._walk(design)]
            if self.wanders and (self.ties or rows.cluster is None)
            else heights
        )

    def has_small_cells(self, rows: Block) -> bool:
        """Whether several columns mark out so many sets that a smooth fit could not take up their errors."""
        count = len(np.unique(tie_names(rows, self.ties))) if len(self.ties) > 1 else 0
        return count > max(_TAKEN_UP, rows.n_rows / _LARGE_SET)

    def names(self, rows: Block) -> Floats | Ints | None:
        """Of each row's cluster or set."""
        return tie_names(rows, self.ties) if rows.cluster is None and self.ties else rows.cluster

    def without_heights(self, design: Design) -> Floats | Ints | None:
        """The sets' names, unless the fit takes up their own errors."""
        if self.have_heights or any(term.ties == self.ties for term in self.terms(design)):
            return None
        return self.names(design.block)

    def too_fine(self, rows: Block) -> list[Column]:
        """The columns, finest first, whose sets are too many or too small for heights to serve well."""
        sets = (self.crossed,) if self.have_heights else (self.ties, self.crossed)
        sizes = {
            ties[0]: np.unique(tie_names(rows, ties), return_counts=True)[1]
            for ties in sets
            if len(ties) == 1
        }
        most = min(SHARED_LEVELS, rows.n_rows / 2)
        found = (column for column, each in sizes.items() if len(each) > most or each.max() < ROWS_PER_LEVEL)
        return sorted(found, key=lambda column: -len(sizes[column]))

    def _walk(self, design: Design) -> Term:
        rows = design.block
        order = np.argsort(times := self.clock(rows), kind="stable")
        most = _MOST_KNOTS if self.run else _UNSEEN_KNOTS
        places = np.linspace(0, len(times) - 1, min(len(times) // _ROWS_PER_KNOT, most))
        knots = distinct(times[order[places.astype(np.intp)]])
        rises = np.tri(len(knots), len(knots) - 1, -1) * np.sqrt(np.diff(knots) / np.diff(knots).mean())
        # The slope of a date is the drift already.
        drifts = not any(is_calendar(term.points(rows), order, rows) for term in design.numbers)
        shapes = np.column_stack([standardised(knots)] * drifts + [rises - rises.mean(axis=0)])
        shapes = np.pad(shapes, ((0, 1), (0, 0)))
        return Term(_CLOCK, knots, shapes, len(knots) - 1, int(drifts), role="clock", read=self.clock)

    def varies(self, column: Column, rows: Block) -> bool:
        """Within the sets of tied rows. Otherwise each set's own error would pass for a step in it."""
        names = (tie_names(rows, ties) for ties in (self.ties, self.crossed) if ties)
        return not any(is_constant_within(rows.points(column), each) for each in names)

    def shared(self, rows: Block) -> Callable[[Ints], Floats] | None:
        """From some rows to the correlation of the part of their errors that they share."""
        if (names := self.names(rows)) is not None:
            return lambda some: (names[some, None] == names[some]) * 1.0
        if not self.run:
            return None
        ranks = pd.Series(self.clock(rows)).rank(pct=True).to_numpy() * 2 * self.spans
        return lambda some: np.exp(-np.abs(ranks[some, None] - ranks[some]))


def _heights(rows: Block, ties: tuple[Column, ...], most: int) -> Term | None:
    names = np.unique(tie_names(rows, ties))
    if len(names) > min(most, rows.n_rows / 2):
        return None
    heights, read = np.eye(len(names) + 1, len(names)), partial(tie_names, columns=ties)
    return Term(_TIES, names, heights, len(names), role="ties", read=read, ties=ties)


def find_structure(
    rows: Block, columns: Sequence[Column], units: Units, y: Floats, margins: Floats, residuals: Floats
) -> Structure:
    """Of a fit. `residuals` are weighted, and 0 for rows that were not fitted."""
    if not residuals.any():
        return Structure()
    order = np.argsort(units.in_table(rows), kind="stable")
    rows, y, margins, residuals = rows.take(order), y[order], margins[order], residuals[order]
    if rows.counts is not None and _target_repeats(tie_names(rows, columns), y):
        # Those copies are alike because they were counted out, and the user vouches for each.
        first = np.unique(rows.positions, return_index=True)[1]
        rows, y, margins, residuals = rows.take(first), y[first], margins[first], residuals[first]
    residuals = _tamed(residuals)
    for column in columns if rows.cluster is not None else ():
        # The order of a cluster's number means nothing.
        if column.kind == "number" and names_clusters(column, rows):
            return _tied((column,), rows, columns, y, residuals)
    ties = find_ties(rows, columns, residuals)
    runs = find_runs(units.places, rows, columns, y, margins, residuals)
    # A table that is sorted by shop has runs too.
    outweighed = runs.likeness and (rows.counts is not None or runs.likeness >= ties.likeness + ALIKE)
    is_undeclared = rows.time is None and rows.cluster is None
    worth = np.inf if rows.time is None else runs.worth
    if ties.columns and not outweighed:
        found = replace(_tied(ties.columns, rows, columns, y, residuals), worth=worth, likeness=ties.likeness)
    elif runs.likeness and is_undeclared and (series := _names_series(rows, columns, y)):
        found = Structure(ties=(series,), likeness=runs.likeness, have_heights=series.kind == "category")
    elif name := find_name(rows, columns):
        found = replace(_tied((name,), rows, columns, y, residuals), worth=worth)
    else:
        return Structure(
            runs.likeness, runs.worth, runs.spans, may_be_sorted=runs.may_be_sorted, clock=units.places
        )
    if found.have_heights:
        return found
    starts = pd.Series(units.places(rows)).groupby(tie_names(rows, found.ties)).min()
    clock = partial(_start_of_set, units, found.ties, starts)
    return replace(found, run=run_of_sets(clock(rows), rows, columns, y, residuals), clock=clock)


def beside_absorbed(absorbed: Column, rows: Block, columns: Sequence[Column], residuals: Floats) -> Structure:
    crossed = find_crossing(rows, columns, (absorbed,), _tamed(residuals))
    return Structure(ties=(absorbed,), crossed=crossed, have_heights=True)


def _tamed(residuals: Floats) -> Floats:
    """So that a few wild ones neither make nor hide anything."""
    limit = np.quantile(np.abs(residuals), 0.99)
    residuals = residuals.clip(-limit, limit)
    return ratio(residuals - residuals.mean(), residuals.std())


def _tied(
    ties: tuple[Column, ...], rows: Block, columns: Sequence[Column], y: Floats, residuals: Floats
) -> Structure:
    known = np.isfinite(y)
    if _is_copied(
        y[known], tie_names(rows, ties)[known], None if rows.cluster is None else rows.cluster[known]
    ):
        # Within such a set the residuals are the fit itself, so any column would seem to cut across.
        return Structure(ties=ties, decide_target=True)
    return Structure(ties=ties, crossed=find_crossing(rows, columns, ties, residuals))


def _is_copied(y: Floats, names: Floats, clusters: Ints | None) -> bool:
    """Whether each person has one target in all their rows. Two may share an age, but seldom in a row."""
    if is_constant_within(y, names) or (clusters is not None and is_constant_within(y, clusters)):
        return True
    goes_on = np.diff(names) == 0
    at_changes = goes_on[np.diff(y) != 0]
    return bool(goes_on.mean() >= 0.5 and len(at_changes) >= FEWEST_SETS and at_changes.mean() < _BY_CHANCE)


def _start_of_set(units: Units, ties: tuple[Column, ...], starts: "pd.Series[float]", rows: Block) -> Floats:
    known = starts.reindex(tie_names(rows, ties)).to_numpy()
    return np.where(np.isnan(known), units.places(rows), known)


def _target_repeats(names: Floats, y: Floats) -> bool:
    """Whether most rows have the same target as all the others with their features."""
    return bool((pd.Series(y).groupby(names).transform("nunique") <= 1).mean() > 0.5)


def _names_series(rows: Block, columns: Sequence[Column], y: Floats) -> Column | None:
    """The column whose values name many short series, one after another."""
    steps = np.nan_to_num(np.diff(y)) ** 2
    # Counting out a row makes each of its numbers look like the name of a series.
    for column in (column for column in columns if column.kind == "category" or rows.counts is None):
        ends = np.diff(rows.points(column)) != 0
        count = 1 + ends.sum()
        is_stacked = FEWEST_SETS <= count <= rows.n_rows / 2 and count == len(np.unique(rows.points(column)))
        if is_stacked and steps[ends].mean() > _JUMP * steps[~ends].mean():
            return column
    return None
