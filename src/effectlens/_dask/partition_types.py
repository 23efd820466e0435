"""One dtype per column, whatever its partitions hold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import InputError
from effectlens._types import Label


@dataclass(frozen=True)
class SeenType:
    # Among categorical dtypes, the one with the most categories.
    dtype: Any
    # The categories of all the partitions.
    levels: pd.Index | None
    # A partition without any value has whatever dtype its reader guessed.
    only_blank: bool
    some_blank: bool

    @classmethod
    def of(cls, series: pd.Series) -> "SeenType":
        levels = series.dtype.categories if isinstance(series.dtype, pd.CategoricalDtype) else None
        blank = (levels is None or not len(levels)) and bool(series.isna().all())
        return cls(series.dtype, levels, blank, blank)

    def merge(self, other: "SeenType") -> "SeenType":
        if self.only_blank or other.only_blank:
            return replace(self if other.only_blank else other, some_blank=True)
        some_blank = self.some_blank or other.some_blank
        if self.levels is None or other.levels is None:
            dtype = self.dtype
            if dtype != other.dtype:
                dtype = pd.concat([pd.Series(dtype=dtype), pd.Series(dtype=other.dtype)]).dtype
            return SeenType(dtype, None, False, some_blank)
        widest = max(self.dtype, other.dtype, key=lambda dtype: len(dtype.categories))
        return SeenType(widest, self.levels.union(other.levels, sort=False), False, some_blank)

    def settled(self, declared: Any, name: Label) -> Any:
        """`declared` is the dtype that the Dask frame claims, which Dask may only have guessed."""
        if self.levels is None:
            needs_room = self.some_blank and isinstance(self.dtype, np.dtype) and self.dtype.kind in "iub"
            return np.dtype(object if self.dtype.kind == "b" else float) if needs_room else self.dtype
        if isinstance(declared, pd.CategoricalDtype) and self.levels.isin(declared.categories).all():
            if len(self.levels):
                return pd.CategoricalDtype(plain_labels(declared.categories), declared.ordered)
            return self.dtype
        if len(self.levels) == len(self.dtype.categories):
            return self.dtype
        if self.dtype.ordered and self.levels.dtype.kind not in "biufmM":
            raise InputError(
                f"The partitions of {name!r} have different ordered categories, so their order is unknown. "
                f"State it: X[{name!r}] = X[{name!r}].cat.set_categories([...], ordered=True)."
            )
        # Sorted, as pandas would for the whole column.
        return pd.CategoricalDtype(pd.Categorical(self.levels).categories, self.dtype.ordered)


def conformed(series: pd.Series, dtype: Any) -> pd.Series:
    if isinstance(series.dtype, pd.CategoricalDtype) and isinstance(dtype, pd.CategoricalDtype):
        # astype would keep the same categories in another order, and so other codes.
        return series.cat.set_categories(dtype.categories, ordered=dtype.ordered)
    if series.dtype == dtype:
        return series
    if series.isna().all():
        return pd.Series(index=series.index, dtype=dtype, name=series.name)
    return series.astype(dtype)


def conformed_frame(frame: pd.DataFrame, dtypes: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({name: conformed(frame[name], dtype) for name, dtype in dtypes.items()}, copy=False)


def _is_dask_text(dtype: Any) -> bool:
    return isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow" and dtype.na_value is pd.NA


def plain_labels(labels: pd.Index) -> pd.Index:
    return pd.Index(labels.tolist()) if _is_dask_text(labels.dtype) else labels


def plain_text(series: pd.Series, missing: Any) -> pd.Series:
    """Text as pandas holds it by default. Dask's own type has pd.NA, which encoders and `==` treat apart."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.cat.rename_categories(plain_labels(series.dtype.categories))
    if not _is_dask_text(series.dtype):
        return series
    dtype = object if missing is None else pd.Series(["text"]).dtype
    return pd.Series(series.to_numpy(object, na_value=missing), series.index, dtype, series.name)
