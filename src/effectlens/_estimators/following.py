"""Where the other columns of a group go when its leader moves, such that the rows stay among real ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import distinct, sorted_finite, without_far_outliers
from effectlens._estimators.conditional_mean import broken_lines, conditional_mean
from effectlens._moments import ratio, standardised
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import BEYOND_DOUBT, ROWS_FOR_FIT

# A row with a rarer combination of levels keeps it.
_STATE_ROWS, _MOST_STATES = 2, 160
_LEVEL_ROWS, _STRETCHES = 1000, 8
# As shares of a follower's SD, and of its mean spread.
_ROUNDING, _LEAST_SPREAD = 1e-6, 0.001


@dataclass(frozen=True)
class AlongNumber:
    """A row's state is its combination of the followers' levels and flags, and it keeps its rank among the
    states. Each other follower keeps its distance from its mean, given the leader and the state, in units
    of its spread."""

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
    # Edges x followers: how far they lie from their means, but for a factor.
    spreads: Floats
    # The most that any of these broken lines has.
    segments: int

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
        bins, order = _position(edges, x)[0], np.lexsort([x, signatures])
        spreads, numbers = np.ones((len(edges), len(values))), np.flatnonzero(~discrete)
        for place in numbers:
            known = order[np.isfinite(x + values[place])[order]]
            spreads[:, place] = _spreads(edges, x[known], values[place, known])
        precisions = weights / np.interp(x, edges, np.exp(np.log(spreads).mean(axis=1))) ** 2
        shares, segments = _shares(edges, x, subsets, weights)
        # All the rows come first, and stand in for a state that has no values.
        fitted: list[tuple[int | slice, Bools]] = [(slice(None), np.isfinite(x)), *enumerate(subsets)]
        for states, rows in fitted:
            usable = np.zeros((len(numbers), len(x)), bool)
            for its, place in zip(usable, numbers, strict=True):
                if len(bulk := without_far_outliers(sorted_finite(values[place, rows]))):
                    limits[0, states, place], limits[1, states, place] = bulk[0], bulk[-1]
                    its[:] = rows & (values[place] >= bulk[0]) & (values[place] <= bulk[-1])
            for known, places in _on_same_rows(edges, x, usable):
                y = values[numbers[places]].T[known]
                paths[states][..., numbers[places]], count = broken_lines(
                    x[known], y, precisions[known], edges
                )
                segments = max(segments, count)
        seen = np.array([np.bincount(bins, weights * rows, len(edges)) for rows in subsets], float)
        ranks = _ranks(shares), _ranks(seen.reshape(-1, len(edges)).T)
        return cls(edges, discrete, values[discrete][:, first].T, *ranks, paths, limits, spreads, segments)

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
        spread = self.spreads[below] + part[:, None] * (self.spreads[above] - self.spreads[below])
        apart = np.where(np.isfinite(values.T), values.T - here, 0) / spread
        before, after = (self.paths[current, edge] + apart * self.spreads[edge] for edge in (start, stop))
        step, (low, high) = after - before, self.limits[:, current]
        # Sliding a step back into the column's range keeps its length, which clipping would not.
        before = np.clip(before, low - np.minimum(step, 0), high - np.maximum(step, 0))
        ends = np.where(self.discrete, values.T, np.clip([before, before + step], low, high))
        if self.is_random:
            first, last = self.seen[below, current], self.seen[below, current + 1]
            rank = first + luck * (last - first)
            for end, edge in zip(ends, (start, stop), strict=True):
                state = (self.ranks[edge, 1:-1] <= rank[:, None]).sum(axis=1)
                rows = np.flatnonzero((state != current) & (current >= 0))
                moved = apart[rows] * self.spreads[edge[rows]] + self.paths[state[rows], edge[rows]]
                moved = moved.clip(*self.limits[:, state[rows]])
                moved[:, self.discrete] = self.states[state[rows]]
                end[rows] = moved
        # Missing and infinite values stay.
        return np.where(np.isfinite(values), ends.swapaxes(1, 2), values)


def _spreads(edges: Floats, x: Floats, y: Floats) -> Floats:
    """At the edges, or 1 if it does not clearly change. Each row is set against those on both sides of it."""
    part = ratio(x[1:-1] - x[:-2], x[2:] - x[:-2], 0.5).clip(0, 1)
    gaps, bins = np.abs(y[1:-1] - y[:-2] - part * (y[2:] - y[:-2])), _position(edges, x[1:-1])[0]
    if len(gaps) < ROWS_FOR_FIT or gaps.mean() < _ROUNDING * y.std():
        return np.ones(len(edges))
    correlation = standardised(np.column_stack([np.sqrt(gaps), bins])).prod(axis=1).mean()
    if abs(correlation) < BEYOND_DOUBT / np.sqrt(len(gaps)):
        return np.ones(len(edges))
    used, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    logs = np.log(np.bincount(bins, gaps) / sizes / gaps.mean() + _LEAST_SPREAD)
    # An amount's spread tends to be a power of it.
    along = np.log(edges) if edges[0] > 0 else np.arange(len(edges), dtype=float)
    return np.exp(
        conditional_mean(np.interp(used + 0.5, range(len(edges)), along), logs, sizes.astype(float), along)
    )


def serving_rows(edges: Floats, x: Floats, has_all: Bools, among: Bools) -> Bools:
    """Those that have all the followers. Along a stretch of the leader where few do, any row serves."""
    if has_all[among].all():
        return among
    stretches = _position(edges, x)[0] * _STRETCHES // len(edges)
    are_few = 2 * np.bincount(stretches, has_all & among) <= np.bincount(stretches, among)
    return among & (has_all | are_few[stretches])


def _on_same_rows(edges: Floats, x: Floats, usable: Bools) -> Iterator[tuple[Bools, list[int]]]:
    """Rows, and the followers to fit on them. Parts add up to their total only if all have the same."""
    kept, alike = serving_rows(edges, x, np.all(usable, axis=0), np.any(usable, axis=0)), defaultdict(list)
    for place, rows in enumerate(usable):
        alike[(rows & kept).tobytes()].append(place)
    return ((np.frombuffer(rows, bool), places) for rows, places in alike.items() if any(rows))


def _signatures(values: Floats) -> Ints:
    """A number for each column of `values`, which equal ones share."""
    hashes = (pd.util.hash_array(np.nan_to_num(points + 0.0, nan=-np.inf)).view(np.intp) for points in values)
    return sum(
        (hashed * (2 * place + 1) for place, hashed in enumerate(hashes)), np.zeros(values.shape[1], np.intp)
    )


def _shares(edges: Floats, x: Floats, states: Sequence[Bools], weights: Floats) -> tuple[Floats, int]:
    known, shares = np.any(states, axis=0), np.zeros((len(edges), len(states)))
    if not states:
        return shares, 1
    lines, segments = broken_lines(x[known], np.transpose(states)[known].astype(float), weights[known], edges)
    for state, (rows, share) in enumerate(zip(states, lines.T, strict=True)):
        # No further than the bins that hold its rows.
        reach = slice(
            max(edges.searchsorted(x[rows].min(), "right") - 1, 0), edges.searchsorted(x[rows].max()) + 1
        )
        shares[reach, state] = np.maximum(share[reach], 1e-9)
    return shares, segments


def _ranks(shares: Floats) -> Floats:
    return np.pad(ratio(shares, shares.sum(axis=1, keepdims=True)).cumsum(axis=1), ((0, 0), (1, 0)))


def _position(edges: Floats, x: Floats) -> tuple[Ints, Floats]:
    along = np.nan_to_num(np.interp(x, edges, np.arange(len(edges))))
    return along.astype(np.intp), along % 1


@dataclass(frozen=True)
class AcrossLevels:
    """A row that changes level takes the followers of a real row there, of the same rank in the first."""

    edges: Floats
    # By level: followers x rows, in order of the first.
    donors: dict[int, Floats]

    is_random, segments = False, 0

    @classmethod
    def of(cls, edges: Floats, x: Floats, values: Floats, weights: Floats) -> "AcrossLevels":
        donors = {}
        for level in np.unique(x):
            rows = np.flatnonzero(x == level)
            rows = rows[np.argsort(values[0, rows], kind="stable")]
            count, mass = min(len(rows), _LEVEL_ROWS), weights[rows].cumsum()
            donors[int(level)] = values[
                :, rows[mass.searchsorted((np.arange(count) + 0.5) / count * mass[-1])]
            ]
        return cls(edges, donors)

    def ends(self, x: Floats, values: Floats, start: Ints, stop: Ints, luck: Floats) -> Floats:
        """As `AlongNumber.ends`."""
        ends, rank = np.array([values, values]), luck.copy()
        for level in self.donors.keys() & set(pd.unique(x).tolist()):
            rows, ordered = np.flatnonzero(x == level), self.donors[level][0]
            first, last = (ordered.searchsorted(values[0, rows], side) for side in ("left", "right"))
            rank[rows] = (first + luck[rows] * (last - first)) / len(ordered)
        for moved, levels in zip(ends, (self.edges[start], self.edges[stop]), strict=True):
            for level in self.donors.keys() & set(pd.unique(levels).tolist()):
                rows, donors = np.flatnonzero((levels == level) & (x != level)), self.donors[level]
                moved[:, rows] = donors.take((rank[rows] * donors.shape[1]).astype(np.intp), 1, mode="clip")
        return ends
