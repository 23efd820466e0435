"""Where curves are evaluated. Every function takes the column's finite values, sorted."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from effectlens._data.columns import ScalarColumn
from effectlens._types import Floats, Ints

# A few values beyond a gap this many times the span of all the others are far outliers.
_OUTLIER_GAP = 20.0
_OUTLIER_SHARE = 0.002
_HISTOGRAM_BINS = 40
_MOST_ROUNDED_VALUES = 50 * _HISTOGRAM_BINS


def sorted_finite(values: Floats) -> Floats:
    ordered = np.sort(values)
    return ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf, "left")]


def distinct(ordered: Floats) -> Floats:
    return ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])] if len(ordered) else ordered


def _surely_more_distinct(ordered: Floats, count: int) -> bool:
    """Judged from a few of the values, which spares a pass over a long column."""
    return len(ordered) > 4 * count and len(distinct(ordered[:: len(ordered) // (2 * count)])) > count


def _at_positions(ordered: Floats, positions: Floats) -> Floats:
    """Linear interpolation at 0-based positions."""
    below = np.floor(positions).astype(np.intp)
    above = np.minimum(below + 1, len(ordered) - 1)
    return ordered[below] + (positions - below) * (ordered[above] - ordered[below])


def central_range(ordered: Floats) -> Floats:
    """The 5th and 95th percentile, as `numpy.percentile` gives them."""
    if not len(ordered):
        return np.full(2, np.nan)
    return _at_positions(ordered, np.array([0.05, 0.95]) * (len(ordered) - 1))


def pd_grid(
    ordered: Floats, column: ScalarColumn, resolution: int, percentiles: tuple[float, float]
) -> Floats:
    if not _surely_more_distinct(ordered, resolution) and len(values := distinct(ordered)) < resolution:
        return values
    n, p = len(ordered), np.array(percentiles)
    low, high = _at_positions(ordered, np.clip(n * p + 0.4 + 0.2 * p, 1, n) - 1)
    if low == high:
        low, high = without_far_outliers(ordered)[[0, -1]]
    return distinct(column.snap(np.linspace(low, high, resolution)))


def without_far_outliers(ordered: Floats) -> Floats:
    """Leave out the few values so remote that one bin's step to them would swamp the whole curve."""
    most = int(len(ordered) * _OUTLIER_SHARE)
    return ordered[_up_to_gaps(ordered, most, len(ordered) - most - 1)] if most else ordered


def inliers(ordered: Floats, rows: Floats) -> slice:
    """What `without_far_outliers` keeps, when each value stands for a number of rows."""
    most = int(rows.sum() * _OUTLIER_SHARE)
    if most == 0:
        return slice(None)
    return _up_to_gaps(ordered, *rows.cumsum().searchsorted([most + 0.5, rows.sum() - most - 0.5]))


def _up_to_gaps(ordered: Floats, first: int, last: int) -> slice:
    if ordered[first] == ordered[last]:
        return slice(None)
    # Measured against everything nearer the middle, so that a long smooth tail stays.
    upper, lower = ordered[last:], ordered[first::-1]
    high_gaps = np.flatnonzero(np.diff(upper) > _OUTLIER_GAP * (upper[:-1] - ordered[first]))
    low_gaps = np.flatnonzero(-np.diff(lower) > _OUTLIER_GAP * (ordered[last] - lower[:-1]))
    start = first - low_gaps[0] if len(low_gaps) else 0
    stop = last + 1 + high_gaps[0] if len(high_gaps) else len(ordered)
    return slice(start, stop)


def quantile_edges(ordered: Floats, bins: int) -> Floats:
    """The least value and the ceil(n k / bins)-th smallest, k = 1..bins, once each. `bin_of` goes with it."""
    return distinct(ordered[_ranks(len(ordered), bins)]) if len(ordered) else ordered


def _ranks(n_values: int, bins: int) -> Ints:
    return (-(-n_values * np.arange(bins + 1) // bins) - 1).clip(0)


def ale_edges(ordered: Floats, bins: int) -> Floats:
    edges = quantile_edges(ordered, bins)
    lost = bins + 1 - len(edges)
    if lost == 0 or len(edges) < 2:
        return edges
    tied = ordered.searchsorted(edges, "right") - ordered.searchsorted(edges, "left")
    coarse = np.diff(edges).max() > (edges[-1] - edges[0]) / 2 or tied.max() > len(ordered) / 2
    if not coarse:
        return edges
    remaining = ordered[~np.isin(ordered, edges)]
    if len(distinct(remaining)) <= lost:
        return np.union1d(edges, remaining)
    return np.union1d(edges, remaining[_ranks(len(remaining), lost + 1)[1:-1]])


def count_below(values: Floats, edges: Floats) -> Ints:
    """A binary search mispredicts its branches, so on many values and few edges comparing all is quicker."""
    if len(edges) > 128 or len(values) < 2000:
        return edges.searchsorted(values)
    counts = np.zeros(len(values), np.uint8)
    for edge in edges:
        counts += (values > edge).view(np.uint8)
    return counts.astype(np.intp)


def bin_of(values: Floats, edges: Floats, count: Callable[[Floats, Floats], Ints] = count_below) -> Ints:
    """For any values: the 0-based bin (e[k], e[k+1]], the first closed below; -1 outside or missing."""
    bins = count(values, edges[1:-1])
    if len(edges):
        bins[~((values >= edges[0]) & (values <= edges[-1]))] = -1
    return bins if len(edges) else bins - 1


def nearest_counts(ordered: Floats, centres: Floats, reach: tuple[float, float]) -> Ints:
    borders = np.concatenate([reach[:1], centres[:-1] / 2 + centres[1:] / 2, reach[1:]])
    return np.diff(ordered.searchsorted(borders, "right"))[: len(centres)]


def histogram_bars(ordered: Floats, column: ScalarColumn) -> Floats:
    """Bar centres for showing the distribution: each value when there are few, else equal steps."""
    if not len(ordered):
        return ordered
    # Long tails would squeeze the bulk into one bar.
    tail = int(len(ordered) * 0.005)
    low, high = ordered[tail], ordered[-tail - 1]
    reach = (high - low) / 2 or np.inf
    low, high = max(ordered[0], low - reach), min(ordered[-1], high + reach)
    shown = ordered[ordered.searchsorted(low) : ordered.searchsorted(high, "right")]
    if not _surely_more_distinct(shown, _MOST_ROUNDED_VALUES):
        values = distinct(shown)
        if len(values) <= 1.5 * _HISTOGRAM_BINS:
            return values
        unit = np.diff(values).min()
        places = (values - values[0]) / unit
        if places[-1] < _MOST_ROUNDED_VALUES and np.allclose(places, places.round(), atol=0.01):
            # Rounded data: every bar takes the same odd number of values, or some would show false spikes.
            stride = int(places[-1] // _HISTOGRAM_BINS) // 2 * 2 + 1
            return column.snap(values[0] + unit * np.arange(stride // 2, places[-1] + stride / 2, stride))
    return distinct(column.snap(np.linspace(low, high, _HISTOGRAM_BINS + 1)))


def is_whole(values: ArrayLike) -> bool:
    """NaN is not."""
    numbers = np.asarray(values, float)
    return bool((numbers == numbers.round()).all())
