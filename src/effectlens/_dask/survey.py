"""The pass that planning needs: a seeded sample, and a tally and dtype of each column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._dask.partition_types import SeenType, conformed, conformed_frame
from effectlens._dask.partitions import WEIGHT, Partitions, labels, require_length
from effectlens._data.intake import as_weights
from effectlens._data.tally import Tally
from effectlens._errors import InputError
from effectlens._sampling import row_keys, sample_rows
from effectlens._types import Ints


def weighted_rows(part: pd.DataFrame, number: int) -> Ints:
    """The places of the rows whose weight is not 0."""
    if WEIGHT not in part:
        return np.arange(len(part))
    try:
        return np.flatnonzero(as_weights(part[WEIGHT], len(part)))
    except InputError as error:
        raise InputError(f"In partition {number}: {error}") from None


@dataclass(frozen=True)
class RowChoice:
    """Which rows count: those with a weight, and under `max_rows` those with the smallest keys."""

    # Each partition's first position in the table, then the number of rows.
    starts: Ints
    seed: int
    highest_key: float = 1.0

    def rows(self, part: pd.DataFrame, number: int) -> tuple[pd.DataFrame, Ints]:
        """With their positions in the whole table."""
        require_length(part, self.starts[number + 1] - self.starts[number])
        places = weighted_rows(part, number)
        if self.highest_key < 1:
            places = places[row_keys(places + self.starts[number], self.seed) <= self.highest_key]
        chosen = part if len(places) == len(part) else part.iloc[places]
        return chosen.reset_index(drop=True), places + self.starts[number]


@dataclass(frozen=True)
class Survey:
    n_rows: int
    # Sampled rows, indexed by position. They are joined once their dtypes are settled.
    pieces: list[pd.DataFrame]
    types: dict[str, SeenType]
    tallies: dict[str, Tally]

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            self.n_rows + other.n_rows,
            self.pieces + other.pieces,
            {label: mine.merge(other.types[label]) for label, mine in self.types.items()},
            {label: mine.merge(other.tallies[label]) for label, mine in self.tallies.items()},
        )

    def dtypes(self, partitions: Partitions) -> dict[str, Any]:
        return {
            label: self.types[label].settled(partitions.declared.get(label), name)
            for role, names in partitions.names.items()
            for label, name in zip(labels(role, len(names)), names, strict=True)
        }

    def sample(self, dtypes: dict[str, Any], size: int, seed: int) -> pd.DataFrame:
        frame = pd.concat([conformed_frame(piece, dtypes) for piece in self.pieces if len(piece)])
        return frame.iloc[sample_rows(frame.index.to_numpy(), size, seed)]

    def tally(self, label: str, dtype: Any) -> Tally:
        found = self.tallies[label]
        return replace(found, values=conformed(found.values, dtype), missing=conformed(found.missing, dtype))


@dataclass(frozen=True)
class Surveyor:
    choice: RowChoice
    # Rows with a key below this are sampled.
    key_limit: float
    # By label, the columns to tally, and whether each counts as categories.
    tallied: dict[str, bool]

    def __call__(self, part: pd.DataFrame, number: int) -> Survey | None:
        rows, ids = self.choice.rows(part, number)
        if not len(part):
            return None
        sampled = np.flatnonzero(row_keys(ids, self.choice.seed) < self.key_limit)
        return Survey(
            len(ids),
            [rows.iloc[sampled].set_axis(ids[sampled])],
            {label: SeenType.of(series) for label, series in part.items()},
            {label: Tally.of(rows[label], categorical=marked) for label, marked in self.tallied.items()},
        )
