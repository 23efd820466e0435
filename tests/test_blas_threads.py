"""BLAS is held to one thread for our own work alone, and left as it was found."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

import effectlens as el
from effectlens._answers.data import reference

X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=["a", "b", "noise"])


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, "blas"):
        if threads() != {2}:
            pytest.skip("this BLAS has no threads to set")
        yield
        assert threads() == {2}


def test_the_fit_has_one_thread_and_the_model_keeps_its_own(monkeypatch):
    seen, fit = {"fit": set(), "model": set()}, reference.fit_reference
    monkeypatch.setattr(
        reference,
        "fit_reference",
        lambda *args, **named: seen["fit"].update(threads()) or fit(*args, **named),
    )

    def model(rows):
        seen["model"].update(threads())
        return rows["a"]

    el.contrasts(model, X[["a", "b"]], y=X["a"] + X["noise"])
    assert seen == {"fit": {1}, "model": {2}}


def test_the_threads_come_back_after_an_error():
    with pytest.raises(el.ModelError):
        el.effects(lambda rows: 1 / 0, X)
    assert threads() == {2}


def test_the_threads_come_back_after_calls_that_overlap():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: el.effects(lambda rows: rows["a"], X), range(12)))
    assert threads() == {2}
