"""The kernel for each row's own curves, in trees that are small enough to evaluate whole.

Every subtree's value is worked out for all rows at once, by blending those of its two children. Where the
next point of an axis takes the other side of a split, the rows that reach that split then jump by the
difference between its subtrees. A tree is first written down as a list of such blends and jumps, which then
runs on 64 rows at a time, in the processor's nearest cache. `flatten` and `Pass` answer for the indices.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float64, int32, int64

from effectlens._engines.tree import rowsets
from effectlens._engines.tree.compiling import inlined, kernel, reads, writes
from effectlens._engines.tree.splits import Cuts, mark_going_left
from effectlens._engines.tree.vectors import LANES, WORD, add_difference, blend, lowest_bit
from effectlens._engines.tree.walk import CELL, POINTS, SHIFT
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP

# A tree's nodes are listed so that a left child follows its parent. The fields: the ensemble's node, its
# source, the right child, the end of its subtree, the next split on the same source, the varied source if the
# subtree splits on it, and where its value is in `pool`: as the rows are, and at one point of the axis.
_NODE, _SOURCE, _RIGHT, _END, _NEXT, _VARIES, _REAL, _MOVED = range(8)
# A blend or a jump: two places in `pool`, a set of rows, and where the result goes.
_ONE, _OTHER, _ROWS, _TARGET = range(4)
_BLENDS, _JUMPS = range(2)
_MOST_JUMPS = 128
# Each listed node has three sets of rows: those that go left, that reach it, and that would if the varied
# column allowed. Then comes a set for each jump. Of points it has the first two.
_GOING_LEFT, _REACHING, _ALLOWED = range(3)


class _Tree(NamedTuple):
    listed: Any
    size: int
    sets: Any
    points: Any
    # Blends and jumps, and how many there are of each.
    steps: Any
    counts: Any
    # 0, and LANES copies of each leaf's value, come before the blends' results.
    first_blend: int


def scratch_space(most_nodes: int, n_sources: int, n_rows: int, n_points: int) -> list[Any]:
    # The real rows' blends, as many again for each end of a jump, and room for some more.
    most_blends = 2 * most_nodes + _MOST_JUMPS
    return [
        np.empty((most_nodes, _MOVED + 1), np.int64),
        rowsets.new_sets(3 * most_nodes + _MOST_JUMPS, n_rows),
        rowsets.new_sets(2 * most_nodes, n_points),
        np.empty((2, most_blends, _TARGET + 1), np.int64),
        np.empty(2, np.int64),
        np.full(n_sources, most_nodes, np.int64),
        rowsets.new_zeros(LANES * (1 + most_nodes) + WORD * most_blends),
    ]


@inlined
def _list_nodes(nodes: Any, root: int, listed: Any) -> int:
    # The splits whose right child is still to come are stacked in the field _MOVED.
    node, size, waiting = root, 0, 0
    while True:
        listed[size, _NODE], listed[size, _SOURCE], listed[size, _VARIES] = node, nodes[node, SOURCE], LEAF
        size += 1
        if nodes[node, SOURCE] != LEAF:
            listed[waiting, _MOVED], node, waiting = size - 1, int64(nodes[node, LEFT]), waiting + 1
        elif waiting:
            waiting -= 1
            parent = listed[waiting, _MOVED]
            listed[parent, _RIGHT], node = size, int64(nodes[listed[parent, _NODE], RIGHT])
        else:
            return size


@inlined
def _note(tree: _Tree, kind: int, one: int, other: int, rows: int, target: int) -> None:
    step = tree.steps[kind, tree.counts[kind]]
    step[_ONE], step[_OTHER], step[_ROWS], step[_TARGET] = one, other, rows, target
    tree.counts[kind] += 1


@inlined
def _note_blend(tree: _Tree, place: int, left: int, right: int) -> int:
    target = tree.first_blend + WORD * tree.counts[_BLENDS]
    _note(tree, _BLENDS, left, right, 3 * place + _GOING_LEFT, target)
    return target


@inlined
def _note_real_rows(tree: _Tree, rows: Cuts, n_rows: int, firsts: Any) -> None:
    """`firsts` gets each source's first split, and must hold a place past the end for all."""
    listed = tree.listed
    rowsets.fill(tree.sets, _REACHING, n_rows)
    for place in range(tree.size):
        if listed[place, _SOURCE] != LEAF:
            here, right = 3 * place, 3 * listed[place, _RIGHT]
            mark_going_left(rows, listed[place, _NODE], 0, tree.sets, here + _GOING_LEFT)
            rowsets.divide(
                tree.sets, here + _REACHING, here + _GOING_LEFT, here + 3 + _REACHING, right + _REACHING
            )
    for place in range(tree.size - 1, -1, -1):
        if listed[place, _SOURCE] == LEAF:
            listed[place, _END], listed[place, _REAL] = place + 1, LANES * (1 + place)
        else:
            right, source = listed[place, _RIGHT], listed[place, _SOURCE]
            listed[place, _NEXT], firsts[source] = firsts[source], place
            listed[place, _END] = listed[right, _END]
            listed[place, _REAL] = _note_blend(tree, place, listed[place + 1, _REAL], listed[right, _REAL])


