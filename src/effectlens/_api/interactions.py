"""`effectlens.interactions`."""

from typing import Any

from effectlens._analysis.interactions.strengths import measure_interactions
from effectlens._api.preparing import prepare
from effectlens._errors import InputError
from effectlens._progress import Progress
from effectlens._results.interactions import Interactions
from effectlens._study.options import MaxRows, Options
from effectlens._types import Label, Scale

_AUTOMATIC_ROWS = 2_000


def interactions(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    sample_weight: Any = None,
    categorical_features: Any = None,
    output: Label = None,
    scale: Scale = "response",
    max_rows: MaxRows = "auto",
    engine: str = "auto",
    n_jobs: int | None = None,
    random_state: int = 0,
    progress: Progress = "auto",
) -> Interactions:
    """Measure how much each feature, and each promising pair, interacts.

    Gives Friedman's H, normalised and raw. H is built from PD and so evaluates the model off the data; each
    pair also gets a strength from second-order ALE, which does not.

    Parameters
    ----------
    model : fitted model or callable
    X : table of shape (rows, columns)
        Both as in `effectlens.effects`.
    features : name, position or list of them
        By default every column, except ids. All pairs of up to six features are measured; with more, a screen
        picks the pairs. A tuple inside the list is a pair to measure in any case.
    sample_weight : array-like of shape (rows,)
    categorical_features : list of names or positions
        Numeric columns to treat as categories.
    output : class or target
        By default all, each measured by itself.
    scale : {"response", "link"}
        Probabilities and predictions, or log-odds and raw margins. A model that is additive on one scale
        interacts on the other.
    max_rows : int, "auto" or None
        Use a seeded sample of at most this many rows: 2,000 for "auto", all for None.
    engine : {"auto", "tree", "predict"}
        Changes the speed, never the answer. "tree" raises if it cannot serve the model.
    n_jobs : int or None
        Threads for the tree engine; by default all cores.
    random_state : int
    progress : bool or "auto"
        "auto" shows a bar on stderr once the work passes two seconds.

    Returns
    -------
    Interactions

    Raises
    ------
    InputError
        An argument cannot be used.
    ModelError
        The model failed, or did not return one finite prediction per row.
    """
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
    study = prepare(
        model, X, features, options, automatic_rows=_AUTOMATIC_ROWS, combined=True, reach="sample"
    )
    if study.selection.joints:
        raise InputError("together(...) is for effectlens.effects. List its columns in features instead.")
    return measure_interactions(study)
