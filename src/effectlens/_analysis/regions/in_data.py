"""Regions that the data show. The model has seen every row, so it takes no part in the search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._analysis.regions.cells import Cells, Leaf, cut_column
from effectlens._analysis.regions.tested_split import FEWEST_ROWS, TestedSplit, tested_split
from effectlens._analysis.screening import screened
from effectlens._answers.answers import Answers, ask_data
from effectlens._answers.contrasts import contrasts_of
from effectlens._answers.curves import reference_curve
from effectlens._answers.data.scores import Scores, Scoring
from effectlens._answers.model.budget import Stage, part
from effectlens._answers.model.curves import compute_effects
from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.groups import Grouping
from effectlens._data.plan import GridOptions
from effectlens._data.units import Units
from effectlens._dependence.partners import Partners
from effectlens._errors import InputError, worded
from effectlens._inference.estimates import LEVEL
from effectlens._messages import message
from effectlens._moments import ratio
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.row_set import RowSet
from effectlens._problem.study import Study
from effectlens._progress import progress_bar
from effectlens._questions.plans import plan_features
from effectlens._questions.questions import usual_question
from effectlens._results.contrasts import Contrast, leading, reach_of, settled_size
from effectlens._results.effects import Distribution
from effectlens._results.regions import Region, Regions
from effectlens._sampling import sample_rows
from effectlens._types import ContrastKind, Label
from effectlens._yardsticks import LARGE_SAMPLE

# Of the variance that is left without it.
_WORTH_TELLING = 0.01


@dataclass(frozen=True)
class Found:
    column: Column
    leaves: list[Leaf]
    # The first split, whether or not it held.
    root: TestedSplit | None


def search_data(
    study: Study, max_depth: int, kind: ContrastKind, partners: Partners, units: Units | None = None
) -> list[Found]:
    """For each of the study's features. The chance of reporting any group in error is shared among them."""
    if not study.is_judged:
        raise InputError(
            worded("The data cannot answer: {why}. Leave out <<y=|--target>>.", why=study.standing.obstacle)
        )
    rows = study.evidence.rows
    assert rows.y is not None
    known = np.flatnonzero(~np.isnan(rows.y).any(axis=1))
    rows = rows.take(known[sample_rows(rows.ids[known], LARGE_SAMPLE, study.options.random_state)])
    if rows.n_rows < 4 * FEWEST_ROWS:
        raise InputError(
            f"{rows.n_rows} rows with a target are too few to split. It takes {4 * FEWEST_ROWS}."
        )
    if not np.ptp(np.asarray(rows.y), axis=0).any():
        raise InputError("y has one value, so no effect can differ.")
    scoring, seed = Scoring(study, rows, kind, units), study.options.second_seed
    every = [
        cut_column(column, rows.points(column))
        for column in dict.fromkeys([*study.columns.usable()[0], *study.controls])
    ]
    group_of = {column: group for group in partners.groups for column in group}

    def grown(
        scores: Scores, among: list[Cells], leaf: Leaf, split: TestedSplit | None, depth: int
    ) -> Iterator[Leaf]:
        if not depth or split is None or split.p_value > (1 - LEVEL) / len(study.features):
            yield leaf
            return
        for side in (leaf.within(split.cells, chosen) for chosen in (split.lower, ~split.lower)):
            further = tested_split(scores, np.flatnonzero(side.rows), among, seed) if depth > 1 else None
            yield from grown(scores, among, side, further, depth - 1)

    found = []
    with progress_bar("Finding regions", len(study.features), study.options.progress) as advance:
        for column in study.features:
            among = [cells for cells in every if cells.column not in group_of[column]]
            scores, whole = scoring.of(column), Leaf(np.ones(rows.n_rows, bool), {})
            root = tested_split(scores, np.arange(rows.n_rows), among, seed)
            found.append(Found(column, list(grown(scores, among, whole, root, max_depth)), root))
            advance(1)
    return found


