"""`effectlens.report`."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from effectlens._answers.model.sizes import require_real_groups
from effectlens._api.diagnose import check_refits, check_tolerance
from effectlens._api.preparing import prepare
from effectlens._api.shared_options import SharedOptions, with_shared_options
from effectlens._messages import LANGUAGES
from effectlens._problem.options import Options, one_of
from effectlens._problem.sharing import without_lone_rows, without_rare_features
from effectlens._results.diagnosis import TOLERANCE
from effectlens._results.report import Report


@with_shared_options(max_rows="auto")
def report(
    model: Any,
    X: Any,
    features: Any = None,
    *,
    y: Any = None,
    by: Any = None,
    refits: int = 0,
    fit: Callable[[Any, Any], Any] | None = None,
    language: str = "en",
    class_names: Mapping[Any, Any] | None = None,
    tolerance: float = TOLERANCE,
    expect: Mapping[Any, str | tuple[str, float]] | None = None,
    **shared: Unpack[SharedOptions],
) -> Report:
    """Make a report for readers who do not run code: ``report(model, X, y=y).save("report.html")``.

    It holds the diagnosis in sentences and pictures, the correlated groups and the strongest interactions.
    So that it can be passed on, rare levels are pooled and values of under five rows are left out.

    `max_rows="auto"` is a seeded sample of at most 20,000 rows. Regions use at most 5,000 of the rows
    chosen, and interactions 2,000.

    Parameters
    ----------
    model, X, features
        As for `diagnose`.
    y : array-like of shape (rows,) or (rows, targets)
        The target. Without it there is no score, and the verdicts speak of the model only.
    by : column, array of shape (rows,), or {column: edges}
        Also draw each feature within these groups. The verdicts are for all rows.
    refits, fit, tolerance, expect
        As for `diagnose`. With refits, one more fit gives a held-out score.
    language : {"en", "ja"}
    class_names : {class: name}
        What to call the classes of a model that only numbers them. `y` and `output` keep the model's labels.

    Returns
    -------
    Report
    """
    # Here, so that importing effectlens does not load SciPy's solvers.
    from effectlens._analysis.report.parts import build_report

    check_refits(refits)
    check_tolerance(tolerance)
    one_of("language", language, LANGUAGES)
    prepared = prepare(
        model,
        X,
        features,
        Options(**shared, class_names=class_names, expect=expect, mean_time=True),
        y=y,
        by=by,
    )
    require_real_groups(prepared)
    prepared = without_lone_rows(prepared)
    return build_report(
        # The verdicts are for all rows, and the `by` column gets one too.
        without_rare_features(prepared.without_groups(features)),
        None if by is None else prepared,
        refits=int(refits),
        fit=fit,
        language=language,
        tolerance=float(tolerance),
    )
