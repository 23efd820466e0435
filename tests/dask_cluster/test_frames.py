"""Dask frames on the default scheduler: planning, dtypes and pairing."""

import datetime

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_cases import (
    ALL_METHODS,
    FEATURES,
    assert_same_curves,
    edges_of,
    formula,
    mixed,
    partitioned,
    planning_on,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import effectlens as el
from effectlens._dask import lineage


@pytest.fixture
def small_sample():
    """Makes tables of a few thousand rows too large to plan on whole."""
    with planning_on(400):
        yield


def keys(result):
    return {note.key: note.values for note in result.notes}


@settings(max_examples=5)
@given(st.lists(st.integers(0, 300), max_size=5), st.sampled_from([None, "g", "z", {"x": [-1, 0, 9]}]))
def test_any_partitioning_gives_the_local_result(cuts, by):
    frame = mixed(300)
    lazy = partitioned(frame, sorted(cuts), lambda p: p.assign(c=p["c"].cat.remove_unused_categories()))

    def run(data):
        options = {"y": data["y"], "sample_weight": data["w"], "by": by, "grid_resolution": 7, "ice_rows": 9}
        return el.effects(formula, data[[*FEATURES, "g"]], ["z", "c"], methods=ALL_METHODS, **options)

    found, expected = run(lazy), run(frame)
    assert_same_curves(found, expected)
    assert (found.notes, found.distributions) == (expected.notes, expected.distributions)


@pytest.mark.parametrize("by", [None, "g", {"z": [-1, 0, 3.7]}])
def test_a_table_beyond_the_sample_gives_the_local_result_on_the_same_edges(small_sample, by):
    frame = mixed(3000)

    def run(data, **options):
        options |= {"y": data["y"], "sample_weight": data["w"], "by": by, "ice_rows": 20}
        return el.effects(formula, data[[*FEATURES, "g"]], ["x", "z", "k"], methods=ALL_METHODS, **options)

    same = edges_of(run(frame, grid_resolution=9))
    found = run(partitioned(frame, [50, 50, 1000]), **same)
    assert_same_curves(found, run(frame, **same), ignore=["central_range"])
    assert keys(found)["dask.planned"]["rows"] == 400


@pytest.mark.parametrize("roles", [{}, {"cluster": "shop"}, {"time": "day", "by": "g"}], ids=str)
def test_contrasts_equal_the_local_ones(roles):
    frame = mixed(600).assign(shop=np.arange(600) % 50, day=np.arange(600))
    found, expected = (
        el.contrasts(
            formula,
            data[[*FEATURES, "g", "shop", "day"]],
            ["z", "k"],
            y=data["y"],
            sample_weight=data["w"],
            **roles,
        ).to_frame()
        for data in (partitioned(frame, [50, 50, 400]), frame)
    )
    assert expected["estimate"].notna().any()
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


def test_contrasts_beyond_the_sample_use_every_row(small_sample):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.sort(rng.normal(size=8000)), "z": rng.normal(size=8000)})
    y = 2 * frame["x"] + frame["z"] + rng.normal(size=8000)
    found, expected = (
        el.contrasts(lambda X: X["x"] * X["z"] ** 2, data, "x", y=y.to_numpy(), at={"x": [-1, 1]}).contrast(
            "x"
        )
        for data in (partitioned(frame, [100, 5000]), frame)
    )
    # The steps of the move are planned on the sample. That alone would give over four times the error.
    assert found.model == pytest.approx(expected.model, rel=0.01)
    assert found.std_error == pytest.approx(expected.std_error, rel=0.5)
    assert found.estimate == pytest.approx(expected.estimate, abs=expected.std_error)


def test_a_bad_setting_is_named():
    with planning_on("many"), pytest.raises(el.InputError, match="planning-rows as a whole number"):
        el.effects(formula, partitioned(mixed(60), []))


def awkward(n=6000):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "wild": rng.normal(size=n),
            "tail": rng.lognormal(size=n),
            "steps": rng.integers(0, 4, n),
            "sparse": np.nan,
            "level": rng.choice(list("ab"), n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 3000, n), "D"),
            "id": [f"row{i}" for i in range(n)],
        }
    )
    frame.loc[[11, 12, 13, 14], "wild"] = [1e9, -1e7, np.inf, np.nan]
    frame.loc[15, ["steps", "level"]] = [9, "rare"]
    frame.loc[[16, 17], "sparse"] = [1.0, 2.0]
    frame.loc[18, "level"] = None
    return frame


def awkward_model(X):
    return (
        np.tanh(X["wild"]).fillna(0) + X["tail"] + X["steps"] + (X["level"] == "rare") + X["sparse"].fillna(0)
    )


