"""Refits: what varies, what it is called, and which models can be fitted again."""

import re

import numpy as np
import pytest
import sklearn
from catboost import CatBoostClassifier, CatBoostRegressor
from datasets import correlated
from lightgbm import LGBMRegressor, early_stopping
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor, XGBRFRegressor

import effectlens as el
from effectlens._io.models.loading import load_model
from effectlens._models.cloning import fit_copy


def test_the_interval_is_as_wide_as_the_error_of_the_fit():
    X, y = correlated(0.9, seed=0, n=1000)
    entry = el.diagnose(LinearRegression().fit(X, y), X, "x1", y=y, refits=40)["x1"]
    low, high = entry.refits.slope_interval["ale"]
    assert (high - low) / 2 == pytest.approx(1.96 / np.sqrt(1000 * (1 - 0.81)), rel=0.3)
    assert len(entry.refits.curves["pd"]) == len(set(entry.refits.slopes["pd"])) == 40
    assert entry.refits.slope_range["ale"] == (
        entry.refits.slopes["ale"].min(),
        entry.refits.slopes["ale"].max(),
    )
    # A line is the same for every row, so only refitting moves it.
    assert entry.row_spread < 1e-9 > entry.sampling_error
    assert entry.refit_variation > 0.01


def test_refits_of_near_duplicates_are_unstable():
    X, y = correlated(0.9995, seed=1, n=500)
    diagnosis = el.diagnose(LinearRegression().fit(X, y), X, y=y, refits=8)
    assert "unstable" in diagnosis["x1"].warnings
    assert diagnosis["x1"].verdict == "unreliable"
    assert diagnosis["z1"].finding("unstable").status == "ok"


def test_dropping_and_merging_cost_what_the_closed_form_says():
    X, y = correlated(0.8, seed=0, n=6000)
    diagnosis = el.diagnose(LinearRegression().fit(X, y), X, y=y, refits=3)
    assert diagnosis["x1"].loss_dropped.change == pytest.approx(1 - 0.64, rel=0.2)
    assert diagnosis["x2"].loss_dropped.change == pytest.approx(4 * (1 - 0.64), rel=0.2)
    # What is lost is 1.5 (x1 - x2).
    assert diagnosis["x1"].loss_merged.change == pytest.approx(1.5**2 * 2 * (1 - 0.8), rel=0.2)
    assert diagnosis["z1"].loss_dropped is None
    assert "Dropping it" in diagnosis["x1"].finding("dependent").message


@pytest.mark.parametrize(
    "model",
    [RandomForestRegressor(5), LGBMRegressor(n_estimators=20, subsample=0.5, subsample_freq=1, verbose=-1)],
)
def test_threads_change_nothing_and_the_users_model_is_untouched(model):
    X, y = correlated(0.9, seed=0, n=400)
    before = model.fit(X, y).predict(X)
    one, two = (el.diagnose(model, X, y=y, refits=3, n_jobs=n).to_frame() for n in (1, 2))
    assert one.equals(two)
    assert (model.predict(X) == before).all()


def test_a_fit_that_reuses_one_object_gives_the_same_refits():
    X, y = correlated(0.9, seed=0, n=400)
    model = LinearRegression().fit(X, y)
    cloned = el.diagnose(model, X, y=y, refits=6)
    assert el.diagnose(model, X, y=y, refits=6, fit=model.fit, n_jobs=2) == cloned


def test_classifiers_keep_a_rare_class_and_report_log_loss():
    X, y = correlated(0.9, seed=0, n=400)
    y = np.where(np.arange(400) == 0, "rare", np.where(y > 0, "up", "down"))
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    entry = el.diagnose(model, X, y=y, refits=4, output="up", sample_weight=np.arange(400) % 3 + 1)["x2"]
    assert (entry.loss_dropped.metric, entry.loss_dropped.change > 0) == ("log_loss", True)


def test_catboost_keeps_its_categories():
    X, y = correlated(0, seed=0, n=300)
    X["level"] = np.where(X.pop("z3") > 0, "a", "b")
    model = CatBoostClassifier(iterations=5, allow_writing_files=False).fit(
        X, y > 0, cat_features=["level"], verbose=False
    )
    assert el.diagnose(model, X, y=y > 0, refits=2)["level"].refits.slopes == {}


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"refits": 3, "y": None}, el.InputError, "y="),
        ({"refits": 3}, el.InputError, "fit="),
        ({"refits": 1}, el.InputError, "One refit"),
        ({"refits": 3, "fit": lambda X, y: None}, el.InputError, "returned None"),
        ({"refits": 3, "fit": lambda X, y: 1 / 0}, el.ModelError, "ZeroDivisionError"),
    ],
)
def test_what_cannot_be_refitted_names_the_fix(options, error, cause):
    X, y = correlated(0, seed=0, n=100)
    with pytest.raises(error, match=cause):
        el.diagnose(lambda X: X["x1"], X, **{"y": y, **options})


