"""The first screen: for each output, the effects in order and the few things that a reader must know."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from effectlens._judgement.highlights import Effect
from effectlens._judgement.numbers import is_clear
from effectlens._messages import Message
from effectlens._plots.forest import Estimates, forest_limits
from effectlens._plots.style import DATA, MODEL
from effectlens._plots.text import label_text
from effectlens._report.features import group_parts, part_sentences
from effectlens._report.pictures import Chart, Pictures
from effectlens._report.sentences import Badge, Narrator, badge_of, hides_rows
from effectlens._report.sheets import Sheet
from effectlens._report.units import Figures
from effectlens._report.wording import as_text, listed, name_of, say
from effectlens._results.formatting import places_for, written
from effectlens._results.report import Report
from effectlens._results.score import ModelScore, is_weak
from effectlens._types import Floats, Label

_MOST_TOLD, _MOST_DOUBTFUL, _MOST_GROUPS, _MOST_DRAWN = 6, 2, 3, 30


@dataclass(frozen=True, eq=False)
class Line:
    """A row of the ranking."""

    effect: Effect
    badge: Badge
    name: str
    move: str
    figures: Figures


@dataclass(frozen=True)
class KeyPoint:
    sentences: Sequence[str]
    # What it links to: an effect's section, or another by its id.
    about: Effect | str | None = None
    by_group: Sequence[str] = ()


@dataclass(frozen=True)
class Overview:
    output: Label
    title: Message
    lines: Sequence[Line]
    limits: Floats
    points: Sequence[KeyPoint]
    # For download; the page lays the same marks out as a table, so that they reflow.
    chart: Chart

    def place(self, value: float) -> float:
        """In percent of the axis."""
        return float(np.interp(value, self.limits, (0, 100)))

    @property
    def has_data(self) -> bool:
        return any(np.isfinite(line.figures.estimate) for line in self.lines)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(*self.limits))
        places = places_for(ticks[1] - ticks[0], 1)
        inside = ticks[(ticks >= self.limits[0]) & (ticks <= self.limits[1])]
        return [(self.place(tick), written(tick, places)) for tick in inside]


def lines_of(narrator: Narrator, effects: Sequence[Effect]) -> list[Line]:
    unknown = Figures(np.nan, np.nan, np.nan, np.nan, 0, "plain")
    return [
        Line(
            effect,
            badge_of(effect),
            as_text(listed(effect.names, narrator.language), narrator.language),
            narrator.move(effect.lead) if effect.lead else say("move_none"),
            narrator.units.figures(effect.lead) if effect.lead else unknown,
        )
        for effect in effects
    ]


def overview(report: Report, narrator: Narrator, pictures: Pictures, effects: Sequence[Effect]) -> Overview:
    """`effects` are those of one output."""
    language, output, lines = report.language, effects[0].output, lines_of(narrator, effects)
    title = narrator.units.axis("change", output, unit=lines[0].figures.unit)

    data, model = _series([line.figures for line in lines], language)
    limits, sheet = forest_limits([data, model]), Sheet(title, language)
    sheet.add_labels(say("column_feature"), [line.name for line in lines])
    sheet.add_labels(say("column_move"), [as_text(line.move, language) for line in lines])
    sheet.add_numbers(say("column_data"), data.values, (data.lower, data.upper), places=0)
    sheet.add_numbers(say("column_model"), model.values, places=0)
    drawn = lines[:_MOST_DRAWN]
    names = [as_text(say("line_name", name=line.name, move=line.move), language) for line in drawn]
    name = "-".join(
        ["ranking", *[label_text(output, language)] * (len(report.diagnosis.effects.outputs) > 1)]
    )
    chart = pictures.forest(
        names,
        _series([line.figures for line in drawn], language),
        sheet,
        range(len(drawn)),
        name,
        limits=limits,
    )
    return Overview(output, title, lines, limits, list(key_points(report, narrator, effects)), chart)


def all_effects(narrator: Narrator, effects: Sequence[Effect]) -> Sheet:
    """Every contrast of every feature and output, the members of a group included."""
    language, units = narrator.language, narrator.units
    parts = [part for effect in effects for part in (effect, *effect.members)]
    rows = [(part, contrast) for part in parts for contrast in part.contrasts]
    figures = [units.figures(contrast) for _, contrast in rows]
    sheet = Sheet("", language)
    labels: dict[str, Sequence[str]] = {
        "feature": [listed(part.names, language) for part, _ in rows],
        "move": [narrator.move(contrast) for _, contrast in rows],
        "measure": [units.axis("change", c.output, unit=units.figures(c).unit) for _, c in rows],
        "verdict": [part.entry._title if part.entry else "" for part, _ in rows],
    }
    for key, texts in labels.items():
        sheet.add_labels(say(f"column_{key}"), [as_text(cell, language) for cell in texts])
    data, model = _series(figures, language)
    sheet.add_numbers(say("column_data"), data.values, (data.lower, data.upper), places=0)
    sheet.add_numbers(say("column_model"), model.values, places=0)
    return sheet


def _series(figures: Sequence[Figures], language: str) -> list[Estimates]:
    estimate, lower, upper, model = (
        np.array([getattr(row, name) for row in figures]) for name in ("estimate", "lower", "upper", "model")
    )
    return [
        Estimates(as_text(say("legend_data"), language), DATA, estimate, lower, upper),
        Estimates.exact(as_text(say("legend_model"), language), MODEL, model),
    ]


def key_points(report: Report, narrator: Narrator, effects: Sequence[Effect]) -> Iterator[KeyPoint]:
    """The largest effects, what only the model sees or the average hides, and then all the rest by name."""
    language = report.language
    most = _MOST_TOLD if len(report.diagnosis.effects.outputs) == 1 else _MOST_TOLD // 2
    sized = [effect for effect in effects if _heading(effect) == "also"]
    doubtful = [e for e in effects if e not in sized and (hides_rows(e) or badge_of(e) == "differs")]
    told = [effect for effect in effects if effect in (*sized[:most], *doubtful[:_MOST_DOUBTFUL])]
    by_group = next((effect for effect in told if _differs_by_group(report, narrator, effect)), None)
    if not sized and any(effect.entry and effect.entry.partners for effect in doubtful):
        yield KeyPoint([say("entangled")])
    for effect in told:
        groups = [
            say("in_group", group=part.name, sentence=part_sentences(narrator, effect, part)[0])
            for part in (group_parts(report, effect) if effect is by_group else ())
        ]
        missing = (c for c in effect.contrasts if c.move == "missing" and c != effect.lead and is_clear(c))
        yield KeyPoint([*narrator.answer(effect), *map(narrator.contrast, missing)], effect, groups)
    if narrator.pairs and narrator.pairs[0].output == effects[0].output:
        first, second = (name_of(name, language) for name in narrator.pairs[0].features)
        yield KeyPoint([say("top_pair", first=first, second=second)], "interactions")
    rest: dict[str, list[Label]] = {"also": [], "undecided": [], "slight": []}
    named = {name for effect in told for name in effect.names}
    for effect in effects:
        rest[_heading(effect)] += [name for name in effect.names if name not in named]
        named.update(effect.names)
    if not told and not rest["undecided"]:
        yield KeyPoint([say("nothing")])
    elif sentences := [say(key, features=listed(names, language)) for key, names in rest.items() if names]:
        yield KeyPoint(sentences)


def _heading(effect: Effect) -> str:
    """Of the list that would name it. Where the data gave no estimate, the model's verdict decides."""
    if effect.evidence == "none" or effect.is_flat or effect.lead is None:
        return "slight"
    is_steady = effect.entry is None or effect.entry.verdict != "unreliable"
    return (
        "also" if effect.evidence == "effect" or (effect.lead.estimate is None and is_steady) else "undecided"
    )


def _differs_by_group(report: Report, narrator: Narrator, effect: Effect) -> bool:
    grouped = report.grouped
    if grouped is None or len(grouped.groups) > _MOST_GROUPS:
        return False
    return grouped.by in narrator.depends_on(effect) or (grouped.by is None and hides_rows(effect))


def cautions(report: Report) -> list[str]:
    """What bears on every number of the page."""
    diagnosis = report.diagnosis
    found: list[str] = [say("weak_model")] if report.score and is_weak(report.score) else []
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
