"""Comparing models, what-if and expectations, each figure beside its target.

python benchmarks/reviewing.py [--seeds 20] [--first-seed 0]
"""

import argparse
import sys
import time
from collections import Counter

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.linear_model import LinearRegression

import effectlens as el

QUIET = {"progress": False, "n_jobs": 1}


def published(rho, seed, rows=5000):
    rng = np.random.default_rng(seed)
    pair = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], rows)
    X = pd.DataFrame(
        np.hstack([pair, rng.standard_normal((rows, 3))]), columns=["x1", "x2", "z1", "z2", "z3"]
    )
    return X, X["x1"] - 2 * X["x2"] + rng.standard_normal(rows)


def booster(seed, **settings):
    return LGBMRegressor(
        n_estimators=300, learning_rate=0.05, random_state=seed, n_jobs=1, verbose=-1, **settings
    )


def bagged(seed):
    """Without sampling, LightGBM's seed changes nothing."""
    return booster(seed, subsample=0.7, subsample_freq=1, colsample_bytree=0.8)


def against_linear(seeds):
    ranked, favoured = 0, Counter()
    for seed in seeds:
        X, y = published(0.99, seed)
        models = {"lightgbm": booster(seed).fit(X, y), "linear": LinearRegression().fit(X, y)}
        result = el.compare(models, X, y=y, **QUIET)
        ranked += set(result.features[:2]) == {"x1", "x2"}
        favoured[result.closest("x2")] += 1
        favoured["wrong"] += any(result.closest(feature) == "lightgbm" for feature in X)
    n = len(seeds)
    yield "At 0.99: x1 and x2 rank first", ranked, ">=", n
    yield "At 0.99: the data favour the line for x2", favoured["linear"], ">=", 0.7 * n
    yield "At 0.99: they favour LightGBM for any feature", favoured["wrong"], "<=", 0


def two_seeds(seeds):
    undecided = 0
    for seed in seeds:
        X, y = published(0, seed)
        result = el.compare([bagged(2 * seed + own).fit(X, y) for own in (0, 1)], X, y=y, **QUIET)
        undecided += all(result.closest(feature) is None for feature in X)
    yield "At 0, two seeds: they favour neither for any feature", undecided, ">=", 0.9 * len(seeds)


def cpu_seconds(work):
    def once():
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(3))


def five_models(seeds):
    X, y = published(0.6, seeds[0], 20_000)
    models = [bagged(seed).fit(X, y) for seed in range(5)]
    result, alone = el.compare(models, X, **QUIET), [el.effects(model, X, **QUIET) for model in models]
    gap = max(
        np.abs(result.curve(name, curve.feature, curve.method).estimate - curve.estimate).max()
        for name, own in enumerate(alone)
        for curve in own.curves
    )
    yield "Largest gap to effects' curves", gap, "<=", 1e-9
    one = np.mean([cpu_seconds(lambda model=model: el.effects(model, X, **QUIET)) for model in models])
    yield (
        "CPU time of five tree models, in times one",
        cpu_seconds(lambda: el.compare(models, X, **QUIET)) / one,
        "<=",
        5,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds, missed = range(args.first_seed, args.first_seed + args.seeds), 0
    print(f"Counts are of {len(seeds)} seeds.")
    for part in (against_linear, two_seeds, five_models):
        for name, figure, side, target in part(seeds):
            met = figure >= target if side == ">=" else figure <= target
            missed += not met
            print(
                f"{name:62} {figure:8.3g}   target {side} {target:g}{'' if met else '   MISSED'}", flush=True
            )
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