@inlined
def _mark_varied(tree: _Tree, moved: Cuts, source: int, first: int, probe: Any) -> None:
    """Which subtrees split on the column, and the rows and points that lead to those."""
    listed, sets, points = tree.listed, tree.sets, tree.points
    rowsets.copy(sets, _REACHING, _ALLOWED)
    rowsets.fill(points, _REACHING, probe[POINTS])
    place, coming = 0, first
    while coming < tree.size:
        if listed[place, _END] <= coming:
            place = listed[place, _END]
            continue
        listed[place, _VARIES] = source
        left, right = place + 1, listed[place, _RIGHT]
        rows, reaching = 3 * place + _ALLOWED, 2 * place + _REACHING
        if place == coming:
            going, coming = 2 * place + _GOING_LEFT, listed[place, _NEXT]
            mark_going_left(moved, listed[place, _NODE], probe[SHIFT], points, going)
            rowsets.divide(points, reaching, going, 2 * left + _REACHING, 2 * right + _REACHING)
            for child in (left, right):
                rowsets.copy(sets, rows, 3 * child + _ALLOWED)
        else:
            rowsets.divide(sets, rows, 3 * place + _GOING_LEFT, 3 * left + _ALLOWED, 3 * right + _ALLOWED)
            for child in (left, right):
                rowsets.copy(points, reaching, 2 * child + _REACHING)
        place = left


@inlined
def _has(tree: _Tree, place: int, kind: int, point: int) -> int:
    return tree.points[2 * place + kind, point >> 6] >> (point & 63) & 1


@inlined
def _note_subtree(tree: _Tree, top: int, source: int, point: int) -> int:
    """Where a subtree's value will be, with the varied column at a point that leads to it."""
    listed = tree.listed
    if listed[top, _VARIES] != source:
        return listed[top, _REAL]
    for place in range(listed[top, _END] - 1, top - 1, -1):
        value = listed[place, _REAL]
        if listed[place, _VARIES] == source and _has(tree, place, _REACHING, point):
            left, right = listed[place + 1, _MOVED], listed[listed[place, _RIGHT], _MOVED]
            if listed[place, _SOURCE] == source:
                value = left if _has(tree, place, _GOING_LEFT, point) else right
            else:
                value = _note_blend(tree, place, left, right)
        listed[place, _MOVED] = value
    return listed[top, _MOVED]


@inlined
def _note_jump(tree: _Tree, place: int, point: int, target: int) -> None:
    """To a point from the one before it; to point 0 from the rows as they are."""
    listed, source = tree.listed, tree.listed[place, _SOURCE]
    taken, other = place + 1, listed[place, _RIGHT]
    if not _has(tree, place, _GOING_LEFT, point):
        taken, other = other, taken
    after = _note_subtree(tree, taken, source, point)
    before = _note_subtree(tree, other, source, point - 1) if point else listed[other, _REAL]
    rows = 3 * len(listed) + tree.counts[_JUMPS]
    rowsets.copy(tree.sets, 3 * place + _ALLOWED if point else 3 * other + _REACHING, rows)
    _note(tree, _JUMPS, after, before, rows, target)


@inlined
def _jumping_points(tree: _Tree, place: int, word: int) -> int:
    """One word of the points that reach a split and take another side than the one before, which does too."""
    going, reaching = tree.points[2 * place + _GOING_LEFT], tree.points[2 * place + _REACHING]
    went = going[word] << 1 | (going[word - 1] >> 63 & 1 if word else ~going[0] & 1)
    reached = reaching[word] << 1 | (reaching[word - 1] >> 63 & 1 if word else 1)
    return (going[word] ^ went) & reaching[word] & reached


