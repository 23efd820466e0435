"""What must hold for any table: checked on seeded random ones."""

from unittest import mock

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import effectlens as el

METHODS = ["pd", "ice", "ale", "marginal", "observed"]
seeds = st.integers(0, 10**6)


def mixed_table(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(5, 90))
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.15, np.nan, rng.normal(size=n)),
            "k": rng.poisson(2, n),
            "level": rng.choice(np.array(["a", "b", "c", "d", None]), n),
        }
    )
    return X.sort_values("k", ignore_index=True), rng


def two_outputs(X):
    x, level = X["x"].fillna(2), X["level"].map({"a": 1, "b": -2, "c": 5, "d": 3}).fillna(0)
    return np.column_stack([np.sin(x) * level + X["k"] * x, level * X["k"]])


@given(seeds, st.integers(1, 40), st.booleans())
def test_any_split_into_blocks_agrees(seed, block_rows, grouped):
    X, rng = mixed_table(seed)
    options = {
        "methods": METHODS,
        "y": rng.normal(size=(len(X), 2)),
        "by": rng.integers(0, 3, len(X)) if grouped else None,
        "sample_weight": rng.random(len(X)),
        "grid_resolution": 4,
        "bins": 5,
        "ice_rows": 7,
    }
    whole = el.effects(two_outputs, X, **options)
    slices = [slice(start, start + block_rows + 4) for start in range(0, len(X), block_rows + 4)]
    with mock.patch("effectlens._executors.executor.block_slices", return_value=slices):
        split = el.effects(two_outputs, X, **options)
    for left, right in zip(whole.curves, split.curves, strict=True):
        assert_array_equal(left.count, right.count)
        assert_array_equal(left.supported, right.supported)
        for field in ("estimate", "std_error", "spread", "individual"):
            if getattr(left, field) is not None:
                assert_allclose(getattr(left, field), getattr(right, field), atol=1e-7)


@given(seeds)
def test_integer_weights_equal_repeated_rows(seed):
    X, rng = mixed_table(seed)
    weights = rng.integers(0, 4, len(X))
    weights[0] = 1
    y = rng.normal(size=(len(X), 2))
    points = {"x": [-4, -0.5, 0, 1, 4], "k": [-1, 1, 2, 20]}
    options = {"methods": METHODS, "grid": points, "bins": points, "features": list(X)}
    weighted = el.effects(two_outputs, X, y=y, sample_weight=weights, **options)
    repeated = el.effects(two_outputs, X.loc[X.index.repeat(weights)], y=y.repeat(weights, axis=0), **options)
    for left, right in zip(weighted.curves, repeated.curves, strict=True):
        assert_allclose(left.estimate, right.estimate, atol=1e-10)


@given(seeds, st.sampled_from([1e-200, 0.01, 1e200]))
def test_the_scale_of_the_weights_changes_nothing(seed, factor):
    X, rng = mixed_table(seed)
    weights = rng.random(len(X)) + 0.1
    plain, scaled = (el.effects(two_outputs, X, sample_weight=weights * f, bins=3) for f in (1, factor))
    for left, right in zip(plain.curves, scaled.curves, strict=True):
        assert_allclose(left.estimate, right.estimate, atol=1e-10)
        assert_allclose(left.std_error, right.std_error, atol=1e-6)


@given(seeds)
def test_mean_ice_equals_pd_in_every_group(seed):
    X, _ = mixed_table(seed)
    result = el.effects(two_outputs, X, methods=["pd", "ice"], by="level", output=0, grid_resolution=6)
    for feature in result.features:
        for group in result.groups:
            ice, mean = (result.curve(feature, method, group=group) for method in ("ice", "pd"))
            assert_allclose(ice.individual.mean(axis=0), mean.estimate, atol=1e-12)


@given(seeds)
def test_ale_of_an_additive_model_is_its_term(seed):
    X, _ = mixed_table(seed)
    curve = el.effects(lambda X: np.sqrt(X["k"]) + X["x"].fillna(0), X, "k").curve("k", "ale")
    assert_allclose(curve.estimate - curve.estimate[0], np.sqrt(curve.x) - np.sqrt(curve.x[0]), atol=1e-12)
