"""What-if curves are the model's own predictions, and say where a row leaves the data."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import effectlens as el
from effectlens._cli.main import run


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a = rng.normal(size=400)
    X = pd.DataFrame({"a": a, "twin": a + rng.normal(0, 0.1, 400), "count": rng.integers(0, 20, 400)})
    X["kind"] = pd.Categorical(rng.choice(["u", "v", "w"], 400))
    X["holes"] = np.where(rng.random(400) < 0.2, np.nan, rng.random(400))
    y = 3 * a + X["count"] * (X["kind"] == "u") / 5 + X["holes"].fillna(2)
    return X.set_axis(np.arange(400)[::-1]), LGBMRegressor(n_estimators=20, verbose=-1).fit(X, y)


def changed(X, row, **values):
    size = max(np.size(value) for value in values.values())
    return X.iloc[[row] * size].assign(**values).astype(X.dtypes)


def linear(X):
    return 5 * X["a"] + X["count"] / 4


@pytest.mark.parametrize("engine", ["tree", "predict"])
def test_curves_and_changes_equal_predict_on_the_changed_row(table, engine):
    X, model = table
    changes = {"a": [0.5, -1], "kind": "u", "holes": None}
    result = el.what_if(model, X, [7, 2], changes=changes, engine=engine)
    grids = el.effects(model, X, methods="pd", engine=engine)
    for feature in X:
        for row in (7, 2):
            curve = result.curve(row, feature)
            assert curve.x.tolist() == grids.curve(feature, "pd").x.tolist()
            assert_allclose(curve.estimate, model.predict(changed(X, row, **{feature: curve.x})), atol=1e-9)
    assert result.curve(2, "holes").missing == pytest.approx(model.predict(changed(X, 2, holes=np.nan))[0])
    after = X.iloc[[7, 2]].assign(a=[0.5, -1], kind="u", holes=np.nan).astype(X.dtypes)
    assert result.predictions["row"].tolist() == [7, 2]
    assert_allclose(result.predictions["actual"], model.predict(X.iloc[[7, 2]]))
    assert_allclose(result.predictions["changed"], model.predict(after))


@pytest.mark.parametrize("seed", range(3))
def test_points_outside_the_range_of_a_rows_group_are_not_supported(seed):
    X = el.benchmark.SCENARIOS["shifted-groups"].sample(seed=seed)[0]
    group = X.nunique().idxmin()
    feature = X.groupby(group, observed=True).mean().std().idxmax()
    result = el.what_if(lambda X: X[feature], X, range(12), feature)
    for row in result.rows:
        own, curve = X[feature][X[group] == X[group].iloc[row]], result.curve(row, feature)
        outside = (curve.x < own.min()) | (curve.x > own.max())
        assert outside.any() and not curve.supported[outside].any()
        assert curve.supported[~outside].mean() > 0.85


def test_changes_are_judged_together(table):
    X, _ = table
    rows = np.flatnonzero(X["a"] < -0.5)[:30]

    def share_supported(**changes):
        return el.what_if(linear, X, rows, "count", changes=changes).predictions["supported"].mean()

    assert share_supported(a=1) == 0
    assert share_supported(a=1, twin=1) == 1
    assert share_supported(a=9, twin=9) == 0
    assert share_supported(count=3, kind="w", holes=None) == 1
    assert share_supported(count=25) == share_supported(twin=None) == 0
    assert share_supported(a=X["a"].iloc[rows]) == share_supported() == 1


def test_features_are_ranked_by_their_reach_within_the_data(table):
    X = table[0].assign(twin=table[0]["a"] + np.random.default_rng(1).normal(0, 0.4, 400))
    result = el.what_if(lambda X: X["a"] + X["count"] / 4, X, int((X["a"] ** 2 + X["twin"] ** 2).argmin()))
    # Over its whole grid a would move the row by 3.3, but its twin holds it within about 1.1.
    assert result.features[:2] == ("count", "a")
    count, a = result.ranking.iloc[0], result.ranking.iloc[1]
    assert (count["span"], count["lowest_at"], count["highest_at"]) == (pytest.approx(19 / 4), 0, 19)
    assert a["span"] == pytest.approx(2.2, rel=0.2) and not any(result.ranking["moves_with"])


def test_columns_that_pin_each_other_move_as_one(table, tmp_path):
    minutes = table[0]["count"] * 10.0
    X = table[0].assign(minutes=minutes, charge=0.17 * minutes).drop(columns="count")
    rows = [int(X["a"].argmax()), 5]

    def model(X):
        return 5 * X["a"] - X["twin"] + X["minutes"] / 100 + X["charge"]

    result = el.what_if(model, X, rows)
    ranking = result.ranking.set_index(["feature", "row"]).sort_index()
    assert ranking.loc["minutes", "moves_with"].tolist() == [("charge",)] * 2
    assert_allclose(ranking.loc[["minutes", "charge"], "span"], 190 * 0.18)
    assert_allclose(ranking.loc["a", "span"].iloc[0], 4 * np.ptp(result.curve(5, "a").x), rtol=0.02)
    joint = result.curve(5, el.together("minutes", "charge"))
    assert_allclose(joint.estimate, model(changed(X, 5, minutes=joint.x, charge=0.17 * joint.x)))
    assert_allclose(result.curve(5, "minutes").estimate, model(changed(X, 5, minutes=joint.x)))
    assert "minutes" in result.plot().axes[0].get_title() and "charge" in result.plot().axes[0].get_title()
    result.save(tmp_path / "joint.json")
    assert el.load(tmp_path / "joint.json") == result and "moves_with" in repr(result)
    assert len(result.to_frame()) == sum(len(c.x) + (c.missing is not None) for c in result.curves)

    for features in ("charge", [el.together("charge", "minutes")]):
        assert el.what_if(model, X, 5, features).ranking["span"].item() == pytest.approx(190 * 0.18)


def test_a_level_that_is_pinned_in_some_rows_moves_with_its_partner():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 80, 2000)})
    X["retired"] = X["age"] + rng.normal(0, 4, 2000) > 60
    result = el.what_if(lambda X: 1.0 * X["retired"], X, int(X["age"].argmin()))
    assert result.ranking.iloc[0][["feature", "span", "moves_with"]].tolist() == ["retired", 1, ("age",)]


def test_any_row_can_be_explained_whatever_it_is_compared_with(table):
    X, _ = table
    weights = np.r_[np.ones(399), 0]
    result = el.what_if(linear, X, [-1, 0], "a", sample_weight=weights, max_rows=50)
    assert result.rows == (399, 0) and result.rows_used == 50
    assert_allclose(result.predictions["actual"], linear(X.iloc[[399, 0]]))


def test_classes_dates_plots_and_files(table, tmp_path):
    X = table[0][["a", "count"]].assign(day=pd.date_range("2024-01-01", periods=400))
    model = LogisticRegression().fit(X[["a", "count"]], table[0]["kind"])
    classes = el.what_if(model, X, [0, 1], changes={"a": 0})
    assert_allclose(classes.predictions.groupby("row")["changed"].sum(), 1)
    assert len(classes.plot().axes) == 6

    result = el.what_if(lambda X: X["day"].dt.month, X, 0, changes={"day": "2024-06-01"})
    result.save(tmp_path / "rows.json")
    loaded = el.load(tmp_path / "rows.json")
    assert loaded == result and "day 2024-01-01 → 2024-06-01, the model goes from 1 to 6" in repr(loaded)
    figure = loaded.plot("day", language="ja")
    (ax,) = figure.axes
    spots = [line.get_xydata()[0] for line in ax.lines if line.get_label() == "_spot"]
    assert [y for _, y in spots] == [1, 6] and ax.get_xlim()[0] < spots[0][0] == spots[1][0] - 152
    assert "変更後" in [text.get_text() for text in figure.findobj(Text)]


@pytest.mark.parametrize(
    ("rows", "changes", "cause"),
    [
        (400, None, "no row 400"),
        ([], None, "positions in X"),
        ([True, False], None, "positions in X"),
        ([399, -1], None, "twice"),
        (0, ["a"], "changes as"),
        (0, {"aa": 1}, "'a'"),
        (0, {"a": [1, 2]}, "one for each"),
        (0, {"a": "much"}, "numbers"),
        (0, {"a": np.inf}, "finite"),
        (0, {"count": 1.5}, "cannot hold"),
        (0, {"kind": "z"}, "level"),
    ],
)
def test_bad_input(table, rows, changes, cause):
    with pytest.raises(el.InputError, match=cause):
        el.what_if(linear, table[0], rows, changes=changes)


def test_the_command_works_on_a_saved_model(table, tmp_path, capsys):
    X, model = table
    data, saved, out = (str(tmp_path / name) for name in ("data.csv", "model.txt", "out.json"))
    X.to_csv(data, index=False)
    model.booster_.save_model(saved)
    flags = ["--row", "3", "--set", "a", "-9", "--set", "kind", "u", "-o", out]
    assert run(["what-if", data, "--model", saved, *flags]) == 0
    assert "the model is guessing" in capsys.readouterr().out
    assert_allclose(el.load(out).predictions["changed"], model.predict(changed(X, 3, a=-9.0, kind="u")))


def test_the_command_counts_rows_that_have_no_target(table, tmp_path, capsys):
    X, model = table
    data, saved, out = (str(tmp_path / name) for name in ("data.csv", "model.txt", "out.json"))
    X.assign(y=np.r_[np.nan, np.arange(399.0)]).to_csv(data, index=False)
    model.booster_.save_model(saved)
    command = ["what-if", data, "--model", saved, "--target", "y", "--feature", "count", "-o", out, "--row"]
    assert run([*command, "3"]) == 0
    curve = el.load(out).curve(3, "count")
    assert_allclose(curve.estimate, model.predict(changed(X, 3, count=curve.x)))
    assert run([*command, "0"]) == 2 and "Row 0 has no target" in capsys.readouterr().err


def test_a_drawn_curve_reaches_a_row_and_its_change_beyond_the_grid(table):
    X = table[0]
    row = int(X["a"].argmin())
    result = el.what_if(lambda X: 2 * X["a"], X, row, "a", changes={"a": 9})
    lines = {line.get_label(): line.get_xydata() for line in result.plot().axes[0].lines}
    assert_allclose(lines["_what_if"][0], X["a"].min() * np.array([1, 2]))
    assert_allclose(lines["_unsupported"][-1], [9, 18])


def test_the_command_takes_values_as_users_type_them(table, tmp_path, capsys):
    X, model = table
    data, saved, out = (str(tmp_path / name) for name in ("data.csv", "model.txt", "out.json"))
    labels = np.where(X["a"] > 0, "good", "bad")
    X.assign(day=pd.date_range("2024-01-01", periods=400), y=labels).to_csv(data, index=False)
    model = LGBMClassifier(n_estimators=5, verbose=-1).fit(X, labels)
    model.booster_.save_model(saved)
    command = ["what-if", data, "--target", "y", "--row", "3", "--feature", "count", "-o", out]
    for text, value in (("7.5", 7.5), ("", np.nan)):
        assert run([*command, "--model", saved, "--set", "count", text]) == 0
        assert_allclose(el.load(out).changed[0], model.predict_proba(X.iloc[[3]].assign(count=value))[:, 1])
    assert "the probability of 'good'" in capsys.readouterr().out
    command += ["--set", "day", "01/02/2024", "--jobs", "1"]
    assert run(command) == 2 and "which part is the day" in capsys.readouterr().err
    assert run([*command, "--date-order", "dmy"]) == 0
    assert el.load(out).changes["day"] == (pd.Timestamp("2024-02-01"),)
