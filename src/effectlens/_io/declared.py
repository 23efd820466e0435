"""What the flags say of how a model was built, matched to the table that was read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.expressions import parse_expression
from effectlens._data.row_roles import read_role
from effectlens._data.undeclared.sample import Sample
from effectlens._data.undeclared.spikes import find_codes, find_target_code
from effectlens._errors import InputError
from effectlens._io.flags import Declared
from effectlens._io.tables.labels import find_column, find_columns
from effectlens._models.transforms import TRANSFORMS
from effectlens._problem.codes import target_note
from effectlens._yardsticks import ROWS_FOR_FIT


@dataclass(frozen=True)
class Engineered:
    """In the table's own spelling."""

    derived: dict[str, str] = field(default_factory=dict)
    one_hot: dict[str, list[str]] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    # The derived columns that the table lacks.
    added: tuple[str, ...] = ()


def engineer(frame: pd.DataFrame, declared: Declared, target: str | None) -> tuple[pd.DataFrame, Engineered]:
    """The table with the derived columns that it lacked."""
    require_once("--derive", (name for name, _ in declared.derived))
    require_once("--one-hot", (name for name, _ in declared.one_hot))
    derived, sources, added = {}, list[Any](), []
    for wanted, text in declared.derived:
        expression = parse_expression(text, list(frame.columns))
        name = find_column(wanted, list(frame.columns)) or wanted
        if target in (name, *expression.columns):
            raise InputError(
                f"--derive {wanted!r} names the target {target!r}. For a model of its log, use "
                "--target-transform."
            )
        if name not in frame:
            expression.require_known_levels(frame[list(expression.columns)])
            frame = frame.assign(**{name: expression(frame[list(expression.columns)])})
            added.append(name)
        derived[name] = text
        sources += expression.columns
    one_hot = {name: _members(given, list(frame.columns)) for name, given in declared.one_hot}
    return frame, Engineered(derived, one_hot, tuple(dict.fromkeys(sources)), tuple(added))


def require_once(flag: str, names: Iterable[str], fix: str = "Give it once.") -> None:
    given = list(names)
    if twice := [name for name in given if given.count(name) > 1]:
        raise InputError(f"{flag} names {twice[0]!r} twice. {fix.format(name=twice[0])}")


def _members(patterns: Sequence[str], columns: list[str]) -> list[str]:
    members = []
    for pattern in patterns:
        is_prefix = pattern.endswith("*") and pattern not in columns
        found = [name for name in columns if is_prefix and name.startswith(pattern[:-1])]
        members += found or find_columns([pattern], columns, "--one-hot")
    return members


def beside_target(frame: pd.DataFrame, wanted: str | None, flag: str, target: str | None) -> pd.Series | None:
    """The column that `flag` names."""
    if wanted is None:
        return None
    (name,) = find_columns([wanted], list(frame.columns), flag)
    if name == target:
        raise InputError(f"{flag} {name!r} is the target. Name another column.")
    return frame[name]


def as_learned(y: pd.Series, exposure: pd.Series | None, transform: str | None) -> pd.Series:
    """What a model is fitted to: the rate, or the transform of the target."""
    if exposure is not None:
        if (y < 0).any():
            raise InputError(
                f"The target {y.name!r} is negative at row {(y < 0).argmax()}, so it is no count or "
                "amount over --exposure."
            )
        y = y / read_role("exposure", exposure, np.arange(len(y)))
    if transform is None:
        return y
    learned = TRANSFORMS[transform].forward(y.to_numpy())
    if (faulty := ~np.isfinite(learned)).any():
        row = faulty.argmax()
        hint = " For one with zeros, use log1p." * bool(y.min() == 0)
        raise InputError(
            f"The target {y.name!r} is {y.iloc[row]:g} at row {row}, which has no {transform}.{hint}"
        )
    return pd.Series(learned, index=y.index, name=y.name)


def without_target_code(
    frame: pd.DataFrame, target: str, declared: Declared, notes: list[str]
) -> pd.DataFrame:
    """A model must not be fitted to a code for missing."""
    stated = {find_column(name, list(frame.columns)): code for name, code in declared.missing_codes}
    code = stated.get(target)
    if target not in stated and len(frame) >= ROWS_FOR_FIT:
        numbers = {name: column for name, column in frame.items() if column.dtype.kind in "iuf"}
        searched = [name for name in numbers if name != target and name not in stated]
        known = [code for code in stated.values() if code is not None]
        if searched:
            known += find_codes(Sample(numbers, frozenset(), has_names=True), searched, known).values()
        if (code := find_target_code(frame[target], known)) is not None:
            notes.append(target_note(target, code, int(frame[target].eq(code).sum())))
    return frame if code is None else frame.assign(**{target: frame[target].mask(frame[target].eq(code))})
