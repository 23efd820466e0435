"""The compiled loops. They check no index: `flatten` and `Pass` answer for that.

`walk` sends a tile of rows down each tree as bitsets. At a node it holds the rows that reach it, and for
each varied column on the path a *slot*: the rows that would reach it if that column allowed. A split on the
slot's own column leaves those rows alone and narrows the slot's *probes* instead, the sets of new values that
lead here. At a leaf, the slot's rows get the leaf's value at those values. One walk serves all columns.
"""

from typing import Any

from numba import boolean, float64, int32, int64

from effectlens._engines.tree.compiling import inlined, kernel, reads, writes
from effectlens._engines.tree.rowsets import (
    WORD,
    WORDS,
    add_where,
    bit_count,
    load,
    lowest_bit,
    no_rows,
    occupied_words,
    size,
    store,
    sum_where,
)
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP

# The fields of a probe: what to add to a cut's index to find its set, the first cell that it writes, and
# the number of points on its axis. With PER_ROW points, it holds one new value for each row.
SHIFT, CELL, POINTS = range(3)
PER_ROW = 0
# The fields of a frame: a node still to visit, its level, its number of slots, and where the set of the
# shared axis is. Then come each slot's column and where its probes' sets are.
_NODE, _LEVEL, _SLOTS, _SHARED = range(4)
FRAME_HEAD = 4
SPARE_SETS = 2
_RANK_CHUNK = 256
# Masking an index with this spares numba's test for negative ones.
_POSITIVE = 2**31 - 1


@kernel(reads(float64), reads(float64), writes(int32))
def rank(values: Any, cuts: Any, ranks: Any) -> None:
    """How many cuts each value exceeds; NaN exceeds all. A binary search of many values in step."""
    for start in range(0, len(values), _RANK_CHUNK):
        own, found = values[start : start + _RANK_CHUNK], ranks[start : start + _RANK_CHUNK]
        for row in range(len(own)):
            found[row] = 0
        remaining = len(cuts) + 1
        while remaining > 1:
            half = remaining // 2
            pivots = cuts[half - 1 :]
            for row in range(len(own)):
                found[row] += half * (not own[row] <= pivots[found[row] & _POSITIVE])
            remaining -= half


@kernel(reads(int32, 2), int64, int64, reads(int64), writes(int32), writes(int64, 2))
def index_rows(ranks: Any, start: int, stop: int, cut_bounds: Any, set_of: Any, sets: Any) -> None:
    """Make `sets[set_of[cut]]` the rows of start:stop that are at or below each cut.

    Cuts with no row between them share a set, so a column takes no more sets than there are rows.
    """
    store(sets, 0, no_rows())
    used = 0
    for column in range(len(ranks)):
        own, places = ranks[column, start:stop], set_of[cut_bounds[column] : cut_bounds[column + 1]]
        for cut in range(len(places)):
            places[cut] = 0
        for row in range(len(own)):
            if own[row] < len(places):
                places[own[row]] = 1
        first, latest = used + 1, 0
        for cut in range(len(places)):
            if places[cut]:
                used = latest = used + 1
                store(sets, used, no_rows())
            places[cut] = latest
        for row in range(len(own)):
            if own[row] < len(places):
                sets[places[own[row]], row >> 6] |= 1 << (row & 63)
        below = no_rows()
        for place in range(first, used + 1):
            below = below ^ load(sets, place)
            store(sets, place, below)


@inlined
def _going_left(node: Any, nodes: Any, split_cuts: Any, shift: Any, set_of: Any, sets: Any) -> Any:
    rows = no_rows()
    for cut in range(nodes[node, FIRST], nodes[node, STOP]):
        rows = rows ^ load(sets, set_of[shift + split_cuts[cut]])
    return rows


@inlined
def _weight(sets: Any, index: Any, weights: Any) -> Any:
    if not len(weights):
        return float(size(load(sets, index)))
    total, words = 0.0, occupied_words(load(sets, index))
    while words:
        word = lowest_bit(words)
        words &= words - 1
        total += sum_where(weights, word * WORD, sets[index, word])
    return total


@inlined
def _add(out: Any, start: Any, sets: Any, index: Any, value: Any) -> None:
    """Add `value` to `out[start + row]` for the rows of a set."""
    rows = load(sets, index)
    words = occupied_words(rows)
    crowded = 2 * size(rows) > 3 * bit_count(words)
    while words:
        word = lowest_bit(words)
        words &= words - 1
        bits = sets[index, word]
        if crowded:
            add_where(out, start + word * WORD, bits, value)
        else:
            while bits:
                out[(start + word * WORD + lowest_bit(bits)) & _POSITIVE] += value
                bits &= bits - 1


