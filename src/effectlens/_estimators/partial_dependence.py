"""PD and ICE: one sweep of every row over the grid serves both."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan
from effectlens._data.units import Units
from effectlens._engines.engine import Engine, Swept
from effectlens._estimators.batch_sums import BatchSums, sweeps_by_batch
from effectlens._estimators.estimator import CurveMaker, missing_level
from effectlens._moments import MergedByField, Moments, Total, ratio
from effectlens._results.curve import Curve
from effectlens._sampling import key_limit, row_keys, sample_rows
from effectlens._types import Bools, Floats, Ints

# The tree engine sums PD without forming each row's curve, so the spread between rows comes from a
# sample of about this many rows per group, the same rows in every engine.
SPREAD_ROWS = 500


@dataclass(frozen=True)
class IceRows:
    ids: Ints
    groups: Ints
    # Kept as a list, so that merging many blocks copies nothing.
    values: list[Floats]

    def merge(self, other: "IceRows") -> "IceRows":
        return IceRows(
            np.append(self.ids, other.ids), np.append(self.groups, other.groups), self.values + other.values
        )


@dataclass(frozen=True)
class SweepSums(MergedByField):
    predictions: Total
    # Per group: the weights, and their squares.
    weights: Total
    raw: Moments
    centred: Moments
    ice: IceRows
    by_batch: BatchSums | None = None


def _chosen(rows: Floats, chosen: Bools) -> Floats:
    return rows if chosen.all() else rows[chosen]


@dataclass(frozen=True)
class PartialDependence:
    plans: tuple[FeaturePlan, ...]
    # "pd", "ice" or both.
    methods: tuple[str, ...]
    # The most ICE rows per group; None for all.
    ice_rows: int | None
    group_sizes: Ints
    seed: int
    units: Units | None = None

    @property
    def costs(self) -> list[float]:
        return [len(plan.grid_axis) for plan in self.plans]

    def partials(self, block: Block, engine: Engine) -> Iterator[Any]:
        for_spread, for_ice = self._samples(block)
        keep = np.flatnonzero(for_spread | for_ice)
        weights = Total(block.group_weights_and_squares())
        groups = block.group_codes()
        ice_ids, ice_groups, spread_groups = block.ids[for_ice], groups[for_ice], groups[for_spread]
        spread_weights = None if block.weights is None else block.weights[for_spread]

        def moments(values: Floats) -> Moments:
            flat = values.reshape(len(values), values.shape[1] * values.shape[2])
            return Moments.of(flat, spread_groups, (block.n_groups,), spread_weights)

        def sums(plan: FeaturePlan, found: tuple[Swept, BatchSums | None]) -> SweepSums:
            swept, by_batch = found
            sample = _chosen(swept.kept, for_spread[keep])[:, : len(plan.grid)]
            level = ratio(sample.sum(axis=1, keepdims=True), len(plan.grid))
            ice = IceRows(ice_ids, ice_groups, [_chosen(swept.kept, for_ice[keep])])
            return SweepSums(
                Total(swept.sums), weights, moments(sample), moments(sample - level), ice, by_batch
            )

        swept = sweeps_by_batch(self.units, block, engine, [(plan.grid_axis,) for plan in self.plans], keep)
        return map(sums, self.plans, swept)

    def _samples(self, block: Block) -> tuple[Bools, Bools]:
        keys, sizes = row_keys(block.ids, self.seed), self.group_sizes[block.group_codes()]
        for_spread = keys * sizes < SPREAD_ROWS
        if "ice" not in self.methods or self.ice_rows is None:
            return for_spread, np.full(block.n_rows, "ice" in self.methods)
        return for_spread, keys < key_limit(self.ice_rows, sizes)

    def finish(self, partials: list[Any], maker: CurveMaker) -> Iterator[Curve]:
        for plan, sums in zip(self.plans, partials, strict=True):
            individual = sums.ice.values[0] if len(sums.ice.values) == 1 else np.concatenate(sums.ice.values)
            for group in range(len(self.group_sizes)):
                yield from self._group_curves(plan, sums, individual, group, maker)

    def _group_curves(
        self, plan: FeaturePlan, sums: SweepSums, individual: Floats, group: int, maker: CurveMaker
    ) -> Iterator[Curve]:
        size, coverage = len(plan.grid), maker.coverage[plan.column.position]
        weight, squared_weight = sums.weights.values[:, group]
        mean = sums.predictions.values[group] / weight
        raw, spread = (
            np.sqrt(part[group].variance()).reshape(mean[:size].shape) for part in (sums.raw, sums.centred)
        )
        per_row = np.sqrt(squared_weight) / weight
        whole, shape = raw * per_row, spread * per_row
        if sums.by_batch is not None and size:
            whole = sums.by_batch.widen(whole, group)
            shape = sums.by_batch.centred(mean.shape[1], size).widen(shape, group)
        numbers = {
            "estimate": mean[:size],
            "std_error": whole,
            "centered_error": shape,
            "spread": spread,
            "missing": missing_level(plan, mean)
            if plan.is_category
            else mean[-1]
            if plan.has_missing
            else None,
        }
        count = coverage.at_grid[group]
        supported = count > 0 if plan.is_category else coverage.within_range(group, plan.grid)
        shared = {"x": plan.column.display(plan.grid), "count": count, "supported": supported}
        if "pd" in self.methods:
            yield from maker.curves(plan, "pd", group, numbers, **shared)
        if "ice" in self.methods:
            kept = np.flatnonzero(sums.ice.groups == group)
            kept = kept[sample_rows(sums.ice.ids[kept], self.ice_rows, self.seed)]
            values = individual if len(kept) == len(individual) else individual[kept]
            numbers["individual"] = values[:, :size]
            yield from maker.curves(plan, "ice", group, numbers, rows=sums.ice.ids[kept], **shared)
