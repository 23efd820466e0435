"""A page's charts: inline SVG from the code that draws `.plot()`, with the very numbers that were drawn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from effectlens._messages import Message
from effectlens._plots.figure import Entries, figure_of, panel_grid, wipe
from effectlens._plots.forest import Estimates, draw_dividers, draw_forest
from effectlens._plots.heights import mark_overflow, set_heights
from effectlens._plots.pairs import draw_pair
from effectlens._plots.panel import draw_panel
from effectlens._plots.style import DATA, MODEL, MUTED, SMALL, Theme
from effectlens._plots.svg import DRAWING, to_svg
from effectlens._plots.text import shorten_apart, wrap
from effectlens._report.sheets import Sheet, sheet_of_pair, sheet_of_panel
from effectlens._report.units import Figures
from effectlens._report.wording import as_text, say
from effectlens._results.curve import Curve
from effectlens._results.effects import Distribution
from effectlens._types import Floats

# In inches: so narrow that the text is still 10 px high on a screen of 320 px.
_WIDTH, _HEIGHT = 3.35, 2.1
_WIDE = 6.4
# In points.
_NAME_WIDTH, _WIDE_NAME_WIDTH = 80, 230


@dataclass(frozen=True)
class Chart:
    svg: Markup
    sheet: Sheet
    # Rows x 2: where each row of the sheet is drawn, as shares of the width and height. NaN for anywhere,
    # and twice NaN for nowhere.
    spots: Floats
    # Of its files.
    name: str


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    with DRAWING:
        yield


@dataclass
class Pictures:
    """`title` says what the numbers are of, and `name` names the downloads."""

    language: str
    numbers: "count[int]" = field(default_factory=count)
    # By kind of chart. Making a panel and its ticks takes longer than drawing on it.
    panels: dict[str, Axes] = field(default_factory=dict)

    @_one_at_a_time()
    def curves(
        self,
        curves: Sequence[Curve],
        distribution: Distribution,
        theme: Theme,
        title: Message,
        name: str,
        *,
        marked: NDArray[Any] | None = None,
        least_span: float = 0.0,
        side_by_side: bool = False,
        **options: Any,
    ) -> Chart:
        """`marked` values get a line. `least_span` keeps a flat curve from looking like an effect.

        `side_by_side` gives each series a column of the sheet.
        """
        figure, ax, heading = self._panel("curves", title, _HEIGHT)
        options |= {"language": self.language, "title": "", "theme": theme, "in_view": marked}
        panel = draw_panel(ax, curves, distribution, **options)
        ax.set_ylabel("")
        if panel.heights is not None and (lacking := least_span - (panel.heights[1] - panel.heights[0])) > 0:
            set_heights(ax, (panel.heights[0] - lacking / 2, panel.heights[1] + lacking / 2))
        # In the order of the table's columns.
        named = (theme.words[f"method_{method}"] for method in theme.looks)
        legend = {name: panel.legend[name] for name in named if name in panel.legend}
        legend |= panel.legend | mark_overflow(panel, self.language)
        line: dict[str, Any] = {"color": MUTED, "linewidth": 0.7, "linestyle": (0, (1, 1.5))}
        for position in () if marked is None else panel.axis.positions(marked):
            ax.axvline(position, zorder=1, **line)
            legend[self._text(say("legend_marked"))] = Line2D([], [], **line)
        sheet, positions = sheet_of_panel(
            panel, distribution, theme, Sheet(title, self.language), side_by_side
        )
        svg = self._svg(figure, heading, title, legend)
        # The pointer must not meet a point that lies beyond the axis.
        is_drawn = (positions >= panel.axis.edges[0]) & (positions <= panel.axis.edges[1])
        is_drawn |= (positions == panel.axis.missing_position) & bool(panel.axis.missing_share)
        return Chart(svg, sheet, _spots(ax, np.where(is_drawn, positions, np.nan), None), name)

    @_one_at_a_time()
    def forest(
        self,
        names: Sequence[str],
        series: Sequence[Estimates],
        sheet: Sheet,
        rows: Sequence[int],
        name: str,
        *,
        limits: Floats | None = None,
    ) -> Chart:
        """`rows` has the name's place for each row of the sheet. With `limits`, it is a wide download."""
        width = _WIDTH if limits is None else _WIDE
        each = max(0.19, 0.085 * len(series)) if limits is None else 0.24
        figure, ax, heading = self._panel("forest", sheet.title, 0.45 + each * len(names), width)
        shown = shorten_apart(names, _NAME_WIDTH if limits is None else _WIDE_NAME_WIDTH, SMALL)
        legend = draw_forest(ax, shown, series, self.language, limits=limits)
        draw_dividers(ax, range(1, len(names)))
        svg = self._svg(figure, heading, sheet.title, legend)
        return Chart(svg, sheet, _spots(ax, None, np.array(rows, dtype=float)), name)

    @_one_at_a_time()
    def pair(self, curve: Curve, title: Message, name: str, colormap: str) -> Chart:
        figure, ax, heading = self._panel(None, title, _HEIGHT + 0.3)
        draw_pair(ax, curve, self.language, colormap=colormap, bare=True)
        sheet, x, y = sheet_of_pair(curve, Sheet(title, self.language))
        svg = self._svg(figure, heading, title)
        return Chart(svg, sheet, _spots(ax, x, y), name)

    def _text(self, sentence: str) -> str:
        return as_text(sentence, self.language)

    def _panel(
        self, kind: str | None, title: str, height: float, width: float = _WIDTH
    ) -> tuple[Figure, Axes, str]:
        """Charts of one `kind` take turns on one panel."""
        if kind in self.panels:
            wipe(ax := self.panels[kind], (width, height))
        else:
            _, (ax,) = panel_grid(1, size=(width, height))
        if kind:
            self.panels[kind] = ax
        return figure_of(ax), ax, wrap(self._text(title), width * 72, SMALL, 4)

    def _svg(self, figure: Figure, heading: str, label: str, legend: Entries | None = None) -> Markup:
        prefix = f"p{next(self.numbers)}"
        return Markup(to_svg(figure, prefix, label=self._text(label), legend=legend, heading=heading))


def _spots(ax: Axes, x: Floats | None, y: Floats | None) -> Floats:
    """Once the figure is laid out."""
    size = len(y if x is None else x)  # type: ignore[arg-type]
    points = np.stack([np.zeros(size) if along is None else along for along in (x, y)], axis=1)
    inside = ax.transData.transform(points) / ax.figure.bbox.size
    return np.where([x is None, y is None], np.nan, [0, 1] + inside * [1, -1])


def data_and_model(figures: Sequence[Figures | None], language: str) -> list[Estimates]:
    return [
        Estimates.of_data(as_text(say("legend_data"), language), DATA, figures),
        Estimates.of_model(as_text(say("legend_model"), language), MODEL, figures),
    ]
