"""A column that a function of the user's computes from other columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.expressions import Expression, label_levels
from effectlens._data.intake import one_per_row
from effectlens._data.table import Fill, Table
from effectlens._errors import InputError, listing, worded
from effectlens._types import Bools, Floats, Ints, Label

# Enough to see which names a function reads. An array's columns show only by their effect, so in more rows.
_TRACED_ROWS, _TRACED_ARRAY_CELLS = 50, 2_000_000
# A file keeps six digits or more.
_DIGITS = 1e-5
# Rounding that is coarser than this share of the column's SD is part of the formula.
_COARSEST_ROUNDING = 0.02


@dataclass(frozen=True, eq=False)
class Derived:
    name: Label
    function: Callable[[Any], Any]
    sources: tuple[Label, ...]
    # Of the column as the model gets it; None leaves the function's.
    dtype: Any = None
    # How far the column may be from the function, beyond its last digits.
    rounding: float = 0.0
    # Where X holds it rounded: its distinct values, and the most by which one differs from the function's.
    stored: Floats | None = None
    gap: float = 0.0

    def inputs(self, table: Table) -> Table:
        """What the function receives. An array's columns are known by position, so they all stay."""
        return table.select([table.names.index(name) for name in self.sources]) if table.has_names else table

    def computed(self, rows: Any, n_rows: int) -> pd.Series:
        """The column for a table of `inputs`, as X would hold it."""
        values = _called(self.name, self.function, rows, n_rows)
        if self.stored is not None:
            # A tree splits at stored values, so one that is off by a last digit could take the other branch.
            values = pd.Series(_snapped(_floats(values), self.stored, 2 * self.gap))
        if self.dtype is None or values.dtype == self.dtype:
            return values
        if self.dtype.kind in "iub":
            values = pd.Series(np.rint(_floats(values)))
            limits = (
                np.iinfo(getattr(self.dtype, "numpy_dtype", self.dtype)) if self.dtype.kind != "b" else None
            )
            if not values.between(*((limits.min, limits.max) if limits else (0, 1))).all():
                return values
        return values.astype(self.dtype)

    def of(self, table: Table) -> pd.Series:
        if isinstance(self.function, Expression):
            # It finds its own columns, and writes to none.
            return self.computed(table.native, table.n_rows)
        return self.computed(self.inputs(table).build(np.arange(table.n_rows), {}), table.n_rows)

    def require_reproduced(self, table: Table, ids: Ints) -> None:
        """`ids` are the rows' positions in X."""
        # A value half way between two stored ones may have been rounded to either.
        held, computed = table.series(table.names.index(self.name)), replace(self, stored=None).of(table)
        wrong = ~_agree(held, computed, self.rounding)
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(
                worded(
                    "<<derived=|--derive>> does not reproduce {name!r} in {count:,} row(s). At row {row} it "
                    "gives {computed}, and the table holds {held}. Compute it exactly as for training.",
                    name=self.name,
                    count=int(wrong.sum()),
                    row=ids[row],
                    computed=computed.iloc[row],
                    held=held.iloc[row],
                )
            )


def plan_derived(name: Label, function: Callable[[Any], Any], table: Table, *, whole: bool = True) -> Derived:
    """Find what the function reads, and how `table` (the `whole` of X, or a part) holds its column."""
    sources = function.columns if isinstance(function, Expression) else _traced(name, function, table)
    if not sources or name in sources:
        raise InputError(
            worded(
                "<<derived=|--derive>> must compute {name!r} from other columns, but it reads {read}.",
                name=name,
                read="that column itself" if sources else "none",
            )
        )
    derived = Derived(name, function, tuple(column for column in table.names if column in sources))
    computed = derived.of(table)
    if not isinstance(function, Expression):
        _require_row_by_row(derived, table, computed)
    held = table.series(table.names.index(name)) if name in table.names else None
    if held is None or not _agree(held, computed, 0.0).all():
        _require_known_levels(derived, table, computed, whole)
    if held is None or not (_holds_numbers(held) and _holds_numbers(computed)):
        return derived
    values, exact = _floats(held), _floats(computed)
    known = np.isfinite(values) & np.isfinite(exact)
    gap = float(np.abs(values[known] - exact[known]).max(initial=0))
    if not gap:
        return derived
    derived = replace(derived, rounding=_rounding(values[known]))
    is_rounded = _agree(held, computed, derived.rounding).all()
    return replace(derived, stored=np.unique(values[known]), gap=gap) if is_rounded else derived


