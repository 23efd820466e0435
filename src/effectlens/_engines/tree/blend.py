"""The engine for a weighted mean of tree models. Sweeps and steps are linear, so each member does its own."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from effectlens._data.block import Block
from effectlens._engines.engine import Case, Engine, EngineName, Move, Step, Sweep, Swept
from effectlens._engines.tree.engine import TreeEngine
from effectlens._messages import Message
from effectlens._types import Floats, Ints

# The results that are held while one member after another adds to them.
_HELD_CELLS = 4_000_000


class BlendEngine:
    name: EngineName = "tree"
    thread_safe = True
    faults: tuple[Message, ...] = ()

    def __init__(self, shares: Sequence[float], members: Sequence[TreeEngine], reason: str) -> None:
        self.shares, self.members, self.reason = shares, members, reason
        # Each member keeps its ranks of a block.
        by_memory = max(1000, _HELD_CELLS // sum(member.model.n_inputs for member in members))
        self.block_rows = min(by_memory, *(member.block_rows for member in members))

    def sweeps(self, block: Block, sweeps: Sequence[Sweep], keep: Ints) -> Iterator[Swept]:
        most_points = max((math.prod(map(len, sweep)) for sweep in sweeps), default=0)
        for run in self._runs(len(sweeps), most_points * (len(keep) + block.n_groups)):
            means = self._means(
                chain.from_iterable(
                    (swept.sums, swept.kept) for swept in member.sweeps(block, sweeps[run], keep)
                )
                for member in self.members
            )
            yield from map(Swept, means[::2], means[1::2])

    def steps(self, block: Block, steps: Sequence[Step]) -> Iterator[Floats]:
        for run in self._runs(len(steps), block.n_rows):
            yield from self._means(member.steps(block, steps[run]) for member in self.members)

    def predict(self, block: Block, moves: Sequence[Move] = ()) -> Floats:
        return self._means([member.predict(block, moves)] for member in self.members)[0]

    def predictions(self, block: Block, cases: Sequence[Case]) -> Iterator[Floats]:
        for run in self._runs(len(cases), block.n_rows):
            yield from self._means(member.predictions(block, cases[run]) for member in self.members)

    def _runs(self, count: int, cells_each: int) -> Iterator[slice]:
        size = max(1, _HELD_CELLS // max(1, cells_each * len(self.members[0].model.selection.outputs)))
        return (slice(first, first + size) for first in range(0, count, size))

    def _means(self, by_member: Iterable[Iterable[Floats]]) -> list[Floats]:
        results = zip(self.shares, by_member, strict=True)
        share, first = next(results)
        means = [share * values for values in first]
        for share, answers in results:
            for mean, values in zip(means, answers, strict=True):
                mean += share * values
        return means


def tree_engines(engine: Engine) -> Sequence[TreeEngine]:
    """Those that it consists of, if any."""
    if isinstance(engine, BlendEngine):
        return engine.members
    return [engine] if isinstance(engine, TreeEngine) else []
