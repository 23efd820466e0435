"""Reading `features`, `categorical_features` and `by`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.intake import one_per_row
from effectlens._data.profile import in_order, looks_like_id, profile_column
from effectlens._data.row_roles import named_column
from effectlens._data.table import Table
from effectlens._data.tally import Tally
from effectlens._data.unparsed import unparsed_note
from effectlens._data.view import ViewedTable
from effectlens._errors import InputError, listing, unknown, worded
from effectlens._messages import Message, curve_note
from effectlens._results.together import Together
from effectlens._types import Ints, Label


def as_list(given: Any) -> list[Any]:
    if isinstance(given, np.ndarray):
        return np.atleast_1d(given).tolist()
    return [given] if isinstance(given, str | bytes) or not np.iterable(given) else list(given)


def categorical_names(table: Table, given: Any) -> frozenset[Label]:
    entries = [] if given is None else as_list(given)
    if len(entries) == len(table.names) and all(isinstance(entry, bool | np.bool_) for entry in entries):
        entries = [name for name, marked in zip(table.names, entries, strict=True) if marked]
    return frozenset(table.names[table.position(entry, "categorical feature")] for entry in entries)


def level_orders(table: Table, given: Any, by: Label) -> dict[Label, list[Label]]:
    """`order=` by name. `by` names the groups, which need not be a column."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"Expected order as {{column: levels}}, got {given!r:.60}.")
    orders = {}
    for key, levels in given.items():
        name = by if by is not None and key == by else table.names[table.position(key, "column in order")]
        orders[name] = as_list(levels)
        if twice := [level for level in orders[name] if orders[name].count(level) > 1]:
            raise InputError(
                worded("<<order|--order>> for {name!r} lists {level!r} twice.", name=name, level=twice[0])
            )
    return orders


class Columns:
    """The model's columns, each profiled when it is first needed."""

    def __init__(
        self,
        given: Table,
        rows: Table,
        categorical: frozenset[Label],
        orders: Mapping[Label, list[Label]],
        tallies: Mapping[int, Tally] | None = None,
    ) -> None:
        # Positions that the user gives count in their own table.
        self._given = given
        self._rows = rows
        self.categorical = categorical
        # When `rows` are a sample, these show the values that only other rows have.
        self._tallies, self._orders = tallies or {}, orders
        self._profiled: dict[int, Column] = {}
        for position, name in enumerate(rows.names):
            if name in orders:
                self._profiled[position] = in_order(self.at(position), orders[name])
        self._aside: set[Label] = set()

    def _values(self, position: int) -> pd.Series:
        values = self._rows.series(position)
        return self._tallies[position].completing(values) if position in self._tallies else values

    def over(self, rows: Block) -> "Columns":
        """For another view of the same rows."""
        columns = Columns(self._given, rows.table, self.categorical, self._orders, rows.tallies)
        columns._aside = set(self._aside)
        return columns

    def spare(self, names: Iterable[Label]) -> dict[Label, pd.Series]:
        """Those of these columns of X that are no variables, in full."""
        unread = (name for name in names if name not in self._rows.names)
        return {name: self._given.series(self._given.names.index(name)) for name in unread}

    @property
    def given_names(self) -> tuple[Label, ...]:
        return self._given.names

    def given_name(self, option: Any, role: str) -> Label:
        """The column of X that an option names, if it names one."""
        return named_column(self._given, option, role)

    def set_aside(self, name: Label) -> None:
        """It is no feature unless it is asked for."""
        self._aside.add(name)

    def is_plain(self, name: Label) -> bool:
        """Whether a variable is a feature that X holds as it is."""
        recoded = self._rows.view.recoded if isinstance(self._rows, ViewedTable) else ()
        return name not in self._aside and all(variable.name != name for variable in recoded)

    def spare_numbers(self, ids: Ints, most: int) -> dict[Label, pd.Series]:
        """The columns of numbers that X has in memory and the model does not use, for these rows."""
        given, used = self._given, set(self._rows.names)
        unused = (
            at
            for at, name in enumerate(given.names)
            if name not in used and not self._rows.standing_for(name)
        )
        spare = {given.names[at]: given.series(at) for at in islice(unused, most)}
        rows: Ints | slice = slice(None) if len(ids) == given.n_rows else ids
        return {name: values.iloc[rows] for name, values in spare.items() if values.dtype.kind in "iuf"}

    def at(self, position: int) -> Column:
        if position not in self._profiled:
            name = self._rows.names[position]
            series = self._values(position)
            self._profiled[position] = profile_column(
                series, name, position, categorical=name in self.categorical
            )
        return self._profiled[position]

    def varies(self, column: Column) -> bool:
        return bool(self._values(column.position).nunique(dropna=False) > 1)

    def find(self, feature: Any) -> Column:
        if not pd.api.types.is_scalar(feature):
            raise InputError(f"Expected a feature as a column name or position, got {feature!r:.60}.")
        known = (*self._given.names, *self._rows.names)
        if isinstance(feature, str) and feature not in known and not self._rows.standing_for(feature):
            raise unknown("feature", feature, dict.fromkeys(known))
        name = feature if isinstance(feature, str) else self._given.names[self._given.position(feature)]
        if name not in self._rows.names and (instead := self._rows.standing_for(name)):
            raise InputError(f"{name!r} cannot move alone. Ask for {listing(instead)}, which it follows.")
        if name not in self._rows.names:
            raise InputError(f"{name!r} is a column of X, but the model was not trained on it.")
        return self.at(self._rows.names.index(name))

    def ids(self) -> list[Column]:
        """Those that `usable` skips for their many levels."""
        self.usable()
        found = (column for column in self._profiled.values() if looks_like_id(column, self._rows.n_rows))
        return [column for column in found if column.name not in self._aside]

    def usable(self) -> tuple[list[Column], list[Message]]:
        """Every column that can have a curve, and a note on each that cannot."""
        columns, notes = [], []
        for position, name in enumerate(self._rows.names):
            if name in self._aside:
                continue
            try:
                column = self.at(position)
            except InputError:
                notes.append(curve_note("notes.skipped_type", feature=name))
                continue
            if looks_like_id(column, self._rows.n_rows):
                notes.append(unparsed_note(column) or curve_note("notes.skipped_id", feature=name))
            elif all(pd.isna(self._values(position).array[:rows]).all() for rows in (1, None)):
                notes.append(curve_note("notes.skipped_empty", feature=name))
            else:
                columns.append(column)
        return columns, notes


