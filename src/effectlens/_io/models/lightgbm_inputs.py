"""Which column each of LightGBM's lists of levels belongs to.

The lists are saved in column order but without names, and an ordered category is saved as if it were a
number. So the lists are aligned with the columns by how well they fit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import InputError, listing
from effectlens._io.models.inputs import Input, lightgbm_ranges
from effectlens._io.models.levels import is_blank, match_levels, present_values
from effectlens._types import Floats

_SAMPLE_VALUES = 300


def lightgbm_inputs(booster: Any, columns: Sequence[pd.Series]) -> list[Input]:
    ranges = lightgbm_ranges(booster)
    inputs = [
        Input("number", None if seen == "none" or seen[0] == "[" else [int(code) for code in seen.split(":")])
        for seen in ranges
    ]
    lists = booster.pandas_categorical or []
    if not lists:
        return inputs
    samples = [[v for v in present_values(column)[:_SAMPLE_VALUES] if not is_blank(v)] for column in columns]
    fits = np.array([[_fit(levels, *pair) for pair in zip(samples, ranges, strict=True)] for levels in lists])
    owners = _align(fits)
    if owners is None:
        raise InputError(
            "The model's category levels fit none of the table's columns: "
            f"{listing([levels[:3] for levels in lists], 4)}. Give the table that it was trained on."
        )
    from_the_end = [len(columns) - 1 - at for at in reversed(_align(fits[::-1, ::-1]) or [])]
    for levels, owner, rival in zip(lists, owners, from_the_end, strict=True):
        # Levels 0, 1, 2... equal their codes, so it does not matter whose they are.
        if (
            owner != rival
            and levels != list(range(len(levels)))
            and {ranges[owner], ranges[rival]} != {"none"}
        ):
            raise InputError(
                f"The model's levels {listing(levels, 5)} could belong to {columns[owner].name!r} or to "
                f"{columns[rival].name!r}. Use effectlens from Python, with the frame that it was trained on."
            )
        inputs[owner] = Input("category", levels, ordered=ranges[owner].startswith("["))
    return inputs


def _fit(levels: list[Any], values: list[Any], trained_range: str) -> float:
    share = len(match_levels(values, levels)) / max(len(values), 1)
    is_text = any(isinstance(value, str) for value in values)
    if trained_range == "none":
        return share + is_text
    codes = [float(code) for code in trained_range.strip("[]").split(":")]
    if not trained_range.startswith("["):
        # Integer columns can be declared categorical too; they have no list, and no value fits one.
        return 2 * share + is_text + 0.5 if max(codes) < len(levels) else -np.inf
    if (values and not share) or not all(code.is_integer() and 0 <= code < len(levels) for code in codes):
        return -np.inf
    # Numbers beyond the trained range suggest that the model saw their codes instead.
    is_beyond = any(isinstance(value, int | float) and not codes[0] <= value <= codes[-1] for value in values)
    return share + is_text + 0.25 * is_beyond


def _align(fits: Floats) -> list[int] | None:
    """Per list a column, in rising order, with the best total fit. Ties go to the earlier column."""
    lists, columns = fits.shape
    totals = np.empty_like(fits)
    before = np.zeros(columns)
    for row in range(lists):
        totals[row] = np.round(before + fits[row], 9)
        before = np.concatenate([[-np.inf], np.maximum.accumulate(totals[row])[:-1]])
    if not np.isfinite(totals[-1].max()):
        return None
    owners = [columns]
    for row in reversed(range(lists)):
        owners.append(int(totals[row, : owners[-1]].argmax()))
    return owners[:0:-1]
