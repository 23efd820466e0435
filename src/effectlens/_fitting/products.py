"""Products of two columns' scores: the interactions that the smooth part of the reference can hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import chdtrc

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn
from effectlens._data.grids import sorted_finite
from effectlens._fitting.design import Design
from effectlens._fitting.terms import Term, tamed
from effectlens._moments import ratio
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import ROWS_FOR_MEAN

_OWN_LEVELS = 3
# In SDs. The product of two squares beyond it would let one row set the fit.
_FARTHEST = 3.5
_SCREEN_ROWS = 10_000
# So many rows of products stay in the cache, and no power of 2 makes them compete for a place in it.
_TRANSPOSED_ROWS = 1000


def score_table(term: Term, block: Block) -> Floats:
    """Basis functions x scores, each standardised over the rows.

    A number has its value with the tails pulled in, the square of that, and whether it is missing. A category
    has its order, if any, and its commonest levels.
    """
    if (key := (score_table, term)) not in block.derived:
        block.derived[key] = _scores(term, block)
    return block.derived[key]


def _scores(term: Term, block: Block) -> Floats:
    basis, size = term.on(block), len(term.knots) + 1
    # A row beyond the last knot gives the one before it a negative share.
    counts, is_known = np.bincount(basis.indices, basis.data.clip(0), size), np.arange(size) < size - 1
    if isinstance(term.column, CategoryColumn) and not (term.column.ordered and size > 1 + _OWN_LEVELS):
        raw = list(np.eye(size)[1 : 1 + _OWN_LEVELS])
    else:
        line = tamed(term.knots, sorted_finite(term.points(block)))
        shares = counts[:-1] / counts[:-1].sum()
        line = line - shares @ line
        reach = _FARTHEST * np.sqrt(shares @ line**2)
        line = line.clip(-reach, reach)
        line = np.append(line - shares @ line, 0)
        square = line**2 - shares @ line[:-1] ** 2
        raw = [line, square * is_known, ~is_known * 1.0]
    scores: list[Floats] = []
    for values in raw:
        if counts[values != values[counts.argmax()]].sum() < ROWS_FOR_MEAN:
            continue
        size_before = np.sqrt(counts @ values**2)
        for other in (np.ones(size), *scores):
            values = values - other * (counts @ (values * other)) / counts.sum()
        if np.sqrt(counts @ values**2) > 1e-6 * size_before:
            scores.append(values / np.sqrt(counts @ values**2 / counts.sum()))
    return np.array(scores).reshape(-1, size).T


@dataclass(frozen=True)
class Products:
    # By the index of a term.
    tables: Mapping[int, Floats]
    pairs: tuple[tuple[int, int], ...]
    # Each product's likely size, in SDs of the fit, if a partner stands in for a missing number.
    stand_ins: Floats

    @cached_property
    def spans(self) -> list[slice]:
        """Each pair's products among all."""
        sizes = [self.tables[first].shape[1] * self.tables[second].shape[1] for first, second in self.pairs]
        return [slice(stop - size, stop) for stop, size in zip(np.cumsum(sizes), sizes, strict=True)]

    @property
    def size(self) -> int:
        return int(self.spans[-1].stop) if self.pairs else 0

    def with_pair(self, tables: Mapping[int, Floats]) -> "Products":
        """Of two further terms."""
        (one, first), (other, second) = tables.items()
        stand_ins = np.pad(self.stand_ins, (0, first.shape[1] * second.shape[1]))
        return Products({**self.tables, **tables}, (*self.pairs, (one, other)), stand_ins)

    def keeping(self, wanted: Bools) -> tuple["Products", Bools]:
        """The pairs that have a product which is `wanted`, or a stand-in; and which products are theirs."""
        is_kept, kept = (
            [(wanted[span] | (self.stand_ins[span] > 0)).any() for span in self.spans],
            wanted.copy(),
        )
        for span, stays in zip(self.spans, is_kept, strict=True):
            kept[span] = stays
        pairs = tuple(compress(self.pairs, is_kept))
        return Products(
            {at: self.tables[at] for pair in pairs for at in pair}, pairs, self.stand_ins[kept]
        ), kept

    def fill(self, scores: Mapping[int, Floats], products: Floats) -> None:
        """Write rows x products, from each term's scores x rows."""
        for start in range(0, len(products), _TRANSPOSED_ROWS):
            rows = slice(start, start + _TRANSPOSED_ROWS)
            part = np.empty(products[rows].shape[::-1])
            for (one, other), span in zip(self.pairs, self.spans, strict=True):
                first, second = scores[one][:, None, rows], scores[other][:, rows]
                np.multiply(first, second, out=part[span].reshape(len(first), *second.shape))
            products[rows] = part.T


