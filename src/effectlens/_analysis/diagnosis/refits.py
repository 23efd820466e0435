"""The same curves from models refitted on resampled rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from effectlens._analysis.diagnosis.column_loss import LossMeter, Variant
from effectlens._analysis.refitting import Refitter, refit_seed, split_rows
from effectlens._answers.model.budget import Stage
from effectlens._answers.model.curves import compute_effects
from effectlens._answers.model.stages import RefitShares, refits_stage
from effectlens._data.plan import FeaturePlan
from effectlens._inference.estimates import LEVEL, errors_within
from effectlens._judgement.thresholds import FRESH_SAMPLES, REFIT_SHARE
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._progress import Progress, progress_bar
from effectlens._results.curve import Curve
from effectlens._results.effects import Effects
from effectlens._results.refits import LossChange, Refits
from effectlens._sampling import sample_rows
from effectlens._types import Floats

REFIT_METHODS = ("pd", "ale")
# Each dropped or merged column costs this many more fits.
_LOSS_SPLITS = 3


@dataclass(frozen=True)
class Refitted:
    effects: tuple[Effects, ...]
    losses: Mapping[Variant, LossChange]


def stage_of_refits(study: Study, plans: tuple[FeaturePlan, ...], count: int) -> Stage:
    # Each feature may be dropped, and merged with others.
    fits = count + 2 * len(plans) * min(count, _LOSS_SPLITS)
    return refits_stage(study, 0.25 * count, plans, REFIT_METHODS, fits, count) if count else Stage(study, 0)


def run_refits(
    refitter: Refitter,
    plans: tuple[FeaturePlan, ...],
    count: int,
    variants: Sequence[Variant],
    progress: Progress,
) -> Refitted:
    """Every refit is explained on the same rows, so that only the model varies."""
    study, seed = refitter.study, refitter.study.options.random_state
    meter = LossMeter(study)
    variants = variants if meter.metric is not None else ()
    splits = min(count, _LOSS_SPLITS)
    shares = RefitShares(study, plans, REFIT_METHODS, count + splits * len(variants), count)

    def work(task: tuple[int, Variant | None]) -> tuple[Effects | None, float]:
        index, variant = task
        training, held_out = split_rows(study, REFIT_SHARE, seed, index)
        refit = refitter.refit(training, refit_seed(study, index), meter.fills(variant, training))
        held_out = held_out[sample_rows(study.rows.ids[held_out], shares.held_out, seed)]
        loss = meter.loss(refit, variant, held_out) if variants else np.nan
        if variant is not None:
            return None, loss
        with shares.of_curves():
            return compute_effects(refit, plans, REFIT_METHODS), loss

    tasks: list[tuple[int, Variant | None]] = [(index, None) for index in range(count)]
    tasks += [(index, variant) for variant in variants for index in range(splits)]
    outcomes = {}
    with progress_bar("Refitting", len(tasks), progress) as advance, shares.of_all():
        for task, outcome in zip(tasks, refitter.map(work, tasks), strict=True):
            outcomes[task] = outcome
            advance(1)

    def change(variant: Variant) -> LossChange:
        before, after = (
            np.array([outcomes[index, v][1] for index in range(splits)]) for v in (None, variant)
        )
        # Nadeau and Bengio's correction for losses on overlapping splits.
        error = (after - before).std(ddof=1) * np.sqrt(1 / splits + (1 - REFIT_SHARE) / REFIT_SHARE)
        mean = float((after - before).mean())
        return LossChange(
            metric=str(meter.metric), baseline=float(before.mean()), change=mean, std_error=float(error)
        )

    effects = tuple(result for result, _ in outcomes.values() if result is not None)
    return Refitted(effects, {variant: change(variant) for variant in variants})


def _interval(values: Floats) -> tuple[Floats, Floats]:
    """95% limits from refits x ..., by the delete-d jackknife.

    Samples that share most of their rows agree more than fresh data would, and more refits do not cure that.
    """
    count = len(values)
    error = values.std(axis=0, ddof=1) * np.sqrt(1 / count + FRESH_SAMPLES**2)
    reach = errors_within(LEVEL, count - 1) * error
    return values.mean(axis=0) - reach, values.mean(axis=0) + reach


def summarise(curves: Mapping[str, tuple[Curve, ...]]) -> Refits:
    slopes = {
        method: np.array([curve.slope() for curve in refitted])
        for method, refitted in curves.items()
        if refitted[0].kind != "category"
    }
    bands = {}
    for method, refitted in curves.items():
        estimates = np.array([curve.estimate for curve in refitted])
        # ALE is centred already.
        level = estimates @ ratio(refitted[0].count, refitted[0].count.sum()) * (method == "pd")
        bands[method] = _interval(estimates - level[:, None])
    intervals = {method: _interval(values) for method, values in slopes.items()}
    return Refits(
        curves=dict(curves),
        slopes=slopes,
        slope_range={method: (float(values.min()), float(values.max())) for method, values in slopes.items()},
        slope_interval={method: (float(low), float(high)) for method, (low, high) in intervals.items()},
        lower={method: band[0] for method, band in bands.items()},
        upper={method: band[1] for method, band in bands.items()},
    )
