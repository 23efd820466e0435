"""The rise in loss when each row takes an entry's values from any row, its donor: a mean over all pairs.

Where the model can tell few values of a feature apart, every row is swept over these *cells*. That is exact,
and on many rows each set of them gets only some cells. Otherwise each row draws a donor from each of some
equal parts of the feature's range. A row counts twice in the error: as itself, and as a donor.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from effectlens._analysis.importance.rises import Models, Rises, Scoring, weights_of
from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.plan import Axis
from effectlens._engines.columnwise import ColumnwiseEngine
from effectlens._engines.engine import Case, Engine, Move, moves_to
from effectlens._engines.tree.blend import tree_engines
from effectlens._executors.executor import Partials
from effectlens._models.libraries import Unsupported
from effectlens._problem.study import Study
from effectlens._progress import Advance
from effectlens._sampling import row_keys
from effectlens._types import Floats, Ints

# Rows x cells, up to which every row gets every cell. A link's logarithms make each dearer.
_EXACT_WORK, _LINK_COST = 50_000_000, 3
_MOST_SETS, _SET_ROWS = 16, 4000
# Cells that are worth sweeping a row over where that needs no calls to the model.
_MOST_CELLS = 1000
# A cell with one in so many rows goes to every set.
_COMMON = 4
# Rows x cells x outputs of one sweep, which then stay in the processor's cache.
_HELD, _FEWEST_HELD_ROWS = 3_000_000, 256


@dataclass(frozen=True)
class _Cells:
    column: Column
    # A value for each cell, ascending, and its share of the donors; and each donor's cell.
    points: Floats
    shares: Floats
    of_donor: Ints

    @classmethod
    def of(cls, column: Column, donors: Block, codes: Ints) -> "_Cells":
        points = np.empty(codes.max() + 1)
        points[codes] = donors.points(column)
        order, weights = np.argsort(points), weights_of(donors)
        shares = np.bincount(codes, weights)[order] / weights.sum()
        return cls(column, points[order], shares, np.argsort(order)[codes])

    def dealt(self, n_sets: int) -> list[tuple[Axis, Ints, Floats]]:
        """Each set's cells, with weights whose mean over the sets is the cells' shares."""
        copies = np.ceil(self.shares * _COMMON * n_sets).clip(1, n_sets).astype(np.intp)
        slots, weights = np.arange(len(copies)).repeat(copies), self.shares * n_sets / copies
        hands = (slots[first::n_sets] for first in range(n_sets))
        return [(Axis(self.column, self.points[cells]), cells, weights[cells]) for cells in hands]


@dataclass(frozen=True)
class _Draws:
    moves: Sequence[Move]
    # The donors in the order of the first member, and the share of the weight up to each.
    order: Ints
    reached: Floats

    @classmethod
    def of(cls, members: Sequence[Column], donors: Block) -> "_Draws":
        moves = [moves_to(column, donors.points(column)) for column in members]
        order = np.argsort(moves[0].index, kind="stable")
        reached = weights_of(donors)[order].cumsum()
        return cls(moves, order, reached[:-1] / reached[-1])


@dataclass(frozen=True)
class _Shuffle:
    scoring: Scoring
    # By the entry's place.
    cells: dict[int, _Cells]
    draws: dict[int, _Draws]
    n_sets: int
    repeats: int
    donor_batches: Ints
    donor_shares: Floats
    as_mean: Callable[[Floats], Floats] | None
    seed: int

    def __call__(self, rows: Block, engine: Engine, advance: Advance) -> Partials:
        assert rows.y is not None
        known = np.flatnonzero(~np.isnan(rows.y).any(axis=1))
        rows, scoring = rows if len(known) == rows.n_rows else rows.take(known), self.scoring
        rises = np.zeros((len(scoring.entries), rows.n_rows))
        losses, lent = np.zeros(0), np.zeros((len(rises), sum(scoring.units.sizes)))
        if rows.n_rows:
            losses, luck = self._losses(rows, engine.predict(rows)), row_keys(rows.ids, self.seed)
            for place, *found in (
                *self._swept(rows, engine, losses, luck),
                *self._drawn(rows, engine, losses, luck),
            ):
                rises[place], lent[place] = found
        advance(1)
        return [scoring.rises(rows, losses, list(rises), lent)]

    def _losses(self, rows: Block, predicted: Floats) -> Floats:
        """Of predictions that end in rows x outputs."""
        assert rows.y is not None
        return self.scoring.loss(rows.y, predicted if self.as_mean is None else self.as_mean(predicted))

    def _swept(
        self, rows: Block, engine: Engine, losses: Floats, luck: Floats
    ) -> Iterator[tuple[int, Floats, Floats]]:
        assert rows.y is not None
        rises = {place: np.empty(rows.n_rows) for place in self.cells}
        by_cell = {place: np.zeros(len(cells.points)) for place, cells in self.cells.items()}
        sets = (luck * self.n_sets).astype(np.intp)
        for number, hands in enumerate(
            zip(*(cells.dealt(self.n_sets) for cells in self.cells.values()), strict=True)
        ):
            members, width = np.flatnonzero(sets == number), sum(len(axis) for axis, _, _ in hands)
            most = max(_HELD // (width * rows.y.shape[1]), _FEWEST_HELD_ROWS)
            for some in np.array_split(members, -(-len(members) // most)) if len(members) else ():
                part = rows.take(some)
                sweeps = engine.sweeps(part, [(axis,) for axis, _, _ in hands], np.arange(len(some)))
                before, weights = losses[some], weights_of(part)
                for place, (_, cells, shares), swept in zip(self.cells, hands, sweeps, strict=True):
                    after = self._losses(part, swept.kept.swapaxes(0, 1))
                    rises[place][some] = shares @ after - shares.sum() * before
                    by_cell[place][cells] += shares * (after @ weights - before @ weights)
        for place, cells in self.cells.items():
            above = (by_cell[place] / cells.shares - by_cell[place].sum())[cells.of_donor]
            yield place, rises[place], self.scoring.summed(self.donor_batches, self.donor_shares * above)

    def _drawn(
        self, rows: Block, engine: Engine, losses: Floats, luck: Floats
    ) -> Iterator[tuple[int, Floats, Floats]]:
        every, quantiles = np.arange(rows.n_rows), (luck + np.arange(self.repeats)[:, None]) / self.repeats
        for place, draws in self.draws.items():
            donors = draws.order[draws.reached.searchsorted(quantiles, "right")]
            moves = [move.among(donors.ravel()) for move in draws.moves]
            (predicted,) = engine.predictions(rows, [Case(np.tile(every, self.repeats), moves)])
            rises = self._losses(rows, predicted.reshape(*donors.shape, -1)) - losses
            usual = (
                rises.mean(axis=0)
                if self.repeats > 2
                else np.average(rises.mean(axis=0), weights=rows.weights)
            )
            above = (rises - usual) * weights_of(rows) / self.repeats
            yield (
                place,
                rises.mean(axis=0),
                self.scoring.summed(self.donor_batches[:, donors.ravel()], above.ravel()),
            )


def permutation_rises(scoring: Scoring, donors: Block, repeats: int, models: Models) -> Rises:
    def work(study: Study, rows: Ints) -> Rises:
        scored = study if len(rows) == study.rows.n_rows else study.on_rows(rows)
        shuffle = _plan(scoring, scored, donors, repeats)
        return scored.averaged.executor.reduce(shuffle, study.engine, study.options.progress)[0]

    return reduce(Rises.merge, models(work))


def _plan(scoring: Scoring, study: Study, donors: Block, repeats: int) -> _Shuffle:
    engine, predictor = study.engine, study.predictor
    engines: Sequence[Engine] = tree_engines(engine) or [engine]
    cheap = {
        column
        for members in scoring.entries
        for column in members
        if all(isinstance(one, ColumnwiseEngine) and column.position not in one.entangled for one in engines)
    }
    codes = {
        place: _cell_codes(members[0], donors, engine if members[0] in cheap else None)
        for place, members in enumerate(scoring.entries)
        if len(members) == 1
    }
    counts = {place: int(found.max()) + 1 for place, found in codes.items()}
    cost = len(predictor.outputs) * (1 if scoring.loss.name == "squared_error" else _LINK_COST)
    n_rows = int(study.averaged.group_sizes.sum())
    work = n_rows * sum(counts.values()) * cost
    # Sets are only worth their noise where they share a walk of the trees.
    is_dealt = work > _EXACT_WORK and tree_engines(engine)
    n_sets = min(max(1 + work // _EXACT_WORK, n_rows // _SET_ROWS), _MOST_SETS) if is_dealt else 1
    cells, draws = {}, {}
    for place, members in enumerate(scoring.entries):
        is_cheap = members[0] in cheap and (n_sets > 1 or work < _EXACT_WORK)
        if counts.get(place, np.inf) > (_MOST_CELLS * n_sets if is_cheap else repeats):
            draws[place] = _Draws.of(members, donors)
        elif counts[place] > 1:
            cells[place] = _Cells.of(members[0], donors, codes[place])
    weights = weights_of(donors)
    return _Shuffle(
        scoring,
        cells,
        draws,
        n_sets,
        repeats,
        scoring.batches(donors),
        weights / weights.sum(),
        predictor.to_mean,
        study.options.second_seed + 2,
    )


def _cell_codes(column: Column, donors: Block, engine: Engine | None) -> Ints:
    """A number from 0 that donors share if the model cannot tell their values apart."""
    keys: list[Floats] = [donors.points(column)]
    if engine is not None and (trees := tree_engines(engine)):
        with suppress(Unsupported):
            keys = [tree.parts_of(donors.table)[at] for tree in trees for at in tree.fed_by(column.position)]
    codes = np.zeros(donors.n_rows, np.intp)
    for key in keys:
        found = pd.factorize(key, use_na_sentinel=False)[0]
        codes = pd.factorize(codes * donors.n_rows + found)[0] if codes.any() else found
    return codes
