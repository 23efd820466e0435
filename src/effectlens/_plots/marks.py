"""The lines, bands and points of one curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from effectlens._plots.axis import FEW_POINTS, FeatureAxis
from effectlens._plots.style import FAINT, Look
from effectlens._plots.traces import Trace
from effectlens._results.curve import Curve
from effectlens._types import Bools, Floats

BAND_ALPHA = 0.16
UNSUPPORTED_LINE: dict[str, Any] = {"linestyle": (0, (1, 1.6)), "linewidth": 1.3, "alpha": 0.85}
UNSUPPORTED_POINT: dict[str, Any] = {"fillstyle": "none", "markeredgewidth": 0.8, "alpha": 0.6}
_MARKERS_PER_LINE = 6


@dataclass(frozen=True)
class Spot:
    """One point to single out, in the colour of `curve`. A `value` of None is missing."""

    curve: Curve
    value: Any
    height: float
    meaning: str
    # By default the curve's own.
    marker: str | None = None

    def position(self, axis: FeatureAxis) -> float:
        """NaN where the axis has no place for the value."""
        if axis.kind == "category":
            return float(axis.positions(np.fromiter([self.value], dtype=object))[0])
        if self.value is None:
            return axis.missing_position if axis.missing_share else np.nan
        return float(axis.positions(pd.Index([self.value]).to_numpy())[0])

    def style(self, color: str, marker: str) -> dict[str, Any]:
        shape = {"marker": self.marker or marker, "markersize": 13 if self.marker else 8.5}
        return shape | {
            "color": color,
            "markeredgecolor": "black",
            "markeredgewidth": 1.0,
            "linestyle": "none",
        }


def is_points(trace: Trace, axis: FeatureAxis) -> bool:
    """Whether the curve is drawn as points with error bars, rather than as a line with a band."""
    return axis.kind == "category" or trace.curve.method == "observed" or len(trace.x) == 1


def line_style(look: Look, *, line: bool = True, marker: bool = True, size: float = 4.5) -> dict[str, Any]:
    return {
        "color": look.color,
        "linewidth": look.linewidth,
        "linestyle": look.linestyle if line else "none",
        "marker": look.marker if marker else "none",
        "markersize": size * (0.8 if look.marker == "D" else 1) * (1 if look.fill == "full" else 1.15),
        "markeredgewidth": 0.5,
        "fillstyle": look.fill,
        "markerfacecoloralt": "white",
    }


def draw_points(ax: Axes, trace: Trace, axis: FeatureAxis, look: Look, shift: float) -> None:
    x, y, backed = trace.x + shift, trace.y, trace.supported
    style: dict[str, Any]
    size = 4.5 if len(x) <= 2 * FEW_POINTS else 3.0
    if axis.kind == "category" and axis.ordered and look.linestyle != "none":
        joined = backed & np.array([axis.levels[int(place)] is not None for place in trace.x], dtype=bool)
        style = line_style(look, marker=False) | {"linewidth": look.linewidth * 0.6, "alpha": 0.7}
        ax.add_line(Line2D(x, np.where(joined, y, np.nan), **style))
    if np.isfinite(trace.reach).any():
        ends = np.stack([*trace.band, np.full(len(x), np.nan)], axis=1)[backed]
        width, alpha = (1.1, 0.7) if len(x) <= 2 * FEW_POINTS else (0.7, 0.3)
        style = {"color": look.color, "linewidth": width, "alpha": alpha, "marker": "none", "linestyle": "-"}
        ax.add_line(Line2D(x[backed].repeat(3), ends.ravel(), label="_interval", **style))
    # Along a number line, the many observed points lie under the model's curves.
    style = line_style(look, line=False, size=size) | {"zorder": 3 if axis.kind == "category" else 2}
    ax.add_line(Line2D(x, np.where(backed, y, np.nan), label=f"_{trace.curve.method}", **style))
    if has_unsupported(trace):
        ax.add_line(Line2D(x[~backed], y[~backed], label="_unsupported", **style | UNSUPPORTED_POINT))


def draw_line(ax: Axes, trace: Trace, axis: FeatureAxis, look: Look, phase: float | None) -> None:
    """With a `phase` between 0 and 1, markers are spread along the line, starting that far into a step."""
    x, y, backed = trace.x, trace.y, trace.supported & np.isfinite(trace.y)
    if np.isfinite(trace.reach).any():
        alpha = BAND_ALPHA * (1.3 if trace.curve.method == "reference" else 1)
        style: dict[str, Any] = {"facecolor": look.color, "alpha": alpha, "linewidth": 0, "zorder": 1.6}
        ax.fill_between(x, *trace.band, backed.tolist(), label="_interval", **style)
    # A point without neighbours has no line to show it.
    marked = backed & (~_beside(backed) | (len(x) <= FEW_POINTS))
    if phase is not None and backed.any():
        steps = (np.arange(_MARKERS_PER_LINE) + phase) / _MARKERS_PER_LINE
        wanted = axis.low + steps * (axis.high - axis.low)
        marked[np.flatnonzero(backed)[np.abs(x[backed, None] - wanted).argmin(axis=0)]] = True
    style = line_style(look, marker=bool(marked.any())) | {"markevery": marked.tolist()}
    style["zorder"] = 2 + look.linewidth / 10 - (trace.curve.method == "reference") / 5
    ax.add_line(Line2D(x, np.where(backed, y, np.nan), label=f"_{trace.curve.method}", **style))
    if has_unsupported(trace):
        loose = np.where(~trace.supported | _beside(~trace.supported), y, np.nan)
        ax.add_line(Line2D(x, loose, color=look.color, label="_unsupported", **UNSUPPORTED_LINE))


def has_unsupported(trace: Trace) -> bool:
    return bool((~trace.supported & np.isfinite(trace.y)).any())


def _beside(points: Bools) -> Bools:
    padded = np.pad(points, 1)
    return padded[:-2] | padded[2:]


def draw_individuals(ax: Axes, trace: Trace, color: str, most: int) -> None:
    assert trace.individual is not None
    total = len(trace.individual)
    # A fixed shuffle: even steps would follow any pattern in the rows' order.
    rows = trace.individual[np.sort(np.random.default_rng(0).permutation(total)[:most])]
    alpha = float(np.clip(1.8 / np.sqrt(max(len(rows), 1)), 0.1, 0.4))

    def add(shown: Bools, **style: Any) -> None:
        heights: Floats = np.where(shown, rows, np.nan)
        lines = np.stack([np.broadcast_to(trace.x, rows.shape), heights], axis=2)
        ax.add_collection(LineCollection(list(lines), linewidths=0.5, zorder=1.4, **style), autolim=False)

    add(trace.supported, colors=color, alpha=alpha, label="_individual")
    if not trace.supported.all():
        loose = ~trace.supported | _beside(~trace.supported)
        add(loose, colors=FAINT, alpha=alpha * 1.2, linestyles=[(0, (2, 3))], label="_unsupported_individual")


def draw_refit(ax: Axes, trace: Trace, axis: FeatureAxis, color: str, shift: float) -> None:
    style: dict[str, Any] = {"linewidth": 0.6, "linestyle": "-", "alpha": 0.35}
    if is_points(trace, axis):
        style |= {"linestyle": "none", "marker": "_", "markersize": 9, "markeredgewidth": 0.7}
    y = np.where(trace.supported, trace.y, np.nan)
    ax.add_line(Line2D(trace.x + shift, y, color=color, zorder=1.8, label="_refit", **style))


def draw_range(ax: Axes, traces: list[Trace], axis: FeatureAxis, color: str, shift: float) -> None:
    """From the lowest to the highest of curves with the same points."""
    first, heights = traces[0], np.array([trace.y for trace in traces])
    low, high = heights.min(axis=0), heights.max(axis=0)
    style: dict[str, Any] = {"color": color, "alpha": BAND_ALPHA, "zorder": 1.6, "label": "_range"}
    if is_points(first, axis):
        ax.vlines(first.x + shift, low, high, linewidth=9, **style)
    else:
        ax.fill_between(first.x, low, high, first.supported.tolist(), linewidth=0, **style)
