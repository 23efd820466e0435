"""What a report holds, and the page that it writes."""

import csv
import gzip
import re
import subprocess
import sys
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import datasets
import matplotlib
import numpy as np
import pandas as pd
import pytest
from page_reading import NUMBER, files, first_screen, for_readers, is_rounded, number, section, words
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import effectlens as el
from effectlens._analysis.score import measure
from effectlens._judgement import highlights
from effectlens._messages import catalogue
from effectlens._plots.forest import Estimates
from effectlens._plots.style import MODEL, Theme
from effectlens._report.page import page_style
from effectlens._report.pictures import Pictures
from effectlens._report.sheets import Sheet
from effectlens._results.score import is_weak


def table(rows=200, columns=2):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return X, pd.Series(X.to_numpy() @ np.arange(1.0, columns + 1) + rng.normal(0, 0.5, rows), name="y")


def test_the_first_screen_answers_with_numbers(plant_report, plant_page):
    screen = first_screen(plant_page)
    told = (
        r"speed goes from (\S+) to (\S+), output rises by \S+ \((\S+) to (\S+)\), or on average (3\.0|2\.9)"
    )
    start, end, low, high = map(number, re.search(told, screen).groups()[:4])
    assert low - 0.1 <= 3 * (end - start) <= high + 0.1
    assert re.search(r"When grade is \w+ rather than \w+, output is \w+ by (2\.0|1\.9)", screen)
    assert "the effect depends strongly on line" in screen and re.search(
        r"As dust goes [^A-Z]+ Little or none", screen
    )
    assert re.search(
        r"line = A: As tilt goes [^(]* rises by .* line = B: As tilt goes [^(]* falls by", screen
    )
    assert re.search(r"typically off by 0\.\d+; always guessing the average is off by \d", screen)
    assert set(plant_report.interactions.top_pairs(1)[0]) == {"line", "tilt"}
    assert [region.split_features for region in plant_report.regions["tilt"]] == [("line",)] * 2


def test_jargon_stays_under_the_analysts_fold(plant_page):
    jargon = r"\b(PD|ALE|ICE|RMSE|bins?|cent[re]+d|refits?|log loss|reference)\b|\bel\.|\w=\)|by=|max_rows"
    assert re.findall(jargon, words(for_readers(plant_page))) == []
    assert "PD" in words(plant_page)


@pytest.fixture(scope="module")
def loans():
    """Chances, with a spike at 0 and a missing value that matters more than any known one."""
    rng, n = np.random.default_rng(0), 2000
    X = pd.DataFrame({"years": rng.poisson(1.5, n), "income": rng.uniform(1, 9, n)})
    X["day"] = rng.choice(["Fri", "Mon", "Sun", "Wed"], n)
    X.loc[rng.random(n) < 0.2, "income"] = np.nan
    chance = 0.45 + 0.04 * X["years"] + 0.03 * X["income"].fillna(-8) + 0.1 * (X["day"] == "Sun")
    y = pd.Series(np.where(rng.random(n) < chance, "good", "bad"), name="loan")
    columns = make_column_transformer((OneHotEncoder(), ["day"]), remainder=SimpleImputer(add_indicator=True))
    report = el.report(make_pipeline(columns, LogisticRegression()).fit(X, y), X, y=y)
    return X, report, report.to_html()


def test_a_large_effect_of_being_missing_is_put_in_words(loans):
    X, report, page = loans
    contrast = report.diagnosis.contrasts.contrast("income", to="missing")
    told = f"income is missing \\({X['income'].isna().sum()} rows\\).*? “good” is lower by ({NUMBER}) points"
    assert is_rounded(re.search(told, first_screen(page))[1], -100 * contrast.estimate)
    drawn = files(page)["income.csv"].set_index("income").loc["(missing)"]
    assert list(drawn[:3]) == pytest.approx(
        [100 * contrast.estimate, 100 * contrast.lower, 100 * contrast.upper]
    )


