"""Growing and walking one complete tree on coded columns.

Node k has the children 2k + 1 and 2k + 2. `splits[k]` is (column, low, high): a row goes to the second child
if its code lies in that range, which serves thresholds and single levels alike.
"""

from typing import Any

from numba import float64, int32, intp, uint8

from effectlens._engines.tree.compiling import kernel, reads, writes

DEPTH = 4
NODES, LEAVES = 2**DEPTH - 1, 2**DEPTH


@kernel(
    *(reads(uint8, 2), reads(intp), reads(intp), reads(float64), reads(float64), float64, float64, float64),
    *(writes(float64, 4), writes(int32), writes(int32, 2), writes(float64)),
)
def grow(
    codes: Any,
    sizes: Any,
    rows: Any,
    gradient: Any,
    curvature: Any,
    ridge: float,
    least_weight: float,
    least_gain: float,
    sums: Any,
    node_of: Any,
    splits: Any,
    values: Any,
) -> None:
    """One Newton step on `rows`. `sums` (nodes x columns x codes x 2) and `node_of` are scratch space."""
    n_columns = codes.shape[1]
    for place in range(len(rows)):
        node_of[place] = 0
    for level in range(DEPTH):
        first, stop = 2**level - 1, 2 ** (level + 1) - 1
        for node in range(first, stop):
            for column in range(n_columns):
                for code in range(sizes[column]):
                    sums[node, column, code, 0] = sums[node, column, code, 1] = 0.0
        # Only second children are summed; a first child is its parent less its sibling.
        for place in range(len(rows)):
            node, row = node_of[place], rows[place]
            if node % 2 == 0:
                own, slope, bend = sums[node], gradient[row], curvature[row]
                for column in range(n_columns):
                    code = codes[row, column]
                    own[column, code, 0] += slope
                    own[column, code, 1] += bend
        for node in range(first, stop):
            own = sums[node]
            if node % 2:
                parent, sibling = sums[node // 2], sums[node + 1]
                for column in range(n_columns):
                    for code in range(sizes[column]):
                        own[column, code, 0] = parent[column, code, 0] - sibling[column, code, 0]
                        own[column, code, 1] = parent[column, code, 1] - sibling[column, code, 1]
            total = weight = 0.0
            for code in range(sizes[0]):
                total += own[0, code, 0]
                weight += own[0, code, 1]
            best, best_total, best_weight = total * total / (weight + ridge) + least_gain, 0.0, 0.0
            splits[node, 0], splits[node, 1], splits[node, 2] = -1, 1, 0
            for column in range(n_columns if weight >= 2 * least_weight else 0):
                below = below_weight = 0.0
                for code in range(sizes[column]):
                    below += own[column, code, 0]
                    below_weight += own[column, code, 1]
                    for alone in range(2):
                        part = own[column, code, 0] if alone else below
                        part_weight = own[column, code, 1] if alone else below_weight
                        if part_weight < least_weight or weight - part_weight < least_weight:
                            continue
                        gain = part * part / (part_weight + ridge)
                        gain += (total - part) ** 2 / (weight - part_weight + ridge)
                        if gain > best:
                            best, best_total, best_weight = gain, part, part_weight
                            splits[node, 0], splits[node, 1], splits[node, 2] = column, code * alone, code
            if level == DEPTH - 1:
                values[2 * (node - first)] = (total - best_total) / (weight - best_weight + ridge)
                values[2 * (node - first) + 1] = best_total / (best_weight + ridge)
        for place in range(len(rows) if level < DEPTH - 1 else 0):
            node = node_of[place]
            code = codes[rows[place], max(splits[node, 0], 0)]
            node_of[place] = 2 * node + 1 + ((splits[node, 1] <= code) & (code <= splits[node, 2]))


@kernel(reads(uint8, 2), reads(intp), reads(int32, 3), reads(float64, 2), writes(float64))
def add_leaves(codes: Any, rows: Any, splits: Any, values: Any, totals: Any) -> None:
    """Add the leaves that each of `rows` reaches to its entry of `totals`."""
    for row in rows:
        total = 0.0
        for tree in range(len(splits)):
            node = 0
            for _ in range(DEPTH):
                code = codes[row, max(splits[tree, node, 0], 0)]
                node = 2 * node + 1 + ((splits[tree, node, 1] <= code) & (code <= splits[tree, node, 2]))
            total += values[tree, node - NODES]
        totals[row] += total
