"""The standard workload that every speed figure refers to."""

import numpy as np
import pandas as pd

N_FEATURES = 20
GRID_POINTS = 50
BINS = 40
TREES = 300


def standard_data(n_rows, seed=0):
    """20 normal features with correlation 0.7^|i-j|, and a target with curves, slopes and one interaction."""
    rng = np.random.default_rng(seed)
    columns = rng.standard_normal((N_FEATURES, n_rows))
    for i in range(1, N_FEATURES):
        columns[i] = 0.7 * columns[i - 1] + np.sqrt(1 - 0.7**2) * columns[i]
    y = np.sin(columns[:10]).sum(axis=0) + columns[0] * columns[10] + np.linspace(-1, 1, 10) @ columns[10:]
    X = pd.DataFrame(columns.T, columns=[f"x{i}" for i in range(N_FEATURES)], copy=False)
    return X, pd.Series(y + rng.standard_normal(n_rows), name="y")


def standard_model(X, y, *, classifier=False):
    """LightGBM with 300 trees of 31 leaves, on one thread. The classifier learns whether y is positive."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMClassifier if classifier else LGBMRegressor
    model = kind(n_estimators=TREES, num_leaves=31, learning_rate=0.05, random_state=0, n_jobs=1, verbose=-1)
    return model.fit(X, y > 0 if classifier else y)


def one_thread_predict(model):
    """For peers that pass arrays. The bare booster ignores n_jobs, and would take every core."""
    return lambda rows: model.booster_.predict(rows, num_threads=1)
