"""The `additive` curves: the effects in an additive fit to the model's predictions for the real rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._answers.model.fitted import AdditiveEngine, link_for, means_of
from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan
from effectlens._engines.engine import Move
from effectlens._fitting.fit import Link, fit_additive
from effectlens._fitting.planning import FLEXIBLE_COLUMNS, plan_design
from effectlens._judgement.point_weights import PointWeights
from effectlens._messages import Message
from effectlens._moments import ratio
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
            weighting.amplitude(effects.curve(plan.name, "ale", output=output).estimate)
            for output in effects.outputs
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
    varies = np.ptp(predictions, axis=0) > 1e-12 * np.abs(predictions).max(axis=0)
    found = dict.fromkeys(effects.outputs, AdditiveCurves({}, None))
    if isinstance(design, Message) or not varies.any():
        return found
    places = np.flatnonzero(varies).tolist()
    fits = [fit_additive(design, predictions[:, at], _link(study, predictions[:, at], at)) for at in places]
    # A constant output has no fit, and is given another's.
    engine = AdditiveEngine(study, fits, lambda margins: means_of(fits, margins)[:, varies.cumsum() - 1])
    fitted = engine.effects(drawn, ("ale",))
    gappy = {p.name: _at_missing(engine, p, study.rows) for p in drawn if p.has_missing and not p.is_category}
    for place, fit in zip(places, fits, strict=True):
        output, curves = effects.outputs[place], {}
        for name in (plan.name for plan in drawn):
            curve = fitted.curve(name, "ale", output=output)
            curves[name] = replace(
                effects.curve(name, "ale", output=output),
                method="additive",
                estimate=curve.estimate,
                missing=float(gappy[name][place]) if name in gappy else curve.missing,
                std_error=None,
                centered_error=None,
                budget_error=None,
                spread=None,
            )
        found[output] = AdditiveCurves(curves, fit.explained)
    return found


def _link(study: Study, predictions: Floats, output: int) -> Link:
    quantity, y = study.predictor.adapter.quantity, study.rows.y
    if quantity not in ("prediction", "probability"):
        return "identity"
    return link_for(predictions, None if y is None else y[:, output], quantity)


def _at_missing(engine: AdditiveEngine, plan: FeaturePlan, rows: Block) -> Floats:
    """By output: the mean change from a known value to missing. The curve is centred on those values."""
    known = rows.take(np.flatnonzero(plan.bins(rows) >= 0))
    gap = Move(plan.grid_axis, np.full(known.n_rows, len(plan.grid)))
    weights = np.ones(known.n_rows) if known.weights is None else known.weights
    return ratio(weights @ (engine.predict(known, [gap]) - engine.predict(known)), weights.sum())
