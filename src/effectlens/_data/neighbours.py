"""Pairing each row with others like it."""

import numpy as np

from effectlens._types import Floats, Ints

_DIRECTIONS = 4


def nearby_rows(places: Floats, luck: Floats, count: int) -> Ints:
    """`count` x rows: the nearest others in `places`, rows x coordinates. Without any, `luck` decides."""
    if places.shape[1] < 2 or len(places) < count + 2:
        ranks, order = np.arange(len(luck)), np.lexsort([luck, *places.T])
        others = (ranks - count // 2).clip(0, len(luck) - count - 1) + np.arange(count)[:, None]
        return order[(others + (others >= ranks)) % len(luck)][:, np.argsort(order)]
    centred = places - places.mean(axis=0)
    places = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -_DIRECTIONS:]
    return nearest(np.column_stack([places, 1e-6 * places.std() * luck]), count, 24, 0.5)


def nearest(places: Floats, count: int, leaf_rows: int, slack: float) -> Ints:
    """`count` x rows. They may be further than the very nearest by the share `slack`."""
    from scipy.spatial import KDTree

    tree, found = KDTree(places, leaf_rows, balanced_tree=False), np.empty((len(places), count), np.intp)
    # In the tree's own order, each search goes where the last one went.
    found[tree.indices] = tree.query(places[tree.indices], count + 1, eps=slack)[1][:, 1:]
    return found.T
