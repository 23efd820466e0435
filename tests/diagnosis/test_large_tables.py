"""The fit sees a sample, and the sums come in chunks. Neither may show in the result."""

import hard_rows
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import effectlens as el


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def shops(rng, rows, count, skew):
    """A shop's quality lies behind its price and its sales. With the slope within shops."""
    sizes = np.arange(1, count + 1) ** -float(skew)
    shop = rng.choice(count, rows, p=sizes / sizes.sum())
    quality = rng.normal(size=count)[shop]
    X = pd.DataFrame(
        {"price": quality + 0.3 * rng.normal(size=rows), "shop": np.char.add("s", shop.astype(str))}
    )
    table = X[["price"]].assign(sales=0.2 * X["price"] + quality + rng.normal(size=rows))
    within = table - table.groupby(shop).transform("mean")
    return X, table["sales"], sm.OLS(within["sales"], within["price"]).fit()


@pytest.mark.parametrize(
    ("count", "skew", "is_timed"), [(1200, 0, False), (3000, 0.7, False), (3000, 0, True)]
)
def test_many_shops_are_held_fixed_as_in_a_regression_within_them(rng, count, skew, is_timed):
    X, y, within = shops(rng, 150_000, count, skew)
    found = hard_rows.slope(X, y, "price", time=X.index if is_timed else None)
    assert found.estimate == pytest.approx(within.params["price"], abs=within.bse["price"])
    assert found.std_error < 1.4 * within.bse["price"]


def test_shops_too_small_for_the_sample_are_held_fixed(rng):
    X, y, within = shops(rng, 200_000, 600, 1.6)
    found = hard_rows.slope(X, y, "price")
    assert found.estimate == pytest.approx(within.params["price"], abs=3 * within.bse["price"])


@pytest.mark.parametrize("is_level", [False, True])
def test_a_flag_too_rare_for_the_sample_keeps_its_effect(rng, is_level):
    flag = rng.permutation(400_000) < 25
    X = pd.DataFrame({"x": rng.normal(size=len(flag)), "f": flag * 1})
    if is_level:
        X["f"] = np.where(flag, "rare", rng.choice(["a", "b"], len(flag)))
    y = 20 * flag + 0.1 * X["x"] + rng.normal(size=len(flag))
    found = el.contrasts(None, X, ["f"], y=y).contrast("f", to="rare" if is_level else 1)
    assert found.estimate == pytest.approx(y[flag].mean(), abs=0.2) and found.std_error < 0.4
    assert el.importance(None, X, y=y).entry("f").estimate == pytest.approx(20 * flag.std(), rel=0.05)


def test_hundreds_of_levels_all_count_in_an_importance(rng):
    level = rng.integers(0, 300, 60_000)
    term = 0.15 * rng.normal(size=300)[level]
    X = pd.DataFrame({"place": np.char.add("p", level.astype(str)), "x": rng.normal(size=len(level))})
    found = el.importance(None, X, y=term + X["x"] + rng.normal(size=len(level))).entry("place")
    assert found.lower < term.std() < found.upper < 1.3 * found.lower


def test_a_partners_few_gaps_do_not_bias_a_precise_estimate(rng):
    partner, is_known = rng.normal(size=200_000), rng.random(200_000) > 0.009
    X = pd.DataFrame({"x": partner + 0.2 * rng.normal(size=200_000), "partner": partner})
    y = 0.2 * X["x"] + partner + 0.2 * rng.normal(size=200_000)
    plain = sm.OLS(y[is_known], X[is_known]).fit()
    found = hard_rows.slope(X.assign(partner=X["partner"].where(is_known)), y, "x")
    assert found.estimate == pytest.approx(plain.params["x"], abs=plain.bse["x"])


def test_small_shops_that_differ_far_more_than_their_rows_are_held_fixed(rng):
    tables = [shops(rng, 3000, 300, 0) for _ in range(4)]
    errors = [(hard_rows.slope(X, y, "price").estimate - fit.params) / fit.bse for X, y, fit in tables]
    assert abs(np.mean(errors)) < 0.6
