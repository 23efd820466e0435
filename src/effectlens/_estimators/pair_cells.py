"""The plan of a pair of features, and what its two estimators share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import FeaturePlan
from effectlens._estimators.coverage import Coverage
from effectlens._estimators.estimator import CurveMaker
from effectlens._results.curve import Curve
from effectlens._types import Floats, Ints, Label


@dataclass(frozen=True)
class PairPlan:
    first: FeaturePlan
    second: FeaturePlan

    @property
    def name(self) -> tuple[Label, Label]:
        return self.first.name, self.second.name

    @property
    def sides(self) -> tuple[FeaturePlan, FeaturePlan]:
        return self.first, self.second


def flat_cells(first: Ints, second: Ints, width: int) -> Ints:
    """Each row's cell of a table `width` wide; -1 where either index is."""
    return np.where((first < 0) | (second < 0), -1, first * width + second)


@dataclass(frozen=True)
class PairCoverage:
    """Where each group's rows lie in a pair's cells. Every array has the groups on its first axis."""

    count: Ints
    weight: Floats
    # Rows with either feature missing.
    n_missing: Ints
    first: Coverage
    second: Coverage

    @classmethod
    def of(
        cls, pair: PairPlan, block: Block, indices: tuple[Ints, Ints], shape: tuple[int, int]
    ) -> "PairCoverage":
        size = shape[0] * shape[1]
        cells = block.cells(flat_cells(*indices, shape[1]), size)
        count, weight = (
            np.bincount(cells + 1, weights, block.n_groups * size + 1)[1:].reshape(block.n_groups, *shape)
            for weights in (None, block.weights)
        )
        missing = np.logical_or(
            *(block.table.series(p.column.position).isna().to_numpy() for p in pair.sides)
        )
        n_missing = np.bincount(block.group_codes()[missing], minlength=block.n_groups)
        sides = (Coverage.of(plan, block) for plan in pair.sides)
        return cls(count, weight.astype(float), n_missing, *sides)

    def merge(self, other: "PairCoverage") -> "PairCoverage":
        return PairCoverage(
            self.count + other.count,
            self.weight + other.weight,
            self.n_missing + other.n_missing,
            self.first.merge(other.first),
            self.second.merge(other.second),
        )


def pair_curves(
    pair: PairPlan,
    method: str,
    group: int,
    coverage: PairCoverage,
    maker: CurveMaker,
    per_output: Mapping[str, Floats],
    **shared: Any,
) -> Iterator[Curve]:
    return maker.each_output(
        group,
        per_output,
        feature=pair.name,
        method=method,
        kind=(pair.first.column.kind, pair.second.column.kind),
        n_rows=int(coverage.first.n_rows[group]),
        n_missing=int(coverage.n_missing[group]),
        **shared,
    )
