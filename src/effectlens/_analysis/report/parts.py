"""Computing a report's parts, all from one preparation of the model and the rows."""

import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from effectlens._analysis.diagnosis.diagnose import Examination
from effectlens._analysis.explain.typical import high_typical_low
from effectlens._analysis.interactions.strengths import measure_interactions
from effectlens._analysis.refitting import Fit, Refitter, split_rows
from effectlens._analysis.regions.in_data import clearest_difference
from effectlens._analysis.regions.rule_tree import find_regions
from effectlens._analysis.report.contrasts import group_effects, joint_effects
from effectlens._analysis.report.variables import (
    beside,
    extended,
    hidden_variables,
    variable_effects,
)
from effectlens._analysis.score import measure, measure_quantile, measure_ranking
from effectlens._analysis.screening import screened
from effectlens._answers.model.budget import Stage, paid_for
from effectlens._answers.model.combined import pair_side
from effectlens._answers.model.curves import compute_effects, plan_combined
from effectlens._answers.model.stages import refit_cost
from effectlens._data.event_times import EventTimes
from effectlens._data.intake import target_names
from effectlens._data.plan import GridOptions
from effectlens._errors import EffectLensError, ModelError
from effectlens._judgement import highlights
from effectlens._messages import Message, message
from effectlens._models.adapt import adapt
from effectlens._models.cloning import RefitRefused
from effectlens._models.libraries import defining_package, model_name
from effectlens._models.pipelines import split_pipeline
from effectlens._models.predictor import probe
from effectlens._problem.meaning import interpreted
from effectlens._problem.study import Study
from effectlens._problem.target import with_target
from effectlens._progress import portion
from effectlens._results.contrasts import Contrasts
from effectlens._results.diagnosis import Diagnosis
from effectlens._results.effects import Effects
from effectlens._results.report import Report
from effectlens._results.score import ModelScore
from effectlens._results.together import Together
from effectlens._types import Ints, Label
from effectlens._version import __version__
from effectlens._yardsticks import ROWS_FOR_SEARCH, ROWS_FOR_VALUE, SMALL_SAMPLE

Part = TypeVar("Part")

_FEWEST_ROWS_FOR_PAIRS = 50
_DRAWN_PAIRS, _COSTLY_PAIR_SIDE = 2, 10
# The leading features, and the rows, among which the data are searched for groups.
_SEARCHED, _SEARCHED_ROWS = 6, 10_000
_TRAINING_SHARE = 0.8
# Of the budget, where the diagnosis has 1. A part for which that is too little is left out, with a note.
_SHARES = {
    "interactions": 0.2,
    "for_whom": 0.04,
    "joints": 0.03,
    "pairs": 0.08,
    "regions": 0.08,
    "breakdowns": 0.08,
}
_LIBRARIES = {"numpy": "numpy", "pandas": "pandas", "sklearn": "scikit-learn"}


def build_report(
    study: Study,
    with_groups: Study | None,
    *,
    refits: int,
    fit: Fit | None,
    language: str,
    tolerance: float,
) -> Report:
    model, options = study.predictor.model, study.options
    checked = study.checked()
    refitter = Refitter(checked, fit) if refits else None
    shares = _SHARES | ({} if with_groups is None else {"grouped": 0.3})
    stages = {name: Stage(study, share) for name, share in shares.items()}
    if study.undeclared.dummies or study.undeclared.relations:
        stages["variables"] = Stage(study, 0.1, lambda: 2 * study.model.trial_rows)
    of_score = Stage(
        study, 0.02, lambda: study.model.trial_rows + ROWS_FOR_SEARCH + bool(refits) * refit_cost(checked)
    )
    # A `fit` may refit the user's own object in place, so with one, the refits come after all else.
    with portion(0.75 / (1 + refits)):
        examination = Examination(study, tolerance, refits)
    parts = _Parts(study, examination, stages)
    with portion(0.9 if refits and fit is None else 0.1):
        contrasts = parts.with_variables()
        diagnosis = examination.diagnosis(refits if fit is None else 0, None, contrasts)
    with portion(0.1 if refits and fit is not None else 0.9):
        computed = parts.compute(diagnosis, with_groups)
    if refitter is not None and fit is not None:
        diagnosis = examination.diagnosis(refits, fit, contrasts)
    # A model whose refits were refused is scored as it is.
    with of_score:
        score = parts.score(checked, refitter if diagnosis.n_refits else None, refits)
    estimator = split_pipeline(model)[1]
    report = Report(
        diagnosis=diagnosis,
        score=score,
        language=language,
        model_name=model_name(estimator),
        rows_given=study.source.n_rows,
        weighted=options.sample_weight is not None,
        versions=_versions(estimator),
        notes=(*diagnosis.notes, *parts.notes),
        fewest_rows=ROWS_FOR_VALUE,
        **computed,
    )
    return screened(report, with_groups or study)


