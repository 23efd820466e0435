"""The first screen: for each output, the effects in order and the few things that a reader must know."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from effectlens._messages import Message, message
from effectlens._plots.forest import Estimates, forest_limits
from effectlens._plots.style import DATA, MODEL
from effectlens._plots.text import label_text
from effectlens._report.features import group_parts, part_sentences
from effectlens._report.pictures import Chart, Pictures
from effectlens._report.sentences import Narrator, Standing
from effectlens._report.sheets import Sheet
from effectlens._report.units import Figures
from effectlens._report.wording import as_text, listed, name_of, places_for, say, written
from effectlens._results.contrasts import Contrast
from effectlens._results.highlights import Effect, is_clear, precedence
from effectlens._results.report import Report
from effectlens._results.score import ModelScore, is_weak
from effectlens._types import Floats, Label

_MOST_TOLD, _MOST_DOUBTFUL, _MOST_GROUPS, _MOST_DRAWN = 6, 2, 3, 30
_LISTED_AS = {"small": "slight", "unclear": "without_effect"}
_CAUTIONS = (
    "notes.depends_on_batch",
    "notes.misread_labels",
    "contrasts.gives_target",
    "contrasts.separated",
)


@dataclass(frozen=True, eq=False)
class Line:
    """A row of the ranking."""

    effect: Effect
    contrast: Contrast | None
    standing: Standing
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
    """A line for each effect, and another where being missing matters too."""
    told = [(effect, effect.lead) for effect in effects]
    told += [
        (effect, own)
        for effect in effects
        for own in effect.contrasts
        if own.move == "missing" and own != effect.lead and is_clear(own)
    ]
    unknown = Figures(np.nan, np.nan, np.nan, np.nan, 0, "plain")
    return [
        Line(
            effect,
            contrast,
            narrator.standing(effect, contrast),
            as_text(listed(effect.names, narrator.language), narrator.language),
            narrator.move(contrast) if contrast else say("move_none"),
            narrator.units.figures(contrast) if contrast else unknown,
        )
        for effect, contrast in sorted(told, key=lambda own: precedence(own[1]))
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
    return Overview(output, title, lines, limits, list(key_points(report, narrator, lines)), chart)


def all_effects(narrator: Narrator, ranked: Mapping[Label, Sequence[Effect]]) -> Sheet:
    """Every contrast of every feature and output, the members of a group included."""
    language, units = narrator.language, narrator.units
    rows = [
        (own, contrast)
        for effects in ranked.values()
        for effect in effects
        for own in (effect, *effect.members)
        for contrast in own.contrasts
    ]
    figures = [units.figures(contrast) for _, contrast in rows]
    titles = [
        units.axis("change", own.output, unit=shown.unit)
        for (own, _), shown in zip(rows, figures, strict=True)
    ]
    sheet = Sheet("", language)
    labels: dict[str, Sequence[str]] = {
        "feature": [listed(own.names, language) for own, _ in rows],
        "move": [narrator.move(contrast) for _, contrast in rows],
        "measure": titles,
        "verdict": [message(f"verdicts.{own.entry.verdict}") if own.entry else "" for own, _ in rows],
    }
    for key, texts in labels.items():
        sheet.add_labels(say(f"column_{key}"), [as_text(own, language) for own in texts])
    data, model = _series(figures, language)
    sheet.add_numbers(say("column_data"), data.values, (data.lower, data.upper), places=0)
    sheet.add_numbers(say("column_model"), model.values, places=0)
    return sheet


def _series(figures: Sequence[Figures], language: str) -> list[Estimates]:
    estimate, lower, upper, model = (
        np.array([getattr(own, name) for own in figures]) for name in ("estimate", "lower", "upper", "model")
    )
    return [
        Estimates(as_text(say("legend_data"), language), DATA, estimate, lower, upper),
        Estimates.exact(as_text(say("legend_model"), language), MODEL, model),
    ]


def key_points(report: Report, narrator: Narrator, lines: Sequence[Line]) -> Iterator[KeyPoint]:
    """The largest effects, what only the model sees or the average hides, and then all the rest by name."""
    language, output = report.language, lines[0].effect.output
    most = _MOST_TOLD if len(report.diagnosis.effects.outputs) == 1 else _MOST_TOLD // 2
    sized = [line for line in lines if line.standing in ("agrees", "roughly", "differs", "unchecked")]
    doubtful = [
        line
        for line in lines
        if line.contrast
        and not line.effect.is_flat
        and (
            line.standing in ("varies", "uncertain")
            or (line.standing == "unclear" and not narrator.is_near(line.contrast))
        )
    ]
    told = {*sized[:most], *doubtful[:_MOST_DOUBTFUL]}
    by_group = next(
        (line for line in lines if line in told and _differs_by_group(report, narrator, line)), None
    )
    if not sized and any(line.effect.entry and line.effect.entry.partners for line in doubtful):
        yield KeyPoint([say("entangled")])
    for line in lines:
        if line in told:
            groups = [
                say("in_group", group=part.name, sentence=part_sentences(narrator, line.effect, part)[0])
                for part in (group_parts(report, line.effect) if line is by_group else ())
            ]
            yield KeyPoint(narrator.answer(line.effect, line.contrast), line.effect, groups)
    if narrator.pairs and narrator.pairs[0].output == output:
        first, second = (name_of(name, language) for name in narrator.pairs[0].features)
        yield KeyPoint([say("top_pair", first=first, second=second)], "interactions")
    rest: dict[str, list[Label]] = {"also": [], "undecided": [], "slight": [], "without_effect": []}
    named = {name for line in told for name in line.effect.names}
    for line in lines:
        key = "also" if line in sized else _LISTED_AS.get(line.standing, "undecided")
        rest[key] += [name for name in line.effect.names if name not in named]
        named.update(line.effect.names)
    if not told and not rest["undecided"]:
        yield KeyPoint([say("nothing")])
    elif sentences := [say(key, features=listed(names, language)) for key, names in rest.items() if names]:
        yield KeyPoint(sentences)


def _differs_by_group(report: Report, narrator: Narrator, line: Line) -> bool:
    grouped = report.grouped
    if grouped is None or len(grouped.groups) > _MOST_GROUPS:
        return False
    columns = narrator.depends_on(line.effect)
    return grouped.by in columns or (grouped.by is None and line.standing == "varies")


def cautions(report: Report) -> list[str]:
    """What bears on every number of the page."""
    diagnosis = report.diagnosis
    found: list[str] = [say("weak_model")] if report.score and is_weak(report.score) else []
    notes = {note.key: note for note in diagnosis.notes if isinstance(note, Message)}
    found += [notes[code] for code in _CAUTIONS if code in notes]
    if diagnosis.contrasts is None:
        found.append(say("older_file"))
    elif all(own.estimate is None for own in diagnosis.contrasts.entries):
        found.append(say("model_only"))
    if "findings.rows_runs" in notes:
        found.append(say("rows_alike"))
    if broken := [entry.feature for entry in diagnosis.entries if "expectation_violated" in entry.warnings]:
        found.append(say("unexpected", features=listed(broken, report.language)))
    return found


def score_sentences(score: ModelScore) -> list[Message]:
    """Each with what a guess would get."""
    metrics, guess = score.metrics, score.baseline
    sentences = []
    if "rmse" in metrics and "rmse" in guess:
        own, other = (
            written(value, max(places_for(value, 3), 0)) for value in (metrics["rmse"], guess["rmse"])
        )
        sentences.append(say("scores_rmse", error=own, guess=other))
    if "accuracy" in metrics and "accuracy" in guess:
        sentences.append(say("scores_accuracy", share=metrics["accuracy"], guess=guess["accuracy"]))
    for name in ("r2", "poisson_d2", "pinball_d2", "auc", "concordance"):
        if name in metrics:
            sentences.append(
                say(f"scores_{name}" if metrics[name] > 0 else "scores_nothing", share=metrics[name])
            )
    return sentences
