"""Holding a model to what a reviewer expects of a feature: that it raises, lowers or leaves the prediction.

Over a stretch between two values, each row's own curve goes the wrong way by some amount, or by 0. The
measure is that amount's mean over the rows in and next to the stretch, where it is largest. So rows that keep
the expectation cannot cancel those that break it, and values far from a row's own do not count.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, get_args

import numpy as np

from effectlens._analysis.diagnosis.measure import MeasuredFeatures
from effectlens._answers.model.budget import Stage, affordable
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.plan import Axis, FeaturePlan, GridOptions, place_among
from effectlens._errors import InputError, worded
from effectlens._judgement import thresholds
from effectlens._judgement.measurements import Measurements
from effectlens._messages import Message, message
from effectlens._moments import ratio
from effectlens._problem.options import one_of
from effectlens._problem.study import Study
from effectlens._questions.asking import by_feature
from effectlens._questions.moves import label_of
from effectlens._questions.plans import plan_features
from effectlens._results.diagnosis import Direction, Expectation, Finding, InData
from effectlens._results.formatting import value_texts
from effectlens._sampling import sample_rows
from effectlens._types import Floats, Label
from effectlens._yardsticks import CLEAR_OF_NOISE, ROWS_FOR_SEARCH, SMALL_SAMPLE

CODE = "expectation_violated"
_BINS = 80
# A stretch that holds this share of the largest violation locates it better, if it is shorter.
_NEARLY_ALL = 0.95
# The reference spreads a step over about two of its twenty pieces on each side.
_BLUR = 0.1


@dataclass(frozen=True)
class Expected:
    direction: Direction
    # In the units of the curves. None leaves it to the spread of the predictions.
    allowed: float | None

    def wrong_way(self, changes: Floats) -> Floats:
        """Negative where a change goes the expected way."""
        if self.direction == "flat":
            return np.abs(changes)
        return -changes if self.direction == "increasing" else changes


def read_expectations(study: Study) -> dict[Label, Expected]:
    given, columns = study.options.expect, {column.name: column for column in study.features}
    if given is not None and not isinstance(given, Mapping):
        raise InputError(
            f'Expected expect as a mapping, such as {{"area": "increasing"}}; got {given!r:.60}.'
        )
    named = by_feature(study, given or {}, list(columns), "expect")
    return {name: _expected(study, columns[name], stated) for name, stated in named.items()}


def _expected(study: Study, column: Column, stated: Any) -> Expected:
    direction, allowed = stated if isinstance(stated, tuple | list) and len(stated) == 2 else (stated, None)
    one_of("expectation", direction, get_args(Direction))
    if allowed is not None and not (isinstance(allowed, Real) and 0 <= float(allowed) < np.inf):
        raise InputError(
            f"Expected the size allowed for {column.name!r} as a number from 0 up, got {allowed!r:.60}."
        )
    if direction != "flat" and isinstance(column, CategoryColumn) and not _has_order(column):
        raise InputError(
            worded(
                "The levels of {name!r} have no order, so it cannot be {direction}. Give them one with "
                "<<order=|--order>>.",
                name=column.name,
                direction=direction,
            )
        )
    if direction != "flat" and study.predictor.adapter.classes and len(study.predictor.outputs) > 1:
        raise InputError(
            worded(
                "Not every class can be {direction} in {name!r}. Choose one with <<output=|--class>>.",
                name=column.name,
                direction=direction,
            )
        )
    return Expected(direction, None if allowed is None else float(allowed))


def _has_order(column: CategoryColumn) -> bool:
    return column.ordered or all(isinstance(level, Real | np.bool_ | None) for level in column.levels)


@dataclass(frozen=True)
class RowCurves:
    """Some rows' own predictions along one feature. Missing values have no place on it."""

    axis: Axis
    # Rows x points x outputs.
    heights: Floats
    # Each row's place among the points, which may lie between two.
    places: Floats
    weights: Floats

    @classmethod
    def of(cls, study: Study, plan: FeaturePlan) -> "RowCurves":
        axis = _axis(study, plan)
        study = affordable(study, max(len(axis), 1), ROWS_FOR_SEARCH)[0]
        places = _places(axis, study.rows)
        known = np.flatnonzero(~np.isnan(places))
        known = known[sample_rows(study.rows.ids[known], SMALL_SAMPLE, study.options.second_seed)]
        rows = study.rows.take(known)
        (swept,) = study.engine.sweeps(rows, [(axis,)], np.arange(rows.n_rows))
        weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
        return cls(axis, swept.kept, places[known], weights / weights.sum())

    def near(self, start: Any, end: Any) -> Floats:
        """Stretches x rows: weights that add up to 1."""
        start, end = np.atleast_1d(start)[:, None], np.atleast_1d(end)[:, None]
        if isinstance(self.axis.column, CategoryColumn):
            weights = ((self.places == start) | (self.places == end)) * self.weights
        else:
            weights = ((self.places > start - 1) & (self.places < end + 1)) * self.weights
        return ratio(weights, weights.sum(axis=1, keepdims=True))


