"""Telling a library's own model, whose insides a shortcut may rely on, from one that was altered."""

from typing import Any

_ANSWERING = ("predict", "decision_function", "transform", "apply")


class Unsupported(Exception):
    """A shortcut cannot vouch for the model's own answer. The text says why, and never reaches the user
    as an error: the model is asked instead."""


def library_class(model: Any, library: str) -> str:
    """The name of the nearest of the model's classes that `library` defines, or "" if there is none."""
    own = (kind for kind in type(model).__mro__ if kind.__module__.partition(".")[0] == library)
    return next((kind.__name__ for kind in own), "")


def require_unaltered(model: Any, library: str) -> None:
    """Comparing predictions on some rows would miss an override that changes only others."""
    kinds = type(model).__mro__
    official = [kind for kind in kinds if kind.__module__.partition(".")[0] in (library, "sklearn")]
    methods = {name for kind in official for name in vars(kind) if any(word in name for word in _ANSWERING)}
    for name in sorted(methods):
        holder = next(kind for kind in kinds if name in vars(kind))
        # scikit-learn wraps `transform` anew in every subclass, which therefore counts as altered.
        if holder not in official or callable(vars(model).get(name)):
            raise Unsupported(f"{type(model).__name__} replaces the library's own {name}")
