"""CatBoost's splits on several categories at once get the values of the definition, from its trees."""

from functools import cache

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from numpy.testing import assert_allclose
from shapley_cases import defined_for
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tree_cases import awkward_table, target

import effectlens as el
from effectlens._analysis.explain import combining, members, values
from effectlens._data.intake import as_table
from effectlens._engines.tree.shapley import combined

X, SCORE = awkward_table(0, n=400)
X = X[["smooth", "tied", "flag", "level", "grade"]].assign(
    level=X.level.astype(object).fillna("none"), shop=np.arange(400) % 5
)
SCORE = SCORE + 3 * (X.level.isin(["a", "b"]) ^ (X.grade == 20)) * (X.shop > 1) * (1 + X.flag)
LABELS = ["flag", "level", "grade", "shop"]
# The last rows have a label that training never saw.
NEW = X[:60].assign(level=X.level[:60].where(np.arange(60) < 55, "new"))
ROWS = [0, int(NEW.smooth.isna().argmax()), 59]


def unfitted(family=CatBoostRegressor, **options):
    """So few trees combine columns only without the default penalty on the model's size."""
    small = {"iterations": 20, "depth": 5, "max_ctr_complexity": 4, "model_size_reg": 0, "random_strength": 0}
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return family(**small | quiet | options, cat_features=tuple(LABELS))


@cache
def fitted(kind="number", **options):
    family = CatBoostRegressor if kind == "number" else CatBoostClassifier
    return unfitted(family, **options).fit(X, target(SCORE.to_numpy(), kind))


@pytest.fixture(autouse=True)
def without_enumerating_predictions(monkeypatch):
    """That would be exact too, for so small a table."""
    monkeypatch.setattr(values, "_ENUMERATED", 0)
    monkeypatch.setattr(values, "_ENUMERATED_PER_ROW", 0)


def assert_exact(result, predict, table=NEW, background=None, weights=None):
    assert result.errors is None
    expected = defined_for(result, predict, as_table(table), background, weights)
    assert_allclose(result.estimates, expected, atol=1e-9)
    assert_allclose(result.actual.ravel(), predict(table.iloc[result.rows]).ravel(), atol=1e-9)


@pytest.mark.parametrize("engine", ["auto", "tree"])
@pytest.mark.parametrize("kind", ["number", "binary", "classes"])
def test_sums_are_exact(kind, engine):
    model, weights = fitted(kind), np.arange(60) % 4
    result = el.explain(model, NEW, ROWS, scale="link", engine=engine, sample_weight=weights)
    assert "target statistics combine" in result.engine_reason
    assert_exact(result, lambda rows: model.predict(rows, "RawFormulaVal"), weights=weights)


@pytest.mark.parametrize("group", [("level", "grade"), ("shop", "smooth"), ("level", "grade", "shop")])
def test_groups(group):
    features = [el.together(*group), *X.columns.difference(group)]
    assert_exact(el.explain(fitted(), NEW, ROWS, features), fitted().predict)


def test_a_model_whose_every_tree_combines():
    model = fitted().copy()
    model.shrink(2, 1)
    result = el.explain(model, NEW, ROWS)
    assert "target statistics combine" in result.engine_reason
    assert_exact(result, model.predict)


def test_after_steps_and_in_a_mean_of_models():
    steps = make_column_transformer(
        (StandardScaler(), ["tied"]), remainder="passthrough", verbose_feature_names_out=False
    )
    mean = VotingRegressor([("deep", unfitted()), ("flat", unfitted(depth=1))], weights=[2, 1])
    model = make_pipeline(steps.set_output(transform="pandas"), mean).fit(X, SCORE)
    assert_exact(el.explain(model, NEW, ROWS), model.predict)


def test_blocks_and_partitions_change_nothing(monkeypatch):
    whole = el.explain(fitted(), NEW, background=X)
    monkeypatch.setattr(combined, "_PAIRS", 1000)
    with dask.config.set({"effectlens.planning-rows": 100, "scheduler": "synchronous"}):
        parted = el.explain(fitted(), dd.from_pandas(NEW, 2), background=dd.from_pandas(X, 3))
    assert_allclose(parted.estimates, whole.estimates, atol=1e-9)


def test_costly_trees_get_a_sample_and_then_estimates(monkeypatch):
    monkeypatch.setattr(values, "_ALWAYS_WHOLE", 300)
    monkeypatch.setattr(members, "_MOST_BUSHY_WORK", 0)
    result = el.explain(fitted(), X, 0)
    assert result.rows_used == 256
    assert_exact(result, fitted().predict, X, result.background_rows)
    monkeypatch.setattr(combining, "_MOST_WORK", 0)
    result = el.explain(fitted(), X, 0)
    assert result.rows_used == 400 and result.errors.any()


def test_probabilities_are_estimated():
    model = fitted("binary")
    result = el.explain(model, NEW, ROWS)
    errors = result.estimates - defined_for(result, model.predict_proba, as_table(NEW))[..., 1:]
    assert result.errors.any() and np.sqrt(np.mean(errors**2)) < 0.02 * model.predict_proba(NEW)[:, 1].std()
