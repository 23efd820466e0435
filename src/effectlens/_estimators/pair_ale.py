"""Second-order ALE (Apley and Zhu): what a pair does beyond its two main effects."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan, place_among
from effectlens._data.units import Units
from effectlens._engines.engine import Case, Engine, Move
from effectlens._estimators.estimator import CurveMaker
from effectlens._estimators.pair_cells import PairCoverage, PairPlan, flat_cells, pair_curves
from effectlens._inference.batches import with_excess
from effectlens._inference.estimates import widening
from effectlens._moments import MergedByField, Moments, Total, ratio
from effectlens._results.curve import Curve
from effectlens._sampling import row_keys
from effectlens._types import Bools, Floats, Ints

# The standard error is a jackknife that leaves out each of this many random parts of the rows in turn.
_PARTS = 20
# No likely random_state: max_rows keeps the rows with the smallest keys of that seed.
_PARTS_SEED = 2**61 - 1
# It is left out beyond this many cells in all groups, where a group counts as at least the second number.
_MOST_JACKKNIFE_CELLS, _GROUP_CELLS = 50_000, 400


@dataclass(frozen=True)
class _Walk:
    """One side of a pair. A number's rows lie between two edges, and a category's rows on one."""

    plan: FeaturePlan

    @property
    def on_edges(self) -> bool:
        """A number with two values counts as a category, since one bin would hide which a row has."""
        plan = self.plan
        return plan.is_category or (len(plan.edges) == 2 and np.array_equal(plan.edges, plan.bars))

    def bins(self, block: Block) -> Ints:
        plan = self.plan
        return place_among(block.points(plan.column), plan.edges) if self.on_edges else plan.bins(block)

    @property
    def n_bins(self) -> int:
        return len(self.plan.edges) if self.on_edges else self.plan.n_bins

    @property
    def n_steps(self) -> int:
        return len(self.plan.edges) - 1

    @property
    def offsets(self) -> tuple[int, ...]:
        """The edges that a row visits, counted from its bin."""
        return (-1, 0, 1) if self.on_edges else (0, 1)

    @property
    def widths(self) -> Floats:
        """Each step's share of the whole range."""
        widths = np.ones(self.n_steps) if self.plan.is_category else np.diff(self.plan.edges)
        return widths / widths.sum()

    def step_weights(self, of_bins: Floats) -> Floats:
        """Along the first axis: the weight of the rows that take each step."""
        return of_bins[:-1] + of_bins[1:] if self.on_edges else of_bins

    def at_bins(self, at_edges: Floats, axis: int) -> Floats:
        if self.on_edges:
            return at_edges
        return (np.delete(at_edges, 0, axis) + np.delete(at_edges, -1, axis)) / 2

    @property
    def shown_edges(self) -> Ints:
        plan = self.plan
        return place_among(plan.grid, plan.edges) if plan.is_category else np.arange(len(plan.edges))

    @property
    def shown_bins(self) -> Ints:
        """For each point shown, the bin that ends at it; for the lowest edge, the first."""
        return self.shown_edges if self.on_edges else np.maximum(self.shown_edges - 1, 0)

    @property
    def ends_a_bin(self) -> Bools:
        return (self.shown_edges > 0) | self.on_edges | (self.n_steps == 0)


@dataclass(frozen=True)
class _Parts(MergedByField):
    """The sums again, with each group's rows split into parts: groups x parts x the first x the second."""

    differences: Moments
    # The weight in each pair of bins.
    weight: Total


@dataclass(frozen=True)
class PairSums(MergedByField):
    # Groups x steps of the first x steps of the second: the rows' second differences.
    differences: Moments
    coverage: PairCoverage
    parts: _Parts | None
    # The parts are whole clusters, or stretches of time. The second is for when there are both.
    by_batch: _Parts | None = None
    by_second_batch: _Parts | None = None


