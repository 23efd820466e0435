"""The figure of `Comparison.plot`: a curve per model, or a list's mean and range."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._messages import check_language, text
from effectlens._plots.effects import (
    figure_of_curves,
    select_curves,
)
from effectlens._plots.heights import Panel
from effectlens._plots.overlay import draw_layer
from effectlens._plots.style import Theme
from effectlens._plots.text import label_text
from effectlens._plots.traces import in_units
from effectlens._results.comparison import Comparison
from effectlens._results.curve import Curve
from effectlens._types import Label

_OF_DATA = "#333333"


def plot_comparison(
    result: Comparison, features: Any, method: str, output: Label, ax: Axes | None, units: str, language: str
) -> Figure:
    check_language(language)
    first = result.effects[result.names[0]]
    chosen = select_curves(first, result.features if features is None else features, method, output)
    panels = [[curve] for curves in chosen for curve in curves]
    several, title = len({curve.output for (curve,) in panels}) > 1, "" if len(panels) == 1 else None

    def draw(ax: Axes, curves: list[Curve]) -> Panel:
        subtitle = _subtitle(result, curves[0], language, several)
        return _draw_comparison(ax, result, curves[0], language, title=title, subtitle=subtitle, units=units)

    return figure_of_curves(panels, draw, ax, language, are_named=features is not None)


def _subtitle(result: Comparison, curve: Curve, language: str, with_output: bool) -> str:
    parts = [label_text(curve.output, language)] * with_output
    if result.named and (name := result.feature(curve.feature, output=curve.output).closest) is not None:
        parts.append(text("compare.favoured", language, name=label_text(name, language)))
    return text("notes.separator", language).join(parts)


def model_curves(result: Comparison, like: Curve) -> dict[Label, Curve]:
    """Every model's curve of the same feature, method and output as `like`."""
    # A band that holds a model fixed says nothing of whether two models differ.
    curves = {
        name: replace(
            result.curve(name, like.feature, like.method, output=like.output),
            std_error=None,
            centered_error=None,
        )
        for name in result.names
    }
    entry = result.feature(like.feature, output=like.output)
    if like.method == "ale" and entry.at_missing:
        curves = {name: replace(curve, missing=entry.at_missing[name]) for name, curve in curves.items()}
    return curves


def mean_curve(curves: Sequence[Curve]) -> Curve:
    missing = None if curves[0].missing is None else float(np.mean([curve.missing or 0 for curve in curves]))
    return replace(curves[0], estimate=np.mean([curve.estimate for curve in curves], axis=0), missing=missing)


def _draw_comparison(ax: Axes, result: Comparison, like: Curve, language: str, **options: Any) -> Panel:
    curves = model_curves(result, like)
    reference = result.feature(like.feature, output=like.output).reference
    distribution = result.effects[result.names[0]].distribution(like.feature)
    options |= {"language": language, "target": result.target}
    if reference is not None:
        # The data's curve has no level, so the models' lose theirs.
        options["view"] = "centered"
    if result.named:
        named = [replace(curve, group=name) for name, curve in curves.items()]
        panel = draw_layer(ax, named, distribution, by=text("compare.model", language), **options)
    else:
        each = list(curves.values())
        # Beside the reference, the legend adds the method's name itself.
        key = "compare.mean_of" if reference is None else "compare.mean"
        label = text(key, language, count=len(each), method=like.method.upper())
        span = text("compare.range_of", language, count=len(each))
        panel = draw_layer(
            ax, [mean_curve(each)], distribution, label=label, refits=each, ranged=span, **options
        )
    if reference is None:
        return panel
    theme = Theme(missing=missing_in_data(result, reference, options.get("units", "link")))
    return draw_layer(ax, [reference], distribution, color=_OF_DATA, theme=theme, **options)


def missing_in_data(result: Comparison, reference: Curve, units: str) -> dict[str, Any]:
    """With its interval, which the curve does not hold."""
    assert result.contrasts is not None
    wanted = reference.feature, reference.output, "missing"
    for found in result.contrasts[result.names[0]].entries if reference.kind != "category" else ():
        if (found.feature, found.output, found.move) == wanted and found.estimate is not None:
            return {"reference": tuple(in_units(np.array([found.estimate, found.lower, found.upper]), units))}
    return {}
