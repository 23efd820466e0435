"""The figures of `Explanation.plot`: a row's waterfall, a beeswarm, and one feature's contributions."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from effectlens._errors import InputError
from effectlens._messages import check_language, text
from effectlens._plots.axis import FeatureAxis
from effectlens._plots.figure import (
    LONE_SIZE,
    Entries,
    figure_with,
)
from effectlens._plots.heights import output_label
from effectlens._plots.style import (
    FAINT,
    LABEL,
    MUTED,
    PALETTE,
    SMALL,
    axes_size,
    series_look,
    set_labels,
    set_titles,
    style_axes,
)
from effectlens._plots.text import label_text, literal, plain, wrap
from effectlens._plots.ticks import number_ticks
from effectlens._results.effects import chosen_outputs
from effectlens._results.explanation import Explanation, feature_text
from effectlens._results.formatting import value_texts
from effectlens._results.together import members_of
from effectlens._sampling import row_keys, sample_rows
from effectlens._types import Floats, Ints, Label

_MOST_POINTS, _MOST_OUTPUTS, _MOST_LEVELS, _MOST_COLOURS = 3000, 6, 30, 6
# In points, and in inches.
_NAME_WIDTH, _ROW_HEIGHT = 170, 0.3
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("", [PALETTE[0], "#b8a9b4", PALETTE[1]]).with_extremes(
    bad=PALETTE[7]
)
_KINDS = {"M": "date", "m": "duration"}


def plot_explanation(
    result: Explanation,
    feature: Label,
    row: int | None,
    output: Label,
    top: int,
    ax: Axes | None,
    language: str,
) -> Figure:
    check_language(language)
    if feature is not None and row is not None:
        raise InputError("Give row= for a waterfall or a feature for its contributions, not both.")
    if not pd.api.types.is_integer(top) or top < 1:
        raise InputError(f"Expected top as a whole number of at least 1, got {top!r:.60}.")
    outputs = chosen_outputs(result.outputs, output, only_one=ax is not None)
    say, notes = partial(_say, language), []
    row = int(result.rows[0]) if row is None and feature is None and len(result.rows) == 1 else row
    places, n_lines = sample_rows(result.rows, _MOST_POINTS, 0), min(top, len(result.features))
    if row is not None:
        draw, n_lines = partial(_waterfall, row=row, top=top), n_lines + 3
        notes += [say("are_estimates")] * (result.errors is not None)
    elif feature is not None:
        draw, n_lines = partial(_against_values, feature=result.find(feature), places=places), 9
    else:
        draw = partial(_beeswarm, places=places, top=top)
        notes += [say("some_features", shown=top, total=len(result.features))] * (top < len(result.features))
    if row is None and len(places) < len(result.rows):
        notes.append(say("some_rows", shown=len(places), total=len(result.rows)))
    if len(outputs) > _MOST_OUTPUTS:
        notes.append(say("some_outputs", shown=_MOST_OUTPUTS, total=len(outputs)))
    count, size = min(len(outputs), _MOST_OUTPUTS), (LONE_SIZE[0], 1.2 + _ROW_HEIGHT * n_lines)
    panels = [partial(draw, result=result, output=each, language=language) for each in outputs[:count]]
    return figure_with(panels, ax, [*notes, say("not_causes")], columns=min(count, 2), size=size)


def _say(language: str, key: str, **values: Any) -> str:
    return text(f"explain.{key}", language, **values)


def _contributions(result: Explanation, output: Label, language: str) -> tuple[Floats, str]:
    """Rows x features as they are drawn, and their axis's label."""
    key, factor = ("in_points", 100) if result.is_chance else ("contribution", 1)
    label = _say(language, key, quantity=output_label(result.quantity, [output], language, result.target))
    return factor * result.estimates[..., result.outputs.index(output)], label


def _name_rows(ax: Axes, names: list[str]) -> None:
    style_axes(ax, grid=False)
    shown = [wrap(plain(name), _NAME_WIDTH, SMALL) for name in names]
    ax.set_yticks(np.arange(len(names)), shown, **literal(SMALL, "".join(shown)))
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    number_ticks(ax.xaxis)


