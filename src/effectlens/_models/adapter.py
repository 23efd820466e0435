"""What every kind of model is reduced to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from effectlens._types import Floats, Label, Quantity

# Keeps the log-odds of a forest's exact 0 and 1 finite.
PROBABILITY_FLOOR = 1e-6


@dataclass(frozen=True)
class Adapter:
    # From a table of the user's type to one row of numbers per row.
    call: Callable[[Any], Any]
    quantity: Quantity = "prediction"
    # A classifier's classes. With two, `call` may return both columns or the positive one.
    classes: tuple[Label, ...] | None = None
    # Whether the values are `clipped_log_odds` of probabilities.
    clipped: bool = False


def log_odds(probability: Floats) -> Floats:
    return np.log(probability) - np.log1p(-probability)


def clipped_log_odds(probability: Any) -> Floats:
    return log_odds(np.clip(np.asarray(probability, dtype=float), PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR))


def labels_of(classes: Any) -> tuple[Label, ...]:
    return tuple(np.asarray(classes).tolist())
