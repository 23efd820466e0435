"""`effectlens.importance`."""

from collections.abc import Callable
from typing import Any, Unpack, get_args

from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._errors import InputError, worded
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.options import Options, interval_level, one_of, whole_number
from effectlens._results.importance import Importance, Method


@with_shared_options()
def importance(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    y: Any = None,
    method: Method = "effect",
    loss: str | Callable[[Any, Any], Any] | None = None,
    refits: int = 0,
    fit: Callable[..., Any] | None = None,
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
    method : {"effect", "permutation", "conditional", "drop"}
        "effect" is how far the target typically moves with the feature, in its own units. The others need the
        model and y. They are the rise in mean loss when the feature is shuffled, shuffled among rows that are
        otherwise alike, or left out of a refit.
    loss : {"squared_error", "absolute_error", "log_loss", "poisson"} or callable
        By default log loss for a classifier, Poisson deviance for a model of counts, and else squared error.
        `loss(y, predicted)` returns a loss for each row.
    refits : int
        Score each row by one of this many refits, which did not see it. Rows that trained the model need
        that. 0 means five for "drop", with `fit`, or where the trees show that these rows trained them.
        False never refits.
    fit : callable
        `fit(X, y)` returns a new fitted model. By default the model is cloned.
    level : float
        Of the intervals.

    Returns
    -------
    Importance
    """
    # Here, so that importing effectlens does not load SciPy's solvers.
    from effectlens._analysis.importance.by_loss import loss_importance
    from effectlens._analysis.importance.effect import effect_importance

    one_of("method", method, get_args(Method))
    level, options = interval_level(level), Options(**shared, mean_time=method == "effect")
    folds = None if refits is False else whole_number("refits", refits, 0)
    _check_method(method, model, y, loss, folds, fit)
    if method != "effect" and options.controls is not None:
        raise InputError(
            worded("A rise in loss takes no <<controls=|--control>>: the model's columns stay. Leave it out.")
        )
    on_sample = method in ("conditional", "drop") or folds or fit is not None
    reach = "sample" if on_sample else "curves"
    study = prepare(
        NO_MODEL if model is None else model, X, features, options, y=y, combined=True, reach=reach
    )
    if method == "effect":
        return effect_importance(study, level, grouped=features is None)
    return loss_importance(study, method, loss, folds, fit, level, grouped=features is None)


def _check_method(method: Method, model: Any, y: Any, loss: Any, folds: int | None, fit: Any) -> None:
    if method == "effect":
        is_idle = loss is not None or folds or fit is not None
        fault = is_idle and "takes no <<loss, refits or fit|--loss or --refits>>. Choose another method."
    elif model is None:
        fault = 'needs a model. Only method="effect" can ask the data alone.'
    elif y is None:
        fault = "needs the target, to measure the loss. Pass it <<as y=|with --target>>."
    elif folds == 1 or (folds is None and (method == "drop" or fit is not None)):
        fault = "needs two refits or more to hold every row out. Use <<refits=5|--refits 5>>."
    else:
        return
    if fault:
        raise InputError(worded(f"The method {method!r} {fault}"))
