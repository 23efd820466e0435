"""Which of a model's labels a value in the table stands for."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from effectlens._io.tables.labels import BOOLEAN_WORDS, means_missing, narrow, tidy
from effectlens._io.tables.numbers import parse_number


def present_values(column: pd.Series) -> list[Any]:
    return column.dropna().drop_duplicates().tolist()


def is_blank(value: object) -> bool:
    return isinstance(value, str) and means_missing(tidy(value))


def meaning(value: Any, booleans: bool = True) -> Hashable:
    """Equal for 1, 1.0, "01", True and "yes", and for text that differs only in spaces or width."""
    if not isinstance(value, str):
        return value
    text = narrow(tidy(value))
    number = parse_number(text)
    if number and not number.unit and (literal := number.with_point or number.with_comma):
        return int(literal) if literal.isdigit() else float(literal)
    return BOOLEAN_WORDS.get(text.casefold(), text) if booleans else text


def match_levels(values: Iterable[Any], levels: Sequence[Any]) -> dict[Any, Any]:
    """The level for each value that has one: the same label, or else the only one that means the same."""
    exact = {level: level for level in levels}
    # Among grades A to F, an N is not another way to write F.
    booleans = {meaning(level) for level in levels} == {True, False}
    meanings = [meaning(level, booleans) for level in levels]
    counts = Counter(meanings)
    alike = {key: level for key, level in zip(meanings, levels, strict=True) if counts[key] == 1}
    matched = {}
    for value in values:
        if value in exact:
            matched[value] = exact[value]
        elif (key := meaning(value, booleans)) in alike:
            matched[value] = alike[key]
    return matched


def recode(
    column: pd.Series, labels: dict[Any, Any], levels: Sequence[Any], ordered: bool = False
) -> pd.Series:
    """A category column with these levels. Values that are not in `labels` become missing."""
    positions = {level: position for position, level in enumerate(levels)}
    codes, values = pd.factorize(column)
    lookup = [positions[labels[value]] if value in labels else -1 for value in values.tolist()]
    categories = pd.Categorical.from_codes(
        np.array([*lookup, -1])[codes], pd.Index(list(levels)), ordered=ordered
    )
    return pd.Series(categories, index=column.index, name=column.name)
