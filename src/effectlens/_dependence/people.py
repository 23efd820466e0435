"""People or shops whom no column names. Trees would learn their values by heart from their traits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.numbering import is_numbering
from effectlens._data.units import is_constant_within, tie_names
from effectlens._types import Floats, Ints
from effectlens._yardsticks import FEWEST_SETS, SAME_IN_A_TRAIT


def unnamed_people(rows: Block, columns: Sequence[Column]) -> Ints | None:
    """Who each row is. With a column for that, what is a person's own does depend on that column."""
    names = _by_traits(rows, columns) if rows.cluster is None else rows.cluster
    if names is None:
        return None
    people = pd.factorize(names)[0]
    for column in columns:
        points = rows.points(column)
        is_name = is_constant_within(points, people) and 2 * len(pd.unique(points)) > people.max()
        if is_name and (column.kind == "category" or is_numbering(column, rows)):
            return None
    return people if FEWEST_SETS * np.bincount(people).max() <= rows.n_rows else None


def _by_traits(rows: Block, columns: Sequence[Column]) -> Floats | None:
    """Numbers with many values, of which the rows that tie in one tie in the others far beyond chance."""
    codes = {column: pd.factorize(rows.points(column), use_na_sentinel=False)[0] for column in columns}
    chances = {column: np.square(np.bincount(each) / len(each)).sum() for column, each in codes.items()}
    repeated = [
        column
        for column, each in codes.items()
        if column.kind != "category" and FEWEST_SETS * chances[column] < 1 and 2 * each.max() < len(each)
    ]
    traits = list[Column]()
    for first in repeated:
        order = np.argsort(codes[first], kind="stable")
        ties = np.diff(codes[first][order]) == 0
        fellows = (c for c in repeated if (np.diff(codes[c][order])[ties] == 0).mean() > SAME_IN_A_TRAIT)
        traits = max(traits, list(fellows), key=len)
    return tie_names(rows, traits) if len(traits) > 1 else None
