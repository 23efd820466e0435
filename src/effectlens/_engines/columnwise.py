"""The engine for models whose predictions can be worked out from each column's parts, without the model."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, groupby
from typing import Protocol, TypeAlias, TypeVar

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import Axis
from effectlens._data.table import Table
from effectlens._engines.converter import MODEL_LOCK, Converter, Parts, Probe
from effectlens._engines.engine import Case, EngineName, Move, Step, Sweep, Swept
from effectlens._engines.predict import PredictEngine
from effectlens._messages import Message
from effectlens._models.libraries import Unsupported
from effectlens._models.predictor import Predictor
from effectlens._types import Floats, Ints

_PASS_ROWS = 4096
Result = TypeVar("Result")
# The axes of one sweep.
Probes: TypeAlias = tuple[Probe, ...]


class Evaluator(Protocol):
    """`Engine`, from parts."""

    def predict(self, parts: Parts) -> Floats: ...

    def sweeps(self, block: Block, parts: Parts, sweeps: Sequence[Probes], keep: Ints) -> Iterator[Swept]: ...

    def steps(self, parts: Parts, probes: Sequence[Probe], starts: Sequence[Ints]) -> Iterator[Floats]: ...


class ColumnwiseEngine(Converter):
    """Rows or values that the parts cannot vouch for go to the model itself, which answers or raises."""

    name: EngineName
    thread_safe = True
    faults: tuple[Message, ...] = ()

    def __init__(
        self, evaluator: Evaluator, entangled: frozenset[int], predictor: Predictor, reason: str
    ) -> None:
        super().__init__(entangled)
        self.evaluator, self.reason = evaluator, reason
        self._plain, self._n_outputs = PredictEngine(predictor, reason), len(predictor.outputs)

    def sweeps(self, block: Block, sweeps: Sequence[Sweep], keep: Ints) -> Iterator[Swept]:
        served = [
            self._can_vary(sweep) and 1 <= len({axis.column.position for axis in sweep}) == len(sweep) <= 2
            for sweep in sweeps
        ]
        results = self._sweeps(block, list(compress(sweeps, served)), keep)
        return _or_from_model(results, served, lambda at: next(self._plain.sweeps(block, [sweeps[at]], keep)))

    def steps(self, block: Block, steps: Sequence[Step]) -> Iterator[Floats]:
        served = [self._can_vary([step.axis]) for step in steps]
        results = self._steps(block, list(compress(steps, served)))
        return _or_from_model(results, served, lambda at: next(self._plain.steps(block, [steps[at]])))

    def predict(self, block: Block, moves: Sequence[Move] = ()) -> Floats:
        return next(self.predictions(block, [Case(np.arange(block.n_rows), moves)]))

    def predictions(self, block: Block, cases: Sequence[Case]) -> Iterator[Floats]:
        served = [self._can_predict(case) for case in cases]
        results = self._predictions(block.table, list(compress(cases, served)))
        return _or_from_model(results, served, lambda at: next(self._plain.predictions(block, [cases[at]])))

    def _can_vary(self, axes: Sequence[Axis]) -> bool:
        return all(map(len, axes)) and self.entangled.isdisjoint(axis.column.position for axis in axes)

    def _can_predict(self, case: Case) -> bool:
        return len(case.rows) > 0 and self._can_vary([move.axis for move in case.moves])

    def _sweeps(self, block: Block, sweeps: Sequence[Sweep], keep: Ints) -> Iterator[Swept]:
        probe_of = self.probes(block.table, list(chain(*sweeps)))
        probes = [tuple(probe_of[axis] for axis in sweep) for sweep in sweeps]
        for swept in self.evaluator.sweeps(block, self.parts_of(block.table), probes, keep):
            require_finite(swept.sums)
            yield swept

    def _steps(self, block: Block, steps: Sequence[Step]) -> Iterator[Floats]:
        wanted = [step for step in steps if len(step.axis) > 1]
        probe_of, parts = self.probes(block.table, [s.axis for s in wanted]), self.parts_of(block.table)
        results = self.evaluator.steps(parts, [probe_of[s.axis] for s in wanted], [s.start for s in wanted])
        for step in steps:
            stays = len(step.axis) == 1
            yield np.zeros((block.n_rows, self._n_outputs)) if stays else require_finite(next(results))

    def _rows_of(self, table: Table, rows: Ints) -> Parts:
        return self.parts_of(table).take(rows, axis=1)

    def _predictions(self, table: Table, cases: Sequence[Case]) -> Iterator[Floats]:
        probe_of = self.probes(table, [move.axis for case in cases for move in case.moves])

        def moved_parts(case: Case, some: slice) -> Parts:
            if table.n_rows <= self.block_rows:
                parts = self._rows_of(table, case.rows[some])
            else:
                parts = self.parts_of(table.take(case.rows[some]))
            for move in case.moves:
                probe = probe_of[move.axis]
                parts[self.fed_by(probe.source)] = probe.parts[:, move.index[some]]
            return parts

        # Small cases share a pass.
        for run in runs_of(cases, min(_PASS_ROWS, self.block_rows)):
            pieces = (
                moved_parts(case, slice(first, first + self.block_rows))
                for case in run
                for first in range(0, len(case.rows), self.block_rows)
            )
            is_small = len(run[0].rows) <= _PASS_ROWS
            values = np.vstack(
                list(map(self.evaluator.predict, [np.hstack([*pieces])] if is_small else pieces))
            )
            yield from map(require_finite, np.split(values, np.cumsum([len(case.rows) for case in run])[:-1]))


def runs_of(cases: Sequence[Case], rows: int) -> Iterator[list[Case]]:
    """Each has fewer than so many rows after its first case."""
    ends = np.cumsum([len(case.rows) for case in cases]) // max(rows, 1)
    return ([cases[at] for at in places] for _, places in groupby(range(len(cases)), ends.__getitem__))


def require_finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise Unsupported("a prediction is not finite")
    return values


def _or_from_model(
    results: Iterator[Result], served: Sequence[bool], from_model: Callable[[int], Result]
) -> Iterator[Result]:
    """`results` are those of the places that are served, until the parts cannot vouch for one."""
    for place, is_served in enumerate(served):
        try:
            result = next(results, None) if is_served else None
        except Unsupported:
            result, results = None, iter(())
        if result is None:
            with MODEL_LOCK:
                result = from_model(place)
        yield result
