"""Figures outside pyplot: the grid of panels, and the legend and notes under it."""

import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, NullLocator
from matplotlib.transforms import Bbox

from effectlens._errors import InputError
from effectlens._plots.style import MUTED, SMALL, STYLED, axes_size
from effectlens._plots.text import literal, plain, text_width, wrap

# A legend: the artist, or tuple of artists, drawn beside each label.
Entries: TypeAlias = dict[str, Any]

# In inches.
PANEL_SIZE = (3.9, 2.9)
LONE_SIZE = (6.4, 3.9)
_WIDE_FIGURE = 11.7
# In points: a legend's sample with its gaps, and the margin around the footer.
_SAMPLE_WIDTH, _MARGIN = 3.7 * SMALL, 6.0


class EffectFigure(Figure):
    """A Figure that pyplot does not hold, so it is freed like any object and a notebook shows it once."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=150)
        return picture.getvalue(), {"width": round(self.get_figwidth() * 96)}

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window, as `pyplot.show` does."""
        from matplotlib import pyplot

        if self.canvas.manager is None or not pyplot.fignum_exists(self.canvas.manager.num):
            pyplot.figure(FigureClass=lambda *args, **kwargs: self)  # type: ignore[arg-type]
        pyplot.show()


def panel_grid(
    count: int,
    *,
    wide: Sequence[int] = (),
    apart: Mapping[int, float] | None = None,
    columns: int | None = None,
    size: tuple[float, float] | None = None,
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `size` inches. Those at the positions `wide` get a row each, last.

    Those at `apart` keep their margins to themselves, so that a colour bar does not narrow a whole column.
    It maps each to the height of its row, relative to the others.
    """
    narrow = [index for index in range(count) if index not in wide]
    columns = columns or (2 if len(narrow) == 4 else max(min(len(narrow), 3 if count <= 15 else 4), 1))
    width, height = size or (LONE_SIZE if count == 1 else PANEL_SIZE)
    narrow_rows = math.ceil(len(narrow) / columns)
    heights = [1.0] * (narrow_rows + len(wide))
    for index, share in (apart or {}).items():
        row = narrow.index(index) // columns
        heights[row] = max(heights[row], share)
    inches = max(width * columns, _WIDE_FIGURE if wide else 0), height * sum(heights) + 0.5 * len(wide)
    figure = EffectFigure(figsize=inches, layout="constrained")
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    cells = {index: grid[divmod(place, columns)] for place, index in enumerate(narrow)}
    cells |= {index: grid[narrow_rows + place, :] for place, index in enumerate(wide)}
    cells |= {index: cells[index].subgridspec(1, 1)[0] for index in apart or ()}
    return figure, [figure.add_subplot(cells[index]) for index in range(count)]


def wipe(ax: Axes, size: tuple[float, float]) -> None:
    """Empty a lone panel's figure for another picture of its kind. Unlike `clear`, it keeps the ticks."""
    figure = figure_of(ax)
    for artist in (*ax.lines, *ax.patches, *ax.collections, *ax.texts, *figure.legends, *figure.texts):
        artist.remove()
    if isinstance(ax.xaxis.get_major_locator(), FixedLocator):
        # Names leave their font and slant on the ticks.
        for tick in ax.xaxis.majorTicks:
            tick.label1.set(rotation=0, rotation_mode=None, ha="center", va="top", **literal(SMALL, ""))
    ax.xaxis.set_minor_locator(NullLocator())
    figure.set_dpi(mpl.rcParams["figure.dpi"])
    figure.set_size_inches(size)
    figure.set_layout_engine("constrained")
    ax.set(subplotspec=ax.get_subplotspec(), in_layout=True, label=STYLED)


def figure_of(ax: Axes) -> Figure:
    """The whole figure of a user's `ax=`, also from within a subfigure."""
    if not isinstance(ax, Axes):
        raise InputError(
            f"Expected ax as one matplotlib Axes, got {type(ax).__name__}. Pass one, as axes[0]."
        )
    return ax.figure.figure


def figure_with(
    panels: Sequence[Callable[[Axes], Entries]], ax: Axes | None, notes: Sequence[str], **grid: Any
) -> Figure:
    """Each panel draws itself and gives its legend. The user's `ax` takes the first, without the notes."""
    if ax is not None:
        figure = figure_of(ax)
        add_legend(ax, panels[0](ax))
        return figure
    figure, axes = panel_grid(len(panels), **grid)
    legend: Entries = {}
    for draw, panel in zip(panels, axes, strict=True):
        legend |= draw(panel)
    add_footer(figure, legend, notes)
    return figure


def merged(legends: Iterable[Entries]) -> Entries:
    """A method that is a line in one panel and points in another gets a sample with both."""
    entries: Entries = {}
    for label, sample in (item for legend in legends for item in legend.items()):
        earlier, later = (
            handle[-1] if isinstance(handle, tuple) else handle for handle in (entries.get(label), sample)
        )
        if isinstance(earlier, Line2D) and isinstance(later, Line2D):
            if later.get_linestyle() == "None":
                earlier, later, sample = later, earlier, entries[label]
            if later.get_marker() == "none":
                later.set_marker(earlier.get_marker())
        entries[label] = sample
    return entries


def add_legend(owner: Figure | Axes, entries: Entries) -> Legend | None:
    """A legend at the top of an Axes, or at the bottom of a figure, where `add_footer` makes room."""
    if not entries:
        return None
    room = axes_size(owner)[0] if isinstance(owner, Axes) else owner.get_figwidth() * 72 - 2 * _MARGIN
    labels = [wrap(plain(label), min(room - _SAMPLE_WIDTH, 260), SMALL, 3) for label in entries]
    place: dict[str, Any] = {"loc": "lower center", "frameon": False}
    if isinstance(owner, Axes):
        place = {"loc": "upper left", "framealpha": 0.8, "edgecolor": "none"}
    style = literal(SMALL, "".join(labels))
    # The labels go in afterwards: older matplotlib drops those that start with an underscore.
    legend = owner.legend(
        list(entries.values()),
        ["-"] * len(labels),
        prop=style["fontproperties"],
        ncols=_legend_columns(labels, room),
        handlelength=2.0,
        handletextpad=0.5,
        columnspacing=1.2,
        labelspacing=0.3,
        **place,
    )
    for entry, label in zip(legend.get_texts(), labels, strict=True):
        entry.set(text=label, **style)
    return legend


def _legend_columns(labels: list[str], room: float) -> int:
    widths = [text_width(label, SMALL) + _SAMPLE_WIDTH for label in labels]
    for rows in range(1, len(labels)):
        columns = math.ceil(len(labels) / rows)
        # Matplotlib fills column by column, and the first ones take the remainder.
        size, longer = divmod(len(labels), columns)
        starts = [column * size + min(column, longer) for column in range(columns + 1)]
        if sum(max(widths[starts[column] : starts[column + 1]]) for column in range(columns)) <= room:
            return columns
    return 1


def add_footer(figure: Figure, entries: Entries, notes: Sequence[str] = ()) -> None:
    """Lengthen a figure from `panel_grid` by its legend and notes. Call it once, last."""
    make_room(figure, add_legend(figure, entries), notes)


def make_room(figure: Figure, legend: Legend | None, notes: Sequence[str] = ()) -> None:
    """`add_footer`, for a legend that the figure has already."""
    width, height = figure.get_size_inches() * 72
    lines = "\n".join(wrap(plain(note), width - 2 * _MARGIN, SMALL, 4) for note in notes)
    notes_height = (lines.count("\n") + 1) * SMALL * 1.35 + _MARGIN if notes else 0
    legend_height = legend.get_window_extent().height * 72 / figure.dpi + _MARGIN if legend else 0
    footer = notes_height + legend_height
    height += footer
    figure.set_figheight(height / 72)
    if legend:
        legend.set_bbox_to_anchor((0.5, notes_height / height))
    if notes:
        figure.text(0.5, _MARGIN / height, lines, color=MUTED, ha="center", va="bottom", **literal(SMALL))
    rect = (0, footer / height, 1, 1 - footer / height)
    figure.set_layout_engine("constrained", rect=rect, w_pad=0.08, h_pad=0.08)


def add_heading(figure: Figure, lines: str) -> None:
    """Lengthen a figure by lines of text at its top left. Call it after `add_footer`."""
    engine = figure.get_layout_engine()
    assert isinstance(engine, ConstrainedLayoutEngine)
    before = figure.get_figheight() * 72
    height = before + (lines.count("\n") + 1) * SMALL * 1.3
    figure.set_figheight(height / 72)
    _, bottom, _, share = engine.get()["rect"]
    engine.set(rect=(0, bottom * before / height, 1, share * before / height))
    figure.text(0.01, 1 - 2 / height, lines, va="top", **literal(SMALL, lines))


def lay_out(figure: Figure) -> None:
    """Place the panels for good. A lone panel is measured once, where the layout engine measures twice."""
    engine = figure.get_layout_engine()
    if not isinstance(engine, ConstrainedLayoutEngine):
        return
    figure.set_layout_engine("none")
    ax, *others = figure.axes
    # How far slanted names and a legend stick out depends on where the panel ends up.
    if others or ax.get_legend() or any(tick.label1.get_rotation() for tick in ax.xaxis.majorTicks[:1]):
        engine.execute(figure)
        return
    settings = engine.get()
    room = Bbox.from_bounds(*settings["rect"]).transformed(figure.transFigure)
    room = room.padded(-settings["w_pad"] * figure.dpi, -settings["h_pad"] * figure.dpi)
    # All else is clipped to the panel.
    whole = ax.get_tightbbox(bbox_extra_artists=list(ax.texts), for_layout_only=True)
    assert whole is not None
    inner = Bbox(room.get_points() + ax.bbox.get_points() - whole.get_points())
    ax.set_position(inner.transformed(figure.transFigure.inverted()))
