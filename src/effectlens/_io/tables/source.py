"""The bytes of a file or of standard input, decompressed."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from effectlens._errors import InputError
from effectlens._io.tables.limits import SAFE_BYTES, most_expanded

_COMPRESSIONS: dict[str, tuple[bytes, Callable[[io.BytesIO], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
_STEP_BYTES = 1 << 20


def read_bytes(source: str | os.PathLike[str], first: int = -1) -> bytes:
    """All of them, or only the `first` so many."""
    name = "standard input" if source == "-" else os.fspath(source)
    try:
        if source == "-":
            content = sys.stdin.buffer.read(first)
        else:
            with Path(source).expanduser().open("rb") as file:
                content = file.read(first)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    for compression, (signature, expand) in _COMPRESSIONS.items():
        if re.match(signature, content):
            try:
                with expand(io.BytesIO(content)) as stream:
                    content = stream.read(first) if first > 0 else _expanded(stream, len(content), name)
            except InputError:
                raise
            except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
                raise InputError(
                    f"Cannot read {name}: its {compression} data is damaged or cut short. Copy it again."
                ) from error
            break
    if not content or content.isspace():
        raise InputError(f"Cannot read {name}: it is empty.")
    return content


def _expanded(stream: Any, compressed: int, name: str) -> bytes:
    """Past a safe size the bytes are counted before they are kept, so that a refusal takes little memory."""
    content = stream.read(SAFE_BYTES)
    size, limit = len(content), most_expanded(compressed)
    while step := len(stream.read(_STEP_BYTES)):
        content, size = b"", size + step
        if size > limit:
            raise InputError(
                f"Cannot read {name}: it expands to over {limit / 1e6:,.0f} MB, the limit for a compressed "
                "file of its size. Unpack it first, or save the table as a folder of Parquet files."
            )
    if len(content) == size:
        return content
    stream.seek(0)
    return stream.read(size)
