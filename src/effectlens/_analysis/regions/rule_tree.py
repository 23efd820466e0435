"""Each feature's regions: a small tree of rules on the other columns, and the ALE curve of every leaf."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from effectlens._analysis.regions.cells import Leaf
from effectlens._analysis.regions.search import Changes, SplitSearch
from effectlens._answers.model.budget import affordable
from effectlens._answers.model.costs import expect_rows
from effectlens._answers.model.curves import crossing_gaps
from effectlens._data.plan import FeaturePlan, GridOptions, plan_feature
from effectlens._estimators.ale import Ale, local_effects, local_sums
from effectlens._estimators.coverage import Coverage
from effectlens._estimators.estimator import CurveMaker
from effectlens._executors.executor import block_slices
from effectlens._executors.local import ordered_map
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._progress import progress_bar
from effectlens._questions.plans import plan_features
from effectlens._results.curve import Curve
from effectlens._results.effects import Distribution
from effectlens._results.regions import Region, Regions
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import ROWS_FOR_SEARCH

_FEATURES_AT_ONCE = 32
# A region's curve has every value of a column with so few, such as the hour.
_FEW_VALUES = 31


def region_bins(n_rows: int) -> int:
    """Fewer than for ALE alone: a longer step says more about the slope, and less about the model's noise."""
    return min(max(n_rows // 20, 4), 20)


def find_regions(study: Study, max_depth: int, search: SplitSearch | None = None) -> Regions:
    """`search` is one that was built on the same rows."""
    # A row's own prediction, and its local effects among all rows and again within its region.
    steps = sum(4 if column.kind == "category" else 2 for column in study.features)
    study, of_budget = affordable(study, 1 + steps * (1 + bool(max_depth)), ROWS_FOR_SEARCH)
    search = None if of_budget else search
    plans = plan_features(study, GridOptions(bins=region_bins(study.rows.n_rows)))
    expect_rows(study, 1.5 * steps * study.rows.n_rows)
    regions: list[Region] = []
    distributions: list[Distribution] = []
    with progress_bar("Finding regions", len(plans), study.options.progress) as advance:
        search = search or SplitSearch(study, study.engine.predict(study.rows))
        for plan, (bins, changes) in zip(plans, _local_effects(study, plans), strict=True):
            scaled = search.changes(plan, bins, changes)
            leaves = _grow(search, plan, scaled, Leaf(np.ones(len(bins), bool), {}), max_depth)
            codes = np.argmax([leaf.rows for leaf in leaves], axis=0)
            grouped = replace(study.rows, groups=codes, n_groups=len(leaves))
            weights = grouped.group_weights()
            regions += [
                Region(
                    feature=plan.name,
                    **leaf.description,
                    share=float(weight / weights.sum()),
                    spread_removed=_spread_removed(scaled, leaf.rows),
                    curves=_region_curves(study, plan, leaf)
                    if leaf.conditions
                    else _curves(study, plan, bins, changes),
                )
                for leaf, weight in zip(leaves, weights, strict=True)
            ]
            distributions.append(Coverage.of(plan, grouped).distribution(plan))
            advance(1)
    return Regions(
        regions=tuple(regions),
        distributions=tuple(distributions),
        max_depth=max_depth,
        notes=(*study.notes, *of_budget, *(note for plan in plans for note in plan.notes)),
        **study.facts,
    )


def _local_effects(study: Study, plans: Sequence[FeaturePlan]) -> Iterator[tuple[Ints, list[Floats]]]:
    """`local_effects` of all the rows, in blocks of the size that the engine takes."""
    engine = study.engine
    blocks = [study.rows.take(rows) for rows in block_slices(study.rows, engine)]
    threads, at_once = (study.options.threads, _FEATURES_AT_ONCE) if engine.thread_safe else (1, 1)

    def of_features(some: Sequence[FeaturePlan]) -> Iterator[list[tuple[Ints, list[Floats]]]]:
        return ordered_map(lambda block: list(local_effects(some, block, engine)), blocks, threads)

    for first in range(0, len(plans), at_once):
        for parts in zip(*of_features(plans[first : first + at_once]), strict=True):
            bins, changes = zip(*parts, strict=True)
            yield np.concatenate(bins), [np.concatenate(pieces) for pieces in zip(*changes, strict=True)]


def _grow(search: SplitSearch, plan: FeaturePlan, changes: Changes, leaf: Leaf, depth: int) -> list[Leaf]:
    split = search.split(plan, changes, leaf.rows) if depth else None
    if split is None:
        return [leaf]
    sides = (leaf.within(split.cells, chosen) for chosen in (split.lower, ~split.lower))
    return [grown for side in sides for grown in _grow(search, plan, changes, side, depth - 1)]


def _curves(study: Study, plan: FeaturePlan, bins: Ints, changes: list[Floats]) -> tuple[Curve, ...]:
    """The ALE of the study's rows, for each output."""
    coverage = {plan.column.position: Coverage.of(plan, study.rows)}
    maker = CurveMaker((), study.predictor.outputs, study.predictor.adapter.quantity, coverage, study.target)
    ale, sums = Ale((plan,)), [local_sums(plan, study.rows, bins, changes)]
    # Numbers have bins of the region's own, and so no gaps.
    return tuple(ale.finish(crossing_gaps(study, ale, sums) if plan.is_category else sums, maker))


def _region_curves(study: Study, plan: FeaturePlan, leaf: Leaf) -> tuple[Curve, ...]:
    """A region gets its own bins: a shared one may reach beyond its rows, where the model is unreliable."""
    study = study.on_rows(np.flatnonzero(leaf.rows))
    if not plan.is_category:
        regional = plan_feature(
            plan.column, study.rows, GridOptions(bins=region_bins(study.rows.n_rows)), None
        )
        if len(regional.grid) <= _FEW_VALUES and np.isin(regional.edges, regional.grid).all():
            regional = replace(regional, edges=regional.grid)
        plan = regional if len(regional.edges) > 1 else replace(regional, edges=plan.edges)
    curves = _curves(study, plan, *next(_local_effects(study, [plan])))
    return tuple(replace(curve, group=leaf.rule) for curve in curves)


def _spread_removed(changes: Changes, rows: Bools) -> float:
    """The share of the feature's whole spread that goes when these rows get a curve of their own."""
    if rows.all():
        return 0.0

    def squares(among: Changes) -> Floats:
        # Allowing for the mean of each step, which fits a small region better by chance alone.
        count = np.bincount(among.steps)[among.steps]
        return among.weights * (among.values**2).sum(axis=1) * ratio(count, count - 1)

    everyone = changes.where(np.ones_like(rows))
    before = squares(everyone)
    return max(
        float((before[rows[everyone.rows]].sum() - squares(changes.where(rows)).sum()) / before.sum()), 0.0
    )
