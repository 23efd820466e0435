"""Regions against effector's, and the PD of a pair against one `predict` per cell, on the standard workload.

python benchmarks/regions.py [--rows 10000] [--pair-rows 100000]
"""

import argparse
import time
from importlib.metadata import version

import effector
import numpy as np
from threadpoolctl import threadpool_limits
from workload import standard_data, standard_model

import effectlens as el

PAIR = ("x0", "x10")
SIDE = 20


def timed(work):
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


def compare_regions(model, X):
    """Both search every feature to depth 2, on all the rows, from ALE's local effects."""

    def with_effector():
        ale = effector.ALE(X.to_numpy(), model.booster_.predict, nof_instances="all")
        return ale.find_regions(features="all")

    ours, our_time = timed(lambda: el.regions(model, X, max_rows=None, n_jobs=1, progress=False))
    theirs, their_time = timed(with_effector)
    print(f"Regions of {X.shape[1]} features on {len(X):,} rows; only x0 and x10 interact")
    print(f"  effectlens {our_time:.2f} s, splits {[name for name in ours if len(ours[name]) > 1]}")
    n_split = sum(len(partition.leaves) > 1 for partition in theirs.values())
    print(f"  effector {version('effector')} {their_time:.2f} s, splits {n_split} features")
    print(f"  {their_time / our_time:.0f} times faster (target 10)")


def compare_pair(model, X, n_cells=5):
    curve, our_time = timed(
        lambda: el.effects(model, X, [PAIR], methods="pd", n_jobs=1, progress=False).curves[0]
    )
    assert curve.estimate.shape == (SIDE, SIDE)
    cells = np.random.default_rng(0).integers(0, SIDE, (n_cells, 2))

    def by_predict():
        tables = (X.assign(**{PAIR[0]: curve.x[0][i], PAIR[1]: curve.x[1][j]}) for i, j in cells)
        return [model.predict(table).mean() for table in tables]

    expected, some_time = timed(by_predict)
    np.testing.assert_allclose(curve.estimate[tuple(cells.T)], expected, atol=1e-9)
    their_time = some_time * SIDE**2 / n_cells
    print(f"PD of a pair, {SIDE} x {SIDE}, on {len(X):,} rows")
    print(f"  effectlens {our_time:.2f} s; predict per cell {their_time:.0f} s, scaled from {n_cells} cells")
    print(f"  {their_time / our_time:.0f} times faster (target 100)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--pair-rows", type=int, default=100_000)
    arguments = parser.parse_args()
    X, y = standard_data(max(arguments.rows, arguments.pair_rows))
    model = standard_model(X, y)
    # Loads the compiled kernels, which happens once per process.
    el.effects(model, X[:2000], ["x0", PAIR], engine="tree", progress=False)
    print("CPU seconds on one thread.")
    with threadpool_limits(1):
        compare_regions(model, X[: arguments.rows])
        compare_pair(model, X[: arguments.pair_rows])


if __name__ == "__main__":
    main()
