"""Setting a study up so that its numbers can go on a page, where none may rest on a few rows' targets.

Plans made on rows with `witnesses` keep off rare values. `_analysis/screening.py` does the rest.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from effectlens._data.backing import POOL, LevelBacking, NumberBacking, is_lone
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._errors import InputError, listing
from effectlens._messages import message
from effectlens._problem.row_set import RowSet
from effectlens._problem.study import Study
from effectlens._types import Bools, Ints
from effectlens._yardsticks import ROWS_FOR_VALUE

# A wide table has a lone row in nearly every column, and must not lose them all.
_MOST_LEFT_OUT = 0.02


def shareable(study: Study) -> Study:
    return without_rare_features(without_lone_rows(study))


def without_lone_rows(study: Study) -> Study:
    """Hiding the one row of a rare level is not enough: a total less the other levels gives it back.

    The rare groups of `by` are pooled too.
    """
    study = study.with_rows(_with_witnesses)
    rows = study.evidence.rows
    assert rows.witnesses is not None
    kept, known = np.ones(rows.n_rows, dtype=bool), np.count_nonzero(rows.witnesses)
    # A sample of a Dask frame cannot tell which rows are alone.
    columns = study.columns.usable()[0] if study.evidence.group_sizes.sum() <= rows.n_rows else []
    most, before = max(min(ROWS_FOR_VALUE - 1, known / 4), _MOST_LEFT_OUT * known), 0
    while before != (before := kept.sum()):
        for column in columns:
            lone = _lone_rows(column, rows if kept.all() else replace(rows, witnesses=rows.witnesses * kept))
            if (lone | ~kept).sum() <= most:
                kept &= ~lone
    group_of = np.arange(rows.n_groups)
    if (grouping := study.grouping) is not None:
        # A Dask frame's rows beyond the sample count as one each.
        unseen = study.evidence.group_sizes - np.bincount(rows.group_codes(), minlength=rows.n_groups)
        sizes = unseen + np.bincount(rows.group_codes(), rows.witnesses * kept, rows.n_groups)
        is_rare = sizes < ROWS_FOR_VALUE
        has_pool = sizes[is_rare].sum() >= ROWS_FOR_VALUE
        group_of = np.where(is_rare, (~is_rare).sum() if has_pool else -1, (~is_rare).cumsum() - 1)
        labels = [label for label, rare in zip(grouping.labels, is_rare, strict=True) if not rare]
        slots = np.append(group_of, -1)[grouping.group_of]
        grouping = replace(grouping, labels=(*labels, *[POOL] * bool(has_pool)), group_of=slots)
        if not grouping.labels:
            raise InputError(
                f"A page needs {ROWS_FOR_VALUE} rows with a known target for groups. Leave out by."
            )
    if kept.all() and np.array_equal(group_of, np.arange(rows.n_groups)):
        return study
    narrowed = replace(study.with_rows(_Narrowing(rows.ids[~kept], group_of).of_set), grouping=grouping)
    left_out = study.evidence.count - narrowed.evidence.count
    notes = [message("report.lone_rows", rows=left_out, fewest=ROWS_FOR_VALUE)] * bool(left_out)
    return replace(narrowed, notes=(*study.notes, *notes))


def without_rare_features(study: Study) -> Study:
    """A feature that varies in too few rows gets no curve. It is still held fixed."""
    rare = [column for column in study.features if _is_too_rare(column, study)]
    if not rare:
        return study
    names, expect = tuple(column.name for column in rare), study.options.expect
    features = tuple(column for column in study.features if column not in rare)
    # A tiny table still gets its page, where the curves of numbers have no points.
    if not (features := features or tuple(column for column in rare if column.kind != "category")):
        raise InputError(
            f"A page shows no level of fewer than {ROWS_FOR_VALUE} rows with a known target, which leaves "
            f"nothing to compare in {listing(names)}. Merge levels, or use effects, which shows them all."
        )
    if isinstance(expect, dict):
        expect = {key: stated for key, stated in expect.items() if study.columns.find(key).name not in names}
    return replace(
        study,
        selection=replace(study.selection, singles=features),
        options=replace(study.options, expect=expect),
        notes=(*study.notes, message("report.rare_features", features=names, fewest=ROWS_FOR_VALUE)),
    )


def _with_witnesses(every: RowSet) -> RowSet:
    """Without y every row counts: the model may have learned any row's target."""
    rows, y = every.rows, every.y if every.rows.y is None else every.rows.y
    known = np.ones(rows.n_rows, bool) if y is None else np.asarray(pd.notna(y)).all(axis=1)
    return replace(
        every, rows=replace(rows, witnesses=np.where(known, 1.0 if rows.counts is None else rows.counts, 0.0))
    )


def _lone_rows(column: Column, rows: Block) -> Bools:
    assert rows.witnesses is not None
    points = column.encode(rows.table.series(column.position))
    if isinstance(column, CategoryColumn):
        common, _ = LevelBacking.of(column, rows).split(np.arange(len(column.levels), dtype=float))
        is_shown = np.isin(points, common)
    else:
        # A flag is a level. The tail of a count is ordinary, and stays in the other features' figures.
        numbers = NumberBacking.of(column, rows)
        is_shown = np.isin(points, numbers.shown) | np.isnan(points) | (len(numbers.values) > 2)
    return ~is_shown & (rows.witnesses > 0) & is_lone(rows.witnesses[~is_shown].sum())


def _is_too_rare(column: Column, study: Study) -> bool:
    if isinstance(column, CategoryColumn):
        every = np.arange(len(column.levels), dtype=float)
        common, pooled = LevelBacking.of(column, study.evidence.rows).split(every)
        known, other = sum(level is not None for level in column.display(common)), bool(len(pooled))
        return not known or (len(common) + other < 2 and len(every) > 1)
    numbers = NumberBacking.of(column, study.evidence.rows)
    shown = len(numbers.shown)
    return not shown or (shown + (numbers.missing >= ROWS_FOR_VALUE) < 2 and study.columns.varies(column))


@dataclass(frozen=True)
class _Narrowing:
    """From a block to the rows that stay, in their new groups. Dask's workers get it too."""

    left_out: Ints
    # For each group, its new one; -1 for none.
    group_of: Ints

    def _kept(self, block: Block) -> Ints:
        return np.flatnonzero(~np.isin(block.ids, self.left_out) & (self.group_of[block.group_codes()] >= 0))

    def __call__(self, block: Block) -> Block:
        block = replace(block.take(self._kept(block)), tallies=block.tallies)
        if block.groups is None:
            return block
        return replace(block, groups=self.group_of[block.groups], n_groups=int(self.group_of.max()) + 1)

    def of_set(self, every: RowSet) -> RowSet:
        rows, whole = every.rows, every.group_sizes
        lost = np.bincount(rows.group_codes(), np.isin(rows.ids, self.left_out), len(whole))
        return replace(
            every.mapped(self),
            y=None if every.y is None else every.y.iloc[self._kept(rows)],
            group_sizes=np.bincount(self.group_of[: len(whole)] + 1, whole - lost)[1:].astype(np.intp),
        )
