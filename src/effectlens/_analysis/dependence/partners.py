"""Which features go with which, and which of them can only be read together."""

from collections.abc import Sequence
from functools import cached_property

from effectlens._analysis.dependence.search import Dependence, DependenceSearch
from effectlens._data.columns import CategoryColumn, ScalarColumn
from effectlens._data.plan import FeaturePlan
from effectlens._study.study import Study

# Shares of a feature's variance that the others explain. From the second on, they double its interval.
DEPENDENT, NEAR_DUPLICATE = 0.25, 0.75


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

    def followers(self, plan: FeaturePlan, least: float) -> tuple[ScalarColumn, ...]:
        """The numbers that move with a number whose dependence is above `least`."""
        dependence = None if plan.is_category else self.of(plan)
        if dependence is None or dependence.strength <= least:
            return ()
        return tuple(column for column in dependence.partners if not isinstance(column, CategoryColumn))

    def inseparable(self, plans: Sequence[FeaturePlan]) -> list[tuple[FeaturePlan, tuple[ScalarColumn, ...]]]:
        """Groups that share no column, each led by its first in the table."""
        groups, taken = [], set[int]()
        for plan in sorted(plans, key=lambda plan: plan.column.position):
            followers = () if plan.column.position in taken else self.followers(plan, NEAR_DUPLICATE)
            members = {column.position for column in (plan.column, *followers)}
            if followers and not members & taken:
                groups.append((plan, tuple(sorted(followers, key=lambda column: column.position))))
                taken |= members
        return groups
