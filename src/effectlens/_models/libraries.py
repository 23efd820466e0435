"""Telling a library's own model, whose insides a shortcut may rely on, from one that was altered."""

from typing import Any

_ANSWERING = ("predict", "decision_function", "transform", "apply")


class Unsupported(Exception):
    """A shortcut cannot vouch for the model's own answer. The text says why, and never reaches the user
    as an error: the model is asked instead."""


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def library_class(model: Any, library: str) -> str:
    """The name of the nearest of the model's classes that `library` defines, or "" if there is none."""
    own = (kind for kind in type(model).__mro__ if _package(kind) == library)
    return next((kind.__name__ for kind in own), "")


def require_unaltered(model: Any, library: str) -> None:
    """Comparing predictions on some rows would miss an override that changes only others."""
    official = [kind for kind in type(model).__mro__ if _package(kind) in (library, "sklearn")]
    for holder in (model, *(kind for kind in type(model).__mro__ if kind not in official)):
        for name, value in vars(holder).items():
            replaces = (holder is not model or callable(value)) and any(
                name in vars(kind) for kind in official
            )
            if replaces and any(word in name for word in _ANSWERING):
                raise Unsupported(f"{type(model).__name__} replaces the library's own {name}")
