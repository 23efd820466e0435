"""A figure as a small SVG, for inlining many times in one page."""

import io
import re
import threading
from functools import cache, lru_cache, partial
from html import escape
from typing import Any

import matplotlib as mpl
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.offsetbox import OffsetBox
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from effectlens._plots.figure import Entries, add_heading, add_legend, lay_out, make_room

# Matplotlib's settings and fonts belong to the whole process. Hold this from a figure's creation to its SVG.
DRAWING = threading.RLock()

# None is wider than DejaVu Sans, for which the layout makes room.
_FONTS = "'Helvetica Neue',Arial,'Hiragino Sans','Yu Gothic',Meiryo,'Noto Sans CJK JP',sans-serif"
_IMAGE_DPI = 150
_WORDS = re.compile(r">([^<>]*)</text>")
_STRAIGHT = re.compile(r'<path d="[^"C]*"')
_TENTHS = re.compile(r"(\.\d)\d+")
_HUNDREDTHS = re.compile(r"(\.\d\d)\d+")
# The page's fonts apply. Apart, each starts with a fixed character, which is far quicker to search for.
_NEEDLESS = (r"\n *", r'font-family:[^;"]*;? ?', r' transform="rotate\(-?0 [^"]*"', "xlink:")
_SPACE = r' (?:(?<=[MLCQ:;] )|(?=[MLCQz"]))'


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


class _Canvas(FigureCanvasBase):
    """One renderer measures and draws, since matplotlib keeps measurements by renderer."""

    def __init__(self, figure: Figure, renderer: _Renderer) -> None:
        super().__init__(figure)
        self._renderer = renderer

    def get_renderer(self) -> _Renderer:
        return self._renderer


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
        vectors = _Renderer(1, 1, raw, image_dpi=_IMAGE_DPI)
        # Skips the header, whose style sheet has a `*` rule that would reach the whole page.
        start = raw.tell()
        _Canvas(figure, vectors)
        figure.set_dpi(72)
        key = add_legend(figure, legend or {})
        # Matplotlib measures a legend's entries ten times over.
        for box in key.findobj(OffsetBox) if key else ():
            vars(box)["get_bbox"] = cache(box.get_bbox)
        make_room(figure, key)
        if heading:
            add_heading(figure, heading)
        _spare_measuring(figure)
        lay_out(figure)
        inches = figure.get_size_inches()
        width, height = vectors.width, vectors.height = inches * 72
        renderer: Any = vectors
        # Only a colour bar is drawn as pixels.
        if any(shape.get_rasterized() for ax in figure.axes for shape in ax.collections):
            renderer = MixedModeRenderer(figure, inches[0], inches[1], _IMAGE_DPI, vectors)
        # Not savefig, which draws everything twice.
        figure.draw(renderer)
        vectors.finalize()
    body = _shortened(raw.getvalue()[start:])
    spoken = "" if label is None else f' role="img" aria-label="{escape(label)}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}pt" height="{height:g}pt" '
        f'viewBox="0 0 {width:g} {height:g}" stroke-linejoin="round" font-family="{_FONTS}"{spoken}>{body}'
    )


def _spare_measuring(figure: Figure) -> None:
    """Matplotlib measures a tick's label up to four times, and the ticks again for every empty label."""
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)
        for tick in axis.get_major_ticks():
            vars(tick.label1)["get_window_extent"] = partial(_extent, tick.label1, {})


def _extent(label: Text, known: dict[str, Bbox], renderer: Any = None) -> Bbox:
    """`known` has the box around each text's anchor, which holds wherever the panel moves."""
    x, y = label.get_transform().transform(label.get_unitless_position())
    if label.get_text() not in known:
        known[label.get_text()] = Text.get_window_extent(label, renderer).translated(-x, -y)
    return known[label.get_text()].translated(x, y)


def _shortened(svg: str) -> str:
    """Only the tags change."""
    pieces = _WORDS.split(svg)
    # A null character, which XML cannot hold, keeps each text's place.
    tags = ">\0</text>".join(pieces[::2])
    # A hundredth of a point is as fine as a screen shows. Straight lines, most of a picture, need a tenth.
    tags = _STRAIGHT.sub(lambda line: "".join(_TENTHS.split(line[0])), tags)
    tags = "".join(_HUNDREDTHS.split(tags))
    for needless in (*_NEEDLESS, _SPACE):
        tags = re.sub(needless, "", tags)
    pieces[::2] = tags.split("\0")
    return "".join(pieces).strip()
