"""True curves, by closed form or by Monte Carlo on fresh rows. No code is shared with the estimators."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from effectlens._results.curve import Curve
from effectlens._types import Floats, Ints, Label
from effectlens.benchmark._scenario import Scenario

# What each method is scored against.
TRUTH_OF = {
    "pd": "pd",
    "ale": "ale",
    "additive": "ale",
    "reference": "ale",
    "marginal": "marginal",
    "observed": "marginal",
}
_ROWS = 100_000
# Each of PD's points averages over all of these, while ALE spends its rows on one bin each.
_PD_ROWS = 20_000
_FINE_BINS = 400


class Truth:
    """The true curves of one scenario at one `rho`, each up to a constant."""

    def __init__(self, scenario: Scenario, rho: float | None, seed: int) -> None:
        self._scenario, self._rho, self._seed = scenario, rho, seed
        self._known: dict[tuple[Any, ...], Floats] = {}

    @cached_property
    def _population(self) -> pd.DataFrame:
        return self._scenario._table(np.random.default_rng([self._seed, 1]), _ROWS, self._rho)

    def at(self, curve: Curve, edges: Any) -> Floats:
        """The truth for `curve` at its points. A marginal curve averages over the bins between `edges`."""
        kind = TRUTH_OF[curve.method]
        key = (curve.feature, kind, *curve.x.tolist())
        if key not in self._known:
            self._known[key] = self._compute(curve.feature, kind, curve.x, edges, curve.kind == "category")
        return self._known[key]

    def _compute(self, feature: Label, kind: str, x: Any, edges: Any, of_levels: bool) -> Floats:
        if (formula := self._scenario.closed_forms.get((feature, kind))) is not None:
            return np.broadcast_to(np.asarray(formula(x, self._rho), dtype=float), x.shape).copy()
        if kind == "pd":
            rows = self._population.iloc[:_PD_ROWS]
            everywhere = (np.full(len(rows), index) for index in range(len(x)))
            return np.array([self._moved(rows, feature, x, index).mean() for index in everywhere])
        if kind == "ale":
            return self._level_ale(feature, x) if of_levels else self._ale(feature, x.astype(float))
        cells = self._level_of(feature, x) if of_levels else self._bin_of(feature, x, edges)
        return _means(self._scenario._mean(self._population), cells, len(x))

    def _moved(self, rows: pd.DataFrame, feature: Label, points: Any, index: Ints) -> Floats:
        """The true function with each row's feature set to `points[index]`."""
        moved = rows.copy(deep=False)
        moved[feature] = pd.array(points.tolist(), dtype=rows[feature].dtype).take(index)
        return self._scenario._mean(moved)

    def _numbers(self, feature: Label) -> Floats:
        return self._population[feature].to_numpy(dtype=float, na_value=np.nan)

    def _ale(self, feature: Label, x: Floats) -> Floats:
        """Local changes summed over bins so narrow that the other columns hardly vary within one."""
        values = self._numbers(feature)
        rows = np.argsort(values)[: np.isfinite(values).sum()]
        values = values[rows]
        fine = values[:: max(len(values) // _FINE_BINS, 1)]
        edges = np.union1d(x, fine[(fine > x[0]) & (fine < x[-1])])
        if len(edges) < 2:
            return np.zeros(len(x))
        inside = (values >= x[0]) & (values <= x[-1])
        bins = np.maximum(edges.searchsorted(values[inside]) - 1, 0)
        # A bin that no row fell into borrows the next row up.
        empty = np.setdiff1d(np.arange(len(edges) - 1), bins)
        borrowed = rows[np.minimum(values.searchsorted(edges[empty]), len(rows) - 1)]
        table, bins = self._population.take(np.append(rows[inside], borrowed)), np.append(bins, empty)
        change = self._moved(table, feature, edges, bins + 1) - self._moved(table, feature, edges, bins)
        return np.append(0, _means(change, bins, len(edges) - 1).cumsum())[edges.searchsorted(x)]

    def _level_ale(self, feature: Label, levels: Any) -> Floats:
        """Levels are walked in the order listed; each step averages over the rows of both its levels."""
        level, steps = self._level_of(feature, levels), [0.0]
        for upper in range(1, len(levels)):
            rows = self._population[(level == upper) | (level == upper - 1)]
            after, before = (
                self._moved(rows, feature, levels, np.full(len(rows), index)) for index in (upper, upper - 1)
            )
            steps.append(float((after - before).mean()))
        return np.cumsum(steps)

    def _level_of(self, feature: Label, levels: Any) -> Ints:
        column = self._population[feature]
        matches = [column.isna() if level is None else column == level for level in levels]
        return np.select(matches, list(range(len(levels))), -1)

    def _bin_of(self, feature: Label, x: Any, edges: Any) -> Ints:
        """The point of `x` whose bin holds each row. A much-tied minimum is a point of its own."""
        cuts, values = edges[0 if x[0] == edges[0] else 1 : -1].astype(float), self._numbers(feature)
        point_of = np.full(len(cuts) + 1, -1)
        # The mean of tied values can round to just above them.
        point_of[cuts.searchsorted(x - 1e-12 * np.abs(x))] = np.arange(len(x))
        return np.where(np.isnan(values), -1, point_of[cuts.searchsorted(values)])


def _means(values: Floats, cells: Ints, size: int) -> Floats:
    """By cell; -1 is none."""
    total, count = (np.bincount(cells + 1, weights, size + 1)[1:] for weights in (values, None))
    return np.divide(total, count, out=np.full(size, np.nan), where=count > 0)
