"""How reliably regions, interactions and joint curves give the known answers, over many seeds.

python benchmarks/interaction_checks.py [--seeds 20] [--first-seed 0] [CHECK ...]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.neural_network import MLPRegressor

import effectlens as el

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import datasets


def groups(seeds):
    for name in ("opposite-groups", "shifted-groups"):
        top, errors = 0, []
        for seed in seeds:
            model, X, _ = datasets.small_setup(name, seed)
            top += el.interactions(model, X).top_pairs(1) == [("x1", "x2")]
            found = el.regions(model, X, "x1")["x1"]
            if [region.rule for region in found] == ["x2 = 0", "x2 = 1"]:
                errors.append(max(abs(found[0].curve.slope() + 5), abs(found[1].curve.slope() - 5)))
        print(
            f"{name}: top pair in {top}, two regions on x2 in {len(errors)}, slopes within 0.4 in "
            f"{sum(error < 0.4 for error in errors)}; largest error {max(errors, default=np.nan):.2f}"
        )


def additive(seeds):
    for rho in (0, 0.9, 0.99):
        counts, slopes = [], []
        for seed in seeds:
            X, y = datasets.correlated(rho, seed)
            model = datasets.experiment_lightgbm(X, y, seed)
            found, both = el.regions(model, X), el.together("x1", "x2")
            counts.append([len(found[name]) for name in X])
            slopes.append(el.effects(model, X, both).curve(both, "ale").slope())
        single = np.equal(counts, 1)
        error = np.abs(np.array(slopes) - (1 - 2 * rho))
        print(
            f"LightGBM at {rho}: one region for x1 in {single[:, 0].sum()}, for all five features in "
            f"{single.all(axis=1).sum()}; joint slope within 0.1 in {(error < 0.1).sum()}, "
            f"largest error {error.max():.3f}"
        )


def other_models(seeds):
    from xgboost import XGBRegressor

    models = {
        "XGBoost": XGBRegressor(n_jobs=1),
        "histogram boosting": HistGradientBoostingRegressor(),
        "random forest": RandomForestRegressor(20),
        "neural network": MLPRegressor(hidden_layer_sizes=(64,), early_stopping=True),
    }
    for name, model in models.items():
        single = dict.fromkeys((0, 0.9, 0.99), 0)
        for rho in single:
            for seed in seeds:
                X, y = datasets.correlated(rho, seed)
                single[rho] += (
                    len(el.regions(model.set_params(random_state=seed).fit(X, y), X, "x1")["x1"]) == 1
                )
        print(f"{name}: one region for x1, by correlation: {single}")


def planted(seeds):
    terms = {
        "0.5 x1 z1": lambda X: 0.5 * X["x1"] * X["z1"],
        "sin(2 x1) where z1 > 0": lambda X: np.sin(2 * X["x1"]) * (X["z1"] > 0),
        "1 where x1 > 0 and z1 > 0.5": lambda X: 1.0 * (X["x1"] > 0) * (X["z1"] > 0.5),
    }
    for name, term in terms.items():
        found = 0
        for seed in seeds:
            X, y = datasets.correlated(0.9, seed)
            regions = el.regions(datasets.experiment_lightgbm(X, y + term(X), seed), X, "x1")["x1"]
            found += regions[0].split_features[:1] == ("z1",)
        print(f"LightGBM at 0.9, plus {name}: x1 splits on z1 in {found}")


def diamonds(seeds):
    X, y = datasets.diamonds()
    size, slopes = el.together("carat", "x", "y", "z"), []
    for seed in seeds:
        rows = np.random.default_rng(seed).integers(0, len(X), len(X))
        model = HistGradientBoostingRegressor(random_state=seed).fit(X.iloc[rows], y.iloc[rows])
        result = el.effects(model, X, [size, "carat"], methods="ale", max_rows=20_000)
        slopes.append([result.curve(feature, "ale").slope() for feature in (size, "carat")])
    for name, own in zip((size, "carat alone"), np.transpose(slopes), strict=True):
        print(
            f"diamonds, {name}: slope {own.mean():,.0f}, range between refits {np.ptp(own) / own.mean():.1%}"
        )


def main():
    checks = {check.__name__: check for check in (groups, additive, other_models, planted, diamonds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(checks)}; by default all")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"Counts are out of {arguments.seeds} seeds.")
    for name in arguments.checks or checks:
        checks[name](range(arguments.first_seed, arguments.first_seed + arguments.seeds))


if __name__ == "__main__":
    main()
