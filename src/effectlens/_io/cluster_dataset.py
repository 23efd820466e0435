"""A dataset whose rows are on a cluster.

A sample is prepared like any table. What became of its values is then repeated on every partition.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from effectlens._dask.frames import cut_up
from effectlens._dask.partition_types import conformed
from effectlens._dask.partitions import columns_of, labels
from effectlens._dask.study import planning_rows
from effectlens._dask.table import DaskTable
from effectlens._errors import InputError
from effectlens._io.dataset import Dataset
from effectlens._io.models import match_model, match_target
from effectlens._io.models.default_model import OTHER_LEVEL
from effectlens._io.models.levels import present_values
from effectlens._io.notes import quoted
from effectlens._io.tables.folder import read_folder
from effectlens._io.tables.labels import find_columns
from effectlens._io.tables.options import ReadOptions
from effectlens._messages import message
from effectlens._problem.options import Options

_MOST_SAMPLE_ROWS = 200_000
_PARTITIONS_PER_THREAD = 4


def spread(dataset: Dataset, client: Any) -> Dataset:
    """A dataset that is in memory, with X cut into partitions."""
    count = _PARTITIONS_PER_THREAD * max(1, sum(client.nthreads().values()))
    return replace(dataset, X=cut_up(dataset.X, count), sample=dataset)


@dataclass
class Folder:
    """`read_sample` stands in for `read_table`, and `widened` then extends the dataset to all the rows."""

    source: str
    target: str | None
    options: Options

    def read_sample(self, reading: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
        notes: list[str] = []
        self._frame = frame = read_folder(self.source, reading, notes)
        if frame.columns.empty:
            raise InputError("--drop leaves no columns.")
        if self.target is not None:
            (target,) = find_columns([self.target], list(frame.columns), "--target")
            self._frame = mapped(frame, partial(pd.DataFrame.dropna, subset=[target]), frame._meta)
        size, seed = min(_MOST_SAMPLE_ROWS, planning_rows(len(frame.columns))), self.options.random_state
        total = DaskTable.counted(frame, {}, self.options).n_rows
        self._table = DaskTable.counted(self._frame, {}, self.options)
        survey = self._table.survey(size, {})
        if lacking := total - survey.n_rows:
            notes.append(message("files.no_target", rows=lacking, total=total, target=target))
        if size < survey.n_rows:
            notes.append(message("dask.prepared", rows=size, total=survey.n_rows, seed=seed))
        sample = survey.sample(survey.dtypes(self._table.partitions), size, seed)
        return columns_of(sample, "X", frame.columns).reset_index(drop=True), notes

    def widened(self, dataset: Dataset, model_was_given: bool) -> Dataset:
        table, X, y = dataset.table, dataset.X, dataset.y
        sources = find_columns(X.columns, list(table.columns), "model")
        recoded = [s for s, name in zip(sources, X, strict=True) if not _is_plain(table[s], X[name])]
        classes = [str(y.name)] if y is not None and dataset.task == "classification" else []
        others = self._values_beyond(table, [*recoded, *classes])
        notes = list(dataset.notes)
        before = table[sources]
        if model_was_given and any(others[name] for name in recoded):
            before = _with_rows_for(before, {name: others[name] for name in recoded})
            X, more = match_model(before, dataset.model)
            notes += more
        steps: dict[str, _Step] = {}
        for label, source, name in zip(labels("X", len(sources)), sources, X, strict=True):
            if source not in recoded:
                steps[label] = _Cast(source, X[name].dtype)
            elif model_was_given:
                steps[label] = _Lookup.of(before[source], X[name])
            else:
                steps[label] = _with_new_levels(_Lookup.of(before[source], X[name]), others[source])
        if y is not None:
            steps["y"] = _Cast(str(y.name), np.dtype(float))
            if classes:
                steps["y"] = _class_step(dataset, others[classes[0]], model_was_given, notes)
        if dataset.weights is not None:
            steps["weights"] = _Cast(str(dataset.weights.name), np.dtype(float))
        meta = pd.DataFrame({label: step(table.iloc[:0]) for label, step in steps.items()})
        rows = mapped(self._frame, partial(_prepared, steps), meta)
        held = labels("X", len(sources))
        return replace(
            dataset,
            X=rows[held].rename(columns=dict(zip(held, X.columns, strict=True))),
            y=None if y is None else rows["y"].rename(y.name),
            weights=None if dataset.weights is None else rows["weights"],
            table=self._frame,
            notes=tuple(dict.fromkeys(notes)),
            sample=dataset,
        )

    def _values_beyond(self, sample: pd.DataFrame, names: list[str]) -> dict[str, list[Any]]:
        """For each column, the values that only rows outside the sample have. None is a missing one."""
        if not names or len(sample) == self._table.n_rows:
            return {name: [] for name in names}
        label_of = dict(zip(sample.columns, labels("X", sample.shape[1]), strict=True))
        known = {label_of[name]: set(_distinct(sample[name])) for name in names}
        find = partial(_new_values, known)
        table, progress = self._table, self.options.progress
        found = table.runner.reduce(table.partitions, find, "Reading", progress, _all_values)
        return {name: found[label_of[name]] for name in names}


def mapped(collection: Any, function: Callable[[Any], Any], meta: Any) -> Any:
    return collection.map_partitions(function, meta=meta, enforce_metadata=False)


def _distinct(column: pd.Series) -> list[Any]:
    return present_values(column) + [None] * bool(column.isna().any())


def _new_values(known: dict[str, set[Any]], part: pd.DataFrame, number: int) -> dict[str, list[Any]]:
    return {label: [v for v in _distinct(part[label]) if v not in seen] for label, seen in known.items()}


def _all_values(left: dict[str, list[Any]], right: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {label: list(dict.fromkeys(seen + right[label])) for label, seen in left.items()}


def _is_plain(before: pd.Series, after: pd.Series) -> bool:
    return before.dtype.kind in "biufmM" and after.dtype.kind in "biufmM"


def _with_rows_for(sample: pd.DataFrame, values: dict[str, list[Any]]) -> pd.DataFrame:
    """The sample, then copies of its first row that carry these values."""
    rows = np.append(np.arange(len(sample)), np.zeros(max(map(len, values.values())), np.intp))
    frame = sample.iloc[rows].reset_index(drop=True)
    for name, levels in values.items():
        column = frame[name].tolist()
        column[len(sample) : len(sample) + len(levels)] = levels
        is_labels = isinstance(sample[name].dtype, pd.CategoricalDtype)
        frame[name] = pd.Series(column, dtype="category" if is_labels else None) if levels else frame[name]
    return frame


@dataclass(frozen=True)
class _Cast:
    source: str
    dtype: Any

    def __call__(self, part: pd.DataFrame) -> pd.Series:
        column = part[self.source]
        if self.dtype.kind == "f" or (self.dtype.kind in "biu" and column.dtype != self.dtype):
            # Whole numbers in the sample may have fractions or gaps elsewhere.
            numbers = pd.Series(column.to_numpy(float, na_value=np.nan), index=column.index)
            return numbers.astype(self.dtype) if self.dtype.kind == "f" else numbers
        return conformed(column, self.dtype)


@dataclass(frozen=True)
class _Lookup:
    source: str
    # For each value, its row in `outcomes`. The key None is a missing value.
    places: dict[Any, int]
    outcomes: pd.Series

    @classmethod
    def of(cls, before: pd.Series, after: pd.Series) -> "_Lookup":
        first = np.flatnonzero(~before.duplicated())
        values = [None if pd.isna(value) else value for value in before.iloc[first].tolist()]
        return cls(str(before.name), dict(zip(values, range(len(first)), strict=True)), after.iloc[first])

    def __call__(self, part: pd.DataFrame) -> pd.Series:
        """A value that is not listed becomes missing."""
        codes, values = pd.factorize(part[self.source])
        places = np.array([self.places.get(value, -1) for value in [*values.tolist(), None]])[codes]
        return self.outcomes.reset_index(drop=True).reindex(places).set_axis(part.index)


_Step = _Cast | _Lookup


def _with_new_levels(lookup: _Lookup, values: list[Any]) -> _Lookup:
    """Levels that the default model never saw join its level for the rare ones, or keep their own name."""
    values = [value for value in values if value is not None]
    levels = lookup.outcomes.cat.categories
    names = [str(value) if levels.inferred_type == "string" else value for value in values]
    names = [OTHER_LEVEL] * len(values) if OTHER_LEVEL in levels else names
    dtype = pd.CategoricalDtype(list(dict.fromkeys([*levels, *names])), lookup.outcomes.cat.ordered)
    places = lookup.places | {value: len(lookup.outcomes) + at for at, value in enumerate(values)}
    return _Lookup(lookup.source, places, pd.Series([*lookup.outcomes, *names], dtype=dtype))


def _class_step(dataset: Dataset, others: list[Any], model_was_given: bool, notes: list[str]) -> _Lookup:
    assert dataset.y is not None
    before, after = dataset.table[dataset.y.name], dataset.y
    if others and model_was_given:
        before = pd.Series([*present_values(before), *others], name=before.name)
        after = match_target(before, dataset.model)[0]
    elif others:
        notes.append(message("dask.unseen_classes", classes=quoted(others)))
    return _Lookup.of(before, after)


def _prepared(steps: dict[str, _Step], part: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({label: step(part) for label, step in steps.items()})
