"""Choosing the way to a model's Shapley values: an exact one if it can be paid for, or else samples."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from effectlens._analysis.explain.blocks import Runner, moments_of, weights_of
from effectlens._analysis.explain.members import Member, model_members
from effectlens._analysis.explain.mixing import Control, Mixer
from effectlens._analysis.explain.players import Player
from effectlens._analysis.explain.sampling import MOST_POOLED, Draws
from effectlens._answers.model.budget import require_rows
from effectlens._data.block import Block
from effectlens._engines.choice import choose_engine
from effectlens._engines.predict import PredictEngine
from effectlens._errors import InputError
from effectlens._messages import Message, message
from effectlens._models.libraries import Unsupported
from effectlens._moments import ratio
from effectlens._problem.row_set import RowSet
from effectlens._problem.study import Study
from effectlens._progress import offer_budget, portion
from effectlens._sampling import row_keys
from effectlens._types import Floats, Ints

# Trees that are too deep get this many rows of a background that has more than the second.
_DEEP_BACKGROUND, _ALWAYS_WHOLE = 256, 1000
# Every coalition is tried if that takes so many predictions in all, or for each row.
_ENUMERATED, _ENUMERATED_PER_ROW = 1_000_000, 5000
_FEWEST_DRAWS, _FEWEST_BACKGROUND, _MOST_MIXES = 4, 20, 32_768
_SAMPLED_ROWS, _SHORT_BLOCKS = 250, 20


@dataclass(frozen=True)
class Values:
    # Rows x players x outputs. The errors are None if the values are exact.
    estimates: Floats
    errors: Floats | None
    # Rows x outputs, and their mean over the background.
    predictions: Floats
    baseline: Floats
    # The positions of the background's rows, if it was cut down.
    sample: Ints | None = None
    notes: tuple[Message, ...] = ()


def shapley_values(study: Study, players: Sequence[Player], rows: RowSet, most: int | None = None) -> Values:
    """Against the study's rows. `most` is a budget for a model that has to be called."""
    player_of = np.empty(len(study.rows.table.names), np.intp)
    for place, player in enumerate(players):
        player_of[list(player.positions)] = place
    if study.averaged.group_sizes.sum() == study.rows.n_rows:
        study = replace(study, averaged=RowSet.in_memory(study.rows, None, study.options.threads))
    # What the parts cannot vouch for goes to the model itself, which answers or raises.
    with suppress(Unsupported):
        if members := model_members(study.engine, player_of):
            return _of_used_players(study, members, rows)
    return _from_model(study, player_of, rows, most)


def _of_used_players(study: Study, members: Sequence[Member], rows: RowSet) -> Values:
    """The trees of a wide table may read few of its columns."""
    player_of = members[0].player_of
    is_used = np.zeros(player_of.max() + 1, dtype=bool)
    for member in members:
        is_used[player_of[[*member.sources, *member.engine.entangled]]] = True
    if is_used.all() or not is_used.any():
        return _from_parts(study, members, rows)
    found = _from_parts(study, model_members(study.engine, (is_used.cumsum() - 1).clip(0)[player_of]), rows)

    def widened(values: Floats) -> Floats:
        every = np.zeros((len(values), len(is_used), values.shape[2]))
        every[:, is_used] = values
        return every

    return replace(
        found,
        estimates=widened(found.estimates),
        errors=None if found.errors is None else widened(found.errors),
    )


def _from_parts(study: Study, members: Sequence[Member], rows: RowSet) -> Values:
    n_given, is_given = int(study.averaged.group_sizes.sum()), isinstance(study.options.max_rows, int)
    if n_given > _ALWAYS_WHOLE and not is_given and any(m.is_too_deep(study.averaged) for m in members):
        return _on_sample(
            study, _DEEP_BACKGROUND, "explain.deep", lambda few: _from_parts(few, members, rows)
        )
    engine = study.engine
    if any(member.needs_kernels(n_given, rows.count) for member in members):
        # Unless numba's compiler is switched off.
        with suppress(InputError):
            engine = choose_engine(study.predictor, study.rows, "tree")
            members = model_members(engine, members[0].player_of)
    runner = Runner(engine, study.options.progress)
    if any(member.has_link for member in members):
        return _Estimation(study, runner, members[0].player_of, members, rows, np.inf).values()
    baseline = estimates = np.zeros(1)
    for done, member in enumerate(members):
        with portion(1 / (len(members) - done)):
            mean, (values,) = member.values(runner, study.averaged, [rows])
        baseline = baseline + member.share * member.outputs(mean)
        estimates = estimates + member.in_outputs(values) if done else member.in_outputs(values)
    predictions = baseline + estimates.sum(axis=1)
    is_chance = study.predictor.adapter.quantity == "probability"
    return Values(estimates, None, predictions.clip(0, 1) if is_chance else predictions, baseline)


