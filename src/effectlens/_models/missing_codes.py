"""The numbers that a fitted model itself reads as missing."""

from numbers import Real
from typing import Any

from effectlens._models.libraries import library_class, model_library
from effectlens._models.pipelines import places_given
from effectlens._models.wrappers import acting_steps, is_pipeline, unwrap


def declared_codes(model: Any, n_columns: int) -> dict[int, Any]:
    """By position among the model's columns. Not 0, which stands for itself too in counts and dummies."""
    model = unwrap(model)
    if is_pipeline(model):
        # After any step, a column no longer holds the user's values.
        steps = acting_steps(model.steps)
        return declared_codes(steps[0], n_columns) if steps else {}
    if library_class(model, "sklearn") == "ColumnTransformer" and hasattr(model, "transformers_"):
        inputs = model._transformer_to_input_indices
        branches = [(inputs.get(key, ()), branch) for key, branch, _ in model.transformers_]
        places = places_given(model, n_columns)
        return {
            int(places[taken[at]]): code
            for taken, step in branches
            for at, code in declared_codes(step, len(taken)).items()
        }
    code = getattr(model, "missing" if model_library(model) == "xgboost" else "missing_values", None)
    return dict.fromkeys(range(n_columns), code) if isinstance(code, Real) and code == code != 0 else {}
