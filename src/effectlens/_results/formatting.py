"""Names, numbers and a feature's values as text, for tables, plots and pages alike."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from effectlens._messages import text
from effectlens._results.curve import as_positions
from effectlens._results.together import Together
from effectlens._types import Floats, Label

UNITS_PER_DAY = {"days": 1, "hours": 24, "minutes": 1440, "seconds": 86_400, "milliseconds": 86_400_000}


def name_text(name: Label, language: str) -> str:
    if isinstance(name, Together):
        return text("pairs.together", language, leader=name.members[0], followers=name.members[1:])
    if isinstance(name, str) and name == text("plots.pool"):
        return text("plots.pool", language)
    return text("contrasts.missing", language) if name is None else str(name)


def places_for(size: float, digits: int) -> int:
    """The decimal places that show so many digits of a size; negative for tens and beyond."""
    size = float(f"{abs(size):.{digits}g}")
    return digits - 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0


def written(value: float, places: int, *, sign: bool = False, separator: str = ",", minus: str = "−") -> str:
    if not math.isfinite(value):
        return "" if math.isnan(value) else "∞" if value > 0 else f"{minus}∞"
    value = round(float(value), places)
    is_extreme = places > 9 or abs(value) >= 1e15
    digits = f"{abs(value):.12g}" if is_extreme else f"{abs(value):{separator}.{max(places, 0)}f}"
    return (minus if value < 0 else "+" if sign and value > 0 else "") + digits


def duration_unit(days: Floats) -> str:
    """The longest of which there are a few."""
    return next((unit for unit, n in UNITS_PER_DAY.items() if np.abs(days).max() * n >= 3), "milliseconds")


def value_texts(values: Sequence[Any], language: str, *, minus: str = "−") -> list[str]:
    """One feature's values, as short as still tells them apart. A terminal's table needs a plain `minus`."""
    if len(values) and all(
        isinstance(value, Real) and not isinstance(value, bool | np.timedelta64) for value in values
    ):
        return _number_texts(np.array(values, dtype=float), minus)
    index = pd.Index(values)
    if isinstance(index, pd.TimedeltaIndex):
        days = as_positions(index.to_numpy())
        unit = duration_unit(days)
        word = text(f"plots.{unit}", language)
        return [f"{amount} {word}" for amount in _number_texts(days * UNITS_PER_DAY[unit], minus)]
    if not isinstance(index, pd.DatetimeIndex):
        return [name_text(value, language) for value in values]
    for step, form in (("D", "%Y-%m-%d"), ("min", "%Y-%m-%d %H:%M"), ("s", "%Y-%m-%d %H:%M:%S")):
        if (index == index.floor(step)).all() or index.max() - index.min() > pd.Timedelta(200, step):
            return list(index.strftime(form))
    return list(index.astype(str))


def _number_texts(values: Floats, minus: str) -> list[str]:
    # Years must not get a separator.
    separator = "" if ((values >= 1400) & (values <= 2200)).all() else ","
    least = max(places_for(float(np.ptp(values)) or values[0], 3), 0)
    for places in range(least, least + 14):
        texts = [written(value, places, separator=separator, minus=minus) for value in values]
        if len(set(texts)) == len(set(values.tolist())):
            break
    return [
        digits.rstrip("0").rstrip(".") if "." in digits and "e" not in digits else digits for digits in texts
    ]
