"""Dates and numbers that reach a model as text, which leaves them without an axis."""

import re
import warnings

from pandas.tseries.api import guess_datetime_format

from effectlens._data.columns import CategoryColumn, Column
from effectlens._messages import Message, message

# Fewer levels than this are readable as they are.
_LEVELS_TRIED = 20


def unparsed_note(column: Column) -> Message | None:
    if not isinstance(column, CategoryColumn):
        return None
    levels = [level for level in column.levels if isinstance(level, str) and level]
    if len(levels) < _LEVELS_TRIED:
        return None
    tried = levels[:: len(levels) // _LEVELS_TRIED]
    # Whole numbers are as likely to be ids.
    if all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in tried) and any("." in text for text in tried):
        return message("files.text_numbers", feature=column.name, example=tried[0])
    if all(map(_is_date, tried)):
        return message("files.text_dates", feature=column.name, example=tried[0])
    return None


def _is_date(text: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        layout = guess_datetime_format(re.sub("[年月]", "-", text).replace("日", "")) or ""
    return layout not in ("", "%Y") or bool(re.match(r"\d\d?/\d\d?/\d\d\b", text))
