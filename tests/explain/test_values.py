"""Contributions are the Shapley values of their definition, in the user's own variables."""

import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from scipy import sparse
from shapley_cases import by_definition, defined_for
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer
from sklearn.tree import DecisionTreeRegressor

import effectlens as el
from effectlens._analysis.explain import members, values
from effectlens._data.intake import as_table
from effectlens._engines.tree.shapley import counted

SMALL = {"n_estimators": 25, "num_leaves": 12, "min_child_samples": 5, "verbose": -1}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((300, 4)), columns=list("abcd"))
    X["kind"] = pd.Categorical(rng.choice(list("uvw"), 300))
    y = X.a + X.b * X.c + (X.kind == "u") * (1 + X.d) + rng.normal(0, 0.2, 300)
    return X, y, LGBMRegressor(**SMALL).fit(X, y)


def encoded(model):
    steps = make_column_transformer(
        (OneHotEncoder(), ["kind"]), (SplineTransformer(), ["a"]), remainder="passthrough"
    )
    return make_pipeline(steps, model)


def assert_adds_up(result, predicted, output=None):
    assert_allclose(result.contributions(output).sum(axis=1) + result.baseline(output), predicted, atol=1e-9)


@pytest.mark.parametrize("engine", ["auto", "tree", "predict"])
def test_weights_count_in_the_background_and_any_row_is_explained(data, engine):
    X, _, model = data
    weights = np.r_[0, np.random.default_rng(1).random(299)]
    result = el.explain(model, X, [7, 0, -1], sample_weight=weights, engine=engine)
    assert result.contributions().index.tolist() == [7, 0, 299] and result.errors is None
    assert_allclose(
        result.estimates, defined_for(result, model.predict, as_table(X), weights=weights), atol=1e-9
    )
    assert result.baseline() == pytest.approx(np.average(model.predict(X), weights=weights))
    assert result.values["a"].tolist() == X.a[[7, 0, 299]].tolist()


def test_counts_equal_the_rows_that_they_stand_for(data):
    X, _, model = data
    counts = np.arange(300) % 3
    raw = el.explain(model, X, background=X.loc[X.index.repeat(counts)])
    assert_allclose(el.explain(model, X, counts=counts).estimates, raw.estimates, atol=1e-9)


def test_groups_are_one_player_and_a_list_is_kept(data):
    X, _, model = data
    features = ["kind", el.together("c", "b"), "d", "a"]
    result = el.explain(model, X, [1, 2], features)
    assert list(result.contributions()) == features
    assert_allclose(result.estimates, defined_for(result, model.predict, as_table(X)), atol=1e-9)
    some = el.explain(model, X, [1, 2], ["d", "a"])
    assert_allclose(
        some.contributions(), el.explain(model, X, [1, 2]).contributions()[["d", "a"]], atol=1e-12
    )
    assert_adds_up(some, model.predict(X.iloc[[1, 2]]))


def test_duplicates_count_as_one_unless_they_are_listed(data):
    X, y, _ = data
    X = X.assign(twin=3 * X.a + 1, unused=0.0)
    model = LGBMRegressor(**SMALL, colsample_bytree=0.6).fit(X, y)
    result = el.explain(model, X, 3)
    assert result.features == (el.together("a", "twin"), "b", "c", "d", "kind", "unused")
    assert_allclose(result.estimates, defined_for(result, model.predict, as_table(X)), atol=1e-9)
    assert el.explain(model, X, 3, list(X)).features == tuple(X)


def test_dummies_and_derived_columns_are_their_variables(data):
    X, y, _ = data

    def engineered(rows):
        return pd.get_dummies(rows, dtype=int).assign(square=rows.a**2)

    model = LGBMRegressor(**SMALL).fit(wide := engineered(X), y)
    declared = {"one_hot": {"kind": ["kind_u", "kind_v", "kind_w"]}, "derived": {"square": "a ^ 2"}}
    expected = by_definition(
        lambda rows: model.predict(engineered(rows)), as_table(X), [4], range(300), [[0], [1], [2], [3], [4]]
    )
    for options in (declared, declared | {"engine": "predict"}, {}):
        assert_allclose(el.explain(model, wide, 4, **options).estimates, expected, atol=1e-9)


