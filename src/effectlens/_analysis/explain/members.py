"""Models that are a link of a sum, of trees or of terms. The sum's Shapley values are exact."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from effectlens._analysis.explain.blocks import Runner, weights_of
from effectlens._analysis.explain.combining import combined_values, combined_work
from effectlens._data.block import Block
from effectlens._engines.converter import Parts
from effectlens._engines.engine import Engine
from effectlens._engines.linear import LinearEngine, Sums
from effectlens._engines.tree.blend import BlendEngine
from effectlens._engines.tree.engine import TreeEngine
from effectlens._engines.tree.leaves import LeafSets
from effectlens._engines.tree.shapley.combined import CombinedTree, combined_trees, shared_columns
from effectlens._engines.tree.shapley.paths import CODE_BITS, N_SLOTS, Paths, paths_of
from effectlens._engines.tree.shapley.plain import plain_values
from effectlens._models.links import Link
from effectlens._models.predictor import Predictor, chosen_outputs
from effectlens._models.trees.ensemble import LEAF
from effectlens._problem.row_set import RowSet
from effectlens._progress import portion
from effectlens._types import Floats, Ints

# Work is in nanoseconds, roughly. What counting a whole background may take in bushy trees, and in any:
_BUSHY_LEAVES, _MOST_BUSHY_WORK, _MOST_WORK = 500, 2e10, 1e12
# What NumPy may take, to spare loading the kernels and perhaps compiling them.
_MOST_PLAIN_WORK = 2e9
_PAIRED_ROWS = 1024


@dataclass(frozen=True)
class Member(ABC):
    """Of a weighted mean of models, or the one model."""

    share: float
    engine: Any
    # By the user's column. Columns that the model does not read may have any.
    player_of: Ints

    @property
    @abstractmethod
    def sources(self) -> Ints:
        """The user's column behind each of the engine's parts."""

    @property
    @abstractmethod
    def n_sums(self) -> int: ...

    @property
    @abstractmethod
    def selection(self) -> Predictor: ...

    @property
    @abstractmethod
    def has_link(self) -> bool: ...

    @abstractmethod
    def adder(self) -> Callable[[Parts], Floats]:
        """From the engine's parts to rows x sums."""

    @abstractmethod
    def outputs(self, sums: Floats) -> Floats: ...

    @abstractmethod
    def values(
        self, runner: Runner, background: RowSet, sets: Sequence[RowSet]
    ) -> tuple[Floats, list[Floats]]:
        """The background's mean sums, and for each set rows x players x sums."""

    @property
    @abstractmethod
    def combines_players(self) -> bool:
        """Whether some part comes from several players, so that parts cannot be mixed as rows are."""

    def is_too_deep(self, background: RowSet) -> bool:
        return False

    def needs_kernels(self, n_background: int, n_rows: int) -> bool:
        """Whether it was read for small work, and this is more."""
        return False

    def in_outputs(self, values: Floats) -> Floats:
        """Without a link: changes of the sums as changes of the whole model's predictions."""
        at_zero = chosen_outputs(self.selection, np.zeros(values.shape[-1]))
        chosen = chosen_outputs(self.selection, values)
        return chosen if self.share == 1 and not at_zero.any() else self.share * (chosen - at_zero)


def model_members(engine: Engine, player_of: Ints) -> list[Member]:
    """Empty for any other model, and for one that only its own predictions of mixed rows can explain."""
    members: list[Member] = []
    if isinstance(engine, BlendEngine):
        members += (_Trees(*member, player_of) for member in zip(engine.shares, engine.members, strict=True))
    elif isinstance(engine, TreeEngine | LinearEngine):
        members.append((_Trees if isinstance(engine, TreeEngine) else _Terms)(1.0, engine, player_of))
    has_link = any(member.has_link for member in members)
    return [] if any(m.combines_players and (has_link or isinstance(m, _Terms)) for m in members) else members


def joint_link(members: Sequence[Member], sums: Floats) -> Floats:
    """From all the members' sums, side by side, to the model's predictions."""
    parts = zip(
        members, np.split(sums, np.cumsum([member.n_sums for member in members])[:-1], axis=-1), strict=True
    )
    return reduce(np.add, (member.share * member.outputs(part) for member, part in parts))


