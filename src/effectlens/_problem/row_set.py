"""Rows that something is averaged over."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._executors.executor import Executor, LocalExecutor
from effectlens._types import Ints


@dataclass(frozen=True)
class RowSet:
    # Those in memory, and their y as the user gave it.
    rows: Block
    y: pd.DataFrame | None
    # What runs over all of them, which for a Dask frame are more, and how many each group has.
    executor: Executor
    group_sizes: Ints

    @classmethod
    def in_memory(cls, rows: Block, y: pd.DataFrame | None, threads: int) -> "RowSet":
        return cls(rows, y, LocalExecutor(rows, threads), np.bincount(rows.group_codes()))

    @property
    def count(self) -> int:
        """How many rows they stand for."""
        return int(self.group_sizes.sum()) if self.rows.counts is None else round(self.rows.counts.sum())

    def take(self, rows: Ints, threads: int) -> "RowSet":
        return self.in_memory(self.rows.take(rows), None if self.y is None else self.y.iloc[rows], threads)

    def mapped(self, change: Callable[[Block], Block]) -> "RowSet":
        """With every block changed, wherever it is read."""
        if isinstance(self.executor, LocalExecutor):
            return self.in_memory(change(self.rows), self.y, self.executor.threads)
        return replace(self, rows=change(self.rows), executor=self.executor.narrowed(change))

    def ungrouped(self) -> "RowSet":
        return replace(self.mapped(Block.ungrouped), group_sizes=self.group_sizes.sum(keepdims=True))
