"""One view of every kind of table: read a column, take rows, and rebuild the user's own type."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import InputError, unknown
from effectlens._types import Ints, Label


@dataclass(frozen=True)
class Fill:
    """New content for a column: row i gets `values[index[i]]`. `values` has the dtype of `Table.series`."""

    values: pd.Series
    index: Ints


class Table(ABC):
    native: Any
    names: tuple[Label, ...]
    # False for arrays, whose names x0, x1, ... are ours.
    has_names = True
    # Whether `build` computes other columns again from those that are filled.
    recomputes = False

    @property
    def n_rows(self) -> int:
        return self.native.shape[0]

    @property
    def cells_per_row(self) -> float:
        return len(self.names)

    @property
    def index(self) -> pd.Index:
        return self.native.index if isinstance(self.native, pd.DataFrame) else pd.RangeIndex(self.n_rows)

    @abstractmethod
    def series(self, position: int) -> pd.Series:
        """One column, for reading only. Its index means nothing."""

    def verbatim(self, position: int) -> pd.Series:
        """One column as values for a `Fill`, which `build` gives back unchanged."""
        return self.series(position)

    @abstractmethod
    def take(self, rows: Ints | slice) -> "Table": ...

    @abstractmethod
    def select(self, positions: Sequence[int]) -> "Table": ...

    @abstractmethod
    def build(self, rows: Ints, fills: Mapping[int, Fill]) -> Any:
        """A fresh table of the user's type and dtypes, which a model is free to modify."""

    def rebuilt(self, rows: Ints, fills: Mapping[int, Fill]) -> "Table":
        """What `build` gives, as a table."""
        return type(self)(self.build(rows, fills))  # type: ignore[call-arg]

    def with_column(self, name: Label, values: pd.Series) -> "Table":
        raise InputError(f"X has no column names, so {name!r} cannot be added to it.")

    @property
    def input_names(self) -> tuple[Label, ...]:
        """Of the columns that `build` gives."""
        return self.names

    @property
    def origins(self) -> list[tuple[int, ...]]:
        """For each column that `build` gives, the positions of those here that decide it."""
        return [(position,) for position in range(len(self.names))]

    def standing_for(self, name: Label) -> tuple[Label, ...]:
        """The columns here from which one that is not here is built."""
        return ()

    def position(self, feature: object, what: str = "feature") -> int:
        """The position of a column given by name or, failing that, by position."""
        if isinstance(feature, bool | np.bool_):
            raise InputError(f"Expected a column name or position as {what}, got {feature!r}.")
        if feature in self.names:
            return self.names.index(feature)
        if isinstance(feature, int | np.integer):
            if -len(self.names) <= feature < len(self.names):
                return int(feature) % len(self.names)
            raise InputError(f"There is no {what} at position {feature}: X has {len(self.names)} columns.")
        raise unknown(what, feature, self.names)


class PandasTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.native = frame
        self.names = tuple(frame.columns.tolist())
        # Views, kept because making one costs more than most of what is done with a small block.
        self._series: dict[int, pd.Series] = {}

    def series(self, position: int) -> pd.Series:
        if position not in self._series:
            name = self.names[position]
            # A name is the quicker way, but pandas reads a meaning into some that are not text.
            self._series[position] = (
                self.native[name] if isinstance(name, str) else self.native.iloc[:, position]
            )
        return self._series[position]

    def take(self, rows: Ints | slice) -> Table:
        whole = isinstance(rows, slice) and rows.indices(self.n_rows) == (0, self.n_rows, 1)
        return self if whole else PandasTable(self.native.iloc[rows])

    def select(self, positions: Sequence[int]) -> Table:
        return PandasTable(self.native.iloc[:, list(positions)])

    def with_column(self, name: Label, values: pd.Series) -> Table:
        frame = self.native.copy(deep=False)
        frame[name] = values.array
        return PandasTable(frame)

    def build(self, rows: Ints, fills: Mapping[int, Fill]) -> pd.DataFrame:
        frame = self.native.take(rows)
        if len(fills) > 2 and self._is_one_float_type(fills):
            # Replacing a frame's columns one by one costs more than making the frame anew.
            array = frame.to_numpy(copy=True)
            for position, fill in fills.items():
                array[:, position] = fill.values.to_numpy()[fill.index]
            return pd.DataFrame(array, columns=frame.columns, copy=False)
        frame.index = pd.RangeIndex(len(rows))
        for position, fill in fills.items():
            column = fill.values.take(fill.index)
            column.index = frame.index
            frame.isetitem(position, column)
        return frame

    def _is_one_float_type(self, fills: Mapping[int, Fill]) -> bool:
        first, *others = self.native.dtypes.tolist() + [fill.values.dtype for fill in fills.values()]
        plain = type(self.native) is pd.DataFrame and isinstance(first, np.dtype) and first.kind == "f"
        return plain and all(dtype == first for dtype in others)
