"""Notes of one kind as one note. several.toml has the words for the whole, and for each part of it."""

from collections.abc import Iterable, Mapping
from typing import Any

from effectlens._messages import Message, catalogue, message

_MOST_PARTS = 8


def merged_notes(notes: Iterable[str]) -> tuple[str, ...]:
    """Each kind stands where its first note stood."""
    kinds: dict[str, dict[str, str]] = {}
    for note in notes:
        kind = note.key.replace(".", "_") if isinstance(note, Message) else ""
        if isinstance(note, Message) and kind in catalogue("en", "several"):
            kinds.setdefault(kind, {})[message(f"several.{kind}_each", **note.values)] = note
        else:
            kinds.setdefault(note, {note: note})
    return tuple(_as_one(kind, parts) for kind, parts in kinds.items())


def _as_one(kind: str, parts: dict[str, str]) -> str:
    """`parts` has the note that each stands for."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    each = tuple(parts)
    if len(each) > _MOST_PARTS + 1:
        each = (*each[:_MOST_PARTS], message("several.more", count=len(each) - _MOST_PARTS))
    return message(f"several.{kind}", each=each)


def notes_of_models(by_model: Mapping[Any, Iterable[str]]) -> list[str]:
    """Those that hold for some models only bear their names."""
    holders: dict[str, list[Any]] = {}
    for name, notes in by_model.items():
        for note in notes:
            holders.setdefault(note, []).append(name)
    return [
        note if len(names) == len(by_model) else message("compare.of_models", names=tuple(names), note=note)
        for note, names in holders.items()
    ]
