"""Table types, groups, weights, and arguments that cannot be used."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from datasets import product, unit_square
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression

import effectlens as el

ALL = ["pd", "ice", "ale", "marginal"]


def assert_same_numbers(left, right):
    for mine, theirs in zip(left.curves, right.curves, strict=True):
        assert_array_equal(mine.x, theirs.x)
        assert_allclose(mine.estimate, theirs.estimate, atol=1e-12)
        assert mine.missing == pytest.approx(theirs.missing)


@pytest.mark.parametrize("index", [np.zeros(200, int), np.random.default_rng(0).permutation(200)])
def test_the_index_means_nothing(index):
    X = unit_square().assign(g=np.arange(200) % 2)

    def run(X):
        return el.effects(product, X, methods=[*ALL, "observed"], y=product(X), by="g", sample_weight=X["z"])

    assert run(X.set_axis(index)) == run(X)


@pytest.mark.parametrize("model", [LGBMRegressor(n_estimators=20, verbose=-1), LinearRegression()])
def test_columns_are_matched_by_name(model):
    X = unit_square().rename(columns={"z": "z value"})
    model.fit(X, X["x"] - 3 * X["z value"])
    shuffled = X[["z value", "x"]].assign(extra="unused")
    assert_same_numbers(el.effects(model, shuffled), el.effects(model, X))
    assert el.effects(model, shuffled, 0).features == ("z value",)
    with pytest.raises(el.InputError, match=r"lacks.*'x'"):
        el.effects(model, shuffled.drop(columns="x"))
    unused = el.effects(model, shuffled.assign(extra=X["x"] ** 2), "extra")
    assert not unused.curve("extra", "pd").estimate.std() > 1e-12 and "does not use extra" in unused.notes[0]
    with pytest.raises(el.InputError, match="trained on 2 columns"):
        el.effects(model, np.ones((5, 3)))


@pytest.mark.parametrize(
    "convert", [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
)
def test_arrays_give_the_pandas_result(convert):
    X = unit_square().mask(lambda X: X < 0.3, 0)
    table = convert(X.to_numpy())

    def model(rows):
        assert type(rows) is type(table)
        dense = rows.toarray() if sparse.issparse(rows) else rows
        return dense[:, 0] * (1 + dense[:, 1])

    result = el.effects(model, table, methods=ALL)
    assert_same_numbers(result, el.effects(product, X, methods=ALL))
    assert result.curve(1, "pd") is result.curve("x1", "pd")


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_give_the_pandas_result(convert):
    k = np.arange(200)
    X = unit_square().assign(
        holes=np.where(k % 5, k / 7, np.nan).astype("float32"),
        whole=pd.Series(k, dtype="Int16").mask(k % 9 == 0),
        text=["a", "b", None, "a"] * 50,
        level=pd.Categorical(["u", "v"] * 100),
        flag=k % 3 == 0,
        day=[datetime.date(2024, 1, 1) + datetime.timedelta(days=int(d)) for d in k],
        time=pd.date_range("2024-01-01", periods=200, freq="h", tz="Asia/Tokyo"),
    )
    table = convert(X)

    def on_pandas(X):
        numbers = (
            X["holes"].fillna(-1).astype(float) + X["whole"].astype(float).fillna(-2) + X["time"].dt.hour
        )
        labels = (X["text"] == "b") + 2.0 * X["text"].isna() + (X["level"] == "v") * X["flag"]
        return product(X) * labels + numbers + pd.to_datetime(X["day"]).dt.day

    def on_native(rows):
        assert type(rows) is type(table)
        assert rows.schema == table.schema
        return on_pandas(rows.to_pandas())

    options = {"methods": ALL, "grid_resolution": 8, "by": "flag"}
    assert_same_numbers(el.effects(on_native, table, **options), el.effects(on_pandas, X, **options))


def test_a_polars_enum_keeps_its_order():
    X = pl.DataFrame({"x": pl.Series(["high", "low"] * 5, dtype=pl.Enum(["low", "high"]))})
    result = el.effects(
        lambda X: X["x"].to_physical(), X, methods=["pd", "observed"], y=pl.Series([1, 0] * 5)
    )
    assert [(list(c.x), c.estimate.tolist()) for c in result.curves] == [(["low", "high"], [0, 1])] * 2


def test_nothing_of_the_callers_is_touched():
    X = unit_square()
    before, state = X.copy(), np.random.get_state()[1].copy()  # noqa: NPY002

    def careless(X):
        X["z"] += 1
        return X["x"] * X["z"]

    assert_same_numbers(el.effects(careless, X, methods=ALL), el.effects(product, before, methods=ALL))
    pd.testing.assert_frame_equal(X, before)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_groups_with_a_missing_one():
    X = unit_square(201).assign(g=[0, 1, np.nan] * 67)
    result = el.effects(product, X, by="g", methods=ALL)
    assert (result.groups, result.features) == ((0, 1, "(missing)"), ("x", "z"))
    for index, group in enumerate(result.groups):
        curve = result.curve("x", "pd", group=group)
        assert_allclose(curve.estimate, curve.x * (1 + X["z"][index::3].mean()))
        assert_array_equal(result.curve("x", "ice", group=group).rows, np.arange(index, 201, 3))
    with pytest.raises(el.InputError, match="several groups"):
        result.curve("x", "pd")


def test_groups_from_quartiles_edges_and_labels():
    X = unit_square()
    for by, labels in [
        ("z", pd.qcut(X["z"], 4)),
        ({"z": [0, 0.3, 1]}, X["z"] > 0.3),
        (X["z"] > 0.6, X["z"] > 0.6),
    ]:
        result = el.effects(product, X, "x", by=by)
        slopes = [result.curve("x", "pd", group=group).slope() for group in result.groups]
        assert_allclose(slopes, 1 + X["z"].groupby(labels, observed=True).mean())
    assert el.effects(product, X, "x", by={"z": [0.25, 0.5]}).groups == ("<= 0.25", "(0.25, 0.5]", "> 0.5")


def test_empty_bins_do_not_shrink_a_small_groups_ale():
    result = el.effects(lambda X: 3 * X["x"], unit_square(), "x", by=np.arange(200) < 12)
    curve = result.curve("x", "ale", group=True)
    assert curve.slope() == pytest.approx(3)
    assert not curve.supported.all()


def test_a_group_without_the_middle_levels_still_spans_them():
    X = pd.DataFrame({"x": pd.Categorical(list("abcd") * 10, ordered=True)})
    result = el.effects(lambda X: X["x"].cat.codes, X, by=X["x"].isin(["a", "d"]))
    curve = result.curve("x", "ale", group=True)
    assert_allclose(curve.estimate, [-1.5, -0.5, 0.5, 1.5])
    assert curve.supported.tolist() == [True, False, False, True]


def test_weights_give_the_weighted_mean_of_ice():
    X = unit_square()
    weights = np.where(X["z"] > 0.5, 21, 1)
    result = el.effects(product, X, "x", methods=["pd", "ice"], sample_weight=weights)
    ice = result.curve("x", "ice").individual
    assert_allclose(result.curve("x", "pd").estimate, np.average(ice, axis=0, weights=weights))


def test_max_rows_is_a_seeded_sample_that_the_result_states():
    first, again, other = (el.effects(product, unit_square(), max_rows=50, random_state=s) for s in (1, 1, 2))
    assert first == again != other
    assert first.rows_used == 50
    assert "50 of the 200" in first.notes[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": unit_square()[:0]}, "no rows"),
        ({"X": unit_square().set_axis(["x", "x"], axis=1)}, "duplicate column names: 'x'"),
        ({"X": np.ones(5)}, "rows x columns"),
        ({"X": "data.csv"}, "Expected X"),
        ({"X": pl.DataFrame({"x": [1]}).lazy()}, "collect"),
        ({"features": "xx"}, "Did you mean 'x'"),
        ({"features": 7}, "position 7"),
        ({"features": []}, "empty"),
        ({"y": [1, 2]}, "y has length 2"),
        ({"sample_weight": [1, 2]}, "sample_weight has length 2"),
        ({"sample_weight": -np.ones(200)}, "negative"),
        ({"sample_weight": np.zeros(200)}, "Every sample_weight is 0"),
        ({"by": [1, 2]}, "by has length 2"),
        ({"by": {"z": [1, 0]}}, "increasing"),
        ({"methods": "pdp"}, "Did you mean 'pd'"),
        ({"methods": "observed"}, "y="),
        ({"grid": {"x": [np.nan]}}, "finite"),
        ({"grid": [1, 2]}, "mapping"),
        ({"X": unit_square().astype({"x": int}), "grid": {"x": [0.5]}}, "cannot hold"),
        ({"bins": 0}, "bins"),
        ({"percentiles": (5, 95)}, "percentiles"),
        ({"scale": "link"}, "no known link"),
        ({"engine": "tree"}, "cannot serve"),
        ({"output": "other"}, "Unknown output"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"model": 3}, "fitted model"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(el.InputError, match=cause):
        el.effects(**{"model": product, "X": unit_square(), **arguments})


@pytest.mark.parametrize(("holes", "expected"), [([np.nan], 5), ([None], -7), ([np.nan, None], -7)])
@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_a_missing_number_is_spelled_as_in_the_column(make, holes, expected):
    X = make({"x": [1.0, 2.0, 3.0, *holes]})
    result = el.effects(lambda X: pl.DataFrame(X)["x"].fill_nan(5).fill_null(-7), X)
    assert result.curve("x", "pd").missing == expected


@pytest.mark.parametrize(
    "convert", [lambda X: X, pl.DataFrame, lambda X: X.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_decimals_of_a_fixed_scale_get_points_that_they_can_hold(convert):
    X = convert(pa.table({"x": pa.array([Decimal(7 * k) / 100 for k in range(200)], pa.decimal128(6, 2))}))

    def doubled(X):
        return 2 * np.asarray(X["x"]).astype(float)

    curve = el.effects(doubled, X).curve("x", "pd")
    assert len(curve.x) == 100
    assert_allclose(curve.estimate, 2 * curve.x, rtol=1e-14)
    with pytest.raises(el.InputError, match="decimals with 2 places"):
        el.effects(doubled, X, grid={"x": [0.125]})


def test_a_level_named_like_the_missing_group_stays_apart():
    X = pd.DataFrame({"x": [1.0, 1.0], "z": [2.0, 5.0]})
    result = el.effects(product, X, "x", by=["(missing)", None])
    heights = {group: result.curve("x", "pd", group=group).estimate[0] for group in result.groups}
    assert heights == {"(missing)": 3, "((missing))": 6}


def test_a_models_predict_method_gets_its_columns_by_name():
    X = unit_square()
    model = LGBMRegressor(n_estimators=5, verbose=-1).fit(X, product(X))
    curve = el.effects(model.predict, X[["z", "x"]], "x", grid={"x": [0.9]}).curve("x", "pd")
    assert_allclose(curve.estimate, model.predict(X.assign(x=0.9)).mean())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": ["k", "z"]}, "by as one column, got 2"),
        ({"grid": {"k": [["a", "b"]]}}, "Unknown level of 'k'"),
        ({"y": pd.date_range("2024-01-01", periods=200)}, "numbers in y, got dates"),
    ],
)
def test_arguments_of_the_wrong_kind_are_named(options, cause):
    with pytest.raises(el.InputError, match=cause):
        el.effects(product, unit_square().assign(k=["a", "b"] * 100), **options)