def measured_regions(
    study: Study, found: Sequence[Found], max_depth: int, kind: ContrastKind, partners: Partners
) -> Regions:
    """Features with one region share a fit."""
    whole = [each for each in found if len(each.leaves) == 1]
    batches = [[each] for each in found if len(each.leaves) > 1] + [whole] * bool(whole)
    regions: dict[Column, list[Region]] = {}
    distributions: dict[Column, Distribution] = {}
    untested = tuple(each.column.name for each in found if each.root is None)
    notes: list[str] = [*study.notes, *[message("regions.untested", features=untested)] * bool(untested)]
    for place, batch in enumerate(batches):
        grouped = _grouped(study, batch[0].leaves).about([each.column.name for each in batch])
        plans = plan_features(grouped, GridOptions())
        questions = [usual_question(plan, grouped.evidence.rows, with_curve=True) for plan in plans]
        answers = ask_data(grouped, questions, partners, kind)
        if (root := batch[0].root) is not None and len(batch[0].leaves) > 1:
            answers = answers.in_found_groups(root.recurring)
        with part(1 / (len(batches) - place)):
            with part(0.4):
                effects = compute_effects(grouped, plans, ("ale",))
            contrasts = contrasts_of(
                answers if study.predictor.model is NO_MODEL else answers.with_model(grouped)
            )
        contrasts = contrasts if study.rows.witnesses is None else screened(contrasts, grouped)
        notes += contrasts.notes
        for index, each in enumerate(batch):
            name, distributions[each.column] = each.column.name, effects.distribution(each.column.name)
            moves = [c for c in contrasts.entries if c.feature == name]
            weights, lead = grouped.evidence.rows.group_weights(), _most_different(moves, contrasts.groups)
            regions[each.column] = []
            for group, (leaf, label) in enumerate(zip(each.leaves, contrasts.groups or [None], strict=True)):
                rows, inside = answers.rows[group], tuple(c for c in moves if c.group == label)
                curves = [
                    effects.curve(name, "ale", group=label, output=output) for output in effects.outputs
                ]
                of_data = [
                    reference_curve(answers, index, group, at, ale) if kind == "difference" else None
                    for at, ale in enumerate(curves)
                ]
                alike = [
                    c
                    for c in inside
                    if lead
                    and (c.output, c.move, c.start, c.end) == (lead.output, lead.move, lead.start, lead.end)
                ]
                region = Region(
                    feature=name,
                    **leaf.description,
                    share=float(weights[group] / weights.sum()),
                    spread_removed=np.nan,
                    curves=tuple(
                        data.curve if data else ale for data, ale in zip(of_data, curves, strict=True)
                    ),
                    contrast=leading(alike or inside) if inside else None,
                    contrasts=inside,
                    means=_means(rows),
                )
                regions[each.column].append(region)
    return Regions(
        regions=tuple(region for each in found for region in regions[each.column]),
        distributions=tuple(distributions[each.column] for each in found),
        max_depth=max_depth,
        p_values={each.column.name: each.root.p_value if each.root else np.nan for each in found},
        notes=tuple(dict.fromkeys(notes)),
        **answers.facts,
    )


def regions_in_data(study: Study, max_depth: int, kind: ContrastKind) -> Regions:
    partners = Partners(study)
    with Stage(study, 1):
        return measured_regions(
            study, search_data(study, max_depth, kind, partners), max_depth, kind, partners
        )


def clearest_difference(study: Study, apart_from: Label, of_all: Answers) -> Regions | None:
    """Two regions of the one feature whose effect differs most, if any does, other than by that column."""
    if of_all.reference is None or study.rows.n_rows < 8 * FEWEST_ROWS:
        return None
    split = {
        each.root.gain: each
        for each in search_data(study, 1, "difference", of_all.partners, of_all.reference.units)
        if each.root and len(each.leaves) > 1 and each.root.cells.column.name != apart_from
    }
    if max(split, default=0) <= _WORTH_TELLING:
        return None
    return measured_regions(study, [split[max(split)]], 1, "difference", of_all.partners)


def _grouped(study: Study, leaves: Sequence[Leaf]) -> Study:
    if len(leaves) == 1:
        return study

    def grouped(every: RowSet) -> RowSet:
        codes = np.argmax([leaf.holds(every.rows) for leaf in leaves], axis=0)
        return RowSet.in_memory(
            replace(every.rows, groups=codes, n_groups=len(leaves)), every.y, study.options.threads
        )

    return replace(study.with_rows(grouped), grouping=Grouping.of_labels([leaf.rule for leaf in leaves]))


def _means(rows: Block) -> tuple[float, ...]:
    assert rows.y is not None
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    return tuple(ratio(weights @ np.nan_to_num(rows.y), weights @ np.isfinite(rows.y), np.nan).tolist())


def _most_different(moves: Sequence[Contrast], groups: Sequence[object]) -> Contrast | None:
    """Among the differences between regions, so that all of them lead with the same move."""
    pairs = [move for move in moves if groups and move.group not in groups]
    return max(pairs, key=lambda c: reach_of(c.move, c.rows, c.share) * settled_size(c), default=None)
