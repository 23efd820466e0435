"""Delimited text to rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

from effectlens._errors import InputError
from effectlens._io.notes import note
from effectlens._io.tables.rows import Row, Rows

# In order of preference, since commas also turn up inside numbers and names.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_SAMPLE_LINES = 200


def split_text(text: str, separator: str | None, notes: list[str]) -> Rows:
    if re.match(r'\s*(<[?!]|<html|<table|\[?\s*\{\s*"|%PDF)', text[:200], re.IGNORECASE):
        raise InputError("Expected a table, but the file holds HTML, XML, JSON or PDF. Save it as CSV.")
    lines = text.rstrip("\n").split("\n")
    # Lines that are no part of the table are blanked, so that the others keep their numbers.
    if declared := re.fullmatch(r'"?sep=([^"])"?\W*', lines[0], re.IGNORECASE):
        separator, lines[0] = separator or declared[1], ""
    if lines[0].startswith("```") and lines[-1].strip() == "```":
        lines[0] = lines[-1] = ""
    if separator is None:
        separator = _guess_separator([line for line in lines[:_SAMPLE_LINES] if line.strip()])
        if separator in _SEPARATORS and separator != ",":
            notes.append(note("separator", separator=note(_SEPARATORS[separator])))
    return Rows(_records(lines, separator, notes), separator)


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


def _records(lines: list[str], separator: str, notes: list[str]) -> Iterator[Row]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    start, spanning = 1, []
    try:
        for cells in reader:
            end = reader.line_num
            if end > start:
                _check_quotes(lines[start - 1 : end], separator)
                spanning.append(start)
            yield start, cells
            start = end + 1
    except csv.Error as error:
        raise InputError(
            f"Line {start} opens a quote that is not closed properly, or has a cell too long to read: "
            f"{lines[start - 1][:60]!r}. Close or remove the quote."
        ) from error
    if spanning:
        notes.append(note("spanning", rows=len(spanning), line=spanning[0]))


def _check_quotes(record: list[str], separator: str) -> None:
    """Raise csv.Error for a stray quote, which would swallow the rows after it."""
    tight = [re.sub(r'" +', '"', line) if separator != " " else line for line in record]
    list(csv.reader(tight, delimiter=separator, skipinitialspace=True, strict=True))
