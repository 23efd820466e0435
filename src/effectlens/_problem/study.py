"""From the user's arguments to checked rows, a predictor and an engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.groups import Grouping
from effectlens._data.intake import target_names
from effectlens._data.plan import Axis
from effectlens._data.table import Fill
from effectlens._data.units import Units, declared_units
from effectlens._data.view import View
from effectlens._engines.choice import choose_engine
from effectlens._engines.engine import Engine, Move
from effectlens._engines.memo import Memo
from effectlens._engines.predict import PredictEngine, while_trying
from effectlens._engines.tree.engine import TreeEngine
from effectlens._errors import ModelError
from effectlens._executors.executor import LocalExecutor
from effectlens._messages import Message, message
from effectlens._meter import current_meter
from effectlens._models.adapter import PROBABILITY_FLOOR
from effectlens._models.predictor import Predictor, choose_output, probe, with_class_names
from effectlens._problem.censored import Censored
from effectlens._problem.controls import read_controls
from effectlens._problem.formula import unused_columns
from effectlens._problem.meaning import interpreted, meaning_notes
from effectlens._problem.no_model import NO_MODEL, predictor_for_target
from effectlens._problem.options import Options
from effectlens._problem.row_set import RowSet
from effectlens._problem.selection import Columns, Selection, choose_features
from effectlens._problem.standing import Standing, standing_of
from effectlens._problem.target import holds_event_times, with_target
from effectlens._problem.undeclared import Undeclared
from effectlens._problem.viewing import extended_view
from effectlens._sampling import sample_rows
from effectlens._types import Ints, Label
from effectlens._yardsticks import ROWS_FOR_SEARCH

_PROBE_ROWS = 7
# Options whose column is no feature, unless the model responds to it.
_AMOUNTS = ("exposure", "counts")


class Rows(ABC):
    """A table once it is read: its rows in memory, weighted and grouped, before any model is called."""

    options: Options
    block: Block
    columns: Columns
    # y as the user gave it, for the rows of `block`.
    targets: pd.DataFrame | None
    grouping: Grouping | None
    # The column of X that the groups come from, if any.
    by_column: Label
    notes: list[Message]
    # The rows of X, before any were sampled or left out.
    n_given: int
    undeclared: Undeclared
    view: View

    @abstractmethod
    def at(self, positions: Ints) -> Block:
        """The rows at these positions in X."""

    @abstractmethod
    def with_reach(self, study: "Study") -> "Study":
        """From a study of `block` to one of the rows that the model and the data should each run over."""

    def for_peer(self, index: int) -> Self:
        """The same rows and variables, giving another of `options.peers` its columns."""
        rows = copy(self)
        rows.view = replace(self.view, model_columns=self.view.of_peers[index])
        rows.block = rows.view.instead(self.block, {})
        rows.columns = self.columns.over(rows.block)
        return rows


@dataclass(frozen=True)
class Source:
    """What is known of X, whichever of its rows are taken."""

    columns: Columns
    undeclared: Undeclared
    # Its rows, before any were sampled or left out.
    n_rows: int
    # Where the user chose them.
    controls: tuple[Column, ...] | None = None
    # Only for censored times with a horizon. By column: when the follow-up of some of its rows ends early.
    cut_short: Mapping[Column, float] | None = None
    # Of a Dask frame: how many rows in memory the checks use, and whether there is a `distributed` client.
    checked_rows: int | None = None
    on_cluster: bool = False


@dataclass(frozen=True)
class Model:
    predictor: Predictor
    engine: Engine
    standing: Standing
    # How many rows it got while it was tried out.
    trial_rows: int


@dataclass(frozen=True)
class Study:
    options: Options
    source: Source
    model: Model
    # The rows that the model's curves average over, and those from which the data answer, on which grids and
    # questions are planned. Where the model gets a sample, the second are more.
    averaged: RowSet
    evidence: RowSet
    grouping: Grouping | None
    # All that `features` named.
    selection: Selection
    notes: tuple[Message, ...]

    @property
    def predictor(self) -> Predictor:
        return self.model.predictor

    @property
    def engine(self) -> Engine:
        return self.model.engine

    @property
    def standing(self) -> Standing:
        return self.model.standing

    @property
    def columns(self) -> Columns:
        return self.source.columns

    @property
    def undeclared(self) -> Undeclared:
        return self.source.undeclared

    @property
    def rows(self) -> Block:
        return self.averaged.rows

    @property
    def y(self) -> pd.DataFrame | None:
        return self.averaged.y

    @property
    def features(self) -> tuple[Column, ...]:
        return self.selection.singles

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
        return isinstance(self.averaged.executor, LocalExecutor)

    @property
    def model_columns(self) -> list[Column]:
        """All that the model sees, in its order, and whatever else is asked about or held fixed."""
        columns = {column.position: column for column in (*self.columns.usable()[0], *self.selection.columns)}
        columns |= {column.position: column for column in self.source.controls or ()}
        return [columns[position] for position in sorted(columns)]

    @property
    def controls(self) -> list[Column]:
        """What the data's estimates hold fixed."""
        return self.columns.usable()[0] if self.source.controls is None else list(self.source.controls)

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
            "rows_used": self.averaged.count,
            "random_state": int(self.options.random_state),
        }

    def on_rows(self, rows: Ints) -> "Study":
        """The same model on some of the rows in memory, without groups."""
        taken = self.averaged.take(rows, self.options.threads).ungrouped()
        return replace(self, averaged=taken, evidence=taken, grouping=None)

    def sampled(self, size: int | None) -> "Study":
        return self.on_rows(sample_rows(self.rows.ids, size, self.options.random_state))

    def checked(self) -> "Study":
        """On the rows that checks, additive fits and refits use."""
        return self.sampled(self.source.checked_rows)

    def with_rows(self, change: Callable[[RowSet], RowSet]) -> "Study":
        """The model's rows and the data's, changed alike."""
        evidence = change(self.evidence)
        averaged = evidence if self.averaged is self.evidence else change(self.averaged)
        return replace(self, averaged=averaged, evidence=evidence)

    def about(self, features: Any) -> "Study":
        return replace(self, selection=choose_features(self.columns, features, None, combined=True)[0])

    def without_groups(self, features: Any) -> "Study":
        """As if `by` had not been given, so by default its column is a feature again."""
        if self.grouping is None:
            return self
        return replace(self.with_rows(RowSet.ungrouped), grouping=None).about(features)

    def remembering(self) -> "Study":
        """From here on, a row that the model has predicted is not passed to it again."""
        if isinstance(self.engine, PredictEngine) and self.engine.memo is None:
            self.engine.memo = Memo(self.rows)
        elif isinstance(self.engine, TreeEngine):
            self.engine.remember()
        return self

    def with_model(self, model: Any) -> "Study":
        """The same rows under another model of the same columns and outputs."""
        first = (self.features or self.selection.columns)[0]
        predictor = _probe(model, self.rows, first, self.options, target_names(self.y))
        if predictor.outputs != self.predictor.outputs and len(self.predictor.outputs) == 1:
            predictor = choose_output(predictor, self.predictor.output_labels[0])
        predictor = interpreted(predictor, self.rows, self.y, self.options)
        engine = choose_engine(predictor, self.rows, self.options.engine, self.options.budget)
        return replace(self, model=replace(self.model, predictor=predictor, engine=engine))

    def declaring(self, formulas: Mapping[Label, str], sets: Mapping[str, Any], features: Any) -> "Study":
        """The same rows and model, with more columns read as `derived` and `one_hot` would have them."""
        spare = self.columns.spare(
            name for relation in self.undeclared.relations for name in relation.sources
        )
        view = extended_view(self.rows, spare, formulas, sets)
        study = self.with_rows(lambda rows: rows.mapped(partial(view.instead, spare=spare)))
        unexplained = tuple(
            relation for relation in self.undeclared.relations if relation.column not in formulas
        )
        engine = choose_engine(self.predictor, study.rows, self.options.engine, self.options.budget)
        source = replace(
            self.source,
            columns=self.columns.over(study.evidence.rows),
            undeclared=Undeclared((), unexplained),
        )
        if (controls := self.source.controls) is not None:
            table = study.rows.table
            names = [name for held in controls for name in table.standing_for(held.name) or [held.name]]
            source = replace(source, controls=read_controls(names, source.columns, table, None))
        study = replace(study, source=source, model=replace(self.model, engine=engine)).about(features)
        return study if self.options.budget is None else study.remembering()


