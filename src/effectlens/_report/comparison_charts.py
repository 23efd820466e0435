"""Several models beside the data, in the report's colours."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from effectlens._messages import message
from effectlens._plots.comparison import mean_curve, missing_in_data, model_curves
from effectlens._plots.forest import Estimates
from effectlens._plots.style import DATA, MODEL, Theme
from effectlens._plots.text import label_text
from effectlens._report.charts import MODEL_LOOKS, Charts
from effectlens._report.pictures import Chart, data_and_model
from effectlens._report.sheets import Sheet
from effectlens._report.wording import as_text, say
from effectlens._results.comparison import Comparison, FeatureComparison
from effectlens._results.contrasts import Contrast
from effectlens._types import Floats, Label


def model_title(result: Comparison, name: Label) -> str:
    language = result.language
    return (
        label_text(name, language)
        if result.named
        else as_text(message("compare.position", position=name), language)
    )


def model_columns(
    result: Comparison, contrasts: Sequence[Contrast], factor: float
) -> list[tuple[str, Floats]]:
    """Each model's numbers for those contrasts."""
    numbers = np.array([result.model_numbers(contrast) for contrast in contrasts], dtype=float)
    columns = factor * numbers.reshape(len(contrasts), len(result.names)).T
    return [(model_title(result, name), column) for name, column in zip(result.names, columns, strict=True)]


def curves_chart(result: Comparison, entry: FeatureComparison, charts: Charts) -> Chart:
    """A list of models is drawn as their mean and range."""
    language, units, method = result.language, charts.narrator.units, result.method
    like = result.curve(result.names[0], entry.feature, method, output=entry.output)
    curves, options = list(model_curves(result, like).values()), dict[str, Any]()
    series = [(model_title(result, name), look) for name, look in zip(result.names, cycle(MODEL_LOOKS))]
    if not result.named:
        mean, spread = (
            as_text(message(f"compare.{key}", count=len(curves)), language) for key in ("mean", "range_of")
        )
        options = {"refits": [replace(curve, group=0) for curve in curves], "ranged": spread}
        curves, series = [mean_curve(curves)], [(mean, MODEL)]
    looks, missing = {method: series[0][1]}, {}
    if entry.reference is not None:
        curves.append(entry.reference)
        series.append((as_text(say("legend_data"), language), DATA))
        looks["reference"], missing = DATA, missing_in_data(result, entry.reference, "link")
    words = dict.fromkeys(("band", "band_data", "method_reference", f"column_{method}"), "")
    words |= {f"method_{method}": series[0][0] * (len(series) == 1), "column_reference": say("column_data")}
    at_missing: dict[str, Any] = {
        name: tuple(units.factor * np.array(ends)) for name, ends in missing.items()
    }
    return charts.pictures.curves(
        [replace(curve, group=place) for place, curve in enumerate(curves)],
        result.effects[result.names[0]].distribution(entry.feature),
        Theme(looks, series, words, units.factor, at_missing),
        units.axis("average", entry.output),
        charts.name(entry),
        side_by_side=True,
        view="centered",
        tails=0.5,
        **options,
    )


def levels_chart(
    result: Comparison, entry: FeatureComparison, contrasts: Sequence[Contrast], charts: Charts
) -> Chart:
    """Drawn from the contrasts, as in a report."""
    language, units = result.language, charts.narrator.units
    names, order = charts.level_rows(contrasts, result.effects[result.names[0]].distribution(entry.feature))
    by_level = {contrast.end: contrast for contrast in contrasts}
    names = [name for name, level in zip(names, order, strict=True) if level in by_level]
    contrasts = [by_level[level] for level in order if level in by_level]
    figures = [units.figures(contrast) for contrast in contrasts]
    series = data_and_model(figures, language)[:1]
    models, places = model_columns(result, contrasts, units.factor), [row.places for row in figures]
    sheet = Sheet(charts.against_base(contrasts[0]), language)
    sheet.add_labels(charts.heading(contrasts[0]), names)
    sheet.add_numbers(say("column_data"), series[0], places)
    for (name, values), look in zip(models, cycle(MODEL_LOOKS)):
        sheet.add_numbers(name, values, places=places)
        series.append(Estimates.exact(name, look, values))
    sheet.add_counts([contrast.rows for contrast in contrasts])
    return charts.pictures.forest(names, series, sheet, range(len(names)), charts.name(entry))
