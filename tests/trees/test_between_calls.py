"""Nothing that is kept from one call may outlast a change to the model."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from tree_cases import awkward_table
from xgboost import XGBRegressor

import effectlens as el
from effectlens._engines.tree import kernels

X, SCORE = awkward_table(0, categories=False)
MAKERS = {
    "lightgbm": lambda: LGBMRegressor(n_estimators=4, n_jobs=1, verbose=-1),
    "xgboost": lambda: XGBRegressor(n_estimators=4, n_jobs=1),
    "catboost": lambda: CatBoostRegressor(iterations=4, thread_count=1, verbose=0, allow_writing_files=False),
}


def exact_curve(model):
    tree, plain = (
        el.effects(model, X, "smooth", grid_resolution=5, engine=engine).to_frame()
        for engine in ("tree", "predict")
    )
    pd.testing.assert_frame_equal(tree, plain, rtol=1e-9, atol=1e-6)
    return tree["estimate"].to_numpy()


@pytest.mark.parametrize(
    ("library", "change"),
    [
        *((library, lambda model: model.fit(X, -SCORE)) for library in MAKERS),
        ("lightgbm", lambda model: model.booster_.set_leaf_output(3, 2, 50.0)),
        ("lightgbm", lambda model: setattr(model.booster_, "best_iteration", 2)),
        ("xgboost", lambda model: model.get_booster().set_attr(best_iteration="1")),
        ("xgboost", lambda model: model.set_params(missing=0.0)),
        ("catboost", lambda model: model.set_scale_and_bias(2.0, 1.0)),
        ("catboost", lambda model: model.shrink(2)),
    ],
)
def test_a_model_changed_in_place(library, change):
    model = MAKERS[library]().fit(X, SCORE)
    before = exact_curve(model)
    np.testing.assert_array_equal(exact_curve(model), before)
    change(model)
    assert not np.allclose(exact_curve(model), before)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(allow_nan=False), unique=True), st.lists(st.floats()), st.sampled_from([2, 3, 9, 4096])
)
def test_ranks_are_those_of_a_binary_search(cuts, others, n_buckets):
    cuts = np.unique(np.array(cuts, float))
    with np.errstate(over="ignore"):
        values = np.concatenate([others, cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)])
    ranks = np.empty(len(values), np.int32)
    kernels.rank(values, cuts, np.empty(n_buckets, np.int32), ranks)
    np.testing.assert_array_equal(ranks, cuts.searchsorted(values))
