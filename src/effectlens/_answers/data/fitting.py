"""Step 1 for a whole study: a sample of each group, how its rows hang together, and a fit for each output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from effectlens._data.block import Block, group_rows
from effectlens._data.columns import Column
from effectlens._data.events import sample_for_fit
from effectlens._data.row_roles import names_clusters
from effectlens._data.units import FOLDS, MOST_BATCHES, Units, find_units, is_constant_within, sets_described
from effectlens._fitting.fit import AdditiveFit, Link
from effectlens._fitting.full_design import FullDesign
from effectlens._fitting.mean_fit import MeanFit, MeanFitter
from effectlens._fitting.planning import (
    LEVELS,
    MOST_COEFFICIENTS,
    ROWS_PER_LEVEL,
    levels_per_category,
    plan_terms,
)
from effectlens._fitting.restarts import is_dated, with_restarts
from effectlens._fitting.structure import Structure, beside_absorbed, find_structure
from effectlens._fitting.ties import fewest_rows_each
from effectlens._fitting.trends import straightened
from effectlens._messages import Message, message
from effectlens._models.predictor import Predictor
from effectlens._problem.study import Study
from effectlens._progress import progress_bar
from effectlens._types import Floats, Quantity
from effectlens._yardsticks import FEWEST_SETS, LARGE_SAMPLE, ROWS_FOR_FIT, ROWS_FOR_MEAN

# A group and an output.
Key: TypeAlias = tuple[int, int]

# With more of the rows in its pooled levels, a category is not held fixed by its term.
MOST_POOLED = 0.05
# With many outputs, the sums for this many batches each are all that memory should hold.
_FEW_BATCHES, _FEW_OUTPUTS = 200, 5
# A target that varies less than this around its mean looks the same on a log link.
_LEAST_VARIATION = 0.1
# Pairs, less a few who dropped out.
_ROWS_PER_ID = 1.85


@dataclass(frozen=True)
class Fits:
    units: Units
    structure: Structure
    absorbed: Column | None
    # By group: the rows that were fitted; and for each output a fit, or the reason that there is none.
    samples: list[Block]
    by_group: list[list[MeanFit | Message]]
    # That of the last fit, on its sample.
    designs: dict[Key, FullDesign]


def column_to_absorb(study: Study) -> Column | None:
    """The one with the most levels, if the fit cannot give each a height, and they have rows to compare."""
    rows, found = study.evidence.rows.with_target(), dict[Column, int]()
    held, ids = study.controls, study.columns.ids()
    most = levels_per_category(held, min(rows.n_rows, LARGE_SAMPLE))
    for column in (*held, *(ids if study.source.controls is None else ())):
        if column.kind == "category" or names_clusters(column, rows):
            sizes = np.bincount(pd.factorize(rows.points(column), use_na_sentinel=False)[0])
            pooled = np.sort(sizes)[: -(LEVELS if column in ids else most)].sum()
            # A held-out row would have next to no others to set its level's height.
            are_small = len(sizes) >= 2 * FEWEST_SETS and sizes.max() < ROWS_PER_LEVEL and column not in ids
            if (are_small or pooled > MOST_POOLED * rows.n_rows) and _can_absorb(study, column, rows):
                found[column] = len(sizes)
    return max(found, key=found.__getitem__, default=None)


def _can_absorb(study: Study, column: Column, rows: Block) -> bool:
    assert rows.y is not None
    # Rows that are alone in their level are lost. An id that nobody asked to hold fixed is not worth many.
    least = fewest_rows_each(column, rows) if column in study.controls else _ROWS_PER_ID
    every = study.evidence.rows
    has_pairs = least * len(pd.unique(every.points(column))) <= every.n_rows
    is_linear = study.predictor.footing not in ("log", "log-odds")
    return has_pairs and is_linear and any(_varies_within(column, rows, y) for y in rows.y.T)


def _varies_within(column: Column, rows: Block, y: Floats) -> bool:
    """A customer's outcome may have been copied to each of their rows."""
    levels = pd.Series(y).groupby(rows.points(column), dropna=False)
    return bool((y > levels.transform("min")).sum() >= ROWS_FOR_MEAN)


