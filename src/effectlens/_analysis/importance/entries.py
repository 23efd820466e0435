"""What is ranked: features, and groups of them that never overlap."""

from collections import Counter

from effectlens._data.columns import Column
from effectlens._errors import InputError
from effectlens._problem.study import Study


def named_entries(study: Study) -> list[tuple[Column, ...]]:
    """Exactly those that `features` named."""
    selection = study.selection
    if selection.pairs:
        raise InputError(
            "Importance is of a feature or of together(...), not of a pair. For pairs, use interactions."
        )
    entries = [*((column,) for column in selection.singles), *map(tuple, selection.joints)]
    counts = Counter(column.name for entry in entries for column in entry)
    if shared := [name for name, count in counts.items() if count > 1]:
        raise InputError(
            f"{shared[0]!r} is in two entries of features, but may be in only one. Ask in two calls."
        )
    return entries
