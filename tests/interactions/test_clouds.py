"""Joint curves of columns whose rows form separate clouds."""

import numpy as np
import pandas as pd
import pytest

import effectlens as el

BOTH = el.together("length", "depth")


def two_species(seed=0, n=1500):
    rng = np.random.default_rng(seed)
    large = rng.random(n) < 0.4
    return pd.DataFrame({"length": rng.normal(3.0 * large), "depth": rng.normal(-5.0 * large, 0.4)})


def test_a_joint_move_carries_rows_across_the_gap():
    found = el.contrasts(lambda X: 1.0 * (X["depth"] < -2.5), two_species(), [BOTH], at={"length": [-1, 4]})
    assert found.contrast(BOTH).model == pytest.approx(1, abs=0.1)


def test_a_linear_model_moves_by_the_followers_mean():
    found = el.contrasts(
        lambda X: X["length"] + X["depth"] / 2, two_species(), [BOTH], at={"length": [-1, 4]}
    )
    assert found.contrast(BOTH).model == pytest.approx(5 - 2.5, abs=0.25)


def test_missing_followers_stay_missing():
    X, seen = two_species(), []
    X.loc[:99, "depth"] = np.nan

    def model(rows):
        seen.append(rows["depth"].isna().mean())
        return rows["length"]

    assert el.effects(model, X, [BOTH]).curve(BOTH, "ale").slope() == pytest.approx(1)
    assert seen[-1] == pytest.approx(100 / len(X), abs=0.02)
