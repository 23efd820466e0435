"""The fits' compiled and shortened arithmetic, against plain dense algebra."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.spatial.distance import cdist
from scipy.special import expit
from tree_cases import awkward_table

import effectlens as el
from effectlens._data.neighbours import nearby_rows
from effectlens._estimators.conditional_mean import _knots, broken_lines
from effectlens._fitting import gram, mean_fit
from effectlens._fitting.full_design import FullDesign
from effectlens._fitting.hats import Hats
from effectlens._fitting.matern import likeness
from effectlens._fitting.penalised import PenalisedSystem, penalised_inverse
from effectlens._fitting.trees import plain_trees
from effectlens._questions.overlap import _logistic


@pytest.mark.parametrize("seed", range(4))
def test_products_with_a_sparse_basis_equal_the_dense_ones(seed):
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(60, 13)) * (rng.random((60, 13)) < 0.1 + 0.25 * seed)
    basis, weights, other = sparse.csr_array(dense), rng.random(60), rng.normal(size=(13, 13))
    rows, cells = rng.integers(60, size=60), rng.integers(5, size=60)
    other, single = other.astype(np.float32), dense.astype(np.float32)
    for found, plain in [
        (gram.dense_gram(basis, weights), dense.T @ (dense * weights[:, None])),
        (gram.product(basis, other), dense @ other),
        (gram.product(basis.T, single), dense.T @ single),
        (gram.mixed_rows(basis, rows, weights, cells, 5), (np.eye(5)[:, cells] * weights) @ dense[rows]),
    ]:
        np.testing.assert_allclose(found, plain, atol=1e-12)


@pytest.mark.parametrize(("widths", "n_rows"), [([1], 5), ([1, 4, 2, 9], 700), ([30, 3], 40), ([2, 2], 0)])
def test_products_by_pairs_of_terms_equal_the_dense_ones(widths, n_rows):
    rng, widths = np.random.default_rng(0), np.array(widths)
    firsts = rng.integers(widths[:, None], size=(len(widths), n_rows)).astype(np.uint32)
    values = rng.normal(size=(*firsts.shape, 2))
    values[..., 1] *= firsts < widths[:, None] - 1
    hats, dense = Hats(firsts, values.reshape(len(widths), -1), widths), np.zeros((n_rows, widths.sum() + 1))
    for start, first, own in zip(widths.cumsum() - widths, firsts, values, strict=True):
        for side in (0, 1):
            dense[np.arange(n_rows), start + first + side] += own[:, side]
    dense, weights, other = dense[:, :-1], rng.random(n_rows), rng.normal(size=(widths.sum(),) * 2)
    rows, many = rng.permutation(n_rows)[:600], rng.normal(size=(n_rows, 64))
    for found, plain in [
        (hats.of_rows(rows).as_sparse().toarray(), dense[rows]),
        (hats.across(rows, weights[rows], many[rows]), (dense.T * weights)[:, rows] @ many[rows]),
        (hats.gram(weights), dense.T @ (dense * weights[:, None])),
        (hats.quadratic_forms(other + other.T), np.diag(dense @ (other + other.T) @ dense.T)),
        (hats.times(other), dense @ other),
        (hats.moments(many[:, :3]), dense.T @ many[:, :3]),
    ]:
        np.testing.assert_allclose(found, plain, atol=1e-11)


def test_every_gram_of_a_reference_equals_that_of_its_written_out_design(monkeypatch):
    fast, sizes = FullDesign.gram, []

    def checked(design, weights, rows=None, needed=None):
        found, rows = fast(design, weights, rows, needed), slice(None) if rows is None else rows
        own = np.arange(design.size) if needed is None else np.flatnonzero(needed)
        dense = design.times(np.eye(design.size))[rows][:, own]
        np.testing.assert_allclose(found[own][:, own], dense.T @ (dense * weights[rows, None]), atol=1e-7)
        sizes.append(design.products.size)
        return found

    monkeypatch.setattr(FullDesign, "gram", checked)
    X, score = awkward_table(0)
    el.contrasts(None, X, "tied", y=score)
    assert min(sizes) > 32


@pytest.mark.parametrize("correlation", [0, 0.9, 0.9999])
def test_a_system_with_many_faint_coefficients_is_solved_as_a_whole(correlation):
    rng = np.random.default_rng(0)
    design = np.sqrt(correlation) * rng.normal(size=(500, 1))
    design = design + np.sqrt(1 - correlation) * rng.normal(size=(500, 80))
    matrix, penalty, right = design.T @ design, np.geomspace(1e-2, 1e12, 80), design.T @ rng.normal(size=500)
    system, inverse = PenalisedSystem(matrix, penalty), np.linalg.inv(matrix + np.diag(penalty))
    np.testing.assert_allclose(system.solve(right), inverse @ right, atol=1e-6)
    np.testing.assert_allclose(system.freedom, np.diag(inverse @ matrix), atol=2e-3)


@pytest.mark.parametrize("size", [1, 64, 65, 301])
def test_inverting_by_halves_gives_the_inverse(size):
    rng = np.random.default_rng(size)
    design, penalty = rng.normal(size=(200, size)), rng.uniform(0.1, 10, size)
    plain = np.linalg.inv(design.T @ design + np.diag(penalty))
    np.testing.assert_allclose(penalised_inverse(design.T @ design, penalty), plain, atol=1e-9)


def test_one_tree_finds_the_means_of_cells_that_it_can_cut_out():
    rng = np.random.default_rng(0)
    codes = rng.integers(9, size=(3000, 4)).astype(np.uint8)
    target = 8.0 * (codes[:, 0] > 3) + 4 * (codes[:, 2] == 5) + 2 * (codes[:, 3] > 6)
    trees = next(plain_trees(codes, target, rng.uniform(0.5, 2, 3000), rounds=1, rate=1.0, leaf_rows=1))
    np.testing.assert_allclose(trees.predict(codes, np.zeros(3000, np.intp)), target, rtol=2e-3, atol=1e-9)


def test_trees_in_bulk_equal_a_walk_of_each_row():
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=(2500, 5)).astype(np.uint8)
    trees = next(
        plain_trees(codes, np.sin(codes / 20).prod(axis=1), np.ones(2500), rounds=8, rate=0.5, leaf_rows=300)
    )
    plain, rows = np.zeros(2500), np.arange(2500)
    for splits, values in zip(trees.splits[0], trees.values[0], strict=True):
        node = np.zeros(2500, int)
        while node.min() < len(splits):
            column, low, high = splits[node].T
            node = 2 * node + 1 + ((low <= codes[rows, column]) & (codes[rows, column] <= high))
        plain += values[node - len(splits)]
    np.testing.assert_allclose(trees.of_fold(codes, 0), plain)


@pytest.mark.parametrize("digits", [0, 3])
def test_conditional_means_are_least_squares_on_one_set_of_knots(digits):
    rng = np.random.default_rng(digits)
    x, weights, at = rng.normal(0, 3, 900).round(digits), rng.uniform(0.5, 2, 900), np.linspace(-12, 12, 30)
    y = np.column_stack([2 * x, np.sin(x), np.abs(x)]) + rng.normal(0, 0.3, (900, 3))
    found, segments = broken_lines(x, y, weights, at)
    knots = np.pad(_knots(np.unique(x) if digits else np.sort(x), segments), 1, "edge")
    basis, roots = partial(BSpline.design_matrix, t=knots, k=1, extrapolate=True), np.sqrt(weights)[:, None]
    assert segments >= 8
    np.testing.assert_allclose(
        found, basis(at) @ np.linalg.lstsq(basis(x).toarray() * roots, y * roots, rcond=None)[0]
    )


@pytest.mark.parametrize("rare", [1, 2, 40])
def test_overlap_weights_balance_the_levels_however_rare_one_is(rare):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        design = np.column_stack([np.ones(1500), rng.standard_t(2, (1500, 40)).clip(-12, 12)])
        design[:rare, 1:6] += 8
        is_rare = np.arange(1500) < rare
        slopes = _logistic(design, is_rare)
        imbalance = (is_rare - expit(design @ slopes)) @ design
        np.testing.assert_allclose(imbalance, np.append(0, slopes[1:]), atol=0.1)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_the_quick_matern_function_equals_its_formula(kind):
    rng = np.random.default_rng(0)
    places, others = (
        (rng.normal(size=(rows, 3)) * rng.exponential(size=(rows, 1))).astype(kind) for rows in (200, 37)
    )
    distances = cdist(np.vstack([places, others, [[1e4, 0, 0]]]), others)
    found = likeness(np.vstack([places, others, [[1e4, 0, 0]]]).astype(kind), others)
    np.testing.assert_allclose(
        found, (1 + distances) * np.exp(-distances), atol=1e-5 if kind is np.float32 else 1e-6
    )


def test_leaving_idle_products_out_changes_no_estimate(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 6)))
    y, found = X[0] * X[1] + X[2] + rng.normal(size=1000), []
    for least in (mean_fit._UNSEEN, 0):
        monkeypatch.setattr(mean_fit, "_UNSEEN", least)
        found.append(el.contrasts(None, X, [0, 2, 4], y=y).to_frame()[["estimate", "lower", "upper"]])
    assert not found[0].equals(found[1])
    np.testing.assert_allclose(*found, atol=0.005)


@pytest.mark.parametrize(("rows", "count"), [(2, 1), (5, 4), (300, 1), (300, 8)])
def test_neighbours_along_one_line_are_the_nearest_other_rows(rows, count):
    rng = np.random.default_rng(0)
    ranks = rng.permutation(rows)
    found = nearby_rows(ranks[:, None] * 1.0, rng.random(rows), count)
    steps = np.abs(ranks[found] - ranks)
    assert steps.min() >= 1 and steps.max() <= count and np.median(steps.max(axis=0)) <= count // 2 + 1
    assert all(len(set(donors)) == count for donors in found.T)
