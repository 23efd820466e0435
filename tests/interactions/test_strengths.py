import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest
from blocks import in_blocks

import effectlens as el
from effectlens._analysis.interactions.strengths import measure_interactions


def normal(n, p, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).standard_normal((n, p))).add_prefix("x")


def tangled(X):
    return X["x0"] * X["x1"] + np.sin(X["x0"] * X["x2"]) * X["x1"] + X["x2"] ** 2


def test_h_equals_its_definition_on_a_small_table():
    X = normal(40, 3).assign(x1=lambda X: X["x1"] + X["x0"])
    weights = np.random.default_rng(1).integers(1, 9, 40)

    def dependence(*names):
        rows = X[list(names)].to_dict("records")
        return np.array([np.average(tangled(X.assign(**row)), weights=weights) for row in rows])

    def deviation(values):
        return np.sqrt(np.cov(values, aweights=weights, ddof=0))

    result = el.interactions(tangled, X, sample_weight=weights)
    pair = deviation(dependence("x0", "x1") - dependence("x0") - dependence("x1"))
    single = deviation(tangled(X) - dependence("x2") - dependence("x0", "x1"))
    assert result.strength("x1", "x0") == pytest.approx(pair, abs=1e-9)
    assert result.strength(0, 1, measure="h") == pytest.approx(
        pair / deviation(dependence("x0", "x1")), abs=1e-9
    )
    assert result.strength("x2") == pytest.approx(single, abs=1e-9)
    assert result.strength("x2", measure="h") == pytest.approx(single / deviation(tangled(X)), abs=1e-9)


