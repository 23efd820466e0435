"""Which rows are not independent, and so stay together in every fold, split and interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._sampling import row_keys
from effectlens._types import Bools, Floats, Ints

# Variances come from sums over batches of whole units. More batches would hardly steady them.
MOST_BATCHES = 1000
# A curve has sums for every batch and point. More would narrow its band by 3% at most.
_CURVE_BATCHES = 40
_TIME_BLOCKS = (10, 40)
# Repeats matter from this share of the rows, and this many times the pairs that chance would give.
REPEATED_SHARE, _BEYOND_CHANCE = 0.05, 10
# Among copies, rows that agree in all columns but one hardly outnumber those that agree in all.
_NEAR_TIES = 1.25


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
    # How many independent rows each row of a batch stands for.
    crowding: float = 1.0

    @property
    def sizes(self) -> list[int]:
        return [len(cuts) + 1 for cuts in self.cuts]

    def keys(self, block: Block) -> list[Floats]:
        """For each kind of batch, a number per row that the rows of a unit share."""
        if block.cluster is None and block.time is not None:
            return [block.time]
        if block.cluster is not None:
            names = block.cluster
        elif self.repeated:
            names = np.sum(_hashes(block, self.repeated, self.same_target), axis=0)
        else:
            names = block.ids
        return [row_keys(names, self.seed), *([] if block.time is None else [block.time])]

    def copies(self, block: Block) -> Bools:
        """Among undeclared repeats, the rows that equal an earlier one, target included."""
        if not self.repeated:
            return np.zeros(block.n_rows, dtype=bool)
        return pd.Index(np.sum(_hashes(block, self.repeated, with_target=True), axis=0)).duplicated()

    def batches(self, block: Block) -> list[Ints]:
        return [
            cuts.searchsorted(own, "right") for cuts, own in zip(self.cuts, self.keys(block), strict=True)
        ]


def find_units(block: Block, columns: Sequence[Column], seed: int, most: int = MOST_BATCHES) -> Units:
    units = Units(seed)
    if block.cluster is None and block.time is None and block.counts is not None:
        units = Units(seed, crowding=float(block.counts @ block.counts / block.counts.sum()))
    if block.cluster is None and block.time is None and block.counts is None:
        for same_target in (False, True)[: 1 + (block.y is not None)]:
            if share := _share_of_copies(_hashes(block, columns, same_target)):
                units = Units(seed, (), tuple(columns), same_target, share)
                break
    return _cut(units, block, most, _stretches(block))


def declared_units(block: Block, seed: int) -> Units | None:
    """The batches behind the curves' standard errors, if `cluster` or `time` was given."""
    if block.cluster is None and block.time is None:
        return None
    # Not a round number, or each bin along the time column itself would lie within one stretch.
    return _cut(Units(seed), block, _CURVE_BATCHES, _stretches(block) - 1)


def _stretches(block: Block) -> int:
    """Few long ones: the dependence across their borders is what the interval misses."""
    return int(np.clip(5 * round(0.3 * block.n_rows ** (1 / 3)), *_TIME_BLOCKS))


def _cut(units: Units, block: Block, most: int, stretches: int) -> Units:
    cuts = []
    for keys in units.keys(block):
        ordered, count = (np.sort(keys), stretches) if keys is block.time else (np.unique(keys), most)
        starts = np.unique(ordered[np.arange(count) * len(ordered) // count])
        cuts.append(starts[1:])
    return replace(units, cuts=tuple(cuts))


def dependent_units(block: Block, columns: Sequence[Column], seed: int) -> Ints | None:
    """Each row's batch, or None if the rows are independent."""
    units = find_units(block, columns, seed)
    declared = block.cluster is not None or block.time is not None
    return units.batches(block)[0] if declared or units.repeated else None


def _hashes(block: Block, columns: Sequence[Column], with_target: bool) -> list[Ints]:
    """A hash of each column, which add up to one of the row."""
    values = [block.points(column) for column in columns]
    if with_target and block.y is not None:
        values.append(block.y @ np.arange(1, block.y.shape[1] + 1))
    # Adding 0 makes -0.0 and 0.0 one value.
    hashed = (pd.util.hash_array(own + 0.0).view(np.intp) for own in values)
    return [own * (2 * place + 1) for place, own in enumerate(hashed)]


def _share_of_copies(hashes: list[Ints]) -> float:
    """The share of the rows that have a copy, or 0 if chance or coarse columns could explain them."""
    if len(hashes) < 2:
        return 0.0
    whole = np.sum(hashes, axis=0)
    counts = _counts(whole)
    share, every_pair = counts[counts > 1].sum() / len(whole), len(whole) * (len(whole) - 1) / 2
    if share < REPEATED_SHARE:
        return 0.0
    agreeing = np.array([_pairs(own) / every_pair for own in hashes])
    by_chance, ties = every_pair * agreeing.prod(), _pairs(whole)
    if ties < _BEYOND_CHANCE * max(by_chance, 0.3):
        return 0.0
    # Dependent columns tie more often than independent ones, but then nearly equal rows are common too.
    near = np.array([_pairs(whole - own) for own in hashes]) - by_chance / agreeing
    return float(share) if near.max() <= _NEAR_TIES * ties else 0.0


def _counts(keys: Ints) -> Ints:
    return np.bincount(pd.factorize(keys)[0])


def _pairs(keys: Ints) -> float:
    counts = _counts(keys)
    return float(counts @ (counts - 1) / 2)
