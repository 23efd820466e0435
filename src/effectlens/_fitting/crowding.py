"""How much noisier a coefficient is than independent rows would leave it, where the rows come in sets.

That is Moulton's factor. Without it, the people's own errors pass for bends and interactions of their traits.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from effectlens._data.units import MOST_BATCHES
from effectlens._fitting.design import Design
from effectlens._moments import ratio
from effectlens._types import Floats, Ints


@dataclass(frozen=True)
class Crowding:
    # By row.
    sets: Ints
    # The correlation of the errors of two rows of a set.
    likeness: float
    # Whether each set has one target in all its rows, and so is one witness however its features vary.
    is_copied: bool

    @classmethod
    def of(cls, names: Floats | Ints, residuals: Floats, *, is_copied: bool) -> "Crowding":
        sets = pd.factorize(names)[0]
        sizes, sums, squares = (np.bincount(sets, each) for each in (residuals != 0, residuals, residuals**2))
        return cls(sets, float(ratio((sums**2 - squares).sum(), (sizes - 1) @ squares).clip(0, 1)), is_copied)

    def by_family(self, design: Design, weights: Floats, gram: Floats) -> Floats:
        """`gram` is the design's, under those weights."""
        if self.is_copied:
            return np.full(len(design.pulls), np.bincount(self.sets)[self.sets].mean())
        batches, means = self.sets % MOST_BATCHES, gram[0] / gram[0, 0]
        sums = design.mixed(np.arange(len(batches)), np.sqrt(weights), batches, batches.max() + 1)
        between = np.square(sums - np.outer(np.bincount(batches, np.sqrt(weights)), means)).sum(axis=0)
        factors = ratio(between, gram.diagonal() - gram[0] * means, 1.0) * (gram.diagonal() > 0)
        totals, counts = (np.bincount(design.family_of, each, len(design.pulls)) for each in (factors, None))
        return 1 + self.likeness * (ratio(totals, counts) - 1).clip(0)
