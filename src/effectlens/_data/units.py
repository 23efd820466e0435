"""Which rows are not independent, and so stay together in every fold, split and interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.grids import sorted_finite
from effectlens._data.repeats import (
    REPEATED_SHARE,
    has_many_cells,
    row_hashes,
    share_of_copies,
    share_of_counted_copies,
    tied_pairs,
    usual_row,
)
from effectlens._moments import ratio, standardised
from effectlens._sampling import row_keys
from effectlens._types import Floats, Ints
from effectlens._yardsticks import BEYOND_DOUBT, FEWEST_SETS, SMALL_SAMPLE

# Variances come from sums over batches of whole units. More batches would hardly steady them.
MOST_BATCHES = 400
# A curve has sums for every batch and point. More would narrow its band by 3% at most.
_CURVE_BATCHES = 40
FOLDS = 5
# The fewest and the most stretches of time, and how many independent rows each should be worth.
_STRETCHES, _STRETCH_WORTH = (10, 200), 10
# Two steps between values are alike within this log ratio.
_REGULAR = 0.25


@dataclass(frozen=True)
class Units:
    """Rows, clusters, sets of repeated rows or stretches of time, dealt into numbered batches.

    With both clusters and time, a row is in one batch of each kind, and the clusters decide the folds.
    """

    seed: int
    # For each kind of batch, the keys at which a new one starts.
    cuts: tuple[Floats, ...] = ()
    # Undeclared repeats: the columns in which they agree, whether y does too, and their share of the rows.
    repeated: tuple[Column, ...] = ()
    same_target: bool = False
    repeated_share: float = 0.0
    # By the hash of a row that has copies: where the first of them stands.
    originals: "pd.Series[float] | None" = None
    # Whether the rows of a set are one witness though their targets differ, as a cell's events and others.
    are_pooled: bool = False
    # The hash of a row so common that each one stands alone.
    usual: int | None = None
    # How many independent rows each row of a batch stands for.
    crowding: float = 1.0
    # What the residuals showed: columns in which the rows of a unit tie, or that they run in row order.
    ties: tuple[Column, ...] = ()
    in_order: bool = False
    # How many independent rows a series is worth, if that is known.
    worth: float = np.inf
    # Where the fit has a height for each unit, its folds must share the units' rows.
    folds_by_row: bool = False
    # By id: the index of a shuffled table, as a number.
    unshuffled: Floats | None = None

    @property
    def are_found(self) -> bool:
        return bool(self.repeated or self.ties or self.in_order)

    @property
    def sizes(self) -> list[int]:
        return [len(cuts) + 1 for cuts in self.cuts]

    def keys(self, block: Block) -> list[Floats]:
        """For each kind of batch, a number per row that the rows of a unit share."""
        if self.in_order or (block.cluster is None and block.time is not None):
            return [self.places(block)]
        if block.cluster is not None:
            names = block.cluster
        else:
            names = tie_names(block, self.ties).astype(np.intp) if self.ties else self._row_names(block)
        return [row_keys(names, self.seed), *([] if block.time is None else [block.time])]

    def _row_names(self, block: Block) -> Ints:
        return self._repeat_names(block, self.same_target) if self.repeated else block.ids

    def _repeat_names(self, block: Block, with_target: bool, apart: Sequence[Column] = ()) -> Ints:
        names = row_hashes(block, (*self.repeated, *apart), with_target)
        if self.usual is None:
            return names
        return np.where(row_hashes(block, self.repeated, with_target=False) == self.usual, block.ids, names)

    def places(self, block: Block) -> Floats:
        """In time, or else in the table. A copy stands with its original, however far down it is."""
        if self.originals is None:
            return self.in_table(block) if block.time is None else block.time
        first = self.originals.reindex(row_hashes(block, self.repeated, with_target=True)).to_numpy()
        return np.where(np.isnan(first), self.in_table(block), first)

    def in_table(self, block: Block) -> Floats:
        return block.ids.astype(float) if self.unshuffled is None else self.unshuffled[block.ids]

    def tied_in(self, columns: tuple[Column, ...], block: Block) -> "Units":
        """Unless they mark out the repeats again."""
        is_known = self.repeated and tied_pairs(row_hashes(block, columns, False)) == tied_pairs(
            self._row_names(block)
        )
        return self if is_known else replace(self, ties=columns)

    def witnesses(self, block: Block, apart: Sequence[Column] = ()) -> Ints:
        """Among repeats: a number from 0 for each set of rows that a fit must count once."""
        return pd.factorize(self._repeat_names(block, not self.are_pooled, apart))[0]

    def merged(self, block: Block, apart: Sequence[Column] = ()) -> Block:
        """Each witness as one row, with its rows' weight and mean target."""
        if not self.repeated or block.y is None:
            return block
        sets = self.witnesses(block, apart)
        first = block.take(np.unique(sets, return_index=True)[1])
        assert first.y is not None
        weights = np.ones(block.n_rows) if block.weights is None else block.weights
        totals = np.bincount(sets, weights)
        # From the first, so that a target which they share stays exact.
        shifts = [np.bincount(sets, weights * shift) for shift in np.nan_to_num(block.y - first.y[sets]).T]
        y = first.y + ratio(np.column_stack(shifts), totals[:, None])
        return replace(first, y=y, weights=totals / totals.mean() if np.ptp(totals) else None, counts=None)

    def batches(self, block: Block) -> list[Ints]:
        return [
            cuts.searchsorted(keys, "right") for cuts, keys in zip(self.cuts, self.keys(block), strict=True)
        ]

    def sums(self, block: Block, errors: Floats) -> Floats:
        """Of each row's part in an error, by batch. Their squares add up to its variance."""
        return np.bincount(self.batches(block)[0], errors, self.sizes[0]) / np.sqrt(self.crowding)

    def folds(self, block: Block) -> Ints:
        if self.folds_by_row:
            return (row_keys(self._row_names(block), self.seed) * FOLDS).astype(np.intp)
        return self.batches(block)[0] % FOLDS

    def cut(self, block: Block, most: int = MOST_BATCHES, fewer: int = 0) -> "Units":
        """Stretches are long: the dependence across their borders is what the interval misses."""
        usual = (
            min(1.5 * block.n_rows ** (1 / 3), _CURVE_BATCHES)
            if np.isinf(self.worth)
            else self.worth / _STRETCH_WORTH
        )
        # No more than the rows are worth, but one for each fold.
        usual = min(np.clip(usual, *_STRETCHES), max(self.worth, FOLDS))
        stretches, cuts = FOLDS * round(usual / FOLDS) - fewer, []
        for keys in self.keys(block):
            is_time = keys is block.time or self.in_order
            ordered, count = (np.sort(keys), stretches) if is_time else (np.unique(keys), most)
            cuts.append(np.unique(ordered[np.arange(count) * len(ordered) // count])[1:])
        return replace(self, cuts=tuple(cuts))


def find_units(block: Block, columns: Sequence[Column], seed: int, most: int = MOST_BATCHES) -> Units:
    """Those that were declared, or the copies among the rows."""
    units = Units(seed)
    if block.cluster is not None or block.time is not None:
        return units.cut(block, most)
    if block.counts is None:
        units, share_of = Units(seed, unshuffled=_unshuffled(block, columns)), share_of_copies
    else:
        crowding = float(block.counts @ block.counts / block.counts.sum())
        units, share_of = Units(seed, crowding=crowding), share_of_counted_copies
    for same_target in (False, True)[: 1 + (block.y is not None)]:
        if share := share_of(block, columns, same_target):
            ranks = pd.Series(units.in_table(block), row_hashes(block, columns, with_target=True))
            originals = ranks[ranks.index.duplicated(keep=False)].groupby(level=0).min()
            has_copies = bool(ranks.index.duplicated().mean() >= REPEATED_SHARE)
            units = replace(
                units,
                repeated=tuple(columns),
                same_target=same_target,
                repeated_share=share,
                originals=originals,
                are_pooled=not same_target and has_copies and has_many_cells(block, columns),
                usual=usual_row(block, columns) if block.counts is None else None,
                crowding=1.0,
            )
            break
    return units.cut(block, most)


def _unshuffled(block: Block, columns: Sequence[Column]) -> Floats | None:
    """Shuffling and sorting keep the index. It serves unless the rows' own order is as much like a series."""
    index = block.table.index
    if index.dtype.kind not in "iuM" or index.is_monotonic_increasing or index.hasnans or block.y is None:
        return None
    places = np.zeros(block.ids.max() + 1)
    places[block.ids] = index.astype("int64")
    some = block.spread_out(SMALL_SAMPLE)
    values = pd.DataFrame(np.column_stack([some.y, *map(some.points, columns)]))  # type: ignore[list-item]
    ranks = standardised(values.rank().fillna(len(values) / 2).to_numpy())
    ranks = ranks[:, ranks.any(axis=0)]
    steps = np.diff([ranks, ranks[np.argsort(places[some.ids], kind="stable")]], axis=1)
    # Both orders x columns: about 0 without any order, and the more the smoother.
    smooth, by_luck = -np.log(np.square(steps).mean(axis=1) / 2), BEYOND_DOUBT / np.sqrt(len(ranks))
    is_free = ~((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)).any(axis=0)
    gain = (smooth[1] - smooth[0])[is_free].sum()
    return places if (smooth[0] < by_luck).all() or gain > by_luck * np.sqrt(is_free.sum()) else None


def declared_units(block: Block, seed: int) -> Units | None:
    """The batches behind the curves' standard errors, if `cluster` or `time` was given."""
    if block.cluster is None and block.time is None:
        return None
    # Not a round number, or each bin along the time column itself would lie within one stretch.
    return Units(seed).cut(block, _CURVE_BATCHES, fewer=1)


def tie_names(block: Block, columns: Sequence[Column]) -> Floats:
    """A whole number that the rows share which tie in all these columns."""
    return (row_hashes(block, columns, with_target=False) >> 11) * 1.0


def sets_described(column: Column, rows: Block) -> Floats | Ints | None:
    """A name for each row's shop, or whatever else this number is a trait of.

    Hours, doses and rounded numbers lie at regular steps, and tie by chance. Other values tie for a reason.
    """
    if column.kind == "category":
        return None
    points = rows.points(column)
    if rows.cluster is not None and is_constant_within(points, rows.cluster):
        return rows.cluster
    values, counts = np.unique(sorted_finite(points), return_counts=True)
    if not FEWEST_SETS <= len(values) <= counts.sum() / 2:
        return None
    is_regular = np.abs(np.diff(np.log(np.diff(values)))) < _REGULAR
    return points if 2 * counts[1:-1] @ is_regular < counts[1:-1].sum() else None


def fellow_traits(column: Column, columns: Sequence[Column], rows: Block) -> list[Column]:
    """The numbers among these that describe the same sets of rows, if it describes any."""
    if (sets := sets_described(column, rows)) is None:
        return []
    return [
        other
        for other in columns
        if other.kind != "category" and is_constant_within(rows.points(other), sets)
    ]


def is_constant_within(values: Floats | Ints, names: Floats | Ints, size: float = 2) -> bool:
    """Among sets of at least that `size` on average."""
    # As a rule, the first set already shows that it is not.
    if len(np.unique(values[names == names[:1]])) > 1:
        return False
    sets = pd.factorize(names, use_na_sentinel=False)[0]
    last = np.empty(sets.max(initial=-1) + 1, values.dtype)
    last[sets] = values
    return size * len(last) <= len(values) and np.array_equal(last[sets], values, equal_nan=True)
