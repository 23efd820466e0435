"""Whether the data confirm the size of a joint curve."""

import numpy as np

from effectlens._analysis.diagnosis import thresholds
from effectlens._analysis.diagnosis.point_weights import PointWeights, at_points_of
from effectlens._moments import ratio
from effectlens._results.curve import Curve, central_points
from effectlens._results.effects import Effects
from effectlens._results.together import Together


def joint_size_holds(joint: Curve, effects: Effects) -> bool:
    """A joint move follows the rows, so a model that shrinks it leaves errors that trend along its leader.

    `effects` needs the leader's marginal and observed curves.
    """
    assert isinstance(joint.feature, Together) and joint.std_error is not None
    leader = joint.feature.members[0]
    if "observed" not in effects.methods or leader not in effects.features:
        return False
    observed, marginal = (effects.curve(leader, m, output=joint.output) for m in ("observed", "marginal"))
    weights = joint.count * central_points(joint)
    weighting = PointWeights(ratio(weights, weights.sum()))
    errors = at_points_of(joint, observed) - at_points_of(joint, marginal)
    # Each bin's mean has an error of its own, so they average out over the curve.
    noise = weighting.rms(at_points_of(joint, observed, observed.std_error)) * np.sqrt(
        weighting.weights.max(initial=0)
    )
    amplitude = weighting.amplitude(joint.estimate)
    bias = abs(float(weighting.size(errors, joint.estimate))) * amplitude
    doubt = bias + thresholds.BEYOND_NOISE * np.hypot(noise, weighting.rms(joint.std_error))
    return bool(doubt < thresholds.DIFFERENCE * amplitude)
