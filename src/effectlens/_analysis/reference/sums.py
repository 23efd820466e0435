"""Step 2, on every block of rows: the fit's own effects, and the sums that the correction needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from effectlens._analysis.additive.design import Design
from effectlens._analysis.additive.fit import inverse_link
from effectlens._analysis.reference.kinds import derivatives_of, terms_of
from effectlens._analysis.reference.mean_fit import FOLDS, MeanFit, codes_of
from effectlens._analysis.reference.paths import Layer, Path
from effectlens._analysis.reference.products import ProductDesign
from effectlens._engines.engine import Move
from effectlens._moments import MergedByField, Total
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
    # Batches x coefficients: the design times the weighted residuals.
    scores: Total
    # Each batch's share of the Gram matrix's first entry.
    information: Total
    # The rows, their squared weighted residuals, and the rows left out for a wild target.
    rows: Total
    squares: Total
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
    """One output's fit on a block, each row through the fold that did not see it."""

    def __init__(self, fit: MeanFit, main: Design, batches: Sequence[Ints], sizes: Sequence[int]) -> None:
        self.fit, self.block = fit, main.block
        self.design = ProductDesign(main, fit.products)
        self.batches, self.sizes, self.folds = batches, sizes, batches[0] % FOLDS
        self.codes = codes_of(fit.coders, self.block)
        smooth = self.design.times(fit.coefficients.T)[np.arange(self.block.n_rows), self.folds]
        self.margin = smooth.clip(*fit.limits) + fit.trees.predict(self.codes, self.folds)

    def residual_sums(self, y: Floats, usable: Bools, wild: Bools) -> ResidualSums:
        fit, block = self.fit, self.block
        weights = usable * (1.0 if block.weights is None else block.weights)
        mean, variance = inverse_link(fit.link, self.margin)
        gradient = weights * np.where(usable, (y - fit.offset) / fit.unit - mean, 0.0)
        batch, rows = self._stacked(self.sizes, np.arange(block.n_rows))
        by_batch = sparse.csr_array((gradient[rows], (batch, rows)), (sum(self.sizes), block.n_rows))
        return ResidualSums(
            Total(self.design.gram(weights * variance)),
            Total(self.design.mixed(by_batch)),
            Total(np.bincount(batch, (weights * variance)[rows], sum(self.sizes))),
            Total(int(usable.sum())),
            Total(gradient @ gradient),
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

    def path_sums(self, path: Path, layers: Sequence[Layer], kind: ContrastKind, on_link: bool) -> PathSums:
        sizes = [min(size, EFFECT_BATCHES) for size in self.sizes]
        coefficients = reached(self.fit, self.design.main, path, kind, on_link)
        terms = np.zeros((2, sum(sizes) * path.n_cells))
        gradients = np.zeros((1 if kind == "difference" else 2, path.n_cells, len(coefficients)))
        for layer in layers:
            moved, weights = _Moved(self, layer), layer.weights(self.block)
            (before, slope_before), (after, slope_after) = (self._on_scale(m, on_link) for m in moved.margins)
            batch, rows = self._stacked(sizes, layer.rows)
            for total, own in zip(terms, terms_of(kind, before, after), strict=True):
                total += np.bincount(
                    batch * path.n_cells + layer.cells[rows], (weights * own)[rows], len(total)
                )
            for total, (of_before, of_after) in zip(
                gradients, derivatives_of(kind, before, after), strict=True
            ):
                factors = (weights * of_before * slope_before, weights * of_after * slope_after)
                moved.add_gradient(total, coefficients, factors)
        return PathSums(Total(terms.reshape(2, sum(sizes), path.n_cells)), Total(gradients))

    def _on_scale(self, margin: Floats, on_link: bool) -> tuple[Floats, Floats]:
        """The fit in the target's units or on its link, and its derivative in the margin."""
        if on_link:
            return margin, np.ones_like(margin)
        mean, slope = inverse_link(self.fit.link, margin)
        mean, slope, back = self.fit.offset + self.fit.unit * mean, self.fit.unit * slope, self.fit.back
        return (mean, slope) if back is None else (back.inverse(mean), back.slope(mean) * slope)


def _neighbours(y: Floats, residuals: Floats) -> Floats:
    # Clipped, so that a few wild residuals neither make nor hide a run.
    limit = np.quantile(np.abs(residuals), 0.99) if len(residuals) else 0.0
    clipped, changes = residuals.clip(-limit, limit), np.diff(y)
    clipped = clipped - clipped.sum() / max(len(clipped), 1)
    return np.array([clipped[1:] @ clipped[:-1], clipped @ clipped, (changes > 0).sum(), (changes < 0).sum()])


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
        self._designs = [self._own_design(moves) for moves in (layer.before, layer.after)]

    def _own_design(self, moves: Sequence[Move]) -> Floats:
        """The design's columns that depend on the moved columns x rows."""
        fitted, rows, parts = self._fitted, self._layer.rows, []
        terms, products = fitted.design.terms, fitted.fit.products
        needed = {index for place in self._pairs for index in products.pairs[place]}
        scores = {index: fitted.design.scores[index][:, rows] for index in needed}
        by_position = {move.axis.column.position: move for move in moves}
        for index in self._indices:
            term = terms[index]
            if (move := by_position.get(term.column.position)) is None:
                parts.append(term.design(fitted.block.points(term.column)[rows]).T)
                continue
            parts.append(term.design(move.axis.points).T[:, move.index])
            if index in needed:
                scores[index] = products.scores(terms, index, move.axis.points)[:, move.index]
        return np.vstack([*parts, products.of(scores, self._pairs, len(rows))])

    def _own_margin(self, moves: Sequence[Move], design: Floats) -> Floats:
        fit, rows = self._fitted.fit, self._layer.rows
        margin = (fit.coefficients[:, self._own] @ design)[self._folds, np.arange(len(rows))]
        if not fit.trees.uses(self._coded):
            return margin
        codes = self._fitted.codes[rows]
        for move in moves:
            for place in self._coded:
                if fit.coders[place].column.position == move.axis.column.position:
                    codes[:, place] = fit.coders[place](move.axis.points)[move.index]
        return margin + fit.trees.predict(codes, self._folds, self._coded)

    @cached_property
    def margins(self) -> list[Floats]:
        layer = self._layer
        rest = self._fitted.margin[layer.rows] - self._own_margin((), self._own_design(()))
        ends = zip((layer.before, layer.after), self._designs, strict=True)
        return [rest + self._own_margin(moves, design) for moves, design in ends]

    def add_gradient(self, total: Floats, coefficients: Ints, factors: tuple[Floats, Floats]) -> None:
        """Add to `total` (cells x `coefficients`) the design at each end, times that end's factors."""
        layer, n_cells = self._layer, len(total)
        places = np.arange(len(layer.rows))
        own: Any = sum(
            sparse.csc_array((factor, layer.cells, np.arange(len(places) + 1)), (n_cells, len(places)))
            @ design.T
            for factor, design in zip(factors, self._designs, strict=True)
        )
        if len(coefficients) == len(self._own):
            total[:, np.argsort(coefficients)] += own[:, np.argsort(self._own)]
            return
        shape = (n_cells, self._fitted.block.n_rows)
        whole = self._fitted.design.mixed(sparse.csr_array((sum(factors), (layer.cells, layer.rows)), shape))
        whole[:, self._own] = own
        total += whole
