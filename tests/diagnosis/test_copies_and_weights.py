"""Counts, copies and weights that say the same give what a weighted regression gives."""

import hard_rows
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import effectlens as el


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def group_means(rng):
    X, sizes = hard_rows.treated_rows(rng, 150), rng.integers(20, 200, 150)
    return X, 0.3 * X["t"] + 0.5 * X["x"] + 3 * rng.normal(size=150) / np.sqrt(sizes), sizes


def with_events(rng, rows, base):
    X = hard_rows.treated_rows(rng, rows)
    return X, (rng.random(rows) < expit(base + 0.7 * X["t"] + 0.6 * X["x"])) * 1


def few_non_events_kept(rng):
    X, y = with_events(rng, 60_000, -4.5)
    kept = (y == 1) | (rng.random(len(y)) < 0.03)
    return X[kept].reset_index(drop=True), y[kept].reset_index(drop=True), np.where(y[kept], 1, 33)


def events_oversampled(rng):
    X, y = with_events(rng, 4000, -3.2)
    return X, y, np.where(y, 1 + rng.poisson(10, len(y)), 1)


def assert_like_regression(found, X, y, weights, **options):
    """The mean difference that `t` makes, and its error by the delta method."""
    family = sm.families.Binomial() if y.between(0, 1).all() else sm.families.Gaussian()
    design = sm.add_constant(X)
    fit = sm.GLM(y, design, family, var_weights=weights).fit(**options)
    treated, control = design.assign(t=1), design.assign(t=0)
    estimate = np.average(fit.predict(treated) - fit.predict(control), weights=weights)
    slopes = [rows.mul(family.link.inverse_deriv(rows @ fit.params), axis=0) for rows in (treated, control)]
    gradient = np.average(slopes[0] - slopes[1], axis=0, weights=weights)
    error = np.sqrt(gradient @ fit.cov_params() @ gradient)
    assert found.estimate == pytest.approx(estimate, abs=error)
    assert 0.8 < found.std_error / error < 1.5


@pytest.mark.parametrize("given_as", ["counts", "sample_weight", "rows"])
@pytest.mark.parametrize("table", [group_means, few_non_events_kept, events_oversampled])
def test_a_row_that_is_repeated_is_one_witness_with_a_weight(rng, table, given_as):
    X, y, counts = table(rng)
    if given_as == "rows":
        rows = rng.permutation(X.index.repeat(counts))
        found = hard_rows.slope(X.iloc[rows].reset_index(drop=True), y.to_numpy()[rows], "t")
    else:
        found = hard_rows.slope(X, y, "t", **{given_as: counts})
    assert_like_regression(found, X, y, counts, cov_type="HC0")


def test_means_on_a_grid_are_no_counted_values(rng):
    X = pd.DataFrame(np.indices((7, 2, 6)).reshape(3, -1).T, columns=["x", "t", "u"])
    sizes = rng.integers(20, 200, len(X))
    y = 0.3 * X["t"] + 0.5 * X["x"] + 3 * rng.normal(size=len(X)) / np.sqrt(sizes)
    assert_like_regression(hard_rows.slope(X, y, "t", counts=sizes), X, y, sizes, cov_type="HC1")


def test_counted_values_keep_the_evidence_of_their_rows(rng):
    rows = pd.DataFrame({"t": rng.integers(0, 2, 5000), "x": rng.integers(0, 4, 5000)})
    rows["y"] = (0.3 * rows["t"] + rows["x"] + rng.normal(size=5000)).round(1)
    table = rows.value_counts().sample(frac=1, random_state=0).reset_index()
    found = hard_rows.slope(table[["t", "x"]], table["y"], "t", counts=table["count"])
    assert_like_regression(found, rows[["t", "x"]], rows["y"], np.ones(5000))


def test_shares_of_trials_in_cells_of_their_own_give_a_binomial_regression(rng):
    X, trials = hard_rows.treated_rows(rng, 200), rng.integers(20, 100, 200)
    y = pd.Series(rng.binomial(trials, expit(0.7 * X["t"] + 0.6 * X["x"] - 2.5)) / trials)
    assert_like_regression(hard_rows.slope(X, y, "t", counts=trials), X, y, trials)


def test_uncommon_events_in_a_large_table_keep_their_effect(rng):
    X, y = with_events(rng, 200_000, -4)
    assert_like_regression(el.contrasts(None, X, ["t"], y=y).contrast("t"), X, y, np.ones(len(y)))


@pytest.mark.parametrize("copies", [0, 500])
def test_blank_rows_are_no_copies(rng, copies):
    X, y = with_events(rng, 4000, 0)
    is_blank = rng.random(len(y)) < 0.4
    rows = np.r_[:4000, :copies]
    blank = X.mask(pd.Series(is_blank), axis=0).assign(y=y.mask(is_blank, y.to_numpy()[::-1])).iloc[rows]
    found = hard_rows.slope(blank[list(X)].reset_index(drop=True), blank["y"].to_numpy(), "t")
    assert_like_regression(found, X[~is_blank], y[~is_blank], np.ones((~is_blank).sum()))
