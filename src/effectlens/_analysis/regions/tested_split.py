"""The split that parts a feature's effect most: tested on halves, and placed by a search of all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from effectlens._analysis.regions.cells import Cells
from effectlens._answers.data.scores import Scores
from effectlens._inference.halves import Halves
from effectlens._moments import ratio
from effectlens._types import Bools, Floats, Ints

# Of each side, in a half; and its share of all the rows.
FEWEST_ROWS, _LEAST_SHARE = 15, 0.04


@dataclass(frozen=True)
class TestedSplit:
    cells: Cells
    # The cells of one side.
    lower: Bools
    p_value: float
    # The share of the sides' difference that recurs on rows which did not choose them.
    recurring: float
    # The share of the residuals' variance that it explains.
    gain: float


def tested_split(scores: Scores, rows: Ints, candidates: Sequence[Cells], seed: int) -> TestedSplit | None:
    """Of some rows. None if no column can part them."""
    if not scores.shapes.size or not candidates or len(rows) < 4 * FEWEST_ROWS:
        return None
    values, weights = scores.among(rows)
    halves = Halves(scores.units[rows], seed)
    searched = np.column_stack([*halves.searched, np.ones(len(rows), bool)])
    by_row = (searched[:, :, None] * np.column_stack([np.ones(len(rows)), values, weights])[:, None]).reshape(
        len(rows), -1
    )
    least = np.maximum(_LEAST_SHARE * len(scores.units) * searched.mean(axis=0), FEWEST_ROWS)
    found = []
    for cells in candidates:
        members = sparse.csc_array(
            (np.ones(len(rows)), cells.of_rows[rows], np.arange(len(rows) + 1)), (cells.size, len(rows))
        )
        found.append(_best_cuts(cells, (members @ by_row).reshape(cells.size, searched.shape[1], -1), least))
    gains = np.array([gain for gain, _ in found])
    if not np.isfinite(gains.max(axis=0)).all():
        return None
    chosen, confirming, shares = gains.argmax(axis=0), [], []
    for repeat, (best, search) in enumerate(zip(chosen[:-1], searched.T, strict=False)):
        side = found[best][1][candidates[best].of_rows[rows], repeat]
        sides = _parted(values, weights, side, search), _parted(values, weights, side, ~search)
        difference = ratio(sides[0][0].sum(axis=0), sides[0][1])
        confirming.append(sides[1][0] @ difference)
        shares.append(ratio(confirming[-1].sum(), sides[1][1] @ difference**2))
    best = int(np.bincount(chosen).argmax())
    return TestedSplit(
        candidates[best],
        found[best][1][:, -1],
        halves.p_value(confirming),
        float(np.clip(np.mean(shares), 0, 1)),
        float(max(gains[best, -1], 0) / len(rows)),
    )


def _parted(values: Floats, weights: Floats, side: Bools, rows: Bools) -> tuple[Floats, Floats]:
    """Those rows' scores for the side's effect against the other's, and their total weight."""
    values, weights, side = values[rows], weights[rows], side[rows]
    apart = side[:, None] - ratio(side @ weights, weights.sum(axis=0))
    return values * apart, (weights * apart**2).sum(axis=0)


def _best_cuts(cells: Cells, sums: Floats, least: Floats) -> tuple[Floats, Bools]:
    """For each search: its gain beyond what chance gives such a column, and cells x searches for one side.

    `sums` is cells x searches x (the rows, their scores, their weights).
    """
    scores, weights = np.split(sums[..., 1:], 2, axis=-1)
    occupied, searches = (sums[..., 0] > 0).sum(axis=0), np.arange(sums.shape[1])
    if cells.ordered:
        # Missing values may join either end.
        plain = np.tile(np.arange(cells.size)[:, None], len(searches))
        orders, by_chance = [plain, np.roll(plain, 1, axis=0)][: 1 + sums[-1].any()], 1.5 * np.log(occupied)
    else:
        scaled = ratio(scores, np.sqrt(weights))
        direction = np.linalg.eigh(np.einsum("csj,csk->sjk", scaled, scaled))[1][..., -1]
        # A level with few rows is drawn toward the middle.
        along = np.einsum("csk,sk->cs", scaled, direction) / np.sqrt(sums[..., 0] + FEWEST_ROWS)
        orders, by_chance = [along.argsort(axis=0)], 0.7 * occupied
    best, sides = np.full(len(searches), -np.inf), np.zeros(sums.shape[:2], bool)
    for order in orders:
        below = sums[order, searches].cumsum(axis=0)
        (score, weight), (whole, total) = (np.split(part[..., 1:], 2, axis=-1) for part in (below, below[-1]))
        share = ratio(weight, total)
        is_split = (share > 1e-6) & (share < 1 - 1e-6)
        gains = ratio((score - share * whole) ** 2, weight * (1 - share) * is_split).sum(axis=-1) - by_chance
        gains[np.minimum(below[..., 0], below[-1, :, 0] - below[..., 0]) < least] = -np.inf
        is_better = gains.max(axis=0) > best
        sides = np.where(is_better, order.argsort(axis=0) <= gains.argmax(axis=0), sides)
        best = np.maximum(best, gains.max(axis=0))
    return best, sides