class PairScreen:
    """Chooses the pairs: those that show in the residuals, then partners and important columns."""

    def __init__(self, design: Design) -> None:
        block = design.block
        tables = {i: score_table(term, block) for i, term in enumerate(design.terms) if term.role == "column"}
        self._tables = {index: table for index, table in tables.items() if table.shape[1]}
        self._rows = np.linspace(0, block.n_rows - 1, min(block.n_rows, _SCREEN_ROWS)).astype(np.intp)
        parts = [(design.term_basis(index) @ table)[self._rows] for index, table in self._tables.items()]
        self._scores = np.hstack([np.empty((len(self._rows), 0)), *parts]).astype(np.float32)
        self._sizes = np.array([part.shape[1] for part in parts], dtype=np.intp)
        self._design = design

    @property
    def scores(self) -> tuple[Floats, Ints]:
        """Rows x each column's first score, or all of a category's; and the index of each one's term."""
        terms = self._design.terms
        tables = {
            at: table[:, : None if terms[at].n_slopes == 0 else 1] for at, table in self._tables.items()
        }
        parts = [self._design.term_basis(at) @ table for at, table in tables.items()]
        owners = np.repeat(list(tables), [table.shape[1] for table in tables.values()]).astype(np.intp)
        return np.hstack([np.empty((self._design.block.n_rows, 0)), *parts]), owners

    def _by_pair(self, by_score: Floats, combine: Any) -> Floats:
        starts = self._sizes.cumsum() - self._sizes
        return combine.reduceat(combine.reduceat(by_score, starts, axis=0), starts, axis=1)

    @cached_property
    def _closeness(self) -> Floats:
        return self._by_pair(np.abs(self._scores.T @ self._scores) / len(self._rows), np.maximum).clip(0, 1)

    def choose(self, gradient: Floats, amplitudes: Floats, most: int) -> Products:
        """`gradient` has each row's weighted residual, and `amplitudes` each term's effect."""
        indices = list(self._tables)
        if len(indices) < 2:
            return Products({}, (), np.empty(0))
        weighted = self._scores * (gradient[self._rows, None] / (gradient.std() or 1)).astype(np.float32)
        evidence = ratio((weighted.T @ self._scores) ** 2, (weighted**2).T @ self._scores**2)
        chance = chdtrc(np.outer(self._sizes, self._sizes), self._by_pair(evidence, np.add))
        shown = -np.log10(np.maximum(chance * len(indices) ** 2, 1e-300)).clip(max=0)
        weight = np.sqrt(ratio(amplitudes[indices], amplitudes.max()))
        worth = shown + self._closeness * np.maximum.outer(weight, weight) + np.outer(weight, weight) / 2
        firsts, seconds = np.triu_indices(len(indices), 1)
        order = np.argsort(-worth[firsts, seconds], kind="stable")
        order = order[np.cumsum((self._sizes[firsts] * self._sizes[seconds])[order]) <= most]
        pairs = tuple((indices[firsts[place]], indices[seconds[place]]) for place in np.sort(order))
        stand_ins = [
            self._closeness[firsts[place], seconds[place]]
            * np.add.outer(*map(self._of_missing, pair)).ravel()
            for place, pair in zip(np.sort(order), pairs, strict=True)
        ]
        tables = {index: self._tables[index] for pair in pairs for index in pair}
        return Products(tables, pairs, np.concatenate([np.empty(0), *stand_ins]))

    def _of_missing(self, index: int) -> Floats:
        """By score: for the one that marks a missing number, the SD of that 0/1 flag; otherwise 0."""
        table, is_number = self._tables[index], self._design.terms[index].column.kind != "category"
        marks = is_number & (np.ptp(table[:-1], axis=0) < 1e-6)
        return marks * ratio(1.0, np.abs(table[-1] - table[0]))
