"""Reading `derived`, `one_hot` and `missing`: from the columns of X to the variables behind them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.derived import Derived, plan_derived
from effectlens._data.expressions import parse_expression
from effectlens._data.table import Table
from effectlens._data.view import Coded, OneHot, Plain, Variable, View, ViewedTable, columns_behind
from effectlens._errors import InputError, about_model, listing, worded
from effectlens._messages import Message, message
from effectlens._models.columns import model_positions
from effectlens._models.missing_codes import declared_codes
from effectlens._problem.options import Options
from effectlens._problem.selection import as_list
from effectlens._problem.undeclared import spike_note
from effectlens._types import Label

# A model, and its columns.
Inputs: TypeAlias = tuple[Any, tuple[Label, ...]]


def plan_view(
    model: Any, given: Table, options: Options, *, whole: bool = True
) -> tuple[View, list[Message]]:
    """Unless `given` is the `whole` of X, a column may hold a code for missing that these rows lack."""
    table, derived = _read_derived(given, _mapping(options.derived, "derived", "{column: function}"), whole)
    used = tuple(table.names[position] for position in model_positions(model, table))
    inputs = _peer_columns(options.peers, table) if options.peers else [(model, used)]
    behind = _with_sources(tuple(dict.fromkeys(name for _, names in inputs for name in names)), derived)
    unseen = [name for name in _named(table, options.named) if name not in behind and name not in derived]
    behind += unseen
    one_hots = _read_one_hot(table, _mapping(options.one_hot, "one_hot", "{name: columns}"), behind)
    variables: dict[Label, Variable] = {name: one_hot for one_hot in one_hots for name in one_hot.columns}
    if both := [name for name in variables if name in derived]:
        raise InputError(f"{both[0]!r} is declared both as derived and as one of a set of dummies. Keep one.")
    plain = [name for name in behind if name not in derived and name not in variables]
    coded, notes = _read_missing(inputs, table, options, plain, whole)
    variables |= {name: coded.get(name) or Plain(name) for name in plain}
    view = _assembled(given, used, behind, variables, derived)
    return replace(view, of_peers=tuple(names for _, names in inputs), unseen=tuple(unseen)), notes


def _named(table: Table, named: tuple[Any, ...]) -> list[Label]:
    """In the table's order. What is no column is refused later."""
    positions = set()
    for name in named:
        with suppress(InputError, TypeError):
            positions.add(table.position(name))
    return [table.names[position] for position in sorted(positions)]


def extended_view(
    rows: Block, spare: Mapping[Label, pd.Series], formulas: Mapping[Label, str], sets: Mapping[str, Any]
) -> View:
    """The view that the rows have, with more of `derived` and `one_hot`."""
    given, used = columns_behind(rows, spare), rows.table.input_names
    view = rows.table.view if isinstance(rows.table, ViewedTable) else View(used, used, ())
    derived = _read_derived(given, formulas, whole=True)[1] | {column.name: column for column in view.derived}
    behind = [*_with_sources(used, derived), *view.unseen]
    variables: dict[Label, Variable] = {name: Plain(name) for name in behind if name not in derived}
    for variable in (*view.recoded, *_read_one_hot(given, sets, behind)):
        variables |= dict.fromkeys(variable.columns, variable)
    return replace(_assembled(given, used, behind, variables, derived), unseen=view.unseen)


def _assembled(
    given: Table,
    used: tuple[Label, ...],
    behind: list[Label],
    variables: Mapping[Label, Variable],
    derived: Mapping[Label, Derived],
) -> View:
    read = dict.fromkeys([*behind, *variables])
    return View(
        tuple(name for name in read if name in given.names),
        used,
        tuple(dict.fromkeys(variables[name] for name in behind if name not in derived)),
        tuple(column for column in derived.values() if column.name in read),
    )


def _peer_columns(peers: Mapping[Label, Any], table: Table) -> list[Inputs]:
    inputs = []
    for name, model in peers.items():
        with about_model(name):
            inputs.append((model, tuple(table.names[at] for at in model_positions(model, table))))
    return inputs


def names_recoded(view: View, by: Any) -> bool:
    """Whether `by` names a variable that X does not hold as it is."""
    names = list(by)[:2] if isinstance(by, Mapping | list) else [by]
    return len(names) == 1 and pd.api.types.is_scalar(names[0]) and names[0] in [v.name for v in view.recoded]


def _mapping(given: Any, argument: str, form: str) -> Mapping[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"Expected {argument} as {form}, got {given!r:.60}.")
    return given or {}


