"""The model's effect in each cell of some paths, from samples of the rows that make each move."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from effectlens._answers.model.sampled_curves import UNIT_ROWS, population_of, spend_on
from effectlens._data.block import Block
from effectlens._engines.engine import Engine
from effectlens._estimators.sampled.allocation import least_rows
from effectlens._estimators.sampled.binned import FEWEST_PER_BIN
from effectlens._estimators.sampled.population import Population
from effectlens._estimators.sampled.strata import Strata, sums_by
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._questions.kinds import cell_values, terms_of
from effectlens._questions.paths import Path
from effectlens._types import ContrastKind, Floats
from effectlens._yardsticks import ROWS_FOR_AVERAGE


class SampledPaths:
    """`paths` is by group, and `groups` has each one's rows."""

    def __init__(
        self, study: Study, groups: Sequence[Block], paths: Sequence[Sequence[Path]], kind: ContrastKind
    ) -> None:
        self._study, self._populations = study, [population_of(study, rows) for rows in groups]
        self._by_group = [
            [_SampledPath(path, population, kind) for path in of_group]
            for of_group, population in zip(paths, self._populations, strict=True)
        ]
        self._tasks = [task for of_group in self._by_group for task in of_group]
        self.least = UNIT_ROWS * len(groups) + least_rows(self._tasks)

    @property
    def exact_cost(self) -> int:
        """At most."""
        if self._study.is_in_memory:
            return sum(int(task.strata[0].count @ task.strata[0].cost) * task.draws for task in self._tasks)
        # A Dask frame's other rows may have any level.
        most = [max(task.strata[0].cost.max() * task.draws, task.most_cost) for task in self._by_group[0]]
        return int(self._study.averaged.group_sizes.sum() * sum(most))

    def compute(self, allowance: int) -> tuple[list[list[Floats]], list[list[Floats]]]:
        """By group and path: cells x outputs, and the covariance of their errors, cells x cells x outputs."""
        spend_on(self._study, self._tasks, self._populations, allowance, self.least)
        found = [[task.effects() for task in of_group] for of_group in self._by_group]
        return [[found[0] for found in each] for each in found], [
            [found[1] for found in each] for each in found
        ]


class _SampledPath:
    def __init__(self, path: Path, population: Population, kind: ContrastKind) -> None:
        self.draws = path.joint.draws if path.joint else 1
        path = replace(path, joint=path.joint and path.joint.drawn_once())
        self._path, self._kind, self._population = path, kind, population
        # Rows that make the same moves are a stratum.
        codes, moves = np.zeros((2, population.block.n_rows), np.intp)
        for layer in path.layers(population.block):
            codes[layer.rows] = (codes.max() + 1) * (layer.cells + 1) + codes[layer.rows]
            codes, moves[layer.rows] = np.unique(codes, return_inverse=True)[1], moves[layer.rows] + 1
        size = codes.max() + 1
        costs = np.zeros(size, np.intp)
        costs[codes] = 2 * moves
        # A dozen rows of a level often miss the skew of its effects, and look exact enough.
        fewest = max(FEWEST_PER_BIN, ROWS_FOR_AVERAGE // size)
        self.strata = [Strata(population, np.where(moves > 0, codes, -1), size, fewest, costs)]
        self.most_cost = 2 * path.n_cells if path.columns[0].kind == "category" else 0

    def predict(self, engine: Engine) -> None:
        self._sample = self.strata[0].sample()
        block, self._terms = self._sample.block, []
        for layer in self._path.layers(block):
            before, after = (
                engine.predict(block.take(layer.rows), moves) for moves in (layer.before, layer.after)
            )
            terms = np.hstack(terms_of(self._kind, before, after))
            self._terms.append((layer, terms if layer.shares is None else terms * layer.shares[:, None]))

    def variances(self) -> list[float]:
        unit = self._population.unit if self._kind == "difference" else 1.0
        return [float(ratio(self.effects()[1].trace(), unit**2).mean())]

    def effects(self) -> tuple[Floats, Floats]:
        n_cells, n_outputs, strata = self._path.n_cells, len(self._population.unit), self.strata[0]
        totals = np.zeros((n_cells, 2 * n_outputs))
        # The error that each sampled row brings to the totals of its cells.
        errors: list[Floats] = []
        for layer, terms in self._terms:
            sample = self._sample.where(layer.rows)
            found = sample.estimate(terms)
            totals += sums_by(layer.cells, n_cells, sample.weights, found.mean[sample.codes])
            # Beyond the rows in memory, a Dask frame has more.
            beyond = np.sqrt(ratio(strata.squared_weight, strata.weight**2) * (1 - self._population.share))
            both = np.stack([found.errors, found.deviations * beyond[sample.codes, None]])
            errors.append(both * strata.weight[sample.codes, None])
        above, below = np.split(totals, 2, axis=1)
        on_above = ratio(1.0, below if self._kind == "difference" else above)
        on_below = ratio(above * on_above, below)
        covariance = np.zeros((n_cells, n_cells, n_outputs))
        if not errors:
            return cell_values(self._kind, above, below), covariance
        rows, cells = (
            np.concatenate([getattr(layer, name) for layer, _ in self._terms]) for name in ("rows", "cells")
        )
        of_above, of_below = np.split(np.concatenate(errors, axis=1), 2, axis=2)
        for linearised in of_above * on_above[cells] - of_below * on_below[cells]:
            for output, of_output in enumerate(linearised.T):
                by_row = sparse.csr_array((of_output, (rows, cells)), (len(self._sample.rows), n_cells))
                covariance[..., output] += (by_row.T @ by_row).toarray()
        return cell_values(self._kind, above, below), covariance
