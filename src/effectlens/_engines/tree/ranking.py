"""Rows and axes of the user's table as ranks among the ensemble's cuts."""

import threading
import weakref
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import chain
from typing import Any

import numpy as np

from effectlens._data.plan import Axis
from effectlens._data.table import Fill, Table
from effectlens._engines.tree import kernels
from effectlens._models.libraries import Unsupported
from effectlens._models.trees.ensemble import Ensemble, bounds_of
from effectlens._models.trees.model import TreeModel
from effectlens._types import Floats, Ints, Ranks

# Held while code of the user's model runs, which need not be safe on two threads.
MODEL_LOCK = threading.RLock()
_MOST_BUCKETS = 4096


def count_below(values: Floats, edges: Floats) -> Ints:
    """As `grids.count_below`."""
    counts, buckets = np.empty(len(values), np.int32), np.empty(_MOST_BUCKETS, np.int32)
    kernels.rank(np.ascontiguousarray(values, float), np.ascontiguousarray(edges, float), buckets, counts)
    return counts.astype(np.intp)


def rank_columns(
    ensemble: Ensemble, columns: Iterable[Floats], n_rows: int, places: Sequence[int] | None = None
) -> Ranks:
    """`places` says which of the ensemble's columns these are, if not all."""
    places = range(len(ensemble.columns)) if places is None else places
    ranks = np.empty((len(places), n_rows), np.int32)
    buckets = np.empty(min(_MOST_BUCKETS, 2 + n_rows // 4), np.int32)
    for place, column_ranks, values in zip(places, ranks, columns, strict=True):
        if values.shape != column_ranks.shape:
            raise Unsupported("the model's steps change the number of rows")
        kernels.rank(values, ensemble.cuts_of(place), buckets, column_ranks)
    return ranks


def rank_rows(model: TreeModel, table: Any, n_rows: int, places: Sequence[int] | None = None) -> Ranks:
    """Raises Unsupported for rows that the model might refuse, or read in a way of its own."""
    ensemble = model.ensemble
    wanted = ensemble.columns if places is None else ensemble.columns[list(places)]
    try:
        with MODEL_LOCK if model.prepare.steps else nullcontext():
            prepared = model.prepare(table)
        return rank_columns(ensemble, model.encode(prepared, wanted), n_rows, places)
    except Unsupported:
        raise
    except Exception as error:
        raise Unsupported(f"converting the rows raised {type(error).__name__}: {error}") from error


def rank_table(model: TreeModel, table: Table) -> Ranks:
    # A step may write to what it is given.
    native = table.build(np.arange(table.n_rows), {}) if model.prepare.steps else table.native
    return rank_rows(model, native, table.n_rows)


def rank_axes(model: TreeModel, table: Table, axes: Sequence[Axis], known: dict[int, Ranks]) -> None:
    """Enter the axes in `known`, by `id` and for as long as they live: every block asks for the same ones.

    Columns are converted each on its own, so one table can carry an axis of each.
    """
    layers: list[dict[int, Axis]] = []
    for axis in {id(axis): axis for axis in axes if id(axis) not in known}.values():
        free = next((layer for layer in layers if axis.column.position not in layer), None)
        if free is None:
            layers.append(free := {})
        free[axis.column.position] = axis
    for layer in layers:
        points = np.arange(max(map(len, layer.values())))
        fills = {position: Fill(axis.values, points % len(axis)) for position, axis in layer.items()}
        fed = [model.ensemble.fed_by(position) for position in layer]
        ranks = rank_rows(model, table.build(np.zeros_like(points), fills), len(points), list(chain(*fed)))
        for axis, places, first in zip(layer.values(), fed, bounds_of(list(map(len, fed))), strict=False):
            known[id(axis)] = ranks[first : first + len(places), : len(axis)].copy()
            weakref.finalize(axis, known.pop, id(axis), None)
