"""The tree engine through the public call, at the edges of its tiles and passes, and on threads."""

import itertools
import pickle
import subprocess
import sys
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from tree_cases import assert_engines_agree, awkward_table, target

import effectlens as el
from effectlens._api.preparing import prepare
from effectlens._data.block import Block
from effectlens._data.plan import Axis
from effectlens._data.table import PandasTable
from effectlens._engines.cancelling import cancel_on
from effectlens._engines.predict import PredictEngine
from effectlens._engines.tree import leaves, rowsets
from effectlens._engines.tree.engine import TreeEngine
from effectlens._engines.tree.ranking import count_below
from effectlens._engines.tree.rowsets import COUNTED_TILE
from effectlens._engines.tree.sweeping import CompiledTrees
from effectlens._problem.options import Options

X, SCORE = awkward_table(0, n=600)
SMALL = {"n_estimators": 5, "min_child_samples": 3, "min_data_per_group": 3, "n_jobs": 1, "verbose": -1}
MODELS = {
    "real": LGBMRegressor(**SMALL).fit(X, SCORE),
    "classes": LGBMClassifier(**SMALL).fit(X, target(SCORE, "classes")),
}


def assert_same_sweeps(study, sweeps, keep):
    plain = PredictEngine(study.predictor, "").sweeps(study.rows, sweeps, keep)
    for ours, theirs in zip(study.engine.sweeps(study.rows, sweeps, keep), plain, strict=True):
        np.testing.assert_allclose(ours.sums, theirs.sums, rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(ours.kept, theirs.kept, rtol=1e-9, atol=1e-9)


@pytest.fixture(autouse=True)
def fenced_sets(monkeypatch):
    """The kernels check no index, so each array of theirs lies between two fences that must stay whole."""
    fences, pattern, new_sets = [], 0x5A5A5A5A5A5A5A5A, rowsets.new_sets

    def fenced(count, members):
        length = new_sets(0, members).shape[1]
        margin = min(16 * length, 1024)
        words = np.full(count * length + 2 * margin, pattern)
        fences.extend([words[:margin], words[-margin:]])
        return words[margin:-margin].reshape(count, length)

    monkeypatch.setattr(rowsets, "new_sets", fenced)
    yield
    assert all((fence == pattern).all() for fence in fences)


@pytest.mark.parametrize("kind", MODELS)
def test_all_curves_equal_those_of_the_predict_engine(kind):
    options = {"methods": ("pd", "ice", "ale", "marginal"), "by": "flag", "grid_resolution": 8, "ice_rows": 5}
    tree, plain = (
        el.effects(MODELS[kind], X, sample_weight=1 + X["single"], engine=engine, **options)
        for engine in ("auto", "predict")
    )
    assert (tree.engine, plain.engine) == ("tree", "predict")
    pd.testing.assert_frame_equal(tree.to_frame(), plain.to_frame(), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("n_rows", [1, 63, 64, 65, 512, 513, 4096, 4097])
def test_row_counts_at_the_edges_of_words_and_tiles(n_rows):
    table = awkward_table(1, n=4097)[0][:n_rows]
    assert_engines_agree(MODELS["real"], table, seed=n_rows)


@pytest.mark.parametrize("n_rows", [COUNTED_TILE, COUNTED_TILE + 1])
def test_full_tiles_of_equal_rows_overflow_no_count(n_rows):
    few, many = (
        el.effects(MODELS["real"], X.iloc[[0] * n], methods="pd", engine="tree") for n in (1, n_rows)
    )
    np.testing.assert_allclose(many.to_frame()["estimate"], few.to_frame()["estimate"], rtol=1e-9)


@pytest.mark.parametrize("n_points", [0, 1, 63, 64, 65, 129, 512, 513, 4096, 4097])
def test_axes_at_the_edges_of_words_and_tiles(n_points):
    study = prepare(MODELS["real"], X[:8], ["smooth", "tied"], Options(engine="tree"))
    long, short = (Axis(c, np.linspace(-2, 2, n)) for c, n in zip(study.features, (n_points, 2), strict=True))
    assert_same_sweeps(study, [(short,), (long,), (long, short), (short, long)], np.array([1, 5]))


def test_all_pairs_in_one_call():
    study = prepare(MODELS["classes"], X[:70], None, Options(engine="tree"), by=np.arange(70) % 3)
    axes = [Axis(column, np.unique(study.rows.points(column))[-3:]) for column in study.features]
    assert_same_sweeps(study, list(itertools.combinations(axes, 2)), np.arange(0, 70, 4))


@pytest.mark.parametrize("kind", MODELS)
def test_more_points_than_one_pass_or_one_sweep_holds(kind):
    study = prepare(MODELS[kind], X[:2], ["smooth", "tied"], Options(engine="tree"))
    first, second = (Axis(column, np.linspace(-2, 2, 360)) for column in study.features)
    assert_same_sweeps(study, [*[(first,), (second,)] * 12, (first, second)], np.array([1]))


def test_more_nodes_and_cuts_than_one_call_or_one_tile_holds():
    rng = np.random.default_rng(0)
    table = rng.random((3000, 100))
    forest = ExtraTreesRegressor(90, max_features=1, random_state=0).fit(table, rng.random(3000))
    tree, plain = (
        el.effects(forest, table[:200], [0, 99], grid_resolution=3, bins=3, engine=engine).to_frame()
        for engine in ("tree", "predict")
    )
    pd.testing.assert_frame_equal(tree, plain, rtol=1e-9, atol=1e-9)


def test_more_columns_than_one_pass_holds():
    rng = np.random.default_rng(0)
    table = rng.integers(0, 3, (250, 150)).astype(float)
    assert_engines_agree(ExtraTreesRegressor(2, random_state=0).fit(table, rng.random(250)), table, seed=3)


def test_a_tree_that_is_one_long_chain():
    table = np.eye(200)
    model = DecisionTreeRegressor(random_state=0).fit(table, 1.05 ** np.arange(200) * (-1) ** np.arange(200))
    assert model.get_depth() > 150
    assert_engines_agree(model, table, tolerance=1e-8)


def test_a_forests_probabilities_stay_between_0_and_1():
    table = X.drop(columns=["level", "grade"])
    model = RandomForestClassifier(7, random_state=0).fit(table, target(SCORE, "classes"))
    curves = el.effects(model, table, methods="ice", engine="tree").curves
    assert min(curve.individual.min() for curve in curves) == 0
    assert max(curve.individual.max() for curve in curves) <= 1


def test_small_work_in_several_runs_of_points(monkeypatch):
    monkeypatch.setattr(leaves, "BLOCK_CELLS", 1)
    assert_engines_agree(MODELS["classes"], X, seed=1)


@pytest.mark.parametrize("kind", list(MODELS))
def test_rows_that_descend_singly(kind, monkeypatch):
    monkeypatch.setattr("effectlens._engines.tree.descent.MOST_WHOLE_NODES", 0)
    assert_engines_agree(MODELS[kind], pd.concat([X] * 15), seed=len(kind))


def test_threads_change_no_digit():
    table = pd.concat([X] * 120)

    def frame(n_jobs):
        return el.effects(MODELS["real"], table, ["smooth", "level"], n_jobs=n_jobs, engine="tree").to_frame()

    with ThreadPoolExecutor(3) as callers:
        first, *others = callers.map(frame, [1, 2, 3])
    for other in others:
        pd.testing.assert_frame_equal(first, other, check_exact=True)


def test_an_abandoned_thread_stops():
    study, abandoned = prepare(MODELS["real"], X, None, Options(engine="tree")), threading.Event()
    abandoned.set()
    with (
        ThreadPoolExecutor(1, initializer=cancel_on, initargs=(abandoned,)) as pool,
        pytest.raises(CancelledError),
    ):
        pool.submit(study.engine.predict, study.rows).result()


def test_a_pickled_engine_serves_a_partition_that_lacks_levels():
    study = prepare(MODELS["classes"], X, "level", Options(engine="tree", scale="link"))
    part = X[X["level"].isin(["a", "b"])]
    block, axis = Block(PandasTable(part), np.arange(len(part))), Axis(study.features[0], np.arange(7.0))
    copy = pickle.loads(pickle.dumps(study.engine))
    ours, theirs = (
        next(engine.sweeps(block, [(axis,)], np.arange(3)))
        for engine in (copy, PredictEngine(study.predictor, ""))
    )
    np.testing.assert_allclose(ours.sums, theirs.sums)
    np.testing.assert_allclose(ours.kept, theirs.kept)


def test_steps_that_work_in_place_leave_the_table_alone():
    table = X.drop(columns=["level", "grade"]).to_numpy(float)
    model = make_pipeline(SimpleImputer(copy=False), DecisionTreeRegressor(max_depth=3)).fit(
        table.copy(), SCORE
    )
    before = table.copy()
    el.effects(model, table, engine="tree")
    np.testing.assert_array_equal(table, before)


def test_numba_is_loaded_only_for_trees():
    code = "import sys, effectlens as el; el.effects(lambda X: X, [[1], [2]]); print('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_many_moves_rank_the_rows_only_once(monkeypatch):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 12))).add_prefix("x")
    model = LGBMRegressor(n_estimators=10, verbose=-1).fit(X, X["x0"] * X["x1"] + X.sum(axis=1))
    ranked, convert = [], TreeEngine.convert

    def recorded(engine, table, n_rows, places=None):
        ranked.append(places)
        return convert(engine, table, n_rows, places)

    monkeypatch.setattr(TreeEngine, "convert", recorded)
    fast, plain = (el.interactions(model, X, engine=engine, n_jobs=1) for engine in ("tree", "predict"))
    assert ranked.count(None) <= 3
    assert fast.to_frame()["h_raw"].tolist() == pytest.approx(plain.to_frame()["h_raw"].tolist(), abs=1e-9)


@pytest.mark.parametrize("n_leaves", [1, 100, 256, 257])
def test_trees_on_both_sides_of_the_size_that_is_evaluated_whole(n_leaves):
    table, score = awkward_table(3, n=700, categories=False)
    model = DecisionTreeRegressor(max_leaf_nodes=max(n_leaves, 2)).fit(table, score * (n_leaves > 1))
    study = assert_engines_agree(model, table, seed=n_leaves)
    assert study.engine.model.ensemble.most_nodes == 2 * n_leaves - 1


COLUMNS = {
    "normal": lambda rng: rng.normal(size=5000),
    "dates": lambda rng: 1.7e18 + rng.random(5000) * 1e15,
    "ties": lambda rng: rng.integers(-3, 4, 5000) * 0.1,
    "bunched": lambda rng: np.append(1000 + rng.random(5000) * 1e-9, -999),
    "any bits": lambda rng: rng.integers(-(2**63), 2**63 - 1, 5000).view(float),
    "odd": lambda rng: rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, 1e308], 5000),
    "constant": lambda rng: np.ones(5000),
    "missing": lambda rng: np.full(5000, np.nan),
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("n_edges", [0, 1, 40, 3000])
def test_the_kernel_counts_edges_below_a_value_as_numpy_does(kind, n_edges):
    values = COLUMNS[kind](np.random.default_rng(0))
    edges = np.unique(values[np.isfinite(values)][:n_edges])
    np.testing.assert_array_equal(count_below(values, edges), edges.searchsorted(values))


@pytest.mark.parametrize("n_leaves", [30, 400])
def test_a_diagnosis_predicts_each_row_of_ranks_once_whatever_the_threads(n_leaves, monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 4)) + 2 * rng.normal(size=(900, 1))).round(1).add_prefix("x")
    y = X["x0"] * X["x1"] + rng.normal(size=900)
    model = ExtraTreesRegressor(5, max_leaf_nodes=n_leaves, random_state=0).fit(X, y)
    predicted, predict = [], CompiledTrees.predict

    def recorded(trees, ranks):
        predicted.append(ranks.T.astype(int))
        return predict(trees, ranks)

    in_threads = el.diagnose(model, X, y=y, engine="tree", n_jobs=2)
    monkeypatch.setattr(CompiledTrees, "predict", recorded)
    pd.testing.assert_frame_equal(
        el.diagnose(model, X, y=y, engine="tree", n_jobs=1).to_frame(),
        in_threads.to_frame(),
        check_exact=True,
    )
    rows = np.vstack(predicted)
    # Only the check against the model comes before it remembers.
    assert len(rows) > 2 * len(X) and len(rows) - len(np.unique(rows, axis=0)) < len(X)
