"""Numbers that are only names.

People who are numbered arm by arm look just like weeks before and after a change of policy, or like scores
on both sides of a cut-off. Those have a trend that must be held fixed, which the rows may be too few to show.
So a number is a name only if its column is called so, or if it counts the declared clusters.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.grids import is_whole, sorted_finite
from effectlens._data.row_roles import names_clusters
from effectlens._data.units import is_constant_within, sets_described
from effectlens._moments import ratio, standardised
from effectlens._yardsticks import CLEAR_OF_NOISE, FEWEST_SETS

ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid|key)$|[a-z](Id|ID)$|^(?i:id[\W_])|[^\x00-\x7f](ID|id)$")
_UNIT_NAME = re.compile(
    r"(id|subj(ect)?|patient|participant|person|respondent|student|customer|user|animal|household|shop|store"
    r"|school|firm|clinic|hospital|site|village|cluster|患者|被験者|顧客|店舗)[\W_]*(no|nr|number|番号)?\.?",
    re.IGNORECASE,
)
_CLOCK_NAME = re.compile(
    r"(?<![a-z])(year|quarter|month|week|day|date|hour|time|period|wave|visit|age|round|session|batch|lot|run"
    r"|season|trend|t$)|[年月週日期時]",
    re.IGNORECASE,
)
# A trait comes in blocks if it changes between fewer than this share of neighbouring numbers.
_CHANGES = 0.25
# Of so many numbers in a row, one is still in use.
_GAPS = 4


def numbered_traits(columns: Sequence[Column], rows: Block) -> dict[Column, Column]:
    """By trait of some people or shops: the number that only names them, and has put like ones together."""
    found: dict[Column, Column] = {}
    for number in columns:
        name = str(number.name)
        if not _may_be_name(number):
            continue
        is_declared = names_clusters(number, rows)
        if not (_is_called_id(number) or (is_declared and rows.points(number).min() in (0, 1))):
            continue
        traits = [column for column in columns if _comes_in_blocks(column, number, rows)]
        is_vouched_for = is_declared and _UNIT_NAME.fullmatch(name)
        # The numbers of orders or customers often rise with time.
        if traits and (is_vouched_for or not _shows_trend(number, columns, rows)):
            found |= dict.fromkeys(traits, number)
    return found


def counts_off(column: Column, rows: Block) -> bool:
    """Whether a column's very many values are whole numbers with few gaps, and about as common each."""
    values, sizes = np.unique(sorted_finite(rows.points(column)), return_counts=True)
    is_dense = _GAPS * len(values) > np.ptp(values) and sizes.std() < sizes.mean()
    return bool(_may_be_name(column) and is_whole(values) and is_dense)


def names_sets(column: Column, rows: Block) -> bool:
    """For a column in which rows tie: whether it is their label, and not a trait such as a shop's size."""
    is_regular = sets_described(column, replace(rows, cluster=None)) is None
    return _is_called_id(column) or is_regular or names_clusters(column, rows)


def is_numbering(column: Column, rows: Block) -> bool:
    return _is_called_id(column) or counts_off(column, rows) or names_clusters(column, rows)


def _is_called_id(column: Column) -> bool:
    return bool(ID_NAME.search(name := str(column.name)) or _UNIT_NAME.fullmatch(name))


def _may_be_name(column: Column) -> bool:
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", str(column.name))
    return column.kind == "number" and not _CLOCK_NAME.search(words)


def _comes_in_blocks(trait: Column, number: Column, rows: Block) -> bool:
    values, points = rows.points(trait), rows.points(number)
    if trait == number or not is_constant_within(values, points) or not is_whole(points):
        return False
    blocks = pd.factorize(values[np.unique(points, return_index=True)[1]], use_na_sentinel=False)[0]
    is_nested = rows.cluster is None or is_constant_within(rows.cluster, points)
    return bool(is_nested and np.count_nonzero(np.diff(blocks)) < _CHANGES * len(blocks))


def _shows_trend(number: Column, columns: Sequence[Column], rows: Block) -> bool:
    """In the means of each number's rows, beside a line in the other columns."""
    assert rows.y is not None
    sets, parts = rows.points(number), [np.ones((rows.n_rows, 1))]
    for column in (column for column in columns if column != number):
        points = rows.points(column)
        if len(values := np.unique(points)) < FEWEST_SETS:
            parts.append(points[:, None] == values)
        elif column.kind != "category":
            parts.append(points[:, None])
    means = pd.DataFrame(np.column_stack([sets, rows.y, *parts])).groupby(sets).mean()
    own, others = np.hsplit(means.fillna(means.mean()).fillna(0).to_numpy(), [1 + rows.y.shape[1]])
    others = ratio(others, np.abs(others).max(axis=0))
    slopes, _, rank, _ = np.linalg.lstsq(others, own, rcond=None)
    left = own - others @ slopes
    likeness = np.abs(standardised(left[:, 0]) @ standardised(left[:, 1:])).max() / len(left)
    return bool(likeness**2 * (len(left) - rank - 1) > CLEAR_OF_NOISE**2 * (1 - likeness**2))
