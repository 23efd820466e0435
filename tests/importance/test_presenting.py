"""An `Importance` as a table, a figure, a file and a command."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import effectlens as el
from effectlens._cli.main import run

PARTS = ["area_of_the_ground_floor", "area_of_the_upper_floor", "area_of_the_whole_house"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 19)), columns=[*PARTS[:2], *(f"x{i}" for i in range(17))])
    X[PARTS[2]] = X[PARTS[:2]].sum(axis=1) + rng.normal(0, 0.05, 400)
    return X.assign(price=5000 * X[PARTS[2]] + 3000 * X["x0"] + 400 * X["x1"] + rng.normal(0, 1000, 400))


@pytest.fixture(scope="module")
def found(table):
    X, y = table.drop(columns="price"), table["price"]
    return el.importance(LinearRegression().fit(X, y), X, y=y)


def test_it_prints_the_top_and_what_that_leaves_out(found):
    printed, every = str(found), found.table()
    assert len(every) == 18 and found.table(top=3).equals(every.head(3))
    assert list(every["feature"][1:3]) == ["x0", "x1"] and every["p"][0] == "<0.001"
    assert f"Not shown: 3 more, estimated at {every['estimate'][15]} or less." in printed
    assert all(name in printed for name in PARTS)
    for cell, entry in zip(every["estimate"], found.ranking, strict=True):
        assert abs(float(cell.replace(",", "")) - entry.estimate) <= 0.5
    with pytest.raises(el.InputError, match="top"):
        found.table(top=0)


@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_figure_has_the_tables_rows_and_numbers(found, language):
    (ax,) = found.plot(5, language=language).axes
    assert [label.get_text() for label in ax.get_yticklabels()][1:] == list(
        found.table(language, 5).iloc[1:, 0]
    )
    estimates, models = (line.get_xdata() for line in ax.lines if line.get_label() == "_estimate")
    assert list(estimates) == [entry.estimate for entry in found.ranking[:5]]
    assert list(models) == [entry.model for entry in found.ranking[:5]]


def test_it_opens_as_it_was_saved(found, tmp_path):
    found.save(tmp_path / "found.json")
    opened = el.load(tmp_path / "found.json")
    assert opened == found and str(opened) == str(found)


def test_the_command_prints_the_top_and_saves_all(table, tmp_path, capsys):
    table[["x0", "x1", "x2", "x3", "price"]].to_csv(data := tmp_path / "houses.csv", index=False)
    arguments = ["importance", str(data), "--target", "price", "--drop", "x3", "--jobs", "1"]
    assert run([*arguments, "--top", "1", "-o", str(tmp_path / "found.json")]) == 0
    printed, saved = capsys.readouterr().out, el.load(tmp_path / "found.json")
    assert saved.ranking[0].features == ("x0",) and len(saved.ranking) == 3
    assert "Not shown: 2 more" in printed and "Not held fixed: x3" in printed
