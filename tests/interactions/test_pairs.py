import datasets
import numpy as np
import pandas as pd
import pytest
from blocks import in_blocks
from hypothesis import given
from hypothesis import strategies as st

import effectlens as el
from effectlens._answers.model.curves import compute_effects, plan_combined
from effectlens._data.plan import GridOptions

PAIR = ("x", "z")


def pair(model, X, method, features=PAIR, **options):
    return el.effects(model, X, [features], methods=method, **options).curve(features, method)


def mixed(n=300, seed=0):
    rng = np.random.default_rng(seed)
    X = datasets.unit_square(n, seed)
    X.loc[rng.random(n) < 0.1, "z"] = np.nan
    return X.assign(
        kind=pd.Series(rng.choice(np.array(["a", "b", "c", None]), n), dtype=object),
        flag=rng.random(n) < 0.4,
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 200, n), "D"),
        whole=rng.integers(0, 250, n),
    )


def terms(X):
    return {
        "x": np.sin(5 * X["x"]),
        "z": X["z"].fillna(2.0) ** 2,
        "kind": X["kind"].map({"a": 0.0, "b": 4.0, "c": 1.0}).fillna(-2.0),
        "flag": 2.0 * X["flag"],
        "day": X["day"].dt.day_of_year / 50,
        "whole": np.sqrt(X["whole"]),
    }


def additive(X):
    return sum(terms(X).values())


def tangled(X):
    return np.prod([1 + term for term in terms(X).values()], axis=0)


def mixed_differences(surface):
    return np.diff(np.diff(surface, axis=0), axis=1)


MIXED_PAIRS = [("x", "z"), ("x", "kind"), ("kind", "day"), ("kind", "flag"), ("whole", "flag")]


def test_pd_equals_scikit_learn():
    from scipy.stats.mstats import mquantiles
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.inspection import partial_dependence

    X = datasets.unit_square().assign(other=lambda X: X["x"] ** 2)
    model = GradientBoostingRegressor(n_estimators=20, random_state=0).fit(X, datasets.product(X))
    grid = {name: np.linspace(*mquantiles(X[name], [0.05, 0.95]), 6) for name in PAIR}
    expected = partial_dependence(model, X, list(PAIR), custom_values=grid, method="brute")
    curve = pair(model, X, "pd", grid_resolution=6)
    np.testing.assert_allclose(curve.x, expected["grid_values"])
    np.testing.assert_allclose(curve.estimate, expected["average"][0], atol=1e-9)


@pytest.mark.parametrize("features", MIXED_PAIRS)
def test_pd_is_the_weighted_mean_within_each_group(features):
    X = mixed(60)
    weights, labels = np.where(X["x"] > 0.5, 21.0, 1.0), np.arange(60) % 2
    result = el.effects(tangled, X, [features], by=labels, sample_weight=weights, grid_resolution=3)
    curve, rows = result.curve(features, "pd", group=1), labels == 1
    for i, j in np.ndindex(curve.estimate.shape):
        moved = X[rows].assign(**{features[0]: curve.x[0][i], features[1]: curve.x[1][j]})
        assert curve.estimate[i, j] == pytest.approx(np.average(tangled(moved), weights=weights[rows]))


def test_ale_equals_pyale():
    from PyALE import ale

    class Model:
        def predict(self, X):
            return np.asarray(np.sin(3 * X["x"] * X["z"]) + X["x"] ** 2 * X["other"] * X["z"])

    X = datasets.unit_square(1000).assign(other=np.random.default_rng(1).random(1000))
    expected = ale(X, Model(), list(PAIR), grid_size=5, plot=False)
    np.testing.assert_allclose(pair(Model().predict, X, "ale", bins=5).estimate, expected, atol=1e-9)


@pytest.mark.parametrize("features", MIXED_PAIRS)
def test_ale_of_an_additive_model_is_zero(features):
    assert np.abs(pair(additive, mixed(), "ale", features).estimate).max() < 1e-9


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 100))
def test_ale_of_a_product_has_its_closed_form_at_any_bin_counts(n_first, n_second, seed):
    X = datasets.unit_square(seed=seed) ** 2
    edges = {"x": np.linspace(0, 1, n_first + 1) ** 2, "z": np.linspace(0, 1, n_second + 1)}
    curve = pair(datasets.product, X, "ale", bins=edges)
    np.testing.assert_allclose(mixed_differences(curve.estimate), np.outer(*map(np.diff, curve.x)), atol=1e-9)

    # What is left has no main effect and no mean over the rows.
    count, surface = curve.count[1:, 1:], curve.estimate
    for weight, values in ((count, surface), (count.T, surface.T)):
        steps = np.diff(values[:, 1:] + values[:, :-1], axis=0)
        np.testing.assert_allclose((weight * steps).sum(axis=1), 0, atol=1e-9)
    corners = surface[1:, 1:] + surface[:-1, 1:] + surface[1:, :-1] + surface[:-1, :-1]
    assert (count * corners).sum() == pytest.approx(0, abs=1e-9)


