"""For each row, what it says about a feature's effect differing from that of all the rows.

That is its residual from an additive fit, times the parts of the feature that the other columns leave open.
Its mean is 0 in any group with the usual effect if either of those fits is right.
"""

from dataclasses import dataclass

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._dependence.search import DependenceSearch
from effectlens._fitting.design import Design
from effectlens._fitting.fit import AdditiveFit, Link, fit_additive
from effectlens._fitting.held_out import dependent_units
from effectlens._fitting.planning import plan_terms
from effectlens._fitting.terms import make_term
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._types import ContrastKind, Floats, Ints

_ROWS_PER_SHAPE, _MOST_PIECES, _MOST_LEVELS = 400, 8, 10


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
    """`rows` are the study's with a known target, which must vary."""

    def __init__(self, study: Study, rows: Block, kind: ContrastKind) -> None:
        self._rows, self._held, seed = rows, study.controls, study.options.second_seed
        footing, back = study.predictor.footing, study.predictor.back
        assert rows.y is not None
        self._y = rows.y if back is None or kind == "difference" else back.forward(rows.y)
        self._link: Link = "identity"
        if (kind == "ratio" and back is None) or footing == "log":
            self._link = "log" if rows.y.min() >= 0 else "identity"
        elif (kind == "odds_ratio" or footing == "log-odds") and 0 <= rows.y.min() <= rows.y.max() <= 1:
            self._link = "logit"
        units = dependent_units(rows, self._held, seed)
        self._units = np.arange(rows.n_rows) if units is None else units
        self._seed, self._searches = seed, dict[frozenset[Column], DependenceSearch]()
        self._fits: dict[frozenset[Column], list[AdditiveFit]] = {}

    def of(self, column: Column) -> Scores:
        rows, columns = self._rows, list(dict.fromkeys([*self._held, column]))
        if (key := frozenset(columns)) not in self._fits:
            self._searches[key] = DependenceSearch(rows, columns, self._seed, size=rows.n_rows)
            design = Design(plan_terms(columns, rows, rows), rows)
            self._fits[key] = [fit_additive(design, y, self._link) for y in self._y.T if np.ptp(y)]
        fits, points = self._fits[key], rows.points(column)
        term = make_term(
            column, points, int(np.clip(rows.n_rows // _ROWS_PER_SHAPE, 1, _MOST_PIECES)), _MOST_LEVELS
        )
        shapes = term.design(points)
        shapes = shapes - self._searches[key].predicted(column, shapes)
        frame, triangle = np.linalg.qr(shapes)
        is_new = np.abs(triangle.diagonal()) > 1e-6 * np.linalg.norm(term.design(points), axis=0)
        return Scores(
            np.column_stack([fit.weights * fit.residuals / fit.unit for fit in fits]),
            np.column_stack([fit.information for fit in fits]),
            frame[:, is_new] * np.sqrt(rows.n_rows),
            self._units,
        )
