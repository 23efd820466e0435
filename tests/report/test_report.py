"""What a report holds, and the page that it writes."""

import csv
import html
import re
import subprocess
import sys
from dataclasses import replace

import datasets
import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import effectlens as el
from effectlens._analysis.score import measure
from effectlens._messages import catalogue
from effectlens._report.sentences import Narrator
from effectlens._report.summary import key_points
from effectlens._results import highlights
from effectlens._results.score import is_weak


def words(page):
    """What a reader sees, pictures included."""
    visible = re.sub(r"<(style|script)>.*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", re.sub("</?b( [^>]*)?>", "", visible))).split())


def table(rows=200, columns=2):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return X, pd.Series(X.to_numpy() @ np.arange(1.0, columns + 1) + rng.normal(0, 0.5, rows), name="y")


def test_the_first_screen_tells_sizes_and_cautions(plant_report, plant_page):
    page = plant_page
    summary = words(page[page.index('id="summary"') : page.index('id="ranking"')])
    low, high, size = map(
        float, re.search(r"speed goes from (\S+) to (\S+), .*? about (\d+)", summary).groups()
    )
    assert size == pytest.approx(3 * (high - low), abs=0.6)
    assert "When grade is high rather than low, the predicted output is about 2.0 higher." in summary
    assert len(re.findall("The effect of (tilt|line) on the predicted output depends on", summary)) == 1
    assert "No clear effect was found for dust." in summary
    assert set(plant_report.interactions.top_pairs(1)[0]) == {"line", "tilt"}
    assert [region.split_features for region in plant_report.regions["tilt"]] == [("line",)] * 2
    assert not re.search(r"\bel\.|\w=\)|by=|max_rows", words(page))


def test_json_gives_the_same_page_under_any_plot_style(plant_report, plant_page, tmp_path):
    plant_report.save(tmp_path / "report.json")
    loaded = el.load(tmp_path / "report.json")
    assert loaded == plant_report
    with matplotlib.rc_context({"axes.facecolor": "black", "font.size": 30}):
        loaded.save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == plant_page
    with pytest.raises(el.InputError, match=r"\.html"):
        plant_report.save(tmp_path / "report.docx")


def test_it_is_a_result_like_the_others(plant_report):
    frame = plant_report.to_frame()
    assert list(frame) == [*plant_report.diagnosis.to_frame(), "summary"]
    assert len(plant_report.plot("speed").axes) == 1
    assert "may have trained the model" in repr(plant_report) and "speed" in repr(plant_report)


def test_a_japanese_page_has_no_english_sentence(plant_report):
    seen = set(re.findall("[A-Za-z]{3,}", words(replace(plant_report, language="ja").to_html())))
    names = {*plant_report.diagnosis, "output", "low", "high", "plant", "ALE", "ICE", "RMSE"}
    assert seen - names - set(re.findall(r"\w+", " ".join(plant_report.versions))) == set()


def test_rewordings_replace_messages_that_exist():
    for topic in ("notes", "findings", "dask"):
        for key, sentence in catalogue("en", "report").items():
            if key.startswith(f"{topic}_"):
                original = catalogue("en", topic)[key.removeprefix(f"{topic}_")]
                assert set(re.findall(r"\{(\w+)", sentence)) <= set(re.findall(r"\{(\w+)", original))


def test_names_stay_text(hostile_report, tmp_path):
    page = hostile_report.to_html()
    assert "<img" not in page and page.count("</script>") == page.count("</title>") == 1
    assert all(name in words(page) for name in hostile_report.diagnosis)
    hostile_report.save(tmp_path / "report.csv")
    with (tmp_path / "report.csv").open(encoding="utf-8") as file:
        assert "'=1+1 {low}" in [row["feature"] for row in csv.DictReader(file)]


def test_the_score_is_held_out_only_after_refits():
    X, y = table()
    noise = pd.Series(np.random.default_rng(1).normal(size=len(y)))
    memoriser = DecisionTreeRegressor(random_state=0).fit(X, noise)
    given = el.report(memoriser, X, "x0", y=noise)
    assert (given.score.held_out, given.score.metrics["r2"]) == (None, 1)
    assert "Not known to be held out" in given.to_html()
    refitted = el.report(memoriser, X, "x0", y=noise, refits=2)
    assert (refitted.score.held_out, refitted.score.rows) == (True, 40)
    assert refitted.score.metrics["r2"] < 0
    page = refitted.to_html()
    assert "little better than a guess" in page and 'id="refits"' in page


def test_a_score_is_of_all_classes_on_the_response_scale():
    X, y = table()
    labels, weights = np.where(y > 0, "yes", "no"), np.arange(len(y)) % 3
    model = LogisticRegression(C=0.01).fit(X, labels)
    report = el.report(model, X, "x0", y=labels, sample_weight=weights, output="no", scale="link")
    probability = model.predict_proba(X)[:, 1]
    assert report.rows_given == len(X)
    assert dict(report.score.metrics) == pytest.approx(
        {
            "auc": metrics.roc_auc_score(labels, probability, sample_weight=weights),
            "accuracy": model.score(X, labels, weights),
            "log_loss": metrics.log_loss(labels, probability, sample_weight=weights),
        }
    )
    assert el.report(LinearSVC().fit(X, labels), X, "x0", y=labels, scale="link").score is None