@dataclass
class _Parts:
    """What a report adds to the diagnosis."""

    study: Study
    examination: Examination
    stages: dict[str, Stage]
    notes: list[Message] = field(default_factory=list)
    variables: tuple[Effects, Contrasts] | None = None

    def with_variables(self) -> Contrasts:
        """The diagnosis's contrasts, and those of the variables behind its columns."""
        features = self.examination.features
        if hidden := hidden_variables(self.study, features.answers.inseparable):
            self.variables = self._attempt("variables", partial(variable_effects, self.study), hidden)
        return (
            features.contrasts if self.variables is None else extended(features.contrasts, self.variables[1])
        )

    def compute(self, diagnosis: Diagnosis, with_groups: Study | None) -> dict[str, Any]:
        entries = highlights.detailed_entries(diagnosis)
        names = list(dict.fromkeys(entry.feature for entry in entries))
        uneven = list(dict.fromkeys(entry.feature for entry in entries if "heterogeneous" in entry.warnings))
        moving = {entry.feature for entry in entries if entry.evidence != "none"}
        correlated, answers = highlights.correlated_groups(diagnosis), self.examination.features.answers
        interactions = self._attempt(
            "interactions",
            lambda asked: measure_interactions(self._sample(asked, SMALL_SAMPLE), answers.partners),
            names if len(names) > 1 and self.study.rows.n_rows >= _FEWEST_ROWS_FOR_PAIRS else [],
        )
        pairs = [] if interactions is None else highlights.notable_pairs(interactions, diagnosis)
        by = with_groups and with_groups.grouping and with_groups.grouping.column.name
        examination = self.examination
        joints = self._attempt("joints", partial(joint_effects, examination), self._joints(correlated))
        joints = beside(joints and (joints[0], screened(joints[1], self.study)), self.variables)
        grouped = with_groups and self._attempt(
            "grouped",
            lambda asked: group_effects(examination, with_groups.about(asked)),
            [name for name in names if name != by],
        )
        return {
            "correlated": correlated,
            "joints": joints and joints[0],
            "joint_contrasts": joints and joints[1],
            "joint_effects": tuple(examination.judged_joints(joints[1])) if joints else (),
            "interactions": interactions,
            "pairs": self._attempt("pairs", self._pairs, [pair.features for pair in pairs[:_DRAWN_PAIRS]]),
            "regions": self._attempt(
                "regions",
                lambda asked: find_regions(examination.sample.about(asked), 2, examination.splits),
                uneven,
            ),
            "for_whom": self._attempt(
                "for_whom",
                lambda asked: clearest_difference(self._sample(asked, _SEARCHED_ROWS), by, answers),
                [line.feature for line in diagnosis.importance.ranking[:_SEARCHED] if line.feature in moving],
            ),
            "breakdowns": self._attempt(
                "breakdowns", partial(high_typical_low, self.study), [entry.output for entry in entries]
            )
            or (),
            "grouped": grouped and grouped[0],
            "group_contrasts": grouped and grouped[1],
        }

    def score(self, study: Study, refitter: Refitter | None, split: int) -> ModelScore | None:
        seed, rows, held_out = study.options.random_state, np.arange(study.rows.n_rows), None
        if refitter is not None:
            training, others = split_rows(study, _TRAINING_SHARE, seed, split)
            try:
                study, rows, held_out = refitter.refit(training, seed), others, True
            except RefitRefused as refusal:
                self.notes.append(message("notes.score_not_held_out", cause=refusal.note.values["cause"]))
        try:
            return _score(study, rows, held_out=held_out)
        except ModelError as error:
            self.notes.append(message("notes.score_failed", cause=str(error)))
            return None

    def _attempt(self, part: str, compute: Callable[[list[Any]], Part], features: list[Any]) -> Part | None:
        try:
            with portion(0.4), self.stages[part]:
                return compute(features) if features else None
        except EffectLensError as error:
            # A model that serves every feature alone can still refuse a combination.
            self.notes.append(
                message("report.part_failed", part=message(f"report.part_{part}"), cause=str(error))
            )
            return None

    def _sample(self, features: list[Any], rows: int) -> Study:
        return self.study.sampled(rows).about(features)

    def _joints(self, groups: Sequence[tuple[Label, ...]]) -> list[Together]:
        """The inseparable groups, and the correlated ones."""
        loose = (Together(group) for group in groups if not self.study.undeclared.tied_to(group[0]))
        return list(dict.fromkeys((*self.examination.features.answers.inseparable, *loose)))

    def _pairs(self, pairs: list[Any]) -> Effects:
        # Coarser than an analyst's, as a cell of a few rows is left blank.
        study, side = self.study.about(pairs), pair_side(self.study.rows.n_rows / 3)
        options = GridOptions(resolution=side, bins=side)
        if self.examination.features.is_slow:
            # Each cell of PD costs a pass through the model.
            study = self._sample(pairs, SMALL_SAMPLE)
            options = replace(options, resolution=min(side, _COSTLY_PAIR_SIDE))
        return compute_effects(study, (), ("pd", "ale"), combined=plan_combined(study, options))


