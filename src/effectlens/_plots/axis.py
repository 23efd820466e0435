"""A feature's axis: where its values go, and which range to show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis
from numpy.typing import NDArray

from effectlens._data.calendar_names import calendar_places
from effectlens._messages import text
from effectlens._plots.style import SMALL
from effectlens._plots.text import label_text, literal
from effectlens._plots.ticks import date_ticks, level_ticks, number_ticks, numbers_that_fit, room_per_number
from effectlens._results.curve import Curve, as_positions
from effectlens._results.effects import Distribution
from effectlens._results.formatting import UNITS_PER_DAY, duration_unit
from effectlens._types import Floats, Kind, Label

FEW_POINTS = 12


@dataclass(frozen=True)
class FeatureAxis:
    kind: Kind
    # The range shown, in positions.
    low: float
    high: float
    levels: tuple[Label, ...] = ()
    ordered: bool = True
    integer: bool = False
    unit: str = "days"
    # Whether the curves go on past each end.
    cut: tuple[bool, bool] = (False, False)
    # The share of the axis, at its right, that is set aside for the missing value.
    missing_share: float = 0.0
    # Half the width of the end bars, which need room too.
    overhang: float = 0.0

    @classmethod
    def over(cls, x: NDArray[Any], kind: Kind) -> "FeatureAxis":
        """The axis that shows all of `x`."""
        if kind == "category":
            return cls(kind, 0, max(len(x) - 1, 0), tuple(x))
        axis = cls(kind, 0, 0, integer=x.dtype.kind in "iu")
        if not len(x):
            return axis
        if kind == "duration":
            axis = replace(axis, unit=duration_unit(as_positions(x)))
        positions = axis.positions(x)
        return replace(axis, low=float(positions.min()), high=float(positions.max()))

    def positions(self, x: NDArray[Any]) -> Floats:
        """Where values are drawn; NaN for a level that the axis lacks."""
        if self.kind == "category":
            place = {level: index for index, level in enumerate(self.levels)}
            return np.array([place.get(level, np.nan) for level in x], dtype=float)
        return self.from_days(as_positions(x))

    def from_days(self, values: Floats) -> Floats:
        """Positions of numbers as `as_positions` and `Curve.central_range` give them."""
        if self.kind == "date":
            return values + dates.date2num(np.datetime64(0, "D"))
        return values * UNITS_PER_DAY[self.unit]

    def reaching(self, positions: Sequence[float]) -> "FeatureAxis":
        """The axis, widened to show these positions."""
        ends = [self.low, self.high, *filter(np.isfinite, positions)]
        return replace(self, low=min(ends), high=max(ends))

    @property
    def edges(self) -> tuple[float, float]:
        """The range shown, with its margins."""
        if self.kind == "category":
            margin = 0.6
        elif self.high == self.low:
            margin = max(1.0, abs(self.low) * 1e-6)
        else:
            margin = (self.high - self.low) * 0.025 + self.overhang
        return self.low - margin, self.high + margin

    @property
    def limits(self) -> tuple[float, float]:
        left, right = self.edges
        return left, left + (right - left) / (1 - self.missing_share)

    @property
    def missing_position(self) -> float:
        return (self.edges[1] + self.limits[1]) / 2

    def label(self, name: str, language: str) -> str:
        if self.kind != "duration":
            return name
        return text("plots.with_unit", language, name=name, unit=text(f"plots.{self.unit}", language))

    def set_ticks(self, axis: Axis, room: float, language: str) -> None:
        """Label `ax.xaxis` or `ax.yaxis`, which is `room` points long. The caller sets the limits."""
        part = (0.0, 1 - self.missing_share * 1.2)
        if self.kind == "category":
            level_ticks(axis, [label_text(level, language) for level in self.levels], room)
        elif self.kind == "date":
            date_ticks(axis, room * part[1], part=part)
        elif self.low == self.high or (self.integer and self.high - self.low == 1):
            ends = sorted({self.low, self.high})
            axis.set_ticks(ends, [f"{end:.15g}" for end in ends])
        else:
            if self.missing_share:
                # The last number must end before the word for missing starts.
                part = (0.0, 1 - self.missing_share - (room_per_number(*self.limits) / 2 - 6) / room)
            number_ticks(
                axis, numbers_that_fit(*self.limits, room * part[1]), integer=self.integer, part=part
            )
        if self.missing_share:
            missing = [text("plots.missing", language)]
            axis.set_ticks([self.missing_position], missing, minor=True, **literal(SMALL))


def feature_axis(
    curves: Sequence[Curve], distribution: Distribution | None = None, tails: float = 1.0
) -> FeatureAxis:
    """The axis for one feature's curves: every level, or the bulk of the numbers.

    A tail is cut when it is longer than `tails` times the central range.
    """
    kind = curves[0].kind
    assert not isinstance(kind, tuple)
    if kind == "category":
        return _level_axis(curves, distribution)
    axis = FeatureAxis.over(np.concatenate([curve.x for curve in curves]), kind)
    axis = replace(axis, integer=any(curve.x.dtype.kind in "iu" for curve in curves))
    drawn = [curve for curve in curves if len(curve.x)]
    if not drawn:
        return axis
    low, high = _bulk(axis, drawn, distribution, tails)
    for curve in drawn:
        if _is_chosen_grid(axis, curve, curves, high - low):
            ends = axis.positions(curve.x[[0, -1]])
            low, high = min(low, ends[0]), max(high, ends[1])
    return replace(axis, low=low, high=high, cut=(low > axis.low, high < axis.high))


def _level_axis(curves: Sequence[Curve], distribution: Distribution | None) -> FeatureAxis:
    levels = list(dict.fromkeys(level for curve in curves for level in curve.x))
    ordered = distribution is not None and distribution.ordered
    numbered = all(isinstance(level, int | float | None) for level in levels)
    has_order = ordered or numbered or calendar_places([level for level in levels if level is not None])
    if distribution is not None and not has_order and len(levels) > FEW_POINTS:
        # A long list in alphabetical order shows no pattern.
        effect = dict(zip(curves[0].x, np.nan_to_num(curves[0].estimate), strict=True))
        levels.sort(key=lambda level: effect.get(level, 0))
    levels.sort(key=lambda level: level is None)
    return FeatureAxis("category", 0, max(len(levels) - 1, 0), tuple(levels), ordered)


def _bulk(
    axis: FeatureAxis, curves: list[Curve], distribution: Distribution | None, tails: float
) -> tuple[float, float]:
    """The central 90% of the rows, and each tail unless it would squeeze them."""
    central = [axis.from_days(np.array(curve.central_range)) for curve in curves if curve.central_range]
    finest = min(curves, key=lambda curve: curve.count.max() / max(curve.count.sum(), 1))
    positions, count = axis.positions(finest.x), finest.count
    # One small group with a wide range must not decide how much of the tails is shown.
    usual = float(np.median(np.diff(central))) if central else 0.0
    if not central:
        central.append(_central(positions, count))
    if count.max() > count.sum() / 2:
        # Most rows share one value, so the others are what there is to see.
        for curve in curves:
            others = np.where(curve.count == curve.count.max(), 0, curve.count)
            central.append(_central(axis.positions(curve.x), others))
        usual = 0.0
    start, stop = float(np.min(central)), float(np.max(central))
    span = (usual or stop - start) * tails
    if span == 0 or start > axis.high or stop < axis.low:
        return axis.low, axis.high
    first, last = -np.inf, np.inf
    if distribution is not None and distribution.count.any():
        first, last = axis.positions(distribution.x[distribution.count.any(axis=0)][[0, -1]])
    return (
        axis.low if start - axis.low <= span else min(start, max(start - span / 2, first)),
        axis.high if axis.high - stop <= span else max(stop, min(stop + span / 2, last)),
    )


def _central(positions: Floats, count: NDArray[Any]) -> Floats:
    if not count.any():
        return positions[[0, -1]]
    return positions[(count.cumsum() / count.sum()).searchsorted([0.05, 0.95])]


def _is_chosen_grid(axis: FeatureAxis, curve: Curve, curves: Sequence[Curve], span: float) -> bool:
    """Whether to show all of a curve: a short list, or a grid that is not just the column's values."""
    steps = np.diff(axis.positions(curve.x))
    if not len(steps) or (len(curve.x) <= FEW_POINTS and steps.sum() <= 10 * span):
        return True
    if curve.method not in ("pd", "ice", "what_if"):
        return False
    same_grid = [other.supported for other in curves if other.method == curve.method]
    off_the_data = not any(supported[0] for supported in same_grid) or not any(
        supported[-1] for supported in same_grid
    )
    return off_the_data or steps.max() <= 2 * steps.min()


def borders_around(positions: Floats) -> Floats:
    """Halfway between the points, and as far beyond the ends."""
    if len(positions) == 1:
        return positions + np.array([-0.5, 0.5]) * max(1.0, abs(positions[0]) * 1e-6)
    middles = positions[:-1] / 2 + positions[1:] / 2
    return np.concatenate([[2 * positions[0] - middles[0]], middles, [2 * positions[-1] - middles[-1]]])
