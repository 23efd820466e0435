"""A figure as a small SVG, for inlining many times in one page."""

import io
import re
import threading
from functools import cache, lru_cache
from html import escape
from typing import Any

import matplotlib as mpl
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.offsetbox import TextArea
from matplotlib.textpath import text_to_path

from effectlens._plots.figure import Entries, add_footer, add_heading, lay_out

# Matplotlib's settings and fonts belong to the whole process. Hold this from a figure's creation to its SVG.
DRAWING = threading.RLock()

# None is wider than DejaVu Sans, for which the layout makes room.
_FONTS = "'Helvetica Neue',Arial,'Hiragino Sans','Yu Gothic',Meiryo,'Noto Sans CJK JP',sans-serif"
_IMAGE_DPI = 150
_TAG = re.compile(r"<[^>]+>\s*(?=<)|<[^>]+>")
# The page's fonts apply, and a hundredth of a point is as fine as a screen shows.
_NEEDLESS = re.compile(r'font-family:[^;"]*;?|xlink:| transform="rotate\(-?0 [^"]*"|(?<=\d\.\d\d)\d+')
_SPACE = re.compile(r"\s+(?=[MLCQz][\s\"])|(?<=[MLCQ:;>])\s+")
_HUNDREDTHS = re.compile(r"(?<=\d\.\d)\d+")


@lru_cache(4096)
def _text_size(line: str, font: FontProperties, is_math: Any, found: str) -> Any:
    """`found` only keeps apart what one family's name means under different settings."""
    return text_to_path.get_text_width_height_descent(line, font, is_math)


class _Renderer(RendererSVG):
    """Measures each text once for all figures, and writes no named groups, whose ids would repeat."""

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> Any:
        return _text_size(s, prop.copy(), ismath, findfont(prop))

    def open_group(self, s: str, gid: str | None = None) -> None:
        pass

    def close_group(self, s: str) -> None:
        pass


class _MeasuringCanvas(FigureCanvasBase):
    def __init__(self, figure: Figure) -> None:
        super().__init__(figure)
        self._measurer = _Renderer(1, 1, io.StringIO())

    def get_renderer(self) -> _Renderer:
        return self._measurer


def to_svg(
    figure: Figure, prefix: str, *, label: str | None = None, legend: Entries | None = None, heading: str = ""
) -> str:
    """An `<svg>` element that is the same on every run, with text as text. It uses the figure up.

    Pictures with different prefixes share no id. `label` is what a screen reader says, `legend` goes
    under the figure and `heading` above it. The element has a viewBox, so CSS can resize it.
    """
    settings: Any = {"svg.fonttype": "none", "svg.image_inline": True, "svg.hashsalt": prefix}
    raw = io.StringIO()
    with DRAWING, mpl.rc_context(settings):
        _MeasuringCanvas(figure)
        figure.set_dpi(72)
        add_footer(figure, legend or {})
        if heading:
            add_heading(figure, heading)
        _spare_measuring(figure)
        lay_out(figure)
        inches = figure.get_size_inches()
        width, height = inches * 72
        vectors = _Renderer(width, height, raw, image_dpi=_IMAGE_DPI)
        # Skips the header, whose style sheet has a `*` rule that would reach the whole page.
        start = raw.tell()
        # Not savefig, which draws everything twice.
        figure.draw(MixedModeRenderer(figure, inches[0], inches[1], _IMAGE_DPI, vectors))  # type: ignore[arg-type]
        vectors.finalize()
    body = _TAG.sub(_shortened, raw.getvalue()[start:]).strip()
    spoken = "" if label is None else f' role="img" aria-label="{escape(label)}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}pt" height="{height:g}pt" '
        f'viewBox="0 0 {width:g} {height:g}" stroke-linejoin="round" font-family="{_FONTS}"{spoken}>{body}'
    )


def _spare_measuring(figure: Figure) -> None:
    """Matplotlib measures a legend's entries ten times over, and the ticks again for every empty label."""
    for area in (area for legend in figure.legends for area in legend.findobj(TextArea)):
        vars(area)["get_bbox"] = cache(area.get_bbox)
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis) if not axis.get_label_text()):
        axis.set_label_coords(0.5, 0.5)


def _shortened(found: re.Match[str]) -> str:
    tag = _SPACE.sub("", _NEEDLESS.sub("", found[0]))
    if not tag.startswith('<path d="') or "C" in tag:
        return tag
    # Straight lines are most of a picture, and a tenth of a point serves them.
    line, _, rest = tag.removeprefix('<path d="').partition('"')
    return f'<path d="{_HUNDREDTHS.sub("", line)}"{rest}'