def test_linear_models_are_exact_at_any_size(data):
    X, y, _ = data
    for model in (
        encoded(LinearRegression()).fit(X, y),
        smf.ols("y ~ a + b * c + d + kind", X.assign(y=y)).fit(),
    ):
        result = el.explain(model, X, features=["a", el.together("b", "c"), "d", "kind"])
        assert result.errors is None
        expected = by_definition(model.predict, as_table(X), [0, 1], range(300), [[0], [1, 2], [3], [4]])
        assert_allclose(result.estimates[:2], expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["trees", "classes", "linear", "function", "few rows"])
def test_probabilities_add_up_and_are_within_their_errors(data, kind, monkeypatch):
    monkeypatch.setattr(values, "_ENUMERATED", 0)
    X, y, _ = data
    labels = np.digitize(y, [-0.5, 1]) if kind == "classes" else y > 1
    model = (encoded(LogisticRegression()) if kind == "linear" else LGBMClassifier(**SMALL)).fit(X, labels)
    rows = range(6 if kind != "few rows" else 1)
    called = (lambda rows: model.predict_proba(rows)[:, 1]) if kind in ("function", "few rows") else model
    result = el.explain(called, X, rows)
    kept = slice(None) if kind == "classes" else slice(1, 2)
    predicted = model.predict_proba(X)[:, kept]
    errors = result.estimates - defined_for(result, model.predict_proba, as_table(X))[..., kept]
    assert (np.sqrt(np.mean(errors**2, axis=(0, 1))) < 0.02 * predicted.std(axis=0)).all()
    assert 0.4 < np.sqrt(np.mean(errors**2) / np.mean(result.errors**2)) < 1.8
    for place, output in enumerate(result.outputs):
        assert_adds_up(result, predicted[rows, place], output)


@pytest.mark.parametrize("budget", [400, 5000])
def test_a_budget_is_kept(data, budget):
    X, _, model = data
    passed = []

    def counting(rows):
        passed.append(len(rows))
        return model.predict(rows.assign(d=0.0))

    result = el.explain(counting, X, range(10), budget=budget)
    assert sum(passed) <= budget and (result.background_rows is None) == (budget == 5000)
    assert_adds_up(result, counting(X[:10]))
    assert not result.contributions()["d"].any() and result.standard_errors()["a"].all()
    with pytest.raises(el.InputError, match="least that would do"):
        el.explain(counting, X, budget=budget)


def test_deep_trees_are_exact_for_a_stated_sample(data, monkeypatch):
    X, y = (
        pd.concat([data[0][list("abcd")]] * 4, ignore_index=True),
        np.tile(data[1], 4) + np.arange(1200) / 1e4,
    )
    X += np.random.default_rng(0).normal(0, 0.1, X.shape)
    model = RandomForestRegressor(3, random_state=0).fit(X, y)
    assert el.explain(model, X, 0).rows_used == 1200
    monkeypatch.setattr(members, "_MOST_BUSHY_WORK", 0)
    result = el.explain(model, X, [0, 9], engine="tree")
    assert result.rows_used == 256 and "sample of 256 (seed 0)" in result.notes[-1]
    expected = defined_for(result, model.predict, as_table(X), result.background_rows)
    assert_allclose(result.estimates, expected, atol=1e-9)


@pytest.mark.parametrize("depth", [30, 55])
def test_paths_longer_than_a_kernel_takes_at_once(depth, monkeypatch):
    """A chain gives a row the value of its first 1. Against a row of zeros, few players matter."""
    monkeypatch.setattr(counted, "_BATCH_CODES", 20)
    model = DecisionTreeRegressor().fit(
        np.eye(depth + 1, depth), np.r_[2.0 ** -np.arange(depth) * 2.0**depth, 0]
    )
    X = np.zeros((3, depth))
    X[0, [2, 20]] = X[1, [17, 25, depth - 1]] = 1
    assert model.get_depth() == depth
    result = el.explain(model, X, [0, 1], range(depth), background=X[2:], engine="tree")
    players = [[2], [17], [20], [25], [depth - 1]]
    expected = by_definition(model.predict, as_table(X), [0, 1], [2], players)
    assert_allclose(result.estimates[:, np.ravel(players)], expected, rtol=1e-9)
    assert np.count_nonzero(result.estimates) == 5


