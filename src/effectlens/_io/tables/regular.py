"""The quick way through delimited text in which every line is one whole row: pandas splits it.

Whatever else turns up, such as a blank line, a short one or a total, leaves the file to the row-by-row way.
Both give the same table and notes.
"""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._errors import InputError
from effectlens._io.tables.cells import (
    EXACT_INTEGERS,
    MOST_CODES,
    Cells,
    Plain,
    Text,
    parse_plain,
    whole_if_all,
)
from effectlens._io.tables.delimited import records
from effectlens._io.tables.footer import ROWS_SEEN, footer_start
from effectlens._io.tables.header import Heading
from effectlens._io.tables.labels import means_missing
from effectlens._io.tables.options import float_or_none

_BLOCK_BYTES, _CACHED_BYTES = 6_000_000, 100_000
# A block costs time for each column, so a wide table takes larger ones.
_BLOCK_BYTES_PER_COLUMN = 20_000
# Until 3.1, pandas' default can be off in the last digit.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EXACTLY: dict[str, Any] = {} if _IS_EXACT else {"float_precision": "round_trip"}


class _Irregular(Exception):
    pass


@dataclass(frozen=True)
class _Expected:
    """How a column of numbers is written in the first and last rows."""

    has_point: bool
    gap: str


def split_regular(text: bytes, separator: str, heading: Heading) -> tuple[list[Cells], int] | None:
    """The columns under the heading and their length, or None if the text is not regular."""
    width, stream = len(heading.names), io.BytesIO(text)
    if width < 2 or not separator.isascii() or separator in " +-./:" or separator.isalnum():
        return None
    for _ in range(heading.head[0][0] - 1):
        stream.readline()
    last = text[-1000:]
    body = _Body(text, stream.tell(), len(text) - len(last) + len(last.rstrip(b"\n")), separator, width)
    try:
        tail = list(records(body.last_lines(ROWS_SEEN), separator, []))
        sample = [cells for _, cells in (*heading.head, *tail)]
        is_whole = all(len(cells) == width and "".join(cells).strip() for cells in sample)
        if not is_whole or footer_start(tail) < len(tail):
            return None
        samples = list(zip(*sample, strict=True))
        words = {at for at, cells in enumerate(samples) if _holds_words(cells)}
        columns, rows = body.columns(list(map(_expected, samples)), words)
    except (_Irregular, InputError, pd.errors.ParserError, pd.errors.EmptyDataError):
        return None
    return None if _has_row(columns, [""] * width) or _has_row(columns, heading.header) else (columns, rows)


def _holds_words(sample: Sequence[str]) -> bool:
    """Whether pandas will take it for text unasked, which is quicker than being told."""
    return all(float_or_none(cell) is None and cell.lower() not in ("true", "false") for cell in set(sample))


def _expected(sample: Sequence[str]) -> _Expected | None:
    distinct = set(sample)
    gaps = {cell for cell in distinct if not cell[-1:].isdigit() and means_missing(cell)}
    plain = parse_plain(list(distinct - gaps)) if distinct - gaps and len(gaps) < 2 else None
    if plain is None:
        return None
    values, has_point = plain
    # Only the text shows whether 1.1 and 1.10 were merged, or whether whole numbers with gaps have a point.
    needs_text = len(np.unique(values)) <= MOST_CODES if has_point else bool(gaps)
    return None if needs_text else _Expected(has_point, "".join(gaps))


