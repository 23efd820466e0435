"""The kernel that sends a tile of rows down the trees as bitsets.

At a node it holds the rows that reach it, and for each varied column on the path a *slot*: the rows that
would reach it if that column allowed. A split on the slot's own column leaves those rows alone and narrows
the slot's *probes* instead, the sets of new values that lead here. At a leaf, the slot's rows get the leaf's
value at those values. So one walk serves all columns. It checks no index: `flatten` and `Pass` do.
"""

from typing import Any, NamedTuple

from numba import boolean, float64, int32, int64

from effectlens._engines.tree import rowsets
from effectlens._engines.tree.compiling import POSITIVE, inlined, kernel, reads, writes
from effectlens._engines.tree.splits import Cuts, mark_going_left
from effectlens._engines.tree.vectors import WORD, lowest_bit, sum_where
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP

# The fields of a probe: what to add to a cut's index to find its set, the first cell that it writes, and
# the number of points on its axis.
SHIFT, CELL, POINTS = range(3)
# The fields of a frame: a node still to visit, its level, its number of slots, where the set of the shared
# axis is, and its number of rows. Then come each slot's column, where its probes' sets are, and its number.
_NODE, _LEVEL, _SLOTS, _SHARED, _COUNT = range(5)
_SOURCE, _SETS, _SLOT_COUNT = range(5, 8)
FRAME_HEAD, SLOT_FIELDS = 5, 3
# `reach` starts with two sets of scratch space. Then each frame has its node's rows, and its slots'.
SPARE_SETS = 2


class _Probes(NamedTuple):
    # The probes of the user's column c are fields[bounds[c]:bounds[c + 1]].
    bounds: Any
    fields: Any
    # Each probe's full set; then, for each level and side, the sets of the probes that a split narrowed.
    narrowed: Any
    most_per_column: int
    shared_source: int


class _Out(NamedTuple):
    numbers: Any
    cell_size: int
    per_row: bool
    weights: Any
    # Whether the frames keep their numbers of rows up to date, which is all that a leaf then needs.
    counting: bool


@inlined
def _edges(sets: Any, index: int, word: int, n_points: int) -> int:
    """One word of the points at which membership of a set changes. Before point 0 nothing is a member."""
    bits = sets[index, word]
    carried = (sets[index, word - 1] >> 63) & 1 if word else 0
    edges, left = bits ^ (bits << 1 | carried), n_points - word * WORD
    return edges if left >= WORD else edges & ((1 << left) - 1)


@inlined
def _weight(out: _Out, sets: Any, index: int, count: int) -> float:
    if out.counting:
        return float(count)
    total, words = 0.0, rowsets.occupied_words(sets, index)
    crowded = rowsets.is_crowded(sets, index, words)
    while words:
        word = lowest_bit(words)
        words &= words - 1
        bits = sets[index, word]
        if crowded:
            total += sum_where(out.weights, word * WORD, bits)
        else:
            while bits:
                total += out.weights[(word * WORD + lowest_bit(bits)) & POSITIVE]
                bits &= bits - 1
    return total


@inlined
def _add_curves(out: _Out, probes: _Probes, frame: Any, reach: Any, here: int, value: float, at: int) -> None:
    """One leaf's value."""
    weight = slot_weight = 0.0
    if out.per_row:
        rowsets.add_to_members(out.numbers, at, reach, here, value)
    else:
        weight = _weight(out, reach, here, frame[_COUNT])
        out.numbers[at] += value * weight
    for slot in range(frame[_SLOTS]):
        source, slot_set = frame[_SOURCE + SLOT_FIELDS * slot], here + 1 + slot
        if not out.per_row:
            slot_weight = _weight(out, reach, slot_set, frame[_SLOT_COUNT + SLOT_FIELDS * slot])
        first = probes.bounds[source]
        for probe in range(first, probes.bounds[source + 1]):
            narrowed = frame[_SETS + SLOT_FIELDS * slot] + probe - first
            start, n_points = at + probes.fields[probe, CELL] * out.cell_size, probes.fields[probe, POINTS]
            inside = probes.narrowed[narrowed, 0] & 1
            change = (1 - 2 * inside) * value
            # At point 0 either the slot's other rows arrive, or the leaf's own leave.
            if out.per_row:
                rowsets.differ(reach, here, slot_set, 0)
                rowsets.add_to_members(out.numbers, start, reach, here * (1 - inside), -change)
            else:
                out.numbers[start] += value * (inside * slot_weight - weight)
            for word in range((n_points + WORD - 1) >> 6):
                edges = _edges(probes.narrowed, narrowed, word, n_points) & (-1 if word else -2)
                while edges:
                    cell = start + (word * WORD + lowest_bit(edges)) * out.cell_size
                    edges &= edges - 1
                    if out.per_row:
                        rowsets.add_to_members(out.numbers, cell, reach, slot_set, change)
                    else:
                        out.numbers[cell & POSITIVE] += change * slot_weight
                    change = -change


@inlined
def _split_rows(
    rows: Cuts, counting: bool, right: Any, left: Any, reach: Any, here: int, there: int, undivided: int
) -> None:
    """Set number `undivided` of the frame, if there is one, goes whole to both sides."""
    node, n_sets = right[_NODE], right[_SLOTS] + 1
    mark_going_left(rows, node, 0, reach, 0)
    lower, upper = rows.nodes[node, LEFT], rows.nodes[node, RIGHT]
    last = counting & (rows.nodes[lower, SOURCE] == LEAF) & (rows.nodes[upper, SOURCE] == LEAF)
    for other in range(n_sets - (undivided < n_sets) if counting else 0):
        index = other + (other >= undivided)
        field = _COUNT + SLOT_FIELDS * index
        left[field] = rowsets.count_shared(reach, here + index, 0)
        right[field] -= left[field]
    if last:
        return
    if undivided < n_sets:
        rowsets.copy(reach, here + undivided, there + undivided)
    for other in range(n_sets - (undivided < n_sets)):
        index = other + (other >= undivided)
        rowsets.divide(reach, here + index, 0, there + index, here + index)


