"""Delimited text to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from effectlens._errors import InputError
from effectlens._io.notes import note
from effectlens._io.tables.limits import COLUMNS, LINE_BYTES, require_few_columns
from effectlens._io.tables.rows import Row, Rows

# In order of preference, since commas also turn up inside numbers and names.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_SAMPLE_LINES = 200


def split_text(text: bytes, separator: str | None, notes: list[str]) -> Rows:
    if re.match(rb'\s*(<[?!]|<html|<table|\[?\s*\{\s*"|%PDF)', text[:200], re.IGNORECASE):
        raise InputError("Expected a table, but the file holds HTML, XML, JSON or PDF. Save it as CSV.")
    _require_short_lines(text)
    first = io.BytesIO(text).readline().rstrip(b"\n")
    # Lines that are no part of the table are blanked, so that the others keep their numbers.
    if declared := re.fullmatch(r'"?sep=([^"])"?\W*', first.decode(), re.IGNORECASE):
        separator, text = separator or declared[1], text[len(first) :]
    elif first.startswith(b"```") and text.rstrip().endswith(b"\n```"):
        text = text[len(first) :].rstrip().removesuffix(b"```")
    if separator is None:
        sample = [
            line.decode().rstrip("\n") for line in io.BytesIO(text).readlines(LINE_BYTES // 5)[:_SAMPLE_LINES]
        ]
        separator = _guess_separator([line for line in sample if line.strip()])
        if separator in _SEPARATORS and separator != ",":
            notes.append(note("separator", separator=note(_SEPARATORS[separator])))
    spanning: list[int] = []
    return Rows(_records(io.BytesIO(text), separator, spanning), separator, spanning)


def _require_short_lines(text: bytes) -> None:
    start = 0
    while len(text) - start > LINE_BYTES:
        end = text.rfind(b"\n", start, start + LINE_BYTES + 1)
        if end < 0:
            raise _too_long(text.count(b"\n", 0, start) + 1)
        start = end + 1


def _too_long(line: int) -> InputError:
    return InputError(
        f"Line {line} is longer than the limit of {LINE_BYTES / 1e6:.0f} MB. Save the table with a line for "
        "each row and only the columns that you need, or pass it to effectlens in Python."
    )


def _guess_separator(lines: list[str]) -> str:
    agreement = {separator: _rows_that_agree(lines, separator) for separator in _SEPARATORS}
    best = max(agreement, key=agreement.__getitem__)
    # NUL is in no decoded text, so it leaves a single column whole.
    return best if agreement[best] else "\0"


def _rows_that_agree(lines: list[str], separator: str) -> int:
    """How many rows this separator cuts into the same number of cells."""
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        rows = [line.split(separator) for line in lines]
    split = [row for row in rows if len(row) > 1]
    if not split:
        return 0
    if len(rows[0]) == 1:
        has_names = any(character.isalpha() for row in split for character in "".join(row))
        if not has_names or 4 * len(split) < len(rows):
            return 0
    return max(Counter(map(len, split)).values())


def _records(lines: Iterable[bytes], separator: str, spanning: list[int]) -> Iterator[Row]:
    """The rows, numbered from 1. Those that run over several lines are added to `spanning`."""
    record: list[str] = []
    start = 1

    def feed() -> Iterator[str]:
        size = 0
        for line in lines:
            size = size + len(line) if record else 0
            if size > LINE_BYTES:
                raise _too_long(start)
            record.append(line.decode())
            yield record[-1]

    try:
        for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
            if len(cells) > COLUMNS:
                require_few_columns(len(cells), f"Line {start}")
            if len(record) > 1:
                _check_quotes(record, separator)
                spanning.append(start)
            yield start, cells
            start += len(record)
            record.clear()
    except csv.Error as error:
        raise InputError(
            f"Line {start} opens a quote that is not closed properly, or has a cell too long to read: "
            f"{record[0].rstrip()[:60]!r}. Close or remove the quote."
        ) from error


def _check_quotes(record: list[str], separator: str) -> None:
    """Raise csv.Error for a stray quote, which would swallow the rows after it."""
    tight = [re.sub(r'" +', '"', line) if separator != " " else line for line in record]
    list(csv.reader(tight, delimiter=separator, skipinitialspace=True, strict=True))
