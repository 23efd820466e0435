"""Importance as a rise in loss, against its definitions."""

import numpy as np
import pandas as pd
import pytest
from counting import Counted
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, mean_absolute_error, mean_poisson_deviance, mean_squared_error

import effectlens as el
from effectlens._analysis.importance import permutation
from effectlens._cli.main import run

SMALL = {"n_estimators": 25, "num_leaves": 8, "learning_rate": 0.2, "n_jobs": 1, "verbose": -1}


def rises(model, X, y, features=None, method="permutation", **options):
    return el.importance(model, X, features, y=y, method=method, n_jobs=1, **options)


def draw(n, seed, rho=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "noise"])
    X["b"] = rho * X["a"] + np.sqrt(1 - rho**2) * X["b"]
    return X, truth(X) + rng.normal(size=n)


def truth(X):
    return X["a"] + 2 * X["b"]


def mixed(n, seed):
    X, y = draw(n, seed)
    X["kind"] = pd.Categorical(np.random.default_rng(seed).choice(list("pqr"), n), list("pqr"))
    return X.assign(a=X["a"].mask(X["noise"] > 1)), y + (X["kind"] == "q") * X["a"]


def over_all_pairs(score, X, y, weights, name):
    rows, donors = np.divmod(np.arange(len(X) ** 2), len(X))
    pairs = X.iloc[rows].assign(**{name: X[name].array[donors]})
    return score(pairs, y.iloc[rows], weights[rows] * weights[donors]) - score(X, y, weights)


@pytest.mark.parametrize(
    ("model", "target", "loss", "metric", "options"),
    [
        (LGBMRegressor(**SMALL), lambda y: y, None, mean_squared_error, {}),
        (LGBMRegressor(**SMALL), lambda y: y, None, mean_squared_error, {"engine": "tree"}),
        (LGBMRegressor(**SMALL), lambda y: y, lambda y, p: abs(y - p), mean_absolute_error, {}),
        (
            LGBMRegressor(objective="poisson", **SMALL),
            lambda y: y.abs() // 1,
            None,
            mean_poisson_deviance,
            {},
        ),
        (LGBMClassifier(**SMALL), lambda y: y > 0, None, log_loss, {"scale": "link"}),
        (LGBMClassifier(**SMALL), lambda y: np.sign(y.round()), None, log_loss, {}),
    ],
)
def test_trees_give_the_mean_over_all_pairs(model, target, loss, metric, options):
    (train, goal), (X, y) = mixed(600, 0), mixed(60, 1)
    y, weights = target(y), np.random.default_rng(0).uniform(0.5, 2, 60)
    predict = getattr(model.fit(train, target(goal)), "predict_proba", model.predict)

    def score(rows, y, weights):
        return metric(y, predict(rows), sample_weight=weights)

    found = rises(model, X, y, list(X), loss=loss, sample_weight=weights, **options)
    assert found.refits == 0 and found.baseline == pytest.approx(score(X, y, weights))
    for name in X:
        entry = found.entry(name)
        assert entry.estimate == entry.model == pytest.approx(over_all_pairs(score, X, y, weights, name))


@pytest.fixture(scope="module")
def boosted():
    return LGBMRegressor(**SMALL).fit(*draw(1000, 0, 0.6))


def test_every_path_agrees_with_scikit_learn_and_has_the_same_interval(boosted, monkeypatch):
    X, y = draw(2000, 1, 0.6)
    theirs = permutation_importance(boosted, X, y, scoring="neg_mean_squared_error", random_state=0)
    exact, called = rises(boosted, X, y), rises(boosted, X, y, engine="predict")
    monkeypatch.setattr(permutation, "_EXACT_WORK", 20_000)
    dealt = rises(boosted, X, y)
    for name, mean, spread in zip("ab", theirs.importances_mean, theirs.importances_std, strict=False):
        entry = exact.entry(name)
        assert abs(entry.estimate - mean) < 2 * spread
        for other in (called.entry(name), dealt.entry(name)):
            assert 0 < abs(other.estimate - entry.estimate) < 2 * spread
            assert other.upper - other.lower == pytest.approx(entry.upper - entry.lower, rel=0.2)


