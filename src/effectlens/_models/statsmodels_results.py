"""The adapter for statsmodels' results, and the columns that they need."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import ModelError
from effectlens._models.adapter import Adapter, clipped_log_odds, labels_of
from effectlens._models.libraries import inherits
from effectlens._types import Label, Quantity, Scale

_LINK_QUANTITIES: dict[str, Quantity] = {"logit": "log-odds", "log": "log", "identity": "prediction"}
# What add_constant calls its column.
_CONSTANT = "const"


def statsmodels_adapter(result: Any, scale: Scale) -> Adapter:
    if not hasattr(result, "params") or not hasattr(result, "model"):
        raise ModelError(f"this {type(result).__name__} is not fitted. Pass the result of its fit().")
    model, predict = result.model, _adding_constant(result)
    classes = _classes(model)
    if scale == "response":
        return Adapter(predict, "prediction" if classes is None else "probability", classes)
    if type(model).__name__ in ("MNLogit", "OrderedModel"):
        return Adapter(lambda table: clipped_log_odds(predict(table)), "log-odds", classes, clipped=True)
    if inherits(model, "statsmodels", "CountModel"):
        return Adapter(lambda table: np.log(predict(table)), "log")
    link = getattr(getattr(model, "family", model), "link", None)
    if link is None:
        return Adapter(predict)
    quantity = _LINK_QUANTITIES.get(type(link).__name__.lower(), "margin")
    return Adapter(lambda table: link(np.asarray(predict(table))), quantity, classes)


def needed_columns(result: Any, given: Sequence[str]) -> list[str] | None:
    """The names of the model's columns; None if it takes whatever is `given`."""
    formula = getattr(result.model, "formula", None)
    if formula is not None:
        # A formula's table usually holds the target, which is no feature.
        target, _, terms = str(formula).partition("~")
        needed = [name for name in given if _mentions(terms, name) or not _mentions(target, name)]
        return needed if 0 < len(needed) < len(given) else None
    columns = getattr(result.model.data.orig_exog, "columns", None)
    if columns is None:
        return None
    optional = _CONSTANT not in given and _constant_position(result.model) is not None
    return [str(name) for name in columns if not (optional and name == _CONSTANT)]


def _mentions(formula: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", formula) is not None


def _constant_position(model: Any) -> int | None:
    position = getattr(getattr(model, "data", None), "const_idx", None)
    if position is None or model.exog is None or getattr(model, "formula", None) is not None:
        return None
    return int(position) if model.exog_names[position] == _CONSTANT else None


def _adding_constant(result: Any) -> Callable[[Any], Any]:
    """`result.predict`, also for a table from before add_constant."""
    position = _constant_position(result.model)

    def predict(table: Any) -> Any:
        exog = result.model.exog
        if table.shape[1] == exog.shape[1] - 1:
            table = np.insert(np.asarray(table, dtype=float), position or 0, exog[0, position], axis=1)
        return result.predict(table)

    return result.predict if position is None else predict


def _classes(model: Any) -> tuple[Label, ...] | None:
    """In the order of the predictions, which statsmodels only numbers."""
    kind = type(model).__name__
    if kind == "OrderedModel":
        return labels_of(model.labels)
    if kind == "MNLogit":
        names = list(model._ynames_map.values())
        numbers = pd.to_numeric(names, errors="coerce")
        were_text = isinstance(np.ravel(model.data.orig_endog)[0], str)
        return tuple(names) if were_text or np.isnan(numbers).any() else labels_of(numbers)
    if kind not in ("Logit", "Probit") and type(getattr(model, "family", None)).__name__ != "Binomial":
        return None
    # A formula turns labels or booleans into two columns, and the first is the one predicted.
    columns = model.endog_names if isinstance(model.endog_names, list) else []
    levels = [found[1] for name in columns if (found := re.fullmatch(r".+?\[(.*)\]", str(name)))]
    if len(levels) != 2:
        return (0, 1)
    return (True, False) if levels == ["False", "True"] else (levels[1], levels[0])
