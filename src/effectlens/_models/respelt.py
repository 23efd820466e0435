"""A model that needs some of a table's columns under other names, or with their values spelt otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Respelt:
    model: Any
    # The table's name for each of the model's columns, in the model's order, and the model's own.
    names: Mapping[str, str]
    # By the table's name: the model's value for each of the table's, which are its index.
    spellings: Mapping[str, pd.Series]

    @property
    def feature_names_in_(self) -> list[str]:
        return list(self.names)

    def respell(self, table: pd.DataFrame) -> pd.DataFrame:
        for name, spelling in self.spellings.items():
            places = spelling.index.get_indexer(pd.Index(table[name], dtype=object))
            table[name] = spelling.array.take(places, allow_fill=True)
        return table.rename(columns=self.names)


def as_saved(model: Any) -> Any:
    return model.model if isinstance(model, Respelt) else model
