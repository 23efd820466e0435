"""Putting measurements, findings, verdicts and next steps together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from effectlens._analysis.diagnosis.column_loss import Variant
from effectlens._analysis.diagnosis.expectations import (
    as_finding,
    expectations_stage,
    hold_to_all,
    read_expectations,
)
from effectlens._analysis.diagnosis.measure import MeasuredFeatures, as_kept, measure_features
from effectlens._analysis.diagnosis.refits import REFIT_METHODS, Refitted, run_refits, summarise
from effectlens._analysis.refitting import Fit, Refitter
from effectlens._analysis.regions.rule_tree import region_bins
from effectlens._analysis.regions.search import SplitSearch
from effectlens._answers.model.budget import affordable
from effectlens._answers.model.combined import CombinedPlans
from effectlens._answers.model.curves import compute_effects
from effectlens._answers.notes import target_cautions
from effectlens._data.columns import Column
from effectlens._data.plan import FeaturePlan, GridOptions, plan_feature
from effectlens._dependence.partners import DEPENDENT
from effectlens._estimators.ale import local_cost, local_effects
from effectlens._estimators.joint_ale import plan_joint
from effectlens._judgement import thresholds
from effectlens._judgement.checks import heterogeneity, run_checks
from effectlens._judgement.measurements import Measurements
from effectlens._judgement.numbers import is_clear
from effectlens._judgement.ranking import held_to_tests, is_near_duplicate, judge_joints, passes_test, rank
from effectlens._judgement.verdict import judge
from effectlens._messages import Message, message
from effectlens._messages.several import merged_notes
from effectlens._models.cloning import RefitRefused
from effectlens._problem.study import Study
from effectlens._progress import portion
from effectlens._results.contrasts import Contrasts
from effectlens._results.curve import Curve
from effectlens._results.diagnosis import (
    TOLERANCE,
    Diagnosis,
    FeatureDiagnosis,
    Finding,
    RankedEffect,
)
from effectlens._results.effects import Effects
from effectlens._results.refits import LossChange
from effectlens._results.together import Together
from effectlens._types import Label
from effectlens._yardsticks import ROWS_FOR_SEARCH

_METHODS = ("pd", "ice", "ale", "additive", "reference", "marginal", "observed")
_SPLIT_ROWS = 5000


def diagnose_study(study: Study, refits: int, fit: Fit | None, tolerance: float = TOLERANCE) -> Diagnosis:
    if refits:
        # Refuses what cannot be refitted before the long work starts.
        Refitter(study, fit)
    with portion(1 / (1 + refits)):
        examination = Examination(study, tolerance, refits)
    return examination.diagnosis(refits, fit)


class Examination:
    """What was measured on the model. A second `diagnosis`, with refits, measures none of it again."""

    def __init__(self, study: Study, tolerance: float = TOLERANCE, refits: int = 0) -> None:
        expected = read_expectations(study)
        stage = expectations_stage(study, expected)
        self.features, self._tolerance = measure_features(study.remembering(), refits), tolerance
        self._expectations = hold_to_all(expected, self.features, stage)
        self._progress = study.options.progress
        self.joints: dict[Together, Effects] = {}
        # By the feature's index.
        self.group_columns: dict[int, Label] = {}
        # The rows on which splits are sought.
        self.sample = self.features.local.sampled(_SPLIT_ROWS)
        leaders = [plan.name for plan in self.features.plans if self._group(plan)]
        self._joint_stages = self.features.of_joints.split(leaders)
        self._find_group_columns()

    def judged_joints(self, contrasts: Contrasts) -> list[RankedEffect]:
        least = {
            output: thresholds.SMALL * peers[0].scale for output, peers in self.features.by_output.items()
        }
        return judge_joints(contrasts, least, self._tolerance)

    def diagnosis(self, refits: int, fit: Fit | None, contrasts: Contrasts | None = None) -> Diagnosis:
        """`contrasts` are those that were measured, with further joint moves."""
        features, contrasts = self.features, contrasts or self.features.contrasts
        measured = next(iter(features.by_output.values()))
        variants = {
            plan.name: self._variants(plan, each) for plan, each in zip(features.plans, measured, strict=True)
        }
        refitted, refusals = None, []
        if refits:
            # A `fit` may refit the user's own object in place, so all that needs the model comes first.
            self._prepare_next_steps()
            wanted = list(dict.fromkeys(variant for both in variants.values() for variant in both if variant))
            try:
                with features.of_refits:
                    refitter = Refitter(features.local, fit)
                    refitted = run_refits(refitter, features.plans, refits, wanted, self._progress)
            except RefitRefused as refusal:
                refits, refusals = 0, [refusal.note]
        joints = self.judged_joints(contrasts)
        sharing = {(name, j.output) for j in joints if j.evidence == "effect" for name in j.features}
        entries = [
            self._entry(index, output, refitted, variants[plan.name], (plan.name, output) in sharing)
            for output in features.by_output
            for index, plan in enumerate(features.plans)
        ]
        places = {name: place for place, name in enumerate(features.importance.order)}
        entries.sort(key=lambda entry: places[entry.feature])

        curves = [
            as_kept(features.by_output[output][index].curves[method], features.local)
            for index in range(len(features.plans))
            for method in _METHODS
            for output in features.by_output
            if method in features.by_output[output][index].curves
        ]
        ranking = rank(entries, joints, features.importance)
        offered = {entry.joint.feature for entry in entries if entry.joint is not None}
        distributions = [joint.distributions[0] for name, joint in self.joints.items() if name in offered]
        return Diagnosis(
            effects=replace(
                features.effects,
                curves=tuple(curves),
                distributions=(*features.effects.distributions, *distributions),
            ),
            entries=tuple(entries),
            importance=features.importance,
            ranking=held_to_tests(ranking, features.importance, contrasts, self._tolerance),
            cautions=tuple(_cautions(features)),
            additive_explained={output: additive.explained for output, additive in features.additive.items()},
            reference_explained={
                output: None if isinstance(found, Message) else found.fit.explained
                for output, found in zip(features.by_output, features.answers.data[0], strict=True)
            },
            n_refits=refits,
            notes=merged_notes((*features.effects.notes, *refusals, *_notes(features, refits))),
            contrasts=replace(contrasts, notes=merged_notes(contrasts.notes)).in_order(features.importance),
            tolerance=self._tolerance,
        )

    def _group(self, plan: FeaturePlan) -> list[Column]:
        """A dependent feature with the columns that move with it, or nothing."""
        followers = self.features.partners.followers(plan, DEPENDENT)
        return [plan.column, *followers] if followers else []

    def _variants(self, plan: FeaturePlan, measured: Measurements) -> tuple[Variant, Variant]:
        """The columns to drop and to merge; empty where that does not apply."""
        dropped = (plan.column.position,) if measured.strength > DEPENDENT else ()
        numbers = [column.position for column in self._group(plan) if column.kind != "category"]
        return dropped, tuple(sorted(numbers)) if len(numbers) > 1 and not plan.is_category else ()

    def _prepare_next_steps(self) -> None:
        for output, measured in self.features.by_output.items():
            for index in range(len(measured)):
                self._joint(index, output)

    def _find_group_columns(self) -> None:
        plans, outputs = self.features.plans, list(self.features.by_output)
        uneven = [
            (index, output)
            for output in outputs
            for index in range(len(plans))
            if self._is_uneven(index, output)
        ]
        with self.features.of_splits:
            cost = 1 + local_cost([plans[index] for index in {index for index, _ in uneven}])
            self.sample = affordable(self.sample, cost, ROWS_FOR_SEARCH)[0]
            for index, output in uneven:
                self._group_by(index, output)

    def _joint(self, index: int, output: Label) -> Curve | None:
        group = self._group(self.features.plans[index])
        if not group:
            return None
        with self._joint_stages[group[0].name]:
            joint = self.joint_effects(self.features.plans[index], group[1:])
        return next(curve for curve in joint.curves if curve.output == output)

    def joint_effects(self, leader: FeaturePlan, followers: Sequence[Column]) -> Effects:
        """The ALE of columns that move together, at the leader's own edges."""
        local, name = self.features.local, Together((leader.name, *(column.name for column in followers)))
        if name not in self.joints:
            joint = plan_joint(leader, followers, local.rows, local.options.random_state)
            self.joints[name] = compute_effects(local, (), ("ale",), combined=CombinedPlans(joints=(joint,)))
        return self.joints[name]

    def _is_uneven(self, index: int, output: Label) -> bool:
        measured = self.features.by_output[output][index]
        share, threshold = heterogeneity(measured) if measured.varies else (0, 0)
        return share > threshold

    def _group_by(self, index: int, output: Label) -> Label:
        if not self._is_uneven(index, output):
            return None
        if index not in self.group_columns:
            sample = self.sample
            plan = plan_feature(
                self.features.plans[index].column,
                sample.rows,
                GridOptions(bins=region_bins(sample.rows.n_rows)),
                None,
            )
            found = self.splits.strongest(plan, *next(local_effects([plan], sample.rows, sample.engine)))
            self.group_columns[index] = None if found is None else found.name
        return self.group_columns[index]

    @cached_property
    def splits(self) -> SplitSearch:
        return SplitSearch(self.sample, self.sample.engine.predict(self.sample.rows))

    def _entry(
        self,
        index: int,
        output: Label,
        refitted: Refitted | None,
        variants: tuple[Variant, Variant],
        in_joint_effect: bool,
    ) -> FeatureDiagnosis:
        peers, feature = self.features.by_output[output], self.features.plans[index].name
        measured, dropped, merged = peers[index], None, None
        if refitted is not None:
            curves = {
                m: tuple(e.curve(feature, m, output=output) for e in refitted.effects) for m in REFIT_METHODS
            }
            measured = replace(measured, refits=curves)
            dropped, merged = (refitted.losses.get(variant) for variant in variants)
        group_by = self._group_by(index, output)
        expectation = self._expectations.get((feature, output))
        findings = (*run_checks(measured, peers, group_by), as_finding(expectation, measured))
        fired = frozenset(finding.code for finding in findings if finding.status == "warning")
        importance = self.features.importance
        ranked_in = next(entry for entry in importance.ranking if feature in entry.features)
        shares_effect = (
            (len(ranked_in.features) > 1 and passes_test(ranked_in, importance.level))
            or (in_joint_effect and is_near_duplicate(measured.strength, measured.tied_to))
            or _is_tied_to_effect(measured, peers)
        )
        # One test covers all the outputs.
        is_tested = (
            passes_test(ranked_in, thresholds.SURE)
            and measured.share_of_scale(ranked_in.upper or 0) > thresholds.SMALL
            and (len(importance.outputs) == 1 or is_clear(measured.contrast))
        )
        judged = judge(measured, fired, self._tolerance, shares_effect=shares_effect, is_tested=is_tested)
        joint = self._joint(index, output) if judged.verdict in ("direction_only", "unreliable") else None
        dependence = measured.dependence
        return FeatureDiagnosis(
            feature=feature,
            output=output,
            **vars(judged),
            tied_to=measured.tied_to,
            model_only=measured.reference is None and (measured.varies or not self.features.local.is_judged),
            recommended=measured.recommended,
            importance=measured.importance,
            dependence=dependence.strength if dependence else None,
            partners=tuple(c.name for c in dependence.partners) if dependence and variants[0] else (),
            extrapolation=measured.extrapolation,
            extrapolation_by_point=dependence.off_data if dependence else None,
            slopes={method: _slope(measured.curves.get(method)) for method in _METHODS if method != "ice"},
            **_sizes(measured),
            row_spread=measured.row_spread,
            sampling_error=measured.sampling_error(measured.recommended),
            refit_variation=measured.refit_variation,
            findings=(_with_next_steps(findings[0], joint, dropped, merged), *findings[1:]),
            contrast=measured.contrast,
            expectation=expectation,
            group_by=group_by,
            joint=joint,
            refits=None if measured.refits is None else summarise(measured.refits),
            loss_dropped=dropped,
            loss_merged=merged,
        )


