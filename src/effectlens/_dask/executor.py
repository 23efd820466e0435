"""Running the estimators over the partitions of a Dask frame."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TypeAlias

import pandas as pd

from effectlens._dask.partitions import Partitions
from effectlens._dask.tasks import ONE_AT_A_TIME, PartitionRunner, stop_if_abandoned
from effectlens._data.block import Block
from effectlens._engines.engine import Engine
from effectlens._executors.executor import BlockWork, Partials, block_slices, merge_partials
from effectlens._progress import Progress

# From a partition and its number to its rows, or None if it has none that count.
ReadBlock: TypeAlias = Callable[[pd.DataFrame, int], Block | None]


@dataclass(frozen=True)
class DaskExecutor:
    runner: PartitionRunner
    partitions: Partitions
    read: ReadBlock

    def narrowed(self, keep: Callable[[Block], Block]) -> "DaskExecutor":
        return replace(self, read=partial(_read_narrowed, self.read, keep))

    def reduce(self, work: BlockWork, engine: Engine, progress: Progress) -> Partials:
        function = partial(_partition_partials, self.read, work, engine)
        return self.runner.reduce(self.partitions, function, "Computing curves", progress, merge_partials)


def _read_narrowed(
    read: ReadBlock, keep: Callable[[Block], Block], part: pd.DataFrame, number: int
) -> Block | None:
    block = read(part, number)
    return kept if block is not None and (kept := keep(block)).n_rows else None


def _partition_partials(
    read: ReadBlock, work: BlockWork, engine: Engine, part: pd.DataFrame, number: int
) -> Partials | None:
    block = read(part, number)
    if block is None:
        return None

    def partials(rows: slice) -> Partials:
        with nullcontext() if engine.thread_safe else ONE_AT_A_TIME:
            stop_if_abandoned()
            return work(block.take(rows), engine, lambda share: stop_if_abandoned())

    return reduce(merge_partials, map(partials, block_slices(block, engine)))
