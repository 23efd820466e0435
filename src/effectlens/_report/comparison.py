"""From a comparison to its page, in the report's style."""

from functools import partial
from typing import Any

from effectlens._messages import Message, message
from effectlens._plots.text import label_text
from effectlens._report.page import filled, page_style
from effectlens._report.pictures import Pictures
from effectlens._report.wording import size_text
from effectlens._results.comparison import Comparison, FeatureComparison
from effectlens._results.contrast_table import move_text, number_texts

_MOST_DETAILS = 30


def render(result: Comparison) -> str:
    pictures, largest = Pictures(result.language), max(result.disagreement.values())
    with page_style():
        details = [_detail(result, entry, pictures) for entry in result.entries[:_MOST_DETAILS]]
    target = None if result.target is None else label_text(result.target, result.language)
    return filled(
        "comparison.html",
        result.language,
        result=result,
        c=_say,
        title=_say("title") if target is None else _say("title_of", target=target),
        details=details,
        share=lambda entry: entry.disagreement / (largest or 1.0),
        size=partial(_size, result),
        model=partial(_model, result),
        choice=partial(_choice, result, short=True),
    )


def _say(key: str, /, **values: Any) -> Message:
    return message(f"compare.{key}", **values)


def _model(result: Comparison, name: Any) -> str:
    return label_text(name, result.language) if result.named else _say("position", position=name)


def _size(result: Comparison, size: float) -> str:
    if not size:
        return "0"
    return _say("points", size=size_text(100 * size)) if result.quantity == "probability" else size_text(size)


def _detail(result: Comparison, entry: FeatureComparison, pictures: Pictures) -> dict[str, Any]:
    first, second = (_model(result, name) for name in entry.furthest)
    sentence = _say(
        "same" if not entry.disagreement else "apart" if len(result.names) == 2 else "furthest_apart",
        feature=label_text(entry.feature, result.language),
        first=first,
        second=second,
        size=_size(result, entry.disagreement),
    )
    like = result.curve(result.names[0], entry.feature, result.method, output=entry.output)
    return {
        "entry": entry,
        "sentence": sentence,
        "choice": None if result.contrasts is None else _choice(result, entry),
        "contrasts": _contrasts(result, entry),
        "picture": pictures.comparison(result, like, sentence),
    }


def _choice(result: Comparison, entry: FeatureComparison, *, short: bool = False) -> str:
    """What the data say of the models."""
    if entry.closest is not None:
        name = _model(result, entry.closest)
        return name if short else _say("favoured", name=name)
    key = "unanswered" if entry.behind is None else "ruled_out" if entry.behind else "undecided"
    return _say("short_" * short + key, names=tuple(_model(result, name) for name in entry.behind or ()))


def _contrasts(result: Comparison, entry: FeatureComparison) -> list[dict[str, Any]]:
    """The feature's rows of `Comparison.table`, with probabilities in points as elsewhere on the page."""
    if result.contrasts is None:
        return []
    every = result.contrasts[result.names[0]].entries
    rows = []
    for contrast in (move for move in every if (move.feature, move.output) == (entry.feature, entry.output)):
        numbers = [contrast.estimate, contrast.lower, contrast.upper, *result.model_numbers(contrast)]
        factor = 100 if result.quantity == "probability" else 1
        estimate, low, high, *models = number_texts(contrast, numbers, factor=factor)
        move = move_text(contrast, result.language) + "*" * contrast.on_overlap
        interval = low and message("contrasts.between", low=low, high=high)
        rows.append({"move": move, "estimate": estimate, "interval": interval, "models": models})
    return rows
