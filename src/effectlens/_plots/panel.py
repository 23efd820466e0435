"""One feature's panel."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import NDArray

from effectlens._errors import InputError, unknown
from effectlens._messages import text
from effectlens._plots import marks
from effectlens._plots.axis import FEW_POINTS, FeatureAxis, feature_axis
from effectlens._plots.background import STRIP, bars_of, draw_distribution, draw_off_data
from effectlens._plots.heights import Panel, height_label, set_heights
from effectlens._plots.style import (
    BARS,
    FAINT,
    FILLS,
    METHOD_ORDER,
    MUTED,
    Look,
    Theme,
    axes_size,
    method_look,
    note_inside,
    series_look,
    set_labels,
    set_titles,
    style_axes,
)
from effectlens._plots.text import group_label, label_text, plain
from effectlens._plots.traces import (
    UNITS,
    Trace,
    View,
    choose_view,
    height_range,
    trace_curves,
)
from effectlens._results.curve import Curve
from effectlens._results.effects import Distribution
from effectlens._results.together import members_of
from effectlens._types import Floats, Label

_ICE_VIEWS = ("centered", "centred", "raw", "derivative")
# The width, in points, of the part of the axis for the missing value.
_MISSING_WIDTH = 40
_EMPHASIS = 2.6


def check_ice(ice: str) -> None:
    if ice not in _ICE_VIEWS:
        raise unknown("ice", ice, _ICE_VIEWS)


@dataclass(frozen=True)
class Company:
    """All that is drawn on an Axes in `size` layers, and one layer's place among them."""

    curves: Sequence[Curve]
    spots: Sequence[marks.Spot]
    place: int = 0
    size: int = 1


def draw_panel(
    ax: Axes,
    curves: Sequence[Curve],
    distribution: Distribution | None = None,
    *,
    language: str = "en",
    target: Label = None,
    by: Label = None,
    title: str | None = None,
    subtitle: str = "",
    recommended: str | None = None,
    off_data: tuple[NDArray[Any], Floats] | None = None,
    refits: Sequence[Curve] = (),
    ranged: str | None = None,
    ice: str = "centered",
    most_ice: int = 60,
    view: View | None = None,
    tails: float = 1.0,
    in_view: NDArray[Any] | None = None,
    among: Collection[str] = (),
    label: str | None = None,
    color: str | None = None,
    units: str = "link",
    spots: Sequence[marks.Spot] = (),
    company: Company | None = None,
    theme: Theme | None = None,
) -> Panel:
    """Draw one feature's curves. The legend is returned, for `add_footer` or `add_legend`.

    Parameters
    ----------
    target, by
        `Effects.target` and `Effects.by`, to name the y axis and the groups.
    title
        By default the feature. With any other, the feature goes under the x axis.
    recommended
        The method to emphasise.
    off_data
        Values of the feature, and at each the share of evaluations that lie off the data.
    refits
        Drawn faintly, in the colour of their method.
    ranged
        Shade the range of the refits too, under this name in the legend.
    view
        What the y axis shows. By default it follows from the methods.
    in_view
        Values of the feature that the axis has to reach.
    among
        The methods in the panels that share the legend. A method that is alone gets a solid line.
    label, color, units
        As in `Effects.plot`.
    spots
        Points to single out. They are always in view.
    """
    curves = sorted(curves, key=lambda curve: METHOD_ORDER.index(curve.method))
    view = _view_in(units, view or choose_view(curves, ice), curves)
    company, theme = company or Company(curves, spots), theme or Theme()
    width = axes_size(ax)[0]
    axis = feature_axis(company.curves, distribution, tails)
    axis = axis.reaching([spot.position(axis) for spot in company.spots])
    axis = axis if in_view is None else axis.reaching(axis.positions(in_view).tolist())
    bars = bars_of(curves, distribution, axis)
    n_missing = sum({curve.group: curve.n_missing for curve in curves}.values())
    # The groups may be models, which share their rows.
    n_missing = min(n_missing, distribution.n_missing) if distribution else n_missing
    if axis.kind != "category":
        has_missing = any(c.n_missing for c in company.curves) or any(s.value is None for s in company.spots)
        share = min(_MISSING_WIDTH / width, 0.3) if has_missing else 0.0
        left, right, _ = bars if company.size == 1 else bars_of(company.curves, distribution, axis)
        overhang = float(np.max(right - left, initial=0)) / 2 if len(left) <= FEW_POINTS else 0.0
        axis = replace(axis, missing_share=share, overhang=overhang)
    traces, faint = (
        [trace.times(theme.factor).in_units(units, axis) for trace in part]
        for part in trace_curves(curves, refits, axis, view, ice)
    )
    for index, trace in enumerate(traces):
        if given := theme.missing.get(trace.curve.method):
            traces[index] = replace(trace, missing=given[0], missing_sides=given[1:])
    heights = height_range([*traces, *faint], axis)
    if ends := [*(heights or ()), *(spot.height for spot in spots)]:
        heights = min(ends), max(ends)

    style_axes(ax)
    ax.set_xlim(axis.limits)
    set_heights(ax, heights or (0, 0))
    painter = _Painter(ax, axis, traces, language, recommended, among, label, color, company, theme)
    painter.paint(faint, ranged, most_ice, pinned=ice != "raw" and view not in ("slope", "change"))
    painter.paint_spots(spots)
    legend = painter.legend(by)
    if company.place == 0:
        legend |= draw_distribution(ax, bars, n_missing, axis, language)
    if off_data is not None:
        legend |= draw_off_data(ax, *off_data, axis, language)
    if view in ("centered", "change", "slope"):
        ax.axhline(int(units == "ratio"), color=FAINT, linewidth=0.7, zorder=1, label="_zero")

    axis.set_ticks(ax.xaxis, width, language)
    if not any(len(curve.x) for curve in curves):
        ax.set_xticks([])
    if heights is None or not any(len(curve.x) for curve in curves):
        note_inside(ax, text("plots.no_values", language), (1 - axis.missing_share) / 2, 0.7)
    feature = curves[0].feature
    title = label_text(feature, language) if title is None else title
    name = label_text(members_of(feature)[0], language)
    quantity = height_label(curves, view, language, target, units)
    set_titles(ax, title, subtitle)
    named_above = title == name and axis.kind != "duration"
    set_labels(ax, x="" if named_above else axis.label(name, language), y=quantity)
    return Panel(ax, legend, quantity, view, heights, axis, painter.means, painter.missing_intervals)


