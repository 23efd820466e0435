"""The columns in which rows tie whose residuals are alike."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.grids import is_whole
from effectlens._data.numbering import counts_off, is_numbering
from effectlens._data.units import FOLDS, is_constant_within, tie_names
from effectlens._fitting.absorbing import Levels, within
from effectlens._fitting.within_sets import WithinSets
from effectlens._moments import ratio, standardised
from effectlens._types import Floats, Ints
from effectlens._yardsticks import (
    ALIKE,
    BEYOND_DOUBT,
    BEYOND_PICKING,
    CLEAR_OF_NOISE,
    FEWEST_SETS,
    SAME_IN_A_TRAIT,
    SEARCHED_COLUMNS,
)

_MOST_TIED, _SPIKE = 3, 5
_ROWS_PER_NAME = 1.2
# Shares of a column's variance: the least that lies within the sets of a name, and between one and the next.
_VARIES, _NAMED = 0.001, 0.3


class Ties(NamedTuple):
    columns: tuple[Column, ...] = ()
    # The correlation of the residuals of two rows of a set.
    likeness: float = 0.0


def find_ties(rows: Block, columns: Sequence[Column], residuals: Floats, least: float = ALIKE / 2) -> Ties:
    """Greedily. A second column must tie along with the first far more often than chance would have it."""
    n_rows, best, found = len(residuals), BEYOND_PICKING + 1, Ties()
    codes = {column: _sets_of(column, rows) for column in columns}
    agreeing = {column: _pairs(sets) / (n_rows * (n_rows - 1) / 2) for column, sets in codes.items()}
    chosen, sets = tuple[Column, ...](), np.zeros(n_rows, np.intp)
    # In a table of counts, a set may stand for so many rows that any likeness matters.
    in_sets, least = WithinSets(residuals), least * (rows.counts is None)
    for _ in range(_MOST_TIED):
        tried = []
        for column in (column for column in columns if column not in chosen and agreeing[column]):
            finer = pd.factorize(sets * n_rows + codes[column])[0] if chosen else codes[column]
            if (pairs := _pairs(finer)) and (not chosen or pairs > 1.5 * agreeing[column] * _pairs(sets)):
                # By rows, not by pairs: the fit has taken up the errors of the largest sets.
                tried.append((*in_sets.products(finer, 1 / np.bincount(finer)), column, finer))
        if not tried:
            break
        # Without a clear one, a coarse column may still be half of a key.
        products, score, column, sets = max(tried, key=lambda trial: trial[1])
        chosen, sizes = (*chosen, column), np.bincount(sets)
        likeness, as_equal_sets = 2 * products / (n_rows - len(sizes)), n_rows**2 / (sizes @ sizes)
        are_many = as_equal_sets >= FOLDS and np.count_nonzero(sizes > 1) >= FEWEST_SETS
        if score > best * (1.2 if found.columns else 1) and likeness > least and are_many:
            best, found = score, Ties(chosen, likeness)
    return _with_fellow_traits(found, rows, codes, in_sets) if found.columns else found


def _with_fellow_traits(found: Ties, rows: Block, codes: Mapping[Column, Ints], in_sets: WithinSets) -> Ties:
    """Two people may share an age. Their other traits would then seem to vary within a person.

    So a column joins if it is often the same within a set, and the rows that it parts are not alike.
    """
    ties, (first, *others) = found.columns, found.columns
    if not others and (first.kind == "category" or is_numbering(first, rows)):
        return found
    sets, every_pair = pd.factorize(tie_names(rows, ties))[0], rows.n_rows * (rows.n_rows - 1) / 2
    for column in sorted(codes, key=lambda column: _pairs(codes[column])):
        finer = pd.factorize(sets * rows.n_rows + codes[column])[0]
        pairs, kept = _pairs(sets), _pairs(finer)
        by_chance = _pairs(codes[column]) / every_pair
        if not SAME_IN_A_TRAIT < ratio(kept / pairs - by_chance, 1 - by_chance) < 1:
            continue
        if_alike = in_sets.products(finer)[0] / kept * (pairs - kept)
        parted, by_luck = in_sets.parted(sets, finer)
        if parted < max(if_alike / 2, CLEAR_OF_NOISE * by_luck * (2 * kept > pairs)):
            ties, sets = (*ties, column), finer
    return found._replace(columns=ties)


def _sets_of(column: Column, rows: Block) -> Ints:
    """The many rows in which an amount is 0, or missing, are no set."""
    sets = pd.factorize(rows.points(column), use_na_sentinel=False)[0]
    *_, second, most = np.sort(sizes := np.bincount(sets, minlength=2))
    if column.kind == "category" or len(sizes) < FEWEST_SETS or most <= _SPIKE * second:
        return sets
    return pd.factorize(np.where(sets == sizes.argmax(), ~np.arange(len(sets)), sets))[0]


def find_crossing(
    rows: Block, columns: Sequence[Column], ties: tuple[Column, ...], residuals: Floats
) -> tuple[Column, ...]:
    """Other sets that cut across these, as shops do across dates."""
    names = tie_names(rows, ties)
    left = within(Levels(names, np.ones(rows.n_rows)), residuals)
    others = [c for c in columns if c not in ties and not is_constant_within(rows.points(c), names, 1)]
    # A feature that follows both kinds of set leaves less of either in the residuals.
    return find_ties(rows, others, standardised(left), ALIKE / 4).columns


def follows_sets(column: Column, sets: Column, rows: Block) -> bool:
    """Whether its values are alike within those sets, and yet not the same."""
    values, names = rows.points(column), pd.factorize(rows.points(sets), use_na_sentinel=False)[0]
    scores = standardised(pd.Series(values).rank().fillna(rows.n_rows / 2).to_numpy())
    return WithinSets(scores).products(names)[1] > BEYOND_DOUBT and not is_constant_within(values, names, 1)


def find_name(rows: Block, columns: Sequence[Column]) -> Column | None:
    """A whole number that names people or shops: another column is alike within each, and not in the next.

    The residuals need not show it, since that column takes the credit for what sets the people apart.
    """
    numbers = [column for column in columns if column.kind != "category" and rows.counts is None]
    whole = [column for column in numbers if _are_whole(rows.points(column))]
    if not whole or len(numbers) < 2:
        return None
    known = np.ma.masked_invalid([rows.points(column) for column in numbers[:SEARCHED_COLUMNS]]).T
    values = standardised(known.anom(axis=0).filled(0)).clip(-CLEAR_OF_NOISE, CLEAR_OF_NOISE)
    values, shares = standardised(values), {}
    for column in whole:
        order = np.argsort(points := rows.points(column))
        starts = np.flatnonzero(np.diff(points[order], prepend=np.nan))
        sizes = np.diff(starts, append=rows.n_rows)
        # A count or an amount has a few common values and many rare ones.
        is_even = sizes.std() < sizes.mean()
        if (
            not is_even
            or np.count_nonzero(sizes > 1) < FEWEST_SETS
            or fewest_rows_each(column, rows) * len(sizes) > rows.n_rows
        ):
            continue
        means = np.add.reduceat(values[order], starts) / sizes[:, None]
        within = (np.square(values).sum(axis=0) - sizes @ means**2) / (rows.n_rows - len(sizes))
        weights = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
        apart = (weights @ np.diff(means, axis=0) ** 2 - len(weights) * within) / (2 * weights.sum())
        by_luck = BEYOND_DOUBT * (within + apart) * np.sqrt(len(weights)) / weights.sum()
        shares[column] = apart[(within > _VARIES) & (apart > by_luck)].max(initial=0)
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] > _NAMED else None


def fewest_rows_each(column: Column, rows: Block) -> float:
    """On average, for its values to mark sets. A measurement has a few ties by chance."""
    return _ROWS_PER_NAME if column.kind == "category" or counts_off(column, rows) else 2


def _are_whole(points: Floats) -> bool:
    return bool(np.isfinite(points).all()) and is_whole(points)


def _pairs(sets: Ints) -> float:
    sizes = np.bincount(sets)
    return float(sizes @ (sizes - 1) / 2)
