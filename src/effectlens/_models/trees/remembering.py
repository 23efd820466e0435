"""Keeping the trees that were read last, for the next call on the same model.

Models change in place, so nothing goes by their identity: a model is saved on every call, and only parsing
what it gave is spared when every byte is the same.
"""

import hashlib
from collections.abc import Callable
from typing import Any, TypeVar

Parsed = TypeVar("Parsed")

# What is kept outlives the call, and takes about twice these bytes.
_MOST_BYTES = 4_000_000
_last: tuple[bytes, Any] = (b"", None)


def parsed_once(saved: bytes, parse: Callable[[], Parsed]) -> Parsed:
    """`saved` must decide all that `parse` returns."""
    global _last
    if len(saved) > _MOST_BYTES:
        return parse()
    digest, known = hashlib.sha256(saved).digest(), _last
    if known[0] != digest:
        known = _last = digest, parse()
    return known[1]