def _view_in(units: str, view: View, curves: Sequence[Curve]) -> View:
    """A ratio needs something to be a ratio to, so a curve at its level is centred."""
    if units not in UNITS:
        raise unknown("units", units, UNITS)
    if units == "link":
        return view
    if curves[0].quantity not in ("log", "log-odds"):
        raise InputError(
            f'units="{units}" needs curves of a log or of log-odds, but these show the {curves[0].quantity}. '
            'Compute them with scale="link", from a classifier or a model with a log link.'
        )
    if view == "slope":
        raise InputError(f'units="{units}" cannot show slopes. Leave it out, or draw the curve itself.')
    return "change" if view == "change" else "centered"


@dataclass
class _Painter:
    """Gives each trace its look, draws it, and keeps what the legend has to explain."""

    ax: Axes
    axis: FeatureAxis
    traces: list[Trace]
    language: str
    recommended: str | None
    among: Collection[str]
    label: str | None
    color: str | None
    company: Company
    theme: Theme
    explained: dict[str, Any] = field(default_factory=dict)
    # The methods that were drawn with markers.
    marked: set[str] = field(default_factory=set)
    missing_intervals: dict[float, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.series = list(dict.fromkeys(trace.series for trace in self.traces))
        has_pd = any(trace.curve.method == "pd" for trace in self.traces)
        # The mean of ICE is PD.
        self.means = [trace for trace in self.traces if not (has_pd and trace.curve.method == "ice")]
        self.methods = list(dict.fromkeys(trace.curve.method for trace in self.means))

    def paint(self, refits: list[Trace], ranged: str | None, most_ice: int, *, pinned: bool) -> None:
        before = set(self.ax.get_children())
        for trace in self.traces:
            if trace.individual is not None and len(trace.x) > 1:
                color = self._look(trace).color if len(self.series) > 1 or self.color else MUTED
                marks.draw_individuals(self.ax, trace, color, max(most_ice // len(self.series), 1))
                self._explain("ice_pinned" if pinned else "ice", Line2D([], [], color=FAINT, linewidth=0.6))
        for trace in refits:
            color = self._look(trace).color
            marks.draw_refit(self.ax, trace, self.axis, color, self._shift(trace))
            if ranged is None:
                self._explain("refits", Line2D([], [], color=color, linewidth=0.6, alpha=0.6))
        if ranged is not None:
            marks.draw_range(self.ax, refits, self.axis, color, self._shift(refits[0]))
            self.explained[ranged] = Patch(facecolor=color, alpha=marks.BAND_ALPHA, linewidth=0)
        for trace in self.means:
            self._paint_mean(trace)
        field_of_view = Bbox([[0, STRIP], [1 - self.axis.missing_share, 1]])
        for artist in set(self.ax.get_children()) - before:
            artist.set_clip_box(TransformedBbox(field_of_view, self.ax.transAxes))
        if self.axis.missing_share:
            self._paint_missing()

    def _paint_mean(self, trace: Trace) -> None:
        look = self._look(trace)
        if marks.is_points(trace, self.axis):
            marks.draw_points(self.ax, trace, self.axis, look, self._shift(trace))
            self.marked.add(trace.curve.method)
        else:
            # Markers along a row's curve would be taken for the row.
            marked = len(self.series) > 1 and trace.curve.method != "what_if"
            phase = (self.series.index(trace.series) + 0.5) / len(self.series) if marked else None
            marks.draw_line(self.ax, trace, self.axis, look, phase)
            if marked or len(trace.x) <= FEW_POINTS:
                self.marked.add(trace.curve.method)
        if (trace.reach > 0).any():
            band = Patch(facecolor=MUTED, alpha=marks.BAND_ALPHA, linewidth=0)
            bar = Line2D([], [], color=MUTED, marker="|", linestyle="none", markersize=7)
            of_data = trace.curve.method in ("observed", "reference")
            self._explain("band_data" if of_data else "band", (band, bar))
        if marks.has_unsupported(trace):
            point = Line2D(
                [], [], color=MUTED, marker="o", markersize=4.5, ls="none", **marks.UNSUPPORTED_POINT
            )
            key = "unsupported_row" if trace.curve.method == "what_if" else "unsupported"
            self._explain(key, (Line2D([], [], color=MUTED, **marks.UNSUPPORTED_LINE), point))

    def paint_spots(self, spots: Sequence[marks.Spot]) -> None:
        for spot in spots:
            trace = next(trace for trace in self.means if trace.curve is spot.curve)
            look, x = self._look(trace), spot.position(self.axis) + self._shift(trace)
            if spot.value is None and trace.missing is not None:
                x = self._missing_position(trace)
            style = spot.style(look.color, look.marker)
            self.ax.add_line(Line2D([x], [spot.height], label="_spot", zorder=4, **style))
            self.explained[spot.meaning] = Line2D([], [], **spot.style(BARS, "o"))

    def _paint_missing(self) -> None:
        self.ax.axvline(self.axis.edges[1], color=FAINT, linewidth=0.7, linestyle=(0, (2, 2)))
        for trace in (mean for mean in self.means if mean.missing is not None):
            x = self._missing_position(trace)
            style = marks.line_style(self._look(trace), line=False)
            if not trace.curve.n_missing:
                style |= marks.UNSUPPORTED_POINT
            self.ax.add_line(Line2D([x], np.array([trace.missing]), label="_missing", **style))
            if np.isfinite(trace.missing_sides).all():
                self.missing_intervals[x] = trace.missing_sides
                bar = self.ax.add_line(
                    Line2D([x, x], trace.missing_sides, color=style["color"], linewidth=1.1)
                )
                bar.set_clip_box(TransformedBbox(Bbox.from_extents(0, STRIP, 1, 1), self.ax.transAxes))

    def _missing_position(self, trace: Trace) -> float:
        """The missing values of all the layers stand side by side."""
        known = [mean is trace for mean in self.means if mean.missing is not None]
        place = (self.company.place + (known.index(True) + 0.5) / len(known)) / self.company.size
        return self.axis.missing_position + (place - 0.5) * (self.axis.limits[1] - self.axis.edges[1]) * 0.7

    def _look(self, trace: Trace) -> Look:
        method = trace.curve.method
        look = self._method_look(method)
        if len(self.series) == 1 or trace.series not in self.series:
            return look
        of_series = self._series_look(self.series.index(trace.series))
        return (
            of_series if self.theme.series else replace(look, color=of_series.color, marker=of_series.marker)
        )

    def _series_look(self, index: int) -> Look:
        return self.theme.series[index][1] if self.theme.series else series_look(index)

    def _word(self, key: str) -> str:
        return self.theme.words.get(key, text(f"plots.{key}", self.language))

    def _method_look(self, method: str) -> Look:
        look = self.theme.looks.get(method) or method_look(method)
        look = replace(look, color=self.color or look.color)
        if len({*self.methods, *self.among}) == 1 and look.linestyle != "none":
            look = replace(look, linestyle="-")
        if len(self.series) > 1 and method in self.methods:
            look = replace(look, fill=FILLS[self.methods.index(method) % len(FILLS)])
        if self.recommended in self.methods:
            look = replace(look, linewidth=_EMPHASIS if method == self.recommended else 1.1)
        return look

    def _shift(self, trace: Trace) -> float:
        """Points of one level stand side by side."""
        places = [(other.series, other.curve.method) for other in self.means]
        places.sort(key=lambda place: self.series.index(place[0]))
        line = (trace.series, trace.curve.method)
        if line not in places or (self.axis.kind != "category" and self.axis.low < self.axis.high):
            return 0.0
        place, count = self.company.place * len(places) + places.index(line), self.company.size * len(places)
        return (place - (count - 1) / 2) * min(0.15, 0.75 / count)

    def _explain(self, key: str, sample: Any) -> None:
        self.explained[self._word(key)] = sample

    def legend(self, by: Label) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        several = len(self.series) > 1
        for index, series in enumerate(self.series if several else ()):
            name = self._labelled(self._series_name(series, by))
            entries[name] = Line2D(
                [], [], **marks.line_style(self._series_look(index), marker=bool(self.marked))
            )
        for method in self.methods:
            if several and method == "what_if":
                continue
            name = self._word(f"method_{method}")
            if not several:
                name = self._labelled(name, alone=len({curve.method for curve in self.company.curves}) == 1)
            look = self._method_look(method)
            look = replace(look, color=MUTED, marker="o") if several else look
            has_line = self.axis.kind != "category" or self.axis.ordered
            sample = Line2D([], [], **marks.line_style(look, line=has_line, marker=method in self.marked))
            band = Patch(facecolor=look.color, alpha=marks.BAND_ALPHA * 1.3, linewidth=0)
            entries[name] = (band, sample) if method == "reference" else sample
        lines = [trace.curve.method for trace in self.means if not marks.is_points(trace, self.axis)]
        if self.recommended in lines:
            entries[self._word("recommended")] = Line2D([], [], color=MUTED, linewidth=_EMPHASIS)
        if not several and self.series[0][0] is not None and not self.theme.series:
            entries[self._series_name(self.series[0], by)] = Patch(visible=False)
        return {name: sample for name, sample in (entries | self.explained).items() if name}

    def _labelled(self, name: str, *, alone: bool = False) -> str:
        """The user's label, with the name if the label alone would not tell the curves apart."""
        if self.label is None:
            drawn = sum(curve.method in self.methods for curve in self.company.curves)
            repeated = drawn > len(self.means)
            return f"{name} ({self.company.place + 1})" if repeated else name
        label = plain(self.label)
        return label if alone else text("plots.group", self.language, by=label, group=name)

    def _series_name(self, series: tuple[Label, Label], by: Label) -> str:
        if self.theme.series:
            return self.theme.series[self.series.index(series)][0]
        parts = []
        if series[0] is not None:
            parts.append(group_label(series[0], by, self.language))
        if len({output for _, output in self.series}) > 1:
            parts.append(text("plots.class", self.language, output=label_text(series[1], self.language)))
        return text("notes.separator", self.language).join(parts)
