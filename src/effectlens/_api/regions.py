"""`effectlens.regions`."""

from typing import Any, Unpack

from effectlens._analysis.regions.rule_tree import find_regions
from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._problem.options import Options, whole_number
from effectlens._results.regions import Regions

_AUTOMATIC_ROWS = 10_000


@with_shared_options(max_rows="auto")
def regions(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    max_depth: int = 2,
    **shared: Unpack[SharedOptions],
) -> Regions:
    """Find, for each feature, the few rules on other columns within which its effect is alike.

    A split is kept only if it holds on rows that were not used to find it, and parts the curves by more than
    the model's own roughness would. A feature without such a split has one region.

    `max_rows="auto"` is a seeded sample of at most 10,000 rows. All outputs share their rules.

    Parameters
    ----------
    model : fitted model or callable
    X : table of shape (rows, columns)
        Both as in `effectlens.effects`.
    features : name, position or list of them
        By default every column, except ids. Rules may use any column, named here or not.
    max_depth : int
        The most splits that lead to one region.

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
    options = Options(**shared)
    study = prepare(model, X, features, options, automatic_rows=_AUTOMATIC_ROWS, reach="sample")
    return find_regions(study, depth)
