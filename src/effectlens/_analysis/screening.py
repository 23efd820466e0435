"""The last pass over a page's result: rare levels are pooled, and what rests on a few rows is blanked.

The study is one that `_problem/sharing.py` has set up. The pass walks the whole result, so a new part that is
made of curves and contrasts needs nothing here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from effectlens._data.backing import POOL, LevelBacking, NumberBacking, is_lone
from effectlens._data.block import group_rows
from effectlens._data.columns import CategoryColumn, Column
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._results.contrasts import Contrast, Contrasts
from effectlens._results.curve import Curve, as_positions
from effectlens._results.diagnosis import Diagnosis, FeatureDiagnosis
from effectlens._results.effects import Distribution
from effectlens._results.frozen import Frozen
from effectlens._results.refits import Refits
from effectlens._results.regions import Region
from effectlens._results.score import ModelScore
from effectlens._types import Bools, Floats, Label
from effectlens._yardsticks import ROWS_FOR_VALUE

Part = TypeVar("Part")

_HEIGHTS = ("estimate", "simultaneous_lower", "simultaneous_upper")
# For a pool, the mean of its levels' errors is a bound that holds however they are correlated.
_ERRORS = ("std_error", "centered_error", "budget_error")
_NO_NUMBERS: dict[str, Any] = dict.fromkeys(
    ("model", "model_error", "estimate", "std_error", "lower", "upper", "p_value", "robustness", "raw")
)
_PLAIN_MEANS = ("observed", "marginal")
# Separate fits to all the rows and to a larger group differ by more than one row's share.
_MOST_SUBTRACTED = 50
# In place of a group: the rows that the model got, of which the plain means are.
_SAMPLE: Any = object()


def screened(result: Part, study: Study) -> Part:
    return _Screen(study).walk(result)


@dataclass(frozen=True)
class _Pooling:
    """From the levels that were computed to those that are shown."""

    x: Any
    # Shown x computed: each one's share, by the weight of its rows.
    shares: Floats

    def mean(self, values: Floats, axis: int = 0) -> Floats:
        values = np.moveaxis(values, axis, 0)
        unknown = (self.shares > 0) @ np.isnan(values)
        return np.moveaxis(np.where(unknown, np.nan, self.shares @ np.nan_to_num(values)), 0, axis)

    def total(self, values: Any, axis: int = 0) -> Any:
        return np.moveaxis((self.shares > 0) @ np.moveaxis(values, axis, 0), 0, axis)

    @property
    def is_pool(self) -> Bools:
        return np.array([level is POOL for level in self.x], dtype=bool)


class _Screen:
    def __init__(self, study: Study) -> None:
        self._study, self._columns = study, {column.name: column for column in study.model_columns}
        self._groups = () if study.grouping is None else study.grouping.labels
        rows = study.evidence.rows
        self._rows = {None: rows, _SAMPLE: study.rows} | dict(
            zip(self._groups, group_rows(rows), strict=False)
        )
        self._levels, self._numbers = cache(self._count_levels), cache(self._count_numbers)

    def walk(self, value: Any) -> Any:
        match value:
            case Curve():
                return self._curve(value)
            case Region():
                is_part = bool(value.split_features)
                return replace(value, curves=tuple(self._curve(c, in_region=is_part) for c in value.curves))
            case Distribution():
                return self._distribution(value)
            case Contrast():
                # The plain means of the groups add up to those of all the rows, and so give a small one away.
                value = value if value.group is None else replace(value, raw=None)
                return value if self._is_backed(value) else replace(value, **_NO_NUMBERS)
            case Contrasts():
                # A leg or a tail was picked for its size, so even its place says something.
                kept = (c for c in value.entries if c.move not in ("leg", "tail") or self._is_backed(c))
                return replace(value, entries=self.walk(tuple(kept)))
            case ModelScore():
                return value if value.rows >= ROWS_FOR_VALUE else None
            case Diagnosis():
                value = replace(value, entries=tuple(self._by_point(entry, value) for entry in value.entries))
            case tuple():
                return tuple(map(self.walk, value))
            case Mapping():
                return {key: self.walk(item) for key, item in value.items()}
        if not isinstance(value, Frozen):
            return value
        return replace(value, **{f.name: self.walk(getattr(value, f.name)) for f in fields(value)})

    def _column(self, feature: Label) -> Column | None:
        """A joint move goes by its leader. None for a variable that another study has screened."""
        return self._columns.get(getattr(feature, "members", (feature,))[0])

    def _count_levels(self, name: Label, group: Label) -> LevelBacking:
        column = self._columns[name]
        assert isinstance(column, CategoryColumn)
        return LevelBacking.of(column, self._rows[group])

    def _count_numbers(self, name: Label, group: Label) -> NumberBacking:
        column = self._columns[name]
        numbers = NumberBacking.of(column, self._rows[group])
        return replace(numbers, values=as_positions(column.display(numbers.values)))

    def _members(self, column: CategoryColumn, level: Label) -> Any:
        if level is not POOL:
            return [column.levels.index(level)]
        rows = self._levels(column.name, None).rows
        return np.flatnonzero((rows > 0) & (rows < ROWS_FOR_VALUE))

    def _pooling(self, feature: Label, x: Any, group: Label = None) -> _Pooling | None:
        column = self._column(feature)
        if not isinstance(column, CategoryColumn) or any(level is POOL for level in x):
            return None
        points = column.parse(x, "x")
        common, pooled = self._levels(column.name, None).split(points)
        if len(common) == len(points):
            return None
        labels, shares = list(column.display(common)), list(np.equal.outer(common, points).astype(float))
        if len(pooled):
            weights = self._levels(column.name, group).weights[points.astype(np.intp)]
            weights = weights * np.isin(points, pooled)
            place = len(labels) - (None in labels)
            labels.insert(place, POOL)
            shares.insert(place, ratio(weights, weights.sum()))
        return _Pooling(np.fromiter(labels, object), np.reshape(shares, (len(labels), len(points))))

    def _holds(self, column: Column, x: Any, group: Label, *, adds_up: bool = False) -> Bools:
        """`adds_up` is for numbers whose mean over the groups is exactly that of all the rows."""
        if not isinstance(column, CategoryColumn):
            return self._numbers(column.name, group).holds(as_positions(x))
        return np.array([self._holds_level(column, level, group, adds_up) for level in x], dtype=bool)

    def _holds_level(self, column: CategoryColumn, level: Label, group: Label, adds_up: bool) -> bool:
        if group is None:
            return bool(
                self._levels(column.name, None).rows[self._members(column, level)].sum() >= ROWS_FOR_VALUE
            )
        members = self._members(column, level)
        rows = np.array([self._levels(column.name, label).rows[members].sum() for label in self._groups])
        shown = _shown_among(rows, rows.sum(), np.inf if adds_up else _MOST_SUBTRACTED)
        return bool(shown[self._groups.index(group)])

    def _is_backed(self, contrast: Contrast) -> bool:
        if (column := self._column(contrast.feature)) is None:
            return True
        is_pair = isinstance(contrast.group, tuple) and contrast.group not in self._groups
        groups: Any = contrast.group if is_pair else [contrast.group]
        if contrast.move == "missing":
            counted = (self._numbers(column.name, group) for group in groups)
            return all(min(backing.missing, backing.rows.sum()) >= ROWS_FOR_VALUE for backing in counted)
        ends = (contrast.start, contrast.end)
        x = ends if column.kind == "category" else pd.Index(ends).to_numpy()
        return all(self._holds(column, x, group).all() for group in groups)

    def _distribution(self, distribution: Distribution) -> Distribution:
        if (pooling := self._pooling(distribution.feature, distribution.x)) is None:
            return distribution
        n_missing = distribution.n_missing * (None in pooling.x)
        return replace(
            distribution, x=pooling.x, count=pooling.total(distribution.count, 1), n_missing=n_missing
        )

    def _by_point(self, entry: FeatureDiagnosis, diagnosis: Diagnosis) -> FeatureDiagnosis:
        """The arrays that go with a curve's points."""
        x = diagnosis.effects.curve(entry.feature, "pd", output=entry.output).x
        if (pooling := self._pooling(entry.feature, x)) is None:
            return entry
        off_data, refits = entry.extrapolation_by_point, entry.refits
        if isinstance(refits, Refits):
            lower, upper = (
                {method: pooling.mean(values) for method, values in side.items()}
                for side in (refits.lower, refits.upper)
            )
            refits = replace(refits, lower=lower, upper=upper)
        off_data = None if off_data is None else pooling.mean(off_data)
        return replace(entry, extrapolation_by_point=off_data, refits=refits)

    def _curve(self, curve: Curve, *, in_region: bool = False) -> Curve:
        curve = replace(curve, individual=None, rows=None)
        if curve.is_pair:
            return self._surface(curve)
        if (column := self._column(curve.feature)) is None:
            return curve
        group = None if in_region else curve.group
        weighed = _SAMPLE if curve.method in _PLAIN_MEANS else group
        if (pooling := self._pooling(curve.feature, curve.x, weighed)) is not None:
            curve = _pooled(curve, pooling, curve.count if in_region else None)
        if isinstance(column, CategoryColumn):
            shown = self._holds(column, curve.x, group, adds_up=curve.method == "pd")
            shown &= (curve.count >= ROWS_FOR_VALUE) | (not in_region)
            has_missing = any(level is None for level in curve.x[shown])
        else:
            # The plan has seen to the model's curves for all the rows.
            is_planned = group is None and curve.method != "reference"
            shown = np.full(len(curve.x), True) if is_planned else self._holds(column, curve.x, group)
            has_missing = min(self._numbers(column.name, group).missing, curve.n_missing) >= ROWS_FOR_VALUE
        if curve.method in _PLAIN_MEANS:
            shown, has_missing = self._shown_means(curve, column, shown, has_missing)
        return _blanked(curve if has_missing else replace(curve, missing=None), shown)

    def _shown_means(self, curve: Curve, column: Column, shown: Bools, missing: bool) -> tuple[Bools, bool]:
        """Any other feature's bins give the total of all the rows."""
        witnesses, is_number = self._study.rows.witnesses, column.kind != "category"
        assert witnesses is not None
        total, n_missing = curve.n_rows, curve.n_missing * is_number
        if curve.method == "observed":
            total -= int((witnesses == 0).sum())
            n_missing = min(n_missing, int(self._numbers(column.name, _SAMPLE).missing)) if is_number else 0
        cells = _shown_among(np.append(curve.count * shown, n_missing * missing), total, np.inf)
        return cells[:-1], cells[-1] if is_number else any(level is None for level in curve.x[cells[:-1]])

    def _surface(self, curve: Curve) -> Curve:
        assert isinstance(curve.feature, tuple)
        for axis, feature in enumerate(curve.feature):
            if (pooling := self._pooling(feature, curve.x[axis])) is not None:
                x = (pooling.x, curve.x[1]) if axis == 0 else (curve.x[0], pooling.x)
                curve = replace(curve, x=x, **_merged(curve, pooling, axis))
        backed = curve.count >= ROWS_FOR_VALUE
        shown = backed
        if curve.method == "ale" and set(curve.kind) == {"category"} and curve.count[~backed].any():
            # Its steps between levels carry each cell into the others.
            shown = np.zeros_like(backed)
        for axis, kind in enumerate(curve.kind):
            if curve.method == "ale" and kind != "category":
                # A number's points are the corners of the cells.
                shown = shown | np.roll(shown, -1, axis)
        return replace(_blanked(curve, shown), count=curve.count * backed)


