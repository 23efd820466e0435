"""The engine that reads a model's trees instead of calling the model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import Axis
from effectlens._data.table import Table
from effectlens._engines.engine import EngineName, Move, Step, Sweep, Swept
from effectlens._engines.predict import PredictEngine
from effectlens._engines.tree.passes import Pass, Probe
from effectlens._engines.tree.ranking import MODEL_LOCK, rank_axes, rank_table
from effectlens._engines.tree.rowsets import TILE
from effectlens._engines.tree.stepping import RankedStep, step_changes
from effectlens._engines.tree.sweeping import MOST_PER_PASS, batches, sweep_batch
from effectlens._messages import Message
from effectlens._models.adapt import adapt
from effectlens._models.libraries import Unsupported
from effectlens._models.predictor import Predictor
from effectlens._models.trees.model import TreeModel, without_call
from effectlens._types import Floats, Ints, Ranks

Result = TypeVar("Result")

_MOST_BLOCK_ROWS = 16 * TILE
# Rows x columns, or rows x outputs, of one block.
_BLOCK_CELLS = 4_000_000
# Rows x nodes. A large model gets small blocks, so that threads share the work and progress shows.
_BLOCK_WORK = 3_000_000_000


class TreeEngine:
    """Rows or values that the trees cannot vouch for go to the model itself, which answers or raises."""

    name: EngineName = "tree"
    thread_safe = True
    faults: tuple[Message, ...] = ()

    def __init__(self, model: TreeModel, predictor: Predictor, reason: str) -> None:
        self.model = model
        self.reason = reason
        self._plain = PredictEngine(predictor, reason)
        self._axis_ranks: dict[int, Ranks] = {}
        # The same rows come back with many different moves, and only the moved columns need ranking again.
        self._table_ranks: WeakKeyDictionary[Table, Ranks] = WeakKeyDictionary()
        ensemble = model.ensemble
        by_time = max(2 * TILE, _BLOCK_WORK // max(1, len(ensemble.nodes)))
        by_memory = max(256, _BLOCK_CELLS // max(model.n_inputs, ensemble.n_outputs))
        self.block_rows = min(_MOST_BLOCK_ROWS, by_time, by_memory)

    def __reduce__(self) -> tuple[Any, ...]:
        """An adapter's function is a closure, which plain pickle refuses. It is made anew on arrival."""
        return _unpickled, (self.model, without_call(self._plain.predictor), self.reason)

    def sweeps(self, block: Block, sweeps: Sequence[Sweep], keep: Ints) -> Iterator[Swept]:
        served = [self._can_vary(sweep) for sweep in sweeps]
        results = self._sweeps(block, list(compress(sweeps, served)), keep)
        return _or_from_model(results, served, lambda at: next(self._plain.sweeps(block, [sweeps[at]], keep)))

    def steps(self, block: Block, steps: Sequence[Step]) -> Iterator[Floats]:
        served = [self._can_vary([step.axis]) for step in steps]
        results = map(_require_finite, self._steps(block, list(compress(steps, served))))
        return _or_from_model(results, served, lambda at: next(self._plain.steps(block, [steps[at]])))

    def _can_vary(self, axes: Sequence[Axis]) -> bool:
        return self.model.entangled.isdisjoint(axis.column.position for axis in axes)

    def predict(self, block: Block, moves: Sequence[Move] = ()) -> Floats:
        values = np.empty((block.n_rows, len(self.model.selection.outputs)))
        try:
            if self.model.entangled:
                raise Unsupported("for one prediction a row, the model looks its statistics up sooner")
            for start in range(0, block.n_rows, self.block_rows):
                rows = slice(start, start + self.block_rows)
                table = block.table if block.n_rows <= self.block_rows else block.table.take(rows)
                ranks = self._moved_ranks(table, [Move(move.axis, move.index[rows]) for move in moves])
                values[rows] = predict_ranked(self.model, ranks)
            return _require_finite(values)
        except Unsupported:
            pass
        with MODEL_LOCK:
            return self._plain.predict(block, moves)

    def _moved_ranks(self, table: Table, moves: Sequence[Move]) -> Ranks:
        if not moves:
            return rank_table(self.model, table)
        if table not in self._table_ranks:
            self._table_ranks[table] = rank_table(self.model, table)
        rank_axes(self.model, table, [move.axis for move in moves], self._axis_ranks)
        ranks = self._table_ranks[table].copy()
        for move in moves:
            places = self.model.ensemble.fed_by(move.axis.column.position)
            ranks[places.start : places.stop] = self._axis_ranks[id(move.axis)][:, move.index]
        return ranks

    def _ranks(self, block: Block, axes: Sequence[Axis]) -> Ranks:
        if not block.n_rows:
            raise Unsupported("there are no rows")
        rank_axes(self.model, block.table, axes, self._axis_ranks)
        return rank_table(self.model, block.table)

    def _probe(self, axis: Axis) -> Probe:
        return Probe(axis.column.position, self._axis_ranks[id(axis)])

    def _sweeps(self, block: Block, sweeps: Sequence[Sweep], keep: Ints) -> Iterator[Swept]:
        wanted = [sweep for sweep in sweeps if all(map(len, sweep))]
        if any(not 1 <= len({axis.column.position for axis in sweep}) == len(sweep) <= 2 for sweep in wanted):
            raise Unsupported("a sweep is not over one or two columns")
        ranks = self._ranks(block, [axis for sweep in wanted for axis in sweep])
        probes = [tuple(map(self._probe, sweep)) for sweep in wanted]
        results = (
            swept
            for batch in batches(probes, self.model.ensemble.n_outputs, len(keep) + block.n_groups)
            for swept in sweep_batch(self.model, block, ranks, probes[batch], keep)
        )
        width = len(self.model.selection.outputs)
        nothing = Swept(np.zeros((block.n_groups, 0, width)), np.zeros((len(keep), 0, width)))
        for sweep in sweeps:
            swept = next(results) if all(map(len, sweep)) else nothing
            _require_finite(swept.sums)
            yield swept

    def _steps(self, block: Block, steps: Sequence[Step]) -> Iterator[Floats]:
        wanted = [step for step in steps if len(step.axis) > 1]
        ranks = self._ranks(block, [step.axis for step in wanted])
        ranked = [RankedStep(s.axis.column.position, self._axis_ranks[id(s.axis)], s.start) for s in wanted]
        size = min(MOST_PER_PASS, max(1, _BLOCK_CELLS // (block.n_rows * self.model.ensemble.n_outputs)))
        results = (
            change
            for first in range(0, len(wanted), size)
            for change in step_changes(self.model, ranks, ranked[first : first + size])
        )
        for step in steps:
            shape = (block.n_rows, len(self.model.selection.outputs))
            yield next(results) if len(step.axis) > 1 else np.zeros(shape)


def _unpickled(model: TreeModel, predictor: Predictor, reason: str) -> TreeEngine:
    adapter = replace(predictor.adapter, call=adapt(predictor.model, predictor.scale).call)
    return TreeEngine(model, replace(predictor, adapter=adapter), reason)


def predict_ranked(model: TreeModel, ranks: Ranks) -> Floats:
    tiles = Pass(model.ensemble).tiles(ranks)
    return np.concatenate([model.outputs(sums[0, 0, :, : rows.stop - rows.start].T) for rows, sums in tiles])


def _require_finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise Unsupported("a prediction is not finite")
    return values


def _or_from_model(
    results: Iterator[Result], served: Sequence[bool], from_model: Callable[[int], Result]
) -> Iterator[Result]:
    """`results` are those of the places that are served, until the trees cannot vouch for one."""
    for place, is_served in enumerate(served):
        try:
            result = next(results, None) if is_served else None
        except Unsupported:
            result, results = None, iter(())
        if result is None:
            with MODEL_LOCK:
                result = from_model(place)
        yield result
