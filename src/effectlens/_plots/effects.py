"""The figures of `Effects.plot` and `Curve.plot`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._errors import InputError
from effectlens._messages import check_language, text
from effectlens._plots.background import shades_last
from effectlens._plots.figure import add_footer, figure_of, merged, panel_grid
from effectlens._plots.heights import Panel, add_legend_above, mark_overflow, share_heights
from effectlens._plots.overlay import draw_layer
from effectlens._plots.pairs import draw_pair
from effectlens._plots.panel import check_ice
from effectlens._plots.style import PALETTE, note_under
from effectlens._plots.text import label_text
from effectlens._plots.traces import View
from effectlens._results.curve import Curve, span_of
from effectlens._results.effects import (
    Distribution,
    Effects,
    chosen_outputs,
    column_name,
    find_feature,
    require_method,
)
from effectlens._results.together import Together
from effectlens._types import Label

_MOST_PANELS = 24
_MOST_NAMED_PANELS = 96
_MOST_GROUPS = 12
_MOST_ICE = 150
# With more levels than this, a panel takes a whole row.
_WIDE_LEVELS = 24
# In inches, with room for the colour bar.
_PAIR_SIZE = (4.7, 3.4)


def plot_effects(
    effects: Effects, features: Any, methods: Any, output: Label, ax: Axes | None, language: str, **look: Any
) -> Figure:
    check_language(language)
    by_feature = select_curves(effects, features, methods, output)
    notes = []
    if len(effects.groups) > _MOST_GROUPS:
        sizes = {curve.group: curve.n_rows for curve in effects.curves}
        kept = sorted(sizes, key=lambda group: -sizes[group])[:_MOST_GROUPS]
        by_feature = [[curve for curve in curves if curve.group in kept] for curves in by_feature]
        notes.append(text("plots.some_groups", language, shown=len(kept), total=len(sizes)))
    split = [_split(curves, overlay=ax is not None) for curves in by_feature]
    most = _MOST_PANELS if features is None else _MOST_NAMED_PANELS
    room = max(most // max(map(len, split)), 1)
    if ax is None and len(split) > room:
        largest = np.argsort([-_size(curves) for curves in by_feature], kind="stable")[:room]
        notes.append(text("plots.some_features", language, shown=room, total=len(split)))
        split = [split[index] for index in sorted(largest)]
    panels = [panel for of_feature in split for panel in of_feature]
    if ax is None and len(panels) > most:
        notes.append(text("plots.some_panels", language, shown=most, total=len(panels)))
        panels = panels[:most]
    distributions = {distribution.feature: distribution for distribution in effects.distributions}
    return _draw(panels, distributions, ax, notes, language, target=effects.target, by=effects.by, **look)


def plot_curve(curve: Curve, *, ax: Axes | None, ice: str, language: str, **look: Any) -> Figure:
    check_language(language)
    view: View | None = None
    if curve.transform is not None and not curve.is_pair:
        view = "change" if curve.transform == "centered" else "slope"
        check_ice(ice)
        ice = "raw"
    return _draw([[curve]], {}, ax, [], language, ice=ice, view=view, target=curve.target, **look)


def select_curves(effects: Effects, features: Any, methods: Any, output: Label) -> list[list[Curve]]:
    """The curves asked for, feature by feature."""
    if features is None:
        features = effects.features
    elif isinstance(features, str) or not np.iterable(features) or _names_one(effects, features):
        features = [features]
    chosen: dict[Label, list[Curve]] = {
        find_feature(feature, effects.features, effects.columns): [] for feature in features
    }
    methods = effects.methods if methods is None else [methods] if isinstance(methods, str) else list(methods)
    for method in methods:
        require_method(effects, method)
    outputs = chosen_outputs(effects.outputs, output)
    for curve in effects.curves:
        if curve.feature in chosen and curve.method in methods and curve.output in outputs:
            chosen[curve.feature].append(curve)
    if not any(chosen.values()):
        raise InputError("There is no curve to draw. Name one or more features and methods of this result.")
    return [curves for curves in chosen.values() if curves]


def _names_one(effects: Effects, features: Any) -> bool:
    """Whether a tuple is a pair of this result, rather than a list of features."""
    if not isinstance(features, tuple):
        return False
    named = tuple(column_name(member, effects.columns) for member in features)
    return any(pair in effects.features for pair in (features, named, named[::-1]))


def _split(curves: list[Curve], *, overlay: bool) -> list[list[Curve]]:
    """One feature's panels. Classes share one while it stays readable; targets have their own units."""
    if curves[0].is_pair:
        return [[curve] for curve in curves]
    outputs = list(dict.fromkeys(curve.output for curve in curves))
    methods = {curve.method for curve in curves}
    readable = len(outputs) <= len(PALETTE) and len(methods) <= 2 and "ice" not in methods
    classes = curves[0].quantity in ("probability", "log-odds", "margin")
    if classes and curves[0].group is None and (readable or overlay):
        return [curves]
    return [[curve for curve in curves if curve.output == output] for output in outputs]


def _size(curves: list[Curve]) -> float:
    """How far the model's response moves; the binned means count only when there is nothing else."""
    responses = [curve for curve in curves if curve.method not in ("marginal", "observed")] or curves
    # A pair is only ever there on request.
    return max(np.inf if curve.is_pair else np.nan_to_num(span_of(curve)) for curve in responses)


