"""Contrasts as text, rounded to what their intervals allow."""

import math
from collections.abc import Sequence

import pandas as pd

from effectlens._messages import check_language, text
from effectlens._results.contrasts import Contrast, Contrasts
from effectlens._results.formatting import name_text, value_texts
from effectlens._results.result import StudyResult
from effectlens._results.text_table import TextTable
from effectlens._results.together import Together, members_of
from effectlens._types import Label

_LONGEST_NAME, _MOST_DUMMIES = 45, 3


def dummies_of(contrast: Contrast) -> tuple[Label, ...]:
    """The 0/1 columns that a report read as one category, which has no name of the user's; or nothing."""
    columns: tuple[Label, ...] = getattr(contrast.feature, "members", ())[1:]
    return columns if contrast.move == "level" and {contrast.start, contrast.end} & set(columns) else ()


def dummy_texts(contrast: Contrast, language: str) -> list[str]:
    """Both ends, in the names of those columns."""
    columns = tuple(map(str, dummies_of(contrast)))
    every = columns if len(columns) <= _MOST_DUMMIES else (columns[0], "…", columns[-1])
    return [
        text("contrasts.dummy_set", language, column=level)
        if str(level) in columns
        else name_text(level, language)
        if level == text("plots.pool")
        else text("contrasts.dummies_unset", language, columns=every)
        for level in (contrast.start, contrast.end)
    ]


def move_text(contrast: Contrast, language: str) -> str:
    if dummies_of(contrast):
        start, end = dummy_texts(contrast, language)
    elif contrast.move == "level":
        start, end = (name_text(level, language) for level in (contrast.start, contrast.end))
    else:
        start, end = value_texts((contrast.start, contrast.end), language, minus="-")
    step = "" if contrast.step is None else value_texts([contrast.step], language, minus="-")[0]
    return text(f"contrasts.move_{contrast.move}", language, start=start, end=end, step=step)


def rows_text(contrast: Contrast) -> str:
    return f"{contrast.rows:,}" if contrast.rows is not None and contrast.move in ("level", "missing") else ""


def group_text(result: Contrasts, group: Label, language: str) -> str:
    if isinstance(group, tuple) and group not in result.groups:
        return text("contrasts.move_level", language, start=group[0], end=group[1])
    return str(group)


def number_texts(contrast: Contrast, values: Sequence[float | None]) -> list[str]:
    """To two digits of the interval's half-width, but to no more than four of the estimate."""
    sizes = (abs(v) for v in (contrast.estimate, contrast.model) if v and math.isfinite(v))
    size = max(sizes, default=abs(contrast.raw or 1.0))
    precision = size / 10
    if contrast.lower is not None and contrast.estimate is not None:
        precision = max(contrast.estimate - contrast.lower, size / 100)
    places = 1 - math.floor(math.log10(precision)) if math.isfinite(precision) else 2
    places = max(places, 0 if contrast.kind == "difference" else 2)

    def written(value: float) -> str:
        return (
            f"{value:.2e}" if places > 8 or abs(value) >= 1e12 else f"{round(value, places) + 0:,.{places}f}"
        )

    return ["" if value is None else written(value) for value in values]


def heading(result: Contrasts, language: str) -> str:
    """What the numbers are of."""
    return text(f"contrasts.{result.kind}", language, subject=subject_text(result, language))


def subject_text(result: StudyResult, language: str) -> str:
    target = result.target
    of_class = result.quantity in ("probability", "log-odds") and len(result.outputs) == 1
    if of_class and result.outputs[0] != "prediction":
        target = (
            result.outputs[0] if target in (None, result.outputs[0]) else f"{target} = {result.outputs[0]}"
        )
    named = "unnamed" if target is None else "of"
    return text(f"contrasts.{result.quantity.replace('-', '_')}_{named}", language, target=target)


def p_text(chance: float | None) -> str:
    return "" if chance is None or math.isnan(chance) else "<0.001" if chance < 0.001 else f"{chance:.3f}"


def estimate_cells(numbers: Sequence[str], chance: float | None, language: str) -> dict[str, str]:
    """`numbers` are the estimate, and its lower and upper limit."""
    estimate, low, high = numbers
    interval = low and text("contrasts.between", language, low=low, high=high)
    return {"estimate": estimate, "interval": interval, "p": p_text(chance)}


def in_cells(contrast: Contrast, language: str) -> dict[str, str]:
    *numbers, model = number_texts(
        contrast, (contrast.estimate, contrast.lower, contrast.upper, contrast.model)
    )
    return {
        "move": move_text(contrast, language) + "*" * contrast.on_overlap,
        **estimate_cells(numbers, contrast.p_value, language),
        "robustness": "" if contrast.robustness is None else f"{contrast.robustness:.0%}",
        "model": model,
    }


def without_blanks(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table != "").any()]


def headed(rows: Sequence[dict[str, str]], language: str, level: float, by: Label = None) -> pd.DataFrame:
    """The columns that hold anything, under their headings."""
    table, words = without_blanks(TextTable(rows, dtype=object)), {"by": by, "level": f"{100 * level:g}"}
    return table.rename(columns=lambda name: text(f"contrasts.column_{name}", language, **words))


def short_name(feature: Label, language: str) -> str:
    """A long group goes by its leader."""
    name, (leader, *others) = name_text(feature, language), members_of(feature)
    if len(name) <= _LONGEST_NAME or len(others) < 2:
        return name
    return text("contrasts.with_partners", language, leader=leader, others=len(others))


def as_table(
    result: Contrasts, language: str, entries: Sequence[Contrast] | None = None, *, with_rows: bool = False
) -> pd.DataFrame:
    """By default of all the entries. `with_rows` counts the rows behind each level."""
    check_language(language)
    rows = [
        {
            "output": str(entry.output) if len(result.outputs) > 1 else "",
            "feature": _in_table(entry, language, result),
            "move": "",
            "group": group_text(result, entry.group, language) if result.groups else "",
            "rows": rows_text(entry) * with_rows,
        }
        | in_cells(entry, language)
        | {"raw": number_texts(entry, [entry.raw])[0]}
        for entry in (result.entries if entries is None else entries)
    ]
    return headed(rows, language, result.level, result.by)


def _in_table(entry: Contrast, language: str, result: Contrasts) -> str:
    """A long group that came unasked goes by its leader, since a note lists its members."""
    if columns := dummies_of(entry):
        return ", ".join(map(str, columns))
    if isinstance(entry.feature, Together) and any(c.together == entry.feature for c in result.entries):
        return short_name(entry.feature, language)
    return name_text(entry.feature, language)


def as_sentence(contrast: Contrast) -> str:
    estimate, low, high, model = number_texts(
        contrast, (contrast.estimate, contrast.lower, contrast.upper, contrast.model)
    )
    parts = [f"data {estimate} ({low} to {high})"] * bool(estimate) + [f"model {model}"] * bool(model)
    where = "" if contrast.group is None else f" in {contrast.group}"
    kind = contrast.kind.replace("_", " ")
    return f"{contrast.feature}, {move_text(contrast, 'en')}{where} ({kind}): {', '.join(parts) or 'unknown'}"