def _read_derived(table: Table, given: Mapping[Any, Any], whole: bool) -> tuple[Table, dict[Label, Derived]]:
    """The table with the derived columns that it lacked, and all of them, each after its sources."""
    planned: dict[Label, Derived] = {}
    for key, function in given.items():
        is_new = isinstance(key, str) and table.has_names and key not in table.names
        name = key if is_new else table.names[table.position(key, "derived column")]
        if isinstance(function, str):
            function = parse_expression(function, table.names)
        if not callable(function):
            raise InputError(
                f'Expected derived[{key!r}] as a function of X, or as arithmetic such as "age ^ 2"; '
                f"got {type(function).__name__}."
            )
        planned[name] = plan_derived(name, function, table, whole=whole)
        table = table.with_column(name, planned[name].of(table)) if is_new else table
    try:
        order = list(
            TopologicalSorter({name: column.sources for name, column in planned.items()}).static_order()
        )
    except CycleError as error:
        raise InputError(
            f"The derived columns {listing(error.args[1][1:])} come from each other. Leave out the one that "
            "should have the curve."
        ) from None
    return table, {name: planned[name] for name in order if name in planned}


def _with_sources(names: tuple[Label, ...], derived: Mapping[Label, Derived]) -> list[Label]:
    """The columns in their order, with those that the model never sees before the first that they feed."""
    found: list[Label] = []
    for name in names:
        sources = _with_sources(derived[name].sources, derived) if name in derived else []
        found += [*(source for source in sources if source not in names), name]
    return list(dict.fromkeys(found))


def _read_one_hot(table: Table, given: Mapping[Any, Any], behind: list[Label]) -> list[OneHot]:
    """The sets that reach the model."""
    one_hots, taken = [], set()
    for name, members in given.items():
        positions = [
            table.position(member, f"column of the dummies {name!r}:") for member in as_list(members)
        ]
        columns = tuple(table.names[position] for position in positions)
        fault = "names no column" if not columns else None
        for column in columns:
            fault = f"names {column!r}, which is named already" if column in taken else fault
            taken.add(column)
        if name in behind and name not in columns:
            fault = "has the name of one of the model's columns"
        if fault:
            raise InputError(worded("<<one_hot=|--one-hot>> {name!r} {fault}.", name=name, fault=fault))
        if set(columns) & set(behind):
            one_hots.append(OneHot(name, columns, tuple(_zero_and_one(table.series(p)) for p in positions)))
    return one_hots


def _zero_and_one(dummy: pd.Series) -> pd.Series:
    if isinstance(dummy.dtype, pd.CategoricalDtype):
        return pd.Series(dummy.dtype.categories.sort_values()[[0, -1]], dtype=dummy.dtype)
    spelt: Any = {"boolean": [False, True], "string": ["0", "1"]}.get(pd.api.types.infer_dtype(dummy), [0, 1])
    return pd.Series(spelt).astype(dummy.dtype) if dummy.dtype.kind not in "Mm" else pd.Series(spelt)


def _read_missing(
    inputs: list[Inputs], table: Table, options: Options, plain: list[Label], whole: bool
) -> tuple[dict[Label, Coded], list[Message]]:
    given, spikes = options.missing, options.spikes or {}

    def column(name: Label) -> pd.Series:
        return table.series(table.names.index(name))

    def may_hold(name: Label, code: Any) -> bool:
        return (
            name in plain and column(name).dtype.kind in "iuf" and (not whole or column(name).eq(code).any())
        )

    of_models = {
        used[at]: code for model, used in inputs for at, code in declared_codes(model, len(used)).items()
    }
    of_models = {name: code for name, code in of_models.items() if may_hold(name, code)}
    stated: dict[Label, Any]
    if isinstance(given, Real):
        stated = {name: given for name in plain if may_hold(name, given)}
    else:
        codes = _mapping(given, "missing", "{column: code}, or one code for all columns")
        stated = {table.names[table.position(key, "missing column")]: code for key, code in codes.items()}
    of_models = {name: code for name, code in of_models.items() if stated.get(name, code) is not None}
    stated = {name: code for name, code in stated.items() if code is not None} | dict(spikes)
    for name, code in stated.items():
        if not isinstance(code, Real) or isinstance(code, bool) or np.isnan(float(code)):
            raise InputError(f"Expected the code for missing in {name!r} as one number, got {code!r:.60}.")
        if pd.api.types.infer_dtype(column(name)) in ("string", "boolean") or column(name).dtype.kind in "Mm":
            raise InputError(f"{name!r} holds no numbers, so {code} cannot stand for missing in it.")
    notes = [
        message("meaning.declared_code", feature=name, code=float(code))
        for name, code in of_models.items()
        if name not in stated and column(name).eq(code).any()
    ]
    notes += [spike_note("spike_apart", name, code) for name, code in spikes.items()]
    notes += [
        message("meaning.code_and_gaps", feature=name, code=float(code))
        for name, code in stated.items()
        if name in plain and of_models.get(name) != code and column(name).isna().any()
    ]
    return {name: Coded(name, code) for name, code in (of_models | stated).items()}, notes
