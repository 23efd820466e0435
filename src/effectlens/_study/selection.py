"""Reading `features`, `categorical_features` and `by`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.columns import Column
from effectlens._data.intake import one_per_row
from effectlens._data.profile import looks_like_id, profile_column
from effectlens._data.table import Table
from effectlens._errors import InputError
from effectlens._messages import Message, message
from effectlens._types import Label


def as_list(given: Any) -> list[Any]:
    if isinstance(given, np.ndarray):
        return np.atleast_1d(given).tolist()
    return [given] if isinstance(given, str | bytes) or not np.iterable(given) else list(given)


def categorical_names(table: Table, given: Any) -> frozenset[Label]:
    entries = [] if given is None else as_list(given)
    if len(entries) == len(table.names) and all(isinstance(entry, bool | np.bool_) for entry in entries):
        entries = [name for name, marked in zip(table.names, entries, strict=True) if marked]
    return frozenset(table.names[table.position(entry, "categorical feature")] for entry in entries)


class Columns:
    """The model's columns, each profiled when it is first needed."""

    def __init__(self, given: Table, rows: Table, categorical: frozenset[Label]) -> None:
        # Positions that the user gives count in their own table.
        self._given = given
        self._rows = rows
        self._categorical = categorical
        self._profiled: dict[int, Column] = {}

    @property
    def given_names(self) -> tuple[Label, ...]:
        return self._given.names

    def at(self, position: int) -> Column:
        if position not in self._profiled:
            name = self._rows.names[position]
            series = self._rows.series(position)
            self._profiled[position] = profile_column(
                series, name, position, categorical=name in self._categorical
            )
        return self._profiled[position]

    def find(self, feature: Any) -> Column:
        if not pd.api.types.is_scalar(feature):
            raise InputError(f"Expected a feature as a column name or position, got {feature!r:.60}.")
        name = self._given.names[self._given.position(feature)]
        if name not in self._rows.names:
            raise InputError(f"{name!r} is a column of X, but the model was not trained on it.")
        return self.at(self._rows.names.index(name))

    def usable(self) -> tuple[list[Column], list[Message]]:
        """Every column that can have a curve, and a note on each that cannot."""
        columns, notes = [], []
        for position, name in enumerate(self._rows.names):
            try:
                column = self.at(position)
            except InputError:
                notes.append(message("notes.skipped_type", feature=name))
                continue
            if looks_like_id(column, self._rows.n_rows):
                notes.append(message("notes.skipped_id", feature=name))
            elif self._rows.series(position).isna().all():
                notes.append(message("notes.skipped_empty", feature=name))
            else:
                columns.append(column)
        return columns, notes


def choose_features(columns: Columns, features: Any, by: Label) -> tuple[list[Column], list[Message]]:
    if features is not None:
        chosen = {column.position: column for column in map(columns.find, as_list(features))}
        if not chosen:
            raise InputError("features is empty. Name at least one column, or pass None for all.")
        return list(chosen.values()), []
    usable, notes = columns.usable()
    if not usable:
        raise InputError(f"No column of X can have a curve. {' '.join(notes)}")
    return [column for column in usable if by is None or column.name != by] or usable, notes


@dataclass(frozen=True)
class GroupSource:
    name: Label
    values: pd.Series
    edges: Any = None
    # The column of X that the values come from, if any.
    column: Label = None


def group_source(table: Table, by: Any) -> GroupSource | None:
    if by is None:
        return None
    edges = None
    if isinstance(by, Mapping):
        if len(by) != 1:
            raise InputError(f"Expected by as one {{column: edges}}, got {len(by)} columns.")
        ((by, edges),) = by.items()
    if isinstance(by, list) and len(by) == 1 < table.n_rows:
        by = by[0]
    if pd.api.types.is_scalar(by):
        position = table.position(by, "by column")
        return GroupSource(table.names[position], table.series(position), edges, table.names[position])
    values = one_per_row(by, table.n_rows, "by")
    return GroupSource(values.name if isinstance(values.name, str) else "group", values)