def test_many_classes_are_scored_against_a_guess():
    truth = np.eye(3)[[0] * 8 + [1, 2]]
    shares = np.tile([0.8, 0.1, 0.1], (10, 1))
    guessed, learned = (
        measure(truth, predicted, None, classes=True, held_out=True)
        for predicted in (shares, (shares + truth) / 2)
    )
    assert dict(learned.baseline) == pytest.approx({"accuracy": 0.8, "log_loss": 0.639}, abs=1e-3)
    assert is_weak(guessed) and not is_weak(learned)


def test_the_first_screen_tells_the_class_that_can_be_told():
    X, y = table(columns=1)
    labels = np.digitize(y, [-0.5, 0.5])
    report = el.report(LogisticRegression().fit(X, labels), X, y=labels)
    first, second, third = report.diagnosis.entries
    entries = (
        replace(first, verdict="unreliable", importance=1.0),
        replace(second, verdict="no_effect", importance=0.0),
        replace(third, verdict="direction_only", importance=0.5, model_only=True),
    )
    diagnosis = replace(report.diagnosis, entries=entries)
    told = key_points(replace(report, diagnosis=diagnosis), Narrator(diagnosis, "en"))[0]
    assert told.entry.output == 2 and "could not be checked" in told.sentences[1]
    assert [entry.output for entry in highlights.detailed(diagnosis)] == [0, 2]


def test_a_fit_that_reuses_the_model_changes_no_curve():
    X, y = table()
    model = LinearRegression().fit(X, 10 * y)
    slope = model.coef_[0]
    report = el.report(model, X, y=y, by="x1", refits=2, fit=model.fit)
    assert report.diagnosis["x0"].slopes["pd"] == pytest.approx(slope)
    assert report.grouped.curve("x0", "pd", group=report.grouped.groups[0]).slope() == pytest.approx(slope)


def test_correlated_features_get_a_joint_curve():
    X, y = datasets.correlated(0.95, 0, n=1000)
    report = el.report(LinearRegression().fit(X, y), X, ["x1", "x2"], y=y)
    (group,) = report.correlated
    expected = {"x1": 1 - 2 * 0.95, "x2": 0.95 - 2}[group[0]]
    assert report.joints.curve(el.together(*group), "ale").slope() == pytest.approx(expected, abs=0.15)
    assert "moving along, the prediction falls by about" in words(report.to_html())


@pytest.mark.parametrize("with_y", [True, False])
def test_a_joint_size_that_the_data_do_not_confirm_is_not_told(with_y):
    X, y = datasets.correlated(0.95, 0, n=1000)
    report = el.report(lambda X: (X["x1"] - 2 * X["x2"]) / 2, X, ["x1", "x2"], y=y if with_y else None)
    assert "moving along, the prediction falls." in words(report.to_html())


@pytest.mark.parametrize(
    ("rows", "columns", "left_out", "language"),
    [(200, 1, "interactions_one", "en"), (6, 2, "interactions_unmeasured", "ja"), (1, 2, "nothing", "en")],
)
def test_a_part_that_cannot_be_computed_leaves_a_sentence(rows, columns, left_out, language):
    X, y = table(rows, columns)
    report = el.report(LinearRegression().fit(X, y), X, y=y, language=language)
    assert report.interactions is None
    assert catalogue(language, "report")[left_out] in words(report.to_html())


def test_a_model_that_refuses_a_combination_still_gets_its_report():
    X, _ = table()

    def fussy(rows):
        is_new = ~rows["x0"].isin(X["x0"]) & ~rows["x1"].isin(X["x1"])
        return (rows["x0"] * rows["x1"]).mask(is_new)

    report = el.report(fussy, X)
    assert report.pairs is None
    assert "The pictures of pairs are left out" in words(report.to_html())


def test_the_page_says_when_it_holds_single_rows(plant_report, plant_page):
    assert "holds no curves of single rows" in plant_page
    page = replace(plant_report, regions=None, grouped=None, pairs=None).to_html()
    assert "holds curves of single rows" in page and "Single rows (ICE)" in page


def test_a_wide_table_details_the_top_and_lists_the_rest(monkeypatch):
    monkeypatch.setattr(highlights, "MOST_DETAILED", 2)
    X, _ = table(60, 26)
    page = el.report(lambda X: X["x3"] + 2 * X["x4"], X).to_html()
    assert page.count("<tr data-verdict") == 26 and "2 of these 26" in page
    assert '<div class="scroll long"' in page[page.index('id="ranking"') : page.index('id="features"')]
    assert re.findall(r"<h3>.*</span> (\w+)</h3>", page) == ["x4", "x3"]


def test_a_faulty_model_is_a_caution_on_the_first_screen():
    X = datasets.unit_square()
    with pytest.warns(UserWarning, match="may be wrong"):
        page = el.report(lambda rows: rows["x"] - rows["x"].mean(), X, language="ja").to_html()
    assert page.count("この曲線は誤っている可能性があります") == 2


def test_importing_loads_no_heavy_library():
    heavy = {"matplotlib", "numba", "jinja2", "dask", "distributed"}
    code = f"import sys; from effectlens import *; print(*{heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []
