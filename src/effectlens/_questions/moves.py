"""Which contrasts a question gets, each as a weighted sum of its path's cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.backing import POOL, LevelBacking
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._moments import ratio
from effectlens._questions.paths import LevelPath, NumberPath, Path
from effectlens._questions.questions import LevelQuestion, NumberQuestion, Question
from effectlens._questions.slopes import Slope
from effectlens._results.contrasts import PRESENT, Move
from effectlens._results.curve_moves import LEG_SHARE, turning_points
from effectlens._types import Floats
from effectlens._yardsticks import BEYOND_PICKING


@dataclass(frozen=True)
class Asked:
    move: Move
    start: Any
    end: Any
    # By cell.
    weights: Floats
    # How many rows back its thinner end.
    rows: float
    # Whether the group's rows reach both ends.
    backed: bool = True
    step: Any = None
    on_overlap: bool = False
    slope: Slope | None = None


def label_of(column: Column, point: float) -> Any:
    shown = column.display(np.array([point]))
    return shown[0] if column.kind == "category" else pd.Series(shown).tolist()[0]


def asked_moves(question: Question, path: Path, rows: Block, *, is_group: bool) -> list[Asked]:
    """Those that do not depend on the answer."""
    if isinstance(question, LevelQuestion):
        assert isinstance(path, LevelPath)
        return list(_level_moves(question, path, rows, is_group))
    assert isinstance(path, NumberPath)
    is_kept = path.overlap is not None
    return [
        replace(move, on_overlap=is_kept and move.move != "missing")
        for move in _number_moves(question, rows, is_group)
    ]


def _level_moves(question: LevelQuestion, path: LevelPath, rows: Block, is_group: bool) -> Iterator[Asked]:
    counts, column = question.counts(rows), question.plan.column
    pairs = path.pairs[: question.n_contrasts]
    is_pooled = np.isin(pairs[:, 1], question.plan.pooled)
    for cell in np.flatnonzero(~is_pooled).tolist():
        base, level = pairs[cell]
        backed = not is_group or bool(counts[int(base)] and counts[int(level)])
        weights = np.eye(1, path.n_cells, cell)[0]
        ends = label_of(column, base), label_of(column, level)
        yield Asked(
            "level",
            *ends,
            weights,
            counts[[int(base), int(level)]].min(),
            backed,
            on_overlap=bool(path.on_overlap[cell]),
        )
    if len(cells := np.flatnonzero(is_pooled)):
        assert isinstance(column, CategoryColumn)
        base, weights = pairs[0, 0], np.zeros(path.n_cells)
        weights[cells] = LevelBacking.of(column, rows).weights[pairs[cells, 1].astype(np.intp)]
        backed, shares = bool(counts[int(base)] and weights.any()), ratio(weights, weights.sum())
        on_overlap = bool(path.on_overlap[cells].any())
        yield Asked(
            "level",
            label_of(column, base),
            POOL,
            shares,
            min(counts[int(base)], counts[pairs[cells, 1].astype(np.intp)].sum()),
            backed,
            on_overlap=on_overlap,
        )


def _number_moves(question: NumberQuestion, rows: Block, is_group: bool) -> Iterator[Asked]:
    column, points, heights = question.plan.column, question.points, question.heights
    places, backed = points.searchsorted(question.marks), question.backed(rows, is_group=is_group)
    for place in places[1:]:
        ends = label_of(column, points[places[0]]), label_of(column, points[place])
        both = bool(backed[places[0]] and backed[place])
        if question.step is None:
            yield Asked(
                "range",
                *ends,
                heights[place] - heights[places[0]],
                _rows_beyond(column, rows, points[[places[0], place]]),
                both,
            )
            continue
        between = slice(min(places[0], place), max(places[0], place) + 1)
        if not question.given:
            between = slice(
                max(between.start, backed.argmax()), min(between.stop, len(backed) - backed[::-1].argmax())
            )
            both = between.stop - between.start > 1
            between = between if both else slice(None)
            ends = label_of(column, points[between][0]), label_of(column, points[between][-1])
        slope = Slope.of(column, points[between], heights[between], rows, question.step.length)
        yield Asked(
            "step",
            *ends,
            slope.weights,
            float(np.isfinite(rows.points(column)) @ rows.multiples),
            both and bool(np.ptp(slope.steps[slope.shares > 0]) if slope.shares.any() else 0),
            question.step.given,
            slope=slope,
        )
    if question.with_missing:
        values = rows.points(column)
        both = not is_group or bool(np.isnan(values).any() and np.isfinite(values).any())
        yield Asked(
            "missing",
            PRESENT,
            None,
            np.eye(1, heights.shape[1], heights.shape[1] - 1)[0],
            min(float(side @ rows.multiples) for side in (np.isnan(values), ~np.isnan(values))),
            both,
        )


def _rows_beyond(column: Column, rows: Block, ends: Floats) -> float:
    points = rows.points(column)
    return min((points <= ends.min()) @ rows.multiples, (points >= ends.max()) @ rows.multiples)


def found_moves(
    question: NumberQuestion, rows: Block, curve: Floats, covariance: Floats, least: float
) -> list[Asked]:
    """The legs of a curve that turns, or the tails of one that is flat between. `curve` is at the points."""
    if question.given or question.step is not None or len(question.marks) != 2 or np.isnan(curve).any():
        return []
    first, last = question.points.searchsorted(question.marks)
    variances = np.diag(covariance)
    noise = np.sqrt(np.maximum(variances[:, None] + variances - 2 * covariance, 0))
    clear_of_noise = np.maximum(BEYOND_PICKING * noise, least)
    needed = np.maximum(clear_of_noise, LEG_SHARE * np.ptp(curve[first : last + 1]))
    turns = turning_points(curve, first, last, needed)
    found: list[tuple[Move, int, int]] = [("leg", *ends) for ends in pairwise(turns) if len(turns) > 2]
    if not found and abs(curve[last] - curve[first]) <= clear_of_noise[first, last]:
        for inner, outer in ((first, np.arange(first)), (last, np.arange(last + 1, len(curve)))):
            clear = np.abs(curve[outer] - curve[inner]) / np.maximum(needed[inner, outer], 1e-300)
            if clear.max(initial=0) > 1:
                found.append(("tail", min(inner, end := int(outer[clear.argmax()])), max(inner, end)))
    column, points, heights = question.plan.column, question.points, question.heights
    return [
        Asked(
            move,
            label_of(column, points[a]),
            label_of(column, points[b]),
            heights[b] - heights[a],
            _rows_beyond(column, rows, points[[a, b]]),
        )
        for move, a, b in found
    ]
