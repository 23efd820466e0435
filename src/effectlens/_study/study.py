"""From the user's arguments to checked rows, a predictor and an engine."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.events import sample_with_events
from effectlens._data.groups import Grouping, plan_groups
from effectlens._data.intake import as_table, as_weights, per_row
from effectlens._data.plan import Axis
from effectlens._data.row_roles import ROLES, read_role, role_values
from effectlens._data.table import Fill, Table
from effectlens._data.units import Units, declared_units
from effectlens._data.view import View
from effectlens._engines.choice import choose_engine
from effectlens._engines.engine import Engine, Move
from effectlens._engines.memo import Memo
from effectlens._engines.predict import PredictEngine, while_trying
from effectlens._errors import InputError, ModelError
from effectlens._executors.executor import Executor, LocalExecutor
from effectlens._messages import Message, message
from effectlens._meter import current_meter
from effectlens._models.adapter import PROBABILITY_FLOOR
from effectlens._models.predictor import Predictor, choose_output, probe, with_class_names
from effectlens._sampling import sample_rows
from effectlens._study.formula import complete_rows, formula_categories, unused_columns
from effectlens._study.index_order import other_orders
from effectlens._study.judging import Standing, standing_of
from effectlens._study.meaning import interpreted, meaning_notes
from effectlens._study.no_model import NO_MODEL, predictor_for_target
from effectlens._study.options import Options
from effectlens._study.selection import (
    Columns,
    GroupSource,
    Selection,
    categorical_names,
    choose_features,
    group_source,
    level_orders,
)
from effectlens._study.target import encode_target, target_names, with_target
from effectlens._study.undeclared import Undeclared, find_undeclared
from effectlens._study.viewing import names_recoded, plan_view
from effectlens._types import Floats, Ints, Label

_PROBE_ROWS = 7
_TRADED_ROWS = 200


@dataclass(frozen=True)
class Study:
    options: Options
    predictor: Predictor
    engine: Engine
    # The rows in memory, on which grids are planned.
    rows: Block
    # Runs over all the rows that curves average over.
    executor: Executor
    columns: Columns
    features: tuple[Column, ...]
    grouping: Grouping | None
    group_sizes: Ints
    # y as the user gave it, for the rows in memory.
    y: pd.DataFrame | None
    notes: tuple[Message, ...]
    # All that `features` named, pairs and joint features included.
    selection: Selection = field(default_factory=Selection)
    # How many of the rows in memory the checks use; None for all.
    checked_rows: int | None = None
    # Whether X is a Dask frame and there is a `distributed` client.
    on_cluster: bool = False
    # The rows of X, before any were sampled or left out.
    rows_given: int = 0
    # For the reference, when the sample lacks some rows of a rare target: all of them too, weighted back.
    with_events: "Study | None" = None
    kept_events: int = 0
    # How many rows the model got while it was tried out.
    trial_rows: int = 0
    standing: Standing = field(default_factory=Standing)
    undeclared: Undeclared = field(default_factory=Undeclared)

    @property
    def is_judged(self) -> bool:
        """Whether there is a y, and it can be held against the model."""
        return self.rows.y is not None and self.standing.obstacle is None

    @property
    def target(self) -> Label:
        names = () if self.rows.y is None else target_names(self.y)
        return names[0] if len(names) == 1 else None

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.executor, LocalExecutor)

    @property
    def model_columns(self) -> list[Column]:
        """All that the model sees, in its order, so that no answer depends on which others were asked for."""
        columns = {column.position: column for column in (*self.columns.usable()[0], *self.selection.columns)}
        return [columns[position] for position in sorted(columns)]

    @cached_property
    def declared_units(self) -> Units | None:
        return declared_units(self.rows, self.options.second_seed)

    @property
    def facts(self) -> dict[str, Any]:
        """The fields in which a result states what it was computed from."""
        return {
            "columns": self.columns.given_names,
            "outputs": self.predictor.outputs,
            "target": self.target,
            "scale": self.predictor.scale,
            "quantity": self.predictor.adapter.quantity,
            "engine": self.engine.name,
            "engine_reason": self.engine.reason,
            "rows_used": int(self.group_sizes.sum()),
            "random_state": int(self.options.random_state),
        }

    def on_rows(self, rows: Ints) -> "Study":
        """The same model on some of the rows in memory, without groups."""
        block = self.rows.take(rows).ungrouped()
        return replace(
            self,
            rows=block,
            executor=LocalExecutor(block, self.options.threads),
            grouping=None,
            group_sizes=np.array([block.n_rows]),
            y=None if self.y is None else self.y.iloc[rows],
            with_events=None,
        )

    def without_groups(self, features: Any) -> "Study":
        """As if `by` had not been given, so by default its column is a feature again."""
        if self.grouping is None:
            return self
        selection, _ = choose_features(self.columns, features, None)
        return replace(
            self,
            rows=self.rows.ungrouped(),
            executor=self.executor.ungrouped(),
            features=selection.singles,
            selection=selection,
            grouping=None,
            group_sizes=self.group_sizes.sum(keepdims=True),
        )

    def remembering(self) -> "Study":
        """From here on, a row that the model has predicted is not passed to it again."""
        if isinstance(self.engine, PredictEngine) and self.engine.memo is None:
            self.engine.memo = Memo(self.rows)
        return self

    def with_model(self, model: Any) -> "Study":
        """The same rows under another model of the same columns and outputs."""
        first = (self.features or self.selection.columns)[0]
        predictor = _probe(model, self.rows, first, self.options, target_names(self.y))
        if predictor.outputs != self.predictor.outputs and len(self.predictor.outputs) == 1:
            predictor = choose_output(predictor, self.predictor.own_outputs[0])
        predictor = interpreted(predictor, self.rows, self.y, self.options)
        engine = choose_engine(predictor, self.rows, self.options.engine, self.options.budget)
        with_events = self.with_events and replace(self.with_events, predictor=predictor, engine=engine)
        return replace(self, predictor=predictor, engine=engine, with_events=with_events)


def prepare_local(
    model: Any,
    X: Any,
    features: Any,
    options: Options,
    y: Any,
    by: Any,
    automatic_rows: int,
    combined: bool,
) -> Study:
    given = as_table(X)
    weights = None if options.sample_weight is None else as_weights(options.sample_weight, given.n_rows)
    targets = None if y is None else per_row(y, given.n_rows, "y")
    view, view_notes = plan_view(model, given, options)
    whole = view.over(given, np.arange(given.n_rows))
    source = group_source(whole if names_recoded(view, by) else given, by)
    categorical = categorical_names(given, options.categorical_features) | formula_categories(model, given)
    orders = level_orders(given, options.order, source and source.name)

    roles = {
        role: role_values(given, own, role) for role in ROLES if (own := getattr(options, role)) is not None
    }

    def block_of(ids: Ints) -> Block:
        chosen: Ints | slice = slice(None) if len(ids) == given.n_rows else ids
        block = Block(
            whole if isinstance(chosen, slice) else whole.take(chosen),
            ids,
            None if weights is None else rescaled(weights[chosen]),
            **{role: read_role(role, values.iloc[chosen], ids) for role, values in roles.items()},
        )
        return block.reweighted(block.exposure)

    every, notes = _usable_rows(model, given, view, weights, options)
    ids, sampling = _choose_rows(every, options.row_limit(automatic_rows), options.random_state)
    chosen: Ints | slice = slice(None) if len(ids) == given.n_rows else ids
    notes = [*other_orders(X, y, by, options), *notes, *sampling, *view_notes]
    rows, grouping = block_of(ids), None
    if source is not None:
        labels = source.values.iloc[chosen]
        grouping = plan_groups(
            labels,
            source.name,
            source.edges,
            categorical=source.column in categorical,
            order=orders.get(source.name),
        )
        rows = replace(rows, groups=grouping.codes(labels), n_groups=len(grouping.labels))

    columns = Columns(given, rows.table, categorical, orders)
    own_targets = None if targets is None else targets.iloc[chosen]
    study = study_of(model, rows, columns, features, options, own_targets, source, grouping, notes, combined)
    study = replace(study, rows_given=given.n_rows)
    if targets is None or not study.is_judged or len(ids) == len(every):
        return study
    return _with_rare_events(study, every, targets, block_of, source)


def study_of(
    model: Any,
    rows: Block,
    columns: Columns,
    features: Any,
    options: Options,
    targets: pd.DataFrame | None,
    source: GroupSource | None,
    grouping: Grouping | None,
    notes: list[Message],
    combined: bool,
) -> Study:
    """The study of rows that are chosen, weighted and grouped already."""
    meter = current_meter()
    rows_before = meter.rows
    for name in unused_columns(model, rows.table, options):
        columns.set_aside(name)
    selected, skipped = choose_features(columns, features, source and source.column, combined=combined)
    if model is NO_MODEL:
        is_amount = rows.exposure is not None or options.target_transform is not None
        predictor = choose_output(
            predictor_for_target(targets, options.scale, is_amount=is_amount), options.output
        )
    else:
        predictor = _probe(model, rows, selected.columns[0], options, target_names(targets))
    for role in ("cluster", "exposure"):
        label = columns.given_name(getattr(options, role), role)
        if label in rows.table.names and not _responds_to(predictor, rows, rows.table.names.index(label)):
            columns.set_aside(label)
            selected, skipped = choose_features(
                columns, features, source and source.column, combined=combined
            )
    predictor = interpreted(predictor, rows, targets, options)
    if predictor.adapter.clipped:
        notes.append(message("notes.clipped_log_odds", floor=PROBABILITY_FLOOR))
    if targets is not None:
        rows = with_target(rows, targets, predictor)
        if targets.shape[1] == 1 < predictor.n_raw_outputs and predictor.adapter.classes is None:
            notes.append(message("notes.one_target", outputs=predictor.n_raw_outputs))
    standing = standing_of(predictor, rows, has_y=targets is not None)
    notes += meaning_notes(predictor, rows, agrees_with_y=rows.y is not None and not standing.mismatched)
    asked = [column.name for column in selected.columns]
    undeclared = find_undeclared(rows, columns, asked, options.missing)
    notes += undeclared.notes(asked)
    engine = choose_engine(predictor, rows, options.engine, options.budget)
    study = Study(
        options,
        predictor,
        engine,
        rows,
        LocalExecutor(rows, options.threads),
        columns,
        selected.singles,
        grouping,
        np.bincount(rows.group_codes()),
        targets,
        (*engine.faults, *standing.notes, *notes, *skipped),
        selected,
        standing=standing,
        undeclared=undeclared,
        trial_rows=meter.rows - rows_before,
    )
    return study if options.budget is None else study.remembering()


def _responds_to(predictor: Predictor, rows: Block, position: int) -> bool:
    """Whether some rows' predictions change when they trade their values of a column."""
    some = rows.spread_out(_TRADED_ROWS)
    each = np.arange(some.n_rows)
    traded = {position: Fill(some.table.series(position), np.roll(each, some.n_rows // 2))}
    before, after = (predictor(some.table.build(each, own), some.n_rows) for own in ({}, traded))
    return not np.array_equal(before, after)


def _with_rare_events(
    study: Study,
    every: Ints,
    targets: pd.DataFrame,
    block_of: Callable[[Ints], Block],
    source: GroupSource | None,
) -> Study:
    """`study` is of a sample of the rows at the positions `every`."""
    try:
        y = encode_target(targets.iloc[every], study.predictor)
    except InputError:
        # A row outside the sample, which the call does not otherwise use.
        return study
    chosen, factors = sample_with_events(every, y, study.rows.n_rows, study.options.random_state)
    if factors is None:
        return study
    rows = with_target(block_of(every[chosen]), targets.iloc[every[chosen]], study.predictor).reweighted(
        factors
    )
    # The sample has no row to compare with those of a level or group that it lacks.
    known = np.ones(rows.n_rows, dtype=bool)
    for column in (*study.columns.usable()[0], *study.selection.columns):
        known &= column.kind != "category" or ~np.isnan(rows.points(column))
    if source is not None and study.grouping is not None:
        labels = source.values.iloc[rows.ids]
        known &= study.grouping.holds(labels)
        groups = np.zeros(rows.n_rows, np.intp)
        groups[known] = study.grouping.codes(labels[known])
        rows = replace(rows, groups=groups, n_groups=study.rows.n_groups)
    rows = rows.take(np.flatnonzero(known))
    with_events = replace(
        study,
        rows=rows,
        y=targets.iloc[rows.ids],
        executor=LocalExecutor(rows, study.options.threads),
        kept_events=int((factors[known] == 1).sum()),
    )
    return replace(study, with_events=with_events)


def _usable_rows(
    model: Any, table: Table, view: View, weights: Floats | None, options: Options
) -> tuple[Ints, list[Message]]:
    n_rows = table.n_rows
    ids = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    if not len(ids):
        raise InputError("Every sample_weight is 0, so there is nothing to average over.")
    notes = [message("notes.zero_weight", rows=n_rows - len(ids))] if len(ids) < n_rows else []
    for own in options.peers.values() if options.peers else [model]:
        ids, incomplete = complete_rows(own, table, view, ids)
        notes += incomplete
    return ids, notes


def _choose_rows(ids: Ints, most: int | None, seed: int) -> tuple[Ints, list[Message]]:
    if most is None or most >= len(ids):
        return ids, []
    return ids[sample_rows(ids, most, seed)], [
        message("notes.sampled", rows=most, total=len(ids), seed=int(seed))
    ]


def rescaled(weights: Floats, largest: float | None = None) -> Floats:
    """Extreme weights would overflow or vanish when squared. Their scale changes no result."""
    largest = largest or weights.max()
    return weights if 1e-50 < largest < 1e50 else weights / largest


def _probe(model: Any, rows: Block, column: Column, options: Options, names: tuple[Label, ...]) -> Predictor:
    """Call the model on a few rows, with the first feature at one of its ordinary values."""
    few = np.arange(min(rows.n_rows, _PROBE_ROWS))
    points = np.sort(rows.take(few).points(column))
    move = Move(Axis(column, points[[max(np.isfinite(points).sum() - 1, 0) // 2]]), np.zeros_like(few))
    table = rows.table.build(few, {column.position: Fill(move.axis.values, move.index)})
    try:
        predictor = probe(model, options.scale, table, len(few), names, options.survival_at)
    except ModelError as error:
        raise while_trying(error, [move]) from error.__cause__
    return choose_output(with_class_names(predictor, options.class_names), options.output)
