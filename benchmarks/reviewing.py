"""Comparing models, what-if and expectations, each figure beside its target.

python benchmarks/reviewing.py [--seeds 20] [--first-seed 0]
"""

import argparse
import sys
import time
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import effectlens as el

QUIET = {"progress": False, "n_jobs": 1}
RISING = {"x1": "increasing"}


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


def stepped(X, at):
    return X["x1"] - 2 * X["x2"] - 0.6 * (X["x1"] > at)


def real_steps(seeds):
    wrong = 0
    for seed in seeds:
        X, y = published(0.6, seed)
        truth = partial(stepped, at=np.random.default_rng(seed).uniform(-1, 1))
        y = truth(X) + (y - X["x1"] + 2 * X["x2"]) / 3
        smooth = make_pipeline(SplineTransformer(21, degree=1, knots="quantile"), LinearRegression()).fit(
            X, y
        )
        wrong += el.compare([truth, smooth], X, "x1", y=y, methods="ale", **QUIET).closest("x1") == 1
    yield "They favour a spline over a true curve that has a step", wrong, "<=", 0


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
    # In turn, since a second call on the same model would not read its trees again.
    one = cpu_seconds(lambda: [el.effects(model, X, **QUIET) for model in models]) / len(models)
    yield (
        "CPU time of five tree models, in times one",
        cpu_seconds(lambda: el.compare(models, X, **QUIET)) / one,
        "<=",
        5,
    )


def single_rows(seeds):
    gap, outside = 0.0, []
    for seed in seeds[:5]:
        X, y = el.benchmark.SCENARIOS["shifted-groups"].sample(seed=seed)[:2]
        group = X.nunique().idxmin()
        feature = X.groupby(group, observed=True).mean().std().idxmax()
        model = booster(seed).fit(X, y)
        result = el.what_if(model, X, range(20), feature, **QUIET)
        for row in result.rows:
            curve, own = result.curve(row, feature), X[feature][X[group] == X[group].iloc[row]]
            changed = X.iloc[[row] * len(curve.x)].assign(**{feature: curve.x})
            gap = max(gap, np.abs(curve.estimate - model.predict(changed)).max())
            outside += curve.supported[(curve.x < own.min()) | (curve.x > own.max())].tolist()
    yield "Largest gap between a what-if curve and predict", gap, "<=", 1e-9
    yield "Share of points outside a row's group that are supported", np.mean(outside), "<=", 0


def expectations(seeds):
    counts = Counter()
    for seed in seeds:
        X, y = published(0.6, seed)
        # With this, y falls by 1 from x1 = 0.5 to 1.
        dip = -3 * (X["x1"] - 0.5).clip(0, 0.5)
        free, dipping = booster(seed).fit(X, y), booster(seed).fit(X, y + dip)
        held = booster(seed, monotone_constraints=[1, -1, 0, 0, 0]).fit(X, y + dip)
        strict = {"x1": ("increasing", 0), "x2": ("decreasing", 0)}
        for name, model, expect in (("held", held, strict), ("free", free, RISING)):
            entries = el.diagnose(model, X, list(expect), expect=expect, **QUIET).entries
            counts[name] += any(entry.expectation.violated for entry in entries)
        for name, target in (("real", y + dip), ("false", y)):
            found = el.diagnose(dipping, X, "x1", y=target, expect=RISING, **QUIET)["x1"].expectation
            counts[name, found.in_data] += 1
        step = partial(stepped, at=np.random.default_rng(seed).uniform(-1, 1))
        entry = el.diagnose(step, X, "x1", y=y - X["x1"] + 2 * X["x2"] + step(X), expect=RISING, **QUIET)[
            "x1"
        ]
        counts["real", "kept"] += entry.expectation.in_data == "kept"
        counts["placed"] += found.violated and abs(found.start - 0.5) < 0.2 and abs(found.end - 1) < 0.2
    n = len(seeds)
    yield "Monotone constraints are violated, with nothing allowed", counts["held"], "<=", 0
    yield "A free LightGBM's wiggles count as a violation", counts["free"], "<=", 0.1 * n
    yield "A planted dip is found, with both ends within 0.2", counts["placed"], ">=", 0.9 * n
    yield "The data confirm a dip that they have", counts["real", "broken"], ">=", 0.9 * n
    yield "The data deny a dip that they lack", counts["false", "kept"], ">=", 0.9 * n
    yield (
        "The data are misreported, for a dip or a small step",
        counts["real", "kept"] + counts["false", "broken"],
        "<=",
        0,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds, missed = range(args.first_seed, args.first_seed + args.seeds), 0
    print(f"Counts are of {len(seeds)} seeds.")
    for part in (against_linear, two_seeds, real_steps, five_models, single_rows, expectations):
        for name, figure, side, target in part(seeds):
            met = figure >= target if side == ">=" else figure <= target
            missed += not met
            print(
                f"{name:62} {figure:8.3g}   target {side} {target:g}{'' if met else '   MISSED'}", flush=True
            )
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
