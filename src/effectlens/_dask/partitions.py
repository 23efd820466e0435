"""A Dask frame and the values that go with its rows, as one list of delayed pandas frames.

In those frames column i of a role ("X", "y", "by" or "sample_weight") is labelled "role:i".
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from effectlens._dask import lineage
from effectlens._dask.partition_types import plain_text
from effectlens._data.intake import library_of, per_row
from effectlens._errors import InputError
from effectlens._types import Ints, Label

WEIGHT = "sample_weight:0"
_ONE_FRAME = "Take both from one Dask frame, as in X, y = frame[columns], frame[name]."
_OPTIMISER_FAILS = (AttributeError, LookupError, ValueError)
_TEXT = ("string", "empty")
_SORTED = "from_pandas sorted the rows of X by their index (sort=False keeps their order)"


def labels(role: str, count: int) -> list[str]:
    return [f"{role}:{index}" for index in range(count)]


def columns_of(frame: pd.DataFrame, role: str, names: Sequence[Label] | pd.Index) -> pd.DataFrame:
    return frame[labels(role, len(names))].set_axis(names, axis=1)


@dataclass(frozen=True)
class Partitions:
    # Every pass reads these, so that all agree on which rows a partition has.
    parts: list[Any]
    # By role: the columns' own names. By label: the dtypes that Dask claims.
    names: dict[str, pd.Index]
    declared: dict[str, Any] = field(default_factory=dict)
    # Whether they come from the plan of `compute()`.
    optimised: bool = True


def paired(X: Any, values: Any, role: str) -> Any:
    """`values` in the partitions of X. Refuses what can be seen before any row is read."""
    if not hasattr(values, "dtypes") and not hasattr(values, "index"):
        raise InputError(
            f"Expected {role} as a Dask series, got a Dask {type(values).__name__}. {_ONE_FRAME}"
        )
    kept_its_order = lineage.pandas_frames(values) and not lineage.was_sorted_on_entry(values)
    if kept_its_order and lineage.was_sorted_on_entry(X):
        raise InputError(
            f"{role} is not aligned with X: from_pandas sorted the rows of X by their index, but not those "
            f"of {role}. {_ONE_FRAME}"
        )
    if X.known_divisions and values.known_divisions:
        mine, theirs = values.divisions, X.divisions
        if mine != theirs and (mine[0], mine[-1]) == (theirs[0], theirs[-1]):
            return values.repartition(divisions=list(theirs))
    if values.npartitions != X.npartitions:
        raise InputError(
            f"{role} is not aligned with X: it has {values.npartitions} partitions and X has "
            f"{X.npartitions}. {_ONE_FRAME}"
        )
    return values


def bundled(collections: Mapping[str, Any], none_is_missing: frozenset[Label] = frozenset()) -> Partitions:
    """Dask frames or series by role, X first. In `none_is_missing`, missing text is None instead of NaN."""
    import dask

    frames, converted = {}, set()
    for role, given in collections.items():
        original = lineage.with_own_dtypes(given)
        if original is None and dask.config.get("dataframe.convert-string", None) is not False:
            converted.add(role)
        given = given if original is None else original
        frames[role] = given.to_frame() if given.ndim == 1 else given
    names = {role: frame.columns for role, frame in frames.items()}
    declared = {
        label: dtype
        for role, frame in frames.items()
        for label, dtype in zip(labels(role, len(frame.columns)), frame.dtypes, strict=True)
    }
    first, *others = frames.values()
    bundle = first.map_partitions(
        partial(_bundle, names, sorted(converted), none_is_missing),
        *others,
        meta=pd.DataFrame(columns=list(declared), dtype=float),
        enforce_metadata=False,
        clear_divisions=True,
    )
    # Dask vouches only for the whole plan of `compute()`: with a part of it, `repartition` can lose rows.
    # That plan fails after categorize(), and joins small files differently for X and a y read apart.
    with suppress(*_OPTIMISER_FAILS):
        if lineage.inputs_stay_paired(bundle):
            return Partitions(bundle.to_delayed(), names, declared)
    return Partitions(bundle.to_delayed(optimize_graph=False), names, declared, optimised=False)


def require_every_row(partitions: Partitions, X: Any, counted: int) -> None:
    """Rows can be lost only with a task that nothing reads. Dask's own count says if that was meant."""
    from dask.optimization import cull

    if partitions.optimised:
        return
    graph = dict(partitions.parts[0].__dask_graph__())
    if len(cull(graph, [part.key for part in partitions.parts])[0]) == len(graph):
        return
    with suppress(*_OPTIMISER_FAILS):
        if len(X) == counted:
            return
    raise InputError(
        f"Dask cannot confirm that the {counted:,} rows in the partitions of X are all of its rows. "
        "Call persist() on the frame, and take X and y from the result."
    )


