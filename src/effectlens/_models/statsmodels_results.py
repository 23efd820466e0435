"""The adapter for statsmodels' results, and the columns that they need."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import ModelError
from effectlens._models.adapter import Adapter, clipped_log_odds, labels_of, on_link
from effectlens._models.libraries import Unsupported, inherits, model_library
from effectlens._types import Floats, Label, Quantity, Scale

_LINK_QUANTITIES: dict[str, Quantity] = {"logit": "log-odds", "log": "log", "identity": "prediction"}
_HAZARDS: dict[Scale, tuple[str, Quantity]] = {"response": ("hr", "prediction"), "link": ("lhr", "log")}
# What add_constant calls its column.
_CONSTANT = "const"


def statsmodels_adapter(result: Any, scale: Scale) -> Adapter:
    if not hasattr(result, "params") or not hasattr(result, "model"):
        raise ModelError(f"this {type(result).__name__} is not fitted. Pass the result of its fit().")
    model = result.model
    if inherits(model, "statsmodels", "PHReg"):
        # The hazard relative to the baseline's. The first argument of this predict is the times.
        kind, quantity = _HAZARDS[scale]
        return Adapter(lambda table: result.predict(exog=table, pred_type=kind).predicted_values, quantity)
    predict = _predicting(result)
    classes = _classes(model)
    if scale == "response":
        return Adapter(predict, "prediction" if classes is None else "probability", classes)
    if type(model).__name__ in ("MNLogit", "OrderedModel"):
        return Adapter(lambda table: clipped_log_odds(predict(table)), "log-odds", classes, clipped=True)
    name, link = statsmodels_link(model), _link_function(model)
    if link is None:
        return on_link(predict, name, model)
    quantity = _LINK_QUANTITIES.get(name or "", "margin")
    return Adapter(lambda table: link(np.asarray(predict(table))), quantity, classes)


def _link_function(model: Any) -> Any:
    return getattr(getattr(model, "family", model), "link", None)


def statsmodels_link(model: Any) -> str | None:
    """Its name, if the model is of a kind that has one."""
    if inherits(model, "statsmodels", "CountModel"):
        return "log"
    if inherits(model, "statsmodels", "RegressionModel", "RLM", "MixedLM"):
        return "identity"
    link = _link_function(model)
    return None if link is None else type(link).__name__.lower()


def needed_columns(result: Any, given: Sequence[str]) -> list[str] | None:
    """The names of the model's columns; None if it takes whatever is `given`."""
    formula = getattr(result.model, "formula", None)
    if formula is not None:
        # A formula's table usually holds the target, which is no feature.
        target, _, terms = str(formula).partition("~")
        needed = [name for name in given if _mentions(terms, name) or not _mentions(target, name)]
        return needed if 0 < len(needed) < len(given) else None
    columns = _column_names(result)
    if columns is None:
        return None
    can_add_constant = _CONSTANT not in columns or _constant_position(result) is not None
    optional = can_add_constant and _CONSTANT not in given
    columns += [name for name in _inflation_names(result.model) if name not in columns]
    return [name for name in columns if not (optional and name == _CONSTANT)]


def formula_of(model: Any) -> str | None:
    """The right side of the formula of a statsmodels result, or of its own `predict`."""
    result = getattr(model, "__self__", model)
    formula = getattr(result.model, "formula", None) if model_library(result) == "statsmodels" else None
    return formula.partition("~")[2] if isinstance(formula, str) else None


def unused_by(formula: str, names: Sequence[Label]) -> list[Label]:
    if re.search(r"(^|[\s+(])\.($|[\s+)-])", formula):
        # A dot stands for every column.
        return []
    return [name for name in names if not _mentions(formula, str(name))]


def categories_in(formula: str, names: Sequence[Label]) -> list[Label]:
    """The columns in C(...)."""
    found = re.finditer(r"""(?<![\w.])C\(\s*(?:Q\(\s*["'](.*?)["']\s*\)|`(.*?)`|(\w+))\s*[,)]""", formula)
    spelt = {match[1] or match[2] or match[3] for match in found}
    return [name for name in names if name in spelt]


def _column_names(result: Any) -> list[str] | None:
    """None for a model fitted on an array, or whose names went with `remove_data`."""
    data = result.model.data
    names = getattr(data.orig_exog, "columns", None)
    if data.orig_exog is None and inherits(data, "statsmodels", "PandasData") and data.xnames is not None:
        names = data.xnames[: _width(result)]
    return None if names is None else [str(name) for name in names]


