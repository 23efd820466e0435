"""Step 1: the mean of y, cross-fitted. Lines, steps, products, a kernel and trees add up on one link.

Where rows are few, that smooth fit and trees grown from nothing go on in different ways, and the rows cannot
say which is right. So the two are averaged, and how far they disagree counts as error.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.units import FOLDS, is_constant_within
from effectlens._fitting.absorbing import Absorbing, Levels, within
from effectlens._fitting.coders import Coder, codes_of
from effectlens._fitting.crowding import Crowding
from effectlens._fitting.design import Design
from effectlens._fitting.fit import (
    AdditiveFit,
    Link,
    as_row_counts,
    deviance,
    fit_additive,
    inverse_link,
)
from effectlens._fitting.full_design import FullDesign
from effectlens._fitting.kernel import Kernel, learn_kernel
from effectlens._fitting.leaning import leaning_on_gaps
from effectlens._fitting.nearby import Nearby
from effectlens._fitting.penalised import penalised_solve
from effectlens._fitting.products import PairScreen, Products
from effectlens._fitting.propensities import Propensities, Propensity, predicted
from effectlens._fitting.steps import step_terms
from effectlens._fitting.structure import Structure
from effectlens._fitting.surfaces import find_surface
from effectlens._fitting.terms import Term
from effectlens._fitting.trees import Booster, Trees
from effectlens._fitting.trends import as_a_walk
from effectlens._models.transforms import Transform
from effectlens._moments import ratio, usual_spread
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import SEARCHED_COLUMNS

_MOST_PRODUCTS = 240
# A product is left out if the rows say this much less about it than its penalty does.
_UNSEEN = 0.003
_LINK_ROWS = 5000
_BEYOND_SEEN = 0.1
_SEPARATED = 0.95
_ON_RESIDUALS = Booster(rounds=150, rate=0.2, patience=6, least_gain=6.0, row_share=0.7)
_FROM_NOTHING = Booster(rounds=200, rate=0.3, patience=8, cuts_at_random=True)
# The rival's share is this many times that which predicts best: effects reach further from the rows.
_OFF_THE_ROWS, _LARGEST_SHARE = 3.0, 2 / 3


@dataclass(frozen=True)
class MeanFit:
    """The mean of (y - offset) / unit. It holds no rows, so that it can be sent to wherever a block is."""

    link: Link
    offset: float
    unit: float
    terms: tuple[Term, ...]
    products: Products
    kernel: Kernel
    # The column whose levels have heights of their own, beside all of these.
    absorbed: Column | None
    # Fitted to all the rows; and folds x coefficients, each fitted without that fold.
    coefficients: Floats
    by_fold: Floats
    # For a row's margin. Where an odd row breaks the balance of near duplicates, theirs can be any size.
    limits: tuple[float, float]
    coders: tuple[Coder, ...]
    # The trees that rival the smooth part, and their share in the average. The coefficients have the rest.
    rival: Trees
    share: float
    # On what that average leaves.
    trees: Trees
    # For the features that were asked about, each with its position.
    propensities: tuple[tuple[int, Propensity], ...]
    nearby: Nearby
    # Those of them that need a fit without the rows that lack them.
    leaning_on_gaps: frozenset[Column]
    # Each coefficient's variance, as the rows showed it.
    prior: Floats
    # The SD on the link of each column's term.
    amplitudes: Floats
    # The SD of the fit on the link, and its mean's `usual_spread` in the target's units.
    spread: float
    mean_spread: float
    # The SD of one row's noise, over that of the fit.
    noise_ratio: float
    # For a 0/1 target, the noise that its weights imply; otherwise 0.
    least_noise: float
    # The share of the target's variance or deviance that the broken lines alone explain, and all on new rows.
    additive_explained: float
    explained: float
    # Where the target is a transform of y, whose inverse the effects go through.
    back: Transform | None

    def design(self, rows: Block) -> FullDesign:
        return FullDesign(Design(self.terms, rows), self.products, self.kernel)

    def holds(self, columns: Collection[Column], rows: Block) -> Bools:
        """The rows in which it can hold these fixed: none is missing, or of a level that it has pooled."""
        known = rows.having(columns)
        for term in self.terms:
            if term.column.kind == "category" and term.column in columns:
                known &= ~term.beyond(term.points(rows))
        return known

    def disagreement(self, of_smooth: Floats, of_rival: Floats) -> Floats:
        """From each one's part of the average: half their gap if they count alike, and less otherwise."""
        return 2 * ((1 - self.share) * of_rival - self.share * of_smooth)

    @property
    def is_separated(self) -> bool:
        """Whether the features tell two classes apart so well that the log-odds are the prior's."""
        return bool(self.least_noise) and self.additive_explained > _SEPARATED

    @property
    def highest(self) -> float:
        """Of a moved row's margin. On a log link, one row far off the data would outweigh all the others."""
        return self.limits[1] + 1 if self.link == "log" else np.inf