def _shown_among(rows: Floats, total: float, most: float) -> Bools:
    """The parts with enough rows; less the smallest, up to `most`, if their total would leave only a few."""
    shown = rows >= ROWS_FOR_VALUE
    if is_lone(total - rows[shown].sum()) and shown.any() and rows[shown].min() <= most:
        shown[np.where(shown, rows, np.inf).argmin()] = False
    return shown


def _arrays(curve: Curve, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: values for name in names if (values := getattr(curve, name)) is not None}


def _merged(curve: Curve, pooling: _Pooling, axis: int) -> dict[str, Any]:
    means, totals = _arrays(curve, (*_HEIGHTS, *_ERRORS, "spread")), ("count", "exposure", "supported")
    return {name: pooling.mean(values, axis) for name, values in means.items()} | {
        name: pooling.total(values, axis) for name, values in _arrays(curve, totals).items()
    }


def _pooled(curve: Curve, pooling: _Pooling, rows: Any) -> Curve:
    """`rows` has the levels' counts, for a curve whose rows are not at hand."""
    if rows is not None:
        weights = (pooling.shares > 0) * np.where(pooling.is_pool[:, None], rows, 1)
        pooling = replace(pooling, shares=ratio(weights, weights.sum(axis=1, keepdims=True)))
    merged, is_pool = _merged(curve, pooling, 0), pooling.is_pool
    if curve.method in _PLAIN_MEANS and curve.spread is not None:
        # As of one bin with all their rows. The error of a level of two would give both away.
        around = curve.estimate - np.nan_to_num(merged["estimate"][is_pool]).sum()
        spread = np.sqrt(pooling.mean(np.nan_to_num(curve.spread) ** 2 + around**2))
        merged["spread"][is_pool] = spread[is_pool]
        merged["std_error"][is_pool] = ratio(spread, np.sqrt(merged["count"]))[is_pool]
    elif curve.spread is not None:
        merged["spread"][is_pool] = np.nan
    pooled = replace(curve, x=pooling.x, n_missing=curve.n_missing * (None in pooling.x), **merged)
    # The mean of logs is not the log of the mean.
    on_link = curve.method == "observed" and curve.quantity in ("log", "log-odds")
    return _blanked(pooled, ~(is_pool & on_link))


def _blanked(curve: Curve, shown: Bools) -> Curve:
    if (shown | np.isnan(curve.estimate)).all():
        return curve
    level, known = 0.0, shown & np.isfinite(curve.estimate)
    if curve.method in ("ale", "reference", "additive") and known.any():
        # It was centred over the hidden points too, and their sum could be read from that.
        level = float(np.average(curve.estimate[known], weights=curve.count[known] + 1e-9))
    arrays = {name: values - level for name, values in _arrays(curve, _HEIGHTS).items()}
    arrays |= _arrays(curve, (*_ERRORS, "spread"))
    blanked: dict[str, Any] = {name: np.where(shown, values, np.nan) for name, values in arrays.items()}
    missing = (
        curve.missing - level if curve.kind == "category" and curve.missing is not None else curve.missing
    )
    return replace(curve, supported=curve.supported & shown, missing=missing, **blanked)