def _score(study: Study, rows: Ints, *, held_out: bool | None) -> ModelScore | None:
    """Of all the model's outputs on the response scale, whichever the curves are for."""
    if study.y is None or study.standing.mismatched:
        return None
    rows = rows[study.y.iloc[rows].notna().all(axis=1).to_numpy()]
    if not len(rows):
        return None
    table, few = study.rows.table, rows[:10]
    names = target_names(study.y)
    try:
        adapt(study.predictor.model, "response")
    except EffectLensError:
        # A classifier that has a margin only.
        return None
    predictor = probe(study.predictor.model, "response", table.build(few, {}), len(few), names)
    predictor = interpreted(predictor, study.rows, study.y, replace(study.options, survival_at=None))
    rows = paid_for(study, rows)
    block, kind = with_target(study.rows.take(rows), study.y.iloc[rows], predictor), predictor.meaning.kind
    is_same = study.predictor.scale == "response" and study.predictor.outputs == predictor.outputs
    if is_same and study.engine.name == "predict" and study.options.survival_at is None:
        # The engine remembers them.
        predicted = study.engine.predict(block)
    else:
        predicted = predictor(table.build(rows, {}), len(rows))
    if study.rows.y is None or study.source.cut_short is not None:
        # A plain function does not say whether it rises or falls with the risk.
        risks = -predicted[:, 0] if kind == "time" else predicted[:, 0]
        is_risk = predictor.meaning.is_risk_or_score
        return measure_ranking(EventTimes.of(study.y.iloc[rows]), risks, held_out) if is_risk else None
    if (y := block.y) is None or kind == "score":
        return None
    if study.y.shape[1] == 1 < y.shape[1] and not np.allclose(y.sum(axis=1), 1):
        # One target for several outputs, such as quantiles.
        return None
    # Shares, and several labels at once, are scored as numbers.
    classes = (
        predictor.adapter.quantity == "probability" and study.y.shape[1] == 1 and np.isin(y, (0, 1)).all()
    )
    if len(levels := predictor.meaning.levels) == 1 and levels != (0.5,):
        return measure_quantile(y[:, 0], predicted[:, 0], block.weights, levels[0], held_out)
    rates = block.exposure is not None
    return measure(y, predicted, block.weights, classes=bool(classes), held_out=held_out, rates=rates)


def _versions(estimator: Any) -> dict[str, str]:
    library = defining_package(estimator)
    versions = {"effectlens": __version__, "Python": platform.python_version()}
    for module, name in ({library: library} | _LIBRARIES).items():
        if isinstance(version := getattr(sys.modules.get(module), "__version__", None), str):
            versions[name] = str(version)
    return versions
