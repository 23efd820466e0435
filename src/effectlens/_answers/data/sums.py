"""Step 2, on every block of rows: the fit's own effects, and the sums that the correction needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from effectlens._engines.engine import Move
from effectlens._fitting.design import Design
from effectlens._fitting.fit import inverse_link
from effectlens._fitting.gram import mixed_rows
from effectlens._fitting.mean_fit import FOLDS, MeanFit, codes_of
from effectlens._fitting.product_kernels import add_by_cell, add_margins
from effectlens._fitting.products import ProductDesign
from effectlens._moments import MergedByField, Total, ratio
from effectlens._questions.kinds import derivatives_of, terms_of
from effectlens._questions.paths import Layer, Path
from effectlens._types import Bools, ContrastKind, Floats, Ints

# The fit's own effects vary little beside the noise, so fewer batches serve for their variance.
EFFECT_BATCHES = 40


@dataclass(frozen=True)
class PathSums(MergedByField):
    # (Numerator, denominator) x batches x cells.
    terms: Total
    # (Numerator, and for ratios the denominator) x cells x the coefficients that `reached` lists.
    gradients: Total


@dataclass(frozen=True)
class ResidualSums(MergedByField):
    gram: Total
    # The design times the weighted residuals; and for each batch, times the held-out ones.
    score: Total
    scores: Total
    # Each batch's share of the Gram matrix's first entry.
    information: Total
    # The rows, their squared weighted residuals, and the rows left out for a wild target.
    rows: Total
    squares: Total
    # The rows' weights, and their weighted squared residuals.
    scatter: Total
    wild: Total
    # The products of neighbours' residuals, their squares, and the target's ups and downs.
    neighbours: Total


def reached(fit: MeanFit, design: Design, path: Path, kind: ContrastKind, on_link: bool) -> Ints:
    """The coefficients that a path's effects depend on. In a difference of margins, others cancel."""
    if kind != "difference" or not (on_link or (fit.link == "identity" and fit.back is None)):
        return np.arange(design.size + fit.products.size)
    return _own_coefficients(fit, design, _term_indices(design, [c.position for c in path.columns]))


def _term_indices(design: Design, positions: Sequence[int]) -> list[int]:
    return [index for index, term in enumerate(design.terms) if term.column.position in positions]


def _pairs_with(fit: MeanFit, indices: Sequence[int]) -> list[int]:
    return [
        place for place, pair in enumerate(fit.products.pairs) if pair[0] in indices or pair[1] in indices
    ]


def _own_coefficients(fit: MeanFit, design: Design, indices: Sequence[int]) -> Ints:
    spans = [np.r_[design.spans[index]] for index in indices]
    spans += [design.size + np.r_[fit.products.spans[place]] for place in _pairs_with(fit, indices)]
    return np.concatenate([np.empty(0, np.intp), *spans])