@dataclass(frozen=True)
class Smooth:
    """All of a fit that needs no folds."""

    additive: AdditiveFit
    amplitudes: Floats
    design: FullDesign
    fit: AdditiveFit
    is_binary: bool
    # By row, where each person has one target: who it is.
    people: Ints | None


def _share(stage: Smooth, margins: Floats, gaps: Floats, loss: Callable[[Floats], float]) -> float:
    """How far to go along the `gaps` from held-out margins, shrunk as James and Stein would."""
    best = min(np.linspace(0, 0.5, 16), key=lambda share: loss(margins + share * gaps))
    smooth = stage.fit
    mean, slope = inverse_link(smooth.link, margins)
    gains = smooth.weights * ((smooth.fitted + smooth.residuals) / smooth.unit - mean) * gaps
    gains = gains if stage.people is None else np.bincount(stage.people, gains).astype(float)
    by_luck = max(gains @ gains, smooth.noise * smooth.weights @ (slope * gaps**2))
    real = 1 - ratio(by_luck, gains.sum() ** 2, 1.0)
    return float(np.clip(_OFF_THE_ROWS * best * real, 0, _LARGEST_SHARE))


def _of_traits(design: Design, names: Collection[Column]) -> Ints:
    """The slopes and levels of the columns that are constant within sets which have heights."""
    rows, found = design.block, list[int]()
    sets = [term.points(rows) for term in design.terms if term.marks_sets]
    for term, span in zip(design.terms, design.spans, strict=True):
        is_plain = term.role == "column" and not term.marks_sets and term.column not in names
        if is_plain and any(is_constant_within(term.points(rows), each) for each in sets):
            found += range(span.start, span.stop - term.n_bends)
    return np.array(found, np.intp)


