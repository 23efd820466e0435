"""On worker processes. They share one cluster, which the commands reach by its address."""

import io
import os
import pickle
import signal
import socket
import sys
import threading
import time
import uuid

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_cases import (
    ALL_METHODS,
    FEATURES,
    Watched,
    assert_same_curves,
    edges_of,
    formula,
    loopback_client,
    mixed,
    partitioned,
    planning_on,
)
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LinearRegression

import effectlens as el
from effectlens._cli.main import run

FRAME = mixed()
CUTS = [0, 50, 300, 300, *range(400, 1500, 200), 1500]
FEW_CUTS = [500, 1000]
SMALL = {"n_estimators": 15, "n_jobs": 1, "verbose": -1}


@pytest.fixture(scope="module")
def client():
    with loopback_client() as client:
        yield client


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("this never happened")


def own_categories(part):
    return part.assign(c=part["c"].cat.remove_unused_categories())


@pytest.mark.parametrize("engine", ["tree", "predict"])
def test_every_curve_equals_the_local_one(client, engine, capsys):
    model = LGBMClassifier(**SMALL).fit(FRAME[FEATURES], FRAME["y"] > 0)
    features = ["x", "z", "c", ("x", "c"), el.together("x", "z")]

    def effects(data, **options):
        options |= {"y": data["y"] > 0, "sample_weight": data["w"], "by": data["g"], "engine": engine}
        return el.effects(
            model, data, features, methods=ALL_METHODS, grid_resolution=6, ice_rows=9, **options
        )

    found = effects(partitioned(FRAME, CUTS, own_categories), progress=True)
    assert found.engine == engine
    assert_same_curves(found, effects(FRAME))
    assert "Computing curves" in capsys.readouterr().err


@pytest.fixture
def small_sample():
    with planning_on(200):
        yield


def test_a_table_beyond_the_sample_equals_the_local_result_on_its_edges(client, small_sample):
    options = {"methods": ("pd", "ice", "ale"), "by": {"z": [0]}}
    found = el.effects(
        formula, partitioned(FRAME, FEW_CUTS).persist(), ["x", "z"], grid_resolution=9, **options
    )
    expected = el.effects(formula, FRAME, ["x", "z"], **edges_of(found), **options)
    assert_same_curves(found, expected, ignore=["central_range"])


def test_the_model_is_loaded_once_per_worker_and_called_by_one_thread(client, tmp_path):
    el.effects(Watched(tmp_path, pause=0.02), partitioned(FRAME[FEATURES], CUTS), "k", methods="pd")
    loads = [path.name.split("-")[1] for path in tmp_path.glob("loaded-*")]
    assert 1 <= len(loads) == len(set(loads)) <= 2
    assert str(os.getpid()) not in loads
    assert not list(tmp_path.glob("overlap*"))


def test_errors_come_back_as_themselves(client):
    lazy = partitioned(FRAME[[*FEATURES, "y"]], FEW_CUTS)
    with pytest.raises(el.ModelError, match="'k' = 5: the model returned NaN") as caught:
        el.effects(lambda X: np.where(X["k"].eq(5) & X["x"].gt(2), np.nan, 1), lazy, "k", engine="predict")
    assert type(caught.value) is el.ModelError
    with pytest.raises(el.InputError, match="not aligned"):
        el.effects(formula, lazy[FEATURES], y=lazy["y"][lazy["k"] > 0])
    lock = threading.Lock()
    with pytest.raises(el.InputError, match="cannot be sent to the workers"):
        el.effects(lambda X: X["x"] * bool(lock), lazy, "x")
    with dask.config.set(scheduler="threads"):
        assert el.effects(lambda X: X["x"] * bool(lock), lazy, "k").rows_used == len(FRAME)


