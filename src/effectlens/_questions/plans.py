"""Each feature's grid, edges and levels, planned on all the rows in memory."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from effectlens._data.columns import Column
from effectlens._data.level_order import LevelSimilarity
from effectlens._data.plan import FeaturePlan, GridOptions, plan_feature
from effectlens._engines.tree.ranking import count_below
from effectlens._executors.local import ordered_map
from effectlens._models.coded_columns import coded_positions
from effectlens._problem.study import Study

# Below this many rows, starting threads costs more than sorting a column.
_THREADED_PLAN_ROWS = 50_000
_LONG_COLUMN = 10_001


def plan_features(
    study: Study, options: GridOptions, columns: Iterable[Column] | None = None, *, order_levels: bool = True
) -> tuple[FeaturePlan, ...]:
    """By default of the study's features."""
    options = replace(options, coded=options.coded | coded_features(study))
    rows = study.evidence.rows
    if study.engine.name == "tree" and rows.n_rows >= _LONG_COLUMN:
        # Other models are too slow to notice the search, and should not wait for numba.
        options = replace(options, count_below=count_below)

    @cache
    def similarity() -> LevelSimilarity:
        return LevelSimilarity(
            study.rows, study.columns.usable()[0] or study.features, study.options.random_state
        )

    return tuple(
        ordered_map(
            lambda column: plan_feature(column, rows, options, similarity if order_levels else None),
            study.features if columns is None else tuple(columns),
            study.options.threads if rows.n_rows >= _THREADED_PLAN_ROWS else 1,
        )
    )


def coded_features(study: Study) -> frozenset[int]:
    """The features that decide a column which the model reads as categories."""
    origins = study.rows.table.origins
    return frozenset(
        at for coded in coded_positions(study.predictor.model, len(origins)) for at in origins[coded]
    )
