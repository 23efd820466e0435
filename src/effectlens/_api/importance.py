"""`effectlens.importance`."""

from typing import Any, Unpack

from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.options import Options, interval_level, one_of
from effectlens._results.importance import Importance, Method


@with_shared_options()
def importance(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    y: Any = None,
    method: Method = "effect",
    level: float = 0.95,
    **shared: Unpack[SharedOptions],
) -> Importance:
    """Rank the features by how much they matter, each with an interval and one test.

    Parameters
    ----------
    model : fitted model, callable or None
        As for `effects`. None asks the data alone.
    X
        As for `effects`.
    features : list or None
        Exactly these features and `effectlens.together(...)` groups. By default all, and columns that largely
        determine each other count as one.
    y : array-like of shape (rows,) or (rows, targets)
        The target. Without it, only the model answers.
    method : {"effect"}
        How far the target typically moves with the feature, in its own units.
    level : float
        Of the intervals.

    Returns
    -------
    Importance
    """
    # Here, so that importing effectlens does not load SciPy's solvers.
    from effectlens._analysis.importance.effect import effect_importance

    one_of("method", method, ("effect",))
    level, asked = interval_level(level), NO_MODEL if model is None else model
    study = prepare(asked, X, features, Options(**shared, mean_time=True), y=y, combined=True, reach="curves")
    return effect_importance(study, level, grouped=features is None)
