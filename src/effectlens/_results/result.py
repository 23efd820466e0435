"""What every result can do: plot, tabulate, display and save itself."""

import io
import os
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import pandas as pd

from effectlens._errors import InputError, printable, with_flags
from effectlens._files import write_atomically
from effectlens._messages import LANGUAGES
from effectlens._results.csv_export import to_csv
from effectlens._results.document import to_document
from effectlens._results.frozen import Frozen
from effectlens._types import Label, Quantity, Scale

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
SUFFIXES = (".json", ".csv", *PICTURE_SUFFIXES)
PAGE_SUFFIXES = (".html", ".htm")
REPORT_SUFFIXES = (*PAGE_SUFFIXES, *SUFFIXES)
_DISPLAYED_ROWS = 60


class Summary(NamedTuple):
    headline: str
    table: pd.DataFrame
    notes: tuple[str, ...] = ()
    # The sentences on what the table lacks, a line each.
    left_out: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Result(Frozen):
    """A subclass supplies `plot`, `to_frame`, and `_summary` or, if it is ranked, `_summary_of_top`."""

    _suffixes: ClassVar[tuple[str, ...]] = SUFFIXES

    def plot(self) -> "Figure":
        raise NotImplementedError

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def _summary(self) -> Summary:
        """A headline, a short table, and the notes under it."""
        raise NotImplementedError

    def _summary_of_top(self, top: int | None) -> Summary:
        """Of so many entries. None leaves that to the result."""
        return self._summary()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result in the format that the suffix names. A failure leaves an existing file as it was.

        `.json` holds everything and opens with `effectlens.load`; `.csv` holds `to_frame()`; `.png`, `.svg`
        and `.pdf` hold `plot()`.
        """
        suffix = Path(path).suffix.lower()
        if suffix == ".json":
            write_atomically(path, to_document(self))
        elif suffix == ".csv":
            write_atomically(path, to_csv(self.to_frame()))
        elif suffix in PICTURE_SUFFIXES:
            picture = io.BytesIO()
            self.plot().savefig(picture, format=suffix[1:], dpi=150)
            write_atomically(path, picture.getvalue())
        else:
            raise InputError(
                f"Cannot tell the format of {os.fspath(path)!r}. End it in {', '.join(self._suffixes)}."
            )

    def __repr__(self) -> str:
        summary = self._summary_of_top(None)
        return _as_text(summary, None if summary.left_out else _DISPLAYED_ROWS)

    def _repr_html_(self) -> str:
        headline, table, notes, left_out = self._summary_of_top(None)
        items = "".join(
            f"<li>{escape(note)}</li>" for note in (*(left_out or "").splitlines(), *notes) if note
        )
        body = table.to_html(border=0, **_TABLE_STYLE | {"max_rows": None if left_out else _DISPLAYED_ROWS})
        return f"<div><p><strong>{escape(headline)}</strong></p>{body}<ul>{items}</ul></div>"


class PageResult(Result):
    """A result that is also an HTML page."""

    _suffixes = REPORT_SUFFIXES
    language: str

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.language not in LANGUAGES:
            raise ValueError(f"unknown language {self.language!r:.40}")

    def to_html(self) -> str:
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page as `.html`, or use any suffix of the other results.

        `.json` holds everything, and `effectlens.load` gives back a result with the same page. A failure
        leaves an existing file as it was.
        """
        if Path(path).suffix.lower() in PAGE_SUFFIXES:
            write_atomically(path, self.to_html())
        else:
            super().save(path)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyResult(Result):
    """A result that states what it was computed from."""

    # The names of the columns of X, so that a position finds its feature.
    columns: tuple[Label, ...]
    outputs: tuple[Label, ...]
    target: Label = None
    scale: Scale
    quantity: Quantity
    engine: str
    engine_reason: str
    rows_used: int
    random_state: int
    notes: tuple[str, ...] = ()

    @property
    def _subject(self) -> str:
        longer = {
            "log": "log of the prediction",
            "time": "time to the event",
            "survival": "chance of survival",
        }
        return f"the {longer.get(self.quantity, self.quantity)}"

    @property
    def _of_output(self) -> str:
        is_named = len(self.outputs) == 1 and self.outputs[0] != "prediction"
        return f" of {self.outputs[0]!r}" if is_named else ""


_TABLE_STYLE: dict[str, Any] = {
    "index": False,
    "max_rows": _DISPLAYED_ROWS,
    "na_rep": "",
    "float_format": lambda value: f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}",
}


def _as_text(summary: Summary, most_rows: int | None) -> str:
    body = [as_lines(summary.table, most_rows)] if len(summary.table) else []
    return printable("\n".join([summary.headline, *body, *filter(None, (summary.left_out, *summary.notes))]))


def as_command_text(result: Result, top: int | None) -> str:
    """Without the notes, which a command writes elsewhere."""
    summary = result._summary_of_top(top)
    return _as_text(summary._replace(notes=(), left_out=with_flags(summary.left_out)), None)


def as_lines(table: pd.DataFrame, most_rows: int | None = None) -> str:
    # Cell by cell as well, so that the columns still line up.
    table = table.apply(lambda column: column.map(_shown) if column.dtype.kind == "O" else column)
    with pd.option_context("display.unicode.east_asian_width", True):
        lines = table.to_string(**_TABLE_STYLE | {"max_rows": most_rows}).splitlines()
    return printable("\n".join(line.rstrip() for line in lines))


def _shown(cell: Any) -> Any:
    return printable(cell) if isinstance(cell, str) else cell
