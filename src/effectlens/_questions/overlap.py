"""Where a rare level has rows like those of another level.

Elsewhere nothing shows what the rare level would do. Weighting each row by its chance of having the other
level keeps a contrast to the rows that could have either (Li, Morgan and Zaslavsky 2018). The chances are a
logistic regression's, under which the two levels' weighted rows have the same means.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import expit, logit

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._fitting.products import score_table
from effectlens._fitting.terms import Term
from effectlens._moments import ratio
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import BEYOND_DOUBT, LARGE_SAMPLE, ROWS_FOR_MEAN, SEARCHED_COLUMNS

# A pair is kept to its overlap if one level has under this share of its rows, and most rows of the other are
# this many times more typical of their own.
_RARE, _TYPICAL = 0.25, 20.0
_NEWTON_STEPS, _SETTLED, _RIDGE = 40, 0.1, 1.0


@dataclass(frozen=True, eq=False)
class Traits:
    """A few scores of each column that matters, by which rows are told apart."""

    terms: tuple[Term, ...]
    # For each term: basis functions x scores.
    tables: tuple[Floats, ...]

    @classmethod
    def of(cls, terms: Sequence[Term], block: Block) -> "Traits":
        block, terms = block.spread_out(LARGE_SAMPLE), terms[:SEARCHED_COLUMNS]
        return cls(tuple(terms), tuple(score_table(term, block) for term in terms))

    def scores(self, block: Block) -> Floats:
        """Rows x scores, the first of which is 1."""
        if self not in block.derived:
            parts = (
                t.basis(t.points(block)) @ table for t, table in zip(self.terms, self.tables, strict=True)
            )
            block.derived[self] = np.column_stack([np.ones(block.n_rows), *parts])
        return block.derived[self]

    def beside(self, column: Column) -> Bools:
        """The scores that are not that column's."""
        is_other = [term.column.position != column.position for term in self.terms]
        return np.repeat([True, *is_other], [1, *(table.shape[1] for table in self.tables)])


@dataclass(frozen=True)
class Overlap:
    traits: Traits
    # Pairs x scores: the log-odds of the later level.
    slopes: Floats
    # By pair.
    is_poor: Bools

    @classmethod
    def of(cls, column: Column, pairs: Floats, traits: Traits | None, block: Block) -> "Overlap | None":
        """None if the levels of every pair overlap well."""
        if traits is None or (used := traits.beside(column)).sum() < 2:
            return None
        some = np.linspace(0, block.n_rows - 1, min(block.n_rows, LARGE_SAMPLE)).astype(np.intp)
        levels, places = np.unique(pairs, return_inverse=True)
        places, has_level = places.reshape(-1, 2), levels[:, None] == block.points(column)[some]
        counts = has_level.sum(axis=1)[places]
        is_poor = (counts.min(axis=1) > 0) & (counts.min(axis=1) < _RARE * counts.sum(axis=1))
        if not is_poor.any():
            return None
        scores = traits.scores(block if len(some) == block.n_rows else block.take(some)).compress(
            used, axis=1
        )
        evidence, slopes = _discriminants(scores[:, 1:], has_level), np.zeros((len(pairs), len(used)))
        of_level = cache(lambda place: scores[has_level[place]].astype(np.float32))
        for pair in np.flatnonzero(is_poor):
            rare, common = places[pair, np.argsort(counts[pair])]
            is_unlike = np.median((evidence[common] - evidence[rare])[has_level[common]]) > np.log(_TYPICAL)
            is_poor[pair] = is_unlike or _is_absent(of_level(rare), of_level(common))
            if is_poor[pair]:
                both = np.vstack([of_level(place) for place in places[pair]])
                slopes[pair, used] = _logistic(both, np.arange(len(both)) >= counts[pair, 0])
        return cls(traits, slopes, is_poor) if is_poor.any() else None

    def shares(self, block: Block, rows: Ints, pairs: Ints, is_later: Bools) -> Floats:
        """Each row's chance of having its pair's other level, or 1 where the pair overlaps well."""
        shares, scores = np.ones(len(rows)), self.traits.scores(block)
        for pair in np.flatnonzero(self.is_poor & (np.bincount(pairs, minlength=len(self.is_poor)) > 0)):
            its, slopes = np.flatnonzero(pairs == pair), self.slopes[pair]
            # Copying many rows takes longer than scoring them all.
            odds = (scores @ slopes)[rows[its]] if 4 * len(its) > len(scores) else scores[rows[its]] @ slopes
            shares[its] = expit(np.where(is_later[its], -odds, odds).clip(-30, 30))
        return shares


def _is_absent(rare: Floats, common: Floats) -> bool:
    """Whether many rows of the common level lie beyond all of the rare one, as a crew does for children."""
    share = ((common < rare.min(axis=0)) | (common > rare.max(axis=0))).mean(axis=0).max()
    return bool(share > _RARE and share * len(rare) > BEYOND_DOUBT**2)


def _discriminants(scores: Floats, has_level: Bools) -> Floats:
    """Levels x rows: the log-likelihood of the scores, up to a constant per row."""
    counts = has_level.sum(axis=1)
    means = ratio((has_level @ scores).T, counts)
    within = (scores.T @ scores - (means * counts) @ means.T) / len(scores)
    slopes = np.linalg.solve(within + 0.01 * np.eye(len(within)), means)
    # A rare level's mean is far from the rest by chance alone, so it is shrunk by that much.
    distances = (slopes * means).sum(axis=0)
    kept = np.maximum(1 - ratio(len(within), counts * distances, 1.0), 0)
    return (slopes * kept).T @ scores.T - (kept**2 * distances / 2)[:, None]


def _logistic(design: Floats, target: Bools) -> Floats:
    """The first column is the intercept's."""
    slopes, ridge = np.zeros(design.shape[1]), np.diag(np.append(1e-6, np.full(design.shape[1] - 1, _RIDGE)))
    slopes[0] = logit(target.mean())
    single, signs = design.astype(np.float32, copy=False), np.where(target, -1, 1).astype(np.float32)
    margins = single @ slopes.astype(np.float32)

    def loss(margins: Any, slopes: Floats) -> float:
        return float(np.log1p(np.exp((signs * margins).clip(max=80))).sum() + slopes @ ridge @ slopes / 2)

    reached = loss(margins, slopes)
    for _ in range(_NEWTON_STEPS):
        chances = expit(margins)
        # The curvature only steers, so a sample will do, in which each row is as likely as it is weighty.
        weights = chances * (1 - chances)
        least = weights.sum() / (ROWS_FOR_MEAN * len(slopes))
        passed = (np.minimum(weights / least, 1).cumsum() + 0.5).astype(np.int32)
        drawn = passed.searchsorted(np.arange(passed[-1], dtype=np.int32), "right")
        root = single[drawn] * np.sqrt(np.maximum(weights[drawn, None], least))
        step = linalg.lapack.dposv(root.T @ root + ridge, (target - chances) @ single - ridge @ slopes)[1]
        change = single @ step.astype(np.float32)
        # A row or two that stand apart throw Newton's step far off.
        while (
            np.abs(step).max() > _SETTLED and not (lower := loss(margins + change, slopes + step)) < reached
        ):
            step, change = step / 2, change / 2
        slopes, margins = slopes + step, margins + change
        if np.abs(step).max() <= _SETTLED:
            break
        reached = lower
    return slopes
