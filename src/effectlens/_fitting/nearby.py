"""What the fit has missed around each row, as the residuals of the nearest rows show it.

Every smoother blurs a sharp edge, such as a limit on a ratio or the rim of a zone. A feature that follows the
edge then goes with its neighbours' residuals, whose noise it cannot share. That product is the second-order
term of the bias (Robins, Li, Tchetgen Tchetgen and van der Vaart 2008).
"""

from dataclasses import dataclass

import numpy as np

from effectlens._data.neighbours import nearest
from effectlens._fitting.fit import AdditiveFit
from effectlens._fitting.full_design import FullDesign
from effectlens._fitting.penalised import penalised_solve
from effectlens._moments import ratio
from effectlens._sampling import row_keys
from effectlens._types import Floats, Ints
from effectlens._yardsticks import BEYOND_NOISE, CLEAR_OF_NOISE

# In more columns than these, no row is near another.
_NEIGHBOURS, _COLUMNS = 6, 3
# The share of the bias that they show: near an edge, some of them lie across it.
_SHOWN = 0.4
_FLIPS = 7


@dataclass(frozen=True)
class Nearby:
    """Rows are near along a surface, or where the kernel changes most; not in the feature's own column."""

    # Of those columns.
    positions: tuple[int, ...]
    # The design and the propensities times the neighbours' residuals, per unit of information. The first axis
    # leaves out each of those columns, and last none. The second has the residuals, then with random signs.
    moments: Floats
    rows: int

    def bias(
        self, position: int, columns: Ints, representer: Floats, errors: Floats, rows: float, shares: Floats
    ) -> Floats:
        """2 x a feature's cells: the part that is clear, and the part that is likely.

        `representer` is cells x those `columns`, and `errors` is the cells' covariance on so many rows.
        Cells that the same rows make have `shares` of one say.
        """
        shown = self.moments[(*self.positions, position).index(position)][:, columns] @ representer.T
        # Confounding leans every cell the same way.
        along = ratio(shares, np.sqrt(np.abs(np.diag(errors))))
        size, *flipped = np.square(shown @ along)
        by_luck = max(np.mean(flipped), along @ errors @ along * max(rows / self.rows, 1) / _NEIGHBOURS)
        real = 1 - np.square([CLEAR_OF_NOISE, BEYOND_NOISE]) * ratio(by_luck, size, 1.0)
        return np.outer(real.clip(0, 1), shown[0] / _SHOWN)

    @classmethod
    def of(
        cls,
        design: FullDesign,
        fit: AdditiveFit,
        residuals: Floats,
        propensities: Floats,
        people: Ints | None,
    ) -> "Nearby":
        """`residuals` are weighted, and `propensities` is rows x those. One of the `people` has one noise."""
        # What the design can hold, the correction removes by itself.
        step = penalised_solve(fit.gram.copy(), fit.penalty, fit.design.moment(residuals))
        signs = np.random.default_rng(0).choice([-1, 1], (len(residuals), _FLIPS))
        left = (residuals - fit.information * fit.design.times(step))[:, None] * np.insert(signs, 0, 1, 1)
        # A last row of zeros stands for no neighbour.
        left = np.pad(left, ((0, 1), (0, 0)))
        # Weights follow y where all the events were kept, so a mean that divided by them would lean.
        slopes = np.append(ratio(fit.information, fit.weights), 0)
        axes = {design.terms[at].column: design.places[:, span] for at, span in design.kernel.spans.items()}
        for term in (term for term in design.terms if term.role == "surface"):
            axes[term.column] = term.on(design.block) @ np.arange(len(term.knots) + 1.0)[:, None]
        ranked = sorted(axes, key=lambda column: -axes[column].var(axis=0).sum())
        # Among equal rows, luck decides.
        luck, parts = 1e-6 * row_keys(design.block.ids, 1), []
        for own in [*ranked[:_COLUMNS], None]:
            others = [axes[column] for column in ranked if column != own][:_COLUMNS]
            around = nearest(np.column_stack([luck, *others]), _NEIGHBOURS, 16, 2)
            if people is not None:
                around[people[around] == people] = -1
            shares = ratio(slopes[:-1], slopes[around].sum(axis=0))
            parts.append(left.take(around, axis=0).sum(axis=0) * shares[:, None])
        near = np.hstack(parts)
        moments = np.hstack([fit.design.moment(near).T, near.T @ propensities]) / fit.information.sum()
        return cls(
            tuple(column.position for column in ranked[:_COLUMNS]),
            moments.reshape(len(parts), 1 + _FLIPS, -1),
            int(np.count_nonzero(fit.weights)),
        )
