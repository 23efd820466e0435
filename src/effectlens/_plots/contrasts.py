"""The figure of `Contrasts.plot`: a forest plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._messages import text
from effectlens._plots.figure import Entries, add_footer, add_legend, figure_of, panel_grid
from effectlens._plots.forest import Estimates, draw_dividers, draw_forest
from effectlens._plots.style import DATA, MODEL, SMALL, set_labels, set_titles
from effectlens._plots.text import check_language, label_text, plain, shorten
from effectlens._results.contrast_table import group_text, heading, move_text, name_text
from effectlens._results.contrasts import Contrast, Contrasts
from effectlens._results.effects import choose, find_feature
from effectlens._results.highlights import precedence
from effectlens._types import Label

_MOST_ROWS = 40
# In points.
_NAME_WIDTH, _MOVE_WIDTH = 120, 140


def plot_contrasts(
    result: Contrasts, features: Any, *, output: Label, ax: Axes | None, language: str
) -> Figure:
    check_language(language)
    outputs = result.outputs if output is None and ax is None else (choose("output", output, result.outputs),)
    if features is None:
        shown = list(dict.fromkeys(entry.feature for entry in sorted(result.entries, key=precedence)))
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
        add_legend(ax, _draw(ax, result, panels[0], language))
        return figure
    figure, axes = panel_grid(len(outputs), size=(7.2, 1.1 + 0.23 * most), columns=min(len(outputs), 2))
    legend: Entries = {}
    for panel, entries in zip(axes, panels, strict=True):
        legend |= _draw(panel, result, entries, language)
    add_footer(
        figure,
        legend,
        notes + [text("contrasts.starred", language)] * any(e.on_overlap for own in panels for e in own),
    )
    return figure


def _draw(ax: Axes, result: Contrasts, entries: Sequence[Contrast], language: str) -> Entries:
    lower, estimate, upper, model = (
        np.array([getattr(entry, name) for entry in entries], dtype=float)
        for name in ("lower", "estimate", "upper", "model")
    )
    of_data = text("contrasts.legend_data", language, level=f"{100 * result.level:g}")
    series = [
        Estimates(of_data, DATA, estimate, lower, upper),
        Estimates.exact(text("contrasts.legend_model", language), MODEL, model),
    ]
    names = [_row_name(result, entry, language) for entry in entries]
    legend = draw_forest(ax, names, series, language, is_ratio=result.kind != "difference")
    draw_dividers(
        ax, [row for row in range(1, len(entries)) if entries[row].feature != entries[row - 1].feature]
    )
    if len(result.outputs) > 1 and entries:
        set_titles(ax, label_text(entries[0].output, language))
    set_labels(ax, x=heading(result, language))
    return legend


def _row_name(result: Contrasts, entry: Contrast, language: str) -> str:
    move = move_text(entry, language) + "*" * entry.on_overlap
    move += f" [{group_text(result, entry.group, language)}]" if result.groups else ""
    name = shorten(plain(name_text(entry.feature, language)), _NAME_WIDTH, SMALL)
    return f"{name}: {shorten(plain(move), _MOVE_WIDTH, SMALL)}"
