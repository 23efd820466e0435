"""What concerns several features: joint moves and pairs; and how far refitted models agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from effectlens._judgement import highlights
from effectlens._judgement.highlights import Effect
from effectlens._messages import Message
from effectlens._report.charts import Charts
from effectlens._report.pictures import Chart
from effectlens._report.sentences import Narrator
from effectlens._report.wording import listed, name_of, say
from effectlens._results.curve_moves import change_along
from effectlens._results.interactions import Interaction
from effectlens._results.report import Report
from effectlens._results.together import Together
from effectlens._results.top import telling_joints

_LISTED_PAIRS = 5


@dataclass(frozen=True)
class Joint:
    effect: Effect
    dependence: str
    answer: Sequence[Message]
    chart: Chart | None
    # Whether its members each look small, and so it opens the page.
    is_telling: bool


@dataclass(frozen=True)
class Pair:
    interaction: Interaction
    size: Message
    # Of the strongest.
    share: float
    chart: Chart | None


def joints_of(report: Report, narrator: Narrator, charts: Charts) -> Iterator[Joint]:
    """Groups that are no entry of the ranking: those that it would hide, and then the correlated ones."""
    if report.joints is None or report.joint_contrasts is None:
        return
    diagnosis, language = report.diagnosis, report.language
    joints = highlights.with_numbers(report.joint_effects, diagnosis, report.joint_contrasts)
    told = {name for entry in report.importance.ranking if entry.features[1:] for name in entry.features}
    every = (*diagnosis.contrasts.entries, *report.joint_contrasts.entries)
    telling = telling_joints(replace(diagnosis.contrasts, entries=every))
    for group in (*telling, *map(Together, report.correlated)):
        effects = [joint for joint in joints if joint.feature == group]
        if not effects or told.intersection(group.members):
            continue
        told.update(group.members)
        effect, (leader, *partners) = highlights.telling_outputs(effects)[0], group.members
        words = {"feature": name_of(leader, language), "partners": listed(partners, language)}
        share = diagnosis[leader].dependence if leader in diagnosis.features else None
        yield Joint(
            effect,
            say("group_dependence", share=share, **words) if share else "",
            narrator.answer(effect),
            charts.answer(effect, report.joints),
            group in telling and effect.stands_out,
        )


def pairs_of(report: Report, charts: Charts) -> Iterator[Pair]:
    if report.interactions is None:
        return
    pairs = highlights.notable_pairs(report.interactions, report.diagnosis)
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
        yield Pair(pair, charts.narrator.units.about(strength), strength / strongest, chart)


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
