"""Censored times as a target for the data: a chance of no event, or a restricted mean time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from effectlens._data.block import Block, group_rows
from effectlens._data.columns import Column
from effectlens._data.event_times import EventTimes
from effectlens._errors import InputError
from effectlens._models.predictor import Predictor
from effectlens._models.survival import follow_up, has_survival_function, require_followed
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.options import Options
from effectlens._types import Ints


@dataclass(frozen=True)
class Censored:
    events: EventTimes
    rows: Block
    # Those on which the event and the censoring may depend.
    columns: list[Column]

    @classmethod
    def of(cls, y: pd.DataFrame, rows: Block, columns: list[Column]) -> "Censored":
        events = EventTimes.of(y)
        times = np.where(y.isna().any(axis=1), np.nan, events.times)
        if not (times > 0).any():
            raise InputError("y has no row with both a time above 0 and an event or a censoring.")
        return cls(replace(events, times=times), rows, columns)

    def with_horizon(self, predictor: Predictor, options: Options) -> Options:
        """Without `survival_at`, the mean time up to a horizon, if the model can give that."""
        # Here, so that importing effectlens does not load SciPy's solvers.
        from effectlens._fitting.censoring import usual_horizon

        model = predictor.model
        can_give = model is NO_MODEL or (options.mean_time and has_survival_function(model))
        if options.survival_at is not None or options.scale == "link" or not can_give:
            return replace(options, mean_time=False)
        horizon = min(usual_horizon(rows, self.columns, events) for _, rows, events in self._groups())
        return replace(options, survival_at=min(horizon, follow_up(model) or np.inf), mean_time=True)

    def target(self, options: Options) -> tuple[Block, dict[Column, float]]:
        """The rows with their y, and the columns for which some rows were not followed for long enough."""
        from effectlens._fitting.censoring import not_followed, uncensored

        assert options.survival_at is not None
        require_followed(options.survival_at, float(np.nanmax(self.events.times)))
        y, cut_short = np.full(self.rows.n_rows, np.nan), dict[Column, float]()
        for places, rows, events in self._groups():
            asked = rows, self.columns, events, options.survival_at
            if np.nanmax(events.times) >= options.survival_at or events.happened[np.nanargmax(events.times)]:
                y[places] = uncensored(*asked, as_time=options.mean_time)
                cut_short |= not_followed(*asked)
        return replace(self.rows, y=y[:, None]), cut_short

    def _groups(self) -> Iterator[tuple[Ints, Block, EventTimes]]:
        """Each has hazards of its own, since what makes the groups need not be among the columns."""
        for group, rows in enumerate(group_rows(self.rows)):
            places = np.flatnonzero(self.rows.group_codes() == group)
            if (self.events.times[places] > 0).any():
                yield places, rows, EventTimes(self.events.times[places], self.events.happened[places])
