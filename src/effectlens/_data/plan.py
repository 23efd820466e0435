"""Each feature's grid, edges and levels, frozen before any block is touched."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data import grids
from effectlens._data.backing import LevelBacking, NumberBacking
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column, ScalarColumn
from effectlens._data.grids import count_below, sorted_finite
from effectlens._data.level_order import LevelSimilarity
from effectlens._data.tally import Numbers, level_counts
from effectlens._errors import InputError
from effectlens._messages import Message, message
from effectlens._moments import ratio
from effectlens._types import Floats, Ints, Label
from effectlens._yardsticks import ROWS_FOR_VALUE

_MOST_LEVELS = 100
_MOST_KEPT_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Axis:
    """The values that one column is set to. Numbers ascend, and a missing value comes last."""

    column: Column
    points: Floats
    # The values as the table holds them, where the points would lose how a missing one is spelled, or digits.
    verbatim: pd.Series | None = None

    @cached_property
    def values(self) -> pd.Series:
        return self.column.decode(self.points) if self.verbatim is None else self.verbatim

    def __len__(self) -> int:
        return len(self.points)


@dataclass(frozen=True)
class GridOptions:
    resolution: int = 100
    percentiles: tuple[float, float] = (0.05, 0.95)
    bins: int = 40
    # The user's own grids and ALE edges, by column position.
    grids: Mapping[int, Any] = field(default_factory=dict)
    edges: Mapping[int, Any] = field(default_factory=dict)
    # Positions of numbers that the model reads as categories: between two codes there is nothing.
    coded: frozenset[int] = frozenset()
    # For a page: how far an end that few rows reach may lie beyond the other values, in spans of those.
    end_slack: float = 0.0
    # The tree engine has a quicker way to the same result.
    count_below: Callable[[Floats, Floats], Ints] = count_below


@dataclass(frozen=True)
class FeaturePlan:
    column: Column
    # PD's points; for categories, the levels in the order shown.
    grid: Floats
    # ALE's edges; for categories, the same levels in the order walked.
    edges: Floats
    has_missing: bool
    # Groups x 2: the 5th and 95th percentile. NaN for categories.
    central: Floats
    # Where the distribution is counted: each row goes to the nearest of these.
    bars: Floats
    notes: tuple[Message, ...] = ()
    # Whether the lowest value alone would fill a bin.
    tied_minimum: bool = False
    count_below: Callable[[Floats, Floats], Ints] = count_below
    # For a page: the levels of the grid that are too rare to be shown, but as one.
    pooled: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def name(self) -> Label:
        return self.column.name

    @property
    def is_category(self) -> bool:
        return isinstance(self.column, CategoryColumn)

    @cached_property
    def grid_axis(self) -> Axis:
        """The grid, then NaN if some numbers are missing. Categories have missing as a level."""
        with_missing = self.has_missing and not self.is_category
        return Axis(self.column, np.append(self.grid, np.nan) if with_missing else self.grid)

    @cached_property
    def edge_axis(self) -> Axis:
        return Axis(self.column, self.edges)

    @property
    def n_bins(self) -> int:
        return len(self.edges) if self.is_category or len(self.edges) < 2 else len(self.edges) - 1

    def bins(self, block: Block) -> Ints:
        """Each row's ALE bin, or its level's place in `edges`; -1 for a row that has none."""
        points = block.points(self.column)
        if self.is_category:
            return place_among(points, self.edges)
        return grids.bin_of(points, self.edges, self.count_below)

    def count_numbers(self, points: Floats, ordered: Floats) -> tuple[Any, ...]:
        """The fields of one group's `Coverage`, from its points and those that are finite, sorted."""
        n_missing = np.isnan(points).sum() if len(ordered) < len(points) else 0
        lowest, highest = ordered[[0, -1]] if len(ordered) else (np.inf, -np.inf)
        bars, everywhere = self.bars, (-np.inf, np.inf)
        # The end bars stop half a step out, or a long tail would pile up in them.
        reach = (1.5 * bars[0] - bars[1] / 2, 1.5 * bars[-1] - bars[-2] / 2) if len(bars) > 1 else everywhere
        at_grid = grids.nearest_counts(ordered, self.grid, everywhere)
        return len(points), n_missing, lowest, highest, at_grid, grids.nearest_counts(ordered, bars, reach)


def place_among(points: Floats, levels: Floats) -> Ints:
    """The index of each point in `levels`, or -1."""
    last = levels.max(initial=0)
    if not last < len(points) or (levels != np.abs(levels).round()).any():
        return pd.Index(levels).get_indexer(points)
    # The levels of a category are small whole numbers, which a table finds far sooner than a hash.
    places = np.full(int(last) + 1, -1)
    places[levels.astype(np.intp)] = np.arange(len(levels))
    nearest = np.fmax(np.fmin(points, last), 0).astype(np.intp)
    return np.where(nearest == points, places[nearest], -1)


def row_shares(plan: FeaturePlan, points: Floats, weights: Floats | None) -> Floats:
    """The share of the rows at each of ALE's points. Levels are in the order shown."""
    if not plan.is_category:
        return point_shares(plan.edges, points, weights)
    total = np.bincount(place_among(points, plan.grid) + 1, weights, len(plan.grid) + 1)[1:]
    return ratio(total, total.sum())


