"""The engine that reads a model's trees instead of calling the model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import Axis
from effectlens._data.table import Table
from effectlens._engines.columnwise import ColumnwiseEngine, Evaluator, require_finite
from effectlens._engines.converter import BLOCK_CELLS, Probe
from effectlens._engines.engine import Case, EngineName
from effectlens._engines.tree.leaves import LeafSets
from effectlens._engines.tree.ranking import rank_rows
from effectlens._models.adapt import adapt
from effectlens._models.libraries import Unsupported
from effectlens._models.predictor import Predictor
from effectlens._models.trees.ensemble import MOST_WHOLE_NODES
from effectlens._models.trees.model import TreeModel, without_call
from effectlens._types import Floats, Ranks

# Whole tiles of the kernels.
_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 8192, 65_536
# Rows x nodes. A large model gets small blocks, so that threads share the work and progress shows.
_BLOCK_WORK = 3_000_000_000
# Rows x leaves x columns x outputs, with the rows counted as at least the points of a few curves. Up to this
# size NumPy draws all curves within a second.
_SMALL_WORK, _FEWEST_COUNTED_ROWS, _MOST_SMALL_ROWS = 150_000_000, 400, 10_000
# Of one walk for several cases.
_MOST_CASES, _MOVED_CELLS = 32, 1_000_000
# Of the tables of `LeafSets`.
_SMALL_BYTES = 50_000_000


class TreeEngine(ColumnwiseEngine):
    name: EngineName = "tree"

    def __init__(self, model: TreeModel, predictor: Predictor, reason: str, compiled: bool) -> None:
        super().__init__(_kernels(model) if compiled else LeafSets(model), model.entangled, predictor, reason)
        self.model, self._compiled, ensemble = model, compiled, model.ensemble
        by_time = max(_FEWEST_BLOCK_ROWS, _BLOCK_WORK // max(1, len(ensemble.nodes)))
        by_memory = max(256, BLOCK_CELLS // max(model.n_inputs, ensemble.n_outputs))
        self.block_rows = min(_MOST_BLOCK_ROWS, by_time, by_memory)

    def __reduce__(self) -> tuple[Any, ...]:
        """An adapter's function is a closure, which plain pickle refuses. It is made anew on arrival."""
        return _unpickled, (self.model, without_call(self._plain.predictor), self.reason, self._compiled)

    def fed_by(self, source: int) -> range:
        return self.model.ensemble.fed_by(source)

    def _parts(self, table: Any, n_rows: int, places: Sequence[int] | None) -> Ranks:
        return rank_rows(self.model, table, n_rows, places, self._compiled)

    def _for_reading(self, table: Table) -> Any:
        return super()._for_reading(table) if self.model.prepare.steps else table.native

    def _can_predict(self, case: Case) -> bool:
        # For one prediction a row, the model looks its statistics up sooner.
        return not self.entangled and super()._can_predict(case)

    def _predictions(self, table: Table, cases: Sequence[Case]) -> Iterator[Floats]:
        """In large trees, cases that move the same columns share one walk of the rows as they are."""
        ensemble = self.model.ensemble
        if not self._compiled or ensemble.most_nodes <= MOST_WHOLE_NODES or table.n_rows > self.block_rows:
            yield from super()._predictions(table, cases)
            return
        probe_of = self.probes(table, [move.axis for case in cases for move in case.moves])
        for sources, alike in groupby(
            cases, lambda case: sorted({m.axis.column.position for m in case.moves})
        ):
            places = [place for source in sources for place in self.fed_by(source)]
            most = 2 * max(1, _MOVED_CELLS // (table.n_rows * max(len(places), ensemble.n_outputs)))
            while run := list(islice(alike, min(most, _MOST_CASES))):
                is_worth = len(run) > 1 and sum(len(case.rows) for case in run) >= table.n_rows
                if places and is_worth and all(np.bincount(case.rows).max() == 1 for case in run):
                    yield from self._together(self.parts_of(table), sources, places, run, probe_of)
                else:
                    yield from super()._predictions(table, run)

    def _together(
        self,
        ranks: Ranks,
        sources: list[int],
        places: list[int],
        cases: list[Case],
        probe_of: dict[Axis, Probe],
    ) -> Iterator[Floats]:
        from effectlens._engines.tree.stepping import moved_predictions

        moved = np.tile(ranks[places], (len(cases) + len(cases) % 2, 1, 1))
        for of_case, (rows, moves) in zip(moved, cases, strict=False):
            for move in moves:
                probe = probe_of[move.axis]
                first = np.searchsorted(places, self.fed_by(probe.source).start)
                of_case[first : first + len(probe.parts), rows] = probe.parts[:, move.index]
        for values, case in zip(moved_predictions(self.model, ranks, sources, moved), cases, strict=False):
            yield require_finite(values[case.rows])


def is_small_work(models: Sequence[TreeModel], block: Block) -> bool:
    """It goes by size alone, so that a call gives the same digits whatever has been compiled before."""
    ensembles = [model.ensemble for model in models]
    per_row = sum(len(trees.values) * len(trees.columns) * trees.n_outputs for trees in ensembles)
    held = sum(len(trees.values) * (len(trees.cuts) / 8 + 256 * trees.n_outputs) for trees in ensembles)
    is_whole = not block.tallies and block.n_rows <= _MOST_SMALL_ROWS
    return (
        is_whole and held <= _SMALL_BYTES and per_row * max(block.n_rows, _FEWEST_COUNTED_ROWS) <= _SMALL_WORK
    )


def _kernels(model: TreeModel) -> Evaluator:
    # Here, since loading numba takes a while.
    import numba

    if numba.config.DISABLE_JIT:
        raise Unsupported("NUMBA_DISABLE_JIT is set, and the tree kernels need the compiler")
    from effectlens._engines.tree.sweeping import CompiledTrees

    return CompiledTrees(model)


def _unpickled(model: TreeModel, predictor: Predictor, reason: str, compiled: bool) -> TreeEngine:
    adapter = replace(predictor.adapter, call=adapt(predictor.model, predictor.scale).call)
    return TreeEngine(model, replace(predictor, adapter=adapter), reason, compiled)
