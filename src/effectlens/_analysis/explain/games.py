"""Predictions for rows that take some players from themselves, and the others from a background row."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from effectlens._analysis.explain.members import Member
from effectlens._data.table import Fill, Table
from effectlens._errors import ModelError, worded
from effectlens._models.predictor import Predictor
from effectlens._types import Bools, Floats, Ints

# From rows, a donor for each mix, and mixes x players that are True where the row's own values are taken,
# to mixes x rows x outputs.
Game: TypeAlias = Callable[[Ints, Ints, Bools], Floats]


def model_game(predictor: Predictor, player_of: Ints, donors: Table, table: Table) -> Game:
    both = [
        pd.concat([table.verbatim(position), donors.verbatim(position)], ignore_index=True)
        for position in range(len(player_of))
    ]

    def game(rows: Ints, chosen: Ints, taken: Bools) -> Floats:
        index = np.where(taken.T[..., None], rows, table.n_rows + chosen[:, None]).reshape(taken.shape[1], -1)
        fills = {at: Fill(values, index[player_of[at]]) for at, values in enumerate(both)}
        try:
            predicted = predictor(table.build(np.tile(rows, len(chosen)), fills), index.shape[1])
        except ModelError as error:
            words = worded("While trying rows with some values of the background's: {error}", error=error)
            raise ModelError(words) from error.__cause__
        return predicted.reshape(len(chosen), len(rows), -1)

    return game


def parts_game(members: Sequence[Member], donors: Table, table: Table) -> Game:
    """Gives the members' sums. Each column was converted on its own, so the converted rows can be mixed."""
    converted = [(m.adder(), m.engine.parts_of(table), m.engine.parts_of(donors)) for m in members]

    def game(rows: Ints, chosen: Ints, taken: Bools) -> Floats:
        sums = []
        for member, (add, ours, theirs) in zip(members, converted, strict=True):
            mixed = np.repeat(theirs[:, chosen, None], len(rows), axis=2)
            np.copyto(mixed, ours[:, None, rows], where=taken.T[member.player_of[member.sources], :, None])
            sums.append(add(mixed.reshape(len(ours), len(chosen) * len(rows))))
        return np.hstack(sums).reshape(len(chosen), len(rows), -1)

    return game


def additive_game(mean: Floats, donors: Floats, values: Floats) -> Game:
    """Gives sums, as if the players did not interact. `donors` and `values` are rows x players x sums."""

    def game(rows: Ints, chosen: Ints, taken: Bools) -> Floats:
        ours = values[rows].transpose(1, 0, 2).reshape(taken.shape[1], -1)
        sums = (taken.astype(float) @ ours).reshape(len(chosen), len(rows), -1)
        return sums + (mean + np.einsum("mp,mps->ms", ~taken, donors[chosen]))[:, None]

    return game
