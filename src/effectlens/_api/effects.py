"""`effectlens.effects`."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from effectlens._answers.model.curves import METHODS, compute_effects, plan_combined
from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._data.plan import GridOptions
from effectlens._errors import InputError, worded
from effectlens._limits import BINS, GRID_POINTS, require_within
from effectlens._problem.options import Options, one_of, whole_number
from effectlens._problem.selection import as_list
from effectlens._problem.study import Study
from effectlens._questions.plans import plan_features
from effectlens._results.effects import Effects


@with_shared_options()
def effects(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    methods: str | Sequence[str] = ("pd", "ale"),
    y: Any = None,
    by: Any = None,
    grid: Mapping[Any, Any] | None = None,
    grid_resolution: int = 100,
    percentiles: tuple[float, float] = (0.05, 0.95),
    bins: int | Mapping[Any, Any] = 40,
    ice_rows: int | None = 500,
    **shared: Unpack[SharedOptions],
) -> Effects:
    """Compute feature-effect curves.

    Parameters
    ----------
    model : fitted model or callable
        A scikit-learn estimator or Pipeline, LightGBM, XGBoost or CatBoost, a statsmodels result, a PyTorch
        module, or a function of X. It receives the table type and dtypes of `X`.
    X : table of shape (rows, columns)
        pandas, polars, pyarrow, NumPy, SciPy sparse or Dask. Columns are matched to the model's by name. With
        a Dask frame, `y`, `by` and `sample_weight` may be Dask series with the same partitions.
    features : name, position or list of them
        By default every column, except ids and the `by` column. A tuple inside the list is a pair, which
        has "pd" and second-order "ale"; an entry `effectlens.together(...)` has "ale" and "reference".
    methods : one or more of "pd", "ice", "ale", "marginal", "observed", "reference"
    y : array-like of shape (rows,) or (rows, targets)
        The target, which "observed" and "reference" need.
    by : column, array of shape (rows,), or {column: edges}
        Compute every curve within each group. A numeric column with more than 10 values is cut at its
        quartiles.
    grid : {feature: values}
        The points for PD and ICE, or the levels to show.
    grid_resolution : int
        The number of PD points for features that `grid` does not name. Each side of a pair has up to 20,
        fewer on small tables, unless this is set below 100.
    percentiles : (float, float)
        The ends of that grid, as quantiles between 0 and 1.
    bins : int or {feature: edges}
        The number of bins for "ale", "marginal" and "observed", or their edges. Left at 40, each side of a
        pair has up to 20.
    ice_rows : int or None
        The most ICE curves to keep per group, as a seeded sample; None keeps all. PD uses all rows anyway.

    Returns
    -------
    Effects

    Raises
    ------
    InputError
        An argument cannot be used.
    ModelError
        The model failed, or did not return one finite prediction per row.
    """
    chosen = _methods(methods)
    if ice_rows is not None:
        whole_number("ice_rows (or None)", ice_rows, 1)
    options = Options(**shared)
    resolution = whole_number("grid_resolution", grid_resolution, 2)
    count = GridOptions.bins if isinstance(bins, Mapping) else whole_number("bins", bins, 1)
    require_within(
        GRID_POINTS,
        resolution,
        worded("<<grid_resolution|--grid-resolution>> asks for {{}} points"),
        "Lower it.",
    )
    require_within(BINS, count, "bins asks for {} bins", "Lower it.")
    study = prepare(model, X, features, options, y=y, by=by, combined=True, reach="curves")
    grids = GridOptions(
        resolution=resolution,
        percentiles=_percentiles(percentiles),
        bins=count,
        grids=_by_position(study, grid, "grid"),
        edges=_by_position(study, bins if isinstance(bins, Mapping) else None, "bins"),
    )
    walked = "ale" in chosen or "reference" in chosen
    plans = plan_features(study, grids, order_levels=walked)
    combined = plan_combined(study, grids, order_levels=walked)
    if "reference" in chosen:
        # Here, so that importing effectlens does not load SciPy's solvers.
        from effectlens._answers.curves import effects_with_reference

        return effects_with_reference(study, plans, combined, chosen, ice_rows)
    return compute_effects(study, plans, chosen, ice_rows, combined=combined)


def _methods(methods: Any) -> tuple[str, ...]:
    chosen = as_list(methods)
    if not chosen:
        raise InputError(f"methods is empty. Name one or more of {', '.join(METHODS)}.")
    for method in chosen:
        if method == "additive":
            raise InputError(f"The {method!r} curve comes from effectlens.diagnose(model, X, y=y).effects.")
        one_of("method", method, (*METHODS, "reference"))
    return tuple(dict.fromkeys(chosen))


def _percentiles(percentiles: Any) -> tuple[float, float]:
    try:
        low, high = map(float, percentiles)
    except (TypeError, ValueError):
        low = high = float("nan")
    if not 0 <= low < high <= 1:
        raise InputError(
            f"Expected percentiles as (low, high) with 0 <= low < high <= 1, got {percentiles!r:.60}."
        )
    return low, high


def _by_position(study: Study, values: Any, argument: str) -> dict[int, Any]:
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise InputError(
            f"Expected {argument} as a mapping {{feature: values}}, got {type(values).__name__}."
        )
    return {study.columns.find(feature).position: points for feature, points in values.items()}
