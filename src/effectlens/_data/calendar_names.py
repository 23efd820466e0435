"""The names of months and weekdays, in English and Japanese."""

import unicodedata
from collections.abc import Sequence
from typing import Any

_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"


def _places(*spellings: Sequence[str]) -> dict[str, int]:
    return {name: place for names in spellings for place, name in enumerate(names)}


_CALENDARS = (
    _places(
        *([name[:letters] for name in _MONTHS.split()] for letters in (3, 4, 9)),
        *([f"{month:0{digits}}月" for month in range(1, 13)] for digits in (1, 2)),
    ),
    _places(
        *([name[:letters] for name in _DAYS.split()] for letters in (2, 3, 4, 5, 9)),
        *([day + ending for day in "月火水木金土日"] for ending in ("", "曜", "曜日")),
    ),
)


def calendar_places(levels: Sequence[Any]) -> dict[Any, int] | None:
    """Months from January and weekdays from Monday. None for any other list."""
    names = {level: unicodedata.normalize("NFKC", str(level)).strip(" .").casefold() for level in levels}
    for places in _CALENDARS:
        if all(name in places for name in names.values()):
            return {level: places[name] for level, name in names.items()}
    return None


def in_calendar_order(levels: list[Any]) -> list[Any]:
    places = calendar_places(levels)
    return levels if places is None else sorted(levels, key=places.__getitem__)
