"""The errors that effectlens raises, and the wording that they share."""

import difflib
import importlib
import sys
import traceback
import warnings
from collections.abc import Iterable
from types import ModuleType


class EffectLensError(Exception):
    """Base class of every error that effectlens raises."""


class InputError(EffectLensError, ValueError):
    """An argument, table or file cannot be used. The message names the cause and the fix."""


class ModelError(EffectLensError):
    """The model failed, or returned something other than one finite prediction per row."""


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
