"""The kernels whose cost is the sum of rows and background. They check no index: `Batch` answers for that.

Neighbouring leaves form a *bundle* with few splits above them. A row's *code* says which way it goes at each,
so all further work is done once for each code that occurs, and then once for each pattern.
"""

from typing import Any

from numba import float64, int32, int64

from effectlens._engines.tree.compiling import POSITIVE, inlined, kernel, reads, writes
from effectlens._engines.tree.shapley.lanes import LANES, plus_where, with_gains
from effectlens._engines.tree.shapley.paths import CODE_BITS, COLUMN, N_SLOTS, PARENT, PLAYER, SLOT, TWIN
from effectlens._engines.tree.vectors import CHUNK_WORDS, bit_count, no_bits, store
from effectlens._models.trees.ensemble import FIRST, LEFT, STOP

# Codes this short are their own place in the table.
DIRECT_BITS = 16
_GOLDEN, _STRIP = 0x1E3779B97F4A7C15, 1024
# The rows of `small`.
_SPLITS, _PLAYERS, _COLUMN_OF_SLOT = range(3)
_TREES = (reads(int32, 2), reads(int32, 2), reads(int32), reads(int32), reads(int64), reads(int32, 2))
_SCRATCH = (writes(int32), writes(int32), writes(int64, 2), writes(int64, 2), writes(int32, 2))


@inlined
def _number(codes: Any, n_bits: int, table: Any, numbers: Any, distinct: Any) -> int:
    """How many codes differ, those, and each one's number among them. `table` is all -1 before and after."""
    factor, mask, count = 1 << 32 if n_bits <= DIRECT_BITS else _GOLDEN, (len(table) - 1) & POSITIVE, 0
    for index in range(len(codes)):
        code = codes[index]
        place = code * factor >> 32 & mask
        while n_bits > DIRECT_BITS and table[place] >= 0 and distinct[table[place] & POSITIVE] != code:
            place = (place + 1) & mask
        if table[place] < 0:
            table[place], distinct[count] = count, code
            count += 1
        numbers[index] = table[place]
    for index in range(count):
        place = distinct[index] * factor >> 32 & mask
        while table[place] >= 0:
            table[place], place = -1, (place + 1) & mask
    return count


@inlined
def _encode(
    nodes: Any, fields: Any, cuts: Any, leaves: Any, ranks: Any, bit_of: Any, splits: Any, codes: Any
) -> int:
    """Give the splits above the leaves their bits, and each row its code. Returns how many bits."""
    n_bits = 0
    for leaf in leaves:
        node = fields[leaf, PARENT]
        while node >= 0:
            twin = fields[node, TWIN]
            if not (bit_of[twin] < n_bits and splits[bit_of[twin]] == twin):
                bit_of[twin], splits[n_bits] = n_bits, twin
                n_bits += 1
            node = fields[node, PARENT]
    for start in range(0, len(codes), _STRIP):
        strip = codes[start : start + _STRIP]
        for row in range(len(strip)):
            strip[row] = 0
        for bit in range(n_bits):
            node, flag = splits[bit], 1 << bit
            column = ranks[fields[node, COLUMN]][start:]
            for cut in cuts[nodes[node, FIRST] : nodes[node, STOP]]:
                for row in range(len(strip)):
                    strip[row] ^= flag if column[row] <= cut else 0
    return n_bits


@inlined
def _patterns(nodes: Any, fields: Any, leaf: int, bit_of: Any, codes: Any, patterns: Any) -> None:
    for index in range(len(codes)):
        patterns[index] = 0
    below, node = leaf, fields[leaf, PARENT]
    while node >= 0:
        bit, flag = 1 << bit_of[fields[node, TWIN]], 1 << fields[node, SLOT]
        wanted = bit if nodes[node, LEFT] == below else 0
        for index in range(len(codes)):
            patterns[index] |= flag if codes[index] & bit != wanted else 0
        below, node = node, fields[node, PARENT]


@kernel(*_TREES, *_SCRATCH, reads(float64), writes(int64), writes(float64))
def count_codes(
    nodes: Any,
    fields: Any,
    cuts: Any,
    leaves: Any,
    bounds: Any,
    ranks: Any,
    table: Any,
    bit_of: Any,
    small: Any,
    wide: Any,
    narrow: Any,
    weights: Any,
    keys: Any,
    totals: Any,
) -> int:
    """The keys that occur, bundle after bundle, and the weight of each. Returns how many."""
    codes, numbers, filled = wide[0][: len(weights)], narrow[0], 0
    for bundle in range(len(bounds) - 1):
        members = leaves[bounds[bundle] : bounds[bundle + 1]]
        n_bits = _encode(nodes, fields, cuts, members, ranks, bit_of, small[_SPLITS], codes)
        found, sums = keys[filled:], totals[filled:]
        count = _number(codes, n_bits, table, numbers, found)
        for index in range(count):
            found[index] |= bundle << CODE_BITS
            sums[index] = 0
        for row in range(len(weights)):
            sums[numbers[row] & POSITIVE] += weights[row]
        filled += count
    return filled


