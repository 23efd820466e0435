"""How alike the residuals of rows in the same set are."""

import numpy as np

from effectlens._moments import ratio
from effectlens._types import Floats, Ints


class WithinSets:
    def __init__(self, residuals: Floats) -> None:
        self._powers = residuals, residuals**2, np.square(residuals**2)

    def products(self, sets: Ints, weights: Floats | float = 1.0) -> tuple[float, float]:
        """The sum of the products of two rows of a set, by the sets' `weights`, and that over its error."""
        sums, squares, fourths = (np.bincount(sets, power) for power in self._powers)
        total = float((weights * (sums**2 - squares)).sum() / 2)
        return total, float(ratio(total, np.sqrt(max((weights**2 * (squares**2 - fourths)).sum() / 2, 0))))

    def parted(self, sets: Ints, finer: Ints) -> tuple[float, float]:
        """The sum of the products of two rows of a set that are in different `finer` sets, and its error."""
        sums, owners = np.bincount(finer, self._powers[0]), np.zeros(finer.max() + 1, np.intp)
        owners[finer] = sets
        total, score = WithinSets(sums.astype(float)).products(owners)
        return total, float(ratio(total, score))