@kernel(
    *(reads(int32, 2), reads(int32), reads(float64), reads(int64, 2), reads(int64, 2)),
    *(reads(int64, 2), reads(int64, 2), int64, writes(float64), writes(float64), int64),
)
def _run(
    nodes: Any,
    outputs: Any,
    values: Any,
    listed: Any,
    sets: Any,
    blends: Any,
    jumps: Any,
    first_blend: int,
    pool: Any,
    numbers: Any,
    stride: int,
) -> None:
    """Carry out what was noted, for each output that the tree adds to."""
    lowest, highest = 2**31, -1
    for place in range(len(listed)):
        node = listed[place, _NODE]
        for entry in range(nodes[node, FIRST], nodes[node, STOP] * (listed[place, _SOURCE] == LEAF)):
            lowest, highest = min(lowest, outputs[entry]), max(highest, outputs[entry])
    for output in range(lowest, highest + 1):
        for place in range(len(listed)):
            node, value = listed[place, _NODE], 0.0
            for entry in range(nodes[node, FIRST], nodes[node, STOP] * (listed[place, _SOURCE] == LEAF)):
                value += values[entry] * (outputs[entry] == output)
            for lane in range(LANES):
                pool[LANES * (1 + place) + lane] = value
        for word in range(stride // WORD):
            for step in blends:
                rows = sets[step[_ROWS], word]
                blend(pool, step[_TARGET], pool, step[_ONE], step[_OTHER], first_blend, rows)
            for step in jumps:
                target, rows = step[_TARGET] + output * stride + word * WORD, sets[step[_ROWS], word]
                add_difference(numbers, target, pool, step[_ONE], step[_OTHER], first_blend, rows)


@kernel(
    *(reads(int32), reads(int32, 2), reads(int32), reads(int32), reads(float64)),
    *(reads(int32), reads(int64, 2), reads(int32), reads(int64, 2), reads(int64), reads(int64, 2), int64),
    *(writes(int64, 2), writes(int64, 2), writes(int64, 2), writes(int64, 3), writes(int64), writes(int64)),
    *(writes(float64), writes(float64), int64, int64),
)
def add_jumps(
    roots: Any,
    nodes: Any,
    split_cuts: Any,
    outputs: Any,
    values: Any,
    row_set_of: Any,
    row_sets: Any,
    probe_set_of: Any,
    probe_sets: Any,
    probe_bounds: Any,
    fields: Any,
    n_rows: int,
    listed: Any,
    sets: Any,
    points: Any,
    steps: Any,
    counts: Any,
    firsts: Any,
    pool: Any,
    numbers: Any,
    n_outputs: int,
    stride: int,
) -> None:
    """What `walk` adds to `numbers` for each row, when there is no shared axis."""
    rows = Cuts(nodes, split_cuts, row_set_of, row_sets)
    moved = Cuts(nodes, split_cuts, probe_set_of, probe_sets)
    for root in roots:
        size = _list_nodes(nodes, int64(root), listed)
        tree = _Tree(listed, size, sets, points, steps, counts, LANES * (1 + len(listed)))
        counts[_BLENDS] = counts[_JUMPS] = 0
        _note_real_rows(tree, rows, n_rows, firsts)
        _note(tree, _JUMPS, listed[0, _REAL], 0, _REACHING, 0)
        real_blends = counts[_BLENDS]
        given, into = (nodes, outputs, values, listed[:size], sets), (tree.first_blend, pool, numbers, stride)
        for first in range(size):
            source = listed[first, _SOURCE]
            if source == LEAF or firsts[source] != first:
                continue
            firsts[source] = len(listed)
            for probe in range(probe_bounds[source], probe_bounds[source + 1]):
                _mark_varied(tree, moved, source, first, fields[probe])
                place = first
                while place < size:
                    for word in range((fields[probe, POINTS] + WORD - 1) >> 6):
                        jumping = _jumping_points(tree, place, word)
                        while jumping:
                            if counts[_JUMPS] == _MOST_JUMPS or counts[_BLENDS] + size > steps.shape[1]:
                                _run(*given, steps[0, : counts[0]], steps[1, : counts[1]], *into)
                                counts[_BLENDS], counts[_JUMPS] = real_blends, 0
                            point, jumping = word * WORD + lowest_bit(jumping), jumping & (jumping - 1)
                            _note_jump(tree, place, point, (fields[probe, CELL] + point) * n_outputs * stride)
                    place = listed[place, _NEXT]
        _run(*given, steps[0, : counts[0]], steps[1, : counts[1]], *into)