def test_a_product_has_its_closed_form():
    X = datasets.unit_square()
    result = el.interactions(datasets.product, X)
    assert result.strength("x", "z") == pytest.approx(np.std((X - X.mean()).prod(axis=1)), abs=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_sampled_partners_add_no_bias(weighted):
    # The three-way term averages out of the pair's PD, but adds noise to every partner.
    def model(X):
        return X["x0"] * X["x1"] * (1 + 2 * X["x2"]) + X["x0"]

    X = normal(100_000, 3)
    weights = np.random.default_rng(1).uniform(1, 3, len(X)) if weighted else None
    result = el.interactions(model, X, ["x0", "x1"], max_rows=None, sample_weight=weights)
    assert result.strength("x0", "x1") == pytest.approx(1, abs=0.07)
    assert result.strength("x0", "x1", measure="ale") == pytest.approx(1, abs=0.05)
    assert result.strength("x0", "x1", measure="h") == pytest.approx(0.5**0.5, abs=0.04)
    assert result.strength("x0") == pytest.approx(5**0.5, rel=0.05)


@pytest.mark.parametrize("n", [1, 2, 60, 700])
def test_an_additive_model_has_no_interaction(n):
    X = normal(n, 3).assign(x1=lambda X: X["x0"] + 0.1 * X["x1"], kind=np.resize(["a", "b", None], n), same=1)
    X.loc[1::5, "x2"] = np.nan

    def model(X):
        return 100 + np.exp(X["x0"]) + X["x1"] ** 3 + X["x2"].fillna(2) + X["kind"].isna()

    frame = el.interactions(model, X).to_frame()
    assert len(frame) == 15 and frame[["h", "h_raw", "ale"]].max().max() < 1e-9
    assert frame[["h", "h_raw"]].notna().all().all() and not frame["disagree"].any()


def test_opposite_groups_is_the_top_pair():
    model, X, _ = datasets.small_setup("opposite-groups")
    assert el.interactions(model, X, max_rows=100).top_pairs(1) == [("x1", "x2")]


def test_the_screen_finds_the_pairs_among_many_features():
    rows = []

    def model(X):
        rows.append(len(X))
        values = np.asarray(X)
        planted = 3 * values[:, 7] * values[:, 50] + np.sin(2 * values[:, 3]) * (values[:, 31] > 0)
        return values.sum(axis=1) + planted + 0.3 * (values[:, 10:30:2] * values[:, 11:30:2]).sum(axis=1)

    result = el.interactions(model, normal(3000, 60).to_numpy())
    top = result.top_pairs(12)
    assert top[0] == ("x7", "x50")
    assert set(top[1:]) == {("x3", "x31"), *((f"x{i}", f"x{i + 1}") for i in range(10, 30, 2))}
    assert (
        result.rows_used == 2000 and sum(rows) < 1_500_000 and "30 most promising of 1,770" in result.notes[1]
    )
    assert result.strength("x0", "x7") == 0


def test_a_pair_that_was_not_measured_can_be_asked_for():
    def model(X):
        return np.asarray(X).sum(axis=1) ** 2

    X = normal(30, 7)
    result = el.interactions(model, X)
    left_out = next((a, b) for a in X for b in X if a < b and (a, b) not in result.top_pairs(21))
    with pytest.raises(el.InputError, match="not among those measured"):
        result.strength(*left_out)
    assert el.interactions(model, X, [left_out]).strength(*left_out) > 0


def test_an_interaction_off_the_data_is_marked():
    X, _ = datasets.correlated(0.99, seed=0, n=1000)
    result = el.interactions(lambda X: X["x1"] * X["x2"] + X["z1"] * X["z2"], X)
    marked = result.to_frame().query("disagree")
    assert marked[["feature", "feature2"]].to_numpy().tolist() == [["x1", "x2"]]
    assert "x1 × x2" in result.notes[0]


def test_tables_and_blocks_change_nothing():
    import polars

    X = normal(300, 3)
    expected = el.interactions(tangled, X).to_frame()
    pd.testing.assert_frame_equal(measure_interactions(in_blocks(250, tangled, X)).to_frame(), expected)
    result = el.interactions(lambda X: tangled(X.to_pandas()), polars.from_pandas(X))
    pd.testing.assert_frame_equal(result.to_frame(), expected)


def test_outputs_and_saved_file(tmp_path):
    def model(X):
        return pd.DataFrame({"a": X["x0"] * X["x1"], "b": 2 * X["x1"] * X["x2"]})

    result = el.interactions(model, normal(50, 3))
    assert result.top_pairs(2) == [("x1", "x2"), ("x0", "x1")]
    assert result.top_pairs(1, output="a") == [("x0", "x1")] and result.strength(0, 1, output="b") == 0
    with pytest.raises(el.InputError, match="output="):
        result.strength(0, 1)
    result.save(tmp_path / "interactions.json")
    assert el.load(tmp_path / "interactions.json") == result and "50 rows" in repr(result)


def test_bad_arguments():
    X = normal(20, 3)
    result = el.interactions(tangled, X)
    for call, complaint in (
        (lambda: result.strength("x0", "x0"), "two different"),
        (lambda: result.strength("x0", measure="ale"), "two different"),
        (lambda: result.strength("x0", "x1", measure="H"), "Did you mean 'h'"),
        (lambda: result.top_pairs(-1), "whole number"),
        (lambda: el.interactions(tangled, X, el.together("x0", "x1")), "List its columns"),
    ):
        with pytest.raises(el.InputError, match=complaint):
            call()


@pytest.mark.parametrize(
    ("column", "term"),
    [
        (pd.Series(["a", None, np.nan] * 20, dtype=object), lambda c: [value is None for value in c]),
        (pd.Series(2**60 + np.arange(60) * 100_001), lambda c: c % 2),
        (pl.Series([0.5, None, np.nan, 2.0] * 15), lambda c: c.fill_nan(5).fill_null(-7)),
    ],
)
def test_h_is_zero_for_values_that_floats_cannot_tell_apart(column, term):
    library = pl if isinstance(column, pl.Series) else pd
    X = library.DataFrame({"c": column, "z": np.linspace(0, 1, 60)})
    result = el.interactions(lambda X: np.asarray(term(X["c"]), float) + X["z"].to_numpy(), X)
    assert result.to_frame()["h_raw"].tolist() == pytest.approx([0, 0, 0], abs=1e-9)