@pytest.mark.parametrize("engine", ["auto", "predict"])
def test_a_background_of_other_types_and_levels(data, engine):
    X, _, model = data
    X = X.assign(a=X.a.round())
    new = X.iloc[[5]].astype({"a": int}).assign(kind=lambda row: row.kind.cat.remove_unused_categories())
    result = el.explain(model, new, background=X[X.columns[::-1]], engine=engine)
    assert_allclose(result.estimates, el.explain(model, X, 5).estimates, atol=1e-9)
    assert result.reasons(5).set_index("feature")["value"]["kind"] == X.kind[5]


@pytest.mark.parametrize("convert", [np.asarray, pl.from_pandas, lambda X: sparse.csr_array(X.to_numpy())])
def test_other_tables(data, convert):
    X, y = data[0][list("abcd")], data[1]
    model = DecisionTreeRegressor(max_depth=5).fit(X if convert is pl.from_pandas else X.to_numpy(), y)
    found = [
        el.explain(model, convert(X), [2], background=convert(X[:40]), engine=e) for e in ("auto", "predict")
    ]
    assert_allclose(found[0].estimates, found[1].estimates, atol=1e-9)


@pytest.mark.parametrize("rows", [None, [290, 3]])
def test_a_dask_frame_equals_the_same_rows_in_memory(data, rows):
    import dask

    X, y, model = data
    frame, weights = dd.from_pandas(X, 3), np.arange(300) % 4
    classifier = LGBMClassifier(**SMALL).fit(X, y > 1)
    with dask.config.set({"effectlens.planning-rows": 100, "scheduler": "synchronous"}):
        result = el.explain(model, frame, rows, sample_weight=weights)
        chances = el.explain(classifier, frame, rows)
    local = el.explain(model, X, rows, sample_weight=weights)
    assert_allclose(result.estimates, local.estimates, atol=1e-9)
    assert result.rows.tolist() == local.rows.tolist() and (result.values["b"] == local.values["b"]).all()
    assert_adds_up(chances, classifier.predict_proba(X)[chances.rows, 1])
    assert chances.baseline() == pytest.approx(classifier.predict_proba(X)[:, 1].mean())


def test_a_column_that_is_no_feature_is_shown_if_the_model_reads_it(data):
    X = data[0][["a"]].assign(code=[f"n{row}" for row in range(300)])
    assert el.explain(lambda rows: rows.a, X, 0).features == ("a",)
    result = el.explain(lambda rows: rows.a + rows.code.str.len(), X, 0)
    assert result.contributions()["code"][0] == pytest.approx(2 - X.code.str.len().mean())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rows": 300}, "no row 300"),
        ({"rows": [1, 1]}, "twice"),
        ({"rows": "first"}, "positions in X"),
        ({"features": ["a", el.together("a", "b")]}, "'a' is in two"),
        ({"features": [("a", "b")]}, "together"),
        ({"features": ["e"]}, "'e'"),
        ({"background": lambda X: X.drop(columns="b").assign(e=1)}, "lacks 'b' and also has 'e'"),
        ({"background": lambda X: X.assign(a="x")}, "'a' is float64 in X"),
        ({"background": lambda X: X[:0]}, "background"),
        ({"background": lambda X: 100}, "background"),
    ],
)
def test_bad_input(data, options, cause):
    X, _, model = data
    with pytest.raises(el.InputError, match=cause):
        el.explain(
            model, X, **{name: given(X) if callable(given) else given for name, given in options.items()}
        )


def test_small_work_does_not_wait_for_the_compiler():
    code = """
import sys, effectlens as el
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor
X, y = load_diabetes(return_X_y=True)
assert el.explain(GradientBoostingRegressor(n_estimators=10).fit(X, y), X).engine == "tree"
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_too_many_values_are_refused_at_once():
    with pytest.raises(el.InputError, match="120,000,000 values"):
        el.explain(lambda rows: np.zeros((len(rows), 1000)), np.zeros((30_000, 4)))
