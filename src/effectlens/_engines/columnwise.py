"""The engine for models that first convert each column on its own, into *parts*: ranks among the cuts of
trees, or the terms of a sum. A block's rows are converted once, and so is each new value of a column."""

import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, Protocol, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.plan import Axis
from effectlens._data.table import Fill, Table
from effectlens._engines.engine import Case, EngineName, Move, Step, Sweep, Swept
from effectlens._engines.predict import PredictEngine
from effectlens._messages import Message
from effectlens._models.libraries import Unsupported
from effectlens._models.predictor import Predictor
from effectlens._types import Floats, Ints

Result = TypeVar("Result")
# Parts x rows, or parts x points.
Parts: TypeAlias = NDArray[Any]

# Held while code of the user's model runs, which need not be safe on two threads.
MODEL_LOCK = threading.RLock()
# Rows x parts, or rows x outputs, of one block.
BLOCK_CELLS = 4_000_000
# A column with more new values than this hardly repeats them.
_MOST_KEPT_VALUES = 10_000


@dataclass(frozen=True)
class Probe:
    """New values for one of the user's columns, as the parts that it feeds."""

    source: int
    parts: Parts

    @property
    def n_cells(self) -> int:
        return self.parts.shape[1]


# The axes of one sweep.
Probes: TypeAlias = tuple[Probe, ...]


class Evaluator(Protocol):
    """`Engine`, from parts."""

    def predict(self, parts: Parts) -> Floats: ...

    def sweeps(self, block: Block, parts: Parts, sweeps: Sequence[Probes], keep: Ints) -> Iterator[Swept]: ...

    def steps(self, parts: Parts, probes: Sequence[Probe], starts: Sequence[Ints]) -> Iterator[Floats]: ...