def test_chart_table_and_file_show_the_same_numbers_in_points(loans):
    X, report, page = loans
    sheet, curve = files(page)["years.csv"], report.diagnosis.effects.curve("years", "reference")
    estimate, error = (
        np.interp(sheet["years"], curve.x, values) for values in (curve.estimate, curve.std_error)
    )
    assert list(sheet["Data"]) == pytest.approx(100 * estimate)
    assert list(sheet["Data, upper 95%"] - sheet["Data"]) == pytest.approx(196 * error, rel=1e-3)
    assert list(sheet["Rows"]) == [(X["years"] == value).sum() for value in sheet["years"]]
    shown = for_readers(section(page, "years"))
    cells = re.findall(f"</th><td>({NUMBER}) <small>", shown)
    assert len(cells) == len(sheet) and all(map(is_rounded, cells, sheet["Data"]))
    # The blue line's corners, read back through the labels of the axis.
    svg = shown[shown.index("<svg xmlns") :]
    ticks = re.findall(f'text-anchor: ?end[^>]* y="([\\d.]+)"[^>]*>({NUMBER})<', svg)
    slope = np.polyfit([float(y) for y, _ in ticks], [number(label) for _, label in ticks], 1)[0]
    line = re.search(r'<path d="([^"]+)"[^>]*fill: ?none; ?stroke: ?#0072b2', svg)[1]
    heights = slope * np.array(re.findall(r"[\d.]+", line)[1::2], dtype=float)[:5]
    assert heights - heights[0] == pytest.approx(list(sheet["Data"][:5] - sheet["Data"][0]), abs=0.2)


def test_levels_are_drawn_from_their_contrasts_in_calendar_order(loans):
    _, report, page = loans
    sheet = files(page)["day.csv"]
    assert [name[:3] for name in sheet["day"]] == ["Mon", "Wed", "Fri", "Sun"]
    every = files(page)["effects.csv"]
    contrasts = report.diagnosis.contrasts.entries
    assert sorted(every["Data"]) == pytest.approx(sorted(100 * entry.estimate for entry in contrasts))
    assert sorted(sheet["Data"]) == pytest.approx(sorted([0, *every["Data"][every["Feature"] == "day"]]))


def test_an_interval_that_leaves_the_ranking_is_marked(loans):
    _, report, _ = loans
    *first, last = report.importance.ranking
    importance = replace(report.importance, ranking=(*first, replace(last, upper=9.0)))
    diagnosis = replace(report.diagnosis, importance=importance)
    assert replace(report, diagnosis=diagnosis).to_html().count('<i class="interval cut-high"') == 1


def test_groups_are_named_and_get_intervals(plant_report, plant_page):
    for group, slope in (("A", 4), ("B", -4)):
        found = plant_report.group_contrasts.contrast("tilt", group=group)
        assert found.estimate == pytest.approx(slope * (found.end - found.start), abs=4 * found.std_error)
    assert set(files(plant_page)["tilt-groups.csv"]["Group"]) == {"line = A", "line = B"}
    every = files(plant_page)["effects.csv"]
    assert every["Group"].notna().sum() == len(plant_report.group_contrasts.entries)
    assert "the effect depends strongly on tilt" in words(section(plant_page, "line"))


def test_a_report_saved_by_0_1_0_still_has_its_page(tmp_path):
    saved = Path(__file__).parents[1] / "compatibility" / "Report-v1.json.gz"
    (tmp_path / "old.json").write_bytes(gzip.decompress(saved.read_bytes()))
    report = el.load(tmp_path / "old.json")
    screen = first_screen(report.to_html())
    assert "saved by an earlier version" in screen and re.search(r"by about \S+ .*in the model", screen)
    assert all(str(feature) in screen for feature in report.diagnosis)


def test_json_gives_the_same_page_under_any_plot_style(plant_report, plant_page, tmp_path):
    plant_report.save(tmp_path / "report.json")
    loaded = el.load(tmp_path / "report.json")
    assert loaded == plant_report
    with matplotlib.rc_context({"axes.facecolor": "black", "font.size": 30}):
        loaded.save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == plant_page
    with pytest.raises(el.InputError, match=r"\.html"):
        plant_report.save(tmp_path / "report.docx")


