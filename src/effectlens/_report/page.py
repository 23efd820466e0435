"""From a report to its page. The layout is in the templates; this gathers what they show."""

import base64
import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import resources
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
from markupsafe import Markup

from effectlens._messages import Message, catalogue, message
from effectlens._plots.text import label_text
from effectlens._report.features import Detailer
from effectlens._report.pictures import Pictures
from effectlens._report.sentences import Narrator
from effectlens._report.summary import joint_curve, key_points
from effectlens._report.wording import as_markup, breakable, listed, name_of, number_texts, say
from effectlens._results import highlights
from effectlens._results.diagnosis import FeatureDiagnosis
from effectlens._results.report import Report
from effectlens._results.score import rounded

_LISTED_PAIRS = 5
# From the most to the least that can be said.
_VERDICTS = ("reliable", "direction_only", "unreliable", "no_effect")


@cache
def _environment(language: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("effectlens._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: as_markup(value, language),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "language": language,
        "t": say,
        "message": message,
        "label": partial(label_text, language=language),
        "listed": partial(listed, language=language),
        "breakable": breakable,
        "rounded": rounded,
        "check_title": _check_title,
        "verdicts": _VERDICTS,
    }
    return environment


def _check_title(code: str) -> str:
    return say(f"check_{code}") if f"check_{code}" in catalogue("en", "report") else code


def _asset(name: str) -> Markup:
    return Markup((resources.files("effectlens._report") / "templates" / name).read_text(encoding="utf-8"))


@contextmanager
def page_style() -> Iterator[None]:
    """The user's plotting style must not change a page, and the browser has fonts of its own."""
    with matplotlib.style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def filled(template: str, language: str, **content: Any) -> str:
    return _environment(language).get_template(template).render(style=_asset("page.css"), **content)


def render(report: Report) -> str:
    with page_style():
        content = _content(report)
    script = _asset("page.js")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return filled(
        "page.html", report.language, report=report, script=script, script_hash=script_hash, **content
    )


def _content(report: Report) -> dict[str, Any]:
    diagnosis, effects = report.diagnosis, report.diagnosis.effects
    narrator, pictures = Narrator(diagnosis, report.language), Pictures(report.language)
    detailer = Detailer(report, narrator, pictures)
    # Entries compare by content and cannot be hashed, so they are found by feature and output.
    details = {
        (entry.feature, entry.output): detailer.detail(entry) for entry in highlights.detailed(diagnosis)
    }
    ranking = highlights.ranked(diagnosis)
    ranks = {(entry.feature, entry.output): rank for rank, (entry, _) in enumerate(ranking, 1)}
    target = None if effects.target is None else label_text(effects.target, report.language)
    return {
        "title": say("title") if target is None else say("title_of", target=target),
        "points": key_points(report, narrator),
        "ranking": ranking,
        "details": details,
        "rank": lambda entry: ranks[entry.feature, entry.output],
        "output_name": partial(_output_name, report),
        "groups": [_group(report, group, narrator, pictures) for group in report.correlated],
        "pairs": _pairs(report, narrator, pictures),
        "slope_range": _slope_range,
        "has_rows": any(shown.kind == "ice" for detail in details.values() for shown in detail.exhibits),
    }


def _output_name(report: Report, output: Any) -> str | None:
    """None when there is only one."""
    effects, name = report.diagnosis.effects, label_text(output, report.language)
    if len(effects.outputs) == 1:
        return None
    if effects.quantity in ("probability", "log-odds"):
        return message("plots.class", output=name)
    return name if isinstance(output, str) else message("plots.numbered_output", output=name)


def _group(report: Report, group: tuple[Any, ...], narrator: Narrator, pictures: Pictures) -> dict[str, Any]:
    leader, *partners = group
    share = report.diagnosis[leader].dependence
    words = {"feature": name_of(leader, report.language), "partners": listed(partners, report.language)}
    shown: dict[str, Any] = {"members": group, "dependence": say("group_dependence", share=share, **words)}
    if report.joints is None or (curve := joint_curve(report, group)) is None:
        return shown | {"picture": None}
    sentence = narrator.joint(curve)
    return shown | {"sentence": sentence, "picture": pictures.curves(report.joints, [curve], sentence)}


def _pairs(report: Report, narrator: Narrator, pictures: Pictures) -> list[dict[str, Any]]:
    if report.interactions is None:
        return []
    pairs = highlights.notable_pairs(report.interactions, report.diagnosis)[:_LISTED_PAIRS]
    strongest = max(map(highlights.pair_strength, pairs), default=1.0)
    shown = []
    for pair in pairs:
        first, second = (name_of(name, report.language) for name in pair.features)
        own = {"pair": pair, "share": highlights.pair_strength(pair) / strongest, "picture": None}
        if report.pairs is not None and pair.features in report.pairs.features:
            advised = {
                report.diagnosis.feature(name, output=pair.output).recommended for name in pair.features
            }
            method = "ale" if pair.disagree or "ale" in advised else "pd"
            curve = report.pairs.curve(pair.features, method, output=pair.output)
            caption = say(
                f"pair_caption_{method}", first=first, second=second, quantity=narrator.quantity(curve)
            )
            own |= {"caption": caption, "picture": pictures.pair(report.pairs, curve, caption)}
        shown.append(own)
    return shown


def _slope_range(entry: FeatureDiagnosis) -> Message | str:
    """Nothing for a curve that may not be reported, or that has no slope."""
    ends = np.array(entry.refits.slope_range.get(entry.recommended, ()) if entry.refits else ())
    if entry.verdict not in ("reliable", "direction_only") or not len(ends) or not np.isfinite(ends).all():
        return ""
    low, high = number_texts(ends, 3, float(np.abs(ends).max()))
    return say("range", low=low, high=high)
