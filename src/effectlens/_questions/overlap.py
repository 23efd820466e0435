"""Where a rare level has rows like those of another level.

Elsewhere nothing shows what the rare level would do. Weighting each row by its chance of having the other
level keeps a contrast to the rows that could have either (Li, Morgan and Zaslavsky 2018). The chances are a
logistic regression's, under which the two levels' weighted rows have the same means.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._fitting.products import score_table
from effectlens._fitting.terms import Term
from effectlens._moments import ratio
from effectlens._types import Bools, Floats, Ints

_COLUMNS, _ROWS = 25, 20_000
# A pair is kept to its overlap if one level has under this share of its rows, and most rows of the other are
# this many times more typical of their own.
_RARE, _TYPICAL = 0.25, 20.0
_NEWTON_STEPS, _RIDGE = 12, 1.0


@dataclass(frozen=True)
class Overlap:
    terms: tuple[Term, ...]
    # For each term: basis functions x pairs. With `constants`, they give the log-odds of the later level.
    tables: tuple[Floats, ...]
    constants: Floats
    # By pair.
    is_poor: Bools

    @classmethod
    def of(cls, column: Column, pairs: Floats, terms: Sequence[Term], block: Block) -> "Overlap | None":
        """None if the levels of every pair overlap well."""
        block = block.spread_out(_ROWS)
        levels, places = np.unique(pairs, return_inverse=True)
        places, has_level = places.reshape(-1, 2), block.points(column)[:, None] == levels
        counts = has_level.sum(axis=0)[places]
        is_poor = (counts.min(axis=1) > 0) & (counts.min(axis=1) < _RARE * counts.sum(axis=1))
        terms = [term for term in terms if term.column.position != column.position][:_COLUMNS]
        if not is_poor.any() or not terms:
            return None
        tables = [score_table(term, term.points(block)) for term in terms]
        scores = np.hstack([t.basis(t.points(block)) @ table for t, table in zip(terms, tables, strict=True)])
        evidence, slopes = _discriminants(scores, has_level), np.zeros((1 + scores.shape[1], len(pairs)))
        for pair in np.flatnonzero(is_poor):
            rare, common = places[pair, np.argsort(counts[pair])]
            usual = evidence[has_level[:, common]]
            is_poor[pair] = np.median(usual[:, common] - usual[:, rare]) > np.log(_TYPICAL)
            if is_poor[pair]:
                rows = has_level[:, places[pair]].any(axis=1)
                slopes[:, pair] = _logistic(scores[rows], has_level[rows, places[pair, 1]])
        by_term = np.split(slopes[1:], np.cumsum([table.shape[1] for table in tables]))
        folded = tuple(table @ part for table, part in zip(tables, by_term, strict=False))
        return cls(tuple(terms), folded, slopes[0], is_poor) if is_poor.any() else None

    def shares(self, block: Block, rows: Ints, pairs: Ints, is_later: Bools) -> Floats:
        """Each row's chance of having its pair's other level, or 1 where the pair overlaps well."""
        odds = self.constants[pairs]
        for term, table in zip(self.terms, self.tables, strict=True):
            functions, values = term.entries(term.points(block)[rows])
            odds += (table[functions, pairs[:, None]] * values).sum(axis=1)
        return np.where(self.is_poor[pairs], expit(np.where(is_later, -odds, odds).clip(-30, 30)), 1.0)


def _discriminants(scores: Floats, has_level: Bools) -> Floats:
    """Rows x levels: the log-likelihood of the scores, up to a constant per row."""
    counts = has_level.sum(axis=0)
    means = ratio(scores.T @ has_level, counts)
    within = (scores.T @ scores - (means * counts) @ means.T) / len(scores)
    slopes = np.linalg.solve(within + 0.01 * np.eye(len(within)), means)
    # A rare level's mean is far from the rest by chance alone, so it is shrunk by that much.
    distances = (slopes * means).sum(axis=0)
    kept = np.maximum(1 - ratio(len(within), counts * distances, 1.0), 0)
    return scores @ (slopes * kept) - kept**2 * distances / 2


def _logistic(scores: Floats, target: Bools) -> Floats:
    """The intercept, then the slopes."""
    design = np.column_stack([np.ones(len(scores)), scores])
    slopes, ridge = np.zeros(design.shape[1]), np.append(0, np.full(scores.shape[1], _RIDGE))
    for _ in range(_NEWTON_STEPS):
        chances = expit(design @ slopes)
        curvature = design.T * (chances * (1 - chances) + 1e-9) @ design + np.diag(ridge)
        slopes += np.linalg.solve(curvature, (target - chances) @ design - ridge * slopes)
    return slopes
