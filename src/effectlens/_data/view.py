"""The variables behind a model's columns, as a table.

Reading a `ViewedTable` gives the variables: age, a category, a number with gaps. Building rows from it gives
what the model takes: age and its square, dummies, a code for missing. Nothing above it can tell.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.derived import Derived
from effectlens._data.table import Fill, Table
from effectlens._errors import InputError, listing, worded
from effectlens._types import Floats, Ints, Label

# The level of a row whose dummies are all 0.
DROPPED_LEVEL = "(baseline)"


def _column(table: Table, name: Label) -> pd.Series:
    return table.series(table.names.index(name))


@dataclass(frozen=True)
class Plain:
    name: Label

    @property
    def columns(self) -> tuple[Label, ...]:
        return (self.name,)

    def read(self, table: Table) -> pd.Series:
        return _column(table, self.name)

    def written(self, fill: Fill) -> dict[Label, Fill]:
        return {self.name: fill}


@dataclass(frozen=True)
class Coded(Plain):
    """A column in which `code` stands for missing."""

    code: float
    # Of the column with its codes.
    dtype: Any = None

    def read(self, table: Table) -> pd.Series:
        values = _column(table, self.name)
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu":
            values = values.convert_dtypes()
        return values.mask(values.eq(self.code).to_numpy(bool, na_value=False))

    def written(self, fill: Fill) -> dict[Label, Fill]:
        return {
            self.name: Fill(fill.values.mask(fill.values.isna(), self.code).astype(self.dtype), fill.index)
        }


@dataclass(frozen=True, eq=False)
class OneHot:
    """A category whose levels are the names of 0/1 columns."""

    name: Label
    columns: tuple[Label, ...]
    # For each column, how it spells 0 and 1.
    spellings: tuple[pd.Series, ...]

    @property
    def levels(self) -> pd.Index:
        return pd.Index([DROPPED_LEVEL, *self.columns])

    def _dummies(self, table: Table) -> Floats:
        columns = (pd.to_numeric(_column(table, name), errors="coerce") for name in self.columns)
        return np.column_stack([column.to_numpy(dtype=float, na_value=np.nan) for column in columns])

    def read(self, table: Table) -> pd.Series:
        dummies = self._dummies(table)
        codes = np.where(np.isnan(dummies[:, 0]), -1, (dummies.argmax(axis=1) + 1) * dummies.any(axis=1))
        return pd.Series(pd.Categorical.from_codes(codes, self.levels))

    def written(self, fill: Fill) -> dict[Label, Fill]:
        codes = self.levels.get_indexer(fill.values.astype(object))
        return {
            name: Fill(spelling.take((codes == code).astype(np.intp)).mask(codes < 0), fill.index)
            for code, (name, spelling) in enumerate(zip(self.columns, self.spellings, strict=True), 1)
        }

    def require_exclusive(self, table: Table, ids: Ints) -> None:
        dummies = self._dummies(table)
        is_empty = np.all([_column(table, name).isna().to_numpy() for name in self.columns], axis=0)
        faulty = ~np.isin(dummies, (0, 1)) & ~is_empty[:, None]
        if faulty.any():
            row, place = np.argwhere(faulty)[0]
            value = _column(table, self.columns[place]).iloc[row]
            fault = f"{self.columns[place]!r} is {value} at row {ids[row]}"
        elif (overlaps := dummies.sum(axis=1) > 1).any():
            row = overlaps.argmax()
            names = [name for name, value in zip(self.columns, dummies[row], strict=True) if value]
            fault = f"{listing(names)} are 1 together at row {ids[row]}"
        else:
            return
        raise InputError(
            worded(
                "<<one_hot=|--one-hot>> makes {name!r} one category, but {fault}. Its columns must be "
                "0 or 1, with at most one 1 in a row.",
                name=self.name,
                fault=fault,
            )
        )


Variable: TypeAlias = Plain | OneHot


@dataclass(frozen=True)
class View:
    # The columns of X that are read, and the model's, which may include derived ones that X lacks.
    needs: tuple[Label, ...]
    model_columns: tuple[Label, ...]
    variables: tuple[Variable, ...]
    # Each after its sources.
    derived: tuple[Derived, ...] = ()
    # In a comparison: the `model_columns` of each model.
    of_peers: tuple[tuple[Label, ...], ...] = ()
    # The variables that are asked about or held fixed, and that no model depends on.
    unseen: tuple[Label, ...] = ()

    @cached_property
    def recoded(self) -> tuple[Variable, ...]:
        """The variables that X does not hold as they are."""
        return tuple(variable for variable in self.variables if type(variable) is not Plain)

    @cached_property
    def origins(self) -> dict[Label, tuple[int, ...]]:
        """For each column, the positions of the variables that decide it."""
        origins: dict[Label, tuple[int, ...]] = {
            name: (position,) for position, variable in enumerate(self.variables) for name in variable.columns
        }
        for derived in self.derived:
            origins[derived.name] = tuple(
                sorted({at for source in derived.sources for at in origins[source]})
            )
        return origins

    def over(self, table: Table, ids: Ints) -> Table:
        """The variables of a table that has `needs`, once it is seen to be as declared."""
        if table.names != self.needs:
            table = table.select([table.names.index(name) for name in self.needs])
        if not self.derived and not self.recoded and self.needs == self.model_columns:
            return table
        for derived in self.derived:
            if derived.name in table.names:
                derived.require_reproduced(table, ids)
            else:
                table = table.with_column(derived.name, derived.of(table))
        for variable in self.variables:
            if isinstance(variable, OneHot):
                variable.require_exclusive(table, ids)
        return ViewedTable(self._typed_as(table), table)

    def instead(self, block: Block, spare: Mapping[Label, pd.Series]) -> Block:
        """In place of the view that the block has."""
        table = self.over(columns_behind(block, spare), block.ids)
        tallies = {block.table.names[position]: tally for position, tally in block.tallies.items()}
        kept = {position: tallies[name] for position, name in enumerate(table.names) if name in tallies}
        return replace(block, table=table, tallies=kept)

    def _typed_as(self, table: Table) -> "View":
        def typed(column: Any) -> Any:
            is_written = isinstance(column, Coded | Derived)
            return replace(column, dtype=_column(table, column.name).dtype) if is_written else column

        return replace(
            self, variables=tuple(map(typed, self.variables)), derived=tuple(map(typed, self.derived))
        )

    def recoded_columns(self, table: Table) -> pd.DataFrame:
        return pd.DataFrame({variable.name: variable.read(table).array for variable in self.recoded})


class ViewedTable(Table):
    def __init__(self, view: View, base: Table) -> None:
        self.view = view
        self.names = tuple(variable.name for variable in view.variables)
        self.has_names = base.has_names
        self.recomputes = bool(view.derived)
        self.base = base
        self._series: dict[int, pd.Series] = {}

    @cached_property
    def _model_table(self) -> Table:
        names, base = self.view.model_columns, self.base
        return base if names == base.names else base.select([base.names.index(name) for name in names])

    @cached_property
    def native(self) -> Any:
        return self._model_table.native

    @property
    def n_rows(self) -> int:
        return self.base.n_rows

    @property
    def cells_per_row(self) -> float:
        return self.base.cells_per_row

    @property
    def input_names(self) -> tuple[Label, ...]:
        return self.view.model_columns

    @property
    def origins(self) -> list[tuple[int, ...]]:
        return [self.view.origins[name] for name in self.view.model_columns]

    def standing_for(self, name: Label) -> tuple[Label, ...]:
        return tuple(self.names[position] for position in self.view.origins.get(name, ()))

    def series(self, position: int) -> pd.Series:
        if position not in self._series:
            self._series[position] = self.view.variables[position].read(self.base)
        return self._series[position]

    def verbatim(self, position: int) -> pd.Series:
        if self.view.variables[position] in self.view.recoded:
            return self.series(position)
        return self.base.verbatim(self.base.names.index(self.names[position]))

    def take(self, rows: Ints | slice) -> Table:
        return ViewedTable(self.view, self.base.take(rows))

    def select(self, positions: Sequence[int]) -> Table:
        raise NotImplementedError("a view is made from the columns that were chosen")

    def build(self, rows: Ints, fills: Mapping[int, Fill]) -> Any:
        return _built(self._model_table, rows, self._moved(rows, fills))

    def rebuilt(self, rows: Ints, fills: Mapping[int, Fill]) -> Table:
        moved = self._moved(rows, fills)
        base = self.base.rebuilt(rows, {self.base.names.index(name): fill for name, fill in moved.items()})
        return ViewedTable(self.view, base)

    def _moved(self, rows: Ints, fills: Mapping[int, Fill]) -> dict[Label, Fill]:
        """The columns that change with these variables."""
        moved: dict[Label, Fill] = {}
        for position, fill in fills.items():
            moved |= self.view.variables[position].written(fill)
        for derived in self.view.derived:
            origins = self.view.origins[derived.name]
            if not fills.keys() & origins:
                continue
            inputs = derived.inputs(self.base)
            if len(origins) == 1 and len((fill := fills[origins[0]]).values) < len(rows):
                # Once for each value, however many rows get it.
                each = np.arange(len(fill.values))
                table = _built(inputs, 0 * each, {n: replace(moved[n], index=each) for n in derived.sources})
                moved[derived.name] = Fill(derived.computed(table, len(each)), fill.index)
            else:
                values = derived.computed(_built(inputs, rows, moved), len(rows))
                moved[derived.name] = Fill(values, np.arange(len(rows)))
        return moved


def columns_behind(block: Block, spare: Mapping[Label, pd.Series]) -> Table:
    """The columns of X that a block has read, and its rows of the `spare` ones."""
    table = block.table.base if isinstance(block.table, ViewedTable) else block.table
    for name, values in spare.items():
        table = table.with_column(name, values.iloc[block.positions])
    return table


def _built(table: Table, rows: Ints, moved: Mapping[Label, Fill]) -> Any:
    return table.build(rows, {at: moved[name] for at, name in enumerate(table.names) if name in moved})