def _axis(study: Study, plan: FeaturePlan) -> Axis:
    if not plan.is_category:
        # Finer than ALE's edges, so that a narrow dip does not fall between them.
        (finer,) = plan_features(study, GridOptions(bins=_BINS), (plan.column,))
        return finer.edge_axis
    levels = np.setdiff1d(plan.grid, plan.pooled)
    return Axis(plan.column, levels[[label is not None for label in plan.column.display(levels)]])


def _places(axis: Axis, rows: Block) -> Floats:
    points = rows.points(axis.column)
    if isinstance(axis.column, CategoryColumn):
        places = place_among(points, axis.points)
        return np.where(places < 0, np.nan, places)
    return np.interp(points, axis.points, np.arange(len(axis)))


def expectations_stage(study: Study, expected: Mapping[Label, Expected]) -> Stage:
    def least() -> int:
        columns = tuple(column for column in study.features if column.name in expected)
        plans = plan_features(study, GridOptions(), columns, order_levels=False)
        points = max((len(plan.grid) if plan.is_category else _BINS + 1 for plan in plans), default=0)
        return len(plans) * points * min(study.rows.n_rows, ROWS_FOR_SEARCH)

    return Stage(study, 0.2 * bool(expected), least)


def hold_to_all(
    expected: Mapping[Label, Expected], features: MeasuredFeatures, stage: Stage
) -> dict[tuple[Label, Label], Expectation]:
    """By feature and output."""
    outcomes, stages = {}, stage.split(list(expected))
    for index, plan in enumerate(features.plans):
        if plan.name in expected and len(plan.edges) > 1:
            with stages[plan.name]:
                curves = RowCurves.of(features.local, plan)
            for place, (output, measured) in enumerate(features.by_output.items()):
                outcomes[plan.name, output] = _held_to(
                    expected[plan.name], curves, place, plan, measured[index]
                )
    return outcomes


def _held_to(
    expected: Expected, curves: RowCurves, output: int, plan: FeaturePlan, measured: Measurements
) -> Expectation:
    heights, column = curves.heights[:, :, output], plan.column
    # Sums of trees differ in their last digits.
    rounding = 1e-9 * measured.scale
    allowed = thresholds.NOTICEABLE * measured.scale if expected.allowed is None else expected.allowed
    first, last, amount = _worst_stretch(expected, curves, heights)
    if amount <= max(allowed, rounding):
        return Expectation(direction=expected.direction, allowed=allowed, amount=amount * (amount > rounding))
    changes = heights[:, last] - heights[:, first]
    ends = curves.axis.points[[first, last]]
    in_stretch = (curves.places >= first) & (curves.places <= last)
    if isinstance(column, CategoryColumn):
        in_stretch = np.isin(curves.places, (first, last))
    mean_change = float(curves.near(first, last)[0] @ changes)
    return Expectation(
        direction=expected.direction,
        allowed=allowed,
        amount=amount,
        violated=True,
        start=label_of(column, ends[0]),
        end=label_of(column, ends[1]),
        share=float(curves.weights @ (expected.wrong_way(changes) > max(allowed, rounding))),
        share_within=float(curves.weights @ in_stretch),
        in_data=_in_data(expected, allowed, mean_change, ends, plan, measured),
    )


