"""From censored times, a value for each row whose mean given the columns is that of the uncensored outcome.

This is the doubly robust transformation (Rubin and van der Laan 2007). It holds if either of two hazards is
right, that of the event or that of censoring. Each is an additive Cox model, fitted anew in a few periods.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.event_times import EventTimes
from effectlens._fitting.design import Design
from effectlens._fitting.fit import fit_additive
from effectlens._fitting.full_design import FullDesign
from effectlens._fitting.kernel import NO_KERNEL
from effectlens._fitting.planning import LEVELS
from effectlens._fitting.products import Products
from effectlens._fitting.terms import make_term
from effectlens._moments import ratio
from effectlens._sampling import sample_rows
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import LARGE_SAMPLE, ROWS_FOR_MEAN, SEARCHED_COLUMNS

_TIMES, _COARSE = 300, 5
# A hazard takes the columns with a smaller p-value. Idle ones would fit each row's own fate.
_TELLING = 0.005
_MOST_PERIODS, _PERIOD_EVENTS = 4, 60
# No row stands for more than the inverse of this many.
_LEAST_FOLLOWED = 0.02
# A part of the rows counts from this share.
_COMMON, _PARTS = 0.05, 4


def uncensored(
    rows: Block, columns: Sequence[Column], events: EventTimes, horizon: float, *, as_time: bool
) -> Floats:
    """Whether a row has no event up to the horizon or, `as_time`, for how much of that time. NaN stays."""
    known = np.flatnonzero(np.isfinite(events.times))
    times, happened = events.times[known], events.happened[known] & (events.times[known] <= horizon)
    grid = np.unique(np.append(times.clip(max=horizon), horizon))
    if len(grid) > _TIMES:
        grid = np.union1d(grid[:: 2 * len(grid) // _TIMES], np.linspace(0, horizon, _TIMES // 2))
    last, some = grid.searchsorted(times.clip(max=horizon)), rows.take(known)
    coarse = (make_term(column, some.points(column), _COARSE, LEVELS, shrunk=True) for column in columns)
    design = Design([term for term in coarse if term.size], some)
    of_event = _Hazard.of(design, last, happened, len(grid))
    # At one time, events come first.
    of_leaving = _Hazard.of(design, last - happened, ~happened & (times < horizon), len(grid))
    outcomes = grid if as_time else np.zeros(len(grid))
    # Backwards: the expected outcome of a row that has no event so far, and what its own course adds to that.
    expected, surprises = np.full(len(known), horizon if as_time else 1.0), np.zeros(len(known))
    followed = np.ones(len(known))
    for step in range(len(grid)):
        followed *= np.where(last > step, 1 - of_leaving.at(step), 1)
    for step in reversed(range(len(grid))):
        followed /= np.where(last > step, 1 - of_leaving.at(step), 1)
        chance, change = of_event.at(step), outcomes[step] - expected
        surprise = (happened & (last == step)) - chance
        surprises += (last >= step) * surprise * change / np.maximum(followed, _LEAST_FOLLOWED)
        expected += chance * change
    values = np.full(rows.n_rows, np.nan)
    values[known] = (expected + surprises).round(12)
    return values


@dataclass(frozen=True)
class _Hazard:
    # By step of time: the baseline, and its period. Periods x rows: the relative risks.
    baseline: Floats
    periods: Ints
    risks: Floats

    def at(self, step: int) -> Floats:
        return np.minimum(self.baseline[step] * self.risks[self.periods[step]], 1 - 1e-6)

    @classmethod
    def of(cls, design: Design, last: Ints, happened: Bools, n_steps: int) -> "_Hazard":
        """A row is at risk up to its `last` step."""
        weights = np.ones(len(last)) if design.block.weights is None else design.block.weights
        counts = np.bincount(last[happened], minlength=n_steps)
        n_periods = int(np.clip(counts.sum() // _PERIOD_EVENTS, 1, _MOST_PERIODS))
        periods = np.unique(
            np.minimum((counts.cumsum() - counts) * n_periods // max(counts.sum(), 1), n_periods - 1),
            return_inverse=True,
        )[1]
        totals, baseline = np.bincount(last[happened], weights[happened], n_steps), np.zeros(n_steps)
        risks = np.ones((periods[-1] + 1, len(last)))
        overall = ratio(totals, np.bincount(last + 1, weights, n_steps + 1)[:0:-1].cumsum()[::-1])
        telling = _telling(design, happened, np.append(0, overall.cumsum())[last + 1])
        for period, risk in enumerate(risks):
            chosen = dict(telling)
            inside = periods == period
            cases = happened & inside[last]
            for is_final in (False, False, True):
                at_risk = np.bincount(last + 1, weights * risk, n_steps + 1)[:0:-1].cumsum()[::-1]
                baseline[inside] = ratio(totals, at_risk)[inside]
                if not is_final and cases.sum() >= ROWS_FOR_MEAN:
                    exposure = np.append(0, (baseline * inside).cumsum())[last + 1]
                    chosen = _telling(design, cases, exposure * risk) | chosen
                    terms = [
                        design.terms[at] for at in sorted(chosen, key=chosen.__getitem__)[:SEARCHED_COLUMNS]
                    ]
                    risk[:] = _risks(Design(terms, design.block), cases, exposure, weights)
        return cls(baseline, periods, risks)


def _telling(design: Design, cases: Bools, expected: Floats) -> dict[int, float]:
    """By the index of a term: the p-value of its trend or its levels among the cases, if that is small."""
    found = {}
    for index, term in enumerate(design.terms):
        basis = design.term_basis(index)
        excess, information = (cases - expected) @ basis, (basis.T * expected @ basis).toarray()
        broadest = term.transform[:, : term.size - term.n_bends][:, -1:]
        for shapes in (term.transform, broadest)[: 1 + bool(term.n_slopes)]:
            shapes = shapes - ratio(information.sum(axis=0) @ shapes, expected.sum())
            scores = excess @ shapes
            solved, _, rank, _ = np.linalg.lstsq(shapes.T @ information @ shapes, scores, rcond=1e-9)
            if rank and (chance := chdtrc(rank, max(scores @ solved, 0))) < _TELLING:
                found[index] = float(chance)
    return found


def _risks(design: Design, cases: Bools, exposure: Floats, weights: Floats) -> Floats:
    """Given the baseline, a Cox model is a Poisson regression with this exposure."""
    rows = np.flatnonzero(exposure > 0)
    rows = rows[sample_rows(design.block.ids[rows], LARGE_SAMPLE, 0)]
    if not np.ptp(rates := cases[rows] / exposure[rows]) or not design.terms:
        return np.ones(len(cases))
    block = replace(design.block.take(rows), weights=(weights * exposure)[rows])
    shrunk = FullDesign(Design(design.terms, block), Products({}, (), np.empty(0)), NO_KERNEL)
    fit = fit_additive(shrunk, rates, "log")
    return np.exp(design.times(fit.coefficients).clip(fit.margin.min(), fit.margin.max()))


def usual_horizon(rows: Block, columns: Sequence[Column], events: EventTimes) -> float:
    """A round time up to which every common kind of row was followed."""
    ends = (np.quantile(times, 0.95) for _, times in _unfinished(rows, columns, events))
    horizon = float(min([np.nanquantile(events.times, 0.9), *ends]))
    unit = 10 ** np.floor(np.log10(horizon) - 1) if horizon > 0 else 1.0
    return float(f"{np.floor(horizon / unit) * unit:.2g}")


def not_followed(
    rows: Block, columns: Sequence[Column], events: EventTimes, horizon: float
) -> dict[Column, float]:
    """The columns in some part of which the follow-up ends before the horizon, and when."""
    parts = sorted(_unfinished(rows, columns, events), key=lambda part: -part[1].max())
    return {column: float(times.max()) for column, times in parts if times.max() < horizon}


def _unfinished(
    rows: Block, columns: Sequence[Column], events: EventTimes
) -> Iterator[tuple[Column, Floats]]:
    """The times of each common level or quarter of a column whose last rows were mostly censored."""
    order = np.argsort(events.times)[: np.isfinite(events.times).sum()]
    for column in columns:
        points = pd.Series(rows.points(column)[order])
        if column.kind != "category" and points.nunique() > _PARTS:
            points = np.ceil(points.rank(pct=True) * _PARTS)
        for part in points.groupby(points).indices.values():
            if (
                len(part) >= _COMMON * len(order)
                and events.happened[order[part[-ROWS_FOR_MEAN:]]].mean() <= 0.5
            ):
                yield column, events.times[order[part]]
