"""Where a rare level has rows like those of another level, by linear discriminant analysis.

Elsewhere nothing shows what the rare level would do. Weighting each row by its chance of having the other
level keeps a contrast to the rows that could have either (Li, Morgan and Zaslavsky 2018).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn
from effectlens._fitting.products import score_table
from effectlens._fitting.terms import Term
from effectlens._moments import ratio
from effectlens._types import Floats, Ints

_COLUMNS = 25
# A pair is kept to its overlap if one level has under this share of its rows, and most rows of the other are
# this many times more typical of their own.
_RARE, _TYPICAL = 0.25, 20.0


@dataclass(frozen=True)
class Overlap:
    terms: tuple[Term, ...]
    # For each term: basis functions x levels.
    tables: tuple[Floats, ...]
    constants: Floats
    counts: Floats

    @classmethod
    def of(cls, column: CategoryColumn, terms: Sequence[Term], block: Block) -> "Overlap":
        terms = [term for term in terms if term.column.position != column.position][:_COLUMNS]
        tables = [score_table(term, block.points(term.column)) for term in terms]
        parts = [term.basis(block.points(term.column)) @ own for term, own in zip(terms, tables, strict=True)]
        scores = np.hstack([np.empty((block.n_rows, 0)), *parts])
        has_level = block.points(column)[:, None] == np.arange(len(column.levels))
        counts = has_level.sum(axis=0).astype(float)
        means = ratio(scores.T @ has_level, counts)
        within = (scores.T @ scores - (means * counts) @ means.T) / block.n_rows
        slopes = np.linalg.solve(within + 0.01 * np.eye(len(within)), means)
        # A rare level's mean is far from the rest by chance alone, so it is shrunk by that much.
        distances = (slopes * means).sum(axis=0)
        kept = np.maximum(1 - ratio(len(within), counts * distances, 1.0), 0)
        by_term = np.split(slopes * kept, np.cumsum([table.shape[1] for table in tables]))
        folded = tuple(table @ own for table, own in zip(tables, by_term, strict=False))
        return cls(tuple(terms), folded, -(kept**2) * distances / 2, counts)

    def evidence(self, block: Block) -> Floats:
        """Rows x levels: the log-likelihood of the other columns, up to a constant per row."""
        total = np.tile(self.constants, (block.n_rows, 1))
        for term, table in zip(self.terms, self.tables, strict=True):
            total += term.basis(block.points(term.column)) @ table
        return total

    def chance_of(self, other: Ints, own: Ints, evidence: Floats) -> Floats:
        rows, prior = np.arange(len(own)), np.log(np.maximum(self.counts, 1))
        return expit((evidence[rows, other] - evidence[rows, own] + prior[other] - prior[own]).clip(-30, 30))

    def is_poor(self, first: int, second: int, levels: Floats, evidence: Floats) -> bool:
        rare, common = sorted((first, second), key=lambda level: self.counts[level])
        if not 0 < self.counts[rare] < _RARE * (self.counts[rare] + self.counts[common]):
            return False
        own = evidence[levels == common]
        return bool(np.median(own[:, common] - own[:, rare]) > np.log(_TYPICAL))
