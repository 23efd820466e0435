"""Standard errors where rows are not independent, from sums over batches of clusters or stretches of time.

A curve is linear in its cells' means. With a_b a batch's share of a cell and m_b its own mean there,

    variance = sum over batches of (influence @ (a_b (m_b - mean) / sqrt(1 - a_b)))^2,

Bell and McCaffrey's form of the sandwich. What each kind of batch adds to independent rows is added up.
"""

from collections.abc import Iterable

import numpy as np

from effectlens._inference.estimates import widening
from effectlens._moments import ratio
from effectlens._types import Floats

# With fewer degrees of freedom a cell borrows from the others: when it is read alone, and in a running sum.
_ENOUGH_ALONE, _ENOUGH_IN_SUM = 8.0, 1.0


def with_excess(error: Floats, variances: Iterable[Floats]) -> Floats:
    """Never less than `error`: the sandwich is noisy, and is 0 for a single batch."""
    return np.sqrt(error**2 + sum(np.fmax(variance - error**2, 0) for variance in variances))


def between_batches(
    weights: Floats, totals: Floats, influence: Floats | None, scales: Floats | None
) -> Floats:
    """From batches x cells x outputs."""
    weight = weights.sum(axis=0)
    shares = ratio(weights, weight)
    deviations = ratio(totals - shares * totals.sum(axis=0), weight) * np.sqrt(ratio(1.0, 1 - shares))
    concentration = np.square(shares).sum(axis=0)
    freedom = (ratio(1.0, concentration) - 1).clip(0)
    # A cell that few batches fill takes the others' variance between batches.
    unit = concentration * (1.0 if scales is None else (scales / scales.max())[:, None] ** 2)
    unpooled = np.square(deviations).sum(axis=0)
    pooled = unit * ratio((freedom * ratio(unpooled, unit)).sum(axis=0), freedom.sum())
    trust = np.minimum(freedom / (_ENOUGH_ALONE if influence is None else _ENOUGH_IN_SUM), 1)
    in_batches = weights.sum(axis=(1, 2))
    most = min(freedom.sum(), float(ratio(in_batches.sum() ** 2, in_batches @ in_batches)) - 1)
    if influence is None:
        return (trust * unpooled + (1 - trust) * pooled) * widening(
            freedom.clip(_ENOUGH_ALONE).clip(max=most)
        )
    seen = np.square(influence @ (deviations * np.sqrt(trust))).sum(axis=0)
    return (seen + influence**2 @ ((1 - trust) * pooled)) * widening(most)
