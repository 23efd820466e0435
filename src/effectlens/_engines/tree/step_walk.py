"""The kernel for probes that give each row a new value of its own, as the steps of ALE do.

The rows go down a tree as bitsets. A small move seldom changes a row's path, so a moved row is followed only
from the split at which it parts from the real one. There two *strays* start, and go on as entries of a list:
the moved row, which gains the leaf that it reaches, and the real row, whose leaf it loses.
The kernel checks no index: `flatten` and `stepping` do.
"""

from typing import Any

from numba import boolean, float64, int32, int64, uint32, uint64

from effectlens._engines.tree import rowsets
from effectlens._engines.tree.compiling import POSITIVE, inlined, kernel, reads, writes
from effectlens._engines.tree.splits import Cuts, mark_going_left
from effectlens._engines.tree.vectors import load, lowest_bit, nonzero_words, store
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP

# A stray is its kind, then its row in this many bits. Probe p has kinds 2p (moved) and 2p + 1 (real).
_ROW_BITS = rowsets.TILE.bit_length() - 1
# The fields of a frame: a node still to visit, its level, and where its strays start and stop. The last
# field is by level and not by frame: the column that the path to the present node splits on there.
_NODE, _LEVEL, _START, _END, _PATH = range(5)
FRAME_FIELDS = 5
# The sets of `sides`: scratch space, the rows that go left, and the same for each probe of the column.
_SCRATCH, _REAL, FIRST_PROBE = range(3)


@inlined
def _look_in(sides: Any, side: int, kind: int, to_word: Any) -> None:
    """Have a kind follow one set: a stray's bit is in word `to_word[kind] + stray // 64` of all the sets."""
    to_word[kind] = side * sides.shape[1] - (kind << _ROW_BITS >> 6)


@inlined
def _divide_strays(strays: Any, sides: Any, to_word: Any, lefts: Any) -> int:
    """Move those that go left to `lefts` and count them. The others close ranks."""
    n_left = uint64(0)
    for place in range(len(strays)):
        stray = strays[place]
        lefts[n_left] = strays[uint64(place) - n_left] = stray
        word = sides[0, uint64(to_word[stray >> _ROW_BITS] + (int64(stray) >> 6))]
        n_left += uint64(word >> (int64(stray) & 63) & 1)
    return int64(n_left)


@inlined
def _add_leaf(strays: Any, to_cell: Any, signs: Any, value: float, numbers: Any) -> None:
    """`numbers` is the output's row of cell 0, and `to_cell` leads past its end to the other cells."""
    for place in range(len(strays)):
        stray = strays[place]
        kind = stray >> _ROW_BITS
        numbers[uint64(to_cell[kind] + int64(stray))] += signs[kind] * value


@inlined
def _start_strays(sides: Any, probe: int, lefts: Any, n_left: int, rights: Any, end: int) -> int:
    """Use up the scratch set: each of its rows sends one stray to either side. Returns their number."""
    count, words = 0, rowsets.occupied_words(sides, _SCRATCH)
    while words:
        # One row of each word a round: a loop over a word's rows would mispredict its end.
        while words:
            word = lowest_bit(words) & POSITIVE
            words &= words - 1
            bits = sides[_SCRATCH, word]
            sides[_SCRATCH, word] = bits & (bits - 1)
            bit = lowest_bit(bits)
            stray = (2 * probe + (sides[_REAL, word] >> bit & 1)) << _ROW_BITS | word << 6 | bit
            lefts[(n_left + count) & POSITIVE] = stray
            rights[(end + count) & POSITIVE] = stray ^ rowsets.TILE
            count += 1
        words = rowsets.occupied_words(sides, _SCRATCH)
    return count


@inlined
def _mark_parting(
    sides: Any, side: int, reach: Any, here: int, before: tuple[Any, int], parted: Any, now: int
) -> bool:
    """Make the scratch set the rows that part here, and `parted[now]` those that have parted so far."""
    found = 0
    for word in rowsets.chunks(sides):
        earlier = load(*before, word)
        so_far = earlier | (load(sides, _REAL, word) ^ load(sides, side, word))
        parting = load(reach, here, word) & (so_far ^ earlier)
        store(parted, now, word, so_far)
        store(sides, _SCRATCH, word, parting)
        found |= nonzero_words(parting)
    return found != 0


