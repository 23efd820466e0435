"""Models that no list of losses would cover, in memory and from their files."""

import os
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import effectlens as el
from effectlens._io.models import load_model

catboost = pytest.importorskip("catboost")
sm = pytest.importorskip("statsmodels.api")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["x", "z", "w"])
Y = X["x"] + rng.normal(size=200)
COUNTS = rng.poisson(np.exp(0.5 + 0.5 * X["x"])) * (rng.random(200) > expit(X["w"] - 1))
SMALL = {"iterations": 5, "depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def assert_curve(model, predict, table=X, **options):
    curve = el.effects(model, table, "x", methods="pd", grid={"x": [-1, 1]}, **options).curve("x", "pd")
    assert_allclose(curve.estimate, [np.mean(predict(table.assign(x=x))) for x in (-1.0, 1.0)], rtol=1e-5)


def reloaded(model, path):
    model.save_model(str(path))
    return load_model(path)


class OwnLogLoss:
    def calc_ders_range(self, margins, targets, weights):
        return [(target - expit(margin), -0.25) for margin, target in zip(margins, targets, strict=True)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes")])
def test_catboost_with_a_loss_of_the_users_own_gives_probabilities(labels, tmp_path):
    model = catboost.CatBoostClassifier(loss_function=OwnLogLoss(), eval_metric="Logloss", **SMALL)
    model.fit(X, np.where(Y > 0, labels[1], labels[0]))
    for own in (model, reloaded(model, tmp_path / "model")):
        for engine in ("predict", "tree"):
            assert_curve(own, lambda rows: model.predict_proba(rows)[:, 1], engine=engine)


@pytest.mark.parametrize("classes", [False, True])
def test_a_sum_of_catboost_models(classes, tmp_path):
    kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    parts = [kind(random_seed=seed, **SMALL).fit(X, (Y > 0) * 1 if classes else Y) for seed in (0, 1)]
    total = catboost.sum_models(parts, [0.5, 0.5])

    def predict(rows):
        margin = np.mean([part.predict(rows, prediction_type="RawFormulaVal") for part in parts], axis=0)
        return expit(margin) if classes else margin

    assert_curve(total, predict)
    assert_curve(reloaded(total, tmp_path / "model"), predict)


@pytest.mark.parametrize("scale", ["response", "link"])
def test_a_catboost_ranker(scale, tmp_path):
    model = catboost.CatBoostRanker(**SMALL).fit(X, COUNTS, group_id=np.arange(200) // 10)
    assert_curve(model, model.predict, scale=scale)
    assert_curve(reloaded(model, tmp_path / "model"), model.predict, scale=scale)


def test_the_file_of_an_early_stopped_xgboost_ranker_stops_at_its_best_round(tmp_path):
    groups = np.arange(200) // 10
    model = pytest.importorskip("xgboost").XGBRanker(n_estimators=50, early_stopping_rounds=3, n_jobs=1)
    model.fit(X, COUNTS, qid=groups, eval_set=[(X, COUNTS[::-1])], eval_qid=[groups], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_curve(reloaded(model, tmp_path / "model.json"), model.predict)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("inflated_by", [None, "z", "w"])
def test_a_zero_inflated_model(inflated_by):
    def second(rows):
        return None if inflated_by is None else sm.add_constant(rows[[inflated_by]])

    def first(rows):
        return rows[["x", "z"]].assign(const=1.0)[["const", "x", "z"]]

    result = sm.ZeroInflatedPoisson(COUNTS, first(X), exog_infl=second(X)).fit(disp=0)
    assert_curve(result, lambda rows: result.predict(first(rows), exog_infl=second(rows)))


def test_a_cox_model_gives_the_relative_hazard():
    result = sm.PHReg(np.exp(-Y), X).fit()
    assert_curve(result, lambda rows: np.exp(rows @ result.params))
    assert_curve(result, lambda rows: rows @ result.params, scale="link")


@pytest.mark.parametrize("names_were_read", [False, True])
@pytest.mark.parametrize("kind", ["OLS", "Logit"])
def test_a_model_without_its_data(kind, names_were_read):
    model = getattr(sm, kind)((Y > 0) * 1.0, sm.add_constant(X))
    result = model.fit() if kind == "OLS" else model.fit(disp=0)
    weights = np.asarray(result.params if names_were_read else result._results.params)
    result.remove_data()
    link = expit if kind == "Logit" else np.asarray
    assert_curve(result, lambda rows: link(weights[0] + rows @ weights[1:]))
    if not names_were_read and kind == "OLS":
        with pytest.raises(el.ModelError, match="training columns"):
            el.effects(result, X.assign(other=1.0), "z")


def test_a_damaged_cache_of_kernels_is_compiled_again(tmp_path):
    (tmp_path / "cached.py").write_text(
        "import numba\nfrom effectlens._engines.tree.compiling import kernel\n"
        "def double(x):\n    return 2 * x\n"
    )
    script = """
import cached, numba, pathlib
for pattern in ("*.nbc", "*.nbi"):
    cached.kernel(numba.int64)(cached.double)(1)
    (file,) = pathlib.Path("cache").rglob(pattern)
    file.write_bytes(file.read_bytes()[:60])
    assert cached.kernel(numba.int64)(cached.double)(2) == 4
    assert cached.kernel(numba.int64)(cached.double).dispatcher().stats.cache_hits
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


def test_a_model_that_fails_only_for_the_score_leaves_a_note():
    def model(rows):
        if np.array_equal(rows["x"], X["x"][:10]):
            raise RuntimeError("the service is down")
        return rows["x"]

    report = el.report(model, X, ["x"], y=Y)
    assert report.score is None
    assert any("no score" in note and "the service is down" in note for note in report.notes)


def test_a_warning_under_report_points_at_the_caller():
    with pytest.warns(UserWarning, match="may be wrong") as caught:
        el.report(lambda rows: rows["x"] - rows["x"].mean(), X, ["x"])
    assert {warning.filename for warning in caught} == {__file__}


def test_by_default_threads_keep_within_a_cpu_quota(monkeypatch):
    # joblib takes the least of this, the container's quota and the cores.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    threads = set()

    def fit(rows, y):
        threads.add(threading.get_ident())
        return lambda rows: rows["x"]

    el.diagnose(fit(X, Y), X, "x", y=Y, refits=4, fit=fit)
    assert threads == {threading.get_ident()}


def test_a_read_only_file_is_not_replaced(tmp_path):
    path = tmp_path / "effects.json"
    path.write_text("kept")
    path.chmod(0o444)
    with pytest.raises(el.InputError, match="read-only"):
        el.effects(lambda rows: rows["x"], X, "x").save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]
