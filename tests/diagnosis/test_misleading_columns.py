"""Codes for missing, columns that were computed from the target, and partners with gaps."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import TargetEncoder

import effectlens as el
from effectlens._cli.main import run


@pytest.fixture(scope="module")
def sensors():
    """-200 lies far from three of the columns, near one, and inside another."""
    rng, n = np.random.default_rng(0), 1500
    table = pd.DataFrame(
        {
            "warmth": rng.uniform(0, 30, n),
            "damp": rng.uniform(0, 2, n),
            "sensor": rng.uniform(300, 2700, n).round(),
            "drift": rng.normal(0, 300, n).round(),
            "level": rng.integers(-205, -195, n),
        }
    )
    table["co"] = table["warmth"] / 10 + table["sensor"] / 1000 + rng.uniform(0.1, 2, n)
    broken = ["warmth", "damp", "sensor", "drift", "co"]
    table[broken] = table[broken].mask(rng.random((n, 5)) < 0.08, -200)
    return table


def is_right(found):
    ranges = {entry.feature: entry for entry in found.entries if entry.move == "range"}
    gaps = {entry.feature for entry in found.entries if entry.move == "missing"}
    assert gaps == {"warmth", "damp", "sensor", "drift"}
    assert ranges["sensor"].start > 300 and ranges["sensor"].estimate == pytest.approx(2.16, abs=0.25)
    return any("count as having no target" in note for note in found.notes)


def test_a_code_is_looked_for_in_every_column_and_the_target(sensors):
    X, y = sensors.drop(columns="co"), sensors["co"]
    lazy = dd.from_pandas(sensors, npartitions=2)
    assert is_right(el.contrasts(None, X, y=y))
    assert is_right(el.contrasts(None, lazy[list(X)], y=lazy["co"]))
    assert is_right(el.contrasts(None, X, y=y, missing={"damp": -200}))
    kept = el.contrasts(None, X, ["sensor"], y=y, missing={"co": None})
    assert not any("no target" in note for note in kept.notes)


def test_the_command_line_fits_no_model_to_a_code(sensors, tmp_path, capsys):
    sensors.to_csv(path := tmp_path / "air.csv", index=False)
    assert run(f"contrasts {path} --target co -o {tmp_path}/c.json".split()) == 0
    found = el.load(tmp_path / "c.json")
    is_right(found)
    assert found.contrast("sensor").model == pytest.approx(2.16, abs=0.3)
    assert "count as having no target" in capsys.readouterr().err


def test_a_far_amount_in_the_target_is_no_code_unless_it_looks_like_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=500)})
    for value, is_code in ((50_000, False), (-999, True), (99_999, True)):
        y = np.where(np.arange(500) % 50, 100 + X["x"] + rng.normal(size=500), value)
        assert any("no target" in note for note in el.contrasts(None, X, y=y).notes) == is_code


def encoded(y, levels, how):
    groups = pd.Series(y).groupby(levels)
    if how == "encoder":
        return (
            TargetEncoder(target_type="continuous").fit(levels[:, None], y).transform(levels[:, None])[:, 0]
        )
    prior = {"mean": 0, "smoothed": 10}[how]
    return (groups.transform("sum") + prior * y.mean()) / (groups.transform("size") + prior)


@pytest.mark.parametrize("how", ["mean", "smoothed", "encoder"])
@pytest.mark.parametrize("is_binary", [False, True])
def test_the_mean_of_the_target_is_named_and_not_held_fixed(how, is_binary):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=3000)})
    y = X["x"].to_numpy() + rng.normal(size=3000)
    y = (y > 0.5) * 1.0 if is_binary else y
    alone = el.contrasts(None, X, y=y).contrast("x")
    X["area"] = encoded(y, rng.integers(0, 500, 3000), how)
    found = el.diagnose(LinearRegression().fit(X, y), X, y=y)
    assert found["area"].contrast.estimate is None and found["area"].verdict == "unreliable"
    assert "computed from the target" in found["area"].reason
    assert found.contrasts.not_controlled == ("area",)
    assert found["x"].contrast.estimate == pytest.approx(alone.estimate, rel=0.02)


def test_honest_columns_with_the_target_s_own_scale_keep_their_estimates():
    rng = np.random.default_rng(0)
    grid = pd.DataFrame({"x": np.repeat(np.arange(40.0), 30), "z": np.tile(np.linspace(-20, 20, 30), 40)})
    level = rng.normal(size=300)[rng.integers(0, 300, 1200)]
    last_year = np.where(rng.random(1200) < 0.5, 0, rng.integers(1, 200, 1200))
    for X, y in (
        (grid, grid["x"] + grid["z"] + rng.normal(0, 0.1, 1200)),
        (grid.assign(x=level), level + rng.normal(size=1200)),
        (grid.assign(x=last_year), last_year + rng.normal(size=1200) * np.where(last_year, 1, 30)),
    ):
        found = el.contrasts(None, X, ["x"], y=y, per={"x": 1}).contrast("x")
        assert found.estimate == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("treatment", ["number", "flag"])
@pytest.mark.parametrize("confounder", ["number", "label"])
def test_an_estimate_rests_on_the_rows_whose_partners_are_known(treatment, confounder):
    rng, n = np.random.default_rng(1), 4000
    z = rng.normal(size=n) if confounder == "number" else rng.integers(0, 6, n) / 1.7
    t = z + rng.normal(size=n)
    t = t if treatment == "number" else (t > np.median(t)) * 1.0
    seen = pd.Series(z if confounder == "number" else z.astype(str)).mask(rng.random(n) < 0.3)
    X = pd.DataFrame({"t": t, "z": seen, "w": rng.normal(size=n)})
    found = el.contrasts(None, X, ["t", "w"], y=2 * z + rng.normal(size=n))
    assert abs(found.contrast("t").estimate) < 2.5 * found.contrast("t").std_error < 0.4
    assert any(note.startswith("The estimate for t rests on the 7") for note in found.notes)


def test_a_gap_that_the_feature_decides_costs_it_no_rows():
    rng, n = np.random.default_rng(0), 2000
    has_pool = rng.random(n) < 0.4
    area = has_pool * rng.uniform(10, 50, n)
    X = pd.DataFrame({"area": area, "depth": np.where(has_pool, area / 20 + rng.normal(0, 0.3, n), np.nan)})
    found = el.contrasts(None, X, ["area"], y=area + 5 * X["depth"].fillna(0) + rng.normal(size=n))
    assert not any("rests on" in note for note in found.notes)
