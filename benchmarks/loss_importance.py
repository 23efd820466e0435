"""Importance as a rise in loss: speed against scikit-learn and hidimstat, and tests of true nulls."""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from speed_figures import run
from workload import standard_data, standard_model

import effectlens as el

# The peers' time is in proportion to the rows, so they get no more than these.
PEER_ROWS = 10_000
TABLES = 100


def rises(model, X, y, method, features=None, **options):
    return el.importance(model, X, features, y=y, method=method, n_jobs=1, progress=False, **options)


def permutation(figures):
    """On rows that the model has not seen."""
    model, (X, y) = standard_model(*standard_data(10_000, seed=1)), standard_data(100_000)
    some, theirs = (X[:PEER_ROWS], y[:PEER_ROWS]), []
    seconds = figures.seconds(
        lambda: theirs.append(
            permutation_importance(model, *some, scoring="neg_mean_squared_error", random_state=0)
        ),
        1,
    )
    for rows, least, aim in ((10_000, 25, None), (100_000, 100, 300)):
        ours = figures.seconds(lambda rows=rows: rises(model, X[:rows], y[:rows], "permutation"))
        scaled = f"{PEER_ROWS:,} rows" * (rows != PEER_ROWS)
        figures.speedup(
            f"Permutation, {rows:,} rows / scikit-learn", seconds * rows / PEER_ROWS, ours, least, aim, scaled
        )
    found = rises(model, *some, "permutation")
    gaps = [found.entry(name).estimate for name in X] - theirs[0].importances_mean
    errors = theirs[0].importances.std(axis=1, ddof=1) / np.sqrt(5)
    figures.show(
        "Gap to scikit-learn, in its standard errors (RMS)",
        np.sqrt(np.mean((gaps / errors) ** 2)),
        "",
        most=2,
    )


def conditional(figures):
    from hidimstat import CFI

    train, (X, y) = standard_data(10_000, seed=1), standard_data(2000)
    model = standard_model(*train)
    theirs = figures.seconds(lambda: CFI(model, random_state=0).fit(*train).importance(X, y), 1)
    ours = figures.seconds(lambda: rises(model, X, y, "conditional"))
    figures.speedup("Conditional, 2,000 rows / hidimstat", theirs, ours, 25)


def with_proxies(n_rows, rng):
    """The target depends on z0 to z5 and the shop. The other columns are computed from those, with noise."""
    z, noise = rng.standard_normal((6, n_rows)), rng.standard_normal((9, n_rows))
    shop = rng.integers(80, size=n_rows)
    of_shop = np.random.default_rng(0).standard_normal(80)[shop]
    nulls = {
        "independent": noise[0],
        "correlation 0.9": 0.9 * z[0] + np.sqrt(1 - 0.9**2) * noise[1],
        "correlation 0.99": 0.99 * z[1] + np.sqrt(1 - 0.99**2) * noise[2],
        "a square": z[2] ** 2 + 0.5 * noise[3],
        "a wave": np.sin(3 * z[3]) + 0.3 * noise[4],
        "a product": z[4] * z[5] + 0.5 * noise[5],
        "a level's mean": of_shop + 0.5 * noise[6],
        "a category": pd.Categorical(np.digitize(z[0] + 0.5 * noise[7], [-1, -0.3, 0.3, 1]), range(5)),
    }
    X = pd.DataFrame({**{f"z{i}": z[i] for i in range(6)}, "shop": pd.Categorical(shop, range(80)), **nulls})
    return X, z[0] + z[1] + z[2] ** 2 + np.sin(3 * z[3]) + z[4] * z[5] + of_shop + noise[8], list(nulls)


def nulls(figures):
    """Each table has 1,000 rows to train on, and 1,000 others."""
    rng, chances = np.random.default_rng(0), []
    for _ in range(TABLES):
        (train, goal, names), (X, y, _) = with_proxies(1000, rng), with_proxies(1000, rng)
        model = LGBMRegressor(n_estimators=60, num_leaves=15, n_jobs=1, verbose=-1).fit(train, goal)
        found = rises(model, X, y, "conditional", names)
        chances.append([found.entry(name).p_value for name in names])
    for name, share in zip(names, 100 * np.mean(np.array(chances) < 0.05, axis=0), strict=True):
        figures.show(f"Conditional: null rejected, {name}", share, "%", most=7)


def own_rows(figures):
    """Five columns of noise, on the 500 rows that trained the model."""
    rng, chances = np.random.default_rng(0), {"permutation": [], "conditional": [], "drop": []}
    for _ in range(30):
        X = pd.DataFrame(rng.standard_normal((500, 7))).add_prefix("x")
        y = X["x0"] + np.sin(2 * X["x1"]) + rng.standard_normal(500)
        model = LGBMRegressor(n_estimators=30, num_leaves=8, n_jobs=1, verbose=-1).fit(X, y)
        for method, found in chances.items():
            found += [entry.p_value for entry in rises(model, X, y, method, list(X)[2:]).ranking]
    for method, found in chances.items():
        figures.show(
            f"On training rows, {method}: null rejected", 100 * np.mean(np.array(found) < 0.05), "%", most=7
        )


def published(figures):
    """The table in docs/importance.md: x1 in y = x1 - 2 x2 + noise, as a mean over three seeds."""
    rows = []
    for rho, seed in ((rho, seed) for rho in (0, 0.9, 0.99) for seed in range(3)):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.standard_normal((10_000, 5)), columns=["x1", "x2", "z1", "z2", "z3"])
        X["x2"] = rho * X["x1"] + np.sqrt(1 - rho**2) * X["x2"]
        y = X["x1"] - 2 * X["x2"] + rng.standard_normal(len(X))
        booster = LGBMRegressor(n_estimators=300, learning_rate=0.05, random_state=seed, n_jobs=1, verbose=-1)
        for name, model in (("lightgbm", booster), ("linear", LinearRegression())):
            model.fit(X[:5000], y[:5000])
            methods = ("effect", "permutation", "conditional", "drop")
            found = {
                method: rises(model, X[5000:], y[5000:], method, ["x1"]).entry("x1") for method in methods
            }
            numbers = {method: entry.estimate for method, entry in found.items()}
            rows.append({"model": name, "rho": rho, "effect of the model": found["effect"].model, **numbers})
    print(pd.DataFrame(rows).groupby(["model", "rho"]).mean().to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    run(__doc__, [permutation, conditional, nulls, own_rows, published])
