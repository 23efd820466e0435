"""How a fitted model expects missing text to be spelled."""

from collections.abc import Iterator
from typing import Any

from effectlens._models.libraries import defining_package
from effectlens._models.wrappers import unwrap
from effectlens._types import Label


def columns_trained_on_none(model: Any) -> frozenset[Label]:
    """Columns whose encoder or imputer knows None. To scikit-learn, NaN would be another value there."""
    names: set[Label] = set()
    for step in _steps(unwrap(model)):
        inputs = list(getattr(step, "feature_names_in_", ()))
        if getattr(step, "missing_values", "") is None:
            names.update(inputs)
        for name, levels in zip(inputs, getattr(step, "categories_", ()), strict=False):
            if any(level is None for level in levels):
                names.add(name)
    return frozenset(names)


def _steps(model: Any) -> Iterator[Any]:
    if defining_package(model) not in ("sklearn", "imblearn"):
        return
    yield model
    for attribute in ("steps", "transformers_", "transformer_list"):
        for entry in getattr(model, attribute, ()):
            yield from _steps(entry[1])