def turned_into_text(X: Any) -> list[Label]:
    """The columns that held other objects, such as dates, until Dask made text of them for good."""
    if lineage.with_own_dtypes(X) is not None:
        return []
    text = {name for name, dtype in X.dtypes.items() if isinstance(dtype, pd.StringDtype)}
    return [
        name
        for frame in lineage.pandas_frames(X)
        for name, column in frame.items()
        if name in text and column.dtype == object and pd.api.types.infer_dtype(column) not in _TEXT
    ]


def _bundle(
    names: dict[str, pd.Index], converted: list[str], none_is_missing: frozenset[Label], *parts: pd.DataFrame
) -> pd.DataFrame:
    columns = {}
    for (role, of_role), part in zip(names.items(), parts, strict=True):
        if not _same_index(part.index, parts[0].index):
            raise InputError(
                f"{role} is not aligned with X: in one partition, its {len(part):,} rows and the "
                f"{len(parts[0]):,} rows of X have different indexes. {_ONE_FRAME}"
            )
        for label, name in zip(labels(role, len(of_role)), of_role, strict=True):
            # A series need not have the name that Dask expects.
            series = (part.iloc[:, 0] if part.shape[1] == 1 else part[name]).reset_index(drop=True)
            missing = None if role == "X" and name in none_is_missing else np.nan
            columns[label] = plain_text(series, missing) if role in converted else series
    return pd.DataFrame(columns, copy=False).set_axis(parts[0].index)


def _same_index(left: pd.Index, right: pd.Index) -> bool:
    return left.equals(right) or (len(left) == len(right) and left.tolist() == right.tolist())


def with_arrays(
    partitions: Partitions, X: Any, arrays: Mapping[str, Any], starts: Ints
) -> tuple[Partitions, tuple[str, ...]]:
    """Add values that are in memory, by position. `starts` ends with the number of rows.

    Also gives the roles for which nothing shows that they are in the order of X.
    """
    from dask import delayed

    unproven = []
    for role, values in arrays.items():
        frame = per_row(values, int(starts[-1]), role)
        index = values.index if library_of(values) == "pandas" and hasattr(values, "iloc") else None
        index = None if index is None or index.equals(frame.index) else index
        if index is None:
            _require_fixed_order(partitions, X, role)
            unproven.append(role)
        relabelled = frame.set_axis(labels(role, frame.shape[1]), axis=1)
        joined = []
        for number, part in enumerate(partitions.parts):
            rows = slice(starts[number], starts[number + 1])
            join = partial(_join, role, relabelled.iloc[rows], None if index is None else index[rows])
            joined.append(delayed(join)(part))
        partitions = replace(partitions, parts=joined, names=partitions.names | {role: frame.columns})
    return partitions, () if lineage.is_straight_from_pandas(X) else tuple(unproven)


def _require_fixed_order(partitions: Partitions, X: Any, role: str) -> None:
    from dask.utils import key_split

    # Many steps shuffle without saying so, drop_duplicates among them, but their tasks do.
    steps = set(map(key_split, partitions.parts[0].__dask_graph__()))
    if any("shuffle" in name or "broadcastjoin" in name for name in steps):
        cause = "the rows of X come from a shuffle, join or sort and have no fixed order"
    elif lineage.was_sorted_on_entry(X):
        cause = _SORTED
    else:
        return
    raise InputError(f"{role} cannot be aligned with X by position: {cause}. {_ONE_FRAME}")


def _join(role: str, values: pd.DataFrame, index: pd.Index | None, part: pd.DataFrame) -> pd.DataFrame:
    require_length(part, len(values))
    if index is not None and not _same_index(index, part.index):
        raise InputError(
            f"{role} is not aligned with X: their indexes differ. Perhaps {_SORTED}. If {role} is in the "
            f"order of X, pass {role}.to_numpy(). Otherwise: {_ONE_FRAME}"
        )
    joined = pd.concat([part.reset_index(drop=True), values.reset_index(drop=True)], axis=1)
    return joined.set_axis(part.index)


def require_length(part: pd.DataFrame, expected: int) -> None:
    if len(part) != expected:
        raise InputError(
            f"A partition of X had {expected:,} rows when it was counted, and has {len(part):,} now. X is "
            "read more than once, so it must not change: pass X.persist(), or save it as Parquet first."
        )
