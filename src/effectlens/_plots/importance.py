"""The figure of `Importance.plot`: a forest plot of the ranking."""

from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._messages import check_language, text
from effectlens._plots.figure import Entries, figure_with
from effectlens._plots.forest import Estimates, draw_forest
from effectlens._plots.style import DATA, MODEL, SMALL, set_labels
from effectlens._plots.text import plain, shorten
from effectlens._results.contrast_table import short_name
from effectlens._results.importance import Importance
from effectlens._results.importance_table import footnotes, heading, shows_model, top_entries

# In points.
_NAME_WIDTH = 190


def plot_importance(result: Importance, top: int | None, ax: Axes | None, language: str) -> Figure:
    check_language(language)
    size = (7.2, 1.1 + 0.26 * len(top_entries(result, top)))
    return figure_with(
        [partial(_draw, result, top, language)], ax, footnotes(result, language, top), size=size
    )


def _draw(result: Importance, top: int | None, language: str, ax: Axes) -> Entries:
    entries = top_entries(result, top)
    of_estimate, of_model = (
        ("contrasts.legend_data", "contrasts.legend_model")
        if result.method == "effect"
        else ("importance.legend_rise", "importance.legend_on_rows")
    )
    level = f"{100 * result.level:g}"
    series = [Estimates.of_data(text(of_estimate, language, level=level), DATA, entries)]
    series += [Estimates.of_model(text(of_model, language), MODEL, entries)] * shows_model(result)
    names = [shorten(plain(short_name(entry.feature, language)), _NAME_WIDTH, SMALL) for entry in entries]
    legend = draw_forest(ax, names, series, language)
    set_labels(ax, x=heading(result, language))
    return legend
