"""From a report to its page. The layout is in the templates; this gathers what they show."""

import base64
import gc
import hashlib
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import resources
from typing import Any, get_args

import jinja2
import matplotlib.style
import numpy as np
from markupsafe import Markup

from effectlens._judgement import highlights
from effectlens._judgement.thresholds import NEAR
from effectlens._messages import catalogue, message
from effectlens._plots.text import label_text
from effectlens._report.charts import Charts
from effectlens._report.downloads import all_effects
from effectlens._report.features import Sections
from effectlens._report.pictures import Pictures
from effectlens._report.relations import joints_of, pairs_of, refit_range
from effectlens._report.sentences import Badge, Narrator
from effectlens._report.summary import (
    FIRST_SHOWN,
    cautions,
    lines_of,
    openings,
    overview,
    score_sentences,
    top_pair,
)
from effectlens._report.waterfalls import waterfalls
from effectlens._report.wording import as_markup, breakable, listed, reworded, say
from effectlens._results.report import Report
from effectlens._results.score import rounded

# The style and the warning filters belong to the whole process.
_ONE_PAGE_AT_A_TIME = threading.RLock()
_NEW_OBJECTS = 50_000

# The notes on what no entry of the ranking gets the credit for.
_UNRANKED = ("open_gaps", "shared_gaps")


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
    environment.filters["as_markup"] = partial(as_markup, language=language)
    environment.globals |= {
        "language": language,
        "t": say,
        "message": message,
        "label": partial(label_text, language=language),
        "listed": partial(listed, language=language),
        "breakable": breakable,
        "rounded": rounded,
        "check_title": _check_title,
        "known": np.isfinite,
    }
    return environment


def _check_title(code: str) -> str:
    return say(f"check_{code}") if f"check_{code}" in catalogue("en", "report") else code


def _asset(name: str) -> Markup:
    return Markup((resources.files("effectlens._report") / "templates" / name).read_text(encoding="utf-8"))


@contextmanager
def page_style() -> Iterator[None]:
    """The user's plotting style must not change a page, and the browser has fonts of its own."""
    with _ONE_PAGE_AT_A_TIME, matplotlib.style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        # Figures are many small objects, for which Python would search all of the process's again and again.
        usual = gc.get_threshold()
        gc.set_threshold(usual[0] and max(usual[0], _NEW_OBJECTS))
        try:
            yield
        finally:
            gc.set_threshold(*usual)


def filled(template: str, language: str, **content: Any) -> str:
    script = _asset("page.js")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assets = {"style": _asset("page.css"), "script": script, "script_hash": script_hash}
    return _environment(language).get_template(template).render(**assets, **content)


def render(report: Report) -> str:
    with page_style():
        content = _content(report)
    return filled("report.html", report.language, report=report, **content)


def _content(report: Report) -> dict[str, Any]:
    diagnosis, language = report.diagnosis, report.language
    narrator, pictures = Narrator(diagnosis, language, report.interactions, report.joints), Pictures(language)
    charts, ranked = Charts(narrator, pictures), highlights.ranking(diagnosis)
    lines = lines_of(report, narrator, ranked)
    writer, detailed = Sections(report, narrator, charts), highlights.detailed(ranked)
    sections = [writer.section(effect, ranked[effect.output][0].lead) for effect in detailed]
    badges = {part.badge for line in lines for part in line.statements} | {part.badge for part in sections}
    joints = list(joints_of(report, narrator, charts))
    target = diagnosis.effects.target
    return {
        "title": say("title") if target is None else say("title_of", target=label_text(target, language)),
        "cautions": cautions(report),
        "scores": score_sentences(report.score) if report.score else [],
        "overview": overview(lines, narrator, pictures),
        "openings": list(openings(report, narrator, lines, joints)),
        "first_shown": FIRST_SHOWN,
        "top_pair": top_pair(narrator),
        "notes": list(map(reworded, report.notes)),
        "unranked": [note for note in report.notes if getattr(note, "key", "").endswith(_UNRANKED)],
        "badges": [badge for badge in get_args(Badge) if badge in badges],
        "margin": NEAR * diagnosis.tolerance,
        "all_effects": all_effects(report, narrator).link,
        "sections": sections,
        "anchors": {effect: f"feature-{place}" for place, effect in enumerate(detailed, 1)},
        "n_effects": len(diagnosis.ranking),
        "output_name": partial(_output_name, report),
        "joints": joints,
        "pairs": list(pairs_of(report, charts)),
        "waterfalls": waterfalls(report, narrator.units),
        "narrator": narrator,
        "refit_range": partial(refit_range, narrator),
    }


def _output_name(report: Report, output: Any) -> str | None:
    """None when there is only one."""
    effects, name = report.diagnosis.effects, label_text(output, report.language)
    if len(effects.outputs) == 1:
        return None
    if effects.quantity in ("probability", "log-odds") and effects.target is not None:
        return say("group", by=label_text(effects.target, report.language), group=name)
    return name if isinstance(output, str) else message("plots.numbered_output", output=name)
