"""Finding the rule on another column that best explains why rows' local effects differ.

Only rows that take the same step of the feature are compared, so a column that is merely correlated with it
explains nothing. The search is cross-validated, but that is not enough: a model's own noise is fixed, so it
recurs on held-out rows and is significant. A split must also part the two sides' curves, by more than the
model's roughness would, and by enough to matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._analysis.regions.cells import Cells, cut_column
from effectlens._analysis.regions.screen import Screen
from effectlens._data.columns import Column
from effectlens._data.plan import FeaturePlan
from effectlens._moments import Moments, ratio
from effectlens._problem.study import Study
from effectlens._sampling import row_keys
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import ROWS_FOR_FIT, ROWS_FOR_MEAN

_FOLDS = 4
# In standard errors, which run low because the folds share their rows.
_LEAST_Z = 5.0
_MARGIN = 2.5
# The gap between the sides' curves, as a share of the standard deviation of the predictions, and of how
# far a row's curve would drift if the spread that is left were noise.
_LEAST_GAP = 0.05
_LEAST_GAP_TO_DRIFT = 0.4
# Each side holds this share of the weight of all rows, and this many local effects.
_LEAST_SHARE = 0.04
_LONGEST_STEP = 2.0
_MOST_STRETCHES = 10


@dataclass(frozen=True)
class Changes:
    """Local effects, one entry for each step that a row takes, in standard deviations of the prediction."""

    rows: Ints
    steps: Ints
    values: Floats
    weights: Floats
    n_steps: int
    # For a number, each step's length. The steps between levels have none.
    lengths: Floats | None

    def where(self, chosen: Bools) -> "Changes":
        """The entries of the chosen rows, less the mean of each step among them."""
        kept = np.flatnonzero(chosen[self.rows])
        steps, values, weights = self.steps[kept], self.values[kept], self.weights[kept]
        mean = Moments.of(values, steps, (self.n_steps,), weights).mean
        return replace(self, rows=self.rows[kept], steps=steps, values=values - mean[steps], weights=weights)

    @property
    def spread(self) -> float:
        return float(self.weights @ (self.values**2).sum(axis=1))

    def deviations(self, marked: Bools) -> Floats:
        """For each entry: 1 if its row is marked, less the marked share of its step."""
        weight = self.table(marked.astype(np.intp), 2)[0]
        return marked[self.rows] - ratio(weight[:, 1], weight.sum(axis=1))[self.steps]

    def table(self, cells: Ints, size: int) -> tuple[Floats, Floats]:
        """By step and by the rows' cell: the weight, and the weighted sum of each output."""
        index = self.steps * size + cells[self.rows]
        terms = (self.weights, *(self.values.T * self.weights))
        sums = np.stack([np.bincount(index, term, self.n_steps * size) for term in terms], axis=-1)
        table = sums.reshape(self.n_steps, size, -1).astype(float)
        return table[..., 0], table[..., 1:]


@dataclass(frozen=True)
class Split:
    cells: Cells
    # The cells of one side.
    lower: Bools
    # The spread that it removes from the rows that it was found on.
    gain: float

    @property
    def lower_rows(self) -> Bools:
        return self.lower[self.cells.of_rows]