def fit_reference(
    study: Study,
    rows: Block,
    columns: Sequence[Column],
    absorbed: Column | None,
    *,
    adds_heights: bool = False,
) -> Fits:
    assert rows.y is not None
    n_fits, options = rows.y.shape[1] * rows.n_groups, study.options
    most = MOST_BATCHES if n_fits <= _FEW_OUTPUTS else _FEW_BATCHES
    units = find_units(rows, columns, options.second_seed, most)
    groups = list(group_rows(rows))
    samples = [_sample(group, columns, units, absorbed, options.random_state) for group in groups]
    fitters = [
        _fitter(sample, group, columns, absorbed, study.features)
        for sample, group in zip(samples, groups, strict=True)
    ]
    additive = {
        (group, output): _additive(fitter, groups[group], output, study.predictor, adds_heights)
        for group, fitter in enumerate(fitters)
        for output in range(rows.y.shape[1])
    }
    outcomes: dict[Key, MeanFit | Message] = {
        key: fit for key, fit in additive.items() if isinstance(fit, Message)
    }
    starts = {key: fit for key, fit in additive.items() if isinstance(fit, AdditiveFit)}
    ready = {group: fitter for group, fitter in enumerate(fitters) if isinstance(fitter, MeanFitter)}
    first = {key: fit for key, fit in starts.items() if key[1] == min(output for _, output in starts)}
    structure = _structure(rows, columns, units, first, absorbed)
    structure = replace(structure, decide_target=structure.decide_target and not adds_heights)
    smooth = {key: ready[key[0]].smooth(fit, structure) for key, fit in first.items()}
    for key, start in starts.items():
        if not structure.wanders or is_dated(samples[key[0]]):
            continue
        tried = smooth.get(key) or ready[key[0]].smooth(start, structure)
        if not (structure := with_restarts(structure, tried.design, tried.fit)).wanders:
            smooth = {key: ready[key[0]].smooth(fit, structure) for key, fit in first.items()}
            break
    roles = {term.role for fit in first.values() if absorbed is None for term in structure.terms(fit.design)}
    has_small_cells = roles == {"ties"} and structure.has_small_cells(samples[next(iter(first))[0]])
    if absorbed is None and structure != Structure() and (has_small_cells or not roles):
        # What the additive fit left may have been an interaction, and no more.
        without_heights = replace(structure, have_heights=True, crossed=())
        bare = (
            {key: ready[key[0]].smooth(fit, without_heights) for key, fit in first.items()}
            if roles
            else smooth
        )
        if _structure(rows, columns, units, {key: stage.fit for key, stage in bare.items()}) == Structure():
            structure, smooth, roles = Structure(), bare, set()
    if absorbed is None and rows.cluster is None:
        for column in structure.too_fine(max(samples, key=lambda sample: sample.n_rows)):
            if _names_people(study, structure, column, rows):
                return fit_reference(study, rows, [other for other in columns if other != column], column)
    units = structure.applied_to(units, rows)
    # A height that is held fixed is known for held-out rows too.
    is_held = rows.cluster is not None and any(
        column.kind == "category" and is_constant_within(rows.cluster, rows.points(column))
        for column in columns
    )
    by_row = absorbed is None and (bool(roles) or structure.have_heights or is_held)
    units = replace(units, folds_by_row=by_row).cut(rows, most)
    designs: dict[Key, FullDesign] = {}
    with progress_bar("Fitting the reference", len(starts), options.progress) as advance:
        for key, start in starts.items():
            fitter, sample = ready[key[0]], samples[key[0]]
            if (count := min(len(np.unique(batch)) for batch in units.batches(sample))) < FOLDS:
                outcomes[key] = message("findings.few_units", units=count, fewest=FOLDS)
                continue
            stage = smooth.pop(key, None) or fitter.smooth(start, structure)
            fit = fitter.finished(stage, units.folds(sample), study.predictor.back)
            is_unbounded = study.predictor.footing == "log-odds" and fit.is_separated
            outcomes[key] = message("findings.separated") if is_unbounded else fit
            designs = {key: stage.design}
            advance(1)
    by_group = [
        [outcomes[group, output] for output in range(rows.y.shape[1])] for group in range(len(groups))
    ]
    return Fits(units, structure, absorbed, samples, by_group, designs)


