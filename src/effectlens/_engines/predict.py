"""The engine for any model: build the changed rows in capped batches and call the model."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

import numpy as np

from effectlens._data.block import Block
from effectlens._data.plan import Axis
from effectlens._data.table import Fill
from effectlens._engines.engine import Case, EngineName, Move, Step, Sweep, Swept, joined_moves
from effectlens._engines.memo import Memo
from effectlens._errors import ModelError, worded
from effectlens._messages import Message
from effectlens._meter import BudgetSpent, current_meter
from effectlens._models.predictor import Predictor
from effectlens._types import Bools, Floats, Ints

# One call's input and output each stay near 32 MB. Capping rows too bounds what the model allocates.
_BATCH_CELLS = 4_000_000
_BATCH_ROWS = 100_000
_FIRST_BATCH_ROWS, _BATCH_GROWTH = 250, 4


class PredictEngine:
    name: EngineName = "predict"
    # Not every model may be called from two threads, and many use all cores already.
    thread_safe = False
    faults: tuple[Message, ...] = ()
    memo: Memo | None = None

    def __init__(self, predictor: Predictor, reason: str) -> None:
        self.predictor = predictor
        self.reason = reason
        self.block_rows = _BATCH_ROWS

    def sweeps(self, block: Block, sweeps: Sequence[Sweep], keep: Ints) -> Iterator[Swept]:
        self._expect(block, [axis for axes in sweeps for axis in axes])
        for axes in sweeps:
            yield self._sweep(block, axes, keep)

    def steps(self, block: Block, steps: Sequence[Step]) -> Iterator[Floats]:
        self._expect(block, [step.axis for step in steps])
        for step in steps:
            rows = np.flatnonzero(step.start >= 0)
            ends = Move(step.axis, np.concatenate([step.start[rows], step.start[rows] + 1]))
            before, after = np.split(self.predict_rows(block, np.tile(rows, 2), [ends]), 2)
            change = np.zeros((block.n_rows, len(self.predictor.outputs)))
            change[rows] = after - before
            yield change

    def predict(self, block: Block, moves: Sequence[Move] = ()) -> Floats:
        return self.predict_rows(block, np.arange(block.n_rows), moves)

    def predictions(self, block: Block, cases: Sequence[Case]) -> Iterator[Floats]:
        self._expect(block, [move.axis for case in cases for move in case.moves])
        # Cases along the same axes share the model's calls.
        most = max(1, self._batch_rows(block) // block.n_rows)
        for _, alike in groupby(cases, lambda case: [id(move.axis) for move in case.moves]):
            while run := list(islice(alike, most)):
                rows, moves = zip(*run, strict=True)
                predicted = self.predict_rows(block, np.concatenate(rows), joined_moves(moves))
                yield from np.split(predicted, np.cumsum(list(map(len, rows)))[:-1])

    def _expect(self, block: Block, axes: Sequence[Axis]) -> None:
        """For an engine that gains from seeing all the new values at once."""

    def _batch_rows(self, block: Block) -> int:
        width = max(block.table.cells_per_row, self.predictor.n_raw_outputs)
        return max(1, min(_BATCH_ROWS, int(_BATCH_CELLS / width)))

    def _sweep(self, block: Block, axes: Sweep, keep: Ints) -> Swept:
        shape = tuple(len(axis) for axis in axes)
        n_rows, n_points, n_outputs = block.n_rows, math.prod(shape), len(self.predictor.outputs)
        sums = np.empty((block.n_groups, n_points, n_outputs))
        kept = np.empty((len(keep), n_points, n_outputs))
        points_per_batch = max(1, self._batch_rows(block) // n_rows)
        for first in range(0, n_points, points_per_batch):
            points = np.arange(first, min(first + points_per_batch, n_points))
            places = np.unravel_index(points, shape)
            moves = [Move(axis, np.repeat(place, n_rows)) for axis, place in zip(axes, places, strict=True)]
            rows = np.tile(np.arange(n_rows), len(points))
            wanted_again = None if self.memo is None else _next_to_actual(block, rows, moves)
            values = self.predict_rows(block, rows, moves, wanted_again)
            values = values.reshape(len(points), n_rows, n_outputs).swapaxes(0, 1)
            sums[:, points] = group_sums(block, values)
            kept[:, points] = values[keep]
        return Swept(sums, kept)

    def predict_rows(
        self, block: Block, rows: Ints, moves: Sequence[Move], kept: Bools | None = None
    ) -> Floats:
        """`rows` may repeat, and `kept` marks those that the memo should keep."""
        if self.memo is None:
            return self._pass_rows(block, rows, moves)

        def predict(new: Ints) -> Floats:
            return self._pass_rows(block, *Case(rows, moves).among(new))

        return self.memo.recall(
            self.memo.keys(block, rows, moves), len(self.predictor.outputs), predict, kept
        )

    def _pass_rows(self, block: Block, rows: Ints, moves: Sequence[Move]) -> Floats:
        values = np.empty((len(rows), len(self.predictor.outputs)))
        for batch in _batches(len(rows), self._batch_rows(block)):
            batch_moves = [move.among(batch) for move in moves]
            try:
                values[batch] = self._call(block, rows[batch], batch_moves)
            except ModelError as error:
                raise self._locate(block, rows[batch], batch_moves, error) from error.__cause__
        return values

    def _call(self, block: Block, rows: Ints, moves: Sequence[Move]) -> Floats:
        fills = {move.axis.column.position: Fill(move.axis.values, move.index) for move in moves}
        return self.predictor(block.table.build(rows, fills), len(rows))

    def _locate(self, block: Block, rows: Ints, moves: Sequence[Move], error: ModelError) -> ModelError:
        """Halve the failed batch by value until one value is left."""
        suspects = np.arange(len(rows))
        while moves and len(values := np.unique(moves[0].index[suspects])) > 1:
            lower = moves[0].index[suspects] < values[len(values) // 2]
            for half in (suspects[lower], suspects[~lower]):
                try:
                    self._call(block, *Case(rows, moves).among(half))
                except ModelError as narrower:
                    suspects, error = half, narrower
                    break
                except BudgetSpent:
                    continue
            else:
                break
        return while_trying(error, [move.among(suspects) for move in moves])


def _next_to_actual(block: Block, rows: Ints, moves: Sequence[Move]) -> Bools:
    """The rows of a sweep that ALE and the contrasts may ask for again."""
    axis, index = moves[0].axis, moves[0].index
    if len(moves) > 1 or axis.column.kind == "category":
        return np.full(len(rows), len(moves) == 1)
    above = axis.points.searchsorted(block.points(axis.column))[rows]
    # Two on either side, for ALE with half the bins.
    return ((index >= above - 2) & (index < above + 2)) | np.isnan(axis.points)[index]


def _batches(n_rows: int, most: int) -> Iterator[slice]:
    """A call's first batches are small, so that even a slow model's pace is known within seconds."""
    meter, first = current_meter(), 0
    while first < n_rows:
        size = min(most, max(_FIRST_BATCH_ROWS, _BATCH_GROWTH * meter.rows)) if meter.expected else most
        yield slice(first, first + size)
        first += size


def group_sums(block: Block, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
    """Weighted sums of `values` (those `rows` x ...) over each group's rows."""
    if block.weights is not None:
        values = values * block.weights[rows].reshape(-1, *[1] * (values.ndim - 1))
    if block.groups is None:
        return values.sum(axis=0)[None]
    groups = block.groups[rows]
    return np.stack([values[groups == group].sum(axis=0) for group in range(block.n_groups)])


def while_trying(error: ModelError, moves: Sequence[Move]) -> ModelError:
    settings = []
    for move in moves:
        first, last = (str(move.axis.values.iloc[index]) for index in (move.index.min(), move.index.max()))
        settings.append(f"{move.axis.column.name!r} = {first}" + ("" if first == last else f" to {last}"))
    return ModelError(
        worded(
            "While trying {tried}: {error}", tried=" and ".join(settings) or "the rows as given", error=error
        )
    )
