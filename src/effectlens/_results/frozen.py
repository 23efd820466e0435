"""The base of every value that a result holds."""

from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class Frozen:
    """Arrays and mappings are read-only, and values compare by content.

    A subclass is saved under its class name, field by field. A field added later needs a default, or
    a line in the migration of `_api/loading.py`.
    """

    _kinds: ClassVar[dict[str, type["Frozen"]]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("effectlens."):
            if Frozen._kinds.get(cls.__name__, cls).__module__ != cls.__module__:
                raise TypeError(f"A saved result could not tell two classes called {cls.__name__} apart.")
            Frozen._kinds[cls.__name__] = cls

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _read_only(getattr(self, field.name)))

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and all(
            _same(getattr(self, field.name), getattr(other, field.name)) for field in fields(self)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        plain = {name: dict(v) if isinstance(v, MappingProxyType) else v for name, v in values.items()}
        return _rebuild, (type(self), plain)


def _rebuild(kind: type[Frozen], values: dict[str, Any]) -> Frozen:
    return kind(**values)


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif isinstance(value, dict):
        return MappingProxyType({key: _read_only(item) for key, item in value.items()})
    elif type(value) is tuple:
        return tuple(_read_only(item) for item in value)
    return value


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        comparable = isinstance(left, np.ndarray) and isinstance(right, np.ndarray)
        return comparable and np.array_equal(
            left, right, equal_nan=left.dtype.kind == right.dtype.kind == "f"
        )
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(map(_same, left, right))
    if isinstance(left, MappingProxyType) and isinstance(right, MappingProxyType):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    return bool(left == right or (left != left and right != right))
