"""Groups of columns whose rows form separate clouds, as species do.

A small step never carries a row across the gap, so the joint curve would miss all that sets the clouds apart.
The cloud is therefore one more follower, which rows change as they would a level.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from effectlens._data.columns import Column
from effectlens._estimators.following import AlongNumber
from effectlens._moments import ratio
from effectlens._types import Bools, Floats, Ints
from effectlens._yardsticks import ROWS_FOR_FIT, SMALL_SAMPLE

# Clouds that are plainly apart take few steps to find.
_MOST_CLOUDS, _STEPS = 4, 10
# Clouds are separate if so few rows have less than this chance of belonging to their own.
_IN_DOUBT, _SURE = 0.02, 0.99


@dataclass(frozen=True)
class AlongClouds:
    route: AlongNumber
    # The followers that, with the leader, tell a row's cloud; their SDs; and the mixture of normals.
    used: Bools
    scales: Floats
    mixture: Any

    is_random = True

    @classmethod
    def of(
        cls, plain: AlongNumber, followers: Sequence[Column], x: Floats, values: Floats, weights: Floats
    ) -> "AlongClouds | None":
        """None if the rows of `plain` form one cloud."""
        points = np.vstack([x, values[~plain.discrete]]).T
        known = points[np.isfinite(points).all(axis=1)]
        known = known[:: 1 + len(known) // SMALL_SAMPLE]
        if plain.discrete.all() or len(known) < 2 * ROWS_FOR_FIT:
            return None
        scales = known.std(axis=0)
        if (mixture := _separate_clouds(ratio(known, scales))) is None:
            return None
        clouds = _cloud_of(mixture, ratio(points, scales))
        # A column with two values counts as discrete, whichever one stands for it.
        flags = [followers[0]] * len(clouds)
        route = AlongNumber.of(plain.edges, [*followers, *flags], x, np.vstack([values, clouds]), weights)
        return cls(route, ~plain.discrete, scales, mixture)

    @property
    def segments(self) -> int:
        return self.route.segments

    def ends(self, x: Floats, values: Floats, start: Ints, stop: Ints, luck: Floats) -> Floats:
        clouds = _cloud_of(self.mixture, ratio(np.vstack([x, values[self.used]]).T, self.scales))
        return self.route.ends(x, np.vstack([values, clouds]), start, stop, luck)[:, : len(values)]


def _separate_clouds(points: Floats) -> Any:
    """Two must be plainly apart. A further one only has to fit better."""
    from sklearn.mixture import GaussianMixture

    best = None
    for count in range(2, _MOST_CLOUDS + 1):
        # The floor on the variances keeps tied values from passing for a cloud.
        mixture = GaussianMixture(count, reg_covar=0.01, max_iter=_STEPS, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            chances = mixture.fit(points).predict_proba(points)
        is_separate = np.mean(chances.max(axis=1) < _SURE) < _IN_DOUBT
        if chances.sum(axis=0).min() < ROWS_FOR_FIT or not (
            is_separate if best is None else mixture.bic(points) < best.bic(points)
        ):
            break
        best = mixture
    return best


def _cloud_of(mixture: Any, points: Floats) -> Floats:
    """A flag for each cloud but the first, by row."""
    clouds = np.full((mixture.n_components - 1, len(points)), np.nan)
    if (known := np.isfinite(points).all(axis=1)).any():
        clouds[:, known] = mixture.predict(points[known]) == np.arange(1, mixture.n_components)[:, None]
    return clouds
