"""Seeded row samples that do not depend on how the rows are split into blocks."""

from functools import lru_cache

import numpy as np

from effectlens._types import Floats, Ints


@lru_cache(256)
def _scrambled(seed: int) -> np.uint64:
    return np.uint64(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])


def row_keys(row_ids: Ints, seed: int) -> Floats:
    """A uniform number in [0, 1) for each row, from its position and the seed alone (SplitMix64)."""
    state = row_ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state += _scrambled(seed)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(multiplier)
    state ^= state >> np.uint64(31)
    return (state >> np.uint64(11)) * 2.0**-53


def sample_rows(row_ids: Ints, size: int | None, seed: int) -> Ints:
    """Ascending indices of the `size` rows with the smallest keys, so a smaller sample lies in a larger."""
    if size is None or size >= len(row_ids):
        return np.arange(len(row_ids))
    return np.sort(np.argpartition(row_keys(row_ids, seed), size)[:size])


def key_limit(size: int, n_rows: Ints) -> Floats:
    """The key below which at least `size` of `n_rows` rows lie, but for a chance of about 1e-7."""
    return (size + 5.5 * np.sqrt(size) + 10) / np.maximum(n_rows, 1)
