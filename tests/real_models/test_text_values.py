"""Levels that a derived column names, and dates and numbers that reach a model as text."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import effectlens as el
from effectlens._cli.main import run
from effectlens._data.expressions import parse_expression

X = pd.DataFrame(
    {
        "city": ["Paris", "Lyon", None, "Nice"] * 25,
        "size": pd.Categorical(["low", "mid", "high", None] * 25, ["low", "mid", "high"], ordered=True),
        "day": pd.date_range("2024-01-01", periods=100),
        "x": np.arange(100.0),
    }
)


def model(rows):
    return 3.0 * rows["big"] + rows["x"]


@pytest.mark.parametrize(
    "formula",
    [
        'city == "paris"',
        '"paris" != city',
        'x * (city in ("Lyon", "paris"))',
        'city not in ["Rome"]',
        "city == 1",
        lambda rows: rows["city"] == "paris",
        lambda rows: ~rows["city"].isin(["paris"]),
    ],
)
@pytest.mark.parametrize("table", [X, X.astype({"city": "category"}), X.assign(big=X["city"] == "Paris")])
def test_a_misspelt_level_is_an_error_that_lists_the_levels(formula, table):
    with pytest.raises(el.InputError, match="'Lyon', 'Nice', 'Paris'"):
        el.effects(model, table, "x", derived={"big": formula})


def test_the_command_line_lists_them_too(tmp_path, capsys):
    X.to_csv(path := tmp_path / "cities.csv", index=False)
    assert run(["effects", str(path), "--target", "x", "--derive", "big", 'city == "paris"']) == 2
    assert "Did you mean 'Paris'? Expected one of: 'Lyon', 'Nice', 'Paris'" in capsys.readouterr().err


@pytest.mark.parametrize("formula", ['x == "3"', 'day == "soon"'])
def test_text_is_no_number_or_date(formula):
    with pytest.raises(el.InputError, match="with the text"):
        el.effects(model, X, "x", derived={"big": formula})


@pytest.mark.parametrize("whole", [X.astype({"city": "category"}), X.assign(big=X["city"] == "Paris")])
def test_rows_may_lack_a_level_that_the_table_vouches_for(whole):
    rows = whole[X["city"] != "Paris"]
    curve = el.effects(model, rows, "x", derived={"big": 'city == "Paris"'}, methods="pd").curve("x", "pd")
    assert curve.estimate == pytest.approx(curve.x)


@pytest.mark.parametrize(
    ("formula", "first_rows"),
    [
        ('city in ("Paris", "Nice")', [1, 0, 0, 1]),
        ('city not in ["Paris"]', [0, 1, 1, 1]),
        ('city != "Lyon"', [1, 0, 1, 1]),
        ("x in (-1, 1, 3)", [0, 1, 0, 1]),
        ('size >= "mid"', [0, 1, 1, 0]),
        ('day == "2024-01-02"', [0, 1, 0, 0]),
        ('"2024-01-03" <= day', [0, 0, 1, 1]),
    ],
)
def test_comparisons_follow_the_columns_type(formula, first_rows):
    assert parse_expression(formula, list(X))(X)[:4].tolist() == first_rows


@pytest.mark.parametrize("formula", ['city in "Paris"', "city in ()", 'city == ("Paris", "Nice")', "not x"])
def test_a_list_goes_only_after_in(formula):
    with pytest.raises(el.InputError, match="not arithmetic"):
        parse_expression(formula, list(X))


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%d/%m/%Y %H:%M", "%m/%d/%y", "%b %d, %Y", "%Y年%m月%d日"])
def test_dates_as_text_are_told_to_be_parsed_and_then_have_a_curve(layout):
    def days(rows):
        return rows.assign(day=pd.to_datetime(rows["day"], format=layout).dt.day_of_year)

    table = pd.DataFrame({"day": X["day"].dt.strftime(layout), "z": X["x"] % 7})
    pipeline = make_pipeline(FunctionTransformer(days), LinearRegression()).fit(table, X["x"])
    for features in (None, "day"):
        notes = " ".join(el.effects(pipeline, table, features, methods="pd").notes)
        assert "pd.to_datetime(X['day'])" in notes and "like an id" not in notes
    curve = el.effects(pipeline, table.assign(day=X["day"]), methods="pd").curve("day", "pd")
    assert np.ptp(curve.estimate) == pytest.approx(np.ptp(curve.x) / np.timedelta64(1, "D"))


@pytest.mark.parametrize(("layout", "advice"), [("{:.1f}", "pd.to_numeric"), ("{:.0f}", "like an id")])
def test_fractions_as_text_are_numbers_but_whole_ones_may_be_ids(layout, advice):
    table = pd.DataFrame({"text": (X["x"] + 1950).map(layout.format), "x": X["x"]})
    assert advice in el.effects(lambda rows: rows["text"].astype(float), table, methods="pd").notes[0]
