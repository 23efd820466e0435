"""An `Importance` as text, rounded to what its intervals allow."""

import pandas as pd

from effectlens._errors import InputError
from effectlens._messages import check_language, message, text
from effectlens._results.contrast_table import estimate_cells, headed, short_name, subject_text
from effectlens._results.formatting import name_text, places_for, written
from effectlens._results.importance import FeatureImportance, Importance


def heading(result: Importance, language: str) -> str:
    """What the numbers are."""
    loss = result.loss and message(f"importance.{result.loss}")
    return text(f"importance.{result.method}", language, subject=subject_text(result, language), loss=loss)


def top_entries(result: Importance, top: int | None) -> tuple[FeatureImportance, ...]:
    if top is not None and (not pd.api.types.is_integer(top) or top < 1):
        raise InputError(f"Expected top as a number of entries, or None for all; got {top!r:.60}.")
    return result.ranking[:top]


def shows_model(result: Importance) -> bool:
    """Not where the estimate is the model's own."""
    return any(entry.model not in (None, entry.estimate) for entry in result.ranking)


def number_texts(result: Importance, entry: FeatureImportance) -> list[str]:
    """Estimate, limits and model: to two digits of the half-width, but no finer than the largest needs."""
    precision = abs(entry.size) / 10
    if entry.lower is not None and entry.upper is not None:
        precision = max((entry.upper - entry.lower) / 2, abs(entry.size) / 100)
    places = max(places_for(max(precision, abs(result.ranking[0].size) / 2000), 2), 0)
    numbers = (entry.estimate, entry.lower, entry.upper, entry.model)
    return ["" if value is None else written(value, places, minus="-") for value in numbers]


def as_table(result: Importance, language: str, top: int | None) -> pd.DataFrame:
    check_language(language)
    rows, with_model = [], shows_model(result)
    for entry in top_entries(result, top):
        *numbers, model = number_texts(result, entry)
        cells = estimate_cells(numbers, entry.p_value, language)
        rows.append({"feature": short_name(entry.feature, language), **cells, "model": model * with_model})
    return headed(rows, language, result.level)


def footnotes(result: Importance, language: str, top: int | None) -> list[str]:
    """What the top leaves out: the members of long groups, and the other entries."""
    shown = top_entries(result, top)
    lines = [
        text("importance.members", language, group=name, members=entry.features)
        for entry in shown
        if (name := short_name(entry.feature, language)) != name_text(entry.feature, language)
    ]
    if rest := result.ranking[len(shown) :]:
        estimate, _, _, model = number_texts(result, rest[0])
        key = "importance.left_out" if estimate or model else "importance.left_out_unknown"
        lines.append(text(key, language, count=len(rest), most=estimate or model))
    return lines
