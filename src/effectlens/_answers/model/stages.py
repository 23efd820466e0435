"""The kinds of stage that an analysis can declare, and the fewest rows that each one needs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from effectlens._answers.model.budget import Stage, allowance, at_most, charging, is_limited
from effectlens._answers.model.curves import least_for_curves
from effectlens._answers.model.moves import least_for_contrasts
from effectlens._answers.model.sampled_curves import UNIT_ROWS
from effectlens._data.plan import FeaturePlan
from effectlens._estimators.ale import Ale
from effectlens._estimators.sampled.binned import FEWEST_PER_BIN
from effectlens._problem.study import Study
from effectlens._questions.questions import Question
from effectlens._yardsticks import ROWS_FOR_AVERAGE, SMALL_SAMPLE

# On which a refit is held against the user's model.
_COMPARED_ON_BUDGET = 300
# One model may take a few more rows to try out than another.
_SPARE_TRIAL_ROWS = 40
# The losses' share of what is to spare.
_LOSS_SHARE = 0.2


def curves_stage(study: Study, share: float, plans: tuple[FeaturePlan, ...], methods: Sequence[str]) -> Stage:
    return Stage(study, share, lambda: least_for_curves(study, plans, methods))


def contrasts_stage(study: Study, share: float, questions: Sequence[Question]) -> Stage:
    return Stage(study, share, lambda: least_for_contrasts(study, questions))


def rows_stage(study: Study, share: float, per_row: int, fewest: int) -> Stage:
    """For work on `affordable` rows."""
    return Stage(study, share, lambda: per_row * min(study.rows.n_rows, fewest))


def joints_stage(study: Study, share: float, plans: tuple[FeaturePlan, ...]) -> Stage:
    """Any of the features may turn out to lead a joint curve."""
    costs = zip(plans, map(int, Ale(plans).costs), strict=True)
    dearest = max((UNIT_ROWS + cost * FEWEST_PER_BIN * plan.n_bins for plan, cost in costs), default=0)
    return Stage(study, share, lambda: len(plans) * dearest)


def refits_stage(
    study: Study, share: float, plans: tuple[FeaturePlan, ...], methods: Sequence[str], fits: int, drawn: int
) -> Stage:
    """So many `fits`, of which some are `drawn`. The user's model is compared with them once."""
    return Stage(study, share, lambda: refit_cost(study) + _least_for(study, plans, methods, fits, drawn)[0])


def compared_rows(study: Study) -> int:
    return _COMPARED_ON_BUDGET if is_limited(study) else SMALL_SAMPLE


def refit_cost(study: Study) -> int:
    """The most rows that making and checking one refit passes to a model."""
    return study.model.trial_rows + _SPARE_TRIAL_ROWS + min(study.rows.n_rows, compared_rows(study))


def _least_for(
    study: Study, plans: tuple[FeaturePlan, ...], methods: Sequence[str], fits: int, drawn: int
) -> tuple[int, int]:
    """For all the refits, and for one's curves."""
    of_curves = least_for_curves(study, plans, methods)
    return fits * (refit_cost(study) + ROWS_FOR_AVERAGE) + drawn * of_curves, of_curves


class RefitShares:
    """Refits run side by side, so their stage is divided between them beforehand."""

    def __init__(
        self, study: Study, plans: tuple[FeaturePlan, ...], methods: Sequence[str], fits: int, drawn: int
    ) -> None:
        # How many rows a loss is taken on; None for all.
        self.held_out: int | None = None
        self._for_curves: int | None = None
        self._unseen = 0
        if is_limited(study):
            total, (least, of_curves) = allowance(study, 0), _least_for(study, plans, methods, fits, drawn)
            extra = min(int(_LOSS_SHARE * (total - least)) // fits, study.rows.n_rows) * (fits > drawn)
            self.held_out, self._unseen = ROWS_FOR_AVERAGE + extra, total * study.source.on_cluster
            self._for_curves = of_curves + (total - least - fits * extra) // drawn

    def of_all(self) -> AbstractContextManager[None]:
        return charging(self._unseen)

    def of_curves(self) -> AbstractContextManager[None]:
        return at_most(self._for_curves)
