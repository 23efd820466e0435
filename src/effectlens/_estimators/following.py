"""Where the other columns of a group go when its leader moves, such that the rows stay among real ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import distinct, sorted_finite, without_far_outliers
from effectlens._estimators.conditional_mean import conditional_mean
from effectlens._moments import ratio
from effectlens._types import Bools, Floats, Ints

# A row with a rarer combination of levels keeps it.
_STATE_ROWS, _MOST_STATES = 2, 160
_LEVEL_ROWS = 1000


@dataclass(frozen=True)
class AlongNumber:
    """A row's state is its combination of the followers' levels and flags, and it keeps its rank among the
    states. Each other follower keeps its distance from its mean, given the leader and the state."""

    edges: Floats
    # By follower: whether it is part of the state. States x those followers: their values.
    discrete: Bools
    states: Floats
    # Edges x (states + 1): the share of the rows there whose state comes earlier.
    ranks: Floats
    # The same for the very rows of each bin. Their ranks are then uniform, so the steps add up to the whole.
    seen: Floats
    # (States + 1) x edges x followers: the conditional means. The last are for all rows.
    paths: Floats
    # 2 x (states + 1) x followers.
    limits: Floats

    @classmethod
    def of(
        cls, edges: Floats, followers: Sequence[Column], x: Floats, values: Floats, weights: Floats
    ) -> "AlongNumber":
        """`values` is followers x rows."""
        discrete = np.array(
            [
                isinstance(column, CategoryColumn) or len(distinct(sorted_finite(points))) == 2
                for column, points in zip(followers, values, strict=True)
            ]
        )
        signatures = _signatures(values[discrete])
        _, first, sizes = np.unique(signatures, return_index=True, return_counts=True)
        common = np.argsort(-sizes, kind="stable")[: min((sizes >= _STATE_ROWS).sum(), _MOST_STATES)]
        first = first[common] if discrete.any() else first[:0]
        subsets = [signatures == signatures[row] for row in first]
        paths = np.zeros((len(first) + 1, len(edges), len(values)))
        limits = np.zeros((2, len(first) + 1, len(values)))
        # All the rows come first, and stand in for a state that has no values.
        fitted: list[tuple[int | slice, Bools]] = [(slice(None), np.isfinite(x)), *enumerate(subsets)]
        for place in np.flatnonzero(~discrete):
            y = values[place]
            for states, rows in fitted:
                if len(bulk := without_far_outliers(sorted_finite(y[rows]))):
                    known = rows & (y >= bulk[0]) & (y <= bulk[-1])
                    limits[0, states, place], limits[1, states, place] = bulk[0], bulk[-1]
                    paths[states, :, place] = conditional_mean(x[known], y[known], weights[known], edges)
        bins = _position(edges, x)[0]
        seen = np.array([np.bincount(bins, weights * rows, len(edges)) for rows in subsets], float)
        ranks = _ranks(_shares(edges, x, subsets, weights)), _ranks(seen.reshape(-1, len(edges)).T)
        return cls(edges, discrete, values[discrete][:, first].T, *ranks, paths, limits)

    @property
    def is_random(self) -> bool:
        return len(self.states) > 1

    def ends(self, x: Floats, values: Floats, start: Ints, stop: Ints, luck: Floats) -> Floats:
        """2 x followers x rows, with the leader at the edges `start` and `stop`. `luck` is uniform."""
        current = pd.Index(_signatures(self.states.T)).get_indexer(_signatures(values[self.discrete]))
        below, part = _position(self.edges, x)
        above = np.minimum(below + 1, len(self.edges) - 1)
        here = self.paths[current, below] + part[:, None] * (
            self.paths[current, above] - self.paths[current, below]
        )
        step, (low, high) = self.paths[current, stop] - self.paths[current, start], self.limits[:, current]
        # Sliding a step back into the column's range keeps its length, which clipping would not.
        before = np.clip(
            values.T + self.paths[current, start] - here,
            low - np.minimum(step, 0),
            high - np.maximum(step, 0),
        )
        ends = np.where(self.discrete, values.T, np.clip([before, before + step], low, high))
        if self.is_random:
            first, last = self.seen[below, current], self.seen[below, current + 1]
            rank = first + luck * (last - first)
            for end, edge in zip(ends, (start, stop), strict=True):
                state = (self.ranks[edge, 1:-1] <= rank[:, None]).sum(axis=1)
                rows = np.flatnonzero((state != current) & (current >= 0))
                moved = (values.T - here)[rows] + self.paths[state[rows], edge[rows]]
                moved = moved.clip(*self.limits[:, state[rows]])
                moved[:, self.discrete] = self.states[state[rows]]
                end[rows] = moved
        # Missing and infinite values stay.
        return np.where(np.isfinite(values), ends.swapaxes(1, 2), values)


def _signatures(values: Floats) -> Ints:
    """A number for each column of `values`, which equal ones share."""
    hashes = (pd.util.hash_array(np.nan_to_num(points + 0.0, nan=-np.inf)).view(np.intp) for points in values)
    return sum(
        (hashed * (2 * place + 1) for place, hashed in enumerate(hashes)), np.zeros(values.shape[1], np.intp)
    )


def _shares(edges: Floats, x: Floats, states: Sequence[Bools], weights: Floats) -> Floats:
    known, shares = np.any(states, axis=0), np.zeros((len(edges), len(states)))
    if not states:
        return shares
    lines = conditional_mean(x[known], np.transpose(states)[known].astype(float), weights[known], edges)
    for state, (rows, share) in enumerate(zip(states, lines.T, strict=True)):
        # No further than the bins that hold its rows.
        reach = slice(
            max(edges.searchsorted(x[rows].min(), "right") - 1, 0), edges.searchsorted(x[rows].max()) + 1
        )
        shares[reach, state] = np.maximum(share[reach], 1e-9)
    return shares


def _ranks(shares: Floats) -> Floats:
    return np.pad(ratio(shares, shares.sum(axis=1, keepdims=True)).cumsum(axis=1), ((0, 0), (1, 0)))


def _position(edges: Floats, x: Floats) -> tuple[Ints, Floats]:
    along = np.nan_to_num(np.interp(x, edges, np.arange(len(edges))))
    return along.astype(np.intp), along % 1


@dataclass(frozen=True)
class AcrossLevels:
    """A row that changes level takes the followers of a real row there, of the same rank in the first."""

    # By level: followers x rows, in order of the first.
    donors: dict[int, Floats]

    is_random = False

    @classmethod
    def of(cls, x: Floats, values: Floats, weights: Floats) -> "AcrossLevels":
        donors = {}
        for level in np.unique(x):
            rows = np.flatnonzero(x == level)
            rows = rows[np.argsort(values[0, rows], kind="stable")]
            count, mass = min(len(rows), _LEVEL_ROWS), weights[rows].cumsum()
            donors[int(level)] = values[
                :, rows[mass.searchsorted((np.arange(count) + 0.5) / count * mass[-1])]
            ]
        return cls(donors)

    def at(self, x: Floats, values: Floats, levels: Floats, luck: Floats) -> Floats:
        """Followers x rows, with the leader at `levels`."""
        moved, rank = values.copy(), luck.copy()
        for level in self.donors.keys() & set(np.unique(x).tolist()):
            rows, ordered = x == level, self.donors[level][0]
            first, last = (ordered.searchsorted(values[0, rows], side) for side in ("left", "right"))
            rank[rows] = (first + luck[rows] * (last - first)) / len(ordered)
        for level in self.donors.keys() & set(np.unique(levels).tolist()):
            rows, donors = (levels == level) & (x != level), self.donors[level]
            moved[:, rows] = donors[
                :, np.minimum(rank[rows] * donors.shape[1], donors.shape[1] - 1).astype(np.intp)
            ]
        return moved
