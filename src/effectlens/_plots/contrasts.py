"""The figure of `Contrasts.plot`: a forest plot."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from effectlens._messages import check_language, text
from effectlens._plots.figure import Entries, figure_with
from effectlens._plots.forest import Estimates, draw_dividers, draw_forest
from effectlens._plots.style import DATA, MODEL, MUTED, PALETTE, SMALL, set_labels, set_titles
from effectlens._plots.text import group_label, label_text, plain, shorten
from effectlens._results.contrast_table import group_text, heading, move_text
from effectlens._results.contrasts import Contrast, Contrasts
from effectlens._results.effects import chosen_outputs, find_feature
from effectlens._results.formatting import name_text
from effectlens._results.top import top_contrasts
from effectlens._types import Label

_MOST_ROWS = 40
# The square is the model's.
_GROUP_MARKERS = "o^DvPX"
# In points.
_NAME_WIDTH, _MOVE_WIDTH = 120, 140


def plot_contrasts(
    result: Contrasts, features: Any, *, output: Label, ax: Axes | None, language: str
) -> Figure:
    check_language(language)
    outputs = chosen_outputs(result.outputs, output, only_one=ax is not None)
    every = list(result.entries)
    if features is None:
        every, shown = top_contrasts(result, None)[0], list(result.features)
    else:
        named = features if isinstance(features, list | tuple) else [features]
        shown = [find_feature(feature, result.features, result.columns) for feature in named]
    panels = [
        [entry for name in shown for entry in every if (entry.feature, entry.output) == (name, each)]
        for each in outputs
    ]
    notes = []
    if features is None:
        panels = [entries[:_MOST_ROWS] for entries in panels]
        drawn, total = sum(map(len, panels)), sum(entry.output in outputs for entry in result.entries)
        notes = [text("contrasts.some_rows", language, shown=drawn, total=total)] * (drawn < total)
    notes += [text("contrasts.starred", language)] * any(e.on_overlap for entries in panels for e in entries)
    rows = max(len(_rows(result, entries, language)) for entries in panels)
    height = 1.1 + rows * max(0.23, 0.18 * len(_colored_groups(result)))
    draws = [partial(_draw, result, entries, language) for entries in panels]
    return figure_with(draws, ax, notes, size=(7.2, height), columns=min(len(outputs), 2))


def _draw(result: Contrasts, entries: Sequence[Contrast], language: str, ax: Axes) -> Entries:
    rows = _rows(result, entries, language)
    of_data = text("contrasts.legend_data", language, level=f"{100 * result.level:g}")
    of_model = text("contrasts.legend_model", language)
    colored = _colored_groups(result)
    series = []
    for index, group in enumerate(colored or [None]):
        of_group = [row.get(group) for row in rows.values()]
        looks = [replace(look, color=PALETTE[index]) if colored else look for look in (DATA, MODEL)]
        if colored:
            looks[0] = replace(looks[0], marker=_GROUP_MARKERS[index])
        name = group_label(group_text(result, group, language), result.by, language) if colored else ""
        data = Estimates.of_data(name or of_data, looks[0], of_group)
        is_named = name and np.isnan(data.values).all()
        series += [data, Estimates.of_model(name if is_named else of_model, looks[1], of_group)]
    names = [_row_name(*key) for key in rows]
    legend = draw_forest(ax, names, series, language, is_ratio=result.kind != "difference")
    if colored and any(entry.estimate is not None for entry in entries):
        legend[of_data] = Line2D([], [], color=MUTED, linewidth=1.3)
        if sample := legend.pop(of_model, None):
            sample.set_color(MUTED)
            legend[of_model] = sample
    features = [name for name, _ in rows]
    draw_dividers(ax, [row for row in range(1, len(rows)) if colored or features[row] != features[row - 1]])
    if len(result.outputs) > 1 and entries:
        set_titles(ax, label_text(entries[0].output, language))
    set_labels(ax, x=heading(result, language))
    return legend


def _colored_groups(result: Contrasts) -> list[Label]:
    """A few groups and their differences share rows. Many get a row each."""
    groups = list(dict.fromkeys(entry.group for entry in result.entries))
    return groups if result.groups and len(groups) <= len(_GROUP_MARKERS) else []


def _rows(
    result: Contrasts, entries: Sequence[Contrast], language: str
) -> dict[tuple[str, str], dict[Label, Contrast]]:
    """By the words for the feature and the move: the contrast of each coloured group, or of None."""
    is_colored = bool(_colored_groups(result))
    rows: dict[tuple[str, str], dict[Label, Contrast]] = {}
    for entry in entries:
        move, group = move_text(entry, language) + "*" * entry.on_overlap, entry.group
        if result.groups and not is_colored:
            move, group = f"{move} [{group_text(result, group, language)}]", None
        key = name_text(entry.feature, language), move
        # Two moves can round to the same words.
        while group in rows.get(key, ()):
            key = key[0], key[1] + " "
        rows.setdefault(key, {})[group] = entry
    return rows


def _row_name(feature: str, move: str) -> str:
    return f"{shorten(plain(feature), _NAME_WIDTH, SMALL)}: {shorten(plain(move), _MOVE_WIDTH, SMALL)}"
