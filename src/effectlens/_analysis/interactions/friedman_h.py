"""Friedman's H, at a cost that is linear in the rows.

Exact H takes each row's values into every other row. Here each row meets a few random partners, and the
variance that this adds is estimated and removed. In a small table the partners are all the other rows, and
the result is exact.
"""

from collections.abc import Sequence

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.plan import Axis
from effectlens._engines.engine import Case, Engine, Move
from effectlens._executors.executor import block_slices
from effectlens._types import Floats

_EXACT_ROWS = 200
FEWEST_PARTNERS = 6
# Smaller tables afford more partners.
_PREDICTIONS = 12_000


class Swaps:
    """Predictions for rows that take some columns from a partner. Arrays are partners x rows x outputs."""

    def __init__(self, rows: Block, engine: Engine, seed: int, most: int | None = None) -> None:
        """`most` limits the partners of a row."""
        n = rows.n_rows
        self._engine = engine
        # Kept, since an engine prepares each axis once.
        self._moves: dict[int, Move] = {}
        self._block = rows.take(np.random.default_rng(seed).permutation(n))
        self._shares = np.ones(n) if self._block.weights is None else self._block.weights
        self._shares = self._shares / self._shares.sum()
        # Partners are neighbours on both sides of a shuffled ring, so each row is its partners' partner.
        count = n - 1 if n <= _EXACT_ROWS else max(FEWEST_PARTNERS, _PREDICTIONS // n)
        count = min(count, most or count)
        reach = np.arange(1, count // 2 + 1)
        offsets = np.arange(1, n) if count == n - 1 else np.concatenate([reach, -reach[::-1]])
        self._partner = (np.arange(n) + offsets[:, None]) % n
        self._pieces = [(part, self._block.take(part)) for part in block_slices(rows, engine)]
        unchanged = np.concatenate([engine.predict(block) for _, block in self._pieces])
        self._unchanged = unchanged
        self.variance: Floats = self._shares @ (unchanged - self._shares @ unchanged) ** 2
        # Anything smaller is the rounding of the predictions.
        self.rounding: Floats = 8 * np.finfo(float).eps * np.abs(unchanged).max(axis=0)

    @property
    def size(self) -> int:
        """The numbers in one array."""
        return self._partner.size * self._unchanged.shape[1]

    def _move(self, column: Column) -> Move:
        """Each row to its own value, exactly: any change in passing would count as an interaction."""
        if column.position not in self._moves:
            points = self._block.points(column)
            order = points.argsort(kind="stable")
            axis = Axis(column, points[order], self._block.table.verbatim(column.position).take(order))
            self._moves[column.position] = Move(axis, order.argsort())
        return self._moves[column.position]

    def changes(self, columns: Sequence[Column]) -> Floats:
        """How each row's prediction changes when it takes these columns from each partner."""
        moves = [self._move(column) for column in columns]
        values = np.empty((*self._partner.shape, self._unchanged.shape[1]))
        for part, block in self._pieces:
            cases = [
                Case(np.arange(block.n_rows), [move.among(donors) for move in moves])
                for donors in self._partner[:, part]
            ]
            for of_partner, predicted in zip(values, self._engine.predictions(block, cases), strict=True):
                of_partner[part] = predicted
        return values - self._unchanged

    def returned(self, changes: Floats) -> Floats:
        """The same changes, listed under the row that gave its values."""
        return np.take_along_axis(changes[::-1], self._partner[..., None], axis=1)

    def with_the_rest(self, changes: Floats) -> Floats:
        """From one feature's changes: what is left when two rows exchange it. Zero unless it interacts."""
        return changes + self.returned(changes)

    def variance_of_mean(self, terms: Floats) -> Floats:
        """For each output: the variance between rows of the terms' mean over all possible partners."""
        n_partners, n = self._partner.shape
        if not n_partners:
            return np.zeros(terms.shape[2])
        # A row's term with itself is always zero.
        terms = terms * (self._shares[self._partner] * (n - 1))[..., None]
        mean = terms.mean(axis=0)
        variance = self._shares @ (mean - self._shares @ mean) ** 2
        if n_partners < n - 1:
            variance -= self._shares @ terms.var(axis=0, ddof=1) * (1 / n_partners - 1 / (n - 1))
        return np.where(variance > self.rounding**2, variance, 0)
