"""The reference from start to end: fit on a sample, sum over all the rows, and correct."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from effectlens._answers.data.correction import Correction
from effectlens._answers.data.gaps import Needed, rows_with
from effectlens._answers.data.sums import FittedRows, ResidualSums, reached
from effectlens._data.block import Block, group_rows
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.events import sample_with_events
from effectlens._data.grids import sorted_finite, without_far_outliers
from effectlens._data.units import MOST_BATCHES, Units, find_units
from effectlens._engines.engine import Engine
from effectlens._executors.executor import Partials, merge_partials
from effectlens._fitting.design import Design
from effectlens._fitting.fit import Link
from effectlens._fitting.mean_fit import FOLDS, MeanFit, MeanFitter, plan_terms
from effectlens._fitting.planning import FEWEST_EVENTS, FEWEST_ROWS, MOST_COEFFICIENTS, too_few_rows
from effectlens._fitting.terms import Term
from effectlens._inference.estimates import Estimates
from effectlens._messages import Message, message
from effectlens._models.transforms import Transform
from effectlens._problem.study import Study
from effectlens._progress import Advance, progress_bar
from effectlens._questions.paths import Path
from effectlens._types import Bools, ContrastKind, Floats, Quantity

_FIT_ROWS = 40_000
_CHUNK_ROWS = 20_000
# With many outputs, the sums for this many batches each are all that memory should hold.
_FEW_BATCHES, _FEW_OUTPUTS = 200, 5
# A target that varies less than this around its mean looks the same on a log link.
_LEAST_VARIATION = 0.1
# In spans of the usual values: how far beyond them a target is wild, and a feature outside the fit.
_WILD, _OUTSIDE = 20.0, 0.1
# Of the fit's SD: a column with less effect confounds no other.
_SLIGHT = 0.05


@dataclass(frozen=True)
class GroupFit:
    """The fits to one group's rows: for each output a fit, or the reason that there is none."""

    terms: tuple[Term, ...]
    fits: tuple[MeanFit | Message, ...]
    # Outputs x 2: the targets beyond which one row would swamp all the others.
    limits: Floats

    def inside(self, block: Block) -> Bools:
        """The rows whose numbers the terms reach. A far outlier's effect would be one huge residual."""
        inside = np.ones(block.n_rows, dtype=bool)
        for term in self.terms:
            if not isinstance(term.column, CategoryColumn) and len(term.knots) > 1:
                points, margin = block.points(term.column), _OUTSIDE * np.ptp(term.knots)
                beyond = (points < term.knots[0] - margin) | (points > term.knots[-1] + margin)
                inside &= ~(beyond & np.isfinite(points))
        return inside


@dataclass(frozen=True)
class OutputEstimates:
    """What the rows of one group say of one output."""

    fit: MeanFit
    residuals: ResidualSums
    # In the order of the paths.
    estimates: tuple[Estimates, ...]


class Reference:
    """Fitted once, it answers for any paths. `reach` has, by group and position, a range to cover."""

    def __init__(
        self, study: Study, columns: Sequence[Column], reach: Sequence[Mapping[int, Floats]]
    ) -> None:
        self.study, self.columns = study, tuple(columns)
        rows, outputs = _as_fitted(study.evidence.rows, study.predictor.back), study.predictor.outputs
        most = MOST_BATCHES if len(outputs) * rows.n_groups <= _FEW_OUTPUTS else _FEW_BATCHES
        self.units = find_units(rows, columns, study.options.second_seed, most)
        self.samples = [self._sample(group) for group in group_rows(rows)]
        with progress_bar(
            "Fitting the reference", len(outputs) * rows.n_groups, study.options.progress
        ) as bar:
            self.groups = [self._fit(*own, columns, bar) for own in zip(self.samples, reach, strict=True)]

    @cached_property
    def with_gaps(self) -> frozenset[int]:
        """The positions of the columns that are missing in some rows, and matter to the target."""
        return frozenset(
            term.column.position
            for group, rows in zip(self.groups, self.samples, strict=True)
            for index, term in enumerate(group.terms)
            if any(
                isinstance(fit, MeanFit) and fit.amplitudes[index] > _SLIGHT * fit.spread
                for fit in group.fits
            )
            and not rows_with([term.column], rows).all()
        )

    def _sample(self, rows: Block) -> Block:
        assert rows.y is not None
        # The fit would take a copy for a second witness, and follow the noise.
        known = np.flatnonzero(~np.isnan(rows.y).all(axis=1) & ~self.units.copies(rows))
        seed = self.study.options.random_state
        chosen, factors = sample_with_events(rows.ids[known], rows.y[known], _FIT_ROWS, seed)
        return rows.take(known[chosen]).reweighted(factors)

    def _fit(
        self, rows: Block, reach: Mapping[int, Floats], columns: Sequence[Column], advance: Advance
    ) -> GroupFit:
        assert rows.y is not None
        predictor, is_rate = self.study.predictor, rows.exposure is not None
        # One event in a short exposure is a huge rate of little weight.
        limits = np.array([(-np.inf, np.inf) if is_rate else _limits(y) for y in rows.y.T])
        quantity = predictor.footing
        batches = self.units.batches(rows)

        def refused(obstacle: Message) -> GroupFit:
            return GroupFit((), (obstacle,) * len(limits), limits)

        if obstacle := too_few_rows(columns, rows.n_rows):
            return refused(obstacle)
        if (count := min(len(np.unique(own)) for own in batches)) < FOLDS:
            return refused(message("findings.few_units", units=count, fewest=FOLDS))
        terms = plan_terms(columns, rows, reach)
        if sum(term.size for term in terms) > MOST_COEFFICIENTS:
            return refused(message("findings.too_wide_for_fit", most=MOST_COEFFICIENTS))
        fitter = MeanFitter(terms, rows, batches[0] % FOLDS)
        fits: list[MeanFit | Message] = []
        for y, (low, high) in zip(rows.y.T, limits, strict=True):
            y = np.where((y >= low) & (y <= high), y, np.nan)
            links = _links(y[~np.isnan(y)], "log" if quantity == "rate" and not (y < 0).any() else quantity)
            if predictor.transform is not None and not isinstance(links, Message):
                links = ("identity",)
            fit = links if isinstance(links, Message) else fitter.fit(y, links, predictor.back)
            if quantity == "log-odds" and isinstance(fit, MeanFit) and fit.is_separated:
                fit = message("findings.separated")
            fits.append(fit)
            advance(1)
        return GroupFit(terms, tuple(fits), limits)

    def measure(
        self, paths: Sequence[Sequence[Path]], needs: Sequence[Needed], kind: ContrastKind
    ) -> list[list[OutputEstimates | Message]]:
        """By group and output. `paths` is by group too, and `needs` by question."""
        study = self.study
        on_link = study.predictor.footing in ("log", "log-odds")
        work = _Work(self.units, self.groups, paths, needs, kind, on_link, study.predictor.back)
        fitted = any(isinstance(fit, MeanFit) for group in self.groups for fit in group.fits)
        partials: Iterator[Any] = iter(
            study.evidence.executor.reduce(work, study.engine, study.options.progress) if fitted else ()
        )

        def findings(fit: MeanFit, design: Design, own: Sequence[Path]) -> OutputEstimates:
            residuals = {needed: next(partials) for needed in work.subsets}
            corrections = {
                needed: Correction(
                    fit, design, sums if sums.rows.values >= FEWEST_ROWS else residuals[()], self.units
                )
                for needed, sums in residuals.items()
            }
            estimates = (
                corrections[needed].estimates(next(partials), reached(fit, design, path, kind, on_link), kind)
                for path, needed in zip(own, needs, strict=True)
            )
            return OutputEstimates(fit, residuals[()], tuple(estimates))

        found = []
        for group, sample, own in zip(self.groups, self.samples, paths, strict=True):
            design = Design(group.terms, sample.take(slice(0)))
            found.append([findings(f, design, own) if isinstance(f, MeanFit) else f for f in group.fits])
        return found