def test_ale_of_levels_times_a_number_on_a_balanced_design():
    effect = {"a": 0.0, "b": 4.0, "c": 1.0}
    X = pd.DataFrame([(x, kind) for x in np.linspace(0, 1, 40) for kind in effect], columns=["x", "kind"])
    curve = pair(lambda X: X["x"] * X["kind"].map(effect), X, "ale", ("kind", "x"), bins={"x": [0, 0.5, 1]})
    assert curve.kind == ("category", "number") and list(curve.x[0]) == list(effect)
    np.testing.assert_allclose(
        curve.estimate, np.outer(np.array([0, 4, 1]) - 5 / 3, [-0.5, 0, 0.5]), atol=1e-9
    )


def test_a_zero_one_column_acts_like_a_boolean():
    X = datasets.unit_square().assign(z=lambda X: X["x"] + X["z"] > 1.4)
    numbers, booleans = (pair(datasets.product, table, "ale") for table in (X.astype({"z": int}), X))
    np.testing.assert_allclose(numbers.estimate, booleans.estimate, atol=1e-12)
    assert np.array_equal(numbers.count, booleans.count) and not numbers.supported[1, 1]


def test_weights_act_like_repeated_rows():
    X, repeats = mixed(), np.random.default_rng(1).integers(1, 4, 300)
    options = {"features": ("x", "flag"), "bins": {"x": np.linspace(0, 1, 6)}}
    weighted = pair(tangled, X, "ale", sample_weight=repeats, **options)
    repeated = pair(tangled, X.loc[X.index.repeat(repeats)], "ale", **options)
    np.testing.assert_allclose(weighted.estimate, repeated.estimate, atol=1e-9)


def test_blocks_merge_to_the_same_result():
    X = mixed(150).sort_values("x")
    features = [("x", "kind"), ("z", "day"), el.together("x", "whole", "day")]
    options = {"by": "flag", "sample_weight": 1 + X["x"]}
    whole = el.effects(tangled, X, features, grid_resolution=2, **options)
    study = in_blocks(40, tangled, X, features, **options)
    split = compute_effects(
        study, (), ("pd", "ale"), combined=plan_combined(study, GridOptions(resolution=2))
    )
    pd.testing.assert_frame_equal(split.to_frame(), whole.to_frame())


@pytest.mark.parametrize("method", ["pd", "ale"])
def test_empty_cells_are_not_supported(method):
    X = datasets.unit_square().assign(z=lambda X: X["x"] + 0.02 * X["z"])
    curve = pair(datasets.product, X, method, bins=10, grid_resolution=10)
    assert curve.count.sum() == len(X) and np.isfinite(curve.estimate).all()
    assert np.array_equal(curve.supported[1:, 1:], curve.count[1:, 1:] > 0)
    assert curve.supported.diagonal().all() and curve.supported.mean() < 0.35


def test_a_grid_outside_the_data_is_not_supported():
    curve = pair(datasets.product, datasets.unit_square(), "pd", grid={"x": [5, 6], "z": [0.2, 0.5, 0.8]})
    assert curve.estimate.shape == (2, 3) and not curve.supported.any()


def test_engines_agree():
    from sklearn.ensemble import HistGradientBoostingRegressor

    X = mixed(200)[["x", "z", "whole"]]
    model = HistGradientBoostingRegressor(max_iter=10).fit(X, X["x"] * X["z"].fillna(2) * X["whole"])
    for compute in (
        lambda **options: el.effects(model, X, [PAIR, el.together("x", "z", "whole")], **options),
        lambda **options: el.interactions(model, X, **options),
        lambda **options: el.regions(model, X, **options),
    ):
        pd.testing.assert_frame_equal(*(compute(engine=engine).to_frame() for engine in ("tree", "predict")))


def test_every_bin_count_works():
    X = datasets.unit_square()
    for bins in range(2, 51):
        curve = pair(datasets.product, X, "ale", bins=bins)
        side = 7 if bins == 40 else bins
        assert curve.estimate.shape == (side + 1, side + 1) and np.isfinite(curve.estimate).all()


def test_default_resolution_is_coarser_than_for_one_feature():
    result = el.effects(datasets.product, datasets.unit_square(2000), [PAIR, "x"])
    assert result.features == (PAIR, "x")
    assert [curve.estimate.shape for curve in result.curves] == [(20, 20), (21, 21), (100,), (41,)]


