"""The seam between estimators and where blocks run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, TypeAlias

from effectlens._data.block import Block
from effectlens._engines.engine import Engine
from effectlens._executors.local import ordered_map
from effectlens._progress import Advance, Progress, progress_bar

# Bounds what the estimators hold per block: a few arrays of rows x columns.
_BLOCK_CELLS = 2_000_000
_FEWEST_BLOCK_ROWS = 500


# Each item has a `merge(other)` that returns the sums of both.
Partials: TypeAlias = list[Any]
# From a block to its partial sums. It reports progress as shares of the block that add up to 1.
BlockWork: TypeAlias = Callable[[Block, Engine, Advance], Partials]


def merge_partials(left: Partials, right: Partials) -> Partials:
    return [mine.merge(theirs) for mine, theirs in zip(left, right, strict=True)]


def block_slices(block: Block, engine: Engine) -> list[slice]:
    """Equal blocks. Their size never depends on the number of threads, so neither do the results."""
    most = min(engine.block_rows, max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // len(block.table.names)))
    count = -(-block.n_rows // most)
    return [slice(block.n_rows * k // count, block.n_rows * (k + 1) // count) for k in range(count)]


class Executor(Protocol):
    def reduce(self, work: BlockWork, engine: Engine, progress: Progress) -> Partials:
        """The merged partials of all the rows."""

    def narrowed(self, keep: Callable[[Block], Block]) -> "Executor":
        """What `keep` leaves of each block."""


@dataclass(frozen=True)
class LocalExecutor:
    rows: Block
    threads: int

    def narrowed(self, keep: Callable[[Block], Block]) -> "LocalExecutor":
        return LocalExecutor(keep(self.rows), self.threads)

    def reduce(self, work: BlockWork, engine: Engine, progress: Progress) -> Partials:
        slices = block_slices(self.rows, engine)
        threads = min(self.threads, len(slices)) if engine.thread_safe else 1
        with progress_bar("Computing curves", len(slices), progress) as advance:
            partials = ordered_map(lambda rows: work(self.rows.take(rows), engine, advance), slices, threads)
            return reduce(merge_partials, partials)