def _width(result: Any) -> int:
    model = result.model
    return int(
        len(result.params) - getattr(model, "k_extra", 0) if model.exog is None else model.exog.shape[1]
    )


def _inflation_names(model: Any) -> list[str]:
    """The columns of a zero-inflated model's second equation, if they have names."""
    given = model.model_infl.data.orig_exog if hasattr(model, "model_infl") else None
    return [str(name) for name in getattr(given, "columns", ())]


def _mentions(formula: str, name: str) -> bool:
    """As a column, and not as a function or a keyword."""
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w|\(|\s*=[^=])", formula) is not None


def _constant_position(result: Any) -> int | None:
    model = result.model
    position = getattr(getattr(model, "data", None), "const_idx", None)
    if position is None or getattr(model, "formula", None) is not None:
        return None
    names = _column_names(result)
    return int(position) if names is None or names[position] == _CONSTANT else None


def _predicting(result: Any) -> Callable[[Any], Any]:
    """`result.predict`, also with a second equation's columns."""

    def predict(table: Any) -> Any:
        rows = _exog(result, table)
        if not hasattr(result.model, "model_infl"):
            return result.predict(rows)
        return result.predict(rows, exog_infl=_inflation_columns(result.model, table, rows))

    return predict


def _exog(result: Any, table: Any) -> Any:
    """What `result.predict` takes, also from a table from before add_constant."""
    model, position = result.model, _constant_position(result)
    if hasattr(model, "model_infl") and not hasattr(model, "formula") and (names := _column_names(result)):
        by_name = set(names) - {_CONSTANT} <= set(getattr(table, "columns", ()))
        table = table[[name for name in names if name in table]] if by_name else table
    if position is not None and table.shape[1] == _width(result) - 1:
        constant = 1.0 if model.exog is None else model.exog[0, position]
        return np.insert(np.asarray(table, dtype=float), position, constant, axis=1)
    if position is not None and model.exog is None and np.ptp(np.asarray(table)[:, position]):
        raise ValueError(f"column {position} of X should be the constant. Pass the training columns only")
    return table


def design_of(result: Any, table: Any) -> Floats:
    """The matrix that `predict` multiplies by the coefficients."""
    return np.asarray(result._transform_predict_exog(_exog(result, table))[0], dtype=float)


def design_inputs(result: Any, names: Sequence[Label]) -> list[list[int]]:
    """For each column of that matrix, the places of the table's columns that may go into it."""
    if formula_of(result) is None:
        inputs, position = [[place] for place in range(len(names))], _constant_position(result)
        if position is not None and len(names) == _width(result) - 1:
            inputs.insert(position, [])
        return inputs
    inputs = [
        [place for place, name in enumerate(names) if str(name) in term and _mentions(term, str(name))]
        for term in result.model.data.xnames[: _width(result)]
    ]
    if sum(not places for places in inputs) > ("Intercept" in result.model.data.xnames):
        raise Unsupported("a term of its formula names no column")
    return inputs


def inverse_link(model: Any, scale: Scale) -> Callable[[Floats], Floats] | None:
    """From a margin to what the adapter returns, where the model holds a link other than the identity."""
    link = _link_function(model)
    if link is None or statsmodels_link(model) == "identity":
        return None
    return link.inverse if scale == "response" else lambda margins: link(link.inverse(margins))


def _inflation_columns(model: Any, table: Any, rows: Any) -> Floats:
    """Each is a constant, a column of `table` by name, or one of the first equation's `rows`."""
    names, columns = _inflation_names(model), []
    for place, trained in enumerate(np.asarray(model.model_infl.exog).T):
        same = np.flatnonzero((model.exog == trained[:, None]).all(axis=0))
        if not np.ptp(trained):
            columns.append(np.full(len(table), trained[0]))
        elif names and names[place] in getattr(table, "columns", ()):
            columns.append(np.asarray(table[names[place]], dtype=float))
        elif len(same) and not hasattr(model, "formula"):
            columns.append(np.asarray(rows, dtype=float)[:, same[0]])
        else:
            raise ValueError(
                "X lacks the columns of exog_infl. Fit with a DataFrame there, and add them to X"
            )
    return np.column_stack(columns)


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
    targets = getattr(model, "endog_names", None)
    columns = targets if isinstance(targets, list) else []
    levels = [found[1] for name in columns if (found := re.fullmatch(r".+?\[(.*)\]", str(name)))]
    if len(levels) != 2:
        return (0, 1)
    return (True, False) if levels == ["False", "True"] else (levels[1], levels[0])
