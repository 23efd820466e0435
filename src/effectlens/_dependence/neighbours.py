"""Pairing each row with one like it."""

import numpy as np

from effectlens._types import Floats, Ints

_DIRECTIONS = 4


def nearby_rows(places: Floats, luck: Floats) -> Ints:
    """For each row, another that is near it in `places`, rows x coordinates. `luck` breaks the ties."""
    from scipy.spatial import KDTree

    if not places.size or len(places) < 3:
        order = np.argsort(luck)
        return np.roll(order, 1)[np.argsort(order)]
    centred = places - places.mean(axis=0)
    places = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -_DIRECTIONS:]
    places = np.column_stack([places, 1e-6 * places.std() * luck])
    nearest = KDTree(places).query(places, 2)[1]
    return np.where(nearest[:, 0] == np.arange(len(places)), nearest[:, 1], nearest[:, 0])