def _waterfall(ax: Axes, result: Explanation, output: Label, language: str, *, row: int, top: int) -> Entries:
    first, *steps, last = lines = result.breakdown(row, output, top).lines(language, result.is_chance)
    _name_rows(ax, [line.name for line in lines])
    colours = [PALETTE[step.end > step.start] for step in steps]
    widths, starts = [step.end - step.start for step in steps], [step.start for step in steps]
    ax.use_sticky_edges = False
    ax.barh(np.arange(len(steps)) + 1, widths, 0.62, starts, color=colours)
    places = np.arange(len(lines) - 1)
    ax.vlines([line.end for line in lines[:-1]], places, places + 1, color=FAINT, linewidth=0.7, zorder=0)
    ax.plot([first.end, last.end], [0, len(lines) - 1], "D", color=PALETTE[7], markersize=5)
    for place, (line, colour) in enumerate(zip(lines, ["black", *colours, "black"], strict=True)):
        style: dict[str, Any] = {"color": colour, "ha": "right", "va": "center"} | literal(LABEL, line.figure)
        width = 8 + 0.62 * LABEL * max(len(each.figure) for each in lines)
        ax.annotate(
            line.figure,
            (1, place),
            (width, 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            **style,
        )
    quantity = output_label(result.quantity, [output], language, result.target)
    set_titles(ax, _say(language, "row", row=row, prediction=last.figure))
    set_labels(ax, x=_say(language, "in_percent", quantity=quantity) if result.is_chance else quantity)
    return {}


def _beeswarm(
    ax: Axes, result: Explanation, output: Label, language: str, *, places: Ints, top: int
) -> Entries:
    values, label = _contributions(result, output, language)
    order = np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:top]
    _name_rows(ax, [feature_text(result.features[at], language) for at in order])
    values, shuffled = values[places][:, order], row_keys(places, 1).argsort()
    # A row's points pile up where they are dense.
    cells = ((values - values.min()) * 120 // (np.ptp(values) or 1)).astype(np.intp)[shuffled]
    has_grey = False
    for line, at in enumerate(order):
        in_cell = pd.Series(cells[:, line]).groupby(cells[:, line]).cumcount().to_numpy()
        heights = line + 0.4 * ((in_cell + 1) // 2) * (-1) ** in_cell / max(in_cell.max() / 2, 4)
        shades = _shades(result, result.features[at], places)[shuffled]
        has_grey |= bool(np.isnan(shades).any())
        _scatter(ax, values[shuffled, line], heights, _LOW_TO_HIGH(shades))
    ax.axvline(0, color=MUTED, linewidth=0.7, zorder=0)
    set_labels(ax, x=label.replace("\n", ": " if language == "en" else "："))
    _colour_bar(ax, _say(language, "value"), (0, 1), [_say(language, "low"), _say(language, "high")])
    return {_say(language, "no_order"): _sample(PALETTE[7], "o")} if has_grey else {}


def _against_values(
    ax: Axes, result: Explanation, output: Label, language: str, *, feature: Label, places: Ints
) -> Entries:
    values, label = _contributions(result, output, language)
    heights, name = values[places, result.features.index(feature)], members_of(feature)[0]
    style_axes(ax)
    axis, x = _positions(result, name, places, language)
    # Rows of one value stand side by side.
    distinct = np.unique(x[np.isfinite(x)])
    step = 0.5 * np.diff(distinct).min() if 1 < len(distinct) <= _MOST_LEVELS + 1 else 0.0
    jitter = row_keys(places, 2) - 0.5
    x = np.where(np.isnan(x), axis.missing_position + jitter * np.ptp(axis.limits) * 0.04, x + jitter * step)
    legend: Entries = {}
    if (partner := result.partner(feature, output)) is None:
        _scatter(ax, x, heights, PALETTE[0])
    elif (other := members_of(partner)[0]) in result.levels:
        codes, labels = _commonest(result, other, places, _MOST_COLOURS, language)
        for code in np.argsort(-np.bincount(codes), kind="stable"):
            look = series_look(code)
            _scatter(ax, x[codes == code], heights[codes == code], look.color, look.marker)
        for code, level in enumerate(labels):
            look = series_look(code)
            legend[_say(language, "level", feature=label_text(other, language), level=level)] = _sample(
                look.color, look.marker
            )
    else:
        shades = _shades(result, other, places)
        _scatter(ax, x, heights, _LOW_TO_HIGH(shades))
        marked = np.unique([np.nanargmin(np.abs(shades - shade)) for shade in (0, 0.5, 1)])
        ticks = value_texts(pd.Index(result.values[other][places[marked]]).tolist(), language)
        _colour_bar(ax, label_text(other, language), shades[marked], ticks)
        if np.isnan(shades).any():
            missing = _say(
                language, "level", feature=label_text(other, language), level=label_text(None, language)
            )
            legend[missing] = _sample(PALETTE[7], "o")
    ax.axhline(0, color=MUTED, linewidth=0.7, zorder=0)
    ax.set_xlim(*replace(axis, overhang=step / 2).limits if axis.kind != "category" else axis.limits)
    axis.set_ticks(ax.xaxis, axes_size(ax)[0], language)
    number_ticks(ax.yaxis)
    set_titles(ax, feature_text(feature, language))
    set_labels(ax, x=axis.label(label_text(name, language), language), y=label)
    return legend


def _positions(result: Explanation, name: Label, places: Ints, language: str) -> tuple[FeatureAxis, Floats]:
    """NaN for a missing value."""
    if name in result.levels:
        codes, labels = _commonest(result, name, places, _MOST_LEVELS, language)
        return FeatureAxis.over(np.array(labels, dtype=object), "category"), codes.astype(float)
    values = result.values[name][places]
    known, kind = np.isfinite(values), _KINDS.get(values.dtype.kind, "number")
    axis = FeatureAxis.over(values[known], kind)  # type: ignore[arg-type]
    is_whole = kind == "number" and bool((values[known] % 1 == 0).all())
    axis = replace(axis, integer=is_whole, missing_share=0.0 if known.all() else 0.12)
    return axis, np.where(known, axis.positions(values), np.nan)


def _commonest(
    result: Explanation, name: Label, places: Ints, most: int, language: str
) -> tuple[Ints, list[str]]:
    """Each row's place among at most so many labels, the last of which may stand for the rarer levels."""
    codes, levels = result.values[name][places], result.levels[name]
    used, counts = np.unique(codes, return_counts=True)
    kept = np.sort(used[np.argsort(-counts, kind="stable")[: most - (len(used) > most)]])
    labels = [label_text(levels[code], language) for code in kept]
    found = pd.Index(kept).get_indexer(codes)
    return found % (len(kept) + 1), labels + [_say(language, "other_levels")] * (len(kept) < len(used))


def _shades(result: Explanation, feature: Label, places: Ints) -> Floats:
    """From 0 to 1 by rank; NaN for a missing value, and for labels without an order."""
    name, numbers = members_of(feature)[0], pd.Series(result.numbers(feature)[places])
    missing = [code for code, level in enumerate(result.levels.get(name, ())) if level is None]
    ranks = numbers.mask(numbers.isin(missing) | (name in result.unordered)).rank()
    return ((ranks - ranks.min()) / (ranks.max() - ranks.min() or 1)).to_numpy()


def _scatter(ax: Axes, x: Floats, y: Floats, colour: Any, marker: Any = "o") -> None:
    is_many = len(x) > 300
    ax.scatter(
        x, y, 7 if is_many else 16, color=colour, marker=marker, alpha=0.75, linewidths=0, rasterized=is_many
    )


def _sample(colour: str, marker: str) -> Line2D:
    return Line2D([], [], color=colour, marker=marker, markersize=4, linestyle="none")


def _colour_bar(ax: Axes, label: str, shades: Any, ticks: list[str]) -> None:
    bar = ax.figure.colorbar(ScalarMappable(cmap=_LOW_TO_HIGH), ax=ax, fraction=0.025, aspect=40, pad=0.02)
    bar.ax.set_yticks(shades, ticks, **literal(SMALL))
    bar.ax.tick_params(length=0)
    bar.set_label(wrap(label, axes_size(ax)[1], SMALL), **literal(SMALL))
    bar.ax.spines[:].set_visible(False)
