"""The figure of `Interactions.plot`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._errors import InputError
from effectlens._messages import check_language, text
from effectlens._plots.figure import Entries, add_footer, add_legend, figure_of, panel_grid
from effectlens._plots.heights import output_label
from effectlens._plots.style import (
    MUTED,
    SMALL,
    axes_size,
    method_look,
    note_inside,
    note_under,
    set_labels,
    set_titles,
    style_axes,
)
from effectlens._plots.text import label_text, literal, shorten, wrap
from effectlens._plots.ticks import number_ticks, numbers_that_fit
from effectlens._results.effects import choose, chosen_outputs
from effectlens._results.interactions import Interaction, Interactions, ranked_entries
from effectlens._types import Label

_MOST_OUTPUTS = 6
# In points.
_NAME_WIDTH = 85


def plot_interactions(result: Interactions, k: int, output: Label, ax: Axes | None, language: str) -> Figure:
    check_language(language)
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"Expected k as a whole number of at least 1, got {k!r:.60}.")
    if ax is not None:
        figure, output = figure_of(ax), choose("output", output, result.outputs)
        pairs = ranked_entries(result, 2, output)[:k]
        add_legend(ax, _draw_bars(ax, result, pairs, "pairs", output, _longest(pairs), language))
        if any(entry.disagree for entry in pairs):
            note_under(ax, wrap(text("interactions.marked", language), axes_size(ax)[0], SMALL, 3))
        return figure
    outputs = chosen_outputs(result.outputs, output)
    notes = []
    if len(outputs) > _MOST_OUTPUTS:
        notes.append(text("interactions.some_outputs", language, shown=_MOST_OUTPUTS, total=len(outputs)))
    rows = [
        (each, ranked_entries(result, 1, each)[:k], ranked_entries(result, 2, each)[:k])
        for each in outputs[:_MOST_OUTPUTS]
    ]
    height = 1.2 + 0.3 * max(len(rows[0][1]), len(rows[0][2]), 3)
    figure, axes = panel_grid(2 * len(rows), columns=2, size=(4.8, height))
    legend: dict[str, Any] = {}
    for left, right, (each, features, pairs) in zip(axes[::2], axes[1::2], rows, strict=True):
        longest = _longest([*features, *pairs])
        legend |= _draw_bars(left, result, features, "features", each, longest, language)
        legend |= _draw_bars(right, result, pairs, "pairs", each, longest, language)
    if any(entry.disagree for _, _, pairs in rows for entry in pairs):
        notes.append(text("interactions.marked", language))
    add_footer(figure, legend, notes)
    return figure


def _longest(entries: Sequence[Interaction]) -> float:
    longest = max((np.fmax(entry.h_raw, entry.ale or 0) for entry in entries), default=0.0)
    # Rounding noise is no interaction, and must not be magnified into one.
    return float(longest) if any(entry.h_raw for entry in entries) else 1.0


def _draw_bars(
    ax: Axes,
    result: Interactions,
    entries: Sequence[Interaction],
    title: str,
    output: Label,
    longest: float,
    language: str,
) -> Entries:
    style_axes(ax, grid=False)
    set_titles(ax, text(f"interactions.{title}", language))
    quantity = output_label(result.quantity, [output], language, result.target)
    set_labels(ax, x=text("interactions.axis", language, quantity=quantity))
    # Room for H at the end of the longest bar.
    ax.set(xlim=(0, longest * 1.3), ylim=(max(len(entries), 1) - 0.4, -0.6))
    number_ticks(ax.xaxis, numbers_that_fit(0, longest * 1.3, axes_size(ax)[0] * 0.7))
    places = np.arange(len(entries))
    ax.set_yticks(places, [_name(entry, language) for entry in entries], **literal(SMALL))
    ax.tick_params(axis="y", length=0)
    if not entries:
        note_inside(ax, text("interactions.no_pairs", language))
        return {}
    bars = ax.barh(
        places, [entry.h_raw for entry in entries], 0.62, color=method_look("pd").color, alpha=0.75
    )
    legend: dict[str, Any] = {text("interactions.h_raw", language): bars[0]}
    if entries[0].ale is not None:
        style: dict[str, Any] = {
            "color": method_look("ale").color,
            "markeredgecolor": "white",
            "clip_on": False,
        }
        strengths = np.array([entry.ale for entry in entries], dtype=float)
        (legend[text("interactions.ale", language)],) = ax.plot(
            strengths, places, "D", markersize=6.5, **style
        )
    for position, entry in enumerate(entries):
        end = float(np.fmax(entry.h_raw, entry.ale or 0))
        words = text("interactions.h", language, h=entry.h)
        beside: dict[str, Any] = {"textcoords": "offset points", "va": "center", "color": MUTED}
        ax.annotate(words, (end, position), (6, 0), **beside, **literal(SMALL))
    return legend


def _name(entry: Interaction, language: str) -> str:
    first, *second = (shorten(label_text(name, language), _NAME_WIDTH, SMALL) for name in entry.features)
    name = text("pairs.pair", language, first=first, second=second[0]) if second else first
    return f"* {name}" if entry.disagree else name
