"""The figure of `Importance.plot`: a forest plot of the ranking."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._messages import text
from effectlens._plots.figure import Entries, add_footer, add_legend, figure_of, panel_grid
from effectlens._plots.forest import Estimates, draw_forest
from effectlens._plots.style import DATA, MODEL, SMALL, set_labels
from effectlens._plots.text import check_language, plain, shorten
from effectlens._results.importance import Importance
from effectlens._results.importance_table import entry_name, footnotes, heading, shows_model, top_entries

# In points.
_NAME_WIDTH = 190


def plot_importance(result: Importance, top: int | None, ax: Axes | None, language: str) -> Figure:
    check_language(language)
    if ax is not None:
        figure = figure_of(ax)
        add_legend(ax, _draw(ax, result, top, language))
        return figure
    figure, (panel,) = panel_grid(1, size=(7.2, 1.1 + 0.26 * len(top_entries(result, top))), columns=1)
    add_footer(figure, _draw(panel, result, top, language), footnotes(result, language, top))
    return figure


def _draw(ax: Axes, result: Importance, top: int | None, language: str) -> Entries:
    entries = top_entries(result, top)
    estimate, lower, upper, model = (
        np.array([getattr(entry, name) for entry in entries], dtype=float)
        for name in ("estimate", "lower", "upper", "model")
    )
    of_estimate, of_model = (
        ("contrasts.legend_data", "contrasts.legend_model")
        if result.method == "effect"
        else ("importance.legend_rise", "importance.legend_on_rows")
    )
    level = f"{100 * result.level:g}"
    series = [Estimates(text(of_estimate, language, level=level), DATA, estimate, lower, upper)]
    series += [Estimates.exact(text(of_model, language), MODEL, model)] * shows_model(result)
    names = [shorten(plain(entry_name(entry, language)), _NAME_WIDTH, SMALL) for entry in entries]
    legend = draw_forest(ax, names, series, language)
    set_labels(ax, x=heading(result, language))
    return legend
