"""The rows of a table in memory: checked, counted out, sampled and grouped."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.counts import Copies, read_counts
from effectlens._data.groups import plan_groups
from effectlens._data.intake import as_table, as_weights, per_row
from effectlens._data.row_roles import ROLES, read_role, role_values
from effectlens._data.table import Table
from effectlens._errors import InputError
from effectlens._messages import Message, message
from effectlens._problem.formula import complete_rows, formula_categories
from effectlens._problem.options import Options, Reach
from effectlens._problem.selection import Columns, categorical_names, group_source, level_orders
from effectlens._problem.study import Rows, Study
from effectlens._problem.viewing import names_recoded, plan_view
from effectlens._results.regions import are_regions, region_labels
from effectlens._sampling import sample_rows
from effectlens._types import Floats, Ints, Label


class LocalRows(Rows):
    def __init__(
        self, model: Any, X: Any, y: Any, by: Any, options: Options, automatic_rows: int, reach: Reach
    ) -> None:
        self.options = options
        given = as_table(X)
        self.n_given, every = given.n_rows, np.arange(given.n_rows)
        weights = None if options.sample_weight is None else as_weights(options.sample_weight, given.n_rows)
        targets = None if y is None else without_code(per_row(y, given.n_rows, "y"), options.target_code)
        view, view_notes = plan_view(model, given, options)
        self.view, self._table = view, view.over(given, every)
        if are_regions(by):
            by = region_labels(by, partial(_values_for_rule, self._table, given), given.n_rows)
        source = group_source(self._table if names_recoded(view, by) else given, by)
        categorical = categorical_names(given, options.categorical_features)
        categorical |= formula_categories(model, given, options)
        orders = level_orders(given, options.order, source and source.name)
        self.notes = _weight_notes(weights, options)

        self._complete = every
        for member in options.models(model):
            self._complete, incomplete = complete_rows(member, given, view, self._complete)
            self.notes += incomplete
        usable = self._complete if weights is None else self._complete[weights[self._complete] > 0]
        positions, counts, ids = every, None, usable
        if options.counts is not None:
            copies = Copies.of(read_counts(role_values(given, options.counts, "counts")), targets)
            positions, counts, targets = copies.positions, copies.counts, copies.y
            ids = np.flatnonzero(np.isin(positions, usable))
            self.n_given = round(counts.sum())
        if not len(ids):
            raise InputError("Every sample_weight is 0, so there is nothing to average over.")

        # The data answer from every row, as they cost far less than the model's. A rare event needs them all.
        most, seed = options.row_limit(automatic_rows), int(options.random_state)
        needs_all = (
            targets is not None and most is not None and (options.max_rows == "auto" or _is_rare(targets))
        )
        self._for_model = most if needs_all and reach != "sample" else None
        if most is not None and most < len(ids):
            key = "notes.sampled" if self._for_model is None else "notes.sampled_for_model"
            self.notes.append(message(key, rows=most, total=len(ids), seed=seed))
            ids = ids if self._for_model else ids[sample_rows(ids, most, seed)]
        self.notes += view_notes

        places = positions[ids]
        chosen: Ints | slice = slice(None) if np.array_equal(places, every) else places
        roles = {
            role: read_role(role, role_values(given, values, role).iloc[chosen], places)
            for role in ROLES
            if (values := getattr(options, role)) is not None
        }
        block = Block(
            self._table if isinstance(chosen, slice) else self._table.take(chosen),
            ids,
            None if weights is None else rescaled(weights[chosen]),
            **roles,
        )
        if counts is not None:
            block = replace(block, counts=counts[ids], origins=places)
            block = block.reweighted(None if counts.max() == 1 else block.counts)
        self.block = block.reweighted(block.exposure)
        self.targets = targets if targets is None or len(ids) == len(targets) else targets.iloc[ids]
        self.by_column, self.grouping = source and source.column, None
        if source is not None:
            labels = source.values.iloc[chosen]
            self.grouping = grouping = plan_groups(
                labels,
                source.name,
                source.edges,
                categorical=source.column in categorical,
                order=orders.get(source.name),
            )
            self.block = replace(self.block, groups=grouping.codes(labels), n_groups=len(grouping.labels))
        self.columns = Columns(given, self.block.table, categorical, orders)

    def at(self, positions: Ints) -> Block:
        if len(lacking := np.setdiff1d(positions, self._complete)):
            raise InputError(f"Row {lacking[0]} lacks a value that the model needs for a prediction.")
        # With counts, a position is another row's id.
        ids = positions if self.block.counts is None else -1 - positions
        return Block(self._table.take(positions), ids, origins=positions)

    def with_reach(self, study: Study) -> Study:
        rows = study.rows
        if self._for_model is None or self._for_model >= rows.n_rows:
            return study
        sample = sample_rows(rows.ids, self._for_model, study.options.random_state)
        # No group is left without a row.
        groups, firsts = np.unique(rows.group_codes(), return_index=True)
        sample = np.union1d(sample, firsts[~np.isin(groups, rows.group_codes()[sample])])
        return replace(study, averaged=study.averaged.take(sample, study.options.threads))


def _values_for_rule(variables: Table, given: Table, name: Label) -> pd.Series:
    table = variables if name in variables.names else given
    return table.series(table.position(name, "column in the regions' rules"))


def _is_rare(y: pd.DataFrame) -> bool:
    return bool(y.value_counts(normalize=True).max() > 0.9)


def _weight_notes(weights: Floats | None, options: Options) -> list[Message]:
    if weights is None:
        return []
    notes = [message("notes.zero_weight", rows=int((weights == 0).sum()))] * bool((weights == 0).any())
    if options.counts is None and weights.max() > 1 and (weights == np.rint(weights)).all():
        notes.append(message("notes.whole_weights"))
    return notes


def rescaled(weights: Floats, largest: float | None = None) -> Floats:
    """Extreme weights would overflow or vanish when squared. Their scale changes no result."""
    largest = largest or weights.max()
    return weights if 1e-50 < largest < 1e50 else weights / largest


def without_code(y: pd.DataFrame, code: float | None) -> pd.DataFrame:
    return y if code is None else y.mask(y.eq(code).fillna(False))