def test_what_the_sample_misses_is_not_lost(small_sample):
    frame = awkward()
    found = el.effects(awkward_model, partitioned(frame, [1000, 4000]), grid_resolution=12)
    expected = el.effects(awkward_model, frame, grid_resolution=12)
    assert set(found.notes) - set(expected.notes) == {n for n in found.notes if n.key == "dask.planned"}
    assert set(expected.notes) <= set(found.notes)
    for name in ("wild", "tail", "steps", "sparse", "day"):
        mine, theirs = found.curve(name, "ale"), expected.curve(name, "ale")
        assert (mine.x[0], mine.x[-1], mine.count.sum()) == (theirs.x[0], theirs.x[-1], theirs.count.sum())
    for name in ("steps", "sparse", "level"):
        assert found.curve(name, "pd").x.tolist() == expected.curve(name, "pd").x.tolist()
    assert found.curve("wild", "pd").missing == pytest.approx(expected.curve("wild", "pd").missing)
    assert found.curve("tail", "ale").count[1:].max() < 3 * len(frame) / 40


def test_a_group_of_one_row_is_not_lost(small_sample):
    frame = awkward()
    lazy = partitioned(frame, [1000])
    for by in ("level", "steps", {"tail": [1, np.sort(frame["tail"])[-2]]}):
        found, expected = (el.effects(awkward_model, X, "wild", by=by, bins=5) for X in (lazy, frame))
        assert found.groups == expected.groups
        assert [curve.n_rows for curve in found.curves] == [curve.n_rows for curve in expected.curves]


@pytest.mark.parametrize("by", ["tail", "day"])
def test_quartile_groups_hold_a_quarter_each(small_sample, by):
    lazy = partitioned(awkward()[["tail", "day", "steps"]], [1000])
    found = el.effects(lambda X: X["steps"], lazy, "steps", methods="pd", by=by)
    assert [curve.n_rows for curve in found.curves] == pytest.approx([1500] * 4, rel=0.2)


def test_levels_are_bounded_and_rough_counts_say_so(small_sample):
    frame = pd.DataFrame({"id": [f"row{i}" for i in range(12_000)], "x": np.arange(12_000.0)})
    lazy, options = partitioned(frame, [5000]), {"methods": "marginal", "bins": {"x": [3000, 9000]}}
    notes = keys(el.effects(lambda X: X["x"], lazy, ["id", "x"], **options))
    assert notes["dask.frequent_levels"]["levels"] < 11_000
    assert notes["dask.outside_edges"]["rows"] == pytest.approx(6000, rel=0.2)
    with pytest.raises(el.InputError, match="more than 10,000 levels"):
        el.effects(lambda X: X["x"], lazy, "x", by="id")


def test_diagnosis_copes_with_what_its_sample_lacks(small_sample):
    frame = awkward()
    y = awkward_model(frame) + np.random.default_rng(0).normal(size=len(frame))
    found = el.diagnose(awkward_model, partitioned(frame, [1000]), y=y)
    assert found.rows_used == len(frame)
    assert keys(found)["dask.checked"]["rows"] == 400
    assert found["tail"].verdict == "reliable"
    assert "rare" in found.effects.curve("level", "pd").x


def test_a_report_by_group_judges_all_rows_as_one(small_sample):
    frame = pd.DataFrame({"x": np.arange(900.0) % 9, "side": ["l", "r", "r"] * 300})
    report = el.report(lambda X: X["x"], partitioned(frame, [300]), by="side", order={"side": ["r", "l"]})
    assert (report.rows_given, report.diagnosis.features) == (900, ("x", "side"))
    assert report.diagnosis.effects.curve("x", "pd").n_rows == 900
    assert [report.grouped.curve("x", "pd", group=side).n_rows for side in report.grouped.groups] == [
        600,
        300,
    ]


@pytest.mark.parametrize("max_rows", [150, 900])
def test_max_rows_takes_the_rows_of_a_local_call(small_sample, max_rows):
    frame = mixed()

    def run(data, **options):
        options |= {"sample_weight": data["w"], "max_rows": max_rows, "random_state": 5}
        return el.effects(formula, data[FEATURES], "x", methods=("pd", "ice", "ale"), **options)

    same = edges_of(run(frame, grid_resolution=5))
    found = run(partitioned(frame, [100, 700]), **same)
    assert found.rows_used == max_rows
    assert_same_curves(found, run(frame, **same), ignore=["central_range"])


def test_interactions_and_regions_take_the_rows_of_a_local_call():
    X = mixed()[FEATURES]
    lazy = partitioned(X, [100, 700])
    for function in (el.interactions, el.regions):
        found, expected = (function(formula, data, ["x", "k"], max_rows=300) for data in (lazy, X))
        assert found.rows_used == 300
        pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())


