"""The model's own effect in each cell of some paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from effectlens._analysis.reference.estimate import group_rows
from effectlens._analysis.reference.kinds import cell_values, terms_of
from effectlens._analysis.reference.paths import Layer, Path
from effectlens._data.block import Block
from effectlens._engines.engine import Engine
from effectlens._executors.executor import Partials
from effectlens._moments import Total
from effectlens._progress import Advance
from effectlens._study.costs import expect_rows
from effectlens._study.study import Study
from effectlens._types import ContrastKind, Floats

# The engines serve this many layers in one pass. More would only take memory.
_LAYERS = 64


def model_effects(study: Study, paths: Sequence[Sequence[Path]], kind: ContrastKind) -> list[list[Floats]]:
    """By group and path: cells x outputs, for ratios as logs."""
    work = _Work(paths, kind, len(study.predictor.outputs))
    expect_rows(study, 2 * len(paths[0]) * study.rows.n_rows)
    totals = iter(study.executor.reduce(work, study.engine, study.options.progress))
    return [[cell_values(kind, *next(totals).values) for _ in own] for own in paths]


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
                (own, total) for path, total in zip(paths, totals, strict=True) for own in path.layers(rows)
            )
            while batch := list(islice(layers, _LAYERS)):
                self._add(batch, rows, engine)
            partials += map(Total, totals)
            advance(1 / len(self.paths))
        return partials

    def _add(self, batch: Sequence[tuple[Layer, Floats]], block: Block, engine: Engine) -> None:
        steps = [layer.as_step(block) if self.kind == "difference" else None for layer, _ in batch]
        changes = engine.steps(block, [step for step in steps if step is not None])
        for (layer, total), step in zip(batch, steps, strict=True):
            if step is None:
                rows = block.take(layer.rows)
                before, after = (engine.predict(rows, moves) for moves in (layer.before, layer.after))
            else:
                after = next(changes)[layer.rows]
                before = np.zeros_like(after)
            size = len(layer.rows)
            by_cell = sparse.csc_array(
                (layer.weights(block), layer.cells, np.arange(size + 1)), (total.shape[1], size)
            )
            total += [by_cell @ terms for terms in terms_of(self.kind, before, after)]
