"""An additive fit as a known truth: it answers like a model, and draws new targets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from effectlens._answers.model.fitted import link_for, means_of
from effectlens._data.intake import as_numbers
from effectlens._errors import InputError
from effectlens._fitting.design import Design
from effectlens._fitting.fit import AdditiveFit, Link, fit_additive
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._problem.target import class_indicators, classes_of
from effectlens._types import Floats, Ints, Label, Quantity
from effectlens._yardsticks import ROWS_FOR_FIT, ROWS_FOR_MEAN

# Rows with a like mean, which trade their relative errors.
_NEIGHBOURS = 50


@dataclass(frozen=True)
class SimulatedTruth:
    """An additive fit per target; for classes one per class, or for two classes one for the second."""

    study: Study
    # The rows with a known target, and their targets as numbers, a column per fit.
    rows: Ints
    targets: Floats
    classes: tuple[Label, ...] | None
    fits: tuple[AdditiveFit, ...]

    @cached_property
    def margins(self) -> Floats:
        return np.column_stack([fit.margin for fit in self.fits])

    def fit_of(self, output: int) -> AdditiveFit:
        return self.fits[min(self._columns[output], len(self.fits) - 1)]

    @property
    def _columns(self) -> list[int]:
        predictor = self.study.predictor
        if self.classes is None or predictor.adapter.classes is None:
            return list(predictor.columns)
        return [self.classes.index(output) for output in predictor.outputs]

    def outputs(self, margins: Floats) -> Floats:
        """Rows x the study's outputs, on its scale, up to a constant."""
        if any(fit.link == "log" for fit in self.fits):
            # Off the data, the exponential of a sum of opposed terms can dwarf every real value.
            margins = np.minimum(margins, self.margins.max(axis=0))
        if self.study.predictor.adapter.quantity in ("log", "log-odds"):
            values = margins if self.classes is None else np.hstack([-margins, margins])
        else:
            values = self._means(margins)
        return values[:, self._columns]

    def _means(self, margins: Floats) -> Floats:
        means = means_of(self.fits, margins)
        if self.classes is None:
            return means
        return np.hstack([1 - means, means]) if len(self.fits) == 1 else means / means.sum(axis=1)[:, None]

    def simulate(self, luck: Floats) -> pd.DataFrame:
        """A new target for `rows`, with the user's names and labels. `luck` is uniform, rows x fits."""
        assert self.study.y is not None
        given = self.study.y.iloc[self.rows].reset_index(drop=True)
        if self.classes is not None:
            return given.iloc[self._rows_of_drawn_classes(luck[:, :1])].reset_index(drop=True)
        drawn = given.copy()
        for index, (fit, target) in enumerate(zip(self.fits, self.targets.T, strict=True)):
            values = _simulated(fit, self.rows, target, luck[:, index])
            drawn.isetitem(index, values.astype(int) if fit.link == "logit" else values)
        return drawn

    def _rows_of_drawn_classes(self, luck: Floats) -> Ints:
        """For each row, a row that has the class drawn for it."""
        chances = self._means(self.margins[self.rows]).cumsum(axis=1)
        drawn = (luck > chances[:, :-1]).sum(axis=1)
        given = self.targets[:, 0].astype(np.intp) if len(self.fits) == 1 else self.targets.argmax(axis=1)
        example = np.unique(given, return_index=True)[1]
        # A row of each class keeps it, since a refit that lacks a class has other outputs.
        drawn[example] = given[example]
        return example[drawn]


def _simulated(fit: AdditiveFit, rows: Ints, target: Floats, luck: Floats) -> Floats:
    if fit.link == "identity":
        # Each row keeps the size of its own residual, and so any unequal spread.
        residuals, inflation = fit.residuals[rows], np.sqrt(len(rows) / max(len(rows) - fit.freedom, 1))
        return target - residuals + np.sign(luck - 0.5) * np.abs(residuals) * inflation
    mean = fit.fitted[rows]
    if fit.link == "logit":
        return (luck < mean).astype(float)
    drawn = np.empty(len(rows))
    for alike in np.array_split(np.argsort(mean, kind="stable"), max(len(rows) // _NEIGHBOURS, 1)):
        relative = target[alike] / mean[alike]
        picked = np.quantile(relative, luck[alike], method="inverted_cdf")
        drawn[alike] = mean[alike] * ratio(picked, relative.mean(), 1.0)
    return drawn


def simulated_truth(study: Study, design: Design, *, multiplicative: bool = False) -> SimulatedTruth:
    assert study.y is not None
    classes, quantity = classes_of(study.y, study.predictor), study.predictor.adapter.quantity
    known = study.y.notna().all(axis=1).to_numpy()
    if classes is None:
        if study.y.shape[1] < study.predictor.n_raw_outputs:
            raise InputError(
                "A rehearsal needs a column of y for each of the model's outputs, or its classes."
            )
        targets = as_numbers(study.y, "y").copy()
    else:
        targets = class_indicators(study.y.iloc[:, 0], classes, classes)
        _check_classes(classes, targets[known])
        targets = targets[:, 1:] if len(classes) == 2 else targets
    targets[~known] = np.nan
    if quantity == "margin" or (quantity == "log-odds" and targets.shape[1] > 1 and classes is not None):
        raise InputError('The reference has no counterpart on this model\'s margin. Use scale="response".')
    links = [_link(target[known], quantity, multiplicative) for target in targets.T]
    fits = tuple(fit_additive(design, target, link) for target, link in zip(targets.T, links, strict=True))
    return SimulatedTruth(study, np.flatnonzero(known), targets[known], classes, fits)


def _check_classes(classes: tuple[Label, ...], indicators: Floats) -> None:
    counts = indicators.sum(axis=0)
    if not np.isin(indicators, (0, 1)).all():
        raise InputError("A rehearsal draws new labels, so y must hold the model's classes, not shares.")
    if counts.min() < (ROWS_FOR_MEAN if len(classes) == 2 else 1):
        raise InputError(
            f"y has {counts.min():.0f} rows of the class {classes[counts.argmin()]!r}, too few to draw new "
            "labels. Pass the rows that the model was trained on."
        )


def _link(target: Floats, quantity: Quantity, multiplicative: bool) -> Link:
    if len(target) < ROWS_FOR_FIT or np.ptp(target) == 0:
        raise InputError(f"A rehearsal needs a y that varies, known in at least {ROWS_FOR_FIT} rows.")
    if quantity == "log" and target.min() < 0:
        raise InputError('y has negative values, so it has no logarithm. Use scale="response".')
    link = link_for(target, target, quantity)
    if quantity == "log-odds" and link != "logit":
        raise InputError('A rehearsal on the log-odds needs a y of 0 and 1. Use scale="response".')
    return "log" if multiplicative and link == "identity" else link
