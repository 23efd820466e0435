"""The errors that effectlens raises, and the wording that they share."""

import difflib
import importlib
import re
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Self

_TWO_WORDINGS = re.compile(r"<<(.*?)\|(.*?)>>")
# What a terminal would obey: control characters other than tab and newline, and overrides of direction.
_OBEYED = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class EffectLensError(Exception):
    """Base class of every error that effectlens raises."""


class InputError(EffectLensError, ValueError):
    """An argument, table or file cannot be used. The message names the cause and the fix."""


class ModelError(EffectLensError):
    """The model failed, or returned something other than one finite prediction per row."""


class Worded(str):
    """A sentence as Python's users read it, which also has a wording for the command line."""

    _flagged: str

    def __new__(cls, for_python: str, flagged: str | None = None) -> Self:
        sentence = super().__new__(cls, for_python)
        sentence._flagged = flagged or str(for_python)
        return sentence

    def with_flags(self) -> str:
        return self._flagged


def worded(template: str, /, **values: Any) -> Worded:
    """Fill a template that names options as `<<by=|--by>>`: first for Python, then for the command line.

    Users' text goes in `values`, never in the template, so that it is not taken for an option.
    """
    flagged = {name: with_flags(value) for name, value in values.items()}
    return Worded(
        one_wording(template, flags=False).format(**values),
        one_wording(template, flags=True).format(**flagged),
    )


def one_wording(template: str, *, flags: bool) -> str:
    return _TWO_WORDINGS.sub(r"\2" if flags else r"\1", template)


def with_flags(value: Any) -> Any:
    """A sentence, error or warning as the command line words it. Anything else stays as it is."""
    sentence = value.args[0] if isinstance(value, Exception) and len(value.args) == 1 else value
    return sentence.with_flags() if isinstance(sentence, Worded) else value


def printable(text: str) -> str:
    """With escape codes spelt out, so that a terminal shows them."""
    return _OBEYED.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def listing(items: Iterable[object], most: int = 10) -> str:
    """Items for a message, cut short when there are many."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def unknown(what: str, given: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    choices = list(known)
    by_text = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(given).casefold(), by_text, n=1, cutoff=0.4)
    hint = f" Did you mean {by_text[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {what} {given!r}.{hint} Expected one of: {listing(choices)}.")


@contextmanager
def about_model(name: object) -> Iterator[None]:
    """Among several models, an error says which one it is about."""
    try:
        yield
    except EffectLensError as error:
        if not hasattr(error, "model"):
            error.args = (worded("With the model {name!r}: {cause}", name=name, cause=error.args[0]),)
            vars(error)["model"] = name
        raise


def warn_caller(sentence: str) -> None:
    """A warning that points at the user's call, however deep in the package it arises."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    outside = (level for level, name in enumerate(modules, 1) if name.partition(".")[0] != "effectlens")
    warnings.warn(sentence, stacklevel=next(outside, 1))


def import_optional(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module}, which could not be imported ({error}). "
            f'Install it with: pip install "effectlens[{extra}]"'
        ) from error
