"""Sentences say what the curve does, and no more than its verdict allows."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import effectlens as el
from effectlens._messages import LANGUAGES, message
from effectlens._report.sentences import Narrator
from effectlens._report.wording import Name, as_markup, number_texts, say, size_text

LINE = np.linspace(0, 10, 401)


def sentence(diagnosis, feature, verdict="reliable", language="en", output=None):
    """Under the verdict given, so that no test depends on a threshold."""
    entry = replace(diagnosis.feature(feature, output=output), verdict=verdict, recommended="pd")
    return Narrator(diagnosis, language).effect(entry).in_language(language)


def diagnosed(values, function):
    return el.diagnose(lambda X: np.asarray(function(X["x"]), dtype=float), pd.DataFrame({"x": values}))


def numbers(text):
    return [float(found.replace(",", "")) for found in re.findall(r"-?\d[\d,]*(?:\.\d+)?", text)]


@pytest.mark.parametrize(("slope", "verb"), [(300, "rises"), (-0.002, "falls")])
def test_a_line_has_its_slope_times_its_range(slope, verb):
    text = sentence(diagnosed(LINE, lambda x: slope * x), "x")
    low, high, size = numbers(text)
    assert f"the prediction {verb} by about" in text
    assert 0.5 <= low < 1 and 9 < high <= 9.5
    assert size == pytest.approx(abs(slope) * (high - low), rel=0.03)


@pytest.mark.parametrize(("sign", "first", "then"), [(-1, "rises", "falls"), (1, "falls", "rises")])
def test_a_turn_is_told_with_both_of_its_legs(sign, first, then):
    text = sentence(diagnosed(LINE, lambda x: sign * (x - 4) ** 2), "x")
    low, high, before, turn, after = numbers(text)
    assert re.search(f"{first} by about .* then {then} by about", text)
    assert turn == pytest.approx(4, abs=0.15)
    assert (before, after) == pytest.approx(((low - 4) ** 2, (high - 4) ** 2), rel=0.05)


def test_a_step_is_placed_only_if_the_data_show_it():
    def step(X):
        return 5.0 * (X["x"] > 3)

    X = pd.DataFrame({"x": np.tile(np.arange(10), 40)})
    noise = np.random.default_rng(0).normal(0, 0.1, len(X))
    assert sentence(el.diagnose(step, X, y=step(X) + noise), "x").endswith("5.0, mostly between 3 and 4.")
    assert sentence(el.diagnose(step, X, y=X["x"] / 2 + noise), "x").endswith("rises by about 5.0.")


def test_thousands_are_separated_except_in_years():
    assert number_texts(np.array([350, 1800]), 3) == ["350", "1,800"]
    assert number_texts(np.array([1815, 2007]), 3) == ["1815", "2007"]


def test_a_wave_has_no_direction():
    diagnosis = diagnosed(LINE, lambda x: np.sin(2 * x))
    assert "goes up and down, and is about 2.0 higher" in sentence(diagnosis, "x")
    assert sentence(diagnosis, "x", "direction_only").endswith("in no single direction.")


def test_a_turn_that_the_data_do_not_show_is_not_told():
    X = pd.DataFrame({"x": LINE})
    y = LINE + np.random.default_rng(0).normal(0, 0.1, len(LINE))
    diagnosis = el.diagnose(lambda X: -((X["x"] - 6) ** 2), X, y=y)
    assert "then falls" not in sentence(diagnosis, "x", "direction_only")


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(
    ("values", "function", "size"),
    [
        (LINE, lambda x: 1000 * x, "8,"),
        (LINE, lambda x: -1000 * (x - 5) ** 2, ",000"),
        (["a", "b"] * 50, lambda x: 770 * (x == "b"), "770"),
    ],
)
def test_only_a_reliable_curve_gets_a_size(values, function, size, language):
    diagnosis = diagnosed(values, function)
    direction = "rises|falls|higher|lower|上が|下が|高く|低く"
    assert size in sentence(diagnosis, "x", "reliable", language)
    told = sentence(diagnosis, "x", "direction_only", language)
    assert re.search(direction, told) and not re.search("about|約", told)
    assert all(number <= 10 for number in numbers(told))
    for verdict in ("unreliable", "no_effect"):
        assert not re.search(rf"{direction}|\d", sentence(diagnosis, "x", verdict, language))


def test_levels_are_compared_and_a_rare_one_is_not_named():
    diagnosis = diagnosed(
        ["a", "b", "c"] * 99 + ["rare"], lambda x: x.map({"a": 1, "b": 6, "c": 2, "rare": 99})
    )
    assert sentence(diagnosis, "x") == "When x is b rather than a, the prediction is about 5.0 higher."


def test_dates_and_durations_keep_their_form():
    days = pd.date_range("2024-01-01", periods=201)
    text = sentence(diagnosed(days, lambda x: (x - days[0]).dt.days / 10), "x")
    low, high, size = re.fullmatch(r"As x goes from (\S+) to (\S+), .* about (.+)\.", text).groups()
    assert float(size) == pytest.approx((pd.Timestamp(high) - pd.Timestamp(low)).days / 10, abs=0.5)
    waits = diagnosed(pd.to_timedelta(LINE, "h"), lambda x: x.dt.total_seconds())
    assert re.search(r"from [\d.]+ hours to [\d.]+ hours", sentence(waits, "x"))


def test_probabilities_move_by_percentage_points_of_a_named_class():
    X = pd.DataFrame({"x": LINE})
    y = pd.Series(np.array(["low", "mid", "top"])[np.digitize(LINE, [3, 7])], name="band")
    model = LogisticRegression(C=0.001).fit(X, y)
    diagnosis = el.diagnose(model, X, y=y)
    for column, (output, verb) in {0: ("low", "falls"), 2: ("top", "rises")}.items():
        text = sentence(diagnosis, "x", output=output)
        low, high, size = numbers(text)
        ends = model.predict_proba(pd.DataFrame({"x": [low, high]}))[:, column]
        assert re.search(f"probability that band is “{output}” {verb} by about .* percentage points", text)
        assert size == pytest.approx(100 * abs(ends[1] - ends[0]), abs=1)
    assert "ポイント" in sentence(diagnosis, "x", language="ja", output="top")


def test_an_effect_of_being_missing_has_its_direction():
    diagnosis = diagnosed(np.where(np.arange(401) % 3, LINE, np.nan), lambda x: -5 * x.isna())
    entry = replace(diagnosis["x"], verdict="direction_only", reason=message("verdicts.only_missing"))
    assert Narrator(diagnosis, "en").effect(entry).endswith("when it is missing, the prediction is lower.")


def test_groups_get_directions_only(plant_report):
    narrator = Narrator(plant_report.diagnosis, "en")

    def told(feature, **changes):
        curves = [plant_report.grouped.curve(feature, "pd", group=group) for group in "AB"]
        return narrator.groups(replace(plant_report.diagnosis[feature], **changes), curves)

    assert [(curve.group, move) for curve, move in told("tilt")[1]] == [("A", "rises"), ("B", "falls")]
    assert told("speed") == ("In every group, as speed increases, the predicted output rises.", [])
    assert told("speed", verdict="unreliable") is None


@pytest.mark.parametrize(
    ("size", "text"),
    [(1234.5, "1,200"), (0.996, "1.0"), (0.0314, "0.031"), (99.6, "100"), (2.5e-9, "2.5e-09")],
)
def test_sizes_have_two_digits(size, text):
    assert size_text(size) == text


def test_japanese_has_spaces_around_latin_names_only():
    def told(name):
        return as_markup(say("not_alone", features=Name(name)), "ja")

    assert told("<温 度") == '<b class="name">&lt;温 度</b>の効果を単独で報告しないでください。'
    assert told("heat").startswith('<b class="name">heat</b> の効果')
