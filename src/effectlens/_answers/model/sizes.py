"""Refusing, before any work, a call whose result would not fit in memory."""

from collections.abc import Sequence

import numpy as np

from effectlens._data.plan import FeaturePlan
from effectlens._errors import InputError, worded
from effectlens._estimators.partial_dependence import SPREAD_ROWS
from effectlens._limits import BINS, CURVE_POINTS, GRID_POINTS, ICE_VALUES, require_within
from effectlens._problem.study import Study
from effectlens._yardsticks import ROWS_FOR_MEAN

_FEWER = worded("features, outputs (<<output=|--class>>) or groups (<<by=|--by>>)")
_FEW_GROUPS = 10


def require_modest(
    study: Study, plans: Sequence[FeaturePlan], methods: Sequence[str], ice_rows: int | None
) -> None:
    swept = [method for method in methods if method in ("pd", "ice")]
    binned = [method for method in methods if method not in swept]
    grids = [len(plan.grid) * bool(swept) for plan in plans]
    bins = [plan.n_bins * bool(binned) for plan in plans]
    for plan, points, count in zip(plans, grids, bins, strict=True):
        require_within(
            GRID_POINTS,
            points,
            f"{{}} grid points were asked for {plan.name!r}",
            worded("Shorten <<grid|--grid>>."),
        )
        option = (
            "<<grid|--grid>> or lower <<grid_resolution|--grid-resolution>>"
            if plan.is_category
            else "<<bins|--bins>>"
        )
        require_within(BINS, count, f"{{}} bins were asked for {plan.name!r}", worded(f"Shorten {option}."))

    outputs, sizes = len(study.predictor.outputs), study.averaged.group_sizes
    total = (sum(grids) * len(swept) + sum(bins) * len(binned)) * outputs * len(sizes)
    fix = worded(
        "Lower <<grid_resolution|--grid-resolution>> or <<bins|--bins>>, or ask for fewer {of}.", of=_FEWER
    )
    require_within(CURVE_POINTS, total, "The curves would have {} points", fix)
    if study.declared_units is not None:
        sums = total * sum(study.declared_units.sizes)
        require_within(ICE_VALUES, sums, "Standard errors by cluster or time would need {} sums", fix)
    spread = int(np.minimum(sizes, SPREAD_ROWS).sum()) * max(grids) * outputs
    require_within(
        ICE_VALUES, spread, "The standard errors of one feature's PD would need {} ICE values", fix
    )
    if "ice" in methods:
        rows = int(
            sizes.sum() if ice_rows is None else np.minimum(sizes, min(ice_rows, int(sizes.max()))).sum()
        )
        what = f"ICE would hold {{}} values ({rows:,} rows x {sum(grids):,} points x {outputs:,} outputs)"
        fix = worded(
            "Lower <<ice_rows|--ice-rows>> or <<grid_resolution|--grid-resolution>>, or ask for fewer {of}.",
            of=_FEWER,
        )
        require_within(ICE_VALUES, rows * sum(grids) * outputs, what, fix)


def require_real_groups(study: Study) -> None:
    """For answers within groups that rest on more than one row."""
    sizes = study.evidence.group_sizes
    if len(sizes) > _FEW_GROUPS and sizes[sizes < ROWS_FOR_MEAN].sum() > sizes.sum() / 2:
        raise InputError(
            worded(
                "<<by|--by>> makes {groups:,} groups, like an id: most rows are in a group of under "
                "{fewest}, which shows no effect. Group by a coarser column. For rows that belong together, "
                "use <<cluster=|--cluster>>.",
                groups=len(sizes),
                fewest=ROWS_FOR_MEAN,
            )
        )
