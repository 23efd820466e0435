"""Several models' curves on one plan, and how far apart they are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from effectlens._analysis.comparison.against_data import beside_data
from effectlens._analysis.screening import screened
from effectlens._answers.model.curves import compute_effects
from effectlens._answers.model.stages import curves_stage
from effectlens._data.columns import CategoryColumn
from effectlens._data.level_order import LevelSimilarity
from effectlens._data.plan import FeaturePlan, GridOptions, row_shares
from effectlens._errors import about_model
from effectlens._messages import Message, message
from effectlens._messages.several import notes_of_models
from effectlens._models.libraries import model_name
from effectlens._models.pipelines import split_pipeline
from effectlens._models.respelt import as_saved
from effectlens._problem.sharing import shareable
from effectlens._problem.study import Study
from effectlens._progress import portion
from effectlens._questions.moves import label_of
from effectlens._questions.plans import coded_features, plan_features
from effectlens._results.comparison import Comparison, FeatureComparison
from effectlens._results.effects import Effects
from effectlens._types import Bools, Floats, Label
from effectlens._yardsticks import ROWS_FOR_VALUE

# Sums of trees differ in their last digits, which is no disagreement.
_ROUNDING = 1e-12
# The curves are those of `effects`, unless a few rows lie this many spans beyond the rest.
_END_SLACK = 0.5
_TAIL, _LEAST_SHARE = 0.05, 0.01


def compare_studies(
    studies: Mapping[Label, Study], methods: Sequence[str], *, named: bool, language: str
) -> Comparison:
    studies = {name: shareable(study) for name, study in studies.items()}
    first = next(iter(studies.values()))
    coded = frozenset().union(*map(coded_features, studies.values()))
    with_data = any(study.is_judged for study in studies.values())
    grid = GridOptions(coded=coded, end_slack=_END_SLACK)
    plans = plan_features(first, grid, order_levels=with_data or "ale" in methods)
    walked = {name: _walked(plans, study, methods) for name, study in studies.items()}
    stages = {name: curves_stage(study, 1, walked[name], methods) for name, study in studies.items()}
    add_data = beside_data(studies, plans, methods) if with_data else None
    effects: dict[Label, Effects] = {}
    for name, study in studies.items():
        with portion(1 / (len(studies) - len(effects) + with_data)), stages[name], about_model(name):
            effects[name] = compute_effects(study, walked[name], methods)
    method = "ale" if "ale" in methods else "pd"
    by_feature = [list(_measured(plan, first, effects, method)) for plan in plans]
    by_feature.sort(key=lambda entries: -max(entry.disagreement for entry in entries))
    facts = first.facts
    if len({study.predictor.adapter.quantity for study in studies.values()}) > 1:
        facts["quantity"] = "prediction"
    facts["target"] = next((study.target for study in studies.values() if study.target is not None), None)
    facts["engine"] = ", ".join(dict.fromkeys(result.engine for result in effects.values()))
    facts["engine_reason"] = "; ".join(f"{name}: {result.engine_reason}" for name, result in effects.items())
    notes = {name: (*effects[name].notes, *_unused_note(study)) for name, study in studies.items()}
    result = Comparison(
        effects=effects,
        entries=tuple(entry for entries in by_feature for entry in entries),
        named=named,
        method=method,
        model_types={
            name: model_name(split_pipeline(as_saved(study.predictor.model))[1])
            for name, study in studies.items()
        },
        language=language,
        notes=tuple(notes_of_models(notes)),
        fewest_rows=ROWS_FOR_VALUE,
        **facts,
    )
    return screened(add_data(result) if add_data else result, first)


def _used(study: Study) -> set[int]:
    return {position for origins in study.rows.table.origins for position in origins}


def _walked(plans: tuple[FeaturePlan, ...], study: Study, methods: Sequence[str]) -> tuple[FeaturePlan, ...]:
    """ALE walks unordered levels by their likeness in the model's own columns, as it does for one model."""
    used = _used(study)
    unordered = [
        (plan.column, np.setdiff1d(plan.grid, plan.pooled))
        for plan in plans
        if isinstance(plan.column, CategoryColumn)
        and not plan.column.ordered
        and len(plan.grid) - len(plan.pooled) > 2
    ]
    if "ale" not in methods or not unordered or len(used) == len(study.rows.table.names):
        return plans
    columns = [column for column in study.columns.usable()[0] if column.position in used]
    similarity = LevelSimilarity(study.rows, columns or study.features, study.options.random_state)
    walks = {
        column.name: similarity.order(column, levels)
        for column, levels in unordered
        if column.position in used
    }
    return tuple(
        replace(plan, edges=np.append(walks[plan.name], plan.pooled)) if plan.name in walks else plan
        for plan in plans
    )


