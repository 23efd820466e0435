"""Choosing the fastest engine that gives the model's own answers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from effectlens._data.block import Block
from effectlens._engines.engine import Engine
from effectlens._engines.linear import linear_engine
from effectlens._engines.predict import PredictEngine
from effectlens._engines.prepared import PreparedEngine
from effectlens._engines.tree.blend import BlendEngine
from effectlens._engines.tree.check import check_against_model, check_blend
from effectlens._engines.tree.engine import TreeEngine, is_small_work
from effectlens._errors import InputError, ModelError, listing, warn_caller, worded
from effectlens._messages import message
from effectlens._models.adapt import adapt
from effectlens._models.libraries import Unsupported
from effectlens._models.pipelines import split_pipeline
from effectlens._models.predictor import Predictor
from effectlens._models.trees.from_xgboost import may_misread_labels, non_ascii_columns
from effectlens._models.trees.members import weighted_members
from effectlens._models.trees.model import TreeModel, read_tree_model
from effectlens._types import Label

_BATCH_CHECK_ROWS = 16
_MISREAD = "this version of XGBoost misreads categories with non-ASCII labels"


def choose_engine(predictor: Predictor, block: Block, requested: str, budget: int | None = None) -> Engine:
    """`block` holds all the rows, or for a distributed table a sample of them."""
    misread = _misread_labels(predictor, block)
    if requested == "predict":
        return _with_faults(PredictEngine(predictor, 'engine="predict" was requested'), block, misread)
    try:
        if misread:
            raise Unsupported(_MISREAD)
        return _tree_engine(predictor, block, budget, requested)
    except Unsupported as refusal:
        reason = str(refusal)
    except Exception as error:
        # Readers rely on the libraries' insides, which a new version may change.
        reason = f"reading its trees raised {type(error).__name__}: {error}"
    if requested == "tree":
        raise InputError(
            worded(
                '<<engine="tree"|--engine tree>> cannot serve this model: {reason}. '
                'Use <<engine="auto"|--engine auto>>.',
                reason=reason,
            )
        )
    # The predict engine meets the same errors, and words them.
    with suppress(Exception):
        linear = linear_engine(predictor, block)
        if budget is None or not linear.entangled:
            return linear
    engine = _with_faults(PredictEngine(predictor, reason), block, misread)
    with suppress(Exception):
        return engine if engine.faults else PreparedEngine(predictor, block, reason)
    return engine


def _with_faults(engine: PredictEngine, block: Block, misread: Sequence[Label]) -> Engine:
    if misread:
        engine.faults = (message("notes.misread_labels", columns=tuple(misread)),)
    elif _depends_on_batch(engine, block):
        engine.faults = (message("notes.depends_on_batch"),)
    for fault in engine.faults:
        warn_caller(fault)
    return engine


def _depends_on_batch(engine: PredictEngine, block: Block) -> bool:
    """Whether some rows get other predictions in another order, among fewer others, or alone."""
    rows = block.spread_out(_BATCH_CHECK_ROWS)
    each = np.arange(rows.n_rows)
    # A model that fails here will fail for the curves too, where the error names the value.
    with suppress(ModelError):
        together = engine.predict(rows)
        # A network's float32 rounding does vary with the size of the batch.
        rounding = 3e-3 * np.ptp(together, axis=0) + 1e-5 * np.abs(together).max() + 1e-12
        # Alone, but twice: models often squeeze the answer for one row to a scalar.
        for batch in (each[::-2], *(np.array([row, row]) for row in each[::6])):
            if (np.abs(engine.predict(rows.take(batch)) - together[batch]) > rounding).any():
                return True
    return False


def _misread_labels(predictor: Predictor, block: Block) -> Sequence[Label]:
    """The columns whose labels the model's own `predict` gets wrong."""
    prepare, estimator = split_pipeline(predictor.model)
    if not may_misread_labels(estimator):
        return ()
    return non_ascii_columns(prepare(block.table.build(np.zeros(1, np.intp), {})))


def _tree_engine(predictor: Predictor, block: Block, budget: int | None, requested: str) -> Engine:
    members = _members(predictor)
    models = []
    for _, member in members:
        if member is not predictor and _misread_labels(member, block):
            raise Unsupported(_MISREAD)
        if (model := read_tree_model(member, block.table.origins)) is None:
            raise Unsupported(f"{'the model' if member is predictor else 'a member'} is not a tree ensemble")
        if model.entangled and budget is not None:
            raise Unsupported("some of its columns need the model itself, beyond the control of a budget")
        models.append(model)
    reason, engines = _served_because(models, block), []
    compiled = requested == "tree" or not is_small_work(models, block)
    for model, (_, member) in zip(models, members, strict=True):
        engines.append(TreeEngine(model, member, reason, compiled))
        check_against_model(engines[-1], member, block)
    if members[0][1] is predictor:
        return engines[0]
    blend = BlendEngine([share for share, _ in members], engines, reason)
    check_blend(blend, models, predictor, block)
    return blend


def _members(predictor: Predictor) -> list[tuple[float, Predictor]]:
    """The predictors whose weighted mean this one is: for most models, itself."""
    members = weighted_members(predictor.model)
    if not members:
        return [(1.0, predictor)]
    on_link = predictor.scale == "link" and predictor.adapter.classes is not None
    if len(members) > 1 and (on_link or predictor.recast is not None):
        raise Unsupported("on this scale it is not the mean of its members")
    scale, found = predictor.scale if on_link else "response", []
    for share, model in members:
        adapter = replace(predictor.adapter, call=adapt(model, scale).call)
        member = replace(predictor, model=model, scale=scale, adapter=adapter)
        found += [(share * part, inner) for part, inner in _members(member)]
    return found


def _served_because(models: Sequence[TreeModel], block: Block) -> str:
    count = sum(len(model.ensemble.roots) for model in models)
    trees = "its one tree was" if count == 1 else f"its {count:,} trees were"
    library = models[0].library
    kind = f"{'an' if library == 'XGBoost' else 'a'} {library} model"
    kind = kind if len(models) == 1 else f"a mean of {len(models)} tree models"
    reason = f"{kind}; {trees} read and checked against its own predictions"
    if entangled := sorted({position for model in models for position in model.entangled}):
        names = listing([block.table.names[position] for position in entangled])
        reason += f". The model itself is called for {names}, which its target statistics combine"
    return reason