@kernel(
    *(reads(int32), reads(int32, 2), reads(int32), reads(int32), reads(float64)),
    *(reads(int32), reads(int64, 2), reads(int32), reads(int64, 2)),
    *(reads(int64), reads(int64), writes(int64, 2), reads(int64), reads(float64)),
    *(writes(int64, 2), writes(int64, 2), writes(int64, 2), writes(int64, 2)),
    *(writes(int64), writes(int64), writes(float64), writes(uint32), writes(uint32)),
    *(boolean, writes(float64, 3)),
)
def walk_steps(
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
    shifts: Any,
    left_out: Any,
    cells: Any,
    probe_signs: Any,
    frames: Any,
    reach: Any,
    sides: Any,
    parted: Any,
    to_word: Any,
    to_cell: Any,
    signs: Any,
    strays: Any,
    lefts: Any,
    whole: bool,
    out: Any,
) -> None:
    """Add these trees to `out`, which is cells x outputs x rows.

    A probe's cell gets its change from the real row, times its sign. If `whole`, cell 0 gets the real rows.
    The probes of the user's column c are probe_bounds[c]:probe_bounds[c + 1], two for each step.
    """
    rows = Cuts(nodes, split_cuts, row_set_of, row_sets)
    moved = Cuts(nodes, split_cuts, probe_set_of, probe_sets)
    most_probes, n_rows = len(sides) - FIRST_PROBE, out.shape[2]
    for kind in range(len(to_word)):
        _look_in(sides, _REAL, kind, to_word)
        to_cell[kind] = cells[kind >> 1] * out.shape[1] * n_rows - (kind << _ROW_BITS)
        signs[kind] = probe_signs[kind >> 1] * (1 - 2 * (kind & 1))
    for tree in range(len(roots)):
        top = 0
        frames[0, _NODE], frames[0, _LEVEL], frames[0, _START], frames[0, _END] = roots[tree], 0, 0, 0
        rowsets.fill(reach, 0, n_rows)
        while top >= 0:
            node, level = frames[top, _NODE], frames[top, _LEVEL]
            start, end, source = frames[top, _START], frames[top, _END], nodes[node, SOURCE]
            if source == LEAF:
                for entry in range(nodes[node, FIRST], nodes[node, STOP]):
                    value, numbers = values[entry], out[0, outputs[entry]]
                    if whole:
                        rowsets.add_to_members(numbers, 0, reach, top, value)
                    _add_leaf(strays[start:end], to_cell, signs, value, numbers)
                top -= 1
                continue
            if start == end and not rowsets.any_member(reach, top, top + 1):
                top -= 1
                continue
            first, stop = probe_bounds[source], probe_bounds[source + 1]
            mark_going_left(rows, node, 0, sides, _REAL)
            for probe in range(first, stop):
                _look_in(sides, FIRST_PROBE + probe - first, 2 * probe, to_word)
                mark_going_left(moved, node, shifts[probe], sides, FIRST_PROBE + probe - first)
            n_left = _divide_strays(strays[start:end], sides, to_word, lefts)
            end -= n_left
            above = -1
            for earlier in range(level):
                above = earlier if frames[earlier, _PATH] == source else above
            frames[level, _PATH] = source
            for index in range(stop - first):
                _look_in(sides, _REAL, 2 * (first + index), to_word)
                before = (
                    (left_out, (first + index) >> 1) if above < 0 else (parted, above * most_probes + index)
                )
                now = level * most_probes + index
                if _mark_parting(sides, FIRST_PROBE + index, reach, top, before, parted, now):
                    count = _start_strays(sides, first + index, lefts, n_left, strays, end)
                    n_left, end = n_left + count, end + count
            copied = strays[end : end + n_left]
            for place in range(n_left):
                copied[place] = lefts[place]
            for word in rowsets.chunks(reach):
                members = load(reach, top, word)
                going = members & load(sides, _REAL, word)
                store(reach, top + 1, word, going)
                store(reach, top, word, members ^ going)
            frames[top, _NODE], frames[top, _LEVEL], frames[top, _END] = nodes[node, RIGHT], level + 1, end
            top += 1
            frames[top, _NODE], frames[top, _LEVEL] = nodes[node, LEFT], level + 1
            frames[top, _START], frames[top, _END] = end, end + n_left
