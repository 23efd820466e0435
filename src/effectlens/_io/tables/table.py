"""The steps from a file to a frame, in order."""

import os

import numpy as np
import pandas as pd

from effectlens._errors import InputError
from effectlens._io.notes import note, quoted
from effectlens._io.tables.column_types import type_columns
from effectlens._io.tables.delimited import split_text
from effectlens._io.tables.encoding import as_utf8
from effectlens._io.tables.layout import lay_out
from effectlens._io.tables.number_dates import from_digits, holds_day_numbers
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.parquet import is_parquet, read_parquet
from effectlens._io.tables.source import read_bytes
from effectlens._io.tables.workbook import is_workbook, read_sheet


def read_table(
    source: str | os.PathLike[str], options: ReadOptions | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """The table in a file, or in standard input for "-", and one sentence for each guess made.

    The content decides the format, whatever the suffix. Anything unreadable or ambiguous is an InputError.
    """
    options = options or ReadOptions()
    content = read_bytes(source)
    notes: list[str] = []
    if options.sheet is not None and not is_workbook(content):
        raise InputError("--sheet applies to workbooks, and this file is not one. Leave the flag out.")
    if is_parquet(content):
        frame = read_parquet(content, options, notes)
    else:
        if is_workbook(content):
            rows = read_sheet(content, options, notes)
        else:
            rows = split_text(as_utf8(content, options.encoding, notes), options.separator, notes)
        del content
        layout = lay_out(rows, options, notes)
        frame = type_columns(layout, rows.separator, options, notes)
        dated = {name: from_digits(frame[name]) for name in frame.columns if options.for_fitting}
        if names := [name for name, dates in dated.items() if dates is not None]:
            frame[names] = pd.DataFrame({name: dated[name] for name in names})
            notes.append(note("digit_dates", names=quoted(names)))
        if summed := _columns_ending_in_their_sum(frame):
            last = layout.row_numbers[-1]
            notes.append(note("total", unit=note(layout.unit), names=quoted(summed, 3), last=last))
        if serials := [name for name in frame.columns if holds_day_numbers(name, frame[name])]:
            notes.append(note("day_numbers", names=quoted(serials)))
    if frame.columns.empty:
        raise InputError("--drop leaves no columns.")
    return frame, notes


def _columns_ending_in_their_sum(frame: pd.DataFrame) -> list[str]:
    summed = []
    for name in frame.select_dtypes("number").columns:
        values = frame[name].to_numpy(dtype=float, na_value=0.0)
        with np.errstate(all="ignore"):
            is_sum = abs(values[:-1].sum() - values[-1]) < 1e-6 * abs(values[-1])
        if is_sum and np.count_nonzero(values) > 5 and values[-1] > values[:-1].max():
            summed.append(name)
    return summed
