"""Dates as people write them, with the order of day and month left open."""

import re
from datetime import UTC, datetime

from effectlens._io.tables.labels import narrow

# Not the calendar module's names, which follow the locale.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925}
_WEEKDAY = re.compile(
    r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? | ?\([月火水木金土日]\)",
    re.IGNORECASE,
)
_JAPANESE_CLOCK = re.compile(r" ?(\d\d?)時(\d\d?)分(?:(\d\d?)秒)?$")
_CLOCK = re.compile(
    r"(?:T|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[-+:.\dZ]*)?")
_UNMISTAKABLE = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        rf"(?P<era>{'|'.join(_ERAS)})?(?P<year>\d{{1,4}}|元)年 ?(?P<month>\d\d?)月 ?(?:(?P<day>\d\d?)日)?",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?(?P<month>[A-Za-z]{3,9})[.,]?[- /]?(?P<year>\d{4}|\d\d)",
        r"(?P<month>[A-Za-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
        r"(?P<month>[A-Za-z]{3,9})[- ](?P<year>\d{4})",
    )
]
# Excel's way to show a month, though the number could be a day.
SHORT_MONTH = re.compile(r"(?P<month>[A-Za-z]{3,4})-(?P<year>\d\d)")
# With points, short fields such as 1.2.10 are a version number.
_ORDER_OPEN = re.compile(r"\d\d?([-/])\d\d?\1(?:\d{4}|\d\d)|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d")


def order_is_open(label: str) -> bool:
    return _ORDER_OPEN.match(_WEEKDAY.sub("", narrow(label))) is not None


def parse_date(label: str, order: str) -> datetime | None:
    """The date, in UTC if the label has an offset. `order` applies only to forms like 01/02/2024."""
    text = narrow(label)
    try:
        iso = text if _ISO.fullmatch(text) else _as_iso(text, order)
        if iso is None:
            return None
        moment = datetime.fromisoformat(iso)
        return moment.astimezone(UTC) if moment.tzinfo else moment
    except (KeyError, OverflowError, ValueError):
        return None


def _as_iso(text: str, order: str) -> str | None:
    if len(text) > 60:
        return None
    text = _WEEKDAY.sub("", text)
    text = _JAPANESE_CLOCK.sub(lambda time: f" {time[1]}:{time[2]:0>2}:{time[3] or '':0>2}", text)
    clock = _CLOCK.search(text)
    fields = _date_fields(text[: clock.start()] if clock else text, order)
    if fields is None:
        return None
    year = 1 if fields["year"] == "元" else int(fields["year"])
    if fields.get("era"):
        year += _ERAS[fields["era"]]
    elif len(fields["year"]) == 2:
        year += 2000 if year < 69 else 1900  # As strptime does.
    elif len(fields["year"]) != 4:
        return None
    month = int(fields["month"]) if fields["month"].isdigit() else _MONTHS[fields["month"].lower()]
    return f"{year:04}-{month:02}-{int(fields.get('day') or 1):02}{_iso_time(clock) if clock else ''}"


def _date_fields(text: str, order: str) -> dict[str, str] | None:
    if _ORDER_OPEN.fullmatch(text):
        fields = dict(zip(order, re.split("[-/.]", text), strict=True))
        return {"year": fields["y"], "month": fields["m"], "day": fields["d"]}
    forms = (*_UNMISTAKABLE, SHORT_MONTH)
    return next((found.groupdict() for form in forms if (found := form.fullmatch(text))), None)


def _iso_time(clock: re.Match[str]) -> str:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"].upper() == "PM")
    zone = clock["zone"] or ""
    return f"T{hour:02}:{clock['minute']}:{clock['second'] or '00'}{'Z' if zone.isalpha() else zone}"
