"""Every column's term on a block's rows, as one matrix."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from effectlens._analysis.additive.gram import mixed_rows, product, sandwich, sparse_gram
from effectlens._analysis.additive.terms import Term, rows_of
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._types import Bools, Floats, Ints


class Design:
    """All terms after an intercept: `basis @ transform`.

    The coefficients of one family share a penalty. Family 0 is not shrunk, and each term's bends are another.
    A family's pull is the freedom that it must earn before its penalty eases.
    """

    def __init__(self, terms: Sequence[Term], block: Block) -> None:
        self.terms = tuple(terms)
        self.block = block
        self._term_bases: dict[int, sparse.csr_array] = {}
        starts = np.cumsum([1, *(len(term.knots) + 1 for term in terms)])
        functions = np.zeros((block.n_rows, 1 + 2 * len(terms)), np.int32)
        values = np.ones(functions.shape)
        for index, term in enumerate(terms):
            own, pair = term.entries(block.points(term.column)), slice(2 * index + 1, 2 * index + 3)
            functions[:, pair], values[:, pair] = own[0] + starts[index], own[1]
        self.basis = rows_of(functions, values, int(starts[-1]))
        self.basis.eliminate_zeros()
        self.transform = sparse.block_diag([sparse.eye_array(1), *(term.transform for term in terms)], "csr")
        ends = np.cumsum([1, *(term.size for term in terms)])
        self.spans = [slice(start, stop) for start, stop in pairwise(ends)]
        self.bends = [
            slice(s.stop - t.n_bends, s.stop) for s, t in zip(self.spans, terms, strict=True) if t.n_bends
        ]
        self.size = int(ends[-1])
        self.family_of = np.zeros(self.size, np.intp)
        for family, bends in enumerate(self.bends, 1):
            self.family_of[bends] = family
        self.pulls = np.zeros(1 + len(self.bends))

    @cached_property
    def bulk(self) -> Bools:
        """The rows without a far outlier, unless they are the minority."""
        numbers = (term for term in self.terms if not isinstance(term.column, CategoryColumn))
        bulk = np.ones(self.block.n_rows, dtype=bool)
        for term in numbers:
            bulk &= ~term.beyond(self.block.points(term.column))
        return bulk if bulk.mean() > 0.5 else np.ones_like(bulk)

    def index_of(self, column: Column) -> int:
        return [term.column.position for term in self.terms].index(column.position)

    def times(self, coefficients: Floats) -> Floats:
        return self.basis @ (self.transform @ coefficients)

    def moment(self, values: Floats) -> Floats:
        return self.transform.T @ (self.basis.T @ values)

    def mixed(self, rows: Ints, factors: Floats, cells: Ints, n_cells: int) -> Floats:
        """Cells x coefficients: each of the design's `rows`, times its factor, added to its cell."""
        return product(self.transform.T, mixed_rows(self.basis, rows, factors, cells, n_cells).T).T

    def term_basis(self, index: int) -> sparse.csr_array:
        """One term's own columns of the basis."""
        if index not in self._term_bases:
            term = self.terms[index]
            self._term_bases[index] = term.basis(self.block.points(term.column))
        return self._term_bases[index]

    def gram(self, weights: Floats, rows: Ints | None = None, needed: Bools | None = None) -> Floats:
        """Entries of coefficients that are not `needed` may be left at 0."""
        own = (self.basis, weights) if rows is None else (self.basis[rows], weights[rows])
        return sandwich(self.transform.T, sparse_gram(*own))
