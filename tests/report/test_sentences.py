"""Every number and direction in a sentence is the result's, and no sentence contradicts its badge."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from page_reading import NUMBER, files, is_rounded, number

import effectlens as el
from effectlens._judgement.highlights import ranking
from effectlens._messages import LANGUAGES
from effectlens._report.downloads import all_effects
from effectlens._report.pictures import Pictures
from effectlens._report.sentences import Narrator
from effectlens._report.summary import lines_of, overview
from effectlens._report.wording import Name, as_markup, as_text, say, size_text
from effectlens._results.formatting import value_texts

LINE = np.linspace(0, 10, 401)
SHAPES = (
    lambda x: x,
    lambda x: -((x - 0.4) ** 2) * 4,
    lambda x: np.sin(9 * x),
    lambda x: 1.0 * (x > 0.6),
    np.zeros_like,
)
TOLD = re.compile(
    rf"(?:goes from (?P<start>\S+) to (?P<end>\S+?),|is (?P<level>\S+) rather than (?P<base>\S+),"
    r"|missing \((?P<rows>\d+) rows\)).*"
    rf"(?:(?P<way>rises|falls|higher|lower) by (?:about )?(?P<size>{NUMBER})|no clear change|stays the same)"
    rf"(?: points)?(?: \((?P<low>{NUMBER}) to (?P<high>{NUMBER}))?"
)


def drawn_table(seed):
    """A seeded table, and a model that is right, too small, reversed or blind for each of its columns."""
    rng = np.random.default_rng(seed)
    n, is_chance, scale = int(rng.choice([150, 600])), seed % 3 == 0, 10.0 ** rng.integers(-3, 6)
    X = pd.DataFrame({"a": rng.random(n), "b": rng.random(n), "kind": rng.choice(list("pqr"), n)})
    X["twin"] = X["a"] + rng.normal(0, rng.choice([0.03, 1]), n)
    X.loc[rng.random(n) < rng.choice([0, 0.2]), "b"] = np.nan
    first, second = (SHAPES[index] for index in rng.integers(len(SHAPES), size=2))
    sizes, faults = rng.normal(size=4), rng.choice([1, 1, 1, 0.5, -1, 0], 4)

    def mean(rows, weights):
        terms = [first(rows["a"]), second(rows["b"].fillna(0.5)), rows["b"].isna(), rows["kind"] == "q"]
        total = np.array(terms, dtype=float).T @ weights
        return 1 / (1 + np.exp(-2 * total)) if is_chance else scale * total

    class Classifier:
        classes_ = np.array([0, 1])

        def predict_proba(self, rows):
            return np.stack([1 - (chance := mean(rows, sizes * faults)), chance], axis=1)

    y = (rng.random(n) < mean(X, sizes)) * 1 if is_chance else mean(X, sizes) + rng.normal(0, 0.3 * scale, n)
    model = Classifier() if is_chance else lambda rows: mean(rows, sizes * faults)
    return el.diagnose(model, X, y=None if seed % 7 == 6 else y), X


def check_sentence(sentence, contrast, factor, X):
    told = TOLD.search(sentence)
    if told["start"]:
        reach = (contrast.end - contrast.start) / 100
        assert [number(told["start"]), number(told["end"])] == pytest.approx(
            [contrast.start, contrast.end], abs=reach
        )
    elif told["rows"]:
        assert int(told["rows"]) == X[contrast.feature].isna().sum()
    else:
        assert (told["base"], told["level"]) == (contrast.start, contrast.end)
    assert ("in the model" in sentence) == (contrast.estimate is None)
    value = factor * (contrast.model if contrast.estimate is None else contrast.estimate)
    if told["way"]:
        assert (told["way"] in ("rises", "higher")) == (value > 0) and is_rounded(told["size"], abs(value))
    if contrast.estimate is not None:
        ends = [factor * contrast.lower, factor * contrast.upper]
        assert bool(told["way"]) == (ends[0] > 0 or ends[1] < 0)
        ends = sorted(map(abs, ends)) if told["way"] else ends
        assert is_rounded(told["low"], ends[0]) and is_rounded(told["high"], ends[1])


def check_step(sentence, contrast, factor):
    """The steps add up to the contrast, and so do the ends of their interval."""
    told = re.search(
        rf"on average ({NUMBER})(?: points)?(?: \((\S+) to (\S+)\))? per (unit|{NUMBER})", sentence
    )
    if told:
        steps = (contrast.end - contrast.start) / (1 if told[4] == "unit" else number(told[4]))
        whole = contrast.model if contrast.estimate is None else contrast.estimate
        ends = [] if contrast.estimate is None else sorted(map(abs, (contrast.lower, contrast.upper)))
        assert 1 < steps < 20
        assert all(map(is_rounded, told.groups(), factor * np.array([abs(whole), *ends]) / steps))
    return bool(told)


def check_badge(statement, ranked, sentence, factor):
    """Each badge against the words of its key, and against its entry's test."""
    contrast, entry, badge = statement.effect.lead, statement.effect.entry, statement.badge
    assert (badge == "model_only") == (contrast.estimate is None)
    if contrast.estimate is None:
        return
    is_inside = contrast.lower <= contrast.model <= contrast.upper
    is_near = is_inside or abs(contrast.model / contrast.estimate - 1) <= 0.15
    if "The model agrees" in sentence:
        assert badge == "agrees" and is_inside and contrast.lower * contrast.upper > 0
    if badge == "agrees":
        assert is_near
    if badge == "same_direction":
        assert contrast.model * contrast.estimate > 0 and not is_near
    if ranked.p_value < 0.05:
        assert badge != "unclear" and "may be chance" not in sentence
    else:
        assert badge not in ("agrees", "same_direction") and ranked.lower == 0
    if entry is not None and entry.verdict == "no_effect":
        assert badge == "none"
    if (
        badge in ("agrees", "same_direction")
        and contrast.move == "range"
        and contrast.lower * contrast.upper > 0
    ):
        assert check_step(sentence, contrast, factor)
    if told := re.search(f"(?:(larger|smaller) effect:|close, with|model's|gives) ({NUMBER})", sentence):
        assert is_rounded(told[2], factor * (contrast.model if told[2][0] in "+−" else abs(contrast.model)))
        assert told[1] is None or (told[1] == "larger") == (abs(contrast.model) > abs(contrast.estimate))


