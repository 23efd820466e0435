"""The predictions that a call has made, by the content of each row, so that none is made twice."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._data.block import Block
from effectlens._engines.engine import Move
from effectlens._types import Bools, Floats, Ints

Keys: TypeAlias = NDArray[np.uint64]

# Keys and predictions together: 64 MB.
_CAPACITY = 8_000_000
# In a wider table rows hardly repeat, and reading every column would take long.
_MOST_HASHED_COLUMNS = 1000


class Recall:
    """Predictions by key. Threads may share it: at worst, one's additions are lost."""

    def __init__(self, capacity: float) -> None:
        # Each sorted by key, and over twice as long as the next.
        self._runs: tuple[tuple[Keys, Floats], ...] = ()
        self._capacity = capacity
        # How many rows it did not know.
        self.missed = 0

    def __getstate__(self) -> dict[str, Any]:
        """A Dask worker starts afresh."""
        return vars(self) | {"_runs": ()}

    def recall(
        self, keys: Keys, n_outputs: int, predict: Callable[[Ints], Floats], kept: Bools | None = None
    ) -> Floats:
        """The predictions for `keys`. `predict` gets the places of new ones; `kept` marks those to keep."""
        # Hashing is several times as quick as a stable sort. It numbers keys as they first appear.
        inverse, distinct = pd.factorize(keys)
        first = np.flatnonzero(np.diff(np.maximum.accumulate(inverse), prepend=-1))
        values, new = np.empty((len(distinct), n_outputs)), distinct.argsort()
        for known, predictions in self._runs:
            places = known[:-1].searchsorted(sought := distinct[new])
            found = known[places] == sought
            values[new[found]], new = predictions[places[found]], new[~found]
        asked = np.sort(new)
        values[asked] = predict(first[asked])
        self.missed += len(asked)
        if kept is not None:
            new = new[np.bincount(inverse, kept, len(distinct))[new] > 0]
        self._add(distinct[new], values[new])
        return values[inverse]

    def _add(self, keys: Keys, values: Floats) -> None:
        runs = list(self._runs)
        held = len(keys) + sum(len(known) for known, _ in runs)
        if not len(keys) or held * (1 + values.shape[1]) > self._capacity:
            return
        while runs and len(runs[-1][0]) <= 2 * len(keys):
            known, predictions = runs.pop()
            keys, values = np.concatenate([known, keys]), np.concatenate([predictions, values])
            order = keys.argsort(kind="stable")
            keys, values = keys[order], values.take(order, axis=0)
        self._runs = (*runs, (keys, values))


class Memo(Recall):
    """For blocks of one table: a row's id stands for its content.

    A row's key is the sum of its cells' keys, so a move only has to exchange one term.
    """

    def __init__(self, rows: Block) -> None:
        super().__init__(_CAPACITY)
        self._ids, self._keys = pd.Index(rows.ids), pd.util.hash_array(rows.ids)
        if len(rows.table.names) <= _MOST_HASHED_COLUMNS:
            self._keys[:] = 0
            for position in range(len(rows.table.names)):
                self._keys += cell_keys(rows.table.series(position), position)

    @contextmanager
    def keeping_all(self, n_outputs: int) -> Iterator[int]:
        """For work that counts on it. Yields the most rows that this should add."""
        self._capacity = math.inf
        try:
            yield 2 * _CAPACITY // (1 + n_outputs)
        finally:
            self._capacity = _CAPACITY

    def knows(self, block: Block) -> Bools:
        """Which rows' own predictions it holds."""
        keys = self.keys(block, np.arange(block.n_rows), ())
        found = [known[known.searchsorted(keys).clip(max=len(known) - 1)] == keys for known, _ in self._runs]
        return np.any([np.zeros(len(keys), dtype=bool), *found], axis=0)

    def keys(self, block: Block, rows: Ints, moves: Sequence[Move]) -> Keys:
        places = self._ids.get_indexer(block.ids)
        row_keys = np.where(places < 0, pd.util.hash_array(block.ids), self._keys[places])
        for position in (move.axis.column.position for move in moves):
            row_keys -= cell_keys(block.table.series(position), position)
            if block.table.recomputes:
                # Columns that follow a move may be rounded otherwise than those that were given.
                row_keys += cell_keys(pd.Series(["moved"]), position)
        keys = row_keys[rows]
        for move in moves:
            keys += cell_keys(move.axis.values, move.axis.column.position)[move.index]
        return keys


def cell_keys(values: pd.Series, position: int) -> Keys:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = cell_keys(pd.Series([*values.cat.categories, None], dtype=object), position)
        return levels[values.cat.codes.to_numpy()]
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        cells = values.to_numpy()
    else:
        # pandas would take 1 for "1", and None for NaN.
        cells = np.array(
            [repr(v) if pd.api.types.is_scalar(v) else f"<{id(v)}>" for v in values.tolist()], "O"
        )
    return pd.util.hash_array(pd.util.hash_array(cells) + np.uint64(position + 1))
