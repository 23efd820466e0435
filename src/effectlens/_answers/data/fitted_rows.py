"""One output's fit on a block of rows, and the sums of its residuals, which merge over all the blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from effectlens._data.columns import Column
from effectlens._data.units import Units
from effectlens._fitting.absorbing import Absorbing, Levels, with_means, within
from effectlens._fitting.coders import codes_of
from effectlens._fitting.fit import inverse_link
from effectlens._fitting.full_design import FullDesign
from effectlens._fitting.matern import squared_distances
from effectlens._fitting.mean_fit import MeanFit
from effectlens._fitting.propensities import predicted
from effectlens._moments import MergedByField, Total, ratio
from effectlens._types import Bools, Floats, Ints


@dataclass(frozen=True)
class ResidualSums(MergedByField):
    gram: Total
    # The design times the weighted residuals; and for each batch, times the held-out ones.
    score: Total
    scores: Total
    # The design times the weighted disagreement of the smooth part and its rival.
    disagreement: Total
    # Each batch's share of the Gram matrix's first entry.
    information: Total
    # The rows, and their squared weighted residuals.
    rows: Total
    squares: Total
    # The rows' weights, and their weighted squared residuals.
    scatter: Total
    # Propensities x the design's columns, then their own, the residuals, the disagreement and the batches.
    of_propensities: Total


@dataclass(frozen=True)
class SmoothPart:
    """One or more fits of it, of which each row has one."""

    # Coefficients x fits, and the kernel's centres x fits.
    coefficients: Floats
    of_centres: Floats
    # By row: its fit, and the kernel's part of its margin.
    fits: Ints
    of_kernel: Floats

    @classmethod
    def of(cls, design: FullDesign, by_fit: Floats, fits: Ints) -> "SmoothPart":
        of_features = by_fit[:, design.kernel_span].T
        of_kernel = design.last_times(of_features)[np.arange(len(fits)), fits]
        return cls(
            by_fit.T.copy(),
            (design.kernel.whitening @ of_features).astype(np.float32),
            fits.astype(np.intp),
            of_kernel,
        )


class FittedRows:
    """Each row goes through the trees that did not see it.

    The correction undoes exactly what the smooth part owes to a row's own noise. Taking that part by fold too
    would add an error that the variance does not count, so the folds only give the residuals that set it.
    """

    def __init__(self, fit: MeanFit, design: FullDesign, units: Units, y: Floats) -> None:
        self.fit, self.design, self.block, self.units = fit, design, design.block, units
        self.batches, self.folds = units.batches(self.block), units.folds(self.block)
        self.codes, self.target = codes_of(fit.coders, self.block), (y - fit.offset) / fit.unit
        # A far outlier's effect would be one huge residual.
        self.usable = ~np.isnan(y) & ~np.any(
            [term.beyond(term.points(self.block)) for term in design.numbers], axis=0
        )
        smooth = design.times(np.vstack([fit.by_fold, fit.coefficients]).T).clip(*fit.limits)
        of_rival = fit.rival.predict(self.codes, self.folds)
        of_trees = of_rival + fit.trees.predict(self.codes, self.folds)
        self.disagreement = fit.disagreement(smooth[:, -1], of_rival)
        self.margin = smooth[:, -1] + of_trees
        self.held_out = smooth[np.arange(self.block.n_rows), self.folds] + of_trees
        if (levels := self._levels(self.usable)) is not None:
            errors = np.nan_to_num(self.target - self.margin)
            self.margin = self.margin + errors - levels.centred(errors)

    @cached_property
    def weights(self) -> Floats:
        return np.ones(self.block.n_rows) if self.block.weights is None else self.block.weights

    @property
    def are_apart(self) -> bool:
        return self.block.cluster is None and self.block.time is None and not self.units.are_found

    @cached_property
    def whole(self) -> SmoothPart:
        return SmoothPart.of(self.design, self.fit.coefficients[None], np.zeros_like(self.folds))

    @cached_property
    def by_fold(self) -> SmoothPart:
        return SmoothPart.of(self.design, self.fit.by_fold, self.folds)

    @cached_property
    def squares(self) -> Floats:
        return squared_distances(self.design.places.astype(np.float32), self.design.kernel.centres)

    @cached_property
    def propensities(self) -> Floats:
        """Rows x those of the fit."""
        return predicted(self.fit.propensities, self.codes, self.folds)

    def _levels(self, usable: Bools) -> Levels | None:
        absorbed = self.fit.absorbed
        return None if absorbed is None else Levels(self.block.points(absorbed), usable * self.weights)

    def _centred(self, usable: Bools, values: Floats) -> Floats:
        return values if (levels := self._levels(usable)) is None else levels.centred(values)

    def shares_within(self, column: Column) -> Floats:
        """By row: its part in a slope within the absorbed levels. It is 1 where none are."""
        points, levels = self.block.points(column), self._levels(self.usable)
        if levels is None:
            return np.ones(self.block.n_rows)
        known = np.nan_to_num(points - np.nanmean(points))
        spreads = within(levels, known - np.average(known, weights=levels.weights)) ** 2
        return np.maximum(ratio(levels.means(spreads), spreads.mean()) + 1, 1e-9)

    def residuals(self, known: Bools) -> tuple[Floats, Floats]:
        """Weighted: of the fit, and held out. They are 0 for a row that is not usable, or not `known`."""
        usable, link = self.usable & known, self.fit.link
        both = np.column_stack(
            [self.target - inverse_link(link, at)[0] for at in (self.margin, self.held_out)]
        )
        return tuple(np.where(usable[:, None], self._centred(usable, both), 0.0).T * self.weights)

    def residual_sums(self, known: Bools) -> ResidualSums:
        block, usable, sizes = self.block, self.usable & known, self.units.sizes
        weights, (in_sample, held_out) = usable * self.weights, self.residuals(known)
        information, levels = weights * inverse_link(self.fit.link, self.margin)[1], self._levels(usable)
        if levels is None:
            gram, by_batch_of = self.design.gram(information), self.design.mixed
        else:
            absorbing = Absorbing(self.design, levels)
            gram, by_batch_of = with_means(absorbing.gram(information), -1), absorbing.centred_sums
        # The rows that one stands for have errors of their own, which partly cancel. A cluster's do not.
        by_unit = held_out / np.sqrt(block.multiples) if self.are_apart else held_out
        counts, errors, totals = block.multiples, held_out, weights
        if self.units.repeated:
            sets = self.units.witnesses(block)
            errors, totals = (np.bincount(sets, each).astype(float) for each in (errors, totals))
            counts = np.ones(len(totals))
        batch, rows = stacked(self.batches, sizes, np.arange(block.n_rows))
        kept = 1.0 if levels is None else float(ratio(levels.kept_variance @ weights, weights.sum()))
        held, disagreement = (
            self._centred(usable, self.propensities),
            self._centred(usable, self.disagreement),
        )
        weighted = held * information[:, None]
        by_batch = sparse.csr_array((by_unit[rows], (batch, rows)), (sum(sizes), block.n_rows)) @ held
        of_held = [
            self.design.moment(weighted),
            held.T @ weighted,
            in_sample @ held,
            disagreement @ weighted,
            by_batch,
        ]
        return ResidualSums(
            Total(gram),
            Total(self.design.moment(in_sample)),
            Total(by_batch_of(rows, by_unit[rows], batch, sum(sizes))),
            Total(self.design.moment(information * disagreement)),
            Total(np.bincount(batch, information[rows], sum(sizes))),
            Total(counts @ (totals > 0)),
            Total(errors @ (errors / counts) / (kept or 1)),
            Total(np.array([weights.sum(), errors @ ratio(errors, totals)])),
            Total(np.vstack(of_held).T),
        )


def stacked(batches: Sequence[Ints], sizes: Sequence[int], rows: Ints) -> tuple[Ints, Ints]:
    """Each row's batch of every kind, numbered through, and which of `rows` it is."""
    starts = np.cumsum([0, *sizes])
    numbered = [
        batch[rows] % size + start for batch, size, start in zip(batches, sizes, starts, strict=False)
    ]
    return np.concatenate(numbered), np.tile(np.arange(len(rows)), len(sizes))


def deviations(sums: Floats, weights: Floats, sizes: Sequence[int]) -> Floats:
    """Each batch's sums less its share of the total, scaled for the freedom that this uses up."""
    parts = []
    for kind, shares in zip(
        *(np.split(part, np.cumsum(sizes)[:-1]) for part in (sums, weights)), strict=True
    ):
        count = max(int(shares.any(axis=1).sum()), 2)
        parts.append(
            (kind - ratio(shares, shares.sum(axis=0)) * kind.sum(axis=0)) * np.sqrt(count / (count - 1))
        )
    return np.vstack(parts)
