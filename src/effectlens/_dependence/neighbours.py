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
    from scipy.spatial import KDTree

    centred = places - places.mean(axis=0)
    places = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -_DIRECTIONS:]
    places = np.column_stack([places, 1e-6 * places.std() * luck])
    return KDTree(places, 24, balanced_tree=False).query(places, count + 1, eps=0.5)[1][:, 1:].T