def check_files(report, narrator, lines, factor):
    """The downloads, the ranking's marks and the printed table have the result's numbers in its order."""
    ranking = report.importance.ranking
    sheets = overview(lines, narrator, Pictures("en")).chart.sheet, all_effects(report, narrator)
    ranked, every = (files(f'download="" href="{sheet.link}"')[""] for sheet in sheets)
    for sheet, results in ((ranked, ranking), (every, report.diagnosis.contrasts.entries)):
        for column, name in (("Data", "estimate"), ("Data, lower 95%", "lower"), ("Model", "model")):
            expected = factor * np.array([getattr(result, name) for result in results], dtype=float)
            np.testing.assert_allclose(
                sheet.get(column, np.nan), expected, atol=1e-9 * np.nanmax([1, *expected])
            )
    assert list(ranked["Feature"]) == [line.name for line in lines]
    printed = re.findall(r"^ *(a|b|kind|twin)\b[a-z, ]* ([\d,.]+) \(", repr(report), re.MULTILINE)
    assert [name for name, _ in printed] == [entry.features[0] for entry in ranking]
    assert all(is_rounded(size, entry.size) for (_, size), entry in zip(printed, ranking, strict=True))


@settings(max_examples=14)
@given(st.integers(0, 10_000))
def test_no_sentence_badge_or_file_contradicts_another(seed):
    diagnosis, X = drawn_table(seed)
    report = el.Report(diagnosis=diagnosis, model_name="", rows_given=0, versions={})
    factor = 100 if diagnosis.effects.quantity == "probability" else 1
    english, japanese = (Narrator(diagnosis, language) for language in LANGUAGES)
    for contrast in diagnosis.contrasts.entries:
        sentence = as_text(english.contrast(contrast, with_step=True), "en")
        check_sentence(sentence, contrast, factor, X)
        check_step(sentence, contrast, factor)
        translated = as_text(japanese.contrast(contrast, with_step=True), "ja")
        numbers = re.findall(NUMBER, sentence.replace("per unit", "per 1"))
        assert sorted(re.findall(NUMBER, translated)) == sorted(numbers)
        assert bool(re.search("上が|高く", translated)) == bool(re.search("rises|higher", sentence))
    lines = lines_of(report, english, ranking(diagnosis))
    for line, entry in zip(lines, diagnosis.importance.ranking, strict=True):
        (statement,) = line.statements
        sentence = as_text(english.answer(statement.effect), "en")
        assert all(re.search(rf"\b{name}\b", sentence) for name in entry.features)
        assert statement.effect.lead.move != "tail"
        check_badge(statement, entry, sentence, factor)
    check_files(report, english, lines, factor)


