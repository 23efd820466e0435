"""Models whose prediction is a weighted mean of other models': voting, bagging and calibration by folds."""

from copy import copy
from typing import Any

import numpy as np

from effectlens._models.libraries import Unsupported, require_unaltered
from effectlens._models.pipelines import TakenColumns, split_pipeline
from effectlens._models.trees.from_sklearn import family_of, is_bagged_trees


def weighted_members(model: Any) -> list[tuple[float, Any]]:
    """Each member's share, and the member as a model of the same table. Empty for any other model."""
    prepare, estimator = split_pipeline(model)
    family = family_of(estimator)
    weights = None
    if family == "Voting":
        chains, weights = [[member] for member in estimator.estimators_], estimator._weights_not_none
    elif family == "Bagging" and not is_bagged_trees(estimator):
        chains = _bagged(estimator)
    elif family == "CalibratedClassifierCV":
        chains = [_calibrated(estimator, fold) for fold in estimator.calibrated_classifiers_]
        if len(chains) == len(chains[0]) == 1:
            return []
    else:
        return []
    require_unaltered(estimator, "sklearn")
    shares = np.ones(len(chains)) if weights is None else np.asarray(weights, float)
    return [
        (float(share), _pipeline([*prepare.steps, *chain]))
        for share, chain in zip(shares / shares.sum(), chains, strict=True)
    ]


def _pipeline(steps: list[Any]) -> Any:
    from sklearn.pipeline import Pipeline

    return Pipeline([(str(place), step) for place, step in enumerate(steps)])


def _bagged(model: Any) -> list[list[Any]]:
    from sklearn.preprocessing import FunctionTransformer

    if hasattr(model, "classes_") and any(
        len(member.classes_) != model.n_classes_ for member in model.estimators_
    ):
        raise Unsupported("a bagged classifier did not see every class")
    return [
        [FunctionTransformer(TakenColumns(columns)), member]
        for member, columns in zip(model.estimators_, model.estimators_features_, strict=True)
    ]


def _calibrated(model: Any, calibrated: Any) -> list[Any]:
    """The steps of the classifier inside, then the model with that one classifier's last step alone."""
    alone, calibrated = copy(model), copy(calibrated)
    prepare, calibrated.estimator = split_pipeline(calibrated.estimator)
    alone.calibrated_classifiers_ = [calibrated]
    if prepare.steps:
        # They describe the table before those steps.
        for name in ("feature_names_in_", "n_features_in_"):
            vars(alone).pop(name, None)
    return [*prepare.steps, alone]
