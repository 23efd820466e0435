"""The kernel for deep trees and a small background: each row goes only where some mix with it can arrive."""

from typing import Any

import numpy as np
from numba import float64, int32, int64

from effectlens._engines.cancelling import stop_if_cancelled
from effectlens._engines.tree.compiling import POSITIVE, inlined, kernel, reads, writes
from effectlens._engines.tree.shapley.lanes import LANES, plus_where, with_gains
from effectlens._engines.tree.shapley.paths import COLUMN, N_SLOTS, PLAYER, SLOT, Paths, gains
from effectlens._engines.tree.vectors import CHUNK_WORDS, WORD, bit_count, load, store
from effectlens._models.trees.ensemble import FIRST, LEAF, LEFT, RIGHT, SOURCE, STOP
from effectlens._types import Floats, Ranks

# The background rows and the rows of one call.
_DONORS, _TILE = 2 * WORD, 1024
# Python sees Ctrl-C only between calls.
_NODES_PER_CALL = 100_000
# Of each row that is still on its way: the background rows that fit it are two words.
_ROW, _PATTERN, _LOW, _HIGH, _GOES_LEFT = range(5)
_NODE, _COUNT, _SIDES_DONE = range(3)


def paired_values(paths: Paths, rows: Ranks, background: Ranks, shares: Floats) -> Floats:
    """Outputs x players x rows. The background's `shares` add up to 1."""
    ensemble, levels = paths.ensemble, paths.ensemble.depth + 1
    out = np.zeros((ensemble.n_outputs, paths.n_players, rows.shape[1]))
    space: tuple[Any, ...] = (np.empty((levels, 3), np.int64), np.empty((levels, 5, _TILE), np.int64))
    lanes = -(-(paths.fields[:, N_SLOTS].max() + 1) // LANES) * LANES
    space += (np.zeros((levels, 2, _DONORS), np.int64), np.empty(_DONORS), np.zeros((_TILE, lanes)))
    runs = np.array_split(ensemble.roots, 1 + len(ensemble.nodes) // _NODES_PER_CALL)
    for output, target in enumerate(out):
        trees = (ensemble.nodes, paths.fields, paths.cuts, paths.values(output), gains())
        for first in range(0, len(shares), _DONORS):
            donors = (background[:, first : first + _DONORS].copy(), shares[first : first + _DONORS])
            for start in range(0, rows.shape[1], _TILE):
                for roots in runs:
                    stop_if_cancelled()
                    _add_values(roots, *trees, *donors, rows, start, *space, target)
    return out


@inlined
def _add_leaf(
    state: Any, count: int, n_slots: int, patterns: Any, weights: Any, table: Any, sums: Any
) -> None:
    for slot in range(0, n_slots, LANES):
        for index in range(count):
            row, pattern = state[_ROW, index], state[_PATTERN, index]
            found, size = (
                (load(sums, row, slot), load(sums, row, slot + CHUNK_WORDS), 0.0),
                bit_count(pattern),
            )
            found = with_gains(found, state[_LOW, index], 0, patterns, weights, size, slot, table)
            found = with_gains(found, state[_HIGH, index], WORD, patterns, weights, size, slot, table)
            store(sums, row, slot, plus_where(found[0], pattern >> slot, -found[2]))
            store(
                sums, row, slot + CHUNK_WORDS, plus_where(found[1], pattern >> slot >> CHUNK_WORDS, -found[2])
            )


@inlined
def _passing(patterns: Any, slot: int) -> int:
    bits = 0
    for index in range(len(patterns)):
        bits |= (~patterns[index] >> slot & 1) << index
    return bits


@inlined
def _descend(state: Any, donors: Any, level: int, count: int, slot: int, is_left: int) -> int:
    """Fill the next level for one side of a split. Returns how many rows go on."""
    above, patterns, goes_left = donors[level, 0], donors[level + 1, 0], donors[level, 1]
    for donor in range(_DONORS):
        patterns[donor] = above[donor] | (goes_left[donor] ^ is_left) << slot
    low, high = _passing(patterns[:WORD], slot), _passing(patterns[WORD:], slot)
    here, below, kept = state[level], state[level + 1], 0
    for index in range(count):
        pattern = here[_PATTERN, index] | (here[_GOES_LEFT, index] ^ is_left) << slot
        anyone, place = (pattern >> slot & 1) - 1, kept & POSITIVE
        first, second = here[_LOW, index] & (low | anyone), here[_HIGH, index] & (high | anyone)
        below[_ROW, place], below[_PATTERN, place] = here[_ROW, index], pattern
        below[_LOW, place], below[_HIGH, place] = first, second
        kept += first | second != 0
    return kept


@kernel(
    *(reads(int32), reads(int32, 2), reads(int32, 2), reads(int32), reads(float64), reads(float64, 2)),
    *(reads(int32, 2), reads(float64), reads(int32, 2), int64, writes(int64, 2), writes(int64, 3)),
    *(writes(int64, 3), writes(float64), writes(float64, 2), writes(float64, 2)),
)
def _add_values(
    roots: Any,
    nodes: Any,
    fields: Any,
    cuts: Any,
    values: Any,
    table: Any,
    background: Any,
    shares: Any,
    ranks: Any,
    start: int,
    frames: Any,
    state: Any,
    donors: Any,
    weights: Any,
    sums: Any,
    out: Any,
) -> None:
    """A slot's `sums` go to its player in `out` when the walk leaves the split that gave it that player."""
    n_rows, n_donors = min(_TILE, ranks.shape[1] - start), len(shares)
    for row in range(n_rows):
        state[0, _ROW, row], state[0, _PATTERN, row] = row, 0
        state[0, _LOW, row] = (1 << n_donors) - 1 if n_donors < WORD else -1
        state[0, _HIGH, row] = (1 << max(n_donors - WORD, 0)) - 1 if n_donors < _DONORS else -1
    for root in roots:
        level, frames[0, _NODE], frames[0, _COUNT], frames[0, _SIDES_DONE] = 0, root, n_rows, 0
        while level >= 0:
            node, count, done = frames[level, _NODE], frames[level, _COUNT], frames[level, _SIDES_DONE]
            slot, rows = fields[node, SLOT], state[level, _ROW]
            if nodes[node, SOURCE] == LEAF:
                for donor in range(n_donors):
                    weights[donor] = values[node] * shares[donor]
                _add_leaf(state[level], count, fields[node, N_SLOTS], donors[level, 0], weights, table, sums)
                level -= 1
                continue
            if done == 2:
                target = out[fields[node, PLAYER]][start:]
                for index in range(count if slot == fields[node, N_SLOTS] else 0):
                    row = rows[index] & POSITIVE
                    target[row] += sums[row, slot & POSITIVE]
                    sums[row, slot & POSITIVE] = 0
                level -= 1
                continue
            if done == 0:
                column, theirs = ranks[fields[node, COLUMN]][start:], background[fields[node, COLUMN]]
                goes_left, donor_goes_left = state[level, _GOES_LEFT], donors[level, 1]
                for index in range(count):
                    goes_left[index] = 0
                for donor in range(n_donors):
                    donor_goes_left[donor] = 0
                for cut in cuts[nodes[node, FIRST] : nodes[node, STOP]]:
                    for index in range(count):
                        goes_left[index] ^= column[rows[index] & POSITIVE] <= cut
                    for donor in range(n_donors):
                        donor_goes_left[donor] ^= theirs[donor] <= cut
            frames[level, _SIDES_DONE], child = done + 1, nodes[node, RIGHT if done else LEFT]
            if nodes[child, SOURCE] == LEAF and values[child] == 0:
                continue
            kept = _descend(state, donors, level, count, slot, 1 - done)
            if kept:
                level += 1
                frames[level, _NODE], frames[level, _COUNT], frames[level, _SIDES_DONE] = child, kept, 0
