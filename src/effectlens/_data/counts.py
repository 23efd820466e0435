"""From a table whose rows each stand for several to the rows themselves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from effectlens._data.intake import as_numbers
from effectlens._errors import InputError, worded
from effectlens._types import Floats, Ints

# Past so many, each copy stands for several rows still.
_MOST_COPIES = 200_000


def read_counts(values: pd.Series) -> Floats:
    counts = as_numbers(values, "counts")
    if (faulty := ~are_whole(counts)).any():
        raise InputError(
            worded(
                "<<counts|--counts>> is {count:g} at row {row}, but must be a whole number from 0 up. For "
                "weights that are no numbers of rows, use <<sample_weight|--weights>>.",
                count=counts[faulty.argmax()],
                row=faulty.argmax(),
            )
        )
    if not counts.any():
        raise InputError("Every count is 0, so there is nothing to average over.")
    return counts


def are_whole(values: Floats) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return (values >= 0) & (np.abs(values - np.rint(values)) < 1e-6)


@dataclass(frozen=True)
class Copies:
    """In the order of the table's rows."""

    # Each copy's row in the table, and how many rows it stands for.
    positions: Ints
    counts: Floats
    # The target, for each copy.
    y: pd.DataFrame | None

    @classmethod
    def of(cls, counts: Floats, y: pd.DataFrame | None) -> "Copies":
        """A target that is the share of each row's count with an event becomes that many 1s, and then 0s."""
        positions = np.arange(len(counts))
        if y is not None and (events := _events(counts, y)) is not None:
            positions, counts = positions.repeat(2), np.column_stack([events, counts - events]).ravel()
            y = pd.DataFrame(np.tile([1, 0], len(events)), columns=y.columns)
        each = np.ceil(counts / max(counts.sum() / max(_MOST_COPIES, len(counts)), 1)).astype(np.intp)
        copied = np.arange(len(counts)).repeat(each)
        targets = None if y is None else y.iloc[copied].reset_index(drop=True)
        return cls(positions[copied], counts[copied] / each[copied], targets)


def _events(counts: Floats, y: pd.DataFrame) -> Floats | None:
    if y.shape[1] != 1 or y.dtypes.iloc[0].kind != "f":
        return None
    shares = np.where(counts > 0, as_numbers(y, "y")[:, 0], 0)
    events = np.rint(shares * counts)
    # As exact as a share that was saved with four decimals.
    are_shares = ((shares >= 0) & (shares <= 1) & (np.abs(shares * counts - events) <= 5.1e-5 * counts)).all()
    return events if are_shares and not np.isin(shares, (0, 1)).all() else None
