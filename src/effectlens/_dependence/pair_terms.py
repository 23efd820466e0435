"""Terms for the pairs of columns that predict something together, as length and width do an area."""

import numpy as np

from effectlens._moments import ratio, standardised
from effectlens._types import Floats
from effectlens._yardsticks import ROWS_FOR_MEAN

_MOST_PAIRS = 3
_BENDS = (0.2, 0.5, 0.8)


def as_factors(values: Floats) -> Floats:
    """Rows x columns, with far tails pulled in and missing values at the middle."""
    values = np.where(np.isfinite(values), values, np.nan)
    low, middle, high = np.nanquantile(values, [0.001, 0.5, 0.999], axis=0)
    return standardised(np.where(np.isnan(values), middle, values.clip(low, high)))


def telling_pairs(factors: Floats, residuals: Floats, least: float) -> list[tuple[int, int]]:
    """Those whose product goes with the residuals by so many standard errors, the strongest first."""
    weighted = factors * residuals[:, None]
    scores = np.triu(
        np.abs(ratio(weighted.T @ factors, np.sqrt(np.square(weighted).T @ np.square(factors)))), 1
    )
    most = min(_MOST_PAIRS, len(factors) // (ROWS_FOR_MEAN * (1 + len(_BENDS)) ** 2))
    best = (divmod(int(at), len(scores)) for at in np.argsort(-scores, axis=None)[:most])
    return [pair for pair in best if scores[pair] > least]


def pair_terms(factors: Floats, pairs: list[tuple[int, int]]) -> Floats:
    """Rows x terms: for each pair, the products of its two broken lines."""

    def lines(values: Floats) -> Floats:
        return np.column_stack([values, *(np.abs(values - bend) for bend in np.quantile(values, _BENDS))])

    products = (
        lines(factors[:, one])[:, :, None] * lines(factors[:, other])[:, None] for one, other in pairs
    )
    return np.hstack([factors[:, :0], *(terms.reshape(len(factors), -1) for terms in products)])
