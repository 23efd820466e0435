"""`benchmark.run` with the user's own scenarios and models: seeds, workers, resuming and results."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import effectlens as el
from effectlens.benchmark import _workers


def draw(rng, rows, rho):
    a, b = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], rows).T
    return pd.DataFrame({"a": a, "b": b})


# Too few rows for the diagnosis to grow trees, which keeps these tests quick.
OWN = el.benchmark.Scenario(
    name="own",
    draw=draw,
    function=lambda X: 3 * X.a - X.b,
    noise=0.1,
    rows=90,
    rho=[0, 0.8],
    closed_forms={("a", truth): lambda x, rho: 3 * x for truth in ("pd", "ale")},
)


def run(scenario=OWN, **settings):
    defaults = {"models": "linear", "seeds": 1, "rho": 0.8, "features": "a", "progress": False}
    return el.benchmark.run(scenario, **defaults | settings)


@pytest.fixture(scope="module")
def result():
    return run(models={"plain": LinearRegression(), "shrunk": Ridge(90)}, seeds=2, rho=None, features=None)


@pytest.fixture
def trials(monkeypatch):
    """The seeds that were really run."""
    seeds, original = [], _workers.run_trial
    monkeypatch.setattr(_workers, "run_trial", lambda trial: seeds.append(trial.seed) or original(trial))
    return seeds


def test_importing_effectlens_reaches_the_benchmark_and_stays_light():
    heavy = "{'numba', 'matplotlib', 'sklearn', 'lightgbm', 'xgboost'}"
    code = f"import sys, effectlens; effectlens.benchmark.on_data; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_penalty_shrinks_by_the_known_share(result):
    frame = result.to_frame().set_index(["model", "rho", "feature"])
    assert len(frame) == 8 and (frame.seeds == 2).all()
    assert frame.loc[("plain", 0.8, "a"), "pd_size"] == pytest.approx(1, abs=0.03)
    assert frame.loc[("shrunk", 0, "a"), "pd_size"] == pytest.approx(0.5, abs=0.08)
    assert frame.loc[("plain", 0.8, "b"), "observational_slope"] == pytest.approx(1.4, abs=0.1)


def test_estimators_and_factories_get_the_seed_and_workers_change_nothing():
    forest = ExtraTreesRegressor(3)
    models = {
        "cloned": forest,
        "seeded": lambda seed: ExtraTreesRegressor(3, random_state=seed),
        "plain": lambda: ExtraTreesRegressor(3),
    }
    alone, together = (run(models=models, seeds=[4, 7], n_jobs=n_jobs) for n_jobs in (1, 2))
    assert alone == together
    assert alone.to_frame().pd_slope.nunique() == 1
    assert [own.seed for own in alone.runs] == [4, 7] * 3
    assert not hasattr(forest, "estimators_") and forest.random_state is None


def test_processes_take_a_long_run_of_built_in_work_and_change_nothing(trials):
    small = replace(el.benchmark.SCENARIOS["correlated-linear"], rows=90)
    shared = run(small, features="x1", seeds=20, n_jobs=2)
    assert not trials
    assert shared.runs[:2] == run(small, features="x1", seeds=2, n_jobs=1).runs


def test_an_interrupted_run_resumes_where_it_stopped(tmp_path, monkeypatch, trials):
    counting = _workers.run_trial

    def interrupted(trial):
        if trial.seed == 2:
            raise KeyboardInterrupt
        return counting(trial)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_workers, "run_trial", interrupted)
        run(seeds=3, resume=tmp_path, n_jobs=1)
    resumed = run(seeds=3, resume=tmp_path)
    assert trials == [0, 1, 2]
    assert resumed == run(seeds=3)


def test_a_damaged_checkpoint_is_run_again(tmp_path, trials):
    first = run(resume=tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_text(file.read_text()[:100])
    assert run(resume=tmp_path) == first and trials == [0, 0]


def test_other_settings_are_never_resumed(tmp_path, trials):
    def scaled(factor):
        return {"m": make_pipeline(FunctionTransformer(lambda X: factor * X), Ridge())}

    def off_data_only(weight):
        return replace(OWN, function=lambda X: 3 * X.a - X.b + weight * ((X.a - X.b).abs() > 3))

    settings = [
        {"models": {"m": Ridge(1)}},
        {"models": {"m": Ridge(2)}},
        {"models": {"m": lambda seed: Ridge(3)}},
        {"models": scaled(1)},
        {"models": scaled(2)},
        {"features": "b"},
        {"scenario": replace(OWN, noise=0.2)},
        {"scenario": off_data_only(1)},
        {"scenario": off_data_only(2)},
    ]
    for _ in range(2):
        for own in settings:
            run(resume=tmp_path, **own)
        assert len(trials) == len(settings)


def test_another_process_resumes_until_the_users_module_changes(tmp_path):
    script = """