def test_series_stay_with_their_rows_through_a_shuffle(client):
    lazy = dd.from_pandas(FRAME[["x", "k", "z"]], npartitions=3).shuffle("k", ignore_index=True)
    found = el.effects(lambda X: X["x"], lazy[["x", "k"]], "x", methods=("marginal", "observed"), y=lazy["x"])
    np.testing.assert_allclose(found.curve("x", "observed").estimate, found.curve("x", "marginal").estimate)


def test_ctrl_c_cancels_the_work(client, tmp_path):
    def interrupt():
        wait_until(lambda: list(tmp_path.glob("called-*")))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "pthread_kill"):
        pytest.skip("signals reach only the main thread")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            el.effects(Watched(tmp_path, pause=0.5), partitioned(FRAME[FEATURES], CUTS), methods="pd")
    finally:
        signal.signal(signal.SIGINT, before)
    wait_until(lambda: not any(client.processing().values()))
    wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.executing)).values()))
    # To the end, it would be one call for each of 4 features in 9 partitions.
    assert len(list(tmp_path.glob("called-*"))) < 18


def test_diagnosis_has_full_curves_and_refits_on_the_workers(client, tmp_path):
    X, y = FRAME[["x", "k"]], FRAME["y"]
    model, lazy = LinearRegression().fit(X, y), partitioned(FRAME, FEW_CUTS)

    def fit(X, y):
        (tmp_path / f"{os.getpid()}-{uuid.uuid4()}").touch()
        return LinearRegression().fit(X, y)

    found = el.diagnose(model, lazy, y=lazy["y"], refits=3, fit=fit)
    fitted_in = [path.name.split("-")[0] for path in tmp_path.iterdir()]
    assert len(fitted_in) == 3
    assert str(os.getpid()) not in fitted_in
    pd.testing.assert_frame_equal(found.to_frame(), el.diagnose(model, X, y=y, refits=3).to_frame())

    with planning_on(500):
        cut = el.diagnose(model, lazy, y=lazy["y"], refits=2)
    assert cut.rows_used == cut.effects.curve("x", "ale").count.sum() == len(FRAME)
    assert [
        note.values["rows"] for note in cut.notes if note.key in ("dask.checked", "verdicts.refitted")
    ] == [
        500,
        500,
    ]


