"""The diagnosis on the correlated-features experiment and on real data."""

from functools import cache

import numpy as np
import pytest
from datasets import correlated, credit, diamonds, experiment_lightgbm, small_setup
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LinearRegression

import effectlens as el

RHOS = (0, 0.3, 0.6, 0.9, 0.95, 0.99)


@cache
def fitted(rho):
    X, y = correlated(rho, seed=2)
    return experiment_lightgbm(X, y, 2), X, y


@cache
def boosted(rho):
    model, X, y = fitted(rho)
    return el.diagnose(model, X, y=y)


@pytest.mark.parametrize("rho", RHOS)
def test_extrapolation_is_near_the_exact_share(rho):
    entry, grid = boosted(rho)["x1"], boosted(rho).effects.curve("x1", "pd").x
    exact = np.abs(fitted(rho)[1]["x2"].to_numpy()[:, None] - rho * grid) > 3 * np.sqrt(1 - rho**2)
    assert entry.extrapolation == pytest.approx(exact.mean(), abs=0.04)
    # Per point, the question is whether x1 could be there given x2.
    given_x2 = np.abs(grid - rho * fitted(rho)[1]["x2"].to_numpy()[:, None]) > 3 * np.sqrt(1 - rho**2)
    assert entry.extrapolation_by_point == pytest.approx(given_x2.mean(axis=0), abs=0.04)
    assert entry.dependence == pytest.approx(rho**2, abs=0.03)


@pytest.mark.parametrize("rho", RHOS)
def test_unrelated_columns_have_no_effect(rho):
    assert [(boosted(rho)[z].verdict, boosted(rho)[z].warnings) for z in ("z1", "z2", "z3")] == [
        ("no_effect", set())
    ] * 3


@pytest.mark.parametrize("rho", [0, 0.3])
def test_weak_correlation_is_reliable(rho):
    entry = boosted(rho)["x1"]
    assert (entry.verdict, entry.recommended, entry.partners, entry.warnings) == ("reliable", "pd", (), set())


def test_at_point_nine_ale_is_recommended():
    entry = boosted(0.9)["x1"]
    assert entry.warnings == {"dependent", "extrapolation", "pd_ale_disagree", "association_reversed"}
    assert (entry.recommended, entry.partners) == ("ale", ("x2",))


def test_at_point_nine_nine_the_shrinkage_is_told_and_split():
    entry = boosted(0.99)["x1"]
    assert entry.verdict == "direction_only"
    assert entry.size_interval[0] < entry.slopes["ale"] < entry.size_interval[1]
    assert entry.gap_off_data > 0.3 > entry.gap_allocation > 0.05
    lost = 1 - entry.slopes["pd"] / entry.slopes["reference"]
    assert entry.gap_off_data + entry.gap_allocation == pytest.approx(lost, abs=0.03)
    assert entry.joint.slope() == pytest.approx(1 - 2 * 0.99, abs=0.1)
    assert "together('x1', 'x2')" in entry.finding("dependent").message


def test_without_y_the_verdict_speaks_of_the_model_only():
    model, X, _ = fitted(0.99)
    diagnosis = el.diagnose(model, X)
    entry = diagnosis["x1"]
    assert (entry.verdict, entry.model_only, entry.gap_allocation) == ("direction_only", True, None)
    assert "model only" in entry.reason
    skipped = {f.code for f in entry.findings if f.status == "skipped"}
    assert skipped == {"model_data_disagree", "unstable", "rows_not_independent", "expectation_violated"}
    assert "additive" in diagnosis.effects.methods
    assert "reference" not in diagnosis.effects.methods


@pytest.mark.parametrize("rho", RHOS)
def test_a_linear_model_does_not_shrink(rho):
    X, y = correlated(rho, seed=3)
    model = LinearRegression().fit(X, y)
    diagnosis = el.diagnose(model, X, y=y)
    assert not any("pd_ale_disagree" in diagnosis[feature].warnings for feature in diagnosis)
    assert diagnosis["x1"].slopes["additive"] == pytest.approx(model.coef_[0], abs=1e-4)
    assert [diagnosis[z].verdict for z in ("z1", "z2", "z3")] == ["no_effect"] * 3
    assert diagnosis.additive_explained["prediction"] == pytest.approx(1)


def test_opposite_groups_are_not_called_no_effect():
    forest, X, y = small_setup("opposite-groups")
    entry = el.diagnose(forest, X, y=y)["x1"]
    assert (entry.verdict, entry.group_by) == ("unreliable", "x2")
    assert "by='x2'" in entry.finding("heterogeneous").message


def test_a_proxy_has_no_effect_of_its_own():
    forest, X, y = small_setup("proxy")
    diagnosis = el.diagnose(forest, X, y=y)
    assert diagnosis["x1"].verdict == "reliable"
    assert abs(diagnosis["x0"].contrast.estimate) < 0.05 * diagnosis["x1"].contrast.estimate
    assert "Alone it adds little" in diagnosis["x0"].reason


def test_the_sizes_of_diamonds_cannot_be_read_one_by_one():
    X, y = diamonds()
    diagnosis = el.diagnose(LGBMRegressor(verbose=-1, n_jobs=1).fit(X, y), X, y=y)
    sizes = {"carat", "x", "y", "z"}
    assert all(sizes - {feature} <= set(diagnosis[feature].partners) for feature in sizes)
    assert all(diagnosis[feature].verdict != "reliable" for feature in "xyz")
    assert diagnosis.rows_used == 20_000


def test_a_credit_classifier_with_missing_values():
    X, y = credit()
    diagnosis = el.diagnose(LGBMClassifier(n_estimators=40, verbose=-1, n_jobs=1).fit(X, y), X, y=y)
    assert diagnosis["Records"].verdict in ("reliable", "direction_only")
    assert "Price" in diagnosis["Amount"].partners
    reference = diagnosis.effects.curve("Records", "reference")
    assert (reference.quantity, reference.output) == ("probability", "good")
    assert -0.35 < np.diff(reference.estimate)[0] < -0.15
