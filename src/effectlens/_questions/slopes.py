"""A curve's least-squares slope over the rows, which for a line is as precise as a regression's."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._fitting.terms import Term
from effectlens._moments import ratio
from effectlens._types import Floats

# Rows beyond the ends count only if none lie between.
_BEYOND = 1e-12


@dataclass(frozen=True)
class Slope:
    # Rows x points, and points x cells.
    basis: sparse.csr_array
    heights: Floats
    # By row: its share of the weight, and its distance from the mean in steps.
    shares: Floats
    steps: Floats

    @classmethod
    def of(cls, column: Column, points: Floats, heights: Floats, rows: Block, step: float) -> "Slope":
        x = rows.points(column)
        inside = np.nan_to_num(x, nan=points[0]).clip(points[0], points[-1])
        weights = np.maximum(inside == x, _BEYOND * np.isfinite(x)) * (
            1 if rows.weights is None else rows.weights
        )
        shares = ratio(weights, weights.sum())
        basis = Term(column, points, np.empty((0, 0)), 0).basis(inside)[:, :-1]
        return cls(
            basis, heights - heights[0], shares, (inside - points[0] - shares @ (inside - points[0])) / step
        )

    @property
    def _pulls(self) -> Floats:
        return ratio(self.shares * self.steps, self.shares @ self.steps**2)

    @property
    def weights(self) -> Floats:
        """By cell."""
        return self._pulls @ self.basis @ self.heights

    def errors(self, cells: Floats) -> Floats:
        """Each row's part in the error. Where the curve bends, other rows would give another line."""
        curve = self.basis @ (self.heights @ cells)
        return self._pulls * (curve - self.shares @ curve - self.steps * (self._pulls @ curve))
