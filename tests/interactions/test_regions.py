import datasets
import numpy as np
import pandas as pd
import pytest
from blocks import in_blocks
from hypothesis import given, settings
from hypothesis import strategies as st

import effectlens as el
from effectlens._analysis.regions.rule_tree import find_regions
from effectlens._analysis.regions.search import SplitSearch
from effectlens._api.preparing import prepare
from effectlens._data.plan import GridOptions
from effectlens._estimators.ale import local_effects
from effectlens._problem.options import Options
from effectlens._questions.plans import plan_features


def table(n=1500, seed=0):
    rng = np.random.default_rng(seed + 1)
    return datasets.unit_square(n, seed).assign(
        kind=pd.Series(rng.choice(np.array(["a", "b", "c", "d", None]), n), dtype=object),
        size=pd.Categorical(rng.choice(["S", "M", "L"], n), ["S", "M", "L"], ordered=True),
        flag=rng.random(n) < 0.5,
        count=rng.integers(0, 10, n),
        gappy=np.where(rng.random(n) < 0.3, np.nan, rng.random(n)),
        tenth=(rng.integers(0, 10, n) / 10).astype("float32"),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 40, n), "D"),
    )


def flipped(condition):
    """The slope of x is +1 where the condition holds and -1 elsewhere."""
    return lambda X: X["x"] * np.where(condition(X), 1, -1)


def slopes(regions):
    return {region.rule: pytest.approx(region.curve.slope(), abs=1e-9) for region in regions}


@pytest.mark.parametrize("name", ["opposite-groups", "shifted-groups"])
def test_opposite_slopes_are_found_without_a_hint(name):
    model, X, _ = datasets.small_setup(name)
    result = el.regions(model, X)
    assert [(region.rule, region.split_features) for region in result["x1"]] == [
        ("x2 = 0", ("x2",)),
        ("x2 = 1", ("x2",)),
    ]
    # The forest flattens towards the ends, so its own slopes are nearer 4.6 than 5.
    by_hand = el.effects(model, X, "x1", methods="pd", by="x2")
    for x2, region in enumerate(result["x1"]):
        assert region.curve.slope() == pytest.approx(by_hand.curve("x1", "pd", group=x2).slope(), abs=0.4)
    assert len(result["x0"]) == 1


@pytest.mark.parametrize("rho", [0, 0.9, 0.99])
def test_additive_data_give_one_region(rho):
    X, y = datasets.correlated(rho, seed=0)
    result = el.regions(datasets.experiment_lightgbm(X, y, 0), X, ["x1", "x2", "z1"])
    assert [region.rule for region in result.regions] == ["all rows"] * 3


def test_an_interaction_is_found_among_noise_and_correlation():
    X, y = datasets.correlated(0.9, seed=0)
    model = datasets.experiment_lightgbm(X, y + 0.5 * X["x1"] * X["z2"], 0)
    assert {region.split_features for region in el.regions(model, X, "x1")["x1"]} == {("z2",)}


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(2, 400), st.sampled_from([0, 1e12]))
def test_an_additive_function_has_the_plain_ale(seed, n, offset):
    X = table(n, seed).assign(z=lambda X: X["x"] + 0.1 * X["z"])
    result = el.regions(
        lambda X: offset + np.sin(9 * X["x"]) + X["z"] ** 2 + X["flag"], X, ["x", "flag", "kind"]
    )
    assert [(region.share, region.spread_removed) for region in result.regions] == [(1, 0)] * 3


@pytest.mark.parametrize(
    ("condition", "rising", "falling"),
    [
        (lambda X: X["z"] > 0.3, "z > 0.3", "z <= 0.3"),
        (lambda X: X["count"] > 6, "count > 6", "count <= 6"),
        (lambda X: X["tenth"] > 0.35, "tenth > 0.3", "tenth <= 0.3"),
        (lambda X: X["flag"], "flag = True", "flag = False"),
        (lambda X: X["size"] == "L", "size = L", "size in {S, M}"),
        (lambda X: X["kind"].isin(["a", "c"]), "kind in {a, c}", "kind in {b, d} or missing"),
        (lambda X: X["kind"].isna(), "kind is missing", "kind is not missing"),
        (lambda X: X["gappy"].isna(), "gappy is missing", "gappy is not missing"),
        (lambda X: X["gappy"] > 0.5, "gappy > 0.5", "gappy <= 0.5 or missing"),
        (lambda X: X["day"] > "2024-01-15", "day > 2024-01-15", "day <= 2024-01-15"),
    ],
)
def test_rules_read_in_the_columns_own_terms(condition, rising, falling):
    X = table()
    result = el.regions(flipped(condition), X, "x")
    assert slopes(result["x"]) == {rising: 1, falling: -1}
    assert {region.rule: region.share for region in result["x"]}[rising] == pytest.approx(condition(X).mean())
    assert result.spread_removed("x") == pytest.approx(1)


def test_depth_and_two_cuts_of_one_column():
    X, band = table(), flipped(lambda X: X["count"].between(3, 5))
    assert slopes(el.regions(band, X, "x")["x"]) == {"count <= 2": -1, "2 < count <= 5": 1, "count > 5": -1}
    assert [len(el.regions(band, X, "x", max_depth=depth)["x"]) for depth in (0, 1)] == [1, 2]


def test_rules_join_and_translate():
    model = flipped(lambda X: ~(X["gappy"] > 0.8) & X["flag"])
    rising = max(el.regions(model, table(), "x")["x"], key=lambda region: region.curve.slope())
    assert rising.rule == "flag = True and (gappy <= 0.8 or missing)"
    assert rising.rule.in_language("ja") == "flag = True かつ （gappy <= 0.8 または欠損）"
    assert rising.split_features == ("flag", "gappy")


