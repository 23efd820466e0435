"""The figure of `Rehearsal.plot`."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._messages import check_language, text
from effectlens._plots.figure import Entries, figure_with
from effectlens._plots.marks import line_style
from effectlens._plots.style import MUTED, SMALL, method_look, set_labels, set_titles, style_axes
from effectlens._plots.text import label_text, literal, shorten
from effectlens._results.effects import chosen_outputs, find_feature
from effectlens._results.rehearsal import METHODS, Rehearsal
from effectlens._types import Label

_MOST_FEATURES = 30
# In points.
_NAME_WIDTH = 120


def plot_rehearsal(
    result: Rehearsal, features: Any, *, output: Label, ax: Axes | None, language: str
) -> Figure:
    check_language(language)
    outputs = chosen_outputs(result.outputs, output, only_one=ax is not None)
    notes = [text("benchmark.refit_range", language)]
    if features is None:
        ranked = sorted(result.entries, key=lambda entry: -entry.importance)
        shown = list(dict.fromkeys(entry.feature for entry in ranked))[:_MOST_FEATURES]
        if len(shown) < len(result.features):
            notes.append(
                text("benchmark.some_features", language, shown=len(shown), total=len(result.features))
            )
    else:
        named = features if isinstance(features, list | tuple) else [features]
        shown = [find_feature(feature, result.features, result.columns) for feature in named]
    size = (6.4 if len(outputs) == 1 else 4.4, 1.3 + 0.36 * len(shown))
    return figure_with(
        [partial(_draw, result, shown, each, language) for each in outputs], ax, notes, size=size
    )


def _draw(result: Rehearsal, features: list[Label], output: Label, language: str, ax: Axes) -> Entries:
    style_axes(ax, grid=False)
    subtitle = label_text(output, language) if len(result.outputs) > 1 else ""
    set_titles(ax, text("benchmark.recovered", language), subtitle)
    set_labels(ax, x=text("benchmark.axis_size", language))
    places, legend = np.arange(len(features)), {}
    for method, shift in zip(METHODS, (-0.16, 0.16), strict=True):
        entries, look = [result.entry(name, method, output=output) for name in features], method_look(method)
        ax.hlines(places + shift, [e.low for e in entries], [e.high for e in entries], color=look.color)
        (legend[text(f"plots.method_{method}", language)],) = ax.plot(
            [entry.recovery for entry in entries], places + shift, **line_style(look, line=False, size=6)
        )
    legend[text("benchmark.truth", language)] = ax.axvline(1, color=MUTED, linewidth=0.8, zorder=1)
    for place, entry in enumerate(entries):
        if np.isnan(entry.recovery):
            where: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center", "color": MUTED}
            ax.text(0.02, place, text("benchmark.no_effect", language), **where, **literal(SMALL))
    low, high = ax.get_xlim()
    ax.set(xlim=(min(low, 0), max(high, 1.1)), ylim=(len(features) - 0.4, -0.6))
    names = [shorten(label_text(name, language), _NAME_WIDTH, SMALL) for name in features]
    ax.set_yticks(places, names, **literal(SMALL))
    ax.tick_params(axis="y", length=0)
    return legend
