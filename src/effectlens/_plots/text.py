"""Text that stays text, in a font that can show it, without touching matplotlib's settings."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from itertools import takewhile
from typing import Any

import matplotlib as mpl
from matplotlib.font_manager import FontProperties, fontManager

from effectlens._messages import text
from effectlens._results.together import Together
from effectlens._types import Label

# Those after the Japanese one are for Chinese and Korean, where the system has them.
_FALLBACK_FAMILIES = (
    "DejaVu Sans",
    "IPAexGothic",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
)
# A generous average for Latin letters, as a share of the font size.
_COLUMN_WIDTH = 0.56
# A word, or one wide character, with the punctuation that must not end or start a line.
_UNBREAKABLE = re.compile(r"[（「]*(?:[^\s_\u2e80-\uffff]+_?|\S)[、。）」ー]*\s*")


def _register_japanese_font() -> None:
    # Importing the package would change rcParams.
    for file in distribution("matplotlib-fontja").files or ():
        if file.suffix == ".ttf":
            fontManager.addfont(str(file.locate()))


# On import, so that an unpickled figure finds it too.
_register_japanese_font()


@cache
def _fallback_families() -> tuple[str, ...]:
    installed = set(fontManager.get_font_names())
    return tuple(family for family in _FALLBACK_FAMILIES if family in installed)


def literal(size: float, content: str | None = None) -> dict[str, Any]:
    """Keywords for any matplotlib call that makes text: no math, no TeX, and Japanese glyphs.

    Every family slows each measurement, so `content` that is known to be ASCII gets no fallback.
    """
    fallback = () if content is not None and content.isascii() else _fallback_families()
    font = FontProperties(family=[*mpl.rcParams["font.family"], *fallback], size=size)
    return {"fontproperties": font, "parse_math": False, "usetex": False}


def plain(value: object) -> str:
    """One line, without the characters that fonts cannot draw or XML cannot hold."""
    spaced = " ".join(unicodedata.normalize("NFC", str(value)).split())
    if spaced.isprintable():
        return spaced
    kinds = ((character, unicodedata.category(character)) for character in spaced)
    return "".join("\ufffd" if kind[0] == "C" else character for character, kind in kinds if kind != "Cf")


def group_label(group: Label, by: Label, language: str) -> str:
    key = "plots.some_group" if by is None else "plots.group"
    return text(key, language, by=label_text(by, language), group=label_text(group, language))


def label_text(label: Label, language: str) -> str:
    """A name, level, group or class as a reader sees it."""
    if label is None or (isinstance(label, str) and label == text("plots.missing")):
        return text("plots.missing", language)
    if isinstance(label, str) and label == text("plots.pool"):
        return text("plots.pool", language)
    if isinstance(label, Together):
        return plain(text("pairs.together", language, leader=label.members[0], followers=label.members[1:]))
    return plain(label) or text("plots.blank", language)


def _columns(line: str) -> float:
    return sum(
        1.8 if unicodedata.east_asian_width(character) in "WF" else 1.25 if character.isupper() else 1
        for character in line
    )


def text_width(lines: str, size: float) -> float:
    """About how many points wide the text is. Far quicker than measuring it."""
    return max(map(_columns, lines.split("\n"))) * size * _COLUMN_WIDTH


def _head(line: str, width: float, size: float) -> str:
    used = 0.0
    for index, character in enumerate(line):
        used += text_width(character, size)
        if used > width:
            return line[: max(index, 1)]
    return line


def shorten(line: str, width: float, size: float) -> str:
    """Cut to `width` points in the middle, since long names often differ only at the end."""
    if text_width(line, size) <= width:
        return line
    room = width - size
    return f"{_head(line, room * 0.6, size).rstrip()}…{_head(line[::-1], room * 0.4, size)[::-1].lstrip()}"


def shorten_apart(lines: Sequence[str], width: float, size: float) -> list[str]:
    """`shorten` each line. Those that would then read the same show where they start to differ."""
    alike = defaultdict(list)
    for line in dict.fromkeys(lines):
        alike[shorten(line, width, size)].append(line)
    shown = {namesakes[0]: short for short, namesakes in alike.items()}
    for namesakes in (namesakes for namesakes in alike.values() if len(namesakes) > 1):
        shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*namesakes, strict=False))))
        for line in namesakes:
            shown[line] = (
                f"{_head(line, width * 0.3, size)}…{shorten(line[shared:], width * 0.7 - size, size)}"
            )
    return [shown[line] for line in lines]


def wrap(line: str, width: float, size: float, most_lines: int = 2) -> str:
    """Break into lines of `width` points, and shorten what is left for the last."""
    lines: list[str] = []
    while len(lines) < most_lines - 1 and text_width(line, size) > width:
        room = len(_head(line, width, size))
        ends = [piece.end() for piece in _UNBREAKABLE.finditer(line[: room + 2]) if piece.end() <= room + 1]
        end = ends[-1] if ends else room
        lines.append(line[:end].rstrip())
        line = line[end:]
    return "\n".join([*lines, shorten(line, width, size)]).rstrip()
