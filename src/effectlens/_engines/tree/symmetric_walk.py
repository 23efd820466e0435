"""`walk_steps` for symmetric trees, whose nodes of one level all split alike.

A leaf is then a number with a bit for each level, and a moved row's leaf is the real one with some bits
flipped: no row has to be followed from node to node. A tree has at most 16 levels.
"""

from typing import Any

from numba import boolean, float64, int32, int64, uint16

from effectlens._engines.tree import rowsets
from effectlens._engines.tree.compiling import POSITIVE, inlined, kernel, reads, writes
from effectlens._engines.tree.splits import Cuts, mark_going_left
from effectlens._engines.tree.vectors import WORD, add_where, load, lowest_bit, store
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP


@inlined
def _list_leaves(nodes: Any, root: int, path: Any, leaves: Any) -> int:
    """`path` gets a node of each level, and `leaves` go by number: bit d is for going left at level d."""
    depth, leaves[0] = 0, root
    while nodes[leaves[0], SOURCE] != LEAF:
        path[depth] = leaves[0]
        for number in range(1 << depth):
            node = leaves[number]
            leaves[number], leaves[number + (1 << depth)] = nodes[node, RIGHT], nodes[node, LEFT]
        depth += 1
    return depth


@inlined
def _number_leaves(sides: Any, depth: int, numbers: Any) -> None:
    """Each row's leaf, from the sets of the rows that go left at each level."""
    for row in range(len(numbers)):
        numbers[row] = 0
    for level in range(depth):
        for word in range(sides.shape[1]):
            add_where(numbers, word * WORD, sides[level, word], uint16(1 << level))


@inlined
def _list_members(sets: Any, index: int, members: Any) -> int:
    """Use up a set. One member of each word a round: a loop over a word's would mispredict its end."""
    count, words = 0, rowsets.occupied_words(sets, index)
    while words:
        while words:
            word = lowest_bit(words) & POSITIVE
            words &= words - 1
            bits = sets[index, word]
            sets[index, word] = bits & (bits - 1)
            members[count & POSITIVE] = word << 6 | lowest_bit(bits)
            count += 1
        words = rowsets.occupied_words(sets, index)
    return count


@kernel(
    *(reads(int32), reads(int32, 2), reads(int32), reads(int32), reads(float64)),
    *(reads(int32), reads(int64, 2), reads(int32), reads(int64, 2)),
    *(reads(int64), reads(int64), reads(int64, 2), reads(int64), reads(float64)),
    *(writes(int64), writes(int64), writes(float64, 2), writes(int64, 2), writes(uint16, 2)),
    *(boolean, writes(float64, 3)),
)
def walk_symmetric(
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
    signs: Any,
    path: Any,
    leaves: Any,
    table: Any,
    sides: Any,
    lists: Any,
    whole: bool,
    out: Any,
) -> None:
    """`sides` has two sets a level and one more; `lists` is 3 x the members that a set can hold."""
    rows = Cuts(nodes, split_cuts, row_set_of, row_sets)
    moved = Cuts(nodes, split_cuts, probe_set_of, probe_sets)
    real, members, reached, parting = lists[0], lists[1], lists[2], len(sides) - 1
    for root in roots:
        depth = _list_leaves(nodes, root, path, leaves)
        for number in range(1 << depth):
            for output in range(len(table)):
                table[output, number] = 0.0
            for entry in range(nodes[leaves[number], FIRST], nodes[leaves[number], STOP]):
                table[outputs[entry], number] += values[entry]
        for level in range(depth):
            mark_going_left(rows, path[level], 0, sides, level)
        _number_leaves(sides, depth, real)
        for output in range(len(table) if whole else 0):
            for row in range(out.shape[2]):
                out[0, output, row] += table[output, real[row]]
        done = 0
        for first in range(depth):
            if done >> first & 1:
                continue
            source, levels = nodes[path[first], SOURCE], 0
            for level in range(first, depth):
                levels |= int64(nodes[path[level], SOURCE] == source) << level
            done |= levels
            for probe in range(probe_bounds[source], probe_bounds[source + 1]):
                rowsets.clear(sides, parting)
                for level in range(first, depth):
                    if levels >> level & 1:
                        mark_going_left(moved, path[level], shifts[probe], sides, depth + level)
                        for word in rowsets.chunks(sides):
                            flipped = load(sides, level, word) ^ load(sides, depth + level, word)
                            flipped = flipped ^ (flipped & load(left_out, probe >> 1, word))
                            store(sides, depth + level, word, flipped)
                            store(sides, parting, word, flipped | load(sides, parting, word))
                count = _list_members(sides, parting, members)
                for place in range(count):
                    reached[place] = real[members[place]]
                for level in range(first, depth):
                    flips = sides[depth + level]
                    for place in range(count if levels >> level & 1 else 0):
                        row = members[place]
                        reached[place] ^= (flips[row >> 6] >> (int64(row) & 63) & 1) << level
                for output in range(len(table)):
                    by_leaf, target, sign = table[output], out[cells[probe], output], signs[probe]
                    for place in range(count):
                        row = members[place]
                        target[row] += sign * (by_leaf[reached[place]] - by_leaf[real[row]])
