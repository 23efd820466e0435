"""Sentences for people, from one catalogue per language.

The key `notes.skipped_id` is the entry `skipped_id` of `<language>/notes.toml`.
"""

import tomllib
from functools import cache
from importlib import resources
from typing import Any

LANGUAGES = ("en", "ja")


@cache
def catalogue(language: str, topic: str) -> dict[str, str]:
    # A saved result names the topic.
    if language not in LANGUAGES or not topic.isidentifier():
        raise KeyError(topic)
    source = resources.files(__name__) / language / f"{topic}.toml"
    return tomllib.loads(source.read_text(encoding="utf-8"))


def text(key: str, language: str = "en", /, **values: Any) -> str:
    """The sentence for `key`. Among the values, messages are translated and tuples become lists."""
    topic, _, entry = key.partition(".")
    filled = {name: _in_language(value, language) for name, value in values.items()}
    return catalogue(language, topic)[entry].format(**filled)


def _in_language(value: Any, language: str) -> Any:
    if isinstance(value, Message):
        return value.in_language(language)
    if isinstance(value, tuple):
        return text("notes.separator", language).join(str(_in_language(item, language)) for item in value)
    return value


class Message(str):
    """An English sentence that remembers how to say itself in another language."""

    key: str
    values: dict[str, Any]

    def in_language(self, language: str) -> str:
        try:
            return text(self.key, language, **self.values)
        except (LookupError, OSError, TypeError, ValueError):
            # A saved result can outlive its catalogue entry.
            return str(self)


def remembered(english: str, key: str, values: dict[str, Any]) -> Message:
    sentence = Message(english)
    sentence.key, sentence.values = key, values
    return sentence


def message(key: str, /, **values: Any) -> Message:
    return remembered(text(key, **values), key, values)
