"""`prepare` for a Dask frame: a sample in memory to plan on, and an executor for all the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from effectlens._dask.executor import DaskExecutor
from effectlens._dask.partition_types import conformed_frame
from effectlens._dask.partitions import WEIGHT, columns_of, labels
from effectlens._dask.survey import RowChoice, Survey
from effectlens._dask.table import DaskTable
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn
from effectlens._data.groups import Grouping, plan_groups
from effectlens._data.intake import as_numbers, as_table, is_dask
from effectlens._data.profile import profile_column
from effectlens._data.row_roles import ROLES, named_column, read_role
from effectlens._data.table import PandasTable, Table
from effectlens._data.tally import MOST_LEVELS, Numbers, Tally, stacked
from effectlens._data.view import View
from effectlens._errors import InputError, import_optional
from effectlens._limits import require_within
from effectlens._messages import Message, curve_note, message
from effectlens._models.missing_codes import declared_codes
from effectlens._models.missing_text import columns_trained_on_none
from effectlens._models.predictor import Predictor
from effectlens._problem.formula import formula_categories
from effectlens._problem.local_rows import LocalRows, rescaled, without_code
from effectlens._problem.options import Options, Reach, whole_number
from effectlens._problem.selection import Columns, GroupSource, categorical_names, group_source, level_orders
from effectlens._problem.study import Rows, Study
from effectlens._problem.target import with_target
from effectlens._problem.viewing import names_recoded, plan_view
from effectlens._results.regions import are_regions, region_labels
from effectlens._types import Ints, Label

# The sample that grids are planned on. A table that fits gets exactly the plan of a local one.
_SAMPLE_CELLS = 5_000_000
_SAMPLE_ROWS = (20_000, 1_000_000)
_SETTING, _FEWEST_ROWS = "effectlens.planning-rows", 100


def planning_rows(n_columns: int) -> int:
    import dask

    usual = int(np.clip(_SAMPLE_CELLS // n_columns, *_SAMPLE_ROWS))
    return whole_number(f"Dask's setting {_SETTING}", dask.config.get(_SETTING, usual), _FEWEST_ROWS)


def read_dask(
    model: Any, X: Any, y: Any, by: Any, options: Options, automatic_rows: int, reach: Reach
) -> Rows:
    import_optional("distributed", "dask", "A Dask frame")
    if not hasattr(X, "columns") or X.ndim != 2:
        raise InputError(
            f"Expected X as a Dask frame, got a Dask {type(X).__name__}. A series needs .to_frame(), and an "
            "array dask.dataframe.from_dask_array(X)."
        )
    if are_regions(by):
        by = X.map_partitions(partial(_by_rules, regions=by), meta=_by_rules(X._meta, by))
    if options.counts is None:
        return DaskRows(model, X, y, by, options, automatic_rows, reach)
    # A table of counts is a summary, and is counted out in memory.
    given = {"y": y, "by": by} | {
        role: getattr(options, role) for role in ("sample_weight", "counts", *ROLES)
    }
    lazy = {role: values for role, values in given.items() if is_dask(values)}
    table, room = DaskTable.counted(X, lazy, options), planning_rows(len(X.columns))
    require_within(room, table.n_rows, "A Dask frame with counts has {} rows", "Sum its equal rows first.")
    sample, names = _Findings(table, table.survey(room, {}), room).sample, table.partitions.names
    given |= {role: columns_of(sample, role, names[role]) for role in lazy}
    y, by = given.pop("y"), given.pop("by")
    frame = columns_of(sample, "X", names["X"])
    return LocalRows(model, frame, y, by, replace(options, **given), automatic_rows, reach)


def _by_rules(part: pd.DataFrame, regions: Any) -> pd.Series:
    table = PandasTable(part)
    labels = region_labels(
        regions, lambda name: table.series(table.position(name, "column in a rule")), len(part)
    )
    return labels.set_axis(part.index)


class DaskRows(Rows):
    _group_sizes: Ints

    def __init__(
        self, model: Any, X: Any, y: Any, by: Any, options: Options, automatic_rows: int, reach: Reach
    ) -> None:
        # Its names are all that is read.
        given = as_table(pd.DataFrame(index=range(2), columns=X.columns))
        categorical = categorical_names(given, options.categorical_features)
        categorical |= formula_categories(model, given, options)
        view, view_notes = plan_view(model, _first_rows(model, X, options) or given, options, whole=False)
        self.view, recoded = view, _recoded(X, view)
        named = recoded if names_recoded(view, by) else X
        source = _named_source(as_table(pd.DataFrame(index=range(2), columns=named.columns)), by)
        per_row = {
            "y": y,
            "sample_weight": options.sample_weight,
            "by": named[source.column] if source else by,
        }
        per_row["recoded"] = recoded
        roles = {role: named_column(given, getattr(options, role), role) for role in ROLES}
        per_row |= {role: getattr(options, role) if name is None else X[name] for role, name in roles.items()}
        self.options = options = replace(
            options,
            sample_weight=None,
            cluster=roles["cluster"],
            time=roles["time"],
            exposure=roles["exposure"],
        )
        table = DaskTable.counted(
            X[list(view.needs)],
            {role: values for role, values in per_row.items() if values is not None},
            options,
            frozenset().union(*map(columns_trained_on_none, options.models(model))),
        )
        names = table.partitions.names
        if source is None and by is not None:
            source = GroupSource(names["by"][0] if isinstance(names["by"][0], str) else "group", pd.Series())
        orders = level_orders(given, options.order, source and source.name)
        by_levels = source is not None and source.edges is None and source.column in categorical

        table, size, self._in_memory, self.notes = _choose_rows(table, automatic_rows, reach)
        self.notes += view_notes
        held_in = _variable_labels(view)
        tallied = {}
        if not self._in_memory:
            counted = {role: columns for role, columns in names.items() if role not in ROLES}
            tallied = {
                label: False for role, columns in counted.items() for label in labels(role, len(columns))
            }
            tallied |= {label: True for name, label in held_in.items() if name in categorical}
            tallied |= {"by:0": True} if by_levels else {}
        self._found = found = _Findings(table, table.survey(size, tallied), size)

        self.by_column, self.n_given = source and source.column, int(table.choice.starts[-1])
        self.grouping, self._group_sizes = (
            (None, np.array([table.n_rows]))
            if source is None
            else found.groups(source, by_levels, orders.get(source.name))
        )
        largest = (
            None if self._in_memory or WEIGHT not in tallied else float(found.tally(WEIGHT).values.max())
        )
        self._reader = _BlockReader(
            table.choice, found.dtypes, names, view, self.grouping, largest, options.target_code
        )
        sample = found.sample.reset_index(drop=True)
        block = self._reader.block(sample, found.sample.index.to_numpy())
        self.block = replace(block, tallies=found.tallies(held_in))
        self.columns = Columns(given, block.table, categorical, orders, self.block.tallies)
        self.targets = (
            without_code(columns_of(sample, "y", names["y"]), options.target_code) if "y" in names else None
        )
        checked = min(block.n_rows, options.row_limit(automatic_rows) or block.n_rows)
        self._checked = checked if reach == "curves and sample" and checked < table.n_rows else None

    def at(self, positions: Ints) -> Block:
        places = pd.Index(self.block.ids).get_indexer(positions)
        if (places < 0).any():
            raise InputError(
                f"Row {positions[places < 0][0]} is not in the sample of the Dask frame that is held in "
                "memory. Pass a part of the table that fits in memory and has the row, such as "
                "X.partitions[0].compute()."
            )
        return self.block.take(places)

    def with_reach(self, study: Study) -> Study:
        table, reader = self._found.table, replace(self._reader, view=self.view)
        source = replace(study.source, on_cluster=table.runner.client is not None)
        if self._in_memory:
            return replace(study, source=source)
        if study.source.cut_short is not None:
            # Censored times are made into a target in memory.
            size, seed = study.rows.n_rows, int(self.options.random_state)
            sampled = (message("dask.sampled", rows=size, total=table.n_rows, seed=seed),) * (
                size < table.n_rows
            )
            return replace(study, source=source, notes=study.notes + sampled)
        if study.rows.y is not None:
            reader = replace(reader, predictor=study.predictor, target_values=self._found.target_values())
        executor, notes = DaskExecutor(table.runner, table.partitions, reader), study.notes
        if self._checked is not None:
            seed = int(self.options.random_state)
            notes += (message("dask.checked", rows=self._checked, total=table.n_rows, seed=seed),)
        every = replace(study.averaged, executor=executor, group_sizes=self._group_sizes)
        source = replace(source, checked_rows=self._checked)
        return replace(study, source=source, averaged=every, evidence=every, notes=notes)


def _first_rows(model: Any, X: Any, options: Options) -> Table | None:
    """The first partition that has rows, if a view needs some to be planned on."""
    declared = (options.derived, options.one_hot, options.missing, options.spikes)
    models = options.models(model)
    if all(option is None for option in declared) and not any(
        declared_codes(m, len(X.columns)) for m in models
    ):
        return None
    return next((as_table(part) for partition in X.partitions if len(part := partition.compute())), None)


def _recoded(X: Any, view: View) -> Any:
    """The variables that X does not hold as they are, so that they can be tallied and grouped by."""

    def read(part: pd.DataFrame) -> pd.DataFrame:
        return view.recoded_columns(PandasTable(part)).set_axis(part.index)

    return X.map_partitions(read, meta=read(X._meta), enforce_metadata=False) if view.recoded else None


def _variable_labels(view: View) -> dict[Label, str]:
    """Where a partition holds each variable."""
    held = {name: f"X:{place}" for place, name in enumerate(view.needs)}
    held |= {variable.name: f"recoded:{place}" for place, variable in enumerate(view.recoded)}
    return {variable.name: held[variable.name] for variable in view.variables}


def _named_source(given: Table, by: Any) -> GroupSource | None:
    """None unless `by` names a column."""
    named = isinstance(by, Mapping) or pd.api.types.is_scalar(by) or (isinstance(by, list) and len(by) == 1)
    return group_source(given, by) if named else None


def _choose_rows(
    table: DaskTable, automatic_rows: int, reach: Reach
) -> tuple[DaskTable, int, bool, list[Message]]:
    """The table, how many rows to sample, whether the sample is all that is used, and the notes."""
    options, total = table.options, table.n_rows
    seed, room = int(options.random_state), planning_rows(len(table.partitions.names["X"]))
    weightless = int(table.choice.starts[-1]) - total
    notes = [*table.notes, message("notes.zero_weight", rows=weightless)] if weightless else [*table.notes]
    most = options.row_limit(automatic_rows)
    if reach == "sample":
        size = most or room
        sampled = [message("dask.sampled", rows=size, total=total, seed=seed)] if size < total else []
        return table, size, True, notes + sampled
    if (
        most is not None
        and most < total
        and not (reach == "curves and sample" and options.max_rows == "auto")
    ):
        notes.append(message("notes.sampled", rows=most, total=total, seed=seed))
        if most <= room:
            return table, most, True, notes
        table = table.cut_to(most)
    if room < table.n_rows:
        notes.append(curve_note("dask.planned", rows=room, total=table.n_rows, seed=seed))
    return table, room, False, notes


@dataclass(frozen=True)
class _Findings:
    table: DaskTable
    survey: Survey
    size: int

    @cached_property
    def dtypes(self) -> dict[str, Any]:
        return self.survey.dtypes(self.table.partitions)

    @cached_property
    def sample(self) -> pd.DataFrame:
        return self.survey.sample(self.dtypes, self.size, self.table.choice.seed)

    @property
    def stands_for_more(self) -> bool:
        return bool(self.survey.tallies) and len(self.sample) < self.table.n_rows

    def tally(self, label: str) -> Tally:
        return self.survey.tally(label, self.dtypes[label])

    def tallies(self, held_in: Mapping[Label, str]) -> dict[int, Tally]:
        return dict(enumerate(map(self.tally, held_in.values()))) if self.stands_for_more else {}

    def target_values(self) -> pd.Series | None:
        return self.tally("y:0").values if len(self.table.partitions.names["y"]) == 1 else None

    def groups(
        self, source: GroupSource, by_levels: bool, order: list[Label] | None
    ) -> tuple[Grouping, Ints]:
        """The groups, and the exact number of rows in each."""
        values = self.sample["by:0"]
        if not self.stands_for_more:
            grouping = plan_groups(values, source.name, source.edges, categorical=by_levels, order=order)
            return grouping, np.bincount(grouping.codes(values))
        tally, counts = self.tally("by:0"), []
        if not tally.complete and len(tally.values) == MOST_LEVELS:
            raise InputError(f"by has more than {MOST_LEVELS:,} levels. Group by a coarser column.")
        column = profile_column(tally.completing(values), source.name, -1, categorical=by_levels)
        if not isinstance(column, CategoryColumn):
            # In their true shares: added to the sample, the tails would pull the quartiles outwards.
            values = column.decode(Numbers.of(column, column.encode(values), tally).ordered)

        def count(every: Grouping) -> Ints:
            if tally.complete:
                sizes = np.zeros(len(every.labels), np.intp)
                np.add.at(sizes, every.codes(tally.values), tally.counts)
                sizes[every.codes(tally.missing)] += self.table.n_rows - tally.n_known
            else:
                sizes = self.table.group_sizes("by:0", self.dtypes["by:0"], every)
            counts.append(sizes[sizes > 0])
            return sizes

        grouping = plan_groups(
            tally.completing(values),
            source.name,
            source.edges,
            categorical=by_levels,
            order=order,
            count=count,
        )
        return grouping, counts[0]


@dataclass(frozen=True)
class _BlockReader:
    """Sent to the workers, where it turns a partition into a block."""

    choice: RowChoice
    dtypes: dict[str, Any]
    names: dict[str, pd.Index]
    view: View
    grouping: Grouping | None
    largest_weight: float | None
    target_code: float | None
    predictor: Predictor | None = None
    # How y is read depends on the values that it has, so every partition is shown those of the others.
    target_values: pd.Series | None = None

    def __call__(self, part: pd.DataFrame, number: int) -> Block | None:
        rows, ids = self.choice.rows(part, number)
        if not len(ids):
            return None
        rows = conformed_frame(rows, self.dtypes)
        block = self.block(rows, ids)
        if self.predictor is None:
            return block
        y = columns_of(rows, "y", self.names["y"])
        if self.target_values is not None:
            y = stacked([y.iloc[:, 0], self.target_values]).to_frame()
        return with_target(block, without_code(y, self.target_code), self.predictor)

    def block(self, rows: pd.DataFrame, ids: Ints) -> Block:
        roles = {role: read_role(role, rows[f"{role}:0"], ids) for role in ROLES if role in self.names}
        block = Block(self.view.over(PandasTable(columns_of(rows, "X", self.names["X"])), ids), ids, **roles)
        if WEIGHT in rows:
            weights = as_numbers(rows[WEIGHT], "sample_weight")
            block = replace(block, weights=rescaled(weights, self.largest_weight))
        block = block.reweighted(block.exposure)
        if self.grouping is None:
            return block
        return replace(block, groups=self.grouping.codes(rows["by:0"]), n_groups=len(self.grouping.labels))