@inlined
def _share_out(
    asked: Any, known: Any, weights: Any, n_slots: int, slot: int, gains: Any, passing: Any, shares: Any
) -> None:
    """For each pattern that is asked about, the shares of LANES slots from `slot` on."""
    n_words = (len(known) + 63) >> 6
    for word in range(n_words):
        in_word = known[word << 6 : (word + 1) << 6]
        for other in range(n_slots + 1):
            bits = 0
            for index in range(len(in_word)):
                bits |= (~in_word[index] >> other & 1) << index
            passing[word, other] = bits
    for index in range(len(asked)):
        pattern, sums = asked[index], (no_bits(), no_bits(), 0.0)
        for word in range(n_words):
            # No pattern has the slot after the last.
            members = passing[word, n_slots]
            for other in range(n_slots):
                members &= passing[word, other] | (pattern >> other & 1) - 1
            sums = with_gains(sums, members, word << 6, known, weights, bit_count(pattern), slot, gains)
        store(shares, index, 0, plus_where(sums[0], pattern >> slot, -sums[2]))
        store(shares, index, CHUNK_WORDS, plus_where(sums[1], pattern >> slot >> CHUNK_WORDS, -sums[2]))


@kernel(
    *(*_TREES, *_SCRATCH, reads(float64), reads(int64), reads(int64), reads(float64), reads(float64, 2)),
    *(writes(int64, 2), writes(float64), writes(float64, 2), writes(float64, 2), writes(float64, 2)),
)
def add_values(
    nodes: Any,
    fields: Any,
    cuts: Any,
    leaves: Any,
    bounds: Any,
    ranks: Any,
    table: Any,
    bit_of: Any,
    small: Any,
    wide: Any,
    narrow: Any,
    values: Any,
    code_bounds: Any,
    background: Any,
    totals: Any,
    gains: Any,
    passing: Any,
    weights: Any,
    shares: Any,
    by_code: Any,
    out: Any,
) -> None:
    """Add to `out`, which is players x rows. `background` and `totals` are as `count_codes` gave them."""
    n_rows, players, column_of = ranks.shape[1], small[_PLAYERS], small[_COLUMN_OF_SLOT]
    codes, patterns, distinct, known = wide[0][:n_rows], wide[0], wide[1], wide[2]
    asked, of_row, of_code = wide[3], narrow[0], narrow[1]
    for bundle in range(len(bounds) - 1):
        members = leaves[bounds[bundle] : bounds[bundle + 1]]
        n_codes = n_columns = 0
        for leaf in members:
            n_slots, value = fields[leaf, N_SLOTS], values[leaf]
            if value == 0:
                continue
            if not n_codes:
                n_bits = _encode(nodes, fields, cuts, members, ranks, bit_of, small[_SPLITS], codes)
                n_codes = _number(codes, n_bits, table, of_row, distinct)
            node = fields[leaf, PARENT]
            while node >= 0:
                column = 0
                while column < n_columns and players[column] != fields[node, PLAYER]:
                    column += 1
                if column == n_columns:
                    players[column], n_columns = fields[node, PLAYER], n_columns + 1
                    for index in range(n_codes):
                        by_code[column, index] = 0
                column_of[fields[node, SLOT]], node = column, fields[node, PARENT]

            span = slice(code_bounds[bundle], code_bounds[bundle + 1])
            counted = totals[span]
            _patterns(nodes, fields, leaf, bit_of, background[span], patterns)
            n_known = _number(patterns[: len(counted)], n_slots, table, of_code, known)
            for index in range(n_known):
                weights[index] = 0
            for index in range(len(counted)):
                weights[of_code[index] & POSITIVE] += value * counted[index]
            _patterns(nodes, fields, leaf, bit_of, distinct[:n_codes], patterns)
            n_asked = _number(patterns[:n_codes], n_slots, table, of_code, asked)
            for first in range(0, n_slots, LANES):
                _share_out(asked[:n_asked], known[:n_known], weights, n_slots, first, gains, passing, shares)
                for lane in range(min(LANES, n_slots - first)):
                    sums = by_code[column_of[first + lane]]
                    for index in range(n_codes):
                        sums[index] += shares[of_code[index] & POSITIVE, lane]
        for column in range(n_columns):
            sums, target = by_code[column], out[players[column]]
            for row in range(n_rows):
                target[row] += sums[of_row[row] & POSITIVE]
