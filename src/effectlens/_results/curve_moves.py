"""Contrasts that are read off a model's curve, and so have no interval."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from effectlens._results.contrasts import PRESENT, Contrast, Move
from effectlens._results.curve import Curve, as_positions, central_points
from effectlens._types import Floats

# A leg counts from this share of the curve's span.
LEG_SHARE = 0.15


def moves_of(curve: Curve, base: Any = None) -> list[Contrast]:
    """A number's central range, legs and being missing; or each level against `base` or the commonest."""
    values = pd.Series(curve.x, dtype=object if curve.kind == "category" else None).tolist()

    def contrast(move: Move, start: Any, end: Any, change: float) -> Contrast:
        names = {"feature": curve.feature, "output": curve.output, "group": curve.group}
        return Contrast(**names, move=move, start=start, end=end, model=float(change))  # type: ignore[arg-type]

    def between(move: Move, start: int, end: int) -> Contrast:
        return contrast(move, values[start], values[end], curve.estimate[end] - curve.estimate[start])

    if len(points := np.flatnonzero(central_points(curve)).tolist()) < 2:
        return []
    if curve.kind == "category":
        bases = [point for point in points if values[point] is not None and base in (None, values[point])]
        first = max(bases, key=lambda point: curve.count[point], default=None)
        return [] if first is None else [between("level", first, point) for point in points if point != first]
    heights = curve.estimate[points]
    least = np.full((len(points),) * 2, 2 * LEG_SHARE * np.ptp(heights))
    turns = [points[turn] for turn in turning_points(heights, 0, len(points) - 1, least)]
    moves = [between("range", points[0], points[-1])]
    moves += [between("leg", *ends) for ends in pairwise(turns) if len(turns) > 2]
    if curve.missing is not None and curve.n_missing and curve.count.any():
        usual = np.average(np.nan_to_num(curve.estimate), weights=curve.count)
        moves.append(contrast("missing", PRESENT, None, curve.missing - usual))
    return moves


def change_along(curve: Curve, contrast: Contrast) -> float | None:
    """How far the curve rises from the contrast's start to its end. None if it does not reach both."""
    ends = (contrast.start, contrast.end)
    if contrast.move == "missing" or not len(curve.x):
        return None
    if curve.kind == "category":
        by_level = dict(zip(curve.x, curve.estimate, strict=True))
        start, end = (by_level.get(level, np.nan) for level in ends)
    else:
        places = as_positions(pd.Index(ends).to_numpy())
        start, end = np.interp(places, as_positions(curve.x), curve.estimate, left=np.nan, right=np.nan)
    return float(end - start) if np.isfinite(end - start) else None


def turning_points(curve: Floats, first: int, last: int, needed: Floats) -> list[int]:
    """The ends, and the peaks and troughs that are left when each leg too short to count is merged away."""
    turns = [first]
    for point in range(first + 1, last + 1):
        goes_on = (
            len(turns) > 1 and (curve[point] - curve[turns[-1]]) * (curve[turns[-1]] - curve[turns[-2]]) >= 0
        )
        turns[len(turns) - goes_on :] = [point]
    while len(turns) > 2:
        lengths = np.abs(np.diff(curve[turns]))
        lengths[lengths > needed[turns[:-1], turns[1:]]] = np.inf
        if np.isinf(lengths).all():
            break
        leg = int(lengths.argmin())
        del turns[max(leg, 1) : min(leg + 2, len(turns) - 1)]
    return turns
