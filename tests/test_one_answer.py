"""One question has one answer, whichever call gives it and whatever else that call is asked."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import effectlens as el
from effectlens._cli.main import run
from effectlens._results.contrasts import leading

NUMBERS = ("model", "estimate", "lower", "upper")


@pytest.fixture(scope="module", params=range(3))
def case(request):
    """A drawn table with a curve that turns, an interaction, partners and a category; and a feature of it."""
    rng = np.random.default_rng(request.param)
    n = int(rng.integers(400, 700))
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.gamma(3, size=n), "c": rng.integers(0, 8, n)})
    X["twin"] = X["b"] + rng.normal(0, rng.choice([0.5, 3]), n)
    X = X.round(3).assign(kind=rng.choice(list("pqr"), n), side=rng.choice(["left", "right"], n))
    sizes = rng.uniform(0.5, 2, 3)
    mean = sizes[0] * X["a"] ** 2 + sizes[1] * X["b"] * (1 + X["c"] / 8) + sizes[2] * (X["kind"] == "q")
    y = (mean + rng.normal(size=n)).round(3).rename("y")
    models = {
        name: make_pipeline(
            make_column_transformer((OneHotEncoder(), ["kind", "side"]), remainder="passthrough"), learner
        ).fit(X, y)
        for name, learner in (
            ("trees", GradientBoostingRegressor(n_estimators=30, random_state=0)),
            ("line", LinearRegression()),
        )
    }
    feature = ("a", "b", "kind")[request.param]
    return models, X, y, feature, el.contrasts(models["trees"], X, feature, y=y)


def assert_same(found, alone, feature):
    def answers(result):
        entries = [entry for entry in result.entries if entry.feature == feature]
        moves = [(entry.group, entry.move, entry.start, entry.end) for entry in entries]
        return moves, np.array([[getattr(entry, name) for name in NUMBERS] for entry in entries], dtype=float)

    (moves, numbers), (expected_moves, expected) = answers(found), answers(alone)
    assert moves == expected_moves and np.isfinite(expected).all()
    np.testing.assert_allclose(numbers[:, :2], expected[:, :2], rtol=1e-6, atol=1e-6)
    # A page's grid keeps off the rarest values, so a leg is picked from slightly other stretches.
    np.testing.assert_allclose(numbers[:, 2:], expected[:, 2:], rtol=1e-4, atol=2e-4)


@pytest.fixture(scope="module")
def diagnosis(case):
    models, X, y, *_ = case
    return el.diagnose(models["trees"], X, y=y)


def test_a_diagnosis_has_the_same_numbers(case, diagnosis):
    *_, feature, alone = case
    assert_same(diagnosis.contrasts, alone, feature)


def test_a_diagnosis_leads_with_the_same_contrast(diagnosis):
    assert all(diagnosis[name].contrast is diagnosis.contrasts.contrast(name) for name in diagnosis)


def test_a_comparison_has_the_same_numbers(case):
    models, X, y, feature, alone = case
    assert_same(el.compare(models, X, [feature, "c"], y=y).contrasts["trees"], alone, feature)


@pytest.fixture(scope="module")
def report(case):
    models, X, y, feature, _ = case
    return el.report(models["trees"], X, [feature, "c"], y=y, by="side")


def test_a_report_has_the_same_numbers(case, report):
    *_, feature, alone = case
    assert_same(report.diagnosis.contrasts, alone, feature)
    assert report.diagnosis[feature].contrast == leading(
        [c for c in report.diagnosis.contrasts.entries if c.feature == feature]
    )


def test_a_report_has_the_same_numbers_in_groups(case, report):
    models, X, y, feature, _ = case
    assert_same(report.group_contrasts, el.contrasts(models["trees"], X, feature, y=y, by="side"), feature)


@pytest.mark.parametrize("command", ["contrasts", "diagnose"])
def test_the_command_line_has_the_same_numbers(case, command, tmp_path):
    models, X, y, feature, alone = case
    table, model, saved = (str(tmp_path / name) for name in ("table.csv", "model.joblib", "found.json"))
    X.assign(y=y).to_csv(table, index=False)
    joblib.dump(models["trees"], model)
    asked = ["--feature", feature, "--feature", "c"]
    assert (
        run([command, table, "--target", "y", "--model", model, "--allow-pickle", *asked, "-o", saved]) == 0
    )
    found = el.load(saved)
    assert_same(getattr(found, "contrasts", found), alone, feature)
