"""`effectlens.contrasts`."""

from collections.abc import Mapping
from typing import Any, Unpack

from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._errors import InputError
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.options import Options, check_kind, interval_level
from effectlens._results.contrasts import Contrasts
from effectlens._types import ContrastKind


@with_shared_options()
def contrasts(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    y: Any = None,
    at: Mapping[Any, Any] | None = None,
    per: Mapping[Any, Any] | None = None,
    kind: ContrastKind = "difference",
    by: Any = None,
    level: float = 0.95,
    **shared: Unpack[SharedOptions],
) -> Contrasts:
    """Give each feature's effect as one number: the model's, and what the data support, with an interval.

    A number goes from its 5th to its 95th percentile, each level is set against the commonest, and missing
    against present. A curve that turns gets a contrast for each leg, and near duplicates a joint one.

    Parameters
    ----------
    model : fitted model, callable or None
        As for `effects`. None asks the data alone.
    X, features
        As for `effects`. An entry may be `effectlens.together(...)`, but not a pair.
    y : array-like of shape (rows,) or (rows, targets)
        The target. Without it, only the model answers.
    at : {feature: values}
        Each later value is set against the first.
    per : {feature: step}
        The mean change for a step of that size, such as 100 square feet or "30 days".
    kind : {"difference", "ratio", "odds_ratio"}
    by : column, array of shape (rows,), {column: edges}, or regions[feature]
        The contrasts within each group, and the differences between the groups.
    level : float
        Of the intervals.

    Returns
    -------
    Contrasts
    """
    # Here, so that importing effectlens does not load SciPy's solvers.
    from effectlens._answers.contrasts import find_contrasts

    # A survival model's ratios are of its own hazards or times.
    options = Options(**shared, mean_time=kind == "difference")
    check_kind(kind, options)
    level = interval_level(level)
    for name, given in (("at", at), ("per", per)):
        if given is not None and not isinstance(given, Mapping):
            raise InputError(f"Expected {name} as a mapping by feature, got {type(given).__name__}.")
    asked = NO_MODEL if model is None else model
    study = prepare(asked, X, features, options, y=y, by=by, combined=True, reach="curves")
    return find_contrasts(study, at or {}, per or {}, kind, level, ranked=features is None)