class MeanFitter:
    """Prepares a sample's columns once, for all outputs."""

    def __init__(
        self, terms: Sequence[Term], block: Block, absorbed: Column | None, asked: Collection[Column]
    ) -> None:
        self.design, self.absorbed, self._asked = Design(terms, block), absorbed, asked
        self._screen = PairScreen(self.design)
        self._own = [term for term in terms if term.role == "column"]
        self._coders = tuple(Coder.of(term, term.points(block)) for term in self._own[:SEARCHED_COLUMNS])
        self._codes = codes_of(self._coders, block)
        self._propensities = Propensities(self.design, self._codes, asked)

    @cached_property
    def _link_rows(self) -> Ints:
        n_rows = self.design.block.n_rows
        return np.linspace(0, n_rows - 1, min(n_rows, _LINK_ROWS)).astype(np.intp)

    def smooth(self, additive: AdditiveFit, structure: Structure) -> Smooth:
        """`additive` is this fitter's."""
        main, link, block, target = self.design, additive.link, self.design.block, additive.target
        sets, people = None, None
        if self.absorbed is None and (names := structure.without_heights(main)) is not None:
            is_copied = structure.decide_target or is_constant_within(target, names)
            sets = Crowding.of(names, additive.pearson_residuals, is_copied=is_copied)
            additive = fit_additive(main, target, link, sets=sets)
            # The first fit had followed part of the sets' own errors.
            sets = Crowding.of(names, additive.pearson_residuals, is_copied=is_copied)
            people = sets.sets if is_copied else None
        amplitudes = [
            main.part(index, additive.coefficients)[self._link_rows].std() for index in range(len(self._own))
        ]
        known = target[additive.weights > 0]
        is_binary = link == "logit" and np.isin(known, (0, 1)).all()
        # What a 0/1 target can show is limited by its rarer value, not by the rows.
        evidence = int(min(known.sum(), (1 - known).sum())) if is_binary else main.block.n_rows
        most = min(_MOST_PRODUCTS, evidence // 2)
        products = self._screen.choose(additive.weights * additive.residuals, np.array(amplitudes), most)
        shared = structure.shared(block) if self.absorbed is None and people is None else None
        kernel = learn_kernel(additive, np.array(amplitudes), shared, people)
        further = step_terms(main, additive.pearson_residuals, additive.weights, *self._screen.scores)
        further = [term for term in further if structure.varies(term.column, block)]
        further += structure.terms(main)

        def fitted(further: Sequence[Term], products: Products) -> tuple[FullDesign, AdditiveFit]:
            full = FullDesign(Design((*main.terms, *further), block) if further else main, products, kernel)
            # Heights would take up what shrinking took from a trait of theirs, and no residual would show it.
            full.family_of[_of_traits(full.main, structure.ties)] = 0
            guess = np.full(full.size, np.nan)
            guess[full.kernel_span] = kernel.variance
            return full, fit_additive(self._within(full, target), target, link, additive, guess, sets)

        full, smooth = fitted(further, products)
        # In a series, rows that are near in two slow columns are near in time.
        sides = [] if structure.run else find_surface(main, smooth.pearson_residuals, structure.names(block))
        if sides:
            tables = {at: side.waves for at, side in enumerate(sides, len(full.terms))}
            del full, smooth
            full, smooth = fitted([*further, *(side.term for side in sides)], products.with_pair(tables))
        full, kept = full.keeping(smooth.gram.diagonal() > _UNSEEN * smooth.penalty)
        smooth = replace(
            smooth,
            design=self._within(full, target),
            coefficients=smooth.coefficients[kept],
            gram=smooth.gram[kept][:, kept],
            penalty=smooth.penalty[kept],
            crowding=smooth.crowding[kept],
        )
        return Smooth(additive, np.array(amplitudes), full, smooth, bool(is_binary), people)

    def finished(self, stage: Smooth, folds: Ints, back: Transform | None) -> MeanFit:
        main, full, smooth, link, target = (
            self.design,
            stage.design,
            stage.fit,
            stage.fit.link,
            stage.fit.target,
        )
        weights, scaled = smooth.weights, (smooth.fitted + smooth.residuals) / smooth.unit
        by_fold = self._by_fold(smooth, folds)
        seen = full.times(smooth.coefficients)[weights > 0]
        limits = np.array([seen.min(), seen.max()]) + _BEYOND_SEEN * np.ptp(seen) * np.array([-1, 1])
        margins, held = full.times(by_fold.T).T.clip(*limits), (folds, np.arange(len(target)))
        levels, middle = self._levels(target), np.average(seen, weights=weights[weights > 0])

        def centred(margins: Floats) -> Floats:
            return np.ascontiguousarray(within(levels, margins.T).T)

        def loss(margin: Floats) -> float:
            return deviance(link, scaled, inverse_link(link, margin)[0], weights)

        def boosted(booster: Booster, start: Floats) -> Trees:
            return booster.fit(self._codes, scaled, weights, folds, start, partial(inverse_link, link), loss)

        margins, rival = centred(margins), boosted(_FROM_NOTHING, centred(np.full_like(margins, middle)))
        rivals = np.array([rival.of_fold(self._codes, fold) for fold in range(FOLDS)])
        gaps = centred(middle + rivals) - margins
        share = _share(stage, margins[held], gaps[held], loss) if len(self._coders) > 1 else 0.0
        margins += share * gaps
        trees = boosted(_ON_RESIDUALS, margins)
        held_out = margins[held] + trees.predict(self._codes, folds)
        residuals = weights * (scaled - inverse_link(link, held_out)[0])
        of_rival = share * middle * (np.arange(full.size) == 0)
        average = np.average(scaled, weights=weights)
        given = np.where(weights > 0, 1.0 if main.block.weights is None else main.block.weights, 0.0)
        means = smooth.unit * inverse_link(link, held_out)[0]
        propensities = self._propensities.needed(
            folds, residuals, stage.people, is_rough=bool(share or trees.values.size)
        )
        spread = float(np.sqrt(np.cov(held_out, aweights=weights, ddof=0)))
        return MeanFit(
            link,
            smooth.offset,
            smooth.unit,
            full.terms,
            full.products,
            full.kernel,
            self.absorbed,
            (1 - share) * smooth.coefficients + of_rival,
            (1 - share) * by_fold + of_rival,
            tuple((1 - share) * limits + share * middle),
            self._coders,
            rival.times(share),
            share,
            trees,
            propensities,
            Nearby.of(
                full,
                smooth,
                residuals,
                within(levels, predicted(propensities, self._codes, folds)),
                stage.people,
            ),
            leaning_on_gaps(smooth, self._asked),
            amplitudes=stage.amplitudes,
            prior=smooth.noise * smooth.crowding / smooth.penalty + as_a_walk(stage.additive, full),
            spread=spread,
            noise_ratio=float(ratio(np.sqrt(smooth.noise / smooth.information[weights > 0].mean()), spread)),
            mean_spread=usual_spread(means if back is None else back.inverse(smooth.offset + means), weights),
            back=back,
            least_noise=1 / as_row_counts(given, scaled - average, main.block.counts)
            if stage.is_binary
            else 0.0,
            additive_explained=stage.additive.explained,
            explained=max(
                1 - loss(held_out) / deviance(link, scaled, np.full_like(scaled, average), weights), 0
            ),
        )

    def _levels(self, target: Floats) -> Levels | None:
        block = self.design.block
        weights = np.where(
            ~np.isnan(target) & self.design.bulk, 1.0 if block.weights is None else block.weights, 0.0
        )
        return None if self.absorbed is None else Levels(block.points(self.absorbed), weights)

    def _within(self, design: Design, target: Floats) -> Design:
        return design if (levels := self._levels(target)) is None else Absorbing(design, levels)

    def additive(self, target: Floats, links: Sequence[Link]) -> AdditiveFit:
        """On whichever of `links` suits the target. NaN marks a row to leave out."""
        target = within(self._levels(target), target)
        fits = [fit_additive(self._within(self.design, target), target, link) for link in links]
        if len(fits) == 1:
            return fits[0]
        # Each link minimises a loss of its own, so both losses have a say.
        level = next(fit.fitted for fit in fits if fit.link == "log")
        relative = 1 / np.maximum(level, 0.1 * fits[0].weights @ level / fits[0].weights.sum())

        def loss(fit: AdditiveFit) -> float:
            squares = fit.weights * (fit.residuals / fits[0].unit) ** 2
            used = 1 - min(fit.freedom / fit.weights.sum(), 0.9)
            return float(squares.sum() * (squares @ relative) / used**4)

        return min(fits, key=loss)

    def _by_fold(self, smooth: AdditiveFit, folds: Ints) -> Floats:
        """Folds x coefficients: one Newton step from the fit on all rows, with the fold taken out."""
        design, slope = smooth.design, inverse_link(smooth.link, smooth.margin)[1]
        gradient = smooth.weights * smooth.residuals / smooth.unit
        grams = [design.gram(smooth.weights * slope, np.flatnonzero(folds == fold)) for fold in range(FOLDS)]
        total = reduce(np.add, grams)
        scores = (
            design.moment(gradient[:, None] * (folds[:, None] != np.arange(FOLDS))).T
            - smooth.penalty * smooth.coefficients
        )
        # Rounding in the difference must not make a direction negative.
        penalty = smooth.penalty + 1e-12 * np.diag(total)
        steps = (
            penalised_solve(total - gram, penalty, score) for gram, score in zip(grams, scores, strict=True)
        )
        return smooth.coefficients + np.array(list(steps))
