"""Names, numbers and messages as a report's reader sees them."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from effectlens._messages import Message, catalogue, message, text
from effectlens._plots.axis import FeatureAxis
from effectlens._plots.text import label_text, plain
from effectlens._results.curve import as_positions
from effectlens._types import Floats, Label

_MOST_LISTED = 6
# Such as "(--sep changes that)", which is for whoever ran the command.
_FLAG_HINT = re.compile(r" ?[(（]--[a-z][^()（）]*[)）](?=[.。]$)")
# Japanese sets a space around Latin names and numbers, and none between its own characters.
_GAP = "\0"
_NEEDLESS_GAP = re.compile(
    r"(?<=[\u2e80-\uffff])(</b>)?\0(?=(<b[^>]*>)?[\u2e80-\uffff])|(?<=[、。）])\0|\0(?=[、。（])"
)


class Name(str):
    """A column's name, which the page sets apart from the words around it."""


def say(key: str, /, **values: Any) -> Message:
    return message(f"report.{key}", **values)


def name_of(label: Label, language: str) -> Name:
    return Name(label_text(label, language))


def joined(items: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    own = tuple(dict.fromkeys(items))
    if len(own) > _MOST_LISTED:
        return say("and_more", items=own[: _MOST_LISTED - 1], more=len(own) - _MOST_LISTED + 1)
    return own[0] if len(own) == 1 else say("and", items=own[:-1], last=own[-1])


def listed(labels: Iterable[Label], language: str) -> str:
    return joined(name_of(label, language) for label in labels)


def in_words(rule: Any) -> Any:
    """A region's rule without its symbols."""
    if not isinstance(rule, Message):
        return rule
    key = "rule_" + rule.key.removeprefix("regions.")
    values = {name: in_words(value) for name, value in rule.values.items()}
    return say(key, **values) if key in catalogue("en", "report") else message(rule.key, **values)


def breakable(name: str) -> Markup:
    """A name that wraps after its underscores sooner than within a word."""
    return Markup("_<wbr>").join(name.split("_"))


def as_markup(value: Any, language: str) -> Any:
    """Text made safe for the page, with messages in its language. Numbers stay, for their formats."""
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
    values = {name: as_markup(item, language) for name, item in value.values.items()}
    if language != "ja":
        return escape(catalogue(language, topic)[entry]).format(**values)
    filled = escape(catalogue(language, topic)[entry].replace(" ", _GAP)).format(**values)
    return Markup(_NEEDLESS_GAP.sub(r"\1", str(filled)).replace(_GAP, " "))


def as_text(sentences: str | Sequence[str], language: str) -> str:
    """What the page shows of them, without its markup."""
    own = [sentences] if isinstance(sentences, str) else sentences
    return ("" if language == "ja" else " ").join(as_markup(one, language).striptags() for one in own)


def size_text(size: float) -> str:
    """Two significant digits, which is as far as "about" goes."""
    return written(size, places_for(size, 2))


def places_for(size: float, digits: int) -> int:
    """The decimal places that show so many digits of a size; negative for tens and beyond."""
    size = float(f"{abs(size):.{digits}g}")
    return digits - 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0


def written(value: float, places: int, *, sign: bool = False, separator: str = ",") -> str:
    if not math.isfinite(value):
        return "" if math.isnan(value) else "∞" if value > 0 else "−∞"
    value = round(float(value), places)
    is_extreme = places > 9 or abs(value) >= 1e15
    digits = f"{abs(value):.12g}" if is_extreme else f"{abs(value):{separator}.{max(places, 0)}f}"
    return ("−" if value < 0 else "+" if sign and value > 0 else "") + digits


def value_texts(values: Any, language: str) -> list[str]:
    """Numbers, dates or durations of one feature, as short as still tells them apart."""
    x = pd.Index(values).to_numpy()
    if not len(x):
        return []
    if x.dtype.kind == "M":
        moments = pd.DatetimeIndex(x)
        steps = (("D", "%Y-%m-%d"), ("min", "%Y-%m-%d %H:%M"), ("s", "%Y-%m-%d %H:%M:%S"))
        for step, form in steps:
            if (moments == moments.floor(step)).all() or np.ptp(x) > pd.Timedelta(200, step):
                return list(moments.strftime(form))
        return list(moments.astype(str))
    if x.dtype.kind != "m":
        return _number_texts(as_positions(x))
    axis = FeatureAxis.over(x, "duration")
    return [f"{own} {text(f'plots.{axis.unit}', language)}" for own in _number_texts(axis.positions(x))]


def _number_texts(values: Floats) -> list[str]:
    # Years must not get a separator.
    separator = "" if ((values >= 1400) & (values <= 2200)).all() else ","
    least = max(places_for(float(np.ptp(values)) or values[0], 3), 0)
    for places in range(least, least + 14):
        texts = [written(value, places, separator=separator) for value in values]
        if len(set(texts)) == len(set(values.tolist())):
            break
    return [own.rstrip("0").rstrip(".") if "." in own and "e" not in own else own for own in texts]
