"""`effectlens.diagnose`."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, Unpack

from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._errors import InputError, worded
from effectlens._problem.options import Options, whole_number
from effectlens._results.diagnosis import TOLERANCE, Diagnosis


@with_shared_options(max_rows="auto")
def diagnose(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    y: Any = None,
    refits: int = 0,
    fit: Callable[[Any, Any], Any] | None = None,
    tolerance: float = TOLERANCE,
    expect: Mapping[Any, str | tuple[str, float]] | None = None,
    **shared: Unpack[SharedOptions],
) -> Diagnosis:
    """Give each feature's effect with its interval, and say how far the model's curve for it can be trusted.

    `max_rows="auto"` is a seeded sample of at most 20,000 rows. Of a Dask frame, the curves and contrasts
    still use all rows.

    Parameters
    ----------
    model, X, features
        As for `effects`, single features only. Dependence is always measured against all of the model's
        columns.
    y : array-like of shape (rows,) or (rows, targets)
        The target. Without it there is no reference curve, and the verdicts speak of the model only.
    refits : int
        Fit this many models again, on resampled rows and with other seeds, to see how much the curves move.
        Needs `y`. A dependent feature costs up to six more fits, for the loss without it.
    fit : callable
        `fit(X, y)` returns a new fitted model. By default `sklearn.base.clone(model).fit`.
    tolerance : float
        A curve is reliable when its size is probably within this share of the true one.
    expect : {feature: "increasing", "decreasing" or "flat"}
        What the model should do, for the finding `expectation_violated`. A move the wrong way counts from a
        tenth of the predictions' standard deviation, or from your own size, as in `("increasing", 500)`.

    Returns
    -------
    Diagnosis
    """
    # Here, so that importing effectlens does not load SciPy's solvers.
    from effectlens._analysis.diagnosis.diagnose import diagnose_study

    check_refits(refits)
    check_tolerance(tolerance)
    options = Options(**shared, expect=expect, mean_time=True)
    return diagnose_study(prepare(model, X, features, options, y=y), int(refits), fit, float(tolerance))


def check_refits(refits: Any) -> None:
    if whole_number("refits", refits, 0) == 1:
        raise InputError(
            worded(
                "One refit cannot show how much a curve moves. "
                "Use <<refits=5|--refits 5>> or more, or 0 for none."
            )
        )


def check_tolerance(tolerance: Any) -> None:
    if not isinstance(tolerance, Real) or not 0 < float(tolerance) < 1:
        raise InputError(
            f"Expected tolerance as a share between 0 and 1, such as 0.2; got {tolerance!r:.60}."
        )