X_WEAK, _ = correlated(0, seed=0, n=600)
Y_WEAK = X_WEAK["x1"] + np.random.default_rng(5).normal(0, 1.5, 600)
EVALUATION = (X_WEAK[400:], Y_WEAK[400:])
QUIET = {"verbose": -1, "n_jobs": 1}
SMALL_CATBOOST = {"depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def slopes(model, X=X_WEAK, y=Y_WEAK, **options):
    diagnosis = el.diagnose(model, X, "x1", y=y, refits=2, n_jobs=1, engine="predict", **options)
    assert diagnosis.n_refits == 2, diagnosis.notes
    return list(diagnosis["x1"].refits.slopes["pd"])


def stopped_lightgbm():
    model = LGBMRegressor(n_estimators=500, **QUIET)
    model.fit(X_WEAK[:400], Y_WEAK[:400], eval_set=[EVALUATION], callbacks=[early_stopping(5, verbose=False)])
    return model, LGBMRegressor(n_estimators=model.best_iteration_, **QUIET)


def lightgbm_stopped_by_parameter():
    model = LGBMRegressor(num_iterations=500, early_stopping_round=5, **QUIET)
    model.fit(X_WEAK[:400], Y_WEAK[:400], eval_set=[EVALUATION])
    return make_pipeline(model), LGBMRegressor(n_estimators=model.best_iteration_, **QUIET)


def stopped_xgboost():
    model = XGBRegressor(n_estimators=500, max_depth=2, learning_rate=0.2, early_stopping_rounds=5, n_jobs=1)
    model.fit(X_WEAK[:400], Y_WEAK[:400], eval_set=[EVALUATION], verbose=False)
    return model, XGBRegressor(
        n_estimators=model.best_iteration + 1, max_depth=2, learning_rate=0.2, n_jobs=1
    )


def loaded(model):
    fresh = type(model)(n_jobs=1)
    fresh.load_model(model.get_booster().save_raw())
    return fresh


def xgboost_from_its_file():
    model, twin = stopped_xgboost()
    return loaded(model), twin


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make", [stopped_lightgbm, lightgbm_stopped_by_parameter, stopped_xgboost, xgboost_from_its_file]
)
def test_a_refit_has_the_rounds_and_settings_that_the_model_predicts_with(make):
    model, twin = make()
    assert slopes(model) == pytest.approx(slopes(model, fit=lambda X, y: clone(twin).fit(X, y)))


AMOUNTS = np.exp(Y_WEAK / 2)


