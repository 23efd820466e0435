"""A forest plot: a row per name, with estimates and their intervals along one axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from effectlens._messages import text
from effectlens._plots.figure import Entries
from effectlens._plots.style import FAINT, MUTED, SMALL, Look, axes_size, style_axes
from effectlens._plots.text import literal, text_width
from effectlens._plots.ticks import number_ticks, numbers_that_fit
from effectlens._types import Floats

# An interval is cut at this many times the largest number, or a wide one would flatten the rest.
_REACH = 1.6


@dataclass(frozen=True)
class Estimates:
    """One series, by row. NaN is left out."""

    name: str
    look: Look
    values: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def exact(cls, name: str, look: Look, values: Floats) -> "Estimates":
        return cls(name, look, values, np.full(len(values), np.nan), np.full(len(values), np.nan))

    @classmethod
    def of_data(cls, name: str, look: Look, rows: Sequence[Any]) -> "Estimates":
        """From each row's `estimate`, `lower` and `upper`. A row may be None."""
        return cls(name, look, *(_field(rows, field) for field in ("estimate", "lower", "upper")))

    @classmethod
    def of_model(cls, name: str, look: Look, rows: Sequence[Any]) -> "Estimates":
        return cls.exact(name, look, _field(rows, "model"))


def _field(rows: Sequence[Any], name: str) -> Floats:
    return np.array([getattr(row, name, None) for row in rows], dtype=float)


def forest_limits(series: Sequence[Estimates], *, is_ratio: bool = False) -> Floats:
    """The range that shows no effect, every number that is sure, and the intervals within reason."""
    numbers = np.concatenate(
        [np.empty((3, 0)), *([estimates.lower, estimates.values, estimates.upper] for estimates in series)], 1
    )
    lower, values, upper = np.log(np.maximum(numbers, 1e-300)) if is_ratio else numbers
    half_widths = (upper - lower) / 2
    sure = np.append(values[np.isfinite(values) & ~(half_widths >= np.abs(values))], 0.0)
    widths = half_widths[np.isfinite(half_widths)]
    reach = _REACH * max(np.abs(sure).max(), 2 * np.median(widths) if len(widths) else 0.0) or 1.0
    every = np.concatenate([lower, upper, sure])
    low, high = max(np.nanmin(every), -reach), min(np.nanmax(every), reach)
    limits = np.array([low, high]) + np.array([-0.05, 0.05]) * ((high - low) or 1.0)
    return np.exp(limits) if is_ratio else limits


def draw_forest(
    ax: Axes,
    names: Sequence[str],
    series: Sequence[Estimates],
    language: str,
    *,
    is_ratio: bool = False,
    limits: Floats | None = None,
) -> Entries:
    """The first name is at the top. Returns the legend."""
    style_axes(ax, grid=False)
    series = [estimates for estimates in series if not np.isnan(estimates.values).all()]
    limits = forest_limits(series, is_ratio=is_ratio) if limits is None else limits
    legend: Entries = {}
    overflow: Entries = {}
    for index, estimates in enumerate(series):
        places = np.arange(len(names)) + (index - (len(series) - 1) / 2) * min(0.3, 0.7 / len(series))
        style: dict[str, Any] = {"color": estimates.look.color, "linewidth": 1.3, "markersize": 4.2}
        mark: dict[str, Any] = style | {
            "marker": estimates.look.marker,
            "fillstyle": estimates.look.fill,
            "markeredgewidth": 0.9,
        }
        ends = np.stack([estimates.lower, estimates.upper, np.full(len(names), np.nan)], axis=1).clip(*limits)
        ax.add_line(Line2D(ends.ravel(), places.repeat(3), label="_interval", **style))
        ax.add_line(Line2D(estimates.values, places, linestyle="none", label="_estimate", **mark))
        legend[estimates.name] = Line2D([], [], linestyle="none" if np.isnan(ends).all() else "-", **mark)
        beyond = (
            np.fmin(estimates.lower, estimates.values) < limits[0],
            np.fmax(estimates.upper, estimates.values) > limits[1],
        )
        for limit, cut, arrow in zip(limits, beyond, "<>", strict=True):
            if cut.any():
                head: dict[str, Any] = style | {"marker": arrow, "linestyle": "none", "markeredgewidth": 0}
                x = np.full(cut.sum(), limit)
                ax.add_line(Line2D(x, places[cut], clip_on=False, label="_overflow", **head))
                head["color"] = MUTED
                overflow[text("plots.overflow", language)] = Line2D([], [], **head)
    ax.axvline(float(is_ratio), color=MUTED, linewidth=0.7, zorder=1)
    # The names take their share of the width, once the margins are used up.
    width = axes_size(ax)[0]
    _set_scale(ax, limits, min(0.8 * width, 1.1 * width - text_width("\n".join(names), SMALL)), is_ratio)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_yticks(np.arange(len(names)), names, **literal(SMALL, "".join(names)))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return legend | overflow


def draw_dividers(ax: Axes, rows: Sequence[int]) -> None:
    """A faint line above each of these rows."""
    across = ax.get_yaxis_transform()
    ax.hlines(np.array(rows) - 0.5, 0, 1, transform=across, color=FAINT, alpha=0.35, linewidth=0.5)


def _set_scale(ax: Axes, limits: Floats, room: float, is_ratio: bool) -> None:
    if is_ratio:
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlim(*limits)
    if is_ratio and limits[1] > 5 * limits[0]:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if limits[1] < 500 * limits[0] else (1,)))
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        number_ticks(ax.xaxis, min(numbers_that_fit(limits[0], limits[1], room), 6))
