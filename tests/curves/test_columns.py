"""Ordinary columns that trip other tools."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from datasets import product, unit_square
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import effectlens as el

ALL = ["pd", "ice", "ale", "marginal"]
EFFECT = {"a": 0.0, "b": 4.0, "c": 1.0}


def checking_dtypes(model, like):
    def checked(X):
        assert X.dtypes.equals(like.dtypes)
        return model(X)

    return checked


@pytest.mark.parametrize("dtype", ["int64", "uint8", "Int64", "int32[pyarrow]", object])
def test_integers_keep_their_dtype(dtype):
    X = unit_square(250).assign(x=pd.Series(range(250)).astype(dtype))
    result = el.effects(checking_dtypes(product, X), X, "x", methods=ALL)
    curve = result.curve("x", "pd")
    assert curve.x.dtype.kind == "i"
    assert_allclose(curve.estimate, curve.x * (1 + X["z"].mean()))
    assert result.curve("x", "ale").slope() == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize("dtype", ["float32", "Float64", "double[pyarrow]"])
def test_points_are_the_values_that_the_model_saw(dtype):
    X = unit_square().astype({"x": dtype})
    curve = el.effects(checking_dtypes(lambda X: X["x"], X), X, "x").curve("x", "pd")
    assert_allclose(curve.estimate, curve.x, rtol=1e-13)


def test_decimals():
    X = pd.DataFrame({"x": [Decimal(k) / 8 for k in range(200)]})
    assert el.effects(lambda X: X["x"] * Decimal(2), X).curve("x", "pd").slope() == pytest.approx(2)


@pytest.mark.parametrize("dtype", ["float64", "Float64", "Int64"])
def test_missing_values_in_the_feature(dtype):
    X = unit_square()
    X["x"] = (X["x"] * 1000).round().mask(np.arange(200) < 40).astype(dtype)
    result = el.effects(lambda X: product(X).fillna(-7), X, "x", methods=ALL)
    complete = el.effects(product, X.dropna(), "x")
    assert_array_equal(result.curve("x", "pd").x, complete.curve("x", "pd").x)
    assert result.curve("x", "pd").missing == pytest.approx(-7)
    assert result.curve("x", "marginal").missing == pytest.approx(-7)
    ale = result.curve("x", "ale")
    assert_allclose(ale.estimate, complete.curve("x", "ale").estimate)
    assert (ale.count.sum(), ale.n_missing, ale.missing) == (160, 40, None)
    assert complete.curve("x", "pd").missing is None


def test_missing_values_in_another_column():
    X = unit_square()
    X.loc[:19, "z"] = np.nan
    curve = el.effects(lambda X: product(X.fillna(0)), X, "x").curve("x", "pd")
    assert_allclose(curve.estimate, curve.x * (1 + X["z"].fillna(0).mean()))


def test_infinite_values_are_left_out_of_grid_and_bins():
    X = unit_square()
    X.loc[:1, "x"] = [np.inf, -np.inf]
    result = el.effects(lambda X: np.tanh(X["x"]), X, "x", methods=ALL)
    assert all(np.isfinite(curve.x).all() and np.isfinite(curve.estimate).all() for curve in result.curves)
    assert "2 infinite" in result.notes[0]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_strings_with_a_missing_level(dtype):
    X = unit_square(201).assign(x=pd.Series(["b", None, "a"] * 67, dtype=dtype))
    model = checking_dtypes(lambda X: X["x"].astype(object).map(EFFECT).fillna(9), X)
    result = el.effects(model, X, "x", methods=ALL)
    for curve in result.curves:
        assert list(curve.x) == ["a", "b", None]
        assert_allclose(curve.estimate - curve.estimate[0], [0, 4, 9], atol=1e-12)
        assert curve.missing == curve.estimate[-1]


@pytest.mark.parametrize("missing", [None, np.nan])
def test_strings_through_a_one_hot_pipeline(missing):
    X = unit_square().assign(x=pd.Series(["a", "b", "c", missing] * 50, dtype=object))
    encoder = make_column_transformer((OneHotEncoder(), ["x"]), remainder="passthrough")
    model = make_pipeline(encoder, LinearRegression()).fit(X, X["x"].map(EFFECT).fillna(2) + X["z"])
    assert_allclose(el.effects(model, X).curve("x", "pd").estimate, np.array([0, 4, 1, 2]) + X["z"].mean())


@pytest.mark.parametrize("engine", ["auto", "predict"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_category_columns_with_boosters(library, engine):
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    X = unit_square(600).assign(x=pd.Categorical(list("abc") * 200, categories=["c", "unused", "a", "b"]))
    model = LGBMRegressor(verbose=-1) if library == "lightgbm" else XGBRegressor(enable_categorical=True)
    model.fit(X, X["x"].astype(object).map(EFFECT).astype(float))
    curve = el.effects(model, X, "x", engine=engine).curve("x", "pd")
    assert list(curve.x) == list("cab")
    assert_allclose(curve.estimate, [1, 0, 4], atol=0.01)


def test_ordered_categories_keep_their_order():
    levels = ["low", "medium", "high"]
    X = unit_square(201).assign(x=pd.Categorical(levels[::-1] * 67, categories=levels, ordered=True))
    for curve in el.effects(lambda X: X["x"].cat.codes, X, "x", methods=ALL).curves:
        assert list(curve.x) == levels
        assert_allclose(np.diff(curve.estimate), 1)


def test_the_only_column_is_categorical():
    X = pd.DataFrame({"x": list("abc") * 50})
    for curve in el.effects(lambda X: X["x"].map(EFFECT), X).curves:
        assert_allclose(curve.estimate - curve.estimate[0], [0, 4, 1], atol=1e-12)


def test_numbers_declared_categorical():
    X = unit_square().assign(x=np.arange(200) % 3 * 10)
    curve = el.effects(checking_dtypes(product, X), X, "x", categorical_features=["x"]).curve("x", "pd")
    assert (curve.kind, list(curve.x)) == ("category", [0, 10, 20])


@pytest.mark.parametrize("dtype", [bool, "boolean"])
def test_a_boolean(dtype):
    X = unit_square().assign(x=pd.Series(np.arange(200) % 3 == 0, dtype=dtype))
    for curve in el.effects(checking_dtypes(lambda X: 2 * X["x"] + X["z"], X), X, "x").curves:
        assert list(curve.x) == [False, True]
        assert curve.slope() == pytest.approx(2)


@pytest.mark.parametrize("value", [3.0, 3, "a"])
def test_a_constant_column(value):
    result = el.effects(product, unit_square().assign(c=value), methods=ALL)
    assert [len(result.curve("c", method).x) for method in ALL] == [1] * 4
    assert result.curve("c", "ale").estimate.tolist() == [0]
    assert result.curve("x", "pd").slope() == pytest.approx(1.5, abs=0.1)


def test_an_empty_column_is_skipped_and_has_only_its_missing_value_on_request():
    X = unit_square().assign(empty=np.nan)
    assert el.effects(product, X).features == ("x", "z")
    result = el.effects(product, X, "empty", methods=ALL)
    assert all(len(curve.x) == 0 for curve in result.curves)
    assert result.curve("empty", "pd").missing == pytest.approx(product(X).mean())


@pytest.mark.parametrize(("n", "zeros"), [(200, 0.96), (5000, 0.96), (5000, 0.9)])
def test_mostly_zeros(n, zeros):
    X = unit_square(n)
    X["x"] = np.concatenate([np.zeros(round(n * zeros)), np.linspace(0.1, 1, n - round(n * zeros))])
    result = el.effects(lambda X: np.sin(6 * X["x"]) + X["z"], X, "x")
    assert np.ptp(result.curve("x", "ale").estimate) == pytest.approx(2, abs=0.1)
    if zeros > 0.95:
        assert np.ptp(result.curve("x", "pd").estimate) == pytest.approx(2, abs=0.1)


DAYS = pd.date_range("2024-01-01", periods=200)


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.as_unit("ns"),
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.date,
        pd.array(DAYS.date, "date32[pyarrow]"),
    ],
)
def test_dates_rise_one_per_day(dates):
    X = unit_square().assign(x=dates)

    def days(X):
        assert type(X["x"].iloc[0]) is type(pd.Series(dates).iloc[0])
        times = pd.to_datetime(X["x"].astype(object), utc=True)
        return (times - pd.Timestamp("2024-01-01", tz="UTC")) / pd.Timedelta(days=1) + X["z"]

    result = el.effects(checking_dtypes(days, X), X, "x", methods=ALL)
    assert result.curve("x", "ale").x[0] == np.datetime64("2024-01-01")
    assert [result.curve("x", method).slope() for method in ALL] == pytest.approx([1] * 4, abs=0.01)


def test_durations_and_a_given_grid():
    X = pd.DataFrame({"x": pd.to_timedelta([*range(199), None], unit="h")})
    grid = {"x": [datetime.timedelta(days=1), datetime.timedelta(days=3)]}
    curve = el.effects(lambda X: (X["x"] / pd.Timedelta(hours=1)).fillna(-1), X, grid=grid).curve("x", "pd")
    assert (curve.estimate.tolist(), curve.missing, curve.slope()) == ([24, 72], -1, 24)


@pytest.mark.parametrize("outliers", [(1e6, 2e6), (-1e3, 1e9)])
def test_far_outliers_leave_the_bulk_unchanged(outliers):
    clean = unit_square(50_000)
    X = pd.concat([clean, pd.DataFrame({"x": outliers, "z": 0.5})])
    before, after = (el.effects(product, rows, "x", grid_resolution=5) for rows in (clean, X))
    for method in ("pd", "ale"):
        assert_allclose(after.curve("x", method).estimate, before.curve("x", method).estimate, atol=1e-3)
    assert "2 far outliers" in after.notes[0]


def test_a_long_smooth_tail_is_kept():
    X = pd.DataFrame({"x": np.random.default_rng(0).lognormal(0, 2, 20_000)})
    assert el.effects(lambda X: X["x"], X, methods="ale").curve("x", "ale").x[-1] == X["x"].max()


def test_an_id_is_skipped_unless_asked_for():
    X = unit_square(3000).assign(id=[f"k{k}" for k in range(2990)] + ["k2000"] * 10)
    automatic = el.effects(product, X, grid_resolution=3)
    assert automatic.features == ("x", "z")
    assert "id" in automatic.notes[0]
    asked = el.effects(product, X, "id")
    assert len(asked.curve("id", "pd").x) == len(asked.curve("id", "ale").x) == 100
    assert "k2000" in asked.curve("id", "pd").x


def test_integers_that_floats_would_merge_are_refused():
    X = unit_square().assign(code=2**60 + np.arange(200) % 3)
    assert "Skipped code" in el.effects(product, X).notes[0]
    with pytest.raises(el.InputError, match="too large to tell apart"):
        el.effects(product, X, "code")
    assert len(el.effects(product, X, "code", categorical_features=["code"]).curve("code", "pd").x) == 3


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "levels",
    [
        ["Jan", "February", "may", "Sept.", "DEC"],
        ["1月", "２月", "10月"],
        ["Mon", "Tues", "Thursday", "Sun"],
        ["月曜日", "火曜", "土", "日"],
        ["April", "Bob", "May"],
    ],
)
def test_months_and_weekdays_come_in_calendar_order(levels, dtype):
    X = pd.DataFrame({"when": pd.Series(levels[::-1] * 4, dtype=dtype), "x": 1.0})
    place = {level: float(index) for index, level in enumerate(levels)}
    curve = el.effects(lambda X: X["when"].astype(object).map(place), X, "when").curve("when", "pd")
    assert list(zip(curve.x, curve.estimate, strict=True)) == list(place.items())
    assert list(el.effects(lambda X: X["x"], X, "x", by="when").groups) == levels


def test_an_order_is_shown_and_never_reaches_the_model():
    X = pd.DataFrame({"size": pd.Categorical(["S", "M", "L", None] * 5), "x": 1.0})

    def model(X):
        assert not X["size"].cat.ordered
        return X["size"].cat.codes

    order = {"size": ["XS", "S", "M", "L"]}
    curve = el.effects(model, X, "size", order=order).curve("size", "pd")
    assert (list(curve.x), list(curve.estimate)) == (["S", "M", "L", None], [2, 1, 0, -1])
    assert el.effects(model, X, "x", by="size", order=order).groups[:3] == ("S", "M", "L")
    for wrong, cause in (
        ({"size": ["S", "m", "L"]}, "lacks 'M'"),
        ({"size": ["S", "M", "L", "S"]}, "'S' twice"),
        ({"x": [1]}, "holds numbers"),
        ({"sise": ["S"]}, "sise"),
        (["S", "M", "L"], "column: levels"),
    ):
        with pytest.raises(el.InputError, match=cause):
            el.effects(model, X, order=wrong)