class SplitSearch:
    """The candidate columns of a study's rows. Build it once, and use it for every feature."""

    def __init__(self, study: Study, predictions: Floats) -> None:
        block = study.rows
        self.weights = (
            np.ones(block.n_rows) if block.weights is None else block.weights / block.weights.mean()
        )
        candidates = [cut_column(column, block.points(column)) for column in study.columns.usable()[0]]
        self._screen = Screen(candidates, self.weights)
        self._folds = (row_keys(block.ids, study.options.second_seed) * _FOLDS).astype(np.intp)
        variance = np.average((predictions - np.average(predictions, 0, self.weights)) ** 2, 0, self.weights)
        # The floor keeps rounding in a constant prediction from looking like an effect.
        self._unit = np.sqrt(variance) + 1e-14 * np.abs(predictions).max(axis=0)

    def strongest(self, plan: FeaturePlan, bins: Ints, changes: Sequence[Floats]) -> Column | None:
        """From `local_effects` of the study's rows: the column to group by."""
        split = self.split(plan, self.changes(plan, bins, changes), np.ones(len(bins), bool))
        return None if split is None else split.cells.column

    def changes(self, plan: FeaturePlan, bins: Ints, changes: Sequence[Floats]) -> Changes:
        n_steps = max(len(plan.edges) - 1, 0)
        steps = np.concatenate([bins - 1, bins]) if plan.is_category else bins
        taken = np.flatnonzero((steps >= 0) & (steps < n_steps))
        values = ratio(np.concatenate(changes)[taken], self._unit)
        lengths = None
        if n_steps and not plan.is_category:
            # The long step across a thin tail would outweigh all the others, so only a part of it counts.
            widths = np.diff(plan.edges) / np.median(np.diff(plan.edges))
            lengths = np.minimum(widths, _LONGEST_STEP)
            values *= (lengths / widths)[steps[taken], None]
        rows = taken % len(bins)
        return Changes(rows, steps[taken], values, self.weights[rows], n_steps, lengths)

    def split(self, plan: FeaturePlan, changes: Changes, rows: Bools) -> Split | None:
        """The best split of the chosen rows, if it holds."""
        if not changes.n_steps:
            return None
        inside, total = changes.where(rows), float(changes.weights.sum())
        stretches = _stretches(inside)

        def search(among: Changes, least: float) -> Split | None:
            splits = [
                _best_split(among, cells, stretches, least)
                for cells in self._screen.promising(among.rows, *_stretch_terms(among, stretches))
                if cells.column.position != plan.column.position
            ]
            return max(
                (split for split in splits if split.gain > 0), key=lambda split: split.gain, default=None
            )

        if inside.spread <= 1e-18 * total or (split := search(inside, _LEAST_SHARE * total)) is None:
            return None
        contrast = _Contrast.of(inside, split.lower_rows, stretches)
        drift = np.sqrt(max(inside.spread - split.gain, 0) * _walk_variance(inside.n_steps))
        needed = max(_LEAST_GAP * np.sqrt(total), _LEAST_GAP_TO_DRIFT * drift)
        if contrast.gap() < needed:
            return None

        expected = np.zeros_like(inside.values)
        for fold in range(_FOLDS):
            training, entries = changes.where(rows & (self._folds != fold)), self._folds[inside.rows] == fold
            if found := search(training, _LEAST_SHARE * total * (1 - 1 / _FOLDS)):
                difference = _Contrast.of(training, found.lower_rows, stretches).difference[inside.steps]
                expected[entries] = (difference * inside.deviations(found.lower_rows)[:, None])[entries]
        recurring, error = _recurrence(inside, expected)
        removed = 1 - replace(inside, values=inside.values - expected).spread / inside.spread
        confirmed_gap = contrast.gap() * min(recurring - _MARGIN * error, 1)
        if recurring < _LEAST_Z * error or confirmed_gap < needed or removed <= 0:
            return None
        return split


