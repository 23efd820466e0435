"""The figures of `Benchmark.plot`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._errors import InputError, unknown
from effectlens._messages import check_language, text
from effectlens._plots.figure import Entries, figure_with
from effectlens._plots.marks import line_style
from effectlens._plots.style import (
    MUTED,
    axes_size,
    method_look,
    series_look,
    set_labels,
    set_titles,
    style_axes,
)
from effectlens._plots.text import label_text
from effectlens._plots.ticks import level_ticks
from effectlens._results.benchmark import Benchmark, Run, is_straight
from effectlens._results.effects import choose
from effectlens._types import Label

_AXES = ("rho", "extrapolation", "feature")
_TRUTH_STYLE: dict[str, Any] = {"color": "#c3c7cc", "linewidth": 4.5, "zorder": 1, "solid_capstyle": "butt"}


def plot_benchmark(
    result: Benchmark,
    features: Any,
    *,
    against: str | None,
    model: str | None,
    rho: float | None,
    ax: Axes | None,
    language: str,
) -> Figure:
    check_language(language)
    if against is not None and against not in _AXES:
        raise unknown("against", against, _AXES)
    runs = _only(_only(result.runs, "model", model), "rho", rho)
    shown, strengths = _features(runs, features), _values(runs, "rho")
    if against == "rho" and strengths == (None,):
        raise InputError(f'{result.scenario!r} has no rho. Use against="feature".')
    panels: list[Callable[[Axes], Entries]]
    if against == "feature" or (against is None and len(strengths) == 1):
        runs = _only(_only(runs, "rho", strengths[-1]), "seed", runs[0].seed)
        panels = [
            partial(_draw_curves, run=run, language=language)
            for name in _values(runs, "model")
            for feature in shown
            for run in runs
            if (run.model, run.feature) == (name, feature)
        ]
        columns, note = min(len(shown), 4), text("benchmark.one_seed", language, seed=runs[0].seed)
        columns = columns if columns > 1 else min(len(panels), 3)
    else:
        along = [against] if against else ["rho"] if ax is not None else ["rho", "extrapolation"]
        panels = [
            partial(_draw_sweep, runs=_only(runs, "feature", feature), against=axis, language=language)
            for feature in shown
            for axis in along
        ]
        columns, note = 2 if len(along) == 2 else min(len(shown), 3), text("benchmark.seed_range", language)
    if ax is not None and len(panels) > 1:
        raise InputError(f"ax= holds one panel, but this plot has {len(panels)}. Choose features and model.")
    return figure_with(panels, ax, [note], columns=columns, size=(4.8, 3.3) if columns == 2 else None)


def _values(runs: Sequence[Run], name: str) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(getattr(run, name) for run in runs))


def _only(runs: Sequence[Run], name: str, value: Any) -> list[Run]:
    if value is not None:
        choose(name, value, _values(runs, name))
    return [run for run in runs if value is None or getattr(run, name) == value]


def _features(runs: Sequence[Run], features: Any) -> tuple[Label, ...]:
    known = _values(runs, "feature")
    if features is None:
        real = [
            run for run in runs if any(s.real_effect and s.truth != "marginal" for s in run.scores.values())
        ]
        return _values(real, "feature") or known
    named = features if isinstance(features, list | tuple) else [features]
    return tuple(choose("feature", feature, known) for feature in named) or known


def _draw_sweep(ax: Axes, runs: Sequence[Run], against: str, language: str) -> Entries:
    slopes = [run.scores[m].true_slope or 0.0 for run in runs for m in ("pd", "ale") if m in run.scores]
    # One line can stand for the truth only if every run has the same.
    by_slope = all(map(is_straight, runs)) and np.ptp(slopes) <= 1e-6 * max(np.abs(slopes).max(), 1)
    measure, exact = "slope" if by_slope else "size", runs[0].extrapolation is not None
    legend: Entries = {}
    models = _values(runs, "model")
    for index, model in enumerate(models):
        of_model = _only(runs, "model", model)
        groups = [_only(of_model, "rho", rho) for rho in sorted(_values(of_model, "rho"))]
        x = [_place(group, against, exact) for group in groups]
        for method in ("pd", "ale"):
            values = np.array(
                [[getattr(run.scores.get(method), measure, None) for run in group] for group in groups], float
            )
            look = series_look(index, method) if len(models) > 1 else method_look(method)
            look = replace(look, fill="full" if method == "pd" or len(models) == 1 else "none")
            ax.vlines(x, values.min(axis=1), values.max(axis=1), color=look.color, linewidth=1, alpha=0.5)
            label = text("benchmark.series", language, model=model, method=method.upper())
            style: dict[str, Any] = line_style(look) | {"markeredgewidth": 1.0}
            (legend[label],) = ax.plot(x, values.mean(axis=1), **style)
    legend[text("benchmark.truth", language)] = ax.axhline(slopes[0] if by_slope else 1, **_TRUTH_STYLE)
    ax.update_datalim([(0, 0), (0.2, 0)], updatex=against == "extrapolation")
    ax.autoscale_view()
    style_axes(ax)
    set_titles(ax, label_text(runs[0].feature, language))
    along = "estimated_extrapolation" if against == "extrapolation" and not exact else against
    if against == "rho" and all(abs(run.correlation - abs(run.rho or 0)) < 0.05 for run in runs):
        along = "correlation"
    set_labels(ax, x=text(f"benchmark.axis_{along}", language), y=text(f"benchmark.axis_{measure}", language))
    return legend


def _place(runs: Sequence[Run], against: str, exact: bool) -> float:
    if against == "rho":
        return runs[0].rho or 0.0
    shares = [run.extrapolation if exact else run.diagnosis.extrapolation for run in runs]
    return float(np.array(shares, dtype=float).mean())


def _draw_curves(ax: Axes, run: Run, language: str) -> Entries:
    style_axes(ax)
    subtitle = (
        run.model if run.rho is None else text("benchmark.at_rho", language, model=run.model, rho=run.rho)
    )
    set_titles(ax, label_text(run.feature, language), subtitle)
    set_labels(ax, x=label_text(run.feature, language), y=text("benchmark.axis_effect", language))
    legend: Entries = {}
    for method in (method for method in ("pd", "ale", "reference") if method in run.scores):
        score = run.scores[method]
        of_levels = score.slope is None
        x = np.arange(len(score.x)) if of_levels else score.x
        if of_levels:
            level_ticks(ax.xaxis, [label_text(level, language) for level in score.x], axes_size(ax)[0])
        true, estimate = score.true, score.estimate
        if method == "pd" and not of_levels and "ale" in run.scores:
            # Each curve is centred on its own points, which would set equal curves apart.
            true, estimate = (
                heights - np.interp(run.scores["ale"].x, x, heights).mean() for heights in (true, estimate)
            )
        if method != "reference":
            style = _TRUTH_STYLE if method == "ale" else {"color": MUTED, "linewidth": 1.0, "linestyle": ":"}
            (legend[text(f"benchmark.true_{method}", language)],) = ax.plot(x, true, **style)
        label = text("plots.method_reference", language) if method == "reference" else method.upper()
        (legend[label],) = ax.plot(x, estimate, **line_style(method_look(method), marker=of_levels))
    return legend
