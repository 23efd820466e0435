"""The fit sees a sample, and the sums come in chunks. Neither may show in the result."""

import hard_rows
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm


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
