"""Where a group has no rows, its curve and its contrast still make the same moves."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from counting import Counted
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeRegressor

import effectlens as el

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.uniform(0, 10, 1500), "z": rng.normal(size=1500)})
X["apart"] = (rng.random(1500) < 0.5) & ~X["x"].between(3, 7)
X["w"] = X["x"] + rng.normal(0, 0.1, 1500)


def jump(X):
    return 5.0 * (X["x"] > 5) + 0.1 * X["x"]


def uneven(X):
    return jump(X) * (2 + X["z"]) + 0.2 * X["w"]


def test_a_jump_within_a_gap_is_part_of_the_curve():
    curve = el.effects(jump, X, "x", methods="ale", by="apart").curve("x", "ale", group=True)
    assert_allclose(np.diff(curve.estimate), np.diff(jump({"x": curve.x})), atol=1e-12)
    assert not curve.supported[(curve.x > 3.5) & (curve.x < 6.5)].any()


@pytest.mark.parametrize("feature", ["x", el.together("x", "w")], ids=str)
@pytest.mark.parametrize(
    "model", [uneven, DecisionTreeRegressor(max_depth=6).fit(X, uneven(X))], ids=["function", "tree"]
)
def test_the_contrast_is_the_rise_of_the_curve(model, feature):
    options = {"by": "apart", "sample_weight": 1 + X["z"] ** 2}
    curve = el.effects(model, X, [feature], methods="ale", **options).curve(feature, "ale", group=True)
    entries = el.contrasts(model, X, [feature], at={"x": curve.x[[0, -1]]}, **options).entries
    (contrast,) = (entry for entry in entries if entry.group is True)
    assert contrast.model == pytest.approx(curve.estimate[-1] - curve.estimate[0], abs=1e-9)


def test_partitions_and_a_budget_cross_gaps_too():
    def curve(table, model=uneven, **options):
        return el.effects(model, table, "x", methods="ale", by="apart", **options).curve(
            "x", "ale", group=True
        )

    table = X.sort_values("x", ignore_index=True)
    exact, parted = curve(table), curve(dd.from_pandas(table, npartitions=4))
    assert_allclose([parted.estimate, parted.std_error], [exact.estimate, exact.std_error], atol=1e-9)
    # The first pays for the bins with rows, but not for the gaps.
    for budget in (3100, 1500):
        sampled = curve(table, model := Counted(uneven), budget=budget)
        assert model.rows <= budget
        assert (np.abs(sampled.estimate - exact.estimate) <= 4 * sampled.budget_error + 1e-9).all()


def test_a_group_steps_between_levels_that_it_lacks_with_its_own_rows():
    rows = pd.DataFrame({"x": pd.Categorical(list("abcd") * 10 + list("ad") * 10, ordered=True)})
    rows["steep"] = np.arange(60) >= 40
    found = el.effects(lambda X: X["x"].cat.codes * (1 + 2 * X["steep"]), rows, "x", by="steep")
    assert_allclose(np.diff(found.curve("x", "ale", group=True).estimate), 3)
