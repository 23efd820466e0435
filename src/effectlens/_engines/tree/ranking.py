"""Rows and axes of the user's table as ranks among the ensemble's cuts."""

import threading
import weakref
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from effectlens._data.plan import Axis
from effectlens._data.table import Fill, Table
from effectlens._engines.tree import kernels
from effectlens._engines.tree.passes import Ranks
from effectlens._models.genuine import Unsupported
from effectlens._models.trees.ensemble import Ensemble
from effectlens._models.trees.model import TreeModel
from effectlens._types import Floats

# Held while code of the user's model runs, which need not be safe on two threads.
MODEL_LOCK = threading.RLock()


def rank_columns(ensemble: Ensemble, columns: Iterable[Floats], n_rows: int) -> Ranks:
    ranks = np.empty((len(ensemble.columns), n_rows), np.int32)
    for place, (own, values) in enumerate(zip(ranks, columns, strict=True)):
        if values.shape != own.shape:
            raise Unsupported("the model's steps change the number of rows")
        kernels.rank(values, ensemble.cuts_of(place), own)
    return ranks


def rank_rows(model: TreeModel, table: Any, n_rows: int) -> Ranks:
    """Raises Unsupported for rows that the model might refuse, or read in a way of its own."""
    try:
        with MODEL_LOCK if model.prepare.steps else nullcontext():
            prepared = model.prepare(table)
        return rank_columns(model.ensemble, model.encode(prepared, model.ensemble.columns), n_rows)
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
        ranks = rank_rows(model, table.build(np.zeros_like(points), fills), len(points))
        for position, axis in layer.items():
            places = model.ensemble.fed_by(position)
            known[id(axis)] = ranks[places.start : places.stop, : len(axis)].copy()
            weakref.finalize(axis, known.pop, id(axis), None)
