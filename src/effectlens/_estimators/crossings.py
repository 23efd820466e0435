"""Which rows make which move. ALE curves, joint curves and contrasts all go by this.

A bin's rows cross it, and a level's rows make the steps on either side. Where a group has no such rows, those
of its next bin or level make the move, so that a jump within the gap is not lost.
"""

from collections.abc import Iterator

import numpy as np

from effectlens._types import Bools, Ints


def lenders(occupied: Bools) -> Ints:
    """For each bin, the one whose rows cross it: itself, the next that has rows, or the last. -1 if none."""
    sources = np.append(np.flatnonzero(occupied), -1)
    return sources[sources[:-1].searchsorted(np.arange(len(occupied))).clip(max=len(sources) - 2)]


def gap_makers(occupied: Bools, *, of_levels: bool) -> Ints:
    """From groups x bins, and flat: who makes the move from each, if it has no rows of its own. Or -1."""
    makers = np.array([lenders(of_group) for of_group in occupied])
    is_gap = ~occupied & (makers >= 0)
    if of_levels:
        # Levels before a group's first or after its last lie between none that it has.
        is_gap &= (makers > np.arange(occupied.shape[1]) + 1) & (occupied.cumsum(axis=1) > 0)
    return np.where(is_gap, makers + occupied.shape[1] * np.arange(len(occupied))[:, None], -1).ravel()


def crossings(bins: Ints, makers: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Layers of rows, and the move that each makes. `makers` has the bin whose rows make each move, or -1."""
    moves = np.flatnonzero(makers >= 0)
    moves = moves[makers[moves].argsort(kind="stable")]
    # The last count is for rows without a bin.
    counts = np.bincount(makers[moves], minlength=max(bins.max(initial=0), makers.max(initial=0)) + 2)
    firsts = counts.cumsum() - counts
    for place in range(counts.max()):
        if len(rows := np.flatnonzero(counts[bins] > place)):
            yield rows, moves[firsts[bins[rows]] + place]
