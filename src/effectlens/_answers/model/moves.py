"""The model's own effect in each cell of some paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from effectlens._answers.model.budget import allowance, charging, is_limited
from effectlens._answers.model.costs import expect_rows
from effectlens._answers.model.sampled_curves import UNIT_ROWS
from effectlens._answers.model.sampled_moves import SampledPaths
from effectlens._data.block import Block, group_rows
from effectlens._engines.engine import Case, Engine
from effectlens._executors.executor import Partials
from effectlens._moments import Total
from effectlens._problem.study import Study
from effectlens._progress import Advance
from effectlens._questions.kinds import cell_values, terms_of
from effectlens._questions.paths import Layer, Path
from effectlens._questions.questions import Question
from effectlens._types import ContrastKind, Floats

# The engines serve this many layers in one pass. More would only take memory.
_LAYERS = 64
_SPREAD_ROWS = 1000


def model_effects(
    study: Study, paths: Sequence[Sequence[Path]], kind: ContrastKind
) -> tuple[list[list[Floats]], list[list[Floats]] | None]:
    """By group and path: cells x outputs, for ratios as logs. And if the budget called for samples, the
    covariance of their errors, cells x cells x outputs."""
    cost = 2 * len(paths[0]) * study.rows.n_rows
    if is_limited(study):
        sampled = SampledPaths(study, list(group_rows(study.rows)), paths, kind)
        cost = sampled.exact_cost
        rows = allowance(study, UNIT_ROWS + min(cost, sampled.least)) - UNIT_ROWS
        # While they can still be paid for.
        spread_of_predictions(study)
        if cost > rows:
            return sampled.compute(rows)
    work = _Work(paths, kind, len(study.predictor.outputs))
    expect_rows(study, cost)
    with charging(0 if study.is_in_memory or not is_limited(study) else cost):
        totals = iter(study.averaged.executor.reduce(work, study.engine, study.options.progress))
    return [[cell_values(kind, *next(totals).values) for _ in of_group] for of_group in paths], None


def least_for_contrasts(study: Study, questions: Sequence[Question]) -> int:
    """Of the budget, for a study without groups, before the reference is fitted."""
    paths = [question.path(study.rows, None, study.options.random_state) for question in questions]
    sampled = SampledPaths(study, [study.rows], [paths], "difference")
    return UNIT_ROWS + min(sampled.exact_cost, sampled.least)


def spread_of_predictions(study: Study) -> Floats:
    """Enough to tell their range and their spread."""
    return study.engine.predict(study.rows.spread_out(UNIT_ROWS if is_limited(study) else _SPREAD_ROWS))


@dataclass(frozen=True)
class _Work:
    paths: Sequence[Sequence[Path]]
    kind: ContrastKind
    n_outputs: int

    def __call__(self, block: Block, engine: Engine, advance: Advance) -> Partials:
        partials: Partials = []
        for paths, rows in zip(self.paths, group_rows(block), strict=True):
            totals = [np.zeros((2, path.n_cells, self.n_outputs)) for path in paths]
            layers = (
                (layer, total)
                for path, total in zip(paths, totals, strict=True)
                for layer in path.layers(rows)
            )
            while batch := list(islice(layers, _LAYERS)):
                self._add(batch, rows, engine)
            partials += map(Total, totals)
            advance(1 / len(self.paths))
        return partials

    def _add(self, batch: Sequence[tuple[Layer, Floats]], block: Block, engine: Engine) -> None:
        steps = [layer.as_step(block) if self.kind == "difference" else None for layer, _ in batch]
        changes = engine.steps(block, [step for step in steps if step is not None])
        cases = [
            Case(layer.rows, moves)
            for (layer, _), step in zip(batch, steps, strict=True)
            for moves in ((layer.before, layer.after) if step is None else ())
        ]
        predicted = engine.predictions(block, cases)
        for (layer, total), step in zip(batch, steps, strict=True):
            if step is None:
                before, after = next(predicted), next(predicted)
            else:
                after = next(changes)[layer.rows]
                before = np.zeros_like(after)
            size = len(layer.rows)
            by_cell = sparse.csc_array(
                (layer.weights(block), layer.cells, np.arange(size + 1)), (total.shape[1], size)
            )
            total += [by_cell @ terms for terms in terms_of(self.kind, before, after)]
