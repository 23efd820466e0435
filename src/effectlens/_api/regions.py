"""`effectlens.regions`."""

from typing import Any

from effectlens._analysis.regions.rule_tree import find_regions
from effectlens._api.preparing import prepare
from effectlens._progress import Progress
from effectlens._results.regions import Regions
from effectlens._study.options import MaxRows, Options, whole_number
from effectlens._types import Label, Scale

_AUTOMATIC_ROWS = 10_000


def regions(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    max_depth: int = 2,
    sample_weight: Any = None,
    categorical_features: Any = None,
    output: Label = None,
    scale: Scale = "response",
    max_rows: MaxRows = "auto",
    engine: str = "auto",
    n_jobs: int | None = None,
    random_state: int = 0,
    progress: Progress = "auto",
) -> Regions:
    """Find, for each feature, the few rules on other columns within which its effect is alike.

    A split is kept only if it holds on rows that were not used to find it, and parts the curves by more than
    the model's own roughness would. A feature without such a split has one region.

    Parameters
    ----------
    model : fitted model or callable
    X : table of shape (rows, columns)
        Both as in `effectlens.effects`.
    features : name, position or list of them
        By default every column, except ids. Rules may use any column, named here or not.
    max_depth : int
        The most splits that lead to one region.
    sample_weight : array-like of shape (rows,)
    categorical_features : list of names or positions
        Numeric columns to treat as categories.
    output : class or target
        By default all, which then share their rules.
    scale : {"response", "link"}
        Probabilities and predictions, or log-odds and raw margins. A model that is additive on one scale
        interacts on the other.
    max_rows : int, "auto" or None
        Use a seeded sample of at most this many rows: 10,000 for "auto", all for None.
    engine : {"auto", "tree", "predict"}
        Changes the speed, never the answer. "tree" raises if it cannot serve the model.
    n_jobs : int or None
        Threads for the tree engine; by default all cores.
    random_state : int
    progress : bool or "auto"
        "auto" shows a bar on stderr once the work passes two seconds.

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
    study = prepare(model, X, features, options, automatic_rows=_AUTOMATIC_ROWS, reach="sample")
    return find_regions(study, depth)