def set_aside_unread(model: Any, rows: Rows) -> Rows:
    """The columns that no formula reads are no variables. Without a model, nor are y and the counts."""
    table, columns, y = rows.block.table, rows.columns, rows.targets
    aside = [*unused_columns(model, table, rows.options), *rows.view.unseen]
    if model is NO_MODEL:
        aside += [columns.given_name(getattr(rows.options, role), role) for role in _AMOUNTS]
        for name in set(target_names(y)) & set(table.names) if len(table.names) > 1 else ():
            if y is not None and np.array_equal(y[name], table.series(table.names.index(name))):
                aside.append(name)
    for name in aside:
        columns.set_aside(name)
    return rows


def study_of(model: Any, table: Rows, features: Any, combined: bool) -> Study:
    options, rows, columns, targets = table.options, table.block, table.columns, table.targets
    meter, notes = current_meter(), list(table.notes)
    rows_before = meter.rows
    selected, skipped = choose_features(columns, features, table.by_column, combined=combined)
    controls = read_controls(options.controls, columns, rows.table, targets)

    def predictor_under(options: Options) -> Predictor:
        if model is not NO_MODEL:
            return _probe(model, rows, selected.columns[0], options, target_names(targets))
        is_amount = rows.exposure is not None or options.target_transform is not None
        return choose_output(predictor_for_target(targets, options, is_amount=is_amount), options.output)

    predictor, censored, cut_short = predictor_under(replace(options, mean_time=False)), None, None
    if targets is not None and holds_event_times(targets, predictor):
        known = dict.fromkeys([*columns.usable()[0], *selected.columns, *(controls or ())])
        censored = Censored.of(targets, rows, list(known))
        options = censored.with_horizon(predictor, options)
        predictor = predictor_under(options) if options.mean_time else predictor
    else:
        options = replace(options, mean_time=False)
    for role in _AMOUNTS:
        label = columns.given_name(getattr(options, role), role)
        if label in rows.table.names and not _responds_to(predictor, rows, rows.table.names.index(label)):
            columns.set_aside(label)
            selected, skipped = choose_features(columns, features, table.by_column, combined=combined)
    predictor = interpreted(predictor, rows, targets, options)
    if predictor.adapter.clipped:
        notes.append(message("notes.clipped_log_odds", floor=PROBABILITY_FLOOR))
    if censored is not None and options.survival_at is not None:
        rows, cut_short = censored.target(options)
    elif targets is not None:
        rows = with_target(rows, targets, predictor)
        if targets.shape[1] == 1 < predictor.n_raw_outputs and predictor.adapter.classes is None:
            notes.append(message("notes.one_target", outputs=predictor.n_raw_outputs))
    standing = standing_of(predictor, rows, has_y=targets is not None)
    notes += meaning_notes(predictor, rows, agrees_with_y=rows.y is not None and not standing.mismatched)
    notes += table.undeclared.notes(column.name for column in selected.columns)
    if unseen := tuple(column.name for column in selected.columns if column.name in table.view.unseen):
        notes.append(message("notes.unseen", features=unseen))
    engine = choose_engine(predictor, rows, options.engine, options.budget)
    every = RowSet.in_memory(rows, targets, options.threads)
    study = Study(
        options,
        Source(columns, table.undeclared, table.n_given, controls, cut_short),
        Model(predictor, engine, standing, meter.rows - rows_before),
        every,
        every,
        table.grouping,
        selected,
        (*engine.faults, *standing.notes, *notes, *skipped),
    )
    study = table.with_reach(study)
    return study if options.budget is None else study.remembering()