def test_the_interval_counts_each_row_as_a_donor_too():
    """For y = f + noise with f normal, a row's part in the rise is 2 f^2 + 2 f noise."""
    X, y = draw(5000, 2)
    found = rises(truth, X, y, [el.together("a", "b"), "noise"])
    (group, unused), error = found.ranking, np.sqrt((8 * 25 + 4 * 5) / 5000)
    assert group.lower < 10 < group.upper and group.upper - group.estimate == pytest.approx(
        1.96 * error, 0.15
    )
    assert found.entry("a").lower < 2 < found.entry("a").upper
    assert (unused.estimate, unused.upper, unused.p_value) == (0, 0, 1)


def test_copies_do_not_narrow_an_interval():
    X, y = draw(200, 3)
    rows = np.arange(200).repeat(4)
    once, counted, clustered = (
        entry.upper - entry.lower
        for entry in (
            rises(truth, X, y).entry("b"),
            rises(truth, X, y, counts=np.full(200, 4)).entry("b"),
            rises(truth, X.iloc[rows], y.iloc[rows], cluster=rows).entry("b"),
        )
    )
    assert (clustered, counted) == pytest.approx((once, once), rel=0.1)


@pytest.mark.parametrize(
    ("method", "loss", "share"),
    [("conditional", None, 2), ("conditional", lambda y, p: (y - p) ** 2, 2), ("drop", None, 1)],
)
def test_partners_stand_in_for_a_feature_but_not_for_its_group(method, loss, share):
    X, y = draw(3000, 4, 0.97)
    found = rises(LinearRegression().fit(*draw(20_000, 5, 0.97)), X, y, method=method, loss=loss)
    assert [set(entry.features) for entry in found.ranking] == [{"a", "b"}, {"noise"}]
    for entry, variance in ((found.ranking[0], 5 + 4 * 0.97), (found.entry("b"), 4 * (1 - 0.97**2))):
        assert abs(entry.estimate - share * variance) < entry.upper - entry.lower < 0.4 * share * variance
    assert abs(found.entry("noise").estimate) < 0.005


def test_rows_of_one_level_are_not_paired_by_their_own_values():
    X, y = draw(2000, 6)
    X["kind"] = np.arange(2000) % 5
    X["a"] += X["kind"]
    entry = rises(
        truth, X[["a", "kind"]].assign(b=0), y + X["kind"] - 2 * X["b"], ["a"], "conditional"
    ).entry("a")
    assert entry.estimate == pytest.approx(2, rel=0.15)


def test_a_proxy_that_the_model_leans_on_has_no_conditional_importance():
    rng, chances = np.random.default_rng(7), []
    for _ in range(10):
        z, shop = rng.normal(size=800), rng.integers(40, size=800)
        of_shop = rng.normal(size=40)[shop]
        X = pd.DataFrame({"z": z, "shop": pd.Categorical(shop), "wide": z + rng.normal(size=800) > 0})
        X = X.assign(
            curved=np.sin(2 * z) + rng.normal(0, 0.5, 800), of_shop=of_shop + rng.normal(0, 0.5, 800)
        )
        y, proxies = z + np.sin(2 * z) + of_shop + rng.normal(size=800), ["wide", "curved", "of_shop"]
        found = rises(lambda X: X["wide"] + X["curved"] + X["of_shop"] - 0.5, X, y, proxies, "conditional")
        chances += [entry.p_value for entry in found.ranking]
    assert np.mean(np.array(chances) < 0.05) <= 0.1


def learners():
    from catboost import CatBoostRegressor
    from xgboost import XGBRegressor

    quiet = {"silent": True, "allow_writing_files": False, "thread_count": 1}
    yield LGBMRegressor(
        **SMALL | {"num_leaves": 31, "min_child_samples": 5, "subsample": 0.8, "subsample_freq": 1}
    )
    yield HistGradientBoostingRegressor(max_iter=20)
    yield RandomForestRegressor(10, random_state=0)
    yield XGBRegressor(n_estimators=15, n_jobs=1)
    yield CatBoostRegressor(iterations=30, **quiet)


