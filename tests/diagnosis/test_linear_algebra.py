"""The fits' compiled and shortened arithmetic, against plain dense algebra."""

import numpy as np
import pytest
from scipy import sparse

from effectlens._analysis.additive import gram
from effectlens._analysis.additive.penalised import PenalisedSystem
from effectlens._analysis.boosting.trees import fit_plain


@pytest.mark.parametrize("seed", range(4))
def test_products_with_a_sparse_basis_equal_the_dense_ones(seed):
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(60, 13)) * (rng.random((60, 13)) < 0.1 + 0.25 * seed)
    basis, weights, other = sparse.csr_array(dense), rng.random(60), rng.normal(size=(13, 13))
    symmetric, rows, cells = other + other.T, rng.integers(60, size=60), rng.integers(5, size=60)
    for found, plain in [
        (gram.sparse_gram(basis, weights), dense.T @ (dense * weights[:, None])),
        (gram.quadratic_forms(basis, symmetric), np.diag(dense @ symmetric @ dense.T)),
        (gram.product(basis, other), dense @ other),
        (gram.product(basis.T, dense), dense.T @ dense),
        (gram.mixed_rows(basis, rows, weights, cells, 5), (np.eye(5)[:, cells] * weights) @ dense[rows]),
    ]:
        np.testing.assert_allclose(found, plain, atol=1e-12)


@pytest.mark.parametrize("correlation", [0, 0.9, 0.9999])
def test_a_system_with_many_faint_coefficients_is_solved_as_a_whole(correlation):
    rng = np.random.default_rng(0)
    design = np.sqrt(correlation) * rng.normal(size=(500, 1))
    design = design + np.sqrt(1 - correlation) * rng.normal(size=(500, 80))
    matrix, penalty, right = design.T @ design, np.geomspace(1e-2, 1e12, 80), design.T @ rng.normal(size=500)
    system, inverse = PenalisedSystem(matrix, penalty), np.linalg.inv(matrix + np.diag(penalty))
    np.testing.assert_allclose(system.solve(right), inverse @ right, atol=1e-6)
    np.testing.assert_allclose(system.freedom, np.diag(inverse @ matrix), atol=2e-3)


def test_one_tree_finds_the_means_of_cells_that_it_can_cut_out():
    rng = np.random.default_rng(0)
    codes = rng.integers(9, size=(3000, 4)).astype(np.uint8)
    target = 8.0 * (codes[:, 0] > 3) + 4 * (codes[:, 2] == 5) + 2 * (codes[:, 3] > 6)
    trees = fit_plain(codes, target, rng.uniform(0.5, 2, 3000), rounds=1, rate=1.0, leaf_rows=1)
    np.testing.assert_allclose(trees.predict(codes, np.zeros(3000, np.intp)), target, rtol=2e-3, atol=1e-9)
