"""The flat ensemble that the kernels run on, and the one place where it is checked.

Every split, of any library, is a list of *cuts* on one column: a value goes left when it is at or below an
odd number of them. One cut is a threshold. Two enclose a category, or the zero that stands for missing. A
missing value is below no cut, so it always goes right; where the library sends it left, the children are
swapped and a cut at infinity turns the rest back.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from effectlens._models.libraries import Unsupported
from effectlens._types import Bools, Floats, Ints

# The fields of a row of `Ensemble.nodes`. FIRST and STOP bound a split's cuts, or a leaf's entries.
SOURCE, LEFT, RIGHT, FIRST, STOP = range(5)
LEAF = -1
MOST_NODES = 50_000_000
# Evaluating a tree whole costs every row all its nodes; in larger trees, walking only where rows go wins.
MOST_WHOLE_NODES = 511
_MOST_DEPTH = 10_000


@dataclass(frozen=True)
class Trees:
    """What a reader found, unchecked. Nodes are numbered across all trees."""

    n_columns: int
    # One per output.
    base: Floats
    roots: Ints
    # Per node. A leaf has a negative left child.
    left: Ints
    right: Ints
    column: Ints
    # Values at or below it go left. NaN for a split that has only extra cuts.
    threshold: Floats
    missing_left: Bools
    # Per entry: this leaf adds this value to this output.
    leaf: Ints
    output: Ints
    value: Floats
    # Per extra cut.
    extra_node: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    extra_cut: Floats = field(default_factory=lambda: np.zeros(0))
    # Whether in each tree all leaves are equally deep, and all nodes of a level split alike.
    symmetric: bool = False
    # Per node, where the library keeps it: for a leaf, how many rows it had in training.
    leaf_rows: Floats = field(default_factory=lambda: np.zeros(0))
    # The ways of calling the model in which these trees have matched it on made-up rows.
    proven: set[Any] = field(default_factory=set, init=False)
    # The last result of `flatten`, by its sources.
    flattened: dict[bytes, "Ensemble"] = field(default_factory=dict, init=False)


@dataclass(frozen=True)
class Ensemble:
    base: Floats
    roots: NDArray[np.int32]
    nodes: NDArray[np.int32]
    depth: int
    # Of any one tree.
    most_nodes: int
    # Indices into `cuts`.
    split_cuts: NDArray[np.int32]
    outputs: NDArray[np.int32]
    values: Floats
    # The model's columns that some split uses, and the user's column that each comes from, ascending.
    columns: Ints
    sources: Ints
    # The distinct cuts of `columns[k]`, ascending, are cuts[cut_bounds[k]:cut_bounds[k + 1]].
    cuts: Floats
    cut_bounds: Ints
    symmetric: bool
    leaf_rows: Floats

    @property
    def n_outputs(self) -> int:
        return len(self.base)

    def fed_by(self, source: int) -> range:
        """The places in `columns` of those that come from one of the user's columns."""
        return range(*self.sources.searchsorted([source, source + 1]))

    def cuts_of(self, place: int) -> Floats:
        return self.cuts[self.cut_bounds[place] : self.cut_bounds[place + 1]]

    def only_output(self, output: int) -> "Ensemble":
        kept = self.outputs == output
        nodes, leaves = self.nodes.copy(), self.nodes[:, SOURCE] == LEAF
        nodes[leaves, FIRST:] = bounds_of(kept)[nodes[leaves, FIRST:]]
        values = self.values[kept]
        outputs = np.zeros(len(values), np.int32)
        return replace(self, base=self.base[[output]], nodes=nodes, outputs=outputs, values=values)


