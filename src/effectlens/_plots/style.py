"""Colours, line styles and sizes. No two curves differ by colour alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes

from effectlens._plots.text import literal, plain, wrap

# Font sizes, in points.
TITLE, LABEL, SMALL = 10.5, 9.0, 8.0
MUTED = "#6e6e6e"
FAINT = "#9a9a9a"
BARS = "#c3c7cc"
OFF_DATA = "#c9a227"
# The label of a panel that keeps its style from an earlier picture. Styling it again would visit every tick.
STYLED = "_styled"

# Okabe and Ito's palette for colour-blind readers, with a wine for its yellow, which is faint on white.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#555555")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "p")


@dataclass(frozen=True)
class Look:
    color: str
    linestyle: Any
    marker: str
    linewidth: float = 1.7
    fill: str = "full"


_METHODS = {
    "pd": Look(PALETTE[0], "-", "o"),
    "ice": Look(PALETTE[0], "-", "o"),
    "what_if": Look(PALETTE[0], "-", "o"),
    "ale": Look(PALETTE[1], (0, (4, 1.3)), "s"),
    "marginal": Look(PALETTE[2], (0, (5, 1.5, 1, 1.5)), "^", 1.2),
    "observed": Look(PALETTE[7], "none", "D", 1.0),
    "additive": Look(PALETTE[3], (0, (1.5, 1)), "v"),
    "reference": Look(PALETTE[7], (0, (9, 2)), "P", 1.2),
}
# Where the data and the model stand side by side.
DATA = Look(PALETTE[0], "-", "o", 1.5)
MODEL = Look(PALETTE[1], (0, (3.5, 1.3)), "s", 1.2, "none")
# Where colour and marker stand for the group, a half-filled marker tells the methods apart.
FILLS = ("full", "left", "bottom", "right", "top")
METHOD_ORDER = tuple(_METHODS)


def method_look(method: str) -> Look:
    return _METHODS[method]


def series_look(index: int, method: str = "pd") -> Look:
    """A group or class has its own colour and marker; the method keeps its line style."""
    look = replace(_METHODS[method], color=PALETTE[index % len(PALETTE)])
    return replace(look, marker=_MARKERS[index % len(_MARKERS)])


@dataclass(frozen=True)
class Theme:
    """What a panel draws otherwise than a figure does. The report has its own colours and words."""

    # By method.
    looks: Mapping[str, Look] = field(default_factory=dict)
    # The name and look of each group, in order.
    series: Sequence[tuple[str, Look]] = ()
    # By entry of plots.toml. An empty one is left out of the legend.
    words: Mapping[str, str] = field(default_factory=dict)
    # 100 shows probabilities in percent.
    factor: float = 1.0
    # By method: the height of the missing value with its lower and upper end, in place of the curve's own.
    missing: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)


def axes_size(ax: Axes) -> tuple[float, float]:
    """Width and height in points. Before the layout has run, they are a cautious guess."""
    to_points = 72 / ax.figure.dpi
    return ax.bbox.width * to_points, ax.bbox.height * to_points


def style_axes(ax: Axes, *, grid: bool = True) -> None:
    if ax.get_label() == STYLED:
        return
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set(color=FAINT, linewidth=0.7)
    ax.tick_params(which="both", color=FAINT, labelsize=SMALL, length=3, width=0.7)
    ax.xaxis.offsetText.set_fontsize(SMALL)
    ax.set_axisbelow(True)
    ax.grid(False)
    if grid:
        ax.grid(True, axis="y", color=FAINT, alpha=0.25, linewidth=0.5, linestyle="-")


def set_titles(ax: Axes, title: str, subtitle: str = "") -> None:
    """A title at the left, wrapped to the panel, and a smaller line under it."""
    width = axes_size(ax)[0]
    below = wrap(plain(subtitle), width, SMALL)
    pad = 6 + (below.count("\n") + 1) * SMALL * 1.3 if below else 6
    heading = ax.set_title(wrap(plain(title), width, TITLE), pad=pad, y=1.0, **literal(TITLE))
    # The main title, moved, so that ax.get_title() and ax.set_title() still reach it.
    if mpl.rcParams["axes.titlelocation"] == "center":
        heading.set(x=0, horizontalalignment="left")
    if below:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom"}
        ax.annotate(below, (0, 1), (0, 4), color=MUTED, **place, **literal(SMALL))


def set_labels(ax: Axes, *, x: str = "", y: str = "", share: float = 1.0) -> None:
    """Axis labels, wrapped to the panel, or to the `share` of its width that will be left. `y` may break."""
    ax.set_xlabel(wrap(plain(x), axes_size(ax)[0] * share, LABEL), **literal(LABEL))
    set_height_label(ax, y)


def set_height_label(ax: Axes, label: str) -> None:
    lines = (wrap(plain(line), axes_size(ax)[1] * 1.15, LABEL) for line in label.split("\n"))
    ax.set_ylabel("\n".join(lines), **literal(LABEL))


def note_inside(ax: Axes, note: str, x: float = 0.5, y: float = 0.5) -> None:
    """Says why a panel is empty."""
    ax.text(x, y, note, transform=ax.transAxes, ha="center", color=MUTED, **literal(LABEL))


def note_under(ax: Axes, note: str) -> None:
    ax.annotate(
        note, (0.5, -0.3), xycoords=ax.xaxis.label, ha="center", va="top", color=MUTED, **literal(SMALL)
    )
