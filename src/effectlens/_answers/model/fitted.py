"""Additive fits in a model's place, so that the usual estimators draw their curves."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from effectlens._answers.model.curves import compute_effects
from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan
from effectlens._engines.engine import Move
from effectlens._engines.predict import PredictEngine
from effectlens._fitting.fit import AdditiveFit, Link, inverse_link
from effectlens._meter import metered
from effectlens._problem.study import Study
from effectlens._results.effects import Effects
from effectlens._types import Floats, Ints, Quantity


def link_for(values: Floats, y: Floats | None, quantity: Quantity) -> Link:
    """For a fit to `values`, which are y or predictions of it. A plain function can give chances too."""
    if quantity == "log":
        return "log"
    is_binary = y is not None and np.isin(np.nan_to_num(y), (0, 1)).all()
    are_chances = (quantity == "probability" or is_binary) and values.min() >= 0 and values.max() <= 1
    return "logit" if are_chances else "identity"


def means_of(fits: Sequence[AdditiveFit], margins: Floats) -> Floats:
    """Rows x fits, up to a constant."""
    return np.column_stack(
        [inverse_link(fit.link, margins[:, at])[0] * fit.unit for at, fit in enumerate(fits)]
    )


class AdditiveEngine(PredictEngine):
    """`fits` share a design on the study's rows, and `outputs` takes their margins to the study's outputs."""

    def __init__(
        self, study: Study, fits: Sequence[AdditiveFit], outputs: Callable[[Floats], Floats]
    ) -> None:
        super().__init__(study.predictor, "an additive fit")
        self._study, self._design, self._outputs = study, fits[0].design, outputs
        self._margins = np.column_stack([fit.margin for fit in fits])
        self._coefficients = np.column_stack([fit.coefficients for fit in fits])

    def effects(self, plans: Sequence[FeaturePlan], methods: Sequence[str]) -> Effects:
        """The user's model gets no row, so none is counted."""
        study = replace(self._study, model=replace(self._study.model, engine=self))
        study = replace(study, options=replace(study.options, budget=None, progress=False))
        with metered():
            return compute_effects(study, tuple(plans), methods)

    def _pass_rows(self, block: Block, rows: Ints, moves: Sequence[Move]) -> Floats:
        """A move changes one term, so only that is redone."""
        margins = self._margins[self._study.rows.ids.searchsorted(block.ids)[rows]]
        for move in moves:
            index = self._design.index_of(move.axis.column)
            term = self._design.terms[index]
            values = term.transform @ self._coefficients[self._design.spans[index]]
            given, moved = (term.basis(at) @ values for at in (block.points(term.column), move.axis.points))
            margins += moved[move.index] - given[rows]
        return self._outputs(margins)
