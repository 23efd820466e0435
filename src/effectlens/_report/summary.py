"""The first screen: the entries in order, each with its importance and its sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from effectlens._judgement.highlights import Effect, by_entry
from effectlens._judgement.numbers import is_clear
from effectlens._messages import Message
from effectlens._plots.forest import forest_limits
from effectlens._report.features import group_parts, part_sentences, whom_parts
from effectlens._report.pictures import Chart, Pictures, data_and_model
from effectlens._report.relations import Joint
from effectlens._report.sentences import Badge, Narrator, badge_of, hides_rows
from effectlens._report.sheets import Sheet
from effectlens._report.units import Figures
from effectlens._report.wording import as_text, listed, name_of, say
from effectlens._results.formatting import places_for, written
from effectlens._results.report import Report
from effectlens._results.score import ModelScore, is_weak
from effectlens._types import Floats, Label

# The entries that show before the reader unfolds the rest.
FIRST_SHOWN = 10
MOST_DRAWN = 30
_MOST_GROUPS = 3


@dataclass(frozen=True)
class Statement:
    """What is said of an entry, for one output."""

    effect: Effect
    badge: Badge
    sentences: Sequence[str]
    by_group: Sequence[str]


@dataclass(frozen=True, eq=False)
class Line:
    """A row of the ranking."""

    name: str
    importance: Figures
    statements: Sequence[Statement]


@dataclass(frozen=True)
class Overview:
    title: Message
    lines: Sequence[Line]
    limits: Floats
    # For download; the page lays the same marks out as a table, so that they reflow.
    chart: Chart

    def place(self, value: float) -> float:
        """In percent of the axis."""
        return float(np.interp(value, self.limits, (0, 100)))

    @property
    def has_data(self) -> bool:
        return any(np.isfinite(line.importance.estimate) for line in self.lines)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        ticks = np.asarray(MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(*self.limits))
        places = places_for(ticks[1] - ticks[0], 1)
        inside = ticks[(ticks >= 0) & (ticks <= self.limits[1])]
        return [(self.place(tick), written(tick, places)) for tick in inside]


def lines_of(report: Report, narrator: Narrator, ranked: Mapping[Label, Sequence[Effect]]) -> list[Line]:
    language, ranking = report.language, report.importance.ranking
    told = by_entry(ranked)
    every = (effect for effects in told for effect in effects)
    divided = next((effect for effect in every if _differs_by_group(report, narrator, effect)), None)

    def statement(effect: Effect) -> Statement:
        sentences = narrator.answer(effect, brief=True)
        missing = (c for c in effect.contrasts if c.move == "missing" and c != effect.lead and is_clear(c))
        by_group = [
            say("in_group", group=part.name, sentence=part_sentences(narrator, effect, part)[0])
            for part in (group_parts(report, effect) if effect is divided else ())
        ]
        more = map(narrator.contrast, missing if effect.evidence == "effect" else ())
        return Statement(effect, badge_of(effect), [*sentences, *more], by_group)

    return [
        Line(
            as_text(listed(entry.features, language), language),
            narrator.units.importance(entry, ranking[0]),
            list(map(statement, effects)),
        )
        for entry, effects in zip(ranking, told, strict=True)
    ]


def overview(lines: Sequence[Line], narrator: Narrator, pictures: Pictures) -> Overview:
    language, title = narrator.language, narrator.units.importance_title
    data, model = data_and_model([line.importance for line in lines], language)
    sheet, drawn = Sheet(title, language), lines[:MOST_DRAWN]
    sheet.add_labels(say("column_feature"), [line.name for line in lines])
    sheet.add_numbers(say("column_data"), data)
    sheet.add_numbers(say("column_model"), model)
    # By the top, since many small entries would cut its intervals short.
    limits = forest_limits(data_and_model([line.importance for line in lines[:FIRST_SHOWN]], language))
    series = data_and_model([line.importance for line in drawn], language)
    names = [line.name for line in drawn]
    chart = pictures.forest(names, series, sheet, range(len(drawn)), "ranking", limits=limits)
    return Overview(title, lines, limits, chart)


def openings(
    report: Report, narrator: Narrator, lines: Sequence[Line], joints: Sequence[Joint]
) -> Iterator[tuple[Sequence[str], str]]:
    """What the ranking alone would hide, each with the id that it links to."""
    hidden = [(place, joint) for place, joint in enumerate(joints, 1) if joint.is_telling]
    for place, joint in hidden:
        features = listed(joint.effect.names, report.language)
        yield [say("small_alone", features=features), *joint.answer], f"group-{place}"
    effects = [statement.effect for line in lines for statement in line.statements]
    for effect in effects:
        if whom := [] if effect.is_flat else whom_parts(report, effect):
            told = (
                say("in_group", group=part.name, sentence=part_sentences(narrator, effect, part)[0])
                for part in whom
            )
            yield [say("for_whom", feature=name_of(effect.feature, report.language)), *told], "for-whom"
    if not hidden and not any(effect.stands_out for effect in effects):
        parts = (part for effect in effects for part in (effect, *effect.members) if not part.is_flat)
        is_entangled = any(part.entry and part.entry.partners for part in parts)
        yield [say("entangled" if is_entangled else "nothing")], ""


def top_pair(narrator: Narrator) -> Message | None:
    if not narrator.pairs:
        return None
    first, second = (name_of(name, narrator.language) for name in narrator.pairs[0].features)
    return say("top_pair", first=first, second=second)


def _differs_by_group(report: Report, narrator: Narrator, effect: Effect) -> bool:
    grouped = report.grouped
    if grouped is None or len(grouped.groups) > _MOST_GROUPS:
        return False
    return grouped.by in narrator.depends_on(effect) or (grouped.by is None and hides_rows(effect))


def cautions(report: Report) -> list[str]:
    """What bears on every number of the page."""
    diagnosis = report.diagnosis
    # A model can do badly on new clusters, and still have learned an effect.
    has_learned = any((line.evidence, line.agreement) == ("effect", "agrees") for line in diagnosis.ranking)
    found: list[str] = (
        [say("weak_model")] if report.score and is_weak(report.score) and not has_learned else []
    )
    found += diagnosis.cautions
    if broken := [entry.feature for entry in diagnosis.entries if "expectation_violated" in entry.warnings]:
        found.append(say("unexpected", features=listed(broken, report.language)))
    return found


def score_sentences(score: ModelScore) -> list[Message]:
    """Each with what a guess would get."""
    metrics, guess = score.metrics, score.baseline
    sentences = []
    if "rmse" in metrics and "rmse" in guess:
        error, other = (
            written(value, max(places_for(value, 3), 0)) for value in (metrics["rmse"], guess["rmse"])
        )
        sentences.append(say("scores_rmse", error=error, guess=other))
    if "accuracy" in metrics and "accuracy" in guess:
        sentences.append(say("scores_accuracy", share=metrics["accuracy"], guess=guess["accuracy"]))
    for name in ("r2", "poisson_d2", "pinball_d2", "auc", "concordance"):
        if name in metrics:
            sentences.append(
                say(f"scores_{name}" if metrics[name] > 0 else "scores_nothing", share=metrics[name])
            )
    return sentences
