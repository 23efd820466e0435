"""From a comparison to its page, in the report's style."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from effectlens._judgement.ranking import by_subject
from effectlens._messages import Message, message
from effectlens._plots.forest import Estimates, forest_limits
from effectlens._plots.style import MODEL
from effectlens._plots.text import label_text
from effectlens._report.charts import Charts
from effectlens._report.comparison_charts import curves_chart, levels_chart, model_columns, model_title
from effectlens._report.downloads import contrast_sheet
from effectlens._report.page import filled, page_style
from effectlens._report.phrases import Phrases
from effectlens._report.pictures import Chart, Pictures, data_and_model
from effectlens._report.sheets import Sheet
from effectlens._report.summary import FIRST_SHOWN, MOST_DRAWN
from effectlens._report.units import Figures
from effectlens._report.wording import as_text, listed, name_of, say
from effectlens._results.comparison import Comparison, FeatureComparison
from effectlens._results.contrasts import Contrast, leading
from effectlens._results.formatting import value_texts

_MOST_DETAILS, _MOST_NAMED = 30, 3


@dataclass(frozen=True)
class Row:
    entry: FeatureComparison
    # Of its entry in the ranking, which may have other features too.
    importance: Figures | None
    ranked_with: str
    # From the largest gap down.
    place_by_gap: int
    is_folded: bool
    # Where the models differ, and what the data say of that.
    sentences: Sequence[str]
    # The leading contrast, in the data and in each model.
    numbers: Sequence[str]
    chart: Chart | None


def render(result: Comparison) -> str:
    language = result.language
    effects = replace(result.effects[result.names[0]], target=result.target, quantity=result.quantity)
    phrases = Phrases(effects, language)
    with page_style():
        charts = Charts(phrases, Pictures(language))
        rows = _rows(result, charts)
        ranking = _ranking_chart(rows, charts)
    differing = [feature for feature, gap in result.disagreement.items() if gap][:_MOST_NAMED]
    target, largest = label_text(result.target, language), max(result.disagreement.values())
    return filled(
        "comparison.html",
        language,
        result=result,
        c=_say,
        title=_say("title") if result.target is None else _say("title_of", target=target),
        opening=_say("most_on", features=listed(differing, language)) if differing else _say("all_same"),
        rows=rows,
        ranking=ranking,
        all_effects=_all_effects(result, phrases),
        share=lambda entry: entry.disagreement / (largest or 1.0),
        size=partial(_size, phrases),
        model=partial(model_title, result),
    )


def _say(key: str, /, **values: Any) -> Message:
    return message(f"compare.{key}", **values)


def _size(phrases: Phrases, size: float) -> str:
    return phrases.units.about(size) if size else "0"


def _rows(result: Comparison, charts: Charts) -> list[Row]:
    """In the ranking's order; without one, by the gap. A wide gap is never folded away."""
    phrases, ranking = charts.narrator, result.importance.ranking if result.importance else ()
    places = {name: place for place, name in enumerate(result.importance.order if result.importance else ())}
    entries = sorted(result.entries, key=lambda entry: places.get(entry.feature, len(places)))
    by_gap = np.argsort([-entry.disagreement for entry in entries], kind="stable").argsort()
    detailed = set(np.argsort(np.minimum(np.arange(len(entries)), by_gap), kind="stable")[:_MOST_DETAILS])
    moves = by_subject(result.contrasts[result.names[0]]) if result.contrasts else {}
    rows = []
    for place, entry in enumerate(entries):
        ranked = next((whole for whole in ranking if entry.feature in whole.features), None)
        others = [name for name in (ranked.features if ranked else ()) if name != entry.feature]
        contrasts = [c for c in moves.get((entry.feature, entry.output), ()) if c.estimate is not None]
        chart = None
        if place in detailed:
            by_level = result.named and contrasts and contrasts[0].move == "level"
            chart = (
                levels_chart(result, entry, contrasts, charts)
                if by_level
                else curves_chart(result, entry, charts)
            )
        rows.append(
            Row(
                entry,
                phrases.units.importance(ranked, ranking[0])
                if ranked and ranked.estimate is not None
                else None,
                _say("ranked_with", others=listed(others, result.language)) if others else "",
                int(by_gap[place]),
                place >= FIRST_SHOWN and by_gap[place] >= _MOST_NAMED,
                _sentences(result, entry, phrases),
                _numbers(result, leading(contrasts), phrases) if contrasts else (),
                chart,
            )
        )
    return rows


def _sentences(result: Comparison, entry: FeatureComparison, phrases: Phrases) -> list[Message]:
    language, feature = result.language, name_of(entry.feature, result.language)
    if not entry.disagreement:
        return [_say("same", feature=feature)]
    first, second = (model_title(result, name) for name in entry.furthest)
    words = {"feature": feature, "first": first, "second": second, "size": _size(phrases, entry.disagreement)}
    sentences = [_say("apart" if len(result.names) == 2 else "furthest_apart", **words)]
    curve = result.curve(result.names[0], entry.feature, result.method, output=entry.output)
    for value in entry.widest_at:
        if value is None or curve.kind == "category":
            sentences.append(_say("widest_in", feature=feature, value=label_text(value, language)))
        else:
            sentences.append(_say("widest_at", feature=feature, value=value_texts([value], language)[0]))
    return sentences if result.contrasts is None else [*sentences, _choice(result, entry)]


def _choice(result: Comparison, entry: FeatureComparison) -> Message:
    """What the data say of the models."""
    if entry.closest is not None:
        return _say("favoured", name=model_title(result, entry.closest))
    key = "unanswered" if entry.behind is None else "ruled_out" if entry.behind else "undecided"
    return _say(key, names=tuple(model_title(result, name) for name in entry.behind or ()))


def _numbers(result: Comparison, lead: Contrast, phrases: Phrases) -> list[Message]:
    figures, models = phrases.units.figures(lead), model_columns(result, [lead], phrases.units.factor)
    changes = np.array([values[0] for _, values in models])
    if np.isnan(changes).any():
        return [phrases.contrast(lead, with_step=True)]
    if result.named:
        each = tuple(_say("gives", name=name, change=figures.change(values[0])) for name, values in models)
        of_models = _say("models_give", each=each)
    else:
        of_models = _say("models_span", low=figures.signed(changes.min()), high=figures.change(changes.max()))
    return [phrases.contrast(lead, with_step=True), of_models]


def _ranking_chart(rows: Sequence[Row], charts: Charts) -> Chart:
    language, units = charts.language, charts.narrator.units
    title = say(f"axis_in_{units.unit}", title=_say("column_gap"))
    names = [charts.name(row.entry) for row in rows]
    gaps, sheet = units.factor * np.array([row.entry.disagreement for row in rows]), Sheet(title, language)
    sheet.add_labels(say("column_feature"), names)
    sheet.add_numbers(_say("column_gap"), gaps)
    sheet.add_numbers(say("column_rank"), data_and_model([row.importance for row in rows], language)[0])
    series = [Estimates.exact(as_text(_say("column_gap"), language), MODEL, gaps[:MOST_DRAWN])]
    drawn = names[:MOST_DRAWN]
    return charts.pictures.forest(
        drawn, series, sheet, range(len(drawn)), "ranking", limits=forest_limits(series)
    )


def _all_effects(result: Comparison, phrases: Phrases) -> str | None:
    if result.contrasts is None:
        return None
    contrasts = result.contrasts[result.names[0]].entries
    return contrast_sheet(phrases, contrasts, {}, model_columns(result, contrasts, phrases.units.factor)).link