@dataclass(frozen=True)
class _Body:
    text: bytes
    start: int
    end: int
    separator: str
    width: int

    def last_lines(self, count: int) -> io.BytesIO:
        start = self.end
        for _ in range(count):
            start = max(self.text.rfind(b"\n", self.start, start), self.start - 1)
        return io.BytesIO(self.text[start + 1 : self.end])

    def columns(self, expected: list[_Expected | None], words: set[int]) -> tuple[list[Cells], int]:
        numbers = {at: own for at, own in enumerate(expected) if own}
        n_lines = self.text.count(b"\n", self.start, self.end) + 1
        values = {at: np.empty(n_lines, float if own.has_point else np.int64) for at, own in numbers.items()}
        texts = {at: _GrowingText() for at in range(self.width) if at not in numbers}
        rows = 0
        for block in self._blocks():
            frame = self._parsed(block, numbers, words)
            if frame.shape[1] != self.width:
                raise _Irregular
            rows += len(frame)
            for at in list(texts):
                if at not in words or pd.api.types.is_string_dtype(frame[at]):
                    texts[at].add(frame[at])
                else:
                    del texts[at]
            has_quoted_separators = self._check_rows(block, frame)
            is_whole = any(not numbers[at].has_point for at in values)
            codes = self._with_leading_zeros(block, has_quoted_separators) if is_whole else set()
            for at in list(values):
                part = frame[at].to_numpy()
                if _is_plain(part, numbers[at]) and (numbers[at].has_point or at not in codes):
                    values[at][rows - len(part) : rows] = part
                else:
                    del values[at]
        columns: dict[int, Cells] = {at: text.whole() for at, text in texts.items()}
        columns.update(self._texts(sorted(set(range(self.width)) - values.keys() - texts.keys())))
        for at in list(values):
            whole, own = values.pop(at)[:rows], numbers[at]
            gap = own.gap if own.gap and np.isnan(whole).any() else ""
            columns[at] = Plain(whole_if_all(whole), own.has_point, gap, partial(self._text, at))
        return [columns[at] for at in range(self.width)], rows

    def _text(self, at: int) -> Text:
        return self._texts([at])[at]

    def _texts(self, wanted: list[int]) -> dict[int, Text]:
        texts = {at: _GrowingText() for at in wanted}
        for block in self._blocks() if wanted else ():
            frame = self._parsed(block, {}, set(), wanted)
            for at, text in texts.items():
                text.add(frame[at])
        return {at: text.whole() for at, text in texts.items()}

    def _blocks(self) -> Iterator[bytes]:
        start, size = self.start, max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * self.width)
        while start < self.end:
            end = self.text.find(b"\n", start + size, self.end) + 1 or self.end
            yield self.text[start:end]
            start = end

    def _parsed(
        self, block: bytes, numbers: dict[int, _Expected], words: set[int], only: list[int] | None = None
    ) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(block),
            sep=self.separator,
            header=None,
            usecols=only,
            dtype={at: object for at in range(self.width) if at not in numbers and at not in words},
            na_values={at: [own.gap] for at, own in numbers.items() if own.has_point},
            keep_default_na=False,
            # It slows the tokenizer down.
            skipinitialspace=self._has_initial_space(block),
            skip_blank_lines=False,
            low_memory=False,
            **_EXACTLY,
        )

    def _has_initial_space(self, block: bytes) -> bool:
        if b" " not in block:
            return False
        content = np.frombuffer(block, np.uint8)
        before = content[np.flatnonzero(content[1:] == ord(" "))]
        return block.startswith(b" ") or bool(((before == ord(self.separator)) | (before == ord("\n"))).any())

    def _check_rows(self, block: bytes, frame: pd.DataFrame) -> bool:
        """pandas fills short lines and joins quoted ones silently. Returns whether cells hold separators."""
        content = np.frombuffer(block, np.uint8)
        lines = np.count_nonzero(content[:-1] == ord("\n")) + 1
        spare = np.count_nonzero(content == ord(self.separator)) - lines * (self.width - 1)
        inside = 0
        if b'"' in block:
            words = (frame[at].dropna() for at, kind in frame.dtypes.items() if kind.kind == "O")
            inside = sum("".join(map(str, column.tolist())).count(self.separator) for column in words)
        if lines != len(frame) or spare != inside:
            raise _Irregular
        return inside > 0

    def _with_leading_zeros(self, block: bytes, has_quoted_separators: bool) -> set[int]:
        """The columns that may have a cell such as 007."""
        content = np.frombuffer(b"".join((b"\n", block, b"\n")), np.uint8)
        steps = range(0, len(block), _CACHED_BYTES)
        zeros = np.concatenate([at + _leading_zeros(content[at : at + _CACHED_BYTES + 2]) for at in steps])
        if not len(zeros):
            return set()
        if has_quoted_separators:
            return set(range(self.width))
        starts = np.flatnonzero((content == ord(self.separator)) | (content == ord("\n")))
        return set(np.unique((np.searchsorted(starts, zeros, "right") - 1) % self.width).tolist())


def _leading_zeros(content: NDArray[np.uint8]) -> NDArray[np.intp]:
    """The positions of the bytes that stand before one."""
    # In ASCII, the digits stand together with the marks inside numbers, dates and times: -./0123456789:
    goes_on = content[:-2] - np.uint8(ord("-")) <= ord(":") - ord("-")
    is_digit = content[2:] - np.uint8(ord("0")) < 10
    return np.flatnonzero((content[1:-1] == ord("0")) & is_digit & ~goes_on)


def _is_plain(values: NDArray[Any], expected: _Expected) -> bool:
    if values.dtype.kind not in ("if" if expected.has_point else "i"):
        return False
    return not (np.fmax.reduce(values) >= EXACT_INTEGERS or np.fmin.reduce(values) <= -EXACT_INTEGERS)


class _GrowingText:
    def __init__(self) -> None:
        self._joined: list[str] = []
        self._positions: list[NDArray[np.int32]] = []
        self._pieces = 0

    def add(self, cells: pd.Series) -> None:
        codes, uniques = cells.factorize()
        distinct = uniques.tolist()
        if codes.min() < 0 or max(map(len, distinct)) > csv.field_size_limit():
            raise _Irregular
        self._joined.append("\0".join(distinct))
        self._positions.append((codes + self._pieces).astype(np.int32))
        self._pieces += len(distinct)

    def whole(self) -> Text:
        return Text("\0".join(self._joined), np.concatenate(self._positions))


def _has_row(columns: list[Cells], row: list[str]) -> bool:
    """Whether some row may be this one, apart from spaces."""
    if len(row) != len(columns):
        return False
    alike: Any = True
    # Numbers first, since they rule it out soonest.
    for cells, wanted in sorted(zip(columns, row, strict=True), key=lambda pair: isinstance(pair[0], Text)):
        if isinstance(cells, Text):
            alike = alike & cells.per_row(np.array([p.strip() == wanted.strip() for p in cells.pieces()]))
        elif (number := float_or_none(wanted)) is None or np.isnan(number):
            alike = alike & np.isnan(cells.values) & (wanted.strip() == cells.gap)
        else:
            alike = alike & (cells.values == number)
        if not alike.any():
            return False
    return True
