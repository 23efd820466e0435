"""The numbers that a fitted model itself reads as missing."""

from numbers import Real
from typing import Any

import numpy as np

from effectlens._models.libraries import model_library
from effectlens._models.pipelines import first_readers


def declared_codes(model: Any, n_columns: int) -> dict[int, Any]:
    """By position among the model's columns. Not 0, which stands for itself too in counts and dummies."""
    codes: dict[int, Any] = {}
    for step, places in first_readers(model, np.arange(n_columns)):
        code = getattr(step, "missing" if model_library(step) == "xgboost" else "missing_values", None)
        if isinstance(code, Real) and code == code != 0:
            codes |= dict.fromkeys(places.tolist(), code)
    return codes