def _draw(
    panels: list[list[Curve]],
    distributions: dict[Label, Distribution],
    ax: Axes | None,
    notes: list[str],
    language: str,
    **options: Any,
) -> Figure:
    check_ice(options["ice"])
    figure, axes = _grid_for(panels) if ax is None else (figure_of(ax), [ax])
    if len(panels) > len(axes):
        raise InputError(
            f"ax= takes one panel, but this plot has {len(panels)}. Choose one feature, and one output if "
            f"there are several, as in plot({panels[0][0].feature!r}, output={panels[0][0].output!r}, "
            "ax=ax); a pair also needs one method and group. Or leave ax out."
        )
    several_outputs = len({curves[0].output for curves in panels}) > 1
    options["among"] = {curve.method for curves in panels for curve in curves if not curve.is_pair}
    pairs = [curves[0] for curves in panels if curves[0].is_pair]
    if pairs and (options["label"], options["color"], options["units"]) != (None, None, "link"):
        raise InputError("label=, color= and units= are for the curves of single features, not for pairs.")
    drawn: list[Panel] = []
    for curves, panel_ax in zip(panels, axes, strict=True):
        first = curves[0]
        if first.is_pair:
            draw_pair(panel_ax, first, language, target=options["target"], by=options.get("by"), among=pairs)
            continue
        # A panel by itself names its feature under the axis, as a figure in a paper does.
        title = "" if len(panels) == 1 and not isinstance(first.feature, Together) else None
        subtitle = label_text(first.output, language) if several_outputs else ""
        words: dict[str, Any] = {"title": title, "subtitle": subtitle, "language": language}
        drawn.append(
            draw_layer(
                panel_ax, curves, distributions.get(first.feature), most_ice=_MOST_ICE, **words, **options
            )
        )
    if ax is None and any(_ice_rows(curves) > _MOST_ICE for curves in panels):
        notes = [*notes, text("plots.some_ice", language, shown=_MOST_ICE)]
    return _finished(figure, drawn, ax, notes, language)


def figure_of_curves(
    panels: list[list[Curve]],
    draw: Callable[[Axes, list[Curve]], Panel],
    ax: Axes | None,
    language: str,
    *,
    are_named: bool,
    notes: Sequence[str] = (),
) -> Figure:
    """A panel for each list of curves, as far as there is room. Features that `are_named` get more."""
    if ax is not None and len(panels) > 1:
        raise InputError(
            f"ax= takes one panel, but this plot has {len(panels)}. Choose one feature, and one output if "
            "there are several."
        )
    most = _MOST_NAMED_PANELS if are_named else _MOST_PANELS
    cut = [text("plots.some_panels", language, shown=most, total=len(panels))] * (len(panels) > most)
    figure, axes = _grid_for(panels[:most]) if ax is None else (figure_of(ax), [ax])
    return _finished(figure, list(map(draw, axes, panels)), ax, [*cut, *notes], language)


def _finished(figure: Figure, drawn: list[Panel], ax: Axes | None, notes: list[str], language: str) -> Figure:
    """Add the legend and notes, inside the user's `ax` if there is one, and share the y scales."""
    legend = shades_last(merged(panel.legend for panel in drawn))
    if ax is not None:
        # Inside the panel, room is short, and the bars explain themselves.
        for key in ("rows", "beyond"):
            legend.pop(text(f"plots.{key}", language), None)
        if drawn:
            add_legend_above(drawn[0], legend)
            mark_overflow(drawn[0], language)
        if notes:
            note_under(ax, "\n".join(notes))
        return figure
    share_heights(drawn, language)
    if len({panel.quantity for panel in drawn}) == 1 and len(drawn) == len(figure.axes):
        for panel in drawn:
            cell = panel.ax.get_subplotspec()
            panel.ax.yaxis.label.set_visible(cell is None or cell.is_first_col())
    for panel in drawn:
        legend |= mark_overflow(panel, language)
    add_footer(figure, legend, notes)
    return figure


def _ice_rows(curves: list[Curve]) -> int:
    return sum(len(curve.individual) for curve in curves if curve.individual is not None)


def _grid_for(panels: list[list[Curve]]) -> tuple[Figure, list[Axes]]:
    firsts = [curves[0] for curves in panels]
    wide = [i for i, curve in enumerate(firsts) if curve.kind == "category" and len(curve.x) > _WIDE_LEVELS]
    # With a panel per output, each row is one feature.
    outputs = len({curve.output for curve in firsts})
    columns = outputs if 2 <= outputs <= 4 else None
    # Levels along x need room for their names.
    pairs = {
        i: 1.7 if curve.kind[0] == "category" else 1.2 for i, curve in enumerate(firsts) if curve.is_pair
    }
    if not pairs or len(panels) == 1:
        return panel_grid(len(panels), wide=wide, columns=columns)
    if len(pairs) < len(panels):
        return panel_grid(len(panels), wide=wide, apart=pairs, columns=columns, size=_PAIR_SIZE)
    # A pair's PD and ALE stand side by side.
    paired = len(panels) <= 8 and firsts[0].method != firsts[1].method
    return panel_grid(len(panels), columns=2 if paired else columns, size=_PAIR_SIZE)
