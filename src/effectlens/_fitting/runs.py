"""Whether residuals run in time or in row order, and whether sorting by the target could explain that."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.units import is_constant_within, tie_names
from effectlens._moments import standardised
from effectlens._types import Floats
from effectlens._yardsticks import (
    ALIKE,
    BEYOND_PICKING,
    CLEAR_OF_NOISE,
    FEWEST_SETS,
    ROWS_FOR_FIT,
    ROWS_FOR_MEAN,
    ROWS_FOR_VALUE,
)

# A table may have been sorted by a column that changes this seldom, or by a target this nearly one way.
_FEW_CHANGES, _ONE_WAY = 10, 0.9
# Below this correlation of neighbours, they are no series.
_ROUGH = 0.6
# In sorted rows, the courses of the fit and of the residuals have at least this correlation.
_ONE_COURSE = 0.5
# The square of a step between two people is at least this many times that within one.
_BREAK = 2.0
# Halfway between the correlation of successive steps in a walk, and in noise around a sorted column.
_REVERSING = -0.25
# A walk's means over so many stretches follow each other this closely, and lean one way by less than this.
_STRETCHES, _SMOOTH, _LEANING = 100, 0.88, 0.5

Clock: TypeAlias = Callable[[Block], Floats]


class Runs(NamedTuple):
    # The correlation of near rows' residuals, and how many independent rows they are worth.
    likeness: float = 0.0
    worth: float = np.inf
    # Whether the order may come from the target itself. Holding it fixed would then hide every effect.
    may_be_sorted: bool = False
    # How many times the part that they share, or a feature, forgets its past. Noise on top changes nothing.
    spans: float = np.inf


def find_runs(
    clock: Clock, rows: Block, columns: Sequence[Column], y: Floats, margins: Floats, residuals: Floats
) -> Runs:
    # At a gap the fit jumps, and the residual jumps back.
    if 0.5 <= (is_whole := rows.having(columns)).mean() < 1:
        rows, y, margins = rows.take(np.flatnonzero(is_whole)), y[is_whole], margins[is_whole]
        residuals = standardised(residuals[is_whole])
    if rows.time is not None:
        runs = _runs(clock(rows), residuals)
        return runs._replace(spans=1.0) if _may_hide_drift(runs, clock, rows, columns) else runs
    names = tie_names(rows, columns)
    equal, cells = pd.factorize(names + 1j * np.nan_to_num(y))[0], pd.factorize(names)[0]
    # A table that was counted out has equal rows side by side. They are then taken as one.
    if rows.counts is not None or ((np.diff(equal) >= 0).all() and 2 * equal.max() < len(y)):
        sizes = np.bincount(cells)
        if (np.diff(cells) < 0).any() or len(sizes) < ROWS_FOR_FIT:
            return Runs()
        y, margins, residuals = (np.bincount(cells, each) / sizes for each in (y, margins, residuals))
        rows, residuals = rows.take(sizes.cumsum() - 1), standardised(residuals * np.sqrt(sizes))
    runs = _runs(clock(rows), residuals)
    is_series = _may_hide_drift(runs, clock, rows, columns)
    if not runs.likeness:
        return runs._replace(spans=1.0) if is_series else runs
    if _comes_in_spells(levels := np.nan_to_num(y)):
        runs = _in_spells(runs, levels, margins, map(rows.points, columns))
    else:
        known = (points[np.isfinite(points)] for points in map(rows.points, columns))
        moves = [int(np.count_nonzero(np.diff(each))) for each in known if _likeness(each) > _ROUGH]
        runs = _unless_sorted(runs, max(moves, default=0), is_series, y, margins, residuals)
    return runs._replace(spans=1.0) if is_series and runs.likeness else runs


def _may_hide_drift(runs: Runs, clock: Clock, rows: Block, columns: Sequence[Column]) -> bool:
    """Beside a feature that wanders, a drift too faint to show in the residuals would pass for its effect."""
    order = np.argsort(clock(rows), kind="stable")
    numbers = (rows.points(column)[order] for column in columns if column.kind != "category")
    return runs.likeness < ALIKE and any(map(_wanders, numbers))


def _wanders(points: Floats) -> bool:
    """Up and down, unlike a sort key, a counter or a steady trend. Means over stretches shed its noise."""
    known = points[np.isfinite(points)]
    if len(course := known[np.diff(known, prepend=np.nan) != 0]) < ROWS_FOR_FIT:
        return False
    length, leaning = max(len(course) // _STRETCHES, 1), abs(np.sign(np.diff(course)).mean())
    steps = np.diff(course[len(course) % length :].reshape(-1, length).mean(axis=1))
    # A few jumps, as between stacked groups, make no walk.
    course = steps.clip(*np.quantile(steps, [0.1, 0.9])).cumsum()
    return (
        _likeness(course) > _SMOOTH
        and goes_on(course)
        and max(leaning, abs(np.sign(steps).mean())) < _LEANING
    )


def goes_on(values: Floats) -> bool:
    """Whether each step starts from the last value, and is not just other noise around a sorted column."""
    steps = standardised(np.diff(values))
    return bool(np.mean(steps[1:] * steps[:-1]) > _REVERSING)


def runs_smoothly(column: Column, clock: Clock, rows: Block) -> bool:
    points = rows.points(column)[np.argsort(clock(rows), kind="stable")]
    return _likeness(points[np.isfinite(points)]) > _ROUGH


def _likeness(values: Floats) -> float:
    """The correlation of neighbours."""
    return float(1 - np.diff(standardised(values)).var() / 2) if len(values) > 2 and np.ptp(values) else 0.0


def run_of_sets(
    places: Floats, rows: Block, columns: Sequence[Column], y: Floats, residuals: Floats
) -> float:
    """The correlation of successive sets of rows, if a trait of theirs runs too, as a weekly price does."""
    if np.count_nonzero(np.diff(y)) <= _FEW_CHANGES:
        return 0.0
    sets = np.unique(places, return_inverse=True)[1]

    def likeness(values: Floats) -> float:
        return _likeness(pd.Series(values).groupby(sets).mean().dropna().to_numpy())

    numbers = (rows.points(column) for column in columns if column.kind != "category")
    of_trait = max((likeness(each) for each in numbers if is_constant_within(each, sets)), default=0.0)
    # Sorting the sets by their target would leave the two adding up to 1 at most.
    run, by_luck = likeness(residuals), 1 / np.sqrt(sets.max() + 1)
    return run if run + of_trait > 1 + max(ALIKE, by_luck) else 0.0


def _runs(times: Floats, residuals: Floats) -> Runs:
    ordered, n_rows = residuals[np.argsort(times, kind="stable")], len(residuals)
    lags = np.fft.irfft(np.abs(np.fft.rfft(ordered, 2 * n_rows)) ** 2)[:n_rows] / n_rows
    # Up to the first pair of lags that adds nothing (Geyer).
    pairs = lags[1:-1:2] + lags[2::2]
    by_luck = BEYOND_PICKING / np.sqrt(n_rows)
    # Weak likeness over many rows adds up as well. Where several series take turns, only some lags show it.
    near = lags[1 : 1 + max(n_rows // 100, 1)]
    sums = lags[1 : 1 + max(n_rows // 10, 1)].cumsum()
    scores = sums / np.sqrt(1 + np.arange(len(sums)))
    by_pairs = pairs[: np.argmax(np.append(pairs, 0) <= 0)].sum()
    memory = 1 + 2 * max(by_pairs, near[near > by_luck].sum(), sums[scores.argmax()])
    if (
        max(near.max(), scores[: max(len(near), int(np.sqrt(n_rows)))].max()) < by_luck
        or memory < 1 + 2 * ALIKE
    ):
        return Runs()
    return Runs(float(near.max()), n_rows / memory, spans=n_rows * near.max() / (memory - 1))


def _comes_in_spells(y: Floats) -> bool:
    """Whether the target has a few common values, and keeps them far longer than shuffled rows would."""
    ties = np.square(np.bincount(pd.factorize(y)[0]) / len(y)).sum()
    return bool(ties * FEWEST_SETS > 1 and np.mean(np.diff(y) != 0) < (1 - _ROUGH) * (1 - ties))


def _in_spells(runs: Runs, y: Floats, margins: Floats, features: Iterable[Floats]) -> Runs:
    """Such a target's residuals run in any case, so only the features can tell a series from sorted rows.

    In a series they still run with the target held fixed, and go on across its changes. In sorted rows they
    do not run, or start over with a second key.
    """
    target = standardised(_ranks(y))

    def held(values: Floats) -> Floats:
        # Rounding must not give a constant column the target's course.
        shifted = values - values[0]
        return shifted - target * (target @ shifted) / len(y)

    smoothest = _ranks(max(map(_filled, features), key=lambda each: _likeness(held(each)), default=margins))
    if _starts_over(smoothest, y) or _turns_only_with(smoothest, y):
        return Runs()
    wanders = _likeness(held(smoothest)) > BEYOND_PICKING / np.sqrt(len(y)) and _wanders(smoothest)
    of_fit = _runs(np.arange(len(y), dtype=float), standardised(held(fit := _ranks(margins))))
    fit_goes_on = bool(of_fit.likeness) and not _jumps_with(fit, y)
    runs_slowly = wanders or of_fit.likeness > _ROUGH
    ups, downs = _ups_and_downs(y)
    # A target that goes only one way was nearly always stacked, and each part may have its own order.
    if not ((fit_goes_on or runs_slowly) if min(ups, downs) else (fit_goes_on and wanders)):
        return Runs()
    # A walk learns from the changes alone. Given few, or a rough fit, it would leave no effect.
    can_walk = min(ups, downs) > ROWS_FOR_VALUE and fit_goes_on and runs_slowly and not _breaks_at(fit, y)
    # Errors add up over a whole spell, unless the features forget sooner.
    worth = min(runs.worth, 1 + ups + downs) if wanders else max(runs.worth, of_fit.worth)
    return runs._replace(worth=worth, may_be_sorted=not can_walk)


def _ups_and_downs(y: Floats) -> tuple[int, int]:
    steps = np.diff(y)
    return int((steps > 0).sum()), int((steps < 0).sum())


def _filled(points: Floats) -> Floats:
    """A gap takes the last value before it."""
    known = np.isfinite(points)
    return points if known.all() else np.append(points[known], 0)[(known.cumsum() - 1).clip(0)]


def _ranks(values: Floats) -> Floats:
    return pd.Series(values).rank().to_numpy()


def _starts_over(values: Floats, y: Floats) -> bool:
    """A second key goes back across its range at each change. Between stacked series, jumps go either way."""
    step, elsewhere = _step_at_changes(values, y, 1, 1.0)
    return bool(abs(step) > max(CLEAR_OF_NOISE * elsewhere, values.std()))


def _turns_only_with(values: Floats, y: Floats) -> bool:
    """Whether it moves within the spells, but one way in each, as a second key does in either direction."""
    moves, spells = np.flatnonzero(np.diff(values)), np.append(0, np.diff(y) != 0).cumsum()
    turns = np.diff(np.diff(values)[moves] > 0)
    is_inside = spells[moves[:-1]] == spells[moves[1:] + 1]
    return bool(turns.any() and is_inside.mean() > 0.5 and not (turns & is_inside).any())


def _jumps_with(values: Floats, y: Floats) -> bool:
    step, elsewhere = _step_at_changes(values, y, ROWS_FOR_MEAN, np.sign(np.diff(y)))
    return step > CLEAR_OF_NOISE * elsewhere


def _breaks_at(values: Floats, y: Floats) -> bool:
    """As from one patient's visits to the next one's: steps at the target's changes are large, either way."""
    squares, changes = np.diff(values) ** 2, np.diff(y) != 0
    return bool(squares[changes].mean() > _BREAK * squares[~changes].mean())


