"""The named scenarios and models, their true curves, and the scores."""

from dataclasses import replace

import datasets
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import effectlens as el
from effectlens.benchmark import MODELS, SCENARIOS
from effectlens.benchmark._models import Contender
from effectlens.benchmark._scoring import ranked, score
from effectlens.benchmark._truth import Truth

POINTS = np.linspace(-1.5, 1.5, 21)
COLUMN = pd.Series(np.linspace(-1.5, 1.5, 301))


def curve(method, x=POINTS, estimate=None, feature="x1", **fields):
    estimate = np.zeros(len(x)) if estimate is None else estimate
    ones = np.ones(len(x), int)
    fields = {"kind": "number"} | fields
    return el.Curve(
        feature=feature, method=method, x=x, estimate=estimate, count=ones, supported=ones > 0, **fields
    )


def assert_same_shape(found, expected, tolerance):
    np.testing.assert_allclose(found - found.mean(), expected - expected.mean(), atol=tolerance)


def test_the_published_row_at_the_highest_correlation():
    frame = el.benchmark.run("correlated-linear", rho=0.99, progress=False).to_frame()
    assert list(frame.columns[:7]) == [
        *("model", "rho", "pd_slope", "ale_slope", "extrapolation", "pd_error", "ale_error")
    ]
    expected = [[0.3261, 0.7409, 0.7730, 0.6739, 0.2591], [1.0058, 1.0058, 0.7730, 0.1065, 0.1065]]
    np.testing.assert_allclose(frame.iloc[:, 2:7], expected, atol=5e-5)
    ranges = frame[["pd_slope_low", "pd_slope_high", "ale_slope_low", "ale_slope_high"]]
    np.testing.assert_allclose(ranges, [[0.2895, 0.3717, 0.5844, 0.8557], [0.848, 1.166] * 2], atol=5e-5)
    truths = frame[["structural_slope", "observational_slope", "sign_agreement"]]
    np.testing.assert_allclose(truths, [[1, -0.98, 1]] * 2)


def test_the_published_data_are_drawn_in_the_published_order():
    X, y = SCENARIOS["correlated-linear"].sample(seed=3, rho=0.6)
    expected_X, expected_y = datasets.correlated(0.6, 3)
    pd.testing.assert_frame_equal(X, expected_X)
    np.testing.assert_array_equal(y, expected_y)


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_draws_the_same_rows_from_the_same_seed(name):
    scenario = SCENARIOS[name]
    for rho in scenario.rho or [None]:
        (X, y), (again, same), (_, other) = (scenario.sample(seed, rho) for seed in (1, 1, 2))
        assert X.equals(again) and y.equals(same) and not y.equals(other)
        assert len(X) == scenario.rows
        assert set(y) == {0, 1} if scenario.binary else y.nunique() == len(y)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_from_categories_gaps_and_a_binary_target(name):
    def draw(rng, rows):
        x = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows))
        return pd.DataFrame({"x": x, "c": pd.Categorical(rng.choice(["a", "b"], rows))})

    def function(X):
        return 0.1 + 0.4 * (X.x > 0) + 0.4 * (X.c == "a")

    for binary in (False, True):
        scenario = el.benchmark.Scenario(
            name="mixed", draw=draw, function=function, noise=0.1, binary=binary, rows=400
        )
        X, y = scenario.sample()
        model = Contender(name, name).fit(scenario, X, y, 0)
        levels = el.effects(model, X, "c", methods="pd", engine="predict").curve("c", "pd").estimate
        assert levels[0] - levels[1] == pytest.approx(0.4, abs=0.2)


@pytest.mark.parametrize("rho", [0.3, 0.9])
def test_true_curves_of_a_product_of_correlated_features_differ_as_they_should(rho):
    truth, x = Truth(SCENARIOS["interaction-correlated"], rho, seed=0), POINTS
    edges = np.concatenate([[-9], (x[1:] + x[:-1]) / 2, [9]])
    assert_same_shape(truth.at(curve("pd"), edges), x, 0.04)
    assert_same_shape(truth.at(curve("ale"), edges), x + rho * x**2 / 2, 0.02)
    assert_same_shape(truth.at(curve("reference"), edges), x + rho * x**2 / 2, 0.02)
    marginal = (1 - 2 * rho) * x + rho * x**2
    assert_same_shape(truth.at(curve("observed"), edges)[1:-1], marginal[1:-1], 0.1)


