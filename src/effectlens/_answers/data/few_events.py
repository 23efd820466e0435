"""A level that has hardly an event shows hardly any noise, and yet its chance of one is little known."""

from dataclasses import replace

import numpy as np

from effectlens._data.block import Block
from effectlens._inference.estimates import Estimates
from effectlens._moments import ratio
from effectlens._questions.paths import LevelPath, NumberPath, Path, Paths
from effectlens._types import Floats, Ints

# The rule of three: so many can be due where none was seen.
_EVENTS = 3


def with_unseen_events(cells: Estimates, path: Path, rows: Block, output: int) -> Estimates:
    """Of differences in the target's units. Each is as uncertain as a few events at either end make it."""
    rows = rows.with_target()
    assert rows.y is not None
    y = np.nan_to_num(rows.y[:, output])
    if isinstance(path, Paths) or not path.n_cells or y.min() != 0:
        return cells
    sides, pairs = _sides(path, rows.points(path.column))
    # A 0 among ones is an event as well.
    kinds = [y, 1 - y] if y.max() == 1 else [y]
    least = np.max([_least_variances(each, sides, pairs.max() + 1, rows) for each in kinds], axis=0)
    added = np.diag(np.maximum(least[pairs].sum(axis=1) - np.diag(cells.covariance), 0))
    return replace(cells, unidentified=cells.unidentified + added, detail=cells.detail + added)


def _sides(path: LevelPath | NumberPath, points: Floats) -> tuple[Ints, Ints]:
    """A number for each row's level, and cells x 2 of those. No row has 0, which is for a stretch's ends."""
    if isinstance(path, LevelPath):
        return np.nan_to_num(points + 2, nan=1).astype(np.intp), (path.pairs + 2).astype(np.intp)
    pairs = np.zeros((path.n_cells, 2), np.intp)
    pairs[: path.n_steps] = (2, 3) if path.n_steps == 1 else 0
    pairs[path.n_steps :] = (0, 1)
    return np.where(np.isnan(points), 1, 2 + (points > path.points.min(initial=np.inf))), pairs


def _least_variances(y: Floats, sides: Ints, count: int, rows: Block) -> Floats:
    """Of each side's mean."""
    weights = np.ones(len(y)) if rows.weights is None else rows.weights
    totals, events, blanks = (
        np.bincount(sides, each, count)
        for each in (weights, rows.multiples * (y > 0), rows.multiples * (y == 0))
    )
    size = ratio(weights @ y, events.sum())
    # No chance gives a row more variance than a quarter.
    return (events < _EVENTS) * np.minimum(_EVENTS, blanks / 4) * ratio(size, totals) ** 2
