"""The keyword options that the public functions share: typed, documented and defaulted once."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any, ParamSpec, TypedDict, TypeVar, get_args

from effectlens._blas import threads_for
from effectlens._problem.options import MaxRows, Options
from effectlens._progress import Progress, whole_call
from effectlens._types import Label, Scale

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


class SharedOptions(TypedDict, total=False):
    sample_weight: Any
    counts: Any
    controls: Any
    cluster: Any
    time: Any
    categorical_features: Any
    order: Mapping[Label, Sequence[Label]] | None
    derived: Mapping[Any, Callable[[Any], Any] | str] | None
    one_hot: Mapping[Any, Sequence[Any]] | None
    missing: Mapping[Any, float | None] | float | None
    exposure: Any
    target_transform: str | None
    survival_at: float | None
    output: Label
    scale: Scale
    max_rows: MaxRows
    budget: int | None
    engine: str
    n_jobs: int | None
    random_state: int
    progress: Progress


_DOCS = {
    "controls": """list of columns
    What the data's estimates hold fixed. By default the model's columns, or without one all of X. `[]` holds
    none. They may be columns of X that the model does not use.""",
    "cluster": """column, or array of shape (rows,)
    Rows with one value, such as a patient or a shop, are not independent. They stay together in every fold
    and refit, and the intervals allow for it. What is held fixed does not change.""",
    "time": """column, or array of shape (rows,)
    Numbers or dates that order the rows, where neighbours are not independent.""",
    "sample_weight": "array-like of shape (rows,)",
    "counts": """column, or array of shape (rows,)
    Each row stands for that many rows. `y` may then be the share of them that had the event.""",
    "categorical_features": """list of names or positions
    Numeric columns to treat as categories.""",
    "order": """{column: levels}
    The order of a category's levels, without changing what the model receives.""",
    "derived": """{column: function or str}
    Columns that are computed from others, by a function of rows of X or by arithmetic such as "age ^ 2".
    They have no curve of their own, and follow their sources, which the model itself need not see.""",
    "one_hot": """{name: columns}
    0/1 columns that are one category. Its levels are their names, and "(baseline)" for a row of zeros.""",
    "missing": """{column: code}, or one code for all columns
    A number that stands for missing. The model still receives the code. None says that a column has none.
    The target goes by its name, or by "y".""",
    "exposure": """column, or array of shape (rows,)
    The model predicts a rate, and `y` is a count or amount over this exposure. Rows weigh by it.""",
    "target_transform": """{"log", "log1p", "log10", "log2", "sqrt"}
    The model predicts that of `y`. Pass `y` in its own units, in which the results come back.""",
    "survival_at": """float
    For a survival model, or `y=(time, event)`: show the chance of no event up to this time.""",
    "output": """class or target
    By default all. A binary classifier has one: its positive class.""",
    "scale": """{"response", "link"}
    Probabilities and predictions, or log-odds and raw margins. A model that is additive on one scale
    interacts on the other.""",
    "max_rows": """int, "auto" or None
    Use a seeded sample of at most this many rows; None uses all.""",
    "budget": """int or None
    The most rows to pass to a model that the tree engine cannot serve, over the whole call. What does not fit
    is estimated from samples of the rows, and standard errors include that.""",
    "engine": """{"auto", "tree", "predict"}
    Changes the speed, never the answer. "tree" raises if it cannot serve the model.""",
    "n_jobs": """int or None
    Threads for the tree engine and for refits; by default all cores.""",
    "random_state": """int
    Seeds every sample.""",
    "progress": """bool or "auto"
    "auto" shows a bar on stderr once the work passes two seconds.""",
}
_DEFAULTS = {field.name: field.default for field in fields(Options)}


def with_shared_options(
    **other_defaults: Any,
) -> Callable[[Callable[Parameters, Returned]], Callable[Parameters, Returned]]:
    """For a function that ends in `**shared: Unpack[SharedOptions]`.

    Its signature and docstring list every option, it refuses others, and `shared` holds them all.
    """

    def decorate(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
        written = inspect.signature(function)
        *named, rest = written.parameters.values()
        types = get_args(rest.annotation)[0].__annotations__
        defaults = {name: other_defaults.get(name, _DEFAULTS[name]) for name in types}
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name], annotation=kind)
            for name, kind in types.items()
        ]
        signature = written.replace(parameters=[*named, *shared])

        @functools.wraps(function)
        def public(*args: Any, **given: Any) -> Returned:
            if strangers := [name for name in given if name not in signature.parameters]:
                raise TypeError(f"{function.__name__}() got an unexpected keyword argument {strangers[0]!r}")
            chosen = defaults | given
            with whole_call(chosen["progress"]), threads_for("own"):
                return function(*args, **chosen)

        described = "".join(f"{name} : {_DOCS[name]}\n" for name in types)
        documented = inspect.cleandoc(function.__doc__ or "")
        public.__doc__ = documented.replace("\nReturns\n", f"{described}\nReturns\n", 1)
        public.__signature__ = signature  # type: ignore[attr-defined]
        return public

    return decorate