def summary(values, function, *, noise=None):
    X = pd.DataFrame({"x": values})

    def model(rows):
        return np.asarray(function(rows["x"]), dtype=float)

    y = None if noise is None else model(X) + np.random.default_rng(0).normal(0, noise, len(X))
    return Narrator(el.diagnose(model, X, y=y), "en").summaries()[0]


def test_a_line_has_its_slope_times_its_range():
    told = TOLD.search(sentence := summary(LINE, lambda x: -300 * x, noise=50))
    assert (told["start"], told["end"], told["way"]) == ("0.5", "9.5", "falls")
    assert number(told["low"]) <= 2700 <= number(told["high"]) and sentence.endswith("The model agrees.")
    assert re.search(r"on average (30|29)\d \(\d+ to \d+\) per unit", sentence)


@pytest.mark.parametrize("noise", [None, 0.1])
def test_peaks_are_named(noise):
    hours = np.tile(np.arange(24), 40)
    sentence = summary(
        hours, lambda x: 4 * np.exp(-((x - 8) ** 2) / 4) + 5 * np.exp(-((x - 16) ** 2) / 4), noise=noise
    )
    assert sentence.startswith("As x increases, the outcome peaks at 8 and 16, and dips at 12")


def test_dates_and_durations_keep_their_form():
    days = pd.date_range("2024-01-01", periods=201, tz="Asia/Tokyo")
    sentence = summary(days, lambda x: (x - days[0]).dt.days / 10)
    assert sentence == "As x goes from 2024-01-11 to 2024-07-09, the outcome rises by about 18 in the model."
    assert "from 0.5 hours to 9.5 hours" in summary(
        pd.to_timedelta(LINE, "h"), lambda x: x.dt.total_seconds()
    )


def test_a_flag_is_told_like_a_category():
    assert summary([0, 1] * 50, lambda x: 770 * x).startswith(
        "When x is 1 rather than 0, the outcome is higher by"
    )


def test_thousands_are_separated_except_in_years():
    assert value_texts([350, 1800], "en") == ["350", "1,800"]
    assert value_texts([1815, 2007], "en") == ["1815", "2007"]


@pytest.mark.parametrize(
    ("size", "text"),
    [(1234.5, "1,200"), (0.996, "1.0"), (0.0314, "0.031"), (99.6, "100"), (2.5e-9, "2.5e-09")],
)
def test_sizes_have_two_digits(size, text):
    assert size_text(size) == text


def test_japanese_has_spaces_around_latin_names_only():
    def told(name):
        return as_markup(say("unexpected", features=Name(name)), "ja")

    assert told("<温 度").startswith('<b class="name">&lt;温 度</b>で、モデル')
    assert told("heat").startswith('<b class="name">heat</b> で、モデル')
