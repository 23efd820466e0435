"""The diagnosis: its speed, and its accuracy over 20 seeds of the correlated-features experiment."""

from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.linear_model import LinearRegression
from speed_figures import run
from workload import standard_data, standard_model

import effectlens as el

SEEDS = range(20)
RHOS = (0, 0.3, 0.6, 0.9, 0.95, 0.99)
TERMS = {"line": lambda x: x, "sine": lambda x: np.sin(2 * x), "square": np.square}


@cache
def _experiment(rho, seed, term, boosted):
    rng = np.random.default_rng(seed)
    pair = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 5000)
    X = pd.DataFrame(
        np.hstack([pair, rng.standard_normal((5000, 3))]), columns=["x1", "x2", "z1", "z2", "z3"]
    )
    y = TERMS[term](X["x1"]) - 2 * X["x2"] + rng.standard_normal(5000)
    model = LGBMRegressor(n_estimators=300, learning_rate=0.05, random_state=seed, n_jobs=1, verbose=-1)
    return X, el.diagnose((model if boosted else LinearRegression()).fit(X, y), X, y=y, progress=False)


def experiment(rho, seed, term="line", boosted=True):
    return _experiment(rho, seed, term, boosted)


def speed(figures):
    X, y = standard_data(100_000)
    model = standard_model(X, y)
    ours = figures.seconds(lambda: el.diagnose(model, X, y=y, n_jobs=1, progress=False), 2)
    theirs = figures.seconds(lambda: model.predict(X), 2)
    detail = f"{ours:.2f} s against {theirs:.2f} s"
    figures.show("Diagnosis of 20 features, in predicts", ours / theirs, "x", most=10, detail=detail)


def extrapolation(figures):
    for rho in RHOS:
        errors = []
        for X, diagnosis in (experiment(rho, seed) for seed in SEEDS):
            distance = np.abs(X["x2"].to_numpy()[:, None] - rho * diagnosis.effects.curve("x1", "pd").x)
            errors.append(diagnosis["x1"].extrapolation - (distance > 3 * np.sqrt(1 - rho**2)).mean())
        detail = f"mean {np.mean(errors):+.3f}"
        figures.show(
            f"Extrapolation at {rho}: worst error", np.abs(errors).max(), "", most=0.04, detail=detail
        )


def verdicts(figures):
    def count(name, rhos, holds, boosted=True):
        outcomes = [holds(experiment(rho, seed, boosted=boosted)[1]) for rho in rhos for seed in SEEDS]
        figures.show(name, 100 * np.mean(outcomes), "%", least=100, detail=f"{len(outcomes)} runs")

    def warned(entry):
        return {"pd_ale_disagree", "association_reversed"} <= entry.warnings and entry.recommended == "ale"

    count("x1 reliable at 0 and 0.3", (0, 0.3), lambda d: d["x1"].verdict == "reliable")
    count("x1 warned of, with ALE recommended, at 0.9", (0.9,), lambda d: warned(d["x1"]))
    count("x1 not reliable at 0.99", (0.99,), lambda d: d["x1"].verdict != "reliable")
    count(
        "Linear: PD and ALE agree",
        RHOS,
        lambda d: all("pd_ale_disagree" not in d[f].warnings for f in d),
        False,
    )
    for name, boosted in (("LightGBM", True), ("Linear", False)):
        quiet = lambda d: all(d[z].verdict == "no_effect" for z in ("z1", "z2", "z3"))  # noqa: E731
        count(f"{name}: z1 to z3 have no effect", RHOS, quiet, boosted)


def _scores(X, curve, term):
    central = (curve.x >= curve.central_range[0]) & (curve.x <= curve.central_range[1])
    truth, estimate = (term(curve.x) - term(X["x1"]).mean())[central], curve.estimate[central]
    covered = np.abs(estimate - truth) <= 1.96 * curve.std_error[central]
    return np.polyfit(truth, estimate, 1)[0], np.std(estimate - truth), covered.mean()


def reference(figures):
    for name, term in TERMS.items():
        runs = [experiment(0.99, seed, name) for seed in SEEDS]
        (size, error, covered), (ale_size, ale_error, _) = (
            np.mean([_scores(X, d.effects.curve("x1", method), term) for X, d in runs], axis=0)
            for method in ("reference", "ale")
        )
        if name == "line":
            detail = f"size {size:.3f}; ALE {ale_size:.3f}"
            figures.show(
                "Reference at 0.99: error of the mean size", abs(size - 1), "", most=0.05, detail=detail
            )
            detail = f"{error:.3f} against {ale_error:.3f}"
            figures.show("Reference at 0.99: RMSE over ALE's", error / ale_error, "", most=0.5, detail=detail)
        figures.show(
            f"Reference at 0.99: coverage, {name}", 100 * covered, "%", least=90, detail=f"size {size:.2f}"
        )


if __name__ == "__main__":
    run(__doc__, [speed, extrapolation, verdicts, reference])