def test_a_regions_curve_is_the_ale_of_its_rows():
    X = table()
    weights = 1 + 20.0 * (X["z"] > 0.5)

    def model(X):
        return X["x"] ** 2 * np.where(X["flag"], 3 + X["z"], -3)

    region = el.regions(model, X, "x", sample_weight=weights, max_depth=1)["x"][1]
    expected = el.effects(model, X[X["flag"]], "x", bins=20, sample_weight=weights[X["flag"]])
    np.testing.assert_allclose(region.curve.estimate, expected.curve("x", "ale").estimate)
    assert region.share == pytest.approx(np.average(X["flag"], weights=weights))


def test_a_categorical_feature():
    def model(X):
        return X["kind"].map({"a": 0, "b": 4, "c": 1, "d": 2}).fillna(3) * np.where(X["flag"], 1, -1)

    falling, rising = el.regions(model, table(), "kind")["kind"]
    np.testing.assert_allclose(rising.curve.centered().estimate, [0, 4, 1, 2, 3], atol=1e-9)
    np.testing.assert_allclose(falling.curve.centered().estimate, [0, -4, -1, -2, -3], atol=1e-9)


def test_outputs_share_their_rules_whatever_their_units():
    def model(X):
        return pd.DataFrame({"big": 1e6 * X["x"], "small": flipped(lambda X: X["flag"])(X)})

    region = el.regions(model, table(), "x")["x"][0]
    assert region.rule == "flag = False"
    assert [curve.slope() for curve in region.curves] == pytest.approx([1e6, -1])
    with pytest.raises(el.InputError, match="output="):
        _ = region.curve


def test_awkward_columns_have_one_region():
    X = datasets.unit_square(30).assign(constant=1.0, empty=np.nan, one="a")
    X.loc[0, "z"] = np.inf
    for rows in (X, X[:1]):
        result = el.regions(lambda X: X["x"], rows, list(X))
        assert [len(result[name]) for name in result] == [1] * 5
        assert "all rows" in repr(result)


def test_tables_and_blocks_change_nothing():
    import polars

    def model(X):
        return np.asarray(X)[:, 0] * np.asarray(X)[:, 1]

    X = datasets.unit_square(400)
    expected = el.regions(model, X)
    assert len(expected[0]) > 1 and el.regions(model, polars.from_pandas(X)) == expected
    assert find_regions(in_blocks(150, model, X), 2) == expected


def test_the_model_is_not_called_for_each_candidate():
    rows = []

    def model(X):
        rows.append(len(X))
        return X["x"] * X["z"] * X["count"]

    result = el.regions(model, table(), "x", max_rows=1000, max_depth=3)
    assert len(result["x"]) > 3 and sum(rows) < 5.1 * 1000
    assert result.rows_used == 1000 and "1,000 of the 1,500" in result.notes[0]


def test_frame_and_saved_file(tmp_path):
    result = el.regions(flipped(lambda X: X["flag"]), table(), ["x", "kind", "day"])
    result.save(tmp_path / "regions.json")
    loaded = el.load(tmp_path / "regions.json")
    assert loaded == result and loaded["kind"][0].rule.in_language("ja") == "すべての行"
    frame = result.to_frame()
    assert (
        frame[frame["rule"] == "flag = True"]["estimate"].tolist() == result["x"][1].curve.estimate.tolist()
    )


def test_the_column_to_group_by():
    study = prepare(flipped(lambda X: X["size"] == "S"), table(), ["x", "z"], Options())
    plans, search = plan_features(study, GridOptions()), SplitSearch(study, study.engine.predict(study.rows))
    local = local_effects(plans, study.rows, study.engine)
    column, nothing = (search.strongest(plan, *own) for plan, own in zip(plans, local, strict=True))
    assert (column.name, nothing) == ("size", None)


def test_a_wide_table_is_screened_without_losing_its_rules():
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(1500, 120))).add_prefix("c")
    X = X.assign(
        common=rng.random(1500) < 0.94,
        gappy=X["c99"].mask(rng.random(1500) < 0.06),
        kind=pd.Categorical(rng.choice(list("abcdef"), 1500)),
        constant=1.0,
    )
    groups = {
        "c100": lambda X: X["c100"] > 1.6,
        "c101": lambda X: X["c101"].abs() < 0.5,
        "common": lambda X: X["common"],
        "gappy": lambda X: X["gappy"].isna(),
        "kind": lambda X: X["kind"].isin(["b", "e"]),
    }

    def model(X):
        return sum(X[f"c{index}"] * group(X) for index, group in enumerate(groups.values()))

    features = [f"c{index}" for index in range(len(groups))]
    screened = el.regions(model, X, features)
    assert [screened[name][0].split_features[0] for name in features] == list(groups)
    searched_whole = el.regions(model, X[[*features, *groups]], features)
    pd.testing.assert_frame_equal(screened.to_frame(), searched_whole.to_frame())


def test_bad_arguments():
    X = datasets.unit_square()
    with pytest.raises(el.InputError, match="max_depth"):
        el.regions(datasets.product, X, max_depth=-1)
    with pytest.raises(el.InputError, match="Pairs are for"):
        el.regions(datasets.product, X, [("x", "z")])
    with pytest.raises(el.InputError, match="Did you mean 'x'"):
        el.regions(datasets.product, X)["xx"]
