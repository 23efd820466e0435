"""`effectlens.benchmark.on_data`."""

from collections.abc import Callable
from typing import Any, Unpack

from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._errors import InputError
from effectlens._problem.options import Options, whole_number
from effectlens._results.rehearsal import Rehearsal


@with_shared_options(max_rows="auto")
def on_data(
    model: Any,
    X: Any,
    y: Any,
    features: Any = None,
    *,
    refits: int = 5,
    fit: Callable[[Any, Any], Any] | None = None,
    **shared: Unpack[SharedOptions],
) -> Rehearsal:
    """Measure how much a curve would shrink on these columns, with this kind of model.

    The reference fit of `y` stands in for the truth. Each refit is trained on `X` and a target simulated from
    that fit, with noise like the real one, and its PD and ALE are measured against the truth's.

    `max_rows="auto"` is a seeded sample of at most 20,000 rows.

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

    Returns
    -------
    Rehearsal
    """
    # Here, so that importing effectlens does not load SciPy's solvers.
    from effectlens._analysis.rehearsal.recovery import rehearse

    count = whole_number("refits", refits, 1)
    if y is None:
        raise InputError("A rehearsal needs the target. Pass it as y=.")
    options = Options(**shared)
    study = prepare(model, X, features, options, y=y, reach="sample")
    predictor = study.predictor
    is_as_trained = predictor.transform is None or (predictor.back is not None and predictor.meaning.undoes)
    if (
        study.rows.y is None
        or predictor.survival_at is not None
        or study.rows.exposure is not None
        or not is_as_trained
    ):
        raise InputError(
            "A rehearsal draws new values of what the model predicts, so y cannot be censored times, "
            "counts over an exposure, or in other units. Pass rates with sample_weight, or the transformed y."
        )
    return rehearse(study, count, fit)
