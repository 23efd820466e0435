"""Bytes in any encoding to UTF-8.

The general detectors misread some short Japanese and Western files, even when told to choose between these
two. So cp932 and cp1252 must each give text that looks like their own script.
"""

import codecs
import io
import re
from itertools import islice

from effectlens._errors import InputError
from effectlens._io.notes import note

# The little-endian mark of UTF-32 starts with that of UTF-16, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_SAMPLE_LINES = 2000
_NON_ASCII_RUN = re.compile(r"([A-Za-z]?)([^\x00-\x7f]+)(?=([A-Za-z]?))")
# In cp1252, the ends of it’s, don’t, I’d, I’m, l’a and A–B.
_WESTERN_ENDING = re.compile(rb"\x92[stdma]|[\x96\x97][A-Za-z]")
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")


def as_utf8(content: bytes, encoding: str | None, notes: list[str]) -> bytes:
    """With plain line ends, and without byte-order marks or the NULs that pad fixed-width exports."""
    is_ascii = content.isascii()
    chosen = encoding or _guess(content, is_ascii)
    try:
        if not (chosen == "utf-8" and is_ascii):
            content = content.decode(chosen).replace("\ufeff", "").encode()
    except LookupError as error:
        raise InputError(
            f"Unknown --encoding {chosen!r}. Usual ones are utf-8, utf-16, cp932 and cp1252."
        ) from error
    except UnicodeError as error:
        raise InputError(
            f"The file is not valid {chosen}{_place(content, error)}. "
            "Name its encoding with --encoding, or save it again as UTF-8."
        ) from error
    _require_text(content)
    if encoding is None and chosen != "utf-8":
        notes.append(note("encoding", encoding=chosen))
    content = content.replace(b"\0", b"").rstrip(b"\x1a")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _place(content: bytes, error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    line = len(content[: error.start + 1].splitlines())
    return f": line {line} has the bytes {content[error.start : error.end].hex(' ')}"


def _require_text(content: bytes) -> None:
    if len(_CONTROL.findall(content, 0, 4096)) > 2 + min(len(content), 4096) // 100:
        raise InputError("Expected a CSV, TSV, Excel or Parquet table, but the file holds other binary data.")


def _guess(content: bytes, is_ascii: bool) -> str:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    even, odd = content[0:4096:2].count(0), content[1:4096:2].count(0)
    if abs(even - odd) > min(len(content), 4096) // 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    if is_ascii or _decodes(content, "utf-8"):
        return "utf-8"
    _require_text(content)
    foreign = (line for line in io.BytesIO(content) if not line.isascii())
    sample = b"".join(islice(foreign, _SAMPLE_LINES))
    lenient = sample.decode("utf-8", "replace")
    if 2 * lenient.count("\ufffd") <= sum(not character.isascii() for character in lenient):
        return "utf-8"  # Damaged, which decoding reports with its line.
    if _decodes(content, "cp932") and _looks_japanese(sample.decode("cp932")):
        return "cp932"
    if _decodes(content, "cp1252") and _looks_western(sample.decode("cp1252")):
        return "cp1252"
    line = next(number for number, line in enumerate(content.splitlines(), 1) if not line.isascii())
    raise InputError(
        f"Cannot tell the file's encoding: from line {line} on, it does not read as UTF-8, cp932 or cp1252. "
        "Name it with --encoding, such as euc_jp, gbk, cp949, cp1250 or cp1251, or save the file as UTF-8."
    )


def _decodes(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _looks_japanese(text: str) -> bool:
    runs = _NON_ASCII_RUN.findall(text)
    words = "".join(run for before, run, after in runs if len(run) > 1 or _is_word(before, run, after))
    # Kana, symbols and the everyday kanji have these first bytes.
    everyday = sum(0x81 <= character.encode("cp932")[0] <= 0x98 for character in words)
    half_width = sum(len(word) for word in re.findall("[ｦ-ﾟ]{2,}", words))
    return everyday > 0 and everyday + half_width >= 0.6 * sum(len(run) for _, run, _ in runs)


def _is_word(before: str, character: str, after: str) -> bool:
    """A lone kanji can end a Latin word, as in pH値. Before or within one, it is a misread accent."""
    return not after and not (before and _WESTERN_ENDING.fullmatch(character.encode("cp932")))


def _looks_western(text: str) -> bool:
    runs = _NON_ASCII_RUN.findall(text)
    plausible = sum(
        len(run) == 1 or (len(run) <= 3 and bool(before or after or not any(map(str.isalpha, run))))
        for before, run, after in runs
    )
    return plausible >= 0.9 * len(runs)