@pytest.mark.parametrize(
    ("route", "missing"), [("from_pandas", None), ("persisted", None), ("parquet", np.nan)]
)
def test_dasks_text_type_changes_no_answer(route, missing, tmp_path):
    frame = mixed(300)
    text = pd.Series(
        [missing if k == 0 else g for k, g in zip(frame["k"], frame["g"], strict=True)], dtype=object
    )
    X, y = (
        frame[["x"]].assign(g=text),
        pd.Series(np.where(frame["k"] + frame["y"] > 1, "yes", "no"), name="y"),
    )
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["g"]), remainder="passthrough"
    )
    model = make_pipeline(encoder, LogisticRegression()).fit(X, y)
    lazy = dd.from_pandas(X.assign(y=y), npartitions=3)
    if route == "parquet":
        lazy.to_parquet(tmp_path)
    lazy = {"from_pandas": lambda: lazy, "persisted": lazy.persist}.get(
        route, lambda: dd.read_parquet(tmp_path)
    )()
    options = {"methods": ALL_METHODS, "grid_resolution": 5}
    assert_same_curves(el.effects(model, lazy, y=lazy["y"], **options), el.effects(model, X, y=y, **options))


def test_objects_that_are_not_text_stay_as_they_were():
    days = [datetime.date(2020, 1, day) for day in range(1, 31)]
    X = pd.DataFrame({"flag": pd.Series([True, False, None] * 10, dtype=object), "day": days})

    def model(X):
        return X["flag"].eq(True) * X["day"].map(lambda day: day.day)

    lazy = dd.from_pandas(X, npartitions=3)
    assert_same_curves(el.effects(model, lazy), el.effects(model, X))
    spoilt = el.effects(lambda X: X["flag"].eq(True), lazy.dropna(), "flag")
    assert keys(spoilt)["dask.turned_into_text"] == {"names": ("flag", "day")}


def test_the_model_sees_one_dtype_per_column():
    parts = [
        pd.DataFrame({"c": pd.Categorical(["b", "c"], ["c", "b"]), "n": [1, 2], "t": [None, None]}),
        pd.DataFrame({"c": pd.Categorical(["b", "a"]), "n": [0.5, np.nan], "t": [1, 2]}),
        pd.DataFrame({"c": pd.Categorical(["c", "b"]), "n": [3, 4], "t": [3, 4]}),
    ]
    seen = set()

    def model(X):
        seen.add((tuple(X["c"].cat.categories), str(X["n"].dtype), str(X["t"].dtype)))
        return X["c"].cat.codes

    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_map(lambda part: part, parts, enforce_metadata=False)
    assert el.effects(model, lazy).curve("c", "pd").estimate.tolist() == [0, 1, 2]
    assert seen == {(("a", "b", "c"), "float64", "float64")}


def test_ordered_categories_that_disagree_are_refused():
    parts = [
        pd.DataFrame({"c": pd.Categorical(own, own, ordered=True)}) for own in (["low", "mid"], ["high"])
    ]
    with pytest.raises(el.InputError, match="order is unknown"):
        el.effects(lambda X: X["c"].cat.codes, dd.from_map(lambda part: part, parts))


def test_values_in_memory_are_matched_by_position():
    frame = mixed(300).set_axis(np.arange(300)[::-1])
    options = {"y": frame["y"], "sample_weight": frame["w"].to_numpy(), "by": frame["g"].tolist()}
    found, expected = (
        el.effects(formula, X, "x", methods=ALL_METHODS, grid_resolution=5, **options)
        for X in (partitioned(frame[FEATURES], [0, 100]), frame[FEATURES])
    )
    assert_same_curves(found, expected)


def test_series_stay_with_their_rows_through_a_join():
    frame = mixed(300).assign(key=np.arange(300) % 7)
    joined = dd.from_pandas(frame, npartitions=3).merge(
        dd.from_pandas(pd.DataFrame({"key": range(7), "v": range(7)}), npartitions=2), on="key"
    )
    found = el.effects(
        lambda X: X["x"], joined[["x", "v"]], "x", methods=("marginal", "observed"), y=joined["x"]
    )
    np.testing.assert_allclose(found.curve("x", "observed").estimate, found.curve("x", "marginal").estimate)
    with pytest.raises(el.InputError, match="no fixed order"):
        el.effects(lambda X: X["x"], joined[["x", "v"]], y=frame["y"].to_numpy())


