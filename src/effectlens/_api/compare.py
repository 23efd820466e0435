"""`effectlens.compare`."""

from collections.abc import Mapping, Sequence, ValuesView
from typing import Any, Unpack

import numpy as np

from effectlens._api.peers import prepare_peers
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._errors import InputError
from effectlens._messages import LANGUAGES
from effectlens._problem.options import Options, one_of
from effectlens._problem.selection import as_list
from effectlens._results.comparison import Comparison
from effectlens._types import Label


@with_shared_options()
def compare(
    models: Mapping[Any, Any] | Sequence[Any],
    X: Any,
    features: Any = None,
    *,
    y: Any = None,
    methods: str | Sequence[str] = ("pd", "ale"),
    language: str = "en",
    class_names: Mapping[Any, Any] | None = None,
    **shared: Unpack[SharedOptions],
) -> Comparison:
    """Draw several models' curves on the same points, and rank the features by how much the models disagree.

    Parameters
    ----------
    models : {name: model}, or a list of models
        Each as for `effects`, all with the same outputs. They may use different columns of X. A list, or
        what `cross_validate(..., return_estimator=True)` returns, is drawn as a range.
    X, features
        As for `effects`, single features only. By default every column that some model uses.
    y : array-like of shape (rows,) or (rows, targets)
        The target. With it, each model's contrast stands beside the data's, and `closest` names the model
        that the data favour.
    methods : one or both of "pd" and "ale"
        The models are measured on ALE if it is among them.
    language : {"en", "ja"}
        Of the page and the plot.
    class_names : {class: name}
        As for `report`.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        An argument cannot be used, or the models' outputs or scales differ.
    ModelError
        A model failed, or did not return one finite prediction per row.
    """
    # Here, so that importing effectlens does not load SciPy's solvers.
    from effectlens._analysis.comparison.curves import compare_studies

    chosen = tuple(dict.fromkeys(as_list(methods)))
    for method in chosen or ("",):
        one_of("method", method, ("pd", "ale"))
    one_of("language", language, LANGUAGES)
    by_name, named = _by_name(models)
    studies = prepare_peers(by_name, X, features, Options(**shared, class_names=class_names), y)
    return compare_studies(studies, chosen, named=named, language=language)


def _by_name(models: Any) -> tuple[dict[Label, Any], bool]:
    """And whether the user named them."""
    if isinstance(models, Mapping) and {"fit_time", "score_time"} <= models.keys():
        if "estimator" not in models:
            raise InputError("cross_validate kept no models. Call it with return_estimator=True.")
        models = models["estimator"]
    # Not any iterable: a forest and a Pipeline are ones too.
    if not isinstance(models, Mapping | list | tuple | ValuesView | np.ndarray):
        raise InputError(
            f"Expected models as {{name: model}} or a list of models, got {type(models).__name__}."
        )
    by_name = dict(models if isinstance(models, Mapping) else enumerate(models))
    if len(by_name) < 2:
        raise InputError(f"A comparison needs two or more models, got {len(by_name)}. For one, use effects.")
    if odd := [name for name in by_name if not isinstance(name, str | int | float | np.number)]:
        raise InputError(f"Expected each model's name as text or a number, got {odd[0]!r:.60}.")
    return by_name, isinstance(models, Mapping)
