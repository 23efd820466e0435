"""What lines and products lack: any function of all the columns, under a Matérn 3/2 prior.

Each column has a length scale, chosen by marginal likelihood. The process enters the design through its
values at a few hundred rows (Nyström), so sums over blocks still merge.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, optimize

from effectlens._data.columns import CategoryColumn
from effectlens._data.grids import sorted_finite
from effectlens._fitting.design import Design
from effectlens._fitting.fit import AdditiveFit
from effectlens._fitting.matern import likeness, matern, squared_distances
from effectlens._fitting.penalised import inverse_from
from effectlens._fitting.terms import Term, tamed
from effectlens._moments import ratio
from effectlens._sampling import row_keys
from effectlens._types import Floats, Ints
from effectlens._yardsticks import FEW_VALUES, SEARCHED_COLUMNS, SMALL_SAMPLE

# For a small sample of rows: the centres, and the sets of rows whose likelihoods count, each as if alone.
_CENTRES, _DRAWS = 160, 3
_SETS, _SET_ROWS = 4, 160
# More rows can show finer detail, so both grow with this power of them.
_GROWTH = 0.17
_STEPS, _JITTER = 20, 1e-4
# The prior of the log of a column's inverse length scale, in SDs of the column.
_USUAL_RATE, _RATE_SD = 0.4, 1.0


@dataclass(frozen=True)
class Kernel:
    # By the index of a term: basis functions x coordinates, in length scales.
    tables: Mapping[int, Floats]
    # Centres x coordinates, and centres x features.
    centres: Floats
    whitening: Floats
    # Of the process, on the link; and the share of it that the features miss in a new row.
    variance: float = 0.0
    missed: float = 0.0

    @property
    def size(self) -> int:
        return self.whitening.shape[1]

    @cached_property
    def spans(self) -> dict[int, slice]:
        """Each term's coordinates."""
        stops = np.cumsum([table.shape[1] for table in self.tables.values()], dtype=np.intp)
        return {
            index: slice(stop - table.shape[1], stop)
            for (index, table), stop in zip(self.tables.items(), stops, strict=True)
        }

    def places(self, design: Design) -> Floats:
        """Rows x coordinates."""
        parts = (design.term_basis(index) @ table for index, table in self.tables.items())
        return np.hstack([np.empty((design.block.n_rows, 0)), *parts])

    def features(self, places: Floats) -> Floats:
        """Rows x features, whose coefficients are independent."""
        return likeness(places, self.centres) @ self.whitening

    def near_moved(self, squares: Floats, rows: Ints, coordinates: Ints, old: Floats, new: Floats) -> Floats:
        """Rows x centres: the likeness of some of the rows of `squares`, with a few coordinates changed."""
        change = np.column_stack([2 * (old - new), (new**2 - old**2).sum(axis=1)]).astype(np.float32)
        across = np.vstack([self.centres[:, coordinates].T, np.ones(len(self.centres))]).astype(np.float32)
        return matern(change @ across, squares, rows.astype(np.intp, copy=False))


NO_KERNEL = Kernel({}, np.empty((0, 0)), np.empty((0, 0)))


