"""Groups of columns whose rows form two separate clouds, as two species do.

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

_MOST_ROWS, _FEWEST_ROWS = 2000, 30
# Clouds are separate if so few rows have less than this chance of belonging to their own.
_IN_DOUBT, _SURE = 0.02, 0.99


@dataclass(frozen=True)
class AlongClouds:
    route: AlongNumber
    # The followers that, with the leader, tell a row's cloud; their SDs; and the mixture of two normals.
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
        known = known[:: 1 + len(known) // _MOST_ROWS]
        if plain.discrete.all() or len(known) < 2 * _FEWEST_ROWS:
            return None
        scales = known.std(axis=0)
        if (mixture := _two_clouds(ratio(known, scales))) is None:
            return None
        clouds = _cloud_of(mixture, ratio(points, scales))
        # A column with two values counts as discrete, whichever one stands for it.
        route = AlongNumber.of(
            plain.edges, [*followers, followers[0]], x, np.vstack([values, clouds]), weights
        )
        return cls(route, ~plain.discrete, scales, mixture)

    def ends(self, x: Floats, values: Floats, start: Ints, stop: Ints, luck: Floats) -> Floats:
        clouds = _cloud_of(self.mixture, ratio(np.vstack([x, values[self.used]]).T, self.scales))
        return self.route.ends(x, np.vstack([values, clouds]), start, stop, luck)[:, :-1]


def _two_clouds(points: Floats) -> Any:
    from sklearn.mixture import GaussianMixture

    # The floor on the variances keeps tied values from passing for a cloud.
    mixture = GaussianMixture(2, reg_covar=0.01, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        chances = mixture.fit(points).predict_proba(points)
    is_separate = np.mean(chances.max(axis=1) < _SURE) < _IN_DOUBT
    return mixture if is_separate and chances.sum(axis=0).min() >= _FEWEST_ROWS else None


def _cloud_of(mixture: Any, points: Floats) -> Floats:
    clouds, known = np.full(len(points), np.nan), np.isfinite(points).all(axis=1)
    if known.any():
        clouds[known] = mixture.predict(points[known])
    return clouds
