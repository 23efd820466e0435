"""A booster's file numbers its classes. A report's reader knows them by the table's words."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from effectlens._results.frozen import Frozen

# The fields of a result that are keyed by output.
_BY_OUTPUT = ("additive_explained", "reference_explained")


def with_class_names(value: Any, names: Mapping[Any, Any]) -> Any:
    """The result with each of its outputs renamed, at every depth."""
    if isinstance(value, tuple):
        return tuple(with_class_names(item, names) for item in value)
    if not isinstance(value, Frozen):
        return value
    renamed = {field.name: _renamed(field.name, getattr(value, field.name), names) for field in fields(value)}
    return replace(value, **renamed)


def _renamed(field: str, value: Any, names: Mapping[Any, Any]) -> Any:
    if field == "output":
        return names.get(value, value)
    if field == "outputs":
        return tuple(names.get(output, output) for output in value)
    if field in _BY_OUTPUT:
        return {names.get(output, output): share for output, share in value.items()}
    return with_class_names(value, names)
