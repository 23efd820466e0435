"""The engine that reads a model's trees instead of calling the model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import Axis
from effectlens._data.table import Table
from effectlens._engines.columnwise import ColumnwiseEngine, Evaluator, runs_of
from effectlens._engines.converter import BLOCK_CELLS, Probe
from effectlens._engines.engine import Case, EngineName
from effectlens._engines.memo import Keys, Recall
from effectlens._engines.tree.leaves import LeafSets
from effectlens._engines.tree.ranking import rank_rows
from effectlens._models.adapt import adapt
from effectlens._models.libraries import Unsupported
from effectlens._models.predictor import Predictor
from effectlens._models.trees.ensemble import bounds_of
from effectlens._models.trees.model import TreeModel, without_call
from effectlens._types import Floats, Ints, Ranks

# Whole tiles of the kernels.
_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 8192, 65_536
# Rows x nodes. A large model gets small blocks, so that threads share the work and progress shows.
_BLOCK_WORK = 3_000_000_000
# Rows x leaves x columns x outputs, with the rows counted as at least the points of a few curves. Up to this
# size NumPy draws all curves within a second.
_SMALL_WORK, _FEWEST_COUNTED_ROWS, _MOST_SMALL_ROWS = 150_000_000, 400, 10_000
# The predictions that are looked up at once.
_RECALLED_CELLS = 50_000
# Those that are kept, with their keys. A larger model's are worth more memory.
_KNOWN_PER_NODE, _KNOWN_NUMBERS = 10, (500_000, 2_000_000)
# Of the tables of `LeafSets`.
_SMALL_BYTES = 50_000_000


class TreeEngine(ColumnwiseEngine):
    name: EngineName = "tree"
    _known: Recall | None = None

    def __init__(self, model: TreeModel, predictor: Predictor, reason: str, compiled: bool) -> None:
        super().__init__(_kernels(model) if compiled else LeafSets(model), model.entangled, predictor, reason)
        self.model, self._compiled, ensemble = model, compiled, model.ensemble
        by_time = max(_FEWEST_BLOCK_ROWS, _BLOCK_WORK // max(1, len(ensemble.nodes)))
        by_memory = max(256, BLOCK_CELLS // max(model.n_inputs, ensemble.n_outputs))
        self.block_rows = min(_MOST_BLOCK_ROWS, by_time, by_memory)
        self._keys, self._by_row = WeakKeyDictionary[Table, Keys](), WeakKeyDictionary[Table, Any]()
        self._factors = np.random.default_rng(0).integers(-(2**63), 2**63, len(ensemble.columns)) | 1

    def __reduce__(self) -> tuple[Any, ...]:
        """An adapter's function is a closure, which plain pickle refuses. It is made anew on arrival."""
        return _unpickled, (self.model, without_call(self._plain.predictor), self.reason, self._compiled)

    def remember(self) -> None:
        """A row's digits do not depend on the others, so it does not show which thread came first."""
        if self._compiled:
            room = np.clip(_KNOWN_PER_NODE * len(self.model.ensemble.nodes), *_KNOWN_NUMBERS)
            self._known = self._known or Recall(float(room))

    def fed_by(self, source: int) -> range:
        return self.model.ensemble.fed_by(source)

    def _parts(self, table: Any, n_rows: int, places: Sequence[int] | None) -> Ranks:
        return rank_rows(self.model, table, n_rows, places, self._compiled)

    def _for_reading(self, table: Table) -> Any:
        return super()._for_reading(table) if self.model.prepare.steps else table.native

    def _can_predict(self, case: Case) -> bool:
        # For one prediction a row, the model looks its statistics up sooner.
        return not self.entangled and super()._can_predict(case)

    def _rows_of(self, table: Table, rows: Ints) -> Ranks:
        """Large trees take their ranks row by row."""
        if getattr(self.evaluator, "descent", None) is None:
            return super()._rows_of(table, rows)
        if (by_row := self._by_row.get(table)) is None:
            by_row = self._by_row[table] = self.parts_of(table).T.astype(np.uint16, order="C")
        return by_row.take(rows, axis=0).T

    def _predictions(self, table: Table, cases: Sequence[Case]) -> Iterator[Floats]:
        if self._known is None or table.n_rows > self.block_rows:
            yield from super()._predictions(table, cases)
            return
        probe_of = self.probes(table, [move.axis for case in cases for move in case.moves])
        for run in runs_of(cases, _RECALLED_CELLS // self._n_outputs):
            yield from self._recalled(self._known, table, run, probe_of)

    def _recalled(
        self, known: Recall, table: Table, cases: list[Case], probe_of: dict[Axis, Probe]
    ) -> list[Floats]:
        """Most moves cross no cut, or lead where another has. So each row of ranks is predicted once."""
        ranks, every = self.parts_of(table), range(len(self._factors))
        if (real := self._keys.get(table)) is None:
            real = self._keys[table] = self._key(every, ranks)
        keys = [real[case.rows] for case in cases]
        for of_case, (rows, moves) in zip(keys, cases, strict=True):
            for move in moves:
                fed = self.fed_by(move.axis.column.position)
                of_case += self._key(fed, probe_of[move.axis].parts)[move.index]
                of_case -= self._key(fed, ranks[fed.start : fed.stop].take(rows, axis=1))
        bounds = bounds_of(list(map(len, keys)))

        def predict(new: Ints) -> Floats:
            places = zip(cases, np.split(new, new.searchsorted(bounds[1:-1])), bounds, strict=False)
            unknown = [case.among(its - first) for case, its, first in places if len(its)]
            found = ColumnwiseEngine._predictions(self, table, unknown)
            return np.vstack([np.empty((0, self._n_outputs)), *found])

        return np.split(known.recall(np.concatenate(keys), self._n_outputs, predict), bounds[1:-1])

    def _key(self, places: range, ranks: Ranks) -> Keys:
        """Some columns' part in the key of each row, which is a random sum of its ranks."""
        return np.einsum("c,cr->r", self._factors[places.start : places.stop], ranks).view(np.uint64)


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
