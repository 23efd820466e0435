"""Random small models of every library and mode: the tree engine equals the predict engine."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost as xgb
from catboost import CatBoost, CatBoostClassifier, CatBoostRegressor
from sklearn import ensemble, tree
from tree_cases import assert_engines_agree, awkward_table, target

FLOAT32 = 2e-5
SCALES = ("response", "link")


def numbered(cases):
    """Each case gets its own seed, and with it its own data, weights and groups."""
    return [pytest.param(seed, *case, id=f"{seed}-{case[0]}") for seed, case in enumerate(cases)]


def lightgbm_model(kind, **settings):
    family = lgb.LGBMClassifier if kind in ("binary", "classes") else lgb.LGBMRegressor
    small = {"n_estimators": 6, "num_leaves": 12, "min_child_samples": 3, "min_data_per_group": 3}
    return family(**small | settings, cat_smooth=1, n_jobs=1, verbose=-1)


def xgboost_model(kind, **settings):
    family = xgb.XGBClassifier if kind in ("binary", "classes") else xgb.XGBRegressor
    small = {"n_estimators": 5, "max_depth": 4, "enable_categorical": "tree_method" not in settings}
    return family(**small | settings, n_jobs=1)


def catboost_model(kind, **settings):
    family = CatBoostClassifier if kind in ("binary", "classes") else CatBoostRegressor
    small = {"iterations": 8, "depth": 4, "learning_rate": 0.3, "one_hot_max_size": 10}
    return family(**small | settings, thread_count=1, verbose=0, allow_writing_files=False)


@pytest.mark.parametrize(
    ("seed", "kind", "settings"),
    numbered(
        [
            ("real", {}),
            ("real", {"zero_as_missing": True}),
            ("real", {"use_missing": False, "max_cat_to_onehot": 10}),
            ("real", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}),
            ("real", {"reg_sqrt": True}),
            ("real", {"objective": "quantile", "categorical_column": [3, 7]}),
            ("real", {"min_child_samples": 1000}),
            ("positive", {"objective": "tweedie"}),
            ("binary", {"sigmoid": 0.5}),
            ("binary", {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
            ("classes", {}),
            ("classes", {"objective": "multiclassova"}),
        ]
    ),
)
@pytest.mark.filterwarnings("ignore:.*categorical_")
def test_lightgbm(seed, kind, settings):
    X, score = awkward_table(seed)
    model = lightgbm_model(kind, **settings).fit(X, target(score, kind))
    assert_engines_agree(model, X, seed=seed)
    assert_engines_agree(model.booster_, X, seed=seed + 1, scale=SCALES[seed % 2])


@pytest.mark.parametrize(
    ("seed", "kind", "settings"),
    numbered(
        [
            ("real", {}),
            ("real", {"booster": "dart", "rate_drop": 0.5, "max_cat_to_onehot": 10}),
            ("real", {"num_parallel_tree": 3, "subsample": 0.7}),
            ("real", {"objective": "reg:absoluteerror"}),
            ("real", {"tree_method": "exact", "gamma": 5}),
            ("real", {"missing": 0.0}),
            ("positive", {"objective": "count:poisson"}),
            ("binary", {"base_score": 0.2}),
            ("binary", {"objective": "binary:logitraw"}),
            ("classes", {}),
            ("classes", {"objective": "multi:softmax"}),
            ("targets", {}),
            ("targets", {"multi_strategy": "multi_output_tree"}),
        ]
    ),
)
def test_xgboost(seed, kind, settings):
    numeric_only = {"tree_method", "missing", "multi_strategy"} & set(settings)
    X, score = awkward_table(seed, categories=not numeric_only)
    model = xgboost_model(kind, **settings).fit(X, target(score, kind))
    assert_engines_agree(model, X, seed=seed, tolerance=FLOAT32)
    assert_engines_agree(model.get_booster(), X, seed=seed + 1, tolerance=FLOAT32, scale=SCALES[seed % 2])


@pytest.mark.parametrize(
    ("seed", "kind", "settings"),
    numbered(
        [
            ("real", {}),
            ("real", {"nan_mode": "Max", "grow_policy": "Lossguide"}),
            ("real", {"loss_function": "RMSEWithUncertainty"}),
            ("positive", {"loss_function": "Poisson", "learning_rate": 0.05}),
            ("binary", {"model_shrink_rate": 0.1}),
            ("classes", {"grow_policy": "Depthwise"}),
            ("classes", {"loss_function": "MultiClassOneVsAll"}),
            ("targets", {"loss_function": "MultiRMSE"}),
        ]
    ),
)
def test_catboost(seed, kind, settings):
    X, score = awkward_table(seed)
    X["level"] = X["level"].astype(object).fillna("なし").astype("category" if seed % 2 else object)
    model = catboost_model(kind, cat_features=["level", "grade", "flag"], **settings)
    model.fit(X, target(score, kind))
    X["level"] = X["level"].astype(object).replace("b", "unseen").astype(X["level"].dtype.name)
    assert_engines_agree(model, X, seed=seed, scale=SCALES[seed in (3, 6)])


def test_catboost_from_a_file_with_a_scale(tmp_path):
    X, score = awkward_table(0, categories=False)
    model = catboost_model("real").fit(X, score)
    model.set_scale_and_bias(0.5, [3.0])
    model.save_model(tmp_path / "model.cbm")
    assert_engines_agree(CatBoost().load_model(tmp_path / "model.cbm"), X)


@pytest.mark.parametrize(
    ("seed", "kind", "model"),
    numbered(
        [
            ("real", tree.DecisionTreeRegressor()),
            ("classes", tree.DecisionTreeClassifier()),
            ("targets", tree.ExtraTreeRegressor()),
            ("targets", ensemble.RandomForestRegressor(3)),
            ("binary", ensemble.RandomForestClassifier(4, class_weight="balanced")),
            ("classes", ensemble.ExtraTreesClassifier(3, min_samples_leaf=3)),
            ("real", ensemble.GradientBoostingRegressor(n_estimators=5, loss="huber")),
            ("real", ensemble.GradientBoostingRegressor(n_estimators=20, init="zero", n_iter_no_change=1)),
            ("binary", ensemble.GradientBoostingClassifier(n_estimators=5, loss="exponential")),
            ("classes", ensemble.GradientBoostingClassifier(n_estimators=3)),
            ("real", ensemble.HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=3)),
            ("positive", ensemble.HistGradientBoostingRegressor(max_iter=5, loss="poisson")),
            ("binary", ensemble.HistGradientBoostingClassifier(max_iter=8, early_stopping=True)),
            ("classes", ensemble.HistGradientBoostingClassifier(max_iter=3)),
        ]
    ),
)
def test_scikit_learn(seed, kind, model):
    name = type(model).__name__
    X, score = awkward_table(
        seed, missing=not name.startswith("Gradient"), categories=name.startswith("Hist")
    )
    model.set_params(random_state=seed).fit(X, target(score, kind))
    for scale in SCALES:
        assert_engines_agree(model, X, seed=seed + len(scale), scale=scale, tolerance=1e-9)


def test_a_forest_with_several_class_targets():
    X, score = awkward_table(1, categories=False)
    y = np.column_stack([target(score, "classes"), target(score, "binary")])
    assert_engines_agree(ensemble.RandomForestClassifier(3, random_state=0).fit(X, y), X)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(("kind", "output"), [("binary", 0), ("classes", 1)])
def test_one_chosen_output(kind, output, scale):
    X, score = awkward_table(2, categories=False)
    y = target(score, kind)
    boosted = lightgbm_model(kind).fit(X, y)
    for model in (boosted, boosted.booster_, ensemble.RandomForestClassifier(3, random_state=0).fit(X, y)):
        assert_engines_agree(model, X, seed=1, output=output, scale=scale)


def test_early_stopping_uses_the_trees_that_predict_uses():
    X, score = awkward_table(3)
    held_out = [(X[200:], np.random.default_rng(0).permutation(score[200:]))]
    booster = lgb.train(
        {"verbose": -1, "num_threads": 1, "early_stopping_round": 3},
        data := lgb.Dataset(X[:200], score[:200]),
        valid_sets=[lgb.Dataset(*held_out[0], reference=data)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    assert_engines_agree(booster, X)
    model = xgboost_model("real", n_estimators=50, early_stopping_rounds=3)
    model.fit(X[:200], score[:200], eval_set=held_out, verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_engines_agree(model, X, tolerance=FLOAT32)
    assert_engines_agree(model.get_booster(), X, tolerance=FLOAT32)


TABLES = {
    "float64": lambda X: X.to_numpy(float),
    "float32": lambda X: X.to_numpy(np.float32),
    "large integers": lambda X: (X.fillna(0).to_numpy(float) * 10).astype(np.int64) + 2**25,
    "sparse": lambda X: scipy.sparse.csr_matrix(X.fillna(0).to_numpy(float)),
    "nullable": lambda X: X.astype({"smooth": "Float64", "whole": "Int64"}),
    "polars": lambda X: pl.from_pandas(X.drop(columns="flag")),
    "pyarrow": lambda X: pa.Table.from_pandas(X.drop(columns="flag")),
}


@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost", "forest"])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_every_kind_of_table(library, form):
    frame, score = awkward_table(4, n=120, categories=False)
    X = TABLES[form](frame)
    makers = {"lightgbm": lightgbm_model, "xgboost": xgboost_model, "catboost": catboost_model}
    model = (
        makers[library]("real") if library in makers else ensemble.RandomForestRegressor(2, random_state=0)
    )
    try:
        model.fit(X, score).predict(X)
    except Exception:
        pytest.skip(f"this version of {library} does not take such a table")
    assert_engines_agree(model, X, seed=4, tolerance=FLOAT32 if library == "xgboost" else 1e-9)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "histogram"])
def test_categories_in_another_order_or_fewer(library):
    X, score = awkward_table(5)
    makers = {"lightgbm": lightgbm_model, "xgboost": xgboost_model}
    model = (
        makers[library]("real") if library in makers else ensemble.HistGradientBoostingRegressor(max_iter=5)
    )
    model.fit(X, score)
    labels = list("abcd") if library == "xgboost" else [*"abcd", "unseen"]
    X["level"] = pd.Categorical(np.random.default_rng(0).choice(labels, len(X)))
    assert_engines_agree(model, X, tolerance=FLOAT32 if library == "xgboost" else 1e-9)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost", "histogram"])
def test_categories_as_codes_in_an_array(library):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 20, 400), rng.integers(0, 40, 400)])
    y = rng.standard_normal(40)[X[:, 1]] + X[:, 0] / 10
    if library == "lightgbm":
        model = lightgbm_model("real").fit(X, y, categorical_feature=[1])
    elif library == "xgboost":
        model = xgboost_model("real", feature_types=["q", "c"]).fit(X, y)
    elif library == "catboost":
        model = catboost_model("real", cat_features=[1], one_hot_max_size=50).fit(X, y)
    else:
        model = ensemble.HistGradientBoostingRegressor(max_iter=5, categorical_features=[1]).fit(X, y)
    for table in (X,) if library == "catboost" else (X, X - 1.5):
        assert_engines_agree(model, table, tolerance=FLOAT32 if library == "xgboost" else 1e-9)


@pytest.mark.parametrize("library", ["xgboost", "catboost", "histogram"])
def test_categories_in_polars(library):
    frame, score = awkward_table(6, missing=False)
    X = pl.from_pandas(frame[["smooth", "level"]].astype({"level": str})).cast(
        {"level": pl.Enum(list("fedcba"))}
    )
    model = {
        "xgboost": xgboost_model("real"),
        "catboost": catboost_model("real", cat_features=["level"]),
        "histogram": ensemble.HistGradientBoostingRegressor(max_iter=5),
    }[library]
    try:
        model.fit(X, score)
    except Exception:
        pytest.skip(f"this version of {library} does not take such a table")
    assert_engines_agree(model, X, tolerance=FLOAT32 if library == "xgboost" else 1e-9)