@pytest.mark.parametrize(
    ("kind", "y", "settings"),
    [
        (XGBRegressor, AMOUNTS, {"num_parallel_tree": 3}),
        (XGBRegressor, AMOUNTS, {"objective": "reg:tweedie", "tweedie_variance_power": 1.1}),
        (XGBRegressor, AMOUNTS, {"objective": "reg:quantileerror", "quantile_alpha": 0.9}),
        (XGBRegressor, AMOUNTS, {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.8]}),
        (XGBRegressor, AMOUNTS, {"objective": "reg:pseudohubererror", "huber_slope": 4}),
        (XGBRegressor, AMOUNTS, {"objective": "reg:absoluteerror"}),
        (XGBRegressor, AMOUNTS, {"objective": "count:poisson", "max_delta_step": 0.2}),
        (XGBRegressor, AMOUNTS, {"booster": "dart"}),
        (XGBClassifier, Y_WEAK > 1, {"scale_pos_weight": 5}),
        (XGBClassifier, np.digitize(Y_WEAK, [-1, 1]), {}),
        (XGBRFRegressor, AMOUNTS, {"learning_rate": 1}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_an_xgboost_file_is_refitted_to_the_same_model(kind, y, settings):
    shared = {"n_estimators": 12, "max_depth": 3, "learning_rate": 0.15, "random_state": 0, "n_jobs": 1}
    model = kind(**shared | settings).fit(X_WEAK, y)
    refit = fit_copy(loaded(model), X_WEAK, y, None, 0, one_thread=True)
    margins = [each.predict(X_WEAK, output_margin=True) for each in (model, refit)]
    assert margins[1] == pytest.approx(margins[0], abs=1e-4)
    assert len(refit.get_booster().get_dump()) == len(model.get_booster().get_dump())


@pytest.mark.parametrize(
    ("kind", "y", "settings"),
    [
        (CatBoostRegressor, AMOUNTS, {"loss_function": "Quantile:alpha=0.9"}),
        (CatBoostRegressor, AMOUNTS, {"loss_function": "Tweedie:variance_power=1.2", "l2_leaf_reg": 20}),
        (CatBoostClassifier, Y_WEAK > 1, {"scale_pos_weight": 5}),
    ],
)
def test_a_catboost_file_is_refitted_to_the_same_model(tmp_path, kind, y, settings):
    model = kind(iterations=8, random_seed=0, **SMALL_CATBOOST, **settings).fit(X_WEAK, y)
    model.save_model(str(tmp_path / "model"))
    refit = fit_copy(load_model(tmp_path / "model"), X_WEAK, y, None, 0, one_thread=True)
    assert refit.predict(X_WEAK, "RawFormulaVal") == pytest.approx(model.predict(X_WEAK, "RawFormulaVal"))


@pytest.mark.parametrize(
    "settings",
    [{"cat_features": ["level"]}, {"class_weights": [1, 2]}, {"monotone_constraints": {"x1": -1}}],
    ids=str,
)
def test_catboost_is_refitted_with_its_constructors_settings(settings):
    X = X_WEAK.assign(level=(X_WEAK["z1"] > 0).astype(int))
    model = make_pipeline(CatBoostClassifier(iterations=8, **SMALL_CATBOOST, **settings)).fit(X, Y_WEAK > 0)
    rising = [slope > 1e-12 for slope in slopes(model, X, Y_WEAK > 0)]
    assert rising == ["monotone_constraints" not in settings] * 2


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_end_of_a_nested_pipeline(routing):
    # Only the weighted rows have a slope of 1.
    weights = np.where(X_WEAK["z1"] > 0, 1, 1e-9)
    y = X_WEAK["x1"] * np.sign(X_WEAK["z1"])
    with sklearn.config_context(enable_metadata_routing=routing):
        scaler, line = StandardScaler(), LinearRegression()
        if routing:
            scaler.set_fit_request(sample_weight=False)
            line.set_fit_request(sample_weight=True)
        name = "sample_weight" if routing else "pipeline__linearregression__sample_weight"
        model = make_pipeline(scaler, make_pipeline(line)).fit(X_WEAK, y, **{name: weights})
        assert slopes(model, y=y, sample_weight=weights) == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize(("kind", "options"), [(LGBMRegressor, QUIET), (XGBRegressor, {"n_jobs": 1})])
def test_a_seed_under_another_name_changes_with_each_refit(kind, options):
    seeds = []

    class Recording(kind):
        def fit(self, X, y):
            seeds.append(self.get_params()["seed"])
            return super().fit(X, y)

    slopes(Recording(n_estimators=5, seed=7, **options).fit(X_WEAK, Y_WEAK))
    assert len(set(seeds)) == len(seeds) == 3


def frozen_forest():
    forest = RandomForestClassifier(10, random_state=0).fit(X_WEAK, Y_WEAK > 0)
    return CalibratedClassifierCV(FrozenEstimator(forest)).fit(X_WEAK, Y_WEAK > 0), Y_WEAK > 0, "frozen"


def with_an_offset():
    y = Y_WEAK + 5
    return LGBMRegressor(n_estimators=10, **QUIET).fit(X_WEAK, y, init_score=np.full(600, 5.0)), y, "offset"


def changed_after_training():
    return Ridge().fit(X_WEAK, Y_WEAK).set_params(alpha=1e9), X_WEAK["x1"], "far worse"


def constrained_in_a_file():
    model = XGBRegressor(n_estimators=30, monotone_constraints=(-1,) * X_WEAK.shape[1], n_jobs=1)
    return loaded(model.fit(X_WEAK, Y_WEAK)), Y_WEAK, "keeps no training settings|never saw"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make", [frozen_forest, with_an_offset, changed_after_training, constrained_in_a_file]
)
def test_another_model_supplies_no_score_or_verdict_and_the_rest_stands(make):
    model, y, cause = make()
    options = {"y": y, "engine": "predict", "n_jobs": 1}
    report, plain = (el.report(model, X_WEAK, ["x1"], refits=refits, **options) for refits in (2, 0))
    (note,) = [note for note in report.notes if note not in plain.notes]
    assert re.search(f"({cause}).*fit=", note)
    assert (report.score, report.diagnosis.entries) == (plain.score, plain.diagnosis.entries)
    assert (report.score.held_out, report.diagnosis.n_refits) == (None, 0)


def test_a_refit_of_another_size_is_refused():
    class Stopping(RegressorMixin, BaseEstimator):
        def fit(self, X, y, rounds=40):
            self.inner_ = LGBMRegressor(n_estimators=rounds, **QUIET).fit(X, y)
            return self

        def predict(self, X):
            return self.inner_.predict(X)

    diagnosis = el.diagnose(Stopping().fit(X_WEAK, Y_WEAK, rounds=4), X_WEAK, "x1", y=Y_WEAK, refits=2)
    assert any("a refit has 40 boosting rounds, and the model has 4" in note for note in diagnosis.notes)


def test_a_model_that_never_saw_these_rows_is_still_refitted():
    forest = RandomForestRegressor(10, random_state=0).fit(X_WEAK[:400], Y_WEAK[:400])
    assert len(set(slopes(forest, *EVALUATION))) == 2
