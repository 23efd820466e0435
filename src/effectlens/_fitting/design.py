"""Every column's term on a block's rows, as one matrix."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._fitting.gram import dense_gram, mixed_rows, sandwich, through_blocks
from effectlens._fitting.hats import Hats
from effectlens._fitting.terms import Term
from effectlens._types import Bools, Floats, Ints

# With fewer functions a term on average, a dense product is quicker than one pair of terms at a time.
_FEW_FUNCTIONS = 8


class Design:
    """All terms after an intercept: `basis @ transform`.

    The coefficients of one family share a penalty. Family 0 is not shrunk, and each term's bends are another.
    A family's pull is the freedom that it must earn before its penalty eases.
    """

    def __init__(self, terms: Sequence[Term], block: Block) -> None:
        self.terms = tuple(terms)
        self.block = block
        points = [np.empty(0), *(term.points(block) for term in terms)]
        self.hats = Hats.of([None, *terms], points, block.n_rows)
        self.basis = self.hats.as_sparse()
        self.transform = sparse.block_diag(
            [sparse.eye_array(1), *(term.transposed.T for term in terms)], "csr"
        )
        self._blocks = [np.ones((1, 1)), *(term.transposed for term in terms)]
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

    @property
    def numbers(self) -> list[Term]:
        return [term for term in self.terms if term.role == "column" and term.column.kind != "category"]

    @cached_property
    def bulk(self) -> Bools:
        """The rows without a far outlier, unless they are the minority."""
        bulk = np.ones(self.block.n_rows, dtype=bool)
        for term in self.numbers:
            bulk &= ~term.beyond(term.points(self.block))
        return bulk if bulk.mean() > 0.5 else np.ones_like(bulk)

    def index_of(self, column: Column) -> int:
        return [term.column.position for term in self.terms].index(column.position)

    def times(self, coefficients: Floats) -> Floats:
        return self.basis @ (self.transform @ coefficients)

    def moment(self, values: Floats) -> Floats:
        return self.transform.T @ (self.basis.T @ values)

    def by_coefficient(self, by_function: Floats) -> Floats:
        """`transform.T @ by_function`."""
        return through_blocks(self._blocks, by_function)

    def mixed(self, rows: Ints, factors: Floats, cells: Ints, n_cells: int) -> Floats:
        """Cells x coefficients: each of the design's `rows`, times its factor, added to its cell."""
        return self.by_coefficient(mixed_rows(self.basis, rows, factors, cells, n_cells).T).T

    def term_basis(self, index: int) -> sparse.csr_array:
        """One term's own columns of the basis."""
        return self.terms[index].on(self.block)

    def part(self, index: int, coefficients: Floats) -> Floats:
        """By row: what one term adds, given all the coefficients."""
        return self.term_basis(index) @ (self.terms[index].transform @ coefficients[self.spans[index]])

    def gram(self, weights: Floats, rows: Ints | None = None, needed: Bools | None = None) -> Floats:
        """Entries of coefficients that are not `needed` may be left at 0."""
        of_rows = weights if rows is None else weights[rows]
        if self.hats.widths.mean() < _FEW_FUNCTIONS:
            return sandwich(
                self._blocks, dense_gram(self.basis if rows is None else self.basis[rows], of_rows)
            )
        return sandwich(self._blocks, (self.hats if rows is None else self.hats.of_rows(rows)).gram(of_rows))
