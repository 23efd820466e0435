"""Several models on one plan."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import effectlens as el
from effectlens._cli.main import run

SMALL = {"n_estimators": 15, "verbose": -1, "n_jobs": 1}


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 500
    X = pd.DataFrame({"x": rng.normal(size=n), "z": rng.uniform(size=n), "gap": rng.normal(size=n)})
    X["site"] = pd.Categorical(
        np.array(list("cadb"))[np.digitize(X["z"] + rng.normal(0, 0.3, n), [0.2, 0.5, 0.8])]
    )
    y = X["x"] * (1 + X["site"].cat.codes % 2) + 3 * X["z"] + rng.normal(0, 0.3, n)
    return X.assign(gap=X["gap"].mask(X["gap"] > 1)), y.rename("price")


@pytest.fixture(scope="module")
def models(table):
    X, y = table
    return {
        "all": LGBMRegressor(**SMALL).fit(X, y),
        "some": LGBMRegressor(**SMALL).fit(X[["site", "x"]], y),
        "line": LinearRegression().fit(X[["z", "x"]], y),
    }


@pytest.mark.parametrize("options", [{}, {"sample_weight": np.arange(500) % 3, "max_rows": 200}])
def test_each_curve_is_that_of_effects_and_an_unused_feature_is_flat(table, models, options):
    X, _ = table
    result = el.compare(models, X, **options)
    assert [own.engine for own in result.effects.values()] == ["tree", "tree", "predict"]
    for name, model in models.items():
        alone = el.effects(model, X, **options)
        for curve in alone.curves:
            compared = result.curve(name, curve.feature, curve.method)
            assert (
                compared.x.tolist()
                == curve.x.tolist()
                == result.curve("all", curve.feature, curve.method).x.tolist()
            )
            np.testing.assert_allclose(compared.estimate, curve.estimate, rtol=0, atol=1e-9)
        for feature in set(X) - set(alone.features):
            assert np.abs(result.curve(name, feature, "ale").estimate).max() < 1e-12
            assert np.ptp(result.curve(name, feature, "pd").estimate) < 1e-12
    assert "Model line: Does not use gap, site, so those curves are flat." in result.notes


@pytest.mark.parametrize("method", ["ale", "pd"])
def test_disagreement_is_the_typical_gap_between_the_furthest_two(table, method):
    X = table[0][["x", "z", "gap"]]
    slopes = {"a": 1, "b": 2, "c": -3}
    models = {
        name: lambda X, slope=slope: slope * X["z"] + X["x"] + 5 * slope for name, slope in slopes.items()
    }
    result = el.compare(models, X, methods=method)
    # PD's grid ends at the 5th and 95th percentile.
    assert result.disagreement["z"] == pytest.approx(5 * X["z"].std(), rel=0.01 if method == "ale" else 0.03)
    assert list(result.disagreement.items())[1:] == [("x", 0), ("gap", 0)]
    assert result.feature("z").furthest == ("b", "c")


def test_models_that_differ_only_in_missing_values_disagree(table):
    X, share = table[0][["gap"]], table[0]["gap"].isna().mean()
    result = el.compare([lambda X: X["gap"].fillna(0), lambda X: X["gap"].fillna(2)], X)
    assert result.disagreement["gap"] == pytest.approx(2 * np.sqrt(share * (1 - share)))


def test_a_derived_column_moves_for_the_model_that_has_it(table):
    X = table[0][["x"]].assign(square=lambda X: X["x"] ** 2)
    y = X["x"] + X["square"]
    models = {"bent": LinearRegression().fit(X, y), "straight": LinearRegression().fit(X[["x"]], y)}
    result = el.compare(models, X, derived={"square": "x ^ 2"})
    curve = result.curve("bent", "x", "pd")
    assert result.features == ("x",)
    np.testing.assert_allclose(curve.estimate, curve.x + curve.x**2, atol=1e-9)


def test_folds_are_drawn_as_a_range(table):
    X, y = table[0][["x", "z"]], table[1]
    folds = cross_validate(LinearRegression(), X, y, cv=3, return_estimator=True)
    result = el.compare(folds, X)
    assert result == el.compare(folds["estimator"], X) and result.names == (0, 1, 2)
    (band,) = (own for own in result.plot("x").axes[0].collections if own.get_label() == "_range")
    heights = [result.curve(name, "x", "ale").estimate for name in result.names]
    assert np.ptp(band.get_paths()[0].vertices[:, 1]) == pytest.approx(np.ptp(heights), rel=0.02)


def test_classes_without_labels_take_those_of_the_other_model(table):
    X, y = table[0][["x", "z"]], np.where(table[1] > 1.5, "high", "low")
    model = LGBMClassifier(**SMALL).fit(X, y)
    result = el.compare({"file": model.booster_, "wrapper": model}, X, output="high")
    assert result.outputs == ("high",) and max(result.disagreement.values()) == 0
    assert result.curve("file", "x", "ale").slope() > 0


def test_bad_input(table, models):
    X, y = table[0][["x", "z"]], table[1]
    line, two, three = (
        model.fit(X, target)
        for model, target in [
            (LinearRegression(), y),
            (LogisticRegression(), y > 1),
            (LogisticRegression(), np.digitize(y, [0, 2])),
        ]
    )
    counts = PoissonRegressor().fit(X, y.abs())
    for given, options, cause in [
        (line, {}, "a list of models, got LinearRegression"),
        ([line], {}, "two or more"),
        ({"fit_time": [], "score_time": []}, {}, "return_estimator=True"),
        ({"a": line, "b": two}, {}, "'a' gives plain numbers, and 'b' probabilities"),
        ({"a": two, "b": three}, {}, "'a' has False, True, and 'b' has 0, 1, 2"),
        ({"a": two, "b": counts}, {"scale": "link"}, "links differ"),
        ({"a": line, "b": models["all"]}, {}, "^With the model 'b': X lacks columns"),
        ([line, line], {"methods": "ice"}, "Unknown method"),
    ]:
        with pytest.raises(el.InputError, match=cause):
            el.compare(given, X, **options)


@pytest.mark.parametrize(("language", "title"), [("en", "Where the models"), ("ja", "食い違うところ")])
def test_it_saves_as_a_page_and_opens_again(table, models, tmp_path, language, title):
    result = el.compare(
        {"<b>$x$": models["all"], "_line": models["line"]}, table[0], ["gap", "site"], language=language
    )
    result.save(tmp_path / "page.html")
    result.save(tmp_path / "result.json")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert title in page and page.count('role="img"') == 3 and "<b>$x$" not in page and "&lt;b&gt;$x$" in page
    assert el.load(tmp_path / "result.json") == result == pickle.loads(pickle.dumps(result))
    assert result.to_frame()["model"].unique().tolist() == ["<b>$x$", "_line"]


def test_a_dask_frame_gives_the_same_curves(table, models):
    dd = pytest.importorskip("dask.dataframe")
    local, spread = (el.compare(models, X, ["z", "site"]) for X in (table[0], dd.from_pandas(table[0], 2)))
    np.testing.assert_allclose(spread.to_frame()["estimate"], local.to_frame()["estimate"], atol=1e-9)


def test_the_command_gives_each_saved_model_its_own_spelling(table, tmp_path, monkeypatch, capsys):
    catboost = pytest.importorskip("catboost")
    monkeypatch.chdir(tmp_path)
    X, y = table[0][["x", "site", "z"]].copy(), np.where(table[1] > 1.5, "high", "low")
    X.loc[::9, "site"] = np.nan
    filled = X[["site", "x"]].astype({"site": object}).fillna("missing")
    light = LGBMClassifier(**SMALL).fit(X, y)
    cat = catboost.CatBoostClassifier(10, verbose=0, cat_features=["site"], thread_count=1).fit(filled, y)
    light.booster_.save_model("light.txt")
    cat.save_model("cat.cbm")
    X.assign(grade=y, other=1).to_csv("data.csv", index=False)
    command = "compare data.csv --model light.txt --model cat.cbm --target grade --jobs 1 -o out.json"
    assert run(command.split()) == 0
    result = el.load("out.json")
    assert result.outputs == ("low",) and "No model uses 'other'." in capsys.readouterr().err
    for name, model, own in (("light", light, X), ("cat", cat, filled)):
        expected = el.effects(model, own, "site", methods="pd").curves[0].estimate
        np.testing.assert_allclose(result.curve(name, "site", "pd").estimate, expected, atol=1e-9)
    assert run(["compare", "data.csv", "--model", "light.txt", "--model", "light.txt"]) == 2


@pytest.fixture(scope="module")
def judged(table):
    X, y = table[0], table[1] + table[0]["gap"].isna()

    def truth(X):
        return X["x"] * (1 + X["site"].cat.codes % 2) + 3 * X["z"] + X["gap"].isna()

    models = {
        "bent": lambda X: truth(X) + 8 * (X["z"] - 0.5) ** 2 + 0.001 * X["x"],
        "true": truth,
        "blind": lambda X: truth(X) - X["gap"].isna() + (X["site"] == "b"),
    }
    return el.compare(models, X, y=y), models, y


def test_the_data_speak_against_the_model_that_is_wrong(table, judged):
    result, models, y = judged
    # The bend leaves the contrast from end to end as it is.
    behind = {"z": ("bent",), "gap": ("blind",), "site": ("blind",), "x": ()}
    assert {entry.feature: entry.behind for entry in result.entries} == behind
    assert [result.closest(feature) for feature in result.features] == [None] * 4
    pair = el.compare([models["blind"], models["bent"]], table[0], y=y, methods="pd")
    assert {own: pair.closest(own) for own in pair.features} == {"z": 0, "gap": 1, "site": 1, "x": None}
    with pytest.raises(el.InputError, match="y="):
        el.compare(models, table[0], "x").closest("x")


def test_each_contrast_is_that_of_contrasts(table, judged, tmp_path):
    result, models, y = judged
    alone = el.contrasts(models["blind"], table[0], y=y).to_frame()
    pd.testing.assert_frame_equal(result.contrasts["blind"].to_frame(), alone)
    missing = result.table().set_index("contrast").loc["missing vs present"]
    assert (float(missing["true"]), float(missing["blind"])) == (1, 0)
    result.save(tmp_path / "result.json")
    assert el.load(tmp_path / "result.json") == result
    assert "The data speak against bent" in result.to_html()


def test_the_data_have_their_interval_at_missing(judged):
    result = judged[0]
    (contrast,) = (own for own in result.contrasts["true"].entries if own.move == "missing")
    heights = [tuple(line.get_ydata()) for line in result.plot("gap").axes[0].lines]
    assert (contrast.lower, contrast.upper) in heights


def test_the_data_do_not_favour_a_model_for_blurring_real_steps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 10, 5000)})
    y = 0.3 * np.floor(X["x"]) + rng.normal(0, 0.5, len(X))
    smooth = make_pipeline(SplineTransformer(21, degree=1), LinearRegression()).fit(X, y)
    models = {"true": lambda X: 0.3 * np.floor(X["x"]), "smooth": smooth}
    assert el.compare(models, X, y=y).closest("x") != "smooth"