def bounds_of(sizes: Any) -> Ints:
    """Where each of consecutive runs of these sizes starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.intp)])


def code_cuts(nodes: Ints, codes: Ints) -> tuple[Ints, Floats]:
    """The extra cuts that send whole-number codes left, each with the fractions above it."""
    ends, count = np.unique(np.tile(nodes, 2) << 32 | np.concatenate([codes, codes + 1]), return_counts=True)
    # Between two neighbouring codes the cuts cancel.
    ends = ends[count % 2 == 1]
    return ends >> 32, np.nextafter((ends & 0xFFFFFFFF).astype(float), -np.inf)


def require(sound: Any, what: str) -> None:
    if not sound:
        raise Unsupported(f"the model's trees are damaged ({what})")


def _all_below(indices: Ints, size: int) -> bool:
    return not len(indices) or bool(indices.min() >= 0 and indices.max() < size)


def flatten(trees: Trees, sources: Ints) -> Ensemble:
    """`sources` gives the user's column for each of the model's. Every index that comes out is in range."""
    key = sources.tobytes()
    if (ensemble := trees.flattened.get(key)) is None:
        trees.flattened.clear()
        ensemble = trees.flattened[key] = _flattened(trees, sources)
    return ensemble


def _flattened(trees: Trees, sources: Ints) -> Ensemble:
    size = len(trees.left)
    per_node = (trees.right, trees.column, trees.threshold, trees.missing_left)
    require(all(len(values) == size for values in per_node), "fields of unequal length")
    require(len(trees.leaf) == len(trees.output) == len(trees.value), "fields of unequal length")
    require(len(trees.extra_node) == len(trees.extra_cut), "fields of unequal length")
    require(_all_below(trees.leaf, size) and _all_below(trees.extra_node, size), "an unknown node")
    require(len(trees.base) and _all_below(trees.output, len(trees.base)), "an unknown output")
    require(len(sources) == trees.n_columns and _all_below(sources, 2**31), "another number of columns")
    if max(size, len(trees.value) // 10, len(trees.extra_cut)) > MOST_NODES:
        raise Unsupported(f"the model has more than {MOST_NODES:,} nodes")
    reached, depth, most_nodes = _explore(trees)
    splits = np.flatnonzero(reached & (trees.left >= 0))
    require(_all_below(trees.column[splits], trees.n_columns), "an unknown column")

    entries = np.flatnonzero((reached & (trees.left < 0))[trees.leaf] & (trees.value != 0))
    entries = entries[np.argsort(trees.leaf[entries], kind="stable")]
    values = trees.value[entries].astype(float)
    require(np.isfinite(values).all() and np.isfinite(trees.base).all(), "a leaf that is not finite")
    entry_bounds = bounds_of(np.bincount(trees.leaf[entries], minlength=size))

    used = np.flatnonzero(np.bincount(trees.column[splits], minlength=trees.n_columns))
    columns = used[np.argsort(sources[used], kind="stable")]
    owners, all_cuts = _all_cuts(trees, splits)
    split_cuts, cuts, cut_bounds = _number_cuts(all_cuts, trees.column[owners], columns, trees.n_columns)
    split_bounds = bounds_of(np.bincount(owners, minlength=size))

    nodes = np.full((size, 5), LEAF, np.int32)
    nodes[:, FIRST], nodes[:, STOP] = entry_bounds[:-1], entry_bounds[1:]
    swap, left, right = trees.missing_left[splits], trees.left[splits], trees.right[splits]
    nodes[splits] = np.column_stack(
        [
            sources[trees.column[splits]],
            np.where(swap, right, left),
            np.where(swap, left, right),
            split_bounds[splits],
            split_bounds[splits + 1],
        ]
    )
    return Ensemble(
        base=trees.base.astype(float),
        roots=trees.roots.astype(np.int32),
        nodes=nodes,
        depth=depth,
        most_nodes=most_nodes,
        split_cuts=split_cuts,
        outputs=trees.output[entries].astype(np.int32),
        values=values,
        columns=columns,
        sources=sources[columns],
        cuts=cuts,
        cut_bounds=cut_bounds,
        symmetric=trees.symmetric,
        leaf_rows=trees.leaf_rows if len(trees.leaf_rows) == size else np.zeros(size),
    )


def _explore(trees: Trees) -> tuple[Bools, int, int]:
    """The nodes that a root leads to (XGBoost keeps pruned ones), the longest path and the largest tree."""
    reached = np.zeros(len(trees.left), bool)
    level, visits, depth = trees.roots, 0, -1
    owners = np.arange(len(level))
    sizes = np.zeros(len(level), np.intp)
    while len(level):
        visits, depth = visits + len(level), depth + 1
        require(_all_below(level, len(reached)), "an unknown node")
        require(visits <= len(reached), "a node with two parents")
        if depth > _MOST_DEPTH:
            raise Unsupported(f"a tree is deeper than {_MOST_DEPTH:,} levels")
        reached[level] = True
        sizes += np.bincount(owners, minlength=len(sizes))
        is_split = trees.left[level] >= 0
        splits, owners = level[is_split], np.tile(owners[is_split], 2)
        level = np.concatenate([trees.left[splits], trees.right[splits]])
    require(visits == reached.sum(), "a node with two parents")
    return reached, max(depth, 0), int(sizes.max(initial=1))


def _all_cuts(trees: Trees, splits: Ints) -> tuple[Ints, Floats]:
    """Each cut's node, ascending, and its value."""
    is_split = np.zeros(len(trees.left), bool)
    is_split[splits] = True
    swapped, extra = splits[trees.missing_left[splits]], is_split[trees.extra_node]
    owners = np.concatenate([splits, swapped, trees.extra_node[extra]])
    cuts = np.concatenate([trees.threshold[splits], np.full(len(swapped), np.inf), trees.extra_cut[extra]])
    real = np.flatnonzero(~np.isnan(cuts))
    order = real[np.argsort(owners[real], kind="stable")]
    return owners[order], cuts[order]


def _number_cuts(
    cuts: Floats, column_of: Ints, columns: Ints, n_columns: int
) -> tuple[NDArray[np.int32], Floats, Ints]:
    """Each cut's index among the distinct ones, those, and where each column's start."""
    # A narrow type gets NumPy's radix sort.
    order = np.argsort(column_of.astype(np.min_scalar_type(n_columns)), kind="stable")
    bounds = bounds_of(np.bincount(column_of, minlength=n_columns))
    numbers = np.empty(len(cuts), np.int32)
    distinct, starts = [np.zeros(0)], [0]
    for column in columns:
        splits = order[bounds[column] : bounds[column + 1]]
        values, places = np.unique(cuts[splits], return_inverse=True)
        numbers[splits] = places + starts[-1]
        distinct.append(values)
        starts.append(starts[-1] + len(values))
    return numbers, np.concatenate(distinct), np.array(starts, np.intp)
