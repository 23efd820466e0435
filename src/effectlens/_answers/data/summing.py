"""The residuals' sums over a block of any size, a chunk of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from effectlens._answers.data.fitted_rows import FittedRows, ResidualSums
from effectlens._answers.data.gaps import Needed
from effectlens._data.block import Block, group_rows
from effectlens._data.columns import Column
from effectlens._data.units import Units
from effectlens._engines.engine import Engine
from effectlens._executors.executor import Partials, merge_partials
from effectlens._fitting.mean_fit import MeanFit
from effectlens._models.transforms import Transform
from effectlens._progress import Advance

_CHUNK_ROWS = 10_000


def as_fitted(rows: Block, back: Transform | None) -> Block:
    """A model of a transformed target is held against the mean of that, taken back the same way."""
    return rows if back is None or rows.y is None else replace(rows, y=back.forward(rows.y))


@dataclass(frozen=True)
class Summing:
    """A block's sums, for each fit and each subset of the rows."""

    units: Units
    fits: dict[tuple[int, int], MeanFit]
    subsets: Sequence[Needed]
    back: Transform | None
    absorbed: Column | None

    def __call__(self, block: Block, engine: Engine, advance: Advance) -> Partials:
        count, places = -(-block.n_rows // _CHUNK_ROWS), np.arange(block.n_rows) // _CHUNK_ROWS
        if self.absorbed is not None:
            places = pd.factorize(block.points(self.absorbed))[0] % count

        def of_chunk(place: int) -> Partials:
            chunk = as_fitted(block.take(np.flatnonzero(places == place)), self.back)
            partials = list(self._sums(list(group_rows(chunk))))
            advance(1 / count)
            return partials

        return reduce(merge_partials, map(of_chunk, range(count)))

    def _sums(self, groups: Sequence[Block]) -> Iterator[ResidualSums]:
        for (group, output), fit in self.fits.items():
            rows = groups[group]
            assert rows.y is not None
            fitted = FittedRows(fit, fit.design(rows), self.units, rows.y[:, output])
            yield from (fitted.residual_sums(fit.holds(needed, rows)) for needed in self.subsets)
