"""The y axis: what it is called, and its limits, alone or shared between panels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from effectlens._messages import text
from effectlens._plots.axis import FeatureAxis
from effectlens._plots.background import STRIP
from effectlens._plots.figure import Entries, add_legend
from effectlens._plots.style import MUTED, SMALL, axes_size
from effectlens._plots.text import label_text, literal
from effectlens._plots.ticks import ROUNDING, number_ticks
from effectlens._plots.traces import LEVEL_FREE, Trace, View
from effectlens._results.curve import Curve
from effectlens._types import Floats, Label

# A panel whose curves fill less of the shared scale than this looks flat.
_FLAT = 0.15
# With fewer flat panels than this, their flatness is the message.
_MANY_FLAT = 4
_OF_A_CLASS = ("probability", "log-odds", "odds")


@dataclass(frozen=True)
class Panel:
    """What was drawn on an Axes."""

    ax: Axes
    legend: Entries
    # The y axis in words. Panels with the same words can share a scale.
    quantity: str
    view: View
    heights: tuple[float, float] | None
    axis: FeatureAxis
    # The mean curves.
    traces: Sequence[Trace]
    # Of the missing value, by position.
    missing_intervals: Mapping[float, tuple[float, float]]


def quantity_label(curves: Sequence[Curve], language: str, target: Label, quantity: str | None = None) -> str:
    quantity = quantity or curves[0].quantity
    if quantity == "prediction" and all(curve.method in ("observed", "reference") for curve in curves):
        quantity = "observed"
    return output_label(quantity, list(dict.fromkeys(curve.output for curve in curves)), language, target)


def output_label(quantity: str, outputs: Sequence[Label], language: str, target: Label) -> str:
    """Such as "Predicted price" or "Probability of Status = good"."""
    name = None
    if len(outputs) == 1 and outputs[0] not in (None, "prediction"):
        name = label_text(outputs[0], language)
        if quantity in _OF_A_CLASS and target is not None and target != outputs[0]:
            name = text("plots.target_class", language, target=label_text(target, language), output=name)
        elif quantity in _OF_A_CLASS:
            name = text("plots.plain_class", language, output=name)
        elif not isinstance(outputs[0], str):
            name = text("plots.numbered_output", language, output=name)
    elif len(outputs) == 1 and target is not None:
        name = label_text(target, language)
    return text(f"plots.{quantity}_of", language, name=name) if name else text(f"plots.{quantity}", language)


def height_label(curves: Sequence[Curve], view: View, language: str, target: Label, units: str) -> str:
    if units != "link":
        unlogged = "odds" if curves[0].quantity == "log-odds" else "prediction"
        quantity = quantity_label(curves, language, target, unlogged)
        return text(f"plots.{units}_{view}", language, quantity=quantity)
    daily = view == "slope" and curves[0].kind != "number"
    present = {curve.method for curve in curves}
    return text(
        "plots.view_daily_slope" if daily else f"plots.view_{view}",
        language,
        quantity=quantity_label(curves, language, target),
        methods=tuple(text(f"plots.short_{method}", language) for method in LEVEL_FREE if method in present),
    )


def set_heights(ax: Axes, heights: tuple[float, float], *, headroom: float = 0.0) -> None:
    """Show these heights, keeping shares of the panel clear below and above them."""
    low, high = heights
    size = max(abs(low), abs(high))
    # Rounding noise is no effect, and must not be magnified into one.
    flat = high - low <= max(size * ROUNDING, 1e-14 if low <= 0 <= high else 0)
    margin = (size * 0.1 if size > 1e-14 else 1.0) if flat else (high - low) * 0.06
    low, high = low - margin, high + margin
    whole = (high - low) / (1 - STRIP - headroom)
    ax.set_ylim(low - whole * STRIP, high + whole * headroom)
    number_ticks(
        ax.yaxis,
        min(max(int(axes_size(ax)[1] * (1 - STRIP - headroom) / 17), 4), 8),
        part=(STRIP, 1 - headroom),
    )


def mark_overflow(panel: Panel, language: str) -> Entries:
    """Arrowheads where a curve or its interval leaves the panel. Call it once the heights are final."""
    ax, (bottom, top) = panel.ax, panel.ax.get_ylim()
    style: dict[str, Any] = {"color": MUTED, "markersize": 4, "linestyle": "none", "markeredgewidth": 0}
    entries: Entries = {}
    for side, sign, marker, share in ((0, -1, "v", STRIP), (1, 1, "^", 1.0)):
        limit = bottom + share * (top - bottom)
        beyond = [_beyond(trace, panel.axis, side, limit) for trace in panel.traces]
        missing = [x for x, ends in panel.missing_intervals.items() if sign * (ends[side] - limit) > 0]
        x = np.unique(np.concatenate([missing, *beyond]))
        if len(x):
            place = np.full(len(x), share - sign * 0.015)
            ax.add_artist(
                Line2D(
                    x, place, marker=marker, transform=ax.get_xaxis_transform(), label="_overflow", **style
                )
            )
            entries[text("plots.overflow", language)] = Line2D([], [], marker=marker, **style)
    return entries


def _beyond(trace: Trace, axis: FeatureAxis, side: int, limit: float) -> Floats:
    """Where the line or its band is under (side 0) or over the limit, also at the very ends of the axis."""
    sign, x = 2 * side - 1, trace.x[trace.supported]
    heights = np.fmax(sign * trace.y, sign * trace.band[side])[trace.supported]
    if not len(x):
        return x
    inset = 0.015 * np.ptp(axis.edges)
    places = np.append(x[(x >= axis.edges[0]) & (x <= axis.edges[1])], np.add(axis.edges, [inset, -inset]))
    return places[np.interp(places, x, heights, left=np.nan, right=np.nan) > sign * limit]


def add_legend_above(panel: Panel, entries: Entries) -> None:
    """A legend inside the panel, with the curves moved down from under it."""
    legend = add_legend(panel.ax, entries)
    if legend is not None and panel.heights is not None:
        share = legend.get_window_extent().height / panel.ax.bbox.height
        set_heights(panel.ax, panel.heights, headroom=min(share, 0.45))


def share_heights(panels: Sequence[Panel], language: str = "en") -> None:
    """One scale for panels of the same quantity; a second, marked, if that would flatten most of them."""
    # Slopes are per unit of each feature, so they do not compare.
    comparable = [panel for panel in panels if panel.heights and panel.view != "slope"]
    for quantity in dict.fromkeys(panel.quantity for panel in comparable):
        alike = [panel for panel in comparable if panel.quantity == quantity]
        whole = _span(alike)
        flat = [panel for panel in alike if _span([panel]) < _FLAT * whole]
        magnify = len(flat) >= max(_MANY_FLAT, len(alike) / 2) and whole / 1000 < _span(flat) < whole / 2
        for panel in alike:
            set_heights(panel.ax, _union(alike))
        for panel in flat if magnify else ():
            set_heights(panel.ax, _union(flat), headroom=0.05)
            note = text("plots.magnified", language, factor=round(whole / _span(flat)))
            place: dict[str, Any] = {"transform": panel.ax.transAxes, "ha": "right", "va": "top"}
            panel.ax.text(0.99, 0.99, note, color=MUTED, **place, **literal(SMALL))


def _union(panels: Sequence[Panel]) -> tuple[float, float]:
    ends = [end for panel in panels for end in panel.heights or ()]
    return min(ends), max(ends)


def _span(panels: Sequence[Panel]) -> float:
    low, high = _union(panels)
    return high - low