def test_a_constant_side_has_no_interaction():
    curve = pair(datasets.product, datasets.unit_square().assign(z=1.0), "ale", bins=4)
    assert curve.estimate.shape == (5, 1) and not curve.estimate.any() and curve.count.sum() == 200


def test_rows_with_a_missing_number_are_counted_and_left_out_of_ale():
    X = mixed()
    curve = pair(tangled, X, "ale")
    assert curve.n_missing == X["z"].isna().sum() == len(X) - curve.count.sum()


@pytest.mark.parametrize("table", ["shuffled index", "polars", "pyarrow", "numpy", "sparse"])
def test_every_table_gives_the_pandas_result(table):
    import polars
    import pyarrow
    from scipy import sparse

    def model(X):
        values = X.toarray() if sparse.issparse(X) else np.asarray(X)
        return np.column_stack([values[:, 0] * values[:, 1], values[:, 0] ** 2 * values[:, 1]])

    X = datasets.unit_square().assign(z=lambda X: X["z"] + X["x"])
    converted = {
        "shuffled index": lambda: X.set_axis(np.arange(200)[::-1] // 2),
        "polars": lambda: polars.from_pandas(X),
        "pyarrow": lambda: pyarrow.table(X),
        "numpy": X.to_numpy,
        "sparse": lambda: sparse.csr_matrix(X.to_numpy()),
    }[table]()
    features = [(0, 1), el.together(0, 1)]
    expected, result = el.effects(model, X, features), el.effects(model, converted, features)
    for feature, method in (((0, 1), "pd"), ((0, 1), "ale"), (el.together(0, 1), "ale")):
        mine, theirs = (effects.curve(feature, method, output=1) for effects in (result, expected))
        np.testing.assert_allclose(mine.estimate, theirs.estimate, atol=1e-12)


def test_frame_and_saved_file(tmp_path):
    result = el.effects(tangled, mixed(), ["x", ("kind", "day")], grid_resolution=4, bins=3)
    frame, curve = result.to_frame(), result.curve(("kind", "day"), "pd")
    assert list(frame) == list(el.effects(tangled, mixed(), "x", methods="ale").to_frame())
    row = frame[(frame["feature2"] == "day") & (frame["method"] == "pd")].iloc[6]
    assert (row["feature"], row["x"], row["x2"]) == ("kind", curve.x[0][1], curve.x[1][2])
    assert row["estimate"] == curve.estimate[1, 2]
    result.save(tmp_path / "pairs.json")
    assert el.load(tmp_path / "pairs.json") == result
    assert "kind × day" in repr(result) and "x2" in repr(curve)


def test_methods_that_a_pair_lacks():
    X = datasets.unit_square()
    result = el.effects(datasets.product, X, [PAIR, "x"], methods=["ice", "pd"])
    with pytest.raises(el.InputError, match="only pd and ale curves, so no ice"):
        result.curve(PAIR, "ice")
    with pytest.raises(el.InputError, match="other order"):
        result.curve(("z", "x"), "pd")
    with pytest.raises(el.InputError, match="has a surface"):
        result.curve(PAIR, "pd").slope()


@pytest.mark.parametrize(
    ("features", "options", "complaint"),
    [
        (("x", "x"), {}, "two different columns"),
        (("x", "z", "empty"), {}, "together"),
        (("x", "zz"), {}, "Did you mean 'z'"),
        (("x", "empty"), {}, "no finite values"),
        (PAIR, {"methods": "ice"}, "only 'pd', 'ale'"),
        (PAIR, {"grid": dict.fromkeys(PAIR, np.arange(600))}, "600 x 600 = 360,000 cells"),
    ],
)
def test_bad_pairs(features, options, complaint):
    with pytest.raises(el.InputError, match=complaint):
        el.effects(datasets.product, datasets.unit_square().assign(empty=np.nan), [features], **options)


def test_the_standard_error_of_pair_ale_is_its_spread_over_fresh_rows():
    def model(X):
        return np.sin(3 * X["x"]) * X["level"].cat.codes * (1 + 3 * X["z"])

    curves = []
    for seed in range(40):
        X = datasets.unit_square(300, seed)
        X["level"] = pd.cut(np.random.default_rng(seed + 100).random(300), 3, labels=list("abc"))
        curves.append(pair(model, X, "ale", ("x", "level"), bins={"x": np.linspace(0, 1, 5)}))
    spread = np.std([curve.estimate for curve in curves], axis=0)
    assert np.mean([curve.std_error / spread for curve in curves]) == pytest.approx(1, abs=0.2)
    assert pair(additive, mixed(), "ale").std_error == pytest.approx(0, abs=1e-9)
