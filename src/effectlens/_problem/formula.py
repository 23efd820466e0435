"""What a statsmodels fit says of the table's columns and rows."""

from contextlib import suppress
from typing import Any

import numpy as np

from effectlens._data.table import Table
from effectlens._data.view import View
from effectlens._errors import InputError, listing
from effectlens._messages import Message, message
from effectlens._models.columns import model_positions
from effectlens._models.libraries import model_library
from effectlens._models.statsmodels_results import categories_in, formula_of, unused_by
from effectlens._problem.options import Options
from effectlens._types import Ints, Label


def formula_categories(model: Any, table: Table, options: Options) -> frozenset[Label]:
    formulas = filter(None, map(formula_of, options.models(model)))
    return frozenset(name for formula in formulas for name in categories_in(formula, table.names))


def unused_columns(model: Any, table: Table, options: Options) -> list[Label]:
    """The variables that no formula reads, if every model has one."""
    formulas = list(map(formula_of, options.models(model)))
    if None in formulas:
        return []
    terms = " + ".join(map(str, formulas))
    inputs = table.input_names
    unread = set(unused_by(terms, inputs))
    used = {
        at
        for name, origins in zip(inputs, table.origins, strict=True)
        if name not in unread
        for at in origins
    }
    return [name for at, name in enumerate(table.names) if used and at not in used]


def complete_rows(model: Any, given: Table, view: View, ids: Ints) -> tuple[Ints, list[Message]]:
    """Those of the rows at `ids` that statsmodels would not drop for a missing value."""
    if model_library(model) != "statsmodels" or not hasattr(model, "params"):
        return ids, []
    for derived in (column for column in view.derived if column.name not in given.names):
        given = given.with_column(derived.name, derived.of(given))
    table, formula = given.select(model_positions(model, given)), formula_of(model)
    unused = [] if formula is None else unused_by(formula, table.names)
    gaps = {
        name: lacking
        for at, name in enumerate(table.names)
        if name not in unused and (lacking := table.series(at).isna().to_numpy()[ids]).any()
    }
    if not gaps:
        return ids, []
    dropped = np.any(list(gaps.values()), axis=0)
    # A formula may fill the gaps. One that is left with no row raises.
    with suppress(Exception):
        predicted = np.asarray(model.predict(table.build(ids[dropped], {})), dtype=float)
        dropped[dropped] = np.isnan(predicted.reshape(dropped.sum(), -1)).any(axis=1)
    columns = tuple(name for name, lacking in gaps.items() if (lacking & dropped).any())
    if dropped.all():
        raise InputError(f"Every row lacks a value in {listing(columns)}, so the model predicts none.")
    return ids[~dropped], [message("undeclared.incomplete", rows=int(dropped.sum()), columns=columns)] * bool(
        columns
    )