class FittedRows:
    """One output's fit on a block, each row through the trees that did not see it.

    The correction undoes exactly what the smooth part owes to a row's own noise. Taking that part by fold too
    would add an error that the variance does not count, so the folds only give the residuals that set it.
    """

    def __init__(self, fit: MeanFit, main: Design, batches: Sequence[Ints], sizes: Sequence[int]) -> None:
        self.fit, self.block = fit, main.block
        self.design = ProductDesign(main, fit.products)
        self.batches, self.sizes, self.folds = batches, sizes, batches[0] % FOLDS
        self.codes = codes_of(fit.coders, self.block)
        smooth = self.design.times(np.vstack([fit.by_fold, fit.coefficients]).T).clip(*fit.limits)
        of_trees = fit.trees.predict(self.codes, self.folds)
        self.margin = smooth[:, -1] + of_trees
        self._held_out = smooth[np.arange(self.block.n_rows), self.folds] + of_trees

    def residual_sums(self, y: Floats, usable: Bools, wild: Bools) -> ResidualSums:
        fit, block = self.fit, self.block
        weights = usable * (1.0 if block.weights is None else block.weights)
        mean, variance = inverse_link(fit.link, self.margin)
        in_sample, gradient = (
            weights * np.where(usable, (y - fit.offset) / fit.unit - own, 0.0)
            for own in (mean, inverse_link(fit.link, self._held_out)[0])
        )
        batch, rows = self._stacked(self.sizes, np.arange(block.n_rows))
        counts = np.ones(block.n_rows) if block.counts is None else block.counts
        # The rows that one stands for have errors of their own, which partly cancel. A cluster's do not.
        apart = gradient / np.sqrt(counts)
        by_unit = apart if block.cluster is None and block.time is None else gradient
        return ResidualSums(
            Total(self.design.gram(weights * variance)),
            Total(self.design.moment(in_sample)),
            Total(self.design.mixed(rows, by_unit[rows], batch, sum(self.sizes))),
            Total(np.bincount(batch, (weights * variance)[rows], sum(self.sizes))),
            Total(counts @ usable),
            Total(apart @ apart),
            Total(np.array([weights.sum(), gradient @ ratio(gradient, weights)])),
            Total(int(wild.sum())),
            Total(_neighbours(y[usable], (gradient / np.sqrt(variance))[usable])),
        )

    def _stacked(self, sizes: Sequence[int], rows: Ints) -> tuple[Ints, Ints]:
        """Each row's batch of every kind, numbered through, and which of `rows` it is."""
        starts = np.cumsum([0, *sizes])
        batch = [
            own[rows] % size + start for own, size, start in zip(self.batches, sizes, starts, strict=False)
        ]
        return np.concatenate(batch), np.tile(np.arange(len(rows)), len(sizes))

    def path_sums(
        self, path: Path, layers: Sequence[Layer], known: Bools, kind: ContrastKind, on_link: bool
    ) -> PathSums:
        """Rows that are not `known` count only in a cell that has no others."""
        sizes = [min(size, EFFECT_BATCHES) for size in self.sizes]
        coefficients = reached(self.fit, self.design.main, path, kind, on_link)
        terms = np.zeros((2, sum(sizes) * path.n_cells))
        gradients = np.zeros((1 if kind == "difference" else 2, path.n_cells, len(coefficients)))
        lent = []
        for layer in layers:
            moved, weights = (
                _Moved(self, layer),
                layer.weights(self.block) * np.maximum(known[layer.rows], 1e-9),
            )
            (before, slope_before), (after, slope_after) = (self._on_scale(m, on_link) for m in moved.margins)
            batch, rows = self._stacked(sizes, layer.rows)
            for total, own in zip(terms, terms_of(kind, before, after), strict=True):
                total += np.bincount(
                    batch * path.n_cells + layer.cells[rows], (weights * own)[rows], len(total)
                )
            if layer.lends_after is not None:
                slopes = np.where(layer.lends_after, slope_after, slope_before)
                lent.append(
                    (layer.rows, 2 * layer.cells + layer.lends_after, weights, slopes, moved.real_margin)
                )
            for total, (of_before, of_after) in zip(
                gradients, derivatives_of(kind, before, after), strict=True
            ):
                factors = (weights * of_before * slope_before, weights * of_after * slope_after)
                moved.add_gradient(total, coefficients, factors)
        if lent:
            real, ends, *values = map(np.concatenate, zip(*lent, strict=True))
            batch, rows = self._stacked(sizes, real)
            errors = _lenders_errors(path.n_cells, ends, *values)
            terms[0] += np.bincount(batch * path.n_cells + ends[rows] // 2, errors[rows], len(terms[0]))
        return PathSums(Total(terms.reshape(2, sum(sizes), path.n_cells)), Total(gradients))

    def _on_scale(self, margin: Floats, on_link: bool) -> tuple[Floats, Floats]:
        """The fit in the target's units or on its link, and its derivative in the margin."""
        if on_link:
            return margin, np.ones_like(margin)
        mean, slope = inverse_link(self.fit.link, margin)
        mean, slope, back = self.fit.offset + self.fit.unit * mean, self.fit.unit * slope, self.fit.back
        return (mean, slope) if back is None else (back.inverse(mean), back.slope(mean) * slope)


def _lenders_errors(n_cells: int, ends: Ints, weights: Floats, slopes: Floats, margins: Floats) -> Floats:
    """Each row's part in the error of its level's mean, which the rows that borrow from it all share.

    They add up to 0, so they widen a cell's interval and leave its value. `ends` is two to a cell.
    """
    totals, slope, mean = (np.bincount(ends, weights * own, 2 * n_cells) for own in (1, slopes, margins))
    both = totals.reshape(-1, 2).sum(axis=1, keepdims=True) * [-1, 1]
    return weights * (margins - ratio(mean, totals)[ends]) * ratio(slope * both.ravel(), totals**2)[ends]


def _neighbours(y: Floats, residuals: Floats) -> Floats:
    # Clipped, so that a few wild residuals neither make nor hide a run.
    limit = np.quantile(np.abs(residuals), 0.99) if len(residuals) else 0.0
    clipped, changes = residuals.clip(-limit, limit), np.diff(y)
    clipped = clipped - clipped.sum() / max(len(clipped), 1)
    return np.array([clipped[1:] @ clipped[:-1], clipped @ clipped, (changes > 0).sum(), (changes < 0).sum()])


@dataclass(frozen=True)
class _End:
    """A layer's rows at one end of their moves. Both fields are by the index of a term."""

    # For each term that the layer moves: its basis at some points, and which of them each row is at.
    bases: dict[int, tuple[sparse.csr_array, Ints]]
    # Scores x rows, for the terms of the pairs that those are in.
    scores: dict[int, Floats]
    moves: Sequence[Move]


class _Moved:
    """A layer's rows at both ends of their moves. Only the parts of the fit that change are redone."""

    def __init__(self, fitted: FittedRows, layer: Layer) -> None:
        self._fitted, self._layer, self._folds = fitted, layer, fitted.folds[layer.rows]
        main, fit = fitted.design.main, fitted.fit
        positions = [move.axis.column.position for move in layer.after]
        self._indices = _term_indices(main, positions)
        self._pairs = _pairs_with(fit, self._indices)
        self._own = _own_coefficients(fit, main, self._indices)
        self._coded = [place for place, coder in enumerate(fit.coders) if coder.column.position in positions]
        paired = {index for place in self._pairs for index in fit.products.pairs[place]}
        scores = fitted.design.scores
        self._real = _End(
            {index: (fitted.design.term_basis(index), layer.rows) for index in self._indices},
            {index: scores[index].take(layer.rows, axis=1) for index in paired},
            (),
        )
        self._ends = [self._end(moves) for moves in (layer.before, layer.after)]

    def _end(self, moves: Sequence[Move]) -> _End:
        bases, scores = dict(self._real.bases), dict(self._real.scores)
        by_position = {move.axis.column.position: move for move in moves}
        for index in self._indices:
            term = self._fitted.design.terms[index]
            if (move := by_position.get(term.column.position)) is not None:
                basis = term.basis(move.axis.points)
                bases[index] = basis, move.index
                if index in scores:
                    scores[index] = (basis @ self._fitted.fit.products.tables[index]).T.take(
                        move.index, axis=1
                    )
        return _End(bases, scores, moves)

    def _own_margin(self, end: _End) -> Floats:
        fit, design, rows = self._fitted.fit, self._fitted.design.main, self._layer.rows
        margin = np.zeros(len(rows))
        for index, (basis, points) in end.bases.items():
            at_points = basis @ (design.terms[index].transform @ fit.coefficients[design.spans[index]])
            margin += at_points.take(points)
        for place in self._pairs:
            own = fit.coefficients[design.size :][fit.products.spans[place]]
            add_margins(*(end.scores[index] for index in fit.products.pairs[place]), own, margin)
        if not fit.trees.uses(self._coded):
            return margin
        codes = self._fitted.codes.take(rows, axis=0)
        for move in end.moves:
            for place in self._coded:
                if fit.coders[place].column.position == move.axis.column.position:
                    codes[:, place] = fit.coders[place](move.axis.points)[move.index]
        return margin + fit.trees.predict(codes, self._folds, self._coded)

    @cached_property
    def real_margin(self) -> Floats:
        """The part that the moves can change."""
        return self._own_margin(self._real)

    @cached_property
    def margins(self) -> list[Floats]:
        rest = self._fitted.margin[self._layer.rows] - self.real_margin
        # On a log link, one row moved far off the data would outweigh all the others.
        fit = self._fitted.fit
        most = fit.limits[1] + 1 if fit.link == "log" else np.inf
        return [np.minimum(rest + self._own_margin(end), most) for end in self._ends]

    def _own_gradient(self, end: _End, factors: Floats, n_cells: int) -> Floats:
        """Cells x the coefficients of `_own`."""
        products, terms = self._fitted.fit.products, self._fitted.design.terms
        cells, parts = self._layer.cells.astype(np.intp, copy=False), [np.empty((n_cells, 0))]
        for index, (basis, points) in end.bases.items():
            parts.append(mixed_rows(basis, points, factors, cells, n_cells) @ terms[index].transform)
        for place in self._pairs:
            first, second = (end.scores[index] for index in products.pairs[place])
            totals = np.zeros((len(first) * len(second), n_cells))
            add_by_cell(first, second, factors, cells, totals)
            parts.append(totals.T)
        return np.hstack(parts)

    def add_gradient(self, total: Floats, coefficients: Ints, factors: tuple[Floats, Floats]) -> None:
        """Add to `total` (cells x `coefficients`) the design at each end, times that end's factors."""
        layer, n_cells = self._layer, len(total)
        own: Any = sum(self._own_gradient(*own, n_cells) for own in zip(self._ends, factors, strict=True))
        if len(coefficients) == len(self._own):
            total[:, np.argsort(coefficients)] += own[:, np.argsort(self._own)]
            return
        whole = self._fitted.design.mixed(layer.rows, factors[0] + factors[1], layer.cells, n_cells)
        whole[:, self._own] = own
        total += whole
