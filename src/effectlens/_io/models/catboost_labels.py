"""Spelling category columns as a CatBoost model knows them.

The model keeps hashes and no labels, and treats any other string as unseen without a word. So each
spelling is tried on a few rows: a known one changes the prediction from that for a made-up label.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from effectlens._io.models.levels import is_blank, present_values, recode
from effectlens._io.notes import note, quoted
from effectlens._io.tables.labels import BOOLEAN_WORDS, tidy

_PROBE_ROWS = 24
_MOST_PROBED_LEVELS = 200
_MADE_UP = "\x1fno such level"
# CatBoost refuses missing categories, so whoever trained the model filled in one of these.
_FILLERS = ("nan", "NA", "", "None", "missing", "Missing", "unknown", "Unknown", "NaN", "<NA>", "-999", "-1")


def as_strings(column: pd.Series) -> pd.Series:
    labels = {value: _spell(value) for value in present_values(column)}
    return recode(column, labels, list(dict.fromkeys(labels.values())))


def respell(model: Any, X: pd.DataFrame, name: str, notes: list[str]) -> pd.Series:
    """The column `name` of X, which is in the model's order, with every row given a label."""
    column = X[name]
    values = present_values(column)
    options = {value: _spellings(value) for value in column.value_counts().index[:_MOST_PROBED_LEVELS]}
    known = _known(model, X, name, [*_FILLERS, *(text for texts in options.values() for text in texts)])
    labels = {
        value: next((text for text in options.get(value, ()) if text in known), value) for value in values
    }
    unseen = [value for value in options if labels[value] not in known and not is_blank(value)]
    # Of two levels, the trees need to name only one; an unused column names none.
    is_used = (
        bool(known) or model.get_feature_importance(type="PredictionValuesChange")[list(X).index(name)] > 0
    )
    if is_used and len(unseen) > (len(values) == 2):
        notes.append(note("like_unseen", values=quoted(unseen, 5), name=name))
    levels = list(dict.fromkeys(labels[value] for value in column.cat.categories if value in labels))
    result = recode(column, labels, levels)
    if result.isna().any():
        free = [filler for filler in _FILLERS if filler not in levels or is_blank(filler)]
        filler = next((filler for filler in free if filler in known), _FILLERS[0])
        notes.append(note("filler", name=name, filler=filler))
        result = result.cat.set_categories(list(dict.fromkeys([*levels, filler]))).fillna(filler)
    return result


def _spell(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _spellings(label: str) -> list[str]:
    """The label as written, then as pandas would have read it before training."""
    plain = tidy(label)
    spellings = [label, plain, f" {plain}"]
    if plain.lower() in ("true", "false"):
        truth = plain.lower() == "true"
        words = [word for word, value in BOOLEAN_WORDS.items() if value == truth]
        spellings += [*map(str.capitalize, words), *words, *map(str.upper, words), str(int(truth))]
    if (whole := plain.removesuffix(".0")).isdecimal() and len(whole) < 20:
        spellings += [str(int(whole)), f"{int(whole)}.0"]
    return spellings + list(_FILLERS) * is_blank(label)


def _known(model: Any, X: pd.DataFrame, name: str, candidates: Sequence[str]) -> set[str]:
    labels = [_MADE_UP, *dict.fromkeys(candidates)]
    rows = np.linspace(0, len(X) - 1, min(len(X), _PROBE_ROWS)).astype(int)
    probe = X.iloc[np.tile(rows, len(labels))].astype(object)
    for position in model.get_cat_feature_indices():
        probe.isetitem(
            position, probe.iloc[:, position].map(lambda label: _MADE_UP if pd.isna(label) else label)
        )
    probe[name] = np.repeat(np.array(labels, dtype=object), len(rows))
    margins = model.predict(probe.to_numpy(), prediction_type="RawFormulaVal").reshape(len(labels), -1)
    return {label for label, margin in zip(labels, margins, strict=True) if (margin != margins[0]).any()}
