"""Comparing the trees as they were read with the model's own predictions, before any curve relies on them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.intake import as_table
from effectlens._data.table import Fill, Table
from effectlens._engines.engine import Engine
from effectlens._engines.tree.engine import TreeEngine
from effectlens._engines.tree.ranking import rank_rows
from effectlens._errors import ModelError
from effectlens._models.adapt import adapt
from effectlens._models.libraries import Unsupported
from effectlens._models.pipelines import Preparation
from effectlens._models.predictor import Predictor
from effectlens._models.trees.model import TreeModel
from effectlens._types import Floats, Ranks

_GIVEN_ROWS = 100
_MADE_UP_ROWS = 100
# Filling a column costs a call into the table's library, and one kind of fault shows in any column.
_MADE_UP_COLUMNS = 50
_MISSING_SHARE = 0.1


def check_against_model(engine: TreeEngine, predictor: Predictor, block: Block) -> None:
    """Raises Unsupported on any difference. The user's rows are compared on every call."""
    model, random = engine.model, np.random.default_rng(0)
    table = block.spread_out(_GIVEN_ROWS).table
    rows = np.arange(table.n_rows)
    try:
        if model.prepare.steps:
            shuffled, ranks = engine.shuffled_apart(table, random)
            _compare(engine, ranks, predictor(shuffled, len(rows)))
        # Thresholds are known only in the units that reach the trees, after the steps.
        bare = replace(model, prepare=Preparation((), {}))
        estimator = replace(predictor, adapter=adapt(model.estimator, predictor.scale))
        prepared = as_table(model.prepare(table.build(rows, {})))
        way = _way_of_calling(model, predictor, prepared)
        tried = as_table(
            prepared.build(rows, {}) if way in model.proven else _made_up_rows(bare, prepared, random)
        )
        ranks = rank_rows(bare, tried.build(np.arange(tried.n_rows), {}), tried.n_rows)
        _compare(engine, ranks, estimator(tried.native, tried.n_rows))
        model.proven.add(way)
    except ModelError as error:
        raise Unsupported(f"while its trees were being checked, {error}") from error


def check_blend(engine: Engine, members: Sequence[TreeModel], predictor: Predictor, block: Block) -> None:
    """The same for a weighted mean of tree models, each of which has been checked."""
    rows = block.spread_out(_GIVEN_ROWS)
    try:
        predicted = predictor(rows.table.build(np.arange(rows.n_rows), {}), rows.n_rows)
        gap = np.abs(engine.predict(rows) - predicted)
    except ModelError as error:
        raise Unsupported(f"while its members were being checked, {error}") from error
    if not (gap <= np.max([_tolerance(member, predicted) for member in members], axis=0)).all():
        raise Unsupported(f"the mean of its members differs from its own predictions by {gap.max():.2g}")


def _way_of_calling(model: TreeModel, predictor: Predictor, table: Table) -> tuple[Any, ...]:
    """All but the trees that decides how the model treats a threshold or a missing value."""
    native = table.native
    types = native.dtypes.tolist() if isinstance(native, pd.DataFrame) else getattr(native, "schema", None)
    kinds = f"{type(model.estimator)} {type(native)} {native.dtype if types is None else types}"
    return kinds, predictor.scale, predictor.columns


def _compare(engine: TreeEngine, ranks: Ranks, predicted: Floats) -> None:
    gap = np.abs(engine.evaluator.predict(ranks) - predicted)
    if not (gap <= _tolerance(engine.model, predicted)).all():
        raise Unsupported(f"its trees, as read, differ from its own predictions by up to {gap.max():.2g}")


def _tolerance(model: TreeModel, predictions: Floats) -> Floats:
    """What rounding explains, when the library adds up the trees in its own order and precision."""
    ensemble, size = model.ensemble, np.abs(predictions)
    largest = np.abs(ensemble.base).max() + np.abs(ensemble.values).max(initial=0)
    rounding = max(1e-12, 4 * float(np.finfo(model.precision).eps) * np.sqrt(len(ensemble.roots) + 1))
    if model.link.function is None:
        return np.full(size.shape, rounding * (largest + size.max()))
    # Links are steep in places: log-odds next to a probability of 1, the exponential far out.
    return max(1e-9, rounding * (1 + largest)) * np.maximum(size, 1)


def _made_up_rows(model: TreeModel, table: Table, random: np.random.Generator) -> Any:
    """The rows, then some with values on and next to thresholds, or missing if the model takes that."""
    rows = np.arange(table.n_rows + _MADE_UP_ROWS) % table.n_rows
    each, complete, with_missing = np.arange(len(rows)), {}, {}
    made_up = each >= table.n_rows
    for place in random.permutation(np.unique(model.inputs, return_index=True)[1])[:_MADE_UP_COLUMNS]:
        position, cuts = int(model.inputs[place]), model.ensemble.cuts_of(place)
        series = table.series(position)
        cuts = cuts[np.abs(cuts) < 1e30]
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf" and len(cuts):
            given = series.to_numpy()[rows]
            values = np.where(made_up, _near(random.choice(cuts, len(rows)), given, random), given)
            complete[position] = values
            if series.dtype.kind == "f":
                values = np.where(made_up & (random.random(len(rows)) < _MISSING_SHARE), np.nan, values)
            with_missing[position] = values

    def build(columns: dict[int, Any]) -> Any:
        return table.build(
            rows, {position: Fill(pd.Series(values), each) for position, values in columns.items()}
        )

    built = build(with_missing)
    try:
        rank_rows(model, built, len(rows))
    except Exception:
        return build(complete)
    return built


def _near(cuts: Floats, given: Any, random: np.random.Generator) -> Any:
    """Each cut, or a neighbour of it, in the type of the `given` values, some of which stay."""
    side = random.integers(-1, 3, len(cuts))
    if given.dtype.kind == "f":
        limit = float(np.finfo(given.dtype).max) / 2
        values = np.clip(cuts, -limit, limit).astype(given.dtype)
        values = np.nextafter(values, values + side.astype(given.dtype) * np.abs(values) / 2)
    else:
        limits = np.iinfo(given.dtype)
        values = np.clip(np.floor(cuts) + side, limits.min / 2, limits.max / 2).astype(given.dtype)
    return np.where(side == 2, given, values)
