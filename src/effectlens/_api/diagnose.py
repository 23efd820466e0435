"""`effectlens.diagnose`."""

from collections.abc import Callable
from typing import Any, Unpack

from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._errors import InputError, worded
from effectlens._results.diagnosis import Diagnosis
from effectlens._study.options import Options, whole_number


@with_shared_options(max_rows="auto")
def diagnose(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    y: Any = None,
    refits: int = 0,
    fit: Callable[[Any, Any], Any] | None = None,
    **shared: Unpack[SharedOptions],
) -> Diagnosis:
    """Say for each feature which curve to read, and whether its size or only its direction can be reported.

    `max_rows="auto"` is a seeded sample of at most 20,000 rows. Of a Dask frame, PD, ALE and the binned means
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

    Returns
    -------
    Diagnosis
    """
    # Here, so that importing effectlens does not load SciPy's solvers.
    from effectlens._analysis.diagnosis.diagnose import diagnose_study

    check_refits(refits)
    options = Options(**shared)
    return diagnose_study(prepare(model, X, features, options, y=y), int(refits), fit)


def check_refits(refits: Any) -> None:
    if whole_number("refits", refits, 0) == 1:
        raise InputError(
            worded(
                "One refit cannot show how much a curve moves. "
                "Use <<refits=5|--refits 5>> or more, or 0 for none."
            )
        )
