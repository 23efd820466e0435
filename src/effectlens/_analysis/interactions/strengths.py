"""H for every feature, a screen for the pairs worth measuring, and those pairs' strengths."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from effectlens._analysis.interactions.ale_strength import ale_strength
from effectlens._analysis.interactions.friedman_h import FEWEST_PARTNERS, Swaps
from effectlens._answers.model.budget import affordable, most_repeats
from effectlens._answers.model.combined import pair_side
from effectlens._answers.model.costs import expect_rows
from effectlens._answers.model.curves import plan_pairs
from effectlens._data.columns import Column
from effectlens._data.plan import GridOptions
from effectlens._executors.executor import block_slices
from effectlens._executors.local import ordered_map
from effectlens._messages import message
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._progress import progress_bar
from effectlens._questions.plans import plan_features
from effectlens._results.interactions import Interaction, Interactions
from effectlens._types import Floats
from effectlens._yardsticks import ROWS_FOR_AVERAGE

if TYPE_CHECKING:
    from effectlens._dependence.partners import Partners

_FEWEST_PAIRS = 15
_MOST_BINS = 10
_REMEMBERED_NUMBERS = 20_000_000
_SCREENED_NUMBERS = 20_000
# H and ALE disagree when one is this many times the other, and this share of the predictions' deviation.
_DISAGREEING_RATIO = 2.0
_NOTABLE = 0.02

Pair = tuple[Column, Column]


def measure_interactions(study: Study, partners: "Partners | None" = None) -> Interactions:
    columns = study.selection.columns
    singles = study.selection.singles
    n_possible = len(singles) * (len(singles) - 1) // 2
    n_screened = min(n_possible, max(_FEWEST_PAIRS, len(singles) // 2))
    threads = study.options.threads if study.engine.thread_safe else 1
    n_pairs = n_screened + len(study.selection.pairs)
    work = len(columns) + 2 * n_pairs
    # A row's own prediction, and for each pair up to nine corners of its cell.
    fixed, swapped = 1 + 9 * n_pairs, len(columns) + n_pairs
    study, of_budget = affordable(study, fixed + FEWEST_PARTNERS * swapped, ROWS_FOR_AVERAGE)
    most = most_repeats(study, fixed, swapped)
    entries: list[Interaction] = []
    with progress_bar("Measuring interactions", work, study.options.progress) as advance:
        swaps = Swaps(study.rows, study.engine, study.options.random_state, most)

        expect_rows(study, swaps.size / len(study.predictor.outputs) * work * 0.9)

        @lru_cache(None if most else max(_REMEMBERED_NUMBERS // max(swaps.size, 1), 2))
        def changes(index: int) -> Floats:
            return swaps.changes([columns[index]])

        traces = []
        for column, of_column in zip(
            columns, ordered_map(changes, range(len(columns)), threads), strict=True
        ):
            left = swaps.with_the_rest(of_column)
            entries += _entries(study, (column,), swaps.variance_of_mean(left), swaps.variance)
            scaled = ratio(left, np.sqrt(swaps.variance)).ravel()
            traces.append(scaled[:_SCREENED_NUMBERS].astype(np.float32))
            advance(1)

        pairs = _distinct([*study.selection.pairs, *_screen(singles, traces[: len(singles)], n_screened)])
        index_of = {column.position: index for index, column in enumerate(columns)}
        measure = _pair_measure(study, swaps, pairs, lambda column: changes(index_of[column.position]))
        for measured in ordered_map(measure, range(len(pairs)), threads):
            entries += measured
            advance(2)
        entries = _marked_if_dependent(study, entries, partners)
    notes = [message("interactions.screened", measured=n_screened, total=n_possible)] * (
        n_screened < n_possible
    )
    if marked := tuple(dict.fromkeys(entry.title for entry in entries if entry.disagree)):
        notes.append(message("interactions.disagree", pairs=marked))
    return Interactions(entries=tuple(entries), notes=(*study.notes, *of_budget, *notes), **study.facts)


def _screen(columns: Sequence[Column], traces: Sequence[np.ndarray], count: int) -> list[Pair]:
    """The most promising pairs, without calling the model.

    What is left when two rows exchange a feature is the sum of its interactions. Two features have one of
    those terms in common, so the covariance of their remainders estimates its strength.
    """
    if not count:
        return []
    stacked = np.array(traces)
    shared = np.abs(stacked @ stacked.T)[np.triu_indices(len(columns), 1)]
    pairs = list(combinations(columns, 2))
    return [pairs[index] for index in np.sort(np.argsort(-shared, kind="stable")[:count])]


def _distinct(pairs: Sequence[Pair]) -> list[Pair]:
    first_seen: dict[frozenset[int], Pair] = {}
    for pair in pairs:
        first_seen.setdefault(frozenset(column.position for column in pair), pair)
    return list(first_seen.values())


def _pair_measure(
    study: Study, swaps: Swaps, pairs: Sequence[Pair], changes: Callable[[Column], Floats]
) -> Callable[[int], list[Interaction]]:
    """A function from a pair's index to its entries."""
    plans = plan_pairs(study, pairs, GridOptions(bins=min(pair_side(study.rows.n_rows), _MOST_BINS)))
    blocks = [study.rows.take(part) for part in block_slices(study.rows, study.engine)]

    def measure(index: int) -> list[Interaction]:
        first, second = pair = pairs[index]
        both = swaps.changes(pair)
        interaction = swaps.variance_of_mean(swaps.returned(both - changes(first) - changes(second)))
        whole = swaps.variance_of_mean(swaps.returned(both))
        ale = ale_strength(plans[index], study.rows, blocks, study.engine)
        ale = np.where(ale <= swaps.rounding, 0, ale)
        low, high = np.sort([np.sqrt(interaction), ale], axis=0)
        disagree = (high > _DISAGREEING_RATIO * low) & (high > _NOTABLE * np.sqrt(swaps.variance))
        disagree &= swaps.variance > 0
        return list(_entries(study, pair, interaction, whole, ale, disagree))

    return measure


def _marked_if_dependent(
    study: Study, entries: list[Interaction], partners: "Partners | None"
) -> list[Interaction]:
    """Between independent features, H and ALE differ by noise alone."""
    marked = {name for entry in entries if entry.disagree for name in entry.features}
    if not marked:
        return entries
    # Here, as it loads numba.
    from effectlens._dependence.partners import Partners

    columns = tuple(column for column in study.selection.columns if column.name in marked)
    plans = plan_features(study, GridOptions(resolution=2), columns, order_levels=False)
    dependent = {plan.name for plan in filter((partners or Partners(study)).has_any, plans)}
    return [
        replace(entry, disagree=not dependent.isdisjoint(entry.features)) if entry.disagree else entry
        for entry in entries
    ]


def _entries(
    study: Study,
    columns: Sequence[Column],
    interaction: Floats,
    whole: Floats,
    ale: Floats | None = None,
    disagree: np.ndarray | None = None,
) -> Iterator[Interaction]:
    """An entry per output, from the variance of the interaction and of the effect that it is part of."""
    normalised = np.sqrt(np.where(interaction > 0, ratio(interaction, whole, np.nan), 0))
    for index, output in enumerate(study.predictor.outputs):
        yield Interaction(
            features=tuple(column.name for column in columns),
            output=output,
            h=float(normalised[index]),
            h_raw=float(np.sqrt(interaction[index])),
            ale=None if ale is None else float(ale[index]),
            disagree=None if disagree is None else bool(disagree[index]),
        )
