"""`effectlens.interactions`."""

from typing import Any, Unpack

from effectlens._analysis.interactions.strengths import measure_interactions
from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._errors import InputError
from effectlens._problem.options import Options
from effectlens._results.interactions import Interactions
from effectlens._yardsticks import SMALL_SAMPLE


@with_shared_options(max_rows="auto")
def interactions(
    model: Any,
    X: Any,
    features: Any = None,
    **shared: Unpack[SharedOptions],
) -> Interactions:
    """Measure how much each feature, and each promising pair, interacts.

    Gives Friedman's H, normalised and raw. H is built from PD and so evaluates the model off the data; each
    pair also gets a strength from second-order ALE, which does not.

    `max_rows="auto"` is a seeded sample of at most 2,000 rows.

    Parameters
    ----------
    model : fitted model or callable
    X : table of shape (rows, columns)
        Both as in `effectlens.effects`.
    features : name, position or list of them
        By default every column, except ids. All pairs of up to six features are measured; with more, a screen
        picks the pairs. A tuple inside the list is a pair to measure in any case.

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
    options = Options(**shared)
    study = prepare(model, X, features, options, automatic_rows=SMALL_SAMPLE, combined=True, reach="sample")
    if study.selection.joints:
        raise InputError("together(...) is for effectlens.effects. List its columns in features instead.")
    return measure_interactions(study)
