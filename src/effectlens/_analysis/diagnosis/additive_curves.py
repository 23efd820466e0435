"""The `additive` curves: the effects in an additive fit to the model's predictions for the real rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._data.plan import FeaturePlan
from effectlens._fitting.curves import TermCurve, term_curve
from effectlens._fitting.fit import fit_additive
from effectlens._fitting.planning import FLEXIBLE_COLUMNS, plan_design
from effectlens._judgement.point_weights import PointWeights
from effectlens._messages import Message
from effectlens._problem.study import Study
from effectlens._results.curve import Curve
from effectlens._results.effects import Effects
from effectlens._types import Floats, Label


@dataclass(frozen=True)
class AdditiveCurves:
    # By feature. One that entered the fit as a straight line only has none.
    curves: Mapping[Label, Curve]
    explained: float | None


def additive_curves(
    study: Study,
    predictions: Floats,
    effects: Effects,
    plans: Sequence[FeaturePlan],
    weightings: Sequence[PointWeights],
) -> dict[Label, AdditiveCurves]:
    """By output."""
    importance = [
        max(
            weighting.amplitude(effects.curve(plan.name, "ale", output=own).estimate)
            for own in effects.outputs
        )
        for plan, weighting in zip(plans, weightings, strict=True)
    ]
    ranked = [plans[index] for index in np.argsort(-np.array(importance), kind="stable")]
    columns = {
        column.position: column for column in (*(plan.column for plan in ranked), *study.model_columns)
    }
    design = plan_design(list(columns.values()), study.rows)
    drawn = [
        p for rank, p in enumerate(ranked) if len(p.edges) > 1 and (p.is_category or rank < FLEXIBLE_COLUMNS)
    ]
    shares = {plan.name: own.weights for plan, own in zip(plans, weightings, strict=True)}
    found = {}
    for place, (output, own) in enumerate(zip(effects.outputs, predictions.T, strict=True)):
        if isinstance(design, Message) or np.ptp(own) <= 1e-12 * np.abs(own).max():
            found[output] = AdditiveCurves({}, None)
            continue
        are_chances = _are_chances(study, own, place)
        fit = fit_additive(design, own, "logit" if are_chances else "identity")
        curves = {
            plan.name: _as_curve(
                term_curve(fit, plan, shares[plan.name], through_link=are_chances),
                effects.curve(plan.name, "ale", output=output),
            )
            for plan in drawn
        }
        found[output] = AdditiveCurves(curves, fit.explained)
    return found


def _are_chances(study: Study, predictions: Floats, output: int) -> bool:
    quantity, y = study.predictor.adapter.quantity, study.rows.y
    if quantity != "prediction" or y is None:
        return quantity == "probability"
    # A plain function can return probabilities too.
    is_binary = np.isin(np.nan_to_num(y[:, output]), (0, 1)).all()
    return bool(is_binary and predictions.min() >= 0 and predictions.max() <= 1)


def _as_curve(term: TermCurve, ale: Curve) -> Curve:
    missing = term.missing
    if ale.kind == "category" and None in ale.x.tolist():
        missing = float(term.estimate[ale.x.tolist().index(None)])
    without_errors = replace(ale, std_error=None, centered_error=None, budget_error=None, spread=None)
    return replace(without_errors, method="additive", estimate=term.estimate, missing=missing)
