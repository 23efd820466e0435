"""CSV in which text stays text when a spreadsheet opens it."""

import re
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_text(value: Any) -> Any:
    runs_as_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if runs_as_formula else value


def to_csv(frame: pd.DataFrame) -> str:
    guarded = frame.copy()
    for name in frame.columns:
        if frame[name].dtype.kind == "O":
            guarded[name] = pd.Series(map(as_text, frame[name].tolist()), frame.index, dtype=object)
    return guarded.rename(columns=as_text).to_csv(index=False, lineterminator="\n")
