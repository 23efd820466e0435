"""Recognising models that are a sum of one term per column, followed by a link."""

from typing import Any

from effectlens._models.libraries import (
    Unsupported,
    defining_package,
    inherits,
    model_library,
    require_unaltered,
)
from effectlens._models.pipelines import split_pipeline

# Not RANSAC, which shares their module but wraps any estimator.
_SKLEARN_BASES = ("LinearModel", "LinearClassifierMixin", "BaseSGDRegressor", "_GeneralizedLinearRegressor")
# Only those without a link: the others give their margin back through it, which loses digits.
_STATSMODELS = ("OLS", "WLS", "GLS", "QuantReg", "RLM")


def is_linear(model: Any, n_columns: int) -> bool:
    prepare, estimator = split_pipeline(model)
    try:
        if model_library(estimator) == "statsmodels":
            # A formula may multiply columns.
            fitted = estimator.model
            is_plain = defining_package(fitted) == "statsmodels" and type(fitted).__name__ in _STATSMODELS
            require_unaltered(estimator, "statsmodels")
            return is_plain and getattr(fitted, "formula", None) is None and not prepare.steps
        if not inherits(estimator, "sklearn", *_SKLEARN_BASES):
            return False
        require_unaltered(estimator, "sklearn")
        prepare.sources(n_columns)
    except (Unsupported, AttributeError, LookupError):
        # The last two, where a new version has changed a step's insides.
        return False
    return True
