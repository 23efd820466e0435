"""A layer's rows at both ends of their moves. Only the parts of the fit that change are redone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from effectlens._answers.data.fitted_rows import FittedRows
from effectlens._data.plan import Axis
from effectlens._data.units import FOLDS
from effectlens._engines.engine import Move
from effectlens._fitting.full_design import FullDesign
from effectlens._fitting.gram import mixed_rows
from effectlens._fitting.matern import add_ends
from effectlens._fitting.product_kernels import add_by_cell, add_margins
from effectlens._fitting.trees import Codes
from effectlens._questions.paths import Layer
from effectlens._types import Bools, Floats, Ints


class Reach:
    """The parts of a design that some columns enter."""

    def __init__(self, design: FullDesign, positions: Sequence[int]) -> None:
        main, products = design.main, design.products
        self.terms = [at for at, term in enumerate(design.terms) if term.column.position in positions]
        self.pairs = [at for at, pair in enumerate(products.pairs) if set(pair) & set(self.terms)]
        self.in_kernel = [at for at in self.terms if at in design.kernel.tables]
        every = np.arange(max(design.size, design.places.shape[1]))
        spans = [every[main.spans[index]] for index in self.terms]
        spans += [main.size + every[products.spans[place]] for place in self.pairs]
        spans += [every[design.kernel_span]] * bool(self.in_kernel)
        moved = (every[design.kernel.spans[index]] for index in self.in_kernel)
        self.coordinates: Ints = np.concatenate([np.empty(0, np.intp), *moved])
        self.coefficients: Ints = np.concatenate([np.empty(0, np.intp), *spans])


@dataclass(frozen=True)
class End:
    """The first two fields are by the index of a term."""

    # For each term that the layer moves: its basis at some points, and which of them each row is at.
    bases: dict[int, tuple[sparse.csr_array, Ints]]
    # Scores x rows, for the terms of the pairs that those are in.
    scores: dict[int, Floats]
    moves: Sequence[Move]
    # Rows x the kernel's coordinates that move, and rows x its centres; None if it has none of the columns.
    places: Floats | None = None
    near: Floats | None = None


class Moved:
    def __init__(self, fitted: FittedRows, layer: Layer) -> None:
        self._fitted, self._layer, self._folds = fitted, layer, fitted.folds[layer.rows]
        design, fit = fitted.design, fitted.fit
        positions = [move.axis.column.position for move in layer.after]
        self._reach = Reach(design, positions)
        self._coded = [place for place, coder in enumerate(fit.coders) if coder.column.position in positions]
        self._trees = fit.rival.on(self._coded), fit.trees.on(self._coded)
        paired = {index for place in self._reach.pairs for index in design.products.pairs[place]}
        self._on_axes: dict[tuple[int, Axis], sparse.csr_array] = {}
        self._real = End(
            {index: (design.term_basis(index), layer.rows) for index in self._reach.terms},
            {index: design.scores[index].take(layer.rows, axis=1) for index in paired},
            (),
        )

    @cached_property
    def ends(self) -> list[End]:
        return [self._end(moves) for moves in (self._layer.before, self._layer.after)]

    @cached_property
    def _real_places(self) -> Floats:
        design = self._fitted.design
        parts = (design.places[:, design.kernel.spans[index]] for index in self._reach.in_kernel)
        return np.hstack([design.places[:, :0], *parts]).take(self._layer.rows, axis=0)

    def _end(self, moves: Sequence[Move]) -> End:
        design, kernel = self._fitted.design, self._fitted.design.kernel
        bases, scores = dict(self._real.bases), dict(self._real.scores)
        rows, coordinates = self._layer.rows, self._reach.coordinates
        places = self._real_places.copy()
        by_position = {move.axis.column.position: move for move in moves}
        for index in self._reach.terms:
            if (move := by_position.get(design.terms[index].column.position)) is not None:
                if (basis := self._on_axes.get(key := (index, move.axis))) is None:
                    basis = self._on_axes[key] = design.terms[index].basis(move.axis.points)
                bases[index] = basis, move.index
                if index in scores:
                    scores[index] = (basis @ design.products.tables[index]).T.take(move.index, axis=1)
                if index in kernel.tables:
                    first, table = coordinates.searchsorted(kernel.spans[index].start), kernel.tables[index]
                    places[:, first : first + table.shape[1]] = (basis @ table)[move.index]
        if not self._reach.in_kernel:
            return End(bases, scores, moves)
        near = kernel.near_moved(self._fitted.squares, rows, coordinates, self._real_places, places)
        return End(bases, scores, moves, places, near)

    def places(self, kept: Bools) -> list[Floats] | None:
        """For each end: some of the rows x all the kernel's coordinates."""
        if not self._reach.in_kernel:
            return None
        whole = [self._fitted.design.places[self._layer.rows[kept]] for _ in self.ends]
        for places, end in zip(whole, self.ends, strict=True):
            assert end.places is not None
            places[:, self._reach.coordinates] = end.places[kept]
        return whole

    def _margin(self, end: End, *, held_out: bool = False) -> Floats:
        """3 x rows: what the moves can change of the smooth part, the rival and the other trees."""
        fitted, design, rows = self._fitted, self._fitted.design, self._layer.rows
        smooth, margin = fitted.by_fold if held_out else fitted.whole, np.zeros(len(rows))
        fits = smooth.fits.take(rows)
        for index, (basis, points) in end.bases.items():
            margin += (basis @ (design.terms[index].transform @ smooth.coefficients[design.spans[index]]))[
                points, fits
            ]
        for place in self._reach.pairs:
            factors = smooth.coefficients[design.main.size :][design.products.spans[place]]
            add_margins(*(end.scores[index] for index in design.products.pairs[place]), factors, fits, margin)
        if end.near is not None:
            margin += (end.near @ smooth.of_centres)[np.arange(len(rows)), fits]
        elif self._reach.in_kernel:
            margin += smooth.of_kernel[rows]
        return np.vstack([margin, self._of_trees(end)])

    @cached_property
    def _by_fold(self) -> list[tuple[Ints, Codes]]:
        """The places of each fold's rows in the layer, and columns x those rows."""
        members = (np.flatnonzero(self._folds == fold) for fold in range(FOLDS))
        return [(at, self._fitted.codes.take(self._layer.rows[at], axis=0).T.copy()) for at in members]

    def _of_trees(self, end: End) -> Floats:
        coders, totals = self._fitted.fit.coders, np.zeros((2, len(self._folds)))
        if not any(trees.values.size for trees in self._trees):
            return totals
        changed = [
            (place, coders[place](move.axis.points)[move.index])
            for move in end.moves
            for place in self._coded
            if coders[place].column.position == move.axis.column.position
        ]
        for fold, (members, real) in enumerate(self._by_fold):
            columns = real.copy()
            for place, codes in changed:
                columns[place] = codes[members]
            for total, trees in zip(totals, self._trees, strict=True):
                total[members] = trees.of_columns(columns, fold)
        return totals

    @cached_property
    def real_margin(self) -> Floats:
        return self._margin(self._real)

    @cached_property
    def _changes(self) -> list[Floats]:
        return [self._margin(end) - self.real_margin for end in self.ends]

    @property
    def margins(self) -> list[Floats]:
        real = self._fitted.margin[self._layer.rows]
        return [np.minimum(real + change.sum(axis=0), self._fitted.fit.highest) for change in self._changes]

    @property
    def disagreements(self) -> Floats:
        """Ends x rows."""
        real = self._fitted.disagreement[self._layer.rows]
        return np.array([real + self._fitted.fit.disagreement(*change[:2]) for change in self._changes])

    def held_out_change(self) -> Floats:
        """From each real row to its later end, under the coefficients that were fitted without it."""
        later, real = (self._margin(end, held_out=True) for end in (self._end(self._layer.after), self._real))
        return (later - real).sum(axis=0)

    def _gradient(self, end: End, factors: Floats, n_cells: int) -> Floats:
        """Cells x the coefficients that the moves reach, but the kernel's."""
        design = self._fitted.design
        cells, parts = self._layer.cells.astype(np.intp, copy=False), [np.empty((n_cells, 0))]
        for index, (basis, points) in end.bases.items():
            by_function = mixed_rows(basis, points, factors, cells, n_cells)
            parts.append(by_function @ design.terms[index].transposed.T)
        for place in self._reach.pairs:
            first, second = (end.scores[index] for index in design.products.pairs[place])
            totals = np.zeros((len(first) * len(second), n_cells))
            add_by_cell(first, second, factors, cells, totals)
            parts.append(totals.T)
        return np.hstack(parts)

    def add_gradient(self, total: Floats, coefficients: Ints, factors: Sequence[Floats]) -> None:
        """Add to `total` (cells x `coefficients`) the design at each end, times that end's factors."""
        layer, n_cells, reached = self._layer, len(total), self._reach.coefficients
        ends = list(zip(self.ends, factors, strict=True))
        changed: Any = sum(self._gradient(end, by_row, n_cells) for end, by_row in ends)
        if self._reach.in_kernel:
            cells, places = np.unique(layer.cells, return_inverse=True)
            near = np.zeros((len(cells), len(self._fitted.design.kernel.centres)))
            add_ends(*(end.near for end in self.ends), np.array(factors), places, near)
            whitening = self._fitted.design.kernel.whitening
            changed = np.hstack([changed, np.zeros((n_cells, whitening.shape[1]))])
            changed[cells, -whitening.shape[1] :] = near @ whitening
        if len(coefficients) < self._fitted.design.size or len(coefficients) == len(reached):
            order = np.argsort(coefficients)
            total[:, order[coefficients[order].searchsorted(reached)]] += changed
            return
        whole = self._fitted.design.mixed(layer.rows, factors[0] + factors[1], layer.cells, n_cells)
        whole[:, reached] = changed
        total += whole