@inlined
def _split(
    rows: Cuts,
    points: Cuts,
    probes: _Probes,
    counting: bool,
    right: Any,
    left: Any,
    reach: Any,
    here: int,
    there: int,
) -> None:
    """Turn a node's frame into that of its right child, and fill the next frame for its left child."""
    node, level, n_slots = right[_NODE], right[_LEVEL], right[_SLOTS]
    source, split_slot = rows.nodes[node, SOURCE], n_slots
    for slot in range(n_slots):
        field = SLOT_FIELDS * slot
        left[_SOURCE + field], left[_SETS + field] = right[_SOURCE + field], right[_SETS + field]
        left[_SLOT_COUNT + field] = right[_SLOT_COUNT + field]
        split_slot = slot if right[_SOURCE + field] == source else split_slot
    left[_SHARED], left[_COUNT] = right[_SHARED], right[_COUNT]
    if source == probes.shared_source:
        first, stop, field = len(probes.fields) - 1, len(probes.fields), _SHARED
        for index in range(n_slots + 1):
            rowsets.copy(reach, here + index, there + index)
    else:
        first, stop, field = probes.bounds[source], probes.bounds[source + 1], SLOT_FIELDS * split_slot
        if split_slot == n_slots and first < stop:
            n_slots = right[_SLOTS] = n_slots + 1
            left[_SOURCE + field] = right[_SOURCE + field] = source
            left[_SLOT_COUNT + field] = right[_SLOT_COUNT + field] = right[_COUNT]
            right[_SETS + field] = first
            rowsets.copy(reach, here, here + n_slots)
        field += _SETS
        _split_rows(rows, counting, right, left, reach, here, there, split_slot + 1)
    if first < stop:
        to_left = len(probes.fields) + 2 * level * probes.most_per_column
        to_right = to_left + probes.most_per_column
        for index in range(stop - first):
            going = to_left + index
            mark_going_left(points, node, probes.fields[first + index, SHIFT], probes.narrowed, going)
            rowsets.divide(probes.narrowed, right[field] + index, going, going, to_right + index)
        left[field], right[field] = to_left, to_right
    left[_NODE], left[_LEVEL], left[_SLOTS] = rows.nodes[node, LEFT], level + 1, n_slots
    right[_NODE], right[_LEVEL] = rows.nodes[node, RIGHT], level + 1


@kernel(
    *(reads(int32), reads(int32, 2), reads(int32), reads(int32), reads(float64)),
    *(reads(int32), reads(int64, 2), reads(int32), reads(int64, 2), reads(int64), reads(int64, 2)),
    *(int64, int64, writes(int64, 2), writes(int64, 2), writes(int64, 2), int64, int64),
    *(boolean, reads(float64), writes(float64), int64, int64),
)
def walk(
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
    shared_source: int,
    frames: Any,
    reach: Any,
    narrowed: Any,
    most_slots: int,
    most_probes: int,
    per_row: bool,
    weights: Any,
    numbers: Any,
    n_outputs: int,
    stride: int,
) -> None:
    """Add these trees to `numbers`, which is cells x shared points x outputs x `stride`, flattened.

    The last axis holds each row, or else their weighted total. Cell 0 is the rows as they are. The first
    cell of an axis is the change from that to its first point, and each further cell the change to the next
    point. The shared axis of pairs is the last probe; it applies to all cells, and is also held as changes.
    """
    rows, points = (
        Cuts(nodes, split_cuts, row_set_of, row_sets),
        Cuts(nodes, split_cuts, probe_set_of, probe_sets),
    )
    probes = _Probes(probe_bounds, fields, narrowed, most_probes, shared_source)
    n_shared = fields[len(fields) - 1, POINTS] if shared_source >= 0 else 1
    out = _Out(numbers, n_shared * n_outputs * stride, per_row, weights, not per_row and not len(weights))
    for probe in range(len(fields)):
        rowsets.fill(narrowed, probe, fields[probe, POINTS])
    for tree in range(len(roots)):
        top = 0
        frames[0, _NODE], frames[0, _LEVEL], frames[0, _SLOTS] = roots[tree], 0, 0
        frames[0, _SHARED], frames[0, _COUNT] = len(fields) - 1, n_rows
        rowsets.fill(reach, SPARE_SETS, n_rows)
        while top >= 0:
            frame, here = frames[top], SPARE_SETS + top * (most_slots + 1)
            node = frame[_NODE]
            is_leaf = nodes[node, SOURCE] == LEAF
            if not (is_leaf and out.counting) and not rowsets.any_member(
                reach, here, here + frame[_SLOTS] + 1
            ):
                top -= 1
            elif not is_leaf:
                top += 1
                _split(
                    rows, points, probes, out.counting, frame, frames[top], reach, here, here + most_slots + 1
                )
            else:
                top -= 1
                for entry in range(nodes[node, FIRST], nodes[node, STOP]):
                    value = values[entry]
                    for word in range((n_shared + WORD - 1) >> 6):
                        edges = _edges(narrowed, frame[_SHARED], word, n_shared) if shared_source >= 0 else 1
                        while edges:
                            at = ((word * WORD + lowest_bit(edges)) * n_outputs + outputs[entry]) * stride
                            _add_curves(out, probes, frame, reach, here, value, at)
                            edges, value = edges & (edges - 1), -value
