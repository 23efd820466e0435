"""The heights at which curves are drawn, so that those in one panel can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from effectlens._plots.axis import FEW_POINTS, FeatureAxis
from effectlens._results.curve import Curve
from effectlens._types import Bools, Floats, Label

# What the y axis shows. "aligned" is the real level, with the curves that have none shifted to it.
View: TypeAlias = Literal["level", "centered", "aligned", "change", "slope"]
# How differences on a log or log-odds scale are shown.
UNITS = ("link", "ratio", "percent")

LEVEL_FREE = ("ale", "additive", "reference")
_Z_95 = 1.959964


def in_units(logs: Any, units: str) -> Any:
    if units == "link":
        return logs
    # A wild band must not overflow.
    logs = np.minimum(logs, 300)
    return np.exp(logs) if units == "ratio" else 100 * np.expm1(logs)


@dataclass(frozen=True)
class Trace:
    """A curve as it is drawn, from left to right."""

    curve: Curve
    x: Floats
    y: Floats
    # Half the width of the 95% band; NaN where there is none.
    reach: Floats
    supported: Bools
    count: Floats
    individual: Floats | None
    missing: float | None
    # The heights that the quantity can take.
    possible: tuple[float, float]
    # The band's lower and upper side, where it is not symmetric.
    sides: tuple[Floats, Floats] | None = None
    missing_sides: tuple[float, float] = (np.nan, np.nan)

    @property
    def series(self) -> tuple[Label, Label]:
        return self.curve.group, self.curve.output

    @property
    def band(self) -> tuple[Floats, Floats]:
        if self.sides is not None:
            return self.sides
        return (self.y - self.reach).clip(*self.possible), (self.y + self.reach).clip(*self.possible)

    def lowered(self, by: float) -> "Trace":
        return replace(
            self,
            y=self.y - by,
            individual=None if self.individual is None else self.individual - by,
            missing=None if self.missing is None else self.missing - by,
            possible=(self.possible[0] - by, self.possible[1] - by),
        )

    def times(self, factor: float) -> "Trace":
        return replace(
            self,
            y=self.y * factor,
            reach=self.reach * factor,
            individual=None if self.individual is None else self.individual * factor,
            missing=None if self.missing is None else self.missing * factor,
            possible=(self.possible[0] * factor, self.possible[1] * factor),
        )

    def with_point(self, x: float) -> "Trace":
        """The same line, with a point at `x` if that lies between two."""
        at = int(self.x.searchsorted(x))
        if not 0 < at < len(self.x) or self.x[at] == x:
            return self
        share = (x - self.x[at - 1]) / (self.x[at] - self.x[at - 1])

        def split(values: Floats) -> Floats:
            return np.insert(values, at, (1 - share) * values[..., at - 1] + share * values[..., at], axis=-1)

        return replace(
            self,
            x=split(self.x),
            y=split(self.y),
            reach=split(self.reach),
            supported=np.insert(self.supported, at, self.supported[at - 1 : at + 1].all()),
            count=np.insert(self.count, at, 0),
            individual=None if self.individual is None else split(self.individual),
        )

    def in_units(self, units: str, axis: FeatureAxis) -> "Trace":
        """Differences of logs as ratios, or as percent changes."""
        if units == "link":
            return self
        # A straight line to a huge ratio beyond the axis would be far too high where the axis ends.
        trace = self
        for end, is_cut in zip((axis.low, axis.high), axis.cut, strict=True):
            if is_cut and self.curve.method != "observed" and len(self.x) > FEW_POINTS:
                trace = trace.with_point(end)

        shown = partial(in_units, units=units)
        return replace(
            trace,
            y=shown(trace.y),
            individual=None if trace.individual is None else shown(trace.individual),
            missing=None if trace.missing is None else float(shown(trace.missing)),
            sides=(shown(trace.band[0]), shown(trace.band[1])),
        )

    def at(self, x: Floats) -> Floats:
        """Heights along the line; NaN beyond its ends."""
        known = np.isfinite(self.y)
        if not known.any():
            return np.full(len(x), np.nan)
        return np.interp(x, self.x[known], self.y[known], left=np.nan, right=np.nan)

    def numbers_at(self, x: Floats, *, with_missing: bool = False) -> Floats:
        """The heights with the band's lower and upper side, by row. Last, those of the missing value."""
        rows = [replace(self, y=heights).at(x) for heights in (self.y, *self.band)]
        missing = np.array([self.missing, *self.missing_sides], dtype=float)[:, None]
        return np.hstack([rows, missing]) if with_missing else np.array(rows)


def choose_view(curves: Sequence[Curve], ice: str) -> View:
    methods = {curve.method for curve in curves}
    grouped = len({curve.group for curve in curves}) > 1
    has_slope = curves[0].kind != "category" and all(len(curve.x) > 1 for curve in curves)
    if "ice" in methods and ice == "derivative" and has_slope:
        return "slope"
    if methods == {"ice"} and ice != "raw" and not grouped:
        return "change"
    if methods.isdisjoint(LEVEL_FREE):
        return "level"
    # Centring each group would erase the gaps between them.
    return "aligned" if grouped and not methods.issubset(LEVEL_FREE) else "centered"