@dataclass(frozen=True)
class PairAle:
    pairs: tuple[PairPlan, ...]
    units: Units | None = None

    @property
    def costs(self) -> list[float]:
        return [len(_Walk(pair.first).offsets) * len(_Walk(pair.second).offsets) for pair in self.pairs]

    def partials(self, block: Block, engine: Engine) -> Iterator[Any]:
        return (pair_sums(pair, block, engine, with_parts=True, units=self.units) for pair in self.pairs)

    def finish(self, partials: list[Any], maker: CurveMaker) -> Iterator[Curve]:
        for pair, sums in zip(self.pairs, partials, strict=True):
            first, second = map(_Walk, pair.sides)
            for group, in_cells in enumerate(sums.coverage.count):
                count = in_cells[np.ix_(first.shown_bins, second.shown_bins)]
                shown = np.ix_(first.shown_edges, second.shown_edges)
                numbers = {"estimate": surface(pair, sums, group)[shown]}
                if sums.parts is not None:
                    numbers["std_error"] = _std_error(pair, sums, group)[shown]
                yield from pair_curves(
                    pair,
                    "ale",
                    group,
                    sums.coverage,
                    maker,
                    numbers,
                    x=tuple(p.column.display(p.grid if p.is_category else p.edges) for p in pair.sides),
                    count=count * np.outer(first.ends_a_bin, second.ends_a_bin),
                    supported=count > 0,
                )


def pair_bins(pair: PairPlan, block: Block) -> tuple[tuple[Ints, Ints], tuple[int, int]]:
    """Along each side: the rows' bins, and how many there are."""
    first, second = map(_Walk, pair.sides)
    return (first.bins(block), second.bins(block)), (first.n_bins, second.n_bins)


def pair_sums(
    pair: PairPlan, block: Block, engine: Engine, *, with_parts: bool = False, units: Units | None = None
) -> PairSums:
    first, second = walks = _Walk(pair.first), _Walk(pair.second)
    bins, n_bins = pair_bins(pair, block)

    def corner(offsets: tuple[int, ...]) -> Case:
        # Rows without a bin go along to the nearest edge and are left out below.
        moves = [
            Move(walk.plan.edge_axis, np.clip(of_rows + offset, 0, walk.n_steps))
            for walk, of_rows, offset in zip(walks, bins, offsets, strict=True)
        ]
        return Case(np.arange(block.n_rows), moves)

    def steps(walk: _Walk, of_rows: Ints, offset: int) -> Ints:
        return np.where((of_rows >= 0) & (of_rows + offset < walk.n_steps), of_rows + offset, -1)

    corners = list(product(first.offsets, second.offsets))
    at = dict(zip(corners, engine.predictions(block, list(map(corner, corners))), strict=True))
    differences, cells = [], []
    for i, j in product(first.offsets[:-1], second.offsets[:-1]):
        differences.append((at[i + 1, j + 1] - at[i, j + 1]) - (at[i + 1, j] - at[i, j]))
        cells.append(flat_cells(steps(first, bins[0], i), steps(second, bins[1], j), second.n_steps))
    n_steps = first.n_steps, second.n_steps
    weights = None if block.weights is None else np.tile(block.weights, len(cells))

    def moments(rows: Block, *leading: int) -> Moments:
        flat = np.concatenate([rows.cells(of_rows, math.prod(n_steps)) for of_rows in cells])
        return Moments.of(np.concatenate(differences), flat, (*leading, *n_steps), weights)

    def in_parts(part: Ints) -> _Parts:
        split = replace(block, groups=block.group_codes() * _PARTS + part, n_groups=block.n_groups * _PARTS)
        flat = split.cells(flat_cells(*bins, second.n_bins), size)
        weight = np.bincount(flat + 1, block.weights, split.n_groups * size + 1)[1:]
        return _Parts(moments(split, block.n_groups, _PARTS), Total(weight.reshape(-1, _PARTS, *n_bins)))

    size, whole = (
        math.prod(n_bins),
        (moments(block, block.n_groups), PairCoverage.of(pair, block, bins, n_bins)),
    )
    if not with_parts or block.n_groups * max(size, _GROUP_CELLS) > _MOST_JACKKNIFE_CELLS:
        return PairSums(*whole, None)
    parts = [(row_keys(block.ids, _PARTS_SEED) * _PARTS).astype(np.intp)]
    if units is not None:
        parts += [
            batch * _PARTS // count for batch, count in zip(units.batches(block), units.sizes, strict=True)
        ]
    return PairSums(*whole, *map(in_parts, parts))


