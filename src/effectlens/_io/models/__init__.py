"""The command line's model: loading a file and matching a table to it, or fitting a default."""

from effectlens._io.models.inputs import labelled_columns, model_columns
from effectlens._io.models.loading import load_model
from effectlens._io.models.matching import match_model
from effectlens._io.models.targets import match_target, model_task

__all__ = ["labelled_columns", "load_model", "match_model", "match_target", "model_columns", "model_task"]
