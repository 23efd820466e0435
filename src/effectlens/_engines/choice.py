"""Choosing the fastest engine that gives the model's own answers."""

from effectlens._data.block import Block
from effectlens._engines.engine import Engine
from effectlens._engines.predict import PredictEngine
from effectlens._errors import InputError
from effectlens._models.predictor import Predictor


def choose_engine(predictor: Predictor, block: Block, requested: str) -> Engine:
    """`block` holds all the rows, or for a distributed table a sample of them."""
    if requested == "predict":
        return PredictEngine(predictor, 'engine="predict" was requested')
    reason = "the model is not a tree ensemble"
    if requested == "tree":
        raise InputError(f'engine="tree" cannot serve this model: {reason}. Use engine="auto".')
    return PredictEngine(predictor, reason)
