"""The engine for a model that is additive on its link: one pass over the rows gives each column's term."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from effectlens._data.block import Block
from effectlens._engines.columnwise import ColumnwiseEngine, Probes
from effectlens._engines.converter import BLOCK_CELLS, MODEL_LOCK, Parts, Probe
from effectlens._engines.crossing import cross
from effectlens._engines.engine import EngineName, Swept
from effectlens._errors import listing
from effectlens._models.libraries import Unsupported
from effectlens._models.linear import LinearModel, read_linear
from effectlens._models.links import Link
from effectlens._models.predictor import Predictor, chosen_outputs
from effectlens._models.trees.model import without_call
from effectlens._types import Floats, Ints

_CHECK_ROWS = 200
_MOST_BLOCK_ROWS = 100_000
# Taking away a term this many times the size of the others would lose too many of their digits.
_DWARFING = 1e3


@dataclass(frozen=True)
class Sums:
    """The parts are terms x margins, one term after another."""

    n_margins: int
    link: Link
    selection: Predictor

    def outputs(self, margins: Floats) -> Floats:
        values, recast = chosen_outputs(self.selection, self.link(margins)), self.selection.recast
        return values if recast is None else recast(values)

    def predict(self, parts: Parts) -> Floats:
        return self.outputs(self._terms(parts).sum(axis=0).T)

    def sweeps(self, block: Block, parts: Parts, sweeps: Sequence[Probes], keep: Ints) -> Iterator[Swept]:
        terms, is_linear = self._terms(parts), self.link.function is None and self.selection.recast is None
        total = terms.sum(axis=0)
        for sweep in sweeps:
            rest = _without(terms, total, [probe.source for probe in sweep])
            shape = reduce(lambda a, b: a[:, None] + b, (probe.parts.T for probe in sweep))
            yield cross(block, keep, rest.__getitem__, partial(self._shifted, shape), is_linear)

    def steps(self, parts: Parts, probes: Sequence[Probe], starts: Sequence[Ints]) -> Iterator[Floats]:
        terms = self._terms(parts)
        total = terms.sum(axis=0)
        for probe, start in zip(probes, starts, strict=True):
            rest = _without(terms, total, [probe.source])
            before, after = (self.outputs(rest + probe.parts.T[at]) for at in (start.clip(0), start + 1))
            yield after - before

    def _terms(self, parts: Parts) -> Floats:
        return parts.reshape(-1, self.n_margins, parts.shape[1])

    def _shifted(self, shape: Floats, rest: Floats) -> Floats:
        return self.outputs(rest[:, None] + shape.reshape(-1, self.n_margins))


def _without(terms: Floats, total: Floats, sources: Sequence[int]) -> Floats:
    """Rows x margins: the sum of the other terms."""
    rest = total - terms[sources].sum(axis=0)
    rows = np.flatnonzero((np.abs(terms[sources]) > _DWARFING * np.abs(rest)).any(axis=(0, 1)))
    rest[:, rows] = np.delete(terms[..., rows], sources, axis=0).sum(axis=0)
    return rest.T


class LinearEngine(ColumnwiseEngine):
    name: EngineName = "predict"

    def __init__(self, model: LinearModel, predictor: Predictor, reason: str) -> None:
        super().__init__(Sums(model.n_margins, Link(), predictor), model.entangled, predictor, reason)
        self.model = model
        self.block_rows = int(np.clip(BLOCK_CELLS // max(model.weights.shape), 256, _MOST_BLOCK_ROWS))

    def fed_by(self, source: int) -> range:
        return range(source * self.model.n_margins, (source + 1) * self.model.n_margins)

    def _parts(self, table: Any, n_rows: int, places: Sequence[int] | None) -> Parts:
        with MODEL_LOCK:
            terms = self.model.terms(table)
        if terms.shape[1] != n_rows or not np.isfinite(terms).all():
            raise Unsupported("some rows have no terms")
        return terms if places is None else terms[list(places)]


def linear_engine(predictor: Predictor, block: Block) -> LinearEngine:
    """Raises unless the model's own predictions are a known link of the sum of its terms."""
    model, table = read_linear(predictor, block.table), block.spread_out(_CHECK_ROWS).table
    reason = "the model is linear in a term for each column, so one pass over the rows gives every curve"
    if model.entangled:
        names = listing([table.names[position] for position in sorted(model.entangled)])
        reason += f". The model itself is called for {names}, which share a term"
    engine = LinearEngine(model, predictor, reason)
    rows, parts = engine.shuffled_apart(table, np.random.default_rng(0))
    if model.may_see_other_rows:
        alone = engine.parts_of(table.take(np.zeros(2, np.intp)))
        if not np.allclose(alone, engine.parts_of(table)[:, :1], rtol=1e-12, atol=0):
            raise Unsupported("a row's terms depend on the other rows")
    predicted = predictor(rows, table.n_rows)
    # At 0 and 1 all links to a probability look alike.
    if predictor.adapter.quantity == "probability" and not (np.abs(predicted - 0.5) < 0.4999).any():
        raise Unsupported("its link does not show")
    rounding = 1e-14 * np.abs(parts).sum(axis=0)[:, None]
    for link in model.links:
        engine.evaluator = Sums(model.n_margins, link, without_call(predictor))
        size = 1 if link.function is None and predictor.recast is None else np.maximum(np.abs(predicted), 1)
        with np.errstate(all="ignore"):
            gap = np.abs(engine.evaluator.predict(parts) - predicted)
        if (gap <= rounding * size + 1e-11 * np.abs(predicted)).all():
            return engine
    raise Unsupported("the sum of its terms differs from its own predictions")