@dataclass(frozen=True)
class Selection:
    singles: tuple[Column, ...] = ()
    pairs: tuple[tuple[Column, Column], ...] = ()
    # Features that move together, each group with its leader first.
    joints: tuple[tuple[Column, ...], ...] = ()
    # The names of all of these, in the order asked for.
    order: tuple[Label, ...] = ()

    @property
    def columns(self) -> tuple[Column, ...]:
        """Every column that is named, once."""
        groups: tuple[tuple[Column, ...], ...] = (self.singles, *self.pairs, *self.joints)
        return tuple({column.position: column for group in groups for column in group}.values())


def choose_features(
    columns: Columns, features: Any, by: Label, *, combined: bool = False
) -> tuple[Selection, list[Message]]:
    """Pairs and features that move together are accepted only if `combined`."""
    if features is not None:
        selection = _read_entries(columns, as_list(features), combined)
        return selection, list(filter(None, map(unparsed_note, selection.columns)))
    usable, notes = columns.usable()
    if not usable:
        raise InputError(f"No column of X can have a curve. {' '.join(notes)}")
    chosen = [column for column in usable if by is None or column.name != by] or usable
    return Selection(tuple(chosen), order=tuple(column.name for column in chosen)), notes


def _read_entries(columns: Columns, entries: list[Any], combined: bool) -> Selection:
    if not entries:
        raise InputError("features is empty. Name at least one column, or pass None for all.")
    singles: dict[Label, Column] = {}
    pairs: dict[Label, tuple[Column, Column]] = {}
    joints: dict[Label, tuple[Column, ...]] = {}
    order: list[Label] = []
    for entry in entries:
        if not isinstance(entry, tuple | Together):
            column = columns.find(entry)
            order.append(column.name)
            singles[column.name] = column
        elif not combined:
            raise InputError(
                f"Expected each feature as a column name or position, got {entry!r:.60}. "
                "Pairs are for effectlens.effects, and together(...) for effectlens.contrasts too."
            )
        elif isinstance(entry, Together):
            members = _joint_members([columns.find(member) for member in entry.members])
            order.append(Together(tuple(column.name for column in members)))
            joints[order[-1]] = members
        else:
            first, second = _pair(columns, entry)
            order.append((first.name, second.name))
            pairs[order[-1]] = first, second
    return Selection(
        tuple(singles.values()), tuple(pairs.values()), tuple(joints.values()), tuple(dict.fromkeys(order))
    )


def _pair(columns: Columns, entry: tuple[Any, ...]) -> tuple[Column, Column]:
    found = [columns.find(member) for member in entry]
    if len(found) != 2 or found[0] is found[1]:
        raise InputError(
            worded(
                "<<A tuple in features is a pair of|--pair takes>> two different columns, got {entry!r:.60}. "
                "For several that move as one, use <<effectlens.together(...)|--together>>.",
                entry=entry,
            )
        )
    return found[0], found[1]


def _joint_members(members: Sequence[Column]) -> tuple[Column, ...]:
    for place, column in enumerate(members):
        if any(column is earlier for earlier in members[:place]):
            raise InputError(
                worded(
                    "<<together(...)|--together>> names {name!r} twice. Name each column once.",
                    name=column.name,
                )
            )
    return tuple(members)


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
    several = isinstance(by, list | tuple) and 1 < len(by) != table.n_rows
    if several and all(isinstance(name, str) and name in table.names for name in by):
        raise InputError(f"Expected by as one column, got {len(by)}. Combine them into one label per row.")
    if pd.api.types.is_scalar(by):
        position = table.position(by, "by column")
        return GroupSource(table.names[position], table.series(position), edges, table.names[position])
    values = one_per_row(by, table.n_rows, "by")
    return GroupSource(values.name if isinstance(values.name, str) else "group", values)
