"""The few things that a reader must know."""

from dataclasses import dataclass

from effectlens._messages import Message
from effectlens._report.sentences import Narrator, cancels_out
from effectlens._report.wording import keys_in, listed, say
from effectlens._results import highlights
from effectlens._results.curve import Curve
from effectlens._results.diagnosis import FeatureDiagnosis
from effectlens._results.report import Report
from effectlens._results.score import is_weak
from effectlens._types import Label

_MOST_EFFECTS, _MOST_CANCELLING, _MOST_POINTS = 3, 2, 5
_MODEL_FAULTS = ("notes.depends_on_batch", "notes.misread_labels")


@dataclass(frozen=True)
class KeyPoint:
    # A verdict, "together" or "caution".
    tag: str
    sentences: tuple[Message, ...]
    # What the point links to.
    entry: FeatureDiagnosis | None = None


def joint_curve(report: Report, group: tuple[Label, ...]) -> Curve | None:
    """Of the output on which the group's leader has most effect."""
    output = next(
        entry.output for entry, _ in highlights.ranked(report.diagnosis) if entry.feature == group[0]
    )
    for curve in report.joints.curves if report.joints else ():
        if getattr(curve.feature, "members", ())[:1] == group[:1] and curve.output == output:
            return curve
    return None


def _together(report: Report, narrator: Narrator) -> tuple[Label, list[Label], KeyPoint] | None:
    """Of the first joint curve with a direction and unreliable members: its leader, those, and its line."""
    for group in report.correlated:
        if (curve := joint_curve(report, group)) is None:
            continue
        verdicts = {e.feature: e.verdict for e in report.diagnosis.entries if e.output == curve.output}
        tangled = [
            name for name in getattr(curve.feature, "members", ()) if verdicts.get(name) == "unreliable"
        ]
        if tangled and "report.wavy" not in keys_in(joint := narrator.joint(curve)):
            caution = say("not_alone", features=listed(tangled, report.language))
            return group[0], tangled, KeyPoint("together", (joint, caution))
    return None


def key_points(report: Report, narrator: Narrator) -> list[KeyPoint]:
    """Cautions on the whole model, then the largest effects in their order, then what not to report."""
    diagnosis, language = report.diagnosis, report.language
    leading: dict[Label, FeatureDiagnosis] = {}
    for entry in highlights.detailed(diagnosis):
        # Among a feature's classes, the largest effect that can be told.
        first = leading.get(entry.feature)
        if entry.verdict != "no_effect" and (first is None or first.verdict == "unreliable" != entry.verdict):
            leading[entry.feature] = entry
    unreliable = [entry.feature for entry in diagnosis.entries if entry.verdict == "unreliable"]
    points = [KeyPoint("caution", (say("weak_model"),))] if report.score and is_weak(report.score) else []
    faults = [note for note in diagnosis.notes if isinstance(note, Message) and note.key in _MODEL_FAULTS]
    points += [KeyPoint("caution", (fault,)) for fault in faults]
    if none_checked := all(entry.model_only for entry in diagnosis.entries):
        points.append(KeyPoint("caution", (say("model_only"),)))
    if not leading:
        return [*points, KeyPoint("no_effect", (say("nothing"),))]

    def effect(entry: FeatureDiagnosis) -> KeyPoint:
        caution = [say("unchecked")] if entry.model_only and not none_checked else []
        return KeyPoint(entry.verdict, (narrator.effect(entry), *caution), entry)

    told = [entry for entry in leading.values() if entry.verdict != "unreliable"][:_MOST_EFFECTS]
    # Two features that depend on each other need one line between them.
    cancelling = {frozenset((e.feature, e.group_by)): e for e in reversed(leading.values()) if cancels_out(e)}
    told += list(reversed(cancelling.values()))[:_MOST_CANCELLING]
    lines = [(entry.feature, effect(entry)) for entry in told]
    explained = {name for entry in told if cancels_out(entry) for name in (entry.feature, entry.group_by)}
    if together := _together(report, narrator):
        leader, tangled, point = together
        # The joint curve says more than its leader's direction does.
        lines = [(name, own) for name, own in lines if (name, own.tag) != (leader, "direction_only")]
        lines.append((leader, point))
        explained.update(tangled if len(diagnosis.effects.outputs) == 1 else ())
    order = list(leading)
    points += [point for _, point in sorted(lines, key=lambda line: order.index(line[0]))]
    # A size is the most useful thing to know, so the largest reliable effect always gets a line.
    sized = next((entry for entry in highlights.detailed(diagnosis) if entry.verdict == "reliable"), None)
    if sized is not None and all(point.tag != "reliable" for point in points):
        points.append(effect(sized))
    if rest := [name for name in unreliable if name not in explained]:
        key = "do_not_report_some" if len(diagnosis.effects.outputs) > 1 else "do_not_report"
        points.append(KeyPoint("unreliable", (say(key, features=listed(rest, language)),)))
    effective = {entry.feature for entry in diagnosis.entries if entry.verdict != "no_effect"}
    if len(points) < _MOST_POINTS and (flat := [name for name in diagnosis if name not in effective]):
        points.append(KeyPoint("no_effect", (say("without_effect", features=listed(flat, language)),)))
    return points
