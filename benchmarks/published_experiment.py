"""The correlated-features experiment by effectlens, against the same with scikit-learn and PyALE.

Both sides draw the data, fit all 60 models and compute every curve. effectlens also computes its four other
curves and the verdicts.

python benchmarks/published_experiment.py [--seeds 5] [--jobs N]
"""

import argparse
import logging
import sys
import time

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from PyALE import ale
from scipy.stats.mstats import mquantiles
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression

import effectlens as el

RHOS = (0, 0.3, 0.6, 0.9, 0.95, 0.99)
ROWS = 5000
TARGET = 6


def slope(points, values, x1):
    low, high = np.percentile(x1, [5, 95])
    central = (points >= low) & (points <= high)
    return np.polyfit(points[central], values[central], 1)[0]


def peer_runs(rho, seed):
    rng = np.random.default_rng(seed)
    pair = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], ROWS)
    X = pd.DataFrame(
        np.hstack([pair, rng.standard_normal((ROWS, 3))]), columns=["x1", "x2", "z1", "z2", "z3"]
    )
    y = X["x1"] - 2 * X["x2"] + rng.standard_normal(ROWS)
    booster = LGBMRegressor(n_estimators=300, learning_rate=0.05, random_state=seed, n_jobs=1, verbose=-1)
    for name, model in (("lightgbm", booster), ("linear", LinearRegression())):
        model.fit(X, y)
        # The published grid, which is scikit-learn's own up to 1.9.
        points = {"x1": np.linspace(*mquantiles(X["x1"], [0.05, 0.95]), 40)}
        dependence = partial_dependence(model, X, ["x1"], custom_values=points)
        grid, local = (
            dependence["grid_values"][0],
            ale(X, model, ["x1"], grid_size=40, include_CI=False, plot=False),
        )
        pd_slope = slope(grid, dependence["average"][0], X["x1"])
        ale_slope = slope(local.index.to_numpy(), local["eff"].to_numpy(), X["x1"])
        yield {
            "model": name,
            "rho": rho,
            "pd_slope": pd_slope,
            "ale_slope": ale_slope,
            "extrapolation": np.mean(np.abs(pair[:, 1:] - rho * grid) > 3 * np.sqrt(1 - rho**2)),
            "pd_error": abs(pd_slope - 1),
            "ale_error": abs(ale_slope - 1),
        }


def with_peers(seeds):
    runs = pd.DataFrame([run for rho in RHOS for seed in range(seeds) for run in peer_runs(rho, seed)])
    return runs.groupby(["model", "rho"]).mean()


def with_effectlens(seeds, jobs):
    result = el.benchmark.run("correlated-linear", seeds=seeds, n_jobs=jobs, progress=False)
    return result.to_frame().set_index(["model", "rho"])


def timed(work):
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, help="cores for effectlens; all by default")
    args = parser.parse_args()
    logging.disable(logging.INFO)
    # Imports and compiled kernels are loaded on both sides before the clock starts; workers load on it.
    el.benchmark.run("correlated-linear", seeds=[1000], rho=0.5, progress=False)
    list(peer_runs(0.5, 1000))

    ours, our_wall = timed(lambda: with_effectlens(args.seeds, args.jobs))
    theirs, their_wall = timed(lambda: with_peers(args.seeds))
    ours = ours[theirs.columns]
    difference = (ours - theirs).abs().max(axis=None)
    print(ours.to_string(float_format="{:.4f}".format))
    print(f"\nLargest difference from scikit-learn and PyALE: {difference:.1e}")
    print(f"scikit-learn and PyALE, one core  {their_wall:6.1f} s")
    print(f"effectlens                        {our_wall:6.1f} s")
    print(f"{'Times as fast':33} {their_wall / our_wall:6.1f}")
    print(f"Target: {TARGET} times by the wall clock")
    return 0 if difference < 5e-5 and their_wall / our_wall >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