def _stretches(changes: Changes) -> Floats:
    """Stretches x steps. Neighbouring steps share one difference in slope, so that their noise cancels."""
    if changes.lengths is None:
        return np.eye(changes.n_steps)
    count = min(changes.n_steps, _MOST_STRETCHES, max(1, len(changes.rows) // ROWS_FOR_FIT))
    return np.eye(count)[:, np.arange(changes.n_steps) * count // changes.n_steps] * changes.lengths


def _stretch_terms(changes: Changes, stretches: Floats) -> tuple[Ints, Floats]:
    """Each entry's stretch, and its part in that stretch's standardised difference in slope."""
    stretch, length = stretches.argmax(axis=0)[changes.steps], stretches.sum(axis=0)[changes.steps]
    size = np.sqrt(np.bincount(stretch, changes.weights * length**2))[stretch]
    return stretch, changes.values * ratio(changes.weights * length, size)[:, None]


def _overlap(lower: Floats, both: Floats) -> Floats:
    """How much weight a comparison of two sides has: none unless both occur."""
    overlap = ratio(lower * (both - lower), both)
    return np.where(overlap > 1e-9 * both, overlap, 0)


def _best_split(changes: Changes, cells: Cells, stretches: Floats, least: float) -> Split:
    weight, sums = changes.table(cells.of_rows, cells.size)
    counts = np.bincount(cells.of_rows[changes.rows], minlength=cells.size)
    pooled = np.tensordot(stretches, sums, 1)
    best, side = 0.0, np.zeros(cells.size, bool)
    for order in _orders(cells, stretches**2 @ weight, pooled):
        lower, n_lower = weight[:, order].cumsum(axis=1), counts[order].cumsum()
        overlap = stretches**2 @ _overlap(lower, lower[:, -1:])
        gain = ratio((pooled[:, order].cumsum(axis=1) ** 2).sum(axis=2), overlap).sum(axis=0)
        size = lower.sum(axis=0)
        gain[(np.minimum(size, size[-1] - size) < least)] = 0
        gain[np.minimum(n_lower, n_lower[-1] - n_lower) < ROWS_FOR_MEAN] = 0
        if gain.max() > best:
            best, side = float(gain.max()), order.argsort() <= gain.argmax()
    return Split(cells, side, best)


def _orders(cells: Cells, weight: Floats, sums: Floats) -> list[Ints]:
    """Orders of the cells, of which a side is a beginning. Missing values may join either end."""
    if cells.ordered:
        order = np.arange(cells.size)
        return [order, np.roll(order, 1)] if weight[:, -1].any() else [order]
    # Levels line up along the direction in which their effects differ most.
    scaled = ratio(sums, np.sqrt(weight)[..., None]).swapaxes(0, 1).reshape(cells.size, -1)
    direction = np.linalg.svd(scaled, full_matrices=False)[2][0]
    direction *= np.sign(direction[np.abs(direction).argmax()])
    return [np.argsort(ratio(scaled @ direction, np.sqrt(weight.sum(axis=0))), kind="stable")]


@dataclass(frozen=True)
class _Contrast:
    """For each step: how the two sides' local effects differ, and the weight of that comparison."""

    difference: Floats
    overlap: Floats

    @classmethod
    def of(cls, changes: Changes, lower: Bools, stretches: Floats) -> "_Contrast":
        weight, sums = changes.table(lower.astype(np.intp), 2)
        overlap = _overlap(weight[:, 1], weight.sum(axis=1))
        return cls(stretches.T @ ratio(stretches @ sums[:, 1], (stretches**2 @ overlap)[:, None]), overlap)

    def gap(self) -> float:
        """The root sum of squares, over the rows, between their side's curve and the common one."""
        weights = np.convolve(self.overlap, [0.5, 0.5])
        apart = np.pad(self.difference.cumsum(axis=0), ((1, 0), (0, 0)))
        apart -= ratio(weights @ apart, weights.sum())
        return float(np.sqrt((weights @ apart**2).sum()))


def _walk_variance(n_steps: int) -> float:
    """The variance about its own mean of a random walk whose steps have variance 1."""
    return n_steps * (n_steps + 2) / (6 * (n_steps + 1))


def _recurrence(changes: Changes, expected: Floats) -> tuple[float, float]:
    """How much of what other rows led one to expect is there: a regression slope and its standard error."""
    size = float(changes.weights @ (expected**2).sum(axis=1))
    if size == 0:
        return 0.0, np.inf
    slope = float(changes.weights @ (expected * changes.values).sum(axis=1)) / size
    scores = changes.weights * (expected * (changes.values - slope * expected)).sum(axis=1)
    return slope, float(np.linalg.norm(np.bincount(changes.rows, scores))) / size
