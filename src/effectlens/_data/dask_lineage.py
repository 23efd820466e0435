"""What the making of a Dask frame says about its rows.

Dask's expression classes are not public, so they are known by name only; an unknown one changes nothing.
"""

from typing import Any

_MIXING = ("Shuffle", "Merge", "Join", "SetIndex", "SortValues")
# Steps that cannot depend on a column's dtype.
_BLIND = {"FromPandas", "Projection", "Drop", "Repartition", "Partitions", "ResetIndex"}


def _steps(collection: Any) -> list[Any]:
    return list(collection.expr.walk())


def pandas_sources(collection: Any) -> list[Any]:
    return [step for step in _steps(collection) if type(step).__name__ == "FromPandas"]


def was_sorted_on_entry(collection: Any) -> bool:
    """`from_pandas` sorts the rows by their index unless it is told not to."""
    return any(
        source.sort and not source.operand("frame").index.is_monotonic_increasing
        for source in pandas_sources(collection)
    )


def has_no_fixed_order(collection: Any) -> bool:
    """After a shuffle, the rows of a partition can come in another order each time."""
    return any(word in type(step).__name__ for step in _steps(collection) for word in _MIXING)


def with_own_dtypes(collection: Any) -> Any | None:
    """The collection before Dask turned its object columns into text, or None if that cannot be undone."""
    from dask.dataframe.dask_expr import new_collection

    if not {type(step).__name__ for step in _steps(collection)} <= _BLIND:
        return None
    (source,) = pandas_sources(collection)
    unconverted = source.substitute_parameters({"pyarrow_strings_enabled": False})
    return new_collection(collection.expr.substitute(source, unconverted))
