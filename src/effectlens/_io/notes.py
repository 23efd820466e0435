"""Notes on how a file was read and a model matched, which a report can show in its own language."""

from collections.abc import Iterable
from typing import Any

from effectlens._messages import Message, message


class UnusedNote(Message):
    """On the columns that one model does not use, though another of a comparison may."""


def note(key: str, /, **values: Any) -> Message:
    return message(f"files.{key}", **values)


def quoted(items: Iterable[object], most: int = 10) -> Message:
    """Names or values in quotes, cut short when there are many."""
    shown = tuple(map(repr, items))
    if len(shown) <= most:
        return note("items", items=shown)
    return note("items_and_more", items=shown[:most], more=len(shown) - most)


def quotes_cells(sentence: str, column: object) -> bool:
    values = sentence.values if isinstance(sentence, Message) else {}
    return "cells" in values or (
        values.get("name") == column and bool({"label", "labels", "example"} & {*values})
    )
