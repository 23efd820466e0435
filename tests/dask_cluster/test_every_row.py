"""However a frame was built, the model gets each row of `compute()` once, with its own target."""

import random

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import effectlens as el

COLUMNS = ["id", "x", "g"]
STEPS = {
    "smaller": lambda frame: frame.repartition(partition_size="3kB"),
    "larger": lambda frame: frame.repartition(partition_size="20kB"),
    "fewer": lambda frame: frame.repartition(npartitions=5),
    "more": lambda frame: frame.repartition(npartitions=17),
    "filter": lambda frame: frame[frame["k"] > 0],
    "sort": lambda frame: frame.sort_values("x"),
    "merge": lambda frame: frame.merge(dd.from_pandas(pd.DataFrame({"k": range(4)}), npartitions=2), on="k"),
    "concat": lambda frame: dd.concat([frame, frame[frame["k"] == 1]]),
    "categorize": lambda frame: frame.categorize("g"),
    "select": lambda frame: frame[[*COLUMNS, "k", "y"]],
}
DRAW = random.Random(0)
RECIPES = [["smaller"], ["larger"], *(DRAW.sample(sorted(STEPS), 2) for _ in range(5))]


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Many small files, with columns that the model does not use."""
    path, rng = tmp_path_factory.mktemp("small"), np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1200, 5)), columns=["x", "a", "b", "c", "d"])
    frame = frame.assign(id=np.arange(1200.0), k=rng.integers(0, 5, 1200), g=rng.choice(["p", "q"], 1200))
    for number in range(12):
        rows = frame.iloc[100 * number : 100 * (number + 1)]
        rows.assign(y=rows["id"]).to_parquet(path / f"{number:02}.parquet", index=False)
    return path


def assert_rows(X, y, expected):
    """Each id has a bin of its own, so the counts say how often it was used."""
    options = {"methods": ("marginal", "observed"), "bins": {"id": np.arange(1201) - 0.5}}
    found, local = (
        el.effects(lambda rows: rows["id"], table, "id", y=target, **options)
        for table, target in ((X, y), (expected[COLUMNS], expected["id"]))
    )
    assert found.rows_used == len(expected)
    for mine, theirs in zip(found.curves, local.curves, strict=True):
        np.testing.assert_array_equal(mine.count, theirs.count)
        np.testing.assert_allclose(mine.estimate, theirs.estimate)


@pytest.mark.parametrize("recipe", RECIPES, ids="-".join)
def test_any_way_of_building_a_frame_gives_its_rows(folder, recipe):
    frame = dd.read_parquet(folder)
    for step in recipe:
        frame = STEPS[step](frame)
    assert_rows(frame[COLUMNS], frame["y"], frame.compute())


def test_a_target_that_is_read_apart(folder):
    X, y = dd.read_parquet(folder, columns=[*COLUMNS, "a", "b"]), dd.read_parquet(folder, columns=["y"])["y"]
    assert_rows(X, y, X.compute())


def test_a_plan_that_would_lose_rows_is_refused_with_a_way_round(folder):
    frame = dd.read_parquet(folder, columns=["id", "g"]).repartition(partition_size="1kB").categorize("g")
    with pytest.raises(el.InputError, match=r"persist\(\)"):
        el.effects(lambda rows: rows["id"], frame, "id", y=frame["id"])
    frame = frame.persist()
    assert el.effects(lambda rows: rows["id"], frame, "id", y=frame["id"]).rows_used == 1200