import effectlens as el, own
from effectlens.benchmark._models import contenders
from effectlens.benchmark._resuming import Checkpoints
from effectlens.benchmark._trial import Trial
trial = Trial(el.benchmark.SCENARIOS["correlated-linear"], 0.5, 0, contenders(own.Model()))
print(Checkpoints("runs").path(trial))
own.PENALTY = 2
print(Checkpoints("runs").path(trial))
"""
    (tmp_path / "own.py").write_text(
        "from sklearn.linear_model import Ridge\nPENALTY = 1\n"
        "class Model(Ridge):\n    def fit(self, X, y):\n        return super().fit(X, y * PENALTY)\n"
    )
    first, again = (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
        for _ in range(2)
    )
    assert first == again and first[0] != first[1]


def test_results_save_load_and_display(result, tmp_path):
    for name in ("result.json", "result.csv"):
        result.save(tmp_path / name)
    assert el.load(tmp_path / "result.json") == result
    assert list(pd.read_csv(tmp_path / "result.csv")) == list(result.to_frame())
    assert "shrunk" in repr(result) and result._repr_html_().count("<table") == 2
    assert len(result.scores_frame()) == 2 * 2 * 2 * 2 * 6
    with pytest.raises(AttributeError):
        result.runs = ()


def test_plots_show_the_numbers_of_the_frame(result):
    ax = Figure().subplots()
    result.plot("a", against="rho", model="shrunk", ax=ax, language="ja")
    expected = result.to_frame().query("model == 'shrunk' and feature == 'a'")
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected[["rho", "pd_slope"]])
    assert len(result.plot().axes) == 4
    assert len(result.plot("b", against="feature").axes) == 2
    with pytest.raises(el.InputError, match="one panel"):
        result.plot(ax=ax)


def test_a_missing_library_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(el.InputError, match=r'pip install "effectlens\[xgboost\]"'):
        run(models=["linear", "xgboost"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"scenario": "corelated-linear"}, "Did you mean 'correlated-linear'"),
        ({"scenario": "sine"}, "has no rho"),
        ({"scenario": "same-sign", "rho": 1.5}, "between -1 and 1"),
        ({"scenario": "collinear-block", "rho": -0.9}, "-0.9"),
        ({"models": "lightgmb"}, "Did you mean 'lightgbm'"),
        ({"models": []}, "models is empty"),
        ({"models": [Ridge(1), Ridge(2)]}, "Two models are called 'Ridge'"),
        ({"models": 3}, "an estimator to clone"),
        ({"models": lambda seed: 3}, "must return a model"),
        ({"seeds": 0}, "at least 1"),
        ({"features": "c"}, "Unknown feature 'c'"),
        ({"resume": True}, "path of a folder"),
        ({"scenario": replace(OWN, draw=lambda rng, rows, rho: np.ones((rows, 2)))}, "return a DataFrame"),
        ({"scenario": replace(OWN, function=lambda X: X.a.mean())}, "finite number per row"),
        ({"scenario": replace(OWN, binary=True)}, "must return probabilities"),
    ],
)
def test_bad_input_names_the_cause(settings, words):
    with pytest.raises(el.InputError, match=words):
        run(**settings)


def test_a_failing_model_is_named():
    with pytest.raises(el.ModelError, match="Fitting 'Ridge' on 'own' with seed 0"):
        run(models=Ridge(-1))


def test_a_scenario_refuses_settings_that_could_not_apply():
    with pytest.raises(el.InputError, match=r"closed_forms or off_data 'A'\. Did you mean 'a'"):
        replace(OWN, closed_forms={("A", "pd"): lambda x, rho: x}).sample(0, 0)
    with pytest.raises(el.InputError, match="none of the 90 rows for training"):
        replace(OWN, held_out=0.999)
