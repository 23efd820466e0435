"""How far a curve is from its true curve."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from effectlens._results.benchmark import Score
from effectlens._results.curve import Curve
from effectlens._types import Bools, Floats
from effectlens.benchmark._truth import TRUTH_OF

# A true curve is flat below this share of the true function's SD. Monte Carlo error stays well under it.
_FLAT = 0.025
_STRETCHES = 5
# A move counts from this share of the true curve's span.
_CLEAR_MOVE = 0.05
# Features this close in true importance have no right order.
_RANK_MARGIN = 1.1
_NORMAL_95 = 1.959964


def score(curve: Curve, true: Floats, column: pd.Series, scale: float) -> Score:
    """`column` has the feature's rows, and `scale` is the true function's SD over them."""
    of_levels = curve.kind == "category"
    known = np.isfinite(curve.estimate) & np.isfinite(true)
    used = known if of_levels else _central(curve, known)
    rows = curve.count[used].astype(float) if of_levels else _row_shares(curve.x[used], column, clip=False)
    weights = rows if of_levels else np.ones(used.sum())
    estimate, true = (values - np.average(values[used], weights=weights) for values in (curve.estimate, true))
    drawn, right = estimate[used], true[used]
    true_importance = _deviation(right, rows)
    real = true_importance > max(_FLAT * scale, 1e-12)
    return Score(
        method=curve.method,
        truth=TRUTH_OF[curve.method],
        real_effect=real,
        slope=None if of_levels else curve.slope(),
        true_slope=None if of_levels else replace(curve, estimate=true).slope(),
        size=float((weights * drawn) @ right / (weights @ right**2)) if real else None,
        rmse=_deviation(drawn - right, weights),
        wrong_sign_share=_wrong_share(None if of_levels else curve.x[used], drawn, right) if real else None,
        coverage=_coverage(curve, estimate - true, known, used, column),
        importance=_deviation(drawn, rows),
        true_importance=true_importance,
        x=curve.x[used],
        estimate=drawn,
        true=right,
    )


def _central(curve: Curve, known: Bools) -> Bools:
    """The points that `Curve.slope` uses."""
    low, high = curve.central_range or (-np.inf, np.inf)
    inside = known & (curve.x >= low) & (curve.x <= high)
    return inside if inside.sum() >= 2 else known


def _row_shares(x: Floats, column: pd.Series, *, clip: bool) -> Floats:
    """Rows per point, each split between its two neighbours. Those beyond the ends are clipped or dropped."""
    values = column.dropna().to_numpy(dtype=float)
    inside = (values >= x[0]) & (values <= x[-1])
    place = np.interp(values if clip or not inside.any() else values[inside], x, np.arange(len(x)))
    below = place.astype(np.intp)
    upward, size = place - below, len(x) + 1
    shares = np.bincount(below, 1 - upward, size) + np.bincount(below + 1, upward, size)
    return shares[:-1].astype(float)


def _deviation(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)))


def _wrong_share(x: Floats | None, estimate: Floats, true: Floats) -> float:
    """The share of the range, or without `x` of the levels, where the two clearly go opposite ways."""
    clear = _CLEAR_MOVE * np.ptp(true)
    if x is not None:
        ends = np.unique(np.linspace(0, len(x) - 1, _STRETCHES + 1).round().astype(int))
        parts = [slice(start, stop + 1) for start, stop in pairwise(ends)]
        estimate, true = (np.array([_rise(x[p], values[p]) for p in parts]) for values in (estimate, true))
    return float(np.mean((estimate * true < 0) & (np.minimum(np.abs(estimate), np.abs(true)) > clear)))


def _rise(x: Floats, values: Floats) -> float:
    centred = x - x.mean()
    return float(centred @ values / (centred @ centred) * np.ptp(x))


def _coverage(curve: Curve, gap: Floats, known: Bools, used: Bools, column: pd.Series) -> float | None:
    error = curve.std_error if curve.centered_error is None else curve.centered_error
    if error is None:
        return None
    # Bands are those of a curve centred over all the rows.
    rows = curve.count[known] if curve.kind == "category" else _row_shares(curve.x[known], column, clip=True)
    gap = gap - np.average(gap[known], weights=rows)
    rounding = 1e-9 * np.abs(curve.estimate[used]).max()
    return float(np.mean(np.abs(gap[used]) <= _NORMAL_95 * error[used] + rounding))


def ranked(scores: Sequence[Score]) -> list[Score]:
    """One method's scores for the features of a run, with their ranks by importance."""
    if len(scores) < 2:
        return list(scores)
    found = np.array([entry.importance for entry in scores])
    true = np.array([entry.true_importance * entry.real_effect for entry in scores])
    swapped = (true[:, None] > _RANK_MARGIN * true) & (found[:, None] < found)
    return [
        replace(
            entry,
            rank=1 + int((found > found[index]).sum()),
            true_rank=1 + int((true > true[index]).sum()),
            rank_swap=bool(swapped[index].any() or swapped[:, index].any()),
        )
        for index, entry in enumerate(scores)
    ]
