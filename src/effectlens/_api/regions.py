"""`effectlens.regions`."""

from dataclasses import replace
from typing import Any, Unpack

from effectlens._analysis.regions.rule_tree import find_regions
from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._errors import InputError, worded
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.options import Options, check_kind, whole_number
from effectlens._results.regions import Regions
from effectlens._types import ContrastKind

_AUTOMATIC_ROWS = 10_000


@with_shared_options(max_rows="auto")
def regions(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    y: Any = None,
    max_depth: int = 2,
    kind: ContrastKind = "difference",
    **shared: Unpack[SharedOptions],
) -> Regions:
    """Find, for each feature, the few rules on other columns within which its effect is alike.

    A split is kept only if it holds on rows that were not used to find it. A feature without one has one
    region. With `y` the rules come from the data, and each region has a contrast with an interval. Without,
    they come from the model, and must part its curves by more than its own roughness would.

    Without `y`, `max_rows="auto"` is a seeded sample of at most 10,000 rows. All outputs share their rules.

    Parameters
    ----------
    model : fitted model, callable or None
    X : table of shape (rows, columns)
        Both as in `effectlens.effects`. None asks the data alone.
    features : name, position or list of them
        By default every column, except ids. Rules may use any of the model's columns and the controls.
    y : array-like of shape (rows,) or (rows, targets)
        The target.
    max_depth : int
        The most splits that lead to one region.
    kind : {"difference", "ratio", "odds_ratio"}
        With `y`, the scale on which the effect is to differ.

    Returns
    -------
    Regions

    Raises
    ------
    InputError
        An argument cannot be used.
    ModelError
        The model failed, or did not return one finite prediction per row.
    """
    depth = whole_number("max_depth", max_depth, 0)
    options, asked = Options(**shared, mean_time=kind == "difference"), NO_MODEL if model is None else model
    check_kind(kind, options)
    if y is None:
        if kind != "difference":
            raise InputError(worded("Regions of ratios come from the data. Pass <<y=|--target>>."))
        return find_regions(
            prepare(asked, X, features, options, automatic_rows=_AUTOMATIC_ROWS, reach="sample"), depth
        )
    # Here, so that importing effectlens does not load SciPy's solvers.
    from effectlens._analysis.regions.in_data import regions_in_data

    options = replace(options, max_rows=None) if options.max_rows == "auto" else options
    return regions_in_data(prepare(asked, X, features, options, y=y, reach="sample"), depth, kind)
