"""Past a limit a call is refused at once; short of one, extreme tables work."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from datasets import product, unit_square
from lightgbm import LGBMClassifier

import effectlens as el

WIDE = pd.DataFrame(np.random.default_rng(0).random((3000, 100))).add_prefix("c")


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (unit_square(), {"grid_resolution": 10**9}, "grid_resolution asks for 1,000,000,000 points.*10,000"),
        (unit_square(), {"grid": {"x": np.arange(10_001.0)}}, "10,001 grid points.*grid"),
        (unit_square(), {"bins": 10**9}, "bins asks for 1,000,000,000.*2,000"),
        (unit_square(), {"bins": {"x": np.arange(2002.0)}}, "2,001 bins.*bins"),
        (WIDE, {"features": [("c0", "c1")], "bins": 600}, "361,201 cells.*250,000.*bins"),
        (WIDE, {"by": np.arange(3000).astype(str)}, "3,000 groups.*1,000.*edges"),
        (WIDE, {"methods": "ice", "ice_rows": None, "grid_resolution": 1000}, "300,000,000 values.*ice_rows"),
        (WIDE, {"by": (np.arange(3000) % 500).astype(str), "grid_resolution": 1000}, "points.*20,000,000"),
    ],
    ids=range(8),
)
def test_a_call_past_a_limit_is_refused_before_any_work(X, options, cause):
    rows_seen = []

    def model(X):
        rows_seen.append(len(X))
        return np.zeros(len(X))

    with pytest.raises(el.InputError, match=cause):
        el.effects(model, X, **options)
    # The first look at the model is of a fixed size.
    assert sum(rows_seen) < 600


def test_a_result_too_large_to_save_or_load(tmp_path):
    result, path = el.effects(product, unit_square(), methods="ice"), tmp_path / "r.json"
    result.save(path)
    ice = result.curves[0]
    rows = 50_000_000 // len(ice.x) + 1
    vast = replace(ice, individual=np.broadcast_to(0.0, (rows, len(ice.x))), rows=np.broadcast_to(0, rows))
    with pytest.raises(el.InputError, match=r"limit is 50,000,000\. Lower ice_rows"):
        replace(result, curves=(vast,)).save(path)
    assert el.load(path) == result
    # A sparse file, which takes no room.
    os.truncate(path, 2_000_000_001)
    with pytest.raises(el.InputError, match="limit is 2,000,000,000"):
        el.load(path)


def test_a_thousand_columns_and_ten_rows():
    X = np.random.default_rng(0).random((10, 1000))
    result = el.effects(lambda X: X @ np.arange(1000.0), X)
    assert [result.curve(k, "ale").slope() for k in (1, 999)] == pytest.approx([1, 999])


def test_a_hundred_classes():
    X = unit_square(1000)
    model = LGBMClassifier(n_estimators=2, num_leaves=4, verbose=-1).fit(X, (X["x"] * 100).astype(int))
    result = el.effects(model, X, "x", grid_resolution=10)
    assert sum(result.curve("x", "pd", output=label).estimate for label in range(100)) == pytest.approx(1)


def test_offsets_of_a_million_million():
    X = unit_square().assign(x=lambda X: 1e12 + 100 * X["x"])
    result = el.effects(lambda X: 1e12 + (X["x"] - 1e12) * (1 + X["z"]), X, "x", methods=["pd", "ale"])
    plain = el.effects(product, X.assign(x=X["x"] - 1e12), "x", methods=["pd", "ale"])
    for far, near in zip(result.curves, plain.curves, strict=True):
        assert far.slope() == pytest.approx(near.slope(), rel=1e-4)
        assert far.std_error == pytest.approx(near.std_error, rel=1e-2)