def test_true_curves_keep_a_step_sharp_and_levels_exact():
    truth = Truth(SCENARIOS["correlated-step"], 0.99, seed=0)
    x = np.array([-6, -5.5, 0.2999, 0.3001, 6])
    assert_same_shape(truth.at(curve("ale", x), x), 2.0 * (x > 0.3), 1e-9)
    levels = np.array(list("abcde"), dtype=object)
    truth = Truth(SCENARIOS["category-and-number"], 0.9, seed=0)
    for method in ("pd", "ale"):
        found = truth.at(curve(method, levels, feature="c1", kind="category"), levels)
        assert_same_shape(found, np.array([-1.5, -0.5, 0.5, 0, 1.5]), 1e-9)


@pytest.mark.parametrize(
    "name", ["counts-and-zeros", "missing-informative", "correlated-categories", "binary"]
)
def test_the_true_function_as_a_model_recovers_its_own_curves(name):
    result = el.benchmark.run(name, models="true-function", seeds=1, rho=0.8, progress=False)
    scores = result.scores_frame().query("real_effect")
    np.testing.assert_allclose(scores.query("method in ('pd', 'ale')")["size"], 1, atol=0.05)
    np.testing.assert_allclose(scores.query("method == 'marginal' and feature != 'z1'")["size"], 1, atol=0.2)
    assert "z2" not in set(scores.query("truth != 'marginal'").feature)


def test_the_small_set_ups_have_their_known_answers():
    def scores(name, model):
        result = el.benchmark.run(name, models=model, seeds=1, progress=False)
        return {run.feature: run.scores for run in result.runs}

    assert scores("sine", "linear")["x0"]["pd"].size < 0.3
    proxy = scores("proxy", "forest")["x0"]
    assert not proxy["pd"].real_effect and abs(proxy["pd"].slope) < 0.1
    assert proxy["marginal"].true_slope == pytest.approx(0.95, abs=0.03)
    dropped = scores("proxy-dropped", "linear")["x0"]["pd"]
    assert dropped.true_slope == 0 and dropped.slope == pytest.approx(0.95, abs=0.05)
    shifted = scores("shifted-groups", "true-function")["x1"]
    assert shifted["ale"].real_effect and not shifted["pd"].real_effect


@given(st.floats(-3, 3).filter(lambda size: abs(size) > 0.3), st.floats(-100, 100))
def test_a_scaled_and_shifted_truth_scores_its_scale(size, level):
    found = score(curve("pd", estimate=size * 2 * POINTS + level), 2 * POINTS, COLUMN, 1.0)
    assert found.size == pytest.approx(size)
    assert found.slope_error == pytest.approx(2 * abs(size - 1), abs=1e-9)
    assert found.rmse == pytest.approx(abs(size - 1) * 2 * POINTS.std(), abs=1e-9)
    assert found.wrong_sign == (size < 0) and found.wrong_sign_share == (size < 0)


def test_a_dip_is_a_wrong_sign_on_part_of_the_range():
    found = score(curve("ale", estimate=np.minimum(POINTS, 1.8 - POINTS)), POINTS, COLUMN, 1.0)
    assert not found.wrong_sign and found.wrong_sign_share == pytest.approx(0.2)


def test_coverage_counts_the_points_whose_band_holds_the_truth():
    errors = np.full(21, 0.1)
    found = score(curve("ale", estimate=1.2 * POINTS, std_error=errors), POINTS, COLUMN, 1.0)
    assert found.coverage == pytest.approx(np.mean(0.2 * np.abs(POINTS) < 0.196))


def test_only_a_clear_wrong_order_is_a_rank_swap():
    base = score(curve("pd", estimate=POINTS), POINTS, COLUMN, 1.0)
    pairs = [(5, 4.9), (4.8, 5), (3, 1), (2, 2)]
    scores = ranked([replace(base, true_importance=true, importance=found) for true, found in pairs])
    assert [own.rank_swap for own in scores] == [False, False, True, True]
    assert [(own.true_rank, own.rank) for own in scores] == [(1, 2), (2, 1), (3, 4), (4, 3)]
