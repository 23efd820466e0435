"""The figure of `Contrasts.plot`: a forest plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from effectlens._messages import text
from effectlens._plots.figure import Entries, add_footer, add_legend, figure_of, panel_grid
from effectlens._plots.style import MUTED, SMALL, method_look, set_labels, set_titles, style_axes
from effectlens._plots.text import check_language, label_text, literal, plain, shorten
from effectlens._plots.ticks import number_ticks
from effectlens._results.contrast_table import group_text, heading, move_text, name_text
from effectlens._results.contrasts import Contrast, Contrasts, settled_size
from effectlens._results.effects import choose, find_feature
from effectlens._types import Floats, Label

_MOST_ROWS = 40
# In points.
_NAME_WIDTH, _MOVE_WIDTH = 120, 140
# An interval is cut at this many times the largest number, or a wide one would flatten the rest.
_REACH = 1.6


def plot_contrasts(
    result: Contrasts, features: Any, *, output: Label, ax: Axes | None, language: str
) -> Figure:
    check_language(language)
    outputs = result.outputs if output is None and ax is None else (choose("output", output, result.outputs),)
    if features is None:
        ranked = sorted(result.entries, key=lambda entry: -settled_size(entry))
        shown = list(dict.fromkeys(entry.feature for entry in ranked))
    else:
        named = features if isinstance(features, list | tuple) else [features]
        shown = [find_feature(feature, result.features, result.columns) for feature in named]
    panels = [
        [entry for name in shown for entry in result.entries if (entry.feature, entry.output) == (name, own)]
        for own in outputs
    ]
    most, notes = max(map(len, panels)), []
    if features is None and most > _MOST_ROWS:
        notes.append(text("contrasts.some_rows", language, shown=_MOST_ROWS, total=most))
        panels, most = [entries[:_MOST_ROWS] for entries in panels], _MOST_ROWS
    if ax is not None:
        figure = figure_of(ax)
        add_legend(ax, _draw(ax, result, panels[0], language)[0])
        return figure
    figure, axes = panel_grid(len(outputs), size=(7.2, 1.1 + 0.23 * most), columns=min(len(outputs), 2))
    drawn = [_draw(panel, result, entries, language) for panel, entries in zip(axes, panels, strict=True)]
    notes += [text("contrasts.arrows", language)] if any(is_cut for _, is_cut in drawn) else []
    add_footer(figure, {label: mark for legend, _ in drawn for label, mark in legend.items()}, notes)
    return figure


def _draw(ax: Axes, result: Contrasts, entries: Sequence[Contrast], language: str) -> tuple[Entries, bool]:
    """The legend, and whether anything lies beyond the axis."""
    style_axes(ax, grid=False)
    if len(result.outputs) > 1 and entries:
        set_titles(ax, label_text(entries[0].output, language))
    set_labels(ax, x=heading(result, language))
    lower, estimate, upper, model = (
        np.array([getattr(entry, name) for entry in entries], dtype=float)
        for name in ("lower", "estimate", "upper", "model")
    )
    is_ratio, places = result.kind != "difference", np.arange(len(entries))
    limits = _limits(np.array([lower, estimate, upper, model]), is_ratio)
    legend: Entries = {}
    of_data, of_model = method_look("reference").color, method_look("ale").color
    if not np.isnan(estimate).all():
        ax.hlines(places, lower.clip(*limits), upper.clip(*limits), color=of_data, linewidth=1.4)
        ax.plot(estimate, places, "o", color=of_data, markersize=4.5)
        label = text("contrasts.legend_data", language, level=f"{100 * result.level:g}")
        (legend[label],) = ax.plot([], [], "o-", color=of_data, markersize=4.5, linewidth=1.4)
    if not np.isnan(model).all():
        (legend[text("contrasts.legend_model", language)],) = ax.plot(
            model, places, "s", color=of_model, markersize=6.5, fillstyle="none"
        )
    beyond = (np.fmin(lower, model) < limits[0], np.fmax(upper, model) > limits[1])
    for limit, cut, arrow in zip(limits, beyond, "<>", strict=True):
        ax.plot(np.full(cut.sum(), limit), places[cut], arrow, color=of_data, markersize=4, clip_on=False)
    ax.axvline(float(is_ratio), color=MUTED, linewidth=0.8, zorder=1)
    _set_scale(ax, limits, is_ratio)
    ax.set_ylim(len(entries) - 0.4, -0.6)
    ax.set_yticks(places, [_row_name(result, entry, language) for entry in entries], **literal(SMALL))
    ax.tick_params(axis="y", length=0)
    for place in places[1:]:
        if entries[place].feature != entries[place - 1].feature:
            ax.axhline(place - 0.5, color=MUTED, alpha=0.2, linewidth=0.5)
    return legend, bool(np.any(beyond))


def _limits(numbers: Floats, is_ratio: bool) -> Floats:
    """`numbers` has the lower ends, the estimates, the upper ends and the model's, by row."""
    lower, estimate, upper, model = np.nan_to_num(
        np.log(np.maximum(numbers, 1e-300)) if is_ratio else numbers
    )
    half_widths = (upper - lower) / 2
    sure = np.concatenate([model, estimate[half_widths < np.abs(estimate)], [0.0]])
    reach = _REACH * max(np.abs(sure).max(), 2 * np.median(half_widths) if len(half_widths) else 0.0) or 1.0
    every = np.concatenate([lower, upper, sure])
    low, high = max(every.min(), -reach), min(every.max(), reach)
    limits = np.array([low, high]) + np.array([-0.04, 0.04]) * ((high - low) or 1.0)
    return np.exp(limits) if is_ratio else limits


def _set_scale(ax: Axes, limits: Floats, is_ratio: bool) -> None:
    if is_ratio:
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlim(*limits)
    if is_ratio and limits[1] > 5 * limits[0]:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if limits[1] < 500 * limits[0] else (1,)))
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        number_ticks(ax.xaxis, 6)


def _row_name(result: Contrasts, entry: Contrast, language: str) -> str:
    move = move_text(entry, language) + "*" * entry.on_overlap
    move += f" [{group_text(result, entry.group, language)}]" if result.groups else ""
    name = shorten(plain(name_text(entry.feature, language)), _NAME_WIDTH, SMALL)
    return f"{name}: {shorten(plain(move), _MOVE_WIDTH, SMALL)}"
