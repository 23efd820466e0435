"""A sweep, for a model whose margins are linear in what a row's other columns leave to the varied ones."""

from collections.abc import Callable

import numpy as np

from effectlens._data.block import Block
from effectlens._engines.cancelling import stop_if_cancelled
from effectlens._engines.engine import Swept
from effectlens._engines.predict import group_sums
from effectlens._types import Floats, Ints

_CELLS = 500_000


def cross(
    block: Block,
    keep: Ints,
    rest: Callable[[Ints], Floats],
    predict: Callable[[Floats], Floats],
    is_linear: bool,
) -> Swept:
    """`rest` has a row of numbers for each of some rows, and `predict` makes those rows x points x outputs.

    If it `is_linear`, a group's mean prediction is the prediction from its mean.
    """
    one = rest(np.zeros(1, np.intp))
    shape = predict(one).shape[1:]

    def runs(count: int, width: int) -> list[Ints]:
        size = max(1, _CELLS // max(one.size, width))
        return [np.arange(first, min(first + size, count)) for first in range(0, count, size)]

    def summed(values_of: Callable[[Ints], Floats], width: int) -> Floats:
        stop_if_cancelled()
        return np.sum(
            [group_sums(block, values_of(rows), rows) for rows in runs(block.n_rows, width)], axis=0
        )

    kept = np.empty((len(keep), *shape))
    for places in runs(len(keep), shape[0] * shape[1]):
        kept[places] = predict(rest(keep[places]))
    if len(keep) == block.n_rows:
        return Swept(group_sums(block, kept), kept)
    if not is_linear:
        return Swept(summed(lambda rows: predict(rest(rows)), shape[0] * shape[1]), kept)
    weights = block.group_weights()[:, None]
    return Swept(weights[..., None] * predict(summed(rest, 1) / np.where(weights > 0, weights, 1)), kept)
