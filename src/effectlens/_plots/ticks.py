"""Ticks and their labels for numbers, dates and levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator

from effectlens._plots.style import SMALL
from effectlens._plots.text import literal, shorten_apart, text_width, wrap

# Heights that differ by less than this share of their size are drawn as equal.
ROUNDING = 1e-12
_SMALLEST = 6.5
# The longest a level's name may be when it stands at an angle, in points.
_LEVEL_WIDTH = 85.0
_MOST_STEPS_FROM_ZERO = 1e6


class NumberFormatter(Formatter):
    """Whole values: an offset or a power of ten in the corner is easily overlooked."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.6g}"

    def format_ticks(self, values: Any) -> list[str]:
        values = np.asarray(values, dtype=float)
        if len(values) < 2 or not np.diff(values).all():
            return [self.fix_minus(f"{value:.12g}") for value in values]
        step, largest = np.abs(np.diff(values)).min(), np.abs(values).max()
        values = np.where(np.abs(values) < step * 1e-6, 0.0, values)
        if not 1e-4 <= largest < 1e12:
            pattern = f".{int(np.log10(largest / step)) + 2}g"
        else:
            exact = (
                places for places in range(16) if np.abs(values.round(places) - values).max() < step / 100
            )
            # Years take no separator.
            pattern = f"{'' if values.min() >= 1500 and largest <= 2200 else ','}.{next(exact, 16)}f"
        labels = [format(value, pattern) for value in values]
        if largest > _MOST_STEPS_FROM_ZERO * step and getattr(self.axis, "axis_name", None) == "x":
            # Such labels are too long to stand side by side. The middle one stays whole, a line lower.
            middle = (len(values) - 1) // 2
            whole, unit = labels[middle], float(f"{step:.1g}")
            labels = [f"{round((value - values[middle]) / unit) * unit:+,g}" for value in values]
            labels[middle] = f"\n{whole}"
        return [self.fix_minus(label) for label in labels]


class _PartOfAxis(Locator):
    """Ticks between two shares of the axis; the rest holds the distribution, or the missing value."""

    def __init__(self, inner: Locator, part: tuple[float, float]) -> None:
        self.inner, self.part = inner, part

    def set_axis(self, axis: Any) -> None:
        super().set_axis(axis)
        self.inner.set_axis(axis)

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = self.axis.get_view_interval()
        ends = low + (high - low) * np.array(self.part)
        is_dates = isinstance(self.inner, dates.DateLocator)
        ticks = np.asarray(self.inner() if is_dates else self.inner.tick_values(*ends))
        share = (ticks - low) / (high - low)
        return ticks[(share >= self.part[0] - 1e-9) & (share <= self.part[1] + 1e-9)]


def number_ticks(
    axis: Axis, most: int = 6, *, integer: bool = False, part: tuple[float, float] = (0, 1)
) -> None:
    inner = MaxNLocator(
        most, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=2 if integer else min(most + 1, 4)
    )
    axis.set_major_locator(_PartOfAxis(inner, part))
    axis.set_major_formatter(NumberFormatter())


def room_per_number(low: float, high: float) -> float:
    """The points that each label of such an axis needs, with the gap to the next."""
    labels = NumberFormatter().format_ticks(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    return text_width("\n".join(labels), SMALL) + 12


def numbers_that_fit(low: float, high: float, room: float) -> int:
    """How many steps an axis of `room` points can label side by side."""
    return int(np.clip(room / room_per_number(low, high), 2, 8))


class _DateFormatter(Formatter):
    """Digits only, so that they read the same in every language."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{dates.num2date(x, 'UTC'):%Y-%m-%d %H:%M}"

    def format_ticks(self, values: Any) -> list[str]:
        times = [dates.num2date(value, "UTC") for value in values]
        for pattern, part, start in (("%Y", "%j %H%M", "001 0000"), ("%Y-%m", "%d %H%M", "01 0000")):
            if all(time.strftime(part) == start and not time.second + time.microsecond for time in times):
                return [time.strftime(pattern) for time in times]
        fine, coarse = "%m-%d", "%Y"
        if any(time.hour or time.minute or time.second or time.microsecond for time in times):
            fine, coarse = "%H:%M", "%Y-%m-%d"
            fine += ":%S" if any(time.second or time.microsecond for time in times) else ""
            fine += ".%f" if any(time.microsecond for time in times) else ""
        periods = [time.strftime(coarse) for time in times]
        return [
            time.strftime(fine) + ("" if period in periods[:index] else f"\n{period}")
            for index, (time, period) in enumerate(zip(times, periods, strict=True))
        ]


def date_ticks(axis: Axis, room: float, *, part: tuple[float, float] = (0, 1)) -> None:
    most = int(np.clip(room / 42, 5, 9))
    inner = dates.AutoDateLocator(tz="UTC", minticks=2, maxticks=most)
    axis.set_major_locator(_PartOfAxis(inner, part))
    axis.set_major_formatter(_DateFormatter())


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
    axis.set_ticks(np.arange(len(labels))[::every], shown[::every], **turn, **literal(size))
