"""Resolving a call's problem: its rows, in memory or on Dask, and what their columns hold."""

from dataclasses import replace
from typing import Any

from effectlens._data.intake import is_dask
from effectlens._problem.codes import undeclared_codes, with_target_apart
from effectlens._problem.controls import named_in
from effectlens._problem.index_order import other_orders
from effectlens._problem.local_rows import LocalRows
from effectlens._problem.options import Options, Reach
from effectlens._problem.study import Rows, Study, set_aside_unread, study_of
from effectlens._problem.training_rows import with_training_rows
from effectlens._problem.undeclared import find_undeclared
from effectlens._yardsticks import LARGE_SAMPLE


def read_rows(
    model: Any,
    X: Any,
    features: Any,
    options: Options,
    *,
    y: Any = None,
    by: Any = None,
    automatic_rows: int = LARGE_SAMPLE,
    reach: Reach = "curves and sample",
) -> Rows:
    """All that needs no prediction. `features` only says where to search a table too wide for all of it."""
    options = replace(options, named=named_in(features, options.controls))
    notes = other_orders(X, y, by, options)
    options, of_model = with_training_rows(model, X, y, with_target_apart(options, X, y))

    def read(options: Options) -> Rows:
        if is_dask(X):
            from effectlens._dask.study import read_dask

            return set_aside_unread(model, read_dask(model, X, y, by, options, automatic_rows, reach))
        return set_aside_unread(model, LocalRows(model, X, y, by, options, automatic_rows, reach))

    rows = read(options)
    undeclared, sample = find_undeclared(rows.block, rows.columns, features)
    rows.undeclared = undeclared
    codes = undeclared_codes(model, rows, sample)
    if codes.columns or codes.target is not None:
        target_code = options.target_code if codes.target is None else codes.target
        rows = read(replace(options, spikes=codes.columns, target_code=target_code))
    rows.undeclared, rows.notes = undeclared, [*notes, *of_model, *rows.notes, *codes.notes]
    return rows


def prepare(
    model: Any, X: Any, features: Any, options: Options, *, combined: bool = False, **reading: Any
) -> Study:
    """`combined` lets `features` hold pairs and features that move together."""
    return study_of(model, read_rows(model, X, features, options, **reading), features, combined)
