"""Samples that lose none of a rare event or count."""

import numpy as np

from effectlens._sampling import sample_rows
from effectlens._types import Bools, Floats, Ints

# An event is rare under this share of an even split. Past so many, a sample has plenty.
_RARE = 0.2
_MOST_EVENTS = 100_000


def rare_events(y: Floats) -> Bools:
    """The rows of a rare class, or of a count or amount that is nearly always 0. `y` is rows x outputs."""
    most = _RARE / max(y.shape[1], 2) * len(y)
    events = np.zeros(len(y), dtype=bool)
    for column in y.T:
        for unusual in (np.abs(column) > 0, np.abs(column - 1) > 0):
            if unusual.sum() < most:
                events |= unusual
    return events if events.sum() <= _MOST_EVENTS else np.zeros_like(events)


def sample_with_events(ids: Ints, y: Floats, size: int, seed: int) -> tuple[Ints, Floats | None]:
    """A sample and all rare events, with any weights that they need to stand for all the rows."""
    sampled = sample_rows(ids, size, seed)
    if len(sampled) == len(ids) or not (events := rare_events(y)).any():
        return sampled, None
    rows = np.union1d(sampled, np.flatnonzero(events))
    return rows, np.where(events[rows], 1.0, (~events).sum() / max((~events[rows]).sum(), 1))
