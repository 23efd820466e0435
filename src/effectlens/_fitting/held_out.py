"""Which rows must stay on one side when some are held out."""

from collections.abc import Sequence

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.units import Units, find_units
from effectlens._fitting.design import Design
from effectlens._fitting.fit import fit_additive
from effectlens._fitting.planning import MOST_COEFFICIENTS, plan_terms
from effectlens._fitting.structure import Structure, find_structure
from effectlens._fitting.trends import straightened
from effectlens._sampling import sample_rows
from effectlens._types import Ints
from effectlens._yardsticks import LARGE_SAMPLE, ROWS_FOR_FIT


def held_out_units(rows: Block, columns: Sequence[Column], seed: int) -> Units:
    """Those that were declared, or that the rows show."""
    units = find_units(rows, columns, seed)
    if rows.cluster is None and rows.time is None:
        return _structure(rows, columns, units).applied_to(units, rows).cut(rows)
    return units


def dependent_units(rows: Block, columns: Sequence[Column], seed: int) -> Ints | None:
    """Each row's batch, or None if the rows are independent."""
    return shared_batches(held_out_units(rows, columns, seed), rows)


def shared_batches(units: Units, rows: Block) -> Ints | None:
    is_independent = rows.cluster is None and rows.time is None and not units.are_found
    return None if is_independent else units.batches(rows)[0]


def _structure(rows: Block, columns: Sequence[Column], units: Units) -> Structure:
    if rows.y is None:
        return Structure()
    rows = units.merged(rows.with_target())
    assert rows.y is not None
    known = np.flatnonzero(np.isfinite(rows.y[:, 0]))
    known = known[sample_rows(rows.ids[known], LARGE_SAMPLE, units.seed)]
    sample, y = rows.take(known), rows.y[known, 0]
    if len(y) < ROWS_FOR_FIT or not np.ptp(y):
        return Structure()
    terms = plan_terms(columns, sample, sample)
    if sum(term.size for term in terms) > MOST_COEFFICIENTS:
        return Structure()
    fit = fit_additive(Design(terms, sample), y, "identity")
    return find_structure(sample, columns, units, *straightened(fit, units.places))
