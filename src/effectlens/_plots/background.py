"""What lies under and behind the curves: the distribution, and the off-data shading."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from numpy.typing import NDArray

from effectlens._messages import text
from effectlens._plots.axis import FEW_POINTS, FeatureAxis, borders_around
from effectlens._plots.figure import Entries
from effectlens._plots.style import BARS, MUTED, OFF_DATA
from effectlens._results.curve import Curve
from effectlens._results.effects import Distribution
from effectlens._types import Floats

# The share of a panel's height that the distribution takes.
STRIP = 0.14
_TALLEST = STRIP * 0.9
# So that a few rows still show beside a spike.
_SHORTEST = 0.006
_SHADED = "_off_data"
# Shading starts at each share of off-data evaluations, with this opacity.
_SHADES = ((0.1, 0.07), (0.3, 0.14), (0.6, 0.22))


def bars_of(
    curves: Sequence[Curve], distribution: Distribution | None, axis: FeatureAxis
) -> tuple[Floats, Floats, Floats]:
    """Left ends, right ends and rows of the bars, over all groups."""
    first = curves[0]
    if distribution is not None:
        x, count = axis.positions(distribution.x), distribution.count.sum(axis=0)
    else:
        peers = [
            c for c in curves if (c.method, c.output, len(c.x)) == (first.method, first.output, len(first.x))
        ]
        x, count = axis.positions(first.x), np.sum([curve.count for curve in peers], axis=0)
    count = count.astype(float)
    if axis.kind == "category" or len(x) < 2:
        half = 0.35 if axis.kind == "category" else 0.1
        return x - half, x + half, np.where(np.isnan(x), 0, count)
    if distribution is None and first.method not in ("pd", "ice") and len(x) > FEW_POINTS:
        borders = x if first.method == "ale" else borders_around(x)
        return _equal_bars(borders, count[1:] if first.method == "ale" else count, axis)
    steps = np.diff(x)
    if len(x) <= FEW_POINTS or steps.max() > 2.01 * steps.min():
        span = (axis.high - axis.low) or steps.min()
        half = np.clip(steps.min() * 0.4, span / 200, span / 25)
        return x - half, x + half, count
    if distribution is None and count.sum() > 0 and first.central_range is not None:
        # The ends of a grid also count the tails beyond them.
        count[[0, -1]] = np.minimum(count[[0, -1]], count[[1, -2]]) if _has_tails(first) else count[[0, -1]]
    borders = borders_around(x)
    if axis.integer:
        # Some bars hold one whole number more than others.
        borders = np.floor(borders) + 0.5
    if distribution is not None and (not axis.integer or steps.min() > 1):
        # The end bars are centred on the extremes, so only their inner halves have rows.
        borders[[0, -1]] = x[[0, -1]] + np.array([-0.5, 0.5]) * axis.integer
    return borders[:-1], borders[1:], count * steps.mean() / np.diff(borders)


def _has_tails(curve: Curve) -> bool:
    """Whether the ends hold about the 5% that the default grid leaves out, and no spike."""
    share = curve.count[[0, -1]] / curve.count.sum()
    return bool(((share >= 0.045) & (share < 0.15)).all())


def _equal_bars(borders: Floats, count: Floats, axis: FeatureAxis) -> tuple[Floats, Floats, Floats]:
    """Bins of equal counts say nothing as bars, so spread their rows over equal widths."""
    equal = np.linspace(axis.low, axis.high, 31)
    return equal[:-1], equal[1:], np.diff(np.interp(equal, borders, np.append(0, count.cumsum())))


def _add_boxes(ax: Axes, left: Floats, right: Floats, bottom: float, top: Any, **style: Any) -> None:
    """Many boxes as one path, with heights as shares of the panel."""
    x = np.stack([left, left, right, right], axis=1)
    y = np.where([False, True, True, False], np.broadcast_to(top, left.shape)[:, None], bottom)
    path = Path.make_compound_path_from_polys(np.stack([x, y], axis=2))
    ax.add_artist(PathPatch(path, transform=ax.get_xaxis_transform(), linewidth=0, **style))


def draw_distribution(
    ax: Axes, bars: tuple[Floats, Floats, Floats], n_missing: int, axis: FeatureAxis, language: str
) -> Entries:
    start, stop = axis.edges
    shown = (bars[2] > 0) & (bars[1] > start) & (bars[0] < stop)
    left, right, count = np.maximum(bars[0][shown], start), np.minimum(bars[1][shown], stop), bars[2][shown]
    tallest = count.max() if len(count) else n_missing
    if axis.missing_share and n_missing:
        # As wide as it takes to keep its area true, within its own part of the axis.
        room = (axis.limits[1] - stop) * 0.8
        usual = min(float(np.median(right - left)), room) if len(count) else room / 2
        width = min(usual * max(n_missing / tallest, 1), room)
        left = np.append(left, axis.missing_position - width / 2)
        right = np.append(right, axis.missing_position + width / 2)
        count = np.append(count, n_missing * usual / width)
    if not len(count):
        return {}
    heights = np.maximum(count / count.max() * _TALLEST, _SHORTEST)
    _add_boxes(ax, left, right, 0, heights, facecolor=BARS, label="_distribution")
    entries: dict[str, Any] = {text("plots.rows", language): Patch(facecolor=BARS, linewidth=0)}
    style: dict[str, Any] = {"color": MUTED, "markersize": 4, "linestyle": "none", "markeredgewidth": 0}
    for is_cut, marker, place in zip(axis.cut, "<>", (0.015, 0.985 - axis.missing_share), strict=True):
        if is_cut:
            arrow = Line2D(
                [place], [STRIP / 2], marker=marker, transform=ax.transAxes, label="_beyond", **style
            )
            ax.add_artist(arrow)
            entries[text("plots.beyond", language)] = Line2D([], [], marker=">", **style)
    return entries


def draw_off_data(ax: Axes, x: NDArray[Any], share: Floats, axis: FeatureAxis, language: str) -> Entries:
    positions = axis.positions(np.asarray(x))
    order = np.argsort(positions)[: np.isfinite(positions).sum()]
    positions, share = positions[order], np.asarray(share)[order]
    if axis.kind == "category" or len(positions) < 2:
        left, right = positions - 0.5, positions + 0.5
    else:
        borders = np.clip(borders_around(positions), *axis.edges)
        left, right = borders[:-1], borders[1:]
    entries = {}
    for (low, alpha), (high, _) in pairwise((*_SHADES, (np.inf, 0))):
        inside = (share >= low) & (share < high) & (right > left)
        if inside.any():
            style: dict[str, Any] = {"facecolor": OFF_DATA, "alpha": alpha, "label": _SHADED}
            _add_boxes(ax, left[inside], right[inside], STRIP, 1, zorder=0.4, **style)
            key = "plots.off_data_between" if high <= 1 else "plots.off_data_over"
            entries[text(key, language, low=low, high=high)] = Patch(linewidth=0, **style)
    return entries


def shades_last(entries: Entries) -> Entries:
    """The entries of several panels, with the off-data shades at the end, lightest first."""

    def shade(label: str) -> float:
        sample = entries[label]
        return (sample.get_alpha() or 0) if isinstance(sample, Patch) and sample.get_label() == _SHADED else 0

    return {label: entries[label] for label in sorted(entries, key=shade)}
