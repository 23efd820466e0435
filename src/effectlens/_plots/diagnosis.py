"""The figure of `Diagnosis.plot`: each feature's curves together, under its verdict."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._errors import InputError
from effectlens._messages import text
from effectlens._plots.effects import MOST_NAMED_PANELS, MOST_PANELS, finish_figure, grid_for, select_curves
from effectlens._plots.figure import figure_of
from effectlens._plots.heights import Panel
from effectlens._plots.overlay import draw_layer
from effectlens._plots.text import check_language, label_text
from effectlens._results.curve import Curve, span_of
from effectlens._results.diagnosis import Diagnosis, FeatureDiagnosis
from effectlens._types import Label

_USUAL_METHODS = ("pd", "ale", "reference")


def plot_diagnosis(
    diagnosis: Diagnosis,
    features: Label | Sequence[Label] = None,
    *,
    methods: str | Sequence[str] | None = None,
    output: Label = None,
    ax: Axes | None = None,
    language: str = "en",
    **look: Any,
) -> Figure:
    check_language(language)
    effects = diagnosis.effects
    if methods is None:
        methods = [method for method in _USUAL_METHODS if method in effects.methods]
    panels = [
        [curve for curve in curves if curve.output == each]
        for curves in select_curves(
            effects, list(diagnosis) if features is None else features, methods, output
        )
        for each in dict.fromkeys(curve.output for curve in curves)
    ]
    if ax is not None and len(panels) > 1:
        raise InputError(
            f"ax= takes one panel, but this plot has {len(panels)}. Choose one feature, and one output if "
            "there are several."
        )
    most = MOST_PANELS if features is None else MOST_NAMED_PANELS
    notes = [text("plots.some_panels", language, shown=most, total=len(panels))] if len(panels) > most else []
    figure, axes = grid_for(panels[:most]) if ax is None else (figure_of(ax), [ax])
    among = {curve.method for curves in panels for curve in curves}
    drawn = [
        draw_diagnosis(panel_ax, diagnosis, curves, language, among=among, **look)
        for panel_ax, curves in zip(axes, panels, strict=False)
    ]
    return finish_figure(figure, drawn, ax, notes, language)


def verdict_line(entry: FeatureDiagnosis, language: str) -> str:
    line = text(f"verdicts.{entry.verdict}", language)
    if entry.verdict in ("reliable", "direction_only"):
        line = text("verdicts.subtitle", language, verdict=line, method=entry.recommended.upper())
    return text("verdicts.subtitle_model_only", language, subtitle=line) if entry.model_only else line


def draw_diagnosis(
    ax: Axes, diagnosis: Diagnosis, curves: Sequence[Curve], language: str, **options: Any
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
