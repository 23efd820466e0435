"""For a page that is passed on: why predictions are high, typical or low, without explaining any one row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._analysis.explain.explanation import explanation
from effectlens._analysis.explain.players import players_of
from effectlens._answers.model.budget import paid_for, part
from effectlens._engines.engine import Engine
from effectlens._engines.predict import PredictEngine
from effectlens._engines.tree.blend import BlendEngine
from effectlens._engines.tree.engine import TreeEngine
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.study import Study
from effectlens._results.explanation import Breakdown, Explanation
from effectlens._types import Ints, Label
from effectlens._yardsticks import LARGE_SAMPLE, ROWS_FOR_MEAN, ROWS_FOR_VALUE

# How many rows make up each prediction.
_ROWS_EACH = 20
# Rows x nodes of trees, which take about half a second.
_TREE_WORK, _FEWEST_BACKGROUND = 200_000_000, 500
_QUANTILES = (0.95, 0.5, 0.05)
_NAMED, _MOST_PREDICTIONS = 6, 20_000


def high_typical_low(study: Study, outputs: Sequence[Label]) -> tuple[Breakdown, ...]:
    """Of the first of the outputs. Empty if the rows are too few, or all get one prediction."""
    if study.predictor.model is NO_MODEL:
        return ()
    asked = {column.position for column in study.features}
    players = [
        replace(p, is_shown=not asked.isdisjoint(p.positions)) for p in players_of(study, is_chosen=False)
    ]
    study = study.sampled(_affordable_rows(study.engine))
    assert study.rows.witnesses is not None
    with part(0.2):
        rows = paid_for(study, np.flatnonzero(study.rows.witnesses))
    # Copies of one row of a table of counts are not several people's.
    rows = rows[np.unique(study.rows.positions[rows], return_index=True)[1]]
    if (size := min(_ROWS_EACH, len(rows) // 8)) < ROWS_FOR_MEAN:
        return ()
    predicted = study.engine.predict(study.rows.take(rows))[:, study.predictor.outputs.index(outputs[0])]
    ordered = rows[predicted.argsort(kind="stable")]
    # The most extreme rows stay out, as they do on the page's curves.
    starts = (np.array(_QUANTILES) * len(rows) - size / 2).clip(
        ROWS_FOR_VALUE, len(rows) - size - ROWS_FOR_VALUE
    )
    cases = [ordered[start : start + size] for start in starts.astype(int)]
    chosen = np.sort(np.concatenate(cases))
    result = explanation(
        study, players, study.averaged.take(chosen, study.options.threads), most=_MOST_PREDICTIONS
    )
    places = (chosen.searchsorted(case) for case in cases)
    found = tuple(result.mean_of(at, outputs[0], _NAMED, dict(_shared_values(result, at))) for at in places)
    return found if found[0].prediction > found[-1].prediction else ()


def _affordable_rows(engine: Engine) -> int:
    """To choose among, and as the background."""
    if isinstance(engine, PredictEngine):
        return 2 * _FEWEST_BACKGROUND
    members = engine.members if isinstance(engine, BlendEngine) else [engine]
    nodes = sum(len(member.model.ensemble.nodes) for member in members if isinstance(member, TreeEngine))
    return int(np.clip(_TREE_WORK // max(nodes, 1), _FEWEST_BACKGROUND, LARGE_SAMPLE))


def _shared_values(result: Explanation, places: Ints) -> Iterator[tuple[Label, Any]]:
    """What more than half of the rows have, or else the mean of those that have a number."""
    for name, stored in result.values.items():
        values = pd.Series(stored[places])
        counts, known = values.value_counts(dropna=False), values.dropna()
        if counts.iloc[0] > len(values) / 2:
            commonest = counts.index[0]
            yield (
                name,
                result.levels[name][commonest]
                if name in result.levels
                else None
                if pd.isna(commonest)
                else commonest,
            )
        elif name not in result.levels and np.isfinite(known.to_numpy()).all():
            yield name, known.mean()