def test_arrays_are_refused_after_any_step_that_shuffles():
    frame = mixed(60)[["x", "k"]]
    lazy = dd.from_pandas(frame, npartitions=3)
    for X in (lazy.shuffle("k"), lazy.drop_duplicates(), lazy.sort_values("k"), lazy.set_index("k")):
        with pytest.raises(el.InputError, match="no fixed order"):
            el.effects(lambda X: X["x"], X, "x", y=frame["x"].to_numpy())


def test_an_order_that_nothing_vouches_for_gets_a_note(monkeypatch):
    frame = mixed(60)[["x"]]
    lazy = dd.from_pandas(frame, npartitions=2)

    def noted(X):
        return keys(el.effects(lambda X: X["x"], X, y=frame["x"].to_numpy(), methods="observed"))

    assert not noted(lazy)
    assert noted(lazy.persist()) == {"dask.by_position": {"names": ("y",)}}
    # As if Dask had changed its private classes.
    monkeypatch.setattr(type(lazy.expr), "substitute_parameters", None)
    assert not noted(lazy)
    monkeypatch.setattr(lineage, "_steps", lambda collection: [object()])
    assert "dask.by_position" in noted(lazy)


def test_series_in_other_partitions_are_matched_by_their_divisions():
    frame = mixed(300)
    X, y = dd.from_pandas(frame[FEATURES], npartitions=3), dd.from_pandas(frame["y"], npartitions=5)
    options = {"features": "k", "methods": "observed"}
    assert_same_curves(
        el.effects(formula, X, y=y, **options), el.effects(formula, frame[FEATURES], y=frame["y"], **options)
    )


def test_a_categorized_frame():
    lazy = dd.from_pandas(mixed(300), npartitions=3).categorize("g")
    found, expected = (
        el.effects(formula, data[[*FEATURES, "g"]], "g", methods=("pd", "observed"), y=data["y"])
        for data in (lazy, lazy.compute())
    )
    assert_same_curves(found, expected)


def test_values_that_do_not_line_up_are_refused():
    frame = mixed(300)
    lazy, shuffled = partitioned(frame, [100]), frame.sample(frac=1, random_state=0)
    resorted = dd.from_pandas(shuffled, npartitions=2)
    for X, y in [
        (lazy, partitioned(frame, [100, 200])["y"]),
        (lazy, partitioned(frame, [150])["y"]),
        (lazy, partitioned(shuffled, [100])["y"]),
        (lazy[lazy["k"] > 0], lazy["y"]),
        (lazy, shuffled["y"]),
        (resorted, shuffled["y"]),
        (resorted, shuffled["y"].to_numpy()),
        (resorted, dd.from_pandas(shuffled["y"].reset_index(drop=True), npartitions=2)),
    ]:
        with pytest.raises(el.InputError, match="aligned with X"):
            el.effects(formula, X[FEATURES], "x", y=y)


def test_bad_input_names_its_cause():
    frame = mixed(300)
    lazy = partitioned(frame, [100])
    X = lazy[FEATURES]
    for data, options, cause in [
        (lazy["x"], {}, "to_frame"),
        (X[lazy["k"] > 9], {}, "no rows"),
        (X, {"y": np.ones(5)}, "length 5 but X has 300"),
        (X, {"y": lazy["y"].values}, "as a Dask series"),
        (X, {"sample_weight": lazy["w"] * 0}, "Every sample_weight is 0"),
        (X, {"sample_weight": lazy["x"]}, "partition .*negative"),
        (X, {"sample_weight": lazy[["w", "k"]]}, "one value per row"),
        (X, {"by": "nope"}, "Unknown by column"),
        (frame[FEATURES], {"y": lazy["y"]}, r"y.compute\(\)"),
    ]:
        with pytest.raises(el.InputError, match=cause):
            el.effects(formula, data, "x", **options)


def test_a_frame_that_changes_between_reads_is_refused():
    frame, sizes = mixed(300)[FEATURES], iter(range(300, 0, -1))
    lazy = dd.from_map(lambda _: frame.iloc[: next(sizes)], [0], meta=frame.iloc[:0])
    with pytest.raises(el.InputError, match="must not change"):
        el.effects(formula, lazy, "x")


def test_several_targets_and_extreme_weights():
    frame = mixed(300)
    X, y = frame[["x", "k"]], frame[["y", "w"]]
    model, lazy = Ridge().fit(X, y), partitioned(frame, [100])
    found, expected = (
        el.effects(model, d[["x", "k"]], methods=ALL_METHODS, y=d[["y", "w"]], sample_weight=d["w"] * 1e200)
        for d in (lazy, frame)
    )
    assert_same_curves(found, expected)


def test_progress_is_shown(capsys):
    el.effects(formula, partitioned(mixed(300)[FEATURES], [100]), "k", progress=True)
    assert "Computing curves" in capsys.readouterr().err
