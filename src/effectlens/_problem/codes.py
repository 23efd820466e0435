"""The numbers that stand for missing, in the columns and in the target, though nobody said so."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from effectlens._data.intake import target_names
from effectlens._data.undeclared.sample import Sample
from effectlens._data.undeclared.spikes import find_codes, find_target_code
from effectlens._data.view import Coded, ViewedTable
from effectlens._errors import InputError
from effectlens._messages import Message, message
from effectlens._models.adapt import adapt
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.options import Options
from effectlens._problem.study import Rows
from effectlens._types import Label


@dataclass(frozen=True)
class Codes:
    columns: Mapping[Label, float]
    target: float | None
    notes: tuple[Message, ...]


def with_target_apart(options: Options, X: Any, y: Any) -> Options:
    """`missing` may name the target, as "y" or by its own name. NaN then says that it has no code."""
    if not isinstance(stated := options.missing, Mapping) or y is None:
        return options
    columns = getattr(X, "columns", ())
    names = [name for name in ("y", getattr(y, "name", None)) if name in stated and name not in columns]
    if not names:
        return options
    code = stated[names[0]]
    if code is not None and not isinstance(code, Real):
        raise InputError(f"Expected the code for missing in the target as one number, got {code!r:.60}.")
    rest = {name: value for name, value in stated.items() if name not in names}
    return replace(options, missing=rest or None, target_code=float("nan") if code is None else float(code))


def undeclared_codes(model: Any, rows: Rows, sample: Sample | None) -> Codes:
    """`sample` has the columns that nobody said anything about."""
    options, table, stated = rows.options, rows.block.table, rows.options.missing
    recoded = table.view.recoded if isinstance(table, ViewedTable) else ()
    declared = [variable.code for variable in recoded if isinstance(variable, Coded)]
    declared += [stated] if isinstance(stated, int | float) else []
    settled = (
        {rows.columns.given_name(key, "missing") for key in stated} if isinstance(stated, Mapping) else set()
    )
    settled |= {name for found in rows.undeclared.relations for name in (found.column, *found.sources)}
    searched = [name for name in table.names if sample and name in sample.numbers - sample.labels - settled]
    columns = find_codes(sample, searched, declared) if sample else {}
    y, target, notes = rows.targets, None, []
    if y is not None and y.shape[1] == 1 and options.target_code is None:
        target = find_target_code(y.iloc[:, 0], [*declared, *columns.values()])
    if target is not None and model is not NO_MODEL and adapt(model, options.scale).classes is not None:
        target = None
    if y is not None and target is not None:
        notes.append(target_note((*target_names(y), "y")[0], target, int(y.eq(target).sum().iloc[0])))
    return Codes(columns, target, tuple(notes))


def target_note(name: Label, code: float, rows: int) -> Message:
    return message("undeclared.target_code", name=name, spelt=repr(name), code=str(code), rows=rows)