def surface(pair: PairPlan, sums: PairSums, group: int) -> Floats:
    """Edges x edges x outputs, with levels in the order walked. NaN if no row has both features."""
    cells = sums.differences[group]
    return _accumulated(pair, cells.mean, cells.count[..., 0] > 0, sums.coverage.weight[group])


def _std_error(pair: PairPlan, sums: PairSums, group: int) -> Floats:
    assert sums.parts is not None
    error, variances = np.sqrt(_jackknife(pair, sums.parts, group, np.arange(_PARTS))), []
    for parts in filter(None, (sums.by_batch, sums.by_second_batch)):
        if len(filled := np.flatnonzero(parts.weight.values[group].any(axis=(1, 2)))) > 1:
            variances.append(_jackknife(pair, parts, group, filled) * widening(len(filled) - 1))
    return with_excess(error, variances) if variances else error


def _jackknife(pair: PairPlan, parts: _Parts, group: int, left_out: Ints) -> Floats:
    """The variance of `surface`. A formula would have to follow the filling and both main effects."""
    cells, weight = parts.differences[group], parts.weight.values[group]
    totals = cells.weight * cells.mean
    surfaces = []
    for others in ~np.eye(_PARTS, dtype=bool)[left_out]:
        in_cells = cells.weight[others].sum(axis=0)
        mean = ratio(totals[others].sum(axis=0), in_cells)
        surfaces.append(_accumulated(pair, mean, in_cells[..., 0] > 0, weight[others].sum(axis=0)))
    return (len(left_out) - 1) * np.var(surfaces, axis=0)


def _accumulated(pair: PairPlan, mean: Floats, occupied: Bools, weight: Floats) -> Floats:
    first, second = map(_Walk, pair.sides)
    shape = (first.n_steps + 1, second.n_steps + 1, mean.shape[-1])
    if not occupied.any():
        return np.full(shape, 0.0 if weight.any() else np.nan)
    total = np.zeros(shape)
    total[1:, 1:] = _filled(mean, occupied, first, second).cumsum(axis=0).cumsum(axis=1)
    along_first = _main_effect(total, weight, first, second)
    along_second = _main_effect(total.swapaxes(0, 1), weight.T, second, first)
    total -= along_first[:, None] + along_second[None]
    return total - np.tensordot(weight / weight.sum(), second.at_bins(first.at_bins(total, 0), 1))


def _filled(mean: Floats, occupied: Bools, first: _Walk, second: _Walk) -> Floats:
    """An empty cell takes its nearest neighbour's difference per unit of area: exact for a product."""
    if occupied.all():
        return mean
    from scipy.spatial import KDTree

    middles = (walk.widths.cumsum() - walk.widths / 2 for walk in (first, second))
    centres = np.stack(np.meshgrid(*middles, indexing="ij"), axis=-1)
    area = np.outer(first.widths, second.widths)[..., None]
    _, nearest = KDTree(centres[occupied]).query(centres[~occupied])
    filled = mean.copy()
    filled[~occupied] = ratio(mean, area)[occupied][nearest] * area[~occupied]
    return filled


def _main_effect(total: Floats, weight: Floats, along: _Walk, across: _Walk) -> Floats:
    """The first-order ALE of the surface along its first axis, uncentred."""
    changes = across.at_bins(np.diff(total, axis=0), 1)
    shares = along.step_weights(weight)
    # A step that none of a group's rows take is averaged over all of them.
    shares = np.where(shares.any(axis=1, keepdims=True), shares, weight.sum(axis=0))
    steps = np.einsum("sb,sbo->so", shares / shares.sum(axis=1, keepdims=True), changes)
    return np.vstack([np.zeros(total.shape[-1]), steps.cumsum(axis=0)])
