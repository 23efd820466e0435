"""From a table and a target to X, y and a fitted model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from effectlens._errors import InputError
from effectlens._io.dataset import load_dataset, prepare_dataset
from effectlens._io.tables.options import ReadOptions


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def table(rows=100, **columns):
    x = np.random.default_rng(0).uniform(size=rows)
    return pd.DataFrame({"x": x, "y": 3 * x}).assign(**columns)


def test_a_file_becomes_a_fitted_regressor(tmp_path):
    frame = table(customer_id=range(500, 600), name=[f"n{n}" for n in range(100)], year=range(1900, 2000))
    frame.loc[:4, "y"] = np.nan
    frame.to_csv(tmp_path / "table.csv", sep=";")
    dataset = load_dataset(tmp_path / "table.csv", ReadOptions(), target="y")
    assert list(dataset.X.columns) == ["x", "year"]
    assert dataset.y.tolist() == frame["y"][5:].tolist()
    assert dataset.table["customer_id"].tolist() == list(range(505, 600))
    assert type(dataset.model) is HistGradientBoostingRegressor
    assert dataset.model.predict(dataset.X).mean() == pytest.approx(dataset.y.mean(), abs=0.01)
    assert dataset.score.rows == 95
    assert dataset.score.metrics["r2"] > 0.95
    notes = " ".join(dataset.notes)
    for expected in (
        "semicolons",
        "5 of 100 rows",
        "'Unnamed: 0', 'customer_id', 'name'",
        "regression",
        "R²",
    ):
        assert expected in notes


def test_the_score_is_held_out_and_repeatable():
    frame = table(y=np.random.default_rng(1).normal(size=100))
    first, second = (prepare_dataset(frame, target="y") for _ in range(2))
    assert first.score == second.score
    assert first.score.metrics["r2"] < 0.1 < first.model.score(first.X, first.y)


@pytest.mark.parametrize("labels", [("bad", "good"), (False, True), (1.0, 2.0), (0.5, 1.5)])
def test_two_values_are_classes(labels):
    dataset = prepare_dataset(table(y=lambda frame: np.where(frame["x"] > 0.5, *labels[::-1])), target="y")
    assert dataset.task == "classification"
    assert list(dataset.score.metrics) == ["auc", "accuracy", "log_loss"]
    assert dataset.score.metrics["auc"] > 0.95


def test_a_class_of_one_row():
    frame = table(y=lambda frame: pd.Categorical(["odd", *np.where(frame["x"][1:] > 0.5, "high", "low")]))
    dataset = prepare_dataset(frame, target="y")
    assert dataset.model.classes_.tolist() == ["high", "low", "odd"]
    assert dataset.score.metrics["accuracy"] > 0.85
    assert any("'odd'" in note for note in dataset.notes)


def test_a_few_whole_numbers_need_the_task():
    frame = table(y=lambda frame: frame["y"].round())
    with pytest.raises(InputError, match="--task regression"):
        prepare_dataset(frame, target="y")
    assert "rmse" in prepare_dataset(frame, target="y", task="regression").score.metrics


def test_awkward_columns_are_fitted():
    frame = table(
        600,
        town=pd.Categorical([f"t{n % 300}" for n in range(599)] + [None]),
        day=pd.date_range("2024-01-01", periods=600),
        founded=pd.date_range("1990-01-01", periods=600, freq="MS", tz="UTC"),
        wait=pd.to_timedelta(range(600), unit="min"),
        flag=pd.array([True, False, None] * 200),
        band=lambda frame: pd.cut(frame["x"], 3),
        once=[1.5] + [np.nan] * 599,
        constant=1,
        empty=np.nan,
        id=range(600),
    )
    dataset = prepare_dataset(frame, target="y", keep=["id"])
    X = dataset.X
    assert set(frame.columns) - set(X.columns) == {"y", "empty"}
    assert (X["town"].nunique(), X["town"].isna().sum()) == (255, 1)
    assert X[["day", "founded", "wait"]].equals(frame[["day", "founded", "wait"]])
    assert dataset.score.metrics["r2"] > 0.95


@pytest.mark.parametrize(("rows", "scored"), [(50, 50), (1000, 200)])
def test_a_small_table_is_scored_on_every_row(rows, scored):
    assert prepare_dataset(table(rows), target="y").score.rows == scored


def test_a_small_table_learns_its_levels():
    frame = table(30, level=pd.Categorical(list("abcde") * 6), y=[0, 5.5, 10, 2, 7] * 6)
    assert prepare_dataset(frame, target="y").score.metrics["r2"] > 0.9


def test_a_tiny_table_has_a_model_but_no_score():
    dataset = prepare_dataset(table(8), target="y")
    assert dataset.score is None
    assert dataset.model.score(dataset.X, dataset.y) > 0.9


def test_a_given_model_keeps_the_id_that_it_needs():
    frame = table(id=range(100), other=1.5)
    model = LinearRegression().fit(frame[["id", "x"]], frame["y"])
    dataset = prepare_dataset(frame, model=model)
    assert list(dataset.X.columns) == ["x", "id"]
    assert (dataset.model, dataset.y, dataset.task, dataset.score) == (model, None, "regression", None)
    with pytest.raises(InputError, match="model's inputs"):
        prepare_dataset(frame, model=model, target="x")
    with pytest.raises(InputError, match="model does regression"):
        prepare_dataset(frame, model=model, task="classification")


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (table(), {"target": None}, "--target"),
        (table(), {"target": "Y"}, "Did you mean 'y'"),
        (table(), {"task": "regresion"}, "Did you mean 'regression'"),
        (table(), {"task": "classification"}, "too many for classes"),
        (table(3), {}, "at least 5 rows"),
        (table(y=1), {}, "in every row"),
        (table(y=np.nan), {}, "no values"),
        (table(y=[np.inf, *range(99)]), {}, "infinite"),
        (table(y=["a", "b"] * 50), {"task": "regression"}, "needs numbers"),
        (table(y=pd.date_range("2024-01-01", periods=100)), {}, "dates"),
        (table(x=np.nan), {}, "No column is left"),
    ],
)
def test_unusable_targets_and_tables(frame, options, message):
    with pytest.raises(InputError, match=message):
        prepare_dataset(frame, **{"target": "y", **options})