def _measured(
    plan: FeaturePlan, study: Study, effects: Mapping[Label, Effects], method: str
) -> list[FeatureComparison]:
    points, weights, names = study.rows.points(plan.column), study.rows.weights, list(effects)
    shares = {}
    if method == "ale":
        shares["ale"] = row_shares(plan, points, weights)
    has_gaps = plan.has_missing and not plan.is_category and "pd" in effects[names[0]].methods
    if method == "pd" or has_gaps:
        on_grid = points if plan.is_category or not len(plan.grid) else points.clip(*plan.grid[[0, -1]])
        shares["pd"] = row_shares(replace(plan, edges=plan.grid), on_grid, weights)
    missing = float(np.average(np.isnan(points), weights=weights)) if has_gaps else 0.0
    weight = np.append(shares[method] * (1 - missing), missing)
    x = plan.grid if plan.is_category or method == "pd" else plan.edges
    labels = [*(label_of(plan.column, point) for point in x), None]
    is_usual = np.append(_usual(plan, x, shares[method]), missing >= _LEAST_SHARE and plan.has_missing)

    def heights(result: Effects, output: Label) -> Floats:
        """At the points and then at missing, for which ALE borrows PD's distance from the known values."""
        known, at_missing = np.nan_to_num(result.curve(plan.name, method, output=output).estimate), 0.0
        if has_gaps:
            dependence = result.curve(plan.name, "pd", output=output)
            at_missing = (dependence.missing or 0.0) - float(shares["pd"] @ dependence.estimate)
        return np.append(known, shares[method] @ known + at_missing)

    entries = []
    for output in study.predictor.outputs:
        curves = np.array([heights(result, output) for result in effects.values()])
        at_missing = dict(zip(names, curves[:, -1].tolist(), strict=True)) if has_gaps else None
        least = _ROUNDING * np.abs(curves).max()
        curves -= (curves @ weight)[:, None]
        gaps = np.sqrt((curves[:, None] - curves) ** 2 @ weight)
        sizes = np.sqrt(curves**2 @ weight)
        pair = np.unravel_index(np.where(np.tri(len(names), dtype=bool), -1, gaps).argmax(), gaps.shape)
        apart = np.abs(curves[pair[0]] - curves[pair[1]]) * is_usual
        entries.append(
            FeatureComparison(
                feature=plan.name,
                output=output,
                disagreement=float(gaps[pair] * (gaps[pair] > least)),
                furthest=(names[pair[0]], names[pair[1]]),
                sizes=dict(zip(names, (sizes * (sizes > least)).tolist(), strict=True)),
                at_missing=at_missing,
                widest_at=(labels[int(apart.argmax())],) if apart.max() > least else (),
            )
        )
    return entries


def _usual(plan: FeaturePlan, x: Floats, shares: Floats) -> Bools:
    """The points that are neither in a tail nor a rare level."""
    if plan.is_category:
        return (shares >= _LEAST_SHARE) & ~np.isin(x, plan.pooled)
    return np.minimum(shares.cumsum(), shares[::-1].cumsum()[::-1]) >= _TAIL


def _unused_note(study: Study) -> list[Message]:
    used = _used(study)
    unused = tuple(str(column.name) for column in study.features if column.position not in used)
    return [message("compare.unused", features=unused)] * bool(unused)