def _from_model(study: Study, player_of: Ints, rows: RowSet, most: int | None) -> Values:
    n_background, room = int(study.averaged.group_sizes.sum()), most or np.inf
    least = rows.count * (1 + min(_FEWEST_DRAWS * int(player_of.max()), _ENUMERATED))
    room = min(room, require_rows(study, least + min(n_background, _FEWEST_BACKGROUND)))
    offer_budget()
    runner = Runner(PredictEngine(study.predictor, ""), study.options.progress)

    def values(against: Study) -> Values:
        return _Estimation(against, runner, player_of, (), rows, room).values()

    if n_background <= (size := max((room - least) / 2, _FEWEST_BACKGROUND)):
        return values(study)
    return _on_sample(study, int(size), "explain.within_budget", values)


def _on_sample(study: Study, size: int, reason: str, values: Callable[[Study], Values]) -> Values:
    few, seed = study.sampled(size), int(study.options.random_state)
    found = values(few)
    note = message(reason, rows=few.rows.n_rows, total=int(study.averaged.group_sizes.sum()), seed=seed)
    return replace(found, sample=few.rows.positions, notes=(note, *found.notes))


@dataclass(frozen=True)
class _Estimation:
    study: Study
    runner: Runner
    player_of: Ints
    members: Sequence[Member]
    rows: RowSet
    # How many predictions may be made.
    room: float

    def values(self) -> Values:
        study, runner, rows, n_players = self.study, self.runner, self.rows, int(self.player_of.max()) + 1
        background, n_background = study.rows, int(study.averaged.group_sizes.sum())
        with portion(0.05):
            known = runner.engine.predict(background)
            is_whole = background.n_rows == n_background
            moments = (
                moments_of(known, background)
                if is_whole
                else runner.moments(study.averaged, runner.engine.predict)
            )
        baseline, weights = moments.mean, weights_of(background)
        room = self.room - background.n_rows - n_background * (not is_whole) - rows.count
        mixes = (2 ** min(n_players, 60) - 2) * n_background
        is_cheap = mixes <= _ENUMERATED_PER_ROW or mixes * rows.count <= _ENUMERATED
        if not mixes or (is_whole and is_cheap and mixes * rows.count <= room):
            exact = partial(self._mixer(background, baseline).enumerated, weights / weights.sum())
            predictions, estimates = map(
                np.concatenate, zip(*runner.each(rows, exact, _SAMPLED_ROWS), strict=True)
            )
            return Values(estimates, None, predictions, baseline)

        count = _MOST_MIXES // min(n_players, MOST_POOLED)
        draws = Draws.of(known - baseline, weights, n_players, count, study.options.second_seed)
        chosen, places = np.unique(draws.donors, return_inverse=True)
        draws, mixer = replace(draws, donors=places), self._mixer(background.take(chosen), baseline)
        # A control for the model itself costs a few draws of every donor, which only many rows repay.
        cost = 0 if self.members else _FEWEST_DRAWS * n_players * (len(chosen) + rows.count)
        has_control = 3 * cost <= min(room, rows.count * _MOST_MIXES / 2)
        with portion(0.1):
            control = self._control(mixer, draws) if has_control else None
        affordable = (room - cost * has_control) / (rows.count * (n_players - 1))
        spread = np.sqrt(ratio(moments.sum_of_squares, moments.weight))
        most, size = int(np.clip(affordable, _FEWEST_DRAWS, count)), _SAMPLED_ROWS
        if is_short := most < count / 8:
            size = int(np.clip(rows.count // _SHORT_BLOCKS, 1, size))

        def work(block: Block) -> tuple[Floats, ...]:
            # With few draws, blocks get different ones, so that their errors cancel in a mean over rows.
            first = is_short * int(row_keys(block.positions[:1], 0)[0] * count / 2)
            return mixer.sampled(draws[first:], most, control, spread, block)

        predictions, estimates, errors = map(np.concatenate, zip(*runner.each(rows, work, size), strict=True))
        error = float(ratio(np.sqrt(np.mean(errors**2, axis=(0, 1))), spread).max())
        return Values(
            estimates, errors, predictions, baseline, notes=(message("explain.estimated", error=error),)
        )

    def _mixer(self, donors: Block, baseline: Floats) -> Mixer:
        return Mixer(self.runner.engine, self.members, self.player_of, donors, baseline)

    def _control(self, mixer: Mixer, draws: Draws) -> Control:
        """From the exact values inside the link, or else from rough values of the model itself."""
        runner, background = self.runner, self.study.averaged
        sets = [RowSet.in_memory(mixer.donors, None, self.study.options.threads), self.rows]
        with portion(0.0):
            positions = np.concatenate(runner.each(self.rows, lambda block: block.positions))
        if not self.members:
            rough = partial(mixer.sampled, draws[len(draws) // 2 :], _FEWEST_DRAWS, None, np.zeros(1))
            donors, values = (
                runner.stacked(rows, lambda block: rough(block)[1], _SAMPLED_ROWS) for rows in sets
            )
            return Control(mixer.baseline, donors, values, positions)
        means, found = zip(*(member.values(runner, background, sets) for member in self.members), strict=True)
        donors, values = (np.concatenate(of_set, axis=-1) for of_set in zip(*found, strict=True))
        return Control(np.concatenate(means), donors, values, positions)
