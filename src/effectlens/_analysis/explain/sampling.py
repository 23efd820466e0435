"""The Shapley values of a game: from every coalition, or from drawn background rows and orders."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from effectlens._analysis.explain.games import Game
from effectlens._engines.cancelling import stop_if_cancelled
from effectlens._engines.tree.shapley.paths import coalition_factors
from effectlens._moments import ratio
from effectlens._types import Floats, Ints

# Of one call of a game: mixes x rows x its width.
_CELLS = 2_000_000
# No row stops before so many mixes: a few draws can miss all that is rare, and then look sure.
_FEWEST_MIXES, _GROWTH = 1500, 1.5
# Many players that do nothing must not hide the errors of those that matter.
MOST_POOLED = 20


def enumerated(game: Game, width: int, n_players: int, shares: Floats, gaps: Floats) -> Floats:
    """Rows x players x outputs, against all the donors. `gaps` are the predictions less the baseline."""
    values = np.repeat(gaps[:, None] / n_players, n_players, axis=1)
    n_mixes, step = (2**n_players - 2) * len(shares), max(1, _CELLS // width)
    for first in range(0, n_mixes, step):
        coalitions, donors = np.divmod(np.arange(first, min(first + step, n_mixes)), len(shares))
        taken = (coalitions[:, None] + 1) >> np.arange(n_players) & 1 > 0
        factors = coalition_factors(taken) * shares[donors, None]
        for rows in _runs(np.arange(len(gaps)), len(donors) * width):
            values[rows] += np.einsum("mp,mro->rpo", factors, game(rows, donors, taken), optimize=True)
    return values


@dataclass(frozen=True)
class Draws:
    """The same for many rows, so that equal rows get equal values."""

    donors: Ints
    # Draws x players: when each takes the row's own values.
    turns: Ints
    weights: Floats
    # Draws x outputs: the donor's prediction less the baseline.
    gaps: Floats

    @classmethod
    def of(cls, gaps: Floats, weights: Floats, n_players: int, count: int, seed: int) -> "Draws":
        """Rows far from the baseline are drawn more often, and weigh less: rare events must show."""
        random, distances = np.random.default_rng(seed), np.abs(gaps).sum(axis=1)
        favour = 1 + ratio(distances, np.average(distances, weights=weights))
        donors = random.choice(len(gaps), count, p=weights * favour / (weights @ favour))
        turns = random.random((count, n_players)).argsort(axis=1)
        return cls(donors, turns, 1 / favour[donors], gaps[donors])

    def __getitem__(self, some: slice) -> "Draws":
        return Draws(self.donors[some], self.turns[some], self.weights[some], self.gaps[some])

    def __len__(self) -> int:
        return len(self.donors)


def sampled(game: Game, width: int, draws: Draws, gaps: Floats, goal: Floats) -> tuple[Floats, Floats]:
    """Rows x players x outputs: the values and their variances. The game is counted from the baseline.

    Each row takes draws until its typical standard error is within the `goal` of every output.
    """
    n_players, pending, done = draws.turns.shape[1], np.arange(len(gaps)), 0
    fewest = _FEWEST_MIXES // min(n_players, MOST_POOLED)
    sums = np.zeros((5, len(gaps), n_players, gaps.shape[1]))
    values, variances = np.empty((2, *sums.shape[1:]))
    while len(pending) and done < len(draws):
        more = min(
            max(fewest, int(done * (_GROWTH - 1))),
            max(1, _CELLS // (max(width, n_players) * n_players)),
        )
        some, done = draws[done : done + more], min(done + more, len(draws))
        weights = np.broadcast_to(some.weights[:, None], some.gaps.shape)
        factors = np.stack([weights, weights * some.gaps, weights**2, weights**2 * some.gaps])
        for rows in _runs(pending, len(some) * n_players * width):
            changes = _changes(game, some, rows, gaps[rows])
            for output in range(gaps.shape[1]):
                flat = changes[..., output].reshape(len(some), -1)
                found = np.vstack([factors[..., output] @ flat, some.weights**2 @ (flat * flat)])
                sums[..., output][:, rows] += found.reshape(5, n_players, -1).swapaxes(1, 2)
        if done >= min(fewest, len(draws)):
            values[pending], variances[pending] = _fitted(sums[:, pending], draws[:done])
            typical = variances[pending].sum(axis=1) / min(n_players, MOST_POOLED)
            pending = pending[(typical > goal**2).any(axis=1)]
    return values, variances


def _changes(game: Game, draws: Draws, rows: Ints, gaps: Floats) -> Floats:
    """Draws x players x rows x outputs: what each player adds in its turn."""
    n_draws, n_players = draws.turns.shape
    taken = (draws.turns[:, None] < np.arange(1, n_players)[:, None]).reshape(-1, n_players)
    path = np.empty((n_draws, n_players + 1, *gaps.shape))
    path[:, 0], path[:, -1] = draws.gaps[:, None], gaps
    path[:, 1:-1] = game(rows, draws.donors.repeat(n_players - 1), taken).reshape(n_draws, -1, *gaps.shape)
    return np.diff(path, axis=1)[np.arange(n_draws)[:, None], draws.turns]


def _fitted(sums: Floats, draws: Draws) -> tuple[Floats, Floats]:
    """A line through each player's changes against the donors' gaps, read at their true mean of 0.

    A draw's changes add up to the row's gap less the donor's, so the values add up to the row's.
    """
    weights, total = draws.weights, draws.weights.sum()
    centre = weights @ draws.gaps / total
    spread = weights @ (draws.gaps - centre) ** 2 / total
    # A line that is read far from its points is worse than none.
    spread *= spread > 4 * centre**2
    means = sums[0] / total
    slopes = ratio(sums[1] / total - means * centre, spread)
    values = means - slopes * centre
    squares = [weights**2 @ draws.gaps**power for power in range(3)]
    left = sums[4] - 2 * (values * sums[2] + slopes * sums[3])
    left += values**2 * squares[0] + 2 * values * slopes * squares[1] + slopes**2 * squares[2]
    widening = (1 + ratio(centre**2, spread)) * len(draws) / max(len(draws) - 2, 1)
    return values, np.maximum(left, 0) * widening / total**2


def _runs(rows: Ints, cells_each: int) -> Iterator[Ints]:
    size = max(1, _CELLS // cells_each)
    for first in range(0, len(rows), size):
        stop_if_cancelled()
        yield rows[first : first + size]
