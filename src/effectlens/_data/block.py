"""Rows of the table, with everything else that is known per row."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from effectlens._data.columns import Column, is_missing
from effectlens._data.table import Table
from effectlens._data.tally import Tally
from effectlens._types import Bools, Floats, Ints


@dataclass(frozen=True)
class Block:
    # The model's columns, in the model's order.
    table: Table
    # Each row's position in the user's table, or with `counts` in the table that it stands for.
    ids: Ints
    # Positive; rows of weight 0 never enter a block.
    weights: Floats | None = None
    # Rows x outputs: the target, or for a classifier 1 where the row has that class. NaN is unknown.
    y: Floats | None = None
    groups: Ints | None = None
    n_groups: int = 1
    # By column position, when these rows are a sample that stands for a table too large for memory.
    tallies: Mapping[int, Tally] = field(default_factory=dict)
    # A whole number that the rows of a cluster share, and a number that orders the rows.
    cluster: Ints | None = None
    time: Floats | None = None
    # Where it is set, `y` is per unit of it, and it is a factor of `weights`.
    exposure: Floats | None = None
    # With `counts=`: how many rows each one still stands for, a factor of `weights`; and its position in X.
    counts: Floats | None = None
    origins: Ints | None = None
    # For a page that is passed on: how many known targets each row stands for. Plans then avoid rare values.
    witnesses: Floats | None = None
    # By column position: the latest plan made on these rows, and its counts of them, which took a sort.
    counted: dict[int, tuple[object, tuple[object, ...]]] = field(
        default_factory=dict, init=False, repr=False
    )
    # What was computed from these rows and is wanted again, by what computed it.
    derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False)
    _points: dict[int, tuple[Column, Floats]] = field(default_factory=dict, init=False, repr=False)

    @property
    def n_rows(self) -> int:
        return len(self.ids)

    @property
    def positions(self) -> Ints:
        """In the user's table."""
        return self.ids if self.origins is None else self.origins

    @property
    def multiples(self) -> Floats:
        """How many rows each one stands for."""
        return np.ones(self.n_rows) if self.counts is None else self.counts

    @property
    def squared_weights(self) -> Floats | None:
        """Each row's share in the variance of a weighted sum."""
        return None if self.weights is None else self.weights**2 / (1 if self.counts is None else self.counts)

    def ungrouped(self) -> "Block":
        return self if self.groups is None else replace(self, groups=None, n_groups=1)

    def take(self, rows: Ints | slice) -> "Block":
        is_whole = np.shape(rows) == self.ids.shape and not self.tallies  # type: ignore[arg-type]
        if is_whole and np.all(rows == np.arange(self.n_rows)):
            # With all that it has computed.
            return self
        return Block(
            self.table.take(rows),
            self.ids[rows],
            None if self.weights is None else self.weights[rows],
            None if self.y is None else self.y[rows],
            None if self.groups is None else self.groups[rows],
            self.n_groups,
            cluster=None if self.cluster is None else self.cluster[rows],
            time=None if self.time is None else self.time[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
            counts=None if self.counts is None else self.counts[rows],
            origins=None if self.origins is None else self.origins[rows],
            witnesses=None if self.witnesses is None else self.witnesses[rows],
        )

    def with_target(self) -> "Block":
        """All the rows if none has one."""
        if self.y is not None and Block.with_target not in self.derived:
            known = np.flatnonzero(~np.isnan(self.y).all(axis=1))
            self.derived[Block.with_target] = self.take(known) if 0 < len(known) < self.n_rows else None
        return self.derived.get(Block.with_target) or self

    def having(self, columns: Iterable[Column]) -> Bools:
        """The rows in which none of these is missing."""
        known = np.ones(self.n_rows, dtype=bool)
        for column in columns:
            known &= ~is_missing(column, self.points(column))
        return known

    def reweighted(self, factors: Floats | None) -> "Block":
        if factors is None:
            return self
        return replace(self, weights=factors if self.weights is None else self.weights * factors)

    def spread_out(self, most: int) -> "Block":
        """Up to `most` rows, at even steps from the first to the last."""
        return self.take(np.linspace(0, self.n_rows - 1, min(self.n_rows, most)).astype(np.intp))

    def points(self, column: Column) -> Floats:
        """The column's values as points, kept for as long as the block lives. Do not write to them."""
        known = self._points.get(column.position)
        if known is None or known[0] is not column:
            known = self._points[column.position] = (
                column,
                column.encode(self.table.series(column.position)),
            )
        return known[1]

    def cells(self, index: Ints, size: int) -> Ints:
        """Flat cells of a groups x size array, from each row's index along the second axis; -1 stays -1."""
        return index if self.groups is None else np.where(index < 0, -1, self.groups * size + index)

    def group_codes(self) -> Ints:
        return np.zeros(self.n_rows, np.intp) if self.groups is None else self.groups

    def by_group(self, values: Floats) -> list[Floats]:
        if self.groups is None:
            return [values]
        return [values[self.groups == group] for group in range(self.n_groups)]

    def group_weights(self) -> Floats:
        return np.bincount(self.group_codes(), self.weights, self.n_groups).astype(float)

    def group_weights_and_squares(self) -> Floats:
        """2 x groups: what the standard error of a weighted mean needs."""
        squares = np.bincount(self.group_codes(), self.squared_weights, self.n_groups)
        return np.stack([self.group_weights(), squares])


def group_rows(block: Block) -> Iterator[Block]:
    if block.groups is None:
        yield block
        return
    for group in range(block.n_groups):
        yield replace(block.take(np.flatnonzero(block.groups == group)), groups=None, n_groups=1)
