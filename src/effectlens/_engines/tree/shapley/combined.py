"""Trees that split on a combination of several players' labels, so that no pattern describes a leaf.

Such a tree has few players, and every coalition of them is tried. A row's *code* holds all that the tree
reads of it, each player in bits of its own, so masks mix two rows. Equal halves of codes are tried once.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from effectlens._engines.cancelling import stop_if_cancelled
from effectlens._engines.tree.shapley.paths import coalition_factors
from effectlens._models.libraries import Unsupported
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP, bounds_of
from effectlens._models.trees.model import TreeModel
from effectlens._types import Bools, Floats, Ints

# By the model's column: some rows' values, or the distinct labels of all rows, ascending.
Columns: TypeAlias = Mapping[int, Floats]
# The model's column, and its cuts.
Split: TypeAlias = tuple[int, tuple[float, ...]]

# The pairs of halves that are worked on at once, and the nanoseconds that each takes.
_PAIRS, _PAIR_WORK = 500_000, 30
_MOST_PLAYERS = 16


@dataclass(frozen=True)
class CombinedTree:
    model: TreeModel
    root: int
    # Each distinct split has a bit, which is set for a row that goes left. Those of one player come first.
    single_splits: list[Split]
    shared_splits: list[Split]
    # By node, from the root on. A leaf has any bit, and is its own child.
    bits: Ints
    children: Ints
    leaf_values: Floats
    # The columns whose labels are combined. Their fields follow the bits of the single splits.
    label_columns: list[int]
    players: Ints
    # For each single split and label column, its place in `players`.
    slots: Ints

    def _field_bounds(self, labels: Columns) -> Ints:
        """Below the fields, each player has a bit that is always set, which keeps coalitions apart."""
        widths = [len(labels[column]).bit_length() for column in self.label_columns]
        bounds = len(self.players) + bounds_of([1] * len(self.single_splits) + widths)
        if max(bounds[-1], len(self.single_splits + self.shared_splits)) > 62:
            raise Unsupported("a tree reads more of a row than one word holds")
        return bounds

    def codes(self, columns: Columns, places: Mapping[int, Ints], labels: Columns) -> Ints:
        """`places` are those of the rows' labels among the `labels`."""
        fields = [_goes_left(columns[column], cuts) for column, cuts in self.single_splits]
        fields += [places[column] for column in self.label_columns]
        codes: Any = (1 << len(self.players)) - 1
        for field, start in zip(fields, self._field_bounds(labels), strict=False):
            codes |= field << start
        return codes

    def work(self, labels: Columns, n_background: int, n_rows: int) -> float:
        """In nanoseconds, if every half occurs that could."""
        if len(self.players) > _MOST_PLAYERS:
            return np.inf
        sizes = [2] * len(self.single_splits) + [len(labels[column]) for column in self.label_columns]
        halves = np.exp(self._coalitions[:, self.slots] @ np.log(sizes))
        ours, theirs = halves.clip(max=n_rows), halves[::-1].clip(max=n_background)
        return float(_PAIR_WORK * (ours * theirs + ours[-1] + theirs[0]).sum())

    @cached_property
    def _coalitions(self) -> Bools:
        return np.arange(1 << len(self.players))[:, None] >> np.arange(len(self.players)) & 1 > 0

    def values(self, codes: Ints, background: Ints, shares: Floats, labels: Columns) -> Floats:
        """Players x rows x outputs, against the codes of a background whose `shares` add up to 1."""
        (places, codes), bounds = pd.factorize(codes), self._field_bounds(labels)
        masks = np.arange(len(self._coalitions)) | self._coalitions[:, self.slots] @ np.diff(1 << bounds)
        values = np.zeros((len(self.players), len(codes), self.leaf_values.shape[1]))
        for some in _runs(np.full(len(masks), len(codes) + len(background))):
            of_row, ours, our_bounds = _halves(codes, masks[some])
            of_donor, theirs, their_bounds = _halves(background, ~masks[some])
            weights = np.bincount(of_donor.ravel(), np.tile(shares, len(of_donor)))
            firsts, counts = np.repeat([their_bounds[:-1], np.diff(their_bounds)], np.diff(our_bounds), 1)
            worth = np.empty((len(ours), values.shape[2]))
            for run in _runs(counts):
                starts = bounds_of(counts[run])
                partners = np.arange(starts[-1]) + np.repeat(firsts[run] - starts[:-1], counts[run])
                of_pair, mixed = pd.factorize(ours[run].repeat(counts[run]) | theirs[partners])
                sums = self._predict(mixed, bounds, labels).take(of_pair, axis=0)
                worth[run] = np.add.reduceat(sums * weights[partners, None], starts[:-1])
            values += np.tensordot(coalition_factors(self._coalitions[some]).T, worth.take(of_row, axis=0), 1)
        return values.take(places, axis=1)

    def _predict(self, codes: Ints, bounds: Ints, labels: Columns) -> Floats:
        n_single = len(self.single_splits)
        places, combinations = pd.factorize(codes & -1 << bounds[n_single])
        hashes = {
            column: labels[column][(combinations & (1 << stop) - 1) >> start]
            for column, (start, stop) in zip(self.label_columns, pairwise(bounds[n_single:]), strict=True)
        }
        shared = np.zeros(len(combinations), np.int64)
        for bit, (column, cuts) in enumerate(self.shared_splits, n_single):
            shared |= _goes_left(self.model.combinations[column].values(hashes), cuts) << bit
        places, turns = pd.factorize(codes >> bounds[0] & (1 << n_single) - 1 | shared[places])
        nodes = np.zeros(len(turns), np.intp)
        for _ in range(self.model.ensemble.depth):
            nodes = self.children[nodes, turns >> self.bits[nodes] & 1]
        return self.leaf_values[nodes].take(places, axis=0)