def point_shares(x: Floats, points: Floats, weights: Floats | None) -> Floats:
    """The share of the rows at each of the ascending `x`, a row between two being split between them."""
    if not len(x):
        return np.empty(0)
    inside = (points >= x[0]) & (points <= x[-1])
    weights = np.ones(inside.sum()) if weights is None else weights[inside]
    below, size = count_below(points[inside], x[1:-1]), len(x) + 1
    upward = weights * ratio(points[inside] - x[below], np.diff(x, append=x[-1])[below])
    total = (np.bincount(below, weights - upward, size) + np.bincount(below + 1, upward, size))[:-1]
    return ratio(total, total.sum())


def plan_feature(
    column: Column, block: Block, options: GridOptions, similarity: Callable[[], LevelSimilarity] | None
) -> FeaturePlan:
    """Without `similarity`, levels are walked in the order shown."""
    # The block keeps its points, which for a long table would be a copy of it all.
    is_long = block.n_rows > _MOST_KEPT_ROWS
    points = column.encode(block.table.series(column.position)) if is_long else block.points(column)
    if isinstance(column, CategoryColumn):
        return _plan_levels(column, points, block, options, similarity)
    return _plan_numbers(column, points, block, options)


def _plan_numbers(column: ScalarColumn, points: Floats, block: Block, options: GridOptions) -> FeaturePlan:
    numbers = Numbers.of(column, points, block.tallies.get(column.position))
    ordered, bulk = numbers.ordered, numbers.bulk
    if column.position in options.grids:
        grid = _given_points(column, options.grids[column.position], "grid", 1)
    else:
        grid = grids.pd_grid(ordered, column, options.resolution, options.percentiles)
        if column.position in options.coded:
            grid = grids.distinct(ordered[ordered.searchsorted(grid).clip(max=len(ordered) - 1)])
    notes = []
    if column.position in options.edges:
        edges = _given_points(column, options.edges[column.position], "bins", 2)
        exact_note, rough_note = "notes.outside_edges", "dask.outside_edges"
    else:
        edges = grids.ale_edges(bulk, options.bins)
        exact_note, rough_note = "notes.far_outliers", "dask.far_outliers"
    if len(ordered) and (ordered[0] < edges[0] or ordered[-1] > edges[-1]):
        outside, exact = numbers.outside(edges[0], edges[-1])
        notes.append(message(exact_note if exact else rough_note, feature=column.name, rows=outside))
    if numbers.n_infinite:
        notes.append(message("notes.infinite", feature=column.name, rows=numbers.n_infinite))
    has_missing = numbers.has_missing
    if block.witnesses is not None:
        backing = NumberBacking.of(column, block)
        grid, edges = (backing.moved_in(points, options.end_slack) for points in (grid, edges))
        has_missing = backing.missing >= ROWS_FOR_VALUE
    per_group = [ordered] if block.groups is None else map(sorted_finite, block.by_group(points))
    plan = FeaturePlan(
        column,
        grid,
        edges,
        has_missing=has_missing,
        central=np.array([grids.central_range(values) for values in per_group]),
        bars=grids.histogram_bars(bulk, column),
        notes=tuple(notes),
        tied_minimum=len(edges) > 1 and bool((bulk == edges[0]).sum() > max(1, len(bulk) / options.bins)),
        count_below=options.count_below,
    )
    if block.groups is None and column.position not in block.tallies:
        block.counted[column.position] = plan, plan.count_numbers(points, ordered)
    return plan


def _given_points(column: ScalarColumn, values: Any, argument: str, fewest: int) -> Floats:
    points = column.parse(values, argument)
    if points.ndim != 1 or not np.isfinite(points).all() or len(np.unique(points)) < fewest:
        wanted = "finite values" if fewest == 1 else f"at least {fewest} distinct finite edges"
        raise InputError(f"{argument} for {column.name!r} must be a list of {wanted}, got {values!r:.80}.")
    column.require_storable(points, argument)
    return np.unique(column.snap(points) if column.kind == "number" else points)


def _plan_levels(
    column: CategoryColumn,
    points: Floats,
    block: Block,
    options: GridOptions,
    similarity: Callable[[], LevelSimilarity] | None,
) -> FeaturePlan:
    if column.position in options.edges:
        raise InputError(
            f"bins cannot give edges for the categories of {column.name!r}. Choose levels with grid=."
        )
    levels = np.arange(len(column.levels), dtype=float)
    most = max(_MOST_LEVELS, options.resolution)
    notes: tuple[Message, ...] = ()
    if column.position in options.grids:
        given = options.grids[column.position]
        if isinstance(given, str) or not np.iterable(given) or not list(given):
            raise InputError(f"grid for {column.name!r} must be a list of levels, got {given!r:.80}.")
        levels = pd.unique(column.parse(given, "grid"))
    elif len(levels) > most:
        tally = block.tallies.get(column.position)
        counts = level_counts(column, points, tally)
        levels = np.sort(levels[np.argsort(-counts, kind="stable")[:most]])
        key = "notes.frequent_levels" if tally is None or tally.complete else "dask.frequent_levels"
        notes = (message(key, feature=column.name, shown=most, levels=len(column.levels)),)
    common, pooled, has_missing = levels, levels[:0], column.has_missing_level
    if block.witnesses is not None:
        common, pooled = LevelBacking.of(column, block).split(levels)
        levels = np.union1d(common, pooled)
        has_missing &= len(column.levels) - 1 in levels
    walk = np.sort(common)
    if similarity is not None and not column.ordered and len(walk) > 2:
        walk = similarity().order(column, walk)
    central = np.full((block.n_groups, 2), np.nan)
    # Last, so that no step between two levels that are shown passes through a rare one.
    walk = np.append(walk, pooled)
    return FeaturePlan(column, levels, walk, has_missing, central, levels, notes, pooled=pooled)