def _step_at_changes(values: Floats, y: Floats, width: int, signs: Floats | float) -> tuple[float, float]:
    """Between the means of so many rows: the mean step where the target changes, and its size elsewhere."""
    ends, sums = np.arange(1, len(y)), np.append(0, values.cumsum())
    first, last = (ends - width).clip(0), (ends + width).clip(max=len(y))
    before, after = ends - first, last - ends
    steps = (sums[last] - sums[1:-1]) / after - (sums[1:-1] - sums[first]) / before
    steps, changes = steps / np.sqrt(1 / before + 1 / after), np.flatnonzero(np.diff(y))
    spells, elsewhere = np.diff(changes, prepend=-1, append=len(ends)), y[first] == y[last - 1]
    # Sorting shows beside the long spells.
    at_changes = np.average((signs * steps)[changes], weights=(spells[1:] + spells[:-1]) ** 2.0)
    return float(at_changes), float(np.linalg.norm(steps[elsewhere]) / np.sqrt(max(elsewhere.sum(), 1)))


def _unless_sorted(
    runs: Runs, moves: int, is_series: bool, y: Floats, margins: Floats, residuals: Floats
) -> Runs:
    """In an order that follows the target, a neighbour with a higher fit has a lower residual.

    So it has beside a feature that wanders, but less than sorting would bring about. `moves` is how
    often such a feature changes: a key by which the table was sorted seldom does.
    """
    steps = np.diff(both := standardised(np.column_stack([margins, residuals])), axis=0)
    # Of the fit and the residuals: the variance that neighbours do not share.
    own = steps.var(axis=0).clip(1e-9, 2) / 2
    ups, downs = _ups_and_downs(y)
    # Sorting by the target leaves those shares adding up to 1, unless a second key orders its ties.
    is_smooth, changes = own.sum() < _ONE_COURSE, ups + downs
    if max(ups, downs) >= _ONE_WAY * changes:
        return runs if is_smooth and 2 * min(changes, moves) > len(y) else Runs()
    opposed = -standardised(steps).prod(axis=1).mean()
    # The fit's own error shows in the steps too. Sorting would give both one course along the rows.
    by_luck, by_sorting = np.sqrt([(1 + own[0] / own[1]) / len(both), (1 / own - 1).prod()])
    if opposed < max(BEYOND_PICKING * by_luck, ALIKE / 2, _ONE_COURSE * by_sorting):
        # Rows that were stacked from a few sources are alike too, but only loosely, and along one course.
        is_one_course = abs(opposed) + CLEAR_OF_NOISE * by_luck > by_sorting
        least = _ROUGH if is_one_course else ALIKE if moves <= _FEW_CHANGES else -np.inf
        return runs._replace(may_be_sorted=not is_series and 1 - own[1] < least)
    return Runs() if 1 - own[0] < _ROUGH or opposed > 3 * ALIKE else runs._replace(may_be_sorted=True)
