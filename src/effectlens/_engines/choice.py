"""Choosing the fastest engine that gives the model's own answers."""

from effectlens._data.block import Block
from effectlens._engines.engine import Engine
from effectlens._engines.predict import PredictEngine
from effectlens._errors import InputError
from effectlens._models.genuine import Unsupported
from effectlens._models.predictor import Predictor
from effectlens._models.trees.model import read_tree_model


def choose_engine(predictor: Predictor, block: Block, requested: str) -> Engine:
    """`block` holds all the rows, or for a distributed table a sample of them."""
    if requested == "predict":
        return PredictEngine(predictor, 'engine="predict" was requested')
    try:
        return _tree_engine(predictor, block)
    except Unsupported as refusal:
        reason = str(refusal)
    except Exception as error:
        # Readers rely on the libraries' insides, which a new version may change.
        reason = f"reading its trees raised {type(error).__name__}: {error}"
    if requested == "tree":
        raise InputError(f'engine="tree" cannot serve this model: {reason}. Use engine="auto".')
    return PredictEngine(predictor, reason)


def _tree_engine(predictor: Predictor, block: Block) -> Engine:
    model = read_tree_model(predictor, len(block.table.names))
    if model is None:
        raise Unsupported("the model is not a tree ensemble")
    # These load numba.
    from effectlens._engines.tree.check import check_against_model
    from effectlens._engines.tree.engine import TreeEngine

    check_against_model(model, predictor, block)
    count = len(model.ensemble.roots)
    trees = "its one tree was" if count == 1 else f"its {count:,} trees were"
    reason = f"a {model.library} model; {trees} read and checked against its own predictions"
    return TreeEngine(model, predictor, reason)