@pytest.mark.parametrize("model", list(learners()), ids=lambda model: type(model).__name__)
def test_rows_that_trained_the_trees_are_scored_by_refits(model):
    X, y = draw(500, 8)
    found, noise = (found := rises(model.fit(X, y), X, y)), found.entry("noise")
    assert found.refits == 5 and noise.p_value > 0.05 and noise.estimate < noise.model
    assert noise.model == pytest.approx(rises(model, X, y, refits=False).entry("noise").estimate)
    assert rises(model, *draw(500, 9)).refits == 0


def test_a_booster_that_cannot_be_refitted_gets_no_test_on_its_own_rows(boosted):
    found = rises(boosted.booster_, *draw(1000, 0, 0.6))
    assert found.entry("noise").p_value is None and "cannot be refitted" in found.notes[-1]


def test_refits_hold_out_whole_clusters():
    (X, y), seen = draw(200, 10), []

    def fit(X, y):
        seen.append(set(X["noise"]))
        return LinearRegression().fit(X, y)

    X["noise"] = np.arange(200) // 10
    assert rises(fit(X, y), X, y, refits=4, fit=fit, cluster=X["noise"].to_numpy()).rows_used == 200
    assert [len(clusters) for clusters in seen] == [20, 15, 15, 15, 15]


@pytest.mark.parametrize(("method", "refits"), [("permutation", 0), ("conditional", 2), ("drop", 2)])
def test_a_budget_is_kept(method, refits):
    (X, y), models = draw(3000, 11), []

    def fit(X, y):
        models.append(Counted(LinearRegression().fit(X, y).predict))
        return models[-1]

    found = rises(fit(X, y), X, y, method=method, budget=9000, refits=refits, fit=fit if refits else None)
    assert 1000 < sum(model.rows for model in models) <= 9000
    assert (
        abs(found.entry("b").estimate - (4 if method == "drop" else 8))
        < found.entry("b").upper - found.entry("b").lower
    )


def test_a_dask_frame_gives_the_same_numbers(boosted):
    dask = pytest.importorskip("dask")
    import dask.dataframe as dd

    X, y = draw(1500, 12, 0.6)
    y[:600] = np.nan
    table, local = dd.from_pandas(X.assign(y=y), npartitions=3), rises(boosted, X, y)
    with dask.config.set({"effectlens.planning-rows": 1000, "scheduler": "synchronous"}):
        spread = rises(boosted, table[list(X)], table["y"])
    assert spread.rows_used == local.rows_used == 900 and spread.baseline == pytest.approx(local.baseline)
    for name in "ab":
        assert spread.entry(name).estimate == pytest.approx(local.entry(name).estimate, rel=0.1)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": None}, "needs a model"),
        ({"y": None}, "needs the target"),
        ({"loss": "squared"}, "squared_error"),
        ({"loss": "poisson"}, "values from 0 up"),
        ({"loss": mean_squared_error}, "for each row"),
        ({"controls": ["a"]}, "no controls"),
        ({"refits": 1}, "two refits"),
        ({"method": "drop"}, "Pass fit="),
        ({"method": "effect", "refits": 5}, "takes no"),
    ],
)
def test_a_bad_call_names_its_fix(changes, words):
    X, y = draw(50, 13)
    with pytest.raises(el.InputError, match=words):
        rises(**{"model": truth, "X": X, "y": y} | changes)


def test_the_command_refits_the_model_that_it_fitted(tmp_path, capsys):
    X, y = mixed(90, 14)
    X.assign(y=y > 0).to_csv(data := tmp_path / "rows.csv", index=False)
    arguments = ["importance", str(data), "--target", "y", "--method", "permutation", "--jobs", "1"]
    assert run([*arguments, "-o", str(tmp_path / "found.json")]) == 0
    found = el.load(tmp_path / "found.json")
    assert found.refits == 5 and found.ranking[0].features == ("b",)
    assert "Rise in log loss when shuffled" in capsys.readouterr().out