def _is_tied_to_effect(measured: Measurements, peers: Sequence[Measurements]) -> bool:
    """A column that was not asked about may have one."""
    flat = (peer.ale.feature for peer in peers if not peer.varies or peer.is_flat)
    return bool(measured.tied_to) and not set(flat).issuperset(measured.tied_to)


def _slope(curve: Curve | None) -> float | None:
    slope = np.nan if curve is None or curve.kind == "category" else curve.slope()
    return None if np.isnan(slope) else slope


def _sizes(measured: Measurements) -> dict[str, Any]:
    sizes: dict[str, Any] = dict.fromkeys(("size", "size_interval", "gap_off_data", "gap_allocation"))
    if measured.size is None:
        return sizes
    sizes |= {"size": measured.size.estimate, "size_interval": measured.size.interval}
    # A constant model has no additive fit, and none of the effect.
    fitted = measured.curves.get("additive", measured.ale if measured.is_flat else None)
    of_pd, learned = measured.size_of(measured.values("pd")), fitted and measured.size_of(fitted.estimate)
    if of_pd and learned:
        sizes |= {"gap_off_data": learned.estimate - of_pd.estimate, "gap_allocation": 1 - learned.estimate}
    return sizes


def _with_next_steps(
    dependent: Finding, joint: Curve | None, dropped: LossChange | None, merged: LossChange | None
) -> Finding:
    sentence: Any = dependent.message
    if joint is not None:
        sentence = message("findings.with_joint", before=sentence, call=f"el.{joint.feature!r}")
    for key, loss in (("with_dropped", dropped), ("with_merged", merged)):
        if loss is not None and loss.baseline > 0:
            sentence = message(f"findings.{key}", before=sentence, change=loss.relative)
    return replace(dependent, message=sentence)


def _cautions(features: MeasuredFeatures) -> Iterator[str]:
    yield from features.local.engine.faults
    yield from target_cautions(features.answers)
    if all(contrast.estimate is None for contrast in features.contrasts.entries):
        yield message("report.model_only")


def _notes(features: MeasuredFeatures, refits: int) -> list[str]:
    notes = list(features.contrasts.notes)
    for output, found in zip(features.by_output, features.answers.data[0], strict=True):
        if features.answers.reference is None:
            notes.append(message("verdicts.all_model_only", obstacle=found))
        if (share := features.additive[output].explained) is not None:
            notes.append(message("verdicts.additive_explains", share=share, output=str(output)))
        if not isinstance(found, Message):
            notes.append(message("verdicts.held_out_explains", share=found.fit.explained, output=str(output)))
    if refits:
        notes.append(
            message(
                "verdicts.refitted",
                refits=refits,
                share=thresholds.REFIT_SHARE,
                rows=features.local.rows.n_rows,
            )
        )
    return notes
