"""Names, numbers and messages as a report's reader sees them."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from effectlens._messages import Message, catalogue, message, remembered, text
from effectlens._plots.axis import FeatureAxis
from effectlens._plots.text import label_text, plain
from effectlens._results.curve import Curve, as_positions
from effectlens._types import Floats, Label

_MOST_LISTED = 6
# Japanese sets a space around Latin names and numbers, and none between its own characters.
_GAP = "\0"
_NEEDLESS_GAP = re.compile(r"(?<=[\u2e80-\uffff])(</b>)?\0(?=(<b[^>]*>)?[\u2e80-\uffff])")
# Such as "(--sep changes that)", which is for whoever ran the command.
_FLAG_HINT = re.compile(r" ?[(（]--[a-z][^()（）]*[)）](?=[.。]$)")


class Name(str):
    """A column's name, which the page sets apart from the words around it."""


def say(key: str, /, **values: Any) -> Message:
    return message(f"report.{key}", **values)


def name_of(label: Label, language: str) -> Name:
    return Name(label_text(label, language))


def listed(labels: Iterable[Label], language: str) -> str:
    """Such as "a, b and c"."""
    names = tuple(name_of(label, language) for label in dict.fromkeys(labels))
    if len(names) > _MOST_LISTED:
        return say("and_more", items=names[: _MOST_LISTED - 1], more=len(names) - _MOST_LISTED + 1)
    return names[0] if len(names) == 1 else say("and", items=names[:-1], last=names[-1])


def breakable(name: str) -> Markup:
    """A name that wraps after its underscores sooner than within a word."""
    return Markup("_<wbr>").join(name.split("_"))


def keys_in(sentence: object) -> set[str]:
    """The catalogue keys of a message and of those within it."""
    if not isinstance(sentence, Message):
        return set()
    return {sentence.key}.union(*map(keys_in, sentence.values.values()))


def for_readers(value: Any) -> Any:
    """Where a message is worded for a programmer, report.toml has another, keyed `<topic>_<entry>`."""
    if not isinstance(value, Message):
        return value
    entry = value.key.replace(".", "_")
    key = f"report.{entry}" if entry in catalogue("en", "report") else value.key
    return remembered(value, key, {name: for_readers(item) for name, item in value.values.items()})


def as_markup(value: Any, language: str) -> Any:
    """Text made safe for the page, with messages in its language. Numbers stay, for their formats."""
    value = for_readers(value)
    if isinstance(value, Markup) or not isinstance(value, str | tuple):
        return value
    if isinstance(value, tuple):
        return Markup(text("notes.separator", language)).join(as_markup(item, language) for item in value)
    if isinstance(value, Name):
        return Markup('<b class="name">{}</b>').format(value)
    if not isinstance(value, Message):
        return escape(plain(value))
    topic, _, entry = value.key.partition(".")
    if topic != "report" or entry not in catalogue(language, topic):
        return escape(plain(_FLAG_HINT.sub("", value.in_language(language))))
    given = dict(value.values)
    if isinstance(partners := given.get("partners"), tuple) and partners:
        given["partners"] = listed(partners, language)
    values = {name: as_markup(item, language) for name, item in given.items()}
    if language != "ja":
        return escape(catalogue(language, topic)[entry]).format(**values)
    filled = escape(catalogue(language, topic)[entry].replace(" ", _GAP)).format(**values)
    return Markup(_NEEDLESS_GAP.sub(r"\1", str(filled)).replace(_GAP, " "))


def size_text(size: float) -> str:
    """Two significant digits, which is as far as "about" goes."""
    rounded = float(f"{size:.2g}")
    if not 1e-5 <= rounded < 1e15:
        return f"{rounded:.2g}"
    return f"{rounded:,.{max(0, 1 - math.floor(math.log10(rounded)))}f}"


def number_texts(values: Floats, digits: int, spread: float | None = None) -> list[str]:
    """With the decimals that show `digits` digits of the values' spread."""
    known = values[np.isfinite(values)]
    largest = float(np.abs(known).max(initial=0))
    spread = (float(np.ptp(known)) if len(known) else 0.0) if spread is None else spread
    decimals = max(0, digits - 1 - math.floor(math.log10(max(spread or largest or 1.0, largest * 1e-14))))
    # Years must not get a separator.
    separator = "" if ((known >= 1400) & (known <= 2200)).all() else ","
    form = ".6g" if decimals > 12 or largest >= 1e15 else f"z{separator}.{decimals}f"
    return [f"{value:{form}}" if np.isfinite(value) else "" for value in values]


def point_texts(curve: Curve, points: Iterable[int], language: str, digits: int = 3) -> list[str]:
    """Values of the feature, as short as still tells them apart."""
    x = curve.x[list(points)]
    if curve.kind == "category":
        return [label_text(level, language) for level in x]
    if curve.kind == "date":
        moments = pd.DatetimeIndex(x)
        steps = (("D", "%Y-%m-%d"), ("min", "%Y-%m-%d %H:%M"), ("s", "%Y-%m-%d %H:%M:%S"))
        spread = moments.max() - moments.min()
        for step, form in steps:
            if (moments == moments.floor(step)).all() or spread > pd.Timedelta(200, step):
                return list(moments.strftime(form))
        return list(moments.astype(str))
    axis = FeatureAxis.over(curve.x, "duration") if curve.kind == "duration" else None
    positions = as_positions(x) if axis is None else axis.positions(x)
    for shown in range(digits, 16):
        texts = number_texts(positions, shown)
        if len(set(texts)) == len(set(positions.tolist())):
            break
    texts = [own.rstrip("0").rstrip(".") if "." in own and "e" not in own else own for own in texts]
    return texts if axis is None else [f"{own} {text(f'plots.{axis.unit}', language)}" for own in texts]