def _goes_left(values: Floats, cuts: tuple[float, ...]) -> Any:
    return np.logical_xor.reduce([values <= cut for cut in cuts]).astype(np.int64)


def _halves(codes: Ints, masks: Ints) -> tuple[Ints, Ints, Ints]:
    """Masks x codes: places among the distinct masked codes; those; and where each mask's start."""
    places, distinct = pd.factorize((masks[:, None] & codes).ravel())
    return places.reshape(len(masks), -1), distinct, np.append(places[:: len(codes)], len(distinct))


def _runs(sizes: Ints) -> Iterator[slice]:
    firsts = np.flatnonzero(np.diff(bounds_of(sizes)[:-1] // _PAIRS, prepend=-1))
    for first, stop in pairwise([*firsts, len(sizes)]):
        stop_if_cancelled()
        yield slice(first, stop)


def shared_columns(model: TreeModel, player_of: Ints) -> set[int]:
    """The model's columns that come from several players. `player_of` is by the user's column."""
    players = player_of[model.sources]
    return {column for column, one in model.combinations.items() if np.ptp(players[list(one.inputs)])}


def combined_trees(model: TreeModel, player_of: Ints) -> list[CombinedTree]:
    """Those that split on a shared column. Each tree's nodes must follow its root, as CatBoost's do."""
    ensemble, players, shared = model.ensemble, player_of[model.sources], shared_columns(model, player_of)
    column_of_cut = ensemble.columns.repeat(np.diff(ensemble.cut_bounds))[ensemble.split_cuts].tolist()
    cuts, trees = ensemble.cuts[ensemble.split_cuts].tolist(), []
    for root, stop in pairwise([*ensemble.roots.tolist(), len(ensemble.nodes)]):
        nodes = ensemble.nodes[root:stop]
        is_leaf = nodes[:, SOURCE] == LEAF
        splits = [(column_of_cut[a], tuple(cuts[a:b])) for a, b in nodes[~is_leaf, FIRST:].tolist()]
        single = sorted({split for split in splits if split[0] not in shared})
        if not (others := sorted(set(splits).difference(single))):
            continue
        bit_of, bits = (
            {split: bit for bit, split in enumerate(single + others)},
            np.zeros(len(nodes), np.intp),
        )
        bits[~is_leaf] = [bit_of[split] for split in splits]
        children = np.where(is_leaf[:, None], np.arange(len(nodes))[:, None], nodes[:, [RIGHT, LEFT]] - root)
        leaves, values = np.flatnonzero(is_leaf), np.zeros((len(nodes), ensemble.n_outputs))
        entries = slice(nodes[leaves[0], FIRST], nodes[leaves[-1], STOP])
        owners = leaves.repeat(nodes[leaves, STOP] - nodes[leaves, FIRST])
        values[owners, ensemble.outputs[entries]] = ensemble.values[entries]
        labels = sorted({at for column, _ in others for at in model.combinations[column].inputs})
        slots = np.unique(players[[column for column, _ in single] + labels], return_inverse=True)
        trees.append(CombinedTree(model, root, single, others, bits, children, values, labels, *slots))
    return trees
