"""Columns that say "does not apply" in just the rows that have some level of another.

Six services are "no internet" together, and an amount smoked is missing for those who do not smoke. None of
them can enter or leave that state alone.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column, is_missing
from effectlens._data.grids import distinct, sorted_finite
from effectlens._types import Bools
from effectlens._yardsticks import ROWS_FOR_FIT

# A rarer state blurs little of a column's effect.
_LEAST_SHARE = 0.1
_EXCEPTIONS = 0.2


class State(NamedTuple):
    column: Column
    point: float
    # Whether it is a value that a category or flag takes, and not a gap or an amount of nothing.
    is_named: bool


def shared_states(columns: Sequence[Column], rows: Block) -> list[list[State]]:
    """Each list holds for the same rows. Columns that are merely missing together have no such tie."""
    by_rows, least = defaultdict(list), max(_LEAST_SHARE * rows.n_rows, ROWS_FOR_FIT)
    for column in columns:
        for state, has_it in _states(column, rows, least):
            if least <= np.count_nonzero(has_it) <= rows.n_rows - least:
                by_rows[np.packbits(has_it).tobytes()].append(state)
    return [states for states in by_rows.values() if len(states) > 1 and any(s.is_named for s in states)]


def missing_with(column: Column, columns: Sequence[Column], rows: Block) -> tuple[Column, ...]:
    """Those that nearly all the rows without it lack, as after a join that found no match."""
    lacking = ~rows.having([column])
    return tuple(other for other in columns if rows.having([other])[lacking].mean() < _EXCEPTIONS)


def levels_without(column: Column, others: Sequence[Column], rows: Block) -> list[float]:
    """Those in which one of the `others` was never recorded, as at a site without that test."""
    points, known = rows.points(column), (rows.having([other]) for other in others if other != column)
    return [level for has_it in known for level in np.setdiff1d(points[~has_it], points[has_it])]


def _states(column: Column, rows: Block, least: float) -> Iterator[tuple[State, Bools]]:
    points = rows.points(column)
    is_gap = is_missing(column, points)
    yield State(column, points[is_gap.argmax()], False), is_gap
    ordered = sorted_finite(points[~is_gap])
    values = distinct(ordered)
    is_named = column.kind == "category" or len(values) == 2
    for value in values[np.diff(ordered.searchsorted(values, "right"), prepend=0) >= least]:
        if is_named or value == values[0]:
            yield State(column, value, is_named), points == value