@inlined
def _add_move(out: Any, start: Any, reach: Any, here: Any, moved: Any, spare: Any, value: Any) -> None:
    """Add `value` for the rows that are in `moved` but not here, and take it from those that left."""
    changed = moved ^ load(reach, here)
    store(reach, spare, changed)
    words = occupied_words(changed)
    while words:
        word = lowest_bit(words)
        bits = reach[spare, word]
        bit, rest = lowest_bit(bits), bits & (bits - 1)
        reach[spare, word] = rest
        words &= words - (rest == 0)
        sign = 1 - 2 * (reach[here, word] >> bit & 1)
        out[(start + word * WORD + bit) & _POSITIVE] += sign * value


@inlined
def _edges(sets: Any, index: Any, word: Any, n_points: Any) -> Any:
    """One word of the points at which membership of a set changes. Before point 0 nothing is a member."""
    bits = sets[index, word]
    carried = (sets[index, word - 1] >> 63) & 1 if word else 0
    edges, left = bits ^ (bits << 1 | carried), n_points - word * WORD
    return edges if left >= WORD else edges & ((1 << left) - 1)


@kernel(
    *(reads(int32), reads(int32, 2), reads(int32), reads(int32), reads(float64)),
    *(reads(int32), reads(int64, 2), reads(int32), reads(int64, 2)),
    *(reads(int64), reads(int64, 2), int64, int64, int64),
    *(writes(int64, 2), writes(int64, 2), writes(int64, 2), int64, int64),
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
    probes: Any,
    shared_source: int,
    shared_probe: int,
    n_rows: int,
    frames: Any,
    reach: Any,
    narrowed: Any,
    most_slots: int,
    most_probes: int,
    per_row: bool,
    weights: Any,
    out: Any,
    n_outputs: int,
    stride: int,
) -> None:
    """Add these trees to `out`, which is cells x shared points x outputs x `stride`, flattened.

    The last axis holds each row, or else their weighted total. Cell 0 is the rows as they are. A probe's
    first cell is the change from that to its first point, and each further cell the change to the next
    point. The shared axis, the second of a pair, is set for all cells, and also held as changes.
    """
    n_shared = probes[shared_probe, POINTS] if shared_source >= 0 else 1
    cell_size = n_shared * n_outputs * stride
    # reach: two spare sets, then per frame the rows that reach its node, and its slots.
    everyone, scratch, frame_size = 0, 1, most_slots + 1
    # narrowed: the full set of each probe, one spare, then per level and side the probes' sets there.
    spare = len(probes)
    for index in range(spare + 1):
        count = n_rows if index == spare or probes[index, POINTS] == PER_ROW else probes[index, POINTS]
        for word in range(WORDS):
            left = count - word * WORD
            narrowed[index, word] = -1 if left >= WORD else (1 << left) - 1 if left > 0 else 0
    store(reach, everyone, load(narrowed, spare))

    for tree in range(len(roots)):
        top = 0
        frames[0, _NODE], frames[0, _LEVEL], frames[0, _SLOTS] = roots[tree], 0, 0
        frames[0, _SHARED] = shared_probe
        store(reach, SPARE_SETS, load(reach, everyone))
        while top >= 0:
            node, n_slots, here = frames[top, _NODE], frames[top, _SLOTS], SPARE_SETS + top * frame_size
            source, empty = nodes[node, SOURCE], 0
            while empty <= n_slots and not occupied_words(load(reach, here + empty)):
                empty += 1
            if empty > n_slots:
                top -= 1
            elif source == LEAF:
                weight = 0.0 if per_row else _weight(reach, here, weights)
                for entry in range(nodes[node, FIRST], nodes[node, STOP]):
                    value = -values[entry]
                    for shared_word in range((n_shared + WORD - 1) >> 6):
                        shared_edges = 1
                        if shared_source >= 0:
                            shared_edges = _edges(narrowed, frames[top, _SHARED], shared_word, n_shared)
                        while shared_edges:
                            shared_point = shared_word * WORD + lowest_bit(shared_edges)
                            shared_edges &= shared_edges - 1
                            value = -value
                            origin = (shared_point * n_outputs + outputs[entry]) * stride
                            if per_row:
                                _add(out, origin, reach, here, value)
                            else:
                                out[origin] += value * weight
                            for slot in range(n_slots):
                                own, field = here + 1 + slot, FRAME_HEAD + 2 * slot
                                first = probe_bounds[frames[top, field]]
                                for probe in range(first, probe_bounds[frames[top, field] + 1]):
                                    at = frames[top, field + 1] + probe - first
                                    start = origin + probes[probe, CELL] * cell_size
                                    n_points = probes[probe, POINTS]
                                    if n_points == PER_ROW:
                                        moved = load(reach, own) & load(narrowed, at)
                                        _add_move(out, start, reach, here, moved, scratch, value)
                                        continue
                                    inside = narrowed[at, 0] & 1
                                    step = -value if inside else value
                                    own_weight = 0.0
                                    if not per_row:
                                        own_weight = _weight(reach, own, weights)
                                        out[start] += value * (inside * own_weight - weight)
                                    else:
                                        rows = load(reach, here)
                                        store(reach, scratch, rows ^ load(reach, own) if inside else rows)
                                        _add(out, start, reach, scratch, -step)
                                    for word in range((n_points + WORD - 1) >> 6):
                                        edges = _edges(narrowed, at, word, n_points) & (-1 if word else -2)
                                        while edges:
                                            cell = start + (word * WORD + lowest_bit(edges)) * cell_size
                                            edges &= edges - 1
                                            if per_row:
                                                _add(out, cell, reach, own, step)
                                            else:
                                                out[cell] += step * own_weight
                                            step = -step
                top -= 1
            else:
                # The left child gets a new frame, and the right one takes over this frame.
                level, there = frames[top, _LEVEL], here + frame_size
                own_slot = -1
                for slot in range(n_slots):
                    field = FRAME_HEAD + 2 * slot
                    frames[top + 1, field] = frames[top, field]
                    frames[top + 1, field + 1] = frames[top, field + 1]
                    own_slot = slot if frames[top, field] == source else own_slot
                frames[top + 1, _SHARED] = frames[top, _SHARED]
                first, stop, field = probe_bounds[source], probe_bounds[source + 1], _SHARED
                if source == shared_source:
                    first, stop = shared_probe, shared_probe + 1
                    for index in range(n_slots + 1):
                        store(reach, there + index, load(reach, here + index))
                else:
                    if own_slot < 0 and first < stop:
                        own_slot, field = n_slots, FRAME_HEAD + 2 * n_slots
                        frames[top, field], frames[top + 1, field] = source, source
                        frames[top, field + 1] = first
                        store(reach, here + 1 + own_slot, load(reach, here))
                        n_slots += 1
                    field = FRAME_HEAD + 2 * own_slot + 1
                    going = _going_left(node, nodes, split_cuts, 0, row_set_of, row_sets)
                    for index in range(n_slots + 1):
                        rows = load(reach, here + index)
                        if index and index == own_slot + 1:
                            store(reach, there + index, rows)
                        else:
                            store(reach, there + index, rows & going)
                            store(reach, here + index, rows ^ (rows & going))
                if first < stop:
                    target = spare + 1 + 2 * level * most_probes
                    for probe in range(first, stop):
                        points = load(narrowed, frames[top, field] + probe - first)
                        shift = probes[probe, SHIFT]
                        going = points & _going_left(node, nodes, split_cuts, shift, probe_set_of, probe_sets)
                        store(narrowed, target + probe - first, going)
                        store(narrowed, target + most_probes + probe - first, points ^ going)
                    frames[top + 1, field], frames[top, field] = target, target + most_probes
                frames[top + 1, _NODE], frames[top, _NODE] = nodes[node, LEFT], nodes[node, RIGHT]
                frames[top + 1, _LEVEL], frames[top, _LEVEL] = level + 1, level + 1
                frames[top + 1, _SLOTS], frames[top, _SLOTS] = n_slots, n_slots
                top += 1


@inlined
def _add_to(target: Any, terms: Any) -> None:
    for index in range(len(target)):
        target[index] += terms[index]


@kernel(writes(float64, 3), int64, int64)
def accumulate(changes: Any, first: int, n_points: int) -> None:
    """Turn some cells of `walk`'s result (cells x shared points x the rest) from changes into values.

    Cell 0 must come first; after it, the cells of one probe.
    """
    for cell in range(first, first + n_points):
        for point in range(1, changes.shape[1]):
            _add_to(changes[cell, point], changes[cell, point - 1])
        for point in range(changes.shape[1] if cell else 0):
            _add_to(changes[cell, point], changes[0 if cell == first else cell - 1, point])
