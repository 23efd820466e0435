"""Which features go with which, and which of them can only be read together."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from effectlens._data.columns import Column
from effectlens._data.plan import FeaturePlan
from effectlens._dependence.groups import dependent_groups
from effectlens._dependence.search import ROWS, Dependence, DependenceSearch, association, tree_columns
from effectlens._dependence.shared_levels import shared_states
from effectlens._problem.study import Study
from effectlens._results.together import NEAR_DUPLICATE
from effectlens._sampling import sample_rows
from effectlens._yardsticks import SMALL_SAMPLE

# A share of a feature's variance that the others explain.
DEPENDENT = 0.25
_AS_CLOSE = 0.03


class Partners:
    """Each feature's dependence on the model's other columns, measured when it is first needed."""

    def __init__(self, study: Study, *, with_grids: bool = False) -> None:
        """`with_grids` also finds where PD leaves the data."""
        self._study, self._with_grids = study, with_grids
        self._found: dict[int, Dependence | None] = {}
        self._searches: dict[int, DependenceSearch] = {}

    def search(self, size: int = ROWS) -> DependenceSearch:
        """On a sample of so many rows."""
        study, size = self._study, min(size, self._study.rows.n_rows)
        if size not in self._searches:
            seed = study.options.random_state
            self._searches[size] = DependenceSearch(study.rows, study.model_columns, seed, size=size)
        return self._searches[size]

    @cached_property
    def groups(self) -> list[tuple[Column, ...]]:
        """A column that is not held fixed pins no other."""
        parts = [
            tuple(column for column in group if column in self._held)
            for group in dependent_groups(self._study)
        ]
        return [
            *filter(None, parts),
            *((column,) for column in self._study.model_columns if column not in self._held),
        ]

    @cached_property
    def _held(self) -> frozenset[Column]:
        return frozenset(self._study.controls)

    @cached_property
    def shared(self) -> dict[Column, list[float]]:
        """By column: the values that it cannot take or leave alone."""
        study, found = self._study, defaultdict(list)
        rows = study.evidence.rows.take(
            sample_rows(study.evidence.rows.ids, SMALL_SAMPLE, study.options.random_state)
        )
        for state in chain.from_iterable(shared_states(study.controls, rows)):
            found[state.column].append(state.point)
        return dict(found)

    @cached_property
    def with_gaps(self) -> list[Column]:
        """The columns that are held fixed, and that most rows have but not all."""
        rows = self._study.evidence.rows
        return [column for column in self._study.controls if 0.5 < rows.having([column]).mean() < 1]

    def of(self, plan: FeaturePlan) -> Dependence | None:
        if plan.column.position not in self._found:
            self._found[plan.column.position] = self.search().measure(plan, with_grid=self._with_grids)
        return self._found[plan.column.position]

    def has_any(self, plan: FeaturePlan) -> bool:
        return (dependence := self.of(plan)) is not None and dependence.strength > DEPENDENT

    def followers(self, plan: FeaturePlan, least: float) -> tuple[Column, ...]:
        """The columns that move with a feature whose dependence is above `least`."""
        dependence, undeclared = self.of(plan), self._study.undeclared
        partners = () if dependence is None or dependence.strength <= least else dependence.partners
        # What is computed from it follows it, however little that predicts it in turn.
        computed = map(self._study.columns.find, undeclared.followers(plan.name))
        return () if undeclared.is_on_circle(plan.name) else tuple(dict.fromkeys((*partners, *computed)))

    def led_groups(self, plans: Sequence[FeaturePlan]) -> list[tuple[Column, ...]]:
        """The groups that hold one of these features. A sine cannot lead, nor a dummy a set of over two."""
        asked, undeclared = {plan.column for plan in plans}, self._study.undeclared
        dummies = {
            name
            for found in undeclared.dummies
            if len(found.columns) > 2 or not found.is_complete
            for name in found.columns
        }
        return [
            group
            for group in self.groups
            if len(group) > 1 and asked & set(group)
            if not undeclared.is_on_circle(group[0].name) and group[0].name not in dummies
        ]

    def near_duplicates(self, plans: Sequence[FeaturePlan]) -> list[tuple[Column, ...]]:
        """Looser groups among the features that are in none, each led by its first. None overlap."""
        taken, groups = {column for group in self.groups if len(group) > 1 for column in group}, []
        asked = {plan.column: plan for plan in plans}
        for plan in sorted(plans, key=lambda plan: (plan.is_category, plan.column.position)):
            members = {plan.column, *(() if plan.column in taken else self.followers(plan, NEAR_DUPLICATE))}
            if len(members) == 1 or taken & members or members - self._held:
                continue
            leaders = {column for column in members & set(asked) if column.kind != "category"}
            for partner in leaders:
                members |= set(self.followers(asked[partner], NEAR_DUPLICATE)) & self._held - taken
            columns = sorted(members, key=lambda column: column.position)
            leader = plan.column if plan.is_category else self._most_typical(columns, leaders)
            groups.append((leader, *(column for column in columns if column != leader)))
            taken |= members
        return groups

    def _most_typical(self, columns: Sequence[Column], among: set[Column]) -> Column:
        """The first that goes with the others about as closely as any does."""
        closeness = association(tree_columns(columns, self._study.rows.spread_out(SMALL_SAMPLE))).mean(axis=1)
        closeness *= [column in among for column in columns]
        return columns[int(np.argmax(closeness >= closeness.max() - _AS_CLOSE))]
