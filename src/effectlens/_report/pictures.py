"""A report's pictures, as inline SVG from the code that draws `.plot()`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from effectlens._messages import Message
from effectlens._plots.comparison import draw_comparison
from effectlens._plots.diagnosis import draw_diagnosis
from effectlens._plots.figure import Entries, panel_grid
from effectlens._plots.heights import set_heights
from effectlens._plots.pairs import draw_pair
from effectlens._plots.panel import draw_panel
from effectlens._plots.regions import draw_regions
from effectlens._plots.svg import DRAWING, to_svg
from effectlens._plots.text import plain
from effectlens._results.comparison import Comparison
from effectlens._results.curve import Curve
from effectlens._results.diagnosis import Diagnosis
from effectlens._results.effects import Effects
from effectlens._results.regions import Regions
from effectlens._types import Label

# In inches: narrow enough that the text stays legible when a phone shrinks it.
_WIDTH, _HEIGHT = 5.0, 2.9


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    with DRAWING:
        yield


@dataclass
class Pictures:
    """Each method takes the `label` that a screen reader says."""

    language: str
    numbers: "count[int]" = field(default_factory=count)

    @_one_at_a_time()
    def feature(
        self, diagnosis: Diagnosis, curves: Sequence[Curve], label: Message, least_span: float = 0.0
    ) -> Markup:
        """`least_span` keeps a flat curve from being magnified until it looks like an effect."""
        figure, ax = _panel()
        panel = draw_diagnosis(ax, diagnosis, curves, self.language, title="", subtitle="")
        if panel.heights is not None and (lacking := least_span - (panel.heights[1] - panel.heights[0])) > 0:
            set_heights(ax, (panel.heights[0] - lacking / 2, panel.heights[1] + lacking / 2))
        return self._svg(figure, label, panel.legend)

    @_one_at_a_time()
    def curves(self, effects: Effects, curves: Sequence[Curve], label: Message) -> Markup:
        figure, ax = _panel()
        distribution = effects.distribution(curves[0].feature)
        panel = draw_panel(
            ax, curves, distribution, language=self.language, target=effects.target, by=effects.by, title=""
        )
        return self._svg(figure, label, panel.legend)

    @_one_at_a_time()
    def comparison(self, result: Comparison, like: Curve, label: Message) -> Markup:
        figure, ax = _panel()
        return self._svg(figure, label, draw_comparison(ax, result, like, self.language, title="").legend)

    @_one_at_a_time()
    def regions(self, regions: Regions, feature: Label, output: Label, label: Message) -> Markup:
        figure, ax = _panel(_HEIGHT + 0.4 + 0.17 * len(regions[feature]))
        return self._svg(figure, label, draw_regions(ax, regions, feature, output, language=self.language))

    @_one_at_a_time()
    def pair(self, effects: Effects, curve: Curve, label: Message) -> Markup:
        figure, ax = _panel(3.7)
        draw_pair(ax, curve, self.language, target=effects.target)
        return self._svg(figure, label)

    def _svg(self, figure: Figure, label: Message | None, legend: Entries | None = None) -> Markup:
        spoken = None if label is None else plain(label.in_language(self.language))
        return Markup(to_svg(figure, f"p{next(self.numbers)}", label=spoken, legend=legend))


def _panel(height: float = _HEIGHT) -> tuple[Figure, Axes]:
    figure, (ax,) = panel_grid(1, size=(_WIDTH, height))
    return figure, ax
