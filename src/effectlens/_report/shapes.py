"""What a curve does, in the few kinds that a sentence can tell."""

from dataclasses import dataclass

import numpy as np

from effectlens._results.curve import Curve, as_positions, central_points, span_of
from effectlens._types import Bools, Floats, Ints

# A level needs this many rows, and this share of them, to be named.
_FEWEST_ROWS, _SMALLEST_SHARE = 10, 0.005
# The share of its span that an uneven curve must gain from end to end to have a direction.
_OVERALL = 0.4
# A step: this share of the change, within that share of the range.
_MOST, _SHORT = 0.8, 1 / 3
_BY_SIGN = ((1, "rises", "peak", "rises_overall"), (-1, "falls", "valley", "falls_overall"))


@dataclass(frozen=True)
class Shape:
    """`points` are indices into the curve, and the curve's change from each to the next is a size to tell.

    rises, falls, and their `_overall` kinds: the first and last point. peak, valley: those, with the turn
    between them. wavy: the lowest and the highest point.
    """

    kind: str
    points: tuple[int, ...]


def told_points(curve: Curve, importance: float = 0.0) -> Ints:
    """The common levels, or the central range of a number unless the effect lies in its tails."""
    usable: Bools = np.isfinite(curve.estimate) & curve.supported
    if curve.kind == "category":
        preferred = curve.count >= max(_FEWEST_ROWS, _SMALLEST_SHARE * curve.count.sum())
    else:
        preferred = central_points(curve) if span_of(curve) >= importance else usable
    return np.flatnonzero(usable & preferred if (usable & preferred).sum() >= 2 else usable)


def _setback(values: Floats) -> float:
    """The largest fall on the way."""
    return float((np.maximum.accumulate(values) - values).max())


def _seen(curve: Curve, points: Ints, witness: Curve | None) -> Floats:
    if witness is None:
        return curve.estimate[points]
    return np.interp(as_positions(curve.x[points]), as_positions(witness.x), witness.estimate)


def shape_of(curve: Curve, points: Ints, slack: float, witness: Curve | None = None) -> Shape:
    """Movements under `slack` of the span are passed over. A direction must also show in the `witness`."""
    values, seen = curve.estimate[points], _seen(curve, points, witness)
    span, first, last = np.ptp(values), int(points[0]), int(points[-1])
    candidates: list[tuple[int, Shape]] = []
    for sign, steady, turning, overall in _BY_SIGN:
        own, other = sign * values, sign * seen
        top, gains = int(own.argmax()), own[-1] > own[0] and other[-1] > other[0]
        turns = own[top] - max(own[0], own[-1]) > slack * span and other[top] > max(other[0], other[-1])
        if gains and _setback(own) <= slack * span:
            candidates.append((0, Shape(steady, (first, last))))
        elif turns and max(_setback(own[: top + 1]), _setback(-own[top:])) <= slack * span:
            candidates.append((1, Shape(turning, (first, int(points[top]), last))))
        elif gains and own[-1] - own[0] >= _OVERALL * span and _trend(own) > 0.6:
            candidates.append((2, Shape(overall, (first, last))))
    wavy = Shape("wavy", (int(points[values.argmin()]), int(points[values.argmax()])))
    return min(candidates, key=lambda candidate: candidate[0], default=(3, wavy))[1]


def _trend(values: Floats) -> float:
    return float(np.corrcoef(np.arange(len(values)), values - values[0])[0, 1])


def steep_part(curve: Curve, points: Ints, witness: Curve | None) -> tuple[int, int] | None:
    """The ends of a short stretch that holds most of the change from end to end, in the `witness` too."""

    def shares(values: Floats) -> Floats:
        return (values[None, :] - values[:, None]) / ((values[-1] - values[0]) or np.inf)

    widths = shares(as_positions(curve.x[points]))
    holds = (shares(curve.estimate[points]) >= _MOST) & (shares(_seen(curve, points, witness)) > 0.5)
    widths = np.where(holds & (widths > 0), widths, np.inf)
    start, end = np.unravel_index(widths.argmin(), widths.shape)
    return (int(points[start]), int(points[end])) if widths[start, end] <= _SHORT else None


def contrast_of(curve: Curve, points: Ints, witness: Curve | None = None) -> tuple[int, int] | None:
    """The lower and the higher of the two levels farthest apart that the `witness` puts in the same order."""
    values = curve.estimate[points]
    gaps = values[None, :] - values[:, None]
    if witness is not None:
        by_level = dict(zip(witness.x, witness.estimate, strict=True))
        seen = np.array([by_level.get(level, np.nan) for level in curve.x[points]])
        gaps = np.where(seen[None, :] > seen[:, None], gaps, 0)
    low, high = np.unravel_index(gaps.argmax(), gaps.shape)
    return (int(points[low]), int(points[high])) if gaps[low, high] > 0 else None
