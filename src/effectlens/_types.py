"""Names for the types that every layer uses."""

from collections.abc import Hashable
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
# Model columns x values: how many of its column's cuts each value exceeds.
Ranks: TypeAlias = NDArray[np.int32]
Bools: TypeAlias = NDArray[np.bool_]

# A column name, category level, group or class, as the user wrote it.
Label: TypeAlias = Hashable

Kind: TypeAlias = Literal["number", "date", "duration", "category"]
Scale: TypeAlias = Literal["response", "link"]
Quantity: TypeAlias = Literal[
    "prediction", "probability", "log-odds", "log", "margin",
    "rate", "median", "quantile", "hazard", "time", "survival", "score",
]  # fmt: skip
ContrastKind: TypeAlias = Literal["difference", "ratio", "odds_ratio"]
