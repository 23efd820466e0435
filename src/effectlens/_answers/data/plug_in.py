"""Step 2: the fit's own effect in each cell of a path, and how that depends on its coefficients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._answers.data.courses import course_errors
from effectlens._answers.data.fitted_rows import FittedRows, deviations, stacked
from effectlens._answers.data.moved import Moved, Reach
from effectlens._answers.data.remainder import Remainder
from effectlens._data.block import Block
from effectlens._fitting.fit import inverse_link
from effectlens._fitting.mean_fit import MeanFit
from effectlens._moments import ratio
from effectlens._questions.kinds import cell_values, derivatives_of, terms_of
from effectlens._questions.paths import Layer, LevelPath, NumberPath, Path
from effectlens._sampling import row_keys
from effectlens._types import Bools, ContrastKind, Floats, Ints

# The fit's effects vary little beside the noise. So a sample of the rows gives their mean, with so many
# from every cell, and with so many for each row at a level's thinner end; its error is counted.
MOVED_ROWS, _CELL_ROWS, _PER_THIN_ROW = 15_000, 300, 20
_BATCHES, _LAYER_ROWS = 40, 6000


@dataclass(frozen=True)
class PlugIn:
    # Of the path's first column.
    position: int
    # By cell; for ratios, their logs.
    values: Floats
    # Cells x `coefficients`.
    gradient: Floats
    coefficients: Ints
    # Batches x cells.
    from_rows: Floats
    # Cells x cells: the covariance of what the kernel's centres miss, for a process of variance 1.
    remainder: Floats
    # By cell: between the smooth part and its rival.
    disagreement: Floats
    # Which of the fit's propensities are this path's, and cells x those: the gradient in their coefficients.
    propensities: Ints
    by_propensity: Floats
    # By cell: 1 over the number of cells that its rows make.
    shares: Floats


def sampling_rates(path: Path, rows: Block) -> Floats:
    """By cell: the share of its rows that move."""
    sizes = np.zeros(path.n_cells)
    if isinstance(path, LevelPath):
        counts = np.bincount(np.nan_to_num(rows.points(path.column), nan=-1).astype(np.intp) + 1)[1:]
        ends = np.append(counts, 0)[np.minimum(path.pairs.astype(np.intp), len(counts))]
        sizes = ends.sum(axis=1)
        most = np.maximum(_CELL_ROWS, _PER_THIN_ROW * ends.min(axis=1))
        # The commonest level's rows would move to every other.
        share = min(MOVED_ROWS, 2 * rows.n_rows) / max(
            counts.sum() + counts.max(initial=0) * (np.count_nonzero(counts) - 2), 1
        )
        return ratio(np.minimum(most, np.maximum(_CELL_ROWS, sizes * share)), sizes, 1.0).clip(max=1)
    for layer in replace(path, joint=None).layers(rows) if rows.n_rows > MOVED_ROWS else ():
        sizes += np.bincount(layer.cells, layer.shares, path.n_cells)
    return np.maximum(ratio(_CELL_ROWS, sizes, 1.0), MOVED_ROWS / rows.n_rows).clip(max=1)


def sampled_layers(path: Path, rates: Floats, rows: Block, seed: int) -> Iterator[Layer]:
    """Each takes a fixed time and memory for every row, so small ones are joined and large ones cut."""
    keys, waiting = row_keys(rows.ids, seed), list[Layer]()
    for layer in path.layers(rows):
        kept = np.flatnonzero(keys[layer.rows] < rates[layer.cells])
        for part in np.array_split(kept, 1 + len(kept) // _LAYER_ROWS) if len(kept) else ():
            is_full = sum(len(each.rows) for each in waiting) + len(part) > _LAYER_ROWS
            if waiting and (is_full or not layer.shares_axes_with(waiting[0])):
                yield Layer.joined(waiting)
                waiting = []
            waiting.append(layer if len(part) == len(layer.rows) else layer.among(part))
    if waiting:
        yield Layer.joined(waiting)


def plug_in(
    fitted: FittedRows, path: Path, layers: Sequence[Layer], known: Bools, kind: ContrastKind, on_link: bool
) -> PlugIn:
    """Rows that are not `known` count only in a cell that has no others."""
    fit, design, n_cells = fitted.fit, fitted.design, path.n_cells
    sizes = [min(size, _BATCHES) for size in fitted.units.sizes]
    # In a difference of margins, the coefficients that the moves do not reach cancel.
    cancels = kind == "difference" and (on_link or (fit.link == "identity" and fit.back is None))
    reach = Reach(design, positions := [column.position for column in path.columns])
    coefficients = reach.coefficients if cancels else np.arange(design.size)
    terms = np.zeros((2, sum(sizes) * n_cells))
    gradients = np.zeros((1 if kind == "difference" else 2, n_cells, len(coefficients)))
    remainder, lent = Remainder(design.kernel, path, layers, fitted.block), []
    held = np.flatnonzero([[position] == positions for position, _ in fit.propensities])
    # The disagreement, and then each propensity.
    by_function = np.zeros((len(gradients), 1 + len(held), n_cells))
    # A difference within absorbed levels is that of the levels in which the feature varies. So is its base.
    shares = np.maximum(known, 1e-9) * (fitted.shares_within(path.columns[0]) if kind == "ratio" else 1)
    of_courses = np.empty((0, n_cells))
    if isinstance(path, NumberPath) and path.joint and path.joint.segments and path.n_steps:
        of_courses = course_errors(fitted, path, known, kind, sizes, lambda at: on_scale(fit, at, on_link)[0])
    for layer in layers:
        moved, weights = Moved(fitted, layer), layer.weights(fitted.block) * shares[layer.rows]
        (before, slope_before), (after, slope_after) = (on_scale(fit, end, on_link) for end in moved.margins)
        batch, rows = stacked(fitted.batches, sizes, layer.rows)
        for total, term in zip(terms, terms_of(kind, before, after), strict=True):
            total += np.bincount(batch * n_cells + layer.cells[rows], (weights * term)[rows], len(total))
        if layer.lends_after is not None:
            slopes = np.where(layer.lends_after, slope_after, slope_before)
            lent.append(
                (layer.rows, 2 * layer.cells + layer.lends_after, weights, slopes, moved.real_margin.sum(0))
            )
        factors = np.array(
            [
                (of_before * slope_before, of_after * slope_after)
                for of_before, of_after in derivatives_of(kind, before, after)
            ]
        )
        functions = [moved.disagreements, *fitted.propensities[np.ix_(layer.rows, held)].T]
        for total, sums, by_end in zip(gradients, by_function, factors * weights, strict=True):
            moved.add_gradient(total, coefficients, by_end)
            sums += [np.bincount(layer.cells, (by_end * each).sum(axis=0), n_cells) for each in functions]
        remainder.add(layer, moved, weights, factors)
    if lent:
        real, ends, *rest = map(np.concatenate, zip(*lent, strict=True))
        batch, rows = stacked(fitted.batches, sizes, real)
        errors = _lenders_errors(n_cells, ends, *rest)
        terms[0] += np.bincount(batch * n_cells + ends[rows] // 2, errors[rows], len(terms[0]))
    numerators, denominators = terms.reshape(2, sum(sizes), n_cells)
    numerator, denominator = (part[: sizes[0]].sum(axis=0) for part in (numerators, denominators))
    values = cell_values(kind, numerator, denominator)
    # The derivative of each cell's value in its numerator and, for a ratio, its denominator.
    scales = (
        [ratio(1.0, denominator)]
        if kind == "difference"
        else [ratio(1.0, numerator), -ratio(1.0, denominator)]
    )
    by_sum = np.array(scales) * np.isfinite(values)
    of_functions = np.einsum("sc,sfc->cf", by_sum, by_function)
    from_rows = np.vstack([deviations(numerators, denominators, sizes) * by_sum[0], of_courses])
    return PlugIn(
        positions[0],
        values,
        np.einsum("sc,scp->cp", by_sum, gradients),
        coefficients,
        from_rows / np.sqrt(fitted.units.crowding),
        remainder.covariance(by_sum),
        of_functions[:, 0],
        held,
        of_functions[:, 1:],
        path.shares if isinstance(path, NumberPath) else np.ones(n_cells),
    )


def on_scale(fit: MeanFit, margin: Floats, on_link: bool) -> tuple[Floats, Floats]:
    """The fit in the target's units or on its link, and its derivative in the margin."""
    if on_link:
        return margin, np.ones_like(margin)
    mean, slope = inverse_link(fit.link, margin)
    mean, slope = fit.offset + fit.unit * mean, fit.unit * slope
    return (mean, slope) if fit.back is None else (fit.back.inverse(mean), fit.back.slope(mean) * slope)


def _lenders_errors(n_cells: int, ends: Ints, weights: Floats, slopes: Floats, margins: Floats) -> Floats:
    """Each row's part in the error of its level's mean, which the rows that borrow from it all share.

    They add up to 0, so they widen a cell's interval and leave its value. `ends` is two to a cell.
    """
    totals, slope, mean = (np.bincount(ends, weights * part, 2 * n_cells) for part in (1, slopes, margins))
    both = totals.reshape(-1, 2).sum(axis=1, keepdims=True) * [-1, 1]
    return weights * (margins - ratio(mean, totals)[ends]) * ratio(slope * both.ravel(), totals**2)[ends]
