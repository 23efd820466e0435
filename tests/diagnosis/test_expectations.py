"""Holding a model to `expect=`."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.linear_model import LogisticRegression

import effectlens as el
from effectlens._cli.main import run

CODE = "expectation_violated"


@pytest.fixture(scope="module")
def X():
    rng, n = np.random.default_rng(0), 1500
    columns = {"x": rng.uniform(0, 10, n), "z": rng.normal(size=n), "few": rng.random(n) < 0.25}
    return pd.DataFrame(columns | {"size": pd.Categorical(rng.choice(["small", "medium", "large"], n))})


def rising(X):
    return 0.3 * X["x"] + X["z"]


def dipping(X):
    """Falls by 3.4 from 4 to 6."""
    return rising(X) - 2 * (X["x"] - 4).clip(0, 2)


def noisy(values):
    return values + np.random.default_rng(1).normal(0, 0.5, len(values))


@pytest.mark.parametrize(("truth", "in_data"), [(rising, "kept"), (dipping, "broken"), (None, None)])
def test_a_dip_is_placed_measured_and_held_against_the_data(X, truth, in_data):
    entry = el.diagnose(dipping, X, "x", y=truth and noisy(truth(X)), expect={"x": "increasing"})["x"]
    found = entry.expectation
    assert (found.start, found.end, found.amount) == pytest.approx((4, 6, 3.4), abs=0.2)
    assert (found.share, found.in_data) == (pytest.approx(1), in_data)
    assert found.share_within == pytest.approx(X["x"].between(found.start, found.end).mean())
    assert CODE in entry.warnings and entry.finding(CODE).value == found.amount


def test_a_real_step_that_the_reference_blurs_is_not_blamed_on_the_model(X):
    def stepping(X):
        return rising(X) - 0.4 * (X["x"] > 5.2)

    found = el.diagnose(stepping, X, "x", y=noisy(stepping(X)), expect={"x": "increasing"})["x"].expectation
    assert found.violated and found.start < 5.2 < found.end and found.in_data != "kept"


def test_rows_that_rise_do_not_hide_those_that_fall(X):
    def model(X):
        return np.where(X["few"], -1, 1) * X["x"]

    found = el.diagnose(model, X, "x", y=noisy(model(X)), expect={"x": "increasing"})["x"].expectation
    assert found.share == pytest.approx(X["few"].mean()) and found.in_data == "unknown"


def test_monotone_constraints_hold_with_nothing_allowed(X):
    model = LGBMRegressor(n_estimators=30, monotone_constraints=[1, -1], verbose=-1, n_jobs=1)
    model.fit(X[["x", "z"]], noisy(np.sin(X["x"]) + X["x"] / 2 + np.cos(3 * X["z"]) - X["z"]))
    result = el.diagnose(model, X, expect={"x": ("increasing", 0), "z": ("decreasing", 0)})
    assert [(entry.finding(CODE).status, entry.expectation.amount) for entry in result.entries] == [
        ("ok", 0)
    ] * 2


def test_sizes_levels_and_what_was_not_stated(X):
    def model(X):
        return rising(X) + 0.05 * X["few"] + (X["size"] == "medium")

    expect = {"few": "flat", "size": "increasing", "x": ("decreasing", 3.5)}
    result = el.diagnose(model, X, expect=expect, order={"size": ["small", "medium", "large"]})
    statuses = {name: result[name].finding(CODE).status for name in X}
    assert statuses == {"x": "ok", "z": "skipped", "few": "ok", "size": "warning"}
    found = result["size"].expectation
    assert (found.start, found.end, found.amount) == ("medium", "large", pytest.approx(1))
    assert CODE in el.diagnose(model, X, "few", expect={"few": ("flat", 0.04)})["few"].warnings


def test_bad_input(X):
    for expect, cause in [
        ("increasing", "mapping"),
        ({"x": "up"}, "increasing"),
        ({"x": ("flat", -1)}, "from 0 up"),
        ({"z": "flat"}, "not among the features"),
        ({"size": "increasing"}, "no order"),
    ]:
        with pytest.raises(el.InputError, match=cause):
            el.diagnose(rising, X, ["x", "size"], expect=expect)
    with pytest.raises(el.InputError, match="output="):
        el.diagnose(LogisticRegression().fit(X[["x"]], X["size"]), X, expect={"x": "increasing"})


def test_a_violation_fails_the_run_and_reaches_the_report(X, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X[["x", "z"]].assign(y=dipping(X)).to_csv("data.csv", index=False)
    LGBMRegressor(n_estimators=30, verbose=-1).fit(X[["x", "z"]], dipping(X)).booster_.save_model("m.txt")
    command = f"diagnose data.csv --model m.txt --jobs 1 --fail-on {CODE} --expect x "
    assert [run((command + own).split()) for own in ("increasing", "increasing:5", "up")] == [1, 0, 2]
    assert "x: The prediction was expected to rise" in capsys.readouterr().out
    assert run(command.split()[:-2]) == 2 and "could never fail" in capsys.readouterr().err
    command = "report data.csv --model m.txt --feature x --expect x increasing --language ja"
    assert run(command.split()) == 0
    assert "上がる想定でしたが" in (tmp_path / "report.html").read_text(encoding="utf-8")