@pytest.mark.parametrize("step", [1, -1])
def test_a_chart_shows_nothing_of_the_one_before(step):
    rng, n = np.random.default_rng(0), 300
    X = pd.DataFrame(
        {
            "slanted": rng.choice([f"a_rather_long_name_{i}" for i in range(7)], n),
            "gaps": np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(size=n)),
            "upright": rng.choice([f"地域{i}" for i in range(30)], n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, n), "D"),
            "flag": rng.integers(0, 2, n),
            "far": 1e9 + rng.random(n),
        }
    )
    effects = el.effects(lambda X: X["gaps"].fillna(3) + X["flag"], X, methods="pd")
    theme = Theme({"pd": MODEL}, words={"method_pd": "PD", "column_pd": "PD"})

    def charts(pictures, name):
        curve, sheet = effects.curve(name, "pd"), Sheet(name, "en")
        yield pictures().curves([curve], effects.distribution(name), theme, name, name).svg
        series = [Estimates.exact(name, MODEL, curve.estimate)]
        yield pictures().forest(list(map(str, curve.x)), series, sheet, [], name).svg

    kept = Pictures("en", repeat(0))
    with page_style():
        for name in X.columns[::step]:
            assert list(charts(lambda: kept, name)) == list(charts(lambda: Pictures("en", repeat(0)), name))


def test_it_is_a_result_like_the_others(plant_report):
    frame = plant_report.to_frame()
    assert list(frame) == [*plant_report.diagnosis.to_frame(), "summary"]
    assert len(plant_report.plot("speed").axes) == 1
    assert "may have trained the model" in repr(plant_report) and "speed" in repr(plant_report)


def test_a_japanese_page_has_no_english_sentence(plant_report):
    seen = set(re.findall("[A-Za-z]{3,}", words(replace(plant_report, language="ja").to_html())))
    names = {*plant_report.diagnosis, "output", "low", "high", "plant", "refits", "expect"}
    names |= {"ALE", "ICE", "RMSE", "PNG", "SVG", "CSV"}
    assert seen - names - set(re.findall(r"\w+", " ".join(plant_report.versions))) == set()


def test_names_stay_text(hostile_report, hostile_page, tmp_path):
    page = hostile_page
    assert "<img" not in page and page.count("</script>") == page.count("</title>") == 1
    assert all(name in words(page) for name in hostile_report.diagnosis)
    assert "'=1+1 {low}" in set(files(page)["effects.csv"]["項目"])
    hostile_report.save(tmp_path / "report.csv")
    with (tmp_path / "report.csv").open(encoding="utf-8") as file:
        assert "'=1+1 {low}" in [row["feature"] for row in csv.DictReader(file)]


def test_the_score_is_held_out_only_after_refits():
    X, y = table()
    noise = pd.Series(np.random.default_rng(1).normal(size=len(y)))
    memoriser = DecisionTreeRegressor(random_state=0).fit(X, noise)
    given = el.report(memoriser, X, "x0", y=noise)
    assert (given.score.held_out, given.score.metrics["r2"]) == (None, 1)
    assert "If these 200 rows trained the model" in given.to_html()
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


def test_an_entry_has_a_sentence_for_each_class():
    X, y = table(600, columns=1)
    labels = pd.Series(np.array(["low", "mid", "top"])[np.digitize(y, [-0.5, 0.5])], name="band")
    page = el.report(LogisticRegression().fit(X, labels), X, y=labels).to_html()
    for name, told in zip(("low", "mid", "top"), ("falls by", "peaks at", "rises by"), strict=True):
        assert f"the chance that band is “{name}” {told}" in first_screen(page)
    assert len(files(page)["ranking.csv"]) == 1 and re.findall(r"band = (\w+)</h2>", page) == [
        "low",
        "mid",
        "top",
    ]


def test_a_fit_that_reuses_the_model_changes_no_curve():
    X, y = table()
    model = LinearRegression().fit(X, 10 * y)
    slope = model.coef_[0]
    report = el.report(model, X, y=y, by="x1", refits=2, fit=model.fit)
    assert report.diagnosis["x0"].slopes["pd"] == pytest.approx(slope)
    assert report.grouped.curve("x0", "pd", group=report.grouped.groups[0]).slope() == pytest.approx(slope)


