"""In a wide table, the columns that deserve a full search, from a few coarse cuts of each."""

from collections.abc import Sequence

import numpy as np

from effectlens._analysis.regions.cells import Cells
from effectlens._moments import ratio
from effectlens._types import Floats, Ints
from effectlens._yardsticks import SEARCHED_COLUMNS

_CUT_SHARES = (0.15, 0.5, 0.85)


class Screen:
    def __init__(self, candidates: Sequence[Cells], weights: Floats) -> None:
        self._candidates = candidates
        # Many levels without an order have no coarse cuts, so they are always searched.
        screened = [index for index, cells in enumerate(candidates) if cells.ordered or cells.size <= 3]
        # One more, since a feature is no candidate for its own regions.
        if len(screened) <= SEARCHED_COLUMNS + 1:
            screened = []
        cuts = [(index, *cut) for index in screened for cut in _coarse_cuts(candidates[index], weights)]
        self._screened = np.array(screened, dtype=np.intp)
        self._owners = np.array([index for index, _, _ in cuts], dtype=np.intp)
        # Rows x cuts: the side that each row is on, standardised.
        self._sides = np.empty((len(weights), len(cuts)), dtype=np.float32)
        for place, (index, cell, share) in enumerate(cuts):
            self._sides[:, place] = ((candidates[index].of_rows <= cell) - share) / np.sqrt(
                share * (1 - share)
            )

    def promising(self, rows: Ints, groups: Ints, terms: Floats) -> list[Cells]:
        """The columns whose cuts go best with `terms` (entries x outputs), summed within each group."""
        from scipy import sparse

        scores = np.zeros(len(self._candidates))
        if len(self._owners):
            # A scale of their own, so that small effects do not vanish in single precision.
            terms = ratio(terms, np.abs(terms).max(initial=0)).astype(np.float32)
            shape = (groups.max(initial=0) + 1, len(self._sides))
            sums = [
                sparse.csr_array((of_output, (groups, rows)), shape) @ self._sides for of_output in terms.T
            ]
            np.maximum.at(scores, self._owners, np.square(sums).sum(axis=(0, 1)))
        ranked = self._screened[np.argsort(-scores[self._screened], kind="stable")]
        dropped = set(ranked[SEARCHED_COLUMNS + 1 :].tolist())
        return [cells for index, cells in enumerate(self._candidates) if index not in dropped]


def _coarse_cuts(cells: Cells, weights: Floats) -> list[tuple[int, float]]:
    """The last cell of each cut's lower side, and the share of the weight on that side."""
    below = np.bincount(cells.of_rows, weights, cells.size).cumsum() / weights.sum()
    parting = np.flatnonzero((below > 0) & (below < 1 - 1e-9))
    if not len(parting):
        return []
    chosen = {int(parting[np.abs(below[parting] - share).argmin()]) for share in _CUT_SHARES}
    # The last cell holds the missing values.
    chosen |= {cells.size - 2} & set(parting.tolist())
    return [(cell, float(below[cell])) for cell in sorted(chosen)]
