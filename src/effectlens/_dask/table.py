"""From the user's Dask arguments to counted partitions, and the passes that need no model."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from effectlens._dask.partition_types import conformed
from effectlens._dask.partitions import (
    Partitions,
    bundled,
    paired,
    require_every_row,
    turned_into_text,
    with_arrays,
)
from effectlens._dask.survey import RowChoice, Survey, Surveyor, weighted_rows
from effectlens._dask.tasks import PartitionRunner, current_client
from effectlens._data.groups import Grouping
from effectlens._data.intake import as_weights, is_dask
from effectlens._errors import InputError
from effectlens._messages import Message, message
from effectlens._problem.options import Options
from effectlens._sampling import key_limit, row_keys
from effectlens._types import Floats, Ints, Label


@dataclass(frozen=True)
class DaskTable:
    runner: PartitionRunner
    partitions: Partitions
    choice: RowChoice
    options: Options
    # The rows that `choice` keeps.
    n_rows: int
    notes: tuple[Message, ...]

    @classmethod
    def counted(
        cls,
        X: Any,
        per_row: dict[str, Any],
        options: Options,
        none_is_missing: frozenset[Label] = frozenset(),
    ) -> "DaskTable":
        """A row's key comes from its position, so the partitions are counted first."""
        runner = PartitionRunner(current_client(), None if options.n_jobs is None else options.threads)
        lazy = {role: paired(X, values, role) for role, values in per_row.items() if is_dask(values)}
        arrays = {role: values for role, values in per_row.items() if role not in lazy}
        partitions = bundled({"X": X} | lazy, none_is_missing)
        counts = np.array(runner.reduce(partitions, _count, "Counting rows", options.progress, add))
        starts = np.append(0, counts[:, 0].cumsum())
        require_every_row(partitions, X, int(starts[-1]))
        if not starts[-1]:
            raise InputError("X has no rows. Pass the rows that the curves should average over.")
        partitions, unproven = with_arrays(partitions, X, arrays, starts)
        for role in ("sample_weight", "by", "cluster", "time", "exposure"):
            if len(names := partitions.names.get(role, [role])) != 1:
                raise InputError(f"Expected {role} as one value per row, got {len(names)} columns.")
        n_rows = int(counts[:, 1].sum())
        if "sample_weight" in arrays:
            n_rows = int(np.count_nonzero(as_weights(arrays["sample_weight"], int(starts[-1]))))
        if not n_rows:
            raise InputError("Every sample_weight is 0, so there is nothing to average over.")
        doubts = {"dask.by_position": unproven, "dask.turned_into_text": tuple(turned_into_text(X))}
        notes = tuple(message(key, names=names) for key, names in doubts.items() if names)
        return cls(runner, partitions, RowChoice(starts, options.random_state), options, n_rows, notes)

    def survey(self, sample_size: int, tallied: dict[str, bool]) -> Survey:
        limit = self.choice.highest_key * float(key_limit(sample_size, np.array(self.n_rows)))
        surveyor = Surveyor(self.choice, limit if sample_size < self.n_rows else 1.0, tallied)
        return self.runner.reduce(self.partitions, surveyor, "Planning", self.options.progress)

    def cut_to(self, size: int) -> "DaskTable":
        """The `size` rows with the smallest keys, left where they are. Only keys near the last one travel."""
        high = float(key_limit(size, np.array(self.n_rows)))
        low = 2 * size / self.n_rows - high
        band = partial(_keys_between, self.choice, low, high)
        found = self.runner.reduce(self.partitions, band, "Sampling", self.options.progress, add)
        below, keys = sum(count for count, _ in found), np.sort(np.concatenate([keys for _, keys in found]))
        place = int(np.clip(size - below, 1, len(keys)))
        choice = replace(self.choice, highest_key=float(keys[place - 1]))
        return replace(self, choice=choice, n_rows=below + place)

    def group_sizes(self, label: str, dtype: Any, grouping: Grouping) -> Ints:
        count = partial(_group_sizes, self.choice, label, dtype, grouping)
        return self.runner.reduce(self.partitions, count, "Counting groups", self.options.progress, add)


def _count(part: pd.DataFrame, number: int) -> list[tuple[int, int]]:
    return [(len(part), len(weighted_rows(part, number)))]


def _keys_between(
    choice: RowChoice, low: float, high: float, part: pd.DataFrame, number: int
) -> list[tuple[int, Floats]]:
    keys = row_keys(choice.rows(part, number)[1], choice.seed)
    return [(int((keys < low).sum()), keys[(keys >= low) & (keys < high)])]


def _group_sizes(
    choice: RowChoice, label: str, dtype: Any, grouping: Grouping, part: pd.DataFrame, number: int
) -> Ints | None:
    rows, ids = choice.rows(part, number)
    if not len(ids):
        return None
    return np.bincount(grouping.codes(conformed(rows[label], dtype)), minlength=len(grouping.labels))
