"""What concerns several features: joint moves and pairs; and how far refitted models agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from effectlens._judgement import highlights
from effectlens._judgement.highlights import Effect
from effectlens._messages import Message
from effectlens._report.charts import Charts
from effectlens._report.pictures import Chart
from effectlens._report.sentences import Narrator
from effectlens._report.wording import listed, name_of, say, size_text
from effectlens._results.curve_moves import change_along
from effectlens._results.interactions import Interaction
from effectlens._results.report import Report

_LISTED_PAIRS = 5


@dataclass(frozen=True)
class Joint:
    effect: Effect
    dependence: Message
    answer: Sequence[Message]
    chart: Chart | None


@dataclass(frozen=True)
class Pair:
    interaction: Interaction
    size: Message
    # Of the strongest.
    share: float
    chart: Chart | None


def joints_of(report: Report, charts: Charts, ranked: Sequence[Effect]) -> Iterator[Joint]:
    """The correlated groups that are not already one entry of the ranking."""
    if report.joints is None or report.joint_contrasts is None:
        return
    language, merged = report.language, {name for e in ranked if e.entry is None for name in e.names}
    joints = highlights.with_numbers(report.joint_effects, report.diagnosis, report.joint_contrasts)
    by_leader = {(joint.names[0], joint.output): joint for joint in reversed(joints)}
    for leader, *partners in report.correlated:
        entries = (entry for entry in report.diagnosis.entries if entry.feature == leader)
        entry = max(entries, key=lambda entry: entry.importance)
        if leader not in merged and (effect := by_leader.get((leader, entry.output))):
            words = {"feature": name_of(leader, language), "partners": listed(partners, language)}
            dependence = say("group_dependence", share=entry.dependence, **words)
            yield Joint(
                effect, dependence, charts.narrator.answer(effect), charts.answer(effect, report.joints)
            )


def pairs_of(report: Report, charts: Charts) -> Iterator[Pair]:
    if report.interactions is None:
        return
    pairs, factor = (
        highlights.notable_pairs(report.interactions, report.diagnosis),
        charts.narrator.units.factor,
    )
    strongest = max(map(highlights.pair_strength, pairs), default=1.0)
    for pair in pairs[:_LISTED_PAIRS]:
        chart, strength = None, highlights.pair_strength(pair)
        if report.pairs is not None and pair.features in report.pairs.features:
            advised = {
                report.diagnosis.feature(name, output=pair.output).recommended for name in pair.features
            }
            method = "ale" if pair.disagree or "ale" in advised else "pd"
            # A surface can be blank, if its cells have few rows.
            surfaces = (
                report.pairs.curve(pair.features, name, output=pair.output) for name in (method, "pd")
            )
            chart = next((charts.pair(surface) for surface in surfaces if surface.supported.any()), None)
        size = say("unit_plain" if factor == 1 else "unit_points", size=size_text(strength * factor))
        yield Pair(pair, size, strength / strongest, chart)


def refit_range(narrator: Narrator, effect: Effect) -> Message | str:
    """The lowest and the highest that the refitted models make of the leading contrast."""
    entry, lead = effect.entry, effect.lead
    if entry is None or entry.refits is None or lead is None or lead.kind != "difference":
        return ""
    refits = entry.refits.curves[entry.recommended]
    changes = [change for curve in refits if (change := change_along(curve, lead)) is not None]
    if not changes:
        return ""
    figures, factor = narrator.units.figures(lead), narrator.units.factor
    return say("range", low=figures.signed(factor * min(changes)), high=figures.signed(factor * max(changes)))
