"""Bytes in any encoding to UTF-8."""

import io
import re
from itertools import islice

import chardet

from effectlens._errors import InputError
from effectlens._io.notes import note

# Not cp1250, which would take Western files with a £ or a ². With cp1254, fewer of those pass for cp1251.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp1254", "cp932", "euc_jp", "gb18030", "cp950", "cp949"),
)
_SAMPLE_LINES = 2000
# A few plain words tell Latin text from other scripts; many would drown those.
_PLAIN_WORDS = 6
# Digits and separators lie below these bytes, and are no part of a two-byte character.
_WORD = re.compile(rb"[\x40-\xff]+")
_WIDE = re.compile(rb"^\xff\xfe|^\xfe\xff|\0[,;|\t\r\n]\0[^\0]|\0\0\0\n\0\0\0")
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")


def as_utf8(content: bytes, encoding: str | None, notes: list[str]) -> bytes:
    """With plain line ends, and without byte-order marks or the NULs that pad fixed-width exports."""
    chosen = encoding or _guess(content)
    try:
        if chosen != "ascii" or encoding:
            content = content.decode(chosen).replace("\ufeff", "").encode()
    except LookupError as error:
        raise InputError(
            f"Unknown --encoding {chosen!r}. Usual ones are utf-8, utf-16, cp932 and cp1252."
        ) from error
    except UnicodeError as error:
        _require_text(content)
        raise InputError(
            f"The file is not valid {chosen}{_place(content, error)}. "
            "Name its encoding with --encoding, or save it again as UTF-8."
        ) from error
    _require_text(content)
    if encoding is None and chosen.startswith(("utf-16", "utf-32")):
        notes.append(note("encoding", encoding=chosen))
    elif encoding is None and chosen not in ("ascii", "utf-8"):
        notes.append(note("encoding_word", encoding=chosen, word=_foreign_words(content)[0].decode()[:40]))
    content = content.replace(b"\0", b"").rstrip(b"\x1a")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _guess(content: bytes) -> str:
    """From the table's words, since its numbers would outweigh them. UTF-16 cannot be cut into words."""
    plain = list(filter(bytes.isascii, _WORD.findall(content[:500].partition(b"\n")[0])))[:_PLAIN_WORDS]
    if _WIDE.search(content, 0, 4096):
        sample = content
    else:
        # Any sample at all makes chardet load 25 MB of language models.
        sample = b"" if content.isascii() else b"\n".join([b"", *plain, *_foreign_words(content)])
    found = chardet.detect(
        sample,
        include_encodings=_CANDIDATES,
        compat_names=False,
        no_match_encoding=None,
        empty_input_encoding="ascii",
    )
    return found["encoding"] or "utf-8"


def _foreign_words(content: bytes) -> list[bytes]:
    lines = islice((line for line in io.BytesIO(content) if not line.isascii()), _SAMPLE_LINES)
    words = (found[0] for line in lines for found in _WORD.finditer(line) if not found[0].isascii())
    return list(dict.fromkeys(islice(words, 10 * _SAMPLE_LINES)))


def _place(content: bytes, error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    line = len(content[: error.start + 1].splitlines())
    return f": line {line} has the bytes {content[error.start : error.end].hex(' ')}"


def _require_text(content: bytes) -> None:
    if len(_CONTROL.findall(content, 0, 4096)) > 2 + min(len(content), 4096) // 100:
        raise InputError("Expected a CSV, TSV, Excel or Parquet table, but the file holds other binary data.")