def _names_people(study: Study, structure: Structure, column: Column, rows: Block) -> bool:
    """Whether rows tie in the number of a large panel's people, and not in a price that wanders."""
    is_price = structure.wanders and sets_described(column, rows) is not None
    return not (structure.decide_target or is_price) and _can_absorb(study, column, rows)


def _sample(
    rows: Block, columns: Sequence[Column], units: Units, absorbed: Column | None, seed: int
) -> Block:
    rows = units.merged(rows.with_target(), [absorbed] if absorbed else [])
    if np.isnan(np.asarray(rows.y)).all():
        return rows.take(slice(0))
    # Rows are set against others of their level, so levels are drawn whole.
    ids = rows.ids if absorbed is None else pd.factorize(rows.points(absorbed))[0]
    return sample_for_fit(rows, ids, columns, LARGE_SAMPLE, seed)


def _fitter(
    sample: Block, rows: Block, columns: Sequence[Column], absorbed: Column | None, asked: Sequence[Column]
) -> MeanFitter | Message:
    if sample.n_rows < FEWEST_SETS or rows.with_target().n_rows < ROWS_FOR_FIT:
        return message("findings.few_rows_for_fit", rows=sample.n_rows, columns=len(columns))
    terms = plan_terms(columns, sample, rows)
    if sum(term.size for term in terms) > MOST_COEFFICIENTS:
        return message("findings.too_wide_for_fit", most=MOST_COEFFICIENTS)
    return MeanFitter(terms, sample, absorbed, asked)


def _additive(
    fitter: MeanFitter | Message, rows: Block, output: int, predictor: Predictor, is_linear: bool
) -> AdditiveFit | Message:
    if isinstance(fitter, Message):
        return fitter
    # Merged rows have shares where the table has events.
    quantity, given, y = (
        predictor.footing,
        *(np.asarray(each.y)[:, output] for each in (rows, fitter.design.block)),
    )
    links = _links(
        given[~np.isnan(given)], "log" if quantity == "rate" and not (given < 0).any() else quantity
    )
    if isinstance(links, Message):
        return links
    if len(pd.unique(y[~np.isnan(y)])) < 2 or (
        fitter.absorbed and not _varies_within(fitter.absorbed, fitter.design.block, y)
    ):
        return message("findings.target_too_thin")
    return fitter.additive(
        y, ("identity",) if is_linear or predictor.transform is not None or fitter.absorbed else links
    )


def _links(y: Floats, quantity: Quantity) -> tuple[Link, ...] | Message:
    """The links on which the target might be fitted, or why it cannot be."""
    is_share = quantity in ("probability", "log-odds") or (quantity != "log" and np.isin(y, (0, 1)).all())
    if (
        quantity == "margin"
        or ((is_share or quantity == "log") and (y < 0).any())
        or (is_share and (y > 1).any())
    ):
        return message("findings.no_common_scale")
    if len(y) < ROWS_FOR_FIT or np.ptp(y) == 0 or (is_share and min(y.sum(), (1 - y).sum()) < ROWS_FOR_MEAN):
        return message("findings.target_too_thin")
    if is_share or quantity == "log":
        return ("logit",) if is_share else ("log",)
    return ("identity", "log") if y.min() >= 0 and y.std() > _LEAST_VARIATION * y.mean() else ("identity",)


def _structure(
    rows: Block,
    columns: Sequence[Column],
    units: Units,
    fits: Mapping[Key, AdditiveFit],
    absorbed: Column | None = None,
) -> Structure:
    """From one output's fits in all the groups."""
    if not fits:
        return Structure(ties=() if absorbed is None else (absorbed,))
    blocks = [fit.design.block for fit in fits.values()]
    ids = np.concatenate([block.ids for block in blocks])
    order = np.argsort(ids)
    y, margins, residuals = np.hstack([straightened(fit, units.places) for fit in fits.values()])[:, order]
    block = blocks[0] if len(blocks) == 1 else rows.take(rows.ids.searchsorted(ids[order]))
    if absorbed is not None:
        return beside_absorbed(absorbed, block, columns, residuals)
    return find_structure(block, columns, units, y, margins, residuals)
