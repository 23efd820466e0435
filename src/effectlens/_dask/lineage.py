"""What the making of a Dask frame says about its rows.

Dask has no public record of that, so its steps are read by their private names. If those change, a frame
merely counts as one of unknown making: its order is not vouched for, and its text stays as Dask made it.
"""

from typing import Any

import pandas as pd

# Steps that keep the order of the rows, and cannot depend on a column's dtype.
_PLAIN = {"FromPandas", "Projection", "Drop", "Repartition", "Partitions", "ResetIndex"}
_CHANGED_INTERNALS = (AttributeError, ImportError, LookupError, TypeError, ValueError)


def _steps(collection: Any) -> list[Any]:
    try:
        return list(collection.expr.walk())
    except _CHANGED_INTERNALS:
        return []


def _sources(collection: Any) -> list[tuple[Any, pd.DataFrame, bool]]:
    """Each `from_pandas` step, with its frame and whether it reordered the rows by their index."""
    try:
        steps = [step for step in _steps(collection) if type(step).__name__ == "FromPandas"]
        frames = [pd.DataFrame(step.operand("frame").iloc[:]) for step in steps]
        return [
            (step, frame, step.sort and not frame.index.is_monotonic_increasing)
            for step, frame in zip(steps, frames, strict=True)
        ]
    except _CHANGED_INTERNALS:
        return []


def pandas_frames(collection: Any) -> list[pd.DataFrame]:
    return [frame for _, frame, _ in _sources(collection)]


def was_sorted_on_entry(collection: Any) -> bool:
    return any(was_sorted for _, _, was_sorted in _sources(collection))


def is_straight_from_pandas(collection: Any) -> bool:
    return len(_sources(collection)) == 1 and {type(step).__name__ for step in _steps(collection)} <= _PLAIN


def with_own_dtypes(collection: Any) -> Any | None:
    """The collection before Dask turned its object columns into text, or None if that cannot be undone."""
    if not is_straight_from_pandas(collection):
        return None
    source = _sources(collection)[0][0]
    try:
        unconverted = source.substitute_parameters({"pyarrow_strings_enabled": False})
        return type(collection)(collection.expr.substitute(source, unconverted))
    except _CHANGED_INTERNALS:
        return None


def inputs_stay_paired(combined: Any) -> bool:
    """Whether the collections that go into one `map_partitions` still have as many partitions, optimised."""
    return len({step.npartitions for step in combined.optimize(fuse=False).expr.dependencies()}) == 1
