"""One table for several saved models, each of which may want its own columns and spellings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from effectlens._data.table import PandasTable
from effectlens._io.dataset import Dataset
from effectlens._io.models.inputs import trained_names
from effectlens._io.notes import UnusedNote, quoted
from effectlens._io.tables.labels import find_columns
from effectlens._messages import message
from effectlens._messages.several import notes_of_models
from effectlens._models.columns import model_positions
from effectlens._models.respelt import Respelt


def shared_dataset(datasets: dict[str, Dataset]) -> tuple[Dataset, dict[str, Any]]:
    """From each model's dataset of the same table: one with the columns of all, and models that take it."""
    # A model that knows its classes by their labels has the target that the others are matched to.
    lead = max(
        datasets.values(), key=lambda dataset: dataset.y is not None and dataset.y.dtype.kind not in "iuf"
    )
    table = lead.table
    frames = {name: _as_in_table(dataset) for name, dataset in datasets.items()}
    versions = {name: [frame[name] for frame in frames.values() if name in frame] for name in table}
    X = pd.DataFrame(
        {name: _shared(table[name], candidates) for name, candidates in versions.items() if candidates}
    )
    # What no model uses is told once.
    told = {name: [n for n in each.notes if not isinstance(n, UnusedNote)] for name, each in datasets.items()}
    notes = notes_of_models(told)
    if unused := [name for name in table if name not in X and (lead.y is None or name != lead.y.name)]:
        notes.append(message("compare.unused_by_all", names=quoted(unused)))
    models = {}
    for name, dataset in datasets.items():
        frame = frames[name]
        spellings = {c: _spelling(X[c], frame[c]) for c in frame if not _is_same(X[c], frame[c])}
        models[name] = dataset.model
        if spellings or not _finds_its_columns(dataset, frame, X):
            order = model_positions(dataset.model, PandasTable(dataset.X))
            names = {frame.columns[at]: dataset.X.columns[at] for at in order}
            models[name] = Respelt(dataset.model, names, spellings)
        if spellings:
            respelt = message("compare.respelt", features=tuple(spellings))
            notes.append(message("compare.of_models", names=(name,), note=respelt))
    return replace(lead, X=X, notes=tuple(notes)), models


def _as_in_table(dataset: Dataset) -> pd.DataFrame:
    return dataset.X.set_axis(find_columns(dataset.X.columns, list(dataset.table.columns), "model"), axis=1)


def _finds_its_columns(dataset: Dataset, frame: pd.DataFrame, X: pd.DataFrame) -> bool:
    """By their names, or for a model without any, because the table has no others."""
    has_names = trained_names(dataset.model)[0] is not None
    return frame.columns.equals(dataset.X.columns if has_names else X.columns)


def _is_same(first: pd.Series, second: pd.Series) -> bool:
    """Levels in another order have other codes, which some models go by."""
    levels = [list(getattr(version.dtype, "categories", ())) for version in (first, second)]
    return first.equals(second) and levels[0] == levels[1]


def _shared(as_read: pd.Series, versions: Sequence[pd.Series]) -> pd.Series:
    """One model's version from which every other follows, if it can be with missing values left missing."""

    def decides_all(version: pd.Series) -> bool:
        together = pd.concat([version, *versions], axis=1, ignore_index=True)
        return len(together.drop_duplicates()) == version.nunique(dropna=False)

    if all(_is_same(versions[0], other) for other in versions[1:]):
        return versions[0]
    return max(filter(decides_all, versions), key=lambda version: version.isna().sum(), default=as_read)


def _spelling(shared: pd.Series, version: pd.Series) -> pd.Series:
    first = ~shared.duplicated()
    return version[first].set_axis(pd.Index(shared[first], dtype=object))