class _Terms(Member):
    engine: LinearEngine

    @property
    def _sums(self) -> Sums:
        assert isinstance(self.engine.evaluator, Sums)
        return self.engine.evaluator

    @property
    def sources(self) -> Ints:
        # The last term is the entangled columns', or constant.
        terms = np.append(np.arange(len(self.player_of)), min(self.engine.entangled, default=0))
        return terms.repeat(self.n_sums)

    @property
    def n_sums(self) -> int:
        return self._sums.n_margins

    @property
    def selection(self) -> Predictor:
        return self._sums.selection

    @property
    def has_link(self) -> bool:
        return self._sums.link.function is not None or self.selection.recast is not None

    @property
    def combines_players(self) -> bool:
        return len(set(self.player_of[list(self.engine.entangled)])) > 1

    def adder(self) -> Callable[[Parts], Floats]:
        return lambda parts: parts.reshape(-1, self.n_sums, parts.shape[1]).sum(axis=0).T

    def outputs(self, sums: Floats) -> Floats:
        return self._sums.outputs(sums)

    def values(
        self, runner: Runner, background: RowSet, sets: Sequence[RowSet]
    ) -> tuple[Floats, list[Floats]]:
        width = self.n_sums
        means = runner.moments(background, lambda block: self.engine.parts_of(block.table).T).mean
        players = self.player_of[self.sources[::width]][: None if self.engine.entangled else -1]

        def centred(block: Block) -> Floats:
            terms = (self.engine.parts_of(block.table) - means[:, None]).reshape(-1, width, block.n_rows)
            values = np.zeros((self.player_of.max() + 1, width, block.n_rows))
            for player, term in zip(players, terms, strict=False):
                values[player] += term
            return values.transpose(2, 0, 1)

        return means.reshape(-1, width).sum(axis=0), [runner.stacked(rows, centred) for rows in sets]


