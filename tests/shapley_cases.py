"""Shapley values from their definition: the model's own predictions for every coalition."""

from math import factorial

import numpy as np
from numpy.testing import assert_allclose

from effectlens._analysis.explain.games import parts_game
from effectlens._analysis.explain.members import model_members
from effectlens._analysis.explain.players import Player
from effectlens._analysis.explain.sampling import enumerated
from effectlens._analysis.explain.values import shapley_values
from effectlens._data.table import Fill
from effectlens._engines.tree.shapley import counted, pairing, plain
from effectlens._results.together import members_of


def by_definition(predict, table, rows, background, players, weights=None):
    """Rows x players x outputs. `predict` takes what `table.build` gives. A player lists positions."""
    count, rows, background = len(players), np.asarray(rows), np.asarray(background)
    taken = np.arange(2**count)[:, None] >> np.arange(count) & 1
    sources = np.where(taken.T[:, :, None, None], rows[:, None], background).reshape(count, -1)
    fills = {at: Fill(table.verbatim(at), sources[k]) for k, player in enumerate(players) for at in player}
    predicted = np.asarray(predict(table.build(sources[0], fills))).reshape(
        2**count, len(rows), len(background), -1
    )
    worth = np.average(predicted, axis=2, weights=weights)
    values = np.zeros((len(rows), count, worth.shape[-1]))
    for coalition, size in enumerate(taken.sum(axis=1)):
        for player in np.flatnonzero(taken[coalition] == 0):
            share = factorial(size) * factorial(count - size - 1) / factorial(count)
            values[:, player] += share * (worth[coalition | 1 << player] - worth[coalition])
    return values


def defined_for(result, predict, table, background=None, weights=None):
    """The same for a result's rows and features, against these rows of the table."""
    players = [[table.names.index(name) for name in members_of(feature)] for feature in result.features]
    background = np.arange(table.n_rows) if background is None else background
    return by_definition(predict, table, result.rows, background, players, weights)


def assert_values_as_defined(study, seed, tolerance):
    """For up to eight players: against the model's own predictions, and each kernel inside the link."""
    rng, table = np.random.default_rng(seed), study.rows.table
    player_of = rng.permutation(len(table.names)) % 8
    groups = [np.flatnonzero(player_of == player).tolist() for player in range(player_of.max() + 1)]
    rows, background = (np.sort(rng.permutation(table.n_rows)[:count]) for count in (2, 5))
    few, asked = study.on_rows(background), study.averaged.take(rows, 1)
    found = shapley_values(few, [Player(None, tuple(group), True) for group in groups], asked)

    def predict(mixed):
        return study.predictor(mixed, 2 ** len(groups) * len(rows) * len(background))

    expected = by_definition(predict, table, rows, background, groups, few.rows.weights)
    assert_allclose(found.estimates, expected, rtol=tolerance, atol=tolerance)
    shares = rng.dirichlet(np.ones(few.rows.n_rows))
    for member in model_members(study.engine, player_of)[:2] if study.engine.name == "tree" else ():
        if member.combines_players:
            continue
        ours, theirs = (member.engine.parts_of(block.table) for block in (asked.rows, few.rows))
        gaps = member.adder()(ours) - shares @ member.adder()(theirs)
        expected = enumerated(
            parts_game([member], few.rows.table, asked.rows.table), 1, len(groups), shares, gaps
        )
        paths = member._paths
        found = [
            compute(paths, ours, theirs, shares) for compute in (plain.plain_values, pairing.paired_values)
        ]
        if paths.depths.max() <= counted.CODE_BITS:
            batches = counted.batches(paths, 5, 8 ** (seed % 6))
            found.append(sum(batch.values(ours, batch.count(theirs, shares)) for batch in batches))
        for values in found:
            assert_allclose(values.T, expected, rtol=1e-9, atol=1e-9)
