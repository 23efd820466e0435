"""`derived=`, `one_hot=` and `missing=`: curves of the variables behind a model's columns."""

import dask.dataframe as dd
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xgboost
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import effectlens as el

DECLARED = {
    "derived": {"age2": lambda X: X["age"] ** 2, "sin": "sin(2*pi*hour/24)", "cos": "cos(2*pi*hour/24)"},
    "one_hot": {"grade": ["b", "c"]},
    "missing": {"income": -999},
}
METHODS = ("pd", "ice", "ale", "marginal")


def engineered(real):
    angle = 2 * np.pi * real["hour"] / 24
    return pd.DataFrame(
        {
            "age": real["age"],
            "age2": real["age"] ** 2,
            "sin": np.sin(angle),
            "cos": np.cos(angle),
            "b": real["grade"] == "b",
            "c": (real["grade"] == "c").astype(int),
            "income": real["income"].fillna(-999),
        }
    )


@pytest.fixture(scope="module")
def case():
    random = np.random.default_rng(0)
    n = 1500
    levels = ["(baseline)", "b", "c"]
    real = pd.DataFrame(
        {
            "age": random.integers(20, 71, n),
            "hour": random.integers(0, 24, n),
            "grade": pd.Categorical(random.choice(levels, n), levels),
            "income": np.where(random.random(n) < 0.1, np.nan, random.uniform(0, 10, n)),
        }
    )
    X = engineered(real)
    y = 0.9 * X.age - 0.01 * X.age2 + 2 * X.sin + 2 * X.b + 5 * X.c + real.income.fillna(3)
    y += random.normal(0, 0.5, n)
    trees = lightgbm.LGBMRegressor(n_estimators=60, num_leaves=12, learning_rate=0.2, verbose=-1).fit(X, y)
    return real, X.assign(hour=real["hour"]), y, trees


def assert_same(result, expected):
    assert result.features == expected.features
    for curve in expected.curves:
        own = result.curve(curve.feature, curve.method, group=curve.group)
        assert list(own.x) == pytest.approx(list(curve.x))
        np.testing.assert_allclose(own.estimate, curve.estimate, atol=1e-8)
        assert own.missing == pytest.approx(curve.missing)


@pytest.mark.parametrize("engine", ["tree", "predict", "linear"])
def test_curves_equal_those_of_a_function_that_does_the_engineering(case, engine):
    real, X, y, model = case
    model = LinearRegression().fit(engineered(real), y) if engine == "linear" else model
    options = {"methods": METHODS, "grid_resolution": 12, "max_rows": 300}
    result = el.effects(model, X, engine=engine.replace("linear", "auto"), **options, **DECLARED)
    assert ("linear" in result.engine_reason) == (engine == "linear")
    assert_same(result, el.effects(lambda rows: model.predict(engineered(rows)), real, **options))


def test_age_and_its_square_are_one_arch(case):
    _, X, y, _ = case
    model = LinearRegression().fit(X[["age", "age2", "sin", "b", "c"]], y)
    curve = el.effects(model, X, "age", derived={"age2": "age^2"}, percentiles=(0, 1)).curve("age", "pd")
    assert curve.x[curve.estimate.argmax()] == pytest.approx(45, abs=1)
    assert np.ptp(curve.estimate) == pytest.approx(6.25, abs=0.6)


def test_dummies_are_one_category_and_the_hour_one_wave(case):
    _, X, _, model = case
    result = el.effects(model, X, **DECLARED)
    grade, hour = result.curve("grade", "pd"), result.curve("hour", "pd")
    assert list(grade.x) == ["(baseline)", "b", "c"]
    assert grade.centered().estimate == pytest.approx([0, 2, 5], abs=0.2)
    assert hour.estimate - hour.estimate.mean() == pytest.approx(2 * np.sin(np.pi * hour.x / 12), abs=0.25)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: pl.from_pandas(X),
        lambda X: dd.from_pandas(X, npartitions=3),
        lambda X: X.drop(columns=["age2", "cos"]),
        lambda X: X[X.columns[::-1]],
    ],
    ids=["polars", "dask", "computed here", "reordered"],
)
def test_every_kind_of_table_gives_the_same_curves(case, convert):
    _, X, _, model = case
    options = {"features": ["age", "hour", "income"], "by": "grade", **DECLARED}
    assert_same(el.effects(model, convert(X), **options), el.effects(model, X, **options))


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_an_array_is_declared_by_position(convert):
    x = np.linspace(-1, 1, 60)
    X = np.column_stack([x, x**2, np.arange(60) % 3 == 1, np.arange(60) % 3 == 2])
    model = LinearRegression().fit(X, X @ [1, 2, 3, 4])

    def square(rows):
        return (rows if isinstance(rows, np.ndarray) else rows.toarray())[:, 0] ** 2

    result = el.effects(model, convert(X), derived={1: square}, one_hot={"kind": [2, 3]})
    curve = result.curve(0, "pd")
    assert np.ptp(curve.estimate - curve.x - 2 * curve.x**2) < 1e-9
    assert result.curve("kind", "pd").centered().estimate == pytest.approx([0, 3, 4])


