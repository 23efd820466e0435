"""A block's predictions and values from mixed rows. This is what runs on a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._analysis.explain.games import Game, additive_game, model_game, parts_game
from effectlens._analysis.explain.members import Member, joint_link
from effectlens._analysis.explain.sampling import Draws, enumerated, sampled
from effectlens._data.block import Block
from effectlens._engines.engine import Engine
from effectlens._engines.predict import PredictEngine
from effectlens._models.libraries import Unsupported
from effectlens._moments import ratio
from effectlens._types import Bools, Floats, Ints

# Standard errors, in SDs of the predictions. What an exact control leaves differs from row to row and player
# to player, so with many players its size hardly varies by chance, and may come nearer to 2%.
_GOAL, _CONTROL_GOAL, _REST_GOAL, _MANY_PLAYERS = 0.007, 0.006, 0.011, 10
_SLOPE_MIXES = 64


@dataclass(frozen=True)
class Control:
    """The parts of an additive game that is near the model's, and far cheaper."""

    mean: Floats
    # Rows x players x sums, for the donors and for the rows that are explained, which are at these positions.
    donors: Floats
    values: Floats
    positions: Ints

    def game(self, block: Block) -> Game:
        return additive_game(
            self.mean, self.donors, self.values[self.positions.searchsorted(block.positions)]
        )


@dataclass(frozen=True)
class Mixer:
    engine: Engine
    # Empty if the model itself is called. Its sums are then its predictions.
    members: Sequence[Member]
    player_of: Ints
    donors: Block
    baseline: Floats

    def enumerated(self, shares: Floats, block: Block) -> tuple[Floats, ...]:
        predictions, n_players = self.engine.predict(block), int(self.player_of.max()) + 1
        game = self._from_baseline(self._game(block))
        return predictions, _cleaned(
            enumerated(game, self._width, n_players, shares, predictions - self.baseline)
        )

    def sampled(
        self, draws: Draws, most: int, control: Control | None, spread: Floats, block: Block
    ) -> tuple[Floats, ...]:
        """Also the standard errors. The model gets at most so many of the draws."""
        predictions, game = self.engine.predict(block), self._game(block)
        gaps, scale = predictions - self.baseline, np.maximum(spread, 1e-9 * np.abs(self.baseline))
        if control is None:
            values, variances = sampled(
                self._from_baseline(game), self._width, draws[:most], gaps, _GOAL * scale
            )
        else:
            additive, width = control.game(block), 8 * max(control.mean.size, gaps.shape[1])
            rest = self._rest(game, additive, self._slopes(control, additive, draws, block.n_rows))
            goal = _REST_GOAL if self.members and draws.turns.shape[1] > _MANY_PLAYERS else _GOAL
            values, variances = np.add(
                sampled(self._from_baseline(additive), width, draws[::-1], gaps, _CONTROL_GOAL * scale),
                sampled(
                    rest, self._width, replace(draws, gaps=0 * draws.gaps)[:most], 0 * gaps, goal * scale
                ),
            )
        # Too few draws for a line leave a gap, which the least certain values take.
        values = _cleaned(values)
        errors = np.sqrt(variances) * (values != 0)
        doubts = errors + 1e-9 * np.abs(values)
        shares = ratio(doubts, doubts.sum(axis=1, keepdims=True), 1 / values.shape[1])
        return predictions, values + shares * (gaps - values.sum(axis=1))[:, None], errors

    @property
    def _width(self) -> int:
        return max(len(self.player_of), len(self.baseline), *(len(member.sources) for member in self.members))

    def _game(self, block: Block) -> Game:
        if isinstance(self.engine, PredictEngine):
            return model_game(self.engine.predictor, self.player_of, self.donors.table, block.table)
        return parts_game(self.members, self.donors.table, block.table)

    def _link(self, sums: Floats) -> Floats:
        predictions = joint_link(self.members, sums) if self.members else sums
        if not np.isfinite(predictions).all():
            raise Unsupported("a prediction is not finite")
        return predictions

    def _from_baseline(self, game: Game) -> Game:
        return lambda *mix: self._link(game(*mix)) - self.baseline

    def _rest(self, game: Game, additive: Game, slopes: Floats) -> Game:
        """What the control leaves. The two games' sums have the same Shapley values, so taking away any
        multiple of their difference changes nothing but the noise."""

        def rest(rows: Ints, donors: Ints, taken: Bools) -> Floats:
            real, near = game(rows, donors, taken), additive(rows, donors, taken)
            return self._link(real) - self._link(near) - np.einsum("mrs,rso->mro", real - near, slopes[rows])

        return rest

    def _slopes(self, control: Control, additive: Game, draws: Draws, n_rows: int) -> Floats:
        """Rows x sums x outputs: the link's mean slope among a row's mixes; 0 for a rough control."""
        slopes, some = np.zeros((n_rows, len(control.mean), len(self.baseline))), draws[-_SLOPE_MIXES:]
        if self.members:
            taken = some.turns < np.linspace(0, some.turns.shape[1], len(some))[:, None]
            sums = additive(np.arange(n_rows), some.donors, taken)
            for place, step in enumerate(np.diag(0.1 * control.donors.sum(axis=1).std(axis=0))):
                rise = self._link(sums + step) - self._link(sums - step)
                slopes[:, place] = ratio(rise.mean(axis=0), 2 * step[place])
        return slopes


def _cleaned(values: Floats) -> Floats:
    """Without what rounding leaves of a player that does nothing."""
    return np.where(np.abs(values) > 1e-12 * np.abs(values).max(axis=1, keepdims=True), values, 0.0)
