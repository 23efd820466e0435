"""Rows of the user's table as ranks among the ensemble's cuts."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from effectlens._engines.converter import MODEL_LOCK
from effectlens._models.libraries import Unsupported
from effectlens._models.trees.ensemble import Ensemble
from effectlens._models.trees.model import TreeModel
from effectlens._types import Floats, Ints, Ranks

_MOST_BUCKETS = 4096


def count_below(values: Floats, edges: Floats) -> Ints:
    """As `grids.count_below`."""
    counts = np.empty(len(values), np.int32)
    _rank_by_kernel(np.ascontiguousarray(values, float), np.ascontiguousarray(edges, float), counts)
    return counts.astype(np.intp)


def _rank_by_kernel(values: Floats, cuts: Floats, ranks: Ranks) -> None:
    # Here, since loading numba takes a while.
    from effectlens._engines.tree.kernels import rank

    rank(values, cuts, np.empty(min(_MOST_BUCKETS, 2 + len(values) // 4), np.int32), ranks)


def rank_columns(
    ensemble: Ensemble,
    columns: Iterable[Floats],
    n_rows: int,
    places: Sequence[int] | None = None,
    compiled: bool = False,
) -> Ranks:
    """`places` says which of the ensemble's columns these are, if not all."""
    places = range(len(ensemble.columns)) if places is None else places
    ranks = np.empty((len(places), n_rows), np.int32)
    for place, column_ranks, values in zip(places, ranks, columns, strict=True):
        if values.shape != column_ranks.shape:
            raise Unsupported("the model's steps change the number of rows")
        if compiled:
            _rank_by_kernel(values, ensemble.cuts_of(place), column_ranks)
        else:
            column_ranks[:] = ensemble.cuts_of(place).searchsorted(values)
    return ranks


def rank_rows(
    model: TreeModel, table: Any, n_rows: int, places: Sequence[int] | None = None, compiled: bool = False
) -> Ranks:
    """Raises for rows that the model might refuse, or read in a way of its own."""
    ensemble = model.ensemble
    wanted = ensemble.columns if places is None else ensemble.columns[list(places)]
    with MODEL_LOCK if model.prepare.steps else nullcontext():
        prepared = model.prepare(table)
    return rank_columns(ensemble, model.encode(prepared, wanted), n_rows, places, compiled)
