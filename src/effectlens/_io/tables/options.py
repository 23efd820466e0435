"""What the user may say about a table in place of a guess."""

from dataclasses import dataclass

from effectlens._errors import InputError, unknown

DATE_ORDERS = ("dmy", "mdy", "ymd")

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """One field per command-line flag; None means "guess". Rows count from 1, as in an editor or Excel."""

    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    header_row: int | None = None  # 0 when the table has no header.
    skip_rows: tuple[int, ...] = ()
    sheet: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    # Not a flag: the columns that a model knows by their labels, where "yes" and "01" must stay as written.
    verbatim: tuple[str, ...] = ()
    # Not a flag: no model's training has fixed the types, so 20240131 can be a date, 7:59 a time, and "yes"
    # can stay a word.
    for_fitting: bool = False

    def __post_init__(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n\0'):
            raise InputError(f"--sep expects one character, or tab or space, but got {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal expects '.' or ',', but got {self.decimal!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise InputError(f"--header-row counts from 1 (0 for no header), but got {self.header_row}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise unknown("--date-order", self.date_order, DATE_ORDERS)

    @property
    def separator(self) -> str | None:
        return None if self.sep is None else _SEPARATOR_NAMES.get(self.sep.lower(), self.sep)

    @property
    def missing_numbers(self) -> set[float]:
        """-999 also means -999.0."""
        return {number for number in map(float_or_none, self.missing) if number is not None}


def float_or_none(label: str) -> float | None:
    try:
        return float(label)
    except ValueError:
        return None
