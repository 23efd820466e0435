"""Whether rows repeat more often than chance would have it."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._moments import ratio
from effectlens._types import Ints
from effectlens._yardsticks import FEWEST_SETS

# Repeats matter from this share of the rows, and this many times the pairs that chance would give.
REPEATED_SHARE, _BEYOND_CHANCE = 0.05, 10
# Among copies, rows that agree in all columns but one hardly outnumber those that agree in all.
_NEAR_TIES = 1.25
# A row that is this many times as common as the next is a kind of row, such as a blank one, and no copy.
_SPIKE = 10


def _hashes(block: Block, columns: Sequence[Column], with_target: bool) -> Iterator[Ints]:
    """A hash of each column, which add up to one of the row."""
    values = [block.points(column) for column in columns]
    if with_target and block.y is not None:
        values.append(block.y @ np.arange(1, block.y.shape[1] + 1))
    # Adding 0 makes -0.0 and 0.0 one value.
    hashed = (pd.util.hash_array(each + 0.0).view(np.intp) for each in values)
    return (each * (2 * place + 1) for place, each in enumerate(hashed))


def row_hashes(block: Block, columns: Sequence[Column], with_target: bool) -> Ints:
    return sum(_hashes(block, columns, with_target), np.zeros(block.n_rows, np.intp))


def share_of_copies(block: Block, columns: Sequence[Column], with_target: bool) -> float:
    """The share of the rows that have a copy, or 0 if chance or coarse columns could explain them."""
    if len(columns) + with_target < 2:
        return 0.0
    whole, hashes = row_hashes(block, columns, with_target), partial(_hashes, block, columns, with_target)
    counts = _counts(whole)
    share, every_pair = counts[counts > 1].sum() / len(whole), len(whole) * (len(whole) - 1) / 2
    # One large set makes no copies.
    if share - counts.max() / len(whole) < REPEATED_SHARE:
        return 0.0
    agreeing = np.array([tied_pairs(each) / every_pair for each in hashes()])
    by_chance, ties = every_pair * agreeing.prod(), tied_pairs(whole)
    if ties < _BEYOND_CHANCE * max(by_chance, 0.3):
        return 0.0
    # Where the columns decide the target, rows that tie in them by chance tie in it too.
    could_be_chance = with_target and ties < _BEYOND_CHANCE * (in_columns := by_chance / agreeing[-1])
    if could_be_chance and tied_pairs(row_hashes(block, columns, with_target=False)) - ties < in_columns / 2:
        return 0.0
    # Dependent columns tie more often than independent ones, but then nearly equal rows are common too.
    near = np.array([tied_pairs(whole - each) for each in hashes()]) - by_chance / agreeing
    return float(share) if near.max() <= _NEAR_TIES * ties else 0.0


def share_of_counted_copies(block: Block, columns: Sequence[Column], with_target: bool) -> float:
    """In a table of counts: many cells that chance would not fill so, or targets that are means of groups."""
    if not with_target:
        return share_of_copies(block, columns, False) if has_many_cells(block, columns) else 0.0
    cells, whole = (row_hashes(block, columns, with_target) for with_target in (False, True))
    counts, ties, in_cells = _counts(whole), tied_pairs(whole), tied_pairs(cells)
    every_pair = block.n_rows * (block.n_rows - 1) / 2
    # A value that was counted turns up in other cells as well. A mean does not.
    by_chance = in_cells * ratio(max(tied_pairs(whole - cells) - ties, 1), every_pair - in_cells, 1.0)
    share = float(counts[counts > 1].sum() / block.n_rows)
    return share if share >= REPEATED_SHARE and ties > _BEYOND_CHANCE * by_chance else 0.0


def has_many_cells(block: Block, columns: Sequence[Column]) -> bool:
    """Enough distinct rows for each group's fit."""
    return len(_counts(row_hashes(block, columns, with_target=False))) >= FEWEST_SETS * block.n_groups


def usual_row(block: Block, columns: Sequence[Column]) -> int | None:
    """Its hash, if there is such a kind."""
    counts = pd.Series(row_hashes(block, columns, with_target=False)).value_counts()
    return int(counts.index[0]) if counts.iloc[0] > _SPIKE * counts.iloc[1:2].sum() else None


def _counts(keys: Ints) -> Ints:
    return np.bincount(pd.factorize(keys)[0])


def tied_pairs(keys: Ints) -> float:
    counts = _counts(keys)
    return float(counts @ (counts - 1) / 2)
