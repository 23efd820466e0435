"""The engine changes speed, never the answer: not even where the answer is an error."""

import copy
import random
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    VotingRegressor,
)
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tree_cases import awkward_table, target

import effectlens as el
from effectlens._engines.tree.passes import Pass, Probe
from effectlens._engines.tree.ranking import rank_columns
from effectlens._models.libraries import Unsupported
from effectlens._models.trees import from_lightgbm, from_xgboost
from effectlens._models.trees.ensemble import flatten

X, SCORE = awkward_table(0, n=1000)
PLAIN = awkward_table(0, n=1000, missing=False, categories=False)[0].astype(float)
LABELLED = PLAIN.assign(level=X["level"].astype(object).fillna("none"))
# Not among the rows on which an import is checked.
RARE_ROW = 501
SMALL = {"n_estimators": 5, "n_jobs": 1}
CATBOOST = {"iterations": 10, "thread_count": 1, "verbose": 0, "allow_writing_files": False}


def outcome(model, table, engine, **options):
    try:
        result = el.effects(model, table, "tied", methods=("pd", "ale", "marginal"), engine=engine, **options)
    except el.ModelError as error:
        return str(error).partition("Stack trace")[0]
    return result.to_frame()["estimate"].to_numpy()


def assert_same_outcome(model, table, **options):
    ours, theirs = (outcome(model, table, engine, **options) for engine in ("auto", "predict"))
    if isinstance(theirs, str):
        assert isinstance(ours, str)
        assert ours.partition(":")[0] == theirs.partition(":")[0]
    else:
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    return theirs


@pytest.fixture(scope="module")
def models():
    unfitted = {
        "lightgbm": LGBMRegressor(**SMALL, verbose=-1),
        "xgboost": xgboost.XGBRegressor(**SMALL),
        "catboost": CatBoostRegressor(**CATBOOST),
        "forest": RandomForestRegressor(2, max_depth=5),
        "boosting": GradientBoostingRegressor(n_estimators=5),
        "histogram": HistGradientBoostingRegressor(max_iter=5),
    }
    fitted = {name: model.fit(PLAIN, SCORE) for name, model in unfitted.items()}
    return fitted | {"booster": fitted["xgboost"].get_booster()}