def _require_known_levels(derived: Derived, table: Table, computed: pd.Series, whole: bool) -> None:
    """A function's text cannot be read, but one that misspells a level gives every level the same value."""
    sources = [table.series(table.names.index(name)) for name in derived.sources]
    if isinstance(derived.function, Expression):
        rows = derived.inputs(table).build(np.arange(table.n_rows), {})
        derived.function.require_known_levels(rows, whole=whole)
    elif whole and len(sources) == 1 and computed.nunique(dropna=False) == 1:
        levels = label_levels(sources[0]) or []
        if 1 < len(levels) == sources[0].nunique():
            raise InputError(
                f"The function for the derived column {derived.name!r} gives {computed.tolist()[0]} for all "
                f"levels of {derived.sources[0]!r}: {listing(levels)}. Check how it spells them. If that is "
                "right for these rows, add the column to X."
            )


def _called(name: Label, function: Callable[[Any], Any], rows: Any, n_rows: int) -> pd.Series:
    try:
        with np.errstate(all="ignore"):
            returned = function(rows)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The function for the derived column {name!r} raised {type(error).__name__}: {error}. It gets "
            'rows of X and returns a value for each, as in lambda X: X["age"] ** 2.'
        ) from error
    return one_per_row(returned, n_rows, f"the derived column {name!r}")


def _traced(name: Label, function: Callable[[Any], Any], table: Table) -> tuple[Label, ...]:
    """The columns without which, or in an array with another order of which, the function changes."""
    width = len(table.names)
    most = _TRACED_ROWS if table.has_names else max(_TRACED_ROWS, _TRACED_ARRAY_CELLS // width**2)
    few = table.take(np.linspace(0, table.n_rows - 1, min(table.n_rows, most)).astype(np.intp))
    rows = np.arange(few.n_rows)
    usual = _called(name, function, few.build(rows, {}), len(rows))
    order = np.random.default_rng(0).permutation(rows)

    def is_read(position: int) -> bool:
        if table.has_names:
            changed = few.select([other for other in range(width) if other != position]).build(rows, {})
        else:
            changed = few.build(rows, {position: Fill(few.verbatim(position), order)})
        try:
            return not _called(name, function, changed, len(rows)).equals(usual)
        except InputError:
            return True

    return tuple(column for position, column in enumerate(table.names) if is_read(position))


def _require_row_by_row(derived: Derived, table: Table, computed: pd.Series) -> None:
    for rows in (np.arange(table.n_rows)[::-2][:_TRACED_ROWS], np.zeros(2, np.intp)):
        wrong = ~_agree(computed.iloc[rows], derived.of(table.take(rows)), 0.0)
        if wrong.any():
            raise InputError(
                f"The function for the derived column {derived.name!r} gives row {rows[wrong.argmax()]} "
                "another value among other rows. It gets batches of changed rows, so it must not take a "
                "mean, a rank or a lag of them: compute such a constant first, outside the function."
            )


def _holds_numbers(values: pd.Series) -> bool:
    kinds = ("integer", "floating", "mixed-integer-float", "boolean", "decimal")
    return values.dtype.kind in "iufb" or pd.api.types.infer_dtype(values) in kinds


def _floats(values: pd.Series) -> Floats:
    return values.to_numpy(dtype=float, na_value=np.nan)


def _agree(held: pd.Series, computed: pd.Series, rounding: float) -> Bools:
    if _holds_numbers(held) and _holds_numbers(computed):
        left, right = _floats(held), _floats(computed)
        noise = 1e-12 * np.abs(left[np.isfinite(left)]).max(initial=0)
        return np.isclose(left, right, rtol=_DIGITS, atol=rounding + noise, equal_nan=True)
    labels = [side.astype(object).to_numpy(na_value=None) for side in (held, computed)]
    return labels[0] == labels[1]


def _rounding(values: Floats) -> float:
    """Half the last decimal place that the values have."""
    for places in range(13):
        if (np.round(values, places) == values).all():
            return float(min(0.5 * 10.0**-places, _COARSEST_ROUNDING * values.std()))
    return float(_DIGITS * values.std())


def _snapped(values: Floats, stored: Floats, within: float) -> Floats:
    nearest = stored[(stored[1:] / 2 + stored[:-1] / 2).searchsorted(values)]
    return np.where(np.abs(nearest - values) <= within, nearest, values)
