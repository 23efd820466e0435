"""The file of every contrast."""

from collections.abc import Mapping, Sequence

import numpy as np

from effectlens._messages import text
from effectlens._report.phrases import Phrases, columns_of
from effectlens._report.pictures import data_and_model
from effectlens._report.sheets import Sheet
from effectlens._report.wording import as_text, say
from effectlens._results.contrast_table import group_text
from effectlens._results.contrasts import Contrast, Contrasts
from effectlens._results.report import Report
from effectlens._types import Floats, Label


def contrast_sheet(
    phrases: Phrases,
    contrasts: Sequence[Contrast],
    labels: Mapping[str, Sequence[str]],
    models: Sequence[tuple[str, Floats]],
) -> Sheet:
    """With further `labels` by the key of their heading, and each model's numbers in the page's units."""
    language, units = phrases.language, phrases.units
    figures, sheet = [units.figures(contrast) for contrast in contrasts], Sheet("", language)
    separator = text("notes.separator", language)
    usual: dict[str, Sequence[str]] = {
        "feature": [separator.join(map(str, columns_of(contrast))) for contrast in contrasts],
        "move": [phrases.move(contrast) for contrast in contrasts],
        "measure": [
            units.axis("change", c.output, unit=row.unit) for c, row in zip(contrasts, figures, strict=True)
        ],
    }
    for key, texts in (*usual.items(), *labels.items()):
        if any(texts):
            sheet.add_labels(say(f"column_{key}"), [as_text(cell, language) for cell in texts])
    sheet.add_numbers(say("column_data"), data_and_model(figures, language)[0])
    for name, values in models:
        sheet.add_numbers(name, values)
    sheet.add_counts([contrast.rows for contrast in contrasts])
    return sheet


def all_effects(report: Report, phrases: Phrases) -> Sheet:
    """Of single features, of joint moves and within the groups of `by`, in the ranking's order."""
    diagnosis, joints, grouped = report.diagnosis, report.joint_contrasts, report.group_contrasts
    further = [c for c in (joints.entries if joints else ()) if c.feature not in diagnosis.contrasts.features]
    contrasts = [*diagnosis.contrasts.entries, *further, *(grouped.entries if grouped else ())]
    verdicts: dict[tuple[Label, ...], str] = {
        (entry.feature, entry.output, None): entry._title for entry in diagnosis.entries
    }
    labels = {
        "group": [_group(grouped, contrast, report.language) for contrast in contrasts],
        "verdict": [verdicts.get((c.feature, c.output, c.group), "") for c in contrasts],
    }
    model = np.array([phrases.units.figures(contrast).model for contrast in contrasts])
    return contrast_sheet(phrases, contrasts, labels, [(say("column_model"), model)])


def _group(grouped: Contrasts | None, contrast: Contrast, language: str) -> str:
    if grouped is None or contrast.group is None:
        return ""
    group = group_text(grouped, contrast.group, language)
    return say("group_unnamed" if grouped.by is None else "group", by=str(grouped.by), group=group)
