"""The JSON file around a saved result: its format version, its checksum and its size."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from effectlens._errors import InputError
from effectlens._limits import SAVED_BYTES, SAVED_VALUES, require_within
from effectlens._results.codec import Migration, decode, encode
from effectlens._results.frozen import Frozen
from effectlens._version import __version__

SCHEMA_VERSION = 1


def _compact(content: Any) -> str:
    return json.dumps(content, allow_nan=False, separators=(",", ":"), sort_keys=True)


def _checksum(compact: str) -> str:
    return hashlib.sha256(compact.encode()).hexdigest()


def _count_values(value: Any) -> int:
    if isinstance(value, Frozen):
        return sum(_count_values(getattr(value, field.name)) for field in fields(value))
    if isinstance(value, Mapping | tuple):
        return sum(map(_count_values, value.values() if isinstance(value, Mapping) else value))
    return value.size if isinstance(value, np.ndarray) else 1


def to_document(result: Frozen) -> str:
    fix = "Lower ice_rows, or save fewer features at a time."
    require_within(SAVED_VALUES, _count_values(result), "The result holds {} values to save", fix)
    content = _compact(encode(result))
    # One changed digit would otherwise load as a wrong number.
    head = json.dumps(
        {"schema_version": SCHEMA_VERSION, "effectlens": __version__, "sha256": _checksum(content)}
    )
    return f'{head[:-1]}, "result": {content}}}\n'


def read_document(path: str | os.PathLike[str], migrate: Migration) -> Any:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a saved result, got {path!r:.60}.")
    name = os.fspath(path)
    document = _read_json(Path(path).expanduser(), name)
    version = document.get("schema_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{name} is not an effectlens result: it has no valid schema_version.")
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{name} has schema_version {version}, from a newer effectlens; this one reads up to "
            f"{SCHEMA_VERSION}. Upgrade effectlens."
        )
    try:
        if _checksum(_compact(document["result"])) != document["sha256"]:
            raise ValueError("its content was changed after it was saved")
        return decode(document["result"], migrate)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        newer = document.get("effectlens") != __version__
        hint = (
            f" It names effectlens {document.get('effectlens')!r:.20}; if that is newer, upgrade."
            if newer
            else ""
        )
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{name} is damaged: {cause}.{hint}") from error


def _read_json(file: Path, name: str) -> Any:
    try:
        size = file.stat().st_size
        content = file.read_bytes() if size <= SAVED_BYTES else b""
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    require_within(SAVED_BYTES, size, f"{{}} bytes is the size of {name}", "No saved result is that large.")
    try:
        return json.loads(content)
    except RecursionError as error:
        raise InputError(f"{name} is damaged: it is nested too deeply to be a result.") from error
    except ValueError as error:
        raise InputError(f"{name} is damaged, or is not a result saved as .json ({error}).") from error