class ColumnwiseEngine(ABC):
    """Rows or values that the parts cannot vouch for go to the model itself, which answers or raises."""

    name: EngineName
    thread_safe = True
    faults: tuple[Message, ...] = ()
    block_rows: int

    def __init__(
        self, evaluator: Evaluator, entangled: frozenset[int], predictor: Predictor, reason: str
    ) -> None:
        """The `entangled` columns share parts, so only the model can vary them."""
        self.evaluator, self.entangled, self.reason = evaluator, entangled, reason
        self._plain, self._n_outputs = PredictEngine(predictor, reason), len(predictor.outputs)
        self._converted: WeakKeyDictionary[Table | Axis, Parts] = WeakKeyDictionary()
        self._by_value: dict[Column, tuple[Floats, Parts]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_converted": None, "_by_value": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _converted=WeakKeyDictionary())

    @abstractmethod
    def fed_by(self, source: int) -> range:
        """The places of the parts that one of the user's columns decides."""

    @abstractmethod
    def convert(self, table: Any, n_rows: int, places: Sequence[int] | None = None) -> Parts:
        """Some or all parts of a table of the user's type. Raises Unsupported if the model may refuse it."""

    def parts_of(self, table: Table) -> Parts:
        if not table.n_rows:
            raise Unsupported("there are no rows")
        if (parts := self._converted.get(table)) is None:
            parts = self._converted[table] = self.convert(self._for_reading(table), table.n_rows)
        return parts

    def _for_reading(self, table: Table) -> Any:
        # A step may write to what it is given.
        return table.build(np.arange(table.n_rows), {})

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
        probe_of = self._probes(block.table, list(chain(*sweeps)))
        probes = [tuple(probe_of[axis] for axis in sweep) for sweep in sweeps]
        for swept in self.evaluator.sweeps(block, self.parts_of(block.table), probes, keep):
            _require_finite(swept.sums)
            yield swept

    def _steps(self, block: Block, steps: Sequence[Step]) -> Iterator[Floats]:
        wanted = [step for step in steps if len(step.axis) > 1]
        probe_of, parts = self._probes(block.table, [s.axis for s in wanted]), self.parts_of(block.table)
        results = self.evaluator.steps(parts, [probe_of[s.axis] for s in wanted], [s.start for s in wanted])
        for step in steps:
            stays = len(step.axis) == 1
            yield np.zeros((block.n_rows, self._n_outputs)) if stays else _require_finite(next(results))

    def _predictions(self, table: Table, cases: Sequence[Case]) -> Iterator[Floats]:
        probe_of = self._probes(table, [move.axis for case in cases for move in case.moves])
        for rows, moves in cases:
            values = np.empty((len(rows), self._n_outputs))
            for first in range(0, len(rows), self.block_rows):
                some = slice(first, first + self.block_rows)
                if table.n_rows <= self.block_rows:
                    parts = self.parts_of(table).take(rows[some], axis=1)
                else:
                    parts = self.parts_of(table.take(rows[some]))
                for move in moves:
                    probe = probe_of[move.axis]
                    places = self.fed_by(probe.source)
                    parts[places.start : places.stop] = probe.parts[:, move.index[some]]
                values[some] = self.evaluator.predict(parts)
            yield _require_finite(values)

    def _probes(self, table: Table, axes: Sequence[Axis]) -> dict[Axis, Probe]:
        by_column: dict[Column, list[Axis]] = defaultdict(list)
        for axis in dict.fromkeys(axes):
            if axis in self._converted:
                continue
            if axis.verbatim is None:
                by_column[axis.column].append(axis)
            else:
                (self._converted[axis],) = self._side_by_side(table, {axis.column: axis.verbatim})
        # Another thread may replace what is kept.
        known = {column: self._by_value.get(column) for column in by_column}
        asked = {
            column: np.unique(np.concatenate([axis.points for axis in of_column]))
            for column, of_column in by_column.items()
        }
        new = {
            column: points if (old := known[column]) is None else points[~_among(points, old[0])]
            for column, points in asked.items()
        }
        values = {column: column.decode(points) for column, points in new.items() if len(points)}
        for column, parts in zip(values, self._side_by_side(table, values), strict=True):
            points = new[column]
            if (old := known[column]) is not None:
                places = old[0].searchsorted(points)
                points, parts = np.insert(old[0], places, points), np.insert(old[1], places, parts, axis=1)
            known[column] = points, parts
            if len(points) <= _MOST_KEPT_VALUES:
                self._by_value[column] = points, parts
        for column, found in known.items():
            assert found is not None
            for axis in by_column[column]:
                self._converted[axis] = found[1].take(found[0].searchsorted(axis.points), axis=1)
        return {axis: Probe(axis.column.position, self._converted[axis]) for axis in axes}

    def _side_by_side(self, table: Table, values: Mapping[Column, pd.Series]) -> list[Parts]:
        """Columns are converted each on its own, so one table can carry new values of them all."""
        if len({column.position for column in values}) < len(values):
            return [self._side_by_side(table, {column: values[column]})[0] for column in values]
        fed = [self.fed_by(column.position) for column in values]
        runs, count = [], max(map(len, values.values()), default=0)
        for first in range(0, count, self.block_rows):
            rows = np.arange(first, min(first + self.block_rows, count))
            fills = {column.position: Fill(cells, rows % len(cells)) for column, cells in values.items()}
            runs.append(self.convert(table.build(np.zeros_like(rows), fills), len(rows), list(chain(*fed))))
        split = np.split(np.hstack(runs), np.cumsum(list(map(len, fed)))[:-1]) if runs else []
        return [parts[:, : len(cells)].copy() for parts, cells in zip(split, values.values(), strict=True)]

    def shuffled_apart(self, table: Table, random: np.random.Generator) -> tuple[Any, Parts]:
        """Rows of shuffled columns, and their parts: each column must shuffle just those that it feeds."""
        orders = [random.permutation(table.n_rows) for _ in table.names]
        for source in self.entangled:
            orders[source] = np.arange(table.n_rows)
        fills = {position: Fill(table.verbatim(position), order) for position, order in enumerate(orders)}
        rows, expected = np.arange(table.n_rows), self.parts_of(table).copy()
        for source, order in enumerate(orders):
            expected[self.fed_by(source)] = expected[self.fed_by(source)][:, order]
        found = self.convert(table.build(rows, fills), len(rows))
        if not np.allclose(found, expected, rtol=1e-12, atol=0):
            raise Unsupported("its steps do not treat each column on its own")
        return table.build(rows, fills), found


def _among(points: Floats, ordered: Floats) -> Any:
    """Missing counts as a value."""
    return ordered.searchsorted(points, "right") > ordered.searchsorted(points)


def _require_finite(values: Floats) -> Floats:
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
