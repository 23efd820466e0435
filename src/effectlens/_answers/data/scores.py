"""For each row, what it says about a feature's effect differing from that of all the rows.

That is its residual but for the feature's interactions, times what the other columns leave open of it.
Its mean is 0 in any group with the usual effect if either of those fits is right.
"""

from dataclasses import dataclass

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.units import Units
from effectlens._dependence.search import DependenceSearch
from effectlens._errors import InputError
from effectlens._fitting.design import Design
from effectlens._fitting.fit import AdditiveFit, Link, fit_additive
from effectlens._fitting.full_design import FullDesign
from effectlens._fitting.held_out import held_out_units, shared_batches
from effectlens._fitting.kernel import NO_KERNEL
from effectlens._fitting.planning import plan_terms
from effectlens._fitting.products import PairScreen
from effectlens._fitting.terms import make_term
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._types import ContrastKind, Floats, Ints

_ROWS_PER_SHAPE, _MOST_PIECES, _MOST_LEVELS = 400, 8, 10
_MOST_PRODUCTS = 160


@dataclass(frozen=True)
class Scores:
    # Rows x outputs: weighted residuals, and what each row weighs in a fit.
    residuals: Floats
    information: Floats
    # Rows x shapes of the feature, from the broadest to the finest.
    shapes: Floats
    # Rows that are not independent share a number.
    units: Ints

    def among(self, rows: Ints) -> tuple[Floats, Floats]:
        """Rows x (outputs and shapes): the scores beside those rows' own effect, with variances near their
        weights; and the weights."""
        shapes, scores, weights = self.shapes[rows], [], []
        design = np.column_stack([np.ones(len(rows)), shapes])
        for residuals, information in zip(self.residuals[rows].T, self.information[rows].T, strict=True):
            fitted = np.linalg.lstsq(design.T * information @ design, residuals @ design, rcond=1e-10)[0]
            left = residuals - information * (design @ fitted)
            scores.append(ratio(left, np.sqrt(ratio(left @ left, information.sum())))[:, None] * shapes)
            weights.append(information[:, None] * shapes**2)
        return np.hstack(scores), np.hstack(weights)


class Scoring:
    """`rows` are the study's with a known target, which must vary. Their units may be `known` already."""

    def __init__(self, study: Study, rows: Block, kind: ContrastKind, known: Units | None) -> None:
        self._rows, self._held, seed = rows, study.controls, study.options.second_seed
        footing, back = study.predictor.footing, study.predictor.back
        assert rows.y is not None
        self._y = rows.y if back is None or kind == "difference" else back.forward(rows.y)
        self._link: Link = "identity"
        if (kind == "ratio" and back is None) or footing == "log":
            self._link = "log"
        elif kind == "odds_ratio" or footing == "log-odds":
            self._link = "logit"
        units = shared_batches(known or held_out_units(rows, self._held, seed), rows)
        self._units = np.arange(rows.n_rows) if units is None else units
        self._seed, self._searches = seed, dict[frozenset[Column], DependenceSearch]()
        self._fits: dict[frozenset[Column], list[tuple[Floats, AdditiveFit]]] = {}

    def of(self, column: Column) -> Scores:
        rows, columns = self._rows, list(dict.fromkeys([*self._held, column]))
        if (key := frozenset(columns)) not in self._fits:
            self._searches[key] = DependenceSearch(rows, columns, self._seed, size=rows.n_rows)
            design = Design(plan_terms(columns, rows, rows), rows)
            screen = PairScreen(design)
            self._fits[key] = [
                (y, self._fit(design, screen, y)) for y in self._y.T if np.ptp(self._possible(y))
            ]
        if not (fits := self._fits[key]):
            raise InputError("y has no positive values that vary, so no effect can differ.")
        points = rows.points(column)
        term = make_term(
            column, points, int(np.clip(rows.n_rows // _ROWS_PER_SHAPE, 1, _MOST_PIECES)), _MOST_LEVELS
        )
        shapes = term.design(points)
        shapes = shapes - self._searches[key].predicted(column, shapes)
        frame, triangle = np.linalg.qr(shapes)
        is_new = np.abs(triangle.diagonal()) > 1e-6 * np.linalg.norm(term.design(points), axis=0)
        return Scores(
            np.column_stack([_residuals(fit, y, column) for y, fit in fits]),
            np.column_stack([fit.information for _, fit in fits]),
            frame[:, is_new] * np.sqrt(rows.n_rows),
            self._units,
        )

    def _possible(self, y: Floats) -> Floats:
        """The fit takes what its link allows. The residuals are of y as it is."""
        return y if self._link == "identity" else y.clip(0, 1 if self._link == "logit" else None)

    def _fit(self, design: Design, screen: PairScreen, y: Floats) -> AdditiveFit:
        additive = fit_additive(design, self._possible(y), self._link)
        most = min(_MOST_PRODUCTS, len(y) // 10)
        products = screen.choose(additive.weights * additive.residuals, np.ones(len(design.terms)), most)
        return fit_additive(FullDesign(design, products, NO_KERNEL), additive.target, self._link, additive)


def _residuals(fit: AdditiveFit, y: Floats, column: Column) -> Floats:
    """Weighted, and with the column's own products left in: they are what is searched for."""
    design, its = fit.design, np.zeros(fit.design.size)
    assert isinstance(design, FullDesign)
    for pair, span in zip(design.products.pairs, design.products.spans, strict=True):
        its[design.main.size :][span] = any(design.terms[index].column == column for index in pair)
    of_products = design.times(fit.coefficients * its)
    return fit.weights * (fit.residuals + y - fit.target) / fit.unit + fit.information * of_products
