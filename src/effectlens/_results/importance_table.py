"""An `Importance` as text, rounded to what its intervals allow."""

import pandas as pd

from effectlens._errors import InputError, unknown
from effectlens._messages import LANGUAGES, message, text
from effectlens._results.contrast_table import subject_text
from effectlens._results.formatting import name_text, places_for, written
from effectlens._results.importance import FeatureImportance, Importance
from effectlens._results.text_table import TextTable

_LONGEST_NAME = 45


def heading(result: Importance, language: str) -> str:
    """What the numbers are."""
    loss = result.loss and message(f"importance.{result.loss}")
    return text(f"importance.{result.method}", language, subject=subject_text(result, language), loss=loss)


def entry_name(entry: FeatureImportance, language: str) -> str:
    """A long group goes by its leader."""
    name, (leader, *others) = name_text(entry.feature, language), entry.features
    if len(name) <= _LONGEST_NAME or len(others) < 2:
        return name
    return text("contrasts.with_partners", language, leader=leader, others=len(others))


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
    if language not in LANGUAGES:
        raise unknown("language", language, LANGUAGES)
    rows, with_model = [], shows_model(result)
    for entry in top_entries(result, top):
        (estimate, low, high, model), chance = number_texts(result, entry), entry.p_value
        rows.append(
            {
                "feature": entry_name(entry, language),
                "estimate": estimate,
                "interval": low and text("contrasts.between", language, low=low, high=high),
                "p": "" if chance is None else "<0.001" if chance < 0.001 else f"{chance:.3f}",
                "model": model * with_model,
            }
        )
    table: pd.DataFrame = TextTable(rows, dtype=object)
    table = table.loc[:, (table != "").any()]
    level = f"{100 * result.level:g}"
    return table.rename(columns=lambda name: text(f"contrasts.column_{name}", language, level=level))


def footnotes(result: Importance, language: str, top: int | None) -> list[str]:
    """What the top leaves out: the members of long groups, and the other entries."""
    shown = top_entries(result, top)
    lines = [
        text("importance.members", language, group=name, members=entry.features)
        for entry in shown
        if (name := entry_name(entry, language)) != name_text(entry.feature, language)
    ]
    if rest := result.ranking[len(shown) :]:
        estimate, _, _, model = number_texts(result, rest[0])
        key = "importance.left_out" if estimate or model else "importance.left_out_unknown"
        lines.append(text(key, language, count=len(rest), most=estimate or model))
    return lines
