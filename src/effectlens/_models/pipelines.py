"""Pipelines whose steps treat each column on its own.

The steps are never imitated: they run as they are. All that is worked out here is which of the user's
columns each column that comes out depends on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from effectlens._models.libraries import Unsupported, library_class, require_unaltered
from effectlens._models.wrappers import acting_steps, is_pipeline, unwrap
from effectlens._types import Ints

_ONE_TO_ONE = (
    "Binarizer",
    "MaxAbsScaler",
    "MinMaxScaler",
    "OrdinalEncoder",
    "PowerTransformer",
    "QuantileTransformer",
    "RobustScaler",
    "StandardScaler",
)


@dataclass(frozen=True)
class Preparation:
    """The steps before the final estimator; there may be none."""

    steps: tuple[Any, ...]
    # scikit-learn's settings are per thread, and one of them decides what a step returns.
    settings: dict[str, Any]

    def __call__(self, table: Any) -> Any:
        if not self.steps:
            return table
        import sklearn

        with sklearn.config_context(**self.settings):
            for step in self.steps:
                table = step.transform(table)
        return table

    def sources(self, n_columns: int) -> Ints:
        """For each column that comes out, the one that went in."""
        return _chained(self.steps, n_columns)


@dataclass(frozen=True)
class TakenColumns:
    """For a FunctionTransformer: what scikit-learn's bagging passes to one of its members."""

    columns: Ints

    def __call__(self, table: Any) -> Any:
        from sklearn.utils import check_array

        matrix = check_array(table, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False)
        return matrix[:, self.columns]


def split_pipeline(model: Any) -> tuple[Preparation, Any]:
    """The steps, and the final estimator."""
    steps: list[Any] = []
    while is_pipeline(model := unwrap(model)):
        steps += acting_steps(model.steps[:-1])
        model = model.steps[-1][1]
    if not steps:
        return Preparation((), {}), model
    import sklearn

    return Preparation(tuple(steps), sklearn.get_config()), model


def _chained(steps: Any, n_columns: int) -> Ints:
    sources = np.arange(n_columns)
    for step in steps:
        sources = sources[_sources(step, len(sources))]
    return sources


def _sources(step: Any, n_columns: int) -> Ints:
    step, each = unwrap(step), np.arange(n_columns)
    if isinstance(step, str):
        return each if step == "passthrough" else each[:0]
    require_unaltered(step, "sklearn")
    name = library_class(step, "sklearn")
    if name == "FunctionTransformer" and isinstance(step.func, TakenColumns):
        return step.func.columns
    if name in _ONE_TO_ONE or (name == "FunctionTransformer" and _is_elementwise(step)):
        return each
    if name == "Pipeline":
        return _chained(acting_steps(step.steps), n_columns)
    if name == "ColumnTransformer":
        return places_given(step, n_columns)[_by_branch(step)]
    if name == "FeatureUnion":
        return np.concatenate([_sources(branch, n_columns) for _, branch in step.transformer_list])
    if name == "SimpleImputer":
        return _imputed(step, each)
    if name == "MissingIndicator":
        return step.features_
    if name == "OneHotEncoder":
        return np.repeat(each, step._n_features_outs)
    if name == "KBinsDiscretizer":
        return each if step.encode == "ordinal" else np.repeat(each, step.n_bins_)
    if name in ("SplineTransformer", "TargetEncoder"):
        return np.repeat(each, len(step.get_feature_names_out()) // n_columns)
    if type(step).__module__.startswith("sklearn.feature_selection"):
        return step.get_support(indices=True)
    raise Unsupported(f"the step {type(step).__name__} is not known to treat each column on its own")


def times_as_days(table: pd.DataFrame) -> pd.DataFrame:
    """A step that lets trees take dates and durations, and is known to treat each column on its own."""
    numbers = table.copy(deep=False)
    for name, dtype in table.dtypes.items():
        if dtype.kind in "Mm":
            start = pd.Timestamp("1970-01-01", tz=table[name].dt.tz) if dtype.kind == "M" else pd.Timedelta(0)
            numbers[name] = (table[name] - start.as_unit("s")) / np.timedelta64(1, "D")
    return numbers


def _is_elementwise(step: Any) -> bool:
    function = step.func
    return function in (None, times_as_days) or (
        isinstance(function, np.ufunc) and function.nin == function.nout == 1
    )


def read_places(step: Any) -> set[int]:
    """Of the columns that a ColumnTransformer was fitted with, those that it does not drop."""
    kept = (
        name for name, branch, _ in step.transformers_ if not (isinstance(branch, str) and branch == "drop")
    )
    return {place for name in kept for place in step._transformer_to_input_indices[name]}


def places_given(step: Any, n_columns: int) -> Ints:
    """Where each of a ColumnTransformer's columns is, in a table of all or of only those that it reads."""
    each = np.arange(step.n_features_in_)
    return each if n_columns == len(each) else np.isin(each, list(read_places(step))).cumsum() - 1


def _by_branch(step: Any) -> Ints:
    parts = [np.zeros(0, np.intp)]
    for name, branch, _ in step.transformers_:
        inputs = np.array(step._transformer_to_input_indices[name], np.intp)
        if len(inputs):
            parts.append(inputs[_sources(branch, len(inputs))])
    return np.concatenate(parts)


def _imputed(step: Any, each: Ints) -> Ints:
    """Columns that were empty in training may be dropped, and indicators follow the rest."""
    names = getattr(step, "feature_names_in_", [f"x{position}" for position in each])
    position = {name: index for index, name in enumerate(names)}
    marked = step.indicator_.features_ if step.add_indicator else each[:0]
    out = step.get_feature_names_out()
    return np.array([*(position[name] for name in out[: len(out) - len(marked)]), *marked], np.intp)


def first_readers(model: Any, places: Ints, *, past: str = "") -> Iterator[tuple[Any, Ints]]:
    """The parts that get the user's own values, each with those of the `places` that it gets.

    After any step but one of the class `past`, a column no longer holds those values.
    """
    model = unwrap(model)
    if is_pipeline(model):
        for step in [step for step in acting_steps(model.steps) if type(step).__name__ != past][:1]:
            yield from first_readers(step, places, past=past)
    elif library_class(model, "sklearn") == "ColumnTransformer" and hasattr(model, "transformers_"):
        given = places_given(model, len(places))
        for name, branch, _ in model.transformers_:
            if len(taken := model._transformer_to_input_indices.get(name, ())):
                yield from first_readers(branch, places[given[taken]], past=past)
    else:
        yield model, places
