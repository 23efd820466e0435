"""`effectlens.load`, with the one migration: it fills in what earlier releases did not save."""

import os
from dataclasses import fields, replace
from typing import Any

from effectlens._errors import InputError
from effectlens._judgement.numbers import agreement_on
from effectlens._judgement.ranking import by_subject, is_near_duplicate, judge_joints, rank
from effectlens._messages import message
from effectlens._results.contrasts import Contrasts, leading
from effectlens._results.curve import Curve
from effectlens._results.curve_moves import moves_of
from effectlens._results.diagnosis import TOLERANCE, FeatureDiagnosis
from effectlens._results.document import read_document
from effectlens._results.effects import Effects
from effectlens._results.importance import FeatureImportance, Importance, in_order
from effectlens._results.result import Result, StudyResult
from effectlens._types import Label

_JUDGED = {
    "reliable": ("effect", "agrees"),
    "direction_only": ("effect", "same_direction"),
    "unreliable": ("effect", "differs"),
    "no_effect": ("none", "agrees"),
}
# Up to 0.2.0 these were saved among the other notes.
_CAUTIONS = (
    "notes.depends_on_batch",
    "notes.misread_labels",
    "contrasts.gives_target",
    "contrasts.separated",
    "findings.rows_runs",
)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a result that `save` wrote as JSON. Loading never runs code from the file."""
    result = read_document(path, _migrated)
    if not isinstance(result, Result):
        raise InputError(f"{os.fspath(path)} is damaged: it holds no result.")
    return result


def _migrated(kind: str, saved: dict[str, Any]) -> dict[str, Any]:
    if kind == "FeatureDiagnosis" and "evidence" not in saved:
        return saved | _judgement(saved)
    if kind == "Diagnosis" and "ranking" not in saved:
        return saved | _ranking(saved)
    if kind == "Report" and "joint_effects" not in saved and (joints := saved["joints"]) is not None:
        contrasts = saved.get("joint_contrasts") or _read_off(joints, list(joints.curves))
        judged = judge_joints(contrasts, {}, saved["diagnosis"].tolerance)
        return saved | {"joint_contrasts": contrasts, "joint_effects": tuple(judged)}
    return saved


def _judgement(saved: dict[str, Any]) -> dict[str, Any]:
    evidence, agreement = _JUDGED[saved["verdict"]]
    on_number = agreement_on(saved.get("contrast"), TOLERANCE)
    tied_to = getattr(saved["reason"], "values", {}).get("others", ())
    if saved["model_only"] or tied_to or (agreement == "differs" and saved["size"] is None):
        evidence, agreement = "unclear", "unknown"
    elif evidence == "effect" and agreement != "differs" and on_number != "unknown":
        agreement = "unknown" if (agreement, on_number) == ("same_direction", "agrees") else on_number
    return {"evidence": evidence, "agreement": agreement, "tied_to": tied_to}


def _ranking(saved: dict[str, Any]) -> dict[str, Any]:
    effects, entries, contrasts = saved["effects"], saved["entries"], saved.get("contrasts")
    cautions = [note for note in saved["notes"] if getattr(note, "key", "") in _CAUTIONS]
    if contrasts is None:
        curves = [effects.curve(entry.feature, entry.recommended, output=entry.output) for entry in entries]
        contrasts = _read_off(effects, curves)
        leads = {subject: leading(moves) for subject, moves in by_subject(contrasts).items()}
        entries = tuple(
            replace(entry, contrast=leads.get((entry.feature, entry.output))) for entry in entries
        )
        cautions.append(message("report.older_file"))
    importance = _of_model(effects, entries, contrasts)
    ranking = rank(entries, judge_joints(contrasts, {}, saved.get("tolerance", TOLERANCE)), importance)
    found = {"entries": entries, "contrasts": contrasts, "importance": importance, "ranking": ranking}
    return found | {"cautions": tuple(cautions)}


def _of_model(effects: Effects, entries: tuple[FeatureDiagnosis, ...], contrasts: Contrasts) -> Importance:
    """From the SDs of the model's curves. Those of near duplicates add up."""
    sizes: dict[Label, float] = {}
    for entry in entries:
        sizes[entry.feature] = max(sizes.get(entry.feature, 0.0), entry.importance)
    alone = {name: FeatureImportance(features=(name,), model=size) for name, size in sizes.items()}
    close = {entry.feature for entry in entries if is_near_duplicate(entry.dependence, entry.tied_to)}
    groups = []
    for joint in dict.fromkeys(entry.together for entry in contrasts.entries if entry.together):
        if close.intersection(alone).issuperset(joint.members):
            members, size = (
                in_order(map(alone.pop, joint.members)),
                sum(map(sizes.__getitem__, joint.members)),
            )
            groups.append(FeatureImportance(features=joint.members, model=size, members=members))
    return Importance(ranking=in_order([*groups, *alone.values()]), **_facts(effects))


def _facts(effects: Effects) -> dict[str, Any]:
    return {field.name: getattr(effects, field.name) for field in fields(StudyResult)}


def _read_off(effects: Effects, curves: list[Curve]) -> Contrasts:
    """0.1.0 had no contrasts, so the model's are read off its curves."""
    return Contrasts(entries=tuple(move for curve in curves for move in moves_of(curve)), **_facts(effects))
