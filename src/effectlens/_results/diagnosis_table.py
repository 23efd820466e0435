"""A diagnosis as it prints: the top of its ranking, with a group's members under their group."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from effectlens._messages import Message, message
from effectlens._results.contrast_table import in_cells, rows_text, without_blanks
from effectlens._results.contrasts import Contrast, leading
from effectlens._results.diagnosis import CODES, Diagnosis, FeatureDiagnosis
from effectlens._results.formatting import places_for, written
from effectlens._results.importance import TOP, FeatureImportance
from effectlens._results.together import Together
from effectlens._results.top import EVERY, FEW, left_out
from effectlens._types import Label

_TITLES = {"move": "contrast", "interval": "95% interval"}
_SHARES = ("size", "dependence", "extrapolation")
_COLUMNS = (
    *("feature", "output", "importance", "move", "rows", "estimate", "interval", "model"),
    *("verdict", "recommended", *_SHARES, "warnings"),
)


def top_table(diagnosis: Diagnosis, top: int | None) -> tuple[pd.DataFrame, Message | None]:
    ranking, top = diagnosis.importance.ranking, top or TOP
    most = EVERY if top == EVERY else FEW
    rows = [row for place in range(min(top, len(ranking))) for row in _rows(diagnosis, place, most)]
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=object).fillna("")
    table = table.drop(columns=["output"] * (len(diagnosis.effects.outputs) == 1))
    # Names are flush left, so that members stand out as indented.
    table["feature"] = table["feature"].str.ljust(max(map(len, table["feature"]), default=0))
    members = sum(len(entry.members[most:]) for entry in ranking[:top])
    rest = left_out([entry.features for entry in ranking[top:]], members=members)
    return without_blanks(table).rename(columns=_TITLES), rest


def _rows(diagnosis: Diagnosis, place: int, most: int) -> Iterator[dict[str, Any]]:
    ranking = diagnosis.importance.ranking
    entry, lines = ranking[place], diagnosis.ranking[place :: len(ranking)]
    named = {"feature": _name(entry.features), "importance": _importance(entry, ranking[0])}
    if not entry.members:
        yield from (named | _verdict(diagnosis.feature(entry.feature, output=line.output)) for line in lines)
        return
    for line in lines:
        moves = [
            contrast
            for contrast in diagnosis.contrasts.entries
            if isinstance(line.feature, Together)
            and (contrast.feature, contrast.output) == (line.feature, line.output)
        ]
        yield named | {"output": str(line.output)} | (_numbers(leading(moves)) if moves else {})
    for member in entry.members[:most]:
        for line in lines:
            yield {"feature": f"  {member.feature}"} | _verdict(
                diagnosis.feature(member.feature, output=line.output)
            )


def _name(features: tuple[Label, ...]) -> str:
    """A group's contrast is that of its first member."""
    if len(features) > FEW:
        return message("contrasts.with_partners", leader=features[0], others=len(features) - 1)
    return ", ".join(map(str, features))


def _importance(entry: FeatureImportance, first: FeatureImportance) -> str:
    """The data's with its interval, or else the model's. Rounded alike, so that the order shows."""
    places = places_for(first.size, 3)
    estimate, lower, upper, model = (
        written(size or 0.0, places) for size in (entry.estimate, entry.lower, entry.upper, entry.model)
    )
    return f"{model} (model)" if entry.estimate is None else f"{estimate} ({lower} to {upper})"


def _numbers(contrast: Contrast) -> dict[str, str]:
    return in_cells(contrast, "en") | {"rows": rows_text(contrast)}


def _verdict(entry: FeatureDiagnosis) -> dict[str, str]:
    shares = {name: f"{share:.2f}" for name in _SHARES if (share := getattr(entry, name)) is not None}
    return {
        "output": str(entry.output),
        **(_numbers(entry.contrast) if entry.contrast else {}),
        "verdict": entry._label,
        "recommended": entry.recommended,
        **shares,
        "warnings": ", ".join(code for code in CODES if code in entry.warnings),
    }
