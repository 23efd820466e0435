"""Exact, fast feature-effect curves for tabular models, and which curve to trust."""

from effectlens._api.effects import effects
from effectlens._api.together import together
from effectlens._errors import EffectLensError, InputError, ModelError
from effectlens._results.curve import Curve
from effectlens._results.effects import Distribution, Effects
from effectlens._results.result import load
from effectlens._version import __version__

__all__ = [
    "Curve",
    "Distribution",
    "EffectLensError",
    "Effects",
    "InputError",
    "ModelError",
    "__version__",
    "effects",
    "load",
    "together",
]
