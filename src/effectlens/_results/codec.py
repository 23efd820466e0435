"""Results as JSON values and back. Decoding builds only the types listed here, and runs no code.

Strings, booleans, finite numbers and None stand for themselves, and a tuple is a list. Everything else is
an object whose "type" says what it is.
"""

import datetime
import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from effectlens._messages import Message
from effectlens._results.frozen import Frozen

# From the name of a type and its saved fields to the fields that it has today.
Migration: TypeAlias = Callable[[str, dict[str, Any]], dict[str, Any]]


def encode(value: Any) -> Any:
    if isinstance(value, Frozen):
        content = {field.name: encode(getattr(value, field.name)) for field in fields(value)}
        return {"type": type(value).__name__, **content}
    if isinstance(value, np.ndarray):
        return {"type": "array", "dtype": value.dtype.str, "shape": list(value.shape), "values": _flat(value)}
    if isinstance(value, Message):
        return {"type": "message", "text": str(value), "key": value.key, "values": encode(value.values)}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):
        return {"type": "mapping", "items": encode(list(value.items()))}
    return _encode_scalar(value)


def _flat(array: Any) -> list[Any]:
    flat = array.ravel()
    if array.dtype.kind in "Mm":
        return flat.astype(np.int64).tolist()
    if array.dtype.kind == "f":
        values = flat.astype(object)
        values[~np.isfinite(flat)] = flat[~np.isfinite(flat)].astype(str)
        return values.tolist()
    return [encode(item) for item in flat] if array.dtype.kind == "O" else flat.tolist()


def _encode_scalar(value: Any) -> Any:
    if isinstance(value, datetime.datetime | np.datetime64):
        return {"type": "timestamp", "value": pd.Timestamp(value).isoformat()}
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return {"type": "duration", "value": pd.Timedelta(value).isoformat()}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, datetime.date | datetime.time | Decimal):
        return {"type": type(value).__name__.lower(), "value": str(value)}
    if isinstance(value, bytes):
        return {"type": "bytes", "value": value.hex()}
    if isinstance(value, pd.Interval):
        return {"type": "interval", "value": encode((value.left, value.right, value.closed))}
    if isinstance(value, pd.Period):
        return {"type": "period", "value": [value.ordinal, value.freqstr]}
    # A label of the user's own class can only be kept as its text.
    return str(value)


_SCALARS: dict[str, Callable[[Any], Any]] = {
    "timestamp": pd.Timestamp,
    "duration": pd.Timedelta,
    "float": float,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "decimal": Decimal,
    "bytes": bytes.fromhex,
    "interval": lambda parts: pd.Interval(*parts),
    "period": lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
}


def decode(value: Any, migrate: Migration = lambda _, saved: saved) -> Any:
    if isinstance(value, list):
        return tuple(decode(item, migrate) for item in value)
    if not isinstance(value, dict):
        return value
    kind = value["type"]
    if kind == "array":
        return _decode_array(np.dtype(value["dtype"]), value["values"]).reshape(value["shape"])
    if kind == "message":
        return Message.remembered(value["text"], value["key"], decode(value["values"]))
    if kind == "mapping":
        return dict(decode(value["items"], migrate))
    if kind in _SCALARS:
        return _SCALARS[kind](decode(value["value"]))
    if kind not in Frozen._kinds:
        raise ValueError(f"unknown type {kind!r:.40}")
    saved = {name: decode(item, migrate) for name, item in value.items() if name != "type"}
    return Frozen._kinds[kind](**migrate(kind, saved))


def _decode_array(dtype: Any, values: list[Any]) -> Any:
    if dtype.kind == "O":
        return np.fromiter(map(decode, values), dtype=object, count=len(values))
    if dtype.kind in "Mm":
        return np.array(values, dtype=np.int64).view(dtype)
    if dtype.kind not in "biuf":
        raise ValueError(f"unknown array type {dtype}")
    return np.array(values, dtype=dtype)
