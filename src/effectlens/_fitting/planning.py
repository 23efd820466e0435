"""Which terms an additive fit to a table's columns gets."""

from collections.abc import Sequence

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._fitting.design import Design
from effectlens._fitting.terms import make_term
from effectlens._messages import Message, message

# With fewer rows, or fewer of the rarer class, nothing is fitted.
FEWEST_ROWS, FEWEST_EVENTS = 30, 10
MOST_COEFFICIENTS = 3000
# In a wide table, only this many columns may bend; the rest enter as straight lines.
FLEXIBLE_COLUMNS = 50
_ROWS_PER_COLUMN = 5
_PIECES = 20
# Each category has a value of its own for this many levels; large ones share more, as the rows allow.
LEVELS, SHARED_LEVELS, _ROWS_PER_LEVEL = 100, 1000, 3


def too_few_rows(columns: Sequence[Column], n_rows: int) -> Message | None:
    if n_rows >= max(FEWEST_ROWS, _ROWS_PER_COLUMN * len(columns)):
        return None
    return message("findings.few_rows_for_fit", rows=n_rows, columns=len(columns))


def levels_per_category(columns: Sequence[Column], n_rows: int) -> int:
    large = sum(isinstance(column, CategoryColumn) and len(column.levels) > LEVELS for column in columns)
    return max(LEVELS, min(SHARED_LEVELS, n_rows // _ROWS_PER_LEVEL) // max(large, 1))


def plan_design(columns: Sequence[Column], block: Block) -> Design | Message:
    """Or why there is none. `columns` come most important first."""
    if obstacle := too_few_rows(columns, block.n_rows):
        return obstacle
    pieces = int(np.clip(block.n_rows // (2 * min(len(columns), FLEXIBLE_COLUMNS)), 4, _PIECES))
    levels = levels_per_category(columns, block.n_rows)
    terms = [
        make_term(column, block.points(column), pieces if rank < FLEXIBLE_COLUMNS else 1, levels)
        for rank, column in enumerate(columns)
    ]
    if sum(term.size for term in terms) > MOST_COEFFICIENTS:
        return message("findings.too_wide_for_fit", most=MOST_COEFFICIENTS)
    return Design(terms, block)