def _as_fitted(rows: Block, back: Transform | None) -> Block:
    """A model of a transformed target is held against the mean of that, taken back the same way."""
    return rows if back is None or rows.y is None else replace(rows, y=back.forward(rows.y))


def _limits(y: Floats) -> tuple[float, float]:
    ordered = sorted_finite(y)
    usual = without_far_outliers(ordered)
    if len(usual) == len(ordered):
        return -np.inf, np.inf
    return usual[0] - _WILD * np.ptp(usual), usual[-1] + _WILD * np.ptp(usual)


def _links(y: Floats, quantity: Quantity) -> tuple[Link, ...] | Message:
    """The links on which the target might be fitted, or why it cannot be."""
    is_share = quantity in ("probability", "log-odds") or (quantity != "log" and np.isin(y, (0, 1)).all())
    if (
        quantity == "margin"
        or ((is_share or quantity == "log") and (y < 0).any())
        or (is_share and (y > 1).any())
    ):
        return message("findings.no_common_scale")
    if len(y) < FEWEST_ROWS or np.ptp(y) == 0 or (is_share and min(y.sum(), (1 - y).sum()) < FEWEST_EVENTS):
        return message("findings.target_too_thin")
    if is_share or quantity == "log":
        return ("logit",) if is_share else ("log",)
    return ("identity", "log") if y.min() >= 0 and y.std() > _LEAST_VARIATION * y.mean() else ("identity",)


@dataclass(frozen=True)
class _Work:
    """A block's sums: for each group and fitted output, those of its residuals and then of each path."""

    units: Units
    groups: Sequence[GroupFit]
    paths: Sequence[Sequence[Path]]
    needs: Sequence[Needed]
    kind: ContrastKind
    on_link: bool
    back: Transform | None

    @property
    def subsets(self) -> list[Needed]:
        return list(dict.fromkeys([(), *self.needs]))

    def __call__(self, block: Block, engine: Engine, advance: Advance) -> Partials:
        starts = range(0, block.n_rows, _CHUNK_ROWS)

        def of_chunk(start: int) -> Partials:
            chunk = _as_fitted(block.take(slice(start, start + _CHUNK_ROWS)), self.back)
            by_group = zip(self.groups, self.paths, group_rows(chunk), strict=True)
            partials = [partial for own in by_group for partial in self._of_group(*own)]
            advance(1 / len(starts))
            return partials

        return reduce(merge_partials, map(of_chunk, starts))

    def _of_group(self, group: GroupFit, paths: Sequence[Path], rows: Block) -> Partials:
        assert rows.y is not None
        if not any(isinstance(fit, MeanFit) for fit in group.fits):
            return []
        design, batches, inside = Design(group.terms, rows), self.units.batches(rows), group.inside(rows)
        layers, partials = [list(path.layers(rows)) for path in paths], list[Any]()
        known = {needed: rows_with(needed, rows) for needed in self.subsets}
        for fit, y, (low, high) in zip(group.fits, rows.y.T, group.limits, strict=True):
            if isinstance(fit, MeanFit):
                fitted, wild = FittedRows(fit, design, batches, self.units.sizes), (y < low) | (y > high)
                usable = inside & ~wild & ~np.isnan(y)
                partials += [fitted.residual_sums(y, usable & subset, wild) for subset in known.values()]
                partials += [
                    fitted.path_sums(path, moves, known[needed], self.kind, self.on_link)
                    for path, moves, needed in zip(paths, layers, self.needs, strict=True)
                ]
        return partials
