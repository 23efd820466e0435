"""How often 1.96 standard errors of a curve cover the population's, where rows are not independent."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from speed_figures import run

import effectlens as el

SEEDS, ROWS, POPULATION = 100, 2000, 400_000
EDGES = np.array([-9, *np.linspace(-1.5, 1.5, 13), 9])
OPTIONS = {
    "features": ["x", "k", ("x", "v")],
    "methods": ("pd", "ale", "marginal", "observed"),
    "grid": {"x": np.linspace(-1.5, 1.5, 5), "v": [-1, 0, 1]},
    "bins": {"x": EDGES, "v": [-9, -0.5, 0.5, 9]},
    "order": {"k": [0, 1, 2]},
    "categorical_features": ["k"],
    "progress": False,
}


def model(X):
    return (X.z + np.tanh(X.x) * (1 + X.z + X.z * np.tanh(X.v)) + X.k * X.z).to_numpy()


def sample(seed, rows, size=None, memory=None, shared_x=0.3):
    """Four fifths of z and of the noise are shared by `size` rows, or follow an AR(1), or both."""
    rng, order = np.random.default_rng(seed), np.arange(rows)
    cluster = None if size is None else rng.permutation(rows) // size

    def normal(shared):
        parts = [] if size is None else [rng.normal(size=rows)[cluster]]
        if memory is not None:
            parts.append(lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows + 200))[200:])
        return np.sqrt(shared / len(parts)) * sum(parts) + np.sqrt(1 - shared) * rng.normal(size=rows)

    X = pd.DataFrame({"x": normal(shared_x), "z": normal(0.8), "v": rng.normal(size=rows)})
    X["k"] = np.digitize(normal(shared_x), [-0.5, 0.5])
    return X, model(X) + normal(0.8), {"cluster": cluster, "time": None if memory is None else order}


def misses(curve, truth):
    """By the name of the band: the distance from the truth, in its standard errors."""
    miss = curve.estimate - truth.estimate
    if curve.method == "ale" and not curve.is_pair:
        # Its error takes as given the rows that it is centred on.
        at_rows = miss if curve.kind == "category" else (miss + np.roll(miss, 1)) / 2
        miss = miss - np.average(at_rows, weights=curve.count)
    found = {f"{curve.method} of a pair" if curve.is_pair else curve.method: miss / curve.std_error}
    if curve.method == "pd" and not curve.is_pair:
        # The middle point of a symmetric curve has no error.
        varies = curve.centered_error > 1e-9
        found["centred pd"] = (miss - miss.mean())[varies] / curve.centered_error[varies]
    return found


@cache
def population():
    X, y, _ = sample(10**6, POPULATION, size=1)
    return el.effects(model, X, y=y, **OPTIONS).curves


def coverage(figures, name, **design):
    found = {True: {}, False: {}}
    for seed in range(SEEDS):
        X, y, roles = sample(seed, ROWS, **design)
        for declared, own in found.items():
            curves = el.effects(model, X, y=y, **OPTIONS, **(roles if declared else {})).curves
            for pair in zip(curves, population(), strict=True):
                for band, errors in misses(*pair).items():
                    own.setdefault(band, []).extend(np.abs(errors[np.isfinite(errors)]) < 1.96)
    for band, covered in found[True].items():
        detail = f"{np.mean(found[False][band]):.0%} if not declared"
        figures.show(f"{name}: {band}", 100 * np.mean(covered), "%", least=90, detail=detail)


def clusters(figures):
    coverage(figures, "200 clusters", size=10)
    coverage(figures, "8 clusters", size=250)
    coverage(figures, "50 clusters, x the same within", size=40, shared_x=1.0)


def time(figures):
    coverage(figures, "AR(1) of 0.9", memory=0.9, shared_x=0.8)
    coverage(figures, "50 clusters and AR(1)", size=40, memory=0.9)
    for rows in (2_000, 30_000):
        covered = []
        for seed in range(SEEDS):
            X, y, roles = sample(seed, rows, memory=0.9)
            dates = pd.DataFrame({"t": roles["time"]})
            found = el.effects(
                np.zeros_like, dates, y=y - model(X), methods="observed", time="t", progress=False
            )
            covered.append(np.abs(found.curves[0].estimate) < 1.96 * found.curves[0].std_error)
        figures.show(f"Observed along time itself, {rows:,} rows", 100 * np.mean(covered), "%", least=90)


if __name__ == "__main__":
    run(__doc__, [clusters, time])
