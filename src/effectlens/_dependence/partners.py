"""Which features go with which, and which of them can only be read together."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.plan import FeaturePlan
from effectlens._dependence.search import Dependence, DependenceSearch, association, tree_columns
from effectlens._problem.study import Study
from effectlens._results.together import NEAR_DUPLICATE

# A share of a feature's variance that the others explain.
DEPENDENT = 0.25
_LEADER_ROWS, _AS_CLOSE = 2000, 0.03


class Partners:
    """Each feature's dependence on the model's other columns, measured when it is first needed."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._found: dict[int, Dependence | None] = {}

    @cached_property
    def _search(self) -> DependenceSearch:
        study = self._study
        return DependenceSearch(study.rows, study.model_columns, study.options.random_state)

    def of(self, plan: FeaturePlan) -> Dependence | None:
        if plan.column.position not in self._found:
            self._found[plan.column.position] = self._search.measure(plan)
        return self._found[plan.column.position]

    def has_any(self, plan: FeaturePlan) -> bool:
        return (dependence := self.of(plan)) is not None and dependence.strength > DEPENDENT

    def followers(self, plan: FeaturePlan, least: float) -> tuple[Column, ...]:
        """The columns that move with a feature whose dependence is above `least`."""
        dependence, undeclared = self.of(plan), self._study.undeclared
        partners = () if dependence is None or dependence.strength <= least else dependence.partners
        # What is computed from it follows it, however little that predicts it in turn.
        computed = map(self._study.columns.find, undeclared.followers(plan.name))
        return (
            ()
            if undeclared.is_on_circle(plan.name)
            else tuple({own.position: own for own in (*partners, *computed)}.values())
        )

    def inseparable(self, plans: Sequence[FeaturePlan]) -> list[tuple[FeaturePlan, tuple[Column, ...]]]:
        """Groups of near duplicates with their partners, each as a leader and its followers.

        A category leads its own, for the contrasts of its levels. Those that numbers lead share no number.
        """
        # A set of dummies is one category, and a computed column follows its source.
        undeclared = self._study.undeclared
        unfit = {name for own in undeclared.dummies for name in own.columns}
        unfit |= {name for plan in plans for name in undeclared.followers(plan.name)}
        plans = [plan for plan in plans if plan.name not in unfit]
        asked = {plan.column.position: plan for plan in plans if not plan.is_category}
        led = ((plan, self.followers(plan, NEAR_DUPLICATE)) for plan in plans if plan.is_category)
        groups, taken = [(plan, own) for plan, own in led if own], set[int]()
        for position, plan in sorted(asked.items()):
            members = {own.position: own for own in (plan.column, *self.followers(plan, NEAR_DUPLICATE))}
            if len(members) == 1 or position in taken or taken & set(members):
                continue
            for partner in set(members) & set(asked):
                further = self.followers(asked[partner], NEAR_DUPLICATE)
                members |= {own.position: own for own in further if own.position not in taken}
            columns = [members[own] for own in sorted(members)]
            leader = asked[self._most_typical(columns, set(asked))]
            groups.append((leader, tuple(own for own in columns if own.position != leader.column.position)))
            taken |= {own.position for own in columns if not isinstance(own, CategoryColumn)}
        return groups

    def _most_typical(self, columns: Sequence[Column], among: set[int]) -> int:
        """The position of the first that goes with the others about as closely as any does."""
        closeness = association(tree_columns(columns, self._study.rows.spread_out(_LEADER_ROWS))).mean(axis=1)
        closeness *= [column.position in among for column in columns]
        return columns[int(np.argmax(closeness >= closeness.max() - _AS_CLOSE))].position
