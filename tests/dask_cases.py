"""Tables, partitionings and a cluster for the Dask tests."""

import os
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import fields
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

from effectlens._dask.cluster import local_cluster

ALL_METHODS = ("pd", "ice", "ale", "marginal", "observed")


@contextmanager
def loopback_client(workers=2, threads=2):
    with (
        local_cluster(workers, threads_per_worker=threads, memory_limit=0) as cluster,
        Client(cluster, timeout=120) as client,
    ):
        yield client


def planning_on(rows):
    return dask.config.set({"effectlens.planning-rows": rows})


def mixed(n=1500, seed=0):
    """Sorted by x, so that partitions differ in range, levels and groups. Has y and weights w."""
    rng = np.random.default_rng(seed)
    x = np.sort(rng.normal(size=n))
    frame = pd.DataFrame(
        {
            "x": x,
            "z": np.where(rng.random(n) < 0.05, np.nan, x + rng.normal(size=n)),
            "k": rng.integers(0, 6, n),
            "c": pd.Categorical(np.array(list("dbca"))[np.digitize(x + rng.normal(0, 0.2, n), [-1, 0, 1])]),
            "g": np.where(x > 1.2, "high", np.where(rng.random(n) < 0.5, "even", "odd")),
        }
    )
    y = formula(frame) + rng.normal(size=n)
    return frame.assign(y=y, w=np.where((np.arange(n) < 60) | (rng.random(n) < 0.1), 0, rng.random(n)))


FEATURES = ["x", "z", "k", "c"]


def formula(X):
    return np.sin(X["x"]) * (1 + X["k"]) + X["x"] * X["z"].fillna(2) + X["c"].cat.codes * X["x"]


_CALLING = threading.Lock()


class Watched:
    """`formula`, which leaves a file in `folder` for what happens to it on a worker."""

    def __init__(self, folder, pause=0.0, fatal_call=None):
        self.folder, self.pause, self.fatal_call = folder, pause, fatal_call
        self.home, self.calls = os.getpid(), 0

    def __setstate__(self, state):
        self.__dict__.update(state)
        self._record("loaded")

    def _record(self, event):
        (self.folder / f"{event}-{os.getpid()}-{uuid.uuid4().hex}").touch()

    def __call__(self, X):
        if os.getpid() != self.home:
            self._record("overlap" if _CALLING.locked() else "called")
            with _CALLING:
                self.calls += 1
                time.sleep(self.pause)
            if self.calls == self.fatal_call:
                self._die_once()
        return formula(X)

    def _die_once(self):
        with suppress(FileExistsError):
            (self.folder / "killed").touch(exist_ok=False)
            os._exit(1)


def partitioned(frame, cuts, change=lambda part: part):
    """Cut at these rows; a repeated cut makes an empty partition."""
    parts = [change(frame.iloc[start:stop]) for start, stop in pairwise([0, *cuts, len(frame)])]
    meta = dd.utils.clear_known_categories(frame.iloc[:0])
    return dd.from_map(lambda part: part, parts, meta=meta, enforce_metadata=False)


def edges_of(effects):
    """Arguments that give another call the same grids and edges."""
    numbers = [curve for curve in effects.curves if curve.kind == "number"]
    return {
        "grid": {curve.feature: curve.x for curve in numbers if curve.method == "pd"},
        "bins": {curve.feature: curve.x for curve in numbers if curve.method == "ale"},
    }


def assert_same_curves(found, expected, ignore=()):
    assert (found.groups, found.outputs, found.rows_used) == (
        expected.groups,
        expected.outputs,
        expected.rows_used,
    )
    for mine, theirs in zip(found.curves, expected.curves, strict=True):
        for field in fields(theirs):
            if field.name not in ignore:
                where = f"{field.name} of {theirs.method} of {theirs.feature} in {theirs.group}"
                _assert_close(getattr(mine, field.name), getattr(theirs, field.name), where)


def _assert_close(found, expected, where):
    if isinstance(expected, tuple):
        for mine, theirs in zip(found, expected, strict=True):
            _assert_close(mine, theirs, where)
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9, err_msg=where)
    else:
        assert np.array_equal(found, expected), where
