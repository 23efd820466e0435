"""What concerns several features: joint moves and pairs; and how far refitted models agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from effectlens._messages import Message
from effectlens._report.charts import Charts
from effectlens._report.pictures import Chart
from effectlens._report.sentences import Narrator
from effectlens._report.wording import listed, name_of, say, size_text
from effectlens._results import highlights
from effectlens._results.contrasts import leading
from effectlens._results.curve_moves import change_along, moves_of
from effectlens._results.highlights import Effect
from effectlens._results.interactions import Interaction
from effectlens._results.report import Report
from effectlens._results.together import Together
from effectlens._types import Label

_LISTED_PAIRS = 5


@dataclass(frozen=True)
class Joint:
    members: tuple[Label, ...]
    output: Label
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
    narrator, language = charts.narrator, report.language
    merged = {name for effect in ranked if effect.entry is None for name in effect.names}
    for group in report.correlated:
        if group[0] in merged:
            continue
        entry = max(
            (own for own in report.diagnosis.entries if own.feature == group[0]),
            key=lambda own: own.importance,
        )
        words = {"feature": name_of(group[0], language), "partners": listed(group[1:], language)}
        dependence = say("group_dependence", share=entry.dependence, **words)
        effect = _joint_effect(report, group[0], entry.output)
        if effect is not None and report.joints is not None:
            answer = narrator.answer(effect, effect.lead)
            yield Joint(group, entry.output, dependence, answer, charts.answer(effect, report.joints))


def _joint_effect(report: Report, leader: Label, output: Label) -> Effect | None:
    names = report.joints.features if report.joints else ()
    name = next((own for own in names if isinstance(own, Together) and own.members[0] == leader), None)
    if name is None or report.joints is None:
        return None
    if report.joint_contrasts is None:
        # Saved by 0.1.0.
        contrasts = moves_of(report.joints.curve(name, "ale", output=output))
    else:
        contrasts = [
            own for own in report.joint_contrasts.entries if (own.feature, own.output) == (name, output)
        ]
    return Effect(name, output, tuple(contrasts), leading(contrasts)) if contrasts else None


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
            advised = {report.diagnosis.feature(own, output=pair.output).recommended for own in pair.features}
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
    changes = [
        own
        for curve in entry.refits.curves[entry.recommended]
        if (own := change_along(curve, lead)) is not None
    ]
    if not changes:
        return ""
    figures, factor = narrator.units.figures(lead), narrator.units.factor
    return say("range", low=figures.signed(factor * min(changes)), high=figures.signed(factor * max(changes)))
