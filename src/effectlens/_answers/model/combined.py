"""Plans and estimators for the entries of `features` that hold several columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from effectlens._data.plan import FeaturePlan, GridOptions
from effectlens._errors import InputError, listing, worded
from effectlens._estimators.ale import Ale
from effectlens._estimators.estimator import Estimator
from effectlens._estimators.joint_ale import JointPlan
from effectlens._estimators.pair_ale import PairAle
from effectlens._estimators.pair_cells import PairPlan
from effectlens._estimators.pair_dependence import PairDependence
from effectlens._limits import PAIR_CELLS, require_within
from effectlens._messages import Message, message
from effectlens._problem.study import Study

_PAIR_METHODS = ("pd", "ale")
_JOINT_METHODS = ("ale",)
_PAIR_SIDE = (4, 20)
_ROWS_PER_CELL = 4


def pair_side(n_rows: float) -> int:
    """The default number of points along each side of a pair: few enough that most cells hold rows."""
    return min(max(math.isqrt(int(n_rows / _ROWS_PER_CELL)), _PAIR_SIDE[0]), _PAIR_SIDE[1])


def pair_options(study: Study, options: GridOptions) -> GridOptions:
    """The defaults for one feature would be too fine when squared."""
    side = pair_side(study.averaged.group_sizes.mean())
    return replace(
        options,
        resolution=options.resolution if options.resolution < GridOptions.resolution else side,
        bins=side if options.bins == GridOptions.bins else options.bins,
    )


def require_values(plan: FeaturePlan, entry: object) -> FeaturePlan:
    if not len(plan.edges) or not len(plan.grid):
        raise InputError(f"{plan.name!r} has no finite values. Take {entry!r} out of features.")
    return plan


@dataclass(frozen=True)
class CombinedPlans:
    pairs: tuple[PairPlan, ...] = ()
    joints: tuple[JointPlan, ...] = ()

    def estimators(self, study: Study, methods: Sequence[str]) -> list[Estimator]:
        for plans, offered in ((self.pairs, _PAIR_METHODS), (self.joints, _JOINT_METHODS)):
            if plans and not set(methods) & set(offered):
                raise InputError(
                    f"{plans[0].name!r} has no {listing(methods)} curve, only {listing(offered)}. "
                    "Add that to methods, or ask for its features one by one."
                )
        estimators: list[Estimator] = []
        units = study.declared_units
        if self.pairs and "pd" in methods:
            self._require_few_cells(
                "grid", worded("Lower <<grid_resolution|--grid-resolution>>, or shorten <<grid|--grid>>.")
            )
            estimators.append(
                PairDependence(self.pairs, study.averaged.group_sizes, study.options.second_seed, units)
            )
        if self.pairs and "ale" in methods:
            self._require_few_cells("edges", worded("Lower <<bins|--bins>>."))
            estimators.append(PairAle(self.pairs, units))
        return [*estimators, Ale.of_joints(self.joints, units)] if self.joints else estimators

    def notes(self, methods: Sequence[str]) -> list[Message]:
        notes = [note for pair in self.pairs for plan in pair.sides for note in plan.notes]
        notes += [note for joint in self.joints for note in joint.leader.notes]
        for plans, offered, key in (
            (self.pairs, _PAIR_METHODS, "pairs.pair_lacks"),
            (self.joints, _JOINT_METHODS, "pairs.joint_lacks"),
        ):
            if plans and (lacking := tuple(method for method in methods if method not in offered)):
                notes.append(message(key, methods=lacking))
        return notes

    def _require_few_cells(self, points: str, fix: str) -> None:
        for pair in self.pairs:
            rows, columns = (len(getattr(plan, points)) for plan in pair.sides)
            what = f"The pair {pair.name!r} would have {rows:,} x {columns:,} = {{}} cells"
            require_within(PAIR_CELLS, rows * columns, what, fix)
