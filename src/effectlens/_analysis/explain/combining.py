"""The values of the trees that combine several players' labels, block by block."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from effectlens._analysis.explain.blocks import Runner, weights_of
from effectlens._data.block import Block
from effectlens._engines.converter import BLOCK_CELLS, MODEL_LOCK
from effectlens._engines.tree.shapley.combined import Columns, CombinedTree
from effectlens._models.libraries import Unsupported
from effectlens._problem.row_set import RowSet
from effectlens._progress import portion
from effectlens._types import Floats, Ints

# The work for so many rows, in nanoseconds, from which calling the model is quicker.
_MOST_WORK, _PRICED_ROWS = 2e11, 1000


@dataclass(frozen=True)
class _Tallies:
    """For each tree: the codes that occur, and the weight of each."""

    by_tree: list[tuple[Ints, Floats]]

    def merge(self, other: "_Tallies") -> "_Tallies":
        pairs = zip(self.by_tree, other.by_tree, strict=True)
        return _Tallies([_tally(np.append(a[0], b[0]), np.append(a[1], b[1])) for a, b in pairs])


def _tally(codes: Ints, weights: Floats) -> tuple[Ints, Floats]:
    places, distinct = pd.factorize(codes)
    return distinct, np.bincount(places, weights).astype(float)


def _read(trees: Sequence[CombinedTree], block: Block, columns: Iterable[int]) -> Columns:
    model, wanted = trees[0].model, sorted(columns)
    try:
        with MODEL_LOCK:
            prepared = model.prepare(block.table.build(np.arange(block.n_rows), {}))
        return dict(zip(wanted, model.encode(prepared, np.array(wanted)), strict=True))
    except Exception as error:
        raise Unsupported("the model may refuse these rows") from error


def _labels(trees: Sequence[CombinedTree], block: Block) -> Columns:
    columns = _read(trees, block, {column for tree in trees for column in tree.label_columns})
    return {column: pd.unique(hashes) for column, hashes in columns.items()}


def combined_work(trees: Sequence[CombinedTree], background: RowSet, n_rows: int = _PRICED_ROWS) -> float:
    if not trees:
        return 0.0
    sizes = _labels(trees, background.rows), int(background.group_sizes.sum()), min(n_rows, _PRICED_ROWS)
    return sum(tree.work(*sizes) for tree in trees)


def combined_values(
    trees: Sequence[CombinedTree], runner: Runner, background: RowSet, rows: RowSet, n_players: int
) -> Floats:
    """Rows x players x sums."""
    if combined_work(trees, background, rows.count) > _MOST_WORK:
        raise Unsupported("its trees combine too many players or labels")
    wanted = {column for tree in trees for column in (*tree.label_columns, *dict(tree.single_splits))}
    size = BLOCK_CELLS // max(len(wanted), n_players)
    with portion(0.0):
        found = [
            labels
            for some in (background, rows)
            for labels in runner.each(some, lambda block: _labels(trees, block), size)
        ]
    labels = {column: np.unique(np.concatenate([some[column] for some in found])) for column in found[0]}

    def codes_by_tree(block: Block) -> Iterator[Ints]:
        columns = _read(trees, block, wanted)
        places = {column: known.searchsorted(columns[column]) for column, known in labels.items()}
        return (tree.codes(columns, places, labels) for tree in trees)

    def count(block: Block) -> _Tallies:
        return _Tallies([_tally(codes, weights_of(block)) for codes in codes_by_tree(block)])

    def look_up(counts: _Tallies, block: Block) -> Floats:
        values = np.zeros((n_players, block.n_rows, trees[0].model.ensemble.n_outputs))
        for tree, codes, (known, weights) in zip(trees, codes_by_tree(block), counts.by_tree, strict=True):
            values[tree.players] += tree.values(codes, known, weights / weights.sum(), labels)
        return values.swapaxes(0, 1)

    with portion(0.3):
        counts = runner.merged(background, count, size)
    return runner.stacked(rows, partial(look_up, counts), size)
