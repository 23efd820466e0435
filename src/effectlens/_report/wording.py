"""Names, numbers and messages as a report's reader sees them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from markupsafe import Markup, escape

from effectlens._messages import Message, catalogue, message, text
from effectlens._plots.text import label_text, plain
from effectlens._results.formatting import places_for, written
from effectlens._types import Label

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
    names = tuple(dict.fromkeys(items))
    if len(names) > _MOST_LISTED:
        return say("and_more", items=names[: _MOST_LISTED - 1], more=len(names) - _MOST_LISTED + 1)
    return names[0] if len(names) == 1 else say("and", items=names[:-1], last=names[-1])


def listed(labels: Iterable[Label], language: str) -> str:
    return joined(name_of(label, language) for label in labels)


def reworded(sentence: Any) -> Any:
    """In the words that report.toml has for it as `for_<topic>_<entry>`, such as a rule without symbols."""
    if not isinstance(sentence, Message):
        return sentence
    entry = "for_" + sentence.key.replace(".", "_")
    values = {name: reworded(value) for name, value in sentence.values.items()}
    if entry in catalogue("en", "report"):
        return say(entry, **values)
    return Message.remembered(sentence, sentence.key, values)


def breakable(name: str) -> Markup:
    """A name that wraps after its underscores sooner than within a word."""
    return Markup("_<wbr>").join(name.split("_"))


def _is_of_page(sentence: Message) -> bool:
    """A comparison's notes are in its catalogue too."""
    return sentence.key.startswith("compare.") and "note" not in sentence.values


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
    if (topic != "report" and not _is_of_page(value)) or entry not in catalogue(language, topic):
        return escape(plain(_FLAG_HINT.sub("", value.in_language(language))))
    values = {name: as_markup(item, language) for name, item in value.values.items()}
    if language != "ja":
        return escape(catalogue(language, topic)[entry]).format(**values)
    filled = escape(catalogue(language, topic)[entry].replace(" ", _GAP)).format(**values)
    return Markup(_NEEDLESS_GAP.sub(r"\1", str(filled)).replace(_GAP, " "))


def as_text(sentences: str | Sequence[str], language: str) -> str:
    """What the page shows of them, without its markup."""
    every = [sentences] if isinstance(sentences, str) else sentences
    return ("" if language == "ja" else " ").join(as_markup(one, language).striptags() for one in every)


def size_text(size: float) -> str:
    """Two significant digits, which is as far as "about" goes."""
    return written(size, places_for(size, 2))
