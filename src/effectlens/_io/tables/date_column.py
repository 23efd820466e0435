"""Whether a column holds dates, and in which order of day and month."""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from effectlens._errors import InputError
from effectlens._io.notes import note
from effectlens._io.tables.column import Column
from effectlens._io.tables.dates import SHORT_MONTH, order_is_open, parse_date
from effectlens._io.tables.labels import narrow
from effectlens._io.tables.options import DATE_ORDERS

# A later date with a two-digit year is as likely a birthday in the century before.
_LAST_LIKELY_YEAR = 2039
_PLAIN_ISO = re.compile(r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::[0-5]\d(?:\.\d{1,6})?)?)?", re.ASCII)


@dataclass(frozen=True)
class DateColumn:
    column: Column
    readings: dict[str, list[datetime]]  # By each order that fits every label.
    open_position: int | None  # The first label like 01/02/2024.

    @property
    def proven_order(self) -> str | None:
        return (
            next(iter(self.readings)) if self.open_position is not None and len(self.readings) == 1 else None
        )

    def values(self, shown: set[str], notes: list[str]) -> pd.Series:
        column, order = self.column, self._settle_order(shown)
        moments = self.readings[order]
        if self.open_position is not None:
            notes.append(
                note(
                    "date_order",
                    name=column.name,
                    order=order,
                    label=column.labels[self.open_position],
                    date=moments[self.open_position].date(),
                )
            )
        if SHORT_MONTH.fullmatch(column.labels[0]):
            month = f"{moments[0]:%Y-%m}"
            notes.append(note("short_month", name=column.name, label=column.labels[0], month=month))
        latest = int(np.argmax([moment.year for moment in moments]))
        if (year := moments[latest].year) > _LAST_LIKELY_YEAR and str(year) not in narrow(
            column.labels[latest]
        ):
            notes.append(note("century", name=column.name, example=column.example(latest), year=year))
        has_offset = np.array([moment.tzinfo is not None for moment in moments])
        if has_offset.all():
            notes.append(note("utc", name=column.name))
            moments = [moment.replace(tzinfo=None) for moment in moments]
        elif has_offset.any():
            holds = f"times {'with' if has_offset[0] else 'without'} a time zone"
            raise column.stray_error(holds, has_offset != has_offset[0])
        return column.spread(np.array(moments, dtype="datetime64[us]"))

    def _settle_order(self, shown: set[str]) -> str:
        first, *others = self.readings
        if self.open_position is None or all(
            self.readings[order] == self.readings[first] for order in others
        ):
            return first
        if len(shown) == 1 and shown <= self.readings.keys():
            return next(iter(shown))
        # Nobody writes the month first with points.
        if "." in self.column.labels[self.open_position][:3] and self.readings.keys() == {"dmy", "mdy"}:
            return "dmy"
        choices = " or ".join(f"--date-order {order}" for order in self.readings)
        raise InputError(
            f"Column {self.column.name!r} has dates such as {self.column.example(self.open_position)}, "
            f"and none shows which part is the day. Use {choices}."
        )


def iso_dates(column: Column) -> pd.Series | None:
    """The quick way for dates as programs write them; None for any other column."""
    if not all(map(_PLAIN_ISO.fullmatch, column.labels)):
        return None
    try:
        return column.spread(np.array(column.labels, dtype="datetime64[us]"))
    except ValueError:
        return None


def as_dates(column: Column, order: str | None) -> DateColumn | None:
    """None for a column of something else; an error for dates with strays among them."""
    if not any(parse_date(label, each) for label in column.sample() for each in DATE_ORDERS):
        return None
    open_position = next((at for at, label in enumerate(column.labels) if order_is_open(label)), None)
    orders = DATE_ORDERS[:1] if open_position is None else DATE_ORDERS
    readings = {each: [parse_date(label, each) for label in column.labels] for each in orders}
    parsed = {each: np.array([moment is not None for moment in readings[each]]) for each in orders}
    allowed = [each for each in orders if each == order] or list(orders)
    complete = {each: list(filter(None, readings[each])) for each in allowed if parsed[each].all()}
    if complete:
        return DateColumn(column, complete, open_position)
    if not column.is_mostly(np.any(list(parsed.values()), axis=0)):
        return None
    best = max(allowed, key=lambda each: parsed[each].sum())
    raise column.stray_error(
        "dates" if open_position is None else f"dates in the order {best}", ~parsed[best]
    )
