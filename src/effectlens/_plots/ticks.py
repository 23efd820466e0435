"""Ticks and their labels for numbers, dates and levels."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis
from matplotlib.ticker import Locator, MaxNLocator, ScalarFormatter

from effectlens._plots.style import SMALL
from effectlens._plots.text import literal, shorten_apart, text_width, wrap

# Heights that differ by less than this share of their size are drawn as equal.
ROUNDING = 1e-12
_SMALLEST = 6.5
# The longest a level's name may be when it stands at an angle, in points.
_LEVEL_WIDTH = 85.0
_MOST_SPANS_FROM_ZERO = 2e5
_THOUSANDS = re.compile(r"(?<![.\d])\d{4,}")
# By the unit in which ticks differ, from years to seconds. Digits read the same in every language.
_DATE_FORMATS = ["%Y", "%Y-%m", "%m-%d", "%H:%M", "%H:%M", "%S.%f"]
_DATE_STARTS = ["%Y", "%Y-%m", "%m-%d", "%m-%d", "%H:%M", "%H:%M"]
_DATE_CORNERS = ["", "", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d %H:%M"]


class _NumberFormatter(ScalarFormatter):
    """Whole values with separators: an offset or a power of ten in the corner is easily overlooked."""

    def __init__(self) -> None:
        super().__init__(useOffset=False, useMathText=False, useLocale=False)
        self.set_scientific(False)

    def format_ticks(self, values: Any) -> list[str]:
        largest, span = (np.abs(values).max(), np.ptp(values)) if len(values) else (0, 0)
        # Unless the labels would be too long to stand side by side.
        far = largest > _MOST_SPANS_FROM_ZERO * span > 0 and getattr(self.axis, "axis_name", None) == "x"
        self.set_useOffset(bool(far))
        labels = super().format_ticks(values)
        if not far and (0 < largest < 1e-4 or span >= 1e12):
            return [self.fix_minus(f"{value if abs(value) > span * 1e-9 else 0:.9g}") for value in values]
        are_years = largest <= 2200 and all(value >= 1500 for value in values)
        return labels if are_years else [_THOUSANDS.sub(lambda n: f"{int(n[0]):,}", text) for text in labels]


class _PartOfAxis(Locator):
    """Ticks between two shares of the axis; the rest holds the distribution, or the missing value."""

    def __init__(self, inner: Locator, part: tuple[float, float]) -> None:
        self.inner, self.part = inner, part
        # Matplotlib asks again for every measurement.
        self._last: tuple[Any, Any] = (None, None)

    def set_axis(self, axis: Any) -> None:
        super().set_axis(axis)
        self.inner.set_axis(axis)

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = self.axis.get_view_interval()
        if self._last[0] != (low, high):
            self._last = (low, high), self._between(low, high)
        return self._last[1]

    def _between(self, low: float, high: float) -> Any:
        ends = low + (high - low) * np.array(self.part)
        is_dates = isinstance(self.inner, dates.DateLocator)
        ticks = np.asarray(self.inner() if is_dates else self.inner.tick_values(*ends))
        share = (ticks - low) / (high - low)
        return ticks[(share >= self.part[0] - 1e-9) & (share <= self.part[1] + 1e-9)]


def number_ticks(
    axis: Axis, most: int = 6, *, integer: bool = False, part: tuple[float, float] = (0, 1)
) -> None:
    # To reach the fewest, the locator may double the ticks. Side by side they would then collide.
    fewest = 2 if integer else min(max(most - 1, 2) if axis.axis_name == "x" else most + 1, 4)  # type: ignore[attr-defined]
    inner = MaxNLocator(most, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=fewest)
    axis.set_major_locator(_PartOfAxis(inner, part))
    axis.set_major_formatter(_NumberFormatter())


def room_per_number(low: float, high: float) -> float:
    """The points that each label of such an axis needs, with the gap to the next."""
    formatter = _NumberFormatter()
    formatter.create_dummy_axis()
    assert formatter.axis is not None
    formatter.axis.set_view_interval(low, high)
    labels = formatter.format_ticks(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    return text_width("\n".join(labels), SMALL) + 12


def numbers_that_fit(low: float, high: float, room: float) -> int:
    """How many steps an axis of `room` points can label side by side."""
    return int(np.clip(room / room_per_number(low, high), 2, 8))


def date_ticks(axis: Axis, room: float, *, part: tuple[float, float] = (0, 1)) -> None:
    most = int(np.clip(room / 42, 5, 9))
    inner = dates.AutoDateLocator(tz="UTC", minticks=2, maxticks=most)
    axis.set_major_locator(_PartOfAxis(inner, part))
    axis.set_major_formatter(
        dates.ConciseDateFormatter(inner, "UTC", _DATE_FORMATS, _DATE_CORNERS, _DATE_STARTS, usetex=False)
    )


def level_ticks(axis: Axis, labels: Sequence[str], room: float) -> None:
    """Names at 0, 1, ... along `room` points: level, wrapped, slanted or upright, whichever fits first."""
    each = room / max(len(labels), 1)
    size = float(np.clip(each / 1.15, _SMALLEST, SMALL))
    every = max(int(np.ceil(size * 0.95 / each)), 1)
    shown = shorten_apart(labels, _LEVEL_WIDTH, size)
    turn: dict[str, Any] = {}
    if axis.axis_name == "x":  # type: ignore[attr-defined]
        wrapped = [wrap(label, each - 3, size, 3) for label in labels]
        whole_words = all(
            lines.split() == label.split() or (each > 45 and "…" not in lines)
            for lines, label in zip(wrapped, labels, strict=True)
        )
        if whole_words:
            shown = wrapped
        elif each > 2 * size:
            turn = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        else:
            turn = {"rotation": 90, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    axis.set_ticks(np.arange(len(labels))[::every], shown[::every], **turn, **literal(size, "".join(shown)))
