"""Adding the error of sampling to a curve."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import cycle

import numpy as np

from effectlens._estimators.sampled.population import Population
from effectlens._moments import ratio
from effectlens._results.curve import Curve
from effectlens._types import Floats


def with_sampling(curve: Curve, whole: Floats, shape: Floats, population: Population) -> Curve:
    """`curve` has the errors that all the rows would leave. The sample adds one to it, one to its shape."""
    assert curve.std_error is not None
    of_rows = curve.std_error if curve.centered_error is None else curve.centered_error
    return replace(
        curve,
        std_error=np.hypot(curve.std_error, whole),
        centered_error=None if curve.centered_error is None else np.hypot(of_rows, shape),
        budget_error=np.nan_to_num(np.hypot(shape, np.nan_to_num(of_rows) * np.sqrt(1 - population.share))),
    )


def relative_variances(curves: Iterable[Curve], population: Population) -> Floats:
    """Each curve's mean squared `budget_error` over the predictions' variance. Outputs vary fastest."""
    return np.array(
        [
            0.0
            if curve.budget_error is None
            else ratio(np.square(ratio(curve.budget_error, unit)).sum(), curve.count.size)
            for curve, unit in zip(curves, cycle(population.unit))
        ]
    )
