"""`effectlens.benchmark.on_data`."""

from collections.abc import Callable
from typing import Any

from effectlens._api.preparing import prepare
from effectlens._errors import InputError
from effectlens._progress import Progress
from effectlens._results.rehearsal import Rehearsal
from effectlens._study.options import MaxRows, Options, whole_number
from effectlens._types import Label, Scale


def on_data(
    model: Any,
    X: Any,
    y: Any,
    features: Any = None,
    *,
    refits: int = 5,
    fit: Callable[[Any, Any], Any] | None = None,
    sample_weight: Any = None,
    categorical_features: Any = None,
    output: Label = None,
    scale: Scale = "response",
    max_rows: MaxRows = "auto",
    engine: str = "auto",
    n_jobs: int | None = None,
    random_state: int = 0,
    progress: Progress = "auto",
) -> Rehearsal:
    """Measure how much a curve would shrink on these columns, with this kind of model.

    The reference fit of `y` stands in for the truth. Each refit is trained on `X` and a target simulated from
    that fit, with noise like the real one, and its PD and ALE are measured against the truth's.

    Parameters
    ----------
    model, features
        As for `diagnose`.
    X, y
        The rows that the model was trained on, or as many like them: fewer rows shrink curves more.
    refits : int
        The number of simulated targets, each with a fit of its own.
    fit : callable
        `fit(X, y)` returns a new fitted model. By default `sklearn.base.clone(model).fit`.
    max_rows : int, "auto" or None
        "auto" is a seeded sample of at most 20,000 rows.
    sample_weight, categorical_features, output, scale, engine, n_jobs, random_state, progress
        As for `diagnose`.

    Returns
    -------
    Rehearsal
    """
    # Here, so that importing effectlens does not load SciPy's solvers.
    from effectlens._analysis.rehearsal.recovery import rehearse

    count = whole_number("refits", refits, 1)
    if y is None:
        raise InputError("A rehearsal needs the target. Pass it as y=.")
    options = Options(
        sample_weight=sample_weight,
        categorical_features=categorical_features,
        output=output,
        scale=scale,
        max_rows=max_rows,
        engine=engine,
        n_jobs=n_jobs,
        random_state=random_state,
        progress=progress,
    )
    return rehearse(prepare(model, X, features, options, y=y, reach="sample"), count, fit)