def _worst_stretch(expected: Expected, curves: RowCurves, heights: Floats) -> tuple[int, int, float]:
    size = heights.shape[1]
    amounts = np.zeros((size, size))
    for start in range(size - 1):
        ends = np.arange(start + 1, size)
        wrong = expected.wrong_way(heights[:, ends].T - heights[:, start]).clip(0)
        amounts[start, ends] = (wrong * curves.near(start, ends)).sum(axis=1)
    starts, ends = np.nonzero(amounts >= _NEARLY_ALL * amounts.max())
    if isinstance(curves.axis.column, CategoryColumn):
        starts, ends = np.nonzero(amounts == amounts.max())
    best = np.lexsort((-amounts[starts, ends], ends - starts))[0]
    return int(starts[best]), int(ends[best]), float(amounts.max())


def _in_data(
    expected: Expected,
    allowed: float,
    of_model: float,
    ends: Floats,
    plan: FeaturePlan,
    measured: Measurements,
) -> InData | None:
    if (reference := measured.reference) is None:
        return None
    # The reference is a mean, which says nothing of a break in some rows only.
    if expected.wrong_way(np.array(of_model)) <= allowed / 2:
        return "unknown"

    def in_data(weights: Floats) -> tuple[float, float]:
        # The stretch was picked among many, by a model that may have seen these rows.
        error = np.sqrt(max(float(weights @ reference.covariance @ weights), 0))
        return float(weights @ reference.estimate), float(CLEAR_OF_NOISE * error)

    # Positive the way that the model goes.
    sign = np.sign(of_model)
    change, reach = in_data(sign * _across(plan, ends))
    if change - reach > 0 and change > min(allowed, abs(of_model)) / 2:
        return "broken"
    if change + reach >= abs(of_model) or change > allowed:
        return "unknown"
    if plan.is_category:
        return "kept"
    # The reference blurs a real step, so the model must still be off where that blur has ended.
    wider = sign * _across(plan, ends, _BLUR * (len(plan.edges) - 1))
    change, reach = in_data(wider)
    return "kept" if change + reach < wider @ measured.ale.estimate else "unknown"


def _across(plan: FeaturePlan, ends: Floats, margin: float = 0) -> Floats:
    """Weights on ALE's points for the change from one end to the other, each `margin` bins further out."""
    if plan.is_category:
        return (plan.grid == ends[1]).astype(float) - (plan.grid == ends[0])
    places = np.arange(len(plan.edges))
    outer = (np.interp(ends, plan.edges, places) + np.array([-margin, margin])).clip(0, places[-1])
    start, end = (1 - np.abs(outer[:, None] - places)).clip(0)
    return end - start


def as_finding(outcome: Expectation | None, measured: Measurements) -> Finding:
    if outcome is None:
        reason = message("expect.none" if measured.varies else "findings.constant")
        skipped = message("findings.skipped", reason=reason)
        return Finding(code=CODE, status="skipped", value=None, threshold=None, message=skipped)
    return Finding(
        code=CODE,
        status="warning" if outcome.violated else "ok",
        value=outcome.amount,
        threshold=outcome.allowed,
        message=_sentence(outcome, measured),
    )


def _sentence(outcome: Expectation, measured: Measurements) -> Message:
    amount, allowed = (value_texts([size], "en")[0] for size in (outcome.amount, outcome.allowed))
    if not outcome.violated:
        return message(f"expect.{outcome.direction}_ok", allowed=allowed)
    start, end = value_texts([outcome.start, outcome.end], "en", minus="-")
    return message(
        "expect.violated",
        what=message(f"expect.{outcome.direction}", start=start, end=end, amount=amount, allowed=allowed),
        share=outcome.share,
        within=outcome.share_within,
        data=message(f"expect.data_{outcome.in_data or 'unasked'}", obstacle=measured.obstacle),
    )
