"""Converting each column on its own into *parts*: ranks among the cuts of trees, the terms of a sum, or what
a Pipeline's steps return. A block's rows are converted once, and so is each new value of a column."""

import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._data.columns import Column
from effectlens._data.plan import Axis
from effectlens._data.table import Fill, Table
from effectlens._engines.memo import cell_keys
from effectlens._models.libraries import Unsupported
from effectlens._types import Floats

# Parts x rows, or parts x points.
Parts: TypeAlias = NDArray[Any]

# Held while code of the user's model runs, which need not be safe on two threads.
MODEL_LOCK = threading.RLock()
# Rows x parts, or rows x outputs, of one block.
BLOCK_CELLS = 4_000_000
# A column with more new values than this hardly repeats them.
_MOST_KEPT_VALUES = 10_000


@dataclass(frozen=True)
class Probe:
    """New values for one of the user's columns, as the parts that it feeds."""

    source: int
    parts: Parts

    @property
    def n_cells(self) -> int:
        return self.parts.shape[1]


class Converter(ABC):
    # The most rows to convert at once.
    block_rows: int

    def __init__(self, entangled: frozenset[int]) -> None:
        """The `entangled` columns share parts, so only the model can vary them."""
        self.entangled = entangled
        self._converted: WeakKeyDictionary[Table | Axis, Parts] = WeakKeyDictionary()
        self._by_value: dict[Column, tuple[Floats, Parts]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_converted": None, "_by_value": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _converted=WeakKeyDictionary())

    @abstractmethod
    def fed_by(self, source: int) -> Sequence[int]:
        """The places of the parts that one of the user's columns decides."""

    @abstractmethod
    def _parts(self, table: Any, n_rows: int, places: Sequence[int] | None) -> Parts: ...

    def convert(self, table: Any, n_rows: int, places: Sequence[int] | None = None) -> Parts:
        """Some or all parts of a table of the user's type. Raises Unsupported if the model may refuse it."""
        try:
            return self._parts(table, n_rows, places)
        except Unsupported:
            raise
        except Exception as error:
            raise Unsupported(f"converting the rows raised {type(error).__name__}: {error}") from error

    def parts_of(self, table: Table) -> Parts:
        if not table.n_rows:
            raise Unsupported("there are no rows")
        if (parts := self._converted.get(table)) is None:
            parts = self._converted[table] = self.convert(self._for_reading(table), table.n_rows)
        return parts

    def _for_reading(self, table: Table) -> Any:
        # A step may write to what it is given.
        return table.build(np.arange(table.n_rows), {})

    def probes(self, table: Table, axes: Sequence[Axis]) -> dict[Axis, Probe]:
        by_column: dict[Column, list[Axis]] = defaultdict(list)
        for axis in dict.fromkeys(axes):
            if axis in self._converted:
                continue
            if axis.verbatim is None:
                by_column[axis.column].append(axis)
            else:
                self._converted[axis] = self._of_cells(table, axis.column, axis.verbatim)
        # Another thread may replace what is kept.
        known = {column: self._by_value.get(column) for column in by_column}
        asked = {
            column: np.unique(np.concatenate([axis.points for axis in of_column]))
            for column, of_column in by_column.items()
        }
        new = {
            column: points if (old := known[column]) is None else points[~_among(points, old[0])]
            for column, points in asked.items()
        }
        values = {column: column.decode(points) for column, points in new.items() if len(points)}
        for column, parts in zip(values, self._side_by_side(table, values), strict=True):
            points = new[column]
            if (old := known[column]) is not None:
                places = old[0].searchsorted(points)
                points, parts = np.insert(old[0], places, points), np.insert(old[1], places, parts, axis=1)
            known[column] = points, parts
            if len(points) <= _MOST_KEPT_VALUES:
                self._by_value[column] = points, parts
        for column, found in known.items():
            assert found is not None
            for axis in by_column[column]:
                self._converted[axis] = found[1].take(found[0].searchsorted(axis.points), axis=1)
        return {axis: Probe(axis.column.position, self._converted[axis]) for axis in axes}

    def _of_cells(self, table: Table, column: Column, cells: pd.Series) -> Parts:
        """These are mostly the cells of the table's first rows, whose parts are known."""
        if table.n_rows <= self.block_rows and not table.recomputes:
            held = cell_keys(table.verbatim(column.position).iloc[: len(cells)], 0)
            keys, rows = np.unique(held, return_index=True)
            if _among(asked := cell_keys(cells, 0), keys).all():
                return self.parts_of(table)[:, rows[keys.searchsorted(asked)]][self.fed_by(column.position)]
        return self._side_by_side(table, {column: cells})[0]

    def _side_by_side(self, table: Table, values: Mapping[Column, pd.Series]) -> list[Parts]:
        """Columns are converted each on its own, so one table can carry new values of them all."""
        if len({column.position for column in values}) < len(values):
            return [self._side_by_side(table, {column: values[column]})[0] for column in values]
        fed = [self.fed_by(column.position) for column in values]
        runs, count = [], max(map(len, values.values()), default=0)
        for first in range(0, count, self.block_rows):
            rows = np.arange(first, min(first + self.block_rows, count))
            fills = {column.position: Fill(cells, rows % len(cells)) for column, cells in values.items()}
            runs.append(self.convert(table.build(np.zeros_like(rows), fills), len(rows), list(chain(*fed))))
        split = np.split(np.hstack(runs), np.cumsum(list(map(len, fed)))[:-1]) if runs else []
        return [parts[:, : len(cells)].copy() for parts, cells in zip(split, values.values(), strict=True)]

    def shuffled_apart(self, table: Table, random: np.random.Generator) -> tuple[Any, Parts]:
        """Rows of shuffled columns, and their parts: each column must shuffle just those that it feeds."""
        orders = [random.permutation(table.n_rows) for _ in table.names]
        for source in self.entangled:
            orders[source] = np.arange(table.n_rows)
        fills = {position: Fill(table.verbatim(position), order) for position, order in enumerate(orders)}
        # After the rows as they are, as each call of the steps has a fixed cost.
        rows = np.arange(table.n_rows)
        both = {
            position: replace(fill, index=np.append(rows, fill.index)) for position, fill in fills.items()
        }
        expected, found = np.hsplit(self.convert(table.build(np.tile(rows, 2), both), 2 * len(rows)), 2)
        for source, order in enumerate(orders):
            expected[self.fed_by(source)] = expected[self.fed_by(source)][:, order]
        if not np.allclose(found, expected, rtol=1e-12, atol=0, equal_nan=True):
            raise Unsupported("its steps do not treat each column on its own")
        return table.build(rows, fills), np.ascontiguousarray(found)


def _among(points: NDArray[Any], ordered: NDArray[Any]) -> Any:
    """Missing counts as a value."""
    return ordered.searchsorted(points, "right") > ordered.searchsorted(points)
