"""The figure of `WhatIf.plot`: each row's curve, with the row itself marked on it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._errors import InputError
from effectlens._messages import check_language, text
from effectlens._plots.effects import (
    figure_of_curves,
)
from effectlens._plots.heights import Panel
from effectlens._plots.marks import Spot
from effectlens._plots.overlay import draw_layer
from effectlens._plots.style import PALETTE
from effectlens._plots.text import label_text
from effectlens._results.curve import Curve
from effectlens._results.effects import chosen_outputs
from effectlens._results.together import members_of
from effectlens._results.what_if import WhatIf, outcome
from effectlens._types import Label


def plot_what_if(
    result: WhatIf,
    features: Any,
    rows: Any,
    output: Label,
    ax: Axes | None,
    label: str | None,
    color: Any,
    language: str,
) -> Figure:
    check_language(language)
    outputs = chosen_outputs(result.outputs, output)
    rows, notes = _listed(rows, result.rows), []
    if len(rows) > len(PALETTE):
        notes.append(text("what_if.some_rows", language, shown=len(PALETTE), total=len(rows)))
        rows = rows[: len(PALETTE)]
    ranked = (
        name if list(result.changes) == [name] else result.ranked_by(name, rows) for name in result.features
    )
    panels = [
        [_reaching(result, replace(result.curve(row, feature, output=each), group=int(row))) for row in rows]
        for feature in _listed(features, tuple(ranked))
        for each in outputs
    ]
    if not panels or not rows:
        raise InputError("There is no curve to draw. Name one or more features and rows of this result.")
    if result.changes and ax is None:
        notes += [outcome(result, row, each).in_language(language) for row in rows for each in outputs]

    distributions = {distribution.feature: distribution for distribution in result.distributions}

    def draw(ax: Axes, curves: list[Curve]) -> Panel:
        return draw_layer(
            ax,
            curves,
            distributions[members_of(curves[0].feature)[0]],
            language=language,
            target=result.target,
            by=text("what_if.by", language),
            title="" if len(panels) == 1 else None,
            subtitle=label_text(curves[0].output, language) if len(outputs) > 1 else "",
            spots=[spot for curve in curves for spot in _spots(result, curve, language)],
            label=label,
            color=color,
        )

    return figure_of_curves(panels, draw, ax, language, are_named=features is not None, notes=notes)


def _listed(given: Any, every: tuple[Any, ...]) -> list[Any]:
    if given is None:
        return list(every)
    return [given] if isinstance(given, str) or not np.iterable(given) else list(given)


def _reaching(result: WhatIf, curve: Curve) -> Curve:
    """Drawn on to the row itself, and to its change, where those lie beyond the grid."""
    if curve.kind == "category" or not len(curve.x):
        return curve
    is_usual = (True, not result.off_data[result.rows.index(curve.group)])
    for spot, supported in zip(_spots(result, curve, "en"), is_usual, strict=False):
        if spot.value is None or curve.x[0] <= (x := pd.Index([spot.value]).to_numpy()[0]) <= curve.x[-1]:
            continue
        at = int(curve.x.searchsorted(x))
        curve = replace(
            curve,
            x=np.concatenate([curve.x[:at], [x], curve.x[at:]]),
            estimate=np.insert(curve.estimate, at, spot.height),
            supported=np.insert(curve.supported, at, supported),
            count=np.insert(curve.count, at, 0),
        )
    return curve


def _spots(result: WhatIf, curve: Curve, language: str) -> list[Spot]:
    place, output = result.rows.index(curve.group), result.outputs.index(curve.output)
    value, height = result.values[members_of(curve.feature)[0]][place], result.actual[place, output]
    spots = [Spot(curve, value, height, text("what_if.actual", language))]
    # A row that changes in several features lies on no one feature's curve.
    if list(result.changes) == [curve.feature]:
        value, height = result.changes[curve.feature][place], result.changed[place, output]
        spots.append(Spot(curve, value, height, text("what_if.after", language), marker="*"))
    return spots
