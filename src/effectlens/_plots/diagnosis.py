"""The figure of `Diagnosis.plot`: each feature's curves together, under its verdict."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._messages import check_language, text
from effectlens._plots.effects import (
    figure_of_curves,
    select_curves,
)
from effectlens._plots.heights import Panel
from effectlens._plots.overlay import draw_layer
from effectlens._plots.text import label_text
from effectlens._results.curve import Curve, span_of
from effectlens._results.diagnosis import Diagnosis, FeatureDiagnosis
from effectlens._types import Label

_USUAL_METHODS = ("pd", "ale", "reference")


def plot_diagnosis(
    result: Diagnosis, features: Any, methods: Any, output: Label, ax: Axes | None, language: str, **look: Any
) -> Figure:
    check_language(language)
    if methods is None:
        methods = [method for method in _USUAL_METHODS if method in result.effects.methods]
    by_feature = select_curves(
        result.effects, list(result) if features is None else features, methods, output
    )
    panels = [
        [curve for curve in curves if curve.output == each]
        for curves in by_feature
        for each in dict.fromkeys(curve.output for curve in curves)
    ]
    among = {curve.method for curves in panels for curve in curves}
    draw = partial(draw_diagnosis, diagnosis=result, language=language, among=among, **look)
    return figure_of_curves(panels, draw, ax, language, are_named=features is not None)


def verdict_line(entry: FeatureDiagnosis, language: str) -> str:
    line = text(f"verdicts.{entry.verdict}", language)
    if entry.verdict in ("reliable", "direction_only"):
        line = text("verdicts.subtitle", language, verdict=line, method=entry.recommended.upper())
    return text("verdicts.subtitle_model_only", language, subtitle=line) if entry.model_only else line


def draw_diagnosis(
    ax: Axes, curves: Sequence[Curve], diagnosis: Diagnosis, language: str, **options: Any
) -> Panel:
    """One feature and output. `options` go to `draw_panel`."""
    effects, feature, output = diagnosis.effects, curves[0].feature, curves[0].output
    entry = diagnosis.feature(feature, output=output)
    subtitle = verdict_line(entry, language)
    if len(effects.outputs) > 1:
        subtitle = text("verdicts.of_output", language, output=label_text(output, language), note=subtitle)
    shown = {curve.method for curve in curves}
    usual: dict[str, Any] = {"subtitle": subtitle, "target": effects.target}
    # The verdict is about the central range, unless the effect lies in the tails.
    if span_of(effects.curve(feature, "ale", output=output)) >= entry.importance:
        usual["tails"] = 0.25
    if entry.verdict in ("reliable", "direction_only"):
        usual["recommended"] = entry.recommended
    if entry.extrapolation_by_point is not None and shown & {"pd", "ice"}:
        usual["off_data"] = (effects.curve(feature, "pd", output=output).x, entry.extrapolation_by_point)
    if entry.refits is not None and entry.recommended in shown:
        usual["refits"] = entry.refits.curves[entry.recommended]
    return draw_layer(ax, curves, effects.distribution(feature), language=language, **usual | options)