def _responds_to(predictor: Predictor, rows: Block, position: int) -> bool:
    """Whether some rows' predictions change when they trade their values of a column."""
    some = rows.spread_out(ROWS_FOR_SEARCH)
    each = np.arange(some.n_rows)
    traded = {position: Fill(some.table.series(position), np.roll(each, some.n_rows // 2))}
    before, after = (predictor(some.table.build(each, fills), some.n_rows) for fills in ({}, traded))
    return not np.array_equal(before, after)


def _probe(model: Any, rows: Block, column: Column, options: Options, names: tuple[Label, ...]) -> Predictor:
    """Call the model on a few rows, with the first feature at one of its ordinary values."""
    few = np.arange(min(rows.n_rows, _PROBE_ROWS))
    points = np.sort(rows.take(few).points(column))
    move = Move(Axis(column, points[[max(np.isfinite(points).sum() - 1, 0) // 2]]), np.zeros_like(few))
    table = rows.table.build(few, {column.position: Fill(move.axis.values, move.index)})
    try:
        predictor = probe(
            model, options.scale, table, len(few), names, options.survival_at, as_time=options.mean_time
        )
    except ModelError as error:
        raise while_trying(error, [move]) from error.__cause__
    return choose_output(with_class_names(predictor, options.class_names), options.output)
