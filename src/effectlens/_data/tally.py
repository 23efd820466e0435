"""What a sample can miss about a column: its extremes, rare levels and missing values, in bounded space."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from effectlens._data import grids
from effectlens._data.columns import CategoryColumn, ScalarColumn
from effectlens._data.profile import profile_column
from effectlens._errors import InputError
from effectlens._types import Floats, Ints

# Distinct values kept at each end of a column of numbers or dates.
TAIL = 500
MOST_LEVELS = 10_000
_STAND_IN_VALUES = 200_000


@dataclass(frozen=True)
class Tally:
    """Distinct values and their counts. Past a limit: both tails of numbers, or the most frequent levels."""

    values: pd.Series
    counts: Ints
    # Whether `values` lacks none. The counts of the tails are exact either way.
    complete: bool
    # Rows that have a value.
    n_known: int
    # One missing value as the column spells it, or nothing.
    missing: pd.Series
    categorical: bool

    @classmethod
    def of(cls, series: pd.Series, *, categorical: bool = False) -> "Tally":
        if isinstance(series.dtype, pd.CategoricalDtype):
            series, categorical = series.astype(object), True
        absent = series.isna().to_numpy()
        known, complete = series[~absent] if absent.any() else series, True
        if not categorical and isinstance(known.dtype, np.dtype) and known.dtype.kind in "iuf":
            # Sorting is several times quicker than hashing every value.
            numbers = known.to_numpy()
            found = grids.distinct(np.sort(numbers))
            if len(found) > 2 * TAIL:
                known, complete = known[(numbers < found[TAIL]) | (numbers >= found[-TAIL])], False
        missing = series.iloc[np.flatnonzero(absent)[:1]].reset_index(drop=True)
        return _counted(known, None, complete, int((~absent).sum()), missing, categorical)

    def merge(self, other: "Tally") -> "Tally":
        return _counted(
            stacked([self.values, other.values]),
            np.concatenate([self.counts, other.counts]),
            self.complete and other.complete,
            self.n_known + other.n_known,
            self.missing if len(self.missing) else other.missing,
            self.categorical or other.categorical,
        )

    def completing(self, sample: pd.Series) -> pd.Series:
        """The sample, followed by one row for each tallied value that it lacks."""
        if not len(self.values):
            return stacked([sample, self.missing])
        return stacked([sample, self.values[~self.values.isin(sample)], self.missing])


def stacked(pieces: list[pd.Series]) -> pd.Series:
    """Empty pieces have no say in the dtype."""
    return pd.concat([piece for piece in pieces if len(piece)] or pieces[:1], ignore_index=True)


def _counted(
    values: pd.Series,
    counts: Ints | None,
    complete: bool,
    n_known: int,
    missing: pd.Series,
    categorical: bool,
) -> Tally:
    try:
        codes, _ = pd.factorize(values)
        values = values.iloc[np.unique(codes, return_index=True)[1]]
        totals = np.bincount(codes, counts).astype(np.intp) if len(codes) else codes
        kept = _worth_keeping(values, totals, categorical)
    except (TypeError, InputError):
        # Lists and the like. They have no curve, but the model may need them.
        return Tally(values.iloc[:0].copy(), np.zeros(0, np.intp), False, n_known, missing, categorical)
    complete = complete and len(kept) == len(values)
    return Tally(
        values.iloc[kept].reset_index(drop=True), totals[kept], complete, n_known, missing, categorical
    )


def _worth_keeping(values: pd.Series, counts: Ints, categorical: bool) -> Ints:
    if len(values) <= 2 * TAIL:
        return np.arange(len(values))
    column = None if categorical else profile_column(values, None, -1)
    if column is None or isinstance(column, CategoryColumn):
        return np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    order = np.argsort(column.encode(values))
    return np.concatenate([order[:TAIL], order[-TAIL:]])


def level_counts(column: CategoryColumn, points: Floats, tally: Tally | None) -> Floats:
    """Rows per level: in the whole table if the tally knows, else among `points`."""
    counts = np.bincount(points.astype(np.intp), minlength=len(column.levels)).astype(float)
    if tally is not None and tally.complete:
        # The missing level keeps its share of the sample.
        counts *= tally.n_known / max(counts[: len(counts) - column.has_missing_level].sum(), 1)
        counts[column.encode(tally.values).astype(np.intp)] = tally.counts
    return counts


@dataclass(frozen=True)
class Numbers:
    """What planning knows of a column of numbers or dates."""

    # The finite values, sorted; for a table that is not in memory, a stand-in with its quantiles and ends.
    ordered: Floats
    # The same without far outliers.
    bulk: Floats
    n_infinite: int
    has_missing: bool
    # For a stand-in: the values that were seen, their rows, and the range in which those are estimates.
    seen: Floats | None = None
    rows: Floats | None = None
    estimated: tuple[float, float] = (np.inf, -np.inf)

    @classmethod
    def of(
        cls,
        column: ScalarColumn,
        points: Floats,
        tally: Tally | None,
    ) -> "Numbers":
        """With a tally, `points` are a sample of the rows that it counted."""
        ordered = grids.sorted_finite(points)
        if tally is not None:
            return _from_tally(column, ordered, tally)
        infinite = int(np.isinf(points).sum()) if len(ordered) < len(points) else 0
        return cls(
            ordered, grids.without_far_outliers(ordered), infinite, len(ordered) + infinite < len(points)
        )

    def outside(self, low: float, high: float) -> tuple[int, bool]:
        """The number of rows with a finite value outside these limits, and whether it is exact."""
        values = self.ordered if self.seen is None else self.seen
        beyond = (values < low) | (values > high)
        count = beyond.sum() if self.rows is None else self.rows[beyond].sum()
        return round(float(count)), bool(low <= self.estimated[0] and high >= self.estimated[1])


def _from_tally(column: ScalarColumn, sample: Floats, tally: Tally) -> Numbers:
    points = column.encode(tally.values)
    order = np.argsort(points)
    seen, rows = points[order], tally.counts[order].astype(float)
    estimated = (np.inf, -np.inf)
    if not tally.complete:
        estimated = (seen[TAIL - 1], seen[-TAIL])
        middle = sample[(sample > estimated[0]) & (sample < estimated[1])]
        middle = middle if len(middle) else seen[TAIL - 1 : TAIL + 1]
        share = np.full(len(middle), (tally.n_known - rows.sum()) / len(middle))
        seen, rows = np.insert(seen, TAIL, middle), np.insert(rows, TAIL, share)
    finite = np.isfinite(seen)
    infinite = int(rows[~finite].sum())
    seen, rows = seen[finite], rows[finite]
    inliers = grids.inliers(seen, rows)
    return Numbers(
        _stand_in(seen, rows, tally.complete),
        _stand_in(seen[inliers], rows[inliers], tally.complete),
        infinite,
        len(tally.missing) > 0,
        seen,
        rows,
        estimated,
    )


def _stand_in(values: Floats, rows: Floats, every_value: bool) -> Floats:
    if not len(values):
        return values
    total = round(float(rows.sum()))
    ranks = np.linspace(0.5, total - 0.5, min(total, _STAND_IN_VALUES))
    picked = values[np.minimum(rows.cumsum().searchsorted(ranks), len(values) - 1)]
    return np.sort(np.concatenate([picked, np.setdiff1d(values, picked)])) if every_value else picked
