"""Sentences for people, from one catalogue per language.

The key `notes.skipped_id` is the entry `skipped_id` of `<language>/notes.toml`. An entry names an option
as `<<max_rows=None|--max-rows all>>`: first for Python, then for the command line.
"""

import tomllib
from functools import cache
from importlib import resources
from typing import Any

from effectlens._errors import Worded, one_wording, unknown, with_flags

LANGUAGES = ("en", "ja")


@cache
def catalogue(language: str, topic: str, flags: bool = False) -> dict[str, str]:
    # A saved result names the topic.
    if language not in LANGUAGES or not topic.isidentifier():
        raise KeyError(topic)
    source = resources.files(__name__) / language / f"{topic}.toml"
    entries = tomllib.loads(source.read_text(encoding="utf-8"))
    return {entry: one_wording(template, flags=flags) for entry, template in entries.items()}


def text(key: str, language: str = "en", /, **values: Any) -> str:
    """The sentence for `key`. Among the values, messages are translated and tuples become lists."""
    return _filled(key, values, language, flags=False)


def _filled(key: str, values: dict[str, Any], language: str, flags: bool) -> str:
    topic, _, entry = key.partition(".")
    filled = {name: _in_language(value, language, flags) for name, value in values.items()}
    return catalogue(language, topic, flags)[entry].format(**filled)


def _in_language(value: Any, language: str, flags: bool) -> Any:
    if isinstance(value, Message):
        return value.in_language(language, flags=flags)
    if isinstance(value, tuple):
        items = (str(_in_language(item, language, flags)) for item in value)
        return text("notes.separator", language).join(items)
    return with_flags(value) if flags else value


class Message(Worded):
    """An English sentence that remembers how to say itself in another language."""

    key: str
    values: dict[str, Any]

    @classmethod
    def of(cls, key: str, /, **values: Any) -> "Message":
        return cls.remembered(text(key, **values), key, values)

    @classmethod
    def remembered(cls, english: str, key: str, values: dict[str, Any]) -> "Message":
        sentence = cls(english)
        sentence.key, sentence.values = key, values
        return sentence

    def in_language(self, language: str, *, flags: bool = False) -> str:
        try:
            return _filled(self.key, self.values, language, flags)
        except (LookupError, OSError, TypeError, ValueError):
            # A saved result can outlive its catalogue entry.
            return str(self)

    def with_flags(self) -> str:
        return self.in_language("en", flags=True)


class CurveNote(Message):
    """On which columns get a curve, and how they move. It does not hold for a row's explanation."""


message, curve_note = Message.of, CurveNote.of


def check_language(language: str) -> None:
    if language not in LANGUAGES:
        raise unknown("language", language, LANGUAGES)
