"""Splitting rows into the groups of `by=`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.columns import CategoryColumn, Column, ScalarColumn
from effectlens._data.grids import distinct, sorted_finite
from effectlens._data.profile import in_order, profile_column
from effectlens._errors import InputError, worded
from effectlens._limits import GROUPS, require_within
from effectlens._types import Bools, Floats, Ints, Label

MISSING_GROUP = "(missing)"
_MOST_UNCUT_VALUES = 10


@dataclass(frozen=True)
class Grouping:
    """Groups of levels, or of the intervals between `cuts`: closed above, and open-ended at both ends."""

    column: Column
    cuts: Floats | None
    labels: tuple[Label, ...]
    # The group of each level or interval; -1 for one that no row had.
    group_of: Ints

    @classmethod
    def of_labels(cls, labels: Sequence[Label]) -> "Grouping":
        """For rows that have their groups already."""
        return cls(
            CategoryColumn("group", -1, object, tuple(labels), ordered=False),
            None,
            tuple(labels),
            np.arange(len(labels)),
        )

    def codes(self, series: pd.Series) -> Ints:
        return self.group_of[_slots(self.column, self.cuts, series)]

    def holds(self, series: pd.Series) -> Bools:
        """For rows that the groups were not planned on: whether each is in one."""
        known = np.full(len(series), True) if self.cuts is not None else ~np.isnan(self.column.encode(series))
        known[known] = self.codes(series[known]) >= 0
        return known


def _slots(column: Column, cuts: Floats | None, series: pd.Series) -> Ints:
    points = column.encode(series)
    if cuts is None:
        return points.astype(np.intp)
    return np.where(np.isnan(points), len(cuts) + 1, cuts.searchsorted(points))


def plan_groups(
    series: pd.Series,
    name: Label,
    edges: Any = None,
    *,
    categorical: bool = False,
    order: Sequence[Label] | None = None,
    count: Callable[[Grouping], Ints] | None = None,
) -> Grouping:
    """When `series` is only a sample, `count` gives the whole table's rows in each possible group."""
    column = profile_column(series, name, -1, categorical=categorical and edges is None)
    cuts = None
    if isinstance(column, CategoryColumn):
        if edges is not None:
            raise InputError(
                f"by={{{name!r}: edges}} needs a numeric column. Use by={name!r} for its levels."
            )
    elif edges is not None:
        cuts = _given_cuts(column.encode(series), column, edges)
    else:
        cuts = _quartile_cuts(column.encode(series), column)
    if cuts is None:
        column = in_order(profile_column(series, name, -1, categorical=True), order)
    size = len(column.levels) if isinstance(column, CategoryColumn) else len(() if cuts is None else cuts) + 1
    require_within(
        GROUPS,
        size,
        "by makes {} groups",
        worded("Group by a coarser column, or pass <<by={{column: edges}}|--by-edges>>."),
    )
    if isinstance(column, CategoryColumn):
        missing = MISSING_GROUP
        while missing in column.levels:
            missing = f"({missing})"
        labels = [missing if level is None else level for level in column.levels]
    else:
        assert cuts is not None
        labels = [*_interval_labels(column, cuts), MISSING_GROUP]
    every = Grouping(column, cuts, tuple(labels), np.arange(len(labels)))
    present = (count(every) if count else np.bincount(every.codes(series), minlength=len(labels))) > 0
    kept = tuple(label for label, occurs in zip(labels, present, strict=True) if occurs)
    return Grouping(column, cuts, kept, np.where(present, np.cumsum(present) - 1, -1))


def _given_cuts(points: Floats, column: ScalarColumn, edges: Any) -> Floats:
    cuts = np.atleast_1d(column.parse(edges, "The edges of by="))
    if cuts.ndim != 1 or len(cuts) == 0 or np.isnan(cuts).any() or not (cuts[1:] > cuts[:-1]).all():
        raise InputError(
            worded(
                "<<The edges of by=|--by-edges>> must be a list of increasing values, got {edges!r:.80}.",
                edges=edges,
            )
        )
    # An edge at the minimum opens the first interval; it does not make a group of the rows on it.
    if len(cuts) > 1 and cuts[0] == np.fmin.reduce(points):
        cuts = cuts[1:]
    return cuts[np.isfinite(cuts)]


def _quartile_cuts(points: Floats, column: ScalarColumn) -> Floats | None:
    ordered = sorted_finite(points)
    if len(distinct(ordered)) <= _MOST_UNCUT_VALUES:
        return None
    cuts = np.percentile(ordered, [25, 50, 75])
    if cuts[0] == ordered[-1]:
        # Most rows hold the maximum, and intervals are closed above.
        cuts = distinct(ordered)[-2:-1]
    return distinct(cuts if column.kind == "number" else column.snap(cuts))


def _interval_labels(column: ScalarColumn, points: Floats) -> list[str]:
    cuts = describe_points(column, points)
    if not cuts:
        return ["all"]
    return [f"<= {cuts[0]}", *(f"({low}, {high}]" for low, high in pairwise(cuts)), f"> {cuts[-1]}"]


def describe_points(column: ScalarColumn, points: Floats) -> list[str]:
    """Short texts that still tell the points apart."""
    if column.kind != "number":
        return pd.Index(column.display(points)).astype(str).tolist()
    for digits in range(4, 18):
        texts = [
            f"{point:.0f}" if 10**digits <= abs(point) < 1e15 else f"{point:.{digits}g}" for point in points
        ]
        if len(set(texts)) == len(texts):
            break
    return texts
