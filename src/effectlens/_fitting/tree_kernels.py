"""Growing and walking one complete tree on coded columns.

Node k has the children 2k + 1 and 2k + 2. `splits[k]` is (column, low, high): a row goes to the second child
if its code lies in that range, which serves thresholds and single levels alike.
"""

from typing import Any

from numba import float64, int32, int64, intp, uint8, uint32, uint64

from effectlens._engines.tree.compiling import inlined, kernel, reads, writes
from effectlens._engines.tree.vectors import add_pair

DEPTH = 4
NODES, LEAVES = 2**DEPTH - 1, 2**DEPTH
# Splits often tie, and all later trees would follow from how the machine rounded them. So the first wins.
_CLEARLY = 1 + 1e-9


@inlined
def _sum_rows(codes: Any, rows: Any, gradient: Any, curvature: Any, sums: Any) -> None:
    flat = sums.reshape(sums.size)
    for place in range(len(flat)):
        flat[place] = 0.0
    for row in rows:
        slope, bend, of_row = gradient[row], curvature[row], codes[row]
        for column in range(len(of_row)):
            add_pair(flat, 2 * (column * sums.shape[1] + int64(of_row[column])), slope, bend)


@inlined
def _subtract(whole: Any, part: Any, rest: Any) -> None:
    for place in range(len(rest)):
        rest[place] = whole[place] - part[place]


@inlined
def _divide(codes: Any, split: Any, rows: Any, seconds: Any) -> int:
    """Put the rows of the first child first, and count them."""
    column, low, high, count = uint64(max(split[0], 0)), split[1], split[2], uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        seconds[count] = rows[uint64(place) - count] = row
        count += uint64((low <= codes[row, column]) & (codes[row, column] <= high))
    later = rows[len(rows) - int64(count) :]
    for place in range(len(later)):
        later[place] = seconds[place]
    return len(rows) - len(later)


@inlined
def _totals(sums: Any, count: int) -> tuple[float, float]:
    """Of the first codes. With two running sums of each kind, no addition waits for the last."""
    total = weight = other_total = other_weight = 0.0
    for pair in range(uint64(count) >> uint64(1)):
        code = pair + pair
        total, weight = total + sums[code, 0], weight + sums[code, 1]
        other_total, other_weight = (
            other_total + sums[code + uint64(1), 0],
            other_weight + sums[code + uint64(1), 1],
        )
    if count % 2:
        total, weight = total + sums[count - 1, 0], weight + sums[count - 1, 1]
    return total + other_total, weight + other_weight


@inlined
def _best_split(
    sums: Any, sizes: Any, tried: Any, ridge: float, least_weight: float, least_gain: float, split: Any
) -> tuple[float, float]:
    """Fill in `split`, and return the Newton step of each child."""
    total, weight = _totals(sums[0], sizes[0])
    best, best_total, best_weight = total * total / (weight + ridge) + least_gain, 0.0, 0.0
    split[0], split[1], split[2] = -1, 1, 0
    for column in range(len(sizes) if weight >= 2 * least_weight else 0):
        below, below_weight = _totals(sums[column], tried[0, column])
        for code in range(tried[0, column], min(sizes[column], tried[1, column])):
            below += sums[column, code, 0]
            below_weight += sums[column, code, 1]
            for alone in range(2):
                part = sums[column, code, 0] if alone else below
                part_weight = sums[column, code, 1] if alone else below_weight
                inside, outside = part_weight + ridge, weight - part_weight + ridge
                # The gain times both weights: dividing is left to the few that win.
                scaled = part * part * outside + (total - part) ** 2 * inside
                if (
                    scaled > best * inside * outside
                    and min(part_weight, weight - part_weight) >= least_weight
                ):
                    best, best_total, best_weight = _CLEARLY * scaled / (inside * outside), part, part_weight
                    split[0], split[1], split[2] = column, code * alone, code
    return (total - best_total) / (weight - best_weight + ridge), best_total / (best_weight + ridge)


@kernel(
    *(reads(uint8, 2), reads(intp), reads(intp, 3), reads(intp)),
    *(reads(float64), reads(float64), float64, float64, float64),
    *(writes(float64, 4), writes(uint32, 2), writes(int32, 2), writes(float64)),
)
def grow(
    codes: Any,
    sizes: Any,
    tried: Any,
    rows: Any,
    gradient: Any,
    curvature: Any,
    ridge: float,
    least_weight: float,
    least_gain: float,
    sums: Any,
    lists: Any,
    splits: Any,
    values: Any,
) -> None:
    """One Newton step on `rows`. `tried` (nodes x 2 x columns) has the range of codes that a node tries.

    `sums` (nodes x columns x codes x 2) and `lists` (2 x rows) are scratch space. Until a node is split, its
    entry of `splits` says where its rows start and stop in the first list.
    """
    for place in range(len(rows)):
        lists[0, place] = rows[place]
    splits[0, 0], splits[0, 1] = 0, len(rows)
    flat = sums.reshape(NODES, sums[0].size)
    for node in range(NODES):
        start, stop = splits[node, 0], splits[node, 1]
        if node % 2 or not node:
            # Only the smaller of two children is summed: the other is their parent less it.
            smaller = node + int(node > 0 and splits[node + 1, 1] - stop < stop - start)
            members = lists[0, splits[smaller, 0] : splits[smaller, 1]]
            _sum_rows(codes, members, gradient, curvature, sums[smaller])
            if node:
                _subtract(flat[node // 2], flat[smaller], flat[2 * node + 1 - smaller])
        steps, child = (
            _best_split(sums[node], sizes, tried[node], ridge, least_weight, least_gain, splits[node]),
            2 * node + 1,
        )
        if child >= NODES:
            values[child - NODES], values[child + 1 - NODES] = steps
        else:
            middle = start + _divide(codes, splits[node], lists[0, start:stop], lists[1])
            splits[child, 0], splits[child, 1] = start, middle
            splits[child + 1, 0], splits[child + 1, 1] = middle, stop


@kernel(reads(uint8, 2), reads(int32, 3), reads(float64, 2), writes(uint8), writes(float64))
def add_leaves(columns: Any, splits: Any, values: Any, scratch: Any, totals: Any) -> None:
    """Add the leaves that each row reaches to its total. `columns` is columns x rows.

    Each node in turn passes on those of some rows that are at it, which takes 32 rows a step.
    """
    for start in range(0, len(totals), len(scratch)):
        sums = totals[start : start + len(scratch)]
        nodes = scratch[: len(sums)]
        for tree in range(len(splits)):
            for row in range(len(nodes)):
                nodes[row] = 0
            for node in range(NODES):
                codes = columns[max(splits[tree, node, 0], 0), start:]
                here, low, high = uint8(node), uint8(splits[tree, node, 1]), uint8(splits[tree, node, 2])
                for row in range(len(nodes)):
                    child = uint8(2 * node + 1 + ((low <= codes[row]) & (codes[row] <= high)))
                    nodes[row] = child if nodes[row] == here else nodes[row]
            leaves = values[tree]
            for row in range(len(nodes)):
                sums[row] += leaves[uint64(nodes[row]) - uint64(NODES)]
