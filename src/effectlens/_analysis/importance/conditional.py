"""The rise in loss when each row takes an entry's values from rows that are otherwise alike.

No donors are quite alike, and the plain rise takes what they miss for importance. But a rise is linear in
y, and would be 0 on average if y were its mean given the other columns. So only what those leave of y is
counted. It then takes both poor donors and a poor fit of y to bias the result.
"""

import numpy as np

from effectlens._analysis.importance.rises import Models, Rises, Scoring, weights_of
from effectlens._dependence.search import DependenceSearch
from effectlens._engines.engine import Case, Move, moves_to
from effectlens._problem.study import Study
from effectlens._progress import progress_bar
from effectlens._types import Floats, Ints


def conditional_rises(scoring: Scoring, study: Study, repeats: int, *all_models: Models) -> list[Rises]:
    """Half the donors are scored. The others show what the model knows of y without the entry."""
    block, y, loss, half = study.rows, study.rows.y, scoring.loss, repeats // 2
    assert y is not None
    search = DependenceSearch(
        block, study.model_columns, study.options.random_state, size=block.n_rows, fine=True
    )
    donors = []
    with progress_bar("Finding similar rows", len(scoring.entries), study.options.progress) as advance:
        for members in scoring.entries:
            donors.append(search.donors(members, 2 * half).astype(np.int32))
            advance(1)
    moves = [[moves_to(column, block.points(column)) for column in members] for members in scoring.entries]

    def work(fitted: Study, rows: Ints) -> tuple[Ints, Floats, list[Floats]]:
        """For each entry, 2 x rows x outputs: the change in the loss's slope, and that prediction."""

        def predict(copies: int, moved: list[Move]) -> Floats:
            (values,) = fitted.engine.predictions(block, [Case(np.tile(rows, copies), moved)])
            return fitted.predictor.as_mean(values).reshape(copies, len(rows), -1)

        real, found = predict(1, []), []
        losses = loss(y[rows], real[0])
        for of_entry, lenders in zip(moves, donors, strict=True):
            traded = predict(2 * half, [Move(m.axis, m.index[lenders[:, rows].ravel()]) for m in of_entry])
            if loss.slope is None:
                found.append((loss(y[rows], traded) - losses)[..., None])
            else:
                change = (loss.slope(traded[::2]) - loss.slope(real)).mean(axis=0)
                found.append(np.array([change, traded[1::2].mean(axis=0)]))
        return rows, losses, found

    def finished(models: Models) -> Rises:
        rows, losses, found = zip(*models(work), strict=True)
        order = np.argsort(every := np.concatenate(rows))
        scored, lent, rises = block.take(every := every[order]), [], []
        for members, lenders, *parts in zip(scoring.entries, donors, *found, strict=True):
            values = np.concatenate(parts, axis=1)[:, order]
            if loss.slope is None:
                rises.append(values[..., 0].mean(axis=0))
                above = (values[..., 0] - rises[-1]) * weights_of(scored) / len(values)
                lent.append(
                    scoring.summed(scoring.batches(block)[:, lenders[:, every].ravel()], above.ravel())
                )
            else:
                rises.append(
                    (values[0] * search.unexplained(members, every, y[every], values[1])).sum(axis=1)
                )
        return scoring.rises(scored, np.concatenate(losses)[order], rises, np.array(lent) if lent else None)

    return list(map(finished, all_models))
