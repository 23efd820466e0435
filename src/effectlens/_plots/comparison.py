"""The figure of `Comparison.plot`: a curve per model, or a list's mean and range."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._errors import InputError
from effectlens._messages import text
from effectlens._plots.effects import MOST_NAMED_PANELS, MOST_PANELS, finish_figure, grid_for, select_curves
from effectlens._plots.figure import figure_of
from effectlens._plots.heights import Panel
from effectlens._plots.overlay import draw_layer
from effectlens._plots.style import Theme
from effectlens._plots.text import check_language, label_text
from effectlens._plots.traces import in_units
from effectlens._results.comparison import Comparison
from effectlens._results.curve import Curve
from effectlens._results.effects import Distribution
from effectlens._types import Label

_OF_DATA = "#333333"


def plot_comparison(
    result: Comparison, features: Any, method: str, output: Label, ax: Axes | None, units: str, language: str
) -> Figure:
    check_language(language)
    first = result.effects[result.names[0]]
    chosen = select_curves(first, result.features if features is None else features, method, output)
    panels, notes = [curve for curves in chosen for curve in curves], []
    if ax is not None and len(panels) > 1:
        raise InputError(
            f"ax= takes one panel, but this plot has {len(panels)}. Choose one feature, and one output if "
            "there are several."
        )
    most = MOST_PANELS if features is None else MOST_NAMED_PANELS
    if len(panels) > most:
        notes.append(text("plots.some_panels", language, shown=most, total=len(panels)))
    figure, axes = grid_for([[curve] for curve in panels[:most]]) if ax is None else (figure_of(ax), [ax])
    several = len({curve.output for curve in panels}) > 1
    drawn = [
        _draw_comparison(
            panel_ax,
            result,
            curve,
            language,
            title="" if len(panels) == 1 else None,
            subtitle=_subtitle(result, curve, language, several),
            units=units,
        )
        for panel_ax, curve in zip(axes, panels, strict=False)
    ]
    return finish_figure(figure, drawn, ax, notes, language)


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
    curves, entry = model_curves(result, like), result.feature(like.feature, output=like.output)
    distribution = result.effects[result.names[0]].distribution(like.feature)
    options |= {"language": language, "target": result.target}
    reference = entry.reference
    if reference is not None:
        # The data's curve has no level, so the models' lose theirs.
        options["view"] = "centered"
    panel = _draw_models(ax, result, curves, distribution, options)
    if reference is None:
        return panel
    theme = Theme(missing=missing_in_data(result, reference, options.get("units", "link")))
    return draw_layer(ax, [reference], distribution, color=_OF_DATA, theme=theme, **options)


def missing_in_data(result: Comparison, reference: Curve, units: str) -> dict[str, Any]:
    """With its interval, which the curve does not hold."""
    assert result.contrasts is not None
    for contrast in result.contrasts[result.names[0]].entries if reference.kind != "category" else ():
        is_wanted = (contrast.feature, contrast.output, contrast.move) == (
            reference.feature,
            reference.output,
            "missing",
        )
        if is_wanted and contrast.estimate is not None:
            return {
                "reference": tuple(
                    in_units(np.array([contrast.estimate, contrast.lower, contrast.upper]), units)
                )
            }
    return {}


def _draw_models(
    ax: Axes,
    result: Comparison,
    curves: dict[Label, Curve],
    distribution: Distribution | None,
    options: dict[str, Any],
) -> Panel:
    language, like = options["language"], next(iter(curves.values()))
    if result.named:
        named = [replace(curve, group=name) for name, curve in curves.items()]
        return draw_layer(ax, named, distribution, by=text("compare.model", language), **options)
    each = list(curves.values())
    mean = mean_curve(each)
    # Beside the reference, the legend adds the method's name itself.
    key = (
        "compare.mean_of"
        if result.feature(like.feature, output=like.output).reference is None
        else "compare.mean"
    )
    label = text(key, language, count=len(each), method=like.method.upper())
    meaning = text("compare.range_of", language, count=len(each))
    return draw_layer(ax, [mean], distribution, label=label, refits=each, ranged=meaning, **options)
