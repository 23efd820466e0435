"""Which terms an additive fit to a table's columns gets."""

from collections.abc import Sequence

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import distinct, sorted_finite, without_far_outliers
from effectlens._data.units import fellow_traits, sets_described
from effectlens._fitting.cycles import cycle_terms
from effectlens._fitting.design import Design
from effectlens._fitting.hats import Hats
from effectlens._fitting.terms import Term, make_term
from effectlens._messages import Message, message
from effectlens._moments import ratio
from effectlens._yardsticks import ROWS_FOR_FIT, ROWS_FOR_VALUE

MOST_COEFFICIENTS = 3000
# In a wide table, only this many columns may bend; the rest enter as straight lines.
FLEXIBLE_COLUMNS = 50
_PIECES = 20
# Straight pieces for the columns most associated with y, for the next ones, and for the rest.
_PIECES_BY_RANK = ((6, 2 * _PIECES), (25, _PIECES), (100, 3))
# A value may lie this share of a column's range beyond the rows, so that round numbers can be asked for.
REACH = 0.1
# Each category has a value of its own for this many levels; large ones share more, as the rows allow.
LEVELS, SHARED_LEVELS, ROWS_PER_LEVEL = 100, 1000, 3
_SETS_PER_PIECE = 4


def too_few_rows(columns: Sequence[Column], n_rows: int) -> Message | None:
    if n_rows >= max(ROWS_FOR_FIT, ROWS_FOR_VALUE * len(columns)):
        return None
    return message("findings.few_rows_for_fit", rows=n_rows, columns=len(columns))


def levels_per_category(columns: Sequence[Column], n_rows: int) -> int:
    large = sum(isinstance(column, CategoryColumn) and len(column.levels) > LEVELS for column in columns)
    return max(LEVELS, min(SHARED_LEVELS, n_rows // ROWS_PER_LEVEL) // max(large, 1))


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


def plan_terms(columns: Sequence[Column], sample: Block, rows: Block) -> tuple[Term, ...]:
    """For the reference: a term for each column that varies, those most associated with the target first.

    The cycles of dates come last. All are planned on the `sample`, and reach a little beyond all the `rows`.
    """
    levels = levels_per_category(columns, rows.n_rows)
    if len(columns) > _PIECES_BY_RANK[0][0]:
        columns = sorted(columns, key=lambda column: -_association(column, sample))
    finest = max(4, sample.n_rows // (2 * min(len(columns), _PIECES_BY_RANK[1][0]) or 1))
    terms = []
    for rank, column in enumerate(columns):
        pieces = min(next((pieces for count, pieces in _PIECES_BY_RANK if rank < count), 1), finest)
        if pieces > _PIECES_BY_RANK[-1][1] and column.kind != "category":
            pieces = min(pieces, _backed_pieces(column, columns[:FLEXIBLE_COLUMNS], sample))
        terms.append(
            make_term(column, sample.points(column), pieces, levels, _reach(column, rows), shrunk=True)
        )
    return (*(term for term in terms if term.size), *cycle_terms(columns, sample))


def _backed_pieces(column: Column, columns: Sequence[Column], rows: Block) -> int:
    """With a knot for each shop, their own errors would pass for a curve, and their rows for independent."""
    if (sets := sets_described(column, rows)) is None:
        return max(_PIECES, len(distinct(sorted_finite(rows.points(column)))) // _SETS_PER_PIECE)
    traits = len(fellow_traits(column, columns, rows))
    return max(2, len(np.unique(sets)) // (_SETS_PER_PIECE * max(traits, 1)))


def _reach(column: Column, rows: Block) -> tuple[float, float] | None:
    if column.kind == "category" or not len(
        usual := without_far_outliers(sorted_finite(rows.points(column)))
    ):
        return None
    return usual[0] - REACH * np.ptp(usual), usual[-1] + REACH * np.ptp(usual)


def _association(column: Column, block: Block) -> float:
    """How far the target's means in a few cells of the column differ, in standard errors."""
    assert block.y is not None
    hats = Hats.of([make_term(column, block.points(column), 4, LEVELS)], [block.points(column)], block.n_rows)
    y = np.nan_to_num(ratio(block.y - np.nanmean(block.y, axis=0), np.nanstd(block.y, axis=0)))
    between = ratio(hats.moments(y) ** 2, hats.moments(np.ones((len(y), 1)))).sum(axis=0).max()
    return float((between - hats.width) / np.sqrt(hats.width))
