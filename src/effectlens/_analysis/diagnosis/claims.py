"""What the stages of a diagnosis need of `budget=`."""

from collections.abc import Sequence

from effectlens._analysis.diagnosis.refits import FEWEST_HELD_OUT, LOSS_SPLITS, REFIT_METHODS
from effectlens._analysis.refitting import refit_cost
from effectlens._answers.model.budget import claim
from effectlens._answers.model.curves import least_for_curves
from effectlens._answers.model.moves import least_for_contrasts
from effectlens._answers.model.sampled_curves import UNIT_ROWS
from effectlens._data.plan import FeaturePlan
from effectlens._estimators.ale import Ale
from effectlens._estimators.sampled.binned import FEWEST_PER_BIN
from effectlens._problem.study import Study
from effectlens._questions.questions import Question

# The fewest rows for the additive fit, and for finding the column that explains a spread.
FEWEST_PREDICTED, FEWEST_SPLIT = 500, 200


def claim_stages(
    study: Study,
    local: Study,
    plans: tuple[FeaturePlan, ...],
    methods: Sequence[str],
    other_bins: Sequence[tuple[FeaturePlan, ...]],
    questions: Sequence[Question],
) -> None:
    n_rows = local.rows.n_rows
    claim(study, "curves", least_for_curves(study, plans, methods), 0.7)
    for index, others in enumerate(other_bins):
        claim(study, ("bins", index), least_for_curves(local, others, ("ale",)), 0.04)
    claim(study, "contrasts", least_for_contrasts(study, questions, with_joints=True), 0.05)
    claim(study, "predictions", min(n_rows, FEWEST_PREDICTED), 0.03)
    claim(study, "splits", min(n_rows, FEWEST_SPLIT) * split_cost(plans), 0.07)
    costs = list(zip(plans, map(int, Ale(plans).costs), strict=True))
    per_joint = max(min(UNIT_ROWS + own * FEWEST_PER_BIN * plan.n_bins, own * n_rows) for plan, own in costs)
    claim(study, "joint curves", len(plans) * per_joint, 0.07)


def claim_refits(study: Study, plans: tuple[FeaturePlan, ...], count: int) -> None:
    if count:
        # Each feature may be dropped, and merged with others.
        fits = count + 2 * len(plans) * min(count, LOSS_SPLITS)
        least = fits * (refit_cost(study) + FEWEST_HELD_OUT) + count * least_for_curves(
            study, plans, REFIT_METHODS
        )
        claim(study, "refits", refit_cost(study) + least, 0.25 * count)


def split_cost(plans: Sequence[FeaturePlan]) -> int:
    """Per row: its own prediction, and its local effects."""
    return 1 + int(sum(Ale(tuple(plans)).costs))
