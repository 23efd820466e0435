"""No number made from the targets of fewer than five rows reaches a page, its downloads or its JSON."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import effectlens as el
from effectlens._cli.main import run

POOL, RAISE, N = "(rare levels)", 1e6, 300


def staff():
    """Row 0 is the person whose pay must not show."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "job": rng.choice(["clerk", "engineer", "manager"], N).astype(object),
            "age": rng.uniform(20, 65, N),
            "site": rng.choice(["north", "south"], N).astype(object),
            "cars": rng.integers(0, 3, N).astype(float),
        }
    )
    pay = 50 + 20 * (X["job"] == "manager") + 0.5 * X["age"] + rng.normal(0, 3, N)
    return X, pay.rename("pay")


def fitted(learner, X, y):
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["job", "site"]),
        remainder="passthrough",
    )
    known = y.notna()
    return make_pipeline(encode, learner).fit(X[known], y[known])


def parts(value, kind):
    if isinstance(value, kind):
        yield value
    elif hasattr(value, "__dataclass_fields__"):
        yield from parts(tuple(getattr(value, field.name) for field in fields(value)), kind)
    elif isinstance(value, tuple) or (hasattr(value, "values") and hasattr(value, "keys")):
        for item in value if isinstance(value, tuple) else value.values():
            yield from parts(item, kind)


def largest_effect(result):
    """Of every height that is saved, and so of all that a page or a download can hold."""
    curves, contrasts = list(parts(result, el.Curve)), list(parts(result, el.Contrast))
    assert all(curve.individual is None for curve in curves)
    heights = [np.append(curve.estimate, curve.missing or 0) for curve in curves]
    heights += [[own.estimate or 0, own.model or 0] for own in contrasts]
    return np.nanmax(np.abs(np.concatenate(heights)))


def remembering(X, y):
    """A model that has learned one person by heart, from whatever sets that person apart."""

    def alike(rows, column):
        return rows[column].isna() if pd.isna(X[column][0]) else rows[column] == X[column][0]

    def model(columns):
        return lambda rows: (
            50
            + 0.5 * rows["age"].fillna(40)
            + RAISE * np.all([alike(rows, column) for column in columns], axis=0)
        )

    return model


@pytest.fixture(scope="module")
def with_ceo():
    X, y = staff()
    X.loc[0, "job"], y[0] = "CEO", 987.65
    return X, y, el.report(fitted(LinearRegression(), X, y), X, y=y)


def test_the_one_ceo_changes_nothing(with_ceo, tmp_path):
    X, y, before = with_ceo
    y = y.mask(y.index == 0, RAISE)
    after = el.report(fitted(LinearRegression(), X, y), X, y=y)
    for first, second in zip(parts(before, el.Curve), parts(after, el.Curve), strict=True):
        np.testing.assert_allclose(first.estimate, second.estimate, atol=1e-4)
    assert dict(after.score.metrics) == pytest.approx(dict(before.score.metrics))
    after.save(tmp_path / "report.json")
    page = after.to_html()
    assert "CEO" not in page + (tmp_path / "report.json").read_text()
    assert "Left out 1 row(s)" in page and "fewer than 5 rows" in page
    assert abs(after.diagnosis["job"].contrast.estimate) == pytest.approx(20, abs=1.5)


def test_the_analyst_keeps_rare_levels(with_ceo):
    X, y, _ = with_ceo
    found = el.contrasts(fitted(LinearRegression(), X, y), X, "job", y=y).contrast("job", to="CEO")
    assert found.model > 900


@pytest.mark.parametrize(
    ("values", "by"),
    [
        ({"age": 99.0}, None),
        ({"age": np.nan}, None),
        ({"cars": 1.5}, None),
        ({"cars": 7.0}, None),
        ({"job": None}, None),
        ({"site": "moon"}, "site"),
        ({"age": 99.0}, "site"),
    ],
    ids=str,
)
def test_a_value_of_one_row_is_never_shown(values, by):
    X, y = staff()
    X.loc[0, list(values)] = list(values.values())
    y[0] = RAISE
    model = remembering(X, y)(list(values))
    assert largest_effect(el.report(model, X, y=y, by=by)) < RAISE / 5
    if by is None:
        assert largest_effect(el.compare([model, model], X, y=y)) < RAISE / 5


def test_a_deep_tree_does_not_show_the_oldest():
    X, y = staff()
    y[X["age"].idxmax()] = RAISE
    assert largest_effect(el.report(fitted(DecisionTreeRegressor(random_state=0), X, y), X, y=y)) < RAISE / 5


def test_rare_levels_are_pooled_by_their_weight():
    X, y = staff()
    X.loc[:7, "job"] = ["CEO", "CFO", "CFO", "cook", "cook", "cook", "pilot", "pilot"]
    y[:8] += [800, 400, 400, 0, 0, 0, 100, 100]
    weights = np.where(X["job"] == "cook", 2.0, 1.0)
    model, share = (
        fitted(LinearRegression(), X, y),
        pd.Series({"CEO": 1, "CFO": 2, "cook": 6, "pilot": 2}) / 11,
    )
    report = el.report(model, X, y=y, sample_weight=weights, by="site", refits=2)
    each = el.contrasts(model, X, "job", y=y, sample_weight=weights)
    pool = report.diagnosis.contrasts.contrast("job", to=POOL)
    assert pool.model == pytest.approx(sum(each.contrast("job", to=k).model * v for k, v in share.items()))
    assert pool.lower < pool.model < pool.upper
    observed = report.diagnosis.effects.curve("job", "observed")
    assert observed.x.tolist() == ["clerk", "engineer", "manager", POOL] and observed.count[-1] == 8
    assert observed.estimate[-1] == pytest.approx(np.average(y[:8], weights=weights[:8]))
    for result in (report, el.compare([model, model], X, y=y, language="ja")):
        assert "CFO" not in result.to_html()
    assert "少数の水準" in result.to_html()