class _Trees(Member):
    engine: TreeEngine

    @property
    def sources(self) -> Ints:
        return self.engine.model.ensemble.sources

    @property
    def n_sums(self) -> int:
        return self.engine.model.ensemble.n_outputs

    @property
    def selection(self) -> Predictor:
        return self.engine.model.selection

    @property
    def has_link(self) -> bool:
        return self.engine.model.link.function is not None

    def adder(self) -> Callable[[Parts], Floats]:
        model, every = self.engine.model, tuple(range(self.n_sums))
        margins = Predictor(
            None, "link", replace(self.selection.adapter, quantity="margin"), len(every), every, every
        )
        bare = replace(
            model, ensemble=replace(model.ensemble, base=np.zeros(len(every))), link=Link(), selection=margins
        )
        evaluator: Any = type(self.engine.evaluator)
        return evaluator(bare).predict

    def outputs(self, sums: Floats) -> Floats:
        return self.engine.model.outputs(sums)

    @property
    def combines_players(self) -> bool:
        return bool(shared_columns(self.engine.model, self.player_of))

    @cached_property
    def _combined(self) -> list[CombinedTree]:
        return combined_trees(self.engine.model, self.player_of) if self.combines_players else []

    @cached_property
    def _paths(self) -> Paths:
        """With an empty leaf in the place of each combined tree."""
        ensemble = self.engine.model.ensemble
        if self._combined:
            ensemble = replace(ensemble, nodes=ensemble.nodes.copy())
            ensemble.nodes[[tree.root for tree in self._combined]] = LEAF, LEAF, LEAF, 0, 0
        return paths_of(ensemble, self.player_of)

    def _counted_work(self, n_background: int, n_rows: int) -> float:
        """For each leaf, the codes that occur, and the pairs of patterns. Fewer of those occur than could."""
        paths = self._paths
        if paths.depths.max() > CODE_BITS:
            return np.inf
        slots, codes = paths.fields[paths.leaves, N_SLOTS], 2.0**paths.depths
        patterns = np.minimum(2.0**slots, 4 * 1.7**slots)
        pairs = (
            np.minimum(patterns, n_background) * np.minimum(patterns, n_rows) * (0.75**slots + slots / 128)
        )
        return float((12 * (np.minimum(codes, n_background) + np.minimum(codes, n_rows)) + pairs / 2).sum())

    @property
    def _is_bushy(self) -> bool:
        return len(self._paths.leaves) > _BUSHY_LEAVES * len(self._paths.ensemble.roots)

    def is_too_deep(self, background: RowSet) -> bool:
        most, size = _MOST_BUSHY_WORK if self._is_bushy else _MOST_WORK, int(background.group_sizes.sum())
        combined = combined_work(self._combined, background)
        return self._counted_work(size, size) > most or combined > _MOST_BUSHY_WORK

    def needs_kernels(self, n_background: int, n_rows: int) -> bool:
        if not isinstance(self.engine.evaluator, LeafSets):
            return False
        per_leaf = 40_000 + 10 * (n_background + n_rows) + 1000 * n_rows * self.has_link
        return (
            per_leaf * len(self._paths.leaves) + 5 * self._counted_work(n_background, n_rows)
            > _MOST_PLAIN_WORK
        )

    def values(
        self, runner: Runner, background: RowSet, sets: Sequence[RowSet]
    ) -> tuple[Floats, list[Floats]]:
        # First, as they may be refused.
        with portion(0.5 * bool(self._combined)):
            combined = [
                combined_values(self._combined, runner, background, rows, self._paths.n_players)
                for rows in (sets if self._combined else ())
            ]
        values, add = self._values(runner, background, sets), self.adder()
        for total, more in zip(values, combined, strict=False):
            total += more
        with portion(0.0):
            first = runner.each(sets[0], lambda block: add(self.engine.parts_of(block.table.take(slice(1)))))[
                0
            ]
        # One row's sums less its values, which spares predicting the whole background.
        return first[0] - values[0][0].sum(axis=0), values

    def _values(self, runner: Runner, background: RowSet, sets: Sequence[RowSet]) -> list[Floats]:
        engine, paths = self.engine, self._paths
        n_background, n_rows = int(background.group_sizes.sum()), sum(rows.count for rows in sets)
        paired_work = 6.0 * n_background * n_rows * np.sqrt(len(paths.leaves) * len(paths.ensemble.roots))
        is_small = isinstance(engine.evaluator, LeafSets)
        is_paired = paths.depths.max() > CODE_BITS or (
            self._is_bushy and paired_work < self._counted_work(n_background, n_rows)
        )
        if not (is_small or is_paired) or background.rows.n_rows < n_background:
            return self._counted(runner, background, sets)
        compute: Any = plain_values
        if not is_small:
            # Here, since loading a kernel takes a while.
            from effectlens._engines.tree.shapley.pairing import paired_values as compute
        weights, donors = weights_of(background.rows), engine.parts_of(background.rows.table)

        def values(block: Block) -> Floats:
            return compute(paths, engine.parts_of(block.table), donors, weights / weights.sum()).T

        size = None if is_small else _PAIRED_ROWS
        return [runner.stacked(rows, values, size) for rows in _in_portions(sets)]

    def _counted(self, runner: Runner, background: RowSet, sets: Sequence[RowSet]) -> list[Floats]:
        from effectlens._engines.tree.shapley.counted import Batch, Counts, batches

        def count(batch: Batch, block: Block) -> Counts:
            return batch.count(self.engine.parts_of(block.table), weights_of(block))

        def look_up(batch: Batch, counts: Counts, block: Block) -> Floats:
            return batch.values(self.engine.parts_of(block.table), counts).T

        n_rows = min(max(rows.count for rows in sets), self.engine.block_rows)
        planned, totals = batches(self._paths, int(background.group_sizes.sum()), n_rows), list[Floats]()
        for batch in _in_portions(planned):
            with portion(0.3):
                counts = runner.merged(background, partial(count, batch)).as_shares()
            for place, rows in enumerate(_in_portions(sets)):
                values = runner.stacked(rows, partial(look_up, batch, counts))
                if batch is planned[0]:
                    totals.append(values)
                else:
                    totals[place] += values
        return totals


def _in_portions(items: Sequence[Any]) -> Iterator[Any]:
    """Each has an equal part of the progress that is left."""
    for done, item in enumerate(items):
        with portion(1 / (len(items) - done)):
            yield item