def test_benchmark_runs_equal_local_ones(client):
    options = {"models": LinearRegression(), "seeds": 2, "rho": 0.9}
    found = el.benchmark.run("correlated-linear", client=client, **options)
    pd.testing.assert_frame_equal(
        found.to_frame(), el.benchmark.run("correlated-linear", **options).to_frame()
    )
    with pytest.raises(el.InputError, match=r"distributed\.Client"):
        el.benchmark.run("correlated-linear", client="local", **options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The same rows as a folder and as one file, with a level and a gap that only one row has."""
    base = tmp_path_factory.mktemp("tables")
    frame = FRAME.assign(label=np.where(FRAME["y"] > 0, "yes", "no"), k=FRAME["k"].astype("Int64"))
    frame.loc[700, "g"], frame.loc[701, "k"], frame.loc[702, ["y", "label"]] = "rare", None, None
    (base / "parts").mkdir()
    for number, start in enumerate(range(0, len(frame), 500)):
        frame.iloc[start : start + 500].to_parquet(base / "parts" / f"{number}.parquet", index=False)
    frame.to_parquet(base / "whole.parquet")
    known = frame.dropna(subset="y")
    X = known[["x", "k", "g"]].astype({"g": "category", "k": float})
    LGBMRegressor(**SMALL).fit(X, known["y"]).booster_.save_model(base / "model.txt")
    (base / "model.pkl").write_bytes(pickle.dumps(LGBMClassifier(**SMALL).fit(X, known["label"])))
    return base


def command(capsys, *arguments, code=0):
    status = run([*map(str, arguments)])
    out, err = capsys.readouterr()
    assert status == code, err
    return (pd.read_csv(io.StringIO(out)) if code == 0 and arguments[0] == "effects" else out), err


@pytest.mark.parametrize(
    "flags",
    [
        "--target y --model model.txt --weights w --by z --by-edges 0,4",
        "--target label --model model.pkl --allow-pickle --class no --by c --grid g rare,odd",
    ],
)
def test_a_folder_gives_the_curves_of_one_file(client, files, capsys, monkeypatch, flags, small_sample):
    monkeypatch.chdir(files)
    flags = [*flags.split(), "--method", "pd", "--method", "observed", "--grid-resolution", "8"]
    # The ends of a default grid would come from the sample.
    flags += ["--feature", "k", "--feature", "g"]
    found, notes = command(capsys, "effects", "parts", "--scheduler", client.scheduler.address, *flags)
    assert "rare" in found["x"].tolist()
    pd.testing.assert_frame_equal(
        *(
            # The column holds numbers and levels, as text.
            table.assign(
                x=pd.to_numeric(table["x"], errors="coerce"), level=table["x"].str.extract("(^[a-z]+)")
            )
            for table in (found, command(capsys, "effects", "whole.parquet", *flags)[0])
        ),
        rtol=0,
        atol=1e-9,
    )
    assert "Left out 1 of 1,500 rows" in notes


def test_the_default_model_is_fitted_on_a_sample(client, files, capsys, small_sample):
    flags = ["--scheduler", client.scheduler.address, "--target", "label", "--drop", "y", "--feature", "g"]
    found, notes = command(capsys, "effects", files / "parts", *flags, "--method", "observed")
    assert "on a sample of 200 of the 1,499 rows" in notes
    assert found.set_index("x")["count"].to_dict() == {
        **FRAME["g"].drop([700, 702]).value_counts(),
        "rare": 1,
    }


def test_one_file_can_use_the_cluster(client, files, capsys):
    flags = [files / "whole.parquet", "--target", "y", "--model", files / "model.txt", "--feature", "x"]
    found, _ = command(capsys, "diagnose", *flags, "--scheduler", client.scheduler.address)
    assert found == command(capsys, "diagnose", *flags)[0]


def test_bad_folders_and_addresses_get_one_message(client, files, tmp_path, capsys, monkeypatch):
    flags = ["--target", "y", "--scheduler", client.scheduler.address]
    assert "no .parquet files" in command(capsys, "effects", tmp_path, *flags, code=2)[1]
    (tmp_path / "0.parquet").write_bytes((files / "whole.parquet").read_bytes())
    (tmp_path / "1.parquet").write_bytes(b"PAR1 cut short")
    assert "Cannot read the Parquet files" in command(capsys, "effects", tmp_path, *flags, code=2)[1]
    # Bound but not listening, so that nobody else can take the port.
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        closed.bind(("127.0.0.1", 0))
        flags[-1] = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert "Cannot reach a Dask scheduler" in command(capsys, "effects", tmp_path, *flags, code=2)[1]
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install "effectlens[dask]"' in command(capsys, "effects", tmp_path, code=2)[1]


def test_a_folder_without_an_address_starts_local_workers(files, capsys):
    flags = ["--target", "y", "--model", files / "model.txt", "--engine", "predict", "--feature", "k"]
    found, _ = command(capsys, "effects", files / "parts", "--jobs", "1", *flags)
    pd.testing.assert_frame_equal(found, command(capsys, "effects", files / "whole.parquet", *flags)[0])


def test_a_killed_worker_changes_nothing(client, tmp_path):
    lazy, options = (
        partitioned(FRAME[FEATURES], CUTS),
        {"methods": ("pd", "ice", "ale"), "grid_resolution": 5},
    )
    found = el.effects(Watched(tmp_path, fatal_call=5), lazy, ["x", "c"], **options)
    assert (tmp_path / "killed").exists()
    assert found.curves == el.effects(formula, lazy, ["x", "c"], **options).curves
    assert_same_curves(found, el.effects(formula, FRAME[FEATURES], ["x", "c"], **options))
    client.wait_for_workers(2, timeout=120)
