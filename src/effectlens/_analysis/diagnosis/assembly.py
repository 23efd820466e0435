"""Putting evidence, findings, verdicts and next steps together."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from effectlens._analysis.diagnosis import limits
from effectlens._analysis.diagnosis.checks import heterogeneity, run_checks
from effectlens._analysis.diagnosis.column_loss import Variant
from effectlens._analysis.diagnosis.evidence import Evidence
from effectlens._analysis.diagnosis.gathering import Gathered, gather
from effectlens._analysis.diagnosis.refits import REFIT_METHODS, Refitted, run_refits, summarise
from effectlens._analysis.diagnosis.verdict import decide
from effectlens._analysis.refitting import Fit, Refitter
from effectlens._analysis.regions import region_bins
from effectlens._analysis.regions_search import SplitSearch
from effectlens._data.columns import Column
from effectlens._data.plan import FeaturePlan, GridOptions, plan_feature
from effectlens._estimators.ale import local_effects
from effectlens._messages import Message, message
from effectlens._results.curve import Curve
from effectlens._results.diagnosis import Diagnosis, FeatureDiagnosis, Finding, LossChange
from effectlens._results.effects import Distribution
from effectlens._sampling import sample_rows
from effectlens._study.curves import joint_curves
from effectlens._study.study import Study
from effectlens._types import Ints, Label

_METHODS = ("pd", "ice", "ale", "additive", "reference", "marginal", "observed")
_SPLIT_ROWS = 5000


def diagnose_study(study: Study, refits: int, fit: Fit | None) -> Diagnosis:
    if refits:
        # Refuses what cannot be refitted before the long work starts.
        Refitter(study, fit)
    return Examination(study).diagnosis(refits, fit)


def _group(plan: FeaturePlan, evidence: Evidence) -> list[Column]:
    """A dependent number with its numeric partners, or nothing."""
    if evidence.dependence is None or evidence.strength <= limits.DEPENDENCE or plan.is_category:
        return []
    partners = [column for column in evidence.dependence.partners if column.kind != "category"]
    return [plan.column, *partners] if partners else []


def _variants(plan: FeaturePlan, evidence: Evidence) -> tuple[Variant, Variant]:
    """The columns to drop and to merge; empty where that does not apply."""
    dropped = (plan.column.position,) if evidence.strength > limits.DEPENDENCE else ()
    return dropped, tuple(sorted(column.position for column in _group(plan, evidence)))


class Examination:
    """What was measured on the model. A second `diagnosis`, with refits, measures none of it again."""

    def __init__(self, study: Study) -> None:
        self.gathered = gather(study)
        self._progress = study.options.progress
        # Both by the feature's index.
        self.joints: dict[int, tuple[tuple[Curve, ...], Distribution]] = {}
        self.group_columns: dict[int, Label] = {}

    def diagnosis(self, refits: int, fit: Fit | None) -> Diagnosis:
        gathered = self.gathered
        evidence = next(iter(gathered.evidence.values()))
        variants = {
            plan.name: _variants(plan, own) for plan, own in zip(gathered.plans, evidence, strict=True)
        }
        refitted = None
        if refits:
            # A `fit` may refit the user's own object in place, so all that needs the model comes first.
            self._prepare_next_steps()
            wanted = list(dict.fromkeys(variant for own in variants.values() for variant in own if variant))
            refitted = run_refits(
                Refitter(gathered.local, fit), gathered.plans, refits, wanted, self._progress
            )
        entries = [
            self._entry(index, output, refitted, variants[plan.name])
            for output in gathered.evidence
            for index, plan in enumerate(gathered.plans)
        ]
        largest: dict[Label, float] = {}
        for entry in entries:
            largest[entry.feature] = max(largest.get(entry.feature, 0.0), entry.importance)
        rank = {
            feature: place for place, feature in enumerate(sorted(largest, key=lambda name: -largest[name]))
        }

        curves = [
            gathered.evidence[output][index].curves[method]
            for index in range(len(gathered.plans))
            for method in _METHODS
            for output in gathered.evidence
            if method in gathered.evidence[output][index].curves
        ]
        offered = {entry.joint.feature for entry in entries if entry.joint is not None}
        distributions = [own for _, own in self.joints.values() if own.feature in offered]
        return Diagnosis(
            effects=replace(
                gathered.effects,
                curves=tuple(curves),
                distributions=(*gathered.effects.distributions, *distributions),
            ),
            entries=tuple(sorted(entries, key=lambda entry: rank[entry.feature])),
            additive_explained={
                o: fits.additive.explained if fits.additive else None for o, fits in gathered.fits.items()
            },
            reference_explained={
                o: fits.reference.explained if fits.reference else None for o, fits in gathered.fits.items()
            },
            n_refits=refits,
            notes=(*gathered.effects.notes, *_notes(gathered, refits)),
        )

    def _prepare_next_steps(self) -> None:
        for output, evidence in self.gathered.evidence.items():
            for index in range(len(evidence)):
                self._joint(index, output)
                self._group_by(index, output)

    def _joint(self, index: int, output: Label) -> Curve | None:
        group = _group(self.gathered.plans[index], self.gathered.evidence[output][index])
        if not group:
            return None
        if index not in self.joints:
            self.joints[index] = joint_curves(self.gathered.local, group)
        return next(curve for curve in self.joints[index][0] if curve.output == output)

    def _group_by(self, index: int, output: Label) -> Label:
        evidence = self.gathered.evidence[output][index]
        share, threshold = heterogeneity(evidence) if evidence.varies else (0, 0)
        if share <= threshold:
            return None
        if index not in self.group_columns:
            sample = self._sample
            plan = plan_feature(
                self.gathered.plans[index].column,
                sample.rows,
                GridOptions(bins=region_bins(sample.rows.n_rows)),
                None,
            )
            found = self._splits.strongest(plan, *next(local_effects([plan], sample.rows, sample.engine)))
            self.group_columns[index] = None if found is None else found.name
        return self.group_columns[index]

    @cached_property
    def _sampled_rows(self) -> Ints:
        local = self.gathered.local
        return sample_rows(local.rows.ids, _SPLIT_ROWS, local.options.random_state)

    @cached_property
    def _sample(self) -> Study:
        return self.gathered.local.on_rows(self._sampled_rows)

    @cached_property
    def _splits(self) -> SplitSearch:
        return SplitSearch(self._sample, self.gathered.predictions[self._sampled_rows])

    def _entry(
        self, index: int, output: Label, refitted: Refitted | None, variants: tuple[Variant, Variant]
    ) -> FeatureDiagnosis:
        peers, feature = self.gathered.evidence[output], self.gathered.plans[index].name
        evidence, dropped, merged = peers[index], None, None
        if refitted is not None:
            curves = {
                m: tuple(e.curve(feature, m, output=output) for e in refitted.effects) for m in REFIT_METHODS
            }
            evidence = replace(evidence, refits=curves)
            dropped, merged = (refitted.losses.get(variant) for variant in variants)
        group_by = self._group_by(index, output)
        findings = run_checks(evidence, peers, group_by)
        verdict, reason = decide(evidence, frozenset(f.code for f in findings if f.status == "warning"))
        joint = self._joint(index, output) if verdict in ("direction_only", "unreliable") else None
        dependence = evidence.dependence
        return FeatureDiagnosis(
            feature=feature,
            output=output,
            verdict=verdict,
            reason=reason,
            model_only=evidence.reference is None and (evidence.varies or self.gathered.local.y is None),
            recommended=evidence.recommended,
            importance=evidence.importance,
            dependence=dependence.strength if dependence else None,
            partners=tuple(c.name for c in dependence.partners) if dependence and variants[0] else (),
            extrapolation=evidence.extrapolation,
            extrapolation_by_point=dependence.off_data if dependence else None,
            slopes={method: _slope(evidence.curves.get(method)) for method in _METHODS if method != "ice"},
            **_sizes(evidence),
            row_spread=evidence.row_spread,
            sampling_error=evidence.sampling_error(evidence.recommended),
            refit_variation=evidence.refit_variation,
            findings=(_with_next_steps(findings[0], joint, dropped, merged), *findings[1:]),
            group_by=group_by,
            joint=joint,
            refits=None if evidence.refits is None else summarise(evidence.refits),
            loss_dropped=dropped,
            loss_merged=merged,
        )


def _slope(curve: Curve | None) -> float | None:
    slope = np.nan if curve is None or curve.kind == "category" else curve.slope()
    return None if np.isnan(slope) else slope


def _sizes(evidence: Evidence) -> dict[str, Any]:
    size, of_pd = evidence.size(evidence.curve), evidence.size(evidence.values("pd"))
    if size is None or of_pd is None:
        return dict.fromkeys(("size", "size_interval", "gap_off_data", "gap_allocation"))
    # A constant model has no additive fit, and none of the effect.
    learned = 0.0 if evidence.additive is None else evidence.size(evidence.additive.estimate) or 0.0
    return {
        "size": size,
        "size_interval": evidence.size_interval,
        "gap_off_data": learned - of_pd,
        "gap_allocation": 1 - learned,
    }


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


def _notes(gathered: Gathered, refits: int) -> list[Message]:
    notes = []
    for output, fits in gathered.fits.items():
        own = [] if fits.obstacle is None else [message("verdicts.all_model_only", obstacle=fits.obstacle)]
        if fits.additive is not None:
            own.append(message("verdicts.additive_explains", share=fits.additive.explained))
        if fits.reference is not None:
            own.append(message("verdicts.reference_explains", share=fits.reference.explained))
        if fits.interaction_share > 0.05:
            own.append(message("verdicts.interactions_widen", share=fits.interaction_share))
        several = len(gathered.fits) > 1
        notes += [
            message("verdicts.of_output", output=output, note=note) if several else note for note in own
        ]
    if refits:
        notes.append(
            message(
                "verdicts.refitted", refits=refits, share=limits.REFIT_SHARE, rows=gathered.local.rows.n_rows
            )
        )
    return notes
