"""Regions against effector's, on the standard workload."""

from importlib.metadata import version

import effector
from speed_figures import run
from workload import one_thread_predict, standard_data, standard_model

import effectlens as el


def regions(figures):
    """Both search every feature to depth 2, on all the rows, from ALE's local effects."""
    X, y = standard_data(10_000)
    model = standard_model(X, y)

    def with_effector():
        peer = effector.ALE(X.to_numpy(), one_thread_predict(model), nof_instances="all")
        peer.find_regions(features="all")

    ours = figures.seconds(lambda: el.regions(model, X, max_rows=None, n_jobs=1, progress=False))
    name = f"Regions, 10,000 rows / effector {version('effector')}"
    figures.speedup(name, figures.seconds(with_effector, 1), ours, 10)


if __name__ == "__main__":
    run(__doc__, [regions])
