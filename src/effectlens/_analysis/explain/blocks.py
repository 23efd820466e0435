"""Work on every block of some rows, here or on the cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._engines.engine import Engine
from effectlens._executors.executor import LocalExecutor
from effectlens._executors.local import ordered_map
from effectlens._moments import Moments
from effectlens._problem.row_set import RowSet
from effectlens._progress import Progress, progress_bar
from effectlens._types import Floats


@dataclass(frozen=True)
class _Pieces:
    pieces: list[Any]

    def merge(self, other: "_Pieces") -> "_Pieces":
        return _Pieces(self.pieces + other.pieces)


@dataclass(frozen=True)
class Runner:
    # Says whether the work may run on several threads, and how large a block may be.
    engine: Engine
    progress: Progress

    def merged(self, rows: RowSet, work: Callable[[Block], Any], size: int | None = None) -> Any:
        """The results must have a `merge`. Slow work asks for blocks of a smaller `size`."""
        if not isinstance(rows.executor, LocalExecutor):
            return rows.executor.reduce(lambda block, *_: [work(block)], self.engine, self.progress)[0]
        block, count = rows.rows, -(-rows.rows.n_rows // (size or self.engine.block_rows))
        slices = [slice(block.n_rows * k // count, block.n_rows * (k + 1) // count) for k in range(count)]
        threads = min(rows.executor.threads, count) if self.engine.thread_safe else 1

        def reported(part: slice) -> Any:
            result = work(block.take(part))
            advance(1)
            return result

        with progress_bar("Explaining", count, self.progress) as advance:
            return reduce(lambda left, right: left.merge(right), ordered_map(reported, slices, threads))

    def each(self, rows: RowSet, work: Callable[[Block], Any], size: int | None = None) -> list[Any]:
        return self.merged(rows, lambda block: _Pieces([work(block)]), size).pieces

    def stacked(self, rows: RowSet, work: Callable[[Block], Floats], size: int | None = None) -> Floats:
        pieces = self.each(rows, work, size)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def moments(self, rows: RowSet, work: Callable[[Block], Floats]) -> Moments:
        return self.merged(rows, lambda block: moments_of(work(block), block))


def moments_of(values: Floats, block: Block) -> Moments:
    return Moments.of(values, np.zeros(block.n_rows, np.intp), (), block.weights)


def weights_of(block: Block) -> Floats:
    return np.ones(block.n_rows) if block.weights is None else np.ascontiguousarray(block.weights, float)