@pytest.mark.parametrize(("rho", "is_one_entry"), [(0.95, True), (0.7, False)])
def test_correlated_features_get_a_joint_effect_from_the_data(rho, is_one_entry):
    X, y = datasets.correlated(rho, 0, n=1000)
    report = el.report(lambda X: (X["x1"] - 2 * X["x2"]) / 2, X, ["x1", "x2"], y=y)
    (group,) = report.correlated
    joint, slope = el.together(*group), {"x1": 1 - 2 * rho, "x2": rho - 2}[group[0]]
    assert report.joints.curve(joint, "ale").slope() == pytest.approx(slope / 2, abs=0.1)
    contrast = report.joint_contrasts.contrast(joint)
    assert contrast.estimate == pytest.approx(
        slope * (contrast.end - contrast.start), abs=3 * contrast.std_error
    )
    page = report.to_html()
    assert re.search(r"moving along, the outcome falls by [^A-Z]+ The model shows a smaller", words(page))
    assert ("x1 and x2" in set(files(page)["ranking.csv"]["Feature"])) == is_one_entry
    every = files(page)["effects.csv"].set_index("Feature")["Data"]
    assert every[", ".join(group)] == pytest.approx(contrast.estimate)


def test_hours_have_their_peaks_by_group_and_stay_apart_from_what_they_predict():
    rng, n = np.random.default_rng(0), 2400
    X = pd.DataFrame({"hour": np.arange(n) % 24, "workday": rng.integers(2, size=n)})
    X["season"] = rng.uniform(-1, 1, n)
    X["temp"] = 3 * X["season"] + 1.5 * np.sin(X["hour"] / 4) + rng.normal(0, 0.7, n)

    def demand(rows):
        morning, noon, evening = (np.exp(-((rows["hour"] - at) ** 2) / 4) for at in (8, 13, 18))
        return 20 * np.where(rows["workday"], morning + evening, noon) + rows["temp"]

    report = el.report(demand, X, ["hour", "workday", "temp"], y=demand(X) + rng.normal(size=n), by="workday")
    screen = first_screen(page := report.to_html())
    assert files(page)["hour-groups.csv"]["hour"].tolist() == 2 * list(range(24))
    assert re.search(r"workday = 0: [^.]* peaks at 13\. workday = 1: [^.]* peaks at 8 and 18,", screen)
    assert "the effect depends strongly on hour" in screen
    assert "hour" in report.diagnosis["temp"].partners and not re.search("As hour [^.]* moving along", screen)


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


def test_the_page_says_what_it_holds(plant_report, plant_page):
    assert "no figure for a level, group or cell of fewer than 5 rows" in plant_page
    older = replace(plant_report, fewest_rows=None).to_html()
    assert "may give away one row" in older and "fewer than 5 rows" not in older


def test_a_wide_table_lists_every_feature_and_details_the_largest():
    X, _ = table(60, 26)
    diagnosis = el.diagnose(lambda X: X["x3"] + 2 * X["x4"], X)
    ranking = highlights.ranking(diagnosis)
    detailed = [effect.feature for effect in highlights.detailed(ranking)]
    assert len(ranking["prediction"]) == 26 and len(detailed) == 20 and detailed[:2] == ["x4", "x3"]


def test_a_faulty_model_is_a_caution_on_the_first_screen():
    X = datasets.unit_square()
    with pytest.warns(UserWarning, match="may be wrong"):
        page = el.report(lambda rows: rows["x"] - rows["x"].mean(), X, language="ja").to_html()
    assert page.count("この曲線は誤っている可能性があります") == 2


@pytest.mark.parametrize(
    ("columns", "caution"), [(["a", "b"], "almost perfectly"), (["a", "late"], "almost exactly from late")]
)
def test_a_target_that_the_columns_give_away_is_a_caution_on_the_first_screen(columns, caution):
    y = np.arange(300) % 2
    X = pd.DataFrame(np.random.default_rng(0).normal(8 * y, size=(2, 300)).T, columns=["a", "b"])
    X = X.assign(late=1 - y)[columns]
    assert caution in first_screen(el.report(LogisticRegression().fit(X, y), X, y=y).to_html())


def test_importing_loads_no_heavy_library():
    heavy = {"matplotlib", "numba", "jinja2", "dask", "distributed"}
    code = f"import sys; from effectlens import *; print(*{heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []
