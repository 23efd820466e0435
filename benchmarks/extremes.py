"""Extreme tables through every public function, each in its own process, with caps on time and memory."""

import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor

import effectlens as el

MOST_SECONDS = 120
MOST_MEGABYTES = 3000
OPTIONS = {"n_estimators": 30, "verbose": -1, "n_jobs": 1}


def _table(rows, columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return X, X["x0"] + X["x1"] * X["x2"] + rng.normal(size=rows)


def thousand_columns():
    X, y = _table(10_000, 1000)
    return LGBMRegressor(**OPTIONS).fit(X, y), X, y


def ten_rows():
    X, y = _table(10, 4)
    return LGBMRegressor(min_child_samples=1, **OPTIONS).fit(X, y), X, y


def million_levels():
    X, y = _table(1_000_000, 3)
    return (lambda X: X["x0"] + X["x1"] * X["x2"]), X.assign(id=np.arange(len(X)).astype(str)), y


def hundred_classes():
    X, y = _table(10_000, 5)
    y = pd.qcut(y, 100, labels=False)
    return LGBMClassifier(num_leaves=4, **OPTIONS).fit(X, y), X, y


def infinities():
    X, y = _table(5000, 4)
    X.iloc[::50, 0], X.iloc[::70, 1] = np.inf, -np.inf
    return LGBMRegressor(**OPTIONS).fit(X, y), X, y


def huge_offsets():
    X, y = _table(5000, 4)
    return (lambda X: X["x0"] + (X["x1"] - 1e12) * (X["x2"] - 1e12)), X + 1e12, y + 1e12


CASES = [thousand_columns, ten_rows, million_levels, hundred_classes, infinities, huge_offsets]


def run_case(name):
    model, X, y = {case.__name__: case for case in CASES}[name]()
    calls = {
        "effects": lambda: el.effects(model, X, progress=False),
        "diagnose": lambda: el.diagnose(model, X, y=y, progress=False),
        "interactions": lambda: el.interactions(model, X, progress=False),
        "regions": lambda: el.regions(model, X, progress=False),
    }
    seconds = {}
    for call, work in calls.items():
        start = time.perf_counter()
        work()
        seconds[call] = time.perf_counter() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    met = max(seconds.values()) <= MOST_SECONDS and megabytes <= MOST_MEGABYTES
    times = ", ".join(f"{call} {spent:.1f} s" for call, spent in seconds.items())
    print(f"{name:<18}{'ok' if met else 'MISSED':<8}{megabytes:6,.0f} MB  {times}")
    return met


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(not run_case(sys.argv[1]))
    print(f"Caps: {MOST_SECONDS} s per call, {MOST_MEGABYTES:,} MB per process", flush=True)
    runs = [
        subprocess.run([sys.executable, __file__, case.__name__], timeout=5 * MOST_SECONDS) for case in CASES
    ]
    sys.exit(any(run.returncode for run in runs))
