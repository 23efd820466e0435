"""Which rows an estimate rests on, where columns have gaps."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column, is_missing
from effectlens._data.plan import FeaturePlan
from effectlens._inference.estimates import LEVEL, Estimates
from effectlens._messages import Message
from effectlens._questions.paths import LevelPath, Path, Paths
from effectlens._types import Bools
from effectlens._yardsticks import ROWS_FOR_FIT

# The columns that a row must have to count in an estimate.
Needed: TypeAlias = tuple[Column, ...]

# Fewer gaps than this share of the rows cannot move an estimate.
FEW_GAPS = 0.01
# Of a column's rows, in a fit that serves other columns too.
_KEPT = 0.95
# Of an estimate's variance.
_MOSTLY = 2 / 3


def only_rows_with(needed: Iterable[Column], rows: Block) -> Block:
    """The others lose their target."""
    assert rows.y is not None
    return replace(rows, y=np.where(rows.having(needed)[:, None], rows.y, np.nan))


def with_like_gaps(columns: Iterable[Column], rows: Block) -> list[set[Column]]:
    """Sets of the columns that have gaps, such that each has few more rows than its whole set has."""
    known = {column: has_it for column in columns if not (has_it := rows.having([column])).all()}
    sets: list[tuple[set[Column], Bools, int]] = []
    for column in sorted(known, key=lambda column: (-known[column].sum(), str(column.name))):
        for members, shared, most in sets:
            if np.count_nonzero(shared & known[column]) >= _KEPT * most:
                members.add(column)
                shared &= known[column]
                break
        else:
            sets.append(({column}, known[column], known[column].sum()))
    return [members for members, _, _ in sets]


def cells_at_gaps(path: Path, columns: Collection[Column]) -> Bools:
    """Those in which one of these columns goes to or from missing."""
    if isinstance(path, Paths):
        return np.concatenate([cells_at_gaps(part, columns) for part in path.parts])
    if isinstance(path, LevelPath):
        return np.logical_or(*is_missing(path.column, path.pairs).T) & (path.column in columns)
    return (np.arange(path.n_cells) == path.n_steps) & (path.column in columns)


def has_open_gaps(path: Path, by_output: Iterable[Estimates | Message | None]) -> bool:
    """Whether the rows show next to nothing of going missing, since other columns tell which rows do."""
    at_gaps = cells_at_gaps(path, path.columns)
    if isinstance(path, LevelPath):
        # The others are ALE's walk.
        at_gaps &= path.pairs[:, 0] == path.pairs[:1, 0]
    found = [cells for cells in by_output if isinstance(cells, Estimates)] if at_gaps.any() else []
    return bool(found) and not any(
        ((np.diag(cells.unidentified) < _MOSTLY * np.diag(cells.covariance)) | (cells.p_values < 1 - LEVEL))[
            at_gaps
        ].all()
        for cells in found
    )


def needed_partners(
    plan: FeaturePlan,
    partners: Iterable[Column],
    rows: Block,
    holds: Callable[[Collection[Column], Block], Bools],
) -> Needed:
    """A partner cannot be held fixed in a row that lacks it: there the feature takes the credit for it.

    Gaps that the feature decides, as a pool's area does for its quality, hide nothing.
    """
    needed: list[Column] = []
    # The more rows, the smaller the bias that would show.
    few = min(FEW_GAPS, 0.5 / np.sqrt(rows.n_rows))
    for partner in partners:
        lacking, left = ~holds([partner], rows), holds([*needed, partner], rows)
        if lacking.mean() < few or left.sum() < ROWS_FOR_FIT:
            continue
        bins = plan.bins(rows) + 1
        if plan.tied_minimum:
            bins[rows.points(plan.column) == plan.edges[0]] = plan.n_bins + 1
        beside_known = np.bincount(bins, ~lacking)[bins] > FEW_GAPS * np.bincount(bins)[bins]
        if beside_known[lacking].mean() > 0.5:
            needed.append(partner)
    return tuple(sorted(needed, key=lambda column: column.position))
