"""From Shapley values to the result, with the rows' own values beside them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from effectlens._analysis.explain.blocks import Runner
from effectlens._analysis.explain.players import Player
from effectlens._analysis.explain.values import shapley_values
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, TimeColumn
from effectlens._errors import InputError
from effectlens._messages import CurveNote, message
from effectlens._problem.row_set import RowSet
from effectlens._problem.study import Study
from effectlens._progress import portion
from effectlens._results.explanation import Explanation
from effectlens._results.together import Together
from effectlens._types import Ints, Label


def explanation(
    study: Study, players: Sequence[Player], rows: RowSet, order: Ints | None = None, most: int | None = None
) -> Explanation:
    """`rows` ascend by position, and `order` has the positions as they were asked for."""
    with portion(0.98):
        found = shapley_values(study, players, rows, most)
    places = [
        at
        for at, p in enumerate(players)
        if p.is_shown or (p.is_shown is None and found.estimates[:, at].any())
    ]
    shown, variables = (
        [players[at] for at in places],
        [at for place in places for at in players[place].positions],
    )

    def read(block: Block) -> list[pd.Series]:
        return [pd.Series(block.positions), *map(block.table.series, variables)]

    pieces = zip(*Runner(study.engine, False).each(rows, read, rows.count), strict=True)
    positions, *columns = (pd.concat(series, ignore_index=True) for series in pieces)
    asked: Any = slice(None) if order is None else positions.to_numpy().searchsorted(order)
    stored = {
        study.rows.table.names[position]: _stored(study, position, series.iloc[asked])
        for position, series in zip(variables, columns, strict=True)
    }
    facts = study.facts
    if found.sample is not None:
        facts["rows_used"] = len(found.sample)
    is_all, hidden = len(shown) == len(players), np.delete(found.estimates[asked], places, axis=1)
    notes = [note for note in study.notes if not isinstance(note, CurveNote)]
    joined = tuple(
        p.name for p in shown if isinstance(p.name, Together) and p.name not in study.selection.order
    )
    notes += [message("explain.joined", columns=group.members) for group in joined]
    return Explanation(
        rows=positions.to_numpy()[asked],
        features=tuple(player.name for player in shown),
        estimates=found.estimates[asked] if is_all else found.estimates[asked][:, places],
        errors=None if found.errors is None else found.errors[asked][:, places],
        others=hidden.sum(axis=1) if hidden.any() else None,
        actual=found.predictions[asked],
        average=found.baseline,
        values={name: values for name, (values, _, _) in stored.items()},
        levels={name: levels for name, (_, levels, _) in stored.items() if levels is not None},
        unordered=tuple(name for name, (_, _, has_order) in stored.items() if not has_order),
        background_rows=found.sample,
        notes=(*notes, *found.notes),
        **facts,
    )


def _stored(study: Study, position: int, series: pd.Series) -> tuple[Any, tuple[Label, ...] | None, bool]:
    """Numbers or times, or else codes and their levels; and whether they have an order."""
    with suppress(InputError):
        column = study.columns.at(position)
        points = column.encode(series)
        if not isinstance(column, CategoryColumn):
            # A copy, as the points may be the user's own array.
            return column.display(points) if isinstance(column, TimeColumn) else points.copy(), None, True
        if not np.isnan(points).any():
            codes, used = pd.factorize(points, sort=True)
            return codes, tuple(column.display(used)), column.ordered or series.dtype.kind == "b"
    codes, labels = pd.factorize(series.astype(str).mask(series.isna()), sort=True)
    return codes % (len(labels) + 1), (*labels, *[None] * bool(series.isna().any())), False
