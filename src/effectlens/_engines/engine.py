"""The seam between estimators and models: predictions for a block with some columns replaced."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.plan import Axis
from effectlens._messages import Message
from effectlens._types import Bools, Floats, Ints

EngineName: TypeAlias = Literal["tree", "predict"]

# Every row at every point of one axis, or of the product of two (the last varies fastest).
Sweep: TypeAlias = tuple[Axis, ...]


@dataclass(frozen=True)
class Swept:
    # Groups x points x outputs: the weighted sum of the predictions over each group's rows.
    sums: Floats
    # Kept rows x points x outputs: those rows' own predictions.
    kept: Floats


@dataclass(frozen=True)
class Step:
    """Row i moves from point `start[i]` of the axis to the next. A start of -1 leaves the row out."""

    axis: Axis
    start: Ints


@dataclass(frozen=True)
class Move:
    """Row i gets point `index[i]` of the axis."""

    axis: Axis
    index: Ints

    def among(self, places: Ints | Bools | slice) -> "Move":
        return Move(self.axis, self.index[places])


def moves_to(column: Column, points: Floats) -> Move:
    """Row i gets `points[i]`."""
    values, index = np.unique(points, return_inverse=True)
    return Move(Axis(column, values), index)


def joined_moves(parts: Iterable[Sequence[Move]]) -> tuple[Move, ...]:
    """For the rows of all the parts, one after another. Each part moves along the same axes."""
    by_axis = zip(*parts, strict=True)
    return tuple(Move(moves[0].axis, np.concatenate([move.index for move in moves])) for moves in by_axis)


class Case(NamedTuple):
    """Some of a block's rows, with moves for just those."""

    rows: Ints
    moves: Sequence[Move]

    def among(self, places: Ints) -> "Case":
        return Case(self.rows[places], [move.among(places) for move in self.moves])


class Engine(Protocol):
    """Results come lazily and in order, so that many features never have to be in memory at once."""

    name: EngineName
    reason: str
    # Why the model's own predictions may make the curves wrong.
    faults: tuple[Message, ...]
    # Whether blocks may run on several threads at once.
    thread_safe: bool
    # The most rows that one block should hold.
    block_rows: int

    def sweeps(self, block: Block, sweeps: Sequence[Sweep], keep: Ints) -> Iterator[Swept]:
        """`keep` holds ascending row indices of the block, and may be empty."""

    def steps(self, block: Block, steps: Sequence[Step]) -> Iterator[Floats]:
        """Rows x outputs: each row's change in prediction, 0 for rows left out."""

    def predict(self, block: Block, moves: Sequence[Move] = ()) -> Floats:
        """Rows x outputs: the prediction with all the moves made together."""

    def predictions(self, block: Block, cases: Sequence[Case]) -> Iterator[Floats]:
        """`predict` for each case. Asked together, they share the work on the rows and on the new values."""
