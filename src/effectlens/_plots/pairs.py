"""A pair's heat map."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from effectlens._messages import text
from effectlens._plots.axis import FeatureAxis, borders_around
from effectlens._plots.heights import quantity_label
from effectlens._plots.style import (
    FAINT,
    SMALL,
    axes_size,
    note_inside,
    set_labels,
    set_titles,
    style_axes,
)
from effectlens._plots.text import group_label, label_text, literal, plain, wrap
from effectlens._plots.ticks import ROUNDING, number_ticks
from effectlens._results.curve import Curve
from effectlens._types import Floats, Label


def draw_pair(
    ax: Axes,
    curve: Curve,
    language: str = "en",
    *,
    target: Label = None,
    by: Label = None,
    among: Sequence[Curve] = (),
    colormap: str | None = None,
    bare: bool = False,
) -> None:
    """The first feature runs along x. Cells without rows stay blank, and a dot's area shows a cell's rows.

    The curves `among` that differ from this one only in their group share its colour scale. A `bare` map
    has no title, and no label on its colour bar.
    """
    names: Any = curve.feature
    axes, borders, shown, count = cells_of(curve)
    key = curve.feature, curve.method, curve.output
    alike = [other for other in among if (other.feature, other.method, other.output) == key] or [curve]
    colors = _colors(*_usual_range(alike), diverging=curve.method == "ale")
    colors["cmap"] = colormap or colors["cmap"]

    style_axes(ax, grid=False)
    mesh = ax.pcolormesh(*borders, shown.T, shading="flat", **colors)
    width, height = axes_size(ax)
    _draw_rows(ax, borders, count, min(width / len(count), height / count.shape[1]))
    if not count.any():
        note_inside(ax, text("plots.unsupported", language))
    ax.set(xlim=borders[0][[0, -1]], ylim=borders[1][[0, -1]])
    for axis, edges, ruler, room in zip(
        axes, borders, (ax.xaxis, ax.yaxis), (width * 0.8, height), strict=True
    ):
        shown_axis = axis if axis.low == axis.high else replace(axis, low=edges[0], high=edges[-1])
        shown_axis.set_ticks(ruler, room, language)
    first, second = (
        axis.label(label_text(name, language), language) for axis, name in zip(axes, names, strict=True)
    )
    set_labels(ax, x=first, y=second, share=0.7)
    title = text(
        "pairs.pair", language, first=label_text(names[0], language), second=label_text(names[1], language)
    )
    if curve.group is not None:
        title += text("notes.separator", language) + group_label(curve.group, by, language)
    if not bare:
        set_titles(ax, title, text("pairs.key", language, method=curve.method.upper()))

    label = quantity_label([curve], language, target)
    label = text("pairs.beyond_main", language, quantity=label) if curve.method == "ale" else label
    label = "" if bare else label
    saturated = (shown < colors["norm"].vmin).any() or (shown > colors["norm"].vmax).any()
    bar = ax.figure.colorbar(mesh, ax=ax, fraction=0.06, pad=0.03, extend="both" if saturated else "neither")
    bar.set_label(
        "\n".join(wrap(plain(line), height * 1.15, SMALL) for line in label.split("\n")), **literal(SMALL)
    )
    bar.ax.tick_params(color=FAINT, labelsize=SMALL, length=2)
    bar.ax.spines["outline"].set_visible(False)
    number_ticks(bar.ax.yaxis, 5)


def cells_of(curve: Curve) -> tuple[list[FeatureAxis], list[Floats], Any, Any]:
    """Each side's axis and cell borders, the cells' values masked where blank, and their rows."""
    kinds: Any = curve.kind
    values, count, supported = curve.estimate, curve.count, curve.supported
    axes = [FeatureAxis.over(x, kind) for x, kind in zip(curve.x, kinds, strict=True)]
    borders = []
    for side, axis in enumerate(axes):
        positions = axis.positions(curve.x[side])
        if curve.method == "ale" and axis.kind != "category" and len(positions) > 2:
            # ALE's points are the corners of its cells.
            values = (np.delete(values, 0, side) + np.delete(values, -1, side)) / 2
            count, supported = np.delete(count, 0, side), np.delete(supported, 0, side)
            borders.append(_without_long_tails(positions, count.sum(axis=1 - side)))
        else:
            borders.append(borders_around(positions))
    blank = ~supported | ~np.isfinite(values)
    return axes, borders, np.ma.masked_array(values, blank), np.where(blank, 0, count)


def _without_long_tails(edges: Floats, count: Any) -> Floats:
    """Cut the end cells short where they would squeeze the bulk of the rows."""
    if len(edges) < 6 or count[1:-1].sum() < count.sum() / 2:
        return edges
    reach = (edges[-2] - edges[1]) / 4
    return np.clip(edges, edges[1] - reach, edges[-2] + reach)


def _usual_range(curves: Sequence[Curve]) -> tuple[float, float]:
    """The range of the cells, unless a stray row's cell would wash out all the others."""
    cells = [(shown.compressed(), rows[~shown.mask]) for _, _, shown, rows in map(cells_of, curves)]
    values, count = map(np.concatenate, zip(*cells, strict=True))
    if not count.any():
        return 0.0, 0.0
    order = np.argsort(values)
    low, high = values[order[(count[order].cumsum() / count.sum()).searchsorted([0.002, 0.998])]]
    return (low, high) if np.ptp(values) > 3 * (high - low) > 0 else (values.min(), values.max())


def _colors(low: float, high: float, *, diverging: bool) -> dict[str, Any]:
    size = max(abs(low), abs(high))
    if diverging:
        # Rounding noise is no interaction, and must not be magnified into one.
        size = size if size > 1e-10 else 1.0
        return {"cmap": "coolwarm", "norm": Normalize(-size, size)}
    margin = (size * 0.1 or 1.0) if high - low <= size * ROUNDING else 0.0
    return {"cmap": "viridis", "norm": Normalize(low - margin, high + margin)}


def _draw_rows(ax: Axes, borders: list[Floats], count: Any, cell: float) -> None:
    """`cell` is the side of a typical cell, in points."""
    rows, columns = np.nonzero(count)
    x, y = (edges[:-1] / 2 + edges[1:] / 2 for edges in borders)
    area = min(cell * 0.5, 9) ** 2 * count[rows, columns] / max(count.max(), 1)
    ax.scatter(x[rows], y[columns], area, color="black", alpha=0.45, edgecolors="white", linewidths=0.3)
