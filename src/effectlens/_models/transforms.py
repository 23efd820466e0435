"""The functions of y that a model may have been trained on, and the way back from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from effectlens._models.links import exponential, signed_square
from effectlens._types import Floats

_TRIED_AT = np.array([0.5, 2.0, 30.0, 700.0])


@dataclass(frozen=True)
class Transform:
    name: str
    _forward: Callable[[Floats], Floats]
    _inverse: Callable[[Floats], Floats]

    def forward(self, y: Floats) -> Floats:
        """Not finite where y is out of its domain."""
        with np.errstate(all="ignore"):
            return self._forward(y)

    def inverse(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self._inverse(values)

    def slope(self, values: Floats) -> Floats:
        """Of the inverse."""
        if self.name == "sqrt":
            return 2 * np.abs(values)
        return (self.inverse(values) + (self.name == "log1p")) * np.log(_BASES.get(self.name, np.e))

    @property
    def is_natural_log(self) -> bool:
        return self.name in ("log", "log1p")


_BASES = {"log10": 10.0, "log2": 2.0}
TRANSFORMS = {
    transform.name: transform
    for transform in (
        Transform("log", np.log, exponential),
        Transform("log1p", np.log1p, np.expm1),
        Transform("log10", np.log10, partial(np.power, 10.0)),
        Transform("log2", np.log2, np.exp2),
        Transform("sqrt", np.sqrt, signed_square),
    )
}


def _tried(function: Callable[[Floats], Floats], width: int) -> Floats:
    """Targets x values."""
    return np.asarray(function(np.tile(_TRIED_AT[:, None], width))).reshape(-1, width).T


def known_transform(function: Callable[[Floats], Floats], width: int) -> Transform | None:
    """By its values, so that it does not matter how it was written."""
    values = _tried(function, width)
    return next(
        (known for known in TRANSFORMS.values() if np.allclose(known.forward(_TRIED_AT), values)), None
    )


def only_rescales(function: Callable[[Floats], Floats], width: int) -> bool:
    slopes = np.diff(_tried(function, width)) / np.diff(_TRIED_AT)
    return bool(slopes.all() and np.allclose(slopes, slopes[:, :1], atol=0))


@dataclass(frozen=True)
class Recast:
    """From what a model returns to what results show."""

    factor: float = 1.0
    shift: float = 0.0
    undone: Transform | None = None
    # A tree model's own link, which comes first.
    inner: Callable[[Floats], Floats] | None = None

    def __call__(self, values: Floats) -> Floats:
        values = (values if self.inner is None else self.inner(values)) * self.factor + self.shift
        return values if self.undone is None else self.undone.inverse(values)
