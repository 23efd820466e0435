"""The correlated-features experiment and the four small set-ups."""

import numpy as np
import pytest
from datasets import correlated, experiment_lightgbm, small_setup
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import effectlens as el

# rho: the published mean slopes of LightGBM's PD and ALE, and of both curves of a linear model.
PUBLISHED = {
    0.0: (1.0123, 1.0268, 1.0054),
    0.9: (0.6207, 0.9619, 0.9999),
    0.99: (0.3261, 0.7409, 1.0058),
}


@pytest.mark.parametrize("rho", PUBLISHED)
def test_published_slopes(rho):
    slopes = []
    for seed in range(5):
        X, y = correlated(rho, seed)
        models = (experiment_lightgbm(X, y, seed), LinearRegression().fit(X, y))
        results = [el.effects(model, X, "x1", grid_resolution=40, bins=40) for model in models]
        slopes.append([result.curve("x1", method).slope() for result in results for method in ("pd", "ale")])
    assert np.mean(slopes, axis=0).round(4).tolist() == [*PUBLISHED[rho], PUBLISHED[rho][-1]]


def test_sine():
    forest, X, y = small_setup("sine")
    curves = [
        el.effects(model, X, "x0").curve("x0", "pd") for model in (forest, LinearRegression().fit(X, y))
    ]
    by_forest, by_line = (np.corrcoef(curve.estimate, np.sin(curve.x))[0, 1] for curve in curves)
    assert by_forest > 0.99
    assert by_line < 0.5


def test_proxy():
    forest, X, y = small_setup("proxy")
    result = el.effects(forest, X, "x0", methods=["pd", "marginal"], grid_resolution=20)
    assert abs(result.curve("x0", "pd").slope()) < 0.05
    assert result.curve("x0", "marginal").slope() == pytest.approx(0.95, abs=0.1)
    alone = RandomForestRegressor(random_state=0).fit(X[["x0"]], y)
    assert el.effects(alone, X[["x0"]]).curve("x0", "pd").slope() == pytest.approx(0.95, abs=0.1)


def test_opposite_groups():
    forest, X, _ = small_setup("opposite-groups")
    ice = el.effects(forest, X, "x1", methods="ice", grid_resolution=20).curve("x1", "ice")
    assert abs(ice.slope()) < 0.8
    assert ice.centered().individual[:, -1].std() > 7
    # A forest learns about nine tenths of this interaction; the true function shows the method's own error.
    for model, tolerance in (
        (forest, 0.75),
        (lambda X: X["x0"] - 5 * X["x1"] + 10 * X["x1"] * X["x2"], 1e-9),
    ):
        grouped = el.effects(model, X, "x1", by="x2", grid_resolution=20)
        for method in ("pd", "ale"):
            slopes = [grouped.curve("x1", method, group=group).slope() for group in (0, 1)]
            assert slopes == pytest.approx([-5, 5], abs=tolerance)


def test_shifted_groups_mark_points_outside_each_range():
    forest, X, _ = small_setup("shifted-groups")
    result = el.effects(forest, X, "x1", methods=["pd", "ice", "ale"], by="x2", grid_resolution=20)
    for group, own in X["x1"].groupby(X["x2"]):
        for method in result.methods:
            curve = result.curve("x1", method, group=group)
            inside = (curve.x >= own.min()) & (curve.x <= own.max())
            assert not inside.all()
            assert not curve.supported[~inside].any()
            assert method == "ale" or curve.supported[inside].all()
        assert result.curve("x1", "pd", group=group).slope() == pytest.approx(10 * group - 5, abs=0.5)
