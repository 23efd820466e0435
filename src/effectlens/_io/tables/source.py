"""The bytes of a file or of standard input, decompressed."""

import bz2
import gzip
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

from effectlens._errors import InputError

_COMPRESSIONS: dict[str, tuple[bytes, Callable[[bytes], bytes]]] = {
    "gzip": (rb"\x1f\x8b", gzip.decompress),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.decompress),
    "xz": (rb"\xfd7zXZ\x00", lzma.decompress),
}


def read_bytes(source: str | os.PathLike[str]) -> bytes:
    name = "standard input" if source == "-" else os.fspath(source)
    try:
        content = sys.stdin.buffer.read() if source == "-" else Path(source).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    for compression, (signature, decompress) in _COMPRESSIONS.items():
        if re.match(signature, content):
            try:
                content = decompress(content)
            except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
                raise InputError(
                    f"Cannot read {name}: its {compression} data is damaged or cut short. Copy it again."
                ) from error
            break
    if not content or content.isspace():
        raise InputError(f"Cannot read {name}: it is empty.")
    return content