def learn_kernel(
    additive: AdditiveFit, amplitudes: Floats, shared: Callable[[Ints], Floats] | None, people: Ints | None
) -> Kernel:
    """Beside an additive fit, whose terms have these SDs.

    `shared` gives the correlation of some rows' errors where they are not independent, so that the process
    does not take that for a signal. Of `people` who have one target in all their rows, one row each counts.
    """
    design, weights = additive.design, additive.information
    chosen = np.sort(np.argsort(-amplitudes, kind="stable")[:SEARCHED_COLUMNS]).tolist()
    usable = np.flatnonzero(weights > 1e-3 * weights.mean())
    residuals = additive.pearson_residuals
    # A few wild rows must not set the scales.
    residuals = residuals.clip(*np.quantile(residuals[usable], [0.005, 0.995]))
    unit = np.sqrt(np.mean(residuals[usable] ** 2) / weights[usable].mean())
    if len(chosen) < 2 or not unit > 0:
        return NO_KERNEL
    tables = {index: _coordinates(design.terms[index], design) for index in chosen}
    places = Kernel(tables, np.empty(0), np.empty(0)).places(design)
    owners = np.repeat(np.arange(len(tables)), [table.shape[1] for table in tables.values()])
    order = usable[np.argsort(row_keys(design.block.ids[usable], 0))]
    is_free = design.family_of == 0
    priors = np.where(
        is_free, np.mean(additive.coefficients[is_free][1:] ** 2), additive.noise / additive.penalty
    )

    def set_of(rows: Ints) -> _Set:
        terms = design.mixed(rows, np.ones(len(rows)), np.arange(len(rows)), len(rows))
        terms = (terms - terms.mean(axis=0)) * np.sqrt(priors) / unit
        target = (additive.margin[rows] + residuals[rows] / np.sqrt(weights[rows])) / unit
        noise = np.diag(weights[usable].mean() / weights[rows])
        parts = [noise, terms @ terms.T + 1, *([] if shared is None else [shared(rows)])]
        return _Set(places[rows], np.float32(target - target.mean()), np.array(parts, np.float32), owners)

    growth = (len(order) / SMALL_SAMPLE) ** _GROWTH
    apart = order if people is None else order[~pd.Index(people[order]).duplicated()]
    taken = apart[: int(_SETS * _SET_ROWS * max(growth, 1))]
    # A class tells less of its row's mean than a number does, so its sets are larger.
    count = min(_SETS, -(-len(taken) // _SET_ROWS)) / (2 if additive.link == "logit" else 1)
    sets = np.array_split(taken, int(np.ceil(count)))
    relevance = np.sqrt(ratio(amplitudes[chosen], amplitudes.max())).clip(0.3)
    rates, variance = _most_likely(list(map(set_of, sets)), _USUAL_RATE * relevance)
    centres, left = _spread_centres(places[order[:SMALL_SAMPLE]] * rates[owners], int(_CENTRES * growth))
    values, vectors = linalg.eigh(likeness(centres, centres), check_finite=False, driver="evd")
    kept = values > 1e-5 * values[-1]
    # As for a new row: a centre counts with what the other centres miss of it.
    missed = float((left.sum() + np.sum(1 / (vectors**2 @ (1 / (values + _JITTER))))) / len(left))
    scaled = {index: table * rate for (index, table), rate in zip(tables.items(), rates, strict=True)}
    return Kernel(scaled, centres, vectors[:, kept] / np.sqrt(values[kept]), variance * unit**2, missed)


def _spread_centres(places: Floats, count: int) -> tuple[Floats, Floats]:
    """With the share of the process that they miss in each row.

    Each draw favours the rows that the earlier centres hold least, so that rare kinds of row get some.
    """
    rng, left = np.random.default_rng(0), np.ones(len(places))
    chosen, features = list[int](), np.empty((0, len(places)))
    for _ in range(_DRAWS):
        drawn = np.argsort(rng.exponential(size=len(places)) / left.clip(1e-9))[: count // _DRAWS]
        rest = likeness(places[drawn], places) - features[:, drawn].T @ features
        root = np.linalg.cholesky(rest[:, drawn] + _JITTER * np.eye(len(drawn)))
        features = np.vstack([features, further := np.linalg.inv(root) @ rest])
        chosen, left = [*chosen, *drawn], left - np.einsum("fr,fr->r", further, further)
    return np.unique(places[chosen], axis=0), left.clip(0)


def _coordinates(term: Term, design: Design) -> Floats:
    """Basis functions x coordinates, in which two rows are typically √2 apart."""
    size, points = len(term.knots) + 1, term.points(design.block)
    if isinstance(term.column, CategoryColumn) and not term.column.ordered:
        return np.eye(size)[:, : min(len(term.knots), FEW_VALUES)]
    ordered = sorted_finite(points)
    line, seen = tamed(term.knots, ordered), tamed(ordered, ordered)
    # A rare value would lie so far out that nothing else is near it.
    line = np.append((line - seen.mean()) / (max(seen.std(), np.ptp(line) / 8) or 1), 0)
    return np.column_stack([line, np.sqrt(2) * np.eye(size)[-1]])[:, : 2 - np.isfinite(points).all()]


@dataclass(frozen=True)
class _Set:
    """In single precision, which is twice as quick."""

    places: Floats
    target: Any
    # The covariances beside the process: of the noise, of the additive terms, and perhaps of shared errors.
    parts: Any
    # For each coordinate, its column.
    owners: Ints

    def loss(self, rates: Floats, variances: Floats) -> tuple[float, Floats]:
        """Minus the log likelihood, and its gradient in the logs. The first variance is the process's."""
        places, size = (self.places * rates[self.owners]).astype(np.float32), len(self.target)
        process = squared_distances(places, places)
        np.sqrt(np.abs(process, out=process), out=process)
        decay = np.exp(np.float32(np.log(variances[0])) - np.minimum(process, 30, out=process))
        process += 1
        process *= decay
        flat = self.parts.reshape(len(self.parts), -1)
        matrix = (variances[1:].astype(np.float32) @ flat).reshape(size, size)
        matrix += process
        matrix.ravel()[:: size + 1] *= 1 + _JITTER
        root, fault = linalg.lapack.spotrf(matrix.T, overwrite_a=True)
        if fault:
            return 1e12, np.zeros(len(rates) + len(variances))
        solved = linalg.lapack.spotrs(root, self.target)[0]
        value = float(np.log(root.diagonal(), dtype=float).sum() + self.target @ solved / 2)
        # One half of the inverse less the outer product of `solved`; the other half is 0.
        half = linalg.blas.ssyr(-1.0, solved, a=inverse_from(root), overwrite_a=True).T
        np.einsum("ii->i", half)[:] /= 2
        by_variance = np.append(np.vdot(half, process), variances[1:] * (flat @ half.ravel()))
        half *= decay
        ones = np.ones(size, np.float32)
        spread = (ones @ half + half @ ones) @ places**2 - 2 * ones @ (places * (half @ places))
        return value, np.append(-np.bincount(self.owners, spread), by_variance)


def _most_likely(sets: Sequence[_Set], usual: Floats) -> tuple[Floats, float]:
    """Each column's rate, and the variance of the process."""
    count, parts = len(usual), 1 + len(sets[0].parts)
    start = np.log(np.append(usual, [1.5, 0.7, 0.7, 0.3][:parts]))
    pulls = np.append(np.ones(count), [0.25, 0, 1, 0.25][:parts]) / _RATE_SD**2

    def loss(logs: Floats) -> tuple[float, Floats]:
        rates, variances = np.exp(logs[:count]), np.exp(logs[count:])
        values, gradients = zip(*(rows.loss(rates, variances) for rows in sets), strict=True)
        return sum(values) + pulls @ (logs - start) ** 2 / 2, sum(gradients) + pulls * (logs - start)

    bounds = [(-6, 3)] * count + [(-8, 6), (-4, 1), (-4, 1), (-8, 1)][:parts]
    options = {"maxfun": _STEPS, "maxiter": _STEPS, "ftol": 1e-3, "maxls": 5}
    logs = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return np.exp(logs[:count]), float(np.exp(logs[count]))