def trace_curves(
    curves: Sequence[Curve], refits: Sequence[Curve], axis: FeatureAxis, view: View, ice: str
) -> tuple[list[Trace], list[Trace]]:
    """The traces of the curves, and of the refits."""
    main, extra = ([_trace(curve, axis, view, ice) for curve in part] for part in (curves, refits))
    if view == "change":
        main, extra = ([trace.lowered(trace.y[:1].sum()) for trace in part] for part in (main, extra))
    if view not in ("centered", "aligned"):
        return main, extra
    for series in dict.fromkeys(trace.series for trace in main):
        of_series = [trace for trace in main if trace.series == series]
        x, weight = _where_rows_are(of_series, axis)
        levelled = [trace for trace in of_series if trace.curve.method not in LEVEL_FREE]
        # The reference keeps its own numbers, as does a curve with nothing to be compared with.
        alone = of_series[0] if len(of_series) == 1 and not levelled else None
        kept = next((trace for trace in of_series if trace.curve.method == "reference"), alone)
        anchor = levelled[0] if view == "aligned" and levelled else kept
        level = 0.0 if anchor is None else _mean(anchor, x, weight)
        for part in (main, extra):
            for index, trace in enumerate(part):
                if trace.series == series and (view == "centered" or trace.curve.method in LEVEL_FREE):
                    part[index] = trace.lowered(_mean(trace, x, weight) - level)
    return main, extra


def _trace(curve: Curve, axis: FeatureAxis, view: View, ice: str) -> Trace:
    shown = curve.derivative() if view == "slope" and curve.transform != "derivative" else curve
    error = shown.std_error
    if view == "centered" and curve.method != "reference" and shown.centered_error is not None:
        error = shown.centered_error
    if error is None or view == "change":
        error = np.full(len(shown.x), np.nan)
    x = axis.positions(shown.x)
    order = np.argsort(x, kind="stable")[: np.isfinite(x).sum()]
    y = np.where(np.isfinite(shown.estimate), shown.estimate, np.nan)[order]
    individual = None if shown.individual is None else shown.individual[:, order]
    if individual is not None and ice != "raw" and view != "slope":
        individual = individual - individual[:, :1] + y[:1]
    missing = None if curve.kind == "category" else shown.missing
    count = shown.count[order].astype(float)
    bounded = curve.quantity == "probability" and curve.method not in LEVEL_FREE and not shown.transform
    possible = (0.0, 1.0) if bounded else (-np.inf, np.inf)
    reach, supported = _Z_95 * error[order], shown.supported[order]
    return Trace(curve, x[order], y, reach, supported, count, individual, missing, possible)


def _where_rows_are(traces: list[Trace], axis: FeatureAxis) -> tuple[Floats, Floats]:
    """Points and their rows, within the range that is shown and that every curve covers."""
    drawn = [trace for trace in traces if np.isfinite(trace.y).any()] or traces
    # ALE counts its rows beside each point; the other methods count them around it.
    source = min(drawn, key=lambda trace: (trace.curve.method == "ale", -len(trace.x)))
    shared = (source.x >= axis.low) & (source.x <= axis.high) & (source.count > 0)
    for trace in drawn:
        shared &= np.isfinite(trace.at(source.x))
    return (source.x[shared], source.count[shared]) if shared.any() else (source.x, source.count)


def _mean(trace: Trace, x: Floats, weight: Floats) -> float:
    known = np.isfinite(trace.y)
    if not known.any() or not weight.any():
        return float(trace.y[known].mean()) if known.any() else trace.missing or 0.0
    return float(np.average(np.interp(x, trace.x[known], trace.y[known]), weights=weight))


def height_range(traces: Sequence[Trace], axis: FeatureAxis) -> tuple[float, float] | None:
    """The heights to show: all of each curve in view, and its bands and ICE lines within reason."""
    lines, around = [np.empty(0)], [np.empty(0)]
    for trace in traces:
        inside = (trace.x >= axis.low) & (trace.x <= axis.high)
        lines += [trace.y[inside], trace.at(np.array([axis.low, axis.high]))]
        lines.append(np.array([trace.missing], dtype=float))
        if trace.individual is not None and trace.individual[:, inside].size:
            most_rows = np.percentile(trace.individual[:, inside], [2, 98], axis=0)
            lines.append(most_rows.ravel().clip(*trace.possible))
        around += [
            np.append(side[inside], end) for side, end in zip(trace.band, trace.missing_sides, strict=True)
        ]
    heights, bands = (values[np.isfinite(values)] for values in map(np.concatenate, (lines, around)))
    if not len(heights):
        return None
    low, high = heights.min(), heights.max()
    if len(bands):
        # One wild interval must not flatten the curves, but a band that is wide throughout is the message.
        typical = np.percentile(bands, [10, 90])
        room = (max(high, typical[1]) - min(low, typical[0])) / 3
        low = min(low, max(bands.min(), min(low, typical[0]) - room))
        high = max(high, min(bands.max(), max(high, typical[1]) + room))
    return float(low), float(high)
