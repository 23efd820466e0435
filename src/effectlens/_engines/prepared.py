"""The engine for any model behind steps that treat each column on its own: only the model runs per row."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.plan import Axis
from effectlens._data.table import Table
from effectlens._engines.converter import BLOCK_CELLS, Converter, Parts
from effectlens._engines.engine import Move
from effectlens._engines.predict import PredictEngine
from effectlens._models.adapt import adapt
from effectlens._models.libraries import Unsupported, defining_package
from effectlens._models.pipelines import split_pipeline
from effectlens._models.predictor import Predictor
from effectlens._types import Floats, Ints

_CHECK_ROWS, _PREDICTED_ROWS = 100, 8
# Beyond this many columns for each of the user's, the steps fill a sparse matrix sooner than we a dense one.
_MOST_SPREAD = 20


class _Steps(Converter):
    def __init__(self, predictor: Predictor, table: Table) -> None:
        super().__init__(frozenset())
        self._prepare, self.estimator = split_pipeline(predictor.model)
        if not self._prepare.steps or predictor.survival_at or any(len(of) > 1 for of in table.origins):
            raise Unsupported("it has no steps that treat each feature on its own")
        sources = np.array(table.origins)[self._prepare.sources(len(table.origins)), 0]
        self._fed = [np.flatnonzero(sources == source).tolist() for source in range(len(table.names))]
        self.block_rows = max(256, BLOCK_CELLS // len(sources))
        self._example = self._prepare(table.build(np.arange(table.n_rows), {}))
        # Other libraries may tell a stored 0 from an absent one.
        is_plain = defining_package(self.estimator) == "sklearn" and len(sources) <= _MOST_SPREAD * len(
            self._fed
        )
        if hasattr(self._example, "toarray") and not (is_plain and self._example.format == "csr"):
            raise Unsupported("its steps return a sparse matrix")

    def fed_by(self, source: int) -> Sequence[int]:
        return self._fed[source]

    def _parts(self, table: Any, n_rows: int, places: Sequence[int] | None) -> Parts:
        prepared = self._prepare(table)
        types = set(prepared.dtypes) if isinstance(prepared, pd.DataFrame) else {prepared.dtype}
        is_known = isinstance(prepared, pd.DataFrame | np.ndarray) or hasattr(prepared, "toarray")
        if not is_known or types not in ({np.dtype("f8")}, {np.dtype("f4")}) or prepared.shape[0] != n_rows:
            raise Unsupported("its steps return no matrix of one type")
        matrix = prepared.toarray() if hasattr(prepared, "toarray") else np.ascontiguousarray(prepared)
        return matrix.T if places is None else matrix.T[list(places)]

    def as_prepared(self, matrix: Floats) -> Any:
        """In the type that the steps return."""
        if isinstance(self._example, pd.DataFrame):
            return pd.DataFrame(matrix, columns=self._example.columns, copy=False)
        if isinstance(self._example, np.ndarray):
            return matrix
        # SciPy's own conversion takes several times as long.
        cells, width = np.flatnonzero(matrix != 0).astype(np.int32), np.int32(matrix.shape[1])
        bounds = cells.searchsorted(np.arange(len(matrix) + 1, dtype=np.int32) * width).astype(np.int32)
        return type(self._example)((matrix.take(cells), cells % width, bounds), matrix.shape)


class PreparedEngine(PredictEngine):
    def __init__(self, predictor: Predictor, block: Block, reason: str) -> None:
        """Raises unless that gives the Pipeline's own predictions."""
        super().__init__(predictor, f"{reason}; its steps run once for each column and value")
        rows = block.spread_out(_CHECK_ROWS)
        self._steps = _Steps(predictor, rows.table)
        self._steps.shuffled_apart(rows.table, np.random.default_rng(0))
        call = adapt(self._steps.estimator, predictor.scale).call
        self._last = replace(predictor, adapter=replace(predictor.adapter, call=call))
        self.block_rows = min(self.block_rows, self._steps.block_rows)
        few = np.arange(min(rows.n_rows, _PREDICTED_ROWS))
        if not np.allclose(self._call(rows, few, ()), super()._call(rows, few, ()), rtol=1e-12, atol=0):
            raise Unsupported("its last step alone gives other predictions")

    def _expect(self, block: Block, axes: Sequence[Axis]) -> None:
        with suppress(Unsupported):
            self._steps.probes(block.table, [axis for axis in axes if len(axis)])

    def _batch_rows(self, block: Block) -> int:
        return min(super()._batch_rows(block), self._steps.block_rows // 2)

    def _call(self, block: Block, rows: Ints, moves: Sequence[Move]) -> Floats:
        try:
            if block.n_rows > self.block_rows:
                raise Unsupported("there are too many rows to keep")
            probes = self._steps.probes(block.table, [move.axis for move in moves])
            matrix = self._steps.parts_of(block.table).T.take(rows, axis=0)
        except Unsupported:
            return super()._call(block, rows, moves)
        for move in moves:
            probe = probes[move.axis]
            matrix[:, self._steps.fed_by(probe.source)] = probe.parts.T[move.index]
        return self._last(self._steps.as_prepared(matrix), len(rows))