def test_rows_without_a_target_or_a_weight_back_nothing():
    X, y = staff()
    X.loc[:9, "job"], y[0], y[1:6] = "CEO", RAISE, np.nan
    weights = ~X.index.isin(range(6, 10)) * 1.0
    report = el.report(remembering(X, y)(["job"]), X, y=y, sample_weight=weights)
    assert "CEO" not in report.diagnosis.effects.curve("job", "pd").x.tolist()


def test_a_level_that_is_rare_in_a_group_is_blank_there_and_in_its_complement():
    X, y = staff()
    X.loc[:6, "job"], X.loc[:6, "site"], y[0] = "director", ["north"] + ["south"] * 6, RAISE
    report = el.report(remembering(X, y)(["job", "site"]), X, y=y, by="site")
    for site in ("north", "south"):
        found = report.group_contrasts.contrast("job", to="director", group=site)
        assert found.model is found.estimate is None
        assert report.group_contrasts.contrast("job", to="clerk", group=site).estimate is not None
        for method in ("pd", "ale", "reference"):
            curve = report.grouped.curve("job", method, group=site)
            assert np.isnan(curve.estimate).tolist() == [level == "director" for level in curve.x]
    assert report.pairs.curves and largest_effect(report.pairs) < RAISE / 5
    assert "director" in report.to_html()


def test_small_groups_are_pooled_and_a_rare_flag_has_no_effect_shown():
    X, y = staff()
    X["founder"] = (X.index == 0) * 1
    team = pd.Series(np.where(X.index < 7, X.index, X["site"]).astype(str), name="team")
    report = el.report(lambda rows: rows["age"] + RAISE * rows["founder"], X, y=y, by=team)
    assert report.grouped.groups == ("north", "south", POOL) and "founder" not in report.diagnosis
    assert largest_effect(report) < 1000 and any(note.startswith("founder:") for note in report.notes)


def test_no_total_leaves_a_few_rows_over():
    X, y = staff()
    X["age"] = X["age"].round().mask(X.index == 0, 99)
    for curve in el.report(lambda rows: rows["age"], X, y=y).diagnosis.effects.curves:
        if curve.method in ("observed", "marginal"):
            counts = curve.count[~np.isnan(curve.estimate)]
            assert counts.min() >= 5 and not 0 < N - counts.sum() < 5


def test_a_dask_frame_gives_the_same_page(with_ceo):
    dd = pytest.importorskip("dask.dataframe")
    X, y, local = with_ceo
    frame = dd.from_pandas(X.assign(pay=y), npartitions=2)
    report = el.report(fitted(LinearRegression(), X, y), frame[list(X)], y=frame["pay"])
    assert report.diagnosis.rows_used == N - 1
    for method in ("pd", "observed"):
        curves = [result.diagnosis.effects.curve("site", method) for result in (report, local)]
        np.testing.assert_allclose(curves[0].estimate, curves[1].estimate)


def test_the_command_line_fits_its_model_and_quotes_no_target(with_ceo, tmp_path, capsys):
    X, y, _ = with_ceo
    pay = y.round(2).astype(str).mask(y.index == 0, "1000000").mask(y.index == 1, "▲1234")
    X.assign(pay=pay).to_csv(tmp_path / "pay.csv", index=False)
    assert run(["report", str(tmp_path / "pay.csv"), "--target", "pay", "-o", str(tmp_path / "r.json")]) == 0
    report = el.load(tmp_path / "r.json")
    assert "1234" in capsys.readouterr().err and not any("1234" in note for note in report.notes)
    assert largest_effect(report) < RAISE / 5 and "CEO" not in (tmp_path / "r.json").read_text()


@pytest.mark.parametrize("rows", [4, 8])
def test_a_tiny_table_gets_a_page_without_figures(rows):
    X, y = (part[:rows] for part in staff())
    report = el.report(fitted(LinearRegression(), X, y), X, ["job", "age"], y=y)
    assert not any(np.isfinite(curve.estimate).any() for curve in parts(report, el.Curve))
    assert (report.score is None) == (rows < 5) and "no effect is shown" in report.to_html()
    with pytest.raises(el.InputError, match="fewer than 5 rows"):
        el.report(fitted(LinearRegression(), X, y), X, "job", y=y)


@pytest.mark.parametrize("count", [4, 5])
def test_a_row_backs_its_level_as_often_as_it_counts(with_ceo, count):
    X, y, _ = with_ceo
    report = el.report(lambda rows: rows["age"], X, "job", y=y, counts=np.where(X.index == 0, count, 1))
    assert ("CEO" in report.diagnosis.effects.curve("job", "pd").x.tolist()) == (count == 5)
