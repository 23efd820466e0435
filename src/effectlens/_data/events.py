"""Samples that lose no rare event or count, and no rare level or flag."""

from collections.abc import Iterator, Sequence

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.grids import sorted_finite
from effectlens._sampling import row_keys, sample_rows
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import ROWS_FOR_MEAN, SMALL_SAMPLE

# An event is rare under this share of an even split. Past so many, a sample has plenty.
_RARE = 0.2
_MOST_EVENTS = 100_000
_ROWS_FOR_SHARE = 200


def rare_events(y: Floats) -> Bools:
    """The rows of a rare class, or of a count or amount that is nearly always 0. `y` is rows x outputs."""
    most = _RARE / max(y.shape[1], 2) * len(y)
    events = np.zeros(len(y), dtype=bool)
    for column in y.T:
        for unusual in (np.abs(column) > 0, np.abs(column - 1) > 0):
            if unusual.sum() < most:
                events |= unusual
    return events if events.sum() <= _MOST_EVENTS else np.zeros_like(events)


def sample_for_fit(rows: Block, ids: Ints, columns: Sequence[Column], size: int, seed: int) -> Block:
    """Those with the same one of `ids` are drawn together. Weights undo only what follows the target."""
    assert rows.y is not None
    if rows.n_rows <= size:
        return rows
    chosen = np.zeros(rows.n_rows, bool)
    chosen[sample_rows(ids, size, seed)] = True
    events, boosts = rare_events(rows.y), _boosts(rows, columns, size, ROWS_FOR_MEAN)
    factors = np.where(events, boosts, (~events).sum() / max((~events & chosen).sum(), 1))
    chosen |= events | ((boosts > 1) & (row_keys(rows.ids, seed) < boosts * size / rows.n_rows))
    return rows.take(np.flatnonzero(chosen)).reweighted(factors[chosen] if events.any() else None)


def sample_for_shares(rows: Block, columns: Sequence[Column], size: int) -> Block:
    """Its weights give even a rare level about the share that it has of all the rows."""
    if rows.n_rows <= size or (boosts := _boosts(rows, columns, size, _ROWS_FOR_SHARE)).max() == 1:
        return rows.spread_out(size)
    chosen = np.flatnonzero(row_keys(rows.ids, 0) < boosts * size / rows.n_rows)
    return rows.take(chosen).reweighted(1 / boosts[chosen])


def _boosts(rows: Block, columns: Sequence[Column], size: int, least: int) -> Floats:
    """How many times as likely each row must be, for every level to get `least` rows if there is room."""
    rarest, n_thin, rate = np.full(rows.n_rows, rows.n_rows), 0, size / rows.n_rows
    for cells in _cells(rows, columns):
        counts = np.bincount(cells)
        if count := int(np.count_nonzero((counts > 0) & (counts * rate < least))):
            rarest, n_thin = np.minimum(rarest, counts[cells]), n_thin + count
    return (min(least, size / 2 / max(n_thin, 1)) / rarest).clip(rate, 1) / rate


def _cells(rows: Block, columns: Sequence[Column]) -> Iterator[Ints]:
    """A category's levels. A number is missing, or has its usual value, or another."""
    for column in columns:
        points = rows.points(column)
        if column.kind == "category":
            yield points.astype(np.intp)
        else:
            some = sorted_finite(points[:: max(len(points) // SMALL_SAMPLE, 1)])
            is_usual = len(some) and some[len(some) // 4] == some[-len(some) // 4]
            yield np.isnan(points) + (points != some[len(some) // 2] if is_usual else 0) * np.intp(2)
