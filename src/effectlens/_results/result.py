"""What every result can do: plot, tabulate, display and save itself."""

import io
import json
import os
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from effectlens._errors import InputError
from effectlens._files import write_atomically
from effectlens._results.codec import decode, encode
from effectlens._results.csv_export import to_csv
from effectlens._results.frozen import Frozen
from effectlens._version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCHEMA_VERSION = 1
PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
SUFFIXES = (".json", ".csv", *PICTURE_SUFFIXES)
_DISPLAYED_ROWS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Result(Frozen):
    """A subclass supplies `plot`, `to_frame` and `_summary`."""

    def plot(self) -> "Figure":
        raise NotImplementedError

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def _summary(self) -> tuple[str, pd.DataFrame, tuple[str, ...]]:
        """A headline, a short table, and the notes under it."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result in the format that the suffix names. A failure leaves an existing file as it was.

        `.json` holds everything and opens with `effectlens.load`; `.csv` holds `to_frame()`; `.png`, `.svg`
        and `.pdf` hold `plot()`.
        """
        suffix = Path(path).suffix.lower()
        if suffix == ".json":
            document = {"schema_version": SCHEMA_VERSION, "effectlens": __version__, "result": encode(self)}
            write_atomically(path, json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n")
        elif suffix == ".csv":
            write_atomically(path, to_csv(self.to_frame()))
        elif suffix in PICTURE_SUFFIXES:
            picture = io.BytesIO()
            self.plot().savefig(picture, format=suffix[1:], dpi=150)
            write_atomically(path, picture.getvalue())
        else:
            raise InputError(
                f"Cannot tell the format of {os.fspath(path)!r}. End it in {', '.join(SUFFIXES)}."
            )

    def __repr__(self) -> str:
        headline, table, notes = self._summary()
        with pd.option_context("display.unicode.east_asian_width", True):
            body = table.to_string(**_TABLE_STYLE) if len(table) else ""
        return "\n".join(part for part in (headline, body, *notes) if part)

    def _repr_html_(self) -> str:
        headline, table, notes = self._summary()
        items = "".join(f"<li>{escape(note)}</li>" for note in notes)
        body = table.to_html(border=0, **_TABLE_STYLE)
        return f"<div><p><strong>{escape(headline)}</strong></p>{body}<ul>{items}</ul></div>"


_TABLE_STYLE: dict[str, Any] = {
    "index": False,
    "max_rows": _DISPLAYED_ROWS,
    "na_rep": "",
    "float_format": lambda value: f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}",
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a result that `save` wrote as JSON. Loading never runs code from the file."""
    name = os.fspath(path)
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not a result saved as .json ({error}).") from error
    version = document.get("schema_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{name} is not an effectlens result: it has no valid schema_version.")
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{name} has schema_version {version}, from a newer effectlens; this one reads up to "
            f"{SCHEMA_VERSION}. Upgrade effectlens."
        )
    try:
        result = decode(document["result"])
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{name} is damaged ({type(error).__name__}: {error}).") from error
    if not isinstance(result, Result):
        raise InputError(f"{name} is damaged: it holds no result.")
    return result
