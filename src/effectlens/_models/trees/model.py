"""A tree model with everything around it: from the user's table to the ensemble, and on to the outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from effectlens._models.libraries import Unsupported, library_class, model_library
from effectlens._models.links import Link
from effectlens._models.pipelines import Preparation, split_pipeline
from effectlens._models.predictor import Predictor, chosen_outputs
from effectlens._models.trees.calibrated import read_calibrated
from effectlens._models.trees.ensemble import Ensemble, flatten, require
from effectlens._models.trees.from_catboost import read_catboost
from effectlens._models.trees.from_lightgbm import read_lightgbm
from effectlens._models.trees.from_sklearn import read_sklearn
from effectlens._models.trees.from_xgboost import read_xgboost
from effectlens._models.trees.reading import Combination, Encoder, Reading
from effectlens._types import Floats, Ints, Scale

_READERS = {
    "lightgbm": read_lightgbm,
    "xgboost": read_xgboost,
    "catboost": read_catboost,
    "sklearn": read_sklearn,
}


@dataclass(frozen=True)
class TreeModel:
    library: str
    estimator: Any
    prepare: Preparation
    encode: Encoder
    ensemble: Ensemble
    # For each of the ensemble's columns, its place in the estimator's input.
    inputs: Ints
    n_inputs: int
    link: Link
    # Picks the outputs that were asked for from the ensemble's.
    selection: Predictor
    precision: type[np.floating[Any]]
    # `Trees.proven`, which lasts as long as those are remembered.
    proven: set[Any]
    # By the model's column: the user's that it is listed under, and how it combines several.
    sources: Ints
    combinations: Mapping[int, Combination]

    @property
    def entangled(self) -> frozenset[int]:
        """The user's columns that the ensemble cannot vary, because some of its columns combine them."""
        return frozenset(int(self.sources[at]) for one in self.combinations.values() for at in one.inputs)

    def outputs(self, sums: Floats) -> Floats:
        """From sums of leaves, with the ensemble's outputs on the last axis, to the predictions."""
        values = self.link(sums + self.ensemble.base if self.ensemble.base.any() else sums)
        if self.link.function is None and self.selection.adapter.quantity == "probability":
            # Adding and taking away leaves can leave a forest's exact 0 at -1e-17.
            values = np.clip(values, 0, 1)
        return chosen_outputs(self.selection, values)


def without_call(predictor: Predictor) -> Predictor:
    """A predictor that can only select outputs, and can be pickled."""
    return replace(predictor, adapter=replace(predictor.adapter, call=_never_called))


def _never_called(table: Any) -> None:
    raise AssertionError("this predictor only selects outputs")


def _read(estimator: Any, scale: Scale) -> Reading | None:
    if library_class(estimator, "sklearn") == "CalibratedClassifierCV":
        is_single = len(estimator.calibrated_classifiers_) == 1
        return read_calibrated(estimator, scale, _read) if is_single else None
    reader = _READERS.get(model_library(estimator))
    return None if reader is None else reader(estimator, scale)


def read_tree_model(predictor: Predictor, origins: Sequence[tuple[int, ...]]) -> TreeModel | None:
    """None if the model is no tree ensemble. Raises Unsupported for one that cannot be read exactly.

    `origins` has, for each of the model's columns, the features that decide it.
    """
    prepare, estimator = split_pipeline(predictor.model)
    reading = _read(estimator, predictor.scale)
    if reading is None:
        return None
    if predictor.survival_at is not None:
        raise Unsupported("a chance of survival is not a sum of its trees")
    if any(len(features) > 1 for features in origins):
        raise Unsupported("a derived column comes from several features")
    sources = np.array(origins, np.intp)[prepare.sources(len(origins)), 0]
    inputs = np.arange(len(sources)) if reading.inputs is None else reading.inputs
    ensemble, selection = flatten(reading.trees, sources[inputs]), predictor
    widths = (ensemble.n_outputs, predictor.n_raw_outputs)
    require(widths[0] == widths[1] or widths == (1, 2), "another number of outputs")
    if len(predictor.columns) == 1 < ensemble.n_outputs and not reading.link.mixes_outputs:
        ensemble = ensemble.only_output(predictor.columns[0])
        selection = replace(predictor, n_raw_outputs=1, columns=(0,))
    link = reading.link
    if predictor.recast is not None:
        if link.mixes_outputs:
            raise Unsupported("its link mixes outputs, and its target is transformed")
        link = Link(replace(predictor.recast, inner=link))
    return TreeModel(
        reading.library,
        estimator,
        prepare,
        reading.encode,
        ensemble,
        inputs[ensemble.columns],
        len(inputs),
        link,
        without_call(selection),
        reading.precision,
        reading.trees.proven,
        sources[inputs],
        reading.combinations,
    )