def test_a_column_from_several_sources_follows_each(case):
    _, X, y, _ = case
    X = X[["age", "b", "c"]].assign(both=X.age * X.c, again=X.age * X.c / 2)
    declared = {
        "derived": {"again": "both / 2", "both": lambda X: X.age * X.c},
        "one_hot": DECLARED["one_hot"],
    }
    result = el.effects(lambda rows: rows["again"], X, **declared)
    assert result.curve("age", "pd").slope() == pytest.approx(X.c.mean() / 2)
    assert result.curve("grade", "pd").estimate == pytest.approx([0, 0, X.age.mean() / 2])
    trees = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(X, y)
    assert "several features" in el.effects(trees, X, "grade", **declared).engine_reason


def test_a_column_that_was_saved_rounded_takes_the_branches_of_training(case):
    _, X, y, _ = case
    X = X[["hour", "sin"]].round(4)
    model = xgboost.XGBRegressor(n_estimators=10).fit(X[["sin"]], y)
    curve = el.effects(model, X, derived={"sin": "sin(2*pi*hour/24)"}).curve("hour", "pd")
    expected = pd.Series(model.predict(X[["sin"]])).groupby(X.hour).first()
    assert curve.estimate == pytest.approx(expected[curve.x].to_numpy(), abs=1e-4)


def test_what_if_and_refits_move_the_columns_that_follow(case):
    real, X, y, model = case
    changes = {"age": 60, "grade": "c", "income": None}
    changed = el.what_if(model, X, [4], changes=changes, **DECLARED).predictions["changed"]
    expected = model.predict(engineered(real.iloc[[4]].assign(age=60, grade="c", income=np.nan)))
    assert changed.tolist() == pytest.approx(expected)
    diagnosis = el.diagnose(model, X, ["grade", "age"], y=y, refits=2, **DECLARED)
    assert [entry.verdict for entry in diagnosis.entries] == ["reliable"] * 2


@pytest.mark.parametrize("kind", ["xgboost", "imputer", "whole numbers"])
def test_a_code_that_the_model_declares_is_missing(case, kind):
    real, X, _, _ = case
    X = X[["income", "age"]].astype(int) if kind == "whole numbers" else X[["income", "age"]]
    model = xgboost.XGBRegressor(missing=-999, n_estimators=30)
    if kind == "imputer":
        model = make_pipeline(SimpleImputer(missing_values=-999, add_indicator=True), LinearRegression())
    result = el.effects(model.fit(X, real.income.fillna(20)), X)
    curve = result.curve("income", "pd")
    assert curve.slope() == pytest.approx(1, abs=0.03)
    assert curve.missing == pytest.approx(20, abs=0.05)
    assert curve.n_missing == real.income.isna().sum()
    assert result.notes == ("The model reads -999 as missing, so income is shown that way.",)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"age2": 7}, {"derived": {"age2": "age^2"}}, "does not reproduce 'age2' in 1 row.*At row 1203"),
        ({"b": True, "c": 1}, {"one_hot": {"g": ["b", "c"]}}, "'b', 'c' are 1 together at row 1203"),
        ({"c": 2}, {"one_hot": {"g": ["b", "c"]}}, "'c' is 2 at row 1203"),
    ],
)
@pytest.mark.parametrize("on_dask", [False, True])
def test_a_row_that_is_not_as_declared_is_named(case, change, options, cause, on_dask):
    X, model = case[1].copy(), case[3]
    X.loc[1203, list(change)] = list(change.values())
    with pytest.raises(el.InputError, match=cause):
        el.effects(model, dd.from_pandas(X, npartitions=2) if on_dask else X, "age", **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"derived": {"centred": lambda X: X.age - X.age.mean()}}, "another value among other rows"),
        ({"derived": {"age2": lambda X: X.age2}}, "that column itself"),
        ({"derived": {"age2": lambda X: X["Age"]}}, "raised KeyError"),
        ({"derived": {"age2": "age^2", "age": "sqrt(age2)"}}, "come from each other"),
        ({"derived": {"age2": 2}}, "as a function"),
        ({"derived": {"age2": "agee^2"}}, "Did you mean 'age'"),
        ({"derived": {"age2": "print(age)"}}, "not arithmetic"),
        ({"derived": {"age2": "[age][0]"}}, "not arithmetic"),
        ({"derived": {"age2": "age +"}}, "not arithmetic"),
        ({"derived": {"age2": "age * 'a'"}}, "arithmetic on labels"),
        ({"derived": {"age2": "age^2"}, "features": "age2"}, "Ask for 'age'"),
        ({"one_hot": {"g": ["b", "c"]}, "features": "b"}, "Ask for 'g'"),
        ({"one_hot": {"age": ["b", "c"]}}, "name of one of the model's columns"),
        ({"one_hot": {"g": ["b"], "h": ["b"]}}, "named already"),
        ({"one_hot": ["b", "c"]}, "Expected one_hot as"),
        ({"missing": {"income": "none"}}, "as one number"),
    ],
)
def test_a_declaration_that_cannot_hold_is_refused(case, options, cause):
    with pytest.raises(el.InputError, match=cause):
        el.effects(case[3], case[1], **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a.b^2 + 2^-1", [-0.5, -15.5]),
        ("`floor area` / max(a.b, 2) * 1e1", [50, 50]),
        ("(kind == 'x^y') * log1p(面積) + (a.b > 2)", [np.log(2), 1]),
    ],
)
def test_arithmetic(text, expected):
    X = pd.DataFrame({"a.b": [1, 4], "floor area": [10, 20], "kind": ["x^y", None], "面積": [1.0, 2.0]})
    result = el.what_if(lambda rows: rows["new"], X, [0, 1], "a.b", derived={"new": text})
    assert result.predictions["actual"].tolist() == pytest.approx(expected)
