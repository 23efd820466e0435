"""The innermost loop of both kernels: one row's shares of a leaf, summed over background rows."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from effectlens._engines.tree.compiling import POSITIVE, inlined
from effectlens._engines.tree.vectors import CHUNK_WORDS, bit_count, lowest_bit

# The slots that are worked on at once, as two chunks.
LANES = 2 * CHUNK_WORDS


@intrinsic
def plus_where(typer: Any, chunk: Any, word: Any, value: Any) -> Any:
    """A chunk that holds numbers, with `value` added to the k-th for each of the word's lowest set bits k."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), CHUNK_WORDS)
        single = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), CHUNK_WORDS)(None))
        bits = builder.trunc(arguments[1], ir.IntType(CHUNK_WORDS))
        flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), CHUNK_WORDS))
        before = builder.bitcast(arguments[0], vector)
        return builder.bitcast(
            builder.select(flags, builder.fadd(before, repeated), before), arguments[0].type
        )

    return chunk(chunk, types.int64, types.float64), emit


@inlined
def with_gains(
    sums: Any, members: int, first: int, patterns: Any, weights: Any, size: int, slot: int, gains: Any
) -> Any:
    """`sums` are the gains of LANES slots from `slot` on, as two chunks, and the loss of the row's own slots.

    `members` has a bit for each background pattern from `first` on that fits the row's, of that `size`.
    """
    low, high, loss = sums
    while members:
        member = (first + lowest_bit(members)) & POSITIVE
        members &= members - 1
        pattern, weight = patterns[member], weights[member]
        count = bit_count(pattern) & POSITIVE
        gain = weight * gains[size & POSITIVE, count]
        loss += weight * gains[count, size & POSITIVE]
        low = plus_where(low, pattern >> slot, gain)
        high = plus_where(high, pattern >> slot >> CHUNK_WORDS, gain)
    return low, high, loss
