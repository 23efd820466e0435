"""Sets of rows or points, as bits: `sets[index]` is one set, a whole number of chunks long.

Sets that meet in one operation have the same length.
"""

from typing import Any

import numpy as np
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from effectlens._engines.tree.compiling import POSITIVE, inlined
from effectlens._engines.tree.vectors import (
    CHUNK_WORDS,
    WORD,
    add_where,
    bit_count,
    byte_counts,
    byte_sum,
    load,
    lowest_bit,
    no_bits,
    nonzero_words,
    store,
)

# The most members for `occupied_words`, where one word has a bit for each word of a set.
TILE = WORD * WORD
# Sets that are only counted may be longer, up to the 31 chunks that `byte_counts` can add. More rows share
# the work on each node, which outweighs the loss of cache.
COUNTED_TILE = 3 * TILE
# From this many members a word, masked arithmetic on all 64 numbers beats visiting each member. Only AVX-512
# has masks of its own. numba keeps compiled code apart by these same features.
_CROWDED = 1.5 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 12.0


def new_sets(count: int, members: int) -> NDArray[np.int64]:
    """Room for sets of up to this many members, starting on a cache line."""
    length = max(1, -(-members // (WORD * CHUNK_WORDS))) * CHUNK_WORDS
    words = np.empty(count * length + CHUNK_WORDS, np.int64)
    skip = -words.ctypes.data // 8 % CHUNK_WORDS
    return words[skip : skip + count * length].reshape(count, length)


def new_array(size: int, dtype: Any) -> NDArray[Any]:
    """Room for a kernel's numbers, starting on a cache line."""
    return new_sets(1, size * 8 * np.dtype(dtype).itemsize).view(dtype)[0, :size]


def new_zeros(size: int) -> NDArray[np.float64]:
    numbers = new_array(size, float)
    numbers.fill(0)
    return numbers


@inlined
def chunks(sets: Any) -> range:
    """The word at which each starts."""
    return range(0, sets.shape[1], CHUNK_WORDS)


@inlined
def fill(sets: Any, index: int, count: int) -> None:
    """Make a set of the first `count` members."""
    for word in range(sets.shape[1]):
        left = count - word * WORD
        sets[index, word] = -1 if left >= WORD else (1 << left) - 1 if left > 0 else 0


@inlined
def clear(sets: Any, index: int) -> None:
    for word in chunks(sets):
        store(sets, index, word, no_bits())


@inlined
def copy(sets: Any, index: int, target: int) -> None:
    for word in chunks(sets):
        store(sets, target, word, load(sets, index, word))


@inlined
def differ(sets: Any, one: int, other: int, target: int) -> None:
    """Make a set of the members that only one of two sets has."""
    for word in chunks(sets):
        store(sets, target, word, load(sets, one, word) ^ load(sets, other, word))


@inlined
def divide(sets: Any, index: int, other: int, inside: int, outside: int) -> None:
    """Make two sets of a set's members: those that the other set has too, and the rest."""
    for word in chunks(sets):
        members = load(sets, index, word)
        shared = members & load(sets, other, word)
        store(sets, inside, word, shared)
        store(sets, outside, word, members ^ shared)


@inlined
def count_shared(sets: Any, one: int, other: int) -> int:
    counts = no_bits()
    for word in chunks(sets):
        counts = counts + byte_counts(load(sets, one, word) & load(sets, other, word))
    return byte_sum(counts)


@inlined
def occupied_words(sets: Any, index: int) -> int:
    """Bit k is set when word k holds a member."""
    words = 0
    for word in chunks(sets):
        words |= nonzero_words(load(sets, index, word)) << word
    return words


@inlined
def is_crowded(sets: Any, index: int, occupied: int) -> bool:
    return count_shared(sets, index, index) > _CROWDED * bit_count(occupied)


@inlined
def any_member(sets: Any, first: int, stop: int) -> bool:
    for index in range(first, stop):
        for word in chunks(sets):
            if nonzero_words(load(sets, index, word)):
                return True
    return False


@inlined
def add_to_members(numbers: Any, start: int, sets: Any, index: int, value: float) -> None:
    """Add `value` to `numbers[start + member]` for the members of a set."""
    words = occupied_words(sets, index)
    crowded = is_crowded(sets, index, words)
    while words:
        word = lowest_bit(words)
        words &= words - 1
        bits = sets[index, word]
        if crowded:
            add_where(numbers, start + word * WORD, bits, value)
        else:
            while bits:
                numbers[(start + word * WORD + lowest_bit(bits)) & POSITIVE] += value
                bits &= bits - 1
