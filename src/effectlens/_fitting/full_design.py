"""The terms, followed by the products and the kernel's features."""

from typing import Any

import numpy as np
from scipy import sparse

from effectlens._engines.tree.vectors import STRIP
from effectlens._fitting.design import Design
from effectlens._fitting.gram import product
from effectlens._fitting.kernel import Kernel
from effectlens._fitting.product_kernels import copy_scaled
from effectlens._fitting.products import Products
from effectlens._types import Bools, Floats, Ints

_GRAM_ROWS, _CACHED_ROWS = 1024, 256
# With fewer levels, a category has no family of its own.
_FEWEST_LEVELS = 3
# In degrees of freedom. Most pairs do not interact, so each must earn its place.
_PAIR_PULL = 0.5


def _slices(n_rows: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, n_rows or 1, size)]


class FullDesign(Design):
    """Each pair is a family, as are all slopes, each category's levels, and the kernel."""

    def __init__(self, main: Design, products: Products, kernel: Kernel, dense: Floats | None = None) -> None:
        vars(self).update(vars(main))
        self.main, self.products, self.kernel = main, products, kernel
        self._latest: tuple[Floats, Floats] | None = None
        self.scores = {
            index: np.ascontiguousarray((main.term_basis(index) @ table).T)
            for index, table in products.tables.items()
        }
        self.size = main.size + products.size + kernel.size
        self.kernel_span = slice(main.size + products.size, self.size)
        self.places = kernel.places(main)
        self.dense = self._dense() if dense is None else dense
        shared, levels = [np.empty(0, np.intp)], list[Ints]()
        for term, span in zip(main.terms, main.spans, strict=True):
            plain = np.arange(span.start, span.stop - term.n_bends)
            # A flag for gaps is shrunk too, or a few rows without an event would have no chance of one.
            (levels if not term.n_slopes and len(plain) >= _FEWEST_LEVELS else shared).append(plain)
        pairs = [slice(main.size + span.start, main.size + span.stop) for span in products.spans]
        self.family_of = np.append(main.family_of, np.zeros(self.size - main.size, np.intp))
        families: list[Any] = [np.concatenate(shared), *levels, self.kernel_span, *pairs]
        for family, members in enumerate(families, len(main.pulls)):
            self.family_of[members] = family
        self.pulls = np.concatenate([main.pulls, np.zeros(2 + len(levels)), np.full(len(pairs), _PAIR_PULL)])

    def _dense(self) -> Floats:
        """Most of an analysis's memory, so it is kept in single precision. Sums over it are in double."""
        count = self.products.size
        dense: Any = np.empty((self.block.n_rows, self.size - self.main.size), np.float32)
        self.products.fill(self.scores, dense[:, :count])
        for rows in _slices(len(dense), _GRAM_ROWS):
            dense[rows, count:] = self.kernel.features(self.places[rows])
        return dense

    def keeping(self, wanted: Bools) -> tuple["FullDesign", Bools]:
        """Without the pairs that have no coefficient which is `wanted`; and which coefficients are left.

        It takes over this design's memory.
        """
        kept, span = np.ones(self.size, bool), slice(self.main.size, self.kernel_span.start)
        products, kept[span] = self.products.keeping(wanted[span])
        if kept.all():
            return self, kept
        columns, n_rows = kept[span.start :], self.block.n_rows
        dense = vars(self).pop("dense")
        packed = dense.ravel()[: n_rows * columns.sum()].reshape(n_rows, -1)
        for rows in _slices(n_rows, _CACHED_ROWS):
            packed[rows] = dense[rows].compress(columns, axis=1)
        smaller = FullDesign(self.main, products, self.kernel, packed)
        smaller._latest = self._latest and (self._latest[0], self._latest[1][kept][:, kept])
        return smaller, kept

    def last_times(self, coefficients: Floats) -> Floats:
        """As many of the last columns, times these."""
        last = self.dense[:, self.dense.shape[1] - len(coefficients) :]
        return np.concatenate([last[rows] @ coefficients for rows in _slices(len(last), _CACHED_ROWS)])

    def times(self, coefficients: Floats) -> Floats:
        of_terms, of_dense = np.split(coefficients, [self.main.size])
        return self.main.times(of_terms) + self.last_times(of_dense)

    def moment(self, values: Floats) -> Floats:
        of_dense: Any = sum(values[rows].T @ self.dense[rows] for rows in _slices(len(values), _CACHED_ROWS))
        return np.concatenate([self.main.moment(values), of_dense.T])

    def mixed(self, rows: Ints, factors: Floats, cells: Ints, n_cells: int) -> Floats:
        mixing = sparse.csc_array((factors, (cells, rows)), (n_cells, self.block.n_rows))
        return np.hstack([self.main.mixed(rows, factors, cells, n_cells), product(mixing, self.dense)])

    def gram(self, weights: Floats, rows: Ints | None = None, needed: Bools | None = None) -> Floats:
        if rows is not None or (needed is not None and not needed[self.main.size :].all()):
            return self._gram(weights, rows, needed)
        # Without a link, the fit and its correction have the same weights but for a factor.
        shares = weights / (weights.sum() or 1)
        if self._latest is None or not np.allclose(shares, self._latest[0], 1e-12, 0):
            self._latest = shares, self._gram(shares, None, None)
        return self._latest[1] * weights.sum()

    def _gram(self, weights: Floats, rows: Ints | None, needed: Bools | None) -> Floats:
        chosen, first = np.arange(len(weights)) if rows is None else rows, self.main.size
        used = np.arange(self.size - first) if needed is None else np.flatnonzero(needed[first:])
        # Whole strips, the last filled up with zeros.
        width = -(-len(used) // STRIP) * STRIP
        across, within = np.zeros((self.hats.width, width)), np.zeros((width, width))
        room = np.zeros((min(len(chosen), _GRAM_ROWS), width))
        for part in np.array_split(chosen.astype(np.intp), 1 + len(chosen) // _GRAM_ROWS):
            root, dense = np.sqrt(weights[part]), room[: len(part)]
            copy_scaled(self.dense, part, used, root, dense)
            within += dense.T @ dense
            across += self.hats.across(part, root, dense)
        within, across = within[: len(used), : len(used)], self.by_coefficient(across[:, : len(used)])
        gram = np.empty((first + len(used),) * 2)
        gram[:first, :first], gram[:first, first:] = self.main.gram(weights, rows), across
        gram[first:, :first], gram[first:, first:] = across.T, within
        if len(gram) == self.size:
            return gram
        whole, kept = np.zeros((self.size, self.size)), np.r_[:first, first + used]
        whole[np.ix_(kept, kept)] = gram
        return whole
