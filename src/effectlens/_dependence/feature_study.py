"""One feature predicted from the others: how well, by which of them, and where PD leaves the data."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from effectlens._data.columns import CategoryColumn
from effectlens._data.plan import FeaturePlan
from effectlens._dependence.extrapolation import off_data_by_level, off_data_by_value
from effectlens._dependence.residual_trees import explained_share, search_residuals
from effectlens._dependence.smoother import Smoother
from effectlens._fitting.trees import Codes
from effectlens._moments import ratio
from effectlens._types import Bools, Floats, Ints

# A partner explains this share of the dependence alone, or this much of the feature beyond the others.
_ALONE, _BEYOND = 0.5, 0.03
# A U-shaped relation leaves the mean unpredictable, but not the distance from the middle, by this much.
BY_DISTANCE = 0.05


def rank_shares(points: Floats, ordered: Floats) -> Floats:
    """Mid-ranks among the sorted values `ordered`, strictly between 0 and 1."""
    # Searching is several times as quick for values in order.
    values, places = np.unique(points, return_inverse=True)
    return (
        (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1)
        / (2 * len(ordered) + 2)
    )[places]


@dataclass(frozen=True)
class FeatureStudy:
    """Both methods return the strength, a score per column that is positive for partners, and which
    rows are off the data at each point of the grid.
    """

    smoother: Smoother
    codes: Codes
    seed: int
    # The real rows come first.
    real: Bools
    # Where trees could learn the values of some people or shops by heart: each row's.
    sets: Ints | None

    def values(self, points: Floats, plan: FeaturePlan, with_grid: bool) -> tuple[float, Floats, Bools]:
        ordered = np.sort(points[self.real])
        targets, on_grid = (_views(values, ordered) for values in (points, plan.grid))
        fitted = self.smoother.held_out(targets)
        shares = self._shares(targets, fitted)
        best = int(shares[1] > shares[0])
        fitted[:, best], by_trees = self._with_trees(targets[:, best], fitted[:, best])
        shares = self._shares(targets, fitted)
        best = 2 if shares[2] > shares[best] + BY_DISTANCE else best
        scores = self._partner_scores(targets[:, [best]], shares[best], by_trees)
        if not with_grid:
            return float(shares[best]), scores, np.zeros((len(points), 0), bool)
        # Both scales leave out the same share of real rows, so the one that rules out more is the sharper.
        by_view = (self._off_data(targets, fitted, shares, on_grid, view) for view in (0, 1))
        off = max(by_view, key=lambda off: np.count_nonzero(off[: np.count_nonzero(self.real)]))
        if best == 2:
            off = off | self._off_data(targets, fitted, shares, on_grid, 2)
        return float(shares[best]), scores, off

    def _off_data(self, targets: Floats, fitted: Floats, shares: Floats, grid: Floats, view: int) -> Bools:
        actual = targets[:, view]
        centre = fitted[:, view] if shares[view] else np.full(len(actual), actual[self.real].mean())
        spread = self._spread(np.abs(actual - centre))
        if not shares[view] and not np.ptp(spread):
            return np.zeros((len(actual), len(grid)), dtype=bool)
        return off_data_by_value(actual, centre, spread, grid[:, view], self.real)

    def levels(self, points: Floats, plan: FeaturePlan, with_grid: bool) -> tuple[float, Floats, Bools]:
        targets = (points[:, None] == plan.grid).astype(float)
        fitted = self.smoother.held_out(targets)
        variance = targets[self.real].var(axis=0)
        common = int(variance.argmax())
        fitted[:, common], by_trees = self._with_trees(targets[:, common], fitted[:, common])
        if len(plan.grid) == 2:
            fitted[:, 1 - common] = 1 - fitted[:, common]
        shares = self._shares(targets, fitted)
        strength = float(ratio(shares @ variance, variance.sum()))
        scores = self._partner_scores(targets, strength, by_trees)
        if not isinstance(plan.column, CategoryColumn) or plan.column.ordered:
            # Ordered values can be well predicted even where each single one is not.
            ranks = rank_shares(points, np.sort(points[self.real]))[:, None]
            by_order = float(self._shares(ranks, self.smoother.held_out(ranks))[0])
            if by_order > strength:
                strength, scores = by_order, self._partner_scores(ranks, by_order, by_trees)
        if not with_grid:
            return strength, scores, np.zeros((len(points), 0), bool)
        off: Bools = off_data_by_level((targets > 0) & self.real[:, None], fitted) & (shares > 0)
        return strength, scores, off

    def _shares(self, targets: Floats, fitted: Floats) -> Floats:
        return np.array(
            [explained_share(*pair, self.smoother.weights) for pair in zip(targets.T, fitted.T, strict=True)]
        )

    def _with_trees(self, target: Floats, fitted: Floats) -> tuple[Floats, Floats]:
        """The prediction with interactions added, and each column's share of the variance through them."""
        residuals, nothing = target - fitted, np.zeros(self.codes.shape[1])
        left = float(ratio(residuals[self.real].var(), target[self.real].var()))
        trees = (
            search_residuals(self.codes, residuals, self.smoother.weights, self.seed, self.sets)
            if left > 0.005
            else None
        )
        if trees is None or trees.share < 0.05:
            return fitted, nothing
        names_partners = trees.share * left > _BEYOND
        return fitted + trees.cross_fitted(), trees.losses() * left if names_partners else nothing

    def _spread(self, distances: Floats) -> Floats:
        """Each row's expected distance from its prediction."""
        distances = np.minimum(distances, np.quantile(distances[self.real], 0.999))
        expected = self.smoother.held_out(distances[:, None])[:, 0]
        if explained_share(distances, expected, self.smoother.weights) < 0.02:
            return np.ones(len(distances))
        return np.maximum(expected, 0.1 * distances[self.real].mean())

    def _partner_scores(self, targets: Floats, strength: float, by_trees: Floats) -> Floats:
        if strength < _BEYOND:
            return np.zeros(len(by_trees))
        smoothed = self.smoother.contributions(targets, _BEYOND)
        alone, beyond = (np.pad(shares, (0, len(by_trees) - len(shares))) for shares in smoothed)
        beyond = np.maximum(beyond, by_trees)
        scores = np.maximum(alone, beyond)
        return np.where(
            (alone >= _ALONE * strength) | (beyond >= _BEYOND) | (scores == scores.max()), scores, 0.0
        )


def _views(points: Floats, ordered: Floats) -> Floats:
    """Points x 3: the value with far tails pulled in, its normal score, and its distance from the median."""
    low, middle, high = np.quantile(ordered, [0.001, 0.5, 0.999])
    value = ratio(np.clip(points, low, high) - middle, high - low)
    return np.column_stack([value, ndtri(rank_shares(points, ordered)), np.abs(value)])