@pytest.mark.parametrize(
    "name", ["lightgbm", "xgboost", "booster", "catboost", "forest", "boosting", "histogram"]
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_one_odd_value_in_the_rows_or_the_grid(models, name):
    for column, value in [("smooth", np.nan), ("smooth", -np.inf), ("unused", np.inf), ("smooth", 1e300)]:
        table = PLAIN.copy()
        table.loc[RARE_ROW, column] = value
        result = assert_same_outcome(models[name], table)
        assert isinstance(result, str) or name != "boosting"
    assert_same_outcome(models[name], PLAIN, grid={"tied": [-1e300, 0, 1e300]})


def test_odd_labels():
    def with_label(label):
        table = LABELLED.copy()
        table.loc[RARE_ROW, "level"] = label
        return table

    as_category = {"level": "category"}
    boosted = xgboost.XGBRegressor(**SMALL, enable_categorical=True).fit(LABELLED.astype(as_category), SCORE)
    for label in ("bb", "zz"):
        assert_same_outcome(boosted, with_label(label).astype(as_category))
    light = LGBMRegressor(**SMALL, verbose=-1).fit(LABELLED.astype(as_category), SCORE)
    hashed = CatBoostRegressor(**CATBOOST, cat_features=["level"], one_hot_max_size=10).fit(LABELLED, SCORE)
    encoded = make_pipeline(OneHotEncoder(), RandomForestRegressor(2)).fit(LABELLED[["tied", "level"]], SCORE)
    for model, label in [(light, "a"), (boosted, "a"), (hashed, np.nan), (hashed, 1.5), (encoded, "zz")]:
        assert isinstance(assert_same_outcome(model, with_label(label)), str)


class Capped(LGBMRegressor):
    """Differs from its trees only far from the rows."""

    def predict(self, X, **options):
        return np.where(X["tied"] > 100, 0, super().predict(X, **options))


def patched():
    model = RandomForestRegressor(2).fit(PLAIN, SCORE)
    model.predict = lambda table: np.zeros(len(table))
    return model


UNSERVED = {
    "replaces the library's own predict": lambda: Capped(**SMALL, verbose=-1).fit(PLAIN, SCORE),
    "RandomForestRegressor replaces": patched,
    "linear models": lambda: LGBMRegressor(**SMALL, linear_tree=True, verbose=-1).fit(PLAIN, SCORE),
    "pred_early_stop": lambda: LGBMClassifier(**SMALL, pred_early_stop=True, verbose=-1).fit(
        PLAIN, target(SCORE, "binary")
    ),
    "init estimator": lambda: GradientBoostingRegressor(n_estimators=2, init=LinearRegression()).fit(
        PLAIN, SCORE
    ),
    "not a tree ensemble": lambda: xgboost.XGBRegressor(**SMALL, booster="gblinear").fit(PLAIN, SCORE),
    "a member is not a tree": lambda: VotingRegressor(
        [("trees", RandomForestRegressor(2)), ("line", LinearRegression())]
    ).fit(PLAIN, SCORE),
}


@pytest.mark.parametrize("reason", UNSERVED)
def test_what_cannot_be_served_says_why(reason):
    model, table = UNSERVED[reason](), PLAIN
    result = el.effects(model, table, "tied")
    assert result.engine == "predict"
    assert reason in result.engine_reason
    with pytest.raises(el.InputError, match=reason):
        el.effects(model, table, "tied", engine="tree")


def test_a_forest_with_splits_on_categories():
    if "categorical_features" not in RandomForestRegressor().get_params():
        pytest.skip("this version of scikit-learn has none")
    model = RandomForestRegressor(2, categorical_features=["level"]).fit(LABELLED, SCORE)
    assert "split on categories" in el.effects(model, LABELLED, "tied").engine_reason


def test_a_subclass_that_only_trains_differently_is_served():
    class Logged(RandomForestRegressor):
        def fit(self, X, y):
            return super().fit(X, np.arcsinh(y))

    assert el.effects(Logged(2).fit(PLAIN, SCORE), PLAIN, "tied").engine == "tree"


@pytest.mark.parametrize(
    "misread",
    [
        lambda trees: replace(trees, threshold=np.nextafter(trees.threshold, -np.inf)),
        lambda trees: replace(trees, missing_left=~trees.missing_left),
        lambda trees: replace(trees, value=trees.value * (1 + 1e-8)),
    ],
)
def test_a_misread_model_is_caught_though_no_row_shows_it(models, monkeypatch, misread):
    read, unread = from_lightgbm._trees, copy.deepcopy(models["lightgbm"])
    monkeypatch.setattr(from_lightgbm, "_trees", lambda *arguments: misread(read(*arguments)))
    assert "differ from its own predictions" in el.effects(unread, PLAIN, "tied").engine_reason


def test_several_quantiles_from_xgboost_which_may_cross():
    settings = {"objective": "reg:quantileerror", "quantile_alpha": [0.48, 0.5, 0.52]}
    assert_same_outcome(xgboost.XGBRegressor(**SMALL, **settings).fit(PLAIN, SCORE), PLAIN)


@pytest.mark.parametrize("engine", ["auto", "predict"])
def test_non_ascii_categories_warn_where_xgboost_misreads_them(engine, recwarn):
    table = PLAIN.assign(level=pd.Categorical(np.resize(list("あいうえお"), len(PLAIN))))
    model = xgboost.XGBRegressor(**SMALL, enable_categorical=True).fit(
        table, SCORE + table["level"].cat.codes
    )
    result = el.effects(model, table, "tied", engine=engine)
    faulty = from_xgboost.may_misread_labels(model)
    assert any("non-ASCII" in str(warning.message) for warning in recwarn) == faulty
    assert result.engine == ("predict" if faulty or engine == "predict" else "tree")


def damaged(text, rng):
    pieces = re.split(r"([ =\n])", text)
    odd = ["-1", "0", "1", "2", "7", "-40", "99999", "4294967295", "1e400", "nan", "0.5", "", "9" * 30, "1 1"]
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(pieces))
        pieces[at] = rng.choice(odd) if rng.random() < 0.7 else rng.choice(pieces)
    return "".join(pieces[: rng.randrange(len(pieces))] if rng.random() < 0.05 else pieces)


def test_damaged_lightgbm_text_is_refused_or_safe_to_walk():
    model = LGBMRegressor(n_estimators=3, num_leaves=8, min_data_per_group=3, verbose=-1).fit(X, SCORE)
    text, rng, walked = (
        model.booster_.model_to_string().partition("feature_importances")[0],
        random.Random(0),
        0,
    )
    assert "cat_threshold" in text
    for _ in range(2000):
        try:
            ensemble = flatten(from_lightgbm.parse(damaged(text, rng))[0], np.arange(X.shape[1]))
        except Unsupported:
            continue
        pending = [(root, 0) for root in ensemble.roots]
        for node, level in pending:
            source, left, right, first, stop = ensemble.nodes[node]
            assert node >= 0
            assert level <= ensemble.depth
            assert 0 <= first <= stop <= len(ensemble.values if source < 0 else ensemble.split_cuts)
            if source >= 0:
                low, high = ensemble.cut_bounds[[ensemble.fed_by(source).start, ensemble.fed_by(source).stop]]
                assert all(low <= cut < high for cut in ensemble.split_cuts[first:stop])
                pending += [(left, level + 1), (right, level + 1)]
        assert set(ensemble.outputs) <= set(range(ensemble.n_outputs))
        ranks = rank_columns(ensemble, np.tile(np.arange(-2.0, 5), (len(ensemble.columns), 1)), 7)
        probes = [Probe(source, ranks[[place]]) for place, source in enumerate(ensemble.sources)]
        assert np.isfinite(Pass(ensemble, probes).totals(ranks, None)).all()
        walked += 1
    assert 200 < walked < 1800
