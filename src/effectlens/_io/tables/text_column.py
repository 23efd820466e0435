"""A column of words, as categories."""

import re
from collections import defaultdict

import pandas as pd

from effectlens._io.notes import note, quoted
from effectlens._io.tables.column import Column
from effectlens._io.tables.labels import MISSING_MARKERS, means_missing, narrow

_SUM = re.compile(
    r"((grand |sub-? ?)?totals?|(zwischen)?summe|gesamt)( ?\(.*\))?:?|.*[合小総] ?計", re.IGNORECASE
)
# What a word processor makes of quotes and dashes.
_TYPESET = str.maketrans("‘’“”–—", "''\"\"--")


def as_text(column: Column, not_missing: set[str], notes: list[str]) -> pd.Series:
    markers = MISSING_MARKERS.intersection(column.labels) - not_missing
    words = [label for label in column.labels if label not in markers]
    # Among EU and APAC, or US and DE, NA is a place.
    if "NA" in markers and len(words) > 1 and all(re.fullmatch("[A-Z]{2,5}", word) for word in words):
        markers -= {"NA"}
    column = _with_one_width(column.without(set(markers)), notes)
    if markers:
        notes.append(note("took_missing", labels=quoted(sorted(markers)), name=column.name))
    if kept := [label for label in column.labels if means_missing(label) and label not in not_missing]:
        notes.append(note("kept_level", labels=quoted(kept), name=column.name))
    # Not left out, since Total can be a level like any other.
    if sums := [at for at, label in enumerate(column.labels) if _SUM.fullmatch(narrow(label))]:
        notes.append(note("inner_total", name=column.name, example=column.example(sums[0])))
    # Not merged, since Aa and aa can be two genotypes.
    alike = defaultdict(list)
    for label in column.labels:
        alike[label.casefold().translate(_TYPESET).rstrip(".。")].append(label)
    if twins := next((labels for labels in alike.values() if len(labels) > 1), None):
        notes.append(note("twins", name=column.name, labels=quoted(twins)))
    return column.as_categories()


def _with_one_width(column: Column, notes: list[str]) -> Column:
    """A level typed in both full and half width takes its commoner spelling."""
    keys = [narrow(label) for label in column.labels]
    if len(set(keys)) == len(keys):
        return column
    commonest = {keys[at]: column.labels[at] for at in column.counts().argsort(kind="stable")}
    merged = [label for label, key in zip(column.labels, keys, strict=True) if commonest[key] != label]
    notes.append(note("merged_width", labels=quoted(merged, 3), name=column.name))
    return column.relabelled([commonest[key] for key in keys])
